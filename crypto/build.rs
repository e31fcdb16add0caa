//! Sets `cfg(vector128)` for the targets that always have NEON or WebAssembly's SIMD.

use std::env;

fn main() {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let has = |feature: &str| target("FEATURE").split(',').any(|it| it == feature);
    let vector128 = match target("ARCH").as_str() {
        "aarch64" => has("neon") && target("ENDIAN") == "little",
        "wasm32" => has("simd128"),
        _ => false,
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(vector128)");
    if vector128 {
        println!("cargo::rustc-cfg=vector128");
    }
}
