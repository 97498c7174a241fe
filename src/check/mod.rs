//! Syntax tree to stage graph: names, types, shapes and bounds.
//!
//! An expression is evaluated to an [`Operand`](value::Operand): a shape and the formula for one element. So
//! elementwise operations and views fuse as they are met. What needs loops of its own waits as a
//! [`Pending`](stages::Pending) stage until the statement ends, when all extents and conditions are known.

mod builtins;
mod call;
mod contract;
mod convert;
mod declare;
mod default_float;
mod define;
mod evaluate;
mod functions;
mod list;
mod merge;
mod names;
mod operators;
mod reduce;
mod reducer;
mod stages;
mod subscript;
mod suggest;
mod value;
mod views;
mod wrapping;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use builtins::{Builtin, Category};
pub(crate) use declare::{Sample, default_size};
pub(crate) use names::resolve;

use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Graph, Meaning, Mention, Range, TensorId, Var};
use crate::syntax::ast::{Function, Reducer, Statement};
use value::{Operand, Value};

/// Limits on the work that `def`s, reducers and views can multiply, which the source alone does not show.
const MAX_NODES: usize = 4_000_000;
const MAX_WORK: u64 = 80_000_000;
/// What evaluating one part of an expression costs, in visits to a node.
const STEP_COST: usize = 6;
/// Beyond this, a source is not one that is edited by hand.
const MAX_MENTIONS: usize = 20_000;

thread_local! {
    static PRELUDE: Vec<Statement> =
        crate::syntax::parse(include_str!("prelude.nest")).unwrap_or_else(|_| unreachable!("the prelude parses"));
}

/// What the caller knows.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub sizes: &'a [(String, i64)],
    pub shapes: &'a [(String, Vec<i64>)],
}

/// The graph of a program whose names are resolved.
pub(crate) fn check(statements: &[Statement], given: Given) -> Result<Graph> {
    PRELUDE.with(|prelude| {
        let mut checker = Checker::new(statements, prelude);
        checker.statements(given, statements.len())?;
        checker.blocks()?;
        Ok(checker.into_graph())
    })
}

/// How to fill the input that the statement at `position` declares.
pub(crate) fn sample(statements: &[Statement], given: Given, position: usize) -> Result<Sample, Diagnostic> {
    PRELUDE.with(|prelude| {
        let mut checker = Checker::new(statements, prelude);
        checker.statements(given, position + 1).and_then(|()| checker.sample(position))
    })
}

#[derive(Clone, Copy)]
enum Body<'a> {
    Function(&'a Function),
    Reducer(&'a Reducer),
}

/// The names that the code being evaluated sees.
#[derive(Default)]
struct Frame {
    locals: FxHashMap<Rc<str>, Value>,
    /// It sees the globals of the statements before this one. The prelude has 0.
    horizon: usize,
}

/// Where in a definition the checker is.
#[derive(Clone, Copy, Default)]
struct Place {
    is_index_form: bool,
    /// Directly in the text of a definition with indices, not in a `def` that it calls.
    is_indexed_definition: bool,
    in_index_reduction: bool,
    /// In an operand that a `where=` keeps from being evaluated everywhere.
    is_masked: bool,
    in_reducer: bool,
    /// A reducer's fields have no final dtypes yet, so what is built is thrown away.
    is_trial: bool,
    /// In the prelude: the call in the program, which stands for every place there.
    site: Option<Span>,
    /// The number of the innermost definition that becomes a stage.
    definition: usize,
    /// The number of the chain of calls that led here.
    chain: u32,
}

/// What is known of a variable.
#[derive(Clone, Copy, Default)]
struct VarInfo {
    /// `None` until a dimension that it subscripts alone gives it one.
    extent: Option<i64>,
    is_inferred: bool,
    /// An index of the source, not a position in a whole tensor.
    is_named: bool,
    span: Span,
    /// The bound or the subscript that gave the extent.
    source: Span,
}

#[derive(Default)]
struct Checker<'a> {
    graph: Graph,
    program: &'a [Statement],
    prelude: &'a [Statement],
    /// Each with the position of its statement.
    globals: FxHashMap<&'a str, (usize, Value)>,
    bodies: FxHashMap<&'a str, (usize, Body<'a>)>,
    /// Every name in a `schedule` block, whether it heads the block or is an argument.
    scheduled: FxHashSet<&'a str>,
    frame: Frame,
    place: Place,
    /// The indices in scope, outermost first, across calls.
    open: Vec<Var>,
    /// The starts of the calls being expanded.
    calls: Vec<u32>,
    /// By the id of the variable.
    loops: Vec<VarInfo>,
    /// The variable for an axis of a whole tensor, by its distance from the last axis and its extent.
    positions: FxHashMap<(usize, i64), Var>,
    /// The tensors made from lists, by the address of the list, which is kept alive, and by dtype.
    constants: FxHashMap<(usize, DType), (TensorId, Operand)>,
    statement: stages::Batch,
    wraps: wrapping::Wraps,
    /// What is known of the integers in a tensor, for telling what can wrap.
    tensor_ranges: FxHashMap<TensorId, Range>,
    default_floats: default_float::DefaultFloats,
    /// For each reducer whose `merge` has been tried, its formulas and then the numbers that it was tried on.
    sound_merges: FxHashSet<Vec<ExprId>>,
    /// Mentions of indices, whose extents come later.
    index_mentions: Vec<(Span, Var)>,
}

impl<'a> Checker<'a> {
    fn new(program: &'a [Statement], prelude: &'a [Statement]) -> Self {
        Checker { program, prelude, scheduled: declare::scheduled_names(program), ..Checker::default() }
    }

    /// Checks the first `count` statements.
    fn statements(&mut self, given: Given, count: usize) -> Result<()> {
        let sizes = declare::settle_sizes(self.program, given)?;
        let shapes = given.shapes.iter().map(|(name, shape)| (name.as_str(), shape.as_slice())).collect();
        for (position, statement) in self.program[..count].iter().enumerate() {
            // One more, so that a size sees those before it on its line.
            self.frame.horizon = position + 1;
            match statement {
                Statement::Size(list) => list.iter().try_for_each(|size| self.size(size, &sizes))?,
                Statement::Input(input) => self.input(input, &sizes, &shapes)?,
                Statement::Definition(definition) => self.top_definition(definition, &shapes)?,
                Statement::Function(body) => {
                    self.bodies.insert(&body.name.text, (position, Body::Function(body)));
                }
                Statement::Reducer(body) => {
                    self.bodies.insert(&body.name.text, (position, Body::Reducer(body)));
                }
                Statement::Schedule(_) => {}
            }
        }
        Ok(())
    }

    fn into_graph(mut self) -> Graph {
        for (span, var) in self.index_mentions.into_iter().filter(|_| crate::IS_INSPECTED) {
            if let VarInfo { extent: Some(extent), source, .. } = self.loops[var.id as usize] {
                self.graph.mentions.push(Mention { span, meaning: Meaning::Index { extent, source } });
            }
        }
        self.graph
    }

    /// Until its extent is known, a variable may take any value that an extent allows.
    fn new_var(&mut self, name: &str, known: VarInfo) -> Var {
        let var = self.graph.exprs.var(name, known.extent.unwrap_or(i32::MAX.into()));
        self.loops.resize(var.id as usize + 1, known);
        var
    }

    /// Makes `span` the place of the nodes and errors that follow.
    fn at(&mut self, span: Span) {
        self.graph.exprs.at = self.place.site.unwrap_or(span);
    }

    fn here(&self) -> Span {
        self.graph.exprs.at
    }

    fn error(&self, kind: Kind, message: String) -> Diagnostic {
        Diagnostic::new(kind, self.here(), message)
    }

    /// Counts some steps, and refuses to go on if all the work so far is too much.
    fn spend(&mut self, steps: usize) -> Result<()> {
        if self.graph.exprs.add_work(STEP_COST * steps) > MAX_WORK || self.graph.exprs.size() > MAX_NODES {
            return Err(self.error(Kind::Limit, format!("the program expands to more than {MAX_NODES} nodes")));
        }
        Ok(())
    }

    fn mention(&mut self, span: Span, value: &Value) {
        let Value::Operand(operand) = value else { return };
        let is_full = self.graph.mentions.len() + self.index_mentions.len() >= MAX_MENTIONS;
        if !crate::IS_INSPECTED || is_full || self.place.site.is_some() || self.place.is_trial {
            return;
        }
        let meaning = match (operand.index, operand.as_number()) {
            (Some(var), _) => return self.index_mentions.push((span, var)),
            (_, Some(number)) => Meaning::Number(number),
            _ => Meaning::Tensor { dtype: operand.dtype, shape: operand.shape.clone(), is_weak: operand.is_weak },
        };
        self.graph.mentions.push(Mention { span, meaning });
    }
}
