//! Typed expressions on elements, interned in one table (hash-consed).
//!
//! Building the same node twice gives the same [`ExprId`], so `X[i] * X[i]` has one load, and common subexpressions
//! need no pass of their own. A node's operands always have smaller ids than it, so a list sorted by id is in an order
//! in which it can be evaluated. The constructors fold casts of constants, logic and index arithmetic. They never
//! rearrange float arithmetic.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Atom, DType, Extent, Fault, FaultKind, Index, Op, OpenSize, Range, Scalar, SizeCheck, TensorId, Var};
use crate::diagnostic::{Diagnostic, Span};

/// Index arithmetic heavier than this stays an ordinary expression, which is a DAG and cannot blow up.
const MAX_INDEX_WEIGHT: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Const(Scalar),
    /// An `i32`.
    Index(Index),
    /// The `bool` `index >= 0`.
    NonNegative(Index),
    /// The `bool` `index == 0`.
    IsZero(Index),
    /// One element. The subscripts are in range wherever the load is evaluated, which an enclosing `Select` or
    /// a reduction's mask may be what ensures.
    Load(TensorId, Vec<Index>),
    Apply(Op, Vec<ExprId>),
    /// To the node's vars dtype.
    Cast(ExprId),
    /// Evaluates only the side that it picks. `and` and `or` are selects with a constant side.
    Select(ExprId, ExprId, ExprId),
    /// The value, or a run-time fault. A checked subscript is an `i32`; a checked divisor keeps its dtype.
    Checked(ExprId, FaultId),
    /// A field of the stage's reduction: the running value in `step` and `merge`, the final one in a result.
    State(u32),
    /// A field of the state that `merge` takes in.
    Other(u32),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub node: Rc<(Node, DType)>,
    span: Span,
    range: Range,
    may_fault: bool,
    /// Whether the source names it where it gets no stage. A rewrite hands this on.
    pub is_named: bool,
    /// The ids of the variables at or below the node, in order. Most nodes share the list of an operand.
    vars: Rc<[u32]>,
    /// The last walk that came here.
    pub seen_by: Cell<u64>,
    /// The rewrite that is under way, if it has been here, and what it has made of the node.
    pub rewritten: (u64, ExprId),
}

/// The table of expressions, with the variables, sizes and faults that they name.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    pub(super) entries: Vec<Entry>,
    size: usize,
    work: Cell<u64>,
    interned: FxHashMap<Rc<(Node, DType)>, ExprId>,
    /// The name of each variable, and its extent if that is open.
    vars: Vec<(Rc<str>, Option<Extent>)>,
    pub open_sizes: Vec<Rc<OpenSize>>,
    /// The values of the program's sizes, which a kernel reports to its caller.
    pub size_formulas: Vec<Extent>,
    /// In the order in which they are tested.
    pub size_checks: Vec<SizeCheck>,
    pub faults: Vec<Fault>,
    /// The span that new nodes get.
    pub at: Span,
}

impl Exprs {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The sum of the nodes' [sizes](Node::size).
    pub fn size(&self) -> usize {
        self.size
    }

    /// About how many nodes have been visited. Limits go by it where a source does not show what it costs.
    pub fn work(&self) -> u64 {
        self.work.get()
    }

    /// Gives the new total.
    pub fn add_work(&self, visits: usize) -> u64 {
        self.work.update(|work| work + visits as u64);
        self.work()
    }

    pub fn node(&self, id: ExprId) -> &Node {
        &self.entries[id.0 as usize].node.0
    }

    pub fn dtype(&self, id: ExprId) -> DType {
        self.entries[id.0 as usize].node.1
    }

    pub fn span(&self, id: ExprId) -> Span {
        self.entries[id.0 as usize].span
    }

    /// The values that an integer or a bool can take.
    pub fn range(&self, id: ExprId) -> Range {
        self.entries[id.0 as usize].range
    }

    /// Whether a `Checked` lies at or below it.
    pub fn may_fault(&self, id: ExprId) -> bool {
        self.entries[id.0 as usize].may_fault
    }

    /// Whether it is a local of a `def` or a line of a reducer. Like a tensor, it is rounded before it is used.
    pub fn is_named(&self, id: ExprId) -> bool {
        self.entries[id.0 as usize].is_named
    }

    pub fn mark_named(&mut self, id: ExprId) {
        self.entries[id.0 as usize].is_named = true;
    }

    pub fn uses(&self, id: ExprId, var: Var) -> bool {
        self.entries[id.0 as usize].vars.contains(&var.id)
    }

    /// A new variable over `0..extent`.
    pub fn var(&mut self, name: &str, extent: &Extent) -> Var {
        self.vars.push((name.into(), None));
        self.with_extent(Var { id: self.vars.len() as u32 - 1, range: Range::new(0, 0) }, extent)
    }

    /// The same variable, now known to run over `0..extent`. An open extent must be checked to fit `i32`.
    pub fn with_extent(&mut self, var: Var, extent: &Extent) -> Var {
        self.vars[var.id as usize].1 = extent.is_open().then(|| extent.clone());
        var.within(0, extent.as_constant().unwrap_or_else(|| extent.upper_bound().min(i32::MAX.into())))
    }

    /// What a variable stays below, if its range does not say so.
    pub fn open_extent(&self, var: Var) -> Option<&Extent> {
        self.vars[var.id as usize].1.as_ref()
    }

    /// Makes `resize` refuse the sizes at which none of `fails_if` is negative.
    pub fn check_sizes(&mut self, mut fails_if: Vec<Extent>, value: &Extent, error: Diagnostic) {
        fails_if.retain(|margin| margin.lower_bound() < 0);
        let is_known = self.size_checks.iter().any(|check| check.fails_if == fails_if);
        if !is_known && fails_if.iter().all(|margin| margin.upper_bound() >= 0) {
            self.size_checks.push(SizeCheck { fails_if, value: value.clone(), error });
        }
    }

    /// A new variable with the name and the range of another.
    pub fn var_like(&mut self, other: Var) -> Var {
        self.vars.push((self.vars[other.id as usize].0.clone(), None));
        Var { id: self.vars.len() as u32 - 1, range: other.range }
    }

    /// A new variable with the name of another, over `0..extent`.
    pub fn var_over(&mut self, other: Var, extent: &Extent) -> Var {
        let var = self.var_like(other);
        self.with_extent(var, extent)
    }

    pub fn var_name(&self, var: Var) -> &str {
        &self.vars[var.id as usize].0
    }

    fn intern(&mut self, node: Node, dtype: DType) -> ExprId {
        let key = (node, dtype);
        if let Some(&id) = self.interned.get(&key) {
            return id;
        }
        let id = ExprId(self.entries.len() as u32);
        let mut may_fault = matches!(key.0, Node::Checked(..));
        key.0.visit_operands(&mut |operand| may_fault |= self.may_fault(operand));
        let vars = self.vars_of(&key.0);
        self.size += key.0.size();
        let range = self.range_of(&key.0, dtype);
        let node = Rc::new(key);
        self.interned.insert(node.clone(), id);
        let (seen_by, rewritten) = (Cell::new(0), (0, id));
        self.entries.push(Entry { node, span: self.at, range, may_fault, is_named: false, vars, seen_by, rewritten });
        id
    }

    fn vars_of(&self, node: &Node) -> Rc<[u32]> {
        let (mut all, mut longest) = (Vec::new(), None::<&Rc<[u32]>>);
        let mut add = |id: u32| {
            if let Err(at) = all.binary_search(&id) {
                all.insert(at, id);
            }
        };
        node.visit_operands(&mut |operand| {
            let vars = &self.entries[operand.0 as usize].vars;
            vars.iter().for_each(|&id| add(id));
            longest = longest.filter(|longest| longest.len() >= vars.len()).or(Some(vars));
        });
        for index in node.indices() {
            index.visit(&mut |atom| {
                if let Atom::Var(var) = atom {
                    add(var.id);
                }
            });
        }
        // A leaf often has the variables of the node before.
        let known = longest.or(self.entries.last().map(|last| &last.vars));
        known.filter(|known| ***known == all).cloned().unwrap_or_else(|| all.into())
    }

    pub fn constant(&mut self, value: Scalar) -> ExprId {
        self.intern(Node::Const(value), value.dtype())
    }

    pub fn int(&mut self, dtype: DType, value: i64) -> ExprId {
        self.constant(Scalar::int(dtype, value))
    }

    pub fn bool(&mut self, value: bool) -> ExprId {
        self.constant(Scalar::bool(value))
    }

    pub fn as_constant(&self, id: ExprId) -> Option<Scalar> {
        if let Node::Const(value) = self.node(id) { Some(*value) } else { None }
    }

    pub fn as_bool(&self, id: ExprId) -> Option<bool> {
        self.as_constant(id).filter(|value| value.dtype() == DType::Bool).map(|value| value.as_i64() != 0)
    }

    pub fn index(&mut self, index: Index) -> ExprId {
        match index.terms() {
            [] => self.int(DType::I32, index.constant()),
            // An atom may know a narrower range than its expression does, if a run-time check has come before it.
            [(Atom::Data(data, range), 1)] if index.constant() == 0 && range.covers(self.range(*data)) => *data,
            _ => self.intern(Node::Index(index), DType::I32),
        }
    }

    /// An extent as a value of an integer dtype. `resize` has checked that it fits `i32`.
    pub fn extent(&mut self, dtype: DType, extent: &Extent) -> ExprId {
        let value = self.index(extent.clone());
        self.cast(value, dtype)
    }

    /// The value of an integer expression as index arithmetic, if it is that.
    pub fn as_index(&self, id: ExprId) -> Option<Index> {
        match *self.node(id) {
            Node::Index(ref index) => Some(index.clone()),
            Node::Const(value) if value.dtype().is_integer() => {
                Some(Index::from(value.as_i64())).filter(Index::fits_i32)
            }
            Node::Cast(from) if self.dtype(id) == DType::I64 && self.dtype(from) == DType::I32 => self.as_index(from),
            _ => None,
        }
    }

    /// An integer expression that fits `i32` as an index: its arithmetic if it is that, else a data atom.
    pub fn to_index(&mut self, id: ExprId) -> Index {
        self.as_index(id).unwrap_or_else(|| {
            let data = self.cast(id, DType::I32);
            self.as_index(data).unwrap_or_else(|| Atom::Data(data, self.range(data)).into())
        })
    }

    pub fn non_negative(&mut self, index: Index) -> ExprId {
        if self.proves(&index) {
            self.bool(true)
        } else if index.upper_bound() < 0 || self.is_open(&index) && self.proves(&(-index.clone() - 1)) {
            self.bool(false)
        } else {
            self.intern(Node::NonNegative(index), DType::Bool)
        }
    }

    pub fn is_zero(&mut self, index: Index) -> ExprId {
        let range = Range::new(index.lower_bound(), index.upper_bound());
        if range.lo > 0 || range.hi < 0 || range.single().is_some() {
            return self.bool(range.single() == Some(0));
        }
        self.intern(Node::IsZero(index), DType::Bool)
    }

    pub fn load(&mut self, tensor: TensorId, dtype: DType, subscripts: Vec<Index>) -> ExprId {
        self.intern(Node::Load(tensor, subscripts), dtype)
    }

    pub fn state(&mut self, field: usize, dtype: DType) -> ExprId {
        self.intern(Node::State(field as u32), dtype)
    }

    pub fn other(&mut self, field: usize, dtype: DType) -> ExprId {
        self.intern(Node::Other(field as u32), dtype)
    }

    pub fn cast(&mut self, value: ExprId, to: DType) -> ExprId {
        let from = self.dtype(value);
        match *self.node(value) {
            _ if from == to => value,
            Node::Const(constant) => self.constant(constant.cast(to)),
            // An integer cast that lost nothing need not happen on the way to another.
            Node::Cast(inner)
                if from.is_integer() && !self.dtype(inner).is_float() && from.range().covers(self.range(inner)) =>
            {
                self.cast(inner, to)
            }
            _ => self.intern(Node::Cast(value), to),
        }
    }

    /// The bits of `value` as another dtype of its width. Between integers, that is what a cast gives.
    pub fn bitcast(&mut self, mut value: ExprId, to: DType) -> ExprId {
        let from = self.dtype(value);
        if from.is_float() && from != to {
            value = self.apply(Op::Bitcast, &[value]);
        }
        if !to.is_float() || from == to {
            return self.cast(value, to);
        }
        let bits = self.cast(value, to.twin());
        self.apply(Op::Bitcast, &[bits])
    }

    pub fn select(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        debug_assert_eq!((self.dtype(condition), self.dtype(then)), (DType::Bool, self.dtype(otherwise)));
        match (self.as_bool(condition), self.as_bool(then), self.as_bool(otherwise)) {
            (Some(true), ..) => then,
            (Some(false), ..) => otherwise,
            (_, Some(true), Some(false)) => condition,
            _ if then == otherwise && !self.may_fault(condition) => then,
            _ => self.intern(Node::Select(condition, then, otherwise), self.dtype(then)),
        }
    }

    pub fn and(&mut self, a: ExprId, b: ExprId) -> ExprId {
        let no = self.bool(false);
        self.select(a, b, no)
    }

    pub fn or(&mut self, a: ExprId, b: ExprId) -> ExprId {
        let yes = self.bool(true);
        self.select(a, yes, b)
    }

    pub fn not(&mut self, a: ExprId) -> ExprId {
        self.apply(Op::Not, &[a])
    }

    /// `value`, checked when it runs unless its range shows that it cannot fail.
    pub fn checked(&mut self, value: ExprId, kind: FaultKind) -> ExprId {
        self.faults.push(Fault { kind, span: self.at });
        let checked = self.checked_again(value, FaultId(self.faults.len() as u32 - 1));
        if !matches!(self.node(checked), Node::Checked(_, fault) if fault.0 as usize == self.faults.len() - 1) {
            self.faults.pop();
        }
        checked
    }

    /// `value`, which is to fault wherever `checked` does even if it ignores that.
    pub fn after_check(&mut self, checked: ExprId, value: ExprId) -> ExprId {
        let passed = self.apply(Op::Eq, &[checked, checked]);
        self.select(passed, value, value)
    }

    pub(super) fn checked_again(&mut self, value: ExprId, fault: FaultId) -> ExprId {
        let range = self.range(value);
        let is_within = |extent: &Extent| {
            range.lo >= 0 && range.hi < extent.lower_bound()
                || !self.open_sizes.is_empty() && self.as_index(value).is_some_and(|at| self.is_within(&at, extent))
        };
        match &self.faults[fault.0 as usize].kind {
            FaultKind::Subscript { extent, .. } if is_within(extent) => self.cast(value, DType::I32),
            FaultKind::Subscript { .. } => self.intern(Node::Checked(value, fault), DType::I32),
            FaultKind::Divisor if range.lo > 0 || range.hi < 0 => value,
            FaultKind::Divisor => self.intern(Node::Checked(value, fault), self.dtype(value)),
        }
    }

    /// Applies an operator. Arithmetic on indices that cannot overflow becomes an index itself.
    pub fn apply(&mut self, op: Op, operands: &[ExprId]) -> ExprId {
        let dtype = self.dtype(operands[0]);
        debug_assert!(operands.len() == op.arity() && operands.iter().all(|&id| self.dtype(id) == dtype), "{op:?}");
        let folded = match dtype {
            DType::I32 | DType::I64 => self.index_arithmetic(op, operands),
            DType::Bool => self.logic(op, operands),
            _ => None,
        };
        folded.unwrap_or_else(|| self.intern(Node::Apply(op, operands.to_vec()), op.result(dtype)))
    }

    fn index_arithmetic(&mut self, op: Op, operands: &[ExprId]) -> Option<ExprId> {
        let (a, b) = (self.as_index(operands[0])?, self.as_index(*operands.last()?)?);
        let is_divisor = b.is_of_sizes() && b.range().lo > 0;
        let result = match op {
            Op::Add => a + &b,
            Op::Sub | Op::Eq | Op::Ne => a - &b,
            Op::Le => b - &a,
            Op::Lt => b - &a - 1,
            Op::Neg => -a,
            Op::Abs => a.maximum(&-b),
            Op::Mul | Op::Square if b.is_of_sizes() => a.times(&b),
            Op::Mul if a.is_of_sizes() => b.times(&a),
            Op::FloorDiv if is_divisor => a.divided_by(&b),
            Op::Mod if is_divisor => a.modulo_by(&b),
            Op::Minimum => a.minimum(&b),
            Op::Maximum => a.maximum(&b),
            _ => return None,
        };
        if !result.fits_i32() || result.weight() > MAX_INDEX_WEIGHT {
            return None;
        }
        Some(match op {
            Op::Le | Op::Lt => self.non_negative(result),
            Op::Eq => self.is_zero(result),
            Op::Ne => {
                let equal = self.is_zero(result);
                self.not(equal)
            }
            _ => {
                let value = self.index(result);
                self.cast(value, self.dtype(operands[0]))
            }
        })
    }

    fn logic(&mut self, op: Op, operands: &[ExprId]) -> Option<ExprId> {
        let (a, b) = (operands[0], *operands.last()?);
        match (op, self.node(a)) {
            (Op::Not, Node::Const(value)) => Some(self.bool(value.as_i64() == 0)),
            (Op::Not, Node::NonNegative(index)) => Some(self.non_negative(-index.clone() - 1)),
            (Op::Not, Node::Apply(Op::Not, inner)) => Some(inner[0]),
            (Op::And | Op::Or, _) => [(a, b), (b, a)].into_iter().find_map(|(known, other)| {
                let neutral = self.as_bool(known)? == (op == Op::And);
                if neutral { Some(other) } else { Some(known).filter(|_| !self.may_fault(other)) }
            }),
            _ => None,
        }
    }
}

impl Node {
    /// 1, or as much more as heavy indices make it slower to work on.
    pub fn size(&self) -> usize {
        self.indices().iter().fold(1, |size, index| size + index.size())
    }

    pub fn indices(&self) -> &[Index] {
        match self {
            Node::Index(index) | Node::NonNegative(index) | Node::IsZero(index) => std::slice::from_ref(index),
            Node::Load(_, subscripts) => subscripts,
            _ => &[],
        }
    }

    /// Visits the nodes directly below, those in data atoms too.
    pub fn visit_operands(&self, visitor: &mut dyn FnMut(ExprId)) {
        match *self {
            Node::Apply(_, ref operands) => operands.iter().copied().for_each(visitor),
            Node::Cast(value) | Node::Checked(value, _) => visitor(value),
            Node::Select(condition, then, otherwise) => [condition, then, otherwise].into_iter().for_each(visitor),
            _ => self.indices().iter().for_each(|index| index.visit_data(visitor)),
        }
    }
}

impl Index {
    /// Visits the expression of every data atom.
    pub fn visit_data(&self, visitor: &mut dyn FnMut(ExprId)) {
        self.visit(&mut |atom| {
            if let Atom::Data(data, _) = atom {
                visitor(*data);
            }
        });
    }
}
