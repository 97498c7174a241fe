use nestling::internals::inspect::{isolate_section, sections};
use nestling::internals::ir::{Role, TensorId};
use nestling::internals::nest::Nest;

use super::{Case, reductions};
use crate::support::runner::{self, Instance, Tasks};

const CHAIN: &str = "input X: i32[6] ~ [1, 2, 3, 4, 5, 6]
a[i] = X[i] * 2
b[i] = a[i] + 1
total = sum[i](b[i])
output Y[i] = total - b[i]
schedule a { compute_at(b, i) }
schedule b {}
schedule total {}
schedule Y {}";

/// Each section alone is a valid kernel, and with the last one all the work has been done.
pub fn assert_sections_add_up(case: &Case, source: &str) {
    let (session, tensors) = (&case.session, &case.session.graph.tensors);
    let inputs: Vec<_> = case.samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    let run = |nest: Nest| {
        let module = nestling::internals::emit(&nest, &session.options, &mut |_, _| {}).unwrap();
        let mut outputs = runner::run(&module, &nest.buffers, &inputs).unwrap();
        outputs.retain(|(id, _)| matches!(session.nest.buffers[id.0].role, Role::Output { .. }));
        outputs
    };
    let results: Vec<_> = sections(&session.nest)
        .iter()
        .map(|section| run(isolate_section(&session.nest, tensors.len(), section)))
        .collect();
    let whole = run(session.nest.clone());
    assert!(results.last().is_none_or(|last| *last == whole), "{source}");
}

#[test]
fn a_stage_inside_another_belongs_to_its_section() {
    let found = sections(&Case::new(CHAIN).session.nest);
    let names: Vec<_> = found.iter().map(|section| (&*section.stage, section.inside.join(" "))).collect();
    assert_eq!(names, [("b", "a".into()), ("total", String::new()), ("Y", String::new())]);
}

#[test]
fn a_run_does_its_own_section_on_real_values_and_no_other() {
    let case = Case::new(CHAIN);
    let tensors = &case.session.graph.tensors;
    let id = |name| TensorId(tensors.iter().position(|tensor| tensor.name == name).unwrap());
    let nest = isolate_section(&case.session.nest, tensors.len(), &sections(&case.session.nest)[1]);
    assert_eq!(nest.buffers[id("total").0].role, Role::Output { adds: false });
    let module = nestling::internals::emit(&nest, &case.session.options, &mut |_, _| {}).unwrap();
    let mut instance = Instance::new(&module, &nest.buffers, Tasks::ToCaller);
    instance.write(id("X"), &case.samples[0].1);
    instance.call("prepare").unwrap();
    instance.write(id("X"), &[0; 24]);
    instance.write(id("Y"), &[7; 48]);
    instance.call("run").unwrap();
    assert_eq!(instance.read(id("total")), 48i64.to_le_bytes());
    assert_eq!(instance.read(id("Y")), [7; 48]);
}

#[test]
fn the_sections_of_reductions_add_up() {
    for source in reductions().iter().step_by(3) {
        assert_sections_add_up(&Case::new(source), source);
    }
}
