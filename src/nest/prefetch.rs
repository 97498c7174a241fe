//! Overlaps waiting for memory with arithmetic, in a loop that makes several passes over each row.
//!
//! The first pass to touch a row only waits, and a later one only computes. So the later one also reads an element of
//! each cache line that will be wanted next. WebAssembly has no prefetch instruction: what is read goes to a buffer
//! that nothing uses.

use super::growth::weight;
use super::{Assign, ForLoop, Nest, Purpose, Stmt, Store};
use crate::diagnostic::{Result, Span};
use crate::ir::{Atom, Index, Node, Op, Role, Tensor, TensorId, TypeRule, Var};

const LINE_BYTES: i64 = 64;
/// A smaller tensor may be in the second-level cache already.
const LARGE_BYTES: i64 = 1 << 20;
/// Shorter rows are fetched ahead by the processor, and longer ones would not stay in the first-level cache.
const ROW_BYTES: std::ops::RangeInclusive<i64> = 1024..=16_384;
/// The most lines that one iteration reads of a row, and the most iterations that read one line.
const MISMATCH: i64 = 4;

/// A large tensor of which each iteration of the outer loop takes the next row.
struct Stream {
    buffer: TensorId,
    /// The row's first element, and its length.
    start: Index,
    length: i64,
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
    if let Stmt::Loop(each) = stmt { Some(each) } else { None }
}

fn trips(var: Var) -> i64 {
    var.range.hi + 1 - var.range.lo
}

/// A pass, and inward from it the first loop of each body.
fn chain(pass: &Stmt) -> impl Iterator<Item = &ForLoop> {
    std::iter::successors(as_loop(pass), |each| each.body.iter().find_map(as_loop))
}

fn in_passes(nest: &mut Nest, rows: &mut ForLoop) {
    let streams = streams(nest, rows);
    let Some(longest) = streams.iter().map(|stream| lines(nest, stream)).max() else { return };
    let mut host = None;
    for (position, pass) in rows.body.iter().enumerate() {
        let Some(innermost) = chain(pass).last() else { continue };
        let count = chain(pass).fold(1, |count: i64, each| count.saturating_mul(trips(each.var)));
        let suits = (longest / MISMATCH..=longest * MISMATCH).contains(&count)
            && streams.iter().all(|stream| stream.first_use != position)
            && Stmt::nodes(&innermost.body, &nest.exprs).iter().any(|&id| is_function(nest.exprs.node(id)));
        host = host.max(suits.then(|| (count * weight(&nest.exprs, &innermost.body), position, count)));
    }
    let Some((_, position, count)) = host else { return };
    let iteration = chain(&rows.body[position])
        .fold(Index::from(0), |sum, each| sum * trips(each.var) + &each.var.into() - each.var.range.lo);

    let mut allocations = Vec::new();
    let mut innermost = &mut rows.body[position..=position];
    let mut body = Vec::new();
    for stream in &streams {
        let ahead = if stream.first_use < position { stream.length } else { 0 };
        let stores = reads(nest, stream, ahead, &iteration, count);
        allocations.push(Stmt::Alloc(stores[0].buffer));
        let stage = rows.label.stage.clone();
        body.push(Stmt::Assign(Assign { stores, purpose: Purpose::Copy, stage, place: Vec::new(), span: Span::NONE }));
    }
    while let Some(Stmt::Loop(each)) = innermost.iter_mut().find(|stmt| as_loop(stmt).is_some()) {
        if !each.body.iter().any(|stmt| as_loop(stmt).is_some()) {
            each.body.append(&mut body);
        }
        innermost = &mut each.body;
    }
    rows.body.splice(position..position, allocations);
}

/// Lighter arithmetic hides too little to pay for the extra reads.
fn is_function(node: &Node) -> bool {
    matches!(node, Node::Apply(op, _) if op.rule() == TypeRule::Float && !matches!(op, Op::Div | Op::Fabs | Op::Copysign))
}

fn lines(nest: &Nest, stream: &Stream) -> i64 {
    (stream.length * nest.buffers[stream.buffer.0].dtype.bytes() as i64 + LINE_BYTES - 1) / LINE_BYTES
}

fn streams(nest: &Nest, rows: &ForLoop) -> Vec<Stream> {
    let mut streams: Vec<Stream> = Vec::new();
    for (first_use, pass) in rows.body.iter().enumerate() {
        let pass = std::slice::from_ref(pass);
        let (mut inner, mut stores) = (Vec::new(), Vec::new());
        Stmt::visit_all(pass, &mut |stmt| match stmt {
            Stmt::Loop(each) => inner.push(each.var.id),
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
            let Some((length, _)) = position.linear_in(rows.var).filter(|_| !position.has_data()) else { return };
            let start = position.map(&mut |atom| match atom {
                Atom::Var(var) if inner.contains(&var.id) => Some(var.range.lo.into()),
                _ => None,
            });
            let reach = (position - &start).greatest();
            if ROW_BYTES.contains(&(length * tensor.dtype.bytes() as i64)) && (length / 2..length).contains(&reach) {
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
fn reads(nest: &mut Nest, stream: &Stream, ahead: i64, iteration: &Index, count: i64) -> Vec<Store> {
    let tensor = nest.buffers[stream.buffer.0].clone();
    let (each, step) = ((lines(nest, stream) + count - 1) / count, stream.length / count);
    let start = (stream.start.clone() + ahead).clamped(tensor.elements() - stream.length + 1);
    let buffer = TensorId(nest.buffers.len());
    let name = format!("{}.ahead", tensor.name);
    nest.buffers.push(Tensor { name, shape: vec![count, each], role: Role::Temporary, ..tensor });
    let read = |line: i64| {
        let mut position = iteration.clone() * step + &start + line * step / each;
        let mut subscripts = Vec::new();
        for &extent in tensor.shape.iter().rev() {
            subscripts.insert(0, position.modulo(extent));
            position = position.floor_div(extent);
        }
        let value = nest.exprs.load(stream.buffer, tensor.dtype, subscripts);
        Store { buffer, subscripts: vec![iteration.clone(), line.into()], value }
    };
    (0..each).map(read).collect()
}
