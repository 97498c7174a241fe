//! For tests: a module whose buffers are isolated from each other.
//!
//! Normally buffers are adjacent and temporaries reuse each other's space, so an access that overruns one buffer lands
//! unnoticed in another. Here every buffer has unused bytes before it and no space is reused, so a test can check that
//! each load and store stays inside its buffer.

use std::ops::Range;

use super::memory::{Place, SCRATCH_POINTER};
use super::{Module, Target, link, lower};
use crate::diagnostic::Result;
use crate::ir::Role;
use crate::nest::{MAX_OVERREACH, Nest};

/// A range of a kernel's memory with a single purpose, such as one buffer.
#[derive(Clone, Debug)]
pub struct MemoryRegion {
    pub name: String,
    /// Offsets from `base`.
    pub bytes: Range<u32>,
    pub is_read_only: bool,
    /// Its buffer trades places with others, so one instruction may reach several such regions.
    pub is_swapped: bool,
    /// The thread whose scratch area it is in, or `None` if all threads share it.
    pub thread: Option<u32>,
    /// For a buffer with an open shape: the offsets of the words that add up to its address, once `resize` has written
    /// them. `bytes` then counts from that address, at the present sizes.
    pub address_words: Vec<u32>,
    /// How many bytes before and after `bytes` a load may begin.
    pub overreach: [u32; 2],
}

/// Like [`emit`](super::emit), but with `gap` unused bytes before each buffer and no reuse of space. Also returns the
/// regions of the memory, in no order.
pub fn emit_isolated(nest: &Nest, target: &Target, gap: u32) -> Result<(Module, Vec<MemoryRegion>)> {
    let lowered = lower::lower(nest, target, gap.into())?;
    let (memory, threads) = (&lowered.memory, lowered.threads);
    memory.total(threads)?;
    let (first_scratch, stride) = memory.scratch();
    let scratches = (0..threads).filter(|_| threads > 1).map(|thread| (Some(thread), first_scratch + thread * stride));
    let writable = |name: &str, bytes, thread| MemoryRegion {
        name: name.into(),
        bytes,
        is_read_only: false,
        is_swapped: false,
        thread,
        address_words: Vec::new(),
        overreach: [0; 2],
    };
    let fixed =
        memory.isolated.iter().find_map(|(_, place)| if let Place::Shared(at) = place { Some(*at) } else { None });
    let header = fixed.map_or(first_scratch, |offset| offset as u32 - gap);
    let mut regions = vec![writable("the header", 0..header, None)];
    regions.extend(scratches.clone().map(|(thread, start)| writable("a task's flag", start..start + 8, thread)));
    for &(buffer, place) in &memory.isolated {
        let buffer = &nest.buffers[buffer.0];
        let per_thread = |offset: u32, word: Option<u32>| {
            let locate = |(thread, start): (_, u32)| match word {
                Some(word) => (thread, 0, vec![start + SCRATCH_POINTER, word]),
                None => (thread, start + offset, Vec::new()),
            };
            scratches.clone().map(locate).collect()
        };
        let starts: Vec<_> = match place {
            Place::Shared(offset) => vec![(None, offset as u32, Vec::new())],
            Place::Indirect(word) => vec![(None, 0, vec![word])],
            Place::Private(offset) => per_thread(offset as u32, None),
            Place::PrivateIndirect(word) => per_thread(0, Some(word)),
        };
        let room = buffer.shape.iter().fold(buffer.dtype.bytes() as i64, |bytes, extent| bytes * extent.value().max(1));
        let overreach = [MAX_OVERREACH, room - buffer.bytes() + MAX_OVERREACH].map(|bytes| bytes as u32);
        regions.extend(starts.into_iter().map(|(thread, start, address_words)| MemoryRegion {
            is_read_only: matches!(buffer.role, Role::Input { .. } | Role::Constant(_)),
            is_swapped: buffer.role == Role::Swapped,
            address_words,
            overreach: if buffer.is_open() { overreach } else { [0; 2] },
            ..writable(&buffer.name, start..start + buffer.bytes() as u32, thread)
        }));
    }
    Ok((link::link(nest, lowered)?, regions))
}
