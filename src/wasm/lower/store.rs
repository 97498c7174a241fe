//! Emits stores.
//!
//! Consecutive lanes take a plain vector store. A strided store would need an instruction for each lane, so it is
//! deferred in the hope that the next statements fill its gaps. The elements of all of them are then shuffled into
//! whole vectors. For `Y: f32[4, 2]`, with four lanes along `i`:
//!
//! ```text
//! Y[i, 0] = a       # deferred
//! Y[i, 1] = b       v128.store Y,      shuffle(a, b)      # a0, b0, a1, b1
//!                   v128.store Y + 16, shuffle(a, b)      # a2, b2, a3, b3
//! ```
//!
//! Deferred stores are *flushed* when they fill whole vectors, before any other access to their buffer, and before a
//! loop or a branch begins or ends. Unlike a load, a store never touches a byte outside the elements that are being
//! stored. `load.rs` does the reverse.

use super::address::{LaneAddresses, Location, is_dense};
use super::analysis::StmtInfo;
use super::evaluate::ExprValues;
use super::{Lowering, lane_count};
use crate::ir::{DType, TensorId};
use crate::nest::{Assign, Store};
use crate::support::sorting::Order;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Element, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup};

/// Deferring more statements than this would keep more values live than the saved stores are worth.
const MAX_DEFERRED_STATEMENTS: usize = 16;

const STORE_LANE: [Opcode; 4] = [v128_store8_lane, v128_store16_lane, v128_store32_lane, v128_store64_lane];

/// Elements that are still to be stored to one buffer.
pub struct DeferredStores {
    buffer: TensorId,
    pointer: ValueId,
    /// Each element with its offset from the pointer, in ascending order.
    elements: Vec<(i64, Element)>,
    /// How many statements have contributed.
    statements: usize,
    /// The first of those statements, to which the source map attributes the stores.
    first: Option<u32>,
}

impl DeferredStores {
    /// The elements in runs of adjacent ones.
    fn runs(&self, size: usize) -> impl Iterator<Item = &[(i64, Element)]> {
        self.elements.chunk_by(move |a, b| a.0 + size as i64 == b.0)
    }
}

fn scalar_store(dtype: DType) -> Opcode {
    match dtype {
        DType::F32 => f32_store,
        DType::F64 => f64_store,
        DType::U32 => i64_store32,
        _ => Opcode::for_width(dtype.bytes(), [i32_store8, i32_store16, i32_store, i64_store]),
    }
}

impl Lowering<'_, '_> {
    /// Emits the stores of an assignment. They are simultaneous, so if it reads a buffer that it writes, all its loads
    /// are anchored before the first store.
    pub(super) fn store_all(&mut self, info: &StmtInfo, assign: &Assign, values: &ExprValues) {
        let mut to_memory = Vec::new();
        // If there are several stores, their first vectors are computed together, then their second ones, and so on.
        // The intermediate values that they share then need registers only briefly.
        let mut anchors: Vec<(usize, ValueId)> = Vec::new();
        let mut anchor =
            |parts: &[ValueId]| anchors.extend((0..).zip(parts).map(|(index, part)| (index * 64 / parts.len(), *part)));
        for store in &assign.stores {
            let (value, stored) = (values.get(store.value), ResultSpec::full(self.stored[store.buffer.0]));
            let range = if stored.range.covers(value.range) { value.range } else { stored.range };
            let value = &self.selector().cast(value, ResultSpec { range, ..stored });
            if self.function.registers.contains_key(&store.buffer) {
                let written = self.write_registers(store.buffer, &store.subscripts, value);
                self.function.graph.note_written(&written);
                anchor(&written);
                continue;
            }
            let (addresses, form) = self.prepare_store(store, value, values);
            match &form {
                Form::Varying(group) if info.updates => anchor(&group.parts),
                _ => {}
            }
            to_memory.push((store.buffer, addresses, form));
        }
        anchors.order_by(|(place, _)| *place);
        self.function.graph.anchor(anchors.into_iter().map(|(_, value)| value).collect());
        if info.updates {
            self.function.graph.anchor_loads();
        }
        for (buffer, addresses, form) in to_memory {
            self.store(buffer, addresses, form);
            self.function.graph.invalidate_loads(buffer);
        }
    }

    /// The addresses of a store, and its value in the form that memory holds.
    fn prepare_store(&mut self, store: &Store, value: &ExprValue, values: &ExprValues) -> (LaneAddresses, Form) {
        let addresses = self.lane_addresses(store.buffer, &self.position_in(store.buffer, &store.subscripts), values);
        let addresses = match addresses {
            LaneAddresses::Single(location) if self.function.mask.is_some() || value.uniform().is_none() => {
                LaneAddresses::PerLane(vec![location; lane_count(self.function.lanes)])
            }
            LaneAddresses::Single(_) => return (addresses, value.form.clone()),
            _ => addresses,
        };
        let mut selector = self.selector();
        let value = if value.dtype == DType::Bool { &selector.cast(value, ResultSpec::full(DType::U8)) } else { value };
        (addresses, Form::Varying(selector.vectors_of(value, value.dtype.bytes())))
    }

    fn store(&mut self, buffer: TensorId, addresses: LaneAddresses, form: Form) {
        let dtype = self.stored[buffer.0];
        let locations = match addresses {
            LaneAddresses::Single(location) => vec![location],
            LaneAddresses::PerLane(locations) => locations,
        };
        let dense = is_dense(&locations, dtype.bytes());
        // Three quarters of a vector take two stores, but only one if the next statement stores what follows them.
        let has_gaps = !dense || locations.len() * dtype.bytes() % 16 == 12;
        if let (Form::Varying(group), None) = (&form, &self.function.mask)
            && has_gaps
            && locations.iter().all(|location| location.pointer == locations[0].pointer)
        {
            return self.defer(buffer, &locations, group);
        }
        self.flush(buffer);
        match (form, self.function.mask.clone()) {
            (Form::Uniform(scalar), _) => self.store_at(scalar_store(dtype), 0, locations[0], scalar),
            (Form::Varying(group), Some(mask)) => self.store_masked(&locations, dense, &group, &mask),
            (Form::Varying(group), None) if dense => {
                for (locations, &part) in locations.chunks(group.lanes_per_part()).zip(&group.parts) {
                    self.store_prefix(locations[0], part, locations.len() * group.width);
                }
            }
            (Form::Varying(group), None) => {
                for (lane, &location) in locations.iter().enumerate() {
                    self.store_element(location, group.element(lane), group.width);
                }
            }
        }
    }

    fn store_at(&mut self, code: Opcode, lane: usize, location: Location, value: ValueId) {
        let address = self.address(location);
        self.function.graph.store(code, lane, address, value);
    }

    fn store_element(&mut self, location: Location, (vector, start): Element, size: usize) {
        self.store_at(Opcode::for_width(size, STORE_LANE), start / size, location, vector);
    }

    /// Stores the first `bytes` of a vector, and nothing after them.
    fn store_prefix(&mut self, location: Location, vector: ValueId, bytes: usize) {
        if bytes == 16 {
            return self.store_at(v128_store, 0, location, vector);
        }
        for size in [8, 4, 2, 1].into_iter().filter(|size| bytes & size != 0) {
            let done = bytes & !(2 * size - 1);
            self.store_element(location.plus(done as i64), (vector, done), size);
        }
    }

    /// Stores only the lanes that `mask` selects: a whole vector if all of its lanes are active and consecutive, and
    /// otherwise lane by lane. Blending with the old contents would also write the inactive lanes, which may belong to
    /// another thread.
    fn store_masked(&mut self, locations: &[Location], dense: bool, group: &VectorGroup, mask: &ExprValue) {
        let mask = self.selector().vectors_of(mask, group.width);
        let bitmask = Opcode::for_width(group.width, [i8x16_bitmask, i16x8_bitmask, i32x4_bitmask, i64x2_bitmask]);
        for (index, locations) in locations.chunks(group.lanes_per_part()).enumerate() {
            let graph = &mut self.function.graph;
            let (bits, all) = (graph.op(bitmask, &[mask.parts[index]]), graph.i32((1 << locations.len()) - 1));
            let mut active = graph.op(i32_and, &[bits, all]);
            if dense {
                let (is_full, none) = (graph.op(i32_eq, &[active, all]), graph.i32(0));
                active = graph.select(is_full, none, active);
                graph.begin_if(is_full);
                self.store_prefix(locations[0], group.parts[index], locations.len() * group.width);
                self.function.graph.end_if(&[], &[]);
            }
            self.function.graph.begin_if(active);
            for (lane, &location) in locations.iter().enumerate() {
                let bit = self.function.graph.i32(1 << lane);
                let is_active = self.function.graph.op(i32_and, &[active, bit]);
                self.function.graph.begin_if(is_active);
                self.store_element(location, (group.parts[index], lane * group.width), group.width);
                self.function.graph.end_if(&[], &[]);
            }
            self.function.graph.end_if(&[], &[]);
        }
    }

    /// Adds a strided store to the deferred ones of its buffer, and flushes them if there is no reason to wait longer.
    fn defer(&mut self, buffer: TensorId, locations: &[Location], group: &VectorGroup) {
        let pointer = locations[0].pointer;
        let joins = |deferred: &DeferredStores| deferred.buffer == buffer && deferred.pointer == pointer;
        let index = self.function.deferred.iter().position(joins).unwrap_or_else(|| {
            self.flush(buffer);
            let first = self.function.graph.statement;
            self.function.deferred.push(DeferredStores { buffer, pointer, elements: Vec::new(), statements: 0, first });
            self.function.deferred.len() - 1
        });
        self.function.graph.anchor(group.parts.clone());
        let deferred = &mut self.function.deferred[index];
        for (lane, location) in locations.iter().enumerate() {
            match deferred.elements.binary_search_by_key(&location.offset, |(offset, _)| *offset) {
                Ok(index) => deferred.elements[index].1 = group.element(lane),
                Err(index) => deferred.elements.insert(index, (location.offset, group.element(lane))),
            }
        }
        deferred.statements += 1;
        let is_complete = deferred.runs(group.width).all(|run| run.len() % group.lanes_per_part() == 0);
        if is_complete || deferred.statements == MAX_DEFERRED_STATEMENTS {
            self.flush(buffer);
        }
    }

    /// Emits the deferred stores to a buffer.
    pub(super) fn flush(&mut self, buffer: TensorId) {
        let Some(index) = self.function.deferred.iter().position(|deferred| deferred.buffer == buffer) else { return };
        let (deferred, size) = (self.function.deferred.remove(index), self.stored[buffer.0].bytes());
        let current = std::mem::replace(&mut self.function.graph.statement, deferred.first);
        for mut run in deferred.runs(size) {
            while !run.is_empty() {
                run = &run[self.store_start_of(deferred.pointer, run, size)..];
            }
        }
        self.function.graph.statement = current;
        self.function.graph.invalidate_loads(buffer);
    }

    /// Stores at most one vector from the start of a run of adjacent elements, and returns how many of them are done.
    fn store_start_of(&mut self, pointer: ValueId, run: &[(i64, Element)], size: usize) -> usize {
        let ((offset, first), length) = (run[0], run.len().min(16 / size));
        let location = Location { pointer, offset };
        let in_place = (0..length).take_while(|&lane| run[lane].1 == (first.0, lane * size)).count();
        if in_place * size >= 12 {
            // That needs no shuffle. The elements after these overwrite the rest of the vector.
            self.store_prefix(location, first.0, length * size);
            return in_place;
        }
        if length == 1 {
            self.store_element(location, first, size);
        } else {
            let vector = self.function.graph.assemble_lanes(size, size, &|lane| Some(run.get(lane)?.1));
            self.store_prefix(location, vector, length * size);
        }
        length
    }

    pub(super) fn flush_all(&mut self) {
        while let Some(deferred) = self.function.deferred.first() {
            self.flush(deferred.buffer);
        }
    }
}
