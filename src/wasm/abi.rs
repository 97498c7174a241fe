//! How a module is called.
//!
//! A module imports one thing, [`MEMORY_MODULE`]`.`[`MEMORY_NAME`]: a memory of any size, which must be shared if
//! and only if [`Module::threads`](super::Module::threads) is above 1. An instance keeps no state. All of it lies in
//! `memory_bytes` bytes from a `base` that the caller picks, a multiple of [`ALIGNMENT`]. Addresses are unsigned.
//!
//! | export | |
//! |---|---|
//! | `init(base)` | Once, first. Writes the header and the constants, and leaves inputs and outputs as they are. It makes each state start anew, as a caller can by setting its flag to 0. Nothing needs to be zero before. |
//! | `resize(base, size, ...) -> status` | Only with open sizes: after `init`, and whenever they change. |
//! | `prepare(base) -> status` | Before the first `run`, and again after a fixed input or an open size has changed. |
//! | `run(base) -> status` | Reads the inputs and writes the outputs. |
//! | `work(base, thread)` | Only with threads: a worker's part in one `prepare` or `run`. |
//! | `abandon(base, thread)` | Only with threads: cleans up after a trap. |
//!
//! A status is 0 for success, [`TRAPPED`], or `n > 0` for `faults[n - 1]`, whose offending value is then the `i64` at
//! `base + `[`FAULT_VALUE`]. Whatever the status, the next call works.
//!
//! A module whose fixed inputs are frozen overwrites some of them in `prepare`. Unless the caller writes them all again,
//! every later `prepare` must have [`FIXED_INPUTS_BIT`] set in [`UNCHANGED`], and needs open sizes.
//!
//! # Open sizes
//!
//! `resize` takes a value for each open size, in source order and within its range. It writes only to the first
//! `memory_bytes` bytes, and moves no data. Afterwards the header says how many [`BYTES`] the kernel needs at these
//! sizes, where each buffer lies and how long it is, and the values of the [`FORMULAS`]. The caller then makes room,
//! and moves the contents that it wants to keep. The order of the buffers in memory never changes.
//!
//! Its status `n > 0` stands for `size_errors[n - 1]`. After that, `resize` must succeed before any other call.
//!
//! # Threads
//!
//! The caller is thread 0. To get help with a `prepare` or a `run` it
//! 1. stores 1 in the `i32` at `base + `[`OPEN`], atomically;
//! 2. wakes workers, each of which calls `work(base, thread)` on its own instance, with a distinct `thread` in
//!    `1..threads`;
//! 3. makes the call, without waiting for them. The call sets [`OPEN`] back to 0 as it ends.
//!
//! All of that is optional: the caller claims tasks too, and spins only for those that a worker has claimed, so with no
//! worker it does them all. `work` returns once [`OPEN`] is 0, which for a late worker is at once. A worker that is
//! even later joins the next run, and that is harmless: it learns what a task is only after it has claimed one.
//! But it does read the header, so the range must not go to another kernel while a worker may yet call `work` on it.
//! `work` may sleep in `memory.atomic.wait32`; the other exports never do.
//!
//! Whoever catches a trap, from `work` or (as thread 0) from `prepare` or `run`, calls `abandon(base, thread)`.
//! That marks the thread's task as failed, so that the run ends with [`TRAPPED`]. On thread 0 it also waits for the
//! tasks that others hold, and closes the run.

pub const MEMORY_MODULE: &str = "env";
pub const MEMORY_NAME: &str = "memory";

/// The alignment of `base`, and so of every buffer.
pub const ALIGNMENT: u32 = 64;

/// The status of a run in which a thread trapped.
pub const TRAPPED: i32 = -1;

// The fields of the header, as offsets from `base`. The two counters that threads contend for have a cache line to
// themselves.

/// `i32`: the status of the current or last call.
pub const STATUS: u32 = 0;
/// `i32`: 1 while workers should look for tasks.
pub const OPEN: u32 = 4;
/// `i64`: the value that failed a check.
pub const FAULT_VALUE: u32 = 8;
/// `i32`: which parallel loop the tasks belong to.
pub const REGION: u32 = 16;
/// `i32`: what has not changed since the last `prepare`, as [`FIXED_INPUTS_BIT`] and [`bit_of_size`]. `prepare` skips
/// what depends on nothing else. It is 0 unless the caller sets it.
pub const UNCHANGED: u32 = 20;
/// `u32`, from `resize`: how many bytes from `base` the kernel works in.
pub const BYTES: u32 = 24;
/// `u32`, from `resize`: how many entries the table of addresses has. Their lengths in bytes follow it.
pub const BUFFERS: u32 = 28;
/// `u32`, from `resize`: the offset of an `f64` for each of [`Module::formulas`](super::Module::formulas).
pub const FORMULAS: u32 = 32;
/// `i32`: the range `front..back` of the tasks that no thread has claimed, with `front` in the low 16 bits and `back`
/// in the high 16. They share a word so that one compare-and-swap claims a task.
pub const UNCLAIMED: u32 = 64;
/// `i32`: how many tasks have not finished.
pub const UNFINISHED: u32 = 68;
/// The table of buffer addresses. It has a `u32` for each entry of [`Module::offsets`](super::Module::offsets), in that
/// order, and then one for each buffer that `prepare` fills, and each that is swapped. `init` sets them. A caller
/// may then point an entry at another buffer, which must be aligned and be followed by [`SLACK`] readable bytes. `resize` sets those of open shapes,
/// which a caller must leave where they are.
pub const ADDRESSES: u32 = 128;

/// Bytes after a buffer that a kernel may read, though it never writes them and its results do not depend on them.
pub const SLACK: u32 = 16;

pub const FIXED_INPUTS_BIT: i32 = 1;

/// Sizes share a bit if there are many, which at worst prepares too much.
pub const fn bit_of_size(position: usize) -> i32 {
    2 << (position % 30)
}
