//! Random reductions, in both forms, with masks, loop bounds, scatters and scans.

use nestling::internals::ir::DType;

use super::access::inserted;
use super::generator::{Generator, Space, binders};

impl Generator {
    pub fn reduction(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        let names = ["sum", "sum", "sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "digest", "spread"];
        let name = self.pick(&names);
        let operand =
            if matches!(name, "sum" | "max" | "min") && self.random.bool() { dtype } else { self.dtype(|_| true) };
        let wrapper = match name {
            "sum" if operand.is_float() => "whole",
            "prod" if operand.is_float() => "sign",
            // Of 0 and -0, either may win.
            "max" | "min" if operand.is_float() => "0 + ",
            _ => "",
        };
        format!("{}({})", dtype.name(), self.reduce(name, wrapper, operand, space, depth))
    }

    pub fn inexact_reduction(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        match (self.pick(&["mean", "var", "std", "logsumexp", "softmax", "log_softmax"]), space) {
            (name @ ("softmax" | "log_softmax"), Space::Whole(shape)) => {
                format!("{name}({}, {})", self.whole(dtype, shape, depth), self.random.usize(..shape.len().max(1)))
            }
            (name @ ("mean" | "var" | "std"), _) => self.reduce(name, "whole", dtype, space, depth),
            _ => self.reduce("logsumexp", "", dtype, space, depth),
        }
    }

    /// `name(wrapper(operand))`, over one or two new axes.
    fn reduce(&mut self, name: &str, wrapper: &str, operand: DType, space: &Space, depth: usize) -> String {
        let mut extents = vec![self.extent(space.size())];
        if self.random.u8(..4) == 0 {
            extents.push(self.extent(space.size() * extents[0].max(1)));
        }
        let is_masked =
            self.random.u8(..3) == 0 || extents.contains(&0) && (name.ends_with("max") || name.ends_with("min"));
        let mut options = String::new();
        if name.starts_with("arg") && self.random.bool() {
            options += ", select_last_index=true";
        }
        let (head, inner) = match space {
            Space::Whole(shape) => {
                let (mut whole, mut axes) = (shape.clone(), Vec::new());
                for extent in extents {
                    axes.push(self.random.usize(axes.last().map_or(0, |last| last + 1)..=whole.len()));
                    whole = inserted(&whole, axes[axes.len() - 1], extent);
                }
                options += &format!(", axis={axes:?}");
                (String::new(), Space::Whole(whole))
            }
            Space::Indexed(spatial) => {
                let reduced: Vec<_> = extents.into_iter().map(|extent| (self.name("k"), extent)).collect();
                if is_masked && self.random.bool() {
                    return self.one_pass(
                        &format!("{name}{}({wrapper}", binders(&reduced)),
                        operand,
                        spatial,
                        &reduced,
                        depth,
                    ) + &options
                        + ")";
                }
                (binders(&reduced), Space::Indexed([&spatial[..], &reduced].concat()))
            }
        };
        if is_masked {
            options += &format!(", where={}", self.condition(&inner, depth));
        }
        format!("{name}{head}({wrapper}({}){options})", self.expression(operand, &inner, depth))
    }

    /// A scatter, a scan or a bounded loop, up to its options.
    fn one_pass(
        &mut self,
        head: &str,
        operand: DType,
        spatial: &[(String, i64)],
        reduced: &[(String, i64)],
        depth: usize,
    ) -> String {
        let ((target, _), (step, _)) = (self.pick(spatial), self.pick(reduced));
        let inner = Space::Indexed(spatial.iter().chain(reduced).filter(|index| index.0 != target).cloned().collect());
        let (key, counter) = (self.dtype(|_| true), self.dtype(DType::is_integer));
        let mut condition = match self.random.u8(..5) {
            0 | 1 => format!("{} == {target}", self.expression(key, &inner, depth)),
            2 | 3 => format!("{step} {} {target}", self.pick(&["<=", "<", ">=", ">"])),
            _ => format!("{step} < {}", self.tensor(counter, &[])),
        };
        if self.random.u8(..3) == 0 {
            condition += &format!(" and {}", self.condition(&inner, 0));
        }
        format!("{head}({}), where={condition}", self.expression(operand, &inner, depth))
    }
}
