//! Size expressions: the integers that extents, bounds and slices are made of, which may depend on open sizes.
//!
//! A fixed size is a weak number, and arithmetic on it is folded. An open size is a weak *formula*, marked as
//! [following the sizes](Operand::follows_sizes), and so is whatever is worked out from such formulas and numbers. It
//! is then treated as a number would be, and [`Checker::size_expression`] turns it into index arithmetic.
//!
//! A rule on sizes is stated once, with [`Checker::refuse_if`]. It is an error at once if every value breaks it, as a
//! fixed size does, and otherwise becomes a check that `resize` makes. With `size N = 8 from 0 to 50`, the extent
//! `N - 2` compiles, and `resize({ N: 1 })` then says that the extent -1 is negative.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::value::{Elements, Evaluated, Operand};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{DType, ExprId, Exprs, Extent, Index, Node, Op, OpenSize, Range, VALUE};
use crate::syntax::ast::Name;

/// They are the parameters of one function of the module.
const MAX_OPEN_SIZES: usize = 256;
/// A heavier formula of open sizes is refused, since every subscript that uses it would be as heavy.
const MAX_WEIGHT: usize = 128;
/// The most different open extents among which an equal one is looked for.
const MAX_COMPARED_EXTENTS: usize = 256;

/// 1 where `margin >= 0`, and 0 elsewhere.
pub fn indicator(margin: Extent) -> Extent {
    (margin + 1).minimum(&1.into()).maximum(&0.into())
}

/// `then` where `holds` is 1, and `otherwise` where it is 0.
pub fn pick(holds: &Extent, then: Extent, otherwise: Extent) -> Extent {
    (then - &otherwise).times(holds) + &otherwise
}

/// The value of a node as index arithmetic, given that of the nodes below it. A bool is 0 or 1.
fn arithmetic(exprs: &Exprs, id: ExprId, known: &FxHashMap<ExprId, Extent>) -> Option<Extent> {
    let of = |operand: &ExprId| known.get(operand).cloned();
    let is_zero = |index: Extent| indicator(index.minimum(&-index.clone()));
    Some(match exprs.node(id) {
        _ if exprs.dtype(id).is_float() => return None,
        Node::Const(value) => value.as_i64().into(),
        Node::Index(index) => index.clone(),
        Node::NonNegative(margin) => indicator(margin.clone()),
        Node::IsZero(difference) => is_zero(difference.clone()),
        Node::Cast(from) | Node::Checked(from, _) => of(from)?,
        Node::Select(condition, then, otherwise) => pick(&of(condition)?, of(then)?, of(otherwise)?),
        Node::Apply(op, operands) => {
            let (a, b) = (of(&operands[0])?, of(operands.last()?)?);
            let is_bool = exprs.dtype(id) == DType::Bool;
            match op {
                Op::Add => a + &b,
                Op::Sub => a - &b,
                Op::Neg => -a,
                Op::Mul | Op::Square => a.times(&b),
                Op::FloorDiv if b.lower_bound() >= 0 => a.divided_by(&b),
                Op::FloorDiv if b.upper_bound() < 0 => (-a).divided_by(&-b),
                Op::Mod if b.lower_bound() >= 0 => a.modulo_by(&b),
                Op::Abs => a.maximum(&-b),
                Op::Relu => a.maximum(&0.into()),
                Op::Minimum => a.minimum(&b),
                Op::Maximum => a.maximum(&b),
                Op::And if is_bool => a.minimum(&b),
                Op::Or if is_bool => a.maximum(&b),
                Op::Not => -a + if is_bool { 1 } else { -1 },
                Op::Le => indicator(b - &a),
                Op::Lt => indicator(b - &a - 1),
                Op::Eq => is_zero(a - &b),
                Op::Ne => -is_zero(a - &b) + 1,
                _ => return None,
            }
        }
        _ => return None,
    })
}

impl Checker<'_> {
    pub fn open_size(&mut self, name: &Name, default: i64, range: Range) -> Result<Extent> {
        let sizes = &mut self.graph.exprs.open_sizes;
        if sizes.len() == MAX_OPEN_SIZES {
            return Err(Diagnostic::new(Kind::Limit, name.span, format!("more than {MAX_OPEN_SIZES} sizes are open")));
        }
        let (id, name) = (sizes.len(), name.text.to_string());
        sizes.push(Rc::new(OpenSize { id, name, range, value: default.into() }));
        Ok(sizes[id].clone().into())
    }

    /// A size expression as a weak integer.
    pub fn size_operand(&mut self, size: &Extent) -> Operand {
        if let Some(constant) = size.as_constant() {
            return Operand::integer(constant);
        }
        let element = self.graph.exprs.wide_index(size);
        Operand { is_weak: true, follows_sizes: true, ..self.formula(Vec::new(), element) }
    }

    /// A list of size expressions, as `.shape` gives it.
    pub fn size_list(&mut self, sizes: &[Extent]) -> Evaluated {
        let items: Vec<Evaluated> = sizes.iter().map(|size| self.size_operand(size).into()).collect();
        match sizes.iter().map(Index::as_constant).collect::<Option<Vec<i64>>>() {
            Some(numbers) => Operand::integers(&numbers).into(),
            None => Evaluated::List(items.into()),
        }
    }

    /// Reads an integer that is made of literals and sizes.
    pub fn size_expression(&mut self, value: &Evaluated) -> Result<Extent> {
        let Evaluated::Operand(operand @ Operand { follows_sizes: true, dtype: DType::I64, .. }) = value else {
            return self.integer(value).map(Index::from);
        };
        let (Elements::Formula(root), 0) = (&operand.elements, operand.rank()) else {
            return Err(self.mismatch("an integer made of literals and sizes", value));
        };
        let mut known = FxHashMap::default();
        for id in self.graph.exprs.reachable(&[*root]) {
            let found = arithmetic(&self.graph.exprs, id, &known).filter(|found| found.weight() <= MAX_WEIGHT);
            let Some(found) = found else {
                let error = self.error(Kind::Shape, "this formula of open sizes cannot be used as a size".into());
                return Err(error.hint("make it a short one of `+ - * // %`, `min`, `max` and conditionals"));
            };
            if let Node::Checked(..) = self.graph.exprs.node(id) {
                let error = self.error(Kind::Runtime, "integer division by zero in a size".into());
                self.refuse_if(vec![found.clone(), -found.clone()], &found, error)?;
            }
            known.insert(id, found);
        }
        Ok(known.remove(root).expect("the root is the last node"))
    }

    /// Reads a list of size expressions, or a single one.
    pub fn size_expressions(&mut self, value: &Evaluated) -> Result<Vec<Extent>> {
        match value {
            Evaluated::List(items) => items.iter().map(|item| self.size_expression(item)).collect(),
            Evaluated::Operand(list) if list.follows_sizes && list.rank() == 1 => {
                let mut sizes = Vec::new();
                for at in 0..list.shape[0].value() {
                    let element = self.read(list, list.dtype, vec![at.into()]);
                    let item = Operand { is_weak: true, follows_sizes: true, ..self.formula(Vec::new(), element) };
                    sizes.push(self.size_expression(&item.into())?);
                }
                Ok(sizes)
            }
            Evaluated::Operand(size) if size.follows_sizes => Ok(vec![self.size_expression(value)?]),
            _ => Ok(self.integers(value)?.into_iter().map(Index::from).collect()),
        }
    }

    /// Refuses the sizes at which none of `margins` is negative. `error` has [`VALUE`] in the place of `value`.
    pub fn refuse_if(&mut self, margins: Vec<Extent>, value: &Extent, mut error: Diagnostic) -> Result<()> {
        if margins.iter().all(|margin| margin.lower_bound() >= 0) {
            error.message = error.message.replace(VALUE, &value.to_string());
            return Err(error);
        }
        self.graph.exprs.check_sizes(margins, value, error);
        Ok(())
    }

    /// Refuses the sizes at which `value` lies outside `lo..end`.
    pub fn require_within(
        &mut self,
        value: &Extent,
        (lo, end): (&Extent, &Extent),
        error: &dyn Fn(&Self) -> Diagnostic,
    ) -> Result<()> {
        for margin in [lo.clone() - value - 1, value.clone() - end] {
            if margin.upper_bound() >= 0 {
                self.refuse_if(vec![margin], value, error(self))?;
            }
        }
        Ok(())
    }

    /// Checks a size expression as an extent. Extents that are provably equal come out as equal values.
    pub fn extent(&mut self, extent: Extent) -> Result<Extent> {
        if self.open_extents.contains(&extent) {
            return Ok(extent);
        }
        if extent.weight() > MAX_WEIGHT {
            return Err(self.error(Kind::Limit, "this extent is too long a formula of open sizes".into()));
        }
        if extent.lower_bound() < 0 {
            let error = self.error(Kind::Shape, format!("the extent {VALUE} is negative"));
            self.refuse_if(vec![-extent.clone() - 1], &extent, error)?;
        }
        if extent.upper_bound() > i32::MAX.into() {
            let error = self.error(Kind::Limit, format!("the extent {VALUE} is not below 2^31"));
            self.refuse_if(vec![extent.clone() - (1 << 31)], &extent, error)?;
        }
        if extent.lower_bound() == extent.upper_bound() {
            return Ok(extent.lower_bound().into());
        }
        let is_equal = |known: &&Extent| {
            known.value() == extent.value()
                && [(*known, &extent), (&extent, *known)].iter().all(|&(a, b)| (a.clone() - b).upper_bound() <= 0)
        };
        let equal = self.open_extents.iter().find(is_equal).cloned();
        if equal.is_none() && self.open_extents.len() < MAX_COMPARED_EXTENTS {
            self.open_extents.push(extent.clone());
        }
        Ok(equal.unwrap_or(extent))
    }

    /// The number that `size` is, for `what` cannot depend on an open size.
    pub fn fixed(&self, size: &Extent, what: &str, hint: &str) -> Result<i64> {
        let error =
            || self.error(Kind::Shape, format!("{what} cannot depend on an open size, as {size} does")).hint(hint);
        size.as_constant().ok_or_else(error)
    }
}
