//! Writes the stages of each `grad` into the source, in the place of the call.
//!
//! ```text
//! loss = sum(softmax(X) * T)              loss = sum(softmax(X) * T)
//! output dX = grad(loss, X)       =>      loss_max[i0 < 1] = max[r0 < 5](X[r0])
//!                                         ...
//!                                         output dX[i0 < 5] = dloss_exp[i0] * loss_exp[i0]
//! ```
//!
//! The source cannot name an inner stage such as `loss.max`. So those that the backward pass reads are written out too,
//! with underscores for their dots. A call stays as it is if one of its stages cannot be printed, or if it stands in a
//! `def`, where it has other stages each time.

use rustc_hash::FxHashSet;

use super::definitions::{loads_of, producers};
use super::stage_text::StagePrinter;
use crate::diagnostic::Span;
use crate::ir::{Gradient, Graph, StageId, Tensor, TensorId};
use crate::program::Program;
use crate::support::sorting::Order;
use crate::syntax::ast::Statement;

struct Writer<'a> {
    source: &'a str,
    graph: &'a Graph,
    producers: Vec<Option<StageId>>,
    printer: StagePrinter<'a>,
    /// For each tensor, a name that the source does not use.
    new_names: Vec<String>,
    /// Each with the place whose text it replaces.
    edits: Vec<(Span, String)>,
}

/// A program that gives the same results as `source`, at the sizes of `graph`.
pub fn with_gradients_written_out(source: &str, program: &Program, graph: &Graph) -> String {
    let (printer, new_names) = (StagePrinter::new(graph, source), new_names(graph));
    let mut writer = Writer { source, graph, producers: producers(graph), printer, new_names, edits: Vec::new() };
    writer.statements(&program.statements, FxHashSet::default());
    writer.edits.order_by(|edit| (edit.0.start, edit.0.end));
    let (mut text, mut done) = (String::new(), 0);
    // A reducer cannot be declared in the body of a loop.
    let first_edit = writer.edits.first().map_or(0, |edit| edit.0.start);
    if let Some(span) = program.statements.iter().filter_map(span_of).rfind(|span| span.start <= first_edit) {
        writer.edits.insert(0, (Span { end: span.start, ..span }, writer.printer.declarations.concat()));
    }
    for (span, new) in writer.edits {
        text.extend([&source[done..span.start as usize], &new]);
        done = span.end as usize;
    }
    text + &source[done..]
}

/// The place of a statement that may hold a call, or that of a loop's header.
fn span_of(statement: &Statement) -> Option<Span> {
    match statement {
        Statement::Definition(definition) => Some(definition.span),
        Statement::Assign(assign) => Some(assign.span),
        Statement::Loop(inner) => Some(inner.span),
        _ => None,
    }
}

/// Whether a call of `grad` has chosen the name of a tensor, and not the program.
fn is_named_by_call(graph: &Graph, tensor: &Tensor) -> bool {
    graph.gradients.iter().any(|call| call.span == tensor.span)
}

fn new_names(graph: &Graph) -> Vec<String> {
    let mut taken: FxHashSet<String> = graph.tensors.iter().map(|tensor| tensor.name.clone()).collect();
    taken.extend(graph.sizes.iter().map(|size| size.name.clone()));
    let name = |tensor: &Tensor| {
        let mut name = tensor.name.replace('.', "_");
        while (name != tensor.name || !is_named_by_call(graph, tensor)) && !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    graph.tensors.iter().map(name).collect()
}

impl Writer<'_> {
    /// `written` has the tensors whose definitions have been added before these statements.
    fn statements(&mut self, statements: &[Statement], mut written: FxHashSet<TensorId>) {
        for statement in statements {
            if let Statement::Loop(inner) = statement {
                self.statements(&inner.body, written.clone());
                continue;
            }
            let Some(span) = span_of(statement) else { continue };
            let mut done = 0;
            let mut calls: Vec<&Gradient> = self.graph.gradients.iter().collect();
            calls.retain(|call| span.start <= call.span.start && call.span.end <= span.end);
            calls.order_by(|call| call.span.start);
            for call in calls {
                // One that stands in another's loss goes with that.
                if call.span.start >= done && self.write_out(call, span, &mut written).is_some() {
                    done = call.span.end;
                }
            }
        }
    }

    fn write_out(&mut self, call: &Gradient, statement: Span, written: &mut FxHashSet<TensorId>) -> Option<()> {
        let first = &self.graph.tensors[call.results[0].0];
        let is_whole_statement = statement.start <= first.span.start && !is_named_by_call(self.graph, first);
        if !is_whole_statement && call.results.len() > 1 {
            return None;
        }
        let (mut names, mut defined) = (self.new_names.clone(), written.clone());
        for (tensor, name) in &call.scope {
            names[tensor.0] = name.to_string();
            defined.insert(*tensor);
        }
        for result in call.results.iter().filter(|_| is_whole_statement) {
            let name = self.graph.tensors[result.0].span;
            names[result.0] = self.source[name.start as usize..name.end as usize].into();
        }
        self.printer.rename(names);
        let mut needed = call.results.clone();
        needed.retain(|result| is_whole_statement || !defined.contains(result));
        let (mut seen, mut next): (FxHashSet<TensorId>, _) = (needed.iter().copied().collect(), 0);
        while let Some(&tensor) = needed.get(next) {
            next += 1;
            let stage = self.producers[tensor.0].map(|id| &self.graph.stages[id.0]);
            let read = stage.iter().flat_map(|stage| loads_of(&self.graph.exprs, stage)).map(|load| load.0);
            needed.extend(read.filter(|tensor| !defined.contains(tensor) && seen.insert(*tensor)));
        }
        needed.order_by(|tensor| (self.producers[tensor.0], *tensor));
        let mut lines = Vec::new();
        for &tensor in &needed {
            let line = match self.producers[tensor.0] {
                Some(stage) => self.printer.definition(&self.graph.stages[stage.0], tensor)?,
                None => self.printer.constant(tensor)?,
            };
            lines.push(if self.graph.tensors[tensor.0].is_output() { format!("output {line}") } else { line });
        }
        written.extend(needed);
        let line = self.source[..statement.start as usize].rsplit(['\n', '\r']).next().expect("a split has a piece");
        let separator = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        if is_whole_statement {
            self.edits.push((statement, lines.join(&separator)));
        } else {
            let before = Span { end: statement.start, ..statement };
            self.edits.push((before, lines.into_iter().map(|line| line + &separator).collect()));
            self.edits.push((call.span, self.printer.name(call.results[0]).into()));
        }
        Some(())
    }
}
