//! Looks for a counterexample to a reducer's `merge`.
//!
//! With `merge`, a reducer promises that the order and the grouping of its elements do not matter, and schedules rely on
//! that. So a few short lists of small elements are folded in one run, and again in every two groups that are then
//! merged. A group keeps its elements in order, as a vector lane does.

use std::borrow::Cow;

use super::Checker;
use super::value::Operand;
use crate::diagnostic::{Kind, Result};
use crate::interpret::{Formula, Surroundings};
use crate::ir::{Atom, DType, ExprId, Graph, Node, Range, Reduction, Role, Scalar, Tensor};

/// Plain ones first, so that the counterexample is easy to follow. Then ties, and numbers that are not positive.
const LISTS: [[i64; 4]; 6] = [[1, 2, 3, 4], [3, 1, 4, 2], [2, 2, 1, 2], [1, 1, 2, 1], [2, -3, 1, -1], [-1, 0, 3, 0]];
/// Stands in for a 0-d tensor, or a value, that is the same for all elements.
const SETTING: i64 = 2;
/// A reducer with more nodes than this is taken at its word.
const MAX_NODES: usize = 10_000;

/// A reducer's formulas. In `step`, the element's values stand where those of `other` do in `merge`.
struct Trial<'a> {
    tensors: Vec<Cow<'a, [u8]>>,
    init: Formula<'a>,
    step: Formula<'a>,
    merge: Formula<'a>,
    results: Formula<'a>,
}

impl Checker<'_> {
    /// `step` is that of `reduction` on the `Other` fields in place of `values`.
    pub fn require_sound_merge(
        &mut self,
        reduction: &Reduction,
        step: &[ExprId],
        results: &[ExprId],
        values: &[Operand],
    ) -> Result<()> {
        let Some(merge) = &reduction.merge else { return Ok(()) };
        let roots = [&reduction.init, step, &merge.fields, results].concat();
        let samples = self.sample_values(reduction, values);
        let numbers = samples.iter().flatten().flatten().map(|&number| self.graph.exprs.constant(number));
        if !self.sound_merges.insert(roots.iter().copied().chain(numbers).collect()) {
            return Ok(());
        }
        let Some((tensors, settings)) = known_tensors(&self.graph, &roots, &reduction.init) else { return Ok(()) };
        let formula = |roots: &[ExprId]| Formula::new(&self.graph, &[], roots);
        let (init, step, merge, results) =
            (formula(&reduction.init), formula(step), formula(&merge.fields), formula(results));
        let mut trial = Trial { tensors, init, step, merge, results };
        let lists = (2..=LISTS[0].len()).flat_map(|length| samples.iter().map(move |list| &list[..length]));
        let Some(counterexample) = lists.into_iter().find_map(|list| trial.counterexample(list)) else { return Ok(()) };
        let message = format!("the `merge` of `{}` changes its result: {settings}{counterexample}", reduction.reducer);
        Err(self.error(Kind::Type, message).hint(
            "with `merge`, the order and grouping of the elements must not matter, and `init` must be neutral; \
             mend it, or leave it out to take the elements strictly in order",
        ))
    }

    /// For each of the lists, its elements, each with one number for every value of the reducer.
    fn sample_values(&self, reduction: &Reduction, values: &[Operand]) -> Vec<Vec<Vec<Scalar>>> {
        let exprs = &self.graph.exprs;
        let varies = |value: ExprId| reduction.axes.iter().any(|axis| exprs.uses(value, axis.var));
        let is_index = |value: ExprId| varies(value) && exprs.loaded(&[value]).is_empty();
        let has_index = reduction.values.iter().any(|&value| is_index(value));
        let number = |list: usize, at: usize, which: usize| {
            let (value, dtype) = (reduction.values[which], values[which].dtype);
            if !varies(value) {
                return values[which].as_number().or(exprs.as_constant(value)).unwrap_or(Scalar::int(dtype, SETTING));
            }
            // A reducer may count on positions to rise. An integer beside another value is often one.
            let is_position = values.len() > 1 && if has_index { is_index(value) } else { dtype.is_integer() };
            // It may also count on a sign that a mask, a formula or a value's meaning as a weight ensures.
            let is_any_number = which == 0 && reduction.mask.is_none() && self.is_input_element(value);
            let number = match LISTS[(list + which) % LISTS.len()][at] {
                _ if is_position => at as i64,
                number if is_any_number => number,
                number => number.abs().max(1),
            };
            let Range { lo, hi } = exprs.range(value);
            if dtype == DType::Bool { Scalar::bool(number % 2 != 0) } else { Scalar::int(dtype, number.clamp(lo, hi)) }
        };
        let element = |list: usize, at: usize| (0..values.len()).map(|which| number(list, at, which)).collect();
        (0..LISTS.len()).map(|list| (0..LISTS[0].len()).map(|at| element(list, at)).collect()).collect()
    }

    fn is_input_element(&self, value: ExprId) -> bool {
        let Node::Load(tensor, _) = self.graph.exprs.node(value) else { return false };
        self.graph.tensors.get(tensor.0).is_some_and(Tensor::is_input)
    }
}

/// The contents of the tensors that `roots` read, and words for those that had to be made up. `None` if one is neither
/// a list of literals nor 0-d, or if `init` reads one that is unknown, which only the right data would make neutral.
fn known_tensors<'a>(graph: &'a Graph, roots: &[ExprId], init: &[ExprId]) -> Option<(Vec<Cow<'a, [u8]>>, String)> {
    let nodes = graph.exprs.reachable(roots);
    let is_var = |atom: &Atom| matches!(atom, Atom::Var(_));
    let has_index = |&id: &ExprId| graph.exprs.node(id).indices().iter().any(|index| index.any(&is_var));
    if nodes.len() > MAX_NODES || nodes.iter().any(has_index) {
        return None;
    }
    let (mut tensors, mut settings) = (Vec::new(), String::new());
    for id in graph.exprs.loaded(roots) {
        let tensor = graph.tensors.get(id.0)?;
        tensors.resize(id.0 + 1, Cow::default());
        tensors[id.0] = match &tensor.role {
            Role::Constant(bytes) => Cow::Borrowed(&bytes[..]),
            _ if tensor.shape.is_empty() => {
                let mut definitions = graph.stages.iter().flat_map(|stage| &stage.results);
                let known =
                    definitions.find(|result| result.0 == id).and_then(|result| graph.exprs.as_constant(result.1));
                let (number, mut bytes) =
                    (known.unwrap_or(Scalar::int(tensor.dtype, SETTING)), vec![0; tensor.dtype.bytes()]);
                if known.is_none() {
                    if graph.exprs.loaded(init).contains(&id) {
                        return None;
                    }
                    settings += &format!("with {} = {number}, ", tensor.name);
                }
                number.write(&mut bytes, 0);
                bytes.into()
            }
            _ => return None,
        };
    }
    Some((tensors, settings))
}

impl Trial<'_> {
    /// Two groups of `list` whose merged state gives another result than the whole, in words.
    fn counterexample(&mut self, list: &[Vec<Scalar>]) -> Option<String> {
        let all: Vec<&[Scalar]> = list.iter().map(Vec::as_slice).collect();
        let whole = self.fold(&all)?;
        let expected = evaluate(&mut self.results, &self.tensors, &whole, &[])?;
        (1..(1usize << list.len()) - 1).find_map(|in_first| {
            let group = |bit| (0..all.len()).filter(|at| in_first >> at & 1 == bit).map(|at| all[at]).collect();
            let [first, second]: [Vec<&[Scalar]>; 2] = [group(1), group(0)];
            let states = [self.fold(&first)?, self.fold(&second)?];
            let merged = evaluate(&mut self.merge, &self.tensors, &states[0], &states[1])?;
            let found = evaluate(&mut self.results, &self.tensors, &merged, &[])?;
            let floats = whole.iter().chain(states.iter().flatten()).filter(|field| field.dtype().is_float());
            let scale = floats.map(|field| field.as_f64().abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
            // States may differ and mean the same, and a result such as `floor(mean)` may make much of a rounding.
            (differ(&whole, &merged, scale) && differ(&expected, &found, scale)).then(|| {
                let [all, first, second] = [&all, &first, &second].map(|elements| listed(elements));
                format!("{all} gives {}, but {first} merged with {second} gives {}", shown(&expected), shown(&found))
            })
        })
    }

    fn fold(&mut self, elements: &[&[Scalar]]) -> Option<Vec<Scalar>> {
        let init = evaluate(&mut self.init, &self.tensors, &[], &[])?;
        elements.iter().try_fold(init, |state, element| evaluate(&mut self.step, &self.tensors, &state, element))
    }
}

/// `None` after a fault, which shows that the elements are not of the kind that the reducer is for.
fn evaluate(formula: &mut Formula, tensors: &[Cow<[u8]>], state: &[Scalar], other: &[Scalar]) -> Option<Vec<Scalar>> {
    let mut values = Vec::new();
    formula.evaluate(&Surroundings { tensors, place: &[], state, other }, &mut values).ok().map(|()| values)
}

/// By more than rounding could explain, in arithmetic on numbers of up to `scale`. NaN is no different from anything.
fn differ(first: &[Scalar], second: &[Scalar], scale: f64) -> bool {
    first.iter().zip(second).any(|(a, b)| {
        let (x, y, tolerance) = (a.as_f64(), b.as_f64(), if a.dtype() == DType::F16 { 1e-2 } else { 1e-5 });
        if a.dtype().is_float() { (x - y).abs() > tolerance * (scale + 10.0 * x.abs().min(y.abs())) } else { a != b }
    })
}

fn listed(elements: &[&[Scalar]]) -> String {
    format!("[{}]", elements.iter().map(|element| shown(element)).collect::<Vec<_>>().join(", "))
}

/// One number, or several in brackets.
fn shown(numbers: &[Scalar]) -> String {
    let texts: Vec<String> = numbers.iter().map(|&number| number.to_string()).collect();
    if texts.len() == 1 { texts.concat() } else { format!("({})", texts.join(", ")) }
}
