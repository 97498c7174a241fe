//! Definitions, at the top level and inside a `def`, and the opening and closing of indices.
//!
//! A top-level definition becomes a stage, unless it only names weak numbers. A local of a `def` becomes a stage only
//! if that is needed or useful, and is otherwise substituted where it is used. Given
//! `def f(x) { k = 2; t = x * k; result t * t }`, the statement `output Y = f(A)` has the stages `Y.t` and `Y`, and
//! none for `k`.

use std::rc::Rc;

use super::declare::Shapes;
use super::stages::Purpose;
use super::value::{Elements, Evaluated, Operand, Provenance};
use super::{Checker, Context, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{ExprId, Extent, Node, Op, Role, TensorId, Var};
use crate::syntax::ast::{Binder, Definition, Expr, ExprKind, Name};

/// An index that is in scope.
pub struct OpenIndex {
    pub var: Var,
    name: Rc<str>,
    /// The local of the same name, which is restored when the index is closed.
    shadowed: Option<Evaluated>,
}

/// The right side of a definition.
pub struct RightSide {
    /// One for each name. In index form they are single elements.
    pub values: Vec<Operand>,
    indices: Option<Vec<Var>>,
    /// Whether one stage can define them all.
    share_a_stage: bool,
}

impl RightSide {
    /// For each stage, the positions of the values that it defines.
    fn groups(&self) -> Vec<std::ops::Range<usize>> {
        let length = if self.share_a_stage { self.values.len() } else { 1 };
        (0..self.values.len()).step_by(length).map(|start| start..start + length).collect()
    }

    /// Whether these values are weak numbers, for which a name needs no stage.
    fn is_known(&self, group: &std::ops::Range<usize>) -> bool {
        self.indices.is_none() && self.values[group.clone()].iter().all(Operand::is_literal)
    }
}

impl<'a> Checker<'a> {
    #[inline(never)]
    pub fn open_indices(&mut self, binders: &'a [Binder]) -> Result<Vec<OpenIndex>> {
        binders.iter().map(|binder| self.open_index(&binder.name, binder.extent.as_ref())).collect()
    }

    pub fn open_index(&mut self, name: &Name, written: Option<&'a Expr>) -> Result<OpenIndex> {
        let extent =
            written.map(|bound| self.evaluate_size(bound).and_then(|extent| self.extent(extent))).transpose()?;

        let (span, source) = (name.span, written.map_or(name.span, |bound| bound.span));
        let var =
            self.new_var(&name.text, VarInfo { is_inferred: extent.is_none(), extent, is_named: true, span, source });
        self.open_vars.push(var);
        self.set_span(span);
        let element = self.graph.exprs.index(var.into());
        let provenance = Provenance { is_of_indices: true, ..Provenance::default() };
        let (index, shown) = (Some(var), Some(name.text.clone()));
        let value = Operand { index, name: shown, provenance, ..self.formula(Vec::new(), element) }.into();
        self.mention(span, &value);
        let shadowed = self.scope.locals.insert(name.text.clone(), value);
        Ok(OpenIndex { var, name: name.text.clone(), shadowed })
    }

    /// Takes the indices out of scope, and returns them with their final ranges.
    #[inline(never)]
    pub fn close_indices(&mut self, opened: Vec<OpenIndex>) -> Result<Vec<Var>> {
        self.open_vars.truncate(self.open_vars.len() - opened.len());
        let mut vars = Vec::new();
        for OpenIndex { var, name, shadowed } in opened {
            let VarInfo { extent, span, .. } = self.var_info[var.id as usize].clone();
            let Some(extent) = extent else {
                self.set_span(span);
                return Err(self
                    .error(Kind::Shape, format!("the index `{name}` has no extent: it subscripts no dimension alone"))
                    .hint(format!("write its bound, as in `{name} < N`")));
            };
            vars.push(self.graph.exprs.with_extent(var, &extent));
            match shadowed {
                Some(shadowed) => self.scope.locals.insert(name, shadowed),
                None => self.scope.locals.remove(&name),
            };
        }
        Ok(vars)
    }

    /// The extent of a variable that is no longer open.
    pub fn extent_of(&self, var: Var) -> Extent {
        self.var_info[var.id as usize].extent.clone().expect("an index has its extent once it is closed")
    }

    /// A variable that is no longer open, with the range that its extent gives it.
    pub fn settled(&self, var: Var) -> Var {
        var.within(0, self.extent_of(var).upper_bound().min(i32::MAX.into()))
    }

    /// Opens the indices of the first name. Any of the names may carry a bound.
    #[inline(never)]
    fn open_targets(&mut self, definition: &'a Definition) -> Result<Vec<OpenIndex>> {
        let lists: Vec<&[Binder]> = definition.targets.iter().filter_map(|target| target.indices.as_deref()).collect();
        let mut opened = Vec::new();
        for (axis, binder) in lists.first().copied().unwrap_or_default().iter().enumerate() {
            let mut bounded = lists.iter().map(|list| &list[axis]).filter(|binder| binder.extent.is_some());
            let index = self.open_index(&binder.name, bounded.next().and_then(|first| first.extent.as_ref()))?;
            for bound in bounded.flat_map(|binder| &binder.extent) {
                let other = self.evaluate_size(bound)?;
                let (first, other) = (self.extent_of(index.var), self.extent(other)?);
                if first != other {
                    let message =
                        format!("the index `{}` has extent {other} here, but {first} before", binder.name.text);
                    return Err(self.error(Kind::Shape, message));
                }
            }
            opened.push(index);
        }
        Ok(opened)
    }

    pub fn right_side(&mut self, definition: &'a Definition) -> Result<RightSide> {
        let (outer, opened) = (self.context, self.open_targets(definition)?);
        if definition.targets[0].indices.is_some() {
            self.context = Context { is_index_form: true, is_indexed_definition: true, ..outer };
        }
        let value = self.evaluate(&definition.value)?;
        self.context = outer;
        self.match_targets(definition, value, opened)
    }

    /// Checks that `value` has one result for each name on the left, and closes the indices.
    #[inline(never)]
    fn match_targets(
        &mut self,
        definition: &Definition,
        value: Evaluated,
        opened: Vec<OpenIndex>,
    ) -> Result<RightSide> {
        let are_results = matches!(value, Evaluated::Results(_));
        let values = match value {
            Evaluated::Results(_) | Evaluated::Pieces(_) => self.operands(value)?,
            _ => vec![self.operand(value)?],
        };
        if values.len() != definition.targets.len() {
            let (names, results) = (definition.targets.len(), values.len());
            let message = format!("the count of names is {names}, but the count of results is {results}");
            let hint = "give each result a name, as in `values, positions = topk(X, 3)`";
            return Err(self.error(Kind::Shape, message).hint(hint));
        }
        let has_indices = definition.targets[0].indices.is_some();
        if has_indices {
            values.iter().try_for_each(|value| self.require_element(value))?;
        }
        let indices = Some(self.close_indices(opened)?).filter(|_| has_indices);
        let are_alike = values.iter().all(|value| value.shape == values[0].shape && !value.is_literal());
        self.set_span(definition.span);
        Ok(RightSide { share_a_stage: has_indices || are_results && are_alike, values, indices })
    }

    /// The variables of the stage that defines `value`, and the shape of its tensor.
    pub fn stage_domain(&mut self, side: &RightSide, value: &Operand) -> (Vec<Var>, Vec<Extent>) {
        let vars = side.indices.clone().unwrap_or_else(|| self.position_vars(&value.shape));
        let shape = vars.iter().map(|&var| self.extent_of(var)).collect();
        (vars, shape)
    }

    pub fn top_definition(&mut self, definition: &'a Definition, shapes: &Shapes) -> Result<()> {
        let is_in_loop = !self.flow.is_at_top();
        let mut names: Vec<Name> = definition.targets.iter().map(|target| target.name.clone()).collect();
        for name in names.iter_mut().filter(|_| is_in_loop) {
            name.text = self.stage_name(&name.text);
        }
        let side = self.until_floats_settle(&names[0].text, |this| this.right_side(definition))?;
        let mut values = side.values.clone();
        for group in side.groups().into_iter().filter(|group| definition.is_output() || !side.is_known(group)) {
            let (vars, shape) = self.stage_domain(&side, &side.values[group.start]);
            let (mut tensors, mut results) = (Vec::new(), Vec::new());
            for (value, name) in values[group.clone()].iter_mut().zip(&names[group]) {
                let formula = value.clone();
                let (tensor, result) = self.store_global(definition, name, value, &vars, &shape, shapes)?;
                // Arithmetic on counters stays that, so that subscripts and conditions that use it can be reasoned about.
                let is_index = self.graph.exprs.as_index(result).is_some_and(|index| !index.has_data());
                if is_in_loop && shape.is_empty() && is_index && !formula.is_weak {
                    *value = Operand { index: None, ..formula };
                }
                tensors.push(tensor);
                results.push(result);
            }
            self.set_span(definition.span);
            let is_call_of_grad = matches!(&definition.value.kind, ExprKind::Call(call) if &*call.name.text == "grad");
            if !(is_call_of_grad && self.batch.name_gradient(self.graph.exprs.node(results[0]), tensors[0])) {
                self.add_pending_stage(Purpose::Defines(tensors), vars, results, None)?;
            }
        }
        self.finish_statement()?;
        for (target, value) in definition.targets.iter().zip(values) {
            self.define_global(&target.name, value);
        }
        Ok(())
    }

    /// Adds the tensor for one name of a definition, and makes `value` refer to it. Returns the tensor, and the formula
    /// for its element at `vars`.
    fn store_global(
        &mut self,
        definition: &Definition,
        name: &Name,
        value: &mut Operand,
        vars: &[Var],
        shape: &[Extent],
        given_shapes: &Shapes,
    ) -> Result<(TensorId, ExprId)> {
        let dtype = value.concrete_dtype();
        let role = if definition.is_output() { Role::Output { adds: definition.adds } } else { Role::Temporary };
        self.set_span(name.span);
        let tensor = self.add_tensor(name.text.to_string(), dtype, shape.to_vec(), role)?;
        let mut stored = Operand::new(shape.to_vec(), dtype, Elements::Stored(tensor));
        if definition.adds {
            self.require_given_shape(name, shape, given_shapes)?;
            let old = self.view(&stored, value.shape.clone(), vars.iter().map(|&var| var.into()).collect());
            let added = self.strengthen(value.clone());
            *value = self.apply(Op::Add, &[&old, &added])?;
        }
        self.set_span(definition.value.span);
        let result = self.element(value);
        let provenance = if value.rank() > 0 { self.view_type(value).1 } else { value.provenance };
        stored.provenance = Provenance { is_of_indices: false, ..provenance.named(name.span) };
        *value = stored;
        Ok((tensor, result))
    }

    pub fn define_global(&mut self, name: &'a Name, operand: Operand) {
        let value = Operand { name: Some(name.text.clone()), ..operand }.into();
        self.mention(name.span, &value);
        self.globals.insert(&name.text, (self.scope.visible_statements - 1, value));
    }

    #[inline(never)]
    pub fn local_definition(&mut self, definition: &'a Definition) -> Result<()> {
        let names: Vec<String> =
            definition.targets.iter().map(|target| self.batch.local_name(&target.name.text)).collect();
        let is_scheduled = self.scheduled.contains(names[0].as_str()) && !self.context.in_reducer;
        let must_be_stage =
            is_scheduled || self.context.prelude_call.is_some() || definition.targets[0].indices.is_some();
        // As a stage, a local inside a reduction would store a value for every iteration.
        let may_be_stage = must_be_stage || !self.context.in_index_reduction && !self.context.in_reducer;
        let outer = self.context.definition;
        if may_be_stage {
            self.context.definition = self.batch.next_definition();
        }
        let side = self.right_side(definition)?;
        let mut values = side.values.clone();
        for group in side.groups().into_iter().filter(|group| !side.is_known(group)) {
            let values = &mut values[group.clone()];
            if must_be_stage || may_be_stage && self.deserves_stage(values) {
                self.store_locals(&side, values, names[group].to_vec())?;
            }
        }
        self.context.definition = outer;
        self.define_locals(definition, values);
        Ok(())
    }

    /// Whether a local is worth a stage. Arithmetic on indices is not, since subscripts that use it could no longer be
    /// proved in range. Nor is a value under a `where=` that may fault, which must stay under that mask.
    fn deserves_stage(&mut self, values: &[Operand]) -> bool {
        let elements: Vec<_> = values.iter().map(|value| self.element(value)).collect();
        let exprs = &self.graph.exprs;
        let needs_mask = self.context.is_masked && elements.iter().any(|&element| exprs.may_fault(element));
        let reads = |id: &ExprId| matches!(exprs.node(*id), Node::Load(..));
        !needs_mask && (values[0].rank() > 0 || exprs.reachable(&elements).iter().any(reads))
    }

    #[inline(never)]
    fn store_locals(&mut self, side: &RightSide, values: &mut [Operand], names: Vec<String>) -> Result<()> {
        let (vars, shape) = self.stage_domain(side, &values[0]);
        let results = values.iter().map(|value| self.element(value)).collect();
        for (tensor, value) in
            self.add_pending_stage(Purpose::Local(names), vars, results, None)?.into_iter().zip(values)
        {
            let stored = Operand::new(shape.clone(), value.concrete_dtype(), Elements::Stored(tensor));
            let is_of_indices = value.provenance.is_of_indices && shape.is_empty();
            let provenance = Provenance { is_of_indices, ..value.provenance };
            *value = Operand { provenance, index: value.index.filter(|_| shape.is_empty()), ..stored };
        }
        Ok(())
    }

    /// Keeps a named product from being fused into a multiply-add, so that every use of the name sees the same value.
    pub fn round_before_use(&mut self, named: &Operand) {
        if let (&Elements::Formula(element), None) = (&named.elements, self.context.prelude_call) {
            self.graph.exprs.mark_named(element);
        }
    }

    #[inline(never)]
    fn define_locals(&mut self, definition: &Definition, values: Vec<Operand>) {
        for (target, value) in definition.targets.iter().zip(values) {
            let stays_weak = value.is_literal() || self.context.is_dry_run;
            let value = if stays_weak { value } else { self.strengthen(value) };
            self.round_before_use(&value);
            let provenance = value.provenance.named(target.name.span);
            let value = Operand { name: Some(target.name.text.clone()), provenance, ..value }.into();
            self.mention(target.name.span, &value);
            self.scope.locals.insert(target.name.text.clone(), value);
        }
    }
}
