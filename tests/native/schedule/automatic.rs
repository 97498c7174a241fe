//! What the automatic schedule promises.

use nestling::internals::Machine;
use nestling::internals::auto;
use nestling::internals::diagnostic::{Diagnostic, Kind, Span};
use nestling::internals::ir::Scalar;
use nestling::internals::nest::Stmt;
use nestling::internals::schedule::Schedule;
use nestling::internals::{Options, compile, propose, unscheduled};

use super::{OPTIONS, assert_agrees, graph, run, samples};

/// Large enough for tiles, packing, strips and blocks, at sizes that leave every kind of tail.
const PROGRAMS: &[&str] = &[
    "input A: f32[37, 29]\ninput B: f32[29, 141]\noutput C = A @ B",
    "input A: f32[13, 2300]\nfixed input B: f32[11, 2300]\noutput C += A @ B.T",
    "input A: f32[3, 14, 9]\ninput B: f32[9, 21]\noutput C = relu(A @ B) @ B.T",
    "input A: u8[9, 33]\ninput B: i8[33, 18]\noutput C = i32(A) @ i32(B)",
    "input X: f32[16, 128]\ninput W: f32[10, 128]\noutput Y = relu(X) @ W.T",
    "input X: f32[32, 64]\ninput W: f32[64, 3]\noutput Y = softmax(X) @ W",
    "input X: f64[21, 17]\noutput G = X @ X.T",
    "input Q: f32[2, 53, 9]\ninput K: f32[2, 53, 9]\noutput O = softmax(Q @ transpose(K, 1, 2)) @ K",
    "input X: f32[211, 13]\ninput C: f32[19, 13]\noutput Y[i] = min[q](sum[p]((X[i, p] - C[q, p]) ** 2))",
    "input X: f32[9, 15, 5]\nfixed input W: f32[3, 3, 5, 13]\ndef at(y, x, c) = X[y, x, c] if 0 <= y < 9 and 0 <= x < 15 else 0\n\
     output Y[y < 9, x < 15, f] = sum[r, s, c < 5](at(y + r - 1, x + s - 1, c) * W[r, s, c, f])",
    "input X: f32[23, 301]\nD = X - mean(X, axis=1, keepdims=true)\noutput Y = D / std(D, axis=1, keepdims=true)",
    "input X: f32[531, 45]\noutput Y = sum(X, axis=0)\noutput Z = argmax(X, axis=0)\noutput T = X.T\noutput S = sum(X)",
    "input X: f32[5, 3, 301, 3]\noutput Y = sum(X, axis=[0, 2])\noutput Z = permute(X, [3, 0, 1, 2])",
    "input X: f32[17, 9, 13, 139]\noutput Y = sum(X, axis=[0, 2])",
    "input X: f32[523, 509]\noutput Y = sum(X, axis=1)\noutput Z = argmax(X, axis=1)",
    "input X: f32[75, 31]\noutput Z = argmin(X, axis=1)",
    "input T: f32[10, 77]\ninput ids: i32[9, 67]\noutput Y = mean(embedding(T, ids), axis=1)",
    "input X: u8[27, 45, 4]\nG[y, x] = (i32(X[y, x, 0]) + X[y, x, 1] + X[y, x, 2]) // 3\n\
     output Y[y < 25, x < 43, c < 4] = u8(G[y, x] ^ G[y + 2, x + 2]) if c < 3 else 255",
];

#[test]
fn its_kernels_agree_with_the_interpreter() {
    for source in PROGRAMS {
        assert_agrees(source, &OPTIONS);
        assert_agrees(source, &Options { threads: 3, machine: Machine::portable(false), ..OPTIONS });
    }
}

#[test]
fn so_do_those_that_the_tuner_tries() {
    let mut rng = fastrand::Rng::with_seed(1);
    for source in PROGRAMS {
        let first = propose(&graph(source), &OPTIONS, &[]).unwrap();
        let schedule = propose(&graph(source), &OPTIONS, &[rng.usize(..first.alternatives.len())]).unwrap().schedule;
        assert_agrees(&format!("{source}\n{schedule}"), &OPTIONS);
    }
}

#[test]
fn every_spelling_of_a_contraction_gives_one_module() {
    let module = |definition: &str| {
        let source = format!("input A: f32[50, 60]\ninput B: f32[70, 60]\n{definition}");
        compile(&graph(&source), &OPTIONS).unwrap().module.bytes
    };
    let plain = module("output C[i, j] = sum[k](A[i, k] * B[j, k])");
    for definition in
        ["output C = A @ B.T", "output C = einsum(\"ik,jk->ij\", A, B)", "T = B.T\noutput C = matmul(A, T)"]
    {
        assert!(module(definition) == plain, "{definition}");
    }
}

#[test]
fn no_intermediate_is_stored_whole_that_some_rows_could_hold() {
    for (source, max_bytes) in [
        ("input X: f32[1024, 1024]\noutput Y = softmax(X)", 4096),
        (
            "input X: f32[1024, 768]\nD = X - mean(X, axis=1, keepdims=true)\noutput Y = D * rsqrt(mean(D * D, axis=1, keepdims=true))",
            3072,
        ),
        (
            "input Q: f32[12, 256, 64]\ninput K: f32[12, 256, 64]\noutput O = softmax(Q @ transpose(K, 1, 2)) @ Q",
            65_536,
        ),
        ("input T: f32[30000, 384]\ninput ids: i32[256, 64]\nE = embedding(T, ids)\noutput Y = mean(E, axis=1)", 1536),
        (
            "input X: f32[16384, 32]\ninput C: f32[64, 32]\noutput Y[i] = argmin[q](sum[p]((X[i, p] - C[q, p]) ** 2))",
            16_384,
        ),
    ] {
        let nest = compile(&graph(source), &OPTIONS).unwrap().nest;
        Stmt::visit_all(&nest.run, &mut |stmt| {
            if let Stmt::Alloc(buffer) = stmt {
                assert!(nest.buffers[buffer.0].bytes() <= max_bytes, "{nest}");
            }
        });
    }
}

#[test]
fn an_assignment_of_one_line_gets_no_tile_across_it_and_no_copy() {
    for (condition, lanes) in [("i + j == t", None), ("j == t", Some("i")), ("i == t", Some("j"))] {
        let source = format!(
            "input X: f32[99, 99]\nvar A = X\nfor t < 9 {{ A[i, j] := A[i, j] * 2 + X[j, i] if {condition} }}\noutput Y = A"
        );
        assert_agrees(&source, &OPTIONS);
        Stmt::visit_all(&compile(&graph(&source), &OPTIONS).unwrap().nest.run, &mut |stmt| match stmt {
            Stmt::Alloc(_) => panic!("a buffer under {condition}"),
            Stmt::Loop(inner) if &*inner.label.stage == "A.set" && inner.lanes.is_some() => {
                assert_eq!(Some(&inner.label.name[..1]), lanes, "{condition}");
            }
            _ => {}
        });
    }
}

#[test]
fn long_sums_stay_accurate_along_any_axis() {
    for sum in [
        "sum(X)",
        "sum(X, axis=0)",
        "sum(X.T, axis=1)",
        "X.T @ ones([100000, 2])",
        "cat([X, X], 1).T @ ones([100000, 8])",
    ] {
        let source = format!("input X: f32[100000, 2] ~ 0.1\noutput Y = {sum}");
        let graph = graph(&source);
        let (_, bytes) = &run(&graph, &compile(&graph, &OPTIONS).unwrap(), &samples(&source))[0];
        let expected = if sum == "sum(X)" { 20_000.0 } else { 10_000.0 };
        let got = Scalar::read(nestling::internals::ir::DType::F32, bytes, 0).as_f64();
        assert!((got / expected - 1.0).abs() < 1e-5, "{sum} is {got}");
    }
}

#[test]
fn the_longest_sum_goes_in_blocks_too() {
    let graph = graph("output Y = sum[k < 2 ** 31 - 1](f32(k % 2))");
    assert_eq!(compile(&graph, &OPTIONS).unwrap().schedule.to_string().matches("cache_write").count(), 3);
}

#[test]
fn it_never_makes_a_written_block_illegal() {
    let stages = "input X: f32[9, 20]\nP = X * 2\nQ[i] = sum[j](P[i, j])\nR[i, j] = P[i, j] + Q[i]\noutput Y[i, j] = R[i, j] * X[i, j]\n";
    for block in [
        "schedule P { compute_at(Y, i) }",
        "schedule Y { cache_read(X, Xp, at=i) }\nschedule Xp { vectorize(j) }",
        "schedule Y { cache_read(R, Rp) }",
    ] {
        assert_agrees(&format!("{stages}{block}"), &OPTIONS);
    }
}

#[test]
fn a_refused_choice_gives_way_to_the_next_best() {
    let source = "input X: f32[64, 96]\ninput W: f32[80, 96]\nH = X @ W.T\noutput Y = H * 2\noutput Z = H @ H.T";
    let without = |directive: &str, stage: Option<&str>| {
        let mut try_out = |schedule: &Schedule| {
            let is_at_fault = |block: &str| stage.is_none_or(|stage| stage == block);
            if !schedule
                .steps()
                .any(|(block, step)| is_at_fault(&block.stage) && step.directive.to_string().starts_with(directive))
            {
                return Ok(());
            }
            let mut refusal = Diagnostic::new(Kind::Schedule, Span::NONE, format!("no {directive}"));
            refusal.stage = stage.map(String::from);
            Err(refusal)
        };
        let start = unscheduled(&graph(source), &OPTIONS).unwrap();
        let proposal = auto::complete(&start, &Schedule::default(), &OPTIONS.request(Vec::new()), &mut try_out);
        let text = proposal.unwrap().schedule.to_string();
        assert!(text.contains(&format!("was dropped: no {directive}")), "{text}");
        assert_agrees(&format!("{source}\n{text}"), &OPTIONS);
        text
    };
    let unpacked = without("cache_read", Some("H"));
    assert!(!unpacked.contains("cache_read(W") && unpacked.contains("cache_read(H") && unpacked.contains("reorder"));
    assert!(!without("vectorize", None).contains("reorder"));
}

#[test]
fn a_copy_that_does_not_fit_in_memory_is_left_out() {
    let source = "input X: f32[64, 16384]\nfixed input W: f32[20000, 16384]\noutput Y = X @ W.T";
    let schedule = compile(&graph(source), &OPTIONS).unwrap().schedule.to_string();
    assert!(schedule.contains("was dropped") && !schedule.contains("cache_read"), "{schedule}");
}

#[test]
fn under_strict_it_is_the_same_for_every_count_of_threads() {
    let graph = graph("input X: f64[32, 4, 64, 12]\noutput Y = sum(exp(X), axis=[0, 2])");
    let nest = |threads| compile(&graph, &Options { threads, strict: true, ..OPTIONS }).unwrap().nest.to_string();
    assert!([2, 3, 64].into_iter().all(|threads| nest(threads) == nest(1)));
}

#[test]
fn a_scan_carries_its_state_through_places_where_its_merge_is_not_evaluated() {
    let source = "reducer total(x) {
          init n = 0, s = 0
          step n = n + 1, s = s + x
          merge n = n + other.n, s = s * n // n + other.s
          result s
        }
        input X: i32[6, 64] ~ uniform(1, 9)
        output Y[i < 6] = total[k, l](X[k, l], where=k <= i) if i > 1 else 5";
    assert_agrees(source, &OPTIONS);
    let schedule = compile(&graph(source), &OPTIONS).unwrap().schedule.to_string();
    assert!(schedule.contains("scan(i)"), "{schedule}");
    let in_lanes = format!("{source}\nschedule Y {{ scan(i); vectorize(l) }}");
    assert_eq!(compile(&graph(&in_lanes), &OPTIONS).err().map(|error| error.kind), Some(Kind::Schedule));
}
