//! `pad`, which is a view: each mode maps a place in the border to a subscript of the operand.
//!
//! With `v: f32[5]`, a width of 2, and `p = i - 2`, the element `i` is:
//!
//! ```text
//! "constant"   v[p] if 0 <= p < 5 else value
//! "edge"       v[min(max(p, 0), 4)]
//! "reflect"    v[min(abs(p), 8 - p)]
//! "wrap"       v[p % 5]
//! ```

use super::Checker;
use super::convert::Type;
use super::value::{Evaluated, Operand};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, Extent, Index, Scalar, VALUE};

#[derive(Clone, Copy, PartialEq)]
pub enum PadMode {
    Constant,
    Edge,
    Reflect,
    Wrap,
}

impl PadMode {
    pub const ALL: [PadMode; 4] = [PadMode::Constant, PadMode::Edge, PadMode::Reflect, PadMode::Wrap];
    pub const NAMES: [&str; 4] = ["constant", "edge", "reflect", "wrap"];

    /// The subscript for `place`, which may lie up to `reach` beyond either end of an axis.
    fn subscript(self, place: Index, extent: &Extent, reach: i64) -> Index {
        let last = extent.clone() - 1;
        let period = last.clone() * 2;
        match self {
            PadMode::Constant => place,
            _ if reach == 0 => place,
            _ if last == 0 => 0.into(),
            PadMode::Edge => place.maximum(&0.into()).minimum(&last),
            PadMode::Wrap => place.modulo_by(extent),
            // Without a remainder, a loop can be cut at the edges.
            PadMode::Reflect if reach <= last.lower_bound() => {
                place.maximum(&-place.clone()).minimum(&(-place + &period))
            }
            PadMode::Reflect => {
                let phase = place.modulo_by(&period);
                phase.minimum(&(-phase.clone() + &period))
            }
        }
    }
}

impl Checker<'_> {
    /// Reads the widths before and after each axis. As in NumPy, a number or a single pair serves all axes.
    pub fn pad_widths(&mut self, operand: &Operand, widths: &Evaluated) -> Result<Vec<Vec<Extent>>> {
        let mut pairs = Vec::new();
        match widths {
            Evaluated::Operand(widths) if widths.rank() == 2 => {
                for pair in self.operands(widths.clone().into())? {
                    pairs.push(self.size_expressions(&pair.into())?);
                }
            }
            Evaluated::List(items) if items.iter().any(|item| matches!(item, Evaluated::List(_))) => {
                for pair in items.iter() {
                    pairs.push(self.size_expressions(pair)?);
                }
            }
            _ => pairs.push(self.size_expressions(widths)?),
        }
        if let [only] = &pairs[..] {
            pairs = vec![if only.len() == 1 { vec![only[0].clone(); 2] } else { only.clone() }; operand.rank()];
        }
        if pairs.len() != operand.rank() || pairs.iter().any(|pair| pair.len() != 2) {
            let message = format!("{} needs a number, or `[before, after]` for each of its axes", operand.describe());
            return Err(self.error(Kind::Shape, message).hint("two rows above a matrix are `[[2, 0], [0, 0]]`"));
        }
        for width in pairs.iter().flatten().filter(|width| width.lower_bound() < 0) {
            let error = self.error(Kind::Shape, format!("the width {VALUE} is negative")).hint("a slice cuts an axis");
            self.refuse_if(vec![-width.clone() - 1], width, error)?;
        }
        Ok(pairs)
    }

    pub fn pad(
        &mut self,
        operand: &Operand,
        widths: &[Vec<Extent>],
        mode: PadMode,
        value: Option<Operand>,
    ) -> Result<Operand> {
        let padded = |(extent, pair): (&Extent, &Vec<Extent>)| extent.clone() + &pair[0] + &pair[1];
        let shape = self.extents(operand.shape.iter().zip(widths).map(padded).collect())?;
        let (mut subscripts, mut tests) = (Vec::new(), Vec::new());
        for ((position, extent), pair) in self.view_positions(&shape)?.into_iter().zip(&operand.shape).zip(widths) {
            let (place, reach) = (position - &pair[0], pair[0].maximum(&pair[1]));
            if mode == PadMode::Constant {
                let edges = [place.clone(), -place.clone() + extent - 1];
                tests.extend(edges.map(|edge| self.graph.exprs.non_negative(edge)));
            } else if extent.lower_bound() <= 0 && reach.upper_bound() > 0 {
                let message = format!("{} has an empty axis, and so nothing to repeat", operand.describe());
                self.refuse_if(vec![-extent.clone(), reach.clone() - 1], extent, self.error(Kind::Shape, message))?;
            }
            subscripts.push(mode.subscript(place, extent, reach.upper_bound()));
        }
        if value.is_some() && mode != PadMode::Constant {
            return Err(self.error(Kind::Type, "only the mode \"constant\" takes a `value`".into()));
        }
        let inner = self.view(operand, shape.clone(), subscripts);
        if mode != PadMode::Constant {
            return Ok(inner);
        }
        let value = self.border_value(&inner, value)?;
        let is_inside = self.graph.exprs.all(&tests);
        let is_inside = if operand.shape.contains(&0.into()) { self.graph.exprs.bool(false) } else { is_inside };
        self.select(&self.formula(shape, is_inside), &inner, &value)
    }

    /// The value of a constant border, which must not change the dtype of `inner`.
    fn border_value(&self, inner: &Operand, value: Option<Operand>) -> Result<Operand> {
        let Some(value) = value else { return Ok(Operand::number(Scalar::bool(false))) };
        let flag = self.flag(&value.clone().into()).ok().filter(|_| inner.dtype == DType::Bool);
        let value = flag.map_or(value, |flag| Operand::number(Scalar::bool(flag)));
        if value.rank() == 0 && Type::promoted(&[inner, &value]).dtype == inner.dtype {
            return Ok(value);
        }
        let error = self.mismatch(&format!("one {} as the border's value", inner.dtype.name()), &value.into());
        Err(error.hint("`pad` keeps the dtype, so cast the tensor or the value"))
    }
}
