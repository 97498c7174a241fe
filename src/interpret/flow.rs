//! Takes the stages in order, and the body of a loop once for each pass.
//!
//! Each version of a variable is a tensor of its own. Where nothing reads the old version later, its bytes are moved to
//! the new one and not copied, so that a loop over single elements does not take quadratic time.

use std::borrow::Cow;

use super::formula::{Environment, Formula};
use super::{compute, for_each_point, position, ranges};
use crate::diagnostic::Result;
use crate::ir::{Atom, DType, FlowItem, Graph, Loop, Node, Scalar, Stage, StageId, TensorId, Update, Var};

pub struct Run<'a> {
    pub graph: &'a Graph,
    pub tensors: Vec<Cow<'a, [u8]>>,
    pub needed: Vec<bool>,
    /// For each tensor, the last stage that reads it. For one that is wanted in the end, it is past all stages.
    pub last_readers: Vec<Option<usize>>,
    /// For each stage, the tensors that can be dropped after it.
    pub dropped: Vec<Vec<TensorId>>,
    /// The counters of the loops that are running, with their values.
    pub counters: Vec<(Var, i64)>,
}

fn first_stage(items: &[FlowItem]) -> StageId {
    match &items[0] {
        FlowItem::Stage(id) => *id,
        FlowItem::Loop(_, body) => first_stage(body),
    }
}

impl<'a> Run<'a> {
    /// Gives false if it has ended early, because the stage of `condition` gave false.
    pub fn items(&mut self, items: &[FlowItem], condition: Option<TensorId>) -> Result<bool> {
        let graph = self.graph;
        for item in items {
            match item {
                FlowItem::Loop(id, body) => self.passes(&graph.flow.loops[id.0], body)?,
                FlowItem::Stage(id) => {
                    self.stage(*id)?;
                    let result = graph.stages[id.0].results[0].0;
                    if condition == Some(result) && self.tensors[result.0][0] == 0 {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    fn stage(&mut self, id: StageId) -> Result<()> {
        let stage = &self.graph.stages[id.0];
        if stage.results.iter().any(|(tensor, _)| self.needed[tensor.0]) {
            let results = compute(self.graph, stage, &self.tensors, &self.counters)?;
            stage.results.iter().zip(results).for_each(|((tensor, _), bytes)| self.tensors[tensor.0] = bytes.into());
            stage.update.iter().try_for_each(|update| self.replace_part(id, stage, update))?;
        }
        self.dropped[id.0].iter().for_each(|tensor| self.tensors[tensor.0] = Cow::default());
        Ok(())
    }

    /// The bytes of a version, which keeps them only if the stage `from` or a later one reads it.
    fn take_over(&mut self, version: TensorId, from: usize) -> Cow<'a, [u8]> {
        match self.last_readers[version.0] {
            Some(last) if last >= from => self.tensors[version.0].clone(),
            _ => std::mem::take(&mut self.tensors[version.0]),
        }
    }

    /// Makes the new version of a variable, from the old one and the part that `stage` has computed.
    fn replace_part(&mut self, id: StageId, stage: &Stage, update: &Update) -> Result<()> {
        let graph = self.graph;
        let (vars, mut point) = super::variables(stage, &self.counters);
        let (spatial, mut target) = (ranges(stage, 0..stage.axes.len()), Formula::new(graph, &vars, &[update.target]));
        let mut moves = Vec::new();
        for_each_point(&mut point, &spatial, &mut |point| {
            moves.push((position(point, &spatial), target.position(&Environment::stateless(&self.tensors, point))?));
            Ok(())
        })?;
        let (part, dtype) = (stage.results[0].0, graph.tensors[update.new.0].dtype);
        let mut new = self.take_over(update.old(&graph.exprs), id.0 + 1).into_owned();
        moves.into_iter().for_each(|(from, to)| Scalar::read(dtype, &self.tensors[part.0], from).write(&mut new, to));
        self.tensors[update.new.0] = new.into();
        Ok(())
    }

    fn passes(&mut self, written: &Loop, body: &[FlowItem]) -> Result<()> {
        let carried: Vec<_> = written.carried.iter().filter(|carried| self.needed[carried.current.0]).collect();
        if carried.is_empty() {
            return Ok(());
        }
        let count = written.count.evaluate(&mut |atom| match atom {
            Atom::Var(var) => self.counters.iter().find(|open| open.0.id == var.id).expect("its loop is open").1,
            Atom::Data(data, _) => {
                let Node::Load(count, _) = self.graph.exprs.node(*data) else { unreachable!("a count is a stage") };
                Scalar::read(DType::I32, &self.tensors[count.0], 0).as_i64()
            }
            Atom::Size(size) => size.value.get(),
            Atom::Compound(_) => unreachable!("an index evaluates its compounds itself"),
        });
        for carried in &carried {
            self.tensors[carried.current.0] = self.take_over(carried.initial, first_stage(body).0);
        }
        for pass in 0..count {
            self.counters.push((written.counter, pass));
            let is_complete = self.items(body, written.condition)?;
            self.counters.pop();
            if !is_complete {
                break;
            }
            carried.iter().for_each(|carried| self.tensors.swap(carried.current.0, carried.next.0));
        }
        carried.iter().for_each(|carried| self.tensors.swap(carried.current.0, carried.last.0));
        Ok(())
    }
}
