//! Assigns locals to values, and writes the instructions.
//!
//! Wasm is a stack machine. A value that has one user, and comes directly before it, is left on the stack. Any other
//! value is stored in a local, which is reused once that value is dead. Scalar constants and zero vectors are written
//! again at each use.
//!
//! ```text
//! t = a + b       local.get a;  local.get b;  f32.add;  local.set t      # used twice, so in a local
//! u = t * t       local.get t;  local.get t;  f32.mul                    # used once, so on the stack
//! v = sqrt(u)     f32.sqrt
//! ```
//!
//! The engine does the real register allocation. Reusing locals keeps a large function within the engine's limit on
//! them.

use wasm_encoder::{BlockType, Function, Ieee32, Ieee64, InstructionSink};

use super::graph::{Action, BlockId, Effect, NodeKind};
use super::order::{Sequence, SequenceItem};
use super::ties::{TIE, plan_ties};
use super::{Graph, Type, ValueId};
use crate::diagnostic::Span;
use crate::machine::Machine;

/// How deeply an expression may nest on the stack. This also bounds the recursion of the encoder.
const MAX_TREE_DEPTH: u8 = 24;

/// A finished function.
pub struct EncodedFunction {
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
    pub locals: usize,
    pub function: Function,
    /// A place in the source that it comes from, for the error if it is too large.
    pub span: Span,
    /// The offsets in the function at which the source of the instructions changes, in ascending order.
    pub marks: Vec<(usize, SourceMark)>,
}

/// Where instructions come from.
#[derive(Clone, Copy, PartialEq)]
pub struct SourceMark {
    pub span: Span,
    pub statement: Option<u32>,
    pub label: Option<usize>,
}

#[derive(Default)]
struct FreeLocals {
    i32: Vec<u32>,
    i64: Vec<u32>,
    f32: Vec<u32>,
    f64: Vec<u32>,
    v128: Vec<u32>,
}

impl FreeLocals {
    fn of_type(&mut self, value_type: Type) -> &mut Vec<u32> {
        match value_type {
            Type::I32 => &mut self.i32,
            Type::I64 => &mut self.i64,
            Type::F32 => &mut self.f32,
            Type::F64 => &mut self.f64,
            Type::V128 => &mut self.v128,
        }
    }
}

struct Encoder<'a> {
    graph: &'a Graph,
    /// The ties of the vector loads that are still to be written.
    ties: std::slice::Iter<'a, Vec<ValueId>>,
    stacked: Vec<bool>,
    locals: Vec<Option<u32>>,
    local_types: Vec<Type>,
    /// For each type, the locals whose values are dead.
    free: FreeLocals,
    bytes: Vec<u8>,
    marks: Vec<(usize, SourceMark)>,
}

impl Graph {
    /// Optimizes and encodes the function. If it has results, every path must have ended with a return.
    pub fn finish(mut self, machine: &Machine) -> EncodedFunction {
        self.optimize_addresses();
        let liveness = self.eliminate_dead_code();
        let mut sequence = Sequence::of(&self, &liveness);
        // The engine keeps one register for itself.
        sequence.repeat_loads(&self, machine.vector_registers - 1);
        let ties = if machine.reorders_loads { plan_ties(&self, &sequence) } else { Vec::new() };
        self.encode(&sequence, &ties)
    }

    fn encode(&self, sequence: &Sequence, ties: &[Vec<ValueId>]) -> EncodedFunction {
        let Lifetimes { stacked, first_death, next_death } = lifetimes(self, sequence, ties);
        let mut encoder = Encoder {
            graph: self,
            ties: ties.iter(),
            stacked,
            locals: vec![None; self.nodes.len()],
            local_types: Vec::new(),
            free: FreeLocals::default(),
            bytes: Vec::new(),
            marks: Vec::new(),
        };
        let mut freed_until = 0;
        for (position, &(item, block)) in sequence.items.iter().enumerate() {
            // A value that stays on the stack is written together with its user.
            if matches!(item, SequenceItem::Value(value) if encoder.stacked[value.0 as usize]) {
                continue;
            }
            encoder.write_item(sequence, item, block);
            for &first in &first_death[freed_until..=position] {
                for dead in std::iter::successors(first, |value| next_death[value.0 as usize]) {
                    encoder.free.of_type(self.type_of(dead)).extend(encoder.locals[dead.0 as usize]);
                }
            }
            freed_until = position + 1;
        }
        encoder.into_function()
    }
}

/// Which values need a local, and until when.
struct Lifetimes {
    /// Whether a value goes straight from the stack to its one user.
    stacked: Vec<bool>,
    /// For each item of the sequence, the head of a linked list of the values that are dead after it.
    first_death: Vec<Option<ValueId>>,
    /// For each value, the next one in its list.
    next_death: Vec<Option<ValueId>>,
}

fn lifetimes(graph: &Graph, sequence: &Sequence, ties: &[Vec<ValueId>]) -> Lifetimes {
    let (mut uses, last_use) = count_uses(graph, sequence);
    // A tie comes before the first real use, so it never lengthens a lifetime.
    ties.iter().flatten().for_each(|tied| uses[tied.0 as usize] += 1);
    let stacked = find_stacked(graph, sequence, &uses);
    let (mut first_death, mut next_death) = (vec![None; sequence.items.len()], vec![None; uses.len()]);
    for id in (0..uses.len()).filter(|&id| uses[id] > 0 && !stacked[id]) {
        next_death[id] = first_death[last_use[id]].replace(ValueId(id as u32));
    }
    Lifetimes { stacked, first_death, next_death }
}

/// For each value, how often it is used, and the position in the sequence until which it must be kept.
fn count_uses(graph: &Graph, sequence: &Sequence) -> (Vec<u32>, Vec<usize>) {
    let (mut uses, mut last_use) = (vec![0u32; graph.nodes.len()], vec![0; graph.nodes.len()]);
    for (position, &(item, block)) in sequence.items.iter().enumerate() {
        let (inputs, outputs) = item.inputs_and_outputs(graph);
        for &value in inputs.iter().chain(outputs) {
            // A value that is used in a nested block is kept until that block ends, since a loop will use it again.
            let (mut until, mut inside, depth) = (position, block, graph.depth_of(value));
            while graph.blocks[inside].depth > depth {
                (until, inside) = (sequence.ends[inside], graph.blocks[inside].parent);
            }
            uses[value.0 as usize] += 1;
            last_use[value.0 as usize] = until.max(last_use[value.0 as usize]);
        }
    }
    (uses, last_use)
}

/// For each value, whether it can stay on the stack: it has one use, and only the later operands of its user are
/// computed in between.
fn find_stacked(graph: &Graph, sequence: &Sequence, uses: &[u32]) -> Vec<bool> {
    let (mut stacked, items) = (vec![false; uses.len()], &sequence.items);
    // For each item, the position at which the expression tree that ends in it begins, and the depth of that tree.
    let mut trees: Vec<(usize, u8)> = Vec::with_capacity(items.len());
    for (position, &(item, _)) in items.iter().enumerate() {
        let (mut start, mut depth) = (position, 0);
        for &input in item.inputs_and_outputs(graph).0.iter().rev() {
            let is_next = start > 0 && matches!(items[start - 1].0, SequenceItem::Value(value) if value == input);
            if is_next && uses[input.0 as usize] == 1 && trees[start - 1].1 < MAX_TREE_DEPTH {
                stacked[input.0 as usize] = true;
                (start, depth) = (trees[start - 1].0, depth.max(trees[start - 1].1 + 1));
            }
        }
        trees.push((start, depth));
    }
    stacked
}

impl Encoder<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    /// Records in the source map where the next instructions come from.
    fn mark(&mut self, span: Span, statement: Option<u32>, block: BlockId) {
        if !crate::IS_INSPECTED {
            return;
        }
        let mark = SourceMark { span, statement, label: self.graph.blocks[block].label };
        self.marks.pop_if(|last| last.0 == self.bytes.len());
        if self.marks.last().is_none_or(|last| last.1 != mark) {
            self.marks.push((self.bytes.len(), mark));
        }
    }

    fn mark_value(&mut self, value: ValueId) {
        let node = self.graph.node(value);
        self.mark(node.span, node.statement, node.home);
    }

    /// Puts the declarations of the locals before the instructions.
    fn into_function(mut self) -> EncodedFunction {
        self.sink().end();
        let graph = self.graph;
        let mut function = Function::new_with_locals_types(self.local_types.iter().map(|local| local.encoded()));
        self.marks.iter_mut().for_each(|mark| mark.0 += function.byte_len());
        function.raw(self.bytes);
        EncodedFunction {
            parameters: graph.parameters.clone(),
            results: graph.results.clone(),
            locals: graph.parameters.len() + self.local_types.len(),
            function,
            span: graph.nodes[graph.nodes.len() / 2].span,
            marks: self.marks,
        }
    }

    fn write_item(&mut self, sequence: &Sequence, item: SequenceItem, block: BlockId) {
        match item {
            SequenceItem::Value(value) => {
                self.mark_value(value);
                self.compute(value);
                self.set(value);
            }
            SequenceItem::Effect(effect) => self.write_effect(sequence, effect, block),
            SequenceItem::End => _ = self.sink().end(),
        }
    }

    /// Pushes the inputs, writes the instruction, and pops the outputs. A copy needs no instruction, and is
    /// simultaneous because all its inputs are on the stack before any variable is set.
    fn write_effect(&mut self, sequence: &Sequence, effect: &Effect, block: BlockId) {
        let home = if let Action::Loop(body) = effect.action { body } else { block };
        // The source map attributes a copy to the statement that gave the variable its initial value.
        let graph = self.graph;
        let statement_at = |index: usize| match effect.action {
            Action::Copy => graph.node(effect.outputs[index]).statement,
            _ => effect.statement,
        };
        for (index, &input) in effect.inputs.iter().enumerate() {
            self.mark(effect.span, statement_at(index), home);
            self.get(input);
        }
        self.mark(effect.span, effect.statement, home);
        let mut sink = self.sink();
        match effect.action {
            Action::Store(code, lane, offset) => code.encode(&mut sink, lane, offset),
            Action::If(_) => _ = sink.if_(BlockType::Empty),
            Action::Loop(_) => _ = sink.loop_(BlockType::Empty),
            Action::Call(function) => _ = sink.call(function),
            Action::Return => _ = sink.return_(),
            Action::Anchor | Action::Copy | Action::Repeat => {}
        }
        for (index, &output) in effect.outputs.iter().enumerate().rev() {
            self.mark(effect.span, statement_at(index), home);
            if sequence.liveness.is_live(output) {
                self.set(output);
            } else {
                self.sink().drop();
            }
        }
        if matches!(effect.action, Action::Repeat) {
            self.sink().br_if(0);
        }
    }

    /// The local of a value, which is assigned on first use.
    fn local(&mut self, value: ValueId) -> u32 {
        let result = self.graph.type_of(value);
        *self.locals[value.0 as usize].get_or_insert_with(|| {
            self.free.of_type(result).pop().unwrap_or_else(|| {
                self.local_types.push(result);
                (self.graph.parameters.len() + self.local_types.len() - 1) as u32
            })
        })
    }

    fn set(&mut self, value: ValueId) {
        let local = self.local(value);
        self.sink().local_set(local);
    }

    /// Pushes a value on the stack, from its local if it has one.
    fn get(&mut self, value: ValueId) {
        let key = &self.graph.node(value).key;
        if self.stacked[value.0 as usize] || key.is_immediate() || matches!(key.kind, NodeKind::Parameter(_)) {
            return self.compute(value);
        }
        debug_assert!(self.locals[value.0 as usize].is_some(), "{key:?} is used before it is set");
        let local = self.local(value);
        self.sink().local_get(local);
    }

    /// Pushes the operands of a value, and writes its instruction.
    fn compute(&mut self, value: ValueId) {
        let node = self.graph.node(value);
        for &operand in node.key.operands() {
            self.mark_value(value);
            self.get(operand);
            self.mark_value(value);
        }
        let mut sink = self.sink();
        match node.key.kind {
            NodeKind::Const(bytes) => {
                let bits = u128::from_le_bytes(bytes);
                match node.key.result {
                    Type::I32 => sink.i32_const(bits as i32),
                    Type::I64 => sink.i64_const(bits as i64),
                    Type::F32 => sink.f32_const(Ieee32::new(bits as u32)),
                    Type::F64 => sink.f64_const(Ieee64::new(bits as u64)),
                    Type::V128 => sink.v128_const(bits as i128),
                };
            }
            NodeKind::Parameter(index) => _ = sink.local_get(index),
            NodeKind::Variable => unreachable!("a variable is set, never computed"),
            NodeKind::Op(code, lane) => code.encode(&mut sink, lane, 0),
            NodeKind::Select => _ = sink.select(),
            NodeKind::Shuffle(lanes) => _ = sink.i8x16_shuffle(lanes),
            NodeKind::Load { code, lane, offset, .. } => code.encode(&mut sink, lane, offset),
            NodeKind::Call(function) => _ = sink.call(function),
        }
        if matches!(node.key.kind, NodeKind::Load { .. })
            && node.key.result == Type::V128
            && let Some(tied) = self.ties.next()
        {
            // The result that is nested deepest is scheduled first.
            tied.iter().rev().for_each(|&earlier| self.get(earlier));
            tied.iter().for_each(|_| _ = self.sink().i8x16_shuffle(TIE));
        }
    }
}
