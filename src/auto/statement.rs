//! What the cost model needs to know of a stage, whatever its loops will be.
//!
//! The stage's expressions are boiled down to [`Term`]s, each with the axes that it depends on. That is enough to tell
//! how often a term is evaluated under any candidate: the back end moves a value out of the loops that it does not
//! depend on, and computes it once for all the unrolled copies that share it. For `sum[k](A[i, k] * B[k, j])`:
//!
//! ```text
//! term               uses       in a tile of 6 values of i by 2 vectors of j
//! load of A          i, k       6 loads
//! load of B          j, k       2 loads, which stay in registers since their user also depends on i
//! multiply-add       i, j, k    12 instructions
//! ```

use super::integer_sum::IntegerSum;
use super::operand::{Operand, StoredElement};
use super::widths::{Ranges, lane_width, stored_width};
use crate::ir::{DType, ExprId, Exprs, Extent, Index, Node, Op, Range, Reduction, TensorId, Var};
use crate::machine::costs;
use crate::nest::interior;
use crate::schedule::{LoopKind, Pipeline};

/// One bit for each axis of a statement.
pub type AxisSet = u64;

/// Further operands are left out of the model, so that its time does not grow with a huge statement.
const MAX_OPERANDS: usize = 24;
/// A larger statement is not searched for values that neighbouring iterations share.
const MAX_STENCIL_NODES: usize = 400;
/// A shorter loop is a window or a few steps, and is not cut at a diagonal.
const MIN_RAGGED: i64 = 48;

#[derive(Clone, Debug)]
pub struct LoopAxis {
    pub name: String,
    pub var: Var,
    /// At the default sizes.
    pub extent: i64,
    /// The most that an open extent can be.
    pub open_up_to: Option<i64>,
    pub kind: LoopKind,
    /// The iterations at its start and at its end in which a clamp or a condition acts.
    pub border: [i64; 2],
    /// It runs over the inputs of a `cat`, each of which gets its own loop only if the axis is not split.
    pub has_seams: bool,
    /// A condition cuts its loop at a place that moves, as a diagonal does.
    pub is_ragged: bool,
    /// Each of its values has its own length of the reduction, as in `where=t < n[b]`.
    pub has_own_length: bool,
    /// An assignment's condition leaves it one iteration at a time, as `i + j == t` does to both its axes.
    pub is_pinned: bool,
}

impl LoopAxis {
    pub fn new(exprs: &Exprs, var: Var, extent: &Extent, kind: LoopKind) -> LoopAxis {
        let (name, var) = (exprs.var_name(var).into(), exprs.pinned_var(var));
        let open_up_to = extent.is_open().then(|| extent.upper_bound());
        let extent = extent.value().max(open_up_to.is_some().into());
        let [has_seams, is_ragged, has_own_length, is_pinned] = [false; 4];
        LoopAxis {
            name,
            var,
            extent,
            open_up_to,
            kind,
            border: [0; 2],
            has_seams,
            is_ragged,
            has_own_length,
            is_pinned,
        }
    }
}

/// Values of the statement that depend on the same axes, and are evaluated alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub count: f64,
    pub instructions: f64,
    pub class: TermClass,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TermClass {
    pub uses: AxisSet,
    /// The axes on which its users depend.
    pub users: AxisSet,
    /// The axes along which another value of the statement is this one of the next iteration, as in a stencil.
    pub shifted: AxisSet,
    /// Those of them along which no user is shifted too, so that it is the value that waits in a register.
    pub carried: AxisSet,
    /// One bit for each of the statement's [`Window`]s through which alone it depends on that window's two axes.
    pub windows: u64,
    /// The bytes of a lane.
    pub width: i64,
    /// The operand that it loads or stores.
    pub operand: Option<usize>,
    /// It is evaluated before or after the reduction, and not in each step.
    pub is_outer: bool,
    /// It is a part of an [`IntegerSum`], which a dot product may replace.
    pub is_summing: bool,
}

/// A spatial and a reduction axis that meet in one subscript, as in `X[2 * i + r]`, whose `stride` is 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub spatial: usize,
    pub reduced: usize,
    pub stride: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub axes: Vec<LoopAxis>,
    pub terms: Vec<Term>,
    pub operands: Vec<Operand>,
    pub windows: Vec<Window>,
    pub integer_sum: Option<IntegerSum>,
    /// The bytes of a lane of each field of the reduction's state.
    pub state_widths: Vec<i64>,
    /// The bytes of the widest and of the narrowest lanes in a step.
    pub widest: i64,
    pub narrowest: i64,
    pub node_count: usize,
    pub has_math_function: bool,
    /// The cycles from one state to the next, and from a step's first load to its end.
    pub state_latency: f64,
    pub latency: f64,
    /// The instructions that merge two states, if the reducer can.
    pub merge: Option<f64>,
    /// The spatial axes along which data decides how far the reduction goes, as in `where=t < n[b]`.
    pub ragged: AxisSet,
    /// It reads a few elements that the last pass may have stored one by one. A vector load would wait for those stores.
    pub follows_stores: bool,
    /// Its reduction loops must keep their order.
    pub needs_order: bool,
    /// The axes that no index arithmetic but plain subscripts depends on, so that `fuse` leaves no `//` or `%` behind.
    pub fusable: AxisSet,
}

/// What a statement is made from.
pub struct Definition<'a> {
    pub axes: Vec<LoopAxis>,
    /// What each step evaluates, and what is evaluated around the reduction.
    pub inner: Vec<ExprId>,
    pub outer: Vec<ExprId>,
    pub reduction: Option<&'a Reduction>,
    pub results: Vec<(TensorId, DType, StoredElement)>,
    pub ranges: &'a Ranges,
    /// The range of the reduction's state, if more is known of it than its dtype.
    pub state: Option<Range>,
}

/// An element of a tensor in the order in which the tensor is stored.
pub fn stored_element(pipeline: &Pipeline, tensor: TensorId, subscripts: &[Index]) -> StoredElement {
    let shape = &pipeline.tensors[tensor.0].shape;
    let layout = pipeline.producer(tensor).map(|producer| &pipeline.stages[producer.0].layout);
    let stored = (0..shape.len()).map(|position| layout.map_or(position, |layout| layout[position]));
    stored.map(|axis| (pipeline.exprs.pinned(&subscripts[axis]), shape[axis].value())).collect()
}

impl Statement {
    pub fn new(pipeline: &mut Pipeline, definition: Definition) -> Statement {
        let Definition { axes, inner, outer, reduction, results, ranges, state } = definition;
        let mut statement = Statement { axes, widest: 1, narrowest: 8, fusable: AxisSet::MAX, ..Statement::default() };
        let nodes = pipeline.exprs.reachable(&inner);
        for axis in &mut statement.axes {
            let var = axis.open_up_to.map_or(axis.var, |most| axis.var.within(0, most));
            if let Some((start, end)) = interior(&pipeline.exprs, &nodes, var) {
                axis.border = [start, axis.extent - end];
            }
        }
        let around = pipeline.exprs.reachable(&outer);
        // Around a reduction, a bound on one axis alone is the condition of an assignment, which moves with the pass.
        let is_on_one_axis =
            |&id: &ExprId| statement.axes_where(&|axis| pipeline.exprs.uses(id, axis.var)).is_power_of_two();
        let bounds: Vec<ExprId> = around.iter().copied().filter(is_on_one_axis).chain(nodes.iter().copied()).collect();
        statement.find_moving_bounds(&pipeline.exprs, &bounds, reduction);
        statement.node_count = nodes.len();
        statement.has_math_function =
            nodes.iter().any(|&id| matches!(pipeline.exprs.node(id), Node::Apply(op, _) if op.is_math_function()));
        statement.integer_sum = reduction.and_then(|reduction| IntegerSum::of(&pipeline.exprs, reduction, &statement));
        statement.add_terms(pipeline, &nodes, &ranges.of_nodes(&pipeline.exprs, &nodes, state), false);
        statement.add_terms(pipeline, &around, &ranges.of_nodes(&pipeline.exprs, &around, state), true);
        for (tensor, dtype, element) in &results {
            let width = stored_width(*dtype, ranges.of_tensor(tensor.0));
            let operand = Operand::new(&pipeline.exprs, *tensor, width as usize, element, &statement.vars());
            let (uses, is_outer) = (operand.uses, reduction.is_some() && operand.gathered == 0);
            let operand = statement.add_operand(operand);
            statement.add_term(TermClass { uses, users: uses, width, operand, is_outer, ..TermClass::default() }, 0.0);
        }
        statement.operands.iter_mut().for_each(Operand::find_neighbours);
        statement.narrowest = statement.narrowest.min(statement.widest);
        statement.measure_latencies(&pipeline.exprs, &nodes);
        if let Some(reduction) = reduction {
            statement.describe_reduction(&pipeline.exprs, reduction);
        }
        statement
    }

    fn vars(&self) -> Vec<Var> {
        self.axes.iter().map(|axis| axis.var).collect()
    }

    pub fn axes_where(&self, test: &dyn Fn(&LoopAxis) -> bool) -> AxisSet {
        self.axes.iter().enumerate().filter(|(_, axis)| test(axis)).fold(0, |set, (position, _)| set | 1 << position)
    }

    /// Whether no operand has been left out.
    pub fn is_complete(&self) -> bool {
        self.operands.len() < MAX_OPERANDS
    }

    pub fn is_reduction(&self) -> bool {
        !self.state_widths.is_empty()
    }

    pub fn is_scatter(&self) -> bool {
        self.axes.iter().any(|axis| axis.kind == LoopKind::Scattered)
    }

    /// Whether lanes along an axis would depend on each other, as they do in a scan and in a scatter's reduction.
    pub fn has_lanes_in_order(&self, axis: usize) -> bool {
        let kind = self.axes[axis].kind;
        kind == LoopKind::Scan || kind == LoopKind::Reduction && self.is_scatter()
    }

    /// How many of its widest values one vector holds.
    pub fn vector(&self) -> i64 {
        costs::VECTOR_BYTES / self.widest
    }

    fn add_term(&mut self, class: TermClass, instructions: f64) {
        if !class.is_outer {
            self.widest = self.widest.max(class.width);
            self.narrowest = self.narrowest.min(class.width);
        }
        match self.terms.iter_mut().find(|term| term.class == class) {
            Some(term) => (term.count, term.instructions) = (term.count + 1.0, term.instructions + instructions),
            None => self.terms.push(Term { count: 1.0, instructions, class }),
        }
    }

    fn add_operand(&mut self, operand: Operand) -> Option<usize> {
        let is_alike = |other: &Operand| other.moves_like(&operand) && other.is_result() == operand.is_result();
        let position = self.operands.iter().position(is_alike);
        match position {
            Some(position) => self.operands[position].join(operand),
            None if self.operands.len() < MAX_OPERANDS => self.operands.push(operand),
            None => return None,
        }
        position.or(Some(self.operands.len() - 1))
    }

    fn add_terms(&mut self, pipeline: &mut Pipeline, nodes: &[ExprId], ranges: &[Range], is_outer: bool) {
        let at = |id: ExprId| nodes.binary_search(&id).expect("the operands of a reachable node are reachable");
        let of_state = self.axes_where(&|axis| !is_outer || axis.kind != LoopKind::Reduction);
        let mut classes: Vec<TermClass> = Vec::with_capacity(nodes.len());
        let (mut instructions, mut decided) = (Vec::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
        for &id in nodes {
            let exprs = &pipeline.exprs;
            let uses = self.axes_where(&|axis| exprs.uses(id, axis.var));
            let mut class = TermClass { uses, windows: u64::MAX, is_outer, ..TermClass::default() };
            let mut operand_widths = Vec::new();
            exprs.node(id).visit_operands(&mut |operand| {
                let operand = &classes[at(operand)];
                class.uses |= operand.uses;
                class.windows &= operand.windows;
                operand_widths.extend((operand.uses != 0).then_some(operand.width));
            });
            class.width = lane_width(exprs, id, ranges[at(id)], &operand_widths);
            match exprs.node(id) {
                Node::State(_) | Node::Other(_) => (class.uses, class.windows) = (of_state, 0),
                Node::Load(tensor, subscripts) => {
                    let element = stored_element(pipeline, *tensor, subscripts);
                    let mut operand = Operand::new(exprs, *tensor, class.width as usize, &element, &self.vars());
                    operand.loads.push(id);
                    operand.periods.iter().for_each(|(axis, _)| self.fusable &= !(1 << axis));
                    self.fusable &= !operand.gathered;
                    class.operand = self.add_operand(operand);
                    class.windows = self.windows_of(subscripts, uses);
                }
                node if !node.indices().is_empty() => (class.windows, self.fusable) = (0, self.fusable & !uses),
                _ => {}
            }
            let resizes = operand_widths.iter().filter(|&&width| width != class.width).count() as f64;
            decided.push(is_decided_by_loops(exprs, id, &|operand| decided[at(operand)]));
            let is_free =
                decided[at(id)] || matches!(exprs.node(id), Node::Select(condition, ..) if decided[at(*condition)]);
            class.is_summing = !is_outer && self.integer_sum.as_ref().is_some_and(|sum| sum.nodes.contains(&id));
            instructions.push(if is_free { 0.0 } else { costs::of_node(exprs, id) + resizes });
            classes.push(class);
        }
        if !is_outer {
            self.find_shifted(&mut pipeline.exprs, nodes, &mut classes);
        }
        for (position, &id) in nodes.iter().enumerate().rev() {
            let user = classes[position];
            // What costs nothing hands its operand on to its own users.
            let users = if instructions[position] > 0.0 { user.uses } else { user.uses | user.users };
            pipeline.exprs.node(id).visit_operands(&mut |operand| {
                let class = &mut classes[at(operand)];
                class.users |= users;
                class.carried |= class.shifted & !user.shifted;
            });
            let node = pipeline.exprs.node(id);
            if instructions[position] > 0.0 || matches!(node, Node::Load(..)) {
                self.add_term(user, instructions[position]);
            }
        }
    }

    /// The windows that are all that a load sees of their two axes.
    fn windows_of(&mut self, subscripts: &[Index], uses: AxisSet) -> u64 {
        let mut found = 0;
        for subscript in subscripts {
            let moving: Vec<usize> = (0..self.axes.len()).filter(|&axis| subscript.uses(self.axes[axis].var)).collect();
            let [spatial, reduced] = moving[..] else { continue };
            let stride = subscript.linear_in(self.axes[spatial].var).map_or(1, |(factor, _)| factor.abs());
            let window = Window { spatial, reduced, stride };
            if !self.windows.contains(&window) && self.windows.len() < u64::BITS as usize {
                self.windows.push(window);
            }
            found |= self.windows.iter().position(|known| *known == window).map_or(0, |position| 1 << position);
        }
        // A load that depends on neither axis leaves a window as it is for its users.
        let is_unseen = |window: &Window| uses & (1 << window.spatial | 1 << window.reduced) == 0;
        self.windows
            .iter()
            .enumerate()
            .filter(|(_, window)| is_unseen(window))
            .fold(found, |set, (bit, _)| set | 1 << bit)
    }

    fn find_moving_bounds(&mut self, exprs: &Exprs, nodes: &[ExprId], reduction: Option<&Reduction>) {
        let terms = |all: Option<ExprId>| all.map_or(Vec::new(), |all| exprs.conjuncts(all));
        for &id in nodes.iter().chain(&terms(reduction.and_then(|reduction| reduction.needed))) {
            if let Node::NonNegative(margin) = exprs.node(id)
                && let Some(axis) = self.axes.iter_mut().rfind(|axis| margin.uses(axis.var))
                && let Some((_, rest)) = margin.linear_in(axis.var)
            {
                axis.is_ragged |= axis.extent >= MIN_RAGGED && exprs.pinned(&rest).range().count() >= axis.extent / 2;
            }
        }
        for term in terms(reduction.and_then(|reduction| reduction.mask)) {
            let Node::Apply(Op::Lt | Op::Le, sides) = exprs.node(term) else { continue };
            let Some(at) = sides.iter().position(|&side| exprs.as_index(side).is_some()) else { continue };
            let is_bounded = |axis: &LoopAxis| axis.kind == LoopKind::Reduction && exprs.uses(sides[at], axis.var);
            if self.axes.iter().any(is_bounded) {
                for axis in self.axes.iter_mut().filter(|axis| axis.kind == LoopKind::Spatial) {
                    axis.has_own_length |= exprs.uses(sides[1 - at], axis.var);
                }
            }
        }
    }

    /// Marks the values that the statement also computes for the next iteration of a spatial axis.
    fn find_shifted(&self, exprs: &mut Exprs, nodes: &[ExprId], classes: &mut [TermClass]) {
        let mut pin = |exprs: &mut Exprs, _, id| {
            let indices = exprs.node(id).indices().iter().map(Index::pinned).collect();
            exprs.with_indices(id, indices)
        };
        let nodes = &if exprs.open_sizes.is_empty() { nodes.to_vec() } else { exprs.rewrite(nodes, &mut pin) };
        let is_read_twice = |operand: &&Operand| operand.loads.len() > 1;
        let moving = self.operands.iter().filter(is_read_twice).fold(0, |set, operand| set | operand.uses);
        for (position, axis) in self.axes.iter().enumerate().filter(|_| nodes.len() <= MAX_STENCIL_NODES) {
            if moving >> position & 1 == 0 || axis.kind != LoopKind::Spatial {
                continue;
            }
            // Away from the borders, so that clamps do not hide it.
            let inside = axis.var.within(axis.border[0], axis.extent - axis.border[1] - 1);
            let [here, next] = [0, 1].map(|step| exprs.substitute(nodes, &[(axis.var, Index::from(inside) + step)]));
            for (class, next) in classes.iter_mut().zip(next).filter(|(class, _)| class.uses >> position & 1 == 1) {
                class.shifted |= AxisSet::from(here.contains(&next)) << position;
            }
        }
    }

    fn measure_latencies(&mut self, exprs: &Exprs, nodes: &[ExprId]) {
        // For each node, the cycles since the step began, and since the state was read if it depends on that.
        let mut ready: Vec<(f64, f64)> = Vec::with_capacity(nodes.len());
        for &id in nodes {
            let since_state = if matches!(exprs.node(id), Node::State(_)) { 0.0 } else { f64::NEG_INFINITY };
            let mut latest = (0.0, since_state);
            exprs.node(id).visit_operands(&mut |operand| {
                let (start, state) = ready[nodes.binary_search(&operand).expect("its operands are reachable")];
                latest = (start.max(latest.0), state.max(latest.1));
            });
            let latency = costs::latency(exprs, id);
            ready.push((latest.0 + latency, latest.1 + latency));
            self.latency = self.latency.max(latest.0 + latency);
            self.state_latency = self.state_latency.max(latest.1 + latency);
        }
    }

    fn describe_reduction(&mut self, exprs: &Exprs, reduction: &Reduction) {
        let width = |&init: &ExprId| (exprs.dtype(init).bytes() as i64).min(self.widest);
        self.state_widths = reduction.init.iter().map(width).collect();
        let reduced = self.axes_where(&|axis| axis.kind == LoopKind::Reduction);
        for tensor_read in exprs
            .reachable(reduction.mask.as_slice())
            .into_iter()
            .filter(|&id| matches!(exprs.node(id), Node::Load(..)))
        {
            let uses = self.axes_where(&|axis| exprs.uses(tensor_read, axis.var));
            self.ragged |= if uses & reduced == 0 && exprs.dtype(tensor_read).is_integer() { uses } else { 0 };
        }
        self.needs_order = reduction.merge.as_ref().is_none_or(|merge| merge.step_needs_order);
        let cost = |fields: &[ExprId]| exprs.reachable(fields).into_iter().map(|id| costs::of_node(exprs, id)).sum();
        self.merge = reduction.merge.as_ref().map(|merge| cost(&merge.fields));
    }
}

/// Whether it is a condition on nothing but loop variables, which the compiler removes by cutting the loops.
/// `is_decided` says so of its operands.
fn is_decided_by_loops(exprs: &Exprs, id: ExprId, is_decided: &dyn Fn(ExprId) -> bool) -> bool {
    match exprs.node(id) {
        Node::NonNegative(index) | Node::IsZero(index) => !index.has_data(),
        _ if exprs.dtype(id) != DType::Bool => false,
        Node::Const(_) => true,
        Node::Select(condition, then, otherwise) => {
            [condition, then, otherwise].into_iter().all(|&part| is_decided(part))
        }
        Node::Apply(Op::And | Op::Or | Op::Not, operands) => operands.iter().all(|&operand| is_decided(operand)),
        _ => false,
    }
}
