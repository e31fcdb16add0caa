//! Runs wasm-bindgen. The tool must have exactly the version of the library in the module, and as a
//! crate of this workspace it gets that from `Cargo.lock`.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let [module, folder] = &Vec::from_iter(std::env::args_os().skip(1))[..] else {
        bail!("give the module and the folder to write to");
    };
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(folder)
}
