//! Every operator and cast against the interpreter, on edge values, as scalars and at several lane counts.

use nestling::internals::Machine;
use nestling::internals::ir::DType::{self, *};
use nestling::internals::ir::{ExprId, Exprs, Index, Node, Op, Scalar, TypeRule};
use nestling::internals::nest::Stmt;
use nestling::internals::wasm::{Module, Target};
use nestling::internals::{interpret, math};

use super::builder::*;
use crate::support::runner::instructions;

const PLAIN: Target = Target { machine: Machine::portable(false), ..RELAXED };
const INTEGERS: [DType; 7] = [U8, I8, U16, I16, U32, I32, I64];

fn edges(dtype: DType) -> Vec<Scalar> {
    if dtype.is_float() {
        let sizes = [0.0, 0.5, 1.0, 2.5, 7.0, 127.9, 300.0, 65519.0, 3e9, 1e19, 6e-8, 1e-40, f64::INFINITY];
        let numbers = sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]);
        return numbers.map(|number| Scalar::float(dtype, number)).collect();
    }
    let (range, bits) = (dtype.range(), 8 * dtype.bytes() as i64);
    let special = [range.lo, range.lo + 1, range.hi, range.hi - 1, bits - 1, bits, (1 << 62) + (1 << 38) + 1];
    let numbers = [0, 1, 2, 3, 7, 100, 128, 256, 65_520, 16_777_217].into_iter().flat_map(|size| [size, -size]);
    numbers.chain(special).map(|number| Scalar::int(dtype, number)).collect()
}

/// Each pair of edge values, as two columns.
fn pairs(dtype: DType) -> [Vec<Scalar>; 2] {
    let edges = edges(dtype);
    [edges.iter().flat_map(|&edge| vec![edge; edges.len()]).collect(), edges.repeat(edges.len())]
}

fn reference(exprs: &Exprs, roots: &[ExprId], order: &[ExprId], row: &[Scalar], fused: bool) -> Vec<Scalar> {
    let mut values = vec![Scalar::bool(false); exprs.count()];
    for &id in order {
        let value = |id: &ExprId| values[id.0 as usize];
        values[id.0 as usize] = match exprs.node(id) {
            Node::Const(constant) => *constant,
            Node::Load(column, _) => row[column.0],
            Node::Cast(from) => value(from).cast(exprs.dtype(id)),
            Node::Select(condition, a, b) => value(if value(condition).as_i64() == 1 { a } else { b }),
            Node::Apply(op, operands) => {
                let operands: Vec<Scalar> = operands.iter().map(value).collect();
                let is_function = operands[0].dtype().is_float() && math::covers(*op);
                if is_function { math::evaluate(*op, &operands, fused) } else { interpret::apply(*op, &operands) }
            }
            other => panic!("{other:?}"),
        };
    }
    roots.iter().map(|root| values[root.0 as usize]).collect()
}

fn describe(exprs: &Exprs, root: ExprId) -> String {
    let line = |id: ExprId| format!("{}: {:?} {:?}\n", id.0, exprs.dtype(id), exprs.node(id));
    exprs.reachable(&[root]).into_iter().map(line).collect()
}

/// Evaluates what `build` makes of some columns, row by row, and compares the bits with the reference.
fn assert_agrees(
    columns: &[Vec<Scalar>],
    lanes: i64,
    target: Target,
    build: &mut dyn FnMut(&mut Exprs, &[ExprId]) -> Vec<ExprId>,
) -> Module {
    let (mut builder, steps) = (NestBuilder::default(), columns[0].len().div_ceil(lanes as usize) as i64);
    let (step, lane, rows) = (builder.var(steps), builder.var(lanes), (steps * lanes) as usize);
    let place = [index_of(step) * lanes + &if lanes > 1 { index_of(lane) } else { Index::from(0) }];
    let row = |row: usize| -> Vec<Scalar> { columns.iter().map(|column| column[row % column.len()]).collect() };
    let mut loads = Vec::new();
    for column in columns {
        let (dtype, mut bytes) = (column[0].dtype(), vec![0; rows * column[0].dtype().bytes()]);
        (0..rows).for_each(|row| column[row % column.len()].write(&mut bytes, row));
        let input = builder.input_of(dtype, &[rows as i64], bytes);
        loads.push(builder.load(input, &place));
    }
    let roots = build(&mut builder.nest.exprs, &loads);
    let stores =
        roots.iter().map(|&root| set(builder.output(builder.nest.exprs.dtype(root), &[rows as i64]), &place, root));
    let stores: Vec<Stmt> = stores.collect();
    let module =
        builder.emit(target, vec![serial_loop(step, if lanes > 1 { vec![Stmt::Lanes(lane, stores)] } else { stores })]);
    let (outputs, exprs) = (builder.outputs(&module).unwrap(), &builder.nest.exprs);
    let order = exprs.reachable(&roots);
    for position in 0..rows {
        let expected = reference(exprs, &roots, &order, &row(position), target.machine.relaxed_simd);
        for ((&root, expected), (_, bytes)) in roots.iter().zip(expected).zip(&outputs) {
            let found = Scalar::read(expected.dtype(), bytes, position);
            let same = found == expected || (found.as_f64().is_nan() && expected.as_f64().is_nan());
            let (found, expected) = ((found.as_i64(), found.as_f64()), (expected.as_i64(), expected.as_f64()));
            assert!(
                same,
                "{found:?} for {expected:?} in {lanes} lanes, on {:?}\n{}",
                row(position),
                describe(exprs, root)
            );
        }
    }
    module
}

fn takes(op: Op, dtype: DType) -> bool {
    match (op.rule(), dtype) {
        _ if op == Op::Bitcast => dtype.twin() != dtype,
        (_, F16 | BF16) | (TypeRule::Internal, _) => false,
        (_, Bool) => matches!(op, Op::And | Op::Or | Op::Xor | Op::Not | Op::Eq | Op::Ne | Op::Lt | Op::Le),
        (TypeRule::Float, _) => dtype.is_float(),
        (TypeRule::Bits | TypeRule::Integer, _) => dtype.is_integer(),
        _ => true,
    }
}

/// Applies an operator as the final form has it, with no integer divisor of 0.
fn apply(exprs: &mut Exprs, op: Op, a: ExprId, mut b: ExprId) -> ExprId {
    let (dtype, range) = (exprs.dtype(a), exprs.range(b));
    let divides = matches!(op, Op::FloorDiv | Op::Mod | Op::TruncDiv | Op::Fmod) && dtype.is_integer();
    if divides && range.lo <= 0 && range.hi >= 0 {
        let (zero, one) = (exprs.int(dtype, 0), exprs.int(dtype, 1));
        let is_zero = exprs.apply(Op::Eq, &[b, zero]);
        b = exprs.select(is_zero, one, b);
    }
    exprs.apply(op, &[a, b][..op.arity()])
}

#[test]
fn every_operator_agrees_with_the_interpreter() {
    for dtype in DType::ALL {
        let ops = Op::ALL.iter().filter(|&&op| takes(op, dtype) && !(dtype.is_float() && math::covers(op)));
        for (lanes, target) in [(1, PLAIN), (2, RELAXED), (7, PLAIN), (16, RELAXED), (35, RELAXED)] {
            assert_agrees(&pairs(dtype), lanes, target, &mut |exprs, x| {
                ops.clone().map(|&op| apply(exprs, op, x[0], x[1])).collect()
            });
        }
    }
}

#[test]
fn every_operator_agrees_when_an_operand_is_a_constant() {
    for dtype in [U8, I8, U16, I16, U32, I32, I64, F32] {
        let ops = Op::ALL
            .iter()
            .filter(|&&op| op.arity() == 2 && takes(op, dtype) && !(dtype.is_float() && math::covers(op)));
        for lanes in [1, 5] {
            assert_agrees(&[edges(dtype)], lanes, RELAXED, &mut |exprs, x| {
                let constants: Vec<ExprId> = edges(dtype).into_iter().map(|edge| exprs.constant(edge)).collect();
                let pairs = constants.into_iter().flat_map(|constant| [(x[0], constant), (constant, x[0])]);
                let cases = pairs.flat_map(|pair| ops.clone().map(move |&op| (op, pair)));
                cases.map(|(op, (a, b))| apply(exprs, op, a, b)).collect()
            });
        }
    }
}

#[test]
fn float_functions_give_the_same_bits_as_scalars_in_lanes_and_as_calls() {
    for dtype in [F32, F64] {
        let edges = edges(dtype);
        let columns = [edges.clone(), edges.iter().cycle().step_by(5).take(edges.len()).copied().collect()];
        for (lanes, target) in [(1, RELAXED), (3, PLAIN), (63, RELAXED)] {
            let ops = Op::ALL.iter().filter(|&&op| math::covers(op));
            let module = assert_agrees(&columns, lanes, target, &mut |exprs, x| {
                ops.clone().map(|&op| apply(exprs, op, x[0], x[1])).collect()
            });
            assert_eq!(count(&instructions(&module).concat(), "Call") > 20, lanes == 63, "long code calls functions");
        }
    }
}

#[test]
fn every_cast_and_select_agrees() {
    for from in DType::ALL {
        for (lanes, target) in [(1, PLAIN), (3, RELAXED), (8, PLAIN), (21, RELAXED)] {
            let flags = (0..edges(from).len()).map(|row| Scalar::bool(row % 3 == 0)).collect();
            let columns = [edges(from), edges(from).into_iter().rev().collect(), flags];
            assert_agrees(&columns, lanes, target, &mut |exprs, x| {
                let picked = exprs.select(x[2], x[0], x[1]);
                [x[0], picked, exprs.cast(x[0], F16), exprs.cast(x[0], BF16)]
                    .into_iter()
                    .flat_map(|value| DType::ALL.map(|to| exprs.cast(value, to)))
                    .collect()
            });
        }
    }
}

#[test]
fn halves_round_once_and_to_even() {
    for (half, top) in [(F16, 65536.0), (BF16, 2f64.powi(128))] {
        let (of_bits, steps) = (|bits: u16| Scalar::from_bits(half, bits.into()), half.counts_to() as u16 / 2);
        let is_near_power = |bits: &u16| (bits % steps).abs_diff(steps / 2) > steps / 2 - 2;
        let some: Vec<u16> = (0..=u16::MAX).filter(|bits| bits % 97 == 0 || is_near_power(bits)).collect();
        assert_agrees(&[some.iter().map(|&bits| of_bits(bits)).collect()], 8, RELAXED, &mut |exprs, x| {
            vec![exprs.cast(x[0], F32)]
        });
        for (dtype, epsilon) in [(F32, f64::from(f32::EPSILON)), (F64, f64::EPSILON)] {
            let next = |bits: u16| of_bits(bits.wrapping_add(1)).as_f64().clamp(-top, top);
            let ties = some.iter().map(|&bits| (of_bits(bits).as_f64() + next(bits)) / 2.0);
            let near =
                ties.flat_map(|tie| [1.0 - epsilon, 1.0, 1.0 + epsilon].map(|scale| Scalar::float(dtype, tie * scale)));
            assert_agrees(&[near.collect()], 8, RELAXED, &mut |exprs, x| {
                let rounded = exprs.cast(x[0], half);
                vec![rounded, exprs.cast(rounded, F32)]
            });
        }
    }
}

/// Narrow sources, casts and small constants give nodes all sorts of ranges, demands and widths.
#[test]
fn random_integer_expressions_agree_however_they_are_narrowed() {
    let mut random = fastrand::Rng::with_seed(7);
    let ops: Vec<Op> = Op::ALL.iter().copied().filter(|&op| takes(op, U32)).collect();
    for _ in 0..150 {
        let column = |dtype| (0..48).map(|_| random.choice(edges(dtype)).unwrap()).collect();
        let columns = [U8, U8, I8, U16, I16, U32, I32, Bool].map(column);
        let (lanes, target) = (random.choice([1, 2, 4, 7, 16, 24]).unwrap(), random.choice([PLAIN, RELAXED]).unwrap());
        assert_agrees(&columns, lanes, target, &mut |exprs, loads| {
            let mut nodes = loads.to_vec();
            for _ in 0..30 {
                let dtype = random.choice([&INTEGERS[..], &[I32, I64]].concat()).unwrap();
                let [a, b, c] = [0; 3].map(|_| exprs.cast(random.choice(&nodes).copied().unwrap(), dtype));
                let constant = exprs.int(dtype, random.choice([1, 2, 3, 5, 8, 10, 255, 1000, 70_000, -1, -7]).unwrap());
                let op = *random.choice(&ops).unwrap();
                nodes.push(match random.u8(..8) {
                    0 => {
                        let condition = exprs.apply(Op::Lt, &[c, constant]);
                        exprs.select(condition, a, b)
                    }
                    1..4 => apply(exprs, op, a, constant),
                    _ => apply(exprs, op, a, b),
                });
            }
            nodes.iter().map(|&value| exprs.cast(value, random.choice(DType::ALL).unwrap())).collect()
        });
    }
}

/// For some operators, a part of the name of the instruction that each must use on vectors of `shape`.
fn expected_instructions(dtype: DType, shape: &str) -> Vec<(Op, String)> {
    let of_shape = |name: &str| format!("{shape}{name}");
    let (negation, maximum, minimum) = match dtype {
        F32 | F64 => ("Neg", "PMax", "PMin"),
        I64 => ("Sub", "Lt", "Lt"),
        _ => ("Sub", "Max", "Min"),
    };
    let mut expected = vec![
        (Op::Add, of_shape("Add")),
        (Op::Sub, of_shape("Sub")),
        (Op::Neg, of_shape(negation)),
        (Op::Mul, if dtype.bytes() == 1 { "I16x8ExtMul".into() } else { of_shape("Mul") }),
        (Op::Div, of_shape("Div")),
        (Op::Eq, of_shape("Eq")),
        (Op::Lt, of_shape("Lt")),
        (Op::Shl, if dtype.bytes() == 1 { "I16x8Shl".into() } else { of_shape("Shl") }),
        (Op::Shr, if dtype == U8 { "I16x8Shr".into() } else { of_shape("Shr") }),
        (Op::Xor, "V128Xor".into()),
        (Op::Maximum, of_shape(maximum)),
        (Op::Minimum, of_shape(minimum)),
    ];
    if dtype.is_integer() && dtype != I64 {
        let division = if dtype == I32 { "F64x2Div" } else { "F32x4Div" };
        expected.extend([Op::FloorDiv, Op::Mod].map(|op| (op, division.into())));
    }
    expected
}

#[test]
fn arithmetic_takes_vector_instructions_for_every_dtype() {
    for (dtype, shape) in
        [(U8, "I8x16"), (I8, "I8x16"), (I16, "I16x8"), (I32, "I32x4"), (I64, "I64x2"), (F32, "F32x4"), (F64, "F64x2")]
    {
        for (op, name) in expected_instructions(dtype, shape).into_iter().filter(|(op, _)| takes(*op, dtype)) {
            let columns = [edges(dtype), edges(dtype)];
            let body =
                hot_loop(&assert_agrees(&columns, 16, RELAXED, &mut |exprs, x| vec![apply(exprs, op, x[0], x[1])]));
            assert!(count(&body, &name) > 0 && count(&body, "ExtractLane") == 0, "{op:?} on {dtype:?}: {body:?}");
        }
    }
}

#[test]
fn a_negated_factor_costs_a_multiply_add_nothing() {
    let column: Vec<Scalar> = (0..9).map(|n| Scalar::int(F32, n)).collect();
    for lanes in [1, 8] {
        let body = hot_loop(&assert_agrees(std::slice::from_ref(&column), lanes, RELAXED, &mut |exprs, x| {
            let negated = exprs.apply(Op::Neg, x);
            vec![exprs.apply(Op::MulAdd, &[x[0], negated, x[0]])]
        }));
        assert!(count(&body, "Relaxed") > 0 && (lanes == 1 || count(&body, "Neg") == 0), "{body:?}");
    }
}
