//! The memory plan: the address of every buffer that is not promoted to registers.
//!
//! The layout of all that has a fixed shape is settled at compile time, as offsets from the `base` that the caller
//! picks. A kernel allocates nothing when it runs.
//!
//! ```text
//! base: | header | inputs, outputs, states | prepared and swapped buffers | constants | temporaries | scratch 0 | scratch 1 | ...
//! ```
//!
//! Lowering allocates a temporary at its `Alloc` and frees it after its last use, and a later temporary takes the first
//! gap that fits. In a chain `A → B → C → D` of temporaries of one size, `C` therefore takes the place of `A`, and `D`
//! that of `B`.
//!
//! If the fixed inputs are frozen, the prepared buffers overlap the inputs that they replace (`lower/spent.rs`).
//!
//! A temporary inside a parallel loop needs a copy for each thread. It lies in the thread's *scratch area*, and all
//! scratch areas have the same layout. A kernel with one thread has none.
//!
//! Buffers with open shapes come after all that, and `resize.rs` works out their addresses. No gap can be known to fit
//! one, so open temporaries share [`Slot`]s instead, each as long as the largest that it ever holds.

use super::abi::{ADDRESSES, ALIGNMENT, SLACK};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Extent, Role, Tensor, TensorId};
use crate::nest::{MAX_OVERREACH, Nest};

pub const MAX_MEMORY_BYTES: u64 = 1 << 31;

/// Padding after a large buffer. Without it, buffers of a round size would begin a multiple of 4 KiB from each other,
/// or nearly so. The processor would then stall a load from one buffer behind a store to the other, because the low
/// bits of their addresses match ("4K aliasing").
const SKEW: u64 = 1088;
/// The bytes on both sides of a buffer with an open shape, which idle lanes may read.
pub const OPEN_PADDING: u64 = SKEW;
const _: () = assert!(OPEN_PADDING >= MAX_OVERREACH as u64 + SLACK as u64);

/// The offset in a scratch area of the address of its open part.
pub const SCRATCH_POINTER: u32 = 4;

/// Where a buffer lies.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// At the address that is stored in the header at this offset, so that a caller can redirect it.
    Indirect(u32),
    /// At this offset from `base`.
    Shared(u64),
    /// At this offset in the thread's scratch area.
    Private(u64),
    /// In the open part of the thread's scratch area, at the offset that is stored in the header at this offset.
    PrivateIndirect(u32),
}

/// Room for one open temporary at a time.
pub struct Slot {
    /// The offset in the header at which `resize` stores its place.
    pub word: u32,
    pub is_private: bool,
    /// The temporaries that it holds at some time, but for those of the same dtype and shape as another.
    pub tenants: Vec<TensorId>,
    is_free: bool,
}

impl Place {
    fn new(offset: u64, is_private: bool) -> Place {
        if is_private { Place::Private(offset) } else { Place::Shared(offset) }
    }
}

/// A first-fit allocator of offsets, which grows at its end when no free range fits.
struct Arena {
    /// Sorted. Adjacent ranges are always merged.
    free_ranges: Vec<std::ops::Range<u64>>,
    end: u64,
}

pub struct MemoryPlan<'a> {
    buffers: &'a [Tensor],
    places: Vec<Option<Place>>,
    /// The buffers in the header's address table, in its order, each with its initial offset from `base`.
    pub indirect: Vec<(TensorId, u32)>,
    /// The bytes of each constant buffer, and the offset from `base` that `init` copies them to.
    pub constants: Vec<(&'a [u8], u32)>,
    /// The offset in the header at which the caller of a parallel loop stores the loop's bounds and the variables of
    /// the enclosing loops, for its tasks to read.
    pub captures: u32,
    /// The offset in the header of an `i32` for each open size.
    pub sizes: u32,
    /// The open extents that the caller is told, and the offset in the header of their values.
    pub formulas: Vec<Extent>,
    pub formula_table: u32,
    pub slots: Vec<Slot>,
    /// The offset in the header of the first slot's word.
    slot_table: u32,

    /// The number of unused bytes before each buffer. It is above 0 only in tests, and no space is then reused.
    pub gap: u64,
    /// Every place that has been allocated. It is recorded only if there is a gap.
    pub isolated: Vec<(TensorId, Place)>,
    /// What only spent inputs take.
    spent: std::ops::Range<u64>,
    shared: Arena,
    private: Arena,
}

/// The bytes that a buffer takes, with its slack and padding.
fn footprint(tensor: &Tensor) -> u64 {
    let bytes = (tensor.bytes() as u64).min(MAX_MEMORY_BYTES);
    (bytes + u64::from(SLACK) + if bytes >= 1 << 14 { SKEW } else { 0 }).next_multiple_of(ALIGNMENT.into())
}

impl Arena {
    fn allocate(&mut self, size: u64) -> u64 {
        let fits = |range: &std::ops::Range<u64>| range.end - range.start >= size || range.end == self.end;
        let Some(index) = self.free_ranges.iter().position(fits) else {
            self.end += size;
            return self.end - size;
        };
        let start = self.free_ranges[index].start;
        self.free_ranges[index].start += size;
        self.end = self.end.max(start + size);
        if self.free_ranges[index].is_empty() {
            self.free_ranges.remove(index);
        }
        start
    }

    fn free(&mut self, start: u64, size: u64) {
        let mut range = start..start + size;
        let mut index = self.free_ranges.partition_point(|other| other.start < start);
        if self.free_ranges.get(index).is_some_and(|next| next.start == range.end) {
            range.end = self.free_ranges.remove(index).end;
        }
        if index > 0 && self.free_ranges[index - 1].end == start {
            index -= 1;
            range.start = self.free_ranges.remove(index).start;
        }
        self.free_ranges.insert(index, range);
    }
}

impl<'a> MemoryPlan<'a> {
    /// Places all buffers except the temporaries, and leaves room in the header for `captures` integers and the places of
    /// as many `slots`. `turnover` lists the buffers that overlap.
    pub fn new(nest: &'a Nest, captures: usize, slots: usize, turnover: &[TensorId], gap: u64) -> MemoryPlan<'a> {
        let (buffers, open_sizes) = (&nest.buffers[..], nest.exprs.open_sizes.len() as u32);
        let with_role = |test: fn(&Role) -> bool| (0..buffers.len()).filter(move |&id| test(&buffers[id].role));
        let inputs_and_outputs =
            with_role(|role| matches!(role, Role::Input { .. } | Role::Output { .. } | Role::State { .. }));
        let indirect: Vec<usize> = inputs_and_outputs
            .chain(with_role(|role| *role == Role::Kept))
            .chain(with_role(|role| *role == Role::Swapped))
            .collect();
        let formulas = super::resize::formulas(nest);
        let formula_table = ADDRESSES + if open_sizes > 0 { 8 } else { 4 } * indirect.len() as u32;
        let sizes = formula_table + 8 * formulas.len() as u32;
        let slot_table = sizes + 4 * open_sizes;
        let header = slot_table + 4 * (slots + captures) as u32;
        let mut memory = MemoryPlan {
            buffers,
            places: vec![None; buffers.len()],
            indirect: Vec::new(),
            constants: Vec::new(),
            captures: slot_table + 4 * slots as u32,
            sizes,
            formulas,
            formula_table,
            slots: Vec::new(),
            slot_table,
            gap,
            isolated: Vec::new(),
            spent: 0..0,
            shared: Arena { free_ranges: Vec::new(), end: header.next_multiple_of(ALIGNMENT).into() },
            // A scratch area begins with the flag that says whether its thread holds a task.
            private: Arena { free_ranges: Vec::new(), end: ALIGNMENT.into() },
        };
        let overlapping = memory.overlap(turnover);
        for id in indirect {
            let place = Place::Indirect(ADDRESSES + 4 * memory.indirect.len() as u32);
            memory.places[id] = Some(place);
            let offset = match overlapping[id] {
                0 if !buffers[id].is_open() => memory.find_space(TensorId(id), false),
                offset => offset,
            };
            memory.note_open(TensorId(id), place);
            memory.indirect.push((TensorId(id), offset as u32));
        }
        for (id, buffer) in buffers.iter().enumerate() {
            if let Role::Constant(bytes) = &buffer.role {
                let offset = memory.find_space(TensorId(id), false);
                memory.places[id] = Some(Place::Shared(offset));
                memory.constants.push((bytes, offset as u32));
            }
        }
        memory
    }

    /// By buffer, its offset if it is in `turnover`, and otherwise 0.
    fn overlap(&mut self, turnover: &[TensorId]) -> Vec<u64> {
        let (mut offsets, start) = (vec![0; self.buffers.len()], self.shared.end);
        let (mut filled, mut spent, mut gap) = (0, 0, 0);
        for id in turnover {
            let total = if self.buffers[id.0].is_input() { &mut spent } else { &mut filled };
            offsets[id.0] = start + *total;
            *total += footprint(&self.buffers[id.0]);
            gap = gap.max(filled.saturating_sub(spent));
        }
        turnover.iter().filter(|id| self.buffers[id.0].is_input()).for_each(|id| offsets[id.0] += gap);
        self.shared.end += gap + spent;
        self.spent = start + filled..self.shared.end;
        offsets
    }

    /// Call it once the temporaries of `prepare` have been placed.
    pub fn free_spent_inputs(&mut self) {
        let spent = std::mem::take(&mut self.spent);
        if !spent.is_empty() {
            self.shared.free(spent.start, spent.end - spent.start);
        }
    }

    /// Whether a buffer says that a state has had its first value.
    pub fn is_flag(&self, buffer: TensorId) -> bool {
        self.buffers[buffer.0].role == Role::State { is_flag: true }
    }

    pub fn place(&self, buffer: TensorId) -> Place {
        self.places[buffer.0].expect("a temporary is used only after its `Alloc`")
    }

    fn isolates_buffers(&self) -> bool {
        cfg!(feature = "internals") && self.gap > 0
    }

    /// Finds space for a buffer, and returns its offset in a scratch area or from `base`.
    fn find_space(&mut self, buffer: TensorId, is_private: bool) -> u64 {
        let arena = if is_private { &mut self.private } else { &mut self.shared };
        let offset = arena.allocate(self.gap + footprint(&self.buffers[buffer.0])) + self.gap;
        if self.isolates_buffers() {
            self.isolated.push((buffer, Place::new(offset, is_private)));
        }
        offset
    }

    pub fn allocate(&mut self, buffer: TensorId, is_private: bool) {
        let place = match self.buffers[buffer.0].is_open() {
            true => self.find_slot(buffer, is_private),
            false => Place::new(self.find_space(buffer, is_private), is_private),
        };
        self.places[buffer.0] = Some(place);
        self.note_open(buffer, place);
    }

    fn note_open(&mut self, buffer: TensorId, place: Place) {
        if self.isolates_buffers() && self.buffers[buffer.0].is_open() {
            self.isolated.push((buffer, place));
        }
    }

    /// Takes a free slot that has held the like of `buffer`, or else the one nearest in length at the default sizes.
    fn find_slot(&mut self, buffer: TensorId, is_private: bool) -> Place {
        let (buffers, tensor) = (self.buffers, &self.buffers[buffer.0]);
        let is_alike =
            |id: &TensorId| buffers[id.0].shape == tensor.shape && buffers[id.0].dtype.bytes() == tensor.dtype.bytes();
        let misfit = |slot: &&mut Slot| {
            let longest = slot.tenants.iter().map(|id| buffers[id.0].bytes()).max().unwrap_or(0);
            (!slot.tenants.iter().any(is_alike), longest.abs_diff(tensor.bytes()))
        };
        let is_usable = |slot: &Slot| slot.is_free && slot.is_private == is_private;
        if !self.slots.iter().any(is_usable) {
            let word = self.slot_table + 4 * self.slots.len() as u32;
            self.slots.push(Slot { word, is_private, tenants: Vec::new(), is_free: true });
        }
        let slot = self.slots.iter_mut().filter(|slot| is_usable(slot)).min_by_key(misfit).expect("one is free");
        slot.is_free = false;
        if !slot.tenants.iter().any(is_alike) {
            slot.tenants.push(buffer);
        }
        if is_private { Place::PrivateIndirect(slot.word) } else { Place::Indirect(slot.word) }
    }

    /// Allocates space that belongs to no buffer and is never freed.
    pub fn reserve(&mut self, bytes: u64, is_private: bool) -> Place {
        let arena = if is_private { &mut self.private } else { &mut self.shared };
        let offset = arena.allocate(self.gap + bytes.next_multiple_of(ALIGNMENT.into())) + self.gap;
        Place::new(offset, is_private)
    }

    pub fn free(&mut self, buffer: TensorId) {
        let size = footprint(&self.buffers[buffer.0]);
        match self.places[buffer.0].take().filter(|_| !self.isolates_buffers()) {
            Some(Place::Shared(offset)) => self.shared.free(offset, size),
            Some(Place::Private(offset)) => self.private.free(offset, size),
            Some(Place::Indirect(word) | Place::PrivateIndirect(word)) => {
                self.slots[(word - self.slot_table) as usize / 4].is_free = true;
            }
            None => {}
        }
    }

    /// The offset of the first scratch area, and the length of each. They are known only once every temporary has been
    /// placed.
    pub fn scratch(&self) -> (u32, u32) {
        (self.shared.end as u32, self.private.end as u32)
    }

    /// The bytes that the kernel needs for all of a fixed shape, or an error if that is more than 2 GiB.
    pub fn total(&self, threads: u32) -> Result<u32> {
        let total = self.shared.end + if threads > 1 { self.private.end * u64::from(threads) } else { 0 };
        match self.buffers.iter().filter(|buffer| !buffer.is_open()).max_by_key(|buffer| buffer.bytes()) {
            Some(largest) if total > MAX_MEMORY_BYTES => {
                let (name, bytes) = (&largest.name, largest.bytes());
                let message = format!("the kernel needs more than 2 GiB of memory; {name} alone takes {bytes} bytes");
                Err(Diagnostic::new(Kind::Limit, largest.span, message).hint("use smaller sizes, or work in batches"))
            }
            _ => Ok(total as u32),
        }
    }
}
