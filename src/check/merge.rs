//! Looks for a counterexample to a reducer's `merge`.
//!
//! With `merge`, a reducer promises that the order and the grouping of its elements do not matter, and schedules rely
//! on that. So a few short lists of small numbers are reduced in one run, and again split in every way into two
//! groups whose states are then merged. A group keeps its elements in order, as a vector lane does.
//!
//! For `init t = 100.0; step t = t + x; merge t = t + other.t`, the error says "[1, 2] gives 103, but [1] merged with
//! [2] gives 203". This is a test and not a proof: a `merge` that passes may still be wrong.

use std::borrow::Cow;

use super::Checker;
use super::value::Operand;
use crate::diagnostic::{Kind, Result};
use crate::interpret::{Environment, Formula};
use crate::ir::{Atom, DType, ExprId, Graph, Node, Range, Reduction, Role, Scalar, Tensor};

/// The sample lists. Simple ones come first, so that the counterexample is easy to follow. The later ones have ties,
/// and numbers that are not positive.
const LISTS: [[i64; 4]; 6] = [[1, 2, 3, 4], [3, 1, 4, 2], [2, 2, 1, 2], [1, 1, 2, 1], [2, -3, 1, -1], [-1, 0, 3, 0]];
/// The number used for an unknown that is the same for all elements, such as a 0-d input.
const ASSUMED_VALUE: i64 = 2;
/// A reducer with more nodes than this is not tested.
const MAX_NODES: usize = 10_000;

/// A reducer's formulas. In `step`, the element's values stand where those of `other` do in `merge`.
struct MergeTest<'a> {
    tensors: Vec<Cow<'a, [u8]>>,
    init: Formula<'a>,
    step: Formula<'a>,
    merge: Formula<'a>,
    results: Formula<'a>,
}

impl Checker<'_> {
    /// Fails if a counterexample is found. `step` is the step of `reduction`, reading the `Other` fields in place of
    /// `values`.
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
        let Some((tensors, assumptions)) = known_tensors(&self.graph, &roots, &reduction.init) else { return Ok(()) };
        let formula = |roots: &[ExprId]| Formula::new(&self.graph, &[], roots);
        let (init, step, merge, results) =
            (formula(&reduction.init), formula(step), formula(&merge.fields), formula(results));
        let mut test = MergeTest { tensors, init, step, merge, results };
        let lists = (2..=LISTS[0].len()).flat_map(|length| samples.iter().map(move |list| &list[..length]));
        let Some(counterexample) = lists.into_iter().find_map(|list| test.counterexample(list)) else { return Ok(()) };
        let message =
            format!("the `merge` of `{}` changes its result: {assumptions}{counterexample}", reduction.reducer);
        Err(self.error(Kind::Type, message).hint(
            "with `merge`, the order and grouping of the elements must not matter, and `init` must be neutral; \
             fix it, or leave it out to take the elements strictly in order",
        ))
    }

    /// For each of the lists, its elements, each with one number for every value of the reducer.
    fn sample_values(&self, reduction: &Reduction, values: &[Operand]) -> Vec<Vec<Vec<Scalar>>> {
        let exprs = &self.graph.exprs;
        let varies = |value: ExprId| reduction.axes.iter().any(|axis| exprs.uses(value, axis.var));
        let is_index = |value: ExprId| varies(value) && exprs.loaded(&[value]).is_empty();
        let has_index = reduction.values.iter().any(|&value| is_index(value));
        let number = |list: usize, position: usize, parameter: usize| {
            let (value, dtype) = (reduction.values[parameter], values[parameter].dtype);
            if !varies(value) {
                return values[parameter]
                    .as_number()
                    .or(exprs.as_constant(value))
                    .unwrap_or(Scalar::int(dtype, ASSUMED_VALUE));
            }
            // A reducer may count on positions to rise. An integer beside another value is often one.
            let is_position = values.len() > 1 && if has_index { is_index(value) } else { dtype.is_integer() };
            // It may also count on a sign that a mask, a formula or a value's meaning as a weight ensures.
            let is_any_number = parameter == 0 && reduction.mask.is_none() && self.is_input_element(value);
            let number = match LISTS[(list + parameter) % LISTS.len()][position] {
                _ if is_position => position as i64,
                number if is_any_number => number,
                number => number.abs().max(1),
            };
            let Range { lo, hi } = exprs.range(value);
            if dtype == DType::Bool { Scalar::bool(number % 2 != 0) } else { Scalar::int(dtype, number.clamp(lo, hi)) }
        };
        let element = |list: usize, position: usize| {
            (0..values.len()).map(|parameter| number(list, position, parameter)).collect()
        };
        (0..LISTS.len()).map(|list| (0..LISTS[0].len()).map(|position| element(list, position)).collect()).collect()
    }

    fn is_input_element(&self, value: ExprId) -> bool {
        let Node::Load(tensor, _) = self.graph.exprs.node(value) else { return false };
        self.graph.tensors.get(tensor.0).is_some_and(Tensor::is_input)
    }
}

/// The contents of the tensors that `roots` read, and a description of the values that had to be assumed. It is `None`
/// if the reducer cannot be tested: a tensor is neither a list of literals nor 0-d, or `init` reads an unknown one, and
/// so is neutral only for the right data.
fn known_tensors<'a>(graph: &'a Graph, roots: &[ExprId], init: &[ExprId]) -> Option<(Vec<Cow<'a, [u8]>>, String)> {
    let nodes = graph.exprs.reachable(roots);
    let is_var = |atom: &Atom| matches!(atom, Atom::Var(_));
    let has_index = |&id: &ExprId| graph.exprs.node(id).indices().iter().any(|index| index.any(&is_var));
    if nodes.len() > MAX_NODES || nodes.iter().any(has_index) {
        return None;
    }
    let (mut tensors, mut assumptions) = (Vec::new(), String::new());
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
                    (known.unwrap_or(Scalar::int(tensor.dtype, ASSUMED_VALUE)), vec![0; tensor.dtype.bytes()]);
                if known.is_none() {
                    if graph.exprs.loaded(init).contains(&id) {
                        return None;
                    }
                    assumptions += &format!("with {} = {number}, ", tensor.name);
                }
                number.write(&mut bytes, 0);
                bytes.into()
            }
            _ => return None,
        };
    }
    Some((tensors, assumptions))
}

impl MergeTest<'_> {
    /// Describes a split of `list` into two groups whose merged state gives a different result, if there is one.
    fn counterexample(&mut self, list: &[Vec<Scalar>]) -> Option<String> {
        let all: Vec<&[Scalar]> = list.iter().map(Vec::as_slice).collect();
        let unsplit = self.reduce(&all)?;
        let expected = evaluate(&mut self.results, &self.tensors, &unsplit, &[])?;
        (1..(1usize << list.len()) - 1).find_map(|in_first| {
            let group = |bit| {
                (0..all.len())
                    .filter(|position| in_first >> position & 1 == bit)
                    .map(|position| all[position])
                    .collect()
            };
            let [first, second]: [Vec<&[Scalar]>; 2] = [group(1), group(0)];
            let states = [self.reduce(&first)?, self.reduce(&second)?];
            let merged = evaluate(&mut self.merge, &self.tensors, &states[0], &states[1])?;
            let found = evaluate(&mut self.results, &self.tensors, &merged, &[])?;
            let floats = unsplit.iter().chain(states.iter().flatten()).filter(|field| field.dtype().is_float());
            let scale = floats.map(|field| field.as_f64().abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
            // States may differ and mean the same, and a result such as `floor(mean)` may magnify a rounding error.
            (differ(&unsplit, &merged, scale) && differ(&expected, &found, scale)).then(|| {
                let [all, first, second] = [&all, &first, &second].map(|elements| format_list(elements));
                format!(
                    "{all} gives {}, but {first} merged with {second} gives {}",
                    format_tuple(&expected),
                    format_tuple(&found)
                )
            })
        })
    }

    fn reduce(&mut self, elements: &[&[Scalar]]) -> Option<Vec<Scalar>> {
        let init = evaluate(&mut self.init, &self.tensors, &[], &[])?;
        elements.iter().try_fold(init, |state, element| evaluate(&mut self.step, &self.tensors, &state, element))
    }
}

/// `None` after a fault, which shows that the elements are not of the kind that the reducer is for.
fn evaluate(formula: &mut Formula, tensors: &[Cow<[u8]>], state: &[Scalar], other: &[Scalar]) -> Option<Vec<Scalar>> {
    let mut values = Vec::new();
    formula.evaluate(&Environment { tensors, point: &[], state, other }, &mut values).ok().map(|()| values)
}

/// Whether the values differ by more than rounding could explain, in arithmetic on numbers of up to `scale`. A NaN
/// never counts as a difference.
fn differ(first: &[Scalar], second: &[Scalar], scale: f64) -> bool {
    first.iter().zip(second).any(|(a, b)| {
        let (x, y, tolerance) =
            (a.as_f64(), b.as_f64(), if a.dtype().is_half() { 20.0 / a.dtype().counts_to() as f64 } else { 1e-5 });
        if a.dtype().is_float() { (x - y).abs() > tolerance * (scale + 10.0 * x.abs().min(y.abs())) } else { a != b }
    })
}

fn format_list(elements: &[&[Scalar]]) -> String {
    format!("[{}]", elements.iter().map(|element| format_tuple(element)).collect::<Vec<_>>().join(", "))
}

/// One number, or several in brackets.
fn format_tuple(numbers: &[Scalar]) -> String {
    let texts: Vec<String> = numbers.iter().map(|&number| number.to_string()).collect();
    if texts.len() == 1 { texts.concat() } else { format!("({})", texts.join(", ")) }
}
