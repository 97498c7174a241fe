//! Values, effects and blocks, and where a new value is placed.

use rustc_hash::FxHashMap;

use super::{Code, Type};
use crate::diagnostic::Span;
use crate::ir::TensorId;

/// Each hoisted value holds a local through a whole loop, and a function has only so many.
const MAX_HOISTED: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Val(pub(super) u32);

pub(super) type BlockId = usize;

/// A dynamic part, and an offset that is added to it without wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub pointer: Val,
    pub offset: u32,
}

/// What a load reads, which decides how far it may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Memory that is always there and does not change while the function runs.
    Fixed,
    Buffer(TensorId),
    /// Memory that may change at any time.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// The little-endian bytes of a value of any type.
    Const([u8; 16]),
    Parameter(u32),
    /// Set by effects.
    Variable,
    Op(Code, u8),
    /// Of scalars, given both sides and then the condition.
    Select,
    Shuffle([u8; 16]),
    Load {
        code: Code,
        lane: u8,
        offset: u32,
        source: Source,
        /// Loads of one version have no store to their buffer between them.
        version: u32,
    },
    /// Of a function without effects.
    Call(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub kind: Kind,
    pub result: Type,
    arity: u8,
    operands: [Val; 3],
}

impl Key {
    pub fn new(kind: Kind, result: Type, given: &[Val]) -> Key {
        let mut operands = [Val(0); 3];
        operands[..given.len()].copy_from_slice(given);
        Key { kind, result, arity: given.len() as u8, operands }
    }

    pub fn operands(&self) -> &[Val] {
        &self.operands[..self.arity as usize]
    }

    pub fn is_computed(&self) -> bool {
        !matches!(self.kind, Kind::Parameter(_) | Kind::Variable)
    }

    /// Whether it is cheaper to write at each use than to hold.
    pub fn is_immediate(&self) -> bool {
        matches!(self.kind, Kind::Const(bytes) if self.result != Type::V128 || bytes == [0; 16])
    }
}

pub(super) struct Node {
    pub key: Key,
    pub home: BlockId,
    /// The longest chain of operands below it.
    pub height: u32,
    /// The nodes that are emitted together with it, itself included.
    pub bundle: std::ops::Range<u32>,
    pub span: Span,
    pub statement: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// Works out its inputs by now, if anything needs them.
    Anchor,
    Store(Code, u8, u32),
    /// Sets the outputs to the inputs, all at once.
    Copy,
    /// Like `Copy`, with a first input that says whether the loop goes on.
    Repeat,
    If(BlockId),
    Loop(BlockId),
    Call(u32),
    Return,
}

pub(super) struct Effect {
    pub action: Action,
    pub inputs: Vec<Val>,
    pub outputs: Vec<Val>,
    pub span: Span,
    pub statement: Option<u32>,
}

#[derive(Default)]
pub(super) struct Block {
    pub parent: BlockId,
    pub depth: usize,
    pub is_loop: bool,
    /// What a loop stores to, sorted.
    pub written: Vec<TensorId>,
    /// The caller's name for the innermost loop.
    pub label: Option<usize>,
    /// A variable of a loop that grows by 1 each turn, and its first value.
    pub counter: Option<(Val, Val)>,
    pub effects: Vec<Effect>,
}

/// One function.
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) blocks: Vec<Block>,
    /// The blocks being built, outermost first.
    pub(super) open: Vec<BlockId>,
    pub(super) parameters: Vec<Type>,
    pub(super) results: Vec<Type>,
    interned: FxHashMap<Key, Val>,
    versions: FxHashMap<TensorId, usize>,
    /// Loads that no anchor has yet tied to their place among the stores.
    loose_loads: Vec<Val>,
    hoisted: usize,
    /// The span that new values and effects get.
    pub at: Span,
    /// The caller's name for the statement that they belong to.
    pub statement: Option<u32>,
    /// The statement that last put each value in a register.
    pub(super) writers: FxHashMap<Val, Option<u32>>,
}

impl Graph {
    pub fn new(results: Vec<Type>) -> Graph {
        Graph {
            nodes: Vec::new(),
            blocks: vec![Block::default()],
            open: vec![0],
            parameters: Vec::new(),
            results,
            interned: FxHashMap::default(),
            versions: FxHashMap::default(),
            loose_loads: Vec::new(),
            hoisted: 0,
            at: Span::NONE,
            statement: None,
            writers: FxHashMap::default(),
        }
    }

    /// Notes that the present statement puts these in registers. That takes no instruction until a loop takes them over.
    pub fn note_written(&mut self, values: &[Val]) {
        if crate::IS_INSPECTED {
            self.writers.extend(values.iter().map(|&value| (value, self.statement)));
        }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn node(&self, value: Val) -> &Node {
        &self.nodes[value.0 as usize]
    }

    pub fn type_of(&self, value: Val) -> Type {
        self.node(value).key.result
    }

    /// How many blocks lie around a value: one with less changes less often.
    pub fn depth_of(&self, value: Val) -> usize {
        self.blocks[self.node(value).home].depth
    }

    pub(super) fn current(&self) -> BlockId {
        self.open[self.open.len() - 1]
    }

    pub(super) fn push(&mut self, key: Key, home: BlockId) -> Val {
        let id = self.nodes.len() as u32;
        let height = key.operands().iter().map(|&operand| self.node(operand).height + 1).max().unwrap_or(0);
        self.nodes.push(Node { key, home, height, bundle: id..id + 1, span: self.at, statement: self.statement });
        Val(id)
    }

    pub(super) fn intern(&mut self, kind: Kind, result: Type, operands: &[Val]) -> Val {
        let key = Key::new(kind, result, operands);
        if let Some(&known) = self.interned.get(&key)
            && self.open.get(self.depth_of(known)) == Some(&self.node(known).home)
        {
            return known;
        }
        let home = self.home_for(&key);
        let value = self.push(key, home);
        self.interned.insert(key, value);
        if matches!(kind, Kind::Load { source: Source::Buffer(_), .. }) {
            self.loose_loads.push(value);
        }
        value
    }

    /// Just outside the outermost loop that the value can leave. It leaves an `if` only on its way out of a loop.
    fn home_for(&mut self, key: &Key) -> BlockId {
        if key.is_immediate() {
            return 0;
        }
        let floor = key.operands().iter().map(|&operand| self.depth_of(operand)).max().unwrap_or(0);
        let mut home = self.current();
        for &id in self.open[floor + 1..].iter().rev() {
            let block = &self.blocks[id];
            let stays = match key.kind {
                Kind::Load { source: Source::Buffer(buffer), .. } => {
                    !block.is_loop || block.written.binary_search(&buffer).is_ok()
                }
                Kind::Op(code, _) => code.divides() && !block.is_loop,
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

    pub fn parameter(&mut self, result: Type) -> Val {
        self.parameters.push(result);
        self.push(Key::new(Kind::Parameter(self.parameters.len() as u32 - 1), result, &[]), 0)
    }

    pub fn constant(&mut self, result: Type, bits: u128) -> Val {
        self.intern(Kind::Const(bits.to_le_bytes()), result, &[])
    }

    pub fn i32(&mut self, value: i64) -> Val {
        self.constant(Type::I32, (value as u32).into())
    }

    /// An `i32` or an `i64`.
    pub fn int(&mut self, result: Type, value: i64) -> Val {
        if result == Type::I32 { self.i32(value) } else { self.constant(result, (value as u64).into()) }
    }

    /// A vector with the low `width` bytes of `lane(n)` in lane `n`.
    pub fn vector(&mut self, width: usize, lane: &dyn Fn(usize) -> u64) -> Val {
        let bytes = std::array::from_fn(|at| lane(at / width).to_le_bytes()[at % width]);
        self.intern(Kind::Const(bytes), Type::V128, &[])
    }

    pub fn as_constant(&self, value: Val) -> Option<u128> {
        if let Kind::Const(bytes) = self.node(value).key.kind { Some(u128::from_le_bytes(bytes)) } else { None }
    }

    pub fn op(&mut self, code: Code, operands: &[Val]) -> Val {
        self.lane_op(code, 0, operands)
    }

    pub fn lane_op(&mut self, code: Code, lane: usize, operands: &[Val]) -> Val {
        self.simplified(code, lane, operands)
            .unwrap_or_else(|| self.intern(Kind::Op(code, lane as u8), code.result(), operands))
    }

    pub fn select(&mut self, condition: Val, then: Val, otherwise: Val) -> Val {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.intern(Kind::Select, self.type_of(then), &[then, otherwise, condition]),
        }
    }

    /// Calls a function that has no effects and cannot trap.
    pub fn pure_call(&mut self, function: u32, result: Type, operands: &[Val]) -> Val {
        self.intern(Kind::Call(function), result, operands)
    }

    /// Has values that were just made, one after another, emitted side by side.
    pub fn bundle(&mut self, values: &[Val], made_from: usize) {
        let (start, end) = (made_from as u32, self.nodes.len() as u32);
        let home = self.node(values[0]).home;
        if values.iter().map(|value| value.0).eq(start..end) && values.iter().all(|&v| self.node(v).home == home) {
            self.nodes[made_from..].iter_mut().for_each(|node| node.bundle = start..end);
        }
    }

    pub fn load(&mut self, code: Code, source: Source, address: Address) -> Val {
        self.load_into(code, source, address, None)
    }

    /// With `into`, a load that replaces one lane of a vector.
    pub fn load_into(&mut self, code: Code, source: Source, address: Address, into: Option<(Val, usize)>) -> Val {
        let (version, offset) = (self.version(source), address.offset);
        let kind = Kind::Load { code, lane: into.map_or(0, |(_, lane)| lane as u8), offset, source, version };
        match into {
            Some((vector, _)) => self.intern(kind, code.result(), &[address.pointer, vector]),
            None if source != Source::Volatile => self.intern(kind, code.result(), &[address.pointer]),
            None => self.push(Key::new(kind, code.result(), &[address.pointer]), self.current()),
        }
    }

    pub(super) fn version(&self, source: Source) -> u32 {
        if let Source::Buffer(buffer) = source {
            self.versions.get(&buffer).map_or(0, |&version| version as u32)
        } else {
            0
        }
    }

    /// Notes that a buffer's contents change here.
    pub fn touch(&mut self, buffer: TensorId) {
        *self.versions.entry(buffer).or_default() += 1;
    }

    /// The caller [touches](Self::touch) the buffer, and first anchors the loads that must not see the store.
    pub fn store(&mut self, code: Code, lane: usize, address: Address, value: Val) {
        self.effect(Action::Store(code, lane as u8, address.offset), vec![address.pointer, value], Vec::new());
    }

    /// Has these values worked out here, in this order, unless nothing ever uses them.
    pub fn anchor(&mut self, values: Vec<Val>) {
        if !values.is_empty() {
            self.effect(Action::Anchor, values, Vec::new());
        }
    }

    /// Keeps every load so far from moving past a later store.
    pub fn anchor_loads(&mut self) {
        let loads = std::mem::take(&mut self.loose_loads);
        self.anchor(loads);
    }

    pub fn call(&mut self, function: u32, arguments: Vec<Val>, results: &[Type]) -> Vec<Val> {
        let outputs: Vec<Val> = results.iter().map(|&result| self.variable(result, self.current())).collect();
        self.effect(Action::Call(function), arguments, outputs.clone());
        outputs
    }

    pub fn return_with(&mut self, values: Vec<Val>) {
        self.effect(Action::Return, values, Vec::new());
    }

    /// Returns with results that nobody will read.
    pub fn return_early(&mut self) {
        let zeros = self.results.clone().into_iter().map(|result| self.constant(result, 0)).collect();
        self.return_with(zeros);
    }

    pub(super) fn variable(&mut self, result: Type, home: BlockId) -> Val {
        self.push(Key::new(Kind::Variable, result, &[]), home)
    }

    pub(super) fn effect(&mut self, action: Action, inputs: Vec<Val>, outputs: Vec<Val>) {
        let block = self.current();
        self.blocks[block].effects.push(Effect { action, inputs, outputs, span: self.at, statement: self.statement });
    }
}
