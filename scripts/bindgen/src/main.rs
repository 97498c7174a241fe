//! `nestling-bindgen MODULE.wasm DIR` writes `compiler.js`, `compiler.d.ts` and `compiler_bg.wasm` to `DIR`.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: nestling-bindgen MODULE.wasm DIR".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).out_name("compiler").web(true)?.typescript(true);
    // The package finds the module itself.
    bindgen.omit_default_module_path(true);
    Ok(bindgen.generate(directory)?)
}
