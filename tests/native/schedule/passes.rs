//! What the passes after the scheduled form must achieve, beyond a right result.

use nestling::internals::compile;
use nestling::internals::diagnostic::Kind;
use nestling::internals::nest::{Nest, Purpose, Stmt};

use super::masks::clean_share;
use super::{OPTIONS, assert_agrees, graph, samples};
use crate::support::runner;

fn finalized(source: &str) -> Nest {
    assert_agrees(source, &OPTIONS);
    compile(&graph(source), &OPTIONS).unwrap().nest.finalized(false, &mut |_, _| {}).unwrap()
}

/// Calls `visit` for each statement that computes, with the most elements that it makes.
fn visit_computing(list: &[Stmt], times: i64, visit: &mut dyn FnMut(i64)) {
    for stmt in list {
        match stmt {
            Stmt::Loop(for_loop) => visit_computing(&for_loop.body, times * for_loop.trips().upper_bound(), visit),
            Stmt::Lanes(lane, body) => visit_computing(body, times * (lane.range.hi + 1 - lane.range.lo), visit),
            Stmt::If(_, body) => visit_computing(body, times, visit),
            Stmt::Assign(assign) if matches!(assign.purpose, Purpose::Compute | Purpose::Step) => visit(times),
            _ => {}
        }
    }
}

#[test]
fn a_stencils_interior_has_no_clamp_or_guard() {
    let edges = [
        "X[clamp(a, 0, 39), clamp(b, 0, 199)]",
        "X[a % 40, b % 200]",
        "X[a, b] if 0 <= a < 40 and 0 <= b < 200 else 0",
    ];
    let values =
        ["at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1)", "sum[r < 3, s < 3](at(y + r - 1, x + s - 1))"];
    let blocks = [
        "",
        "schedule Y {}",
        "schedule Y { vectorize(x, 4) }",
        "schedule Y { tile(y, x, a, b, c, d, 3, 7, tail=\"mask\"); vectorize(d) }",
    ];
    for edge in edges {
        for value in values {
            for block in blocks {
                let source = format!(
                    "input X: f32[40, 200]\ndef at(a, b) = {edge}\noutput Y[y < 40, x < 200] = {value}\n{block}\n"
                );
                assert!(clean_share(&source) > 0.75, "{}\n{source}", clean_share(&source));
            }
        }
    }
}

#[test]
fn a_scatter_and_a_scan_take_one_step_for_each_element() {
    for definition in [
        "Y[b < 300] = sum[j](X[j], where=K[j] == b)",
        "Y[a < 30, b < 30] = max[j](X[j], where=K[j] == a and j % 7 == b and X[j] > 0)",
        "Y[i < 500] = mean[j](X[j], where=j <= i)",
        "Y[i < 500] = argmin[j](X[j], where=j >= i)",
        "Y = cumsum(X, 0)",
    ] {
        let (nest, mut steps) = (finalized(&format!("input X: f32[500]\ninput K: i32[500]\noutput {definition}\n")), 0);
        visit_computing(&nest.run, 1, &mut |times| steps += times);
        assert_eq!(steps, 500, "{definition}");
    }
}

#[test]
fn a_fault_counts_only_where_its_value_is_used() {
    for block in ["", "vectorize(i)", "split(i, io, ii, 4, tail=\"mask\"); vectorize(io)", "parallel(i)"] {
        let outcome = |value: &str| {
            let source = format!(
                "input D: i32[7] ~ [3, 0, 9, 1, -1, 2, 2]\nZ = zeros([7])\noutput Y[i] = {value}\nschedule Y {{ {block} }}\n"
            );
            let (graph, inputs) = (graph(&source), samples(&source));
            let kernel = compile(&graph, &nestling::internals::Options { threads: 2, ..OPTIONS }).unwrap();
            runner::run(&kernel.module, &graph.tensors, &[(inputs[0].0, &inputs[0].1)])
                .map(|_| ())
                .map_err(|error| error.kind)
        };
        assert_eq!(outcome("12 // D[i] if D[i] != 0 else D[D[i]]"), Ok(()));
        assert_eq!(outcome("D[i] + 12 // (7 - i)"), Ok(()));
        assert_eq!(outcome("0 <= D[i] < 7 and D[D[i]] > 0"), Ok(()));
        assert_eq!(outcome("D[i] < 7 and D[D[i]] > 0"), Err(Kind::Runtime));
        assert_eq!(outcome("Z[D[i]]"), Err(Kind::Runtime));
        assert_eq!(outcome("12 // D[i] if D[i] < 3 else 0"), Err(Kind::Runtime));
    }
}

#[test]
fn a_cache_outside_the_reduction_leaves_it_its_init() {
    assert_agrees("input X: f32[3, 5]\noutput Y[i] = sum[k](X[i, k])\nschedule Y { cache_write(Yl) }\n", &OPTIONS);
}

#[test]
fn an_empty_reduction_still_gives_its_init() {
    for block in ["fuse(k, l, f)", "parallel(l)", "vectorize(l)", "rfactor(l, P)"] {
        assert_agrees(
            &format!("input X: f32[7]\noutput Y = prod[k, l < 0](X[k])\nschedule Y {{ {block} }}\n"),
            &OPTIONS,
        );
    }
}

#[test]
fn a_read_that_inlining_folds_away_may_still_be_cached_or_placed() {
    let stages = "input X: f32[7]\nP = X + 1\nnever = full([7], false)\noutput Y[i] = P[i] if never[i] else 2\n";
    for block in ["schedule Y { cache_read(P, Pp) }", "schedule P { compute_at(Y, i) }"] {
        assert_agrees(&format!("{stages}{block}"), &OPTIONS);
    }
}

#[test]
fn a_cache_of_a_scan_ends_where_its_result_does() {
    let stages =
        "input X: f32[9]\nS[i < 3] = sum[k](X[k], where=k >= i)\noutput Y[u < 2, i < 6] = S[i] if i < 3 else 2\n";
    assert_agrees(
        &format!("{stages}schedule S {{ scan(i); compute_at(Y, u) }}\nschedule Y {{ cache_read(S, Sp, at=u) }}"),
        &OPTIONS,
    );
}

#[test]
fn a_pass_with_a_math_function_reads_the_next_row_ahead() {
    let read_ahead = |nest: Nest| -> Vec<String> {
        nest.buffers.iter().filter_map(|buffer| Some(buffer.name.strip_suffix(".ahead")?.to_owned())).collect()
    };
    let unchecked =
        |source: &str| compile(&graph(source), &OPTIONS).unwrap().nest.finalized(false, &mut |_, _| {}).unwrap();
    let softmax = "input X: f32[1024, 1024]\noutput Y = softmax(X)";
    assert_eq!(read_ahead(unchecked(softmax)), ["X", "Y"]);
    assert!(read_ahead(unchecked(&softmax.replace("[1024,", "[16,"))).is_empty());
    assert!(
        read_ahead(unchecked("input X: f32[1024, 1024]\noutput Y = X - mean(X, axis=1, keepdims=true)")).is_empty()
    );
}

#[test]
fn a_statement_too_large_for_one_function_is_worked_out_in_pieces() {
    let chain = |term: &dyn Fn(usize) -> String| (0..400).map(|k| term(k) + " + ").collect::<String>() + "0";
    let reads = chain(&|k| format!("(X[(ids[i] + {k}) % 7] if ids[i] != {} else f32(H[i] * {k} + H[i]))", k % 10));
    let products = chain(&|k| format!("(U[r] ^ {})", k % 256));
    let source = format!(
        "input X: f32[7]\ninput H: f16[128]\ninput ids: i64[128]\ninput U: u8[128]
         output Y[i] = {reads}
         output S = sum[r](i32(u8({products})) * U[r])
         schedule Y {{ split(i, io, ii, 64); vectorize(ii); parallel(io) }}
         schedule S {{ vectorize(r, 64) }}"
    );
    let options = nestling::internals::Options { threads: 2, ..OPTIONS };
    assert_agrees(&source, &options);
    let module = compile(&graph(&source), &options).unwrap().module;
    let largest = wasmparser::Parser::new(0).parse_all(&module.bytes).filter_map(|payload| match payload.unwrap() {
        wasmparser::Payload::CodeSectionEntry(body) => Some(body.range().end - body.range().start),
        _ => None,
    });
    assert!(largest.max().unwrap() < module.bytes.len() as u64 / 2);
}

#[test]
fn a_short_reduction_is_inlined_step_by_step() {
    for value in [
        "sum[c]((P[i, c] - P[j, c]) ** 2)",
        "f32(argmax[c](P[i, c] * P[j, c], where=c != j))",
        "mean[r < 2, c](P[i + r - 1, c] * P[j, c], where=i + r > 0)",
        "max[c](P[j - 1, c] + P[i, c]) if j > 0 else i",
        "sum[c < 0](P[i, c] * P[j, c]) + j",
    ] {
        let source = format!(
            "input P: f32[9, 3]\nD[i < 9, j < 9] = {value}\noutput Y[i] = sum[j](D[i, j] * P[j, 0])
schedule D {{ inline() }}\nschedule Y {{ vectorize(i, 4) }}"
        );
        assert!(!finalized(&source).to_string().contains("buffer D"), "{source}");
    }
    for (steps, block, why) in [(9, "inline()", "more than 8 steps"), (8, "scan(i); inline()", "with a scan")] {
        let source = format!(
            "input X: f32[{steps}]\nS[i < {steps}] = sum[j](X[j], where=j <= i)\noutput Y = S * 2\nschedule S {{ {block} }}"
        );
        assert!(compile(&graph(&source), &OPTIONS).unwrap_err().message.contains(why));
    }
}

/// Whether the pass `skew` changes a program, whose result it must not change.
fn is_skewed(rows: i64, body: &str) -> bool {
    let source = format!(
        "input X: i32[{rows} + 2, 90]\nvar D = X\nvar R = X[0]\nvar total = i32(0)
for i < {rows} {{ for j < 41 {{ {body} }} }}\noutput Y = D + R + total\n"
    );
    assert_agrees(&source, &OPTIONS);
    let scheduled = compile(&graph(&source), &OPTIONS).unwrap().nest;
    let mut skewed = String::new();
    let mut after_pass = |name: &str, nest: &Nest| skewed.extend((name == "skew").then(|| nest.to_string()));
    scheduled.finalized(false, &mut after_pass).unwrap();
    skewed.contains("for row in")
}

#[test]
fn rows_of_a_recurrence_run_side_by_side() {
    for body in [
        "D[i + 1, j + 1] := D[i, j] * 3 + D[i, j + 1] * 5 + D[i + 1, j] * 7",
        "D[i + 1, j + 1] := i32(sum[r < 3, s < 3](D[i + r, j + s])) // 7",
        // As in error diffusion, which stores ahead of itself.
        "e = D[i, j + 1] % 11; D[i, j + 2] := D[i, j + 2] + e; D[i + 1, j] := D[i + 1, j] * 3 + e",
        "R[j + 1] := R[j] * 3 + R[j + 5] + X[i, j]",
        "R[50 - j] := R[51 - j] * 3 + R[47 - j] + i",
        "R[2 * j + 2] := R[2 * j] * 3 + R[2 * j + 6] + i",
        "D[i + 1, j] := D[i + 1, j - 1] * 3 + D[i, j + 3] if j > 0 and X[i, j] % 3 != 0",
    ] {
        assert!([4, 11].iter().all(|&rows| is_skewed(rows, body)), "{body}");
    }
}

#[test]
fn rows_keep_their_order_where_a_lag_would_not_do() {
    for body in [
        "D[i + 1, j + 1] := D[i + 1, j] * 3 + D[i, 41]",
        "D[i + 1, j + 1] := D[i + 1, j] * 3 + D[i, 41 - j]",
        "D[i + 1, j + 1] := D[i + 1, j] * 3 + D[i, j + 40]",
        "D[i + 1, j + 1] := D[i + 1, j] * 3 + total; total := total * 5 + D[i, j]",
        "D[i + 1, j + 1] := 1000 // (D[i + 1, j] | 1)",
    ] {
        assert!(!is_skewed(9, body), "{body}");
    }
}
