//! List literals. A list of weak numbers is packed into a table as it is read, so that one with millions of numbers
//! takes little time and memory.

use super::Checker;
use super::evaluate::literal;
use super::value::{Elements, Evaluated, Operand};
use crate::diagnostic::Result;
use crate::ir::{DType, Extent, Scalar};
use crate::syntax::ast::Expr;

/// The items of a list so far. Weak numbers and lists of one shape are packed as they come.
#[derive(Default)]
struct Items {
    row_shape: Vec<Extent>,
    rows: usize,
    numbers: Vec<Scalar>,
    /// The first item that could not be packed, and all after it.
    others: Vec<Evaluated>,
}

impl Items {
    fn pack(&mut self, shape: &[Extent], numbers: &[Scalar]) -> bool {
        if self.rows == 0 {
            self.row_shape = shape.to_vec();
        }
        let fits = self.others.is_empty() && self.row_shape == shape;
        if fits {
            self.numbers.extend(numbers);
            self.rows += 1;
        }
        fits
    }

    fn push(&mut self, value: Evaluated) {
        match &value {
            Evaluated::Operand(row) if row.known().is_some_and(|numbers| self.pack(&row.shape, numbers)) => {}
            _ => self.others.push(value),
        }
    }

    fn table(shape: Vec<Extent>, numbers: &[Scalar]) -> Evaluated {
        let dtype = numbers.iter().map(|number| number.dtype()).reduce(DType::promote).unwrap_or(DType::F64);
        Operand::new(shape, dtype, Elements::Known(numbers.iter().map(|number| number.cast(dtype)).collect())).into()
    }

    fn finish(self) -> Evaluated {
        if self.others.is_empty() {
            return Items::table([&[(self.rows as i64).into()], &self.row_shape[..]].concat(), &self.numbers);
        }
        let length = self.numbers.len().checked_div(self.rows).unwrap_or(0);
        let rows =
            (0..self.rows).map(|row| Items::table(self.row_shape.clone(), &self.numbers[row * length..][..length]));
        Evaluated::List(rows.chain(self.others).collect())
    }
}

impl<'a> Checker<'a> {
    #[inline(never)]
    pub fn list(&mut self, exprs: &'a [Expr]) -> Result<Evaluated> {
        let mut items = Items::default();
        for expr in exprs {
            if !literal(expr).is_some_and(|number| items.pack(&[], &[number])) {
                let before = items.numbers.len();
                items.push(self.evaluate(expr)?);
                self.graph.exprs.add_work(2 * (items.numbers.len() - before));
            }
        }
        self.graph.exprs.add_work(items.numbers.len() + items.row_shape.len());
        Ok(items.finish())
    }
}
