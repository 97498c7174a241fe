//! Functions of whole tensors that read each element many times: `matmul`, `einsum`, `softmax` and `cumsum`.
//!
//! Each is rewritten as ordinary reductions, so that no later pass needs to know it:
//!
//! ```text
//! A @ B, einsum("ik,kj->ij", A, B)   Y[i, j] = sum[k](A[i, k] * B[k, j])
//! cumsum(v, 0)                       Y[i] = sum[k](v[k], where=k <= i)
//! ```
//!
//! `softmax` is a `def` in the prelude. An operand that is computed, such as the `exp(A)` of `exp(A) @ B`, is first
//! materialized as a stage, so that it is not computed again for every read.

use super::convert::{Type, compute_dtype};
use super::default_float::DefaultFloat;
use super::reduce::{Options, ReductionInput};
use super::value::{Evaluated, Operand, Provenance};
use super::{Body, Checker, Context};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{DType, Extent, Index, Op, Scalar, Var};

/// What an axis of a product is called: a letter, or its distance from the end of the batch axes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Batch(usize),
    Letter(char),
}

fn batch(rank: usize) -> impl Iterator<Item = Label> {
    (0..rank).rev().map(Label::Batch)
}

/// The labels of one term of an equation, whose `...` stands for `batch_rank` axes.
fn labels(term: &str, batch_rank: usize) -> Vec<Label> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    let batch = batch(if term.contains("...") { batch_rank } else { 0 });
    before.chars().map(Label::Letter).chain(batch).chain(after.chars().map(Label::Letter)).collect()
}

impl Checker<'_> {
    pub fn matmul(&mut self, left: &Operand, right: &Operand) -> Result<Operand> {
        let error = |why: String| {
            self.error(Kind::Shape, format!("{} and {} cannot be multiplied: {why}", left.describe(), right.describe()))
        };
        let (Some(columns), Some(rows)) = (left.shape.last(), right.shape.get(right.rank().saturating_sub(2))) else {
            let hint = if self.context.is_index_form { "single elements multiply with `*`" } else { "scale with `*`" };
            return Err(error("one has no axes".into()).hint(hint));
        };
        if columns != rows {
            return Err(error(format!("the inner extents {columns} and {rows} differ")));
        }
        let ranks = [left, right].map(|operand| operand.rank().saturating_sub(2));
        let (row, column) = (if left.rank() > 1 { "i" } else { "" }, if right.rank() > 1 { "j" } else { "" });
        let terms = [labels(&format!("...{row}k"), ranks[0]), labels(&format!("...k{column}"), ranks[1])];
        let result = labels(&format!("...{row}{column}"), ranks[0].max(ranks[1]));
        self.contract(&[left, right], &terms, &result)
    }

    pub fn einsum(&mut self, equation: &str, operands: &[Operand]) -> Result<Operand> {
        let equation: String = equation.split(' ').collect();
        let (inputs, output) =
            equation.split_once("->").map_or((&*equation, None), |(inputs, output)| (inputs, Some(output)));
        let texts: Vec<&str> = inputs.split(',').collect();
        for text in texts.iter().chain(&output) {
            if let Some(stray) = text.replacen("...", "", 1).chars().find(|character| !character.is_ascii_alphabetic())
            {
                let problem = format!("holds `{stray}`, where only letters and one `...` may stand");
                return Err(self.equation_error(Kind::Shape, problem));
            }
        }
        let terms = self.operand_labels(&texts, operands)?;
        let result = self.result_labels(output, &terms.concat())?;
        self.contract(&operands.iter().collect::<Vec<_>>(), &terms, &result)
    }

    fn equation_error(&self, kind: Kind, problem: String) -> Diagnostic {
        self.error(kind, format!("the equation {problem}"))
    }

    /// The labels of each operand's axes, from its part of the equation.
    fn operand_labels(&self, texts: &[&str], operands: &[Operand]) -> Result<Vec<Vec<Label>>> {
        if texts.len() != operands.len() {
            let problem = format!("names {} operands, but is given {}", texts.len(), operands.len());
            return Err(self.equation_error(Kind::Type, problem));
        }
        let mut terms = Vec::new();
        for (text, operand) in texts.iter().zip(operands) {
            let term = labels(text, operand.rank().saturating_sub(labels(text, 0).len()));
            if term.len() != operand.rank() {
                let problem = format!("has `{text}` for {}, whose rank differs", operand.describe());
                return Err(self.equation_error(Kind::Shape, problem));
            }
            terms.push(term);
        }
        Ok(terms)
    }

    /// The labels of the result's axes. Without a `->`, they are the batch axes and then, in alphabetical order, the
    /// letters that are `used` only once.
    fn result_labels(&self, output: Option<&str>, used: &[Label]) -> Result<Vec<Label>> {
        let batch_rank = (0..).take_while(|&back| used.contains(&Label::Batch(back))).count();
        let Some(output) = output else {
            let is_used_once = |letter: &Label| used.iter().filter(|&label| label == letter).count() == 1;
            return Ok(batch(batch_rank).chain(('A'..='z').map(Label::Letter).filter(is_used_once)).collect());
        };
        let result = labels(output, batch_rank);
        for (axis, label) in result.iter().enumerate() {
            if let (Label::Letter(letter), true) = (label, !used.contains(label) || result[..axis].contains(label)) {
                let why = if used.contains(label) { "twice" } else { "but in no operand" };
                return Err(self.equation_error(Kind::Shape, format!("has `{letter}` in its result {why}")));
            }
        }
        Ok(result)
    }

    /// Every label with its extent, in the order in which they first appear.
    fn label_extents(&self, operands: &[&Operand], terms: &[Vec<Label>]) -> Result<Vec<(Label, Extent)>> {
        let mut found: Vec<(Label, &Extent, usize)> = Vec::new();
        for (number, (operand, term)) in operands.iter().zip(terms).enumerate() {
            for (axis, (&label, extent)) in term.iter().zip(&operand.shape).enumerate() {
                let is_diagonal = term[..axis]
                    .iter()
                    .zip(&operand.shape)
                    .all(|(earlier, other)| *earlier != label || other == extent);
                match found.iter_mut().find(|known| known.0 == label) {
                    None => found.push((label, extent, number)),
                    Some(known) if is_diagonal && (*extent == 1 || extent == known.1) => {}
                    Some(known) if is_diagonal && *known.1 == 1 => *known = (label, extent, number),
                    Some(&mut (_, other, owner)) => {
                        let axis = if let Label::Letter(letter) = label {
                            format!("`{letter}`")
                        } else {
                            "a batch axis".into()
                        };
                        let (first, second) = (operands[owner].describe(), operand.describe());
                        let message = format!("{axis} has extent {other} in {first}, but {extent} in {second}");
                        return Err(self.error(Kind::Shape, message));
                    }
                }
            }
        }
        Ok(found.into_iter().map(|(label, extent, _)| (label, extent.clone())).collect())
    }

    /// The product of `operands`, summed over the labels that `result` lacks.
    fn contract(&mut self, operands: &[&Operand], terms: &[Vec<Label>], result: &[Label]) -> Result<Operand> {
        let extents = self.label_extents(operands, terms)?;
        let vars: Vec<Var> = extents.iter().map(|(_, extent)| self.unnamed_var(extent)).collect();
        let number =
            |label: &Label| extents.iter().position(|(known, _)| known == label).expect("every label is an operand's");
        let (Type { dtype, .. }, provenance) = self.mixed_type(operands, Type::promoted(operands).strong());
        let mut factors = Vec::new();
        for (at, (operand, term)) in operands.iter().zip(terms).enumerate() {
            self.require_fit(operand, dtype)?;
            let role = if operands.len() == 2 { ["lhs", "rhs"][at] } else { "operand" };
            let operand = if term.len() < extents.len() {
                self.materialize_if_computed(operand, role)?
            } else {
                (*operand).clone()
            };
            let subscripts =
                term.iter().map(number).zip(&operand.shape).map(|(label, extent)| {
                    if *extent == extents[label].1 { vars[label].into() } else { Index::default() }
                });
            factors.push(self.factor(&operand, dtype, subscripts.collect()));
        }
        let mut product = factors.remove(0);
        for factor in &factors {
            product = self.apply(Op::Mul, &[&product, factor])?;
        }
        let summed: Vec<Var> =
            vars.iter().zip(&extents).filter(|(_, (label, _))| !result.contains(label)).map(|(var, _)| *var).collect();
        let mut wrap = product.provenance.wrap;
        if !summed.is_empty() {
            self.note_exact_use(&product, "summed");
            let counts: Vec<Extent> = summed.iter().map(|&var| self.extent_of(var)).collect();
            wrap = self.wrap_of_sum(&product, crate::ir::product(&counts).upper_bound());
        }
        let provenance = Provenance { wrap, float: provenance.float, ..Provenance::default() };
        let shape: Vec<Extent> = result.iter().map(|label| extents[number(label)].1.clone()).collect();
        let spatial = result.iter().map(|label| vars[number(label)]).zip(self.view_positions(&shape)?).collect();
        let sums = self.sum_without_widening(
            ReductionInput { spatial, axes: summed, shape, values: vec![product], mask: None },
            dtype,
        )?;
        Ok(Operand { provenance, ..sums })
    }

    /// The element of `operand` at `subscripts`, ready to be multiplied in a product of `dtype`.
    fn factor(&mut self, operand: &Operand, dtype: DType, subscripts: Vec<Index>) -> Operand {
        let element = self.read(operand, if operand.is_weak { compute_dtype(dtype) } else { dtype }, subscripts);
        let element = self.graph.exprs.cast(element, compute_dtype(dtype));
        let provenance = Provenance { wrap: operand.provenance.wrap, ..Provenance::default() };
        Operand { provenance, ..self.formula(Vec::new(), element) }
    }

    pub fn cumsum(&mut self, operand: &Operand, axis: usize) -> Result<Operand> {
        let operand = self.materialize_if_computed(operand, "operand")?;
        let vars: Vec<Var> = operand.shape.iter().map(|extent| self.unnamed_var(extent)).collect();
        let mut subscripts: Vec<Index> = vars.iter().map(|&var| var.into()).collect();
        let (mut axes, mut mask) = (Vec::new(), None);
        if let Some(extent) = operand.shape.get(axis) {
            let earlier = self.unnamed_var(extent);
            let distance = std::mem::replace(&mut subscripts[axis], earlier.into()) - &earlier.into();
            mask = Some(self.graph.exprs.non_negative(distance));
            axes.push(earlier);
        }
        let values = vec![self.view(&operand, Vec::new(), subscripts)];
        let spatial = vars.into_iter().zip(self.positions(&operand.shape)).collect();
        let sums = self.builtin_reduction(
            "sum",
            ReductionInput { spatial, axes, shape: operand.shape, values, mask },
            &Options::default(),
        )?;
        self.operand(sums)
    }

    /// `softmax` or `log_softmax`, from the prelude.
    pub fn softmax(&mut self, name: &str, operand: &Operand, axis: usize, mask: Option<Operand>) -> Result<Operand> {
        let (float_type, axis) = (self.float_view_type(operand), Operand::integer(axis as i64));
        let Some(mask) = mask else {
            let materialized = self.materialize_if_computed(operand, "operand")?;
            return self.in_prelude(name, &materialized, float_type, &[axis]);
        };
        self.require_bool(&mask, "where=")?;
        self.require_mask_shape(&mask, &operand.shape)?;
        let mut operand = operand.clone();
        if self.is_computed(&operand) {
            operand = self.select(&mask, &operand, &Operand::number(Scalar::bool(false)))?;
            operand = self.materialize(&operand, "operand")?;
        }
        self.in_prelude(&format!("masked_{name}"), &operand, float_type, &[axis, mask])
    }

    /// Calls a `def` of the prelude on `operand` as a float, and on `others`. A half is rounded only in the end.
    pub fn in_prelude(
        &mut self,
        name: &str,
        operand: &Operand,
        (dtype, float): (DType, Option<DefaultFloat>),
        others: &[Operand],
    ) -> Result<Operand> {
        let Some(Body::Function(function)) = self.prelude_body(name) else {
            return Err(self.error(Kind::Name, format!("`{name}` is not a function")));
        };
        let first = self.cast(operand, compute_dtype(dtype));
        let arguments = [&first].into_iter().chain(others).map(|argument| Some(Evaluated::from(argument.clone())));
        let context = Context { prelude_call: Some(self.current_span()), is_index_form: false, ..self.context };
        let result = self.expand_function(function, arguments.collect(), 0, context)?;
        let result = self.operand(result)?;
        Ok(Operand { provenance: Provenance { float, ..Provenance::default() }, ..self.cast(&result, dtype) })
    }
}
