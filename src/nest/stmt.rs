//! The statements of the loop IR. A nest has two forms, with the passes between them.
//!
//! The *scheduled* form is the schedule as written, which is printed and traced. It means what running it in order
//! means, one iteration after another. `Select` is lazy, and it holds no `Lanes` and no `Check`.
//!
//! The *final* form, after all passes, is what the code generator takes:
//! - no `ForLoop` has `lanes` or `unroll`, and no expression holds `Checked`, `State` or `Other`;
//! - every operand may be evaluated eagerly, both sides of a `Select` and every lane of a `Lanes`, under whatever
//!   `If` lies inside that: each load is in range and no integer divisor is 0;
//! - outside `Lanes`, a load may count on the `If`s and the loop bounds around it to be in range;
//! - in a buffer with an open shape, an extent of 0 counts as 1, and a lane whose value goes unused may be up to
//!   [`MAX_OVERREACH`] bytes out of range.
//!
//! Both forms do the same float operations in the same grouping.

use std::rc::Rc;

use crate::diagnostic::Span;
use crate::ir::{ExprId, Exprs, Index, Tensor, TensorId, Var};
use crate::schedule::Unroll;

/// How many bytes before or after a buffer with an open shape a lane may read, if its value goes unused.
pub const MAX_OVERREACH: i64 = 512;

#[derive(Clone, Debug, Default)]
pub struct Nest {
    pub exprs: Exprs,
    /// The graph's tensors under their own ids, then caches and accumulators. Each has the row-major shape in which
    /// it is stored. A `Temporary` exists only where an `Alloc` says so.
    pub buffers: Vec<Tensor>,
    /// Fills the `Kept` buffers: before the first run, and after a fixed input has changed.
    pub prepare: Vec<Stmt>,
    pub run: Vec<Stmt>,
    /// For each of the pipeline's tensors, the buffer that it lives in. The versions of a variable share theirs.
    pub homes: Vec<TensorId>,
    /// As in the graph. `prepare` may then overwrite the fixed inputs that `run` does not read.
    pub is_frozen: bool,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Brings a temporary into being, with any contents, until its last use in this list of statements.
    /// Inside a parallel loop each thread has its own. Copies of a loop may allocate the same buffer.
    Alloc(TensorId),
    Loop(Box<ForLoop>),
    /// One SIMD step, with a lane for each value in the variable's range: from 2 to 64, not always from 0.
    /// It holds only `Assign`, `Check` and `If`s around those. Each runs for all lanes before the next does,
    /// and lanes that store to one element store the same value.
    Lanes(Var, Vec<Stmt>),
    If(ExprId, Vec<Stmt>),
    Assign(Assign),
    Check(Check),
    /// Two `Swapped` buffers of one shape trade their memory, and so their contents.
    Swap([TensorId; 2]),
}

#[derive(Clone, Debug)]
pub struct ForLoop {
    /// Its range covers `start..end`, whatever values those take. Copies of a loop share its id.
    pub var: Var,
    pub start: Index,
    /// Not included. It may be at or below `start`.
    pub end: Index,
    /// The iterations are independent, and may go to threads. Inside another such loop it runs in order.
    pub parallel: bool,
    pub unroll: Unroll,
    pub lanes: Option<Lanes>,
    /// It is tested before each iteration, and ends the loop if it is false. It only loads a 0-d buffer.
    pub condition: Option<ExprId>,
    pub label: Rc<Label>,
    pub body: Vec<Stmt>,
}

/// Marks a vector loop.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    /// How many iterations one step takes.
    pub count: i64,
    /// `(loop variable - start) % count`. A reduction loop picks its lane's partial result with it.
    pub var: Var,
}

/// What a loop is to the author.
#[derive(Clone, Debug)]
pub struct Label {
    /// The stage whose `schedule` block governs the loop.
    pub stage: Rc<str>,
    /// The name that directives know it by.
    pub name: String,
    pub is_reduction: bool,
    /// It is a `for` of the program, which belongs to no stage.
    pub is_written: bool,
    /// The indices of the definition that it runs over, then the directives that made or marked it.
    pub spans: Vec<Span>,
}

impl Label {
    /// The last directive that concerns the loop, or else its index.
    pub fn span(&self) -> Span {
        self.spans.last().copied().unwrap_or_default()
    }
}

/// Works out all its values and subscripts, then does all its stores.
#[derive(Clone, Debug)]
pub struct Assign {
    /// One for each result, or for each field of a reduction's state.
    pub stores: Vec<Store>,
    pub purpose: Purpose,
    /// The stage of the graph that it works for, even when it fills a cache or a partial result.
    pub stage: Rc<str>,
    /// In the scheduled form, the place in that stage: the values of its axes and, in a `Step`, then those of the
    /// reduction's axes. Empty in a statement that only moves data or merges partial results.
    pub place: Vec<Index>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub buffer: TensorId,
    pub subscripts: Vec<Index>,
    pub value: ExprId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// An element of a stage without a reduction.
    Compute,
    Init,
    Step,
    Merge,
    /// An element from the final state of its reduction.
    Finish,
    /// Moves values or states into or out of a cache.
    Copy,
}

/// Ends the run with a fault if `failed` holds, in any lane.
#[derive(Clone, Debug)]
pub struct Check {
    pub failed: ExprId,
    /// The integer to report, from a lane that failed.
    pub value: ExprId,
    /// The `i32` number of that lane's fault, as in a `FaultId`.
    pub fault: ExprId,
    pub span: Span,
}

impl Check {
    pub fn parts(&self) -> [ExprId; 3] {
        [self.failed, self.value, self.fault]
    }

    pub fn with_parts(&self, parts: &[ExprId]) -> Check {
        Check { failed: parts[0], value: parts[1], fault: parts[2], span: self.span }
    }
}

impl Stmt {
    pub fn body(&self) -> &[Stmt] {
        match self {
            Stmt::Loop(for_loop) => &for_loop.body,
            Stmt::Lanes(_, body) | Stmt::If(_, body) => body,
            _ => &[],
        }
    }

    pub fn body_mut(&mut self) -> Option<&mut Vec<Stmt>> {
        match self {
            Stmt::Loop(for_loop) => Some(&mut for_loop.body),
            Stmt::Lanes(_, body) | Stmt::If(_, body) => Some(body),
            _ => None,
        }
    }

    /// The buffer, if it is an `Alloc`.
    pub fn allocated(&self) -> Option<TensorId> {
        if let Stmt::Alloc(buffer) = *self { Some(buffer) } else { None }
    }

    /// Visits each statement, then those inside it.
    pub fn visit_all(list: &[Stmt], visitor: &mut dyn FnMut(&Stmt)) {
        for stmt in list {
            visitor(stmt);
            Stmt::visit_all(stmt.body(), visitor);
        }
    }

    pub fn edit_all(list: &mut [Stmt], edit: &mut dyn FnMut(&mut Stmt)) {
        for stmt in list {
            edit(stmt);
            if let Some(body) = stmt.body_mut() {
                Stmt::edit_all(body, edit);
            }
        }
    }

    /// Its own bounds or subscripts, not those of the statements inside.
    pub fn visit_indices(&self, visitor: &mut dyn FnMut(&Index)) {
        match self {
            Stmt::Loop(for_loop) => [&for_loop.start, &for_loop.end].into_iter().for_each(visitor),
            Stmt::Assign(assign) => assign.stores.iter().flat_map(|store| &store.subscripts).for_each(visitor),
            _ => {}
        }
    }

    /// Adds the expressions that it evaluates itself, those in its indices too.
    pub fn add_roots(&self, roots: &mut Vec<ExprId>) {
        self.visit_indices(&mut |index| index.visit_data(&mut |data| roots.push(data)));
        match self {
            Stmt::Loop(for_loop) => roots.extend(for_loop.condition),
            Stmt::If(condition, _) => roots.push(*condition),
            Stmt::Assign(assign) => roots.extend(assign.stores.iter().map(|store| store.value)),
            Stmt::Check(check) => roots.extend(check.parts()),
            _ => {}
        }
    }

    pub fn roots(&self) -> Vec<ExprId> {
        let mut roots = Vec::new();
        self.add_roots(&mut roots);
        roots
    }

    /// The nodes that it evaluates itself, operands first.
    pub fn direct_nodes(&self, exprs: &Exprs) -> Vec<ExprId> {
        exprs.reachable(&self.roots())
    }

    /// The expressions of these statements, and of all inside them.
    pub fn all_roots(list: &[Stmt]) -> Vec<ExprId> {
        let mut roots = Vec::new();
        Stmt::visit_all(list, &mut |stmt| stmt.add_roots(&mut roots));
        roots
    }

    /// Every expression node in these statements.
    pub fn nodes(list: &[Stmt], exprs: &Exprs) -> Vec<ExprId> {
        exprs.reachable(&Stmt::all_roots(list))
    }

    /// `body` under a condition, which may be a constant.
    pub fn guarded(exprs: &Exprs, condition: ExprId, body: Vec<Stmt>) -> Vec<Stmt> {
        match exprs.as_bool(condition) {
            Some(true) => body,
            None if !body.is_empty() => vec![Stmt::If(condition, body)],
            _ => Vec::new(),
        }
    }
}

impl ForLoop {
    /// The same loop with other bounds and another body.
    pub fn with(&self, start: Index, end: Index, body: Vec<Stmt>) -> ForLoop {
        ForLoop { start, end, body, label: self.label.clone(), ..*self }
    }

    pub fn trips(&self) -> Index {
        self.end.clone() - &self.start
    }

    /// Whether its bounds depend on an open size.
    pub fn is_open(&self) -> bool {
        self.start.is_open() || self.end.is_open()
    }

    /// The most iterations that it has, at any sizes.
    pub fn max_trips(&self) -> i64 {
        self.trips().upper_bound().clamp(0, self.var.range.count())
    }

    /// How many values its variable is counted as taking, where loops are weighed against each other. The part of a
    /// loop at an open edge is short, though it may lie anywhere in the variable's range.
    pub fn reach(&self) -> i64 {
        if self.is_open() { self.max_trips().max(1) } else { self.var.range.count() }
    }
}

impl From<ForLoop> for Stmt {
    fn from(for_loop: ForLoop) -> Stmt {
        Stmt::Loop(Box::new(for_loop))
    }
}
