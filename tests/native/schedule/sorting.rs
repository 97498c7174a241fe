//! `sort`, `argsort` and `topk` at the lengths where their methods change, against a sort that is written here.

use fastrand::Rng;
use nestling::internals::ir::{DType, Scalar, TensorId};
use nestling::internals::{Options, compile};

use super::{OPTIONS, assert_agrees, graph, reference, run};

const ROWS: usize = 2;

/// Rows that rise, fall, repeat a few values, or take any bits, among which are NaNs of both signs.
fn row(rng: &mut Rng, dtype: DType, length: usize) -> Vec<Scalar> {
    let specials = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let kind = rng.u8(..6);
    let element = |at: usize| match kind {
        0 => Scalar::int(DType::I64, at as i64 - 50).cast(dtype),
        1 => Scalar::int(DType::I64, 50 - at as i64 / 3).cast(dtype),
        2 => Scalar::float(DType::F64, specials[rng.usize(..specials.len())]).cast(dtype),
        3 => Scalar::float(DType::F64, f64::NAN).cast(dtype),
        _ if dtype == DType::Bool => Scalar::bool(rng.bool()),
        _ => Scalar::read(dtype, &rng.u64(..).to_le_bytes(), 0),
    };
    (0..length).map(element).collect()
}

fn sorted_positions(row: &[Scalar], descending: bool) -> Vec<usize> {
    let number = |value: Scalar| if value.as_f64().is_nan() { f64::NAN } else { value.as_f64() + 0.0 };
    let mut positions: Vec<usize> = (0..row.len()).collect();
    positions.sort_by(|&a, &b| {
        let (a, b) = if descending { (row[b], row[a]) } else { (row[a], row[b]) };
        if a.dtype().is_float() { number(a).total_cmp(&number(b)) } else { a.as_i64().cmp(&b.as_i64()) }
    });
    positions
}

fn bytes(values: &[Scalar], dtype: DType) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * dtype.bytes()];
    values.iter().enumerate().for_each(|(at, value)| value.write(&mut bytes, at));
    bytes
}

fn assert_takes_the_first(rng: &mut Rng, dtype: DType, length: usize, k: usize) {
    let largest = rng.bool();
    let source = format!("input X: {}[{ROWS}, {length}]\noutput V, P = topk(X, {k}, 1, {largest})", dtype.name());
    let graph = graph(&source);
    let kernel = compile(&graph, &Options { threads: rng.u32(1..3), ..OPTIONS }).unwrap();
    for _ in 0..2 {
        let rows: Vec<Vec<Scalar>> = (0..ROWS).map(|_| row(rng, dtype, length)).collect();
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for row in &rows {
            for &position in &sorted_positions(row, largest)[..k] {
                values.push(row[position]);
                positions.push(Scalar::int(DType::I32, position as i64));
            }
        }
        let inputs = vec![(TensorId(0), bytes(&rows.concat(), dtype))];
        let (found, interpreted) = (run(&graph, &kernel, &inputs), reference(&graph, &inputs));
        assert!(found[1].1 == bytes(&positions, DType::I32) && interpreted[1] == found[1], "{source}");
        let is_same = |(at, wanted): (usize, &Scalar)| {
            let found = Scalar::read(dtype, &found[0].1, at);
            found == *wanted || found.as_f64().is_nan() && wanted.as_f64().is_nan()
        };
        assert!(values.iter().enumerate().all(is_same), "{source}");
    }
}

#[test]
fn every_method_sorts_every_dtype_stably() {
    let mut rng = Rng::with_seed(1);
    for dtype in DType::ALL {
        for (length, k) in [(7, 7), (35, 35), (129, 129), (77, 3)] {
            assert_takes_the_first(&mut rng, dtype, length, k);
        }
    }
}

#[test]
fn rows_at_the_edges_of_each_method_are_sorted() {
    let mut rng = Rng::with_seed(2);
    let whole = [0, 1, 2, 16, 17, 128, 4097].map(|length| (length, length));
    let parts = [(9, 0), (16, 2), (17, 1), (17, 2), (33, 4), (300, 38), (1025, 1), (1031, 128), (4099, 5), (9001, 300)];
    for (length, k) in whole.into_iter().chain(parts) {
        let dtype = rng.choice([DType::F32, DType::F32, DType::I32, DType::F64]).unwrap();
        assert_takes_the_first(&mut rng, dtype, length, k);
    }
}

#[test]
fn a_sort_takes_its_place_among_other_stages() {
    let inputs = "input X: f32[6, 20]\nfixed input W: i16[20] ~ uniform(-9, 9)\n";
    for definitions in [
        "output Y = sort(X, 0) - sort(X, 0, true) + argsort(W)",
        "output Y[i < 7, j < 20] = sort(X * 2)[i - 1, j] if i > 0 else 0",
        "output Y[i < 7, j < 20] = argsort(W // i16(i))[j] if i > 0 else 0",
        "S = X * 2\noutput Y = argsort(S)\nschedule S { compute_at(Y.1, i0) }\nschedule Y.1 { parallel(i0) }",
        "var U = X\nfor t < 3 { U := sort(U * -2, 0) + t; U[t] := sort(U[t], 0, true) }\noutput Y = U",
        "output Y = sort(X[:, :3])[:, 1]",
        "output Y = sort(X)[:, 9]\nschedule Y.1 { compute_at(Y, i0) }\nschedule Y {}",
        "output Y = sort(X)\nschedule Y.1 { split(i0, a, b, 4); unroll(b); layout(i1, i0) }",
    ] {
        assert_agrees(&format!("{inputs}{definitions}"), &Options { threads: 2, ..OPTIONS });
    }
}
