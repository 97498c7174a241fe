//! Random programs under random schedules, traced and followed.

use fastrand::Rng;
use nestling::internals::diagnostic::Kind;
use nestling::internals::inspect::{FollowedElement, Session, trace};
use nestling::internals::ir::Node;

use super::sections::assert_sections_add_up;
use super::trace::assert_ends_in_the_kernels_outputs;
use super::{Case, ENGINES, request, same_bits};
use crate::schedule::random::{scheduled_program, seeds};

#[test]
fn a_backward_pass_is_traced_like_other_stages() {
    let source = "input X: f32[3, 4]; input W: f32[4, 4]; input label: i32[3] ~ uniform(0, 4)
        L = log_softmax(gelu(X @ W)); loss = -mean[n](L[n, label[n]]); output dW = grad(loss, W)";
    let case = Case::new(source);
    assert_ends_in_the_kernels_outputs(&trace(&case.session, &case.samples), &case, source);
    assert_sections_add_up(&case, source);
    let element = FollowedElement::new(&case.session, &case.samples, "dW", &[0, 1]).unwrap();
    let report = element.summary(&case.session, &case.samples).unwrap();
    assert!(same_bits(report.results[0].value.0, case.kernel_outputs()[0].1[1]));
}

#[test]
fn any_schedule_is_traced_and_followed_to_the_kernels_bits() {
    // Thirds and sevenths round, so any change of grouping shows.
    let inexact =
        |source: String| source.replace("% 23 % 9,", "% 23 / 7,").replace("i32( ", "( ").replace(" ) & 15)", " ) / 3)");
    let (mut traced, mut followed) = (0, 0);
    for seed in seeds(0..60) {
        let mut rng = Rng::with_seed(seed);
        let source = scheduled_program(&mut rng, inexact);
        let emitted = |session: Session| {
            nestling::internals::emit(&session.nest, &session.options, &mut |_, _| {}).map(|_| session)
        };
        let session = match Session::new(&request(&source), ENGINES[seed as usize % 2]).and_then(emitted) {
            Err(error) if error.kind == Kind::Limit => continue,
            session => session.unwrap(),
        };
        let case = Case { samples: session.inputs(&|_| None).unwrap(), session };
        if seed % 3 == 0 {
            assert_sections_add_up(&case, &source);
        }
        let trace = trace(&case.session, &case.samples);
        if trace.stopped.is_none() {
            assert_ends_in_the_kernels_outputs(&trace, &case, &source);
            traced += 1;
        }
        for (id, wanted) in case.kernel_outputs().into_iter().filter(|(_, elements)| !elements.is_empty()) {
            let graph = &case.session.graph;
            let Some(stage) = graph.stages.iter().find(|stage| stage.results[0].0 == id && stage.reduction.is_some())
            else {
                continue;
            };
            let cell: Vec<i64> = stage.axes.iter().map(|axis| rng.i64(0..axis.extent.value())).collect();
            let position =
                stage.axes.iter().zip(&cell).fold(0, |position, (axis, at)| position * axis.extent.value() + at);
            let element = FollowedElement::new(&case.session, &case.samples, &stage.name, &cell).unwrap();
            let report = element.summary(&case.session, &case.samples).unwrap();
            assert!(
                same_bits(report.results[0].value.0, wanted[position as usize]),
                "{}{cell:?} in\n{source}",
                stage.name
            );
            // The nest also skips the steps of an element whose result does not pick the reduction.
            let finishing = graph.exprs.reachable(&stage.result_exprs());
            let is_masked = finishing.iter().any(|&id| matches!(graph.exprs.node(id), Node::Select(..)))
                || stage.reduction.as_ref().is_some_and(|reduction| reduction.mask.or(reduction.guard).is_some());
            assert!(is_masked || report.elements == report.candidates, "{}{cell:?} in\n{source}", stage.name);
            followed += 1;
        }
    }
    assert!(traced >= 30 && followed >= 10, "only {traced} were traced and {followed} followed");
}
