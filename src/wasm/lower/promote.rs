//! The *promote* pass: a temporary whose every subscript is constant, given the lane, lives in locals.

use std::rc::Rc;

use super::evaluate::is_var;
use super::survey::Allocation;
use super::{Lowering, lane_count, sums};
use crate::ir::{Atom, DType, Index, TensorId, Var};
use crate::nest::Nest;
use crate::support::sorting::Order;
use crate::wasm::machine::{Graph, Type, Val};
use crate::wasm::select::{Form, Goal, Group, Value, scalar_type};

/// Beyond this, locals would only be memory that is slower to compile.
const MAX_SLOTS: usize = 128;

/// How the elements of a buffer lie in its slots.
pub struct Layout {
    pub dtype: DType,
    shape: Vec<i64>,
    /// Of each dimension. That of the lanes comes last, and is padded to whole vectors.
    strides: Vec<i64>,
    /// The width of a lane, or `None` if each slot is a scalar.
    pub width: Option<usize>,
    /// Whether anything is ever stored at each position.
    is_used: Vec<bool>,
    /// Whether the lanes of each step of a sum are only ever added together.
    pub pools: bool,
}

#[derive(Clone)]
pub struct Registers {
    pub layout: Rc<Layout>,
    pub slots: Vec<Val>,
}

fn uses_lanes(subscript: &Index, lanes: Option<Var>) -> bool {
    lanes.is_some_and(|lanes| subscript.uses(lanes))
}

impl Layout {
    pub fn plan(nest: &Nest, allocation: &Allocation) -> Option<Layout> {
        let (tensor, accesses) = (&nest.buffers[allocation.buffer.0], &allocation.accesses);
        let is_known = |atom: &Atom, lanes: Option<Var>| match atom {
            Atom::Var(var) => var.range.single().is_some() || lanes.is_some_and(|lanes| lanes.id == var.id),
            Atom::Data(..) => false,
            Atom::Compound(_) => true,
        };
        let is_dynamic = accesses
            .iter()
            .any(|access| access.subscripts.iter().any(|at| at.any(&|atom| !is_known(atom, access.lanes))));
        if allocation.needs_memory || is_dynamic || !(1..=16 * MAX_SLOTS as i64).contains(&tensor.elements()) {
            return None;
        }
        let in_lanes = accesses.iter().filter(|access| access.subscripts.iter().any(|at| uses_lanes(at, access.lanes)));
        let hottest = in_lanes.max_by_key(|access| (access.depth, lane_count(access.lanes)));
        let width = hottest
            .map(|access| if allocation.dtype == DType::Bool { access.widest } else { allocation.dtype.bytes() });
        let per_slot = width.map_or(1, |width| 16 / width);
        let mut order: Vec<usize> = (0..tensor.shape.len()).rev().collect();
        let mut is_padded = false;
        if let Some(access) = hottest {
            order.order_by(|&axis| !uses_lanes(&access.subscripts[axis], access.lanes));
            is_padded = access.subscripts.iter().filter(|at| uses_lanes(at, access.lanes)).count() == 1;
        }
        let (mut strides, mut count) = (vec![0; order.len()], 1);
        for axis in order {
            strides[axis] = count as i64;
            count *= tensor.shape[axis] as usize;
            count = if is_padded { count.next_multiple_of(per_slot) } else { count };
        }
        if count.div_ceil(per_slot) > MAX_SLOTS {
            return None;
        }
        let (shape, is_used) = (tensor.shape.clone(), vec![false; count.next_multiple_of(per_slot)]);
        let mut layout = Layout { dtype: allocation.dtype, shape, strides, width, is_used, pools: false };
        for access in accesses.iter().filter(|access| access.is_store) {
            let positions = layout.positions(access.subscripts, access.lanes);
            for (lane, position) in positions.iter().enumerate() {
                // Lanes that share an element rely on a mask to pick one of them.
                if position.is_some() && positions[..lane].contains(position) {
                    return None;
                }
                position.iter().for_each(|&position| layout.is_used[position] = true);
            }
        }
        layout.pools = sums::pools(nest, allocation, &layout);
        Some(layout)
    }

    pub fn length(&self) -> usize {
        self.is_used.len()
    }

    /// Each lane's element, unless that is out of range, as it may be in a lane that never stores.
    pub fn positions(&self, subscripts: &[Index], lanes: Option<Var>) -> Vec<Option<usize>> {
        let position = |lane: usize| {
            let mut value = |atom: &Atom| match lanes {
                Some(lanes) if is_var(atom, lanes.id) => lanes.range.lo + lane as i64,
                _ => atom.range().lo,
            };
            (0..subscripts.len()).try_fold(0, |position, axis| {
                let at = Some(subscripts[axis].evaluate(&mut value)).filter(|at| (0..self.shape[axis]).contains(at))?;
                Some(position + (at * self.strides[axis]) as usize)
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
        Registers { layout, slots: vec![graph.constant(slot, 0); count] }
    }
}

impl Lowering<'_, '_> {
    /// The slots of those of some buffers that live in locals.
    pub(super) fn slots(&self, buffers: &[TensorId]) -> Vec<Val> {
        let promoted = buffers.iter().filter_map(|buffer| self.frame.registers.get(buffer));
        promoted.flat_map(|registers| registers.slots.iter().copied()).collect()
    }

    pub(super) fn set_slots(&mut self, buffers: &[TensorId], mut slots: &[Val]) {
        for buffer in buffers {
            if let Some(registers) = self.frame.registers.get_mut(buffer) {
                let own;
                (own, slots) = slots.split_at(registers.slots.len());
                registers.slots.copy_from_slice(own);
            }
        }
    }

    pub(super) fn read_registers(&mut self, buffer: TensorId, subscripts: &[Index]) -> Value {
        let lanes = self.frame.lanes.filter(|&lanes| subscripts.iter().any(|subscript| subscript.uses(lanes)));
        let positions = self.frame.registers[&buffer].layout.positions(subscripts, lanes);
        self.read_positions(buffer, &positions)
    }

    pub(super) fn read_positions(&mut self, buffer: TensorId, positions: &[Option<usize>]) -> Value {
        let Registers { layout, slots } = self.frame.registers[&buffer].clone();
        let (goal, position) = (Goal::whole(layout.dtype), |lane: usize| positions[lane].unwrap_or(0));
        let Some(width) = layout.width else { return Value::new(goal, Form::Uniform(slots[position(0)])) };
        let (all, mut selector) = (Group { width, parts: slots }, self.selector());
        selector.lanes = positions.len();
        let form = match positions {
            [_] => Form::Uniform(selector.lane(&Value::new(goal, Form::Varying(all)), position(0))),
            _ => Form::Varying(selector.pick(width, &|lane| all.element(position(lane)))),
        };
        Value::new(goal, form)
    }

    /// Gives the new contents of the slots that change.
    pub(super) fn write_registers(&mut self, buffer: TensorId, subscripts: &[Index], value: &Value) -> Vec<Val> {
        let positions = self.frame.registers[&buffer].layout.positions(subscripts, self.frame.lanes);
        let Some(mask) = self.frame.mask.clone() else { return self.write_positions(buffer, &positions, value) };
        let old = self.read_positions(buffer, &positions);
        let blended = self.selector().select(&mask, value, &old, Goal::whole(value.dtype));
        self.write_positions(buffer, &positions, &blended)
    }

    pub(super) fn write_positions(&mut self, buffer: TensorId, positions: &[Option<usize>], value: &Value) -> Vec<Val> {
        let Registers { layout, mut slots } = self.frame.registers[&buffer].clone();
        let mut selector = self.selector();
        selector.lanes = positions.len();
        let mut changed = Vec::new();
        if let Some(width) = layout.width {
            let (new, per_slot) = (selector.group(value, width), 16 / width);
            let mut sources: Vec<Option<usize>> = vec![None; layout.length()];
            (0..).zip(positions).for_each(|(lane, position)| position.iter().for_each(|&at| sources[at] = Some(lane)));
            for (at, sources) in sources.chunks(per_slot).enumerate().filter(|(_, own)| own.iter().any(Option::is_some))
            {
                let old = slots[at];
                slots[at] = selector.graph.assemble_lanes(width, width, &|lane| match sources[lane] {
                    Some(source) => Some(new.element(source)),
                    None => layout.is_used[at * per_slot + lane].then_some((old, lane * width)),
                });
                changed.push(slots[at]);
            }
        } else if let Some(position) = positions[0] {
            slots[position] = selector.lane(value, 0);
            changed.push(slots[position]);
        }
        self.frame.registers.insert(buffer, Registers { layout, slots });
        changed
    }
}
