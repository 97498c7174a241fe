//! Addresses, masks, faults, the memory plan, and sizes that strain the format.

use nestling::internals::diagnostic::{Kind, Span};
use nestling::internals::ir::DType::{self, *};
use nestling::internals::ir::{Fault, FaultKind, Index, Op, Role};
use nestling::internals::nest::{Check, Stmt};
use nestling::internals::wasm::emit;

use super::kit::*;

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
        for (lanes, pattern) in [2, 3, 7, 16, 33, 64].into_iter().flat_map(|lanes| patterns.map(|one| (lanes, one))) {
            let mut kit = Kit::default();
            let x = kit.input(dtype, &[1000], |n| n % 120);
            let (gathered, scattered) = (kit.output(I32, &[2 * lanes]), kit.output(dtype, &[1000]));
            let (all, i, lane, zero) = (kit.var(1000), kit.var(2), kit.var(lanes), kit.int(dtype, 0));
            let (dense, strided) = ([at(i) * lanes + &at(lane)], [pattern(at(i) * lanes + &at(lane))]);
            let (wide, element) = (kit.load_as(I32, x, &strided), kit.load(x, &dense));
            let body = vec![set_lanes(lane, gathered, &dense, wide), set_lanes(lane, scattered, &strided, element)];
            let module = kit.emit(RELAXED, vec![each(all, vec![set(scattered, &[at(all)], zero)]), each(i, body)]);
            let place = |n: i64| pattern(n.into()).constant();
            let mut expected = vec![0; 1000];
            (0..2 * lanes).for_each(|n| expected[place(n) as usize] = n % 120);
            let expected = [table(2 * lanes, |n| place(n) % 120), expected];
            assert_eq!(kit.try_run(&module).unwrap(), expected, "{dtype:?} {lanes} {strided:?}");
        }
    }
}

#[test]
fn idle_lanes_store_nothing_to_memory_or_to_locals() {
    for dtype in DType::ALL {
        for lanes in [2, 5, 16, 21] {
            let mut kit = Kit::default();
            let is_active = |n: i64| i64::from(n % 7 != 5 && n != 0);
            let (flags, y) = (kit.input(Bool, &[lanes], is_active), kit.output(dtype, &[2, lanes]));
            let (local, lane) = (kit.temporary(dtype, &[lanes]), kit.var(lanes));
            let (zero, one, flag) = (kit.int(dtype, 0), kit.int(dtype, 1), kit.load(flags, &[at(lane)]));
            let both = |value| vec![set(y, &[0.into(), at(lane)], value), set(local, &[at(lane)], value)];
            let copy = set_lanes(lane, y, &[1.into(), at(lane)], kit.load(local, &[at(lane)]));
            let masked = Stmt::Lanes(lane, vec![Stmt::If(flag, both(one))]);
            let module = kit.emit(RELAXED, vec![Stmt::Alloc(local), Stmt::Lanes(lane, both(zero)), masked, copy]);
            assert_eq!(kit.run(&module), table(2 * lanes, |n| is_active(n % lanes)), "{dtype:?} {lanes}");
        }
    }
}

/// Copies `X[ids[n]]` for 12 ids, in 4 steps of 3 lanes.
pub fn checked_gather(kit: &mut Kit, parallel: bool, id: fn(i64) -> i64) -> Vec<Stmt> {
    let (ids, x, y) = (kit.input(I32, &[12], id), kit.input(I16, &[10], |n| -n), kit.output(I16, &[12]));
    let (i, lane) = (kit.var(4), kit.var(3));
    let place = [at(i) * 3 + &at(lane)];
    let value = kit.load(ids, &place);
    let clamped = kit.nest.exprs.to_index(value).clamped(10);
    let safe = kit.nest.exprs.index(clamped.clone());
    let kind = FaultKind::Subscript { tensor: "X".into(), axis: 0, extent: 10 };
    kit.nest.exprs.faults.push(Fault { kind, span: Span::NONE });
    let (failed, fault) = (kit.op(Op::Ne, &[value, safe]), kit.int(I32, 0));
    let check = Stmt::Check(Check { failed, value, fault, span: Span::NONE });
    let copy = set(y, &place, kit.load(x, &[clamped]));
    vec![looped(i, parallel, vec![Stmt::Lanes(lane, vec![check, copy])])]
}

#[test]
fn a_check_reports_the_first_lane_that_fails_and_ignores_idle_ones() {
    let outcome = |id| {
        let mut kit = Kit::default();
        let stmts = checked_gather(&mut kit, false, id);
        let module = kit.emit(RELAXED, stmts);
        kit.try_run(&module)
    };
    assert_eq!(outcome(|n| n * 7 % 10).unwrap(), [table(12, |n| -(n * 7 % 10))]);
    let error = outcome(|n| if n >= 7 { -n } else { n }).unwrap_err();
    assert_eq!((error.kind, error.message.contains("subscript -7 ")), (Kind::Runtime, true));
}

#[test]
fn ten_thousand_stages_compile_and_share_the_space_of_two() {
    for length in [3, 300] {
        let mut kit = Kit::default();
        let (mut previous, y) = (kit.input(I32, &[length], |n| n), kit.output(I32, &[length]));
        let (i, one, mut stmts) = (kit.var(3), kit.int(I32, 1), Vec::new());
        for stage in 1..=10_000 {
            let next = if stage < 10_000 { kit.temporary(I32, &[length]) } else { y };
            let old = kit.load(previous, &[at(i)]);
            let step = set(next, &[at(i)], kit.op(Op::Add, &[old, one]));
            stmts.extend((next != y).then_some(Stmt::Alloc(next)));
            stmts.push(if length == 3 { Stmt::Lanes(i, vec![step]) } else { each(i, vec![step]) });
            previous = next;
        }
        let module = kit.emit(RELAXED, stmts);
        assert_eq!(kit.run(&module)[..3], [10_000, 10_001, 10_002]);
        assert!(module.memory_bytes < 6000, "{}", module.memory_bytes);
    }
}

#[test]
fn a_chain_of_a_hundred_thousand_terms_needs_no_deep_stack_and_few_locals() {
    let mut kit = Kit::default();
    let (x, y, i, lane) = (kit.input(I32, &[2, 4], |n| n), kit.output(I32, &[2, 4]), kit.var(2), kit.var(4));
    let place = [at(i), at(lane)];
    let mut chain = kit.load(x, &place);
    for term in 1..=100_000 {
        let term = kit.int(I32, term);
        chain = kit.op(Op::Sub, &[term, chain]);
    }
    let module = kit.emit(RELAXED, vec![each(i, vec![set_lanes(lane, y, &place, chain)])]);
    assert_eq!(kit.run(&module), table(8, |n| n + 50_000));
}

#[test]
fn constants_and_kept_buffers_are_there_for_a_run() {
    let mut kit = Kit::default();
    let list = kit.buffer(Role::Constant(bytes(I16, [5, -6, 7]).into()), I16, &[3]);
    let (kept, y, lane) = (kit.buffer(Role::Kept, I16, &[3]), kit.output(I16, &[3]), kit.var(3));
    let (reversed, copied) = (kit.load(list, &[-at(lane) + 2]), kit.load(kept, &[at(lane)]));
    kit.nest.prepare = vec![set_lanes(lane, kept, &[at(lane)], reversed)];
    let module = kit.emit(RELAXED, vec![set_lanes(lane, y, &[at(lane)], copied)]);
    assert_eq!(kit.run(&module), [7, -6, 5]);
    assert_eq!(module.offsets.len(), 1);
}

#[test]
fn more_than_two_gibibytes_is_a_limit_error() {
    for role in [Role::Output { adds: false }, Role::Temporary] {
        let mut kit = Kit::default();
        let large = kit.buffer(role.clone(), F64, &[1 << 30, 1 << 30, 1 << 30]);
        kit.nest.run.extend((role == Role::Temporary).then_some(Stmt::Alloc(large)));
        let error = emit(&kit.nest, &RELAXED).unwrap_err();
        assert_eq!((error.kind, error.message.contains("T0")), (Kind::Limit, true));
    }
}

#[test]
fn the_side_table_leads_from_a_store_to_its_statement_and_loop() {
    let mut kit = Kit::default();
    let (y, i, one) = (kit.output(F64, &[9]), kit.var(9), kit.int(F64, 1));
    let module = kit.emit(RELAXED, vec![each(i, vec![set(y, &[at(i)], one)])]);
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
