//! The cache lines that a candidate has to fetch, at each level of the cache.
//!
//! An operand's *footprint* at a depth is what the loops from there on touch of it. If the footprints of all operands
//! at some depth fit a cache, then each iteration of the loop around that depth still finds what the one before has
//! used, and that whole loop fetches its footprint just once. For a product of two 512 by 512 matrices in tiles of 6 by
//! 8, and a cache of 32 KiB:
//!
//! ```text
//! for i              footprint: 1 MiB each of A, B and C
//!   for j            12 KiB of A, 1 MiB of B, 12 KiB of C      fetched for each i
//!     for k          12 KiB of A, 16 KiB of packed B           fits
//! ```
//!
//! Lines that follow each other in a long *stream* are cheap, since the processor fetches them ahead.

use super::exposed;
use crate::auto::candidate::{Level, Loop, LoopNest, Problem};
use crate::auto::operand::Operand;
use crate::machine::Machine;
use crate::machine::costs::{self, LINE_BYTES, MISSES, PAGE_BYTES, VECTOR_BYTES};

#[derive(Default)]
pub struct Traffic {
    /// Cycles, by the level that is missed, as if nothing else went on meanwhile.
    pub misses: [f64; 3],
    /// The depth and the cycles of each packed copy.
    pub packing: Vec<(usize, f64)>,
    pub storage: f64,
}

/// The first level of the cache that holds this many bytes, or 3 for main memory.
pub fn level_holding(machine: &Machine, bytes: f64) -> usize {
    machine.cache_bytes.iter().take_while(|&&capacity| bytes > capacity as f64).count()
}

/// A loop, or an operand's neighbouring loads, as a walk through memory.
#[derive(Clone, Copy)]
struct Walk {
    depth: usize,
    count: f64,
    stride: f64,
}

#[derive(Clone, Copy, Default)]
struct Footprint {
    /// In whole cache lines.
    bytes: f64,
    /// The capacity that it needs, since rows that lie a power of two apart can use only a part of a cache.
    crowded_bytes: f64,
    pages: f64,
}

/// An operand's walks, with the shortest stride first.
fn walks(operand: &Operand, loops: &[Loop]) -> Vec<Walk> {
    let of_loop =
        |(depth, by): (usize, &Loop)| Walk { depth, count: by.trips, stride: operand.strides[by.axis].abs() * by.step };
    let neighbours = operand.neighbours.iter().map(|&(count, stride)| Walk { depth: usize::MAX, count, stride });
    let mut sorted: Vec<Walk> = Vec::with_capacity(loops.len());
    for walk in loops.iter().enumerate().map(of_loop).chain(neighbours).filter(|walk| walk.stride > 0.0) {
        sorted.insert(sorted.partition_point(|other| other.stride < walk.stride), walk);
    }
    sorted
}

/// The bytes of each run of neighbouring elements, how many runs there are, and the least distance between them.
/// Elements count as neighbours if the gap between them is less than `gap`.
fn runs(operand: &Operand, walks: &[Walk], depth: usize, gap: f64) -> (f64, f64, f64) {
    let (mut run, mut rows, mut first_stride) = (operand.element_bytes, 1.0, 0.0);
    // Rows that overlap, as those of `i` and `r` do in `X[i + r, j]`, count only once.
    let (mut unit, mut span) = (1.0, 1.0);
    for walk in walks.iter().filter(|walk| walk.depth >= depth) {
        if first_stride == 0.0 && walk.stride <= run + gap {
            run += (walk.count - 1.0) * walk.stride;
        } else if first_stride > 0.0 && walk.stride <= span {
            span += (walk.count - 1.0) * walk.stride;
        } else {
            rows *= span / unit;
            (unit, span) = (walk.stride, walk.count * walk.stride);
            first_stride = if first_stride == 0.0 { walk.stride } else { first_stride };
        }
    }
    (run, rows * span / unit, first_stride)
}

fn in_place(operand: &Operand, walks: &[Walk], depth: usize) -> Footprint {
    let (run, rows, stride) = runs(operand, walks, depth, LINE_BYTES - operand.element_bytes);
    let run = (run / LINE_BYTES).ceil() * LINE_BYTES;
    let bytes = (run * rows).min(operand.tensor_bytes.max(LINE_BYTES));
    let alignment = (1u64 << (stride as u64 | PAGE_BYTES as u64).trailing_zeros()) as f64;
    let spread = |distance: f64| bytes * (distance.min(stride) / run).max(1.0);
    Footprint { bytes, crowded_bytes: spread(alignment), pages: spread(PAGE_BYTES) / PAGE_BYTES }
}

fn packed(operand: &Operand, walks: &[Walk], depth: usize) -> Footprint {
    let (run, rows, _) = runs(operand, walks, depth, 0.0);
    Footprint { bytes: run * rows, crowded_bytes: run * rows, pages: run * rows / PAGE_BYTES }
}

/// The bytes of an operand that loops of these extents touch.
pub fn footprint(operand: &Operand, extents: &[i64]) -> f64 {
    let whole = |(axis, &extent): (usize, &i64)| Loop { axis, level: Level::Tile, trips: extent as f64, step: 1.0 };
    let loops: Vec<Loop> = extents.iter().enumerate().map(whole).collect();
    in_place(operand, &walks(operand, &loops), 0).bytes
}

/// How an operand's lines follow each other in time.
#[derive(Clone, Copy)]
struct Streams {
    count: f64,
    /// The bytes after which a stream breaks off.
    length: f64,
    /// How many lines are on their way at once, until the prefetchers have found the streams.
    in_flight: f64,
}

impl Streams {
    fn single(length: f64) -> Streams {
        Streams { count: 1.0, length, in_flight: costs::LOADS_IN_FLIGHT }
    }
}

fn streams(operand: &Operand, nest: &LoopNest) -> Streams {
    let mut streams = Streams::single(operand.element_bytes);
    let (mut last_stride, mut width) = (0.0, 0.0);
    let neighbours = operand.neighbours.iter().map(|&(count, stride)| (count, stride, false, true));
    let of_loop = |by: &Loop| {
        let is_gathered = operand.gathered >> by.axis & 1 == 1;
        (
            by.trips,
            operand.strides[by.axis].abs() * by.step,
            is_gathered,
            matches!(by.level, Level::Unrolled | Level::Lanes),
        )
    };
    for (count, stride, is_gathered, is_in_tile) in neighbours.chain(nest.loops.iter().rev().map(of_loop)) {
        // A tile's accesses are all but simultaneous, so those within a few lines are one stream.
        let is_compact = is_in_tile && !is_gathered && count * stride <= costs::COMPACT_BYTES;
        let gap = if is_compact { stride } else { LINE_BYTES - operand.element_bytes };
        if stride <= streams.length + gap && !(is_gathered && stride > LINE_BYTES) {
            streams.length += (count - 1.0) * stride;
            width = if is_in_tile { streams.length } else { width };
        } else if is_in_tile && stride == last_stride {
            // The rows of a stencil overlap.
            streams.count += count - 1.0;
        } else if is_in_tile || streams.count * count <= costs::MAX_STREAMS && streams.length < PAGE_BYTES {
            (streams.count, last_stride) = (streams.count * count, stride);
        } else {
            break;
        }
    }
    // The processor runs ahead by itself to addresses that need no data.
    streams.in_flight = match operand.gathered {
        0 => (streams.count.max(PAGE_BYTES / 2.0 / streams.length) / costs::LOADS_IN_FLIGHT).clamp(0.5, 1.0),
        _ => (streams.count * (width / LINE_BYTES).min(1.0) / costs::LOADS_IN_FLIGHT).clamp(0.4, 2.0),
    } * costs::LOADS_IN_FLIGHT;
    streams
}

/// One buffer that the loops touch: an operand where it lies, or its packed copy.
struct Buffer {
    /// By depth.
    footprints: Vec<Footprint>,
    streams: Streams,
    home: usize,
    /// How much its lines count for in a steady stream, and when they are unforeseen.
    weights: [f64; 2],
    /// For the source of a packed copy, the copy's position in `Traffic::packing`. Its misses belong to the copying.
    copy: Option<usize>,
    /// The loops from this depth on do not touch it.
    touched_until: usize,
    /// The innermost loop moves it, so that its streams keep the prefetchers busy.
    is_moving: bool,
    /// It lies in its home each time that this depth is reached.
    filled_at: usize,
}

pub fn estimate(problem: &Problem, nest: &LoopNest) -> Traffic {
    let mut traffic = Traffic::default();
    let mut buffers: Vec<Buffer> = Vec::with_capacity(nest.packs.len() + 2);
    for position in 0..nest.packs.len() {
        add_buffers(problem, nest, position, &mut buffers, &mut traffic);
    }
    let largest = buffers.iter().map(|buffer| buffer.footprints[0].bytes).fold(0.0, f64::max);
    let is_streaming = |buffer: &&Buffer| {
        let is_large = buffer.home > 1 && 4.0 * buffer.footprints[0].bytes >= largest;
        is_large && buffer.is_moving && buffer.copy.is_none() && buffer.streams.length > 2.0 * LINE_BYTES
    };
    let stream_count: f64 = buffers.iter().filter(is_streaming).map(|buffer| buffer.streams.count).sum();
    // Only streams that lie far apart keep more loads in flight. Those of neighbouring rows get in each other's way.
    let has_distant_streams = nest.tilings.iter().any(|tiling| tiling.is_streamed);
    let distant = if has_distant_streams { stream_count } else { buffers.iter().filter(is_streaming).count() as f64 };
    let lost_streams = (stream_count / costs::MAX_STREAMS - 1.0).clamp(0.0, 1.0);
    let mut copy_misses = vec![[0.0; 3]; traffic.packing.len()];
    for (level, miss) in MISSES.iter().enumerate() {
        let capacity = problem.machine.cache_bytes[level] as f64;
        let depth = reuse_depth(problem, nest, &buffers, &|footprints| {
            footprints.bytes <= capacity && footprints.crowded_bytes <= capacity
        });
        let crowding = costs::SURPLUS_STREAM * (distant - costs::BEST_STREAMS).max(0.0);
        let per_line = miss.line * (1.0 + miss.lone_stream / distant.max(1.0).powi(2) + crowding);
        for buffer in &buffers {
            let Streams { in_flight, length, .. } = buffer.streams;
            let unforeseen = (miss.ramp_bytes / length).clamp(lost_streams, 1.0) * costs::LOADS_IN_FLIGHT / in_flight;
            let [steady, waiting] = buffer.weights;
            let per_byte = (per_line * steady + unforeseen * miss.unforeseen * waiting) / LINE_BYTES;
            let cycles = buffer.fetched(nest, depth, level, &|footprint| footprint.bytes) * per_byte;
            *buffer.copy.map_or(&mut traffic.misses[level], |copy| &mut copy_misses[copy][level]) += cycles;
        }
    }
    let depth = reuse_depth(problem, nest, &buffers, &|footprints| footprints.pages <= costs::KNOWN_PAGES);
    for buffer in &buffers {
        traffic.misses[1] += buffer.fetched(nest, depth, 1, &|footprint| footprint.pages) * costs::PAGE_MISS;
    }
    traffic
        .packing
        .iter_mut()
        .zip(copy_misses)
        .for_each(|(copy, misses)| copy.1 += exposed(misses, copy.1).iter().sum::<f64>());
    traffic
}

fn add_buffers(problem: &Problem, nest: &LoopNest, position: usize, buffers: &mut Vec<Buffer>, traffic: &mut Traffic) {
    let operand = &problem.statement.operands[position];
    let walks = walks(operand, &nest.loops);
    let by_depth = |footprint: &dyn Fn(usize) -> Footprint| (0..=nest.tile_depth).map(footprint).collect::<Vec<_>>();
    let fills_line = |lanes: &Loop| {
        operand.strides[lanes.axis] == operand.element_bytes && lanes.trips * operand.element_bytes >= LINE_BYTES
    };
    let as_it_lies = Buffer {
        footprints: Vec::new(),
        streams: streams(operand, nest),
        home: problem.homes[position],
        weights: match operand.is_result() {
            true if nest.lanes().iter().any(fills_line) => [costs::WRITE_BACK, costs::STORE_WAIT],
            true => [costs::WRITE_BACK; 2],
            false => [1.0; 2],
        },
        copy: None,
        touched_until: nest.tile_depth,
        is_moving: nest.serial().last().is_none_or(|innermost| operand.moves(innermost.axis)),
        filled_at: nest.start,
    };
    let Some(at) = nest.packs[position] else {
        return buffers.push(Buffer { footprints: by_depth(&|depth| in_place(operand, &walks, depth)), ..as_it_lies });
    };
    let size = packed(operand, &walks, at).bytes;
    let copy = Buffer {
        footprints: by_depth(&|depth| packed(operand, &walks, depth.max(at))),
        streams: Streams::single(size),
        ..as_it_lies
    };
    traffic.storage += size * costs::STORAGE;
    if problem.is_prepared(position) {
        return buffers.push(copy);
    }
    // A producer's outermost copy leaves the enclosing loops that do not move it.
    let moving = problem.enclosing.iter().rposition(|strip| operand.moves(strip.axis)).map_or(0, |depth| depth + 1);
    let at = if at == nest.start && problem.is_producer { moving } else { at };
    let lanes = nest.tile().last().filter(|lanes| lanes.level == Level::Lanes && operand.moves(lanes.axis));
    let transposes = lanes.is_some_and(|lanes| operand.strides[lanes.axis] != operand.element_bytes);
    let per_vector = if transposes || operand.has_border() { costs::TRANSPOSING_COPY } else { costs::COPY };
    let (run, rows, _) = runs(operand, &walks, at, 0.0);
    let cycles = size / VECTOR_BYTES as f64 * per_vector + (rows + 1.0) * costs::LOOP_ENTRY / 2.0;
    traffic.packing.push((at, cycles * nest.visits[at]));
    buffers.push(Buffer {
        footprints: by_depth(&|depth| if depth > at { Footprint::default() } else { in_place(operand, &walks, depth) }),
        streams: Streams::single(run),
        copy: Some(traffic.packing.len() - 1),
        touched_until: at,
        ..as_it_lies
    });
    let home = level_holding(problem.machine, 2.0 * size);
    let writing: f64 = MISSES[..home].iter().map(|miss| miss.line * costs::WRITE_BACK).sum();
    traffic.packing.last_mut().expect("it has just been added").1 += writing * size / LINE_BYTES * nest.visits[at];
    buffers.push(Buffer { filled_at: at, home, ..copy });
}

/// The depth of the outermost loop whose iterations still find what the one before has used, and whether the whole
/// stage fits.
fn reuse_depth(problem: &Problem, nest: &LoopNest, buffers: &[Buffer], fits: &dyn Fn(&Footprint) -> bool) -> usize {
    let together = |depth: usize| {
        let mut sum = Footprint::default();
        for footprint in buffers.iter().map(|buffer| &buffer.footprints[depth]) {
            sum.bytes += footprint.bytes;
            sum.pages += footprint.pages;
            sum.crowded_bytes = sum.crowded_bytes.max(footprint.crowded_bytes);
        }
        if depth <= nest.start {
            sum.bytes = sum.bytes.max(problem.strip_bytes);
        }
        sum
    };
    (0..=nest.tile_depth).find(|&depth| fits(&together(depth))).map_or(nest.tile_depth, |depth| depth.saturating_sub(1))
}

impl Buffer {
    /// How much of it misses a level at which the loop at `depth` fetches its footprint once.
    fn fetched(&self, nest: &LoopNest, depth: usize, level: usize, measure: &dyn Fn(&Footprint) -> f64) -> f64 {
        let depth = depth.min(self.touched_until);
        let all = measure(&self.footprints[depth]) * nest.visits[depth];
        let once = depth.min(self.filled_at);
        let at_hand = if self.home <= level { measure(&self.footprints[once]) * nest.visits[once] } else { 0.0 };
        (all - at_hand).max(0.0)
    }
}
