//! For tests: a module whose buffers are isolated from each other.
//!
//! Normally buffers are adjacent and temporaries reuse each other's space, so an access that overruns one buffer lands
//! unnoticed in another. Here every buffer has unused bytes before it and no space is reused, so a test can check that
//! each load and store stays inside its buffer.

use std::ops::Range;

use super::memory::Place;
use super::{Module, Target, link, lower};
use crate::diagnostic::Result;
use crate::ir::Role;
use crate::nest::Nest;

/// A range of a kernel's memory with a single purpose, such as one buffer.
#[derive(Clone, Debug)]
pub struct MemoryRegion {
    pub name: String,
    /// Offsets from `base`.
    pub bytes: Range<u32>,
    pub is_read_only: bool,
    /// The thread whose scratch area it is in, or `None` if all threads share it.
    pub thread: Option<u32>,
}

/// Like [`emit`](super::emit), but with `gap` unused bytes before each buffer and no reuse of space. Also returns the
/// regions of the memory, in ascending order.
pub fn emit_isolated(nest: &Nest, target: &Target, gap: u32) -> Result<(Module, Vec<MemoryRegion>)> {
    let lowered = lower::lower(nest, target, gap.into())?;
    let (memory, threads) = (&lowered.memory, lowered.threads);
    memory.total(threads)?;
    let (first_scratch, stride) = memory.scratch();
    let scratches = (0..threads).filter(|_| threads > 1).map(|thread| (Some(thread), first_scratch + thread * stride));
    let writable = |name: &str, bytes, thread| MemoryRegion { name: name.into(), bytes, is_read_only: false, thread };
    let header = memory.indirect.first().map_or(first_scratch, |(_, offset)| offset - gap);
    let mut regions = vec![writable("the header", 0..header, None)];
    regions.extend(scratches.clone().map(|(thread, start)| writable("a task's flag", start..start + 4, thread)));
    for &(buffer, place) in &memory.isolated {
        let buffer = &nest.buffers[buffer.0];
        let starts: Vec<_> = match place {
            Place::Private(offset) => {
                scratches.clone().map(|(thread, start)| (thread, start + offset as u32)).collect()
            }
            Place::Shared(offset) => vec![(None, offset as u32)],
            Place::Indirect(_) => unreachable!("only places with an offset are recorded"),
        };
        regions.extend(starts.into_iter().map(|(thread, start)| MemoryRegion {
            is_read_only: matches!(buffer.role, Role::Input { .. } | Role::Constant(_)),
            ..writable(&buffer.name, start..start + buffer.bytes() as u32, thread)
        }));
    }
    regions.sort_by_key(|region| region.bytes.start);
    Ok((link::link(nest, lowered)?, regions))
}
