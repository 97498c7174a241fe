//! Builds an operator's derivative from its formula in `ir/op.rs`, and other formulas in the same notation.
//!
//! A formula is an expression of the language in which every number has the dtype of the first name's value.

use crate::interpret;
use crate::ir::{DType, ExprId, Exprs, Node, Op, Scalar};
use crate::syntax::ast::{Expr, ExprKind};
use crate::syntax::parse_expression;

/// The value of `text`, given those of its names.
pub fn formula(exprs: &mut Exprs, text: &str, names: &[(&str, ExprId)]) -> ExprId {
    let parsed = parse_expression(text).unwrap_or_else(|_| unreachable!("the compiler's own formulas parse"));
    evaluate(exprs, &parsed, names)
}

fn evaluate(exprs: &mut Exprs, expr: &Expr, names: &[(&str, ExprId)]) -> ExprId {
    let dtype = exprs.dtype(names[0].1);
    let mut operands: Vec<ExprId> =
        (0..).map_while(|count| expr.operand(count)).map(|operand| evaluate(exprs, operand, names)).collect();
    let named = |name: &str| *Op::ALL.iter().find(|op| op.name() == name).expect("a formula has only operators");
    match &expr.kind {
        &ExprKind::Integer(value) => exprs.int(dtype, value),
        &ExprKind::Float(value) => exprs.constant(Scalar::float(dtype, value)),
        ExprKind::Name(name) => names.iter().find(|known| known.0 == &**name).expect("its names are given").1,
        ExprKind::Power(_) => apply(exprs, Op::Neg, &operands),
        ExprKind::Conditional(_) => exprs.select(operands[0], operands[1], operands[2]),
        ExprKind::Chain(links) => links
            .iter()
            .zip(&operands)
            .skip(1)
            .fold(operands[0], |left, (link, &right)| apply(exprs, named(link.operator.symbol), &[left, right])),
        ExprKind::Call(call) => {
            operands.extend(call.arguments.iter().map(|argument| evaluate(exprs, &argument.value, names)));
            apply(exprs, named(&call.name.text), &operands)
        }
        _ => unreachable!("a formula has no other parts"),
    }
}

/// Applies an operator to floats, and folds what is constant or multiplies by 1.
pub fn apply(exprs: &mut Exprs, op: Op, operands: &[ExprId]) -> ExprId {
    let constants: Vec<Option<Scalar>> = operands.iter().map(|&operand| exprs.as_constant(operand)).collect();
    let is_one = |position: usize| constants[position].is_some_and(|constant| constant.as_f64() == 1.0);
    match (op, exprs.node(operands[0])) {
        (Op::Mul, _) if is_one(0) => operands[1],
        (Op::Mul | Op::Div | Op::Pow, _) if is_one(1) => operands[0],
        (Op::Neg, Node::Apply(Op::Neg, negated)) => negated[0],
        _ => match constants.iter().copied().collect::<Option<Vec<Scalar>>>() {
            Some(values) => exprs.constant(interpret::apply(op, &values)),
            None => exprs.apply(op, operands),
        },
    }
}

/// `value` where `condition` holds, and elsewhere 0.
pub fn only_where(exprs: &mut Exprs, condition: ExprId, value: ExprId) -> ExprId {
    let zero = exprs.int(exprs.dtype(value), 0);
    exprs.select(condition, value, zero)
}

pub fn is_zero(exprs: &Exprs, id: ExprId) -> bool {
    exprs.as_constant(id).is_some_and(|constant| constant.as_f64() == 0.0)
}

/// `a + b`, where either may be the constant 0 or a negation.
pub fn add(exprs: &mut Exprs, a: ExprId, b: ExprId) -> ExprId {
    match exprs.node(b) {
        _ if is_zero(exprs, a) => b,
        _ if is_zero(exprs, b) => a,
        Node::Apply(Op::Neg, negated) => apply(exprs, Op::Sub, &[a, negated[0]]),
        _ => apply(exprs, Op::Add, &[a, b]),
    }
}

/// The dtype of the adjoint of a float. Only the gradients that the program asks for are rounded to 16 bits.
pub fn adjoint_dtype(dtype: DType) -> DType {
    if dtype == DType::F64 { dtype } else { DType::F32 }
}
