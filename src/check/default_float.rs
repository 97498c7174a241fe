//! Keeps `f32` precision from slipping into an `f64` computation.
//!
//! In `x[n] * cos(2 * pi * n / N)` the angle is a *default float*: it is `f32` only because none of its parts has a
//! float dtype. If `x` is `f64`, the author surely wants the angle in `f64` too. But that shows only at the
//! multiplication, after the angle has been built.
//!
//! So each *site* that makes a default float is recorded, and sites whose values flow into each other are joined into
//! a group, with union-find. If a value of a group is converted to `f64`, the definition is evaluated again, and this
//! time the sites of that group give `f64`.
//!
//! A value with a name has its dtype already. After `w[n < N] = cos(2 * pi * n / N)`, the product `x * w` is
//! therefore an error, whose hint asks for a cast.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::stages::StageBatch;
use super::value::Operand;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::DType;

#[derive(Clone, Copy, PartialEq)]
pub enum DefaultFloat {
    /// Holds the number of a site in its group.
    Unnamed(u32),
    /// Like `Unnamed`, for a value that the manual documents as `f32`, such as the `mean` of bytes. Given a name, it
    /// becomes an ordinary `f32`.
    Promised(u32),
    /// Holds the span of the name.
    Named(Span),
}

/// A chain of calls, and a span of the source within it.
type Site = (u32, Span);

/// What is known of the default floats of one statement.
#[derive(Default)]
pub struct DefaultFloats {
    /// The union-find forest: each site with the number of its parent. The root of a group is its own parent.
    sites: Vec<(Site, u32)>,
    /// The sites whose values have been converted to `f64`.
    converted: Vec<u32>,
    /// The sites that give `f64`.
    widened: FxHashSet<Site>,
    /// Numbers the chains of calls. A key is the chain before the last call, and the span of that call.
    chains: FxHashMap<Site, u32>,
    error: Option<Diagnostic>,
}

impl DefaultFloats {
    /// The number of the chain that goes on from `outer` with the call at `span`. The empty chain has 0.
    pub fn chain(&mut self, outer: u32, span: Span) -> u32 {
        let next = self.chains.len() as u32 + 1;
        *self.chains.entry((outer, span)).or_insert(next)
    }

    /// The root of the group of `site`.
    fn group(&mut self, mut site: u32) -> u32 {
        while self.sites[site as usize].1 != site {
            let further = self.sites[self.sites[site as usize].1 as usize].1;
            (self.sites[site as usize].1, site) = (further, further);
        }
        site
    }

    /// Marks the groups that were converted to `f64` as widened, and returns whether there were any.
    fn widen(&mut self) -> bool {
        let converted: FxHashSet<u32> =
            std::mem::take(&mut self.converted).into_iter().map(|site| self.group(site)).collect();
        for site in 0..self.sites.len() as u32 {
            if converted.contains(&self.group(site)) {
                self.widened.insert(self.sites[site as usize].0);
            }
        }
        self.sites.clear();
        !converted.is_empty()
    }
}

impl Checker<'_> {
    /// Evaluates the right side of the statement that defines `name`, and repeats that until no more sites are widened.
    pub fn until_floats_settle<T>(
        &mut self,
        name: &std::rc::Rc<str>,
        evaluate: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (tensors, mentions) = (self.graph.tensors.len(), [self.graph.mentions.len(), self.index_mentions.len()]);
        let loops = self.graph.flow.loops.len();
        self.default_floats = DefaultFloats::default();
        loop {
            self.batch = StageBatch::new(name);
            let value = evaluate(self)?;
            if let Some(error) = self.default_floats.error.take() {
                return Err(error);
            }
            if !self.default_floats.widen() {
                return Ok(value);
            }
            self.graph.tensors.truncate(tensors);
            self.graph.flow.loops.truncate(loops);
            self.constants.retain(|_, (tensor, _)| tensor.0 < tensors);
            self.graph.mentions.truncate(mentions[0]);
            self.index_mentions.truncate(mentions[1]);
            self.wraps.restart();
        }
    }

    /// The dtype of a value made here from `operands`, which promote to `dtype`, and whether it is a default float.
    pub fn float_of(&mut self, dtype: DType, operands: &[&Operand]) -> (DType, Option<DefaultFloat>) {
        let has_float_dtype =
            |operand: &&Operand| operand.dtype.is_float() && !operand.is_weak && operand.provenance.float.is_none();
        if dtype != DType::F32 || self.context.prelude_call.is_some() || operands.iter().any(has_float_dtype) {
            return (dtype, None);
        }
        let (site, floats) = ((self.context.chain, self.current_span()), &mut self.default_floats);
        if floats.widened.contains(&site) {
            return (DType::F64, None);
        }
        let number = floats.sites.len() as u32;
        floats.sites.push((site, number));
        let earlier = || operands.iter().filter_map(|operand| operand.provenance.float);
        let is_promised = earlier().count() > 0 && earlier().all(|float| matches!(float, DefaultFloat::Promised(_)));
        let mut float = if is_promised { DefaultFloat::Promised(number) } else { DefaultFloat::Unnamed(number) };
        for earlier in earlier() {
            match earlier {
                DefaultFloat::Named(_) => float = earlier,
                DefaultFloat::Unnamed(earlier) | DefaultFloat::Promised(earlier) => {
                    let group = floats.group(earlier);
                    floats.sites[group as usize].1 = number;
                }
            }
        }
        (dtype, Some(float))
    }

    /// Like [`Checker::float_of`], for a result of weak values or integers that the manual documents as `f32`.
    pub fn promised_float(&mut self) -> (DType, Option<DefaultFloat>) {
        match self.float_of(DType::F32, &[]) {
            (dtype, Some(DefaultFloat::Unnamed(site))) => (dtype, Some(DefaultFloat::Promised(site))),
            settled => settled,
        }
    }

    /// Notes that `operand` is converted to `f64`.
    pub fn note_f64(&mut self, operand: &Operand) {
        match operand.provenance.float {
            Some(DefaultFloat::Unnamed(site) | DefaultFloat::Promised(site)) => {
                self.default_floats.converted.push(site)
            }
            Some(DefaultFloat::Named(name)) if !self.context.is_dry_run && self.default_floats.error.is_none() => {
                let message = format!("{} has only the precision of f32, but is used as f64", operand.describe());
                let error = self.error(Kind::Type, message).label(name, "this is f32 only by default");
                self.default_floats.error = Some(error.hint(
                    "for the precision of f64, put `f64(...)` inside that definition; \
                     to keep f32, put `f32(...)` around it",
                ));
            }
            _ => {}
        }
    }
}

impl DefaultFloat {
    /// What it becomes when it is given the name at `span`.
    pub fn named(self, span: Span) -> Option<DefaultFloat> {
        match self {
            DefaultFloat::Unnamed(_) => Some(DefaultFloat::Named(span)),
            DefaultFloat::Promised(_) => None,
            DefaultFloat::Named(_) => Some(self),
        }
    }
}
