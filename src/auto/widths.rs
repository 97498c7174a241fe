//! How wide the back end will make integers, in memory and in lanes. It goes by their ranges and not by their dtypes,
//! so a sum of nine `u8` values takes two bytes although it is an `i64`.

use crate::ir::{DType, ExprId, Exprs, Node, Op, Range, Stage, Tensor};

/// By tensor, the range of its values.
pub struct Ranges(Vec<Range>);

impl Ranges {
    pub fn new(tensors: &[Tensor]) -> Ranges {
        Ranges(tensors.iter().map(|tensor| tensor.dtype.range()).collect())
    }

    /// Notes the results of a temporary stage, each of which takes `steps` steps. Its producers must come first.
    pub fn add(&mut self, exprs: &Exprs, stage: &Stage, steps: i64) {
        for &(tensor, value) in stage.results.iter().filter(|&&(_, value)| exprs.dtype(value).is_integer()) {
            self.0[tensor.0] = self.of(exprs, value, self.of_state(exprs, stage, steps));
        }
    }

    pub fn of_tensor(&self, tensor: usize) -> Range {
        self.0[tensor]
    }

    /// The range of the state of a stage that only adds up integers from 0.
    pub fn of_state(&self, exprs: &Exprs, stage: &Stage, steps: i64) -> Option<Range> {
        let reduction = stage.reduction.as_ref()?;
        let (&[init], &[step]) = (&reduction.init[..], &reduction.step[..]) else { return None };
        let Node::Apply(Op::Add, sides) = exprs.node(step) else { return None };
        let state = sides.iter().position(|&side| matches!(exprs.node(side), Node::State(_)))?;
        let term =
            exprs.dtype(step).is_integer().then(|| self.of(exprs, sides[1 - state], None).hull(exprs.range(init)))?;
        Some(Range::new(term.lo.checked_mul(steps)?, term.hi.checked_mul(steps)?))
    }

    fn of(&self, exprs: &Exprs, id: ExprId, state: Option<Range>) -> Range {
        let ranges = self.of_nodes(exprs, &exprs.reachable(&[id]), state);
        ranges[ranges.len() - 1]
    }

    /// The range of each of `nodes`, which are in ascending order and include their operands.
    pub fn of_nodes(&self, exprs: &Exprs, nodes: &[ExprId], state: Option<Range>) -> Vec<Range> {
        let mut ranges: Vec<Range> = Vec::with_capacity(nodes.len());
        for &id in nodes {
            let of_operand = |operand| ranges[nodes.binary_search(&operand).expect("its operands are among them")];
            ranges.push(match exprs.node(id) {
                Node::Load(tensor, _) if tensor.0 < self.0.len() => self.0[tensor.0],
                Node::State(_) => state.unwrap_or(exprs.range(id)),
                node => exprs.range_given(node, exprs.dtype(id), &of_operand),
            });
        }
        ranges
    }
}

/// The bytes in which values of this dtype and range are stored.
pub fn stored_width(dtype: DType, range: Range) -> i64 {
    let holds = |bits: u32| [Range::new(0, (1 << bits) - 1), Range::new(-1 << (bits - 1), (1 << (bits - 1)) - 1)];
    let fits = |width: &i64| dtype.is_integer() && holds(8 * *width as u32).iter().any(|lane| lane.covers(range));
    [1, 2, 4].into_iter().find(fits).unwrap_or(8).min(dtype.bytes() as i64)
}

/// The bytes of the lanes in which a value is computed. An integer needs only as many as its range and its operands do,
/// and a sum of narrow ones is worked in at most 32 bits.
pub fn lane_width(exprs: &Exprs, id: ExprId, range: Range, operand_widths: &[i64]) -> i64 {
    let (dtype, widest_operand) = (exprs.dtype(id), operand_widths.iter().copied().max().unwrap_or(1));
    let is_state = |&term: &ExprId| matches!(exprs.node(term), Node::State(_));
    match exprs.node(id) {
        Node::Load(..) => stored_width(dtype, range),
        _ if dtype.is_float() => dtype.bytes().max(4) as i64,
        _ if dtype == DType::Bool => widest_operand,
        Node::State(_) => stored_width(dtype, range).min(4),
        Node::Apply(Op::Add | Op::MulAdd, terms) if terms.iter().any(is_state) => widest_operand,
        _ => stored_width(dtype, range).max(widest_operand).min(dtype.bytes() as i64),
    }
}
