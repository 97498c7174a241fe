//! The edge to JavaScript: plain data in and out.

use wasm_bindgen::prelude::*;

/// The compiler's release.
#[wasm_bindgen]
pub fn version() -> String {
    env!("CARGO_PKG_VERSION").into()
}
