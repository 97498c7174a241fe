//! Index arithmetic as text, for printed nests and for the shapes in messages.

use super::{Atom, Index, IndexOp};
use crate::support::sorting::Order;

/// How tightly a form must bind to stand in some place without brackets.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Tightness {
    Any,
    Product,
    Operand,
}

/// Gives the text of a variable or of data.
type Leaf<'a> = &'a mut dyn FnMut(&Atom, Tightness) -> String;

fn bracketed(text: String, is_needed: bool) -> String {
    if is_needed { format!("({text})") } else { text }
}

impl Index {
    pub fn text(&self, needed: Tightness, leaf: Leaf) -> String {
        let mut terms: Vec<&(Atom, i64)> = self.terms().iter().collect();
        terms.order_by(|(_, factor)| (*factor < 0, std::cmp::Reverse(factor.abs())));
        let constant = self.constant();
        let constant_leads = terms.first().is_none_or(|term| term.1 < 0 && constant > 0);
        let mut text = if constant_leads { constant.to_string() } else { String::new() };
        for (atom, factor) in &terms {
            let leads = text.is_empty();
            text += [[" + ", " - "], ["", "-"]][usize::from(leads)][usize::from(*factor < 0)];
            let is_operand = factor.abs() > 1 || leads && *factor < 0;
            text += &atom.text(if is_operand { Tightness::Operand } else { Tightness::Product }, leaf);
            if factor.abs() > 1 {
                text += &format!("*{}", factor.abs());
            }
        }
        if !constant_leads && constant != 0 {
            text += &format!(" {} {}", if constant < 0 { '-' } else { '+' }, constant.unsigned_abs());
        }
        let tightness = match terms[..] {
            [] => Tightness::Operand,
            [(Atom::Var(_) | Atom::Size(_), 1)] if constant == 0 => Tightness::Operand,
            [_] if constant == 0 => Tightness::Product,
            _ => Tightness::Any,
        };
        bracketed(text, tightness < needed)
    }
}

impl Atom {
    fn text(&self, needed: Tightness, leaf: Leaf) -> String {
        let compound = match self {
            Atom::Var(_) | Atom::Data(..) => return leaf(self, needed),
            Atom::Size(size) => return size.name.clone(),
            Atom::Compound(compound) => compound,
        };
        let (a, b) = (&compound.a, &compound.b);
        let symbol = match compound.op {
            IndexOp::Div | IndexOp::DivBySize => " // ",
            IndexOp::Mod | IndexOp::ModBySize => " % ",
            IndexOp::MulBySize => "*",
            IndexOp::Min | IndexOp::Max => {
                let name = if compound.op == IndexOp::Min { "min" } else { "max" };
                return format!("{name}({}, {})", a.text(Tightness::Any, leaf), b.text(Tightness::Any, leaf));
            }
        };
        let text = format!("{}{symbol}{}", a.text(Tightness::Product, leaf), b.text(Tightness::Operand, leaf));
        bracketed(text, needed == Tightness::Operand && compound.op != IndexOp::MulBySize)
    }
}
