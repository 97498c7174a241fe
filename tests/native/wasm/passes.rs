//! Register promotion, shuffles, narrowing, outlining and hoisting each take place, and leave the result unchanged.

use nestling::internals::Machine;
use nestling::internals::ir::DType::{self, *};
use nestling::internals::ir::{Index, Op};
use nestling::internals::nest::{Purpose, Stmt};
use nestling::internals::wasm::{Module, Target};

use super::builder::*;
use crate::support::runner::instructions;

/// One 6 × `columns` tile of a product, in an accumulator of 6 × 8.
fn tile(columns: i64, target: Target) -> Module {
    let mut builder = NestBuilder::default();
    let (a, b) = (builder.input(F32, &[6, 10], |n| n % 7), builder.input(F32, &[10, columns], |n| n % 5));
    let (c, sums) = (builder.output(F32, &[6, columns]), builder.temporary(F32, &[6, 8]));
    let (k, j, zero) = (builder.var(10), builder.var(columns), builder.int(F32, 0));
    let (mut before, mut steps, mut after) = (vec![Stmt::Alloc(sums)], Vec::new(), Vec::new());
    for i in 0..6 {
        let place = [i.into(), index_of(j)];
        let operands = [
            builder.load(a, &[i.into(), index_of(k)]),
            builder.load(b, &[index_of(k), index_of(j)]),
            builder.load(sums, &place),
        ];
        before.push(set_lanes(j, sums, &place, zero));
        steps.push(set_lanes(j, sums, &place, builder.op(Op::MulAdd, &operands)));
        after.push(set_lanes(j, c, &place, operands[2]));
    }
    let module = builder.emit(target, [before, vec![serial_loop(k, steps)], after].concat());
    let product = |n: i64| (0..10).map(|k| (n / columns * 10 + k) % 7 * ((k * columns + n % columns) % 5)).sum();
    assert_eq!(builder.run(&module), table(6 * columns, product));
    module
}

#[test]
fn a_tile_lives_in_locals_and_each_splat_comes_just_before_its_use() {
    for columns in [8, 7] {
        let mut body = hot_loop(&tile(columns, RELAXED));
        // Two pointers and the counter are bumped, and two more pointers leave the six splats two offsets.
        assert_eq!(["I32Mul", "I32Add"].map(|part| count(&body, part)), [0, 5]);
        body.retain(|name| !name.starts_with("Local") && !name.starts_with("I32") && name != "Tie");
        let (load, splat, madd) = ("V128Load", "V128Load32Splat", "F32x4RelaxedMadd");
        assert_eq!((count(&body[..5], load), count(&body[..5], splat), count(&body[..5], madd)), (3, 1, 2));
        assert_eq!(body[5..], [splat, madd, madd].repeat(5));
    }
}

#[test]
fn nothing_is_relaxed_under_strict_or_without_the_feature() {
    let options = nestling::internals::Options { scheduled: true, threads: 1, strict: true, machine: RELAXED.machine };
    for target in [options.target(), Target { machine: Machine::portable(false), ..RELAXED }] {
        let all = instructions(&tile(8, target)).concat();
        assert_eq!((count(&all, "Relaxed"), count(&all, "F32x4Mul")), (0, 12));
    }
}

/// Transposes squares of a vector's length, with the lanes along the rows of the output or of the input.
fn transpose(dtype: DType, loads_stride: bool) -> Vec<String> {
    let (mut builder, side) = (NestBuilder::default(), 16 / dtype.bytes() as i64);
    let (x, y) =
        (builder.input(dtype, &[2 * side, 3 * side], |n| n % 127), builder.output(dtype, &[3 * side, 2 * side]));
    let (i, j, lane) = (builder.var(2), builder.var(3), builder.var(side));
    let rows = (0..side).map(|row| {
        let (down, across) = if loads_stride { (index_of(lane), row.into()) } else { (row.into(), index_of(lane)) };
        let (down, across) = (index_of(i) * side + &down, index_of(j) * side + &across);
        let element = builder.load(x, &[down.clone(), across.clone()]);
        set_lanes(lane, y, &[across, down], element)
    });
    let body = rows.collect();
    let module = builder.emit(RELAXED, vec![serial_loop(i, vec![serial_loop(j, body)])]);
    assert_eq!(builder.run(&module), table(6 * side * side, |n| (n % (2 * side) * 3 * side + n / (2 * side)) % 127));
    hot_loop(&module)
}

#[test]
fn a_transpose_takes_whole_vectors_and_shared_shuffles() {
    for (dtype, side, shuffles) in [(F64, 2, 2), (F32, 4, 8), (I16, 8, 24), (U8, 16, 64)] {
        for loads_stride in [true, false] {
            let body = transpose(dtype, loads_stride);
            let found = ["V128Load", "Shuffle", "V128Store", "Lane"].map(|part| count(&body, part));
            assert_eq!(found, [side, shuffles, side, 0], "{dtype:?}");
        }
    }
}

#[test]
fn channels_are_picked_from_whole_vectors_and_interleaved_into_them() {
    for dtype in [U8, I16, F32, I64] {
        for (channels, lanes) in [(2, 16), (3, 16), (4, 16), (3, 5), (4, 7), (5, 3)] {
            let mut builder = NestBuilder::default();
            let (x, y) =
                (builder.input(dtype, &[2 * lanes, channels], |n| n), builder.output(dtype, &[2 * lanes, channels]));
            let (i, lane) = (builder.var(2), builder.var(lanes));
            let pixel = index_of(i) * lanes + &index_of(lane);
            let copies = (0..channels).map(|channel| {
                let element = builder.load(x, &[pixel.clone(), ((channel + 1) % channels).into()]);
                set_lanes(lane, y, &[pixel.clone(), channel.into()], element)
            });
            let copies = copies.collect();
            let module = builder.emit(RELAXED, vec![serial_loop(i, copies)]);
            assert_eq!(builder.run(&module), table(2 * lanes * channels, |n| n - n % channels + (n + 1) % channels));
            // Two 64-bit channels fill a vector, so a third is stored by itself.
            if lanes == 16 && (dtype, channels) != (I64, 3) {
                assert_eq!(count(&hot_loop(&module), "Lane"), 0, "{dtype:?} {channels}");
            }
        }
    }
}

#[test]
fn grey_pixels_are_computed_in_narrow_lanes() {
    let mut builder = NestBuilder::default();
    let (x, y) = (builder.input(U8, &[3, 32], |n| 255 - n), builder.output(U8, &[32]));
    let (i, lane) = (builder.var(2), builder.var(16));
    let pixel = index_of(i) * 16 + &index_of(lane);
    let [r, g, b] = [0, 1, 2].map(|plane| builder.load_as(I64, x, &[plane.into(), pixel.clone()]));
    let (two, three) = (builder.op(Op::Add, &[r, g]), builder.int(I64, 3));
    let sum = builder.op(Op::Add, &[two, b]);
    let mean = builder.op(Op::FloorDiv, &[sum, three]);
    let grey = builder.nest.exprs.cast(mean, U8);
    let module = builder.emit(RELAXED, vec![serial_loop(i, vec![set_lanes(lane, y, &[pixel], grey)])]);
    assert_eq!(builder.run(&module), table(32, |n| 223 - n));
    let body = hot_loop(&module);
    assert_eq!(["I64", "I32x4", "I16x8Add", "Q15Mulr"].map(|part| count(&body, part)), [0, 0, 4, 2]);
}

/// Sums products of bytes in 16 lanes. It then adds the lanes together if `merges`, and outputs them separately
/// otherwise.
fn dot_product(dtype: DType, steps: i64, merges: bool) -> Module {
    let (mut builder, element) = (NestBuilder::default(), |n: i64| dtype.range().hi - n * n % 11 * 23);
    let (x, y) = (builder.input(dtype, &[steps, 16], element), builder.output(I64, &[if merges { 1 } else { 16 }]));
    let (sums, k, lane, zero) =
        (builder.temporary(I64, &[16]), builder.var(steps), builder.var(16), builder.int(I64, 0));
    let (value, old) = (builder.load_as(I64, x, &[index_of(k), index_of(lane)]), builder.load(sums, &[index_of(lane)]));
    let product = builder.op(Op::Mul, &[value, value]);
    let step = set_lanes(lane, sums, &[index_of(lane)], builder.op(Op::Add, &[old, product]));
    let mut stmts = vec![Stmt::Alloc(sums), set_lanes(lane, sums, &[index_of(lane)], zero), serial_loop(k, vec![step])];
    for half in [8, 4, 2, 1].into_iter().filter(|_| merges) {
        let lane = builder.var(half);
        let target = if half > 1 { index_of(lane) } else { Index::from(0) };
        let pair = [builder.load(sums, std::slice::from_ref(&target)), builder.load(sums, &[target.clone() + half])];
        let mut merge = set(sums, &[target], builder.op(Op::Add, &pair));
        if let Stmt::Assign(assign) = &mut merge {
            assign.purpose = Purpose::Merge;
        }
        stmts.push(if half > 1 { Stmt::Lanes(lane, vec![merge]) } else { merge });
    }
    let first = builder.load(sums, &[0.into()]);
    stmts.push(if merges { set(y, &[0.into()], first) } else { set_lanes(lane, y, &[index_of(lane)], old) });
    let module = builder.emit(RELAXED, stmts);
    let lanes = table(16, |lane| (0..steps).map(|k| element(k * 16 + lane).pow(2)).sum());
    assert_eq!(builder.run(&module), if merges { vec![lanes.iter().sum()] } else { lanes });
    module
}

#[test]
fn a_sum_of_small_integers_is_not_computed_in_64_bit_lanes() {
    for dtype in [U8, I8] {
        let merged = hot_loop(&dot_product(dtype, 24, true));
        assert_eq!(["I64", "Dot", "I32x4Add"].map(|part| count(&merged, part)), [0, 2, 2]);
        let separate = hot_loop(&dot_product(dtype, 24, false));
        assert_eq!(["I64", "Dot", "I32x4Add"].map(|part| count(&separate, part)), [0, 0, 4]);
    }
    assert!(count(&hot_loop(&dot_product(I16, 24, true)), "I64x2") > 0, "32 bits would overflow");
}

#[test]
fn a_long_flat_loop_is_a_loop_of_calls_that_carry_its_accumulator() {
    let functions = instructions(&dot_product(U8, 100_000, true));
    let outlined = functions.iter().find(|function| count(function, "Dot") > 0).unwrap();
    // The outer loop runs over blocks that are too short to overflow 32 bits.
    assert_eq!((count(outlined, "Loop"), count(outlined, "Store")), (2, 0));
    let calls_in_loop = |function: &&Vec<String>| {
        let inside = function.iter().skip_while(|name| *name != "Loop").take_while(|name| *name != "BrIf");
        inside.filter(|name| *name == "Call").count() == 1
    };
    assert_eq!(functions.iter().filter(calls_in_loop).count(), 1);
}

#[test]
fn invariants_leave_the_loop_but_loads_of_what_it_writes_stay() {
    let mut builder = NestBuilder::default();
    let (x, y, i) = (builder.input(F32, &[], |_| 9), builder.output(F32, &[5]), builder.var(4));
    let (square, first, zero) = (builder.load(x, &[]), builder.load(y, &[0.into()]), builder.int(F32, 0));
    let root = builder.op(Op::Sqrt, &[square]);
    let sum = builder.op(Op::Add, &[first, root]);
    let body = vec![set(y, &[0.into()], sum), set(y, &[index_of(i) + 1], first)];
    let module = builder.emit(RELAXED, vec![set(y, &[0.into()], zero), serial_loop(i, body)]);
    assert_eq!(builder.run(&module), [12, 3, 6, 9, 12]);
    assert_eq!(["Sqrt", "F32Load"].map(|part| count(&hot_loop(&module), part)), [0, 2]);
}
