//! Gives values their locals, or leaves them on the stack, and writes the instructions.

use wasm_encoder::{BlockType, Function, Ieee32, Ieee64, InstructionSink};

use super::graph::{Action, BlockId, Kind};
use super::order::{Sequence, Step};
use super::{Graph, Type, Val};
use crate::diagnostic::Span;

/// How deep an expression may nest on the stack, which bounds the recursion here too.
const DEEPEST_TREE: u8 = 24;

/// A finished function.
pub struct Body {
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
    pub locals: usize,
    pub function: Function,
    /// A place in the source that it comes from.
    pub span: Span,
    /// Offsets in the function at which the instructions' source changes.
    pub marks: Vec<(usize, Mark)>,
}

/// Where instructions come from.
#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    pub span: Span,
    pub statement: Option<u32>,
    pub label: Option<usize>,
}

struct Encoder<'a> {
    graph: &'a Graph,
    stacked: Vec<bool>,
    locals: Vec<Option<u32>>,
    local_types: Vec<Type>,
    free: [Vec<u32>; Type::ALL.len()],
    bytes: Vec<u8>,
    marks: Vec<(usize, Mark)>,
}

impl Graph {
    /// Every path must have ended with a return, if the function has results.
    pub fn finish(mut self) -> Body {
        self.cheapen_addresses();
        let liveness = self.prune();
        self.encode(&Sequence::of(&self, &liveness))
    }

    fn encode(&self, sequence: &Sequence) -> Body {
        let Lifetimes { stacked, first_death, next_death } = lifetimes(self, sequence);
        let mut buried = 0;
        let mut encoder = Encoder {
            graph: self,
            stacked,
            locals: vec![None; self.nodes.len()],
            local_types: Vec::new(),
            free: Default::default(),
            bytes: Vec::new(),
            marks: Vec::new(),
        };
        for (position, &(step, block)) in sequence.steps.iter().enumerate() {
            if matches!(step, Step::Value(value) if encoder.stacked[value.0 as usize]) {
                continue;
            }
            encoder.step(sequence, step, block);
            for mut dead in first_death[buried..=position].iter().copied() {
                while let Some(value) = dead {
                    encoder.free[self.type_of(value) as usize].extend(encoder.locals[value.0 as usize]);
                    dead = next_death[value.0 as usize];
                }
            }
            buried = position + 1;
        }
        encoder.sink().end();
        let mut function = Function::new_with_locals_types(encoder.local_types.iter().map(|local| local.encoded()));
        encoder.marks.iter_mut().for_each(|mark| mark.0 += function.byte_len());
        function.raw(encoder.bytes);
        let locals = self.parameters.len() + encoder.local_types.len();
        Body {
            parameters: self.parameters.clone(),
            results: self.results.clone(),
            locals,
            function,
            span: self.nodes[self.nodes.len() / 2].span,
            marks: encoder.marks,
        }
    }
}

/// Where each value is held, and until when.
struct Lifetimes {
    /// Whether a value goes straight from the stack to its one user.
    stacked: Vec<bool>,
    /// For each step, a value that is dead after it.
    first_death: Vec<Option<Val>>,
    /// For each value, another that dies with it.
    next_death: Vec<Option<Val>>,
}

fn lifetimes(graph: &Graph, sequence: &Sequence) -> Lifetimes {
    let (count, steps) = (graph.nodes.len(), &sequence.steps);
    let (mut uses, mut last_use) = (vec![0u32; count], vec![0; count]);
    for (position, &(step, block)) in steps.iter().enumerate() {
        let (inputs, outputs) = step.transfers(graph);
        for &value in inputs.iter().chain(outputs) {
            // A value that is used inside a loop must outlast that loop.
            let (mut until, mut inside, depth) = (position, block, graph.depth_of(value));
            while graph.blocks[inside].depth > depth {
                (until, inside) = (sequence.ends[inside], graph.blocks[inside].parent);
            }
            uses[value.0 as usize] += 1;
            last_use[value.0 as usize] = until.max(last_use[value.0 as usize]);
        }
    }
    let mut stacked = vec![false; count];
    // For each step, where the expression that ends in it begins, and its depth.
    let mut trees: Vec<(usize, u8)> = Vec::with_capacity(steps.len());
    for (position, &(step, _)) in steps.iter().enumerate() {
        let (mut start, mut depth) = (position, 0);
        for &input in step.transfers(graph).0.iter().rev() {
            let is_next = start > 0 && matches!(steps[start - 1].0, Step::Value(value) if value == input);
            if is_next && uses[input.0 as usize] == 1 && trees[start - 1].1 < DEEPEST_TREE {
                stacked[input.0 as usize] = true;
                (start, depth) = (trees[start - 1].0, depth.max(trees[start - 1].1 + 1));
            }
        }
        trees.push((start, depth));
    }
    let (mut first_death, mut next_death) = (vec![None; steps.len()], vec![None; count]);
    for at in (0..count).filter(|&at| uses[at] > 0 && !stacked[at]) {
        next_death[at] = first_death[last_use[at]].replace(Val(at as u32));
    }
    Lifetimes { stacked, first_death, next_death }
}

impl Encoder<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    fn mark(&mut self, span: Span, statement: Option<u32>, block: BlockId) {
        if !crate::IS_INSPECTED {
            return;
        }
        let mark = Mark { span, statement, label: self.graph.blocks[block].label };
        self.marks.pop_if(|last| last.0 == self.bytes.len());
        if self.marks.last().is_none_or(|last| last.1 != mark) {
            self.marks.push((self.bytes.len(), mark));
        }
    }

    fn mark_value(&mut self, value: Val) {
        let node = self.graph.node(value);
        self.mark(node.span, node.statement, node.home);
    }

    fn step(&mut self, sequence: &Sequence, step: Step, block: BlockId) {
        let effect = match step {
            Step::Value(value) => {
                self.mark_value(value);
                self.compute(value);
                return self.set(value);
            }
            Step::End => {
                self.sink().end();
                return;
            }
            Step::Effect(effect) => effect,
        };
        let home = if let Action::Loop(body) = effect.action { body } else { block };
        // A copy to a loop's variable is the work of the statement that gave the variable its first value.
        let graph = self.graph;
        let statement_at = |at: usize| match effect.action {
            Action::Copy => graph.node(effect.outputs[at]).statement,
            _ => effect.statement,
        };
        for (at, &input) in effect.inputs.iter().enumerate() {
            self.mark(effect.span, statement_at(at), home);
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
        for (at, &output) in effect.outputs.iter().enumerate().rev() {
            self.mark(effect.span, statement_at(at), home);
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

    fn local(&mut self, value: Val) -> u32 {
        let result = self.graph.type_of(value);
        *self.locals[value.0 as usize].get_or_insert_with(|| {
            self.free[result as usize].pop().unwrap_or_else(|| {
                self.local_types.push(result);
                (self.graph.parameters.len() + self.local_types.len() - 1) as u32
            })
        })
    }

    fn set(&mut self, value: Val) {
        let local = self.local(value);
        self.sink().local_set(local);
    }

    fn get(&mut self, value: Val) {
        let key = &self.graph.node(value).key;
        if self.stacked[value.0 as usize] || key.is_immediate() || matches!(key.kind, Kind::Parameter(_)) {
            return self.compute(value);
        }
        debug_assert!(self.locals[value.0 as usize].is_some(), "{key:?} is used before it is set");
        let local = self.local(value);
        self.sink().local_get(local);
    }

    fn compute(&mut self, value: Val) {
        let node = self.graph.node(value);
        for &operand in node.key.operands() {
            self.mark_value(value);
            self.get(operand);
            self.mark_value(value);
        }
        let mut sink = self.sink();
        match node.key.kind {
            Kind::Const(bytes) => {
                let bits = u128::from_le_bytes(bytes);
                match node.key.result {
                    Type::I32 => sink.i32_const(bits as i32),
                    Type::I64 => sink.i64_const(bits as i64),
                    Type::F32 => sink.f32_const(Ieee32::new(bits as u32)),
                    Type::F64 => sink.f64_const(Ieee64::new(bits as u64)),
                    Type::V128 => sink.v128_const(bits as i128),
                };
            }
            Kind::Parameter(index) => _ = sink.local_get(index),
            Kind::Variable => unreachable!("a variable is set, never computed"),
            Kind::Op(code, lane) => code.encode(&mut sink, lane, 0),
            Kind::Select => _ = sink.select(),
            Kind::Shuffle(lanes) => _ = sink.i8x16_shuffle(lanes),
            Kind::Load { code, lane, offset, .. } => code.encode(&mut sink, lane, offset),
            Kind::Call(function) => _ = sink.call(function),
        }
    }
}
