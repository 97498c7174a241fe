//! The one table of costs. The automatic schedule compares its candidates by these numbers and no others.
//!
//! They are round figures for a desktop processor of the 2020s that runs 128-bit vectors. Only their proportions
//! matter. `npm run bench -- model` shows how well they rank real schedules.

use super::{ByteDot, Machine};
use crate::ir::{DType, ExprId, Exprs, Node, Op};

/// What an operation costs for one vector, in simple instructions such as an addition. Loads are counted apart.
pub fn of_node(exprs: &Exprs, id: ExprId) -> f64 {
    let dtype = exprs.dtype(id);
    match *exprs.node(id) {
        Node::Const(_) | Node::Load(..) | Node::State(_) | Node::Other(_) => 0.0,
        Node::Index(_) | Node::NonNegative(_) | Node::IsZero(_) | Node::Select(..) | Node::Checked(..) => 2.0,
        Node::Cast(from) => of_cast(exprs.dtype(from), dtype),
        Node::Apply(op, ref operands) => {
            let is_by_constant = exprs.as_constant(operands[operands.len() - 1]).is_some();
            of_operator(op, exprs.dtype(operands[0]), is_by_constant)
        }
    }
}

fn of_cast(from: DType, to: DType) -> f64 {
    match (from, to) {
        (DType::BF16, _) => 1.0,
        (_, DType::BF16) => 8.0,
        (DType::F16, _) => 7.0,
        (_, DType::F16) => 17.0,
        _ if from.is_float() && !to.is_float() => 5.0,
        _ if to.is_float() => 1.0,
        // An integer keeps its lanes until an operator needs wider ones.
        _ => 0.0,
    }
}

fn of_operator(op: Op, dtype: DType, is_by_constant: bool) -> f64 {
    let is_float = dtype.is_float();
    match op {
        Op::Popcount => 7.0,
        Op::Bitcast => 0.0,
        Op::Div => 8.0,
        Op::Sqrt => 13.0,
        Op::Rsqrt => 21.0,
        Op::Copysign | Op::Sign => 5.0,
        Op::Mul | Op::Square | Op::MulAdd => MULTIPLY,
        Op::Maximum | Op::Minimum if is_float && !is_by_constant => 3.0,
        Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod if !is_float && is_by_constant => 4.0,
        Op::Shl | Op::Shr if !is_by_constant => 8.0,
        Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod | Op::Gcd => 50.0,
        Op::Pow | Op::Gamma | Op::Lgamma => 160.0,
        Op::ExpOfNonPositive => 15.0,
        Op::Exp | Op::Exp2 | Op::Sigmoid | Op::Silu | Op::Tanh => 20.0,
        _ if op.is_math_function() => 32.0,
        _ => 1.0,
    }
}

/// The instructions that add `terms` products into each lane of a vector, and the registers that they need.
pub fn of_dot_product(machine: &Machine, terms: usize) -> (f64, f64) {
    match machine.byte_dot {
        _ if terms == 2 => (MULTIPLY + 0.5, 1.0),
        ByteDot::SevenBits => (2.0 * MULTIPLY + 1.5, 2.0),
        _ => (MULTIPLY, 0.0),
    }
}

/// The cycles until an operation's result can be used.
pub fn latency(exprs: &Exprs, id: ExprId) -> f64 {
    let instructions = of_node(exprs, id);
    match exprs.node(id) {
        Node::Apply(Op::Maximum | Op::Minimum, _) | Node::Select(..) => 3.0,
        Node::Apply(Op::Div | Op::Sqrt | Op::Rsqrt, _) => 1.5 * instructions,
        Node::Apply(..) if exprs.dtype(id).is_float() => 2.7 * instructions,
        _ => 1.5 * instructions,
    }
}

pub const VECTOR_BYTES: i64 = 16;
pub const LINE_BYTES: f64 = 64.0;
/// A page of memory. Addresses this far apart also fall in the same set of the first-level cache.
pub const PAGE_BYTES: f64 = 4096.0;

// These are in simple instructions, as above.

/// Fewer of the processor's units can multiply than add.
pub const MULTIPLY: f64 = 1.5;
/// A shuffle of two vectors, or putting one element into a lane.
pub const SHUFFLE: f64 = 1.5;
/// Working out one address from data, and checking it.
pub const GATHERED_ADDRESS: f64 = 2.0;
/// How many loads a vector counts for if it may straddle two cache lines.
pub const MISALIGNED: f64 = 1.5;

// Everything below is in cycles, unless it says otherwise.

pub const INSTRUCTION: f64 = 1.0 / 3.0;
pub const LOAD: f64 = 0.5;
pub const STORE: f64 = 0.8;
/// Decoding an instruction of any kind.
pub const ISSUE: f64 = 0.2;
/// The instructions that count and jump in each iteration of a loop, and what the jump costs beside them.
pub const LOOP_INSTRUCTIONS: f64 = 5.0;
pub const ITERATION: f64 = 0.3;
/// Setting a loop up, and leaving it.
pub const LOOP_ENTRY: f64 = 6.0;
/// Leaving a loop that is too long for the processor to foresee its end, which is one of more iterations than this.
pub const MISPREDICTION: f64 = 15.0;
pub const PREDICTED_ITERATIONS: f64 = 40.0;
/// Keeping a value in memory for want of a register, for each step that changes it.
pub const SPILL: f64 = 2.5;
/// How many instructions the processor looks ahead for work that does not have to wait.
pub const LOOKAHEAD: f64 = 80.0;
/// The least that an incomplete tile costs, as a share of a whole one.
pub const MIN_TAIL: f64 = 0.5;
/// What a tile in which a clamp or a condition acts costs beyond a plain one, as a share of that.
pub const BORDER_OF_LANES: f64 = 0.5;
pub const BORDER_OF_ROWS: f64 = 0.25;

// The model is only roughly right, and a search is quick to find where it is wrong. So whatever makes a schedule longer
// or its code larger must pay for itself, with a share of the time of its stage and a smaller one of the whole kernel's.

/// The shares for one instruction of the innermost loops, and for one directive.
pub const CODE_SHARE: f64 = 0.0001;
pub const DIRECTIVE_SHARE: f64 = 0.004;
/// How much the whole kernel's time counts in that, beside the stage's.
pub const KERNEL_WEIGHT: f64 = 0.03;
/// The least time that is counted, since even the quickest kernel has to be compiled and called.
pub const MIN_TIME: f64 = 5000.0;
/// A first guess at the cycles for one iteration of a stage, before anything is known of its loops.
pub const POINT: f64 = 0.2;
/// What is done only in `prepare` counts for this share of its time.
pub const PREPARING: f64 = 0.02;
/// A byte of memory that a kernel holds for an intermediate result or a packed copy.
pub const STORAGE: f64 = 0.015;

/// Copying one vector as it lies, and copying one while transposing or filling in a border.
pub const COPY: f64 = 1.2;
pub const TRANSPOSING_COPY: f64 = 3.0;

/// What it costs to miss one level of the cache.
pub struct Miss {
    /// For each line of a steady stream.
    pub line: f64,
    /// How much more a line costs, as a share, if there is only one stream and so few loads are in flight.
    pub lone_stream: f64,
    /// What a line costs beyond that at the start of a stream, and the bytes until the prefetcher has caught up.
    pub unforeseen: f64,
    pub ramp_bytes: f64,
    /// The share of these costs that remains even if there is enough arithmetic to do meanwhile.
    pub unhidden: f64,
}

pub const MISSES: [Miss; 3] = [
    Miss { line: 1.5, lone_stream: 0.0, unforeseen: 1.5, ramp_bytes: 128.0, unhidden: 0.1 },
    Miss { line: 2.0, lone_stream: 0.7, unforeseen: 3.5, ramp_bytes: 2048.0, unhidden: 0.35 },
    Miss { line: 4.0, lone_stream: 0.6, unforeseen: 20.0, ramp_bytes: 2048.0, unhidden: 0.35 },
];
/// How many lines a line counts for if it is written, since it is fetched and later written back.
pub const WRITE_BACK: f64 = 1.5;
/// The share of an unforeseen miss that a store of a whole line pays, since little has to wait for it.
pub const STORE_WAIT: f64 = 0.75;
/// Up to so many streams that lie far apart help each other. Each one beyond makes all lines dearer by a share.
pub const BEST_STREAMS: f64 = 4.0;
pub const SURPLUS_STREAM: f64 = 0.06;
/// How many loads can be in flight, and how many streams the prefetchers follow.
pub const LOADS_IN_FLIGHT: f64 = 8.0;
pub const MAX_STREAMS: f64 = 16.0;
/// Within so many bytes, a prefetcher does not mind the order of the accesses.
pub const COMPACT_BYTES: f64 = 1024.0;
/// How many pages the processor remembers the addresses of, and what it costs to look one up again.
pub const KNOWN_PAGES: f64 = 1024.0;
pub const PAGE_MISS: f64 = 15.0;

/// The cycles that it takes to hand the state of a scan's last lane to all the lanes of its next step.
pub const SCAN_CARRY: f64 = 4.0;

/// What a sort spends on each element of a row, and on each one whose rank is wanted.
pub const SORT_READ: f64 = 1.0;
pub const SORT_RANK: f64 = 30.0;

/// Waking the workers, which a run does once.
pub const WAKE: f64 = 60_000.0;
/// Handing out the tasks of one parallel loop, and waiting for the last of them.
pub const BARRIER: f64 = 10_000.0;
/// Setting up and merging one result of one block of a parallel reduction.
pub const MERGED_RESULT: f64 = 2.0;
/// The share of one task for which the other threads stand idle at the end, even if the tasks divide evenly.
pub const IDLE_TASK: f64 = 0.2;
