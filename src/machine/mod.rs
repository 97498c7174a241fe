//! The one description of the processor and the engine that a kernel is compiled for.
//!
//! The automatic schedule and the back end ask it, and nothing else, what the machine is like. `host/probe.rs`
//! fills it in for the engine that the compiler runs in.

pub mod costs;
pub mod dot;

/// What the relaxed dot product of bytes does where WebAssembly leaves it open: for a second operand above 127.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteDot {
    /// It is missing, or not known to work. The baseline compiler of V8 11.3 gets it wrong for any operands.
    Unusable,
    /// It is exact only for a second operand in `0..128`. Beyond that, sums of two products may saturate or wrap.
    SevenBits,
    /// It takes the second operand as unsigned, and does not saturate, as x86 does with VNNI.
    Unsigned,
    /// It takes the second operand as signed, and does not saturate, as ARM does.
    Signed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Whether the engine has relaxed SIMD, and with it multiply-adds and dot products of bytes.
    pub relaxed_simd: bool,
    /// Whether the relaxed multiply-add is one instruction, which rounds once. WebAssembly allows it to be two.
    pub fused_multiply_add: bool,
    pub byte_dot: ByteDot,
    /// The processor's vector registers: 16 on x86-64, and 32 on ARM. The engine keeps one for itself.
    pub vector_registers: i64,
    /// Whether the engine may move the loads of a block ahead of its arithmetic, as V8 did before version 13. The back
    /// end then keeps them in place, with instructions that cost nothing once they are optimized.
    pub reorders_loads: bool,
    /// The bytes that one core can count on in each level of the cache.
    pub cache_bytes: [i64; 3],
}

impl Machine {
    /// What every machine can be counted on to be. `strict` and exported kernels are compiled for it.
    pub const fn portable(relaxed_simd: bool) -> Machine {
        Machine {
            relaxed_simd,
            fused_multiply_add: relaxed_simd,
            byte_dot: ByteDot::Unusable,
            vector_registers: 16,
            reorders_loads: true,
            cache_bytes: [32 << 10, 512 << 10, 16 << 20],
        }
    }
}
