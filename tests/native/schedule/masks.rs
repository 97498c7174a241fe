//! Masks, borders, fused loops and tails: that they give the right values, and that they stay out of the inner loops.

use std::collections::HashMap;
use std::panic::catch_unwind;

use fastrand::Rng;
use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::{Atom, ExprId, Index, IndexOp, Node, Op, Role, Var};
use nestling::internals::nest::{Assign, Nest, Purpose, Stmt};
use nestling::internals::{Machine, Options, compile};

use super::random::{is_quick, seeds};
use super::{OPTIONS, assert_agrees, directives, graph, reference, samples};
use crate::support::runner;

fn pick<T: Copy>(rng: &mut Rng, list: &[T]) -> T {
    list[rng.usize(..list.len())]
}

/// A condition on two indices, which may read `n`, `lengths` and `keep`.
fn condition(rng: &mut Rng, a: &str, b: &str) -> String {
    let (near, block) = (rng.i64(0..9), rng.i64(2..9));
    let forms = [
        format!("{a} <= {b}"),
        format!("{a} > {b} + {near}"),
        format!("2 * {a} < {b} + {near}"),
        format!("{a} + {b} >= 30"),
        format!("abs({a} - {b}) <= {near}"),
        format!("abs({a} - {b}) > {near}"),
        format!("{a} <= {b} and {b} - {a} < {block}"),
        format!("({a} > {b} or {b} - {a} > {block})"),
        format!("{a} // {block} <= {b} // {block}"),
        format!("{a} // {block} == {b} // {block}"),
        format!("{a} != {b}"),
        format!("{a} < n"),
        format!("{a} >= n"),
        format!("{a} - {b} <= n"),
        format!("{a} <= {b} + n"),
        format!("{a} < lengths[{b}]"),
        format!("{a} >= lengths[{b}]"),
        format!("keep[{a}] > 0"),
    ];
    forms[rng.usize(..forms.len())].clone()
}

/// A product and a row of a softmax's shape, with masks anywhere, in whole numbers.
fn masked_program(rng: &mut Rng) -> (String, String) {
    let [rows, depth, columns] = [(); 3].map(|()| pick(rng, &[7, 16, 24, 29, 37]));
    let longest = rows.max(depth).max(columns);
    let pairs = [("k", "i"), ("i", "k"), ("k", "j"), ("j", "i"), ("i", "j")];
    let terms: Vec<String> = (0..rng.usize(..3))
        .map(|_| {
            let (a, b) = pick(rng, &pairs);
            condition(rng, a, b)
        })
        .collect();
    let mask = if terms.is_empty() { String::new() } else { format!(", where={}", terms.join(" and ")) };
    let reduced = format!("i32({}[k < {depth}](A[i, k] * B[k, j]{mask}))", pick(rng, &["sum", "sum", "max", "argmax"]));
    let (guard, in_row, in_map) = (condition(rng, "j", "i"), condition(rng, "j", "i"), condition(rng, "j", "i"));
    let forms = [format!("{reduced} if {guard} else -7"), format!("B[0, j] if {guard} else {reduced}"), reduced];
    let source = format!(
        "input A: i32[{rows}, {depth}] ~ uniform(-9, 9)\ninput B: i32[{depth}, {columns}] ~ uniform(-9, 9)
input n: i32 ~ {}\ninput lengths: i32[{longest}] ~ uniform(-2, 40)\ninput keep: i32[{longest}] ~ uniform(-1, 3)
P[i < {rows}, j < {columns}] = {}
R[i < {rows}] = i32(sum[j < {columns}](P[i, j], where={in_row}))
output S[i < {rows}, j < {columns}] = P[i, j] + (R[i] if {in_map} else 1)\n",
        pick(rng, &[-5, 0, 3, 11, 20, 36, i32::MAX, i32::MIN + 1]),
        forms[rng.usize(..3)],
    );
    let tail = pick(rng, &["loop", "loop", "mask", "pad"]);
    let blocks = format!(
        "schedule P {{ split(i, io, ii, {}, tail=\"{tail}\"); split(j, jo, ji, {}, tail=\"{tail}\"); {}; unroll(ii); vectorize(ji)
  {}; {}; {} }}
schedule R {{ vectorize(j, {}); {} }}
schedule S {{ vectorize(j, {}); {} }}\n",
        rng.i64(2..7),
        pick(rng, &[2, 4, 8]),
        pick(rng, &["reorder(io, jo, k, ii, ji)", "reorder(jo, io, k, ii, ji)", "reorder(jo, ji, io, k, ii)", "reorder(k, io, jo, ii, ji)"]),
        pick(rng, &["unroll(k, 1)", "unroll(k, 4)", "parallel(io)"]),
        pick(rng, &["cache_read(B, Bp)", "cache_read(B, Bp, at=jo)", "cache_read(B, Bp, at=io)"]),
        pick(rng, &["cache_read(A, Ap, at=io)", "cache_read(A, Ap)", "cache_write(Pl, at=jo)"]),
        pick(rng, &[2, 4, 8]),
        pick(rng, &["compute_at(S, i)", "compute_root()"]),
        pick(rng, &[2, 4, 8]),
        pick(rng, &["parallel(i)", "unroll(j, 2)"]),
    );
    (source, blocks)
}

/// A product or a maximum whose mask lies in an operand, with `trim` wherever that is legal.
fn trimmed_program(rng: &mut Rng) -> (String, String) {
    let [rows, depth] = [(); 2].map(|()| pick(rng, &[7, 16, 29]));
    let terms: Vec<String> = (0..rng.usize(1..3))
        .map(|_| {
            let (a, b) = pick(rng, &[("k", "i"), ("i", "k")]);
            condition(rng, a, b)
        })
        .collect();
    let (outside, value, tests) = pick(
        rng,
        &[
            ("0", "sum[k](L[i, k] * W[k, j])", ", F"),
            ("0", "sum[k](L[i, k] * B[k, j])", ""),
            ("i - 9", "max[k](L[i, k])", ""),
        ],
    );
    let source = format!(
        "input A: i32[{rows}, {depth}] ~ uniform(-9, 9)\ninput B: i32[{depth}, 6] ~ uniform(-9, 9)\ninput n: i32 ~ {}
input lengths: i32[29] ~ uniform(-2, 40)\ninput keep: i32[29] ~ uniform(-1, 3)\nW = f32(B)
L[i < {rows}, k < {depth}] = f32(A[i, k] if {} else {outside})\noutput Y[i, j < 6] = {value} + 0.5\n",
        pick(rng, &[-5, 0, 3, 11, 36, i32::MAX, i32::MIN + 1]),
        terms.join(" and "),
    );
    let trim = format!("trim(k{tests})");
    let is_legal = compile(&graph(&format!("{source}schedule Y {{ {trim} }}")), &OPTIONS).is_ok();
    let loops = [
        "split(i, io, ii, 3); reorder(k, ii, j); unroll(ii); vectorize(j); cache_read(L, Lp, at=io)",
        "vectorize(k, 4); parallel(i)",
        "split(k, ko, ki, 5); rfactor(ko, P)",
        "split(k, ko, ki, 8); cache_write(Yl, at=ko); vectorize(i, 4)",
        "parallel(k); reorder(k, i, j)",
    ];
    let blocks = format!("schedule Y {{ {}; {} }}\n", if is_legal { &trim } else { "unroll(j, 1)" }, pick(rng, &loops));
    (source, blocks)
}

const EDGES: [&str; 5] = [
    "X[clamp(a, 0, H - 1), clamp(b, 0, W - 1), c]",
    "X[H - 1 - abs(H - 1 - abs(a)), W - 1 - abs(W - 1 - abs(b)), c]",
    "X[a % H, b % W, c]",
    "X[a, b, c] if 0 <= a < H and 0 <= b < W else 3",
    "X[a, b, c]",
];

/// A window of `side` by `side` over an image. The last of the edges is a `where=`.
fn stencil(edge: usize, [height, width, channels, side, stride]: [i64; 5]) -> String {
    let (a, b) = (format!("y + r - {}", side / 2), format!("{stride} * x + s - {}", side / 2));
    let mask = if edge == EDGES.len() - 1 { format!(", where=0 <= {a} < H and 0 <= {b} < W") } else { String::new() };
    format!(
        "size H = {height}, W = {width}\ninput X: u8[H, W, {channels}]\ninput K: i32[{side}, {side}] ~ uniform(-9, 9)
def at(a, b, c) = {}
output Y[y < H, x < W // {stride}, c < {channels}] = sum[r, s](K[r, s] * i32(at({a}, {b}, c)){mask})\n",
        EDGES[edge]
    )
}

fn stencil_program(rng: &mut Rng) -> (String, String) {
    let sizes: [&[i64]; 5] = [&[5, 15], &[6, 21, 40], &[1, 3, 4], &[3, 3, 5], &[1, 1, 2]];
    let (edge, lanes) = (rng.usize(..EDGES.len()), pick(rng, &[4, 8, 12, 16]));
    let steps = [
        format!("vectorize(x, {lanes})"),
        format!("vectorize(x, {lanes}); vectorize(c)"),
        format!("fuse(x, c, xc); vectorize(xc, {lanes})"),
        format!("fuse(x, c, xc); fuse(y, xc, all); vectorize(all, {lanes})"),
        format!("split(x, xo, xi, {lanes}); reorder(c, r, s, xi); vectorize(xi); parallel(y)"),
    ];
    let unrolled = pick(rng, &["unroll(s, 1)", "unroll(s)", "unroll(r); unroll(s)"]);
    let blocks = format!("schedule Y {{ {}; {unrolled} }}\n", steps[rng.usize(..steps.len())]);
    (stencil(edge, sizes.map(|choices| pick(rng, choices))), blocks)
}

/// Runs each program with its usual schedule, a random one or the automatic one, and with every access watched.
fn assert_all_agree(count: u64, write: fn(&mut Rng) -> (String, String)) {
    let fails = |&seed: &u64| {
        let rng = &mut Rng::with_seed(seed);
        let (plain, usual) = write(rng);
        let mut source = match seed % 4 {
            0 => format!("{plain}{}", directives::schedule(rng, &graph(&plain))),
            _ => format!("{plain}{usual}"),
        };
        if seed % 16 == 1 || seed % 4 == 0 && !is_quick(&source) {
            source = plain;
        }
        let check = || {
            let options = Options { threads: 1 + seed as u32 % 3, machine: Machine::portable(true), ..OPTIONS };
            let (graph, inputs) = (graph(&source), samples(&source));
            let kernel = match compile(&graph, &options) {
                Err(error) if error.kind == Kind::Limit && error.message.starts_with("unrolling") => return,
                // A condition that never holds leaves no reduction for the usual schedule to name.
                Err(error) if seed % 4 != 0 && error.message == "there is no loop k" => return,
                kernel => kernel.unwrap(),
            };
            let given: Vec<_> = inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
            assert!(runner::run_watched(&kernel, &options, &given).unwrap() == reference(&graph, &inputs));
        };
        catch_unwind(check).inspect_err(|_| println!("seed {seed}:\n{source}")).is_err()
    };
    assert_eq!(seeds(0..count).filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}

#[test]
fn random_masks_agree_with_the_interpreter() {
    assert_all_agree(48, masked_program);
}

#[test]
fn random_trims_agree_with_the_interpreter() {
    assert_all_agree(48, trimmed_program);
}

#[test]
fn random_borders_agree_with_the_interpreter() {
    assert_all_agree(32, stencil_program);
}

/// How many elements the final nest computes or accumulates in a run.
#[derive(Debug, Default)]
pub struct Work {
    pub all: i64,
    /// With a test of its own, or under a mask of lanes.
    pub tested: i64,
    /// With a test, a mask, a clamp or a wrap-around.
    irregular: i64,
    /// With a load or a store whose lanes are at no constant distances.
    gathered: i64,
    /// With a sum that is subscripted by a loop, and so cannot be in a register.
    in_memory: i64,
}

/// Follows the loops and tests of a final nest, in which every integer input holds `data`.
struct Counter<'a> {
    nest: &'a Nest,
    data: i64,
    values: HashMap<u32, i64>,
    work: Work,
    /// By statement: whether it has a conditional, has a clamp or a wrap-around, gathers, and accumulates in memory.
    kinds: HashMap<*const Stmt, [bool; 4]>,
}

impl Counter<'_> {
    fn index(&self, index: &Index) -> i64 {
        index.evaluate(&mut |atom| match atom {
            Atom::Var(var) => self.values[&var.id],
            Atom::Data(data, _) => self.value(*data),
            Atom::Size(_) | Atom::Compound(_) => unreachable!(),
        })
    }

    fn value(&self, id: ExprId) -> i64 {
        match self.nest.exprs.node(id) {
            Node::Const(value) => value.as_i64(),
            Node::Load(..) => self.data,
            Node::Index(index) => self.index(index),
            Node::NonNegative(index) => (self.index(index) >= 0).into(),
            Node::IsZero(index) => (self.index(index) == 0).into(),
            Node::Select(condition, a, b) => self.value(if self.value(*condition) != 0 { *a } else { *b }),
            Node::Apply(op, operands) => {
                match (op, self.value(operands[0]), self.value(operands[operands.len() - 1])) {
                    (Op::Minimum, a, b) => a.min(b),
                    (Op::Maximum, a, b) => a.max(b),
                    (Op::Add, a, b) => a + b,
                    (Op::And, a, b) => a & b,
                    (Op::Lt, a, b) => (a < b).into(),
                    (Op::Le, a, b) => (a <= b).into(),
                    (Op::Not, a, _) => 1 - a,
                    other => panic!("{other:?} in a test"),
                }
            }
            other => panic!("{other:?} in a test"),
        }
    }

    fn is_gathered(&self, buffer: usize, subscripts: &[Index], lane: Var) -> bool {
        let position = Index::flatten(subscripts, &self.nest.buffers[buffer].shape);
        let in_lane = |at: i64| position.with(lane, &at.into());
        (lane.range.lo..lane.range.hi).any(|at| in_lane(at).terms() != in_lane(at + 1).terms())
    }

    fn kinds_of(&self, stmt: &Stmt, assign: &Assign, lane: Option<Var>) -> [bool; 4] {
        let (store, exprs) = (&assign.stores[0], &self.nest.exprs);
        let nodes: Vec<&Node> = stmt.direct_nodes(exprs).into_iter().map(|id| exprs.node(id)).collect();
        let gathers = lane.is_some_and(|lane| {
            let loads = |node: &&Node| matches!(node, Node::Load(from, at) if self.is_gathered(from.0, at, lane));
            self.is_gathered(store.buffer.0, &store.subscripts, lane) || nodes.iter().any(loads)
        });
        let is_loop = |atom: &Atom| matches!(atom, Atom::Var(var) if Some(var.id) != lane.map(|lane| lane.id));
        let is_in_memory = self.nest.buffers[store.buffer.0].role != Role::Temporary
            || store.subscripts.iter().any(|index| index.any(&is_loop));
        let selects = nodes.iter().any(|node| matches!(node, Node::Select(..)));
        let is_bent = |atom: &Atom| matches!(atom, Atom::Compound(compound) if compound.op != IndexOp::Div);
        let bends = nodes.iter().flat_map(|node| node.indices()).any(|index| index.any(&is_bent));
        [selects, bends, gathers, assign.purpose == Purpose::Step && is_in_memory]
    }

    fn count(&mut self, list: &[Stmt], lane: Option<Var>, is_tested: bool) {
        for stmt in list {
            match stmt {
                Stmt::Loop(for_loop) => {
                    for at in self.index(&for_loop.start)..self.index(&for_loop.end) {
                        self.values.insert(for_loop.var.id, at);
                        self.count(&for_loop.body, None, false);
                    }
                }
                Stmt::Lanes(lane, body) => self.count(body, Some(*lane), is_tested),
                Stmt::If(_, body) if lane.is_some() => self.count(body, lane, true),
                Stmt::If(condition, body) if self.value(*condition) != 0 => self.count(body, None, true),
                Stmt::Assign(assign) if matches!(assign.purpose, Purpose::Compute | Purpose::Step) => {
                    let kinds = self.kinds.get(&std::ptr::from_ref(stmt)).copied();
                    let kinds = kinds.unwrap_or_else(|| self.kinds_of(stmt, assign, lane));
                    self.kinds.insert(stmt, kinds);
                    let ([selects, bends, gathers, is_in_memory], lanes) =
                        (kinds, lane.map_or(1, |lane| lane.range.count()));
                    self.work.all += lanes;
                    self.work.tested += lanes * i64::from(is_tested || selects);
                    self.work.irregular += lanes * i64::from(is_tested || selects || bends);
                    self.work.gathered += lanes * i64::from(gathers);
                    self.work.in_memory += lanes * i64::from(is_in_memory);
                }
                _ => {}
            }
        }
    }
}

pub fn work(source: &str, data: i64) -> Work {
    let nest = compile(&graph(source), &OPTIONS).unwrap().nest.finalized(false, &mut |_, _| {}).unwrap();
    let mut counter =
        Counter { nest: &nest, data, values: HashMap::new(), work: Work::default(), kinds: HashMap::new() };
    counter.count(&nest.run, None, false);
    counter.work
}

/// The share of the work that is done with no guard, conditional, clamp or wrap-around.
pub fn clean_share(source: &str) -> f64 {
    assert_agrees(source, &OPTIONS);
    let work = work(source, 0);
    1.0 - work.irregular as f64 / work.all as f64
}

#[test]
fn a_mirrored_edge_needs_no_check() {
    let source = stencil(1, [15, 21, 3, 5, 1]);
    assert!(!compile(&graph(&source), &OPTIONS).unwrap().nest.to_string().contains("checked"));
}

#[test]
fn a_mask_skips_register_tiles_and_is_tested_only_on_the_diagonal() {
    let dot = |mask: &str| format!("sum[k](A[i, k] * B[k, j], where={mask})");
    let plain = "sum[k](A[i, k] * B[k, j])";
    for (value, share, tested) in [
        (dot("k <= i"), 0.52, 0.04),
        (dot("k >= i"), 0.52, 0.04),
        (dot("k <= j"), 0.55, 0.08),
        (dot("abs(i - k) <= 12"), 0.25, 0.06),
        (dot("k // 32 == i // 32"), 0.32, 0.06),
        (dot("k <= i + n"), 0.85, 0.04),
        (dot("k < lengths[i]"), 0.4, 0.0),
        (dot("j <= i"), 0.57, 0.0),
        (dot("i < n"), 0.43, 0.0),
        (dot("j < n"), 0.45, 0.0),
        (format!("{plain} if j <= i else -inf"), 0.57, 0.0),
        (format!("where(j > i or j < i - 20, 0, {plain})"), 0.3, 0.0),
    ] {
        let source = format!(
            "input A: f32[100, 100]\ninput B: f32[100, 100]\ninput n: i32\ninput lengths: i32[100]
output C[i, j] = {value}
schedule C {{ tile(i, j, io, jo, ii, ji, 6, 8); reorder(k, ii, ji); unroll(ii); vectorize(ji); unroll(k, 4) }}"
        );
        let (work, whole) = (work(&source, 40), 1e6);
        assert!(work.all as f64 <= share * whole && work.tested as f64 <= tested * whole, "{value}: {work:?}");
        assert_eq!((work.gathered, work.in_memory), (0, 0), "{value}");
    }
}

#[test]
fn a_row_of_varying_length_has_one_tested_step_and_no_gather() {
    for definition in [
        "Y[i] = sum[j](X[i, j], where=j <= i)",
        "Y[i] = sum[j](X[i, j], where=j >= i)",
        "Y[i] = sum[j](X[i, j], where=j < n)",
        "Y[i, j] = X[i, j] if j <= i else 0",
        "Y[i, j] = X[i, j] if j < n else 0",
    ] {
        let source =
            format!("input X: f32[75, 75]\ninput n: i32\noutput {definition}\nschedule Y {{ vectorize(j, 8) }}");
        let work = work(&source, 37);
        // The narrower step at the end of each row may keep its test too.
        assert!(work.tested <= 75 * (8 + 3) && work.gathered == 0 && work.in_memory == 0, "{definition}: {work:?}");
    }
}

#[test]
fn no_border_is_gathered_lane_by_lane() {
    for edge in 0..EDGES.len() {
        for block in ["vectorize(x, 8); vectorize(c)", "fuse(x, c, xc); vectorize(xc, 24); unroll(r); unroll(s)"] {
            for width in [12, 83] {
                let source = format!("{}schedule Y {{ {block} }}", stencil(edge, [30, width, 3, 5, 1]));
                let work = work(&source, 0);
                assert!(work.gathered == 0 && work.in_memory == 0, "{work:?}\n{source}");
                assert!(width < 16 || 2 * work.tested < work.all, "{work:?}\n{source}");
            }
        }
    }
}

#[test]
fn fused_loops_and_reshapes_leave_no_gather() {
    for value in ["X + 1", "X + bias", "reshape(reshape(X, [3, 7, 65]) * 2, [15, 13, 7])"] {
        for block in ["fuse(i1, i2, a); fuse(i0, a, b)", "fuse(i0, i1, a); fuse(a, i2, b)"] {
            let source = format!(
                "input X: f32[15, 13, 7]\ninput bias: f32[7]\noutput Y = {value}\nschedule Y {{ {block}; vectorize(b, 4) }}"
            );
            assert_agrees(&source, &OPTIONS);
            // Only the steps after the last whole period of the bias are left to gather.
            assert!(work(&source, 0).gathered < if value.contains("bias") { 7 * 4 } else { 1 }, "{source}");
        }
    }
}

#[test]
fn a_factor_that_covers_a_loop_unrolls_it_whole() {
    let source = "input A: f32[20, 9]\ninput B: f32[9, 8]\noutput C[i, j] = sum[k](A[i, k] * B[k, j])
schedule C { split(i, io, ii, 6); reorder(k, ii, j); unroll(ii, 6); vectorize(j) }";
    let work = work(source, 0);
    assert_eq!((work.all, work.tested, work.in_memory), (20 * 9 * 8, 0, 0));
}

#[test]
fn packing_leaves_out_what_the_mask_excludes() {
    let source = "input A: f32[8, 50]\ninput B: f32[50, 8]\ninput n: i32 ~ 20
output C[i, j] = sum[k](A[i, k] * B[k, j], where=k < n)
schedule C { split(j, jo, ji, 4); reorder(jo, i, k, ji); cache_read(B, Bp, at=jo) }\nschedule Bp {}";
    assert_agrees(source, &OPTIONS);
    let mut ends = Vec::new();
    Stmt::visit_all(&compile(&graph(source), &OPTIONS).unwrap().nest.run, &mut |stmt| match stmt {
        Stmt::Loop(for_loop) if for_loop.label.name == "k" => ends.push(for_loop.end.clone()),
        _ => {}
    });
    assert!(ends.len() == 2 && ends[0] == ends[1] && ends[0].has_data(), "{ends:?}");
}

#[test]
fn a_copy_is_not_bounded_by_the_lanes_of_a_vector_loop_around_the_reduction() {
    let source = "input A: i32[16, 16] ~ uniform(-9, 9)\ninput n: i32 ~ 5
        output P[i < 16, j < 16] = i32(sum[k](A[i, k] * A[k, j])) if j < n else -7
        schedule P { split(j, jo, ji, 2); reorder(jo, ji, i); vectorize(ji); cache_read(A, Ap, at=jo, using=ji) }";
    super::assert_agrees(source, &OPTIONS);
}
