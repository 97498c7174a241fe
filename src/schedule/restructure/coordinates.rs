//! Works out the axes of a stage that takes over a part of another's definition.
//!
//! Most of its axes are simply indices of the old stage. But where two indices only ever appear as one sum, they are a
//! *window* that slides along an axis, and that sum becomes a single axis. For `i < 100` and `k < 5`:
//!
//! ```text
//! the part                       the new stage                             it is read as
//! exp(X[i, k])                   G[i < 100, k < 5] = exp(X[i, k])          G[i, k]
//! exp(X[i + k])                  G[i < 104] = exp(X[i])                    G[i + k]
//! exp(X[max(i - k + 2, 0)])      G[i < 104] = exp(X[max(i - 2, 0)])        G[i - k + 4]
//! ```

use crate::ir::{Atom, Axis, ExprId, Exprs, Extent, Index, Node, Var};
use crate::support::sorting::Order;

/// One bit for each axis of a stage, its reduction's included. No stage has more than 64.
pub type AxisSet = u64;

pub fn members(set: AxisSet) -> impl Iterator<Item = usize> {
    (0..(64 - set.leading_zeros()) as usize).filter(move |axis| set >> axis & 1 == 1)
}

pub(super) fn set_of(axes: &[usize]) -> AxisSet {
    axes.iter().fold(0, |set, axis| set | 1 << axis)
}

pub(super) fn axes_where(axes: &[Axis], test: &dyn Fn(&Axis) -> bool) -> AxisSet {
    axes.iter().rev().fold(0, |set, axis| set << 1 | AxisSet::from(test(axis)))
}

pub fn axes_used(exprs: &Exprs, axes: &[Axis], roots: &[ExprId]) -> AxisSet {
    axes_where(axes, &|axis| roots.iter().any(|&root| exprs.uses(root, axis.var)))
}

/// A sum of indices that takes every value in its range, such as `2 * y + r`.
#[derive(Clone)]
pub struct Window {
    /// The index along which it slides. The others are offsets.
    pub base: usize,
    pub members: AxisSet,
    /// It counts from 0.
    sum: Index,
    /// How many values it takes.
    pub extent: Extent,
    /// A term of the sum whose factor is 1 or -1.
    unit: (Var, i64),
}

impl Window {
    /// The windows in the subscripts of `nodes` that join one of `bases` with some of `offsets`. No two share an index.
    pub fn all_in(exprs: &Exprs, axes: &[Axis], nodes: &[ExprId], bases: AxisSet, offsets: AxisSet) -> Vec<Window> {
        let (mut windows, mut taken) = (Vec::new(), axes_where(axes, &|axis| axis.extent.upper_bound() <= 1));
        let mut consider = |index: &Index| {
            if let Some(window) = Window::of(axes, index, bases & !taken, offsets & !taken) {
                taken |= window.members;
                windows.push(window);
            }
        };
        for index in nodes.iter().flat_map(|&id| exprs.node(id).indices()) {
            consider(index);
            index.visit(&mut |atom| {
                if let Atom::Compound(compound) = atom {
                    consider(&compound.a);
                    consider(&compound.b);
                }
            });
        }
        windows
    }

    fn of(axes: &[Axis], index: &Index, bases: AxisSet, offsets: AxisSet) -> Option<Window> {
        let mut terms: Vec<(usize, i64)> = Vec::new();
        for (atom, factor) in index.terms() {
            let axis = members(bases | offsets).find(|&axis| *atom == Atom::Var(axes[axis].var));
            terms.extend(axis.map(|axis| (axis, *factor)));
        }
        let members = terms.iter().fold(0, |set, term| set | 1 << term.0);
        if (members & bases).count_ones() != 1 || members & offsets == 0 {
            return None;
        }
        terms.order_by(|term| term.1.abs());
        let (mut sum, mut extent) = (Index::from(0), Extent::from(1));
        for &(axis, factor) in &terms {
            // Gaps would be computed though nothing reads them, and a fault there would be a new one.
            let last = axes[axis].extent.clone() - 1;
            if factor.abs() > extent.lower_bound() || last.lower_bound() < 0 {
                return None;
            }
            let var = Index::from(axes[axis].var);
            sum = sum + &(if factor > 0 { var } else { last.clone() - &var } * factor.abs());
            extent = extent + &(last * factor.abs());
        }
        let (base, unit) = ((members & bases).trailing_zeros() as usize, (axes[terms[0].0].var, terms[0].1));
        (extent.upper_bound() <= i32::MAX.into()).then_some(Window { base, members, sum, extent, unit })
    }

    /// One of its indices in terms of the others and of `position`, the value of the sum.
    fn solved(&self, position: Var) -> (Var, Index) {
        let (var, factor) = self.unit;
        (var, Index::from(var) + &((Index::from(position) - &self.sum) * factor))
    }

    /// Whether the subscripts and conditions of a node itself use the window's indices only through their sum.
    pub fn explains(&self, exprs: &Exprs, axes: &[Axis], id: ExprId) -> bool {
        let (var, value) = self.solved(Var { id: u32::MAX, ..self.unit.0 }.within(0, self.extent.upper_bound()));
        exprs.node(id).indices().iter().all(|index| {
            let rewritten = index.with(var, &value);
            members(self.members).all(|axis| !rewritten.uses(axes[axis].var))
        })
    }
}

/// The axes of a new stage, and how it and the old one refer to each other.
#[derive(Default)]
pub(super) struct Coordinates {
    pub axes: Vec<Axis>,
    /// The old stage's variables in terms of the new one's.
    pub values: Vec<(Var, Index)>,
    /// Where the old stage reads the new one.
    pub subscripts: Vec<Index>,
}

impl Coordinates {
    /// An axis for each of `listed`, which is that of its window if it has one.
    pub fn new(exprs: &mut Exprs, old: &[Axis], listed: &[usize], windows: &[Window]) -> Coordinates {
        let mut new = Coordinates::default();
        for &position in listed {
            let axis = &old[position];
            if let Some(window) = windows.iter().find(|window| window.base == position) {
                let var = exprs.var_over(axis.var, &window.extent);
                new.axes.push(Axis { var, extent: window.extent.clone(), cat_boundaries: Vec::new(), span: axis.span });
                new.values.push(window.solved(var));
                new.subscripts.push(window.sum.clone());
            } else {
                let var = exprs.var_over(axis.var, &axis.extent);
                new.axes.push(Axis { var, ..axis.clone() });
                new.values.push((axis.var, var.into()));
                // What does not use an index of extent 1 may stand outside its loop.
                new.subscripts.push(if axis.extent == 1 { 0.into() } else { axis.var.into() });
            }
        }
        new.values.extend(old.iter().filter(|axis| axis.extent == 1).map(|axis| (axis.var, 0.into())));
        new
    }
}

/// The members of `set`, in the order in which the loads among `nodes` use them in their subscripts.
pub fn in_storage_order(exprs: &Exprs, axes: &[Axis], nodes: &[ExprId], set: AxisSet) -> Vec<usize> {
    let mut loads: Vec<ExprId> = nodes.iter().copied().filter(|&id| matches!(exprs.node(id), Node::Load(..))).collect();
    // A bias says less about the order than the operand that it is added to.
    loads.order_by(|&id| usize::MAX - exprs.node(id).indices().len());
    let subscripts: Vec<&Index> = loads.iter().flat_map(|&id| exprs.node(id).indices()).collect();
    let mut order: Vec<usize> = members(set).collect();
    order.order_by(|&axis| subscripts.iter().position(|index| exprs.index_uses(index, axes[axis].var)));
    order
}
