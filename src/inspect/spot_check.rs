//! Gives the interpreter's values for sampled elements of an output, for a program too slow to interpret whole.
//!
//! Each element is computed from only the elements that it depends on. One element of a 1000 × 1000 matrix product then
//! takes a thousand steps instead of a billion.
//!
//! A float that differs in its last bits can become a different integer: `u8(2.9999)` is 2 and `u8(3.0001)` is 3. To
//! tell that from a real fault, the page asks again with the floats perturbed down and up, and accepts either result.

use rustc_hash::FxHashSet;

use super::definitions::producers;
use super::dependencies::Dependencies;
use super::memory::{Inputs, subscripts_of};
use super::sizes::work_of_part;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::interpret::Partial;
use crate::ir::{Axis, ExprId, Exprs, Graph, Node, Op, Range, Role, Scalar, Stage, TensorId};
use crate::schedule::Schedule;

/// Elements of an output for the interpreter to compute.
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SpotCheck {
    pub output: String,
    /// Row-major positions in the output.
    pub positions: Vec<u32>,
    /// The most elements and reduction steps that the first position may take, and that all may take together.
    pub work: [i64; 2],
    /// Every float `x` that is about to become a whole number is moved by this many millionths of `max(abs(x), 1)`.
    pub perturbation: i32,
}

/// The bytes of the elements at the first positions, as many as the work allows. With variables that is none, since
/// it is not known what an element depends on.
pub fn spot_values(mut graph: Graph, inputs: &Inputs, check: &SpotCheck) -> Result<Vec<u8>> {
    if graph.has_variables() {
        return Ok(Vec::new());
    }
    if check.perturbation != 0 {
        perturb_roundings(&mut graph, f64::from(check.perturbation) / 1e6);
    }
    let output = graph.tensors.iter().position(|tensor| tensor.name == check.output);
    let Some((output, target)) = output.and_then(|id| Some((TensorId(id), producers(&graph)[id]?))) else {
        return Err(Diagnostic::new(Kind::Input, Span::NONE, format!("there is no output `{}`", check.output)));
    };
    let tensor = &graph.tensors[output.0];
    let mut partial = Partial::new(&graph, inputs);
    // The box of each stage that was computed last. The elements of a softmax all need the same sum, and share it.
    let mut filled: Vec<Option<Vec<Range>>> = vec![None; graph.stages.len()];
    let may_reuse = !graph.tensors.iter().any(|tensor| tensor.role == (Role::Output { adds: true }));
    let [max_first_work, max_total_work] = check.work;
    let (mut bytes, mut spent) = (Vec::new(), 0i64);
    for (count, &position) in check.positions.iter().take_while(|&&at| i64::from(at) < tensor.elements()).enumerate() {
        let dependencies =
            Dependencies::of(&graph, &Schedule::default(), target, &subscripts_of(&tensor.shape, position), false);
        let boxes: Vec<(usize, Vec<Range>)> = (dependencies.boxes().iter().zip(&graph.stages).enumerate())
            .filter_map(|(id, (needed, stage))| Some((id, clipped(needed.as_ref()?, &stage.axes))))
            .filter(|(id, needed)| !may_reuse || Some(needed) != filled[*id].as_ref())
            .collect();
        for (id, needed) in &boxes {
            spent = spent.saturating_add(work_in(&graph.stages[*id], needed));
        }
        if spent > if count == 0 { max_first_work } else { max_total_work } {
            break;
        }
        for (id, needed) in boxes {
            let stage = &graph.stages[id];
            partial.fill(stage, &mut (0..volume(&needed)).map(|rank| position_at(rank, &needed, &stage.axes)))?;
            filled[id] = Some(needed);
        }
        bytes.resize((count + 1) * tensor.dtype.bytes(), 0);
        partial.element(output, position as usize).write(&mut bytes, count);
        partial.undo();
    }
    Ok(bytes)
}

/// The elements and reduction steps that computing a box of a stage takes.
fn work_in(stage: &Stage, needed: &[Range]) -> i64 {
    work_of_part(stage, &needed.iter().map(|range| volume(&[*range])).collect::<Vec<_>>())
}

/// The part of a box that lies inside its stage.
fn clipped(needed: &[Range], axes: &[Axis]) -> Vec<Range> {
    needed
        .iter()
        .zip(axes)
        .map(|(range, axis)| Range::new(range.lo.max(0), range.hi.min(axis.extent.value() - 1)))
        .collect()
}

fn volume(needed: &[Range]) -> i64 {
    needed.iter().fold(1, |count, range| count.saturating_mul(range.hi.saturating_sub(range.lo).max(-1) + 1))
}

/// The position in the whole tensor of a box's element, which `rank` counts in row-major order.
fn position_at(mut rank: i64, needed: &[Range], axes: &[Axis]) -> usize {
    let (mut position, mut stride) = (0, 1);
    for (range, axis) in needed.iter().zip(axes).rev() {
        let width = range.hi - range.lo + 1;
        position += (range.lo + rank % width) * stride;
        (rank, stride) = (rank / width, stride * axis.extent.value());
    }
    position as usize
}

/// Perturbs the operand of every cast from a float to an integer, and of every `floor`, `ceil`, `trunc` and `round`.
fn perturb_roundings(graph: &mut Graph, fraction: f64) {
    // In `u8(floor(x))` only `x` is perturbed. Lowering the whole number as well would change the cast every time.
    let mut rounded = FxHashSet::default();
    let mut replace = |exprs: &mut Exprs, _, id: ExprId| {
        let mut follows_rounding = false;
        exprs.node(id).visit_operands(&mut |operand| follows_rounding |= rounded.contains(&operand));
        let new = match exprs.node(id).clone() {
            _ if follows_rounding => id,
            Node::Cast(value) if exprs.dtype(value).is_float() && exprs.dtype(id).is_integer() => {
                let value = perturbed(exprs, value, fraction);
                exprs.cast(value, exprs.dtype(id))
            }
            Node::Apply(op @ (Op::Floor | Op::Ceil | Op::Trunc | Op::Round), value) if exprs.dtype(id).is_float() => {
                let value = perturbed(exprs, value[0], fraction);
                exprs.apply(op, &[value])
            }
            _ => return id,
        };
        rounded.insert(new);
        new
    };
    for stage in &mut graph.stages {
        stage.map_exprs(&mut |roots| graph.exprs.rewrite(roots, &mut replace));
    }
}

/// `value + max(abs(value), 1) * fraction`.
fn perturbed(exprs: &mut Exprs, value: ExprId, fraction: f64) -> ExprId {
    let [unit, fraction] = [1.0, fraction].map(|number| exprs.constant(Scalar::float(exprs.dtype(value), number)));
    let size = exprs.apply(Op::Abs, &[value]);
    let size = exprs.apply(Op::Maximum, &[size, unit]);
    let step = exprs.apply(Op::Mul, &[size, fraction]);
    exprs.apply(Op::Add, &[value, step])
}
