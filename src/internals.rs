//! The compiler's modules, for the project's own tests and its fuzzer. Nothing here is stable.
//!
//! The modules themselves are private, so that `rustc` reports code that the product does not use.

pub use crate::compile::*;

pub mod auto {
    pub use crate::auto::*;
}

#[cfg(target_arch = "wasm32")]
pub mod bindings {
    pub use crate::bindings::*;
}

pub mod check {
    pub use crate::check::*;
}

pub mod diagnostic {
    pub use crate::diagnostic::*;
}

#[cfg(target_arch = "wasm32")]
pub mod host {
    pub use crate::host::*;
}

#[cfg(feature = "inspect")]
pub mod inspect {
    pub use crate::inspect::*;
}

pub mod interpret {
    pub use crate::interpret::*;
}

pub mod ir {
    pub use crate::ir::*;
}

pub mod math {
    pub use crate::math::*;
}

pub mod nest {
    pub use crate::nest::*;
}

pub mod program {
    pub use crate::program::*;
}

pub mod schedule {
    pub use crate::schedule::*;
}

pub mod wasm {
    pub use crate::wasm::*;
}
