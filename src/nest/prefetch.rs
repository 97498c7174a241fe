//! The pass `prefetch` overlaps waiting for memory with arithmetic, in a loop that makes several passes over each row
//! of a large tensor, as a softmax does.
//!
//! The first pass to touch a row only waits, and a later one only computes. So the later one also reads an element of
//! each cache line that will be wanted next. WebAssembly has no prefetch instruction, so what is read goes to a buffer
//! that nothing uses. Here the loop with `exp` reads ahead into the next row of `X`:
//!
//! ```nest
//! input X: f32[1024, 256]
//! M[r] = max[k](X[r, k])
//! output Y[r] = sum[k](exp(X[r, k] - M[r]))
//! schedule M { compute_at(Y, r) }
//! schedule Y { vectorize(k, 16) }
//! ```
//!
//! ```before-prefetch
//! for r in 0..1024:
//!   ...
//!   reduce k in 0..16:
//!     lanes k.lane in 0..16:
//!       Y.lanes[k.lane] += exp(X[r, k*16 + k.lane] - M[0])
//!   ...
//! ```
//!
//! ```after-prefetch
//! for r in 0..1024:
//!   ...
//!   buffer X.ahead: f32[16, 1]
//!   reduce k in 0..16:
//!     lanes k.lane in 0..16:
//!       Y.lanes[k.lane] += exp(X[r, k*16 + k.lane] - M[0])
//!     X.ahead[k, 0] = X[(k*16 + min(r*256 + 256, 261888)) // 256, (k*16 + min(r*256 + 256, 261888)) % 256]
//!   ...
//! ```

use super::growth::weight;
use super::{Assign, ForLoop, Nest, Purpose, Stmt, Store};
use crate::diagnostic::{Result, Span};
use crate::ir::{Atom, Extent, Index, Node, Op, Role, Tensor, TensorId, TypeRule, product};

const LINE_BYTES: i64 = 64;
/// A smaller tensor may be in the second-level cache already.
const LARGE_BYTES: i64 = 1 << 20;
/// Shorter rows are fetched ahead by the processor, and longer ones would not stay in the first-level cache.
const ROW_BYTES: std::ops::RangeInclusive<i64> = 1024..=16_384;
/// The most lines that one iteration reads of a row, and the most iterations that read one line.
const MAX_MISMATCH: i64 = 4;

/// A large tensor of which each iteration of the outer loop takes the next row.
struct Stream {
    buffer: TensorId,
    /// The row's first element, and its length.
    start: Index,
    length: Extent,
    /// The statement of the loop's body that first touches it.
    first_use: usize,
}

pub fn fetch_ahead(nest: &mut Nest, mut list: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let has_large = nest.buffers.iter().any(|buffer| buffer.bytes() >= LARGE_BYTES);
    Stmt::edit_all(&mut list, &mut |stmt| {
        if let Stmt::Loop(rows) = stmt
            && has_large
            && rows.body.iter().filter(|inner| as_loop(inner).is_some()).count() > 1
        {
            in_passes(nest, rows);
        }
    });
    Ok(list)
}

fn as_loop(stmt: &Stmt) -> Option<&ForLoop> {
    if let Stmt::Loop(for_loop) = stmt { Some(for_loop) } else { None }
}

/// The first value that a loop's variable can have, and how many it can have.
fn values(for_loop: &ForLoop) -> (Extent, Extent) {
    if for_loop.is_open() && for_loop.start.is_of_sizes() && for_loop.end.is_of_sizes() {
        return (for_loop.start.clone(), for_loop.trips().maximum(&0.into()));
    }
    (for_loop.var.range.lo.into(), for_loop.var.range.count().into())
}

/// The iterations of a pass's innermost loop in one row.
fn iterations(pass: &Stmt) -> Extent {
    chain(pass).fold(1.into(), |count, for_loop| count.times(&values(for_loop).1))
}

/// A pass, and inward from it the first loop of each body.
fn chain(pass: &Stmt) -> impl Iterator<Item = &ForLoop> {
    std::iter::successors(as_loop(pass), |for_loop| for_loop.body.iter().find_map(as_loop))
}

/// Adds reads ahead to a loop over rows, whose body is several passes.
fn in_passes(nest: &mut Nest, rows: &mut ForLoop) {
    let streams = streams(nest, rows);
    let Some(position) = heaviest_pass(nest, rows, &streams) else { return };
    let count = iterations(&rows.body[position]);
    let iteration = chain(&rows.body[position]).fold(Index::from(0), |sum, for_loop| {
        let (first, count) = values(for_loop);
        sum.times(&count) + &for_loop.var.into() - &first
    });
    let (mut allocations, mut body) = (Vec::new(), Vec::new());
    for stream in &streams {
        // A row that an earlier pass has touched is in the cache, and the next row is what is wanted.
        let ahead = if stream.first_use < position { stream.length.clone() } else { 0.into() };
        let stores = reads(nest, stream, &ahead, &iteration, &count);
        allocations.push(Stmt::Alloc(stores[0].buffer));
        let stage = rows.label.stage.clone();
        body.push(Stmt::Assign(Assign { stores, purpose: Purpose::Copy, stage, place: Vec::new(), span: Span::NONE }));
    }
    append_to_innermost(&mut rows.body[position..=position], body);
    rows.body.splice(position..position, allocations);
}

/// The pass with the most arithmetic, among those that wait for no stream and have about one iteration for each cache
/// line of a row. Gives its place in the body.
fn heaviest_pass(nest: &Nest, rows: &ForLoop, streams: &[Stream]) -> Option<usize> {
    let longest = streams.iter().map(|stream| lines(nest, stream)).max()?;
    let candidates = rows.body.iter().enumerate().filter_map(|(position, pass)| {
        let innermost = chain(pass).last()?;
        let count = iterations(pass).value();
        let suits = ((longest / MAX_MISMATCH).max(1)..=longest * MAX_MISMATCH).contains(&count)
            && streams.iter().all(|stream| stream.first_use != position)
            && Stmt::nodes(&innermost.body, &nest.exprs).iter().any(|&id| is_math_call(nest.exprs.node(id)));
        suits.then(|| (count * weight(&nest.exprs, &innermost.body), position))
    });
    candidates.max().map(|(_, position)| position)
}

fn append_to_innermost(mut list: &mut [Stmt], mut stmts: Vec<Stmt>) {
    while let Some(Stmt::Loop(for_loop)) = list.iter_mut().find(|stmt| as_loop(stmt).is_some()) {
        if !for_loop.body.iter().any(|stmt| as_loop(stmt).is_some()) {
            for_loop.body.append(&mut stmts);
        }
        list = &mut for_loop.body;
    }
}

/// Lighter arithmetic hides too little to pay for the extra reads.
fn is_math_call(node: &Node) -> bool {
    matches!(node, Node::Apply(op, _) if op.rule() == TypeRule::Float && !matches!(op, Op::Div | Op::Fabs | Op::Copysign))
}

fn lines(nest: &Nest, stream: &Stream) -> i64 {
    (stream.length.value() * nest.buffers[stream.buffer.0].dtype.bytes() as i64 + LINE_BYTES - 1) / LINE_BYTES
}

fn streams(nest: &Nest, rows: &ForLoop) -> Vec<Stream> {
    let mut streams: Vec<Stream> = Vec::new();
    for (first_use, pass) in rows.body.iter().enumerate() {
        let pass = std::slice::from_ref(pass);
        let (mut inner, mut stores) = (Vec::new(), Vec::new());
        Stmt::visit_all(pass, &mut |stmt| match stmt {
            Stmt::Loop(for_loop) => inner.push(for_loop.var.id),
            Stmt::Lanes(var, _) => inner.push(var.id),
            Stmt::Assign(assign) => stores.extend(assign.stores.iter().cloned()),
            _ => {}
        });
        let mut consider = |buffer: TensorId, subscripts: &[Index]| {
            let tensor = &nest.buffers[buffer.0];
            if tensor.bytes() < LARGE_BYTES || streams.iter().any(|stream| stream.buffer == buffer) {
                return;
            }
            let position = Index::flatten(subscripts, &tensor.shape);
            let length = position.with(rows.var, &(Index::from(rows.var) + 1)) - &position;
            if !length.is_of_sizes() || position.has_data() {
                return;
            }
            let start = position.map(&mut |atom| match atom {
                Atom::Var(var) if inner.contains(&var.id) => Some(var.range.lo.into()),
                _ => None,
            });
            // The last step of an open loop counts as whole.
            let reach = nest.exprs.pinned(&(position - &start)).upper_bound();
            let (typical, excess) = (length.value(), if length.is_open() { LINE_BYTES } else { 0 });
            if ROW_BYTES.contains(&(typical * tensor.dtype.bytes() as i64))
                && (typical / 2..typical + excess).contains(&reach)
            {
                streams.push(Stream { buffer, start, length, first_use });
            }
        };
        for id in Stmt::nodes(pass, &nest.exprs) {
            if let Node::Load(buffer, subscripts) = nest.exprs.node(id) {
                consider(*buffer, subscripts);
            }
        }
        stores.iter().for_each(|store| consider(store.buffer, &store.subscripts));
    }
    // What the body allocates may not exist yet in the pass that would read it.
    Stmt::visit_all(&rows.body, &mut |stmt| {
        streams.retain(|stream| !matches!(stmt, Stmt::Alloc(buffer) if *buffer == stream.buffer));
    });
    streams
}

/// What one `iteration` of `count` reads of the row that lies `ahead` elements on.
fn reads(nest: &mut Nest, stream: &Stream, ahead: &Extent, iteration: &Index, count: &Extent) -> Vec<Store> {
    let tensor = nest.buffers[stream.buffer.0].clone();
    let (elements, typical) = (product(&tensor.shape), count.value());
    let (per_iteration, step) = ((lines(nest, stream) + typical - 1) / typical, stream.length.value() / typical);
    let start = (stream.start.clone() + ahead).clamped(&(elements.clone() - &stream.length + 1));
    let buffer = TensorId(nest.buffers.len());
    let name = format!("{}.ahead", tensor.name);
    let shape = vec![count.clone(), per_iteration.into()];
    nest.buffers.push(Tensor { name, shape, role: Role::Temporary, ..tensor });
    let read = |line: i64| {
        let mut position = iteration.clone() * step + &start + line * step / per_iteration;
        if elements.is_open() || count.is_open() {
            position = position.clamped(&elements);
        }
        let mut subscripts = Vec::new();
        for extent in tensor.shape.iter().rev() {
            subscripts.insert(0, position.modulo_by(extent));
            position = position.divided_by(extent);
        }
        let value = nest.exprs.load(stream.buffer, tensor.dtype, subscripts);
        Store { buffer, subscripts: vec![iteration.clone(), line.into()], value }
    };
    (0..per_iteration).map(read).collect()
}
