use nestling::internals::diagnostic::Kind;
use nestling::internals::inspect::{FollowedElement, PartKind, ReductionReport, TreePart, TreeWindow};

use super::{Case, ENGINES, reductions, request, same_bits};

/// The summary of an element of `S`, and its whole tree.
fn follow(case: &Case, cell: &[i64]) -> (ReductionReport, Option<TreePart>) {
    let followed = FollowedElement::new(&case.session, &case.samples, "S", cell).unwrap();
    let report = followed.summary(&case.session, &case.samples).unwrap();
    let whole =
        |node| followed.parts(&case.session, &case.samples, TreeWindow { node, columns: 1000, head: 1000 }).unwrap();
    let tree = report.root.map(whole);
    (report, tree)
}

fn elements(part: &TreePart) -> Vec<Vec<i64>> {
    part.children.iter().flat_map(elements).chain(part.steps.iter().map(|step| step.at.clone())).collect()
}

/// `(a b)` for a merge, and the elements of a run in their order.
fn drawn(part: &TreePart) -> String {
    let children: Vec<String> = part.children.iter().map(drawn).collect();
    let steps: Vec<String> = part.steps.iter().map(|step| step.at[0].to_string()).collect();
    match part.kind {
        PartKind::Merge => format!("({})", children.join(" ")),
        PartKind::Run => [children, steps].concat().join("+"),
        PartKind::Collapsed => format!("<{}>", part.elements),
    }
}

/// A sum in `f32`, grouped as the tree says.
fn summed(part: &TreePart) -> f32 {
    let joined = part.children.iter().map(summed).fold(0.0, |sum, child| sum + child);
    part.steps.iter().fold(joined, |sum, step| sum + step.values[0].0.as_f64() as f32)
}

#[test]
fn every_element_follows_to_the_kernels_bits_and_takes_each_value_once() {
    for (number, source) in reductions().iter().enumerate() {
        let case = Case::on(&request(source), ENGINES[number % 2]);
        let (id, wanted) = case.kernel_outputs().remove(0);
        let shape = &case.session.graph.tensors[id.0].shape;
        for (position, &wanted) in wanted.iter().enumerate() {
            let shape = nestling::internals::ir::values_of(shape);
            let stride = |axis: usize| shape[axis + 1..].iter().product::<i64>();
            let cell: Vec<i64> = (0..shape.len()).map(|axis| position as i64 / stride(axis) % shape[axis]).collect();
            let (report, tree) = follow(&case, &cell);
            let result = &report.results[0];
            assert!(same_bits(result.value.0, wanted), "{cell:?}: {:?}, not {wanted:?}, in\n{source}", result.value);
            let (wide, value) = (result.wide.0.as_f64(), wanted.as_f64());
            assert!(
                (wide - value).abs() <= 2e-3 * wide.abs().max(1.0),
                "{cell:?}: {wide} in f64, {value} in\n{source}"
            );
            assert!(report.counterexample.is_none(), "{source}");

            let mut taken = tree.as_ref().map(elements).unwrap_or_default();
            taken.sort();
            taken.dedup();
            assert_eq!(taken.len(), report.elements as usize, "{source}");
            assert!(report.elements == report.candidates || source.contains("where="), "{source}");
        }
    }
}

#[test]
fn adding_up_the_tree_gives_its_root_and_the_kernels_result() {
    let schedules =
        ["", "schedule S { vectorize(k, 8) }", "schedule S { split(k, ko, ki, 100); parallel(ko); vectorize(ki, 4) }"];
    for schedule in schedules {
        let case =
            Case::new(&format!("input X: f32[6, 777] ~ uniform(0, 100)\noutput S[r] = sum[k](X[r, k])\n{schedule}"));
        let mut is_telling = false;
        for (row, kernel) in (0..).zip(case.kernel_outputs().remove(0).1) {
            let (report, tree) = follow(&case, &[row]);
            let tree = tree.unwrap();
            assert_eq!((tree.state[0].0, f64::from(summed(&tree))), (kernel, kernel.as_f64()), "{schedule}");
            is_telling |= report.results[0].plain.0 != kernel;
        }
        assert!(is_telling, "this data should tell groupings apart: {schedule}");
    }
}

#[test]
fn the_tree_has_the_schedules_shape() {
    let shape = |schedule: &str| {
        let case = Case::new(&format!("input X: f32[8]\noutput S = sum[k](X[k])\nschedule S {{ {schedule} }}"));
        drawn(&follow(&case, &[]).1.unwrap())
    };
    assert_eq!(shape(""), "0+1+2+3+4+5+6+7");
    assert_eq!(shape("vectorize(k, 4)"), "((0+4 2+6) (1+5 3+7))");
    assert_eq!(shape("split(k, ko, ki, 3); parallel(ko)"), "((0+1+2 3+4+5) 6+7)");
    assert_eq!(shape("split(k, ko, ki, 3); rfactor(ki, P)"), "((0+3+6 1+4+7) 2+5)");
}

#[test]
fn one_element_of_a_large_product_is_followed_without_the_rest() {
    let case = Case::new(
        "input A: f32[600, 300]\ninput B: f32[300, 200]\noutput S[i, j] = sum[k](A[i, k] * B[k, j])
         schedule S { tile(i, j, io, jo, ii, ji, 4, 8); reorder(jo, io, k, ii, ji); cache_write(Sl, at=io); cache_read(B, Bp, at=jo) }",
    );
    let (report, _) = follow(&case, &[417, 133]);
    let element =
        |input: usize, at: usize| f32::from_le_bytes(case.samples[input].1[4 * at..][..4].try_into().unwrap());
    let wanted = (0..300).fold(0.0, |sum, k| sum + element(0, 417 * 300 + k) * element(1, k * 200 + 133));
    assert_eq!(report.results[0].value.0.as_f64(), f64::from(wanted));
}

#[test]
fn long_runs_and_wide_trees_are_collapsed() {
    let case = Case::new("input X: f32[1600]\noutput S = sum[k](X[k])\nschedule S { vectorize(k, 16) }");
    let followed = FollowedElement::new(&case.session, &case.samples, "S", &[]).unwrap();
    let node = followed.summary(&case.session, &case.samples).unwrap().root.unwrap();
    let tree = followed.parts(&case.session, &case.samples, TreeWindow { node, columns: 5, head: 1 }).unwrap();
    assert_eq!(drawn(&tree), "((((0+1584 8+1592) <200>) <400>) <800>)");
}

#[test]
fn a_mask_leaves_values_out_of_the_tree_and_the_marked_cells() {
    let case = Case::new(
        "input X: f32[6] ~ [1, -2, 3, -4, 5, -6]\noutput S = sum[k](X[k], where=X[k] > 0)\nschedule S { vectorize(k, 2) }",
    );
    let (report, tree) = follow(&case, &[]);
    assert_eq!((report.elements, report.candidates, drawn(&tree.unwrap())), (3, 6, "0+2+4".into()));
    assert_eq!(report.operands[0].marks, [-1, -2, -1, -2, -1, -2]);
}

#[test]
fn the_rounding_error_is_found_where_it_happens() {
    let case = Case::new("input X: f32[3] ~ [16777216, 1, 2]\noutput S = sum[k](X[k])\nschedule S {}");
    let (report, _) = follow(&case, &[]);
    let (result, worst) = (&report.results[0], report.worst.unwrap());
    assert_eq!((result.value.0.as_f64(), result.wide.0.as_f64()), (16777218.0, 16777219.0));
    assert_eq!((&*worst.label, worst.exact, worst.rounded), ("the step at k = 1", 16777217.0, 16777216.0));
}

#[test]
fn argmax_lists_its_ties() {
    let case = Case::new(
        "input X: f32[7] ~ [1, 5, 2, 5, 0, 5, 3]\noutput S = argmax[k](X[k])\nschedule S { vectorize(k, 4) }",
    );
    let (report, _) = follow(&case, &[]);
    let ties = report.ties.unwrap();
    assert_eq!((ties.value.0.as_f64(), ties.positions, report.results[0].value.0.as_i64()), (5.0, vec![1, 3, 5], 1));
}

#[test]
fn a_merge_that_disagrees_with_its_step_gets_a_counterexample() {
    let found = |init: &str, step: &str, merge: &str| {
        // The compiler would refuse these itself, but it cannot check a reducer that reads data.
        let reducer = format!("reducer r(x) {{ init s = {init} + 0 * X[0]; step s = {step}; merge s = {merge} }}");
        let case = Case::new(&format!("input X: f32[4] ~ [3, 5, 2, 7]\n{reducer}\noutput S = r[k](X[k])"));
        follow(&case, &[])
            .0
            .counterexample
            .map(|found| (found.sequential[0].0.as_f64(), found.merged[0].0.as_f64(), found.is_swapped))
    };
    assert_eq!(found("0.0", "s + x", "s + other.s"), None);
    assert_eq!(found("0.0", "s + x", "s - other.s"), Some((8.0, -2.0, false)));
    assert_eq!(found("1.0", "s + x", "s + other.s"), Some((9.0, 10.0, false)), "init is not neutral");
    assert_eq!(found("0.0", "x", "other.s"), Some((5.0, 3.0, true)), "the order matters");
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let case = Case::new("output S[i < 2] = sum[k < 100000000](f32(k + i))");
    let refusal = |cell: &[i64]| FollowedElement::new(&case.session, &[], "S", cell).err().unwrap().kind;
    assert_eq!((refusal(&[0]), refusal(&[2]), refusal(&[])), (Kind::Limit, Kind::Input, Kind::Input));
}

#[test]
fn plain_loops_give_the_plain_result_with_fused_multiply_adds_too() {
    let source = "input A: f32[9, 200]\ninput B: f32[200]\nT = tanh(A) * 0.3 + 0.1
        output S[r] = sum[k](T[r, k] * B[k]) * 0.7 + A[r, 0]\nschedule S {}\nschedule T { inline() }";
    let results = ENGINES.map(|engine| {
        let case = Case::on(&request(source), engine);
        let results = (0..9).map(|row| follow(&case, &[row]).0.results.remove(0));
        results.inspect(|result| assert_eq!(result.value, result.plain)).map(|result| result.value).collect::<Vec<_>>()
    });
    assert_ne!(results[0], results[1], "this data should tell the engines apart");
}

fn run_labels(part: &TreePart) -> Vec<String> {
    let label = (part.kind == PartKind::Run && part.children.is_empty()).then(|| part.label.clone());
    part.children.iter().flat_map(run_labels).chain(label).collect()
}

#[test]
fn every_run_has_a_label_of_its_own() {
    let labels = |length: i64, schedule: &str| {
        let case = Case::new(&format!("input X: f32[{length}]\noutput S = sum[k](X[k])\n{schedule}"));
        run_labels(&follow(&case, &[]).1.unwrap())
    };
    let split = "schedule S { split(k, ko, ki, 4); parallel(ko) }";
    assert_eq!(labels(10, split), ["block 0", "block 1", "block 2"]);
    let with_lanes = labels(5, "schedule S { split(k, ko, ki, 2); parallel(ko); vectorize(ki) }");
    assert_eq!(with_lanes.last().unwrap(), "block 2, lane 0");
    for schedule in [
        split,
        "",
        "schedule S { parallel(k) }",
        "schedule S { split(k, ko, ki, 8); parallel(ko); vectorize(ki, 4) }",
        "schedule S { split(k, ko, ki, 8); parallel(ki) }",
        "schedule S { split(k, ko, ki, 8); rfactor(ko, P) }\nschedule P { parallel(ko) }",
        "schedule S { split(k, ko, ki, 8); rfactor(ko, P) }\nschedule P { vectorize(ki, 4) }",
        "schedule S { split(k, ko, ki, 8); rfactor(ki, P) }\nschedule P { vectorize(ki, 4) }",
        "schedule S { split(k, ko, ki, 8); cache_write(L, at=ko); parallel(ko) }",
    ] {
        for length in [10, 37, if schedule.is_empty() { 9001 } else { 99 }] {
            let mut labels = labels(length, schedule);
            labels.sort();
            assert!(labels.windows(2).all(|pair| pair[0] != pair[1]), "{length} under {schedule}: {labels:?}");
        }
    }
}

#[test]
fn an_element_on_which_the_kernel_fails_has_no_tree() {
    let case = Case::new(
        "input ids: i32[2, 2] ~ [[0, 1], [2, 7]]\ninput T: f32[3]\noutput S[r] = sum[k](T[ids[r, k]])\nschedule S {}",
    );
    let followed = FollowedElement::new(&case.session, &case.samples, "S", &[1]).unwrap();
    let fault = followed.summary(&case.session, &case.samples).err().unwrap();
    assert!(fault.kind == Kind::Runtime && fault.message.contains("subscript 7"), "{}", fault.message);
    assert_eq!(follow(&case, &[0]).0.elements, 2);
}

#[test]
fn what_follows_the_reduction_is_given_with_its_operands() {
    let finish = |definition: &str| {
        let case = Case::new(&format!("input X: f32[2, 4] ~ [1, 2, 3, 4]\ninput b: f32[2] ~ [5, 6]\n{definition}"));
        let mut report = follow(&case, &[1]).0;
        assert_eq!(report.state[0].0.as_f64(), 10.0);
        let finish = report.results.remove(0).finish?;
        let reads = finish.reads.iter().map(|read| format!("; {}{:?} = {}", read.name, read.cell, read.value));
        Some(finish.formula.clone() + &reads.collect::<String>())
    };
    assert_eq!(finish("output S[r] = sum[k](X[r, k])"), None);
    assert_eq!(finish("output S[r] = 1 / sum[k](X[r, k])").unwrap(), "1 / {0}");
    assert_eq!(finish("output S[r] = mean[k](X[r, k]) + b[r]").unwrap(), "{0} / 4 + b[r]; b[1] = 6.0");
}
