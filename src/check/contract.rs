//! Functions of whole tensors that read each element many times: `matmul`, `einsum`, `softmax` and `cumsum`.

use super::convert::{Type, working};
use super::reduce::{Fold, Options};
use super::value::{Operand, Provenance, Value};
use super::{Body, Checker, Place};
use crate::diagnostic::{Kind, Result};
use crate::ir::{Index, Op, Var, element_count};

/// What an axis of a product is called: a letter, or its distance from the end of the batch axes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
        let refusal = |why: String| {
            self.error(Kind::Shape, format!("{} and {} cannot be multiplied: {why}", left.describe(), right.describe()))
        };
        let (Some(&columns), Some(&rows)) = (left.shape.last(), right.shape.get(right.rank().saturating_sub(2))) else {
            let hint = if self.place.is_index_form { "single elements multiply with `*`" } else { "scale with `*`" };
            return Err(refusal("one has no axes".into()).hint(hint));
        };
        if columns != rows {
            return Err(refusal(format!("the inner extents {columns} and {rows} differ")));
        }
        let ranks = [left, right].map(|operand| operand.rank().saturating_sub(2));
        let (row, column) = (if left.rank() > 1 { "i" } else { "" }, if right.rank() > 1 { "j" } else { "" });
        let terms = [labels(&format!("...{row}k"), ranks[0]), labels(&format!("...k{column}"), ranks[1])];
        let result = labels(&format!("...{row}{column}"), ranks[0].max(ranks[1]));
        self.contract(&[left, right], &terms, &result)
    }

    pub fn einsum(&mut self, equation: &str, operands: &[Operand]) -> Result<Operand> {
        let refusal = |kind, why: String| self.error(kind, format!("the equation {why}"));
        let equation: String = equation.split(' ').collect();
        let (inputs, output) =
            equation.split_once("->").map_or((&*equation, None), |(inputs, output)| (inputs, Some(output)));
        let texts: Vec<&str> = inputs.split(',').collect();
        for text in texts.iter().chain(&output) {
            if let Some(stray) = text.replacen("...", "", 1).chars().find(|letter| !letter.is_ascii_alphabetic()) {
                return Err(refusal(
                    Kind::Shape,
                    format!("holds `{stray}`, where only letters and one `...` may stand"),
                ));
            }
        }
        if texts.len() != operands.len() {
            return Err(refusal(
                Kind::Type,
                format!("names {} operands, but is given {}", texts.len(), operands.len()),
            ));
        }
        let mut terms = Vec::new();
        for (text, operand) in texts.iter().zip(operands) {
            let term = labels(text, operand.rank().saturating_sub(labels(text, 0).len()));
            if term.len() != operand.rank() {
                return Err(refusal(
                    Kind::Shape,
                    format!("has `{text}` for {}, whose rank differs", operand.describe()),
                ));
            }
            terms.push(term);
        }
        let all = terms.concat();
        let batch_rank = (0..).take_while(|&back| all.contains(&Label::Batch(back))).count();
        let result = match output {
            Some(output) => labels(output, batch_rank),
            None => {
                let letters = ('A'..='z').map(Label::Letter);
                batch(batch_rank)
                    .chain(letters.filter(|letter| all.iter().filter(|&used| used == letter).count() == 1))
                    .collect()
            }
        };
        for (at, label) in result.iter().enumerate() {
            if let (Label::Letter(letter), true) = (label, !all.contains(label) || result[..at].contains(label)) {
                let why = if all.contains(label) { "twice" } else { "but in no operand" };
                return Err(refusal(Kind::Shape, format!("has `{letter}` in its result {why}")));
            }
        }
        self.contract(&operands.iter().collect::<Vec<_>>(), &terms, &result)
    }

    /// Every label with its extent, in the order in which they first appear.
    fn label_extents(&self, operands: &[&Operand], terms: &[Vec<Label>]) -> Result<Vec<(Label, i64)>> {
        let mut found: Vec<(Label, i64, usize)> = Vec::new();
        for (number, (operand, term)) in operands.iter().zip(terms).enumerate() {
            for (axis, (&label, &extent)) in term.iter().zip(&operand.shape).enumerate() {
                let is_diagonal =
                    term[..axis].iter().zip(&operand.shape).all(|(own, &other)| *own != label || other == extent);
                match found.iter_mut().find(|known| known.0 == label) {
                    None => found.push((label, extent, number)),
                    Some(known) if is_diagonal && (extent == 1 || extent == known.1) => {}
                    Some(known) if is_diagonal && known.1 == 1 => *known = (label, extent, number),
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
        Ok(found.into_iter().map(|(label, extent, _)| (label, extent)).collect())
    }

    /// The product of `operands`, summed over the labels that `result` lacks.
    fn contract(&mut self, operands: &[&Operand], terms: &[Vec<Label>], result: &[Label]) -> Result<Operand> {
        let extents = self.label_extents(operands, terms)?;
        let vars: Vec<Var> = extents.iter().map(|&(_, extent)| self.unnamed_var(extent)).collect();
        let number =
            |label: &Label| extents.iter().position(|(known, _)| known == label).expect("every label is an operand's");
        let (Type { dtype, .. }, provenance) = self.mixed(operands, Type::promoted(operands).strong());
        let mut factors = Vec::new();
        for (at, (operand, term)) in operands.iter().zip(terms).enumerate() {
            self.require_fit(operand, dtype)?;
            let role = if operands.len() == 2 { ["lhs", "rhs"][at] } else { "operand" };
            let operand =
                if term.len() < extents.len() { self.hold_if_computed(operand, role)? } else { (*operand).clone() };
            let subscripts =
                term.iter().map(number).zip(&operand.shape).map(|(label, &extent)| {
                    if extent == extents[label].1 { vars[label].into() } else { Index::default() }
                });
            let element =
                self.read(&operand, if operand.is_weak { working(dtype) } else { dtype }, subscripts.collect());
            let element = self.graph.exprs.cast(element, working(dtype));
            let provenance = Provenance { wrap: operand.provenance.wrap, ..Provenance::default() };
            factors.push(Operand { provenance, ..self.formula(Vec::new(), element) });
        }
        let mut product = factors.remove(0);
        for factor in &factors {
            product = self.apply(Op::Mul, &[&product, factor])?;
        }
        let summed: Vec<Var> =
            vars.iter().zip(&extents).filter(|(_, (label, _))| !result.contains(label)).map(|(var, _)| *var).collect();
        let mut wrap = product.provenance.wrap;
        if !summed.is_empty() {
            self.needs_whole(&product, "summed");
            let counts: Vec<i64> = summed.iter().map(|&var| self.extent_of(var)).collect();
            wrap = self.wrap_of_sum(&product, element_count(&counts));
        }
        let provenance = Provenance { wrap, float: provenance.float, ..Provenance::default() };
        let shape: Vec<i64> = result.iter().map(|label| extents[number(label)].1).collect();
        let kept = result.iter().map(|label| vars[number(label)]).zip(self.view_positions(&shape)?).collect();
        let sums =
            self.sum_in_own_dtype(Fold { kept, axes: summed, shape, values: vec![product], mask: None }, dtype)?;
        Ok(Operand { provenance, ..sums })
    }

    pub fn cumsum(&mut self, operand: &Operand, axis: usize) -> Result<Operand> {
        let operand = self.hold_if_computed(operand, "operand")?;
        let vars: Vec<Var> = operand.shape.iter().map(|&extent| self.unnamed_var(extent)).collect();
        let mut subscripts: Vec<Index> = vars.iter().map(|&var| var.into()).collect();
        let (mut axes, mut mask) = (Vec::new(), None);
        if let Some(&extent) = operand.shape.get(axis) {
            let earlier = self.unnamed_var(extent);
            let distance = std::mem::replace(&mut subscripts[axis], earlier.into()) - &earlier.into();
            mask = Some(self.graph.exprs.non_negative(distance));
            axes.push(earlier);
        }
        let values = vec![self.view(&operand, Vec::new(), subscripts)];
        let kept = vars.into_iter().zip(self.positions(&operand.shape)).collect();
        let sums =
            self.builtin_fold("sum", Fold { kept, axes, shape: operand.shape, values, mask }, &Options::default())?;
        self.operand(sums)
    }

    /// `softmax` or `log_softmax`, from the prelude.
    pub fn softmax(&mut self, name: &str, operand: &Operand, axis: usize) -> Result<Operand> {
        let Some(Body::Function(function)) = self.prelude_body(name) else {
            return Err(self.error(Kind::Name, format!("`{name}` is not a function")));
        };
        let (dtype, float) = self.viewed_as_float(operand);
        let held = self.hold_if_computed(operand, "operand")?;
        let arguments = [self.cast(&held, working(dtype)), Operand::integer(axis as i64)];
        let place = Place { site: Some(self.here()), is_index_form: false, ..self.place };
        let result =
            self.expand_function(function, arguments.map(|argument| Some(Value::from(argument))).into(), 0, place)?;
        let result = self.operand(result)?;
        Ok(Operand { provenance: Provenance { float, ..Provenance::default() }, ..self.cast(&result, dtype) })
    }
}
