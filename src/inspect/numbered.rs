//! Numbers the loops, conditions and statements of a nest, in the order in which they are printed.
//!
//! All reports use these ids. That is how the page can highlight, in the nest that it has drawn, the statement that a
//! trace event or an instruction belongs to.

use rustc_hash::FxHashMap;

use crate::ir::{ExprId, Graph, StageId, TensorId};
use crate::nest::{Assign, ForLoop, Nest, Purpose, Stmt};

pub enum NumberedStmt<'a> {
    Alloc(TensorId),
    Loop(NumberedLoop<'a>),
    If(u32, ExprId, Vec<NumberedStmt<'a>>),
    Assign(Statement<'a>),
    Swap(u32, [TensorId; 2]),
}

pub struct NumberedLoop<'a> {
    pub id: u32,
    pub header: &'a ForLoop,
    pub body: Vec<NumberedStmt<'a>>,
    /// All the statements inside it, at any depth.
    pub statements: Vec<Statement<'a>>,
}

#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub id: u32,
    pub assign: &'a Assign,
    pub stage: StageId,
    /// Whether `assign.place` says which element of its stage it works on. For a copy or a merge it does not.
    pub knows_element: bool,
}

pub struct NumberedNest<'a> {
    pub prepare: Vec<NumberedStmt<'a>>,
    pub run: Vec<NumberedStmt<'a>>,
    /// All the statements of `prepare` and `run`, at any depth.
    pub statements: Vec<Statement<'a>>,
    /// For each buffer, whether any statement stores to it, or its tensor lives in another.
    pub is_stored: Vec<bool>,
}

struct Numbering<'a> {
    graph: &'a Graph,
    stages: FxHashMap<&'a str, StageId>,
    statements: Vec<Statement<'a>>,
    count: u32,
}

impl<'a> NumberedNest<'a> {
    pub fn new(graph: &'a Graph, nest: &'a Nest) -> Self {
        let stages = graph.stages.iter().enumerate().map(|(id, stage)| (&*stage.name, StageId(id))).collect();
        let mut numbering = Numbering { graph, stages, statements: Vec::new(), count: 0 };
        let (prepare, run) = (numbering.items(&nest.prepare), numbering.items(&nest.run));
        let mut is_stored = vec![false; nest.buffers.len()];
        for store in numbering.statements.iter().flat_map(|statement| &statement.assign.stores) {
            is_stored[store.buffer.0] = true;
        }
        nest.homes.iter().enumerate().for_each(|(tensor, home)| is_stored[tensor] |= home.0 != tensor);
        NumberedNest { prepare, run, statements: numbering.statements, is_stored }
    }

    /// Whether a stage's elements are computed where they are read, and never stored.
    pub fn is_inlined(&self, graph: &Graph, stage: StageId) -> bool {
        let stage = &graph.stages[stage.0];
        stage.axes.iter().all(|axis| axis.extent.value() > 0)
            && !stage.results.iter().any(|(tensor, _)| self.is_stored[tensor.0])
    }
}

impl<'a> Numbering<'a> {
    fn items(&mut self, body: &'a [Stmt]) -> Vec<NumberedStmt<'a>> {
        body.iter().map(|stmt| self.item(stmt)).collect()
    }

    fn item(&mut self, stmt: &'a Stmt) -> NumberedStmt<'a> {
        let id = self.count;
        self.count += 1;
        match stmt {
            Stmt::Alloc(buffer) => NumberedStmt::Alloc(*buffer),
            Stmt::Swap(buffers) => NumberedStmt::Swap(id, *buffers),
            Stmt::If(condition, body) => NumberedStmt::If(id, *condition, self.items(body)),
            Stmt::Loop(header) => {
                let first = self.statements.len();
                let body = self.items(&header.body);
                NumberedStmt::Loop(NumberedLoop { id, header, body, statements: self.statements[first..].to_vec() })
            }
            Stmt::Assign(assign) => {
                let stage = self.stages[&*assign.stage];
                let is_copy_or_merge = matches!(assign.purpose, Purpose::Copy | Purpose::Merge);
                let knows_element = !is_copy_or_merge && assign.place.len() >= self.graph.stages[stage.0].axes.len();
                let statement = Statement { id, assign, stage, knows_element };
                self.statements.push(statement);
                NumberedStmt::Assign(statement)
            }
            Stmt::Lanes(..) | Stmt::Check(_) => unreachable!("only the final form has these"),
        }
    }
}
