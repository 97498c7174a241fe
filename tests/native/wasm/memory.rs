//! Addresses, masks, faults, the memory plan, and sizes that strain the format.

use nestling::internals::diagnostic::{Kind, Span};
use nestling::internals::ir::DType::{self, *};
use nestling::internals::ir::{Fault, FaultKind, Index, Op, Role};
use nestling::internals::nest::{Check, Stmt};
use nestling::internals::wasm::emit;

use super::builder::*;

#[test]
fn every_pattern_of_lanes_is_loaded_and_stored() {
    type Subscript = fn(Index) -> Index;
    let patterns: [Subscript; 7] = [
        |n| n,
        |n| -n + 999,
        |n| n * 2 + 1,
        |n| n * -3 + 700,
        |n| n * 7,
        |n| n.floor_div(3) * 9 + &n.modulo(3),
        |n| (n.clone() - 4).maximum(&0.into()) + &n,
    ];
    for dtype in [U8, I16, F32, I64] {
        for (lanes, pattern) in
            [2, 3, 7, 16, 33, 64].into_iter().flat_map(|lanes| patterns.map(|pattern| (lanes, pattern)))
        {
            let mut builder = NestBuilder::default();
            let x = builder.input(dtype, &[1000], |n| n % 120);
            let (gathered, scattered) = (builder.output(I32, &[2 * lanes]), builder.output(dtype, &[1000]));
            let (all, i, lane, zero) = (builder.var(1000), builder.var(2), builder.var(lanes), builder.int(dtype, 0));
            let (dense, strided) =
                ([index_of(i) * lanes + &index_of(lane)], [pattern(index_of(i) * lanes + &index_of(lane))]);
            let (wide, element) = (builder.load_as(I32, x, &strided), builder.load(x, &dense));
            let body = vec![set_lanes(lane, gathered, &dense, wide), set_lanes(lane, scattered, &strided, element)];
            let module = builder.emit(
                RELAXED,
                vec![serial_loop(all, vec![set(scattered, &[index_of(all)], zero)]), serial_loop(i, body)],
            );
            let place = |n: i64| pattern(n.into()).constant();
            let mut expected = vec![0; 1000];
            (0..2 * lanes).for_each(|n| expected[place(n) as usize] = n % 120);
            let expected = [table(2 * lanes, |n| place(n) % 120), expected];
            assert_eq!(builder.try_run(&module).unwrap(), expected, "{dtype:?} {lanes} {strided:?}");
        }
    }
}

#[test]
fn masked_lanes_store_nothing_to_memory_or_to_locals() {
    for dtype in DType::ALL {
        for lanes in [2, 5, 16, 21] {
            let mut builder = NestBuilder::default();
            let is_active = |n: i64| i64::from(n % 7 != 5 && n != 0);
            let (flags, y) = (builder.input(Bool, &[lanes], is_active), builder.output(dtype, &[2, lanes]));
            let (local, lane) = (builder.temporary(dtype, &[lanes]), builder.var(lanes));
            let (zero, pattern, flag) =
                (builder.int(dtype, 0), builder.int(dtype, 1), builder.load(flags, &[index_of(lane)]));
            let both = |value| vec![set(y, &[0.into(), index_of(lane)], value), set(local, &[index_of(lane)], value)];
            let copy = set_lanes(lane, y, &[1.into(), index_of(lane)], builder.load(local, &[index_of(lane)]));
            let masked = Stmt::Lanes(lane, vec![Stmt::If(flag, both(pattern))]);
            let module = builder.emit(RELAXED, vec![Stmt::Alloc(local), Stmt::Lanes(lane, both(zero)), masked, copy]);
            assert_eq!(builder.run(&module), table(2 * lanes, |n| is_active(n % lanes)), "{dtype:?} {lanes}");
        }
    }
}

/// Copies `X[ids[n]]` for 12 ids, in 4 steps of 3 lanes.
pub fn checked_gather(builder: &mut NestBuilder, parallel: bool, id: fn(i64) -> i64) -> Vec<Stmt> {
    let (ids, x, y) = (builder.input(I32, &[12], id), builder.input(I16, &[10], |n| -n), builder.output(I16, &[12]));
    let (i, lane) = (builder.var(4), builder.var(3));
    let place = [index_of(i) * 3 + &index_of(lane)];
    let value = builder.load(ids, &place);
    let clamped = builder.nest.exprs.to_index(value).clamped(&10.into());
    let safe = builder.nest.exprs.index(clamped.clone());
    let kind = FaultKind::Subscript { tensor: "X".into(), axis: 0, extent: 10.into() };
    builder.nest.exprs.faults.push(Fault { kind, span: Span::NONE });
    let (failed, fault) = (builder.op(Op::Ne, &[value, safe]), builder.int(I32, 0));
    let check = Stmt::Check(Check { failed, value, fault, span: Span::NONE });
    let copy = set(y, &place, builder.load(x, &[clamped]));
    vec![for_loop(i, parallel, vec![Stmt::Lanes(lane, vec![check, copy])])]
}

#[test]
fn a_check_reports_the_first_lane_that_fails_and_ignores_unused_ones() {
    let outcome = |id| {
        let mut builder = NestBuilder::default();
        let stmts = checked_gather(&mut builder, false, id);
        let module = builder.emit(RELAXED, stmts);
        builder.try_run(&module)
    };
    assert_eq!(outcome(|n| n * 7 % 10).unwrap(), [table(12, |n| -(n * 7 % 10))]);
    let error = outcome(|n| if n >= 7 { -n } else { n }).unwrap_err();
    assert_eq!((error.kind, error.message.contains("subscript -7 ")), (Kind::Runtime, true));
}

#[test]
fn ten_thousand_stages_compile_and_share_the_space_of_two() {
    for length in [3, 300] {
        let mut builder = NestBuilder::default();
        let (mut previous, y) = (builder.input(I32, &[length], |n| n), builder.output(I32, &[length]));
        let (i, pattern, mut stmts) = (builder.var(3), builder.int(I32, 1), Vec::new());
        for stage in 1..=10_000 {
            let next = if stage < 10_000 { builder.temporary(I32, &[length]) } else { y };
            let old = builder.load(previous, &[index_of(i)]);
            let step = set(next, &[index_of(i)], builder.op(Op::Add, &[old, pattern]));
            stmts.extend((next != y).then_some(Stmt::Alloc(next)));
            stmts.push(if length == 3 { Stmt::Lanes(i, vec![step]) } else { serial_loop(i, vec![step]) });
            previous = next;
        }
        let module = builder.emit(RELAXED, stmts);
        assert_eq!(builder.run(&module)[..3], [10_000, 10_001, 10_002]);
        assert!(module.memory_bytes < 6000, "{}", module.memory_bytes);
    }
}

#[test]
fn a_chain_of_a_hundred_thousand_terms_needs_no_deep_stack_and_few_locals() {
    let mut builder = NestBuilder::default();
    let (x, y, i, lane) =
        (builder.input(I32, &[2, 4], |n| n), builder.output(I32, &[2, 4]), builder.var(2), builder.var(4));
    let place = [index_of(i), index_of(lane)];
    let mut chain = builder.load(x, &place);
    for term in 1..=100_000 {
        let term = builder.int(I32, term);
        chain = builder.op(Op::Sub, &[term, chain]);
    }
    let module = builder.emit(RELAXED, vec![serial_loop(i, vec![set_lanes(lane, y, &place, chain)])]);
    assert_eq!(builder.run(&module), table(8, |n| n + 50_000));
}

#[test]
fn constants_and_prepared_buffers_are_there_for_a_run() {
    let mut builder = NestBuilder::default();
    let list = builder.buffer(Role::Constant(bytes(I16, [5, -6, 7]).into()), I16, &[3]);
    let (prepared, y, lane) = (builder.buffer(Role::Kept, I16, &[3]), builder.output(I16, &[3]), builder.var(3));
    let (reversed, copied) = (builder.load(list, &[-index_of(lane) + 2]), builder.load(prepared, &[index_of(lane)]));
    builder.nest.prepare = vec![set_lanes(lane, prepared, &[index_of(lane)], reversed)];
    let module = builder.emit(RELAXED, vec![set_lanes(lane, y, &[index_of(lane)], copied)]);
    assert_eq!(builder.run(&module), [7, -6, 5]);
    assert_eq!(module.offsets.len(), 1);
}

#[test]
fn more_than_two_gibibytes_is_a_limit_error() {
    for role in [Role::Output { adds: false }, Role::Temporary] {
        let mut builder = NestBuilder::default();
        let large = builder.buffer(role.clone(), F64, &[1 << 30, 1 << 30, 1 << 30]);
        builder.nest.run.extend((role == Role::Temporary).then_some(Stmt::Alloc(large)));
        let error = emit(&builder.nest, &RELAXED).unwrap_err();
        assert_eq!((error.kind, error.message.contains("T0")), (Kind::Limit, true));
    }
}

#[test]
fn the_source_map_leads_from_a_store_to_its_statement_and_loop() {
    let mut builder = NestBuilder::default();
    let (y, i, pattern) = (builder.output(F64, &[9]), builder.var(9), builder.int(F64, 1));
    let module = builder.emit(RELAXED, vec![serial_loop(i, vec![set(y, &[index_of(i)], pattern)])]);
    assert!(module.origins.windows(2).all(|pair| pair[0].bytes.end <= pair[1].bytes.start));
    let payloads = wasmparser::Parser::new(0).parse_all(&module.bytes);
    let bodies = payloads.filter_map(|payload| match payload.unwrap() {
        wasmparser::Payload::CodeSectionEntry(body) => body.get_operators_reader().ok(),
        _ => None,
    });
    let mut operators = bodies.flat_map(|body| body.into_iter_with_offsets().map(Result::unwrap));
    let (_, offset) =
        operators.find(|(operator, _)| matches!(operator, wasmparser::Operator::F64Store { .. })).unwrap();
    let origin = module.origins.iter().find(|origin| origin.bytes.contains(&(offset as u32))).unwrap();
    assert_eq!((origin.span, &origin.label.as_ref().unwrap().name[..]), (Span { start: 3, end: 5 }, "v0"));
}
