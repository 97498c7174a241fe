//! Variables: `var`, `state` and `:=`.
//!
//! A variable's name stands for its latest version (see `ir/flow.rs`), and an assignment only points the name at
//! another. The assignment of a part is a stage over that part, with an [`Update`]. With `U: f32[9]`:
//!
//! ```text
//! U[1:] := X if X > 0        U.set[i0 < 8] = X[i0] if X[i0] > 0 else U[i0 + 1]        to be put at U[i0 + 1]
//! ```
//!
//! At the top level each statement is finished by itself. In a `def`, they all join the pending stages of the statement
//! that calls it.

use std::rc::Rc;

use super::convert::Type;
use super::define::OpenIndex;
use super::stages::Purpose;
use super::value::{Elements, Evaluated, Operand, Provenance};
use super::{Checker, Context};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, ExprId, Exprs, FaultKind, Index, Node, Op, Role, TensorId, Update, Var};
use crate::syntax::ast::{Assign, Binding, Definition, Name};

/// An assignment, evaluated.
struct Part {
    vars: Vec<Var>,
    /// The old element at the place, with the checks of its subscripts.
    target: ExprId,
    value: ExprId,
    condition: Option<ExprId>,
    provenance: Provenance,
}

impl<'a> Checker<'a> {
    /// A name for the stage of a statement, which no other stage or tensor has.
    pub fn stage_name(&mut self, base: &str) -> Rc<str> {
        if !self.calls.is_empty() {
            return self.batch.local_name(base).into();
        }
        loop {
            let count = self.name_counts.entry(base.into()).or_default();
            *count += 1;
            let name = if *count == 1 { base.to_string() } else { format!("{base}_{count}") };
            if *count == 1 || !self.name_counts.contains_key(&name) {
                self.name_counts.entry(name.clone()).or_insert(1);
                return name.into();
            }
        }
    }

    /// Evaluates the expressions of a statement whose stage is called `name`.
    pub fn begin_statement<T>(&mut self, name: &Rc<str>, evaluate: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.calls.is_empty() {
            return self.until_floats_settle(name, evaluate);
        }
        if self.context.is_index_form || self.context.in_reducer {
            let error = self.error(Kind::Type, "a `def` with variables or loops is called in whole-tensor form".into());
            return Err(error.hint("give the call a definition of its own, without indices, and subscript its result"));
        }
        self.context.definition = self.batch.next_definition();
        evaluate(self)
    }

    /// Adds the stage of the statement that has been begun, and gives its tensor.
    pub fn end_statement(
        &mut self,
        name: &str,
        vars: Vec<Var>,
        value: ExprId,
        update: Option<Update>,
    ) -> Result<TensorId> {
        let (shape, dtype) = (vars.iter().map(|&var| self.extent_of(var)).collect(), self.graph.exprs.dtype(value));
        let tensor = self.add_tensor(name.into(), dtype, shape, Role::Temporary)?;
        self.add_pending_stage(Purpose::Defines(vec![tensor]), vars, vec![value], None)?;
        self.batch.set_update(update);
        if self.calls.is_empty() {
            self.finish_statement()?;
        }
        Ok(tensor)
    }

    /// `value` where the conditionals around the call of the present `def` pick that call, and elsewhere 0.
    pub fn where_picked(&mut self, value: ExprId) -> ExprId {
        let exprs = &mut self.graph.exprs;
        let (is_picked, unused) = (exprs.all(&self.picks), exprs.int(exprs.dtype(value), 0));
        exprs.select(is_picked, value, unused)
    }

    /// A `var` or a `state`.
    #[inline(never)]
    pub fn variable_definition(&mut self, definition: &'a Definition) -> Result<()> {
        let (name, outer) = (&definition.targets[0].name, self.context.definition);
        self.set_span(definition.span);
        let is_state = definition.binding == Binding::State;
        let stage = if self.flow.is_at_top() && self.calls.is_empty() {
            name.text.clone()
        } else {
            self.stage_name(&name.text)
        };
        let start = is_state.then(|| self.begin_state(name)).transpose()?;
        let side = self.begin_statement(&stage, |this| this.right_side(definition))?;
        let value = &side.values[0];
        let (vars, shape) = self.stage_domain(&side, value);
        let element = self.element(value);
        let (element, dtype) = (self.where_picked(element), value.concrete_dtype());
        let mut tensor = self.end_statement(&stage, vars, element, None)?;
        if let Some(start) = start {
            tensor = self.end_state(name, start, tensor)?;
        }
        let provenance = Provenance { wrap: value.provenance.wrap, ..Provenance::default() };
        self.bind(name, Operand { provenance, ..Operand::new(shape, dtype, Elements::Stored(tensor)) });
        self.context.definition = outer;
        Ok(())
    }

    /// Defines a name in the present `def`, or else for the program.
    pub fn bind(&mut self, name: &'a Name, operand: Operand) {
        if self.calls.is_empty() {
            return self.define_global(name, operand);
        }
        let value = Operand { name: Some(name.text.clone()), ..operand }.into();
        self.mention(name.span, &value);
        self.scope.locals.insert(name.text.clone(), value);
    }

    /// A variable of the present `def`, or else of the program.
    pub fn variable(&mut self, name: &str) -> Option<&mut Operand> {
        let found = match self.calls.is_empty() {
            true => &mut self.globals.get_mut(name)?.1,
            false => self.scope.locals.get_mut(name)?,
        };
        if let Evaluated::Operand(operand) = found { Some(operand) } else { None }
    }

    /// The latest version of a variable.
    pub fn version(&mut self, name: &str) -> Option<TensorId> {
        if let Elements::Stored(tensor) = self.variable(name)?.elements { Some(tensor) } else { None }
    }

    pub fn set_version(&mut self, name: &str, tensor: TensorId) {
        self.variable(name).expect("the names are resolved").elements = Elements::Stored(tensor);
    }

    /// A version that no stage defines, in the likeness of another.
    pub fn new_version(&mut self, name: &str, like: TensorId) -> Result<TensorId> {
        let (dtype, shape) = (self.graph.tensors[like.0].dtype, self.graph.tensors[like.0].shape.clone());
        self.add_tensor(name.into(), dtype, shape, Role::Version)
    }

    #[inline(never)]
    pub fn assignment(&mut self, assign: &'a Assign) -> Result<()> {
        let (name, outer) = (&*assign.name.text, self.context.definition);
        self.set_span(assign.span);
        let stage = self.stage_name(&format!("{name}.set"));
        let part = self.begin_statement(&stage, |this| this.part(assign))?;
        self.set_span(assign.span);
        let old = self.version(name).expect("the names are resolved");
        let shape = &self.graph.tensors[old.0].shape;
        let place = self.graph.exprs.node(part.target).indices();
        let is_whole = place.len() == part.vars.len()
            && (place.iter().zip(&part.vars).zip(shape)).all(|((at, &var), extent)| {
                at.as_var().is_some_and(|at| at.id == var.id) && self.extent_of(var) == *extent
            });
        let is_empty = self.graph.tensors[old.0].is_always_empty();
        let variable = self.variable(name).expect("the names are resolved").clone();
        let assigned = Operand { provenance: part.provenance, ..variable.clone() };
        let wrap = if is_whole && part.condition.is_none() {
            part.provenance.wrap
        } else {
            self.inherited_wrap(&[&variable, &assigned])
        };
        let (value, target, condition) = self.conditional_value(&part);
        let value = self.where_picked(value);
        let new = if is_whole && (part.condition.is_none() || part.vars.is_empty()) {
            let new = self.end_statement(&stage, part.vars, value, None)?;
            self.gradients.assignments.insert(new, assign.span);
            new
        } else {
            let new = self.new_version(name, old)?;
            self.end_statement(&stage, part.vars, value, Some(Update { target, condition, new }))?;
            // With no element to fall back on, a place cannot be kept in range.
            if is_empty && part.condition.is_some() { old } else { new }
        };
        self.set_version(name, new);
        self.variable(name).expect("the names are resolved").provenance.wrap = wrap;
        self.context.definition = outer;
        Ok(())
    }

    /// Evaluates both sides of an assignment, and its condition.
    fn part(&mut self, assign: &'a Assign) -> Result<Part> {
        let variable = self.look_up(&assign.name.text, assign.name.span)?;
        let (variable, outer) = (self.operand(variable)?, self.context);
        let opened = self.open_new_indices(assign)?;
        let has_indices = !opened.is_empty();
        if has_indices {
            self.context = Context { is_index_form: true, is_indexed_definition: true, ..outer };
        }
        let left = self.assigned_part(&variable, assign, &opened)?;
        let mut condition = None;
        if let Some(written) = &assign.condition {
            let holds = self.evaluate_operand(written)?;
            self.require_bool(&holds, "if")?;
            condition = Some(self.fitted(&holds, &left, DType::Bool)?);
        }
        let picks = self.picks.len();
        self.picks.extend(condition.filter(|&holds| self.is_uniform(holds)));
        let right = self.evaluate_operand(&assign.value)?;
        self.picks.truncate(picks);
        if Type::of(&variable).join(Type::of(&right)).dtype != variable.dtype {
            let (what, dtype) = (right.describe(), variable.dtype.name());
            let error = self.error(Kind::Type, format!("{what} cannot be assigned to {}", variable.describe()));
            return Err(error.hint(format!("cast it with `{dtype}(...)`, or start the variable from a wider dtype")));
        }
        let value = self.fitted(&right, &left, variable.dtype)?;
        self.context = outer;
        let vars = if has_indices { self.close_indices(opened)? } else { self.position_vars(&left.shape) };
        let provenance = if right.dtype == variable.dtype { right.provenance } else { Provenance::default() };
        Ok(Part { vars, target: self.element(&left), value, condition, provenance })
    }

    /// Whether a condition in whole-tensor form is the same for all elements.
    pub fn is_uniform(&self, condition: ExprId) -> bool {
        !self.context.is_index_form && self.positions.values().all(|&var| !self.graph.exprs.uses(condition, var))
    }

    /// Opens the indices that stand alone on the left side and are not defined yet.
    fn open_new_indices(&mut self, assign: &'a Assign) -> Result<Vec<OpenIndex>> {
        let mut opened = Vec::new();
        for (name, extent) in assign.items.iter().filter_map(|item| item.as_index()) {
            if extent.is_some() || self.find(&name.text).is_none() {
                opened.push(self.open_index(&name, extent)?);
            }
        }
        Ok(opened)
    }

    /// The element of `operand`, as `dtype`, for each element of the `left` side.
    fn fitted(&mut self, operand: &Operand, left: &Operand, dtype: DType) -> Result<ExprId> {
        if self.context.is_index_form {
            self.require_element(operand)?;
        }
        if self.broadcast_shapes(&[left, operand]).ok().as_ref() != Some(&left.shape) {
            let message =
                format!("{} does not broadcast to the left side, whose shape is {:?}", operand.describe(), left.shape);
            return Err(self
                .error(Kind::Shape, message)
                .hint("shapes are aligned at their ends, and only an extent of 1 can grow"));
        }
        self.broadcast(operand, dtype, &left.shape)
    }

    /// The result, the target and the condition of an assignment's stage. Under a condition the stage is defined at all
    /// its points, so its place is kept in range, and the checks of that place move to the value.
    fn conditional_value(&mut self, part: &Part) -> (ExprId, ExprId, ExprId) {
        let exprs = &mut self.graph.exprs;
        let condition = match part.condition {
            None if self.picks.is_empty() => return (part.value, part.target, exprs.bool(true)),
            written => written.unwrap_or(exprs.bool(true)),
        };
        let condition = exprs.all(&[&self.picks[..], &[condition]].concat());
        let (target, mut checks) = (without_checks(exprs, part.target), Vec::new());
        exprs.node(part.target).visit_operands(&mut |subscript| checks.push(subscript));
        checks.retain(|&subscript| exprs.may_fault(subscript));
        let after_checks =
            |exprs: &mut Exprs, value| checks.iter().fold(value, |value, &check| exprs.after_check(check, value));

        // An index whose written extent is too long brings several points to the last place, and they must agree.
        let mut folded: Vec<(Var, Index)> = Vec::new();
        for (&var, at) in part.vars.iter().flat_map(|var| exprs.node(target).indices().iter().map(move |at| (var, at)))
        {
            if at.linear_in(var).is_none() {
                let before =
                    folded.iter().position(|(known, _)| *known == var).map(|position| folded.remove(position).1);
                folded.push((var, before.map_or(at.clone(), |before| before.minimum(at))));
            }
        }
        if folded.is_empty() {
            let value = after_checks(exprs, part.value);
            return (exprs.select(condition, value, target), target, condition);
        }
        let value = exprs.select(condition, part.value, target);
        let [value, target] = exprs.substitute(&[value, target], &folded)[..] else {
            unreachable!("each root gives one")
        };
        let checked = after_checks(exprs, value);
        (exprs.select(condition, checked, value), target, exprs.bool(true))
    }
}

/// An expression that has the value of `root` wherever its checks pass, and that cannot fail.
fn without_checks(exprs: &mut Exprs, root: ExprId) -> ExprId {
    let replace = &mut |exprs: &mut Exprs, _, id| {
        let Node::Checked(value, fault) = *exprs.node(id) else { return id };
        let FaultKind::Subscript { extent, .. } = exprs.faults[fault.0 as usize].kind.clone() else {
            let [zero, one] = [0, 1].map(|number| exprs.int(exprs.dtype(value), number));
            let is_zero = exprs.apply(Op::Eq, &[value, zero]);
            return exprs.select(is_zero, one, value);
        };
        let clamped = exprs.to_index(value).clamped(&extent);
        exprs.index(clamped)
    };
    exprs.rewrite(&[root], replace)[0]
}
