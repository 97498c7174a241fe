//! The stage graph: a program with every type and shape settled, in terms of any open sizes.
//! It is all that `check` hands on.
//!
//! A [`Stage`] gives each element of a tensor as an expression of its indices, with at most one reduction. It says
//! nothing of the order in which elements are computed, which is the schedule's business. `C = relu(A @ B)` is:
//!
//! ```text
//! axes        i, j
//! reduction   axes: k    init: 0    step: State(0) + A[i, k] * B[k, j]    merge: State(0) + Other(0)
//! results     C[i, j] = relu(State(0))
//! ```

use std::rc::Rc;

use super::{DType, ExprId, Exprs, Extent, Flow, Index, LoopId, Node, Scalar, Update, Var, WrittenBlock};
use crate::diagnostic::{Diagnostic, Span};

/// The most loops of a stage, and so the most axes of a tensor.
pub const MAX_LOOPS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TensorId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StageId(pub usize);

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub exprs: Exprs,
    pub sizes: Vec<Size>,
    pub tensors: Vec<Tensor>,
    /// Producers come before their consumers.
    pub stages: Vec<Stage>,
    pub flow: Flow,
    /// The author's `schedule` blocks, in source order.
    pub blocks: Vec<WrittenBlock>,
    pub warnings: Vec<Diagnostic>,
    /// What the names in the source stand for. One in a `def` has an entry for each call, in order.
    pub mentions: Vec<Mention>,
    /// The calls of `grad`, to be shown. Their stages are like any others.
    pub gradients: Vec<Gradient>,
    /// The caller promises to leave the fixed inputs alone once they have been prepared.
    pub is_frozen: bool,
}

/// A call of `grad`, and the gradients that it gives.
#[derive(Clone, Debug)]
pub struct Gradient {
    pub span: Span,
    pub results: Vec<TensorId>,
    /// The tensors that have names where it stands.
    pub scope: Vec<(TensorId, Rc<str>)>,
}

/// A name where it is defined or used.
#[derive(Clone, Debug)]
pub struct Mention {
    pub span: Span,
    pub meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// A weak one, such as a list of literals, has the dtype that it is worked out in.
    Tensor { dtype: DType, shape: Vec<Extent>, is_weak: bool },
    /// A size, or another weak number.
    Number(Scalar),
    /// `source` is the written bound, or the first read that the index subscripts alone.
    Index { extent: Extent, source: Span },
}

#[derive(Clone, Debug)]
pub struct Size {
    pub name: String,
    pub value: Extent,
    /// A formula follows other sizes, and cannot be set.
    pub is_formula: bool,
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<Extent>,
    pub role: Role,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Input {
        fixed: bool,
    },
    /// With `adds`, the caller passes it too, and its stage loads the old element at the place that it writes.
    Output {
        adds: bool,
    },
    /// A list of literals, row-major and little-endian.
    Constant(Rc<[u8]>),
    /// The result of a stage that is no output.
    Temporary,
    /// Only in a loop nest: a temporary that `prepare` fills and every run reads.
    Kept,
    /// A `state` as the last run has left it. Each comes after a flag, which says whether it has had its first value.
    State {
        is_flag: bool,
    },
    /// A version of a variable that no stage defines: one of a [`Carried`](super::Carried), or of an [`Update`].
    Version,
    /// Only in a loop nest: a temporary that trades its memory with another.
    Swapped,
}

/// Saturates, so that it can be compared with a limit.
pub fn element_count(shape: &[i64]) -> i64 {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

impl Tensor {
    /// Whether the caller passes it, as it does a `+=` output.
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input { .. } | Role::Output { adds: true })
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Output { .. })
    }

    pub fn is_state(&self) -> bool {
        matches!(self.role, Role::State { .. })
    }

    /// Whether its shape depends on an open size.
    pub fn is_open(&self) -> bool {
        self.shape.iter().any(|extent| extent.as_constant().is_none())
    }

    pub fn is_always_empty(&self) -> bool {
        self.shape.iter().any(|extent| *extent == 0)
    }

    /// At the present [values](Extent::value) of the sizes, as are its `bytes`.
    pub fn elements(&self) -> i64 {
        self.shape.iter().fold(1, |count, extent| count.saturating_mul(extent.value()))
    }

    pub fn bytes(&self) -> i64 {
        self.elements().saturating_mul(self.dtype.bytes() as i64)
    }
}

/// A loop of a stage as written. Its name is the variable's.
#[derive(Clone, Debug)]
pub struct Axis {
    pub var: Var,
    pub extent: Extent,
    /// The fixed places where one input of a `cat` ends and the next begins, ascending. Each part gets its own loop.
    pub cat_boundaries: Vec<i64>,
    pub span: Span,
}

/// One definition with its loops. No two stages share a variable, and no two loops of a stage a name.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Unique in the graph.
    pub name: String,
    pub span: Span,
    /// One for each dimension of the results.
    pub axes: Vec<Axis>,
    pub reduction: Option<Reduction>,
    /// The tensors that it defines, all of one shape, each with its element at `axes`.
    /// With a reduction, the element holds the reducer's `result` and whatever surrounds it.
    pub results: Vec<(TensorId, ExprId)>,
    /// The innermost `for` in whose body it is written.
    pub within: Option<LoopId>,
    pub update: Option<Update>,
}

impl Stage {
    /// Its own axes, then its reduction's.
    pub fn all_axes(&self) -> impl Iterator<Item = &Axis> {
        self.axes.iter().chain(self.reduction.iter().flat_map(|reduction| &reduction.axes))
    }

    /// The direction, if it is a [sort](Reduction::sorts).
    pub fn sorts(&self) -> Option<Direction> {
        self.reduction.as_ref()?.sorts
    }

    pub fn result_exprs(&self) -> Vec<ExprId> {
        self.results.iter().map(|result| result.1).collect()
    }

    /// The place and the condition, if it assigns a part.
    pub fn update_exprs(&self) -> Vec<ExprId> {
        self.update.iter().flat_map(|update| [update.target, update.condition]).collect()
    }

    /// Replaces all its expressions, which `map` gets at once so that it can share work among them.
    pub fn map_exprs(&mut self, map: &mut dyn FnMut(&[ExprId]) -> Vec<ExprId>) {
        let mut places: Vec<&mut ExprId> = self.results.iter_mut().map(|result| &mut result.1).collect();
        places.extend(self.reduction.iter_mut().flat_map(Reduction::exprs_mut));
        places.extend(self.update.iter_mut().flat_map(|update| [&mut update.target, &mut update.condition]));
        let old: Vec<ExprId> = places.iter().map(|place| **place).collect();
        places.into_iter().zip(map(&old)).for_each(|(place, new)| *place = new);
    }
}

/// A reducer applied to its values. Each list of expressions has one entry for each field.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// `sum`, `argmax`, or the name of the program's own reducer.
    pub reducer: String,
    pub builtin: Option<BuiltinCall>,
    pub span: Span,
    /// In the order of the reduction, outermost first.
    pub axes: Vec<Axis>,
    /// The conditions around the reduction, on the stage's own axes. Where it is false the state goes unused, and
    /// nothing below may be evaluated that could fault or read out of range.
    pub guard: Option<ExprId>,
    /// `where=`: `step` is evaluated only where it holds.
    pub mask: Option<ExprId>,
    /// From `trim`: comparisons of indices. A step for which one of them fails may be taken or not, to the same end.
    pub needed: Option<ExprId>,
    /// The reducer's arguments. `step` holds them already; they are here to be shown.
    pub values: Vec<ExprId>,
    pub fields: Vec<String>,
    /// Free of the reduction's axes. They give the fields their dtypes.
    pub init: Vec<ExprId>,
    /// The next state, from `State` and the element at `axes`.
    pub step: Vec<ExprId>,
    pub merge: Option<Merge>,
    /// Makes it a sort along its one axis. `step` then gives each element's value and position, and reads no state. The
    /// stage's last axis is a rank, and the final state there is that of the element with this rank in a stable sort.
    pub sorts: Option<Direction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Reduction {
    /// The most steps that it takes, at any sizes. It saturates.
    pub fn max_steps(&self) -> i64 {
        self.axes.iter().fold(1, |steps, axis| steps.saturating_mul(axis.extent.upper_bound()))
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut ExprId> {
        let mut places: Vec<&mut ExprId> =
            self.guard.iter_mut().chain(&mut self.mask).chain(&mut self.needed).collect();
        let merged = self.merge.iter_mut().map(|merge| &mut merge.fields);
        [&mut self.values, &mut self.init, &mut self.step]
            .into_iter()
            .chain(merged)
            .for_each(|list| places.extend(list));
        places
    }

    pub fn merge_uses(&self, exprs: &Exprs, var: Var) -> bool {
        self.merge.iter().flat_map(|merge| &merge.fields).any(|&field| exprs.uses(field, var))
    }

    /// Its expressions but for the mask, and for `values`, which are only shown.
    pub fn unmasked_exprs(&self) -> Vec<ExprId> {
        let merged = self.merge.as_ref().map_or(&[][..], |merge| &merge.fields);
        [self.guard.as_slice(), &self.init, &self.step, merged].concat()
    }

    /// A term of its mask as the bound of a scan, in which `var` is `i`.
    pub fn scan_bound(&self, exprs: &Exprs, term: ExprId, var: Var) -> Option<ScanBound> {
        let Node::NonNegative(margin) = exprs.node(term) else { return None };
        let (factor, rest) = margin.linear_in(var).filter(|(factor, _)| factor.abs() == 1)?;
        self.axes.iter().enumerate().find_map(|(position, axis)| {
            let reach = Some(rest.clone() + &(Index::from(axis.var) * factor)).filter(Index::is_of_sizes)?;
            Some(ScanBound { reduced: position, forward: factor == 1, reach })
        })
    }
}

/// A term `j <= i + reach`, which is scanned forward, or `j >= i - reach`.
pub struct ScanBound {
    /// Which of the reduction's axes `j` is.
    pub reduced: usize,
    pub forward: bool,
    pub reach: Extent,
}

/// A built-in reduction as it was called, for differentiating and printing it. One with several values is the
/// compiler's own: it has a value for each field, and its `step` merges them into the state.
#[derive(Clone, Copy, Debug)]
pub struct BuiltinCall {
    /// What the call gives, in terms of `State`. The stage's results use the state only through this.
    pub result: ExprId,
    /// That of `var` or `std`, as an `f64`.
    pub correction: Option<ExprId>,
    pub select_last_index: bool,
}

#[derive(Clone, Debug)]
pub struct Merge {
    /// The joint state, from `State` and `Other`, whichever elements each has seen.
    pub fields: Vec<ExprId>,
    /// Whether either side may be `init`. If not, lowering keeps track of which states have seen an element.
    pub takes_empty: bool,
    /// Whether `step` counts on meeting elements in order, as `argmax` does for its ties.
    /// Out of order, lowering merges each element's own one-step state instead.
    pub step_needs_order: bool,
}
