//! Spells out the relaxed dot product of bytes as each kind of processor computes it, so that one machine tests all.

use nestling::internals::machine::ByteDot;
use nestling::internals::wasm::Module;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, Function, InstructionSink, ValType};
use wasmparser::Operator;

/// No function has more parameters, so the three locals after this many added ones are among the added too.
const MAX_PARAMETERS: u32 = 1000;

pub fn emulate(module: &mut Module, kind: ByteDot) {
    let mut rewritten = wasm_encoder::Module::new();
    Emulator(kind).parse_core_module(&mut rewritten, wasmparser::Parser::new(0), &module.bytes).unwrap();
    module.bytes = rewritten.finish();
}

struct Emulator(ByteDot);

impl Emulator {
    /// Pushes the even or the odd bytes of both operands, in 16-bit lanes.
    fn push_factors(&self, sink: &mut InstructionSink, [a, b]: [u32; 2], is_even: bool) {
        for (operand, is_signed) in [(a, true), (b, self.0 == ByteDot::Signed)] {
            sink.local_get(operand).i32_const(if is_even { 8 } else { 0 }).i16x8_shl().i32_const(8);
            _ = if is_signed { sink.i16x8_shr_s() } else { sink.i16x8_shr_u() };
        }
    }

    fn dot(&self, sink: &mut InstructionSink, [a, b, sums]: [u32; 3]) {
        assert_ne!(self.0, ByteDot::Unusable, "the kernel has an instruction that its machine gets wrong");
        let saturates = self.0 == ByteDot::SevenBits;
        sink.local_set(sums).local_set(b).local_set(a);
        for is_even in [true, false] {
            self.push_factors(sink, [a, b], is_even);
            _ = if saturates { sink.i16x8_mul() } else { sink.i32x4_dot_i16x8_s() };
        }
        _ = if saturates { sink.i16x8_add_sat_s().i32x4_extadd_pairwise_i16x8_s() } else { sink.i32x4_add() };
        sink.local_get(sums).i32x4_add();
    }
}

impl Reencode for Emulator {
    type Error = std::convert::Infallible;

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: wasmparser::FunctionBody,
    ) -> Result<(), reencode::Error> {
        let mut locals = Vec::new();
        for local in body.get_locals_reader()? {
            let (count, local_type) = local?;
            locals.push((count, self.val_type(local_type)?));
        }
        let spare = MAX_PARAMETERS + locals.iter().map(|local| local.0).sum::<u32>();
        locals.push((MAX_PARAMETERS + 3, ValType::V128));
        let mut function = Function::new(locals);
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::I32x4RelaxedDotI8x16I7x16AddS => {
                    self.dot(&mut function.instructions(), [spare, spare + 1, spare + 2]);
                }
                other => _ = function.instruction(&self.instruction(other)?),
            }
        }
        code.function(&function);
        Ok(())
    }
}
