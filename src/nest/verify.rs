//! Checks a nest after each pass, in tests and debug builds.

use super::{Nest, Stmt, Unroll};
use crate::ir::{Atom, DType, Index, Node, Role, TensorId, Var};
use crate::schedule::MAX_LANES;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Scheduled,
    Between,
    Final,
}

pub fn verify(nest: &Nest, pass: &str, form: Form) {
    if cfg!(debug_assertions) {
        for list in [&nest.prepare, &nest.run] {
            let mut scope = Scope { nest, form, vars: Vec::new(), allocated: Vec::new(), in_lanes: false };
            if let Err(fault) = scope.list(list) {
                panic!("the pass {pass} broke the nest: {fault}\n{nest}");
            }
        }
    }
}

struct Scope<'a> {
    nest: &'a Nest,
    form: Form,
    vars: Vec<Var>,
    allocated: Vec<TensorId>,
    in_lanes: bool,
}

fn ensure(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

impl Scope<'_> {
    fn list(&mut self, list: &[Stmt]) -> Result<(), String> {
        let allocated = self.allocated.len();
        for stmt in list {
            self.own_parts(stmt)?;
            let (vars, in_lanes) = (self.vars.len(), self.in_lanes);
            match stmt {
                Stmt::Alloc(buffer) => self.allocated.push(*buffer),
                Stmt::Loop(for_loop) => {
                    self.vars.extend([for_loop.var].into_iter().chain(for_loop.lanes.map(|lanes| lanes.var)))
                }
                Stmt::Lanes(lane, _) => {
                    self.vars.push(*lane);
                    self.in_lanes = true;
                }
                _ => {}
            }
            self.list(stmt.body())?;
            self.vars.truncate(vars);
            self.in_lanes = in_lanes;
        }
        self.allocated.truncate(allocated);
        Ok(())
    }

    fn own_parts(&self, stmt: &Stmt) -> Result<(), String> {
        let (exprs, is_final) = (&self.nest.exprs, self.form == Form::Final);
        match stmt {
            Stmt::Alloc(_) | Stmt::Loop(_) | Stmt::Lanes(..) if is_final && self.in_lanes => {
                Err("a step holds more than statements".into())
            }
            Stmt::Lanes(..) | Stmt::Check(_) if self.form == Form::Scheduled => {
                Err("a statement of the final form".into())
            }
            Stmt::Lanes(lane, _) => {
                ensure((1..MAX_LANES).contains(&(lane.range.hi - lane.range.lo)), "a step's count of lanes")
            }
            Stmt::Loop(for_loop) => {
                ensure(!is_final || for_loop.lanes.is_none() && for_loop.unroll == Unroll::No, "a loop is still marked")
            }
            Stmt::Swap(both) => {
                let [a, b] = both.map(|buffer| &self.nest.buffers[buffer.0]);
                let are_alike = (a.dtype, &a.shape, &a.role) == (b.dtype, &b.shape, &b.role);
                ensure(are_alike && a.role == Role::Swapped && !self.in_lanes, "these buffers cannot be swapped")
            }
            Stmt::If(condition, _) => ensure(exprs.dtype(*condition) == DType::Bool, "a condition is no bool"),
            Stmt::Assign(assign) => assign
                .stores
                .iter()
                .try_for_each(|store| self.access(store.buffer, exprs.dtype(store.value), &store.subscripts)),
            _ => Ok(()),
        }?;
        let mut fault = Ok(());
        stmt.visit_indices(&mut |index| fault = fault.clone().and(self.index(index)));
        fault?;
        for id in stmt.direct_nodes(exprs) {
            exprs.node(id).indices().iter().try_for_each(|index| self.index(index))?;
            match exprs.node(id) {
                Node::Load(buffer, subscripts) => self.access(*buffer, exprs.dtype(id), subscripts)?,
                Node::State(_) | Node::Other(_) => return Err("a field stands for no buffer".into()),
                Node::Checked(..) => ensure(!is_final, "a check is still inside an expression")?,
                _ => {}
            }
        }
        Ok(())
    }

    fn index(&self, index: &Index) -> Result<(), String> {
        let is_free = |atom: &Atom| matches!(atom, Atom::Var(var) if self.vars.iter().all(|open| open.id != var.id));
        ensure(!index.any(&is_free), "a variable stands outside its loop")
    }

    fn access(&self, id: TensorId, dtype: DType, subscripts: &[Index]) -> Result<(), String> {
        let buffer = &self.nest.buffers[id.0];
        ensure(
            buffer.dtype == dtype && buffer.shape.len() == subscripts.len(),
            &format!("the dtype or rank of {}", buffer.name),
        )?;
        ensure(
            buffer.role != Role::Temporary || self.allocated.iter().rev().any(|&allocated| allocated == id),
            &format!("{} is not allocated", buffer.name),
        )
    }
}
