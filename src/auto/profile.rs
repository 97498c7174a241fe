//! What a stage's innermost statement reads and costs.

use super::plan::{Plan, PlannedLoop};
use crate::ir::{Atom, DType, ExprId, Exprs, Index, Node, Op, TensorId, TypeRule, Var};
use crate::schedule::{Pipeline, Scheduled};

pub const VECTOR_BYTES: i64 = 16;

/// How far an access moves, in elements, for one step along an axis. `None` if it jumps about.
pub type Stride = Option<i64>;

/// Whether elements this far apart all fall in one set of the first-level cache, which holds only 8 to 12 lines.
pub fn collides(stride: Stride, bytes: i64) -> bool {
    stride.is_some_and(|stride| stride != 0 && stride % (4096 / bytes) == 0)
}

#[derive(Clone, Debug)]
pub struct Access {
    pub load: ExprId,
    pub tensor: TensorId,
    pub bytes: i64,
    /// By axis, the reduction's included.
    pub strides: Vec<Stride>,
}

impl Access {
    pub fn moves(&self, axis: usize) -> bool {
        self.strides[axis] != Some(0)
    }

    /// Whether lanes that are far apart can take four steps of a reduction from four whole vectors.
    pub fn turns(&self, plan: &Plan, lanes: &PlannedLoop) -> bool {
        let Some(steps) = plan.open().last().filter(|own| own.is_reduction && !lanes.is_reduction) else {
            return false;
        };
        self.bytes == 4
            && self.strides[lanes.axis].is_some_and(|stride| stride.abs() > 4)
            && self.strides[steps.axis] == Some(1)
            && (8..=128).contains(&steps.extent)
    }

    /// The instructions that it takes to load four lanes along an axis.
    pub fn lane_cost(&self, axis: usize) -> f64 {
        match self.strides[axis] {
            Some(0) => 0.5,
            Some(1) => 1.0,
            Some(stride) if stride.abs() * self.bytes <= VECTOR_BYTES => 1.0 + (stride.abs() * self.bytes) as f64 / 4.0,
            Some(_) => 7.0,
            None => 10.0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub nodes: Vec<ExprId>,
    pub accesses: Vec<Access>,
    /// Instructions for one element, loads aside.
    pub cost: f64,
    /// The bytes of the widest and of the narrowest value that it works on.
    pub widest: i64,
    pub narrowest: i64,
}

impl Profile {
    pub fn new(pipeline: &Pipeline, scheduled: &Scheduled) -> Profile {
        let exprs = &pipeline.exprs;
        let nodes = exprs.reachable(&scheduled.inner_exprs());
        let vars: Vec<Var> = scheduled.stage.all_axes().map(|axis| axis.var).collect();
        let mut profile = Profile { nodes: Vec::new(), accesses: Vec::new(), cost: 0.0, widest: 1, narrowest: 8 };
        for &id in &nodes {
            profile.cost += cost(exprs, id);
            if !matches!(exprs.node(id), Node::Const(_) | Node::NonNegative(_) | Node::IsZero(_)) {
                profile.widest = profile.widest.max(lane_bytes(exprs, id));
            }
            if let Node::Load(tensor, subscripts) = exprs.node(id) {
                let flat = Index::flatten(subscripts, &pipeline.tensors[tensor.0].shape);
                let (bytes, strides) =
                    (exprs.dtype(id).bytes() as i64, vars.iter().map(|&var| stride(exprs, &flat, var)).collect());
                profile.narrowest = profile.narrowest.min(bytes);
                profile.accesses.push(Access { load: id, tensor: *tensor, bytes, strides });
            }
        }
        Profile { nodes, narrowest: profile.narrowest.min(profile.widest), ..profile }
    }

    /// How many of its widest values one vector holds.
    pub fn vector(&self) -> i64 {
        VECTOR_BYTES / self.widest
    }

    /// Whether two axes can become one loop that all accesses walk at an even pace.
    pub fn is_flat(&self, exprs: &Exprs, [outer, inner]: [(usize, Var); 2], inner_extent: i64) -> bool {
        let is_even = |access: &Access| {
            access.strides[inner.0].is_some_and(|step| access.strides[outer.0] == Some(step * inner_extent))
        };
        let is_tangled = |&id: &ExprId| {
            let uses_either =
                |atom: &Atom| matches!(atom, Atom::Var(var) if var.id == outer.1.id || var.id == inner.1.id);
            exprs.node(id).indices().iter().any(|index| match exprs.node(id) {
                Node::Load(..) => {
                    index.any(&|atom| matches!(atom, Atom::Compound(_)) && Index::from(atom.clone()).any(&uses_either))
                }
                _ => {
                    index.any(&uses_either)
                        && index.linear_in(inner.1).map(|own| own.0 * inner_extent)
                            != index.linear_in(outer.1).map(|own| own.0)
                }
            })
        };
        self.accesses.iter().all(is_even) && !self.nodes.iter().any(is_tangled)
    }
}

/// The lanes that a value needs: integers are worked no wider than their range, and sums of narrow ones in 32 bits.
fn lane_bytes(exprs: &Exprs, id: ExprId) -> i64 {
    match exprs.dtype(id) {
        DType::F16 => 4,
        DType::I64 if matches!(exprs.node(id), Node::State(_)) => 4,
        DType::I64 if matches!(exprs.node(id), Node::Apply(Op::Add, terms) if matches!(exprs.node(terms[0]), Node::State(_))) => {
            4
        }
        DType::I64 if DType::I32.range().covers(exprs.range(id)) => 4,
        dtype => dtype.bytes() as i64,
    }
}

pub fn cost(exprs: &Exprs, id: ExprId) -> f64 {
    match exprs.node(id) {
        Node::Const(_) | Node::Load(..) | Node::State(_) | Node::Other(_) => 0.0,
        Node::Apply(Op::Div | Op::Sqrt | Op::Rsqrt, _) => 4.0,
        Node::Apply(Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod, _) => 8.0,
        Node::Apply(Op::Fabs | Op::Copysign, _) => 1.0,
        Node::Apply(op, _) if op.rule() == TypeRule::Float || matches!(op, Op::Pow | Op::Gcd) => 20.0,
        _ => 1.0,
    }
}

/// The step of an address in the middle of an axis, where clamps and wrap-arounds do nothing.
pub fn stride(exprs: &Exprs, flat: &Index, var: Var) -> Stride {
    if flat.any(&|atom| matches!(atom, Atom::Data(data, _) if exprs.uses(*data, var))) {
        return None;
    }
    if let Some((factor, _)) = flat.linear_in(var) {
        return Some(factor);
    }
    let first = var.range.hi / 8 * 4;
    let at = |offset: i64| {
        flat.evaluate(&mut |atom| match atom {
            Atom::Var(own) if own.id == var.id => first + offset,
            _ => atom.range().lo / 2 + atom.range().hi / 2,
        })
    };
    let step = at(1) - at(0);
    (step != 0 && (1..var.range.hi.min(3)).all(|offset| at(offset + 1) - at(offset) == step)).then_some(step)
}
