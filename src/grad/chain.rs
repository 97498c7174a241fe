//! The chain rule within one expression: its derivative with respect to each element that it reads.
//!
//! The walk goes from the root down, and visits a shared node once, after all its users. Each node gets a value and the
//! condition under which it is evaluated, which the conditionals above it decide. The two are kept apart, so that the
//! side which was not picked adds exactly 0, even where its derivative is infinite or its read is out of range.
//!
//! A derivative is handed on as a list of factors, since a sum can later be taken over just some of them:
//!
//! ```text
//! the expression                     the read    its condition    its factors
//! relu(X[i]) * W[k] if i > 0 else 0  X[i]        i > 0            times W[k], only if 0 < relu(X[i])
//!                                    W[k]        i > 0            times relu(X[i])
//! ```

use rustc_hash::FxHashMap;

use super::dependence::Dependents;
use super::derivative::{add, adjoint_dtype, apply, formula, is_zero, only_where};
use crate::ir::{DType, ExprId, Exprs, Node, Op};

#[derive(Clone, Copy, PartialEq)]
pub enum Factor {
    Times(ExprId),
    Over(ExprId),
    Negated,
    /// 1 where this holds. Elsewhere it makes the product 0, whatever the earlier factors are.
    OnlyIf(ExprId),
}

impl Factor {
    pub fn expr(self) -> Option<ExprId> {
        match self {
            Factor::Times(id) | Factor::Over(id) | Factor::OnlyIf(id) => Some(id),
            Factor::Negated => None,
        }
    }
}

/// Replaces the expressions of some factors, which `map` gets at once.
pub fn map_factors(factors: &mut [Factor], map: &mut dyn FnMut(&[ExprId]) -> Vec<ExprId>) {
    let mut new = map(&exprs_of(factors)).into_iter();
    for factor in factors {
        if let Factor::Times(id) | Factor::Over(id) | Factor::OnlyIf(id) = factor {
            *id = new.next().expect("each expression gives one");
        }
    }
}

pub fn exprs_of(factors: &[Factor]) -> Vec<ExprId> {
    factors.iter().filter_map(|factor| factor.expr()).collect()
}

/// The product of some factors, as `dtype`. It is worked out in the widest of their dtypes.
pub fn product(exprs: &mut Exprs, factors: &[Factor], dtype: DType) -> ExprId {
    let is_wide = exprs_of(factors).iter().any(|&id| exprs.dtype(id) == DType::F64);
    let working = if is_wide { DType::F64 } else { adjoint_dtype(dtype) };
    let product = factors.iter().fold(exprs.int(working, 1), |product, factor| match *factor {
        Factor::Times(id) | Factor::Over(id) => {
            let operand = exprs.cast(id, working);
            apply(exprs, if *factor == Factor::Times(id) { Op::Mul } else { Op::Div }, &[product, operand])
        }
        Factor::Negated => apply(exprs, Op::Neg, &[product]),
        Factor::OnlyIf(condition) => only_where(exprs, condition, product),
    });
    exprs.cast(product, dtype)
}

/// The derivative of an expression with respect to one of its leaves.
pub struct Partial {
    pub leaf: ExprId,
    pub condition: ExprId,
    pub factors: Vec<Factor>,
}

/// The derivatives of `root` with respect to its dependent loads, and to the node `reduced`.
pub fn partials(exprs: &mut Exprs, root: ExprId, dependents: &Dependents, reduced: Option<ExprId>) -> Vec<Partial> {
    // It stands for 1, and marks where the factors of a derivative end and the expression's own begin.
    let seed = exprs.other(0, adjoint_dtype(exprs.dtype(root)));
    let mut reached = FxHashMap::default();
    reached.insert(root, (exprs.bool(true), seed));
    let mut found = Vec::new();
    for id in exprs.reachable(&[root]).into_iter().rev().filter(|id| dependents.contains_key(id)) {
        let Some((condition, value)) = reached.remove(&id) else { continue };
        let mut operands = Vec::new();
        match exprs.node(id).clone() {
            node if Some(id) == reduced || matches!(node, Node::Load(..)) => {
                found.push(Partial { leaf: id, condition, factors: factors_of(exprs, value, seed) });
            }
            Node::Cast(from) => operands.push((from, condition, exprs.cast(value, adjoint_dtype(exprs.dtype(from))))),
            Node::Select(holds, then, otherwise) => {
                let fails = exprs.not(holds);
                operands.extend(
                    [(then, holds), (otherwise, fails)]
                        .map(|(side, picked)| (side, exprs.and(condition, picked), value)),
                );
            }
            Node::Apply(op, all) => {
                let names = [("g", value), ("y", id), ("a", all[0]), ("b", all[all.len() - 1])];
                for (position, &operand) in all.iter().enumerate().filter(|(_, id)| dependents.contains_key(id)) {
                    let derivative = op.derivative(position).expect("the path to the loss is not blocked");
                    operands.push((operand, condition, formula(exprs, derivative, &names)));
                }
            }
            _ => unreachable!("nothing else depends on a source"),
        }
        for (operand, condition, value) in operands {
            if !is_zero(exprs, value) {
                let both = reached.get(&operand).map(|&known| merged(exprs, known, (condition, value)));
                reached.insert(operand, both.unwrap_or((condition, value)));
            }
        }
    }
    found.reverse();
    found
}

/// The condition and the value of a node that is reached in two ways.
fn merged(exprs: &mut Exprs, first: (ExprId, ExprId), second: (ExprId, ExprId)) -> (ExprId, ExprId) {
    let condition = either(exprs, first.0, second.0);
    let [a, b] =
        [first, second].map(|(own, value)| if own == condition { value } else { only_where(exprs, own, value) });
    (condition, add(exprs, a, b))
}

/// `a or b`, which is often what the two have in common.
pub fn either(exprs: &mut Exprs, a: ExprId, b: ExprId) -> ExprId {
    let [mut first, mut second] = [a, b].map(|condition| exprs.conjuncts(condition));
    let count = first.iter().zip(&second).take_while(|(a, b)| a == b).count();
    exprs.add_work(first.len() + second.len());
    let [a, b] = [first.split_off(count), second.split_off(count)].map(|rest| exprs.all(&rest));
    if exprs.not(a) != b && [a, b].iter().all(|&rest| exprs.as_bool(rest) != Some(true)) {
        first.push(exprs.or(a, b));
    }
    exprs.all(&first)
}

/// Takes a derivative apart, as far as it has been built by multiplying `seed`.
fn factors_of(exprs: &mut Exprs, mut value: ExprId, seed: ExprId) -> Vec<Factor> {
    let mut factors = Vec::new();
    while value != seed {
        let (factor, rest) = match *exprs.node(value) {
            Node::Apply(Op::Mul, ref sides) => (Factor::Times(sides[1]), sides[0]),
            Node::Apply(Op::Div, ref sides) => (Factor::Over(sides[1]), sides[0]),
            Node::Apply(Op::Neg, ref negated) => (Factor::Negated, negated[0]),
            Node::Select(condition, then, otherwise) if is_zero(exprs, otherwise) => (Factor::OnlyIf(condition), then),
            _ => (Factor::Times(without_seed(exprs, value, seed)), seed),
        };
        factors.push(factor);
        value = rest;
    }
    exprs.add_work(factors.len());
    factors.reverse();
    factors
}

fn without_seed(exprs: &mut Exprs, value: ExprId, seed: ExprId) -> ExprId {
    exprs.rewrite(&[value], &mut |exprs, old, new| match exprs.node(new).clone() {
        _ if old == seed => exprs.int(exprs.dtype(seed), 1),
        Node::Apply(op, operands) if old != new => apply(exprs, op, &operands),
        _ => new,
    })[0]
}
