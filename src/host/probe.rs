//! Finds out what the processor and the engine are like, by running the instructions whose results WebAssembly leaves
//! to the machine.
//!
//! An engine's baseline and optimizing compilers pick these instructions by the same features of the processor. So what
//! the probe sees in the first also holds in the second, and in workers.

use std::hint::black_box;
use std::sync::LazyLock;

use js_sys::{Function, Reflect, WebAssembly};
use wasm_bindgen::{JsCast, JsValue};
use wasm_encoder::{CodeSection, ExportKind, ExportSection, FunctionSection, InstructionSink, TypeSection, ValType};

use crate::machine::{ByteDot, Machine};

/// The machine that the compiler runs on. It is probed once.
pub fn machine() -> Machine {
    static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
        let machine = with_relaxed_simd().unwrap_or(Machine::portable(false));
        Machine { vector_registers: if is_x86() { 16 } else { 32 }, reorders_loads: is_old_engine(), ..machine }
    });
    *MACHINE
}

/// No result shows how an engine orders instructions, so its age has to tell. V8 got `Float16Array` in version 13.5,
/// and to take another engine for an old V8 does no harm.
fn is_old_engine() -> bool {
    Reflect::get(&js_sys::global(), &"Float16Array".into()).is_ok_and(|class| class.is_undefined())
}

/// Only x86 sets the sign of the NaN that an invalid operation gives.
fn is_x86() -> bool {
    (black_box(0.0f32) / black_box(0.0)).is_sign_negative()
}

/// Gives nothing if the engine has no relaxed SIMD.
fn with_relaxed_simd() -> Option<Machine> {
    let module = super::compile(&probe_module()).ok()?;
    let exports = WebAssembly::Instance::new(&module, &js_sys::Object::new()).ok()?.exports();
    let call = |name: &str, a: i32, b: i32| {
        let function: Function = Reflect::get(&exports, &name.into()).ok()?.unchecked_into();
        Some(function.call2(&JsValue::UNDEFINED, &a.into(), &b.into()).ok()?.as_f64()? as i32)
    };
    // The square of `a` rounds to exactly `b`, so only a fused `a * a - b` is not zero.
    let (a, b) = (1.0 + 1.0 / 4096.0f32, 1.0 + 1.0 / 2048.0f32);
    let fused_multiply_add = call("madd", a.to_bits() as i32, (-b).to_bits() as i32)? != 0;
    // Read as signed, the first two products leave 16 bits when they are added. Read as unsigned, the last two do.
    let (a, b) = ([128, 128, 127, 127], [128, 128, 255, 255]);
    let byte_dot = match call("dot", i32::from_le_bytes(a), i32::from_le_bytes(b))? {
        _ if call("dot", i32::from_le_bytes([1, 2, 3, 4]), i32::from_le_bytes([1; 4]))? != 10 => ByteDot::Unusable,
        dot if dot == 2 * (-128 * 128 + 127 * 255) => ByteDot::Unsigned,
        dot if dot == 2 * (128 * 128 - 127) => ByteDot::Signed,
        _ => ByteDot::SevenBits,
    };
    Some(Machine { fused_multiply_add, byte_dot, ..Machine::portable(true) })
}

/// A module with `madd(a, b)`, which is `a * a + b`, and `dot(a, b)`. Each takes and gives the bits of one 32-bit lane.
/// The operands are parameters, so that the engine cannot fold them as constants.
fn probe_module() -> Vec<u8> {
    let (mut types, mut exports, mut code) = (TypeSection::new(), ExportSection::new(), CodeSection::new());
    types.ty().function([ValType::I32; 2], [ValType::I32]);
    let mut define = |name: &str, compute: fn(&mut InstructionSink)| {
        let mut function = wasm_encoder::Function::new([]);
        compute(function.instructions().local_get(0).i32x4_splat());
        function.instructions().i32x4_extract_lane(0).end();
        exports.export(name, ExportKind::Func, code.len());
        code.function(&function);
    };
    define("madd", |sink| _ = sink.local_get(0).i32x4_splat().local_get(1).i32x4_splat().f32x4_relaxed_madd());
    define("dot", |sink| _ = sink.local_get(1).i32x4_splat().v128_const(0).i32x4_relaxed_dot_i8x16_i7x16_add_s());
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(FunctionSection::new().function(0).function(0)).section(&exports).section(&code);
    module.finish()
}
