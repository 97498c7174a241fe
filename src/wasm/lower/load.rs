//! Emits loads.
//!
//! Consecutive lanes need only a plain vector load. For any others wasm has no instruction, so the memory around them is
//! loaded into vectors, and their elements are shuffled out of those. That happens in one of two ways.
//!
//! If the lanes lie close together, whole vectors of memory are loaded, which are called *windows*. For `X: f32[4, 2]`,
//! with four lanes along `i`:
//!
//! ```text
//!                         a = v128.load X          # elements 0 to 3
//!                         b = v128.load X + 16     # elements 4 to 7
//! Y[0, i] = X[i, 0]       shuffle(a, b)            # 0, 2, 4, 6
//! Y[1, i] = X[i, 1]       shuffle(a, b)            # 1, 3, 5, 7
//! ```
//!
//! If they lie far apart, or where data says, they are gathered. Each load then fetches a *record* of up to 16 bytes,
//! which serves a whole run of adjacent lanes, and the siblings of the load too (see `siblings.rs`). For
//! `P: u8[256, 4]`, a record is a pixel:
//!
//! ```text
//!                         a = v128.load32_lane P + J[i]*4, for each of the four lanes
//! Y[0, i] = P[J[i], 0]    swizzle(a)               # bytes 0, 4, 8, 12
//! Y[1, i] = P[J[i], 1]    swizzle(a)               # bytes 1, 5, 9, 13
//! ```
//!
//! A window or a record begins inside the buffer, so it ends less than `abi::SLACK` bytes past it. `store.rs` does the
//! reverse.

use super::Lowering;
use super::address::{LaneAddresses, Location, is_dense};
use super::evaluate::ExprValues;
use super::siblings::Margins;
use crate::ir::{DType, Index, TensorId};
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Element, Source, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup};

impl Lowering<'_, '_> {
    /// Loads an element for each lane, and widens it if the buffer is stored in a narrower dtype.
    pub(super) fn load(
        &mut self,
        buffer: TensorId,
        subscripts: &[Index],
        spec: ResultSpec,
        values: &ExprValues,
    ) -> ExprValue {
        let stored = ResultSpec { demanded_bytes: spec.demanded_bytes, ..ResultSpec::full(self.stored[buffer.0]) };
        let value = self.load_stored(buffer, subscripts, stored, values);
        self.selector().cast(&value, ResultSpec { range: stored.range, ..spec })
    }

    fn load_stored(
        &mut self,
        buffer: TensorId,
        subscripts: &[Index],
        spec: ResultSpec,
        values: &ExprValues,
    ) -> ExprValue {
        if self.function.registers.contains_key(&buffer) {
            return self.read_registers(buffer, subscripts);
        }
        self.flush(buffer);
        let position = self.position_in(buffer, subscripts);
        let group = match self.lane_addresses(buffer, &position, values) {
            LaneAddresses::Single(location) => return self.load_scalar(buffer, location, spec),
            LaneAddresses::PerLane(lanes) if is_dense(&lanes, spec.dtype.bytes()) => self.load_dense(buffer, &lanes),
            LaneAddresses::PerLane(lanes) => self
                .load_repeating(buffer, &lanes)
                .unwrap_or_else(|| self.load_shuffled(buffer, &position, &lanes, spec)),
        };
        let is_bool = spec.dtype == DType::Bool;
        ExprValue::new(spec, Form::Varying(if is_bool { self.selector().map_with(i8x16_ne, &group, 0) } else { group }))
    }

    fn load_at(&mut self, code: Opcode, buffer: TensorId, location: Location) -> ValueId {
        let address = self.address(location);
        self.function.graph.load(code, Source::Buffer(buffer), address)
    }

    fn load_scalar(&mut self, buffer: TensorId, location: Location, spec: ResultSpec) -> ExprValue {
        let code = match spec.dtype {
            DType::Bool | DType::U8 => i32_load8_u,
            DType::I8 => i32_load8_s,
            DType::I16 => i32_load16_s,
            DType::I32 => i32_load,
            DType::I64 => i64_load,
            DType::U16 | DType::F16 | DType::BF16 => i32_load16_u,
            DType::U32 => i64_load32_u,
            DType::F32 => f32_load,
            DType::F64 => f64_load,
        };
        let mut scalar = self.load_at(code, buffer, location);
        if spec.dtype == DType::Bool {
            let zero = self.function.graph.i32(0);
            scalar = self.function.graph.op(i32_ne, &[scalar, zero]);
        }
        ExprValue::new(spec, Form::Uniform(scalar))
    }

    /// Loads consecutive elements. A last vector that is at most half full takes a shorter load.
    fn load_dense(&mut self, buffer: TensorId, lanes: &[Location]) -> VectorGroup {
        let size = self.stored[buffer.0].bytes();
        let parts = lanes.chunks(16 / size).map(|part| {
            let code = [v128_load32_zero, v128_load64_zero, v128_load, v128_load][(part.len() * size - 1) / 4];
            self.load_at(code, buffer, part[0])
        });
        VectorGroup { width: size, parts: parts.collect() }
    }

    /// If the lanes go through the same few consecutive elements again and again, loads them with a splat.
    fn load_repeating(&mut self, buffer: TensorId, lanes: &[Location]) -> Option<VectorGroup> {
        let size = self.stored[buffer.0].bytes();
        let period = lanes[1..].iter().position(|lane| lane.after(lanes[0]) == Some(0))? + 1;
        let repeats = lanes[period..].iter().zip(lanes).all(|(later, &earlier)| later.after(earlier) == Some(0));
        let splats = [(2, v128_load16_splat), (4, v128_load32_splat), (8, v128_load64_splat)];
        let (_, code) = splats.into_iter().find(|&(bytes, _)| bytes == period * size)?;
        let vector = (repeats && is_dense(&lanes[..period], size)).then(|| self.load_at(code, buffer, lanes[0]))?;
        Some(VectorGroup { width: size, parts: vec![vector; (lanes.len() * size).div_ceil(16)] })
    }

    /// Loads lanes that are not consecutive, through windows or records.
    fn load_shuffled(
        &mut self,
        buffer: TensorId,
        position: &Index,
        lanes: &[Location],
        spec: ResultSpec,
    ) -> VectorGroup {
        let size = spec.dtype.bytes();
        let is_adjacent = |a: &Location, b: &Location| b.after(*a).is_some_and(|gap| (0..=size as i64).contains(&gap));
        let runs: Vec<&[Location]> = lanes.chunk_by(is_adjacent).collect();
        let longest = runs.iter().fold(0, |longest, run| longest.max(run[run.len() - 1].offset - run[0].offset));
        let longest = longest + size as i64;
        // Margins stop short of the next run, whose elements are fetched anyway.
        let pitch = runs.get(1).map_or(0, |next| next[0].after(lanes[0]).map_or(16, i64::saturating_abs));
        // Four bytes that lie in one vector take a single shuffle to widen, which is worth more than longer records.
        let is_widened = spec.dtype == DType::U8 && spec.demanded_bytes > 1;
        let room = pitch.min(if is_widened { 4 } else { 16 }) - longest;
        let margins = self.function.siblings.margins(self.nest, buffer, position, size as i64, room.max(0));
        let enough = (runs[0].len() + 1).max(if is_widened { 4 } else { 0 }).min(lanes.len());
        let are_close = longest > 16 || window(lanes, size, margins).1 >= enough;
        let records = (!are_close).then(|| self.load_records(buffer, &runs, longest, margins));

        let has_one_source = |first: usize, count: usize| match &records {
            Some(records) => records[first].0 == records[first + count - 1].0,
            None => fitting(&lanes[first..], size as i64).1 >= count,
        };
        let width = shuffled_width(spec, lanes.len(), &has_one_source);
        let mut parts = Vec::new();
        for (index, part) in lanes.chunks(16 / width).enumerate() {
            let elements = match &records {
                Some(records) => &records[index * 16 / width..][..part.len()],
                None => &self.load_windows(buffer, part, margins, runs.len() == lanes.len()),
            };
            parts.push(self.function.graph.assemble_lanes(size.min(width), width, &|lane| elements.get(lane).copied()));
        }
        VectorGroup { width, parts }
    }

    /// Loads windows that cover the lanes, and returns where each lane's element is.
    fn load_windows(&mut self, buffer: TensorId, lanes: &[Location], margins: Margins, is_even: bool) -> Vec<Element> {
        let (size, mut elements) = (self.stored[buffer.0].bytes(), Vec::with_capacity(lanes.len()));
        while elements.len() < lanes.len() {
            let rest = &lanes[elements.len()..];
            let (before, mut count) = window(rest, size, margins);
            // Shuffles interleave windows most cheaply if each gives a half, a quarter or an eighth of the lanes.
            if is_even && count < rest.len() {
                count = 1 << count.ilog2();
            }
            let start = fitting(&rest[..count], size as i64).0.plus(-before);
            let vector = self.load_at(v128_load, buffer, start);
            elements.extend(rest[..count].iter().map(|lane| (vector, (lane.offset - start.offset) as usize)));
        }
        elements
    }

    /// Loads a record for each run of lanes, as many to a vector as fit, and returns where each lane's element is. No
    /// run has more than `longest` bytes.
    fn load_records(&mut self, buffer: TensorId, runs: &[&[Location]], longest: i64, margins: Margins) -> Vec<Element> {
        const FIRST: [Opcode; 5] = [v128_load8_splat, v128_load16_splat, v128_load32_zero, v128_load64_zero, v128_load];
        const OTHER: [Opcode; 4] = [v128_load8_lane, v128_load16_lane, v128_load32_lane, v128_load64_lane];
        let (bytes, mut elements) = (((longest + margins.total) as usize).next_power_of_two(), Vec::new());
        for runs in runs.chunks(16 / bytes) {
            let mut vector = self.load_at(FIRST[bytes.ilog2() as usize], buffer, runs[0][0].plus(-margins.before));
            for (slot, run) in runs.iter().enumerate().skip(1) {
                let (code, address) = (Opcode::for_width(bytes, OTHER), self.address(run[0].plus(-margins.before)));
                vector = self.function.graph.load_into(code, Source::Buffer(buffer), address, Some((vector, slot)));
            }
            for (slot, run) in runs.iter().enumerate() {
                let start = run[0].offset - margins.before;
                elements.extend(run.iter().map(|lane| (vector, slot * bytes + (lane.offset - start) as usize)));
            }
        }
        elements
    }
}

/// How many of the first lanes fit in one vector if each takes `bytes`, and the lowest location among those.
fn fitting(lanes: &[Location], bytes: i64) -> (Location, usize) {
    let (mut lowest, mut highest) = (0, 0);
    let fits = |lane: &&Location| {
        let distance = lane.after(lanes[0]).unwrap_or(16).clamp(-16, 16);
        let fits = highest.max(distance) - lowest.min(distance) + bytes <= 16;
        if fits {
            (lowest, highest) = (lowest.min(distance), highest.max(distance));
        }
        fits
    };
    let count = lanes.iter().take_while(fits).count();
    (lanes[0].plus(lowest), count)
}

/// How many bytes before its lowest element a window for the first lanes begins, and how many lanes it holds. It does
/// without the margins if that saves a shuffle, since loads are cheaper than shuffles.
fn window(lanes: &[Location], size: usize, margins: Margins) -> (i64, usize) {
    let (shared, alone) = (fitting(lanes, size as i64 + margins.total).1, fitting(lanes, size as i64).1);
    if alone > shared && (alone == lanes.len() || size >= 4) { (0, alone) } else { (margins.before, shared) }
}

/// The lane width for the result of a load of `count` lanes that are not consecutive. As long as each vector of it has
/// one source, its shuffle can also zero-extend a `u8`, or drop the bytes of an integer that are not demanded, at no
/// cost. `has_one_source` takes the first lane of a vector and the number of its lanes.
fn shuffled_width(spec: ResultSpec, count: usize, has_one_source: &dyn Fn(usize, usize) -> bool) -> usize {
    let size = spec.dtype.bytes();
    let suits = |&width: &usize| {
        let is_wanted = match spec.dtype {
            // Narrower lanes are of no use if they leave half a vector empty.
            DType::U8 => width == spec.demanded_bytes.min(4) || width < spec.demanded_bytes && count * width > 8,
            dtype => dtype.is_integer() && width == spec.demanded_bytes.min(size),
        };
        is_wanted && (0..count).step_by(16 / width).all(|first| has_one_source(first, (count - first).min(16 / width)))
    };
    [1, 2, 4].into_iter().find(suits).unwrap_or(size)
}
