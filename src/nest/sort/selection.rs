//! Finds the `k` least keys of a row in about one pass, where `k` is small.
//!
//! The row is cut into blocks, and one pass in lanes finds the least key of each. The `k` blocks with the least of those
//! are *chosen*, and the greatest of their least keys is the *bound*. So at least `k` keys are at most the bound, and
//! every key that is wanted lies in a chosen block. Only the keys that meet both conditions are sorted. For `k` = 2:
//!
//! ```text
//! keys         8 5 9 | 7 1 4 | 6 9 6 | 3 2 8
//! least          5   |   1   |   6   |   2         the second and the last are chosen, and the bound is 2
//! candidates         |   1   |       |   2
//! ```
//!
//! Of blocks with equal least keys the earlier is chosen, and the candidates stay in their order. A tie therefore goes
//! to the lower position.

use super::writer::{Marking, Writer};
use super::{Consume, Keys, LANES, Row};
use crate::ir::{DType, ExprId, Extent, Index, Op};
use crate::nest::Unroll;

/// About how many times as much it costs to rank one more block as to look at one more element of a chosen one.
const BLOCK_COST: i64 = 12;
const MIN_BLOCK_LENGTH: i64 = 4;
/// A row up to this length is sorted whole in less time than the blocks would take.
const MAX_SORTED_WHOLE: i64 = 16;

/// The power of two that balances the two costs and leaves two blocks for each one that is chosen, if there is one.
pub fn block_length(length: i64, wanted: i64) -> Option<i64> {
    let share = length / wanted.max(1);
    let longest = (share * BLOCK_COST).isqrt().min(share / 2);
    (longest >= MIN_BLOCK_LENGTH && length > MAX_SORTED_WHOLE).then(|| 1 << longest.ilog2())
}

impl Writer<'_> {
    /// Consumes the `wanted` least keys of the row, with their positions for slots.
    pub(super) fn select(&mut self, row: &Row, block_length: i64, wanted: &Extent, consume: Consume) {
        let (dtype, range) = (self.exprs().dtype(row.key), self.exprs().range(row.key));
        let blocks = row.length.ceil_div(block_length);
        let extent_of = |block: Index| {
            let start = block * block_length;
            ((-start.clone() + &row.length).minimum(&block_length.into()), start)
        };
        let best = self.buffer_of_keys("best", dtype, &blocks);
        self.each("block", blocks.clone(), Marking::Plain, &|writer, block| {
            let (length, start) = extent_of(block.clone());
            let least = writer.least_key(row, &start, length);
            writer.set(best, &[block], least);
        });

        let (chosen, bound) =
            (self.filled("chosen", DType::Bool, blocks.clone(), 0), self.variable("bound", dtype, range.lo));
        self.sort(
            &Keys { buffer: best, count: blocks.clone(), capacity: blocks.clone(), range },
            wanted,
            &|writer, _, block| {
                let block = [block];
                let (yes, least) = (writer.exprs().bool(true), writer.get(best, &block));
                writer.set(chosen, &block, yes);
                writer.update(bound, &[], Op::Maximum, least);
            },
        );

        let capacity = wanted.clone() * block_length;
        let candidates = self.buffer_of_keys("candidates", dtype, &capacity);
        let (positions, found) = (
            self.buffer("positions", DType::I32, std::slice::from_ref(&capacity)),
            self.variable("found", DType::I32, 0),
        );
        self.each("block", blocks.clone(), Marking::Plain, &|writer, block| {
            let (length, start) = extent_of(block.clone());
            let is_chosen = writer.get(chosen, &[block]);
            writer.when(is_chosen, &|writer| {
                let keys = writer.keys_of(row, "keys", start.clone(), length.clone());
                writer.each("j", length.clone(), Marking::Unrolled(Unroll::By(4)), &|writer, j| {
                    // Every key is stored, and only a candidate is kept from being overwritten. That takes no branch.
                    let position = writer.exprs().index(j.clone() + &start);
                    let (key, bound) = (writer.get(keys.buffer, &[j]), writer.get(bound, &[]));
                    let (slot, is_candidate) = ([writer.get_index(found, &[])], writer.apply(Op::Le, key, bound));
                    writer.set_all(&[(candidates, &slot, key), (positions, &slot, position)]);
                    writer.update(found, &[], Op::Add, is_candidate);
                });
            });
        });
        let count = self.get_index(found, &[]).minimum(&capacity);
        self.sort(&Keys { buffer: candidates, count, capacity, range }, wanted, &|writer, rank, slot| {
            let position = writer.get_index(positions, &[slot]);
            consume(writer, rank, position);
        });
    }

    /// The least of `count` keys from `start` on. Each lane finds its own, and then the lanes are merged by halves.
    fn least_key(&mut self, row: &Row, start: &Index, count: Index) -> ExprId {
        let (dtype, mut lanes) = (self.exprs().dtype(row.key), LANES.min(count.upper_bound()));
        let least = self.filled("lanes", dtype, lanes.into(), dtype.range().hi);
        self.each_with_lane("j", count, Marking::Vector(lanes), &|writer, j, lane| {
            let key = writer.key_at(row, j + start);
            writer.update(least, &[lane], Op::Minimum, key);
        });
        while lanes > 1 {
            lanes /= 2;
            self.each("lane", lanes.into(), Marking::Vector(lanes), &|writer, lane| {
                let other = writer.get(least, &[lane.clone() + lanes]);
                writer.update(least, &[lane], Op::Minimum, other);
            });
        }
        self.get(least, &[0.into()])
    }
}
