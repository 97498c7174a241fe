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
//! In a vector loop, an access has an address for each lane. Lanes that are at constant distances from each other, as
//! in `X[2*j]`, get the same pointer too, and so do the channels of a pixel in `X[ids[j], c]`. From that, `load.rs` and
//! `store.rs` see which lanes one instruction can serve.

use super::evaluate::{ExprValues, is_var};
use super::{Lowering, lane_count};
use crate::ir::{Atom, Index, Role, TensorId, Var};
use crate::wasm::machine::Opcode::{i32_add, i32_load, i32_mul, i32_store};
use crate::wasm::machine::{Address, Source, ValueId};
use crate::wasm::memory::{Place, SCRATCH_POINTER};

/// How many of the most recent cached bases are searched before an address is computed again.
const MAX_BASES_SEARCHED: usize = 8;

/// Stands for the addresses of the swapped buffers in the header, as if those were a buffer.
pub const ADDRESS_TABLE: TensorId = TensorId(usize::MAX);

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
    PerLane(Vec<Location>),
}

impl Location {
    pub fn plus(self, bytes: i64) -> Location {
        Location { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// How many bytes this is after `other`, if that is a constant.
    pub fn after(self, other: Location) -> Option<i64> {
        (self.pointer == other.pointer).then(|| self.offset.saturating_sub(other.offset))
    }
}

/// Splits an index into terms that all lanes share and a constant for each lane, if that is possible. With four lanes
/// along `j`, `i*8 + 2*j + 1` gives `i*8` and `[1, 3, 5, 7]`. Atoms that are loaded from data are treated as uniform.
fn pattern(index: &Index, lanes: Var) -> Option<(Index, Vec<i64>)> {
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

/// Whether elements of `size` bytes at these locations are consecutive and ascending.
pub fn is_dense(locations: &[Location], size: usize) -> bool {
    locations.windows(2).all(|pair| pair[1].after(pair[0]) == Some(size as i64))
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

    /// The header's entry for a swapped buffer, and the address that it holds now.
    fn swapped_address(&mut self, buffer: TensorId) -> (Address, ValueId) {
        let Place::Indirect(offset) = self.module.memory.place(buffer) else { unreachable!("it is in the table") };
        let entry = Address { pointer: self.function.base, offset };
        (entry, self.function.graph.load(i32_load, Source::Buffer(ADDRESS_TABLE), entry))
    }

    pub(super) fn swap(&mut self, buffers: [TensorId; 2]) {
        self.flush_all();
        let [(first, at_first), (second, at_second)] = buffers.map(|buffer| self.swapped_address(buffer));
        let graph = &mut self.function.graph;
        graph.anchor_loads();
        graph.store(i32_store, 0, first, at_second);
        graph.store(i32_store, 0, second, at_first);
        buffers.into_iter().chain([ADDRESS_TABLE]).for_each(|buffer| graph.invalidate_loads(buffer));
    }

    /// Loads an `i32` that stays the same throughout a call of the module.
    pub(super) fn fixed_word(&mut self, pointer: ValueId, offset: u32) -> ValueId {
        self.function.graph.load(i32_load, Source::Fixed, Address { pointer, offset })
    }

    /// A pointer, and the offset of `place` from it.
    pub(super) fn start_of(&mut self, place: Place) -> (ValueId, u64) {
        let base = self.function.base;
        match place {
            Place::Indirect(offset) => (self.fixed_word(base, offset), 0),
            Place::PrivateIndirect(offset) => {
                let area = self.fixed_word(self.function.scratch.unwrap_or(base), SCRATCH_POINTER);
                let offset = self.fixed_word(base, offset);
                (self.function.graph.op(i32_add, &[area, offset]), 0)
            }
            Place::Shared(offset) => (base, offset),
            Place::Private(offset) => (self.function.scratch.unwrap_or(base), offset),
        }
    }

    /// Computes the location of `terms`. The pointer is never below the start of the buffer, so it cannot wrap around.
    fn compute_base(&mut self, buffer: TensorId, terms: &Index, values: &ExprValues) -> Location {
        let size = self.stored[buffer.0].bytes() as i64;
        let (start, offset) = match self.nest.buffers[buffer.0].role {
            Role::Swapped => (self.swapped_address(buffer).1, 0),
            _ => self.start_of(self.module.memory.place(buffer)),
        };
        let (above_min, min) = split_at_min(terms.clone() * size);
        Location { pointer: self.sum(Some(start), &above_min, values), offset: min.wrapping_add(offset as i64) }
    }

    /// The row-major position of an element.
    pub(super) fn position_in(&self, buffer: TensorId, subscripts: &[Index]) -> Index {
        Index::flatten(subscripts, &self.nest.buffers[buffer.0].shape)
    }

    pub(super) fn lane_addresses(&mut self, buffer: TensorId, position: &Index, values: &ExprValues) -> LaneAddresses {
        let Some(lanes) = self.function.lanes.filter(|_| position.any(&|atom| self.varies(atom, values))) else {
            return LaneAddresses::Single(self.location(buffer, position, values));
        };
        let size = self.stored[buffer.0].bytes() as i64;
        let depends_on_data = position.any(&|atom| matches!(atom, Atom::Data(..)) && self.varies(atom, values));
        if !depends_on_data && let Some((terms, elements)) = pattern(position, lanes) {
            let origin = self.location(buffer, &terms, values);
            return LaneAddresses::PerLane(elements.iter().map(|at| origin.plus(at.wrapping_mul(size))).collect());
        }
        let (uniform, varying) = self.split_index(position, values);
        // The terms that depend on nothing but the lane go into the offsets.
        let mut computed = varying.clone();
        for (at, (atom, _)) in varying.terms().iter().enumerate().rev() {
            if !Index::from(atom.clone()).any(&|atom| !matches!(atom, Atom::Compound(_)) && !is_var(atom, lanes.id)) {
                computed = computed.without_term(at);
            }
        }
        let known = varying - &computed;
        let (above_min, min) = split_at_min(computed * size);
        let origin = self.location(buffer, &uniform, values).plus(min);
        let (mut pointers, mut group_size) = (Vec::new(), 1);
        if let Some(groups) = &values.groups
            && let Some(shared) = groups.index(&above_min)
        {
            group_size = groups.size;
            self.per_group(groups, &mut |this, values| pointers = this.pointers(origin.pointer, &shared, values));
        } else {
            pointers = self.pointers(origin.pointer, &above_min, values);
        }
        let locations = (0..lane_count(Some(lanes))).map(|lane| {
            let element = known.evaluate(&mut |_| lanes.range.lo + lane as i64);
            Location { pointer: pointers[lane / group_size], ..origin }.plus(element.wrapping_mul(size))
        });
        LaneAddresses::PerLane(locations.collect())
    }

    /// Computes `start + distance` for each lane.
    fn pointers(&mut self, start: ValueId, distance: &Index, values: &ExprValues) -> Vec<ValueId> {
        // A lone subscript is scaled as a scalar. An engine merges that with the addition, and if the subscript comes
        // straight from memory, no lane has to be extracted.
        let (distances, factor) = match *distance.terms() {
            [(Atom::Data(data, _), factor)] => (values.get(data).clone(), factor),
            _ => (self.index(&(distance.clone() - distance.constant()), values), 1),
        };
        let graph = &mut self.function.graph;
        let (constant, factor) = (graph.i32(distance.constant()), graph.i32(factor));
        let start = graph.op(i32_add, &[start, constant]);
        let count = lane_count(self.function.lanes);
        let pointer = |lane: usize| {
            let scalar = self.selector().lane(&distances, lane);
            let scaled = self.function.graph.op(i32_mul, &[scalar, factor]);
            self.function.graph.op(i32_add, &[start, scaled])
        };
        (0..count).map(pointer).collect()
    }
}

/// Splits an index into a part that is never negative and a constant. The first part does not depend on the index's
/// constant term, so neighbouring accesses share it.
fn split_at_min(index: Index) -> (Index, i64) {
    let constant = index.constant();
    let terms = index - constant;
    let min = if terms.is_open() { terms.lower_bound() } else { terms.range().lo }.max(-(1 << 40));
    (terms - min, min.wrapping_add(constant))
}
