//! The checker: turns a syntax tree into the stage graph, settling names, dtypes, shapes and bounds on the way.
//!
//! # How checking proceeds
//!
//! [`resolve`] runs first and needs no sizes. It reports every name that is undefined or defined twice.
//!
//! [`check`] then takes the statements in order, and stops at the first error. For a definition:
//!
//! 1. The right side is evaluated symbolically to an [`Operand`]: a shape, a dtype and the formula for one element.
//!    A `def` is expanded where it is called. Elementwise operations and views only build a larger formula, so they
//!    are fused as they are met.
//! 2. Whatever needs loops of its own, such as a reduction, is recorded as a pending stage, and the formula loads its
//!    result.
//! 3. When the statement ends, the extent of every index and the conditions around every read are known. The pending
//!    stages are then checked and added to the graph (see [`stages`]).
//!
//! With `A: f32[2, 3]` and `v: f32[3]`, the statement `output Y = relu(A.T * v[:, None])` needs one stage. The
//! transpose and the broadcast have become subscripts:
//!
//! ```text
//! Y[i0 < 3, i1 < 2] = relu(A[i1, i0] * v[i0])
//! ```
//!
//! # Terms
//!
//! - In *index form* a definition names its indices, as in `Y[i] = X[i] + 1`. In *whole-tensor form* it does not, as
//!   in `Y = X + 1`. An index is *open* while the expression that it belongs to is being evaluated.
//! - A *weak* value, such as a literal or a size, takes its dtype from the tensor that it is combined with, as a
//!   Python number does in NumPy.
//! - A *check* is a test of a subscript or a divisor that is left in the kernel. An expression *may fault* if it
//!   contains one.
//!
//! # The files
//!
//! Nearly every file adds methods to the one [`Checker`].
//!
//! | files | their job |
//! |---|---|
//! | `names`, `suggest` | Name resolution, and the hints for a misspelt name. |
//! | `declare`, `define` | Statements: sizes, inputs and `schedule` blocks, and definitions. |
//! | `variables`, `loops` | `var`, `state` and `:=`, and `for`. |
//! | `sizes` | Integers that depend on open sizes, and the errors that only some of their values give. |
//! | `evaluate`, `value`, `list` | The walk over an expression, and what it gives. |
//! | `call`, `builtins`, `functions` | Calls: matching arguments, the table of built-ins, and dispatch to them. |
//! | `operators`, `convert` | Elementwise operations, promotion, casts and broadcasting. |
//! | `subscript`, `views` | Subscripts, slices, and functions that rearrange a tensor. |
//! | `reduce`, `reducer`, `contract`, `prelude.nest` | Reductions, and the built-ins that are made of them. |
//! | `sort` | `sort`, `argsort` and `topk`. |
//! | `gradient` | Calls of `grad` and `detach`. The pass that differentiates is `src/grad`. |
//! | `wrapping`, `default_float`, `merge` | Guards against accidental overflow, lost precision and a wrong `merge`. |
//! | `stages` | From a statement's pending stages to those of the graph. |

mod builtins;
mod call;
mod contract;
mod convert;
mod declare;
mod default_float;
mod define;
mod evaluate;
mod functions;
mod gradient;
mod list;
mod loops;
mod merge;
mod names;
mod operators;
mod pad;
mod reduce;
mod reducer;
mod sizes;
mod sort;
mod stages;
mod subscript;
mod suggest;
mod value;
mod variables;
mod views;
mod wrapping;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use builtins::{Builtin, Category};
pub(crate) use declare::{Sample, default_size};
pub(crate) use names::resolve;

use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{DType, ExprId, Extent, Graph, Meaning, Mention, Range, TensorId, Var};
use crate::syntax::ast::{Binding, Function, Reducer, Statement};
use value::{Evaluated, Operand};

/// Limits on the size of the graph and on the work of building it. A short source can ask for a great deal of both,
/// through `def`s, reducers and views.
const MAX_NODES: usize = 4_000_000;
const MAX_WORK: u64 = 80_000_000;
/// The work of evaluating one part of an expression. The unit of work is one visit to a node.
const STEP_COST: usize = 6;
/// How many uses of names are recorded for the editor's tooltips. A source with more is not edited by hand.
const MAX_MENTIONS: usize = 20_000;

thread_local! {
    static PRELUDE: Vec<Statement> =
        crate::syntax::parse(include_str!("prelude.nest")).unwrap_or_else(|_| unreachable!("the prelude parses"));
}

/// The sizes and the input shapes that the caller supplies.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub sizes: &'a [(String, i64)],
    pub shapes: &'a [(String, Vec<i64>)],
    /// Whether the sizes that have a range stay open. If not, they are fixed at their values like any others.
    pub keeps_open: bool,
}

/// Builds the stage graph of a program that has passed [`resolve`].
pub(crate) fn check(statements: &[Statement], given: Given) -> Result<Graph> {
    PRELUDE.with(|prelude| {
        let mut checker = Checker::new(statements, prelude);
        checker.statements(given, statements.len())?;
        checker.end_states();
        checker.gradients.check_earlier_passes(&checker.graph)?;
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

/// The definition behind a name that can be called.
#[derive(Clone, Copy)]
enum Body<'a> {
    Function(&'a Function),
    Reducer(&'a Reducer),
}

/// The names that the code being evaluated sees.
#[derive(Default)]
struct Scope {
    locals: FxHashMap<Rc<str>, Evaluated>,
    /// The globals of this many statements, from the start of the program, are visible. For the prelude it is 0.
    visible_statements: usize,
}

/// What surrounds the expression that is being evaluated.
#[derive(Clone, Copy, Default)]
struct Context {
    is_index_form: bool,
    /// Directly in the text of a definition with indices, not in a `def` that it calls.
    is_indexed_definition: bool,
    in_index_reduction: bool,
    /// In an operand that a `where=` keeps from being evaluated everywhere.
    is_masked: bool,
    in_reducer: bool,
    /// A reducer's lines are being evaluated only to learn about them, so errors of precision are not reported.
    is_dry_run: bool,
    /// While prelude code is evaluated, the call in the program that led to it. Errors point there.
    prelude_call: Option<Span>,
    /// The number of the innermost definition that becomes a stage.
    definition: usize,
    /// Identifies the chain of calls that led here, to distinguish the expansions of one `def`.
    chain: u32,
}

/// What is known of an index variable.
#[derive(Clone, Default)]
struct VarInfo {
    /// Without a written bound, this is `None` until the index is the whole subscript of some axis, as in `X[i]`.
    extent: Option<Extent>,
    is_inferred: bool,
    /// Whether the source names the index. Otherwise it runs over an axis of a whole tensor.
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
    /// The sizes and tensors defined so far, each with the position of its statement.
    globals: FxHashMap<&'a str, (usize, Evaluated)>,
    /// The `def`s and reducers defined so far, each with the position of its statement.
    bodies: FxHashMap<&'a str, (usize, Body<'a>)>,
    /// Every name in a `schedule` block, whether it heads the block or is an argument.
    scheduled: FxHashSet<&'a str>,
    scope: Scope,
    context: Context,
    /// The indices in scope, outermost first, across calls.
    open_vars: Vec<Var>,
    /// The source offsets of the calls that are being expanded, outermost first.
    calls: Vec<u32>,
    flow: loops::Position<'a>,
    /// The 0-d conditions under which the expression that is being evaluated is picked, outermost first.
    picks: Vec<ExprId>,
    /// How many stages have asked for each name. Those of the top level have theirs from the start.
    name_counts: FxHashMap<String, usize>,
    /// Indexed by the id of the variable.
    var_info: Vec<VarInfo>,
    /// The variable for an axis of a whole tensor, by its distance from the last axis and its extent.
    positions: FxHashMap<(usize, Extent), Var>,
    /// The open extents so far, of which no two are provably equal.
    open_extents: Vec<Extent>,
    /// The constant tensors made from lists, by the list's address and the dtype. The operand keeps the list alive, so
    /// that its address is not reused.
    constants: FxHashMap<(usize, DType), (TensorId, Operand)>,
    /// The pending stages of the current statement.
    batch: stages::StageBatch,
    wraps: wrapping::Wraps,
    /// The range of the integers in each tensor, which is used to tell whether arithmetic on them can wrap.
    tensor_ranges: FxHashMap<TensorId, Range>,
    default_floats: default_float::DefaultFloats,
    /// The reducers whose `merge` has been tested, so that none is tested twice. A key is the reducer's formulas
    /// followed by the sample values.
    sound_merges: FxHashSet<Vec<ExprId>>,
    /// Mentions of indices. They are added to the graph at the end, when their extents are known.
    index_mentions: Vec<(Span, Var)>,
    gradients: crate::grad::Gradients,
    /// Whether the graph has operators that only `grad` tells from others.
    has_marks: bool,
}

impl<'a> Checker<'a> {
    fn new(program: &'a [Statement], prelude: &'a [Statement]) -> Self {
        let name_counts =
            program.iter().flat_map(names::defined_names).map(|name| (name.text.to_string(), 1)).collect();
        Checker { program, prelude, scheduled: declare::scheduled_names(program), name_counts, ..Checker::default() }
    }

    /// Checks the first `count` statements.
    fn statements(&mut self, given: Given, count: usize) -> Result<()> {
        let sizes = declare::given_sizes(self.program, given)?;
        let shapes = given.shapes.iter().map(|(name, shape)| (name.as_str(), shape.as_slice())).collect();
        for (position, statement) in self.program[..count].iter().enumerate() {
            // The statement sees its own globals, so that a size can use an earlier one on the same line.
            self.scope.visible_statements = position + 1;
            match statement {
                Statement::Size(list) => list.iter().try_for_each(|size| self.size(size, &sizes, given.keeps_open))?,
                Statement::Input(input) => self.input(input, &sizes, &shapes)?,
                Statement::Definition(definition) if definition.binding == Binding::Output => {
                    self.top_definition(definition, &shapes)?
                }
                Statement::Definition(_) | Statement::Assign(_) | Statement::Loop(_) => {
                    self.inner_statement(statement)?
                }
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
        if self.has_marks {
            crate::grad::remove_marks(&mut self.graph);
        }
        for (span, var) in self.index_mentions.into_iter().filter(|_| crate::IS_INSPECTED) {
            if let VarInfo { extent: Some(extent), source, .. } = self.var_info[var.id as usize].clone() {
                self.graph.mentions.push(Mention { span, meaning: Meaning::Index { extent, source } });
            }
        }
        self.graph
    }

    /// Until its extent is known, a variable may take any value that an extent allows.
    fn new_var(&mut self, name: &str, info: VarInfo) -> Var {
        let var = self.graph.exprs.var(name, info.extent.as_ref().unwrap_or(&i64::from(i32::MAX).into()));
        self.var_info.resize(var.id as usize + 1, info);
        var
    }

    /// Sets the source span of the nodes and errors that follow.
    fn set_span(&mut self, span: Span) {
        self.graph.exprs.at = self.context.prelude_call.unwrap_or(span);
    }

    fn current_span(&self) -> Span {
        self.graph.exprs.at
    }

    fn error(&self, kind: Kind, message: String) -> Diagnostic {
        Diagnostic::new(kind, self.current_span(), message)
    }

    /// Counts `steps` of work, and fails if the program has exceeded the limit on work or on nodes.
    fn charge_work(&mut self, steps: usize) -> Result<()> {
        if self.graph.exprs.add_work(STEP_COST * steps) > MAX_WORK || self.graph.exprs.size() > MAX_NODES {
            return Err(self.error(Kind::Limit, format!("the program expands to more than {MAX_NODES} nodes")));
        }
        Ok(())
    }

    /// Records what the name at `span` means, for the editor's tooltips.
    fn mention(&mut self, span: Span, value: &Evaluated) {
        let Evaluated::Operand(operand) = value else { return };
        let is_full = self.graph.mentions.len() + self.index_mentions.len() >= MAX_MENTIONS;
        if !crate::IS_INSPECTED || is_full || self.context.prelude_call.is_some() || self.context.is_dry_run {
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
