//! Walking and rewriting expressions. Nothing here recurses, since a chain may be 100,000 nodes deep.

use rustc_hash::FxHashSet;

use super::{Atom, ExprId, Exprs, Index, Node, Op, TensorId, Var};
use crate::support::sorting::Order;

/// Most walks meet fewer, and a list that grows from nothing costs more than such a walk.
const TYPICAL_NODES: usize = 24;
/// How many visits it costs to rewrite a node.
const REWRITE_COST: usize = 4;

/// Replaces a node, given as it was and as rebuilt on its rewritten operands.
type Replace<'a> = &'a mut dyn FnMut(&mut Exprs, ExprId, ExprId) -> ExprId;

/// Gives the expression that a node stands for, if any. It may be asked about a node more than once.
type Unfold<'a> = &'a mut dyn FnMut(&mut Exprs, ExprId) -> Option<ExprId>;

/// What a walk does beside replacing variables.
enum Edit<'a> {
    None,
    Replace(Replace<'a>),
    Unfold(Unfold<'a>),
}

impl Exprs {
    /// Every node at or below `roots`, once, operands first.
    pub fn reachable(&self, roots: &[ExprId]) -> Vec<ExprId> {
        let (walk, mut found) = (self.add_work(1), Vec::with_capacity(TYPICAL_NODES));
        let is_new = |id: &ExprId| self.entries[id.0 as usize].seen_by.replace(walk) != walk;
        found.extend(roots.iter().copied().filter(is_new));
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            self.node(id).visit_operands(&mut |operand| {
                if is_new(&operand) {
                    found.push(operand);
                }
            });
            next += 1;
        }
        self.add_work(found.len());
        found.sort_unstable();
        found
    }

    /// The tensors that are loaded at or below `roots`, in order, each once.
    pub fn loaded(&self, roots: &[ExprId]) -> Vec<TensorId> {
        let loaded = |id: ExprId| if let Node::Load(tensor, _) = self.node(id) { Some(*tensor) } else { None };
        let mut tensors: Vec<TensorId> = self.reachable(roots).into_iter().filter_map(loaded).collect();
        tensors.order_distinct();
        tensors
    }

    pub fn index_uses(&self, index: &Index, var: Var) -> bool {
        index.any(&|atom| match atom {
            Atom::Var(found) => found.id == var.id,
            Atom::Data(data, _) => self.uses(*data, var),
            Atom::Compound(_) | Atom::Size(_) => false,
        })
    }

    /// Whether it is `var`, or casts of it that lose none of its values.
    pub fn is_exactly(&self, mut id: ExprId, var: Var) -> bool {
        while let Node::Cast(inner) = *self.node(id) {
            if var.range.hi > self.dtype(id).counts_to() {
                return false;
            }
            id = inner;
        }
        self.as_index(id).and_then(|index| index.as_var()).is_some_and(|found| found.id == var.id)
    }

    /// The terms of a chain of `and`s, in the order in which they are evaluated.
    pub fn conjuncts(&self, condition: ExprId) -> Vec<ExprId> {
        let (mut pending, mut terms, mut seen) = (vec![condition], Vec::new(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            match *self.node(id) {
                _ if !seen.insert(id) || self.as_bool(id) == Some(true) => {}
                Node::Select(a, b, no) if self.as_bool(no) == Some(false) => pending.extend([b, a]),
                Node::Apply(Op::And, ref both) => pending.extend([both[1], both[0]]),
                _ => terms.push(id),
            }
        }
        terms
    }

    pub fn all(&mut self, conditions: &[ExprId]) -> ExprId {
        let yes = self.bool(true);
        conditions.iter().fold(yes, |all, &condition| self.and(all, condition))
    }

    /// Replaces variables, all at once.
    pub fn substitute(&mut self, roots: &[ExprId], values: &[(Var, Index)]) -> Vec<ExprId> {
        self.transform(roots, values, Edit::None)
    }

    pub fn substitute_index(&mut self, index: &Index, values: &[(Var, Index)]) -> Index {
        index.map(&mut |atom| match atom {
            Atom::Data(data, _) => {
                let new = self.substitute(&[*data], values)[0];
                (new != *data).then(|| self.to_index(new))
            }
            _ => lookup(values, atom),
        })
    }

    /// Rebuilds `roots` from the leaves up, passing each node through `replace`.
    pub fn rewrite(&mut self, roots: &[ExprId], replace: Replace) -> Vec<ExprId> {
        self.transform(roots, &[], Edit::Replace(replace))
    }

    /// Replaces nodes from the roots down, and goes on into what takes their place.
    pub fn unfold(&mut self, roots: &[ExprId], unfold: Unfold) -> Vec<ExprId> {
        self.transform(roots, &[], Edit::Unfold(unfold))
    }

    /// [`Exprs::rewrite`] on the data atoms of an index.
    pub fn rewrite_index(&mut self, index: &Index, replace: Replace) -> Index {
        index.map(&mut |atom| {
            let Atom::Data(data, _) = atom else { return None };
            let new = self.rewrite(&[*data], replace)[0];
            (new != *data).then(|| self.to_index(new))
        })
    }

    /// Puts expressions in the place of the `State` and `Other` fields.
    pub fn with_states(&mut self, roots: &[ExprId], state: &[ExprId], other: &[ExprId]) -> Vec<ExprId> {
        self.rewrite(roots, &mut |exprs, old, new| match *exprs.node(old) {
            Node::State(field) => state.get(field as usize).copied().unwrap_or(new),
            Node::Other(field) => other.get(field as usize).copied().unwrap_or(new),
            _ => new,
        })
    }

    /// What the rewrite `walk` has made of a node, if it has got that far.
    fn done(&self, walk: u64, id: ExprId) -> Option<ExprId> {
        let (by, new) = self.entries[id.0 as usize].rewritten;
        (by == walk).then_some(new)
    }

    fn transform(&mut self, roots: &[ExprId], values: &[(Var, Index)], mut edit: Edit) -> Vec<ExprId> {
        let (outer_span, walk) = (self.at, self.add_work(1));
        // This may be called by the `replace` of another rewrite, whose notes must be put back.
        let mut overwritten = Vec::with_capacity(TYPICAL_NODES);
        let mut note = |exprs: &mut Exprs, id: ExprId, new: ExprId| {
            overwritten.push((id, std::mem::replace(&mut exprs.entries[id.0 as usize].rewritten, (walk, new))));
        };
        let mut pending: Vec<ExprId> = roots.iter().rev().copied().collect();
        while let Some(&id) = pending.last() {
            if self.done(walk, id).is_some() {
                pending.pop();
                continue;
            }
            if matches!(edit, Edit::None) && !values.iter().any(|(var, _)| self.uses(id, *var)) {
                note(self, id, id);
                continue;
            }
            self.at = self.span(id);
            // The condition goes first, so that a side which it rules out is never visited.
            let only = match *self.node(id) {
                Node::Select(condition, then, otherwise) => match self.done(walk, condition) {
                    None => Some(condition),
                    Some(new) => self.as_bool(new).map(|holds| if holds { then } else { otherwise }),
                },
                _ => {
                    if let Edit::Unfold(unfold) = &mut edit {
                        unfold(self, id)
                    } else {
                        None
                    }
                }
            };
            if let Some(only) = only {
                match self.done(walk, only) {
                    Some(new) => note(self, id, new),
                    None => pending.push(only),
                }
                continue;
            }
            let (waiting, mut has_changed) = (pending.len(), false);
            self.node(id).visit_operands(&mut |operand| match self.done(walk, operand) {
                Some(new) => has_changed |= new != operand,
                None => pending.push(operand),
            });
            pending[waiting..].reverse();
            if pending.len() == waiting {
                has_changed |= !values.is_empty() && !self.node(id).indices().is_empty();
                let rebuilt = if has_changed { self.rebuild(id, values) } else { id };
                self.entries[rebuilt.0 as usize].is_named |= self.is_named(id);
                let new = if let Edit::Replace(replace) = &mut edit { replace(self, id, rebuilt) } else { rebuilt };
                note(self, id, new);
            }
        }
        self.at = outer_span;
        self.add_work(REWRITE_COST * overwritten.len());
        let results = roots.iter().map(|&root| self.renewed(root)).collect();
        for (id, before) in overwritten {
            self.entries[id.0 as usize].rewritten = before;
        }
        results
    }

    /// For a node that the innermost rewrite is done with.
    fn renewed(&self, id: ExprId) -> ExprId {
        self.entries[id.0 as usize].rewritten.1
    }

    /// The same node with other [indices](Node::indices).
    pub fn with_indices(&mut self, id: ExprId, mut indices: Vec<Index>) -> ExprId {
        match *self.node(id) {
            Node::Index(_) => self.index(indices.remove(0)),
            Node::NonNegative(_) => self.non_negative(indices.remove(0)),
            Node::IsZero(_) => self.is_zero(indices.remove(0)),
            Node::Load(tensor, _) => self.load(tensor, self.dtype(id), indices),
            _ => id,
        }
    }

    fn rebuild(&mut self, id: ExprId, values: &[(Var, Index)]) -> ExprId {
        let (shared, dtype) = (self.entries[id.0 as usize].node.clone(), self.dtype(id));
        let node = &shared.0;
        let mut renew = |atom: &Atom| match *atom {
            Atom::Data(data, _) => (self.renewed(data) != data).then(|| self.to_index(self.renewed(data))),
            _ => lookup(values, atom),
        };
        let indices: Vec<Index> = node.indices().iter().map(|index| index.map(&mut renew)).collect();
        match *node {
            Node::Index(_) | Node::NonNegative(_) | Node::IsZero(_) | Node::Load(..) => self.with_indices(id, indices),
            Node::Apply(op, ref operands) => {
                let new: [ExprId; 3] = std::array::from_fn(|at| self.renewed(operands[at.min(operands.len() - 1)]));
                self.apply(op, &new[..operands.len()])
            }
            Node::Cast(value) => self.cast(self.renewed(value), dtype),
            Node::Select(condition, a, b) => self.select(self.renewed(condition), self.renewed(a), self.renewed(b)),
            Node::Checked(value, fault) => self.checked_again(self.renewed(value), fault),
            Node::Const(_) | Node::State(_) | Node::Other(_) => id,
        }
    }
}

fn lookup(values: &[(Var, Index)], atom: &Atom) -> Option<Index> {
    let Atom::Var(var) = atom else { return None };
    values.iter().find(|(known, _)| known.id == var.id).map(|(_, value)| value.clone())
}
