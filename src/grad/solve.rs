//! Inverts the subscripts of a read: which iterations of its loops read the element at `p`?
//!
//! Each subscript gives an equation, `subscript == p`, in which the loop variables are unknown. Every equation that is
//! solved removes a loop. The loops that are left become those of a sum, and the conditions say when the solution lies
//! within the original loops.
//!
//! ```text
//! the read                            the solution                        summed over   where
//! X[i + k]         i < 6, k < 3       i = p - k                           k             0 <= p - k < 6
//! X[2 * i + k]     i < 6, k < 4       k = 2 * j + p % 2, i = p // 2 - j   j < 2         0 <= p // 2 - j < 6
//! X[i // 2]        i < 6              i = 2 * p + r                       r < 2
//! X[max(i - 1, 0)] i < 6              i = p + 1                                         p < 5
//!                                     and, as a second case, i = 0                      p == 0
//! X[ids[i]]        i < 6              none                                i             ids[i] == p
//! ```
//!
//! First the equations are made linear. A quotient and its remainder become two more unknowns, and a `min` or a `max`
//! makes two cases. An equation that depends on data is left as a condition, which makes the sum a scatter. So no sum
//! ever has more steps than the read had.

use std::rc::Rc;

use super::Read;
use super::chain::{Factor, map_factors};
use crate::ir::{Atom, Axis, Compound, ExprId, Exprs, Extent, Index, IndexOp, Interval, Node, Var};

/// With more cases than this, the subscripts that make them are treated like data. Clamping three axes makes 27.
const MAX_CASES: usize = 32;

/// What the iterations of one case add to the element at `p`.
pub struct Term {
    /// The loops that are summed over.
    pub axes: Vec<Axis>,
    /// In the order in which they must be tested.
    pub conditions: Vec<ExprId>,
    pub factors: Vec<Factor>,
}

#[derive(Clone)]
struct System {
    unknowns: Vec<Axis>,
    /// Each is 0.
    equations: Vec<Index>,
    /// None is negative.
    bounds: Vec<Index>,
    /// The variables that have been solved for.
    values: Vec<(Var, Index)>,
}

/// The terms that `read` adds to the element at `place`.
pub fn invert(exprs: &mut Exprs, read: &Read, place: &[Axis]) -> Vec<Term> {
    let mut system = System { unknowns: Vec::new(), equations: Vec::new(), bounds: Vec::new(), values: Vec::new() };
    let mut conditions = Vec::new();
    for condition in exprs.conjuncts(read.condition) {
        match exprs.node(condition) {
            Node::NonNegative(margin) if !margin.has_data() => system.bounds.extend(margin.conjuncts()),
            Node::IsZero(difference) if !difference.has_data() => system.equations.push(difference.clone()),
            _ => conditions.push(condition),
        }
    }
    let equations = read.subscripts.iter().zip(place).map(|(subscript, axis)| subscript.clone() - &axis.var.into());
    let (mut keys, solvable): (Vec<Index>, Vec<Index>) = equations.partition(Index::has_data);
    system.equations.splice(..0, solvable);
    system.unknowns.clone_from(&read.axes);
    let mut cases = system.clone().linear_cases(exprs);
    cases.iter_mut().flatten().for_each(|case| case.solve(exprs));
    let cases = cases.filter(|cases| !cases.iter().any(System::must_search)).unwrap_or_else(|| {
        let is_linear = |equation: &Index| !equation.any(&|atom| matches!(atom, Atom::Compound(_)));
        keys.extend(system.equations.iter().filter(|equation| !is_linear(equation)).cloned());
        system.equations.retain(is_linear);
        system.solve(exprs);
        vec![system]
    });
    conditions.extend(keys.into_iter().map(|key| exprs.is_zero(key)));
    cases.into_iter().filter_map(|case| case.term(exprs, &conditions, &read.factors)).collect()
}

impl System {
    fn is_unknown_in(&self, index: &Index) -> bool {
        self.unknowns.iter().any(|axis| index.uses(axis.var))
    }

    /// A new unknown from `lo` to `hi`, with the name of `like`.
    fn unknown(&mut self, exprs: &mut Exprs, like: &Axis, lo: Extent, hi: Extent) -> Index {
        if lo == hi {
            return lo;
        }
        let extent = (hi - &lo + 1).maximum(&0.into());
        let var = exprs.var_over(like.var, &extent);
        self.unknowns.push(Axis { var, extent, cat_boundaries: Vec::new(), span: like.span });
        lo + &var.into()
    }

    /// Solves for an unknown, which must still lie within its loop.
    fn assign(&mut self, var: Var, value: Index) {
        let position = self.unknowns.iter().position(|axis| axis.var.id == var.id).expect("it is unknown");
        let axis = self.unknowns.remove(position);
        let solved = self.values.iter_mut().map(|(_, value)| value);
        for index in self.equations.iter_mut().chain(&mut self.bounds).chain(solved) {
            *index = index.with(var, &value);
        }
        self.bounds.extend([value.clone(), -value.clone() + &axis.extent - 1]);
        self.values.push((var, value));
    }

    /// Puts `value` in the place of a term, throughout the equations and the bounds.
    fn replace(&mut self, is_replaced: &dyn Fn(&Compound) -> bool, value: &Index) {
        for index in self.equations.iter_mut().chain(&mut self.bounds) {
            let matches = |term: &(Atom, i64)| matches!(&term.0, Atom::Compound(found) if is_replaced(found));
            if let Some(at) = index.terms().iter().position(matches) {
                *index = index.without_term(at) + &(value.clone() * index.terms()[at].1);
            }
        }
    }

    /// A term with an unknown that is not linear. In a bound only `min` and `max` count, which would hide a border.
    fn next_compound(&self) -> Option<Rc<Compound>> {
        let all =
            self.equations.iter().map(|index| (index, true)).chain(self.bounds.iter().map(|index| (index, false)));
        let mut terms =
            all.flat_map(|(index, is_equation)| index.terms().iter().map(move |term| (&term.0, is_equation)));
        terms.find_map(|(atom, is_equation)| match atom {
            Atom::Compound(found) if found.op == IndexOp::MulBySize => None,
            Atom::Compound(found) if is_equation || matches!(found.op, IndexOp::Min | IndexOp::Max) => {
                self.is_unknown_in(&atom.clone().into()).then(|| found.clone())
            }
            _ => None,
        })
    }

    /// Systems with linear equations whose solutions together are those of this one, unless they are too many.
    fn linear_cases(self, exprs: &mut Exprs) -> Option<Vec<System>> {
        let (mut pending, mut done) = (vec![self], Vec::new());
        while let Some(mut system) = pending.pop() {
            let Some(compound) = system.next_compound() else {
                done.push(system);
                continue;
            };
            let (a, b) = (&compound.a, &compound.b);
            if let IndexOp::Min | IndexOp::Max = compound.op {
                // A tie goes to the side that varies, so that the other case is no more than the border.
                let (varying, other) = if system.is_unknown_in(a) { (a, b) } else { (b, a) };
                let margin = (varying.clone() - other) * if compound.op == IndexOp::Max { 1 } else { -1 };
                for (value, bound) in [(other, -margin.clone() - 1), (varying, margin)] {
                    let mut case = system.clone();
                    case.replace(&|found| *found == *compound, value);
                    case.bounds.push(bound);
                    pending.extend(case.bounds.iter().all(|bound| bound.upper_bound() >= 0).then_some(case));
                }
            } else {
                let like = system.unknowns.iter().find(|axis| a.uses(axis.var)).expect("it has an unknown").clone();
                let Interval { lo, hi } = exprs.extremes(&a.divided_by(b));
                let quotient = system.unknown(exprs, &like, lo, hi);
                let remainder = system.unknown(exprs, &like, 0.into(), b.clone() - 1);
                let quotients = [IndexOp::Div, IndexOp::DivBySize];
                for (ops, value) in [(quotients, &quotient), ([IndexOp::Mod, IndexOp::ModBySize], &remainder)] {
                    system.replace(&|found| ops.contains(&found.op) && (&found.a, &found.b) == (a, b), value);
                }
                system.equations.push(a.clone() - &quotient.times(b) - &remainder);
                pending.push(system);
            }
            let is_too_large = |system: &System| system.unknowns.len() > 2 * crate::ir::MAX_LOOPS;
            if pending.len() + done.len() > MAX_CASES || pending.iter().any(is_too_large) {
                return None;
            }
        }
        Some(done)
    }

    /// The unknowns that an equation could be solved for, each with its factor.
    fn linear_terms(&self, equation: &Index) -> Vec<(Axis, i64)> {
        let term = |axis: &Axis| Some((axis.clone(), equation.linear_in(axis.var).filter(|term| term.0 != 0)?.0));
        self.unknowns.iter().filter_map(term).collect()
    }

    /// Takes one step towards solving the equation with the fewest unknowns. Says whether there was one.
    fn eliminate(&mut self, exprs: &mut Exprs) -> bool {
        if let Some(axis) = self.unknowns.iter().find(|axis| axis.extent == 1) {
            self.assign(axis.var, 0.into());
            return true;
        }
        let all = self.equations.iter().map(|equation| self.linear_terms(equation)).enumerate();
        let Some((at, terms)) = all.filter(|(_, terms)| !terms.is_empty()).min_by_key(|(_, terms)| terms.len()) else {
            return false;
        };
        if self.split_rows(at, &terms) {
            return true;
        }
        let longest = |is_unit: bool| {
            terms
                .iter()
                .filter(|term| (term.1.abs() == 1) == is_unit)
                .min_by_key(|term| -term.0.extent.value())
                .cloned()
        };
        let stride = terms.iter().filter(|term| term.1.abs() > 1).fold(0, |stride, term| gcd(stride, term.1.abs()));
        let equation = self.equations.remove(at);
        // What `factor * var` must be.
        let rest = |axis: &Axis| -equation.linear_in(axis.var).expect("it is linear").1;
        match (longest(true), longest(false)) {
            // In `2 * i + k == p`, only every other `k` can match, and `p` says which.
            (Some((unit, sign)), Some((other, _)))
                if stride > 1 && (unit.extent.value() - 1) / stride + 1 < other.extent.value() =>
            {
                let (value, steps) = (
                    rest(&unit) * sign,
                    self.unknown(exprs, &unit, 0.into(), (unit.extent.clone() - 1).floor_div(stride)),
                );
                self.equations.push(steps.clone() - &value.floor_div(stride));
                self.assign(unit.var, steps * stride + &value.modulo(stride));
            }
            (unit, other) => {
                let both = unit.into_iter().chain(other);
                let (axis, factor) = both.min_by_key(|term| -term.0.extent.value()).expect("it has a term");
                let multiple = rest(&axis) * factor.signum();
                self.assign(axis.var, multiple.floor_div(factor.abs()));
                self.equations.push(multiple.modulo(factor.abs()));
            }
        }
        true
    }

    /// Solves `i * N + j == p` for a `j` below the open size `N`, which leaves `i == p // N`. Says whether it could.
    fn split_rows(&mut self, at: usize, terms: &[(Axis, i64)]) -> bool {
        for (axis, sign) in terms.iter().filter(|(axis, sign)| axis.extent.is_open() && sign.abs() == 1) {
            let (rows, rest) =
                (Index::from(axis.var) - &(self.equations[at].clone() * *sign)).long_division(&axis.extent);
            if self.is_unknown_in(&rows) && !self.is_unknown_in(&rest) {
                self.equations[at] = rows + &rest.divided_by(&axis.extent);
                self.assign(axis.var, rest.modulo_by(&axis.extent));
                return true;
            }
        }
        false
    }

    /// Shortens a loop of which the bounds leave only a part, as they do at a border. Says whether there was one.
    fn narrow(&mut self, exprs: &mut Exprs) -> bool {
        for axis in self.unknowns.clone() {
            let Interval { mut lo, mut hi } = Interval::of_extent(&axis.extent);
            for (factor, rest) in self.bounds.iter().filter_map(|bound| bound.linear_in(axis.var)) {
                match factor {
                    1.. => lo = lo.maximum(&-exprs.extremes(&rest).hi.floor_div(factor)),
                    ..0 => hi = hi.minimum(&exprs.extremes(&rest).hi.floor_div(-factor)),
                    0 => {}
                }
            }
            // A little is not worth an offset, and no loop is shortened more than 31 times.
            let length = (hi.clone() - &lo + 1).maximum(&0.into()).upper_bound();
            if 2 * length.max(1) <= axis.var.range.count() {
                let value = self.unknown(exprs, &axis, lo, hi);
                self.assign(axis.var, value);
                return true;
            }
        }
        false
    }

    fn solve(&mut self, exprs: &mut Exprs) {
        while !self.is_empty() && (self.eliminate(exprs) || self.narrow(exprs)) {}
    }

    fn is_empty(&self) -> bool {
        self.unknowns.iter().any(|axis| axis.extent == 0)
    }

    /// Whether an unknown is left that is multiplied by an open size, as in `y * H // H2`. No loop could be bounded by
    /// such a condition, so each element would try all its values.
    fn must_search(&self) -> bool {
        let is_scaled = |atom: &Atom| matches!(atom, Atom::Compound(found) if found.op == IndexOp::MulBySize && self.is_unknown_in(&found.a));
        self.equations.iter().chain(&self.bounds).any(|index| index.any(&is_scaled))
    }

    /// The term of a solved case, unless it has no iterations. `conditions` and `factors` are in the read's variables.
    fn term(self, exprs: &mut Exprs, conditions: &[ExprId], factors: &[Factor]) -> Option<Term> {
        if self.is_empty() {
            return None;
        }
        let mut tests: Vec<ExprId> = self.equations.into_iter().map(|equation| exprs.is_zero(equation)).collect();
        tests.extend(self.bounds.into_iter().map(|bound| exprs.non_negative(bound)));
        let is_possible = |exprs: &Exprs, tests: &[ExprId]| tests.iter().all(|&id| exprs.as_bool(id) != Some(false));
        if !is_possible(exprs, &tests) {
            return None;
        }
        tests.extend(exprs.substitute(conditions, &self.values));
        let mut term = Term { axes: self.unknowns, conditions: tests, factors: factors.to_vec() };
        map_factors(&mut term.factors, &mut |roots| exprs.substitute(roots, &self.values));
        term.gather(exprs);
        let all = exprs.all(&term.conditions);
        term.conditions = exprs.conjuncts(all);
        is_possible(exprs, &term.conditions).then_some(term)
    }
}

impl Term {
    /// Solves conditions of the form `key[k] == b` for `b`, so that the reverse of a scatter is a gather.
    fn gather(&mut self, exprs: &mut Exprs) {
        for axis in std::mem::take(&mut self.axes) {
            let mut all = self.conditions.iter().enumerate();
            let found = all.find_map(|(at, &condition)| Some((at, exprs.key_for(condition, axis.var, &axis.extent)?)));
            let Some((at, (key, matches))) = found else {
                self.axes.push(axis);
                continue;
            };
            let values = [(axis.var, key.clamped(&axis.extent))];
            self.conditions[at] = matches;
            self.conditions = exprs.substitute(&self.conditions, &values);
            map_factors(&mut self.factors, &mut |roots| exprs.substitute(roots, &values));
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
