//! `for` loops, and the statements of a body.
//!
//! A body is checked once, with its counter as a variable of index arithmetic. Before that, each outer variable that it
//! assigns gets a version for its value at the start of a pass, and afterwards one for its value after the last.
//!
//! A `state` is made of the same parts. `state S = X` works like this, where `S.started` is kept between runs too:
//!
//! ```text
//! for once < (0 if S.started else 1) { S := X }
//! S.started := true
//! ```

use std::rc::Rc;

use super::value::{Operand, Provenance};
use super::{Checker, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{Atom, Carried, DType, ExprId, Index, Loop, LoopId, MAX_LOOP_DEPTH, Op, Range, Role, TensorId, Var};
use crate::support::sorting::Order;
use crate::syntax::ast::{self, Binding, Name, Statement};

/// Where the checker is among the program's loops.
#[derive(Default)]
pub struct Position<'a> {
    /// The innermost loop around the statement.
    pub within: Option<LoopId>,
    /// The states so far, each with the tensor that is kept.
    states: Vec<(&'a str, TensorId)>,
}

impl Position<'_> {
    pub fn is_at_top(&self) -> bool {
        self.within.is_none()
    }
}

/// Adds the names that are assigned anywhere in `body`.
fn add_assigned<'a>(body: &'a [Statement], names: &mut Vec<&'a str>) {
    for statement in body {
        match statement {
            Statement::Assign(assign) => names.push(&assign.name.text),
            Statement::Loop(inner) => add_assigned(&inner.body, names),
            _ => {}
        }
    }
}

impl<'a> Checker<'a> {
    /// A statement in the body of a loop or a `def`, or one of the same kinds at the top level.
    pub fn inner_statement(&mut self, statement: &'a Statement) -> Result<()> {
        match statement {
            Statement::Definition(definition) => match definition.binding {
                Binding::Variable | Binding::State => self.variable_definition(definition),
                _ if self.calls.is_empty() => self.top_definition(definition, &Default::default()),
                _ => self.local_definition(definition),
            },
            Statement::Assign(assign) => self.assignment(assign),
            Statement::Loop(written) => self.for_loop(written),
            _ => unreachable!("the parser lets no other statement into a body"),
        }
    }

    /// The loops around the statement, innermost first.
    pub fn open_loops(&self, within: Option<LoopId>) -> impl Iterator<Item = &Loop> {
        self.graph.flow.around(within).map(|id| &self.graph.flow.loops[id.0])
    }

    /// Whether the loops around a place are sure to bring their counters through their whole ranges.
    pub fn runs_every_pass(&self, within: Option<LoopId>) -> bool {
        let is_sure = |open: &Loop| open.starts_state || open.always_runs() && open.count.is_of_sizes();
        self.open_loops(within).all(is_sure)
    }

    fn open_loop(&mut self, counter: Var, count: Index, starts_state: bool) -> LoopId {
        let (parent, span, loops) = (self.flow.within, self.current_span(), &mut self.graph.flow.loops);
        loops.push(Loop { parent, counter, count, condition: None, carried: Vec::new(), starts_state, span });
        *self.flow.within.insert(LoopId(loops.len() - 1))
    }

    #[inline(never)]
    fn for_loop(&mut self, written: &'a ast::Loop) -> Result<()> {
        let outer = self.context.definition;
        let (id, names) = self.enter_loop(written)?;
        written.body.iter().try_for_each(|statement| self.inner_statement(statement))?;
        self.context.definition = outer;
        self.leave_loop(written, id, names)
    }

    /// Does all that comes before the body. Gives the loop, and the names of the variables that it carries.
    #[inline(never)]
    fn enter_loop(&mut self, written: &'a ast::Loop) -> Result<(LoopId, Vec<&'a str>)> {
        let name = &written.counter;
        self.set_span(written.span);
        if self.open_loops(self.flow.within).count() == MAX_LOOP_DEPTH {
            return Err(self.error(Kind::Limit, format!("loops nest more than {MAX_LOOP_DEPTH} deep")));
        }
        let (count, is_of_indices) = self.count_of_passes(written)?;
        let most = if count.is_of_sizes() { count.clone() } else { count.upper_bound().into() }.maximum(&0.into());
        let (extent, span, source) = (Some(most), name.span, written.count.span);
        let counter = self.new_var(&name.text, VarInfo { extent, is_inferred: false, is_named: true, span, source });
        self.set_span(written.span);
        let id = self.open_loop(counter, count, false);

        let mut names = Vec::new();
        add_assigned(&written.body, &mut names);
        self.charge_work(names.len())?;
        names.order_distinct();
        names.retain(|name| self.version(name).is_some());
        for name in &names {
            let initial = self.version(name).expect("it is a variable");
            let current = self.new_version(name, initial)?;
            self.graph.flow.loops[id.0].carried.push(Carried { initial, current, next: current, last: initial });
            self.set_version(name, current);
        }
        let element = self.graph.exprs.index(counter.into());
        let provenance = Provenance { is_of_indices, ..Provenance::default() };
        self.bind(name, Operand { index: Some(counter), provenance, ..self.formula(Vec::new(), element) });

        if let Some(condition) = &written.condition {
            // Until its own stage is there, this says that the loop may end early.
            self.graph.flow.loops[id.0].condition = Some(TensorId(0));
            let stage = self.stage_name(&format!("{}.while", name.text));
            let holds = self.begin_statement(&stage, |this| {
                let holds = this.evaluate_operand(condition)?;
                this.require_bool(&holds, "while")?;
                this.require_single(&holds, "`while` takes one bool", "reduce it with `any(...)` or `all(...)`")?;
                Ok(this.element(&holds))
            })?;
            let holds = self.where_picked(holds);
            self.graph.flow.loops[id.0].condition = Some(self.end_statement(&stage, Vec::new(), holds, None)?);
        }
        Ok((id, names))
    }

    fn require_single(&self, operand: &Operand, rule: &str, hint: &str) -> Result<()> {
        match operand.rank() {
            0 => Ok(()),
            _ => Err(self.error(Kind::Shape, format!("{rule}, not {}", operand.describe())).hint(hint)),
        }
    }

    /// The count of a loop, and whether it is made only of indices and weak values. One that is no index arithmetic
    /// gets a stage, so that it is worked out once.
    fn count_of_passes(&mut self, written: &'a ast::Loop) -> Result<(Index, bool)> {
        let base = format!("{}.count", written.counter.text);
        let stage: Rc<str> = self.stage_name(&base);
        let (count, is_of_indices) = self.begin_statement(&stage, |this| {
            let count = this.evaluate_operand(&written.count)?;
            if !count.dtype.is_integer() {
                return Err(this
                    .mismatch("an integer as the count of a loop", &count.into())
                    .hint("`//` divides integers"));
            }
            this.require_single(&count, "a loop's count is one integer", "the length of `X` is `X.shape[0]`")?;
            this.note_exact_use(&count, "used as a count");
            if let Some(number) = count.as_number() {
                let passes = this.extent(number.as_i64().max(0).into())?;
                return Ok((this.graph.exprs.index(passes), true));
            }
            Ok((this.element(&count), count.is_weak || count.provenance.is_of_indices))
        })?;
        let count = self.where_picked(count);
        if let Some(index) = self.graph.exprs.as_index(count).filter(|index| !index.has_data()) {
            if self.calls.is_empty() {
                self.finish_statement()?;
            }
            return Ok((index, is_of_indices));
        }
        let exprs = &mut self.graph.exprs;
        let most = exprs.range(count).hi.clamp(0, i32::MAX.into());
        let mut count = exprs.cast(count, exprs.dtype(count).promote(DType::I32));
        for (op, edge) in [(Op::Maximum, 0), (Op::Minimum, i32::MAX.into())] {
            let edge = exprs.int(exprs.dtype(count), edge);
            if op == Op::Maximum || exprs.dtype(count) == DType::I64 {
                count = exprs.apply(op, &[count, edge]);
            }
        }
        let count = exprs.cast(count, DType::I32);
        Ok((self.stored_count(&stage, count, most)?, is_of_indices))
    }

    fn stored_count(&mut self, stage: &str, count: ExprId, most: i64) -> Result<Index> {
        let tensor = self.end_statement(stage, Vec::new(), count, None)?;
        Ok(Atom::Data(self.graph.exprs.load(tensor, DType::I32, Vec::new()), Range::new(0, most)).into())
    }

    #[inline(never)]
    fn leave_loop(&mut self, written: &'a ast::Loop, id: LoopId, names: Vec<&str>) -> Result<()> {
        self.set_span(written.span);
        let left = &mut self.graph.flow.loops[id.0];
        let (mut all, never_runs) = (std::mem::take(&mut left.carried), left.count.upper_bound() <= 0);
        self.flow.within = left.parent;
        for (name, carried) in names.into_iter().zip(&mut all) {
            carried.next = self.version(name).expect("it is a variable");
            if !never_runs {
                carried.last = self.new_version(name, carried.initial)?;
            }
            self.set_version(name, carried.last);
        }
        self.graph.flow.loops[id.0].carried = if never_runs { Vec::new() } else { all };
        let defined = written.body.iter().flat_map(|statement| match statement {
            Statement::Definition(definition) => &definition.targets[..],
            _ => &[],
        });
        for name in defined.map(|target| &target.name).chain([&written.counter]) {
            match self.calls.is_empty() {
                true => _ = self.globals.remove(&*name.text),
                false => _ = self.scope.locals.remove(&name.text),
            }
        }
        Ok(())
    }

    /// Opens the loop in which the first value of a state is worked out.
    pub fn begin_state(&mut self, name: &Name) -> Result<LoopId> {
        let [flag_name, count_name] =
            ["started", "count"].map(|suffix| self.stage_name(&format!("{}.{suffix}", name.text)));
        let flag = self.add_tensor(flag_name.to_string(), DType::Bool, Vec::new(), Role::State { is_flag: true })?;
        let exprs = &mut self.graph.exprs;
        let (has_started, yes) = (exprs.load(flag, DType::Bool, Vec::new()), exprs.bool(true));
        let is_first = exprs.not(has_started);
        let count = exprs.cast(is_first, DType::I32);
        let count = self.stored_count(&count_name, count, 1)?;
        let set = self.end_statement(&format!("{flag_name}.set"), Vec::new(), yes, None)?;
        self.graph.flow.states.push((flag, set));
        let counter = self.unnamed_var(&1.into());
        Ok(self.open_loop(counter, count, true))
    }

    /// Closes that loop, whose stage has made `first`. Gives the version that the rest of the run starts from.
    pub fn end_state(&mut self, name: &'a Name, id: LoopId, first: TensorId) -> Result<TensorId> {
        self.flow.within = None;
        self.set_span(name.span);
        let (dtype, shape) = (self.graph.tensors[first.0].dtype, self.graph.tensors[first.0].shape.clone());
        let kept = self.add_tensor(name.text.to_string(), dtype, shape, Role::State { is_flag: false })?;
        let [current, last] = [self.new_version(&name.text, first)?, self.new_version(&name.text, first)?];
        self.graph.flow.loops[id.0].carried.push(Carried { initial: kept, current, next: first, last });
        self.flow.states.push((&name.text, kept));
        Ok(last)
    }

    /// Notes which version of each state the run ends with.
    pub fn end_states(&mut self) {
        for (name, kept) in std::mem::take(&mut self.flow.states) {
            let last = self.version(name).expect("a state is a variable");
            self.graph.flow.states.push((kept, last));
        }
    }
}
