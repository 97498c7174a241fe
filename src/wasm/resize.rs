//! The export `resize`, which lays out the memory of a kernel with open sizes for the values that it is given.
//!
//! Everything of a fixed shape has a constant offset (`memory.rs`). The rest follows it, and is found through words of
//! the header, which this function writes:
//!
//! ```text
//! resize(base, H, W):
//!   if H - 2 < 0: return 1              # the size checks
//!   end = the end of the fixed part
//!   address of X = base + end;  end += H * W * 4, and padding
//!   address of Y = base + end;  end += (H - 2) * W * 4, and padding
//!   BYTES = end
//! ```
//!
//! It works in `f64`, which is exact for all sizes that can be accepted, and cannot wrap around for any others.

use wasm_encoder::{BlockType::Empty, Function, InstructionSink, MemArg};

use super::abi::{ADDRESSES, ALIGNMENT, BUFFERS, BYTES, FAULT_VALUE, FORMULAS};
use super::machine::{EncodedFunction, Type};
use super::memory::{MAX_MEMORY_BYTES, MemoryPlan, OPEN_PADDING, SCRATCH_POINTER};
use super::runtime::{BASE, word};
use crate::diagnostic::{Diagnostic, Kind, Span};
use crate::ir::{Atom, Exprs, Extent, IndexOp, Role, Tensor, VALUE};
use crate::nest::Nest;

/// The open extents that a caller needs to know: those of the sizes, of the inputs and outputs, and of the faults.
pub fn formulas(nest: &Nest) -> Vec<Extent> {
    let ports = nest.buffers.iter().filter(|buffer| buffer.is_input() || buffer.is_output() || buffer.is_state());
    let of_faults = nest.exprs.faults.iter().filter_map(|fault| fault.extent());
    let mut formulas = Vec::new();
    for extent in nest.exprs.size_formulas.iter().chain(ports.flat_map(|port| &port.shape)).chain(of_faults) {
        if extent.is_open() && !formulas.contains(extent) {
            formulas.push(extent.clone());
        }
    }
    formulas
}

/// The error for each status of `resize` above 0.
pub fn errors(exprs: &Exprs) -> Vec<Diagnostic> {
    let message = format!("the kernel needs more than 2 GiB of memory: {VALUE} bytes");
    let too_large = Diagnostic::new(Kind::Limit, Span::NONE, message).hint("use smaller sizes, or work in batches");
    exprs.size_checks.iter().map(|check| check.error.clone()).chain([too_large]).collect()
}

struct Writer<'a> {
    code: InstructionSink<'a>,
    /// The local with the offset at which the next buffer goes.
    end: u32,
}

impl Writer<'_> {
    fn number(&mut self, number: i64) {
        self.code.i64_const(number).f64_convert_i64_s();
    }

    fn extent(&mut self, extent: &Extent) {
        let is_sum = extent.constant() != 0 || extent.terms().is_empty();
        if is_sum {
            self.number(extent.constant());
        }
        for (count, (atom, factor)) in extent.terms().iter().enumerate() {
            self.atom(atom);
            if *factor != 1 {
                self.number(*factor);
                self.code.f64_mul();
            }
            if is_sum || count > 0 {
                self.code.f64_add();
            }
        }
    }

    fn atom(&mut self, atom: &Atom) {
        let compound = match atom {
            Atom::Size(size) => {
                self.code.local_get(1 + size.id as u32).f64_convert_i32_s();
                return;
            }
            Atom::Compound(compound) => compound,
            Atom::Var(_) | Atom::Data(..) => unreachable!("an extent holds nothing but sizes"),
        };
        self.extent(&compound.a);
        self.extent(&compound.second_operand());
        let (code, dividend, divisor) = (&mut self.code, self.end + 2, self.end + 3);
        match compound.op {
            IndexOp::Min => code.f64_min(),
            IndexOp::Max => code.f64_max(),
            IndexOp::MulBySize => code.f64_mul(),
            IndexOp::Div | IndexOp::DivBySize => code.f64_div().f64_floor(),
            IndexOp::Mod | IndexOp::ModBySize => {
                code.local_set(divisor).local_tee(dividend).local_get(dividend).local_get(divisor);
                code.f64_div().f64_floor().local_get(divisor).f64_mul().f64_sub()
            }
        };
    }

    /// The bytes of a buffer, if each extent is at least `least`.
    fn bytes(&mut self, buffer: &Tensor, least: i64) {
        self.number(buffer.dtype.bytes() as i64);
        for extent in &buffer.shape {
            self.extent(&extent.maximum(&least.into()));
            self.code.f64_mul();
        }
    }

    /// Stores `end` in the word at `offset`, as an address unless `is_relative`.
    fn store_end(&mut self, offset: u32, is_relative: bool) {
        self.code.local_get(BASE).local_get(self.end).i32_trunc_sat_f64_u();
        if !is_relative {
            self.code.local_get(BASE).i32_add();
        }
        self.code.i32_store(word(offset));
    }

    /// Moves `end` past room for any one of `buffers`. An empty one may still be read where its value goes unused.
    fn advance(&mut self, buffers: &[&Tensor], padding: u64) {
        for (count, buffer) in buffers.iter().enumerate() {
            self.bytes(buffer, 1);
            if count > 0 {
                self.code.f64_max();
            }
        }
        self.number(ALIGNMENT.into());
        self.code.f64_div().f64_ceil();
        self.number(ALIGNMENT.into());
        self.code.f64_mul();
        self.number(padding as i64);
        self.code.f64_add().local_get(self.end).f64_add().local_set(self.end);
    }

    /// Ends the function with `status` if the `i32` on the stack is not 0. `value` pushes what the error reports.
    fn fail_if(&mut self, status: usize, value: &dyn Fn(&mut Self)) {
        self.code.if_(Empty).local_get(BASE);
        value(self);
        self.code.i64_trunc_sat_f64_s().i64_store(word(FAULT_VALUE)).i32_const(status as i32).return_().end();
    }

    fn check_sizes(&mut self, exprs: &Exprs) {
        for (number, check) in exprs.size_checks.iter().enumerate() {
            self.code.i32_const(1);
            for margin in &check.fails_if {
                self.extent(margin);
                self.number(0);
                self.code.f64_ge().i32_and();
            }
            self.fail_if(number + 1, &|this| this.extent(&check.value));
        }
    }

    /// Writes the tables that the caller and the kernel read sizes from.
    fn write_sizes(&mut self, nest: &Nest, memory: &MemoryPlan) {
        for size in 0..nest.exprs.open_sizes.len() as u32 {
            self.code.local_get(BASE).local_get(1 + size).i32_store(word(memory.sizes + 4 * size));
        }
        for (field, value) in [(BUFFERS, memory.indirect.len() as u32), (FORMULAS, memory.formula_table)] {
            self.code.local_get(BASE).i32_const(value as i32).i32_store(word(field));
        }
        for (number, formula) in (0..).zip(&memory.formulas) {
            self.code.local_get(BASE);
            self.extent(formula);
            self.code.f64_store(MemArg { align: 3, ..word(memory.formula_table + 8 * number) });
        }
    }

    /// Places the open buffers of the address table. Those that change least often go first, so that they stay put.
    fn place_table(&mut self, nest: &Nest, memory: &MemoryPlan, padding: u64) {
        let rank = |buffer: &Tensor| match buffer.role {
            Role::Input { fixed: true } | Role::Kept => 0,
            _ if buffer.is_input() || buffer.is_state() => 1,
            _ => 2,
        };
        for wanted in 0..3 {
            for (entry, (id, _)) in
                (0..).zip(&memory.indirect).filter(|(_, (id, _))| rank(&nest.buffers[id.0]) == wanted)
            {
                let buffer = &nest.buffers[id.0];
                self.code.local_get(BASE);
                // A swapped buffer holds nothing between runs.
                if buffer.role == Role::Swapped {
                    self.number(0)
                } else {
                    self.bytes(buffer, 0)
                }
                self.code.i32_trunc_sat_f64_u().i32_store(word(ADDRESSES + 4 * (memory.indirect.len() as u32 + entry)));
                if buffer.is_open() {
                    self.store_end(ADDRESSES + 4 * entry, false);
                    self.advance(&[buffer], padding);
                }
            }
        }
    }

    fn place_slots(&mut self, nest: &Nest, memory: &MemoryPlan, is_private: bool, padding: u64) {
        for slot in memory.slots.iter().filter(|slot| slot.is_private == is_private) {
            self.store_end(slot.word, is_private);
            self.advance(&slot.tenants.iter().map(|id| &nest.buffers[id.0]).collect::<Vec<_>>(), padding);
        }
    }
}

/// `(base, size, ...) -> status`. The fixed part of the memory ends at `fixed_bytes`.
pub fn resize(nest: &Nest, memory: &MemoryPlan, threads: u32, fixed_bytes: u32) -> EncodedFunction {
    let parameters = vec![Type::I32; 1 + nest.exprs.open_sizes.len()];
    let mut function = Function::new_with_locals_types([Type::F64.encoded(); 4]);
    let (end, padding) = (parameters.len() as u32, OPEN_PADDING + 2 * memory.gap);
    let mut writer = Writer { code: function.instructions(), end };
    writer.check_sizes(&nest.exprs);
    writer.write_sizes(nest, memory);

    // The open part of a scratch area has the same layout for each thread, so its length is found first.
    let stride = end + 1;
    writer.place_slots(nest, memory, true, padding);
    writer.code.local_get(end).local_set(stride);
    writer.number(i64::from(fixed_bytes) + padding as i64);
    writer.code.local_set(end);
    writer.place_table(nest, memory, padding);
    writer.place_slots(nest, memory, false, padding);
    let (first_scratch, fixed_stride) = memory.scratch();
    for thread in (0..threads).filter(|_| memory.slots.iter().any(|slot| slot.is_private)) {
        writer.store_end(first_scratch + thread * fixed_stride + SCRATCH_POINTER, false);
        writer.code.local_get(end).local_get(stride).f64_add().local_set(end);
    }
    writer.store_end(BYTES, true);
    writer.code.local_get(end);
    writer.number(MAX_MEMORY_BYTES as i64);
    writer.code.f64_gt();
    writer.fail_if(nest.exprs.size_checks.len() + 1, &|this| _ = this.code.local_get(end));
    writer.code.i32_const(0).end();
    let locals = parameters.len() + 4;
    EncodedFunction { parameters, results: vec![Type::I32], locals, function, span: Span::NONE, marks: Vec::new() }
}
