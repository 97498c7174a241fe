//! The memory plan. From `base`: the header, the buffers that last, the temporaries, and each thread's scratch.

use super::abi::{ADDRESSES, ALIGNMENT, SLACK};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{Role, Tensor, TensorId};

const LIMIT: u64 = 1 << 31;

/// Keeps large buffers of a round size from lying a multiple of 4 KiB apart, or nearly so, where a processor takes a
/// load from one for a load of what it has just stored to the other.
const SKEW: u64 = 1088;

/// Where a buffer lies.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// At the address that the header holds at this offset.
    Named(u32),
    /// This far from `base`.
    Shared(u64),
    /// This far into the thread's scratch.
    Private(u64),
}

impl Place {
    fn at(offset: u64, is_private: bool) -> Place {
        if is_private { Place::Private(offset) } else { Place::Shared(offset) }
    }
}

/// Hands out space, first fit.
struct Arena {
    /// Sorted, and never adjacent.
    holes: Vec<std::ops::Range<u64>>,
    end: u64,
}

pub struct Memory<'a> {
    buffers: &'a [Tensor],
    places: Vec<Option<Place>>,
    /// The buffers that the header names, in its order, with their offsets.
    pub named: Vec<(TensorId, u32)>,
    pub constants: Vec<(&'a [u8], u32)>,
    /// Where the caller of a parallel loop leaves the loop's bounds and the variables around it.
    pub captures: u32,

    /// Above 0 only in tests: the unused bytes before each buffer. No place is then used twice.
    gap: u64,
    /// With a gap, every place that has been given out.
    pub apart: Vec<(TensorId, Place)>,
    shared: Arena,
    private: Arena,
}

fn footprint(tensor: &Tensor) -> u64 {
    let bytes = (tensor.bytes() as u64).min(LIMIT);
    (bytes + u64::from(SLACK) + if bytes >= 1 << 14 { SKEW } else { 0 }).next_multiple_of(ALIGNMENT.into())
}

impl Arena {
    fn take(&mut self, size: u64) -> u64 {
        let fits = |hole: &std::ops::Range<u64>| hole.end - hole.start >= size || hole.end == self.end;
        let Some(at) = self.holes.iter().position(fits) else {
            self.end += size;
            return self.end - size;
        };
        let start = self.holes[at].start;
        self.holes[at].start += size;
        self.end = self.end.max(start + size);
        if self.holes[at].is_empty() {
            self.holes.remove(at);
        }
        start
    }

    fn give_back(&mut self, start: u64, size: u64) {
        let mut hole = start..start + size;
        let mut at = self.holes.partition_point(|other| other.start < start);
        if self.holes.get(at).is_some_and(|next| next.start == hole.end) {
            hole.end = self.holes.remove(at).end;
        }
        if at > 0 && self.holes[at - 1].end == start {
            at -= 1;
            hole.start = self.holes.remove(at).start;
        }
        self.holes.insert(at, hole);
    }
}

impl<'a> Memory<'a> {
    /// Places all but the temporaries, with room for `captures` integers in the header.
    pub fn new(buffers: &'a [Tensor], captures: usize, gap: u64) -> Memory<'a> {
        let with_role = |test: fn(&Role) -> bool| (0..buffers.len()).filter(move |&id| test(&buffers[id].role));
        let outer = with_role(|role| matches!(role, Role::Input { .. } | Role::Output { .. }));
        let named: Vec<usize> = outer.chain(with_role(|role| *role == Role::Kept)).collect();
        let header = ADDRESSES + 4 * (named.len() + captures) as u32;
        let mut memory = Memory {
            buffers,
            places: vec![None; buffers.len()],
            named: Vec::new(),
            constants: Vec::new(),
            captures: ADDRESSES + 4 * named.len() as u32,
            gap,
            apart: Vec::new(),
            shared: Arena { holes: Vec::new(), end: header.next_multiple_of(ALIGNMENT).into() },
            // A scratch begins with the flag that says whether its thread holds a task.
            private: Arena { holes: Vec::new(), end: ALIGNMENT.into() },
        };
        for id in named {
            memory.places[id] = Some(Place::Named(ADDRESSES + 4 * memory.named.len() as u32));
            let offset = memory.take(TensorId(id), false);
            memory.named.push((TensorId(id), offset as u32));
        }
        for (id, buffer) in buffers.iter().enumerate() {
            if let Role::Constant(bytes) = &buffer.role {
                let offset = memory.take(TensorId(id), false);
                memory.places[id] = Some(Place::Shared(offset));
                memory.constants.push((bytes, offset as u32));
            }
        }
        memory
    }

    pub fn place(&self, buffer: TensorId) -> Place {
        self.places[buffer.0].expect("a temporary is used only after its `Alloc`")
    }

    fn keeps_apart(&self) -> bool {
        cfg!(feature = "internals") && self.gap > 0
    }

    /// Room for a buffer, as an offset in a scratch or from `base`.
    fn take(&mut self, buffer: TensorId, is_private: bool) -> u64 {
        let arena = if is_private { &mut self.private } else { &mut self.shared };
        let offset = arena.take(self.gap + footprint(&self.buffers[buffer.0])) + self.gap;
        if self.keeps_apart() {
            self.apart.push((buffer, Place::at(offset, is_private)));
        }
        offset
    }

    pub fn allocate(&mut self, buffer: TensorId, is_private: bool) {
        self.places[buffer.0] = Some(Place::at(self.take(buffer, is_private), is_private));
    }

    /// Room that belongs to no buffer, and is never given back.
    pub fn reserve(&mut self, bytes: u64, is_private: bool) -> Place {
        let arena = if is_private { &mut self.private } else { &mut self.shared };
        let offset = arena.take(self.gap + bytes.next_multiple_of(ALIGNMENT.into())) + self.gap;
        Place::at(offset, is_private)
    }

    pub fn free(&mut self, buffer: TensorId) {
        let size = footprint(&self.buffers[buffer.0]);
        match self.places[buffer.0].take().filter(|_| !self.keeps_apart()) {
            Some(Place::Shared(offset)) => self.shared.give_back(offset, size),
            Some(Place::Private(offset)) => self.private.give_back(offset, size),
            _ => {}
        }
    }

    /// Where the first thread's scratch begins, and how long each is, once every temporary has had its place.
    pub fn scratch(&self) -> (u32, u32) {
        (self.shared.end as u32, self.private.end as u32)
    }

    pub fn total(&self, threads: u32) -> Result<u32> {
        let total = self.shared.end + if threads > 1 { self.private.end * u64::from(threads) } else { 0 };
        match self.buffers.iter().max_by_key(|buffer| buffer.bytes()) {
            Some(largest) if total > LIMIT => {
                let (name, bytes) = (&largest.name, largest.bytes());
                let message = format!("the kernel needs more than 2 GiB of memory; {name} alone takes {bytes} bytes");
                Err(Diagnostic::new(Kind::Limit, largest.span, message).hint("use smaller sizes, or work in batches"))
            }
            _ => Ok(total as u32),
        }
    }
}
