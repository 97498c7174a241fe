//! The views of programs with variables and loops.

use fastrand::Rng;
use nestling::internals::diagnostic::Kind;
use nestling::internals::inspect::{FollowedElement, sections, trace};

use super::Case;
use super::trace::assert_ends_in_the_kernels_outputs;
use crate::schedule::loop_programs;
use crate::schedule::random::seeds;

#[test]
fn a_trace_shows_swaps_and_counts_no_pass_as_recomputation() {
    let source = "input X: f32[130]\nvar U = X\nfor t < 3 { d = U[::-1] + t; U := d * 2 }\noutput Y = U";
    let case = Case::new(source);
    let trace = trace(&case.session, &case.samples);
    assert_ends_in_the_kernels_outputs(&trace, &case, source);
    assert_eq!(trace.events.iter().flat_map(|event| &event.swapped).count(), 3);
    assert_eq!(trace.events.last().unwrap().counts.recomputed, 0);
    assert_eq!(sections(&case.session.nest).len(), 1);
}

#[test]
fn a_reduction_is_followed_in_its_longest_pass() {
    let source = "input L: f32[6, 6]\nvar x = L[0]\nfor i < 6 { x[i] := x[i] - sum[j](L[i, j] * x[j], where=j < i) }\noutput Y = x";
    let Case { session, samples } = &Case::new(source);
    let report = FollowedElement::new(session, samples, "x.set", &[]).unwrap().summary(session, samples).unwrap();
    assert_eq!((report.pass, report.elements), (vec![("i".into(), 5)], 5));
}

#[test]
fn a_reduction_is_followed_through_another_that_is_prepared_for_all_passes() {
    let source = "fixed input W: i32[3, 4, 4] ~ uniform(1, 9)\nvar x = W[0, 0]
        for t < 3 { top = max(W[t], axis=0); x := x + i32(sum(x * top)) }\noutput Y = x";
    let Case { session, samples } = &Case::new(source);
    let stage = session.graph.stages.iter().rfind(|stage| stage.reduction.is_some()).unwrap();
    let element = FollowedElement::new(session, samples, &stage.name, &vec![0; stage.axes.len()]).unwrap();
    let result = &element.summary(session, samples).unwrap().results[0];
    assert!(session.nest.to_string().contains("kept top: i32[3, 4]"), "{}", session.nest);
    assert_eq!(result.value.0, result.plain.0);
}

#[test]
fn random_loops_are_traced_and_followed() {
    let mut followed = 0;
    for seed in seeds(0..40) {
        let source = loop_programs::program(&mut Rng::with_seed(seed)).replace("N = 1", "N = ");
        let case = Case::new(&source);
        let (session, samples) = (&case.session, &case.samples);
        let stopped = trace(session, samples).stopped;
        assert!(stopped.is_none_or(|why| !why.contains("fails")), "{source}");
        for stage in session.graph.stages.iter().filter(|stage| stage.reduction.is_some()) {
            let element = FollowedElement::new(session, samples, &stage.name, &vec![0; stage.axes.len()]);
            match element.and_then(|element| element.summary(session, samples)) {
                Err(error) => assert!(matches!(error.kind, Kind::Input | Kind::Limit), "{error:?}\n{source}"),
                Ok(report) => {
                    let result = &report.results[0];
                    assert_eq!(result.value.0, result.plain.0, "{} in\n{source}{}", stage.name, session.nest);
                    followed += 1;
                }
            }
        }
    }
    assert!(followed >= 20, "only {followed} were followed");
}
