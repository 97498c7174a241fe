//! Register promotion: it keeps a small temporary in wasm locals instead of memory.
//!
//! An engine keeps locals in the processor's registers where it can, but it does not do that for memory. So promotion
//! is what makes an accumulator fast. With eight lanes along `j`:
//!
//! ```text
//! buffer acc: f32[8]
//! acc[j] = 0                  a = 0;  b = 0              # two v128 locals
//! for i in 0..100:            for i in 0..100:
//!   acc[j] += X[i, j]           a += X[i, 0..4];  b += X[i, 4..8]
//! Y[j] = acc[j]               Y[0..4] = a;  Y[4..8] = b
//! ```
//!
//! Locals cannot be indexed at run time. A temporary is therefore promoted only if every subscript is a constant once
//! the lane is known, which is often the case after unrolling. Each scalar or vector that holds a part of it is called
//! a *slot*. A store to a promoted buffer only changes which graph value stands for a slot, and an access that does not
//! line up with the slots takes a shuffle.

use std::rc::Rc;

use super::analysis::{Access, Allocation};
use super::evaluate::is_var;
use super::sum_plan::SumPlan;
use super::{Lowering, lane_count};
use crate::ir::{Atom, DType, Index, TensorId, Var, values_of};
use crate::machine::Machine;
use crate::nest::Nest;
use crate::support::sorting::Order;
use crate::wasm::machine::{Graph, Type, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup, scalar_type};

/// An engine would spill more slots than this to memory anyway, and would take longer to compile them.
const MAX_SLOTS: usize = 128;

/// How the elements of a promoted buffer are arranged in its slots. An element's *position* counts lanes through all
/// the slots.
pub struct Layout {
    pub dtype: DType,
    shape: Vec<i64>,
    /// The stride of each axis. The axis that the lanes run along is the innermost, and is padded to whole vectors.
    strides: Vec<i64>,
    /// The width of a lane, or `None` if each slot is a scalar.
    pub width: Option<usize>,
    /// Whether anything is ever stored at each position.
    is_used: Vec<bool>,
    /// The axis along which only the total is held, so that all its elements have one position.
    pub summed_axis: Option<usize>,
    pub partial_sums: SumPlan,
}

/// The current contents of a promoted buffer.
#[derive(Clone)]
pub struct Registers {
    pub layout: Rc<Layout>,
    /// The slots of its elements, and then those of its partial sums.
    pub slots: Vec<ValueId>,
}

/// The axes of an access along which its lanes have different positions.
fn lane_axes(access: &Access, summed_axis: Option<usize>) -> Vec<usize> {
    let uses_lanes = |&axis: &usize| access.lanes.is_some_and(|lanes| access.subscripts[axis].uses(lanes));
    (0..access.subscripts.len()).filter(|&axis| Some(axis) != summed_axis).filter(uses_lanes).collect()
}

/// Whether each lane's subscripts are known at compile time.
fn has_constant_subscripts(access: &Access) -> bool {
    let is_known = |atom: &Atom| match atom {
        Atom::Var(var) => var.range.single().is_some() || access.lanes.is_some_and(|lanes| lanes.id == var.id),
        Atom::Data(..) | Atom::Size(_) => false,
        // `Index::any` goes on to the atoms inside it.
        Atom::Compound(_) => true,
    };
    !access.subscripts.iter().any(|subscript| subscript.any(&|atom| !is_known(atom)))
}

/// The access that the layout should suit: of those that use the lanes, the deepest in loops, and then the widest.
fn hottest_vector_access<'a, 'b>(allocation: &'a Allocation<'b>) -> Option<&'a Access<'b>> {
    let is_vector = |access: &&Access| !lane_axes(access, allocation.summed_axis).is_empty();
    allocation.accesses.iter().filter(is_vector).max_by_key(|access| (access.depth, lane_count(access.lanes)))
}

/// The stride of each axis, and the number of positions in whole slots. The order is row-major, except that
/// `lane_axes` are innermost. If that is a single axis, it is padded to whole slots. One step along the summed axis
/// passes all the positions.
fn strides_and_length(shape: &[i64], lane_axes: &[usize], summed: Option<usize>, per_slot: usize) -> (Vec<i64>, usize) {
    let mut innermost_first: Vec<usize> = (0..shape.len()).rev().filter(|&axis| Some(axis) != summed).collect();
    innermost_first.order_by(|axis| !lane_axes.contains(axis));
    let (mut strides, mut count) = (vec![0; shape.len()], 1);
    for axis in innermost_first {
        strides[axis] = count as i64;
        count *= shape[axis] as usize;
        count = if lane_axes.len() == 1 { count.next_multiple_of(per_slot) } else { count };
    }
    let length = count.next_multiple_of(per_slot);
    summed.iter().for_each(|&axis| strides[axis] = length as i64);
    (strides, length)
}

impl Layout {
    /// The layout of a temporary in registers, or `None` if it has to stay in memory.
    pub fn plan(nest: &Nest, machine: &Machine, allocation: &Allocation) -> Option<Layout> {
        let (tensor, accesses) = (&nest.buffers[allocation.buffer.0], &allocation.accesses);
        let is_small = !tensor.is_open() && (1..=16 * MAX_SLOTS as i64).contains(&tensor.elements());
        if allocation.needs_memory || !accesses.iter().all(has_constant_subscripts) || !is_small {
            return None;
        }
        let (hottest, summed_axis) = (hottest_vector_access(allocation), allocation.summed_axis);
        // A bool is held as a mask, which is most useful at the width of the numbers that it is used with.
        let width =
            hottest.map(
                |access| if allocation.dtype == DType::Bool { access.max_load_bytes } else { allocation.dtype.bytes() },
            );
        let per_slot = width.map_or(1, |width| 16 / width);
        let lane_axes = hottest.map_or(Vec::new(), |access| lane_axes(access, summed_axis));
        let (strides, length) = strides_and_length(&values_of(&tensor.shape), &lane_axes, summed_axis, per_slot);
        if length / per_slot > MAX_SLOTS {
            return None;
        }
        let (shape, is_used, partial_sums) = (values_of(&tensor.shape), vec![false; length], SumPlan::default());
        let mut layout = Layout { dtype: allocation.dtype, shape, strides, width, is_used, summed_axis, partial_sums };
        for access in accesses.iter().filter(|access| access.is_store) {
            layout.mark_stored(access)?;
        }
        layout.partial_sums = SumPlan::new(nest, machine, allocation, &layout);
        (layout.partial_sums.slots <= 2 * MAX_SLOTS).then_some(layout)
    }

    /// Marks the positions that a store writes. It fails if two lanes write the same element: they rely on a mask to
    /// pick one of them, which works only in memory.
    fn mark_stored(&mut self, store: &Access) -> Option<()> {
        let (elements, length) = (self.elements(store.subscripts, store.lanes), self.length());
        for (lane, element) in elements.iter().enumerate() {
            if element.is_some() && elements[..lane].contains(element) {
                return None;
            }
            element.iter().for_each(|&element| self.is_used[element % length] = true);
        }
        Some(())
    }

    /// The number of positions, including padding.
    pub fn length(&self) -> usize {
        self.is_used.len()
    }

    /// The position of each lane's element. It is `None` if a subscript is out of range, which can happen in a lane
    /// that is masked off.
    pub fn positions(&self, subscripts: &[Index], lanes: Option<Var>) -> Vec<Option<usize>> {
        self.elements(subscripts, lanes).into_iter().map(|element| Some(element? % self.length())).collect()
    }

    /// Like [`Self::positions`], but the elements along the summed axis differ, by multiples of the length.
    fn elements(&self, subscripts: &[Index], lanes: Option<Var>) -> Vec<Option<usize>> {
        let position = |lane: usize| {
            let mut value = |atom: &Atom| match lanes {
                Some(lanes) if is_var(atom, lanes.id) => lanes.range.lo + lane as i64,
                _ => atom.range().lo,
            };
            (0..subscripts.len()).try_fold(0, |position, axis| {
                let index = Some(subscripts[axis].evaluate(&mut value))
                    .filter(|index| (0..self.shape[axis]).contains(index))?;
                Some(position + (index * self.strides[axis]) as usize)
            })
        };
        (0..lane_count(lanes)).map(position).collect()
    }
}

impl Registers {
    pub fn new(layout: Rc<Layout>, graph: &mut Graph) -> Registers {
        let (slot, count) = match layout.width {
            Some(width) => (Type::V128, layout.length() * width / 16),
            None => (scalar_type(layout.dtype), layout.length()),
        };
        let mut slots = vec![graph.constant(slot, 0); count];
        slots.resize(count + layout.partial_sums.slots, graph.constant(Type::V128, 0));
        Registers { layout, slots }
    }
}

impl Lowering<'_, '_> {
    /// The slots of those of `buffers` that are promoted.
    pub(super) fn slots(&self, buffers: &[TensorId]) -> Vec<ValueId> {
        let promoted = buffers.iter().filter_map(|buffer| self.function.registers.get(buffer));
        promoted.flat_map(|registers| registers.slots.iter().copied()).collect()
    }

    /// The inverse of [`Self::slots`].
    pub(super) fn set_slots(&mut self, buffers: &[TensorId], mut slots: &[ValueId]) {
        for buffer in buffers {
            if let Some(registers) = self.function.registers.get_mut(buffer) {
                let of_buffer;
                (of_buffer, slots) = slots.split_at(registers.slots.len());
                registers.slots.copy_from_slice(of_buffer);
            }
        }
    }

    pub(super) fn read_registers(&mut self, buffer: TensorId, subscripts: &[Index]) -> ExprValue {
        let lanes = self.function.lanes.filter(|&lanes| subscripts.iter().any(|subscript| subscript.uses(lanes)));
        let positions = self.function.registers[&buffer].layout.positions(subscripts, lanes);
        self.read_positions(buffer, &positions)
    }

    pub(super) fn read_positions(&mut self, buffer: TensorId, positions: &[Option<usize>]) -> ExprValue {
        let Registers { layout, slots } = self.function.registers[&buffer].clone();
        // A lane that is out of range is masked off, so any element will do for it.
        let (spec, position) = (ResultSpec::full(layout.dtype), |lane: usize| positions[lane].unwrap_or(0));
        let Some(width) = layout.width else { return ExprValue::new(spec, Form::Uniform(slots[position(0)])) };
        let (all, mut selector) = (VectorGroup { width, parts: slots }, self.selector());
        selector.lanes = positions.len();
        let form = match positions {
            [_] => Form::Uniform(selector.lane(&ExprValue::new(spec, Form::Varying(all)), position(0))),
            _ => Form::Varying(selector.pick(width, &|lane| all.element(position(lane)))),
        };
        ExprValue::new(spec, form)
    }

    /// Stores the active lanes of `value`, and returns the new contents of the slots that changed.
    pub(super) fn write_registers(
        &mut self,
        buffer: TensorId,
        subscripts: &[Index],
        value: &ExprValue,
    ) -> Vec<ValueId> {
        let positions = self.function.registers[&buffer].layout.positions(subscripts, self.function.lanes);
        let Some(mask) = self.function.mask.clone() else { return self.write_positions(buffer, &positions, value) };
        let old = self.read_positions(buffer, &positions);
        let blended = self.selector().select(&mask, value, &old, ResultSpec::full(value.dtype));
        self.write_positions(buffer, &positions, &blended)
    }

    /// Stores lane `n` of `value` at `positions[n]`, and returns the new contents of the slots that changed.
    pub(super) fn write_positions(
        &mut self,
        buffer: TensorId,
        positions: &[Option<usize>],
        value: &ExprValue,
    ) -> Vec<ValueId> {
        let Registers { layout, mut slots } = self.function.registers[&buffer].clone();
        let mut selector = self.selector();
        selector.lanes = positions.len();
        let mut changed = Vec::new();
        if let Some(width) = layout.width {
            let (new, per_slot) = (selector.vectors_of(value, width), 16 / width);
            let mut sources: Vec<Option<usize>> = vec![None; layout.length()];
            for (lane, position) in positions.iter().enumerate() {
                position.iter().for_each(|&position| sources[position] = Some(lane));
            }
            for (slot, sources) in sources.chunks(per_slot).enumerate() {
                if sources.iter().all(Option::is_none) {
                    continue;
                }
                // A lane that is not written keeps its old contents, unless it is only padding.
                let old = slots[slot];
                slots[slot] = selector.graph.assemble_lanes(width, width, &|lane| match sources[lane] {
                    Some(source) => Some(new.element(source)),
                    None => layout.is_used[slot * per_slot + lane].then_some((old, lane * width)),
                });
                changed.push(slots[slot]);
            }
        } else if let Some(position) = positions[0] {
            slots[position] = selector.lane(value, 0);
            changed.push(slots[position]);
        }
        self.function.registers.insert(buffer, Registers { layout, slots });
        changed
    }
}
