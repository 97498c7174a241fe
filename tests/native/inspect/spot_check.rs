use fastrand::Rng;
use nestling::internals::inspect::{SpotCheck, spot_values};
use nestling::internals::interpret;

use super::{Case, reductions};
use crate::schedule::random::{scheduled_program, seeds};

fn values(case: &Case, output: &str, positions: &[u32], work: [i64; 2], perturbation: i32) -> Vec<u8> {
    let check = SpotCheck { output: output.into(), positions: positions.into(), work, perturbation };
    spot_values(case.session.graph.clone(), &case.samples, &check).unwrap()
}

/// Elements that are computed separately, last first, have the same bits as when the whole output is computed.
fn assert_sampled_elements_are_the_interpreters(case: &Case, source: &str) {
    let graph = &case.session.graph;
    let inputs: Vec<_> = case.samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    for (id, whole) in interpret::run(graph, &inputs).unwrap() {
        let tensor = &graph.tensors[id.0];
        let positions: Vec<u32> = (0..tensor.elements() as u32).rev().step_by(3).take(8).collect();
        let width = tensor.dtype.bytes();
        let wanted: Vec<u8> =
            positions.iter().flat_map(|&at| &whole[at as usize * width..][..width]).copied().collect();
        assert_eq!(values(case, &tensor.name, &positions, [i64::MAX; 2], 0), wanted, "{source}");
    }
}

#[test]
fn sampled_elements_of_reductions_are_the_interpreters() {
    for source in reductions().iter().filter(|source| !source.contains("schedule")) {
        // Whole, a scan may be reduced from its far end, so only integers come out the same.
        let source = source.replace("f32[13]", "i32[13]");
        assert_sampled_elements_are_the_interpreters(&Case::new(&source), &source);
    }
}

#[test]
fn sampled_elements_of_random_programs_are_the_interpreters() {
    for seed in seeds(0..20) {
        let source = scheduled_program(&mut Rng::with_seed(seed), |source| source);
        assert_sampled_elements_are_the_interpreters(&Case::new(&source), &source);
    }
}

#[test]
fn an_element_that_adds_is_added_to_once() {
    let source = "output S[i < 9] += i\noutput T[i < 9] = S[i] + S[0]";
    assert_sampled_elements_are_the_interpreters(&Case::new(source), source);
}

#[test]
fn the_work_bounds_how_many_are_given_and_a_shared_sum_counts_once() {
    let product = Case::new("input A: i32[50, 50]\noutput C = A @ A");
    assert_eq!(values(&product, "C", &[0, 1, 2, 3], [50, 150], 0).len(), 3 * 4);
    assert_eq!(values(&product, "C", &[0, 1, 2, 3], [49, 150], 0).len(), 0);
    let shared = Case::new("input X: f32[1000]\ntotal = sum(X)\noutput Y = total - X");
    assert_eq!(values(&shared, "Y", &[0, 1, 2, 3], [1001, 1004], 0).len(), 4 * 4);
}

#[test]
fn a_perturbation_moves_only_what_lies_on_the_edge_of_rounding() {
    let inputs = "input X: f32[4] ~ [2.9999, 3.0001, 3.25, 7.4999]";
    for (formula, below, above) in [
        ("u8(X)", [2, 2, 3, 7], [3, 3, 3, 7]),
        ("u8(floor(X))", [2, 2, 3, 7], [3, 3, 3, 7]),
        ("u8(minimum(round(X), 200))", [3, 3, 3, 7], [3, 3, 3, 8]),
    ] {
        let case = Case::new(&format!("{inputs}\noutput Y = {formula}"));
        assert_eq!(
            [-200, 200].map(|perturbation| values(&case, "Y", &[0, 1, 2, 3], [99; 2], perturbation)),
            [below, above],
            "{formula}"
        );
    }
}
