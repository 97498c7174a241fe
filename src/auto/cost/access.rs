//! The instructions of one vector load or store, as `wasm/lower/load.rs` and `store.rs` will emit it.
//!
//! Neighbouring elements take one instruction for each vector. Elements at a small constant distance are shuffled out
//! of whole vectors, which is cheaper if other loads of the tile want the elements in between. Anything else goes lane
//! by lane.

use crate::auto::candidate::{Level, Loop, LoopNest};
use crate::auto::operand::Operand;
use crate::machine::costs::{GATHERED_ADDRESS, MISALIGNED, SHUFFLE, VECTOR_BYTES};

const VECTOR: f64 = VECTOR_BYTES as f64;

#[derive(Clone, Copy)]
pub struct Access {
    /// Loads or stores.
    pub transfers: f64,
    pub instructions: f64,
}

pub fn cost(operand: &Operand, nest: &LoopNest, is_packed: bool) -> Access {
    let lanes = nest.lanes();
    let count: f64 = lanes.iter().map(|lanes| lanes.trips).product();
    let vectors = (count * operand.element_bytes / VECTOR).ceil();
    let is_scattered = |lanes: &Loop| {
        let breaks_steps = |&(axis, period): &(usize, i64)| {
            axis == lanes.axis && lanes.trips % period as f64 != 0.0 && period as f64 % lanes.trips != 0.0
        };
        operand.gathered >> lanes.axis & 1 == 1 || operand.periods.iter().any(breaks_steps)
    };
    // A copy of `W[k // 2]` would hold each element twice, and save nothing.
    let is_packed = is_packed && !operand.periods.iter().any(|period| lanes.iter().any(|lanes| lanes.axis == period.0));
    let stride = |lanes: &Loop| operand.strides[lanes.axis] / operand.element_bytes;
    let in_runs = |runs: f64, address: f64| {
        let parts = runs * (count / runs * operand.element_bytes / VECTOR).ceil();
        Access { transfers: parts, instructions: (parts - vectors).max(0.0) * SHUFFLE + runs * address }
    };
    match lanes {
        _ if lanes.iter().all(|lanes| !operand.moves(lanes.axis)) => Access { transfers: 1.0, instructions: 0.0 },
        _ if is_packed && lanes.iter().all(|lanes| operand.moves(lanes.axis)) => {
            match (has_window(operand, lanes, nest), operand.strides[lanes[0].axis].abs() <= VECTOR) {
                (false, _) => Access { transfers: vectors, instructions: 0.0 },
                (true, false) => Access { transfers: vectors * MISALIGNED, instructions: 0.0 },
                (true, true) => cost(operand, nest, false),
            }
        }
        [.., inner] if is_scattered(inner) => in_runs(count, GATHERED_ADDRESS),
        // A few neighbours that all the outer lanes share are loaded like a single element.
        [outer, inner]
            if !operand.moves(outer.axis)
                && (is_packed || stride(inner) == 1.0)
                && (inner.trips as u32).is_power_of_two() =>
        {
            Access { transfers: (inner.trips * operand.element_bytes / VECTOR).ceil(), instructions: 0.0 }
        }
        [outer, inner] if is_scattered(outer) => match stride(inner) {
            0.0 | 1.0 => in_runs(outer.trips, GATHERED_ADDRESS),
            _ => in_runs(count, GATHERED_ADDRESS / inner.trips),
        },
        [outer, inner] if stride(outer) != stride(inner) * inner.trips => {
            let span = stride(outer).abs() * (outer.trips - 1.0) + stride(inner).abs() * (inner.trips - 1.0) + 1.0;
            let windows = (span * operand.element_bytes / VECTOR).ceil();
            match stride(inner) {
                _ if windows <= 2.0 * vectors => {
                    Access { transfers: windows, instructions: windows.max(vectors) * SHUFFLE }
                }
                0.0 | 1.0 => in_runs(outer.trips, 0.0),
                _ => in_runs(count, 0.0),
            }
        }
        [.., inner] => evenly_spaced(operand, nest, stride(inner), count).unwrap_or(in_runs(count, 0.0)),
        [] => unreachable!("without lanes, no operand moves along them"),
    }
}

/// Whether another loop moves the same subscript as the lanes do. A packed copy then keeps that axis as it is.
fn has_window(operand: &Operand, lanes: &[Loop], nest: &LoopNest) -> bool {
    let (axis, stride) = (lanes[0].axis, operand.strides[lanes[0].axis].abs());
    let reach = |other: &Loop| operand.strides[other.axis].abs() * other.step * other.trips;
    let overlaps =
        |other: &&Loop| other.axis != axis && operand.strides[other.axis].abs() <= stride && reach(other) > stride;
    nest.loops.iter().find(overlaps).is_some()
}

/// `count` lanes that lie `stride` elements apart, unless they must go one by one.
fn evenly_spaced(operand: &Operand, nest: &LoopNest, stride: f64, count: f64) -> Option<Access> {
    let (per_vector, distance) = (VECTOR / operand.element_bytes, stride.abs());
    let vectors = (count / per_vector).ceil();
    if stride == 1.0 {
        // A store must not touch its neighbours, so a part of a vector goes in pieces.
        let pieces = f64::from(((count * operand.element_bytes % VECTOR) as u32).count_ones()) - 1.0;
        if operand.is_result() && pieces > 0.0 {
            return Some(Access { transfers: vectors + pieces, instructions: pieces * SHUFFLE });
        }
        let is_off = |bytes: f64| bytes % VECTOR != 0.0;
        let others = nest.loops.iter().filter(|other| other.level != Level::Lanes);
        let mut steps = others
            .map(|other| operand.strides[other.axis] * other.step)
            .chain(operand.neighbours.iter().map(|near| near.1));
        let is_misaligned = count >= per_vector && steps.any(is_off);
        return Some(Access { transfers: vectors * if is_misaligned { MISALIGNED } else { 1.0 }, instructions: 0.0 });
    }
    if distance <= 1.0 {
        return Some(Access { transfers: (vectors * distance).ceil().max(1.0), instructions: vectors * SHUFFLE });
    }
    // The other loads or stores of the tile that fall in the same vectors.
    let unrolled = nest.tile().iter().filter(|tile| tile.level == Level::Unrolled);
    let others = unrolled
        .map(|tile| (tile.trips, operand.strides[tile.axis].abs() * tile.step))
        .chain(operand.neighbours.iter().copied());
    let sharing: f64 = others.filter(|other| other.1 == operand.element_bytes).map(|other| other.0).product();
    let (sources, vectors) = (distance.min(per_vector), count / per_vector);
    let sharing = sharing.min(sources);
    let is_dense_enough = if operand.is_result() { sharing == sources } else { sharing * per_vector / sources >= 2.0 };
    // A full transposition shares the shuffles of its first rounds.
    let shuffles = if sharing == sources { sources.log2().ceil() } else { sources - 1.0 };
    is_dense_enough.then(|| Access {
        transfers: (vectors * sources).max(1.0) / sharing,
        instructions: (vectors * shuffles).max(1.0) * SHUFFLE,
    })
}
