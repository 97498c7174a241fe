//! The stages that a program becomes: their names, loops, checks and the boundaries of a `cat`.

use nestling::internals::ir::{Axis, DType, Graph, Meaning, Node, Scalar};

const INPUTS: &str = "input A: f32[2, 3]\ninput B: f32[3, 4]\ninput v: f32[3]\ninput ids: i32[3]\n";

fn check(definitions: &str) -> Graph {
    let source = format!("{INPUTS}{definitions}");
    super::check(&source).unwrap_or_else(|error| panic!("{}", error.render(&source)))
}

/// Each stage as `name(loops; reducer loops)`, with `if` for a guard.
fn stages(definitions: &str) -> String {
    let graph = check(definitions);
    let loops = |axes: &[Axis]| axes.iter().map(|axis| graph.exprs.var_name(axis.var)).collect::<Vec<_>>().join(" ");
    let stages = graph.stages.iter().map(|stage| {
        let reduction = stage.reduction.as_ref().map(|reduction| {
            format!("; {} {}{}", reduction.reducer, loops(&reduction.axes), reduction.guard.map_or("", |_| " if"))
        });
        format!("{}({}{})", stage.name, loops(&stage.axes), reduction.unwrap_or_default())
    });
    stages.collect::<Vec<_>>().join(" ")
}

fn run_time_checks(definitions: &str) -> usize {
    let graph = check(definitions);
    let mut roots = Vec::new();
    for stage in &graph.stages {
        roots.extend(stage.results.iter().map(|(_, result)| *result));
        roots.extend(stage.reduction.iter().flat_map(|reduction| reduction.step.iter().chain(&reduction.mask)));
    }
    graph.exprs.reachable(&roots).into_iter().filter(|&id| matches!(graph.exprs.node(id), Node::Checked(..))).count()
}

#[test]
fn a_single_reduction_is_fused_into_its_consumer() {
    assert_eq!(stages("output Y[i, j] = relu(sum[k](A[i, k] * B[k, j]) + 1)"), "Y(i j; sum k)");
    assert_eq!(stages("output Y = relu(A @ B + 1).T"), "Y(i0 i1; sum r0)");
    assert_eq!(stages("output Y = 1 / max(A, axis=0, keepdims=true)"), "Y(i0 i1; max r0)");
    assert_eq!(stages("output Y[i] = sum[k](A[i, k]) if i > 0 else 0"), "Y(i; sum k if)");
    assert_eq!(stages("output Y[i] = relu(sum[k](A[i, k]))"), "Y(i; sum k)");
    assert_eq!(stages("output Y = cumsum(A, 1)"), "Y(i0 i1; sum r0)");
    assert_eq!(stages("def row(r) = sum[k](A[r, k])\noutput Y[k] = row(k)"), "Y(k; sum k_2)");
    assert_eq!(stages("reducer r(x) { init a = 0, b = 0; step a = x }\noutput P, Q = r(A, axis=1)"), "P(i0; r r0)");
}

#[test]
fn a_broadcast_reduction_is_split_off_unless_its_block_wants_it() {
    let centred = "output Y[i, j] = A[i, j] - mean[k](A[i, k])\n";
    assert_eq!(stages(centred), "Y.1(i; mean k) Y(i j)");
    assert_eq!(stages(&format!("{centred}schedule Y {{ vectorize(j) }}")), "Y.1(i; mean k) Y(i j)");
    assert_eq!(stages(&format!("{centred}schedule Y {{ unroll(k) }}")), "Y(i j; mean k)");
    assert_eq!(stages(&format!("{centred}schedule Y {{ compute_at(Z, k) }}")), "Y.1(i; mean k) Y(i j)");
}

#[test]
fn several_reductions_are_numbered_in_source_order() {
    assert_eq!(stages("output Y[i] = max[j](A[i, j]) - sum[k](v[k])"), "Y.1(i; max j) Y.2(; sum k) Y(i)");
    assert_eq!(stages("output Y[i] = sum[k](A[i, k]) - max[k](A[i, k])"), "Y.1(i; sum k) Y.2(i; max k) Y(i)");
    assert_eq!(stages("output Y = sum[i](max[j](A[i, j]))"), "Y.2(i; max j) Y.1(; sum i) Y()");
    assert_eq!(stages("output Y = min(v) if any(v) else 0"), "Y.2(; any r0) Y.1(; min r0 if) Y()");
    assert_eq!(stages("output Y = relu(A @ B) @ B.T"), "Y.1(i0 i1; sum r0) Y.2(i0 i1; sum r0) Y(i0 i1)");
}

#[test]
fn locals_and_built_ins_have_their_documented_names() {
    let def = "def f(x) { k = 2; t = x * k; result t * t }\n";
    assert_eq!(stages(&format!("{def}output Y = f(f(A))")), "Y.t(i0 i1) Y.t.2(i0 i1) Y(i0 i1)");
    assert_eq!(stages(&format!("{def}output Y[i, j] = f(v[j]) + A[i, j]")), "Y.t(j) Y(i j)");
    assert_eq!(stages(&format!("{def}output Y = sum[k](f(v[k]))")), "Y(; sum k)");
    assert_eq!(stages(&format!("{def}output Y = sum[k](f(v[k]))\nschedule Y.t {{}}")), "Y.t(k) Y(; sum k)");
    assert_eq!(
        stages("output Y = softmax(A * 2)"),
        "Y.operand(i0 i1) Y.max(i0 i1; max r0) Y.exp(i0 i1) Y.sum(i0 i1; sum r0) Y(i0 i1)"
    );
    assert_eq!(stages("output Y = relu(A.T * v[:, None])"), "Y(i0 i1)");
    assert_eq!(stages("output Y = log_softmax(v)"), "Y.max(i0; max r0) Y.sum(i0; sum r0) Y(i0)");
    assert_eq!(stages("output Y = exp(A) @ B[::-1]"), "Y.lhs(i0 i1) Y(i0 i1; sum r0)");
    assert_eq!(stages("scale = 1 / sqrt(2)\nT = A.T\noutput p, q = chunk(T * scale, 2)"), "T(i0 i1) p(i0 i1) q(i0 i1)");
}

#[test]
fn conditions_prove_reads() {
    assert_eq!(run_time_checks("output Y[i] = v[i] + (v[i - 1] if i != 0 else 0) + v[(i + 1) % 3] + v[i >> 1]"), 0);
    assert_eq!(run_time_checks("output Y[i] = v[i] + (0 if i < 1 or i > 1 else v[2 * i] + v[i - 1])"), 0);
    assert_eq!(run_time_checks("output Y[i < 3] = sum[k](v[k] * v[i + k - 1], where=0 <= i + k - 1 < 3)"), 0);
    assert_eq!(run_time_checks("output Y[i] = v[clamp(ids[i], 0, 2)] + v[ids[i] % 3]"), 0);
    assert_eq!(run_time_checks("output Y[i] = v[ids[i]] + (v[i + 1] if ids[i] > 0 else 0)"), 2);
}

#[test]
fn a_condition_in_the_consumer_proves_a_read_in_the_producer() {
    let shifted = "output Y[i < 3] = sum[k](A[i - 1, k]) if i > 0 else 0";
    assert_eq!((stages(shifted).as_str(), run_time_checks(shifted)), ("Y(i; sum k if)", 0));
}

#[test]
fn cat_marks_its_seams() {
    let graph = check("output Y = 2 * cat([A, B[:2], A[:, :1]], 1)[:, ::-1]");
    assert_eq!(
        graph.stages[0].axes.iter().map(|axis| &axis.cat_boundaries[..]).collect::<Vec<_>>(),
        [&[][..], &[1, 5]]
    );
}

#[test]
fn blocks_keep_every_reading_of_an_argument() {
    let graph = check("size T = 4\noutput Y = v\nschedule Y.t.2 { f(Y.1, T, T * 2, A.shape[1], tail=\"mask\") }");
    let block = &graph.blocks[0];
    let readings = block.calls[0]
        .arguments
        .iter()
        .map(|argument| (argument.name.as_deref(), argument.number, argument.string.as_deref()));
    let expected = [
        (Some("Y.1"), None, None),
        (Some("T"), Some(4), None),
        (None, Some(8), None),
        (None, Some(3), None),
        (None, None, Some("mask")),
    ];
    assert_eq!((block.stage.text.as_str(), readings.collect::<Vec<_>>()), ("Y.t.2", expected.to_vec()));
}

#[test]
fn mentions_say_what_each_name_is() {
    let source = "size N = 3\ninput X: u8[N]\noutput Y[i] = X[i]";
    let graph = super::check(source).unwrap();
    let meaning = |at: Option<usize>| {
        &graph.mentions.iter().find(|mention| Some(mention.span.start as usize) == at).unwrap().meaning
    };
    assert_eq!(meaning(source.rfind('N')), &Meaning::Number(Scalar::int(DType::I64, 3)));
    assert_eq!(meaning(source.find('Y')), &Meaning::Tensor { dtype: DType::U8, shape: vec![3.into()], is_weak: false });
    let Meaning::Index { extent, source: from } = meaning(source.find("i] =")) else { panic!("not an index") };
    assert_eq!((extent.value(), &source[from.start as usize..from.end as usize]), (3, "X[i]"));
}
