//! Addresses: a pointer that a whole step shares, and static offsets from it.

use super::evaluate::Values;
use super::{Lowering, lane_count};
use crate::ir::{Atom, Index, TensorId, Var};
use crate::wasm::machine::Code::{i32_add, i32_load};
use crate::wasm::machine::{Address, Source, Val};
use crate::wasm::memory::Place;

/// How many origins are searched before one is worked out anew.
const REMEMBERED: usize = 8;

/// A pointer, and a constant distance in bytes from it that may be negative.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub pointer: Val,
    pub offset: i64,
}

/// The site of a position whose constant is 0, kept for the straight-line statements that follow.
pub struct Origin {
    buffer: TensorId,
    terms: Index,
    site: Site,
}

/// Where the lanes of an access lie.
pub enum Spread {
    /// All at one element.
    Single(Site),
    /// At constant distances: `elements` counts from `origin`, whose subscript is `terms`.
    Pattern { origin: Site, terms: Index, elements: Vec<i64> },
    /// Each at its own.
    Scattered(Vec<Site>),
}

impl Site {
    pub fn plus(self, bytes: i64) -> Site {
        Site { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// An index as terms that all lanes share, and a constant for each lane, if it is that. Data atoms are not looked into.
pub fn pattern(index: &Index, lanes: Var) -> Option<(Index, Vec<i64>)> {
    let values = lanes.range.lo..=lanes.range.hi;
    if let Some((stride, rest)) = index.linear_in(lanes) {
        let elements = values.map(|lane| rest.constant().wrapping_add(stride.wrapping_mul(lane)));
        return Some((rest.clone() - rest.constant(), elements.collect()));
    }
    let first = index.with(lanes, &lanes.range.lo.into());
    let elements = values.map(|lane| {
        let own = index.with(lanes, &lane.into());
        (own.terms() == first.terms()).then(|| own.constant())
    });
    Some((first.clone() - first.constant(), elements.collect::<Option<_>>()?))
}

pub fn is_dense(elements: &[i64]) -> bool {
    elements.windows(2).all(|pair| pair[0].wrapping_add(1) == pair[1])
}

impl Lowering<'_, '_> {
    /// An offset is unsigned and its addition does not wrap, so a negative one has to go into the pointer.
    pub(super) fn address(&mut self, site: Site) -> Address {
        match i32::try_from(site.offset) {
            Ok(offset @ 0..) => Address { pointer: site.pointer, offset: offset as u32 },
            _ => {
                let offset = self.frame.graph.i32(site.offset);
                Address { pointer: self.frame.graph.op(i32_add, &[site.pointer, offset]), offset: 0 }
            }
        }
    }

    /// The site of a uniform position in a buffer. Unrolled statements mostly differ in the constant alone.
    fn site(&mut self, buffer: TensorId, position: &Index, values: &Values) -> Site {
        let bytes = position.constant().wrapping_mul(self.stored[buffer.0].bytes() as i64);
        let mut recent = self.frame.origins.iter().rev().take(REMEMBERED);
        if let Some(known) = recent.find(|known| known.buffer == buffer && known.terms.terms() == position.terms()) {
            return known.site.plus(bytes);
        }
        let terms = position.clone() - position.constant();
        let site = self.origin(buffer, &terms, values);
        if !terms.has_data() {
            self.frame.origins.push(Origin { buffer, terms, site });
        }
        site.plus(bytes)
    }

    /// A pointer, and the distance of a place from it.
    pub(super) fn start_of(&mut self, place: Place) -> (Val, u64) {
        let base = self.frame.base;
        match place {
            Place::Named(offset) => {
                (self.frame.graph.load(i32_load, Source::Fixed, Address { pointer: base, offset }), 0)
            }
            Place::Shared(offset) => (base, offset),
            Place::Private(offset) => (self.frame.scratch.unwrap_or(base), offset),
        }
    }

    /// The pointer never lies below the buffer, so it cannot wrap.
    fn origin(&mut self, buffer: TensorId, terms: &Index, values: &Values) -> Site {
        let size = self.stored[buffer.0].bytes() as i64;
        let (start, offset) = self.start_of(self.module.memory.place(buffer));
        let (above_least, least) = from_least(terms.clone() * size);
        Site { pointer: self.sum(Some(start), &above_least, values), offset: least.wrapping_add(offset as i64) }
    }

    pub(super) fn spread(&mut self, buffer: TensorId, subscripts: &[Index], values: &Values) -> Spread {
        let position = Index::flatten(subscripts, &self.nest.buffers[buffer.0].shape);
        let Some(lanes) = self.frame.lanes.filter(|_| position.any(&|atom| self.varies(atom, values))) else {
            return Spread::Single(self.site(buffer, &position, values));
        };
        let follows_data = position.any(&|atom| matches!(atom, Atom::Data(..)) && self.varies(atom, values));
        if !follows_data && let Some((terms, elements)) = pattern(&position, lanes) {
            return Spread::Pattern { origin: self.site(buffer, &terms, values), terms, elements };
        }
        let (uniform, varying) = self.split_index(&position, values);
        let (above_least, least) = from_least(varying * self.stored[buffer.0].bytes() as i64);
        let origin = self.site(buffer, &uniform, values).plus(least);
        let distances = self.index(&above_least, values);
        let sites = (0..lane_count(Some(lanes))).map(|lane| {
            let distance = self.selector().lane(&distances, lane);
            Site { pointer: self.frame.graph.op(i32_add, &[origin.pointer, distance]), ..origin }
        });
        Spread::Scattered(sites.collect())
    }
}

/// An index as a part that is never negative, which does not depend on its constant, plus a constant.
fn from_least(index: Index) -> (Index, i64) {
    let constant = index.constant();
    let terms = index - constant;
    let least = terms.range().lo.max(-(1 << 40));
    (terms - least, least.wrapping_add(constant))
}
