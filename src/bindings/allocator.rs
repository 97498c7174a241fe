//! The compiler's allocator: free lists for small blocks, in front of the standard allocator.
//!
//! The compiler makes very many small allocations, on which the standard allocator spends a fifth of a compile's time.
//! Here a small block's size is rounded up to a multiple of 16 bytes, and each such size class has a list of freed
//! blocks. Allocating 40 bytes pops a block from the list for 48, or else cuts one from the current slab.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// The size and the alignment of every small block are multiples of this.
const UNIT: usize = 16;
const MAX_SMALL_BYTES: usize = 512;
/// Small blocks are cut from slabs, which are never given back.
const SLAB: Layout = Layout::new::<[u128; 4096]>();

struct Allocator {
    /// The head of the free list of each size class. A free block begins with the address of the next.
    free: [Cell<*mut u8>; MAX_SMALL_BYTES / UNIT + 1],
    /// The address and the size of the unused part of the newest slab.
    rest: Cell<(*mut u8, usize)>,
}

// SAFETY: the compiler's memory is not shared, so it has one thread.
unsafe impl Sync for Allocator {}

#[global_allocator]
static ALLOCATOR: Allocator =
    Allocator { free: [const { Cell::new(null_mut()) }; _], rest: Cell::new((null_mut(), 0)) };

/// The size class of a small block, which is its size in units. `None` for any other block.
#[inline(always)]
fn size_class(layout: Layout) -> Option<usize> {
    if layout.size() <= MAX_SMALL_BYTES && layout.align() <= UNIT {
        Some((layout.size() + UNIT - 1) >> UNIT.ilog2())
    } else {
        None
    }
}

/// Returns `block`, after growing the memory by a quarter if the block lies near its end.
///
/// The standard allocator grows the memory by no more than it needs, and an engine may collect all its garbage each
/// time. Allocating and freeing one large block makes it grow in fewer, larger steps.
fn with_headroom(block: *mut u8) -> *mut u8 {
    let size = core::arch::wasm32::memory_size(0).saturating_mul(1 << 16);
    if size - block as usize <= 2 * SLAB.size() {
        // SAFETY: a quarter of the memory is a valid size above 0, and the block is freed as it was made.
        unsafe {
            let spare = Layout::from_size_align_unchecked(size / 4, 1);
            let taken = std::hint::black_box(System.alloc(spare));
            if !taken.is_null() {
                System.dealloc(taken, spare);
            }
        }
    }
    block
}

impl Allocator {
    #[cold]
    fn cut_from_slab(&self, bytes: usize) -> *mut u8 {
        let (start, left) = match self.rest.get() {
            (start, left) if left >= bytes => (start, left),
            // SAFETY: a slab is not empty.
            _ => (with_headroom(unsafe { System.alloc(SLAB) }), SLAB.size()),
        };
        if !start.is_null() {
            self.rest.set((start.wrapping_add(bytes), left - bytes));
        }
        start
    }
}

// SAFETY: a block is handed out once from a slab, and again only after it has been freed, for a layout of its length.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(size_class) = size_class(layout) else { return with_headroom(unsafe { System.alloc(layout) }) };
        let block = self.free[size_class].get();
        if block.is_null() {
            return self.cut_from_slab(size_class * UNIT);
        }
        self.free[size_class].set(unsafe { *block.cast() });
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match size_class(layout) {
            Some(size_class) => unsafe { *block.cast() = self.free[size_class].replace(block) },
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        match (size_class(old), size_class(new)) {
            (None, None) => unsafe { System.realloc(block, old, size) },
            (before, after) if before == after => block,
            _ => unsafe {
                let moved = self.alloc(new);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, size.min(old.size()));
                    self.dealloc(block, old);
                }
                moved
            },
        }
    }
}
