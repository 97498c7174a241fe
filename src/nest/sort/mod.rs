//! The loops that sort one row of a `sort`, an `argsort` or a `topk`.
//!
//! A schedule arranges the loops over the rows. What happens inside a row follows from its length and from how many of
//! its elements are wanted, and is made of ordinary statements, which the passes and the back end treat like any others.
//!
//! Each element first becomes an integer *key*, whose ascending order is the order that is asked for. Then:
//!
//! | file | when | method |
//! |---|---|---|
//! | `counting.rs` | The row is short. | Counts the keys that come before each key. |
//! | `radix.rs` | The row is long. | Sorts by one digit after another. |
//! | `selection.rs` | Few of its elements are wanted. | Finds the few candidates in one pass, and sorts only those. |
//!
//! `writer.rs` has what they use to write statements. None of them has a bad case: sorted rows and rows of equal
//! elements take about as long as any others.

mod counting;
mod radix;
mod selection;
mod writer;

use super::Stmt;
use super::build::Builder;
use super::instance::Instance;
use super::substitute::substitute_assign;
use crate::ir::{DType, Direction, ExprId, Extent, Index, Op, Range, TensorId, Var};
use writer::{Marking, Writer, room_for};

/// The longest row that is sorted by counting, which takes quadratic time but has no fixed costs.
const MAX_COUNTED: i64 = 128;
/// The lanes of a vector loop: four vectors of 32-bit keys.
const LANES: i64 = 16;

/// The row that is being sorted.
struct Row {
    length: Extent,
    /// The key of the element at `position`.
    key: ExprId,
    position: Var,
}

/// The keys to sort, at the start of a buffer. A key's place in that buffer is its *slot*.
struct Keys {
    buffer: TensorId,
    count: Index,
    /// The most that `count` can be.
    capacity: Extent,
    /// The values that they can have.
    range: Range,
}

/// Writes what is to be done with a key, given its rank and its slot.
type Consume<'a> = &'a dyn Fn(&mut Writer, Index, Index);

impl Builder {
    /// All that stands inside the loops over the rows of a sort.
    pub(super) fn sort_row(&mut self, instance: &Instance, direction: Direction) -> Vec<Stmt> {
        let [.., ranks, elements] = &instance.headers[..] else { unreachable!("a sort has these two loops") };
        let row = Row { length: elements.extent.clone(), key: self.key(instance, direction), position: elements.var };
        let finish = &|writer: &mut Writer, rank: Index, position: Index| {
            let position = writer.exprs().index(position);
            // A sort's results use only the second of its fields.
            let assign = writer.builder.finish(instance, &[position, position]);
            let assign = substitute_assign(writer.exprs(), &assign, &[(ranks.var, rank)]);
            writer.push(Stmt::Assign(assign));
        };
        let mut writer = Writer::new(self, instance);
        let (wanted, exprs) = (&ranks.extent, writer.exprs());
        let block_length = selection::block_length(row.length.value(), wanted.value());
        // At other values of open sizes, there may be fewer blocks than are to be chosen.
        let spare_blocks = block_length.map_or((-1).into(), |length| row.length.ceil_div(length) - wanted);
        let (is_wanted, selects) = (exprs.non_negative(wanted.clone() - 1), exprs.non_negative(spare_blocks));
        let sorts = exprs.not(selects);
        writer.when(is_wanted, &|writer| {
            writer.when(selects, &|writer| writer.select(&row, block_length.unwrap_or(1), wanted, finish));
            writer.when(sorts, &|writer| {
                let keys = writer.keys_of(&row, "keys", 0.into(), row.length.clone());
                writer.sort(&keys, wanted, finish);
            });
        });
        writer.into_statements()
    }

    fn key(&mut self, instance: &Instance, direction: Direction) -> ExprId {
        let reduction = instance.reduction().expect("a sort is a reduction");
        let (exprs, mut value) = (&mut self.pipeline.exprs, reduction.step[0]);
        let dtype = exprs.dtype(value);
        if let Some(guard) = reduction.guard {
            let unused = exprs.int(dtype, 0);
            value = exprs.select(guard, value, unused);
        }
        let value = self.lower(instance, &[value], true)[0];
        let exprs = &mut self.pipeline.exprs;
        let key = match dtype.is_float() {
            true => exprs.apply(Op::SortKey, &[value]),
            false if DType::I32.range().covers(exprs.range(value)) => exprs.cast(value, DType::I32),
            false => exprs.cast(value, DType::I64),
        };
        if direction == Direction::Descending { exprs.apply(Op::Not, &[key]) } else { key }
    }
}

impl Writer<'_> {
    fn key_at(&mut self, row: &Row, position: Index) -> ExprId {
        self.exprs().substitute(&[row.key], &[(row.position, position)])[0]
    }

    /// Counting reads as many keys as a short row can have.
    fn buffer_of_keys(&mut self, name: &str, dtype: DType, capacity: &Extent) -> TensorId {
        self.buffer(name, dtype, &[capacity.maximum(&capacity.upper_bound().min(MAX_COUNTED).into())])
    }

    /// Fills a new buffer with the keys of `count` elements from `start` on.
    fn keys_of(&mut self, row: &Row, name: &str, start: Index, count: Index) -> Keys {
        let (dtype, range) = (self.exprs().dtype(row.key), self.exprs().range(row.key));
        let (capacity, buffer) = (room_for(&count), self.buffer_of_keys(name, dtype, &room_for(&count)));
        self.each("j", count.clone(), Marking::Vector(LANES), &|writer, j| {
            let key = writer.key_at(row, j.clone() + &start);
            writer.set(buffer, &[j], key);
        });
        Keys { buffer, count, capacity, range }
    }

    /// Consumes the `wanted` least keys in order. Of equal keys, the one in the lower slot has the lower rank.
    fn sort(&mut self, keys: &Keys, wanted: &Extent, consume: Consume) {
        let is_short = self.exprs().non_negative(-keys.count.clone() + MAX_COUNTED);
        self.when(is_short, &|writer| writer.sort_by_counting(keys, wanted, consume));
        let is_long = self.exprs().not(is_short);
        self.when(is_long, &|writer| writer.sort_by_digits(keys, wanted, consume));
    }
}
