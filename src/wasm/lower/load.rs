//! Emits loads.
//!
//! Wasm has no gather instruction, and loading a vector lane by lane is slow. So when the lanes of a load are at
//! constant distances, whole vectors are loaded and the wanted elements are shuffled out of them. Such a whole vector
//! of memory is called a *window*. Windows are chosen for a whole run of straight-line statements, so that the copies
//! of an unrolled loop share their loads. For `X: f32[4, 2]`, with four lanes along `i`:
//!
//! ```text
//!                         a = v128.load X          # elements 0 to 3
//!                         b = v128.load X + 16     # elements 4 to 7
//! Y[0, i] = X[i, 0]       shuffle(a, b)            # 0, 2, 4, 6
//! Y[1, i] = X[i, 1]       shuffle(a, b)            # 1, 3, 5, 7
//! ```
//!
//! Consecutive lanes need only a plain vector load. Lanes are loaded one by one if their addresses depend on data, or
//! if too few elements of each window would be used. A window begins at an element that is read, so it ends less than
//! `abi::SLACK` bytes past the buffer. `store.rs` does the reverse.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::address::{LaneAddresses, Location, is_dense, pattern};
use super::analysis::StmtInfo;
use super::evaluate::ExprValues;
use crate::ir::{DType, Index, Node, TensorId, Var};
use crate::nest::{Nest, Stmt};
use crate::support::sorting::Order;
use crate::wasm::machine::Opcode::{self, *};
use crate::wasm::machine::{Source, ValueId};
use crate::wasm::select::{ExprValue, Form, ResultSpec, VectorGroup};

/// A vector's worth of memory that several lanes or statements read from.
#[derive(Clone, Copy)]
struct Window {
    /// The position of its first element, which is always one that is read.
    start: i64,
    /// How many of its elements are read.
    used: usize,
}

/// The strided loads of a run of straight-line statements, from which their windows are chosen.
#[derive(Default)]
pub struct Windows<'a> {
    run: &'a [StmtInfo<'a>],
    /// The elements that are read, by buffer and by the uniform terms of the position. It is computed on first use.
    found: Option<FxHashMap<(TensorId, Index), Vec<i64>>>,
}

impl<'a> Windows<'a> {
    pub fn over(run: &'a [StmtInfo<'a>]) -> Windows<'a> {
        Windows { run, found: None }
    }

    /// All the elements that the run's strided loads read at `key`, sorted, provided that they include `wanted`.
    fn elements_read(&mut self, nest: &Nest, key: (TensorId, Index), wanted: &[i64]) -> Option<&[i64]> {
        let found = self.found.get_or_insert_with(|| {
            let mut found = FxHashMap::default();
            collect_strided_loads(nest, self.run, None, &mut found);
            for elements in found.values_mut() {
                elements.order_distinct();
            }
            found
        });
        let all = found.get(&key)?;
        wanted.iter().all(|element| all.binary_search(element).is_ok()).then_some(all)
    }
}

/// Adds the elements of each strided load in `infos` to `found`.
fn collect_strided_loads(
    nest: &Nest,
    infos: &[StmtInfo],
    lanes: Option<Var>,
    found: &mut FxHashMap<(TensorId, Index), Vec<i64>>,
) {
    for info in infos {
        for &id in &info.exprs {
            if let (Node::Load(buffer, subscripts), Some(lanes)) = (nest.exprs.node(id), lanes)
                && let position = Index::flatten(subscripts, &nest.buffers[buffer.0].shape)
                && position.uses(lanes)
                && let Some((terms, elements)) = pattern(&position, lanes)
                && !is_dense(&elements)
            {
                found.entry((*buffer, terms)).or_default().extend(elements);
            }
        }
        collect_strided_loads(
            nest,
            &info.body,
            if let Stmt::Lanes(var, _) = info.stmt { Some(*var) } else { lanes },
            found,
        );
    }
}

/// Covers the sorted elements `all` with windows of `length` elements, from left to right, and returns the window that
/// contains `element`. It looks only at the part of `all` near that element, so that the cost of a load does not grow
/// with the length of the run.
fn window_of(all: &[i64], element: i64, length: i64) -> Window {
    const MAX_LOOKBACK: usize = 256;
    let index = all.partition_point(|&other| other < element);
    let floor = index / MAX_LOOKBACK * MAX_LOOKBACK;
    // A gap of a whole window always starts a new window, so the cover can begin there.
    let mut first = (floor + 1..=index).rev().find(|&index| all[index] - all[index - 1] >= length).unwrap_or(floor);
    loop {
        let used = all[first..].iter().take_while(|&&other| other - all[first] < length).count();
        if first + used > index {
            return Window { start: all[first], used };
        }
        first += used;
    }
}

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
        let size = spec.dtype.bytes();
        let group = match self.lane_addresses(buffer, subscripts, values) {
            LaneAddresses::Single(location) => return self.load_scalar(buffer, location, spec),
            LaneAddresses::Pattern { origin, terms, elements } => {
                self.load_pattern(buffer, origin, terms, &elements, spec)
            }
            LaneAddresses::Scattered(locations) => VectorGroup {
                width: size,
                parts: locations.chunks(16 / size).map(|locations| self.gather(buffer, locations)).collect(),
            },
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
            DType::F16 => i32_load16_u,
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

    /// Loads one vector lane by lane.
    fn gather(&mut self, buffer: TensorId, locations: &[Location]) -> ValueId {
        let size = self.stored[buffer.0].bytes();
        let first = Opcode::for_width(size, [v128_load8_splat, v128_load16_splat, v128_load32_zero, v128_load64_zero]);
        let rest = Opcode::for_width(size, [v128_load8_lane, v128_load16_lane, v128_load32_lane, v128_load64_lane]);
        let mut vector = self.load_at(first, buffer, locations[0]);
        for (lane, &location) in locations.iter().enumerate().skip(1) {
            let address = self.address(location);
            vector = self.function.graph.load_into(rest, Source::Buffer(buffer), address, Some((vector, lane)));
        }
        vector
    }

    /// Loads lanes that are at the constant distances `elements` from `origin`.
    fn load_pattern(
        &mut self,
        buffer: TensorId,
        origin: Location,
        terms: Index,
        elements: &[i64],
        spec: ResultSpec,
    ) -> VectorGroup {
        if is_dense(elements) {
            return self.load_dense(buffer, origin, elements);
        }
        let length = 16 / spec.dtype.bytes() as i64;
        let mut wanted = elements.to_vec();
        wanted.order_distinct();
        let all = self.function.windows.elements_read(self.nest, (buffer, terms), &wanted).unwrap_or(&wanted);
        let windows: Vec<Window> = elements.iter().map(|&element| window_of(all, element, length)).collect();
        let width = shuffled_width(elements, spec);
        let vectors = elements.chunks(16 / width).zip(windows.chunks(16 / width));
        let parts = vectors.map(|(elements, windows)| self.load_strided(buffer, origin, elements, windows, width));
        VectorGroup { width, parts: parts.collect() }
    }

    /// Loads consecutive elements. A last vector that is at most half full takes a shorter load.
    fn load_dense(&mut self, buffer: TensorId, origin: Location, elements: &[i64]) -> VectorGroup {
        let size = self.stored[buffer.0].bytes();
        let parts = elements.chunks(16 / size).map(|part| {
            let code = [v128_load32_zero, v128_load64_zero, v128_load, v128_load][(part.len() * size - 1) / 4];
            self.load_at(code, buffer, origin.plus(part[0].wrapping_mul(size as i64)))
        });
        VectorGroup { width: size, parts: parts.collect() }
    }

    /// Loads one vector with lanes of `width` bytes. Lane `n` gets `elements[n]`, which lies in `windows[n]`.
    fn load_strided(
        &mut self,
        buffer: TensorId,
        origin: Location,
        elements: &[i64],
        windows: &[Window],
        width: usize,
    ) -> ValueId {
        let size = self.stored[buffer.0].bytes();
        let (length, location) = (16 / size as i64, |element: i64| origin.plus(element.wrapping_mul(size as i64)));
        let mut starts: Vec<i64> = windows.iter().map(|window| window.start).collect();
        let (lowest, reach) = extent(elements);
        if reach < length && extent(&starts).1 > 0 {
            // One load covers all the lanes, which is better than sharing two.
            starts.fill(lowest);
        } else if reach >= length && !are_worth_loading(windows, length as usize) {
            return self.gather(buffer, &elements.iter().map(|&element| location(element)).collect::<Vec<_>>());
        }
        let vectors: Vec<ValueId> =
            starts.iter().map(|&start| self.load_at(v128_load, buffer, location(start))).collect();
        let element = |lane: usize| Some((*vectors.get(lane)?, (elements[lane] - starts[lane]) as usize * size));
        self.function.graph.assemble_lanes(size.min(width), width, &element)
    }
}

/// The lane width for the result of a strided load. As long as each vector comes from a single load, its shuffle can
/// also zero-extend a `u8`, or drop the bytes of an integer that are not demanded, at no cost.
fn shuffled_width(elements: &[i64], spec: ResultSpec) -> usize {
    let size = spec.dtype.bytes();
    let fits = |width: usize| elements.chunks(16 / width).all(|part| extent(part).1 < 16 / size as i64);
    let suits = |&width: &usize| match spec.dtype {
        DType::U8 => width <= spec.demanded_bytes && fits(width),
        dtype => dtype.is_integer() && width == spec.demanded_bytes.min(size) && fits(width),
    };
    [1, 2, 4].into_iter().find(suits).unwrap_or(size)
}

/// The minimum of some numbers, and the distance from it to their maximum.
fn extent(numbers: &[i64]) -> (i64, i64) {
    let (lowest, highest) = numbers.iter().fold((i64::MAX, i64::MIN), |(lo, hi), &n| (lo.min(n), hi.max(n)));
    (lowest, highest.saturating_sub(lowest))
}

/// Whether enough elements of these windows are used, by all statements together, that whole loads and shuffles beat a
/// load for each lane.
fn are_worth_loading(windows: &[Window], length: usize) -> bool {
    let distinct = windows.chunk_by(|a, b| a.start == b.start);
    let (count, used) = distinct.fold((0, 0), |(count, used), same| (count + 1, used + same[0].used));
    used >= count * if count <= 4 { 2 } else { length / 2 }
}
