//! The engine that the compiler itself runs in: what it is like, instantiating a module, and timing a call.

mod probe;

use js_sys::{Function, Object, Reflect, Uint8Array, WebAssembly};
use wasm_bindgen::{JsCast, JsValue};

pub use self::probe::machine;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::wasm::abi::{MEMORY_MODULE, MEMORY_NAME};

/// Compiles at once. A browser's main thread may refuse a large module, which `WebAssembly.compile` would take.
pub fn compile(bytes: &[u8]) -> Result<WebAssembly::Module> {
    WebAssembly::Module::new(&Uint8Array::from(bytes)).map_err(|error| refusal("compile", &error))
}

/// Gives the exports.
pub fn instantiate(module: &WebAssembly::Module, memory: &WebAssembly::Memory) -> Result<Object> {
    let (imports, environment) = (Object::new(), Object::new());
    Reflect::set(&environment, &MEMORY_NAME.into(), memory)
        .and_then(|_| Reflect::set(&imports, &MEMORY_MODULE.into(), &environment))
        .and_then(|_| WebAssembly::Instance::new(module, &imports))
        .map(|instance| instance.exports())
        .map_err(|error| refusal("instantiate", &error))
}

/// The milliseconds that `runs` calls take together. What a call throws is passed on.
pub fn time(call: &Function, runs: u32) -> Result<f64, JsValue> {
    // A window, a worker and Node each have a global object of another class, and all have this property.
    let clock: web_sys::Performance = Reflect::get(&js_sys::global(), &"performance".into())?.unchecked_into();
    let start = clock.now();
    for _ in 0..runs {
        call.call0(&JsValue::UNDEFINED)?;
    }
    Ok(clock.now() - start)
}

fn refusal(action: &str, error: &JsValue) -> Diagnostic {
    let reason = String::from(error.unchecked_ref::<Object>().to_string());
    Diagnostic::new(Kind::Environment, Span::NONE, format!("this engine would not {action} the kernel: {reason}"))
}
