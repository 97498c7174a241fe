//! Stores. This is the writing half of the *shuffle* pass: strided stores wait for those that fill their gaps.

use super::address::{Site, Spread, is_dense};
use super::evaluate::Values;
use super::survey::Item;
use super::{Lowering, lane_count};
use crate::ir::{DType, TensorId};
use crate::nest::{Assign, Store};
use crate::support::sorting::Order;
use crate::wasm::machine::Code::{self, *};
use crate::wasm::machine::{Element, Val};
use crate::wasm::select::{Form, Goal, Group, Value};

/// Waiting longer than this would keep more values alive than it could save stores.
const MAX_DEFERRED_STATEMENTS: usize = 16;

const STORE_LANE: [Code; 4] = [v128_store8_lane, v128_store16_lane, v128_store32_lane, v128_store64_lane];

/// Elements that are still to be stored to one buffer.
pub struct Deferred {
    buffer: TensorId,
    pointer: Val,
    /// By offset from the pointer, sorted.
    elements: Vec<(i64, Element)>,
    statements: usize,
    /// The statement that the stores are said to come from.
    first: Option<u32>,
}

impl Deferred {
    /// The elements in runs of neighbours, none longer than a vector.
    fn runs(&self, size: usize) -> impl Iterator<Item = &[(i64, Element)]> {
        self.elements.chunk_by(move |a, b| a.0 + size as i64 == b.0).flat_map(move |run| run.chunks(16 / size))
    }
}

impl Lowering<'_, '_> {
    pub(super) fn store_all(&mut self, item: &Item, assign: &Assign, values: &Values) {
        let mut to_memory = Vec::new();
        // Vectors at the same place in their groups go together, so that what they share is soon dead.
        let mut anchors: Vec<(usize, Val)> = Vec::new();
        let mut anchor =
            |parts: &[Val]| anchors.extend((0..).zip(parts).map(|(at, part)| (at * 64 / parts.len(), *part)));
        for store in &assign.stores {
            let (value, stored) = (values.get(store.value), Goal::whole(self.stored[store.buffer.0]));
            let range = if stored.range.covers(value.range) { value.range } else { stored.range };
            let value = &self.selector().cast(value, Goal { range, ..stored });
            if self.frame.registers.contains_key(&store.buffer) {
                let written = self.write_registers(store.buffer, &store.subscripts, value);
                self.frame.graph.note_written(&written);
                anchor(&written);
                continue;
            }
            let (spread, form) = self.prepare_store(store, value, values);
            match &form {
                Form::Varying(group) if item.updates => anchor(&group.parts),
                _ => {}
            }
            to_memory.push((store.buffer, spread, form));
        }
        anchors.order_by(|(place, _)| *place);
        self.frame.graph.anchor(anchors.into_iter().map(|(_, value)| value).collect());
        if item.updates {
            self.frame.graph.anchor_loads();
        }
        for (buffer, spread, form) in to_memory {
            self.store(buffer, spread, form);
            self.frame.graph.touch(buffer);
        }
    }

    /// Where a store goes, and its value as memory holds it.
    fn prepare_store(&mut self, store: &Store, value: &Value, values: &Values) -> (Spread, Form) {
        let spread = self.spread(store.buffer, &store.subscripts, values);
        let spread = match spread {
            Spread::Single(site) if self.frame.mask.is_some() || value.uniform().is_none() => {
                Spread::Scattered(vec![site; lane_count(self.frame.lanes)])
            }
            Spread::Single(_) => return (spread, value.form.clone()),
            _ => spread,
        };
        let mut selector = self.selector();
        let value = if value.dtype == DType::Bool { &selector.cast(value, Goal::whole(DType::U8)) } else { value };
        (spread, Form::Varying(selector.group(value, value.dtype.bytes())))
    }

    fn store(&mut self, buffer: TensorId, spread: Spread, form: Form) {
        let dtype = self.stored[buffer.0];
        let size = dtype.bytes() as i64;
        let (sites, dense) = match spread {
            Spread::Single(site) => (vec![site], false),
            Spread::Scattered(sites) => (sites, false),
            Spread::Pattern { origin, elements, .. } => {
                let sites: Vec<Site> = elements.iter().map(|element| origin.plus(element.wrapping_mul(size))).collect();
                if let (Form::Varying(group), None, false) = (&form, &self.frame.mask, is_dense(&elements)) {
                    return self.defer(buffer, &sites, group);
                }
                (sites, is_dense(&elements))
            }
        };
        self.flush(buffer);
        match (form, self.frame.mask.clone()) {
            (Form::Uniform(scalar), _) => {
                let code = match dtype {
                    DType::F32 => f32_store,
                    DType::F64 => f64_store,
                    _ => Code::for_width(dtype.bytes(), [i32_store8, i32_store16, i32_store, i64_store]),
                };
                self.store_at(code, 0, sites[0], scalar);
            }
            (Form::Varying(group), Some(mask)) => self.store_active(&sites, dense, &group, &mask),
            (Form::Varying(group), None) if dense => {
                for (sites, &part) in sites.chunks(group.lanes_per_part()).zip(&group.parts) {
                    self.store_prefix(sites[0], part, sites.len() * group.width);
                }
            }
            (Form::Varying(group), None) => {
                for (lane, &site) in sites.iter().enumerate() {
                    self.store_element(site, group.element(lane), group.width);
                }
            }
        }
    }

    fn store_at(&mut self, code: Code, lane: usize, site: Site, value: Val) {
        let address = self.address(site);
        self.frame.graph.store(code, lane, address, value);
    }

    fn store_element(&mut self, site: Site, (vector, start): Element, size: usize) {
        self.store_at(Code::for_width(size, STORE_LANE), start / size, site, vector);
    }

    /// Stores the first `bytes` of a vector, and nothing after them.
    fn store_prefix(&mut self, site: Site, vector: Val, bytes: usize) {
        if bytes == 16 {
            return self.store_at(v128_store, 0, site, vector);
        }
        for size in [8, 4, 2, 1].into_iter().filter(|size| bytes & size != 0) {
            let done = bytes & !(2 * size - 1);
            self.store_element(site.plus(done as i64), (vector, done), size);
        }
    }

    /// A blend with the old contents would write idle lanes, which may be another thread's.
    fn store_active(&mut self, sites: &[Site], dense: bool, group: &Group, mask: &Value) {
        let mask = self.selector().group(mask, group.width);
        let bitmask = Code::for_width(group.width, [i8x16_bitmask, i16x8_bitmask, i32x4_bitmask, i64x2_bitmask]);
        for (at, sites) in sites.chunks(group.lanes_per_part()).enumerate() {
            let graph = &mut self.frame.graph;
            let (bits, all) = (graph.op(bitmask, &[mask.parts[at]]), graph.i32((1 << sites.len()) - 1));
            let mut active = graph.op(i32_and, &[bits, all]);
            if dense {
                let (is_full, none) = (graph.op(i32_eq, &[active, all]), graph.i32(0));
                active = graph.select(is_full, none, active);
                graph.begin_if(is_full);
                self.store_prefix(sites[0], group.parts[at], sites.len() * group.width);
                self.frame.graph.end_if(&[], &[]);
            }
            self.frame.graph.begin_if(active);
            for (lane, &site) in sites.iter().enumerate() {
                let bit = self.frame.graph.i32(1 << lane);
                let is_active = self.frame.graph.op(i32_and, &[active, bit]);
                self.frame.graph.begin_if(is_active);
                self.store_element(site, (group.parts[at], lane * group.width), group.width);
                self.frame.graph.end_if(&[], &[]);
            }
            self.frame.graph.end_if(&[], &[]);
        }
    }

    fn defer(&mut self, buffer: TensorId, sites: &[Site], group: &Group) {
        let pointer = sites[0].pointer;
        let joins = |deferred: &Deferred| deferred.buffer == buffer && deferred.pointer == pointer;
        let at = self.frame.deferred.iter().position(joins).unwrap_or_else(|| {
            self.flush(buffer);
            let first = self.frame.graph.statement;
            self.frame.deferred.push(Deferred { buffer, pointer, elements: Vec::new(), statements: 0, first });
            self.frame.deferred.len() - 1
        });
        self.frame.graph.anchor(group.parts.clone());
        let deferred = &mut self.frame.deferred[at];
        for (lane, site) in sites.iter().enumerate() {
            match deferred.elements.binary_search_by_key(&site.offset, |(offset, _)| *offset) {
                Ok(at) => deferred.elements[at].1 = group.element(lane),
                Err(at) => deferred.elements.insert(at, (site.offset, group.element(lane))),
            }
        }
        deferred.statements += 1;
        let is_complete = deferred.runs(group.width).all(|run| run.len() == group.lanes_per_part());
        if is_complete || deferred.statements == MAX_DEFERRED_STATEMENTS {
            self.flush(buffer);
        }
    }

    /// Does the stores to a buffer that have been put off.
    pub(super) fn flush(&mut self, buffer: TensorId) {
        let Some(at) = self.frame.deferred.iter().position(|deferred| deferred.buffer == buffer) else { return };
        let (deferred, size) = (self.frame.deferred.remove(at), self.stored[buffer.0].bytes());
        let present = std::mem::replace(&mut self.frame.graph.statement, deferred.first);
        for run in deferred.runs(size) {
            let site = Site { pointer: deferred.pointer, offset: run[0].0 };
            if let [(_, element)] = run {
                self.store_element(site, *element, size);
            } else {
                let vector = self.frame.graph.assemble_lanes(size, size, &|lane| Some(run.get(lane)?.1));
                self.store_prefix(site, vector, run.len() * size);
            }
        }
        self.frame.graph.statement = present;
        self.frame.graph.touch(buffer);
    }

    pub(super) fn flush_all(&mut self) {
        while let Some(deferred) = self.frame.deferred.first() {
            self.flush(deferred.buffer);
        }
    }
}
