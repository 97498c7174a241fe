//! Computes once for a group of lanes what all the lanes of that group share.
//!
//! When two vector loops share a step, each iteration of the outer one has a *group* of adjacent lanes. With four
//! pixels of three channels in a step, `x` is `lane // 3` and `c` is `lane % 3`. Whatever does not depend on `c` is
//! computed with one lane for each group, and is then repeated by shuffles:
//!
//! ```text
//! Y[x, c] = X[i32(S[x]), c] * sqrt(S[x])      i32(S[x]) and sqrt(S[x]) take one vector each, instead of three
//! ```
//!
//! A subscript is not even repeated, since one address serves its whole group.

use super::Lowering;
use super::analysis::StmtInfo;
use super::evaluate::ExprValues;
use crate::ir::{Atom, ExprId, Index, IndexOp, Node, Range, Var};
use crate::wasm::select::{ExprValue, Form};

/// The groups of lanes in one statement.
pub struct Groups<'a> {
    /// How many lanes a group has.
    pub size: usize,
    /// The lane variable with one lane for each group.
    lanes: Var,
    /// The statement's nodes in those lanes. Only the values of the shared ones may be used.
    values: ExprValues<'a>,
    /// For each node so far, whether it is the same in all lanes of a group.
    is_shared: Vec<bool>,
}

impl Groups<'_> {
    pub fn shares(&self, id: ExprId) -> bool {
        self.is_shared[self.values.position(id)]
    }

    /// The index with one lane for each group, if it is the same in all lanes of a group.
    pub fn index(&self, index: &Index) -> Option<Index> {
        let member = Var { id: u32::MAX, range: Range::new(0, self.size as i64 - 1) };
        let shared = index.with(self.lanes, &(Index::from(self.lanes) * self.size as i64 + &member.into()));
        let differs = |atom: &Atom| matches!(atom, Atom::Data(data, _) if !self.shares(*data));
        (!shared.uses(member) && !shared.any(&differs)).then_some(shared)
    }

    /// The same for a node.
    fn node(&self, node: &Node) -> Option<Node> {
        let mut is_shared = true;
        node.visit_operands(&mut |operand| is_shared &= self.shares(operand));
        Some(match node {
            _ if !is_shared => return None,
            Node::Index(index) => Node::Index(self.index(index)?),
            Node::NonNegative(index) => Node::NonNegative(self.index(index)?),
            Node::IsZero(index) => Node::IsZero(self.index(index)?),
            Node::Load(buffer, subscripts) => {
                Node::Load(*buffer, subscripts.iter().map(|index| self.index(index)).collect::<Option<_>>()?)
            }
            _ => node.clone(),
        })
    }
}

impl Lowering<'_, '_> {
    /// The groups of a statement, if it divides the lane variable by a constant.
    pub(super) fn find_groups<'c>(&self, info: &'c StmtInfo) -> Option<Box<Groups<'c>>> {
        let lanes = self.function.lanes.filter(|lanes| lanes.range.lo == 0)?;
        let mut size = None;
        for index in info.exprs.iter().flat_map(|&id| self.nest.exprs.node(id).indices()) {
            index.visit(&mut |atom| {
                if let Atom::Compound(inner) = atom
                    && inner.op == IndexOp::Div
                    && inner.a.as_var() == Some(lanes)
                {
                    size.get_or_insert(inner.b.constant());
                }
            });
        }
        let (size, values) = (size?, ExprValues::new(&info.exprs));
        let lanes = lanes.within(0, lanes.range.hi / size + 1);
        Some(Box::new(Groups { size: size as usize, lanes, values, is_shared: Vec::new() }))
    }

    /// Runs `work` with one lane for each group, on the values in those lanes.
    pub(super) fn per_group(&mut self, groups: &Groups, work: &mut dyn FnMut(&mut Self, &ExprValues)) {
        let all_lanes = self.function.lanes.replace(groups.lanes);
        work(self, &groups.values);
        self.function.lanes = all_lanes;
    }

    /// Computes a node in all lanes, and for each group too if its lanes share it.
    pub(super) fn evaluate_in_groups(
        &mut self,
        id: ExprId,
        demanded_bytes: usize,
        values: &mut ExprValues,
    ) -> ExprValue {
        let (node, groups) = (self.nest.exprs.node(id), values.groups.as_ref().expect("the statement has groups"));
        let mut shared = None;
        if let Some(node) = groups.node(node) {
            self.per_group(groups, &mut |this, values| {
                shared = Some(this.evaluate_node(id, &node, demanded_bytes, values));
            });
        }
        // The shuffle of a load at constant distances repeats its elements at no cost.
        let is_plain_load = matches!(node, Node::Load(_, subscripts) if !subscripts.iter().any(Index::has_data));
        let value = match &shared {
            Some(value @ ExprValue { form: Form::Varying(group), .. }) if !is_plain_load => {
                let repeated = self.selector().pick(group.width, &|lane| group.element(lane / groups.size));
                ExprValue { form: Form::Varying(repeated), ..*value }
            }
            _ => self.evaluate_node(id, node, demanded_bytes, values),
        };
        let groups = values.groups.as_mut().expect("the statement has groups");
        groups.is_shared.push(shared.is_some());
        groups.values.push(shared.unwrap_or_else(|| value.clone()));
        value
    }
}
