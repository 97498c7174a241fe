//! How a statement's loads and stores move through memory as its loops run.
//!
//! Loads of one tensor that move alike are one [`Operand`], since they share their cache lines. With `X: f32[9, 100]`:
//!
//! ```text
//! X[i, j] + X[i + 1, j]     strides   i: 400 bytes, j: 4 bytes     neighbours   2 that lie 400 bytes apart
//! ```

use super::statement::AxisSet;
use crate::ir::{Atom, ExprId, Exprs, Index, IndexOp, TensorId, Var};
use crate::support::sorting::Order;

/// A `//` or `%` by at most this repeats within a vector step. By more, it only starts a new row now and then.
const SHORT_PERIOD: i64 = 16;

#[derive(Clone, Debug)]
pub struct Operand {
    pub tensor: TensorId,
    /// None for the stage's result.
    pub loads: Vec<ExprId>,
    pub element_bytes: f64,
    pub tensor_bytes: f64,
    /// For each axis, the bytes that one step moves it, away from any edges.
    pub strides: Vec<f64>,
    pub uses: AxisSet,
    /// The axes along which data decides where it goes. Their strides are a guess at an even spread.
    pub gathered: AxisSet,
    /// The axes that stand under a `//` or a `%`, each with the divisor.
    pub periods: Vec<(usize, i64)>,
    /// For each subscript in which its loads differ, how many values they have there, and the bytes between those.
    pub neighbours: Vec<(f64, f64)>,
    /// If `cache_read` can copy it.
    pub packable: Option<Packable>,
    /// For each subscript, the bytes of one step, and the values that the loads have in the middle of the loops.
    offsets: Vec<(f64, Vec<i64>)>,
}

#[derive(Clone, Debug)]
pub struct Packable {
    /// An axis that tells its loads from the stage's other loads of the same tensor.
    pub using: Option<usize>,
    /// It depends on nothing but fixed inputs, so one copy serves all runs. Or one serves many passes of a `for`.
    pub is_fixed: bool,
    /// The copy gets a border, and its loads then need no condition.
    pub has_border: bool,
}

/// A tensor's element as it is stored: each subscript with its extent, outermost first.
pub type StoredElement = Vec<(Index, i64)>;

impl Operand {
    pub fn new(exprs: &Exprs, tensor: TensorId, bytes: usize, element: &StoredElement, axes: &[Var]) -> Operand {
        let mut operand = Operand {
            tensor,
            loads: Vec::new(),
            element_bytes: bytes as f64,
            tensor_bytes: bytes as f64,
            strides: vec![0.0; axes.len()],
            uses: 0,
            gathered: 0,
            periods: Vec::new(),
            neighbours: Vec::new(),
            packable: None,
            offsets: Vec::new(),
        };
        for (subscript, extent) in element.iter().rev() {
            operand.add_subscript(exprs, subscript, *extent as f64, axes);
        }
        operand
    }

    /// Adds the next subscript outward.
    fn add_subscript(&mut self, exprs: &Exprs, subscript: &Index, extent: f64, axes: &[Var]) {
        let unit = self.tensor_bytes;
        let is_gathered =
            |var: Var| subscript.any(&|atom| matches!(atom, Atom::Data(data, _) if exprs.uses(*data, var)));
        let length = |var: &Var| (var.range.hi + 1) as f64;
        let gathered_places: f64 = axes.iter().filter(|&&var| is_gathered(var)).map(length).product();
        let mut spread = (extent / gathered_places).max(1.0);
        for (axis, &var) in axes.iter().enumerate().rev() {
            if is_gathered(var) {
                self.gathered |= 1 << axis;
                self.strides[axis] += unit * spread;
                spread *= length(&var);
            } else if subscript.uses(var) {
                self.strides[axis] += unit * slope(subscript, var, &mut |divisor| self.periods.push((axis, divisor)));
            } else {
                continue;
            }
            self.uses |= 1 << axis;
        }
        let middle = subscript.evaluate(&mut |atom| atom.range().lo / 2 + atom.range().hi / 2);
        self.offsets.push((unit, vec![middle]));
        self.tensor_bytes *= extent;
    }

    pub fn moves_like(&self, other: &Operand) -> bool {
        (self.tensor, self.uses, self.gathered) == (other.tensor, other.uses, other.gathered)
            && self.strides == other.strides
    }

    /// Takes in the loads of an operand that moves like it.
    pub fn join(&mut self, other: Operand) {
        self.loads.extend(other.loads);
        self.offsets.iter_mut().zip(other.offsets).for_each(|(offsets, more)| offsets.1.extend(more.1));
    }

    /// Works out `neighbours`, once all loads have joined.
    pub fn find_neighbours(&mut self) {
        for (unit, mut values) in std::mem::take(&mut self.offsets) {
            values.order_distinct();
            if let [first, .., last] = values[..] {
                let count = values.len() as f64;
                self.neighbours.push((count, unit * (last as f64 - first as f64) / (count - 1.0)));
            }
        }
    }

    pub fn is_result(&self) -> bool {
        self.loads.is_empty()
    }

    /// Whether a packed copy of it would have its border filled in.
    pub fn has_border(&self) -> bool {
        self.packable.as_ref().is_some_and(|packable| packable.has_border)
    }

    pub fn moves(&self, axis: usize) -> bool {
        self.uses >> axis & 1 == 1
    }
}

/// How much a [pinned](Exprs::pinned) index grows with `var`, where no clamp or wrap-around acts. `on_period` hears of each divisor.
pub fn slope(index: &Index, var: Var, on_period: &mut dyn FnMut(i64)) -> f64 {
    let mut of_atom = |atom: &Atom| {
        let Atom::Compound(compound) = atom else {
            return f64::from(matches!(atom, Atom::Var(found) if found.id == var.id));
        };
        let (inner, divisor) = (slope(&compound.a, var, on_period), compound.b.constant());
        let range = compound.a.range();
        match compound.op {
            IndexOp::Min | IndexOp::Max if inner == 0.0 => slope(&compound.b, var, on_period),
            IndexOp::Min | IndexOp::Max => inner,
            _ if inner == 0.0 => 0.0,
            IndexOp::Mod if range.hi - range.lo < 2 * divisor => inner,
            _ => {
                on_period(divisor);
                match (compound.op == IndexOp::Div, divisor <= SHORT_PERIOD) {
                    (true, true) => inner / divisor as f64,
                    (false, false) => inner,
                    _ => 0.0,
                }
            }
        }
    };
    index.terms().iter().map(|(atom, factor)| of_atom(atom) * *factor as f64).sum()
}
