//! Keeps `f32` from slipping into an `f64` computation.
//!
//! In `x[n] * cos(2 * pi * n / N)` the angle is a *default float*: it is `f32` only because none of its parts has a float
//! dtype. That `x` is `f64` shows only after the angle has been built. So the places that make a default float are
//! noted, in groups of those whose values flow together. If a group meets an `f64`, the definition is checked a second
//! time, and those places give `f64`. A named value has been settled already, so for it the meeting is an error.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::stages::Batch;
use super::value::Operand;
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::DType;

#[derive(Clone, Copy, PartialEq)]
pub enum DefaultFloat {
    /// By the number of a site in its group.
    Unnamed(u32),
    /// The same, for one whose `f32` the manual promises, such as the `mean` of bytes. A name makes it a plain `f32`.
    Promised(u32),
    /// By the place of the name.
    Named(Span),
}

/// A place in the source, within one chain of calls.
type Site = (u32, Span);

/// What is known of the default floats of one statement.
#[derive(Default)]
pub struct DefaultFloats {
    /// Each site with another of its group. Those links lead to one that stands for the group, and links to itself.
    sites: Vec<(Site, u32)>,
    /// The sites whose values have met an `f64`.
    met: Vec<u32>,
    /// The sites that give `f64`.
    widened: FxHashSet<Site>,
    /// The number of each chain of calls, by that of the chain before its last call and by the place of that call.
    chains: FxHashMap<Site, u32>,
    refusal: Option<Diagnostic>,
}

impl DefaultFloats {
    /// The number of the chain that goes on from `outer` with the call at `span`. The empty chain has 0.
    pub fn chain(&mut self, outer: u32, span: Span) -> u32 {
        let next = self.chains.len() as u32 + 1;
        *self.chains.entry((outer, span)).or_insert(next)
    }

    fn group(&mut self, mut site: u32) -> u32 {
        while self.sites[site as usize].1 != site {
            let further = self.sites[self.sites[site as usize].1 as usize].1;
            (self.sites[site as usize].1, site) = (further, further);
        }
        site
    }

    /// Widens the groups that have met an `f64`, and says whether there were any.
    fn widen(&mut self) -> bool {
        let met: FxHashSet<u32> = std::mem::take(&mut self.met).into_iter().map(|site| self.group(site)).collect();
        for site in 0..self.sites.len() as u32 {
            if met.contains(&self.group(site)) {
                self.widened.insert(self.sites[site as usize].0);
            }
        }
        self.sites.clear();
        !met.is_empty()
    }
}

impl Checker<'_> {
    /// Evaluates the right side of the statement that defines `name`, again for as long as that widens something.
    pub fn until_floats_settle<T>(
        &mut self,
        name: &std::rc::Rc<str>,
        evaluate: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (tensors, mentions) = (self.graph.tensors.len(), [self.graph.mentions.len(), self.index_mentions.len()]);
        self.default_floats = DefaultFloats::default();
        loop {
            self.statement = Batch::new(name);
            let value = evaluate(self)?;
            if let Some(refusal) = self.default_floats.refusal.take() {
                return Err(refusal);
            }
            if !self.default_floats.widen() {
                return Ok(value);
            }
            self.graph.tensors.truncate(tensors);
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
        if dtype != DType::F32 || self.place.site.is_some() || operands.iter().any(has_float_dtype) {
            return (dtype, None);
        }
        let (site, floats) = ((self.place.chain, self.here()), &mut self.default_floats);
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

    /// The same for a float that the manual says is `f32`, made of weak values or of integers.
    pub fn promised_float(&mut self) -> (DType, Option<DefaultFloat>) {
        match self.float_of(DType::F32, &[]) {
            (dtype, Some(DefaultFloat::Unnamed(site))) => (dtype, Some(DefaultFloat::Promised(site))),
            settled => settled,
        }
    }

    /// Notes that `operand` is converted to `f64`.
    pub fn note_f64(&mut self, operand: &Operand) {
        match operand.provenance.float {
            Some(DefaultFloat::Unnamed(site) | DefaultFloat::Promised(site)) => self.default_floats.met.push(site),
            Some(DefaultFloat::Named(name)) if !self.place.is_trial && self.default_floats.refusal.is_none() => {
                let message = format!("{} has only the precision of f32, but is used as f64", operand.describe());
                let error = self.error(Kind::Type, message).label(name, "f32 only for want of a dtype");
                self.default_floats.refusal = Some(error.hint(
                    "for the precision of f64, put `f64(...)` inside that definition; \
                     to keep f32, put `f32(...)` around it",
                ));
            }
            _ => {}
        }
    }
}

impl DefaultFloat {
    /// What it is once it has the name at `span`.
    pub fn named(self, span: Span) -> Option<DefaultFloat> {
        match self {
            DefaultFloat::Unnamed(_) => Some(DefaultFloat::Named(span)),
            DefaultFloat::Promised(_) => None,
            DefaultFloat::Named(_) => Some(self),
        }
    }
}
