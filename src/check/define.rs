//! Definitions, at the top and in a `def`, and the indices that they and reductions open.

use std::rc::Rc;

use super::declare::Shapes;
use super::stages::Purpose;
use super::value::{Elements, Operand, Provenance, Value};
use super::{Checker, Place, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{ExprId, Node, Op, Role, Var};
use crate::syntax::ast::{Binder, Definition, Name};

/// An open index, with its name and the local that this hides.
pub struct Opened(Var, Rc<str>, Option<Value>);

/// The right side of a definition.
struct RightSide {
    /// One for each name. In index form they are single elements.
    values: Vec<Operand>,
    indices: Option<Vec<Var>>,
    /// Whether one stage can define them all.
    share_a_stage: bool,
}

impl RightSide {
    /// The numbers of the values that go into each stage.
    fn groups(&self) -> Vec<std::ops::Range<usize>> {
        let length = if self.share_a_stage { self.values.len() } else { 1 };
        (0..self.values.len()).step_by(length).map(|start| start..start + length).collect()
    }

    /// Whether it is numbers that names can stand for, with no stage.
    fn is_known(&self, group: &std::ops::Range<usize>) -> bool {
        self.indices.is_none() && self.values[group.clone()].iter().all(|value| value.known().is_some())
    }
}

impl<'a> Checker<'a> {
    #[inline(never)]
    pub fn open_indices(&mut self, binders: &'a [Binder]) -> Result<Vec<Opened>> {
        binders.iter().map(|binder| self.open_index(&binder.name, binder)).collect()
    }

    fn open_index(&mut self, name: &Name, bounded: &'a Binder) -> Result<Opened> {
        let written = bounded.extent.as_ref();
        let extent =
            written.map(|bound| self.evaluate_integer(bound).and_then(|extent| self.extent(extent))).transpose()?;

        let (span, source) = (name.span, written.map_or(name.span, |bound| bound.span));
        let var =
            self.new_var(&name.text, VarInfo { extent, is_inferred: extent.is_none(), is_named: true, span, source });
        self.open.push(var);
        self.at(span);
        let element = self.graph.exprs.index(var.into());
        let provenance = Provenance { is_of_indices: true, ..Provenance::default() };
        let (index, shown) = (Some(var), Some(name.text.clone()));
        let value = Operand { index, name: shown, provenance, ..self.formula(Vec::new(), element) }.into();
        self.mention(span, &value);
        Ok(Opened(var, name.text.clone(), self.frame.locals.insert(name.text.clone(), value)))
    }

    /// The indices with their true ranges.
    #[inline(never)]
    pub fn close_indices(&mut self, opened: Vec<Opened>) -> Result<Vec<Var>> {
        self.open.truncate(self.open.len() - opened.len());
        let mut vars = Vec::new();
        for Opened(var, name, hidden) in opened {
            let VarInfo { extent, span, .. } = self.loops[var.id as usize];
            let Some(extent) = extent else {
                self.at(span);
                return Err(self
                    .error(Kind::Shape, format!("the index `{name}` has no extent: it subscripts no dimension alone"))
                    .hint(format!("write its bound, as in `{name} < N`")));
            };
            vars.push(var.within(0, extent));
            match hidden {
                Some(hidden) => self.frame.locals.insert(name, hidden),
                None => self.frame.locals.remove(&name),
            };
        }
        Ok(vars)
    }

    /// For a variable that is no longer open.
    pub fn extent_of(&self, var: Var) -> i64 {
        self.loops[var.id as usize].extent.expect("an index has its extent once it is closed")
    }

    /// Opens the indices of the first name. Any of the names may carry a bound.
    #[inline(never)]
    fn open_targets(&mut self, definition: &'a Definition) -> Result<Vec<Opened>> {
        let lists: Vec<&[Binder]> = definition.targets.iter().filter_map(|target| target.indices.as_deref()).collect();
        let mut opened = Vec::new();
        for (axis, binder) in lists.first().copied().unwrap_or_default().iter().enumerate() {
            let mut bounded = lists.iter().map(|list| &list[axis]).filter(|binder| binder.extent.is_some());
            let index = self.open_index(&binder.name, bounded.next().unwrap_or(binder))?;
            for bound in bounded.flat_map(|binder| &binder.extent) {
                let (first, other) = (self.extent_of(index.0), self.evaluate_integer(bound)?);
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

    fn right_side(&mut self, definition: &'a Definition) -> Result<RightSide> {
        let (outer, opened) = (self.place, self.open_targets(definition)?);
        if definition.targets[0].indices.is_some() {
            self.place = Place { is_index_form: true, is_indexed_definition: true, ..outer };
        }
        let value = self.evaluate(&definition.value)?;
        self.place = outer;
        self.spread_over_names(definition, value, opened)
    }

    #[inline(never)]
    fn spread_over_names(&mut self, definition: &Definition, value: Value, opened: Vec<Opened>) -> Result<RightSide> {
        let are_results = matches!(value, Value::Results(_));
        let values = match value {
            Value::Results(_) | Value::Pieces(_) => self.operands(value)?,
            _ => vec![self.operand(value)?],
        };
        if values.len() != definition.targets.len() {
            let (names, results) = (definition.targets.len(), values.len());
            let message = format!("the count of names is {names}, but the count of results is {results}");
            return Err(self.error(Kind::Shape, message));
        }
        let has_indices = definition.targets[0].indices.is_some();
        if has_indices {
            values.iter().try_for_each(|value| self.require_element(value))?;
        }
        let indices = Some(self.close_indices(opened)?).filter(|_| has_indices);
        let are_alike = values.iter().all(|value| value.shape == values[0].shape && value.known().is_none());
        self.at(definition.span);
        Ok(RightSide { share_a_stage: has_indices || are_results && are_alike, values, indices })
    }

    /// The variables of the stage that defines `value`, and the shape of its tensor.
    fn stage_space(&mut self, side: &RightSide, value: &Operand) -> (Vec<Var>, Vec<i64>) {
        let vars = side.indices.clone().unwrap_or_else(|| self.position_vars(&value.shape));
        let shape = vars.iter().map(|&var| self.extent_of(var)).collect();
        (vars, shape)
    }

    pub fn top_definition(&mut self, definition: &'a Definition, shapes: &Shapes) -> Result<()> {
        let side = self.until_floats_settle(&definition.targets[0].name.text, |this| this.right_side(definition))?;
        let mut values = side.values.clone();
        for group in side.groups().into_iter().filter(|group| definition.is_output || !side.is_known(group)) {
            let (vars, shape) = self.stage_space(&side, &side.values[group.start]);
            let (mut tensors, mut results) = (Vec::new(), Vec::new());
            for (value, target) in values[group.clone()].iter_mut().zip(&definition.targets[group]) {
                let (name, dtype) = (&target.name, value.own_dtype());
                let role = if definition.is_output { Role::Output { adds: definition.adds } } else { Role::Temporary };
                self.at(name.span);
                let tensor = self.add_tensor(name.text.to_string(), dtype, shape.clone(), role)?;
                let mut stored = Operand::new(shape.clone(), dtype, Elements::Stored(tensor));
                if definition.adds {
                    self.require_given_shape(name, &shape, shapes)?;
                    let old = self.view(&stored, value.shape.clone(), vars.iter().map(|&var| var.into()).collect());
                    let added = self.strengthen(value.clone());
                    *value = self.apply(Op::Add, &[&old, &added])?;
                }
                self.at(definition.value.span);
                results.push(self.element(value));
                tensors.push(tensor);
                let provenance = if value.rank() > 0 { self.viewed(value).1 } else { value.provenance };
                stored.provenance = Provenance { is_of_indices: false, ..provenance.named(name.span) };
                *value = stored;
            }
            self.at(definition.span);
            self.postpone(Purpose::Defines(tensors), vars, results, None)?;
        }
        self.finish_statement()?;
        for (target, value) in definition.targets.iter().zip(values) {
            self.define_global(&target.name, value);
        }
        Ok(())
    }

    pub fn define_global(&mut self, name: &'a Name, operand: Operand) {
        let value = Operand { name: Some(name.text.clone()), ..operand }.into();
        self.mention(name.span, &value);
        self.globals.insert(&name.text, (self.frame.horizon - 1, value));
    }

    #[inline(never)]
    pub fn local_definition(&mut self, definition: &'a Definition) -> Result<()> {
        let names: Vec<String> =
            definition.targets.iter().map(|target| self.statement.local_name(&target.name.text)).collect();
        let is_asked_for = self.scheduled.contains(names[0].as_str()) && !self.place.in_reducer;
        let must_be_stage = is_asked_for || self.place.site.is_some() || definition.targets[0].indices.is_some();
        // Stored whole, a local within a reduction would have a value for every step.
        let may_be_stage = must_be_stage || !self.place.in_index_reduction && !self.place.in_reducer;
        let outer = self.place.definition;
        if may_be_stage {
            self.place.definition = self.statement.next_definition();
        }
        let side = self.right_side(definition)?;
        let mut values = side.values.clone();
        for group in side.groups().into_iter().filter(|group| !side.is_known(group)) {
            let values = &mut values[group.clone()];
            if must_be_stage || may_be_stage && self.deserves_stage(values) {
                self.store_locals(&side, values, names[group].to_vec())?;
            }
        }
        self.place.definition = outer;
        self.define_locals(definition, values);
        Ok(())
    }

    /// Arithmetic on indices stays where bounds can be proved of it, and what may fault stays under its mask.
    fn deserves_stage(&mut self, values: &[Operand]) -> bool {
        let elements: Vec<_> = values.iter().map(|value| self.element(value)).collect();
        let exprs = &self.graph.exprs;
        let needs_mask = self.place.is_masked && elements.iter().any(|&element| exprs.may_fault(element));
        let reads = |id: &ExprId| matches!(exprs.node(*id), Node::Load(..));
        !needs_mask && (values[0].rank() > 0 || exprs.reachable(&elements).iter().any(reads))
    }

    #[inline(never)]
    fn store_locals(&mut self, side: &RightSide, values: &mut [Operand], names: Vec<String>) -> Result<()> {
        let (vars, shape) = self.stage_space(side, &values[0]);
        let results = values.iter().map(|value| self.element(value)).collect();
        for (tensor, value) in self.postpone(Purpose::Local(names), vars, results, None)?.into_iter().zip(values) {
            let stored = Operand::new(shape.clone(), value.own_dtype(), Elements::Stored(tensor));
            let is_of_indices = value.provenance.is_of_indices && shape.is_empty();
            let provenance = Provenance { is_of_indices, ..value.provenance };
            *value = Operand { provenance, index: value.index.filter(|_| shape.is_empty()), ..stored };
        }
        Ok(())
    }

    /// A value that the program names has one value, so it fuses with no addition that uses the name.
    pub fn round_before_use(&mut self, named: &Operand) {
        if let (&Elements::Formula(element), None) = (&named.elements, self.place.site) {
            self.graph.exprs.mark_named(element);
        }
    }

    #[inline(never)]
    fn define_locals(&mut self, definition: &Definition, values: Vec<Operand>) {
        for (target, value) in definition.targets.iter().zip(values) {
            let stays_weak = value.known().is_some() || self.place.is_trial;
            let value = if stays_weak { value } else { self.strengthen(value) };
            self.round_before_use(&value);
            let provenance = value.provenance.named(target.name.span);
            let value = Operand { name: Some(target.name.text.clone()), provenance, ..value }.into();
            self.mention(target.name.span, &value);
            self.frame.locals.insert(target.name.text.clone(), value);
        }
    }
}
