//! A nest with its loops, conditions and statements numbered, so that what is drawn and what is run can name each other.

use rustc_hash::FxHashMap;

use crate::ir::{ExprId, Graph, StageId, TensorId};
use crate::nest::{Assign, ForLoop, Nest, Purpose, Stmt};

pub enum Item<'a> {
    Alloc(TensorId),
    Loop(PlannedLoop<'a>),
    If(u32, ExprId, Vec<Item<'a>>),
    Assign(Statement<'a>),
}

pub struct PlannedLoop<'a> {
    pub id: u32,
    pub header: &'a ForLoop,
    pub body: Vec<Item<'a>>,
    /// All those inside it, at any depth.
    pub statements: Vec<Statement<'a>>,
}

#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub id: u32,
    pub assign: &'a Assign,
    pub stage: StageId,
    /// Whether it works on one known element of its stage, and does not just move or merge what it finds.
    pub is_placed: bool,
}

pub struct Plan<'a> {
    pub prepare: Vec<Item<'a>>,
    pub run: Vec<Item<'a>>,
    /// All those of both, at any depth.
    pub statements: Vec<Statement<'a>>,
    /// For each buffer, whether any statement stores to it.
    pub is_stored: Vec<bool>,
}

struct Planner<'a> {
    graph: &'a Graph,
    stages: FxHashMap<&'a str, StageId>,
    statements: Vec<Statement<'a>>,
    count: u32,
}

impl<'a> Plan<'a> {
    pub fn new(graph: &'a Graph, nest: &'a Nest) -> Self {
        let stages = graph.stages.iter().enumerate().map(|(id, stage)| (&*stage.name, StageId(id))).collect();
        let mut planner = Planner { graph, stages, statements: Vec::new(), count: 0 };
        let (prepare, run) = (planner.items(&nest.prepare), planner.items(&nest.run));
        let mut is_stored = vec![false; nest.buffers.len()];
        for store in planner.statements.iter().flat_map(|statement| &statement.assign.stores) {
            is_stored[store.buffer.0] = true;
        }
        Plan { prepare, run, statements: planner.statements, is_stored }
    }

    /// Whether a stage's elements are worked out where they are read.
    pub fn is_inlined(&self, graph: &Graph, stage: StageId) -> bool {
        let stage = &graph.stages[stage.0];
        stage.axes.iter().all(|axis| axis.extent > 0)
            && !stage.results.iter().any(|(tensor, _)| self.is_stored[tensor.0])
    }
}

impl<'a> Planner<'a> {
    fn items(&mut self, body: &'a [Stmt]) -> Vec<Item<'a>> {
        body.iter().map(|stmt| self.item(stmt)).collect()
    }

    fn item(&mut self, stmt: &'a Stmt) -> Item<'a> {
        let id = self.count;
        self.count += 1;
        match stmt {
            Stmt::Alloc(buffer) => Item::Alloc(*buffer),
            Stmt::If(condition, body) => Item::If(id, *condition, self.items(body)),
            Stmt::Loop(header) => {
                let first = self.statements.len();
                let body = self.items(&header.body);
                Item::Loop(PlannedLoop { id, header, body, statements: self.statements[first..].to_vec() })
            }
            Stmt::Assign(assign) => {
                let stage = self.stages[&*assign.stage];
                let moves = matches!(assign.purpose, Purpose::Copy | Purpose::Merge);
                let is_placed = !moves && assign.place.len() >= self.graph.stages[stage.0].axes.len();
                let statement = Statement { id, assign, stage, is_placed };
                self.statements.push(statement);
                Item::Assign(statement)
            }
            Stmt::Lanes(..) | Stmt::Check(_) => unreachable!("only the final form has these"),
        }
    }
}
