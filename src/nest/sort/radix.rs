//! Sorts a long row by its digits, from the least significant on (LSD radix sort).
//!
//! Each pass counts how many keys have each digit, which says where the keys with that digit start, and then moves every
//! key there, together with its slot. A pass keeps the order of keys with the same digit, so after the last one they
//! are sorted by all. With decimal digits:
//!
//! ```text
//! at first            31  12  30  11
//! by the last digit   30  31  11  12
//! by the first        11  12  30  31
//! ```
//!
//! The keys go to and fro between the two sides of one buffer. Digits are those of a key's distance from the least key,
//! which makes negative keys no special case, and leaves small numbers of a wide dtype with few passes.

use super::writer::{Marking, Writer};
use super::{Consume, Keys};
use crate::ir::{DType, ExprId, Extent, Index, Op, TensorId};
use crate::nest::Unroll;

/// The most bits of a digit. Longer digits take fewer passes, but each pass has to go through all their values.
const SHORT_DIGIT: i64 = 8;
const LONG_DIGIT: i64 = 11;
const MIN_KEYS_FOR_LONG_DIGITS: i64 = 4096;

const BY_FOUR: Marking = Marking::Unrolled(Unroll::By(4));

/// The last subscript of the buffer of entries.
const KEY: i64 = 0;
const SLOT: i64 = 1;

impl Writer<'_> {
    pub(super) fn sort_by_digits(&mut self, keys: &Keys, wanted: &Extent, consume: Consume) {
        let (capacity, dtype) = (keys.capacity.clone(), self.dtype(keys.buffer));
        let bits = i64::from(u64::BITS - keys.range.hi.abs_diff(keys.range.lo).leading_zeros()).max(1);
        let longest = if capacity.value() < MIN_KEYS_FOR_LONG_DIGITS { SHORT_DIGIT } else { LONG_DIGIT };
        let passes = (bits - 1) / longest + 1;
        let digit_bits = (bits - 1) / passes + 1;

        let entries = self.buffer("entries", dtype, &[2.into(), capacity, 2.into()]);
        let bounds = [("least", keys.range.hi), ("greatest", keys.range.lo)];
        let [least, greatest] = bounds.map(|(name, first)| self.variable(name, dtype, first));
        self.each("j", keys.count.clone(), Marking::Plain, &|writer, j| {
            let (key, slot) = (writer.get(keys.buffer, std::slice::from_ref(&j)), writer.exprs().index(j.clone()));
            let [for_key, for_slot] = [KEY, SLOT].map(|part| [0.into(), j.clone(), part.into()]);
            writer.set_all(&[(entries, &for_key, key), (entries, &for_slot, slot)]);
            writer.update(least, &[], Op::Minimum, key);
            writer.update(greatest, &[], Op::Maximum, key);
        });
        let [least, greatest] = [least, greatest].map(|bound| self.get(bound, &[]));
        let (spread, last_side) = (self.apply(Op::Sub, greatest, least), self.variable("side", DType::I32, 0));
        self.each("pass", passes.into(), Marking::Plain, &|writer, pass| {
            let (shift, side) = (pass.clone() * digit_bits, pass.modulo(2));
            // The shift brings in copies of the top bit. They keep the order, since that bit counts the most anyway.
            let digit_of = &|writer: &mut Writer, key: ExprId| {
                let distance = writer.apply(Op::Sub, key, least);
                let shifted = writer.apply_index(Op::Shr, distance, shift.clone());
                writer.apply_index(Op::And, shifted, ((1 << digit_bits) - 1).into())
            };
            let rest = writer.apply_index(Op::Shr, spread, shift.clone());
            let digits_differ = writer.apply_index(Op::Ne, rest, 0.into());
            writer.when(digits_differ, &|writer| {
                writer.distribute(entries, &side, &keys.count, 1 << digit_bits, digit_of);
                let other_side = writer.exprs().index(-side.clone() + 1);
                writer.set(last_side, &[], other_side);
            });
        });
        self.each("rank", keys.count.minimum(wanted), Marking::Plain, &|writer, rank| {
            let side = writer.get_index(last_side, &[]);
            let slot = writer.get_index(entries, &[side, rank.clone(), SLOT.into()]);
            consume(writer, rank, slot);
        });
    }

    /// One pass, which moves `count` entries from `side` to the other. A digit is less than `base`.
    fn distribute(
        &mut self,
        entries: TensorId,
        side: &Index,
        count: &Index,
        base: i64,
        digit_of: &dyn Fn(&mut Writer, ExprId) -> ExprId,
    ) {
        let entry =
            |writer: &mut Writer, j: &Index, part: i64| writer.get(entries, &[side.clone(), j.clone(), part.into()]);
        let digit = |writer: &mut Writer, j: &Index| {
            let key = entry(writer, j, KEY);
            let digit = digit_of(writer, key);
            [writer.exprs().to_index(digit)]
        };
        let (next, one) = (self.filled("next", DType::I32, base.into(), 0), self.exprs().int(DType::I32, 1));
        self.each("j", count.clone(), BY_FOUR, &|writer, j| {
            let digit = digit(writer, &j);
            writer.update(next, &digit, Op::Add, one);
        });
        let total = self.variable("total", DType::I32, 0);
        self.each("digit", base.into(), BY_FOUR, &|writer, digit| {
            let digit = [digit];
            let (start, count) = (writer.get(total, &[]), writer.get(next, &digit));
            let end = writer.apply(Op::Add, start, count);
            writer.set_all(&[(next, &digit, start), (total, &[], end)]);
        });
        self.each("j", count.clone(), BY_FOUR, &|writer, j| {
            let (digit, key, slot) = (digit(writer, &j), entry(writer, &j, KEY), entry(writer, &j, SLOT));
            let place = writer.get_index(next, &digit);
            let [for_key, for_slot] = [KEY, SLOT].map(|part| [-side.clone() + 1, place.clone(), part.into()]);
            let place = writer.exprs().index(place);
            let after = writer.apply(Op::Add, place, one);
            writer.set_all(&[(entries, &for_key, key), (entries, &for_slot, slot), (next, &digit, after)]);
        });
    }
}
