//! Runs wasm-bindgen. The tool must have exactly the version of the library in the module, and as a
//! crate of this workspace it gets that from `Cargo.lock`.

mod order;

use std::{collections::HashMap, env, fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use walrus::{FunctionInfo, Module, ModuleConfig};
use wasm_bindgen_cli_support::Bindgen;
use wasmparser::{Parser, Payload};

fn main() -> Result<()> {
    let [path, folder] = &Vec::from_iter(env::args_os().skip(1).map(PathBuf::from))[..] else {
        bail!("give the module and the folder to write to");
    };
    let name = path.file_stem().context("the module has no name")?;
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let code = code_section(&bytes)?.to_vec();
    let module = ModuleConfig::new()
        .generate_name_section(false)
        .generate_producers_section(false)
        .function_order(move |module, functions| sort(module, functions, &code))
        .parse(&bytes)?;
    Bindgen::new()
        .input_module(&name.to_string_lossy(), module)
        .web(true)?
        .omit_default_module_path(false)
        .generate(folder)
}

fn code_section(module: &[u8]) -> Result<&[u8]> {
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionStart { range, .. } = payload? {
            return module.get(range).context("the module is cut short");
        }
    }
    bail!("the module has no code")
}

fn sort(module: &Module, functions: &mut [FunctionInfo], code: &[u8]) {
    let bodies = Vec::from_iter(functions.iter().map(|it| {
        let function = module.funcs.get(it.id()).kind.unwrap_local();
        // The few functions that wasm-bindgen adds have no range.
        &code[function.original_range.clone().unwrap_or_default()]
    }));
    let ids = order::by_likeness(&bodies).map(|index| functions[index].id());
    let places: HashMap<_, _> = ids.zip(0usize..).collect();
    functions.sort_by_key(|it| places[&it.id()]);
}
