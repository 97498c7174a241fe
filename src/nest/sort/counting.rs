//! Sorts a short row by counting: the rank of a key is the number of keys that come before it.
//!
//! That compares all pairs, but with a lane for each key and without a branch. An equal key comes before another if it
//! stands before it, so no two keys get the same rank:
//!
//! ```nest
//! input X: f32[6]
//! output Y = argsort(X)
//! schedule Y {}
//! ```
//!
//! ```scheduled
//! output Y: i32[6]
//! buffer Y.1: i32[6]
//! buffer Y.1.keys: i32[6]
//! vector(6) for j in 0..6:
//!   Y.1.keys[j] = sort_key(X[j])
//! buffer Y.1.ranks: i32[6]
//! buffer Y.1.before: i32[6]
//! vector(6) for j in 0..6:
//!   Y.1.before[j] = 0
//! unrolled for other in 0..6:
//!   vector(6) for j in 0..6:
//!     Y.1.before[j] += i32(Y.1.keys[other] <= Y.1.keys[j] if other < j else Y.1.keys[other] < Y.1.keys[j])
//! vector(6) for j in 0..6:
//!   Y.1.ranks[j] = Y.1.before[j]
//! buffer Y.1.order: i32[6]
//! unrolled for j in 0..6:
//!   Y.1.order[Y.1.ranks[j]] = j
//! unrolled for rank in 0..6:
//!   Y.1[rank] = Y.1.order[rank]
//! for i0 in 0..6:
//!   Y[i0] = Y.1[i0]
//! ```

use super::writer::{Marking, Writer};
use super::{Consume, Keys, LANES, MAX_COUNTED};
use crate::ir::{DType, Extent, Op};
use crate::nest::Unroll;

impl Writer<'_> {
    pub(super) fn sort_by_counting(&mut self, keys: &Keys, wanted: &Extent, consume: Consume) {
        let (count, dtype) = (keys.count.minimum(&MAX_COUNTED.into()), self.dtype(keys.buffer));
        let (capacity, is_tiny) = (count.upper_bound(), count.as_constant().is_some_and(|count| count <= LANES));
        let over_keys = if is_tiny { Marking::Unrolled(Unroll::Full) } else { Marking::Plain };
        let ranks = self.buffer("ranks", DType::I32, &[capacity.into()]);
        self.each("group", count.ceil_div(LANES), Marking::Plain, &|writer, group| {
            // Lanes past the count work on whatever the buffer holds, and nothing reads their ranks.
            let start = group * LANES;
            let lanes = (-start.clone() + capacity).minimum(&LANES.into());
            let before = writer.filled("before", dtype, capacity.min(LANES).into(), 0);
            writer.each("other", count.clone(), over_keys, &|writer, other| {
                writer.each("j", lanes.clone(), Marking::Vector(LANES), &|writer, j| {
                    let slot = j.clone() + &start;
                    let stands_before = writer.exprs().non_negative(slot.clone() - &other - 1);
                    let [other, key] = [other.clone(), slot].map(|slot| writer.get(keys.buffer, &[slot]));
                    let [at_most, less] = [Op::Le, Op::Lt].map(|op| writer.apply(op, other, key));
                    let comes_before = writer.exprs().select(stands_before, at_most, less);
                    writer.update(before, &[j], Op::Add, comes_before);
                });
            });
            writer.each("j", lanes, Marking::Vector(LANES), &|writer, j| {
                let slot = j.clone() + &start;
                let rank = writer.get(before, &[j]);
                writer.set(ranks, &[slot], rank);
            });
        });
        let slots = self.buffer("order", DType::I32, &[capacity.into()]);
        self.each("j", count.clone(), over_keys, &|writer, j| {
            let (slot, rank) = (writer.exprs().index(j.clone()), writer.get_index(ranks, &[j]));
            writer.set(slots, &[rank], slot);
        });
        self.each("rank", count.minimum(wanted), over_keys, &|writer, rank| {
            let slot = writer.get_index(slots, std::slice::from_ref(&rank));
            consume(writer, rank, slot);
        });
    }
}
