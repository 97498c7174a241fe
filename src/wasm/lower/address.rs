//! Turns the subscripts of an access into addresses.
//!
//! A wasm load or store adds a constant offset to its pointer for free. So the row-major position of an access is split
//! into its variable terms, which go into a pointer, and its constant, which becomes the offset. The statements of an
//! unrolled loop mostly differ only in that constant, and so share one pointer. For `X: f32[100, 8]`:
//!
//! ```text
//! X[i, 0]       p = X + i*32;  f32.load offset=0 p
//! X[i, 5]                      f32.load offset=20 p
//! ```
//!
//! In a vector loop, an access has an address for each lane. [`LaneAddresses`] says how those relate to each other,
//! which decides the instructions that `load.rs` and `store.rs` can use.

use super::evaluate::ExprValues;
use super::{Lowering, lane_count};
use crate::ir::{Atom, Index, TensorId, Var};
use crate::wasm::machine::Opcode::{i32_add, i32_load};
use crate::wasm::machine::{Address, Source, ValueId};
use crate::wasm::memory::Place;

/// How many of the most recent cached bases are searched before an address is computed again.
const MAX_BASES_SEARCHED: usize = 8;

/// A pointer, and a constant distance in bytes from it that may be negative.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub pointer: ValueId,
    pub offset: i64,
}

/// The location of a position whose constant term is 0. It is cached for the straight-line statements that follow.
pub struct CachedBase {
    buffer: TensorId,
    terms: Index,
    location: Location,
}

/// The addresses of the lanes of an access.
pub enum LaneAddresses {
    /// All lanes access the same element, as in `X[i]` with lanes along `j`.
    Single(Location),
    /// The lanes are at constant distances from each other, as in `X[i, j]` or `X[2*j]`. `elements` has each lane's
    /// distance, in elements, from `origin`, which is the location of the position `terms`.
    Pattern { origin: Location, terms: Index, elements: Vec<i64> },
    /// Each lane's address is computed at run time, as in `X[ids[j]]`.
    Scattered(Vec<Location>),
}

impl Location {
    pub fn plus(self, bytes: i64) -> Location {
        Location { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// Splits an index into terms that all lanes share and a constant for each lane, if that is possible. With four lanes
/// along `j`, `i*8 + 2*j + 1` gives `i*8` and `[1, 3, 5, 7]`. Atoms that are loaded from data are treated as uniform.
pub fn pattern(index: &Index, lanes: Var) -> Option<(Index, Vec<i64>)> {
    let values = lanes.range.lo..=lanes.range.hi;
    if let Some((stride, rest)) = index.linear_in(lanes) {
        let elements = values.map(|lane| rest.constant().wrapping_add(stride.wrapping_mul(lane)));
        return Some((rest.clone() - rest.constant(), elements.collect()));
    }
    let first = index.with(lanes, &lanes.range.lo.into());
    let elements = values.map(|lane| {
        let in_lane = index.with(lanes, &lane.into());
        (in_lane.terms() == first.terms()).then(|| in_lane.constant())
    });
    Some((first.clone() - first.constant(), elements.collect::<Option<_>>()?))
}

/// Whether the elements are consecutive and ascending.
pub fn is_dense(elements: &[i64]) -> bool {
    elements.windows(2).all(|pair| pair[0].wrapping_add(1) == pair[1])
}

impl Lowering<'_, '_> {
    /// A wasm offset is unsigned and is added without wrapping, so a negative offset has to go into the pointer.
    pub(super) fn address(&mut self, location: Location) -> Address {
        match i32::try_from(location.offset) {
            Ok(offset @ 0..) => Address { pointer: location.pointer, offset: offset as u32 },
            _ => {
                let offset = self.function.graph.i32(location.offset);
                Address { pointer: self.function.graph.op(i32_add, &[location.pointer, offset]), offset: 0 }
            }
        }
    }

    /// The location of a uniform position in a buffer. It reuses the pointer of a recent position that differs only in
    /// its constant.
    fn location(&mut self, buffer: TensorId, position: &Index, values: &ExprValues) -> Location {
        let bytes = position.constant().wrapping_mul(self.stored[buffer.0].bytes() as i64);
        let mut recent = self.function.cached_bases.iter().rev().take(MAX_BASES_SEARCHED);
        if let Some(known) = recent.find(|known| known.buffer == buffer && known.terms.terms() == position.terms()) {
            return known.location.plus(bytes);
        }
        let terms = position.clone() - position.constant();
        let location = self.compute_base(buffer, &terms, values);
        if !terms.has_data() {
            self.function.cached_bases.push(CachedBase { buffer, terms, location });
        }
        location.plus(bytes)
    }

    /// A pointer, and the offset of `place` from it.
    pub(super) fn start_of(&mut self, place: Place) -> (ValueId, u64) {
        let base = self.function.base;
        match place {
            Place::Indirect(offset) => {
                (self.function.graph.load(i32_load, Source::Fixed, Address { pointer: base, offset }), 0)
            }
            Place::Shared(offset) => (base, offset),
            Place::Private(offset) => (self.function.scratch.unwrap_or(base), offset),
        }
    }

    /// Computes the location of `terms`. The pointer is never below the start of the buffer, so it cannot wrap around.
    fn compute_base(&mut self, buffer: TensorId, terms: &Index, values: &ExprValues) -> Location {
        let size = self.stored[buffer.0].bytes() as i64;
        let (start, offset) = self.start_of(self.module.memory.place(buffer));
        let (above_min, min) = split_at_min(terms.clone() * size);
        Location { pointer: self.sum(Some(start), &above_min, values), offset: min.wrapping_add(offset as i64) }
    }

    pub(super) fn lane_addresses(
        &mut self,
        buffer: TensorId,
        subscripts: &[Index],
        values: &ExprValues,
    ) -> LaneAddresses {
        let position = Index::flatten(subscripts, &self.nest.buffers[buffer.0].shape);
        let Some(lanes) = self.function.lanes.filter(|_| position.any(&|atom| self.varies(atom, values))) else {
            return LaneAddresses::Single(self.location(buffer, &position, values));
        };
        let depends_on_data = position.any(&|atom| matches!(atom, Atom::Data(..)) && self.varies(atom, values));
        if !depends_on_data && let Some((terms, elements)) = pattern(&position, lanes) {
            return LaneAddresses::Pattern { origin: self.location(buffer, &terms, values), terms, elements };
        }
        let (uniform, varying) = self.split_index(&position, values);
        let (above_min, min) = split_at_min(varying * self.stored[buffer.0].bytes() as i64);
        let origin = self.location(buffer, &uniform, values).plus(min);
        let distances = self.index(&above_min, values);
        let locations = (0..lane_count(Some(lanes))).map(|lane| {
            let distance = self.selector().lane(&distances, lane);
            Location { pointer: self.function.graph.op(i32_add, &[origin.pointer, distance]), ..origin }
        });
        LaneAddresses::Scattered(locations.collect())
    }
}

/// Splits an index into a part that is never negative and a constant. The first part does not depend on the index's
/// constant term, so neighbouring accesses share it.
fn split_at_min(index: Index) -> (Index, i64) {
    let constant = index.constant();
    let terms = index - constant;
    let min = terms.range().lo.max(-(1 << 40));
    (terms - min, min.wrapping_add(constant))
}
