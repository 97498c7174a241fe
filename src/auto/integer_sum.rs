//! Recognizes a sum of small integers, whose neighbouring terms the back end can add with one dot product.

use super::statement::{AxisSet, Statement};
use crate::ir::{DType, ExprId, Exprs, Node, Op, Range, Reduction};
use crate::machine::{Machine, costs};

#[derive(Clone, Copy, Debug)]
struct Factor {
    range: Range,
    uses: AxisSet,
    /// It is read from bytes, and not from a stage that could store it as the dot product wants it.
    is_narrow: bool,
}

#[derive(Clone, Debug)]
pub struct IntegerSum {
    /// The addition, the multiplication and the casts between them.
    pub nodes: Vec<ExprId>,
    /// A term that is no product has the second factor 1.
    factors: [Factor; 2],
}

pub struct Dot {
    /// How many terms it adds into one lane.
    pub terms: usize,
    pub instructions: f64,
    /// The temporaries and constants that it needs.
    pub registers: f64,
    pub needs_correction: bool,
    /// The axes of each factor that must be widened first.
    pub widened: Vec<AxisSet>,
}

impl IntegerSum {
    pub fn of(exprs: &Exprs, reduction: &Reduction, statement: &Statement) -> Option<IntegerSum> {
        let [step] = reduction.step[..] else { return None };
        let Node::Apply(Op::Add, sides) = exprs.node(step) else { return None };
        let state = sides.iter().position(|&side| matches!(exprs.node(side), Node::State(_)))?;
        let mut nodes = vec![step, sides[1 - state]];
        if let Node::Cast(product) = *exprs.node(nodes[1]) {
            nodes.extend(matches!(exprs.node(product), Node::Apply(Op::Mul | Op::Square, _)).then_some(product));
        }
        let factor = |id: ExprId| Factor {
            range: exprs.range(id),
            uses: statement.axes_where(&|axis| exprs.uses(id, axis.var)),
            is_narrow: matches!(*exprs.node(id), Node::Cast(from) if exprs.dtype(from).bytes() == 1),
        };
        let term = nodes[nodes.len() - 1];
        let factors = match exprs.node(term) {
            Node::Apply(Op::Mul | Op::Square, operands) => [operands[0], operands[operands.len() - 1]].map(factor),
            _ => {
                nodes.pop();
                [factor(term), Factor { range: Range::new(1, 1), uses: 0, is_narrow: false }]
            }
        };
        let is_integer = matches!(exprs.dtype(step), DType::I32 | DType::I64) && exprs.dtype(term).is_integer();
        is_integer.then_some(IntegerSum { nodes, factors })
    }

    /// The dot product for `neighbours` terms side by side. `columns` is the spatial axis of the lanes, if any.
    pub fn dot(&self, machine: &Machine, columns: AxisSet, neighbours: usize) -> Option<Dot> {
        let [first, second] = self.factors;
        let (of_rows, of_lanes) = if first.uses & columns == 0 { (first, second) } else { (second, first) };
        let found = machine.dot_product(of_rows.range, of_lanes.range, 1 << neighbours.trailing_zeros())?;
        let (instructions, registers) = costs::of_dot_product(machine, found.terms);
        let widened =
            self.factors.iter().filter(|factor| factor.is_narrow && found.terms == 2).map(|factor| factor.uses);
        Some(Dot {
            terms: found.terms,
            instructions,
            registers,
            needs_correction: found.offset != 0,
            widened: widened.collect(),
        })
    }
}
