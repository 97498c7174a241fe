//! Loads. This is the reading half of the *shuffle* pass: lanes at constant distances are picked from whole vectors.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::address::{Site, Spread, is_dense, pattern};
use super::evaluate::Values;
use super::survey::Item;
use crate::ir::{DType, Index, Node, TensorId, Var};
use crate::nest::{Nest, Stmt};
use crate::support::sorting::Order;
use crate::wasm::machine::Code::{self, *};
use crate::wasm::machine::{Source, Val};
use crate::wasm::select::{Form, Goal, Group, Value};

/// A vector's worth of memory that several lanes or statements read from.
#[derive(Clone, Copy)]
struct Window {
    /// The first element, which is one that is read.
    start: i64,
    /// How many of its elements are read.
    used: usize,
}

/// The windows of a run of straight-line statements. Unrolled statements that pick from the same ones share loads
/// and shuffles.
#[derive(Default)]
pub struct Windows<'a> {
    run: &'a [Item<'a>],
    /// By buffer and the terms of the position. Worked out when first needed.
    found: Option<FxHashMap<(TensorId, Index), Vec<i64>>>,
}

impl<'a> Windows<'a> {
    pub fn over(run: &'a [Item<'a>]) -> Windows<'a> {
        Windows { run, found: None }
    }

    /// The elements that the run's strided loads read, sorted, if they include `own`.
    fn read_with(&mut self, nest: &Nest, key: (TensorId, Index), own: &[i64]) -> Option<&[i64]> {
        let found = self.found.get_or_insert_with(|| {
            let mut found = FxHashMap::default();
            collect(nest, self.run, None, &mut found);
            for elements in found.values_mut() {
                elements.order_distinct();
            }
            found
        });
        let all = found.get(&key)?;
        own.iter().all(|element| all.binary_search(element).is_ok()).then_some(all)
    }
}

fn collect(nest: &Nest, items: &[Item], lanes: Option<Var>, found: &mut FxHashMap<(TensorId, Index), Vec<i64>>) {
    for item in items {
        for &id in &item.exprs {
            if let (Node::Load(buffer, subscripts), Some(lanes)) = (nest.exprs.node(id), lanes)
                && let position = Index::flatten(subscripts, &nest.buffers[buffer.0].shape)
                && position.uses(lanes)
                && let Some((terms, elements)) = pattern(&position, lanes)
                && !is_dense(&elements)
            {
                found.entry((*buffer, terms)).or_default().extend(elements);
            }
        }
        collect(nest, &item.body, if let Stmt::Lanes(var, _) = item.stmt { Some(*var) } else { lanes }, found);
    }
}

/// The window of each of `own`, in a cover of the sorted `all` by windows of `length` elements. Only the part of
/// `all` that is near an element is looked at, so that a long run costs no more for each load than a short one.
fn window_of(all: &[i64], element: i64, length: i64) -> Window {
    const FURTHEST: usize = 256;
    let at = all.partition_point(|&other| other < element);
    let floor = at / FURTHEST * FURTHEST;
    // After a gap of a whole window, a new one begins whatever came before.
    let mut first = (floor + 1..=at).rev().find(|&at| all[at] - all[at - 1] >= length).unwrap_or(floor);
    loop {
        let used = all[first..].iter().take_while(|&&other| other - all[first] < length).count();
        if first + used > at {
            return Window { start: all[first], used };
        }
        first += used;
    }
}

impl Lowering<'_, '_> {
    pub(super) fn load(&mut self, buffer: TensorId, subscripts: &[Index], goal: Goal, values: &Values) -> Value {
        let stored = Goal { demand: goal.demand, ..Goal::whole(self.stored[buffer.0]) };
        let value = self.load_stored(buffer, subscripts, stored, values);
        self.selector().cast(&value, Goal { range: stored.range, ..goal })
    }

    fn load_stored(&mut self, buffer: TensorId, subscripts: &[Index], goal: Goal, values: &Values) -> Value {
        if self.frame.registers.contains_key(&buffer) {
            return self.read_registers(buffer, subscripts);
        }
        self.flush(buffer);
        let size = goal.dtype.bytes();
        let group = match self.spread(buffer, subscripts, values) {
            Spread::Single(site) => return self.load_scalar(buffer, site, goal),
            Spread::Pattern { origin, terms, elements } => self.load_pattern(buffer, origin, terms, &elements, goal),
            Spread::Scattered(sites) => {
                Group { width: size, parts: sites.chunks(16 / size).map(|sites| self.gather(buffer, sites)).collect() }
            }
        };
        let is_bool = goal.dtype == DType::Bool;
        Value::new(goal, Form::Varying(if is_bool { self.selector().map_with(i8x16_ne, &group, 0) } else { group }))
    }

    fn load_at(&mut self, code: Code, buffer: TensorId, site: Site) -> Val {
        let address = self.address(site);
        self.frame.graph.load(code, Source::Buffer(buffer), address)
    }

    fn load_scalar(&mut self, buffer: TensorId, site: Site, goal: Goal) -> Value {
        let code = match goal.dtype {
            DType::Bool | DType::U8 => i32_load8_u,
            DType::I8 => i32_load8_s,
            DType::I16 => i32_load16_s,
            DType::I32 => i32_load,
            DType::I64 => i64_load,
            DType::F16 => i32_load16_u,
            DType::F32 => f32_load,
            DType::F64 => f64_load,
        };
        let mut scalar = self.load_at(code, buffer, site);
        if goal.dtype == DType::Bool {
            let zero = self.frame.graph.i32(0);
            scalar = self.frame.graph.op(i32_ne, &[scalar, zero]);
        }
        Value::new(goal, Form::Uniform(scalar))
    }

    /// One vector, lane by lane.
    fn gather(&mut self, buffer: TensorId, sites: &[Site]) -> Val {
        let size = self.stored[buffer.0].bytes();
        let first = Code::for_width(size, [v128_load8_splat, v128_load16_splat, v128_load32_zero, v128_load64_zero]);
        let rest = Code::for_width(size, [v128_load8_lane, v128_load16_lane, v128_load32_lane, v128_load64_lane]);
        let mut vector = self.load_at(first, buffer, sites[0]);
        for (lane, &site) in sites.iter().enumerate().skip(1) {
            let address = self.address(site);
            vector = self.frame.graph.load_into(rest, Source::Buffer(buffer), address, Some((vector, lane)));
        }
        vector
    }

    fn load_pattern(&mut self, buffer: TensorId, origin: Site, terms: Index, elements: &[i64], goal: Goal) -> Group {
        let size = goal.dtype.bytes();
        let (length, site) = (16 / size as i64, |element: i64| origin.plus(element.wrapping_mul(size as i64)));
        if is_dense(elements) {
            let parts = elements.chunks(16 / size).map(|part| {
                let code = [v128_load32_zero, v128_load64_zero, v128_load, v128_load][(part.len() * size - 1) / 4];
                self.load_at(code, buffer, site(part[0]))
            });
            return Group { width: size, parts: parts.collect() };
        }
        let mut own = elements.to_vec();
        own.order_distinct();
        let all = self.frame.windows.read_with(self.nest, (buffer, terms), &own).unwrap_or(&own);
        let windows: Vec<Window> = elements.iter().map(|&element| window_of(all, element, length)).collect();
        // While a vector still comes from one load, the shuffle can widen bytes or drop unwanted ones for nothing.
        let fits = |width: usize| elements.chunks(16 / width).all(|part| extent(part).1 < length);
        let suits = |&width: &usize| match goal.dtype {
            DType::U8 => width <= goal.demand && fits(width),
            dtype => dtype.is_integer() && width == goal.demand.min(size) && fits(width),
        };
        let width = [1, 2, 4].into_iter().find(suits).unwrap_or(size);

        let parts = elements.chunks(16 / width).zip(windows.chunks(16 / width)).map(|(part, windows)| {
            let mut starts: Vec<i64> = windows.iter().map(|window| window.start).collect();
            let (lowest, reach) = extent(part);
            if reach < length && extent(&starts).1 > 0 {
                starts.fill(lowest);
            } else if reach >= length && !are_worth_loading(windows, length as usize) {
                return self.gather(buffer, &part.iter().map(|&element| site(element)).collect::<Vec<_>>());
            }
            let vectors: Vec<Val> = starts.iter().map(|&start| self.load_at(v128_load, buffer, site(start))).collect();
            let element = |lane: usize| Some((*vectors.get(lane)?, (part[lane] - starts[lane]) as usize * size));
            self.frame.graph.assemble_lanes(size.min(width), width, &element)
        });
        Group { width, parts: parts.collect() }
    }
}

/// The lowest of some numbers, and how far above it the highest lies.
fn extent(numbers: &[i64]) -> (i64, i64) {
    let (lowest, highest) = numbers.iter().fold((i64::MAX, i64::MIN), |(lo, hi), &n| (lo.min(n), hi.max(n)));
    (lowest, highest.saturating_sub(lowest))
}

/// Whether whole loads and shuffles, shared with the other statements, beat a load for each lane.
fn are_worth_loading(windows: &[Window], length: usize) -> bool {
    let distinct = windows.chunk_by(|a, b| a.start == b.start);
    let (count, used) = distinct.fold((0, 0), |(count, used), same| (count + 1, used + same[0].used));
    used >= count * if count <= 4 { 2 } else { length / 2 }
}
