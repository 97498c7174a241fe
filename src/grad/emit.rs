//! Names the stages of a backward pass, and adds them to the graph.
//!
//! Each call of `grad` walks back from its loss by itself. A stage that an earlier call has made already is not made
//! again, so `dW = grad(loss, W)` and `db = grad(loss, b)` cost no more than one call for both.

use rustc_hash::FxHashMap;

use super::Backward;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{
    Axis, BuiltinCall, ExprId, Exprs, Extent, Index, MAX_LOOPS, Merge, Node, Op, Reduction, Role, Scalar, Stage,
    Tensor, TensorId, Var,
};

/// The stages of all calls so far.
#[derive(Default)]
pub struct EarlierStages {
    /// The variables that keys are written in, by position and extent.
    vars: FxHashMap<(usize, Extent), Var>,
    results: FxHashMap<StageKey, Vec<TensorId>>,
}

/// The extents of a stage's loops, some counts that say what is what, the loop around it, and its expressions.
type StageKey = (Vec<Extent>, [usize; 4], Vec<ExprId>);

/// A `sum`, a `prod` or a `max`, with its guard and its mask.
pub fn fold(exprs: &mut Exprs, op: Op, axes: Vec<Axis>, conditions: [ExprId; 2], value: ExprId) -> Reduction {
    let dtype = exprs.dtype(value);
    let (state, other) = (exprs.state(0, dtype), exprs.other(0, dtype));
    let (reducer, field, start) = match op {
        Op::Add => ("sum", "total", 0.0),
        Op::Mul => ("prod", "product", 1.0),
        _ => ("max", "best", f64::NEG_INFINITY),
    };
    let [guard, mask] = conditions.map(|condition| (exprs.as_bool(condition) != Some(true)).then_some(condition));
    let fields = vec![exprs.apply(op, &[state, other])];
    Reduction {
        reducer: reducer.into(),
        builtin: Some(BuiltinCall { result: state, correction: None, select_last_index: false }),
        span: exprs.at,
        axes,
        guard,
        mask,
        needed: None,
        sorts: None,
        values: vec![value],
        fields: vec![field.into()],
        init: vec![exprs.constant(Scalar::float(dtype, start))],
        step: vec![exprs.apply(op, &[state, value])],
        merge: Some(Merge { fields, takes_empty: true, step_needs_order: false }),
    }
}

/// Whether an expression is a number or just another name for a tensor, and so is not worth a stage.
pub fn is_plain(exprs: &Exprs, id: ExprId) -> bool {
    let is_simple = |index: &Index| index.as_var().is_some() || index.as_constant().is_some();
    matches!(exprs.node(id), Node::Const(_) | Node::Load(..)) && exprs.node(id).indices().iter().all(is_simple)
}

/// Whether it is a name like `i0` or `r1`, which the loops of a definition without indices get.
pub fn is_whole_tensor_name(name: &str) -> bool {
    name.strip_prefix(['i', 'r']).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// The first of `base`, `base_2`, `base_3` and so on that `is_free`.
fn numbered(base: &str, is_free: &mut dyn FnMut(&str) -> bool) -> String {
    let mut names = std::iter::once(base.to_string()).chain((2..).map(|count| format!("{base}_{count}")));
    names.find(|name| is_free(name)).expect("the numbers never end")
}

impl Backward<'_> {
    /// The load of a tensor at some axes.
    pub(super) fn element(&mut self, tensor: TensorId, axes: &[Axis]) -> ExprId {
        let subscripts = axes.iter().map(|axis| axis.var.into()).collect();
        self.graph.exprs.load(tensor, self.graph.tensors[tensor.0].dtype, subscripts)
    }

    /// Gives `element` a stage over those of `axes` that it uses, unless it is plain, and gives its load.
    pub(super) fn store(
        &mut self,
        name: &str,
        axes: &[Axis],
        mut reduction: Option<Reduction>,
        element: ExprId,
    ) -> Result<ExprId> {
        let exprs = &self.graph.exprs;
        if reduction.is_none() && is_plain(exprs, element) {
            return Ok(element);
        }
        let mut roots = vec![element];
        roots.extend(reduction.iter_mut().flat_map(Reduction::exprs_mut).map(|root| *root));
        let mut axes = axes.to_vec();
        axes.retain(|axis| roots.iter().any(|&root| exprs.uses(root, axis.var)));
        let tensor = self.add_stage(&[name.into()], &axes, reduction, &[element], None)?[0];
        Ok(self.element(tensor, &axes))
    }

    /// The load of a value that the reduction of a forward stage ends with. The stage gets one more result for it. But a
    /// stage has outputs or temporaries and never both, so the reduction of an output is done again.
    pub(super) fn stored_state(&mut self, id: usize, state: ExprId) -> Result<ExprId> {
        let stage = self.graph.stages[id].clone();
        let name = format!("{}.{}", stage.name, stage.reduction.as_ref().expect("it has a state").reducer);
        let tensor = match stage.results.iter().find(|result| result.1 == state) {
            Some(&(tensor, _)) => tensor,
            None if self.graph.tensors[stage.results[0].0.0].is_output() => {
                self.add_stage(&[name], &stage.axes, stage.reduction, &[state], None)?[0]
            }
            None => {
                let tensor = self.add_tensor(&name, &stage.axes, state);
                self.graph.stages[id].results.push((tensor, state));
                tensor
            }
        };
        Ok(self.element(tensor, &stage.axes))
    }

    fn add_tensor(&mut self, name: &str, axes: &[Axis], element: ExprId) -> TensorId {
        let name = numbered(name, &mut |name| self.shared.names.insert(name.into()));
        let (dtype, shape) = (self.graph.exprs.dtype(element), axes.iter().map(|axis| axis.extent.clone()).collect());
        self.graph.tensors.push(Tensor { name, dtype, shape, role: Role::Temporary, span: self.call.span });
        TensorId(self.graph.tensors.len() - 1)
    }

    /// Adds a stage with new variables, and gives its tensors: `target`, or else one for each of `names`.
    pub(super) fn add_stage(
        &mut self,
        names: &[String],
        axes: &[Axis],
        reduction: Option<Reduction>,
        elements: &[ExprId],
        target: Option<TensorId>,
    ) -> Result<Vec<TensorId>> {
        let (span, results) = (self.call.span, elements.iter().map(|&element| (TensorId(0), element)).collect());
        let within = self.call.within;
        let mut stage =
            Stage { name: String::new(), span, axes: axes.to_vec(), reduction, results, within, update: None };
        if stage.all_axes().count() > MAX_LOOPS {
            let message = format!("the stage `{}` has more than {MAX_LOOPS} loops", names[0]);
            return Err(Diagnostic::new(Kind::Limit, span, message));
        }
        let key = self.key(stage.clone());
        if let (Some(earlier), None) = (self.shared.earlier.results.get(&key), target) {
            return Ok(earlier.clone());
        }
        let tensors: Vec<TensorId> = (names.iter().zip(elements))
            .map(|(name, &element)| target.unwrap_or_else(|| self.add_tensor(name, axes, element)))
            .collect();
        stage.results.iter_mut().zip(&tensors).for_each(|(result, &tensor)| result.0 = tensor);
        stage.name.clone_from(&self.graph.tensors[tensors[0].0].name);
        rename_axes(&mut self.graph.exprs, &mut stage);
        self.graph.stages.push(stage);
        self.shared.earlier.results.insert(key, tensors.clone());
        Ok(tensors)
    }

    fn key(&mut self, mut stage: Stage) -> StageKey {
        let exprs = &mut self.graph.exprs;
        let mut values: Vec<(Var, Index)> = Vec::new();
        for (position, axis) in stage.all_axes().enumerate() {
            let shared = self.shared.earlier.vars.entry((position, axis.extent.clone()));
            values.push((axis.var, (*shared.or_insert_with(|| exprs.var_like(axis.var))).into()));
        }
        let mut roots = Vec::new();
        stage.map_exprs(&mut |all| {
            roots = exprs.substitute(all, &values);
            all.to_vec()
        });
        let guards = stage.reduction.iter().flat_map(|reduction| reduction.guard).count();
        (
            stage.all_axes().map(|axis| axis.extent.clone()).collect(),
            [stage.axes.len(), stage.results.len(), guards, stage.within.map_or(0, |id| id.0 + 1)],
            roots,
        )
    }
}

/// Gives a stage variables of its own, no two with one name.
fn rename_axes(exprs: &mut Exprs, stage: &mut Stage) {
    let (mut names, mut values): (Vec<String>, Vec<(Var, Index)>) = Default::default();
    let reduced = stage.reduction.iter_mut().flat_map(|reduction| &mut reduction.axes);
    let spatial = stage.axes.iter_mut().enumerate().map(|(position, axis)| ('i', position, axis));
    for (prefix, position, axis) in spatial.chain(reduced.enumerate().map(|(position, axis)| ('r', position, axis))) {
        let old = exprs.var_name(axis.var);
        let base = if is_whole_tensor_name(old) { format!("{prefix}{position}") } else { old.to_string() };
        let name = numbered(&base, &mut |name| names.iter().all(|taken| taken != name));
        let var = exprs.var(&name, &axis.extent);
        values.push((axis.var, var.into()));
        *axis = Axis { var, extent: axis.extent.clone(), cat_boundaries: Vec::new(), span: stage.span };
        names.push(name);
    }
    stage.map_exprs(&mut |roots| exprs.substitute(roots, &values));
}
