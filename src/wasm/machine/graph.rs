//! The graph of a function: its values, its effects, and the blocks that they are in.
//!
//! Every value is created by [`Graph::intern`]. That returns an existing value if an equal one is in scope, and
//! otherwise places the new value in the outermost block that it can move to, which is called its *home*:
//!
//! ```text
//! for i in 0..n:                      t = sqrt(s)          # depends on no loop
//!   for j in 0..m:                    for i in 0..n:
//!     Y[i, j] = sqrt(s) * X[i]          u = t * X[i]       # the inner loop does not store to X
//!                                       for j in 0..m:
//!                                         Y[i, j] = u
//! ```
//!
//! Loads are values too, so two things keep them in order with stores. Each buffer has a *version*, which changes at
//! every store, so that loads on either side of a store are different values. And an *anchor* is an effect that forces
//! values to be computed by that point, so that a load is not delayed past a later store.

use rustc_hash::FxHashMap;

use super::{Opcode, Type};
use crate::diagnostic::Span;
use crate::ir::TensorId;

/// A hoisted value occupies a local for a whole loop, and engines limit the number of locals.
const MAX_HOISTED: usize = 4000;

/// A value: the position of its node in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub(super) u32);

pub(super) type BlockId = usize;

/// A pointer that is computed at run time, and a constant offset that is added to it without wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub pointer: ValueId,
    pub offset: u32,
}

/// What a load reads, which decides how far it may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Memory that can always be read, and does not change while the function runs. The load may leave any loop.
    Fixed,
    /// The load may leave a loop that does not store to this buffer, but never a branch.
    Buffer(TensorId),
    /// Memory that may change at any time. The load is neither shared nor hoisted.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum NodeKind {
    /// The little-endian bytes of a value of any type.
    Const([u8; 16]),
    Parameter(u32),
    /// A value that is set by effects: the result of a call, a branch or a loop, or a loop-carried value.
    Variable,
    /// An instruction, with its lane immediate if it has one.
    Op(Opcode, u8),
    /// A choice between scalars. The operands are the two sides, and then the condition.
    Select,
    Shuffle([u8; 16]),
    Load {
        code: Opcode,
        lane: u8,
        offset: u32,
        source: Source,
        /// Loads with the same version have no store to their buffer between them.
        version: u32,
    },
    /// A call of a function without side effects.
    Call(u32),
}

/// What a value computes. It is the key by which [`Graph::intern`] finds an equal value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeKey {
    pub kind: NodeKind,
    pub result: Type,
    arity: u8,
    operands: [ValueId; 3],
}

impl NodeKey {
    pub fn new(kind: NodeKind, result: Type, given: &[ValueId]) -> NodeKey {
        let mut operands = [ValueId(0); 3];
        operands[..given.len()].copy_from_slice(given);
        NodeKey { kind, result, arity: given.len() as u8, operands }
    }

    pub fn operands(&self) -> &[ValueId] {
        &self.operands[..self.arity as usize]
    }

    pub fn is_computed(&self) -> bool {
        !matches!(self.kind, NodeKind::Parameter(_) | NodeKind::Variable)
    }

    /// Whether it is a constant that is cheaper to write at each use than to keep in a local.
    pub fn is_immediate(&self) -> bool {
        matches!(self.kind, NodeKind::Const(bytes) if self.result != Type::V128 || bytes == [0; 16])
    }
}

pub(super) struct Node {
    pub key: NodeKey,
    /// The block in which it is computed.
    pub home: BlockId,
    /// The length of the longest chain of operands below it.
    pub height: u32,
    /// The nodes that are emitted together with it, itself included.
    pub bundle: std::ops::Range<u32>,
    pub span: Span,
    pub statement: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// Forces its inputs to be computed by this point, if they are live. It emits no instruction.
    Anchor,
    /// A store instruction, with its lane and its offset.
    Store(Opcode, u8, u32),
    /// Sets the outputs to the inputs, all at once.
    Copy,
    /// The end of a loop's body. It is like `Copy`, with an extra first input that says whether the loop repeats.
    Repeat,
    If(BlockId),
    Loop(BlockId),
    Call(u32),
    Return,
}

pub(super) struct Effect {
    pub action: Action,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    pub span: Span,
    pub statement: Option<u32>,
}

/// The body of the function, of a loop or of a branch.
#[derive(Default)]
pub(super) struct CodeBlock {
    pub parent: BlockId,
    pub depth: usize,
    pub is_loop: bool,
    /// The buffers that a loop stores to, sorted.
    pub written: Vec<TensorId>,
    /// Identifies the innermost enclosing loop in the source map.
    pub label: Option<usize>,
    /// A variable of the loop that grows by 1 in each iteration, and its initial value.
    pub counter: Option<(ValueId, ValueId)>,
    pub effects: Vec<Effect>,
}

/// One function.
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) blocks: Vec<CodeBlock>,
    /// The blocks being built, outermost first.
    pub(super) open: Vec<BlockId>,
    pub(super) parameters: Vec<Type>,
    pub(super) results: Vec<Type>,
    interned: FxHashMap<NodeKey, ValueId>,
    versions: FxHashMap<TensorId, usize>,
    /// The loads that have been created since the last [`Self::anchor_loads`].
    unanchored_loads: Vec<ValueId>,
    hoisted: usize,
    /// The source span that new values and effects get.
    pub span: Span,
    /// Identifies their statement in the source map.
    pub statement: Option<u32>,
    /// For each value, the statement that last stored it in a promoted buffer.
    pub(super) writers: FxHashMap<ValueId, Option<u32>>,
}

impl Graph {
    pub fn new(results: Vec<Type>) -> Graph {
        Graph {
            nodes: Vec::new(),
            blocks: vec![CodeBlock::default()],
            open: vec![0],
            parameters: Vec::new(),
            results,
            interned: FxHashMap::default(),
            versions: FxHashMap::default(),
            unanchored_loads: Vec::new(),
            hoisted: 0,
            span: Span::NONE,
            statement: None,
            writers: FxHashMap::default(),
        }
    }

    /// Notes, for the source map, that the current statement stores these values in a promoted buffer. Such a store has
    /// no instruction until a loop copies the values to its variables.
    pub fn note_written(&mut self, values: &[ValueId]) {
        if crate::IS_INSPECTED {
            self.writers.extend(values.iter().map(|&value| (value, self.statement)));
        }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn node(&self, value: ValueId) -> &Node {
        &self.nodes[value.0 as usize]
    }

    pub fn type_of(&self, value: ValueId) -> Type {
        self.node(value).key.result
    }

    /// How many blocks enclose a value. A value with a smaller depth changes less often.
    pub fn depth_of(&self, value: ValueId) -> usize {
        self.blocks[self.node(value).home].depth
    }

    pub(super) fn current(&self) -> BlockId {
        self.open[self.open.len() - 1]
    }

    pub(super) fn push(&mut self, key: NodeKey, home: BlockId) -> ValueId {
        let id = self.nodes.len() as u32;
        let height = key.operands().iter().map(|&operand| self.node(operand).height + 1).max().unwrap_or(0);
        self.nodes.push(Node { key, home, height, bundle: id..id + 1, span: self.span, statement: self.statement });
        ValueId(id)
    }

    /// Returns the value that computes this, which is a new one only if no equal value is in an open block.
    pub(super) fn intern(&mut self, kind: NodeKind, result: Type, operands: &[ValueId]) -> ValueId {
        let key = NodeKey::new(kind, result, operands);
        if let Some(&known) = self.interned.get(&key)
            && self.open.get(self.depth_of(known)) == Some(&self.node(known).home)
        {
            return known;
        }
        let home = self.home_for(&key);
        let value = self.push(key, home);
        self.interned.insert(key, value);
        if matches!(kind, NodeKind::Load { source: Source::Buffer(_), .. }) {
            self.unanchored_loads.push(value);
        }
        value
    }

    /// The block just outside the outermost loop that a new value can be hoisted from. A value leaves a branch only if
    /// it also leaves a loop around that branch.
    fn home_for(&mut self, key: &NodeKey) -> BlockId {
        if key.is_immediate() {
            return 0;
        }
        let min_depth = key.operands().iter().map(|&operand| self.depth_of(operand)).max().unwrap_or(0);
        let mut home = self.current();
        for &id in self.open[min_depth + 1..].iter().rev() {
            let block = &self.blocks[id];
            let stays = match key.kind {
                NodeKind::Load { source: Source::Buffer(buffer), .. } => {
                    !block.is_loop || block.written.binary_search(&buffer).is_ok()
                }
                NodeKind::Op(code, _) => code.is_division() && !block.is_loop,
                _ => false,
            };
            if stays || self.hoisted >= MAX_HOISTED {
                break;
            }
            if block.is_loop {
                home = block.parent;
            }
        }
        self.hoisted += usize::from(home != self.current());
        home
    }

    pub fn parameter(&mut self, result: Type) -> ValueId {
        self.parameters.push(result);
        self.push(NodeKey::new(NodeKind::Parameter(self.parameters.len() as u32 - 1), result, &[]), 0)
    }

    pub fn constant(&mut self, result: Type, bits: u128) -> ValueId {
        self.intern(NodeKind::Const(bits.to_le_bytes()), result, &[])
    }

    pub fn i32(&mut self, value: i64) -> ValueId {
        self.constant(Type::I32, (value as u32).into())
    }

    /// An `i32` or an `i64`.
    pub fn int(&mut self, result: Type, value: i64) -> ValueId {
        if result == Type::I32 { self.i32(value) } else { self.constant(result, (value as u64).into()) }
    }

    /// A vector with the low `width` bytes of `lane(n)` in lane `n`.
    pub fn vector(&mut self, width: usize, lane: &dyn Fn(usize) -> u64) -> ValueId {
        let bytes = std::array::from_fn(|byte| lane(byte / width).to_le_bytes()[byte % width]);
        self.intern(NodeKind::Const(bytes), Type::V128, &[])
    }

    pub fn as_constant(&self, value: ValueId) -> Option<u128> {
        if let NodeKind::Const(bytes) = self.node(value).key.kind { Some(u128::from_le_bytes(bytes)) } else { None }
    }

    pub fn op(&mut self, code: Opcode, operands: &[ValueId]) -> ValueId {
        self.lane_op(code, 0, operands)
    }

    pub fn lane_op(&mut self, code: Opcode, lane: usize, operands: &[ValueId]) -> ValueId {
        self.simplified(code, lane, operands)
            .unwrap_or_else(|| self.intern(NodeKind::Op(code, lane as u8), code.result(), operands))
    }

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.intern(NodeKind::Select, self.type_of(then), &[then, otherwise, condition]),
        }
    }

    /// Calls a function that has no effects and cannot trap.
    pub fn pure_call(&mut self, function: u32, result: Type, operands: &[ValueId]) -> ValueId {
        self.intern(NodeKind::Call(function), result, operands)
    }

    /// Asks for `values` to be emitted next to each other. It has an effect only if they are exactly the nodes from
    /// `made_from` on, and all are in one block.
    pub fn bundle(&mut self, values: &[ValueId], made_from: usize) {
        let (start, end) = (made_from as u32, self.nodes.len() as u32);
        let home = self.node(values[0]).home;
        if values.iter().map(|value| value.0).eq(start..end) && values.iter().all(|&v| self.node(v).home == home) {
            self.nodes[made_from..].iter_mut().for_each(|node| node.bundle = start..end);
        }
    }

    pub fn load(&mut self, code: Opcode, source: Source, address: Address) -> ValueId {
        self.load_into(code, source, address, None)
    }

    /// Like [`Self::load`], but if `into` gives a vector and a lane, the load replaces that lane.
    pub fn load_into(
        &mut self,
        code: Opcode,
        source: Source,
        address: Address,
        into: Option<(ValueId, usize)>,
    ) -> ValueId {
        let (version, offset) = (self.version(source), address.offset);
        let kind = NodeKind::Load { code, lane: into.map_or(0, |(_, lane)| lane as u8), offset, source, version };
        match into {
            Some((vector, _)) => self.intern(kind, code.result(), &[address.pointer, vector]),
            None if source != Source::Volatile => self.intern(kind, code.result(), &[address.pointer]),
            None => self.push(NodeKey::new(kind, code.result(), &[address.pointer]), self.current()),
        }
    }

    pub(super) fn version(&self, source: Source) -> u32 {
        if let Source::Buffer(buffer) = source {
            self.versions.get(&buffer).map_or(0, |&version| version as u32)
        } else {
            0
        }
    }

    /// Notes that a buffer's contents change here, so that later loads are not shared with earlier ones.
    pub fn invalidate_loads(&mut self, buffer: TensorId) {
        *self.versions.entry(buffer).or_default() += 1;
    }

    /// Emits a store. The caller must first anchor the loads that are not to see it, and afterwards call
    /// [`Self::invalidate_loads`].
    pub fn store(&mut self, code: Opcode, lane: usize, address: Address, value: ValueId) {
        self.effect(Action::Store(code, lane as u8, address.offset), vec![address.pointer, value], Vec::new());
    }

    /// Forces these values to be computed by this point, in this order, unless they are never used.
    pub fn anchor(&mut self, values: Vec<ValueId>) {
        if !values.is_empty() {
            self.effect(Action::Anchor, values, Vec::new());
        }
    }

    /// Keeps every load so far from moving past a later store.
    pub fn anchor_loads(&mut self) {
        let loads = std::mem::take(&mut self.unanchored_loads);
        self.anchor(loads);
    }

    pub fn call(&mut self, function: u32, arguments: Vec<ValueId>, results: &[Type]) -> Vec<ValueId> {
        let outputs: Vec<ValueId> = results.iter().map(|&result| self.variable(result, self.current())).collect();
        self.effect(Action::Call(function), arguments, outputs.clone());
        outputs
    }

    pub fn return_with(&mut self, values: Vec<ValueId>) {
        self.effect(Action::Return, values, Vec::new());
    }

    /// Returns after a fault, with zeros for results that will not be read.
    pub fn return_early(&mut self) {
        let zeros = self.results.clone().into_iter().map(|result| self.constant(result, 0)).collect();
        self.return_with(zeros);
    }

    pub(super) fn variable(&mut self, result: Type, home: BlockId) -> ValueId {
        self.push(NodeKey::new(NodeKind::Variable, result, &[]), home)
    }

    pub(super) fn effect(&mut self, action: Action, inputs: Vec<ValueId>, outputs: Vec<ValueId>) {
        let block = self.current();
        self.blocks[block].effects.push(Effect { action, inputs, outputs, span: self.span, statement: self.statement });
    }
}
