use nestling::internals::inspect::{Budget, Counts, ProgramRequest, Trace, trace};

use super::{Case, ENGINES, reductions, request, same_bits};

fn traced(case: &Case) -> Trace {
    trace(&case.session, &case.samples)
}

fn assert_traces_the_kernel(case: &Case, source: &str) {
    assert_ends_in_the_kernels_outputs(&traced(case), case, source);
}

pub fn assert_ends_in_the_kernels_outputs(trace: &Trace, case: &Case, source: &str) {
    assert_eq!(trace.stopped, None, "{source}");
    for (id, wanted) in case.kernel_outputs() {
        let mut last = vec![None; wanted.len()];
        for access in trace
            .events
            .iter()
            .flat_map(|event| &event.accesses)
            .filter(|access| access.is_write && access.grid == id.0)
        {
            for (cell, value) in access.cells.iter().zip(&access.values) {
                last[cell.unwrap() as usize] = Some(value.0);
            }
        }
        for (at, (traced, wanted)) in last.into_iter().zip(wanted).enumerate() {
            assert!(
                traced.is_some_and(|traced| same_bits(traced, wanted)),
                "{at}: {traced:?}, not {wanted:?}, in\n{source}"
            );
        }
    }
}

#[test]
fn open_sizes_are_traced_at_the_values_that_are_asked_for() {
    let source = "size M = 256 from 2 to 999, K = 256 from 1 to 999\ninput A: f32[M, K]\noutput Y = softmax(A @ A.T)";
    let budget = Budget { work: 2000, elements: 2000, size: 1 };
    for sizes in [vec![("M".into(), 7), ("K".into(), 5)], request(source).sizes_within(budget).unwrap()] {
        let case = Case::on(&ProgramRequest { sizes, ..request(source) }, ENGINES[1]);
        assert!(case.session.nest.to_string().contains("output Y: f32[M, M]"));
        assert_traces_the_kernel(&case, source);
    }
}

#[test]
fn traced_reductions_have_the_kernels_bits() {
    for source in reductions() {
        ENGINES.iter().for_each(|&engine| assert_traces_the_kernel(&Case::on(&request(&source), engine), &source));
    }
}

#[test]
fn every_example_keeps_to_46_columns_and_traces_to_the_kernels_bits() {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    assert!(!files.is_empty());
    for file in files {
        let mut request = request(&std::fs::read_to_string(file).unwrap());
        assert!(request.source.lines().all(|line| line.chars().count() <= 46), "{}", request.source);
        request.sizes = request.sizes_within(Budget { work: 4400, elements: 780, size: 32 }).unwrap();
        ENGINES.iter().for_each(|&engine| assert_traces_the_kernel(&Case::on(&request, engine), &request.source));
    }
}

fn blur(schedule: &str) -> Counts {
    let case = Case::new(&format!(
        "input I: f32[14, 10]
         bx[y, x < 8] = (I[y, x] + I[y, x + 1] + I[y, x + 2]) / 3
         output by[y < 12, x] = (bx[y, x] + bx[y + 1, x] + bx[y + 2, x]) / 3
         {schedule}"
    ));
    assert_traces_the_kernel(&case, schedule);
    traced(&case).events.last().unwrap().counts
}

const BX: usize = 14 * 8;
const BY: usize = 12 * 8;

#[test]
fn an_inlined_blur_works_out_three_rows_for_each_pixel() {
    let counts = blur("schedule by {}\nschedule bx { inline() }");
    assert_eq!((counts.loads, counts.stores, counts.recomputed), (9 * BY, BY, 3 * BY - BX));
}

#[test]
fn a_blur_at_root_recomputes_nothing() {
    let counts = blur("schedule by {}\nschedule bx { compute_root() }");
    assert_eq!((counts.loads, counts.stores, counts.recomputed), (3 * (BX + BY), BX + BY, 0));
}

#[test]
fn a_blur_in_strips_recomputes_two_rows_where_strips_meet() {
    let counts = blur(
        "schedule by { split(y, yo, yi, 4); vectorize(x, 4) }\nschedule bx { compute_at(by, yo); vectorize(x, 4) }",
    );
    let computed = 3 * 6 * 8 + BY;
    assert_eq!((counts.loaded_values, counts.stored_values, counts.recomputed), (3 * computed, computed, 2 * 2 * 8));
    assert_eq!((counts.loads, counts.stores), (3 * computed / 4, computed / 4));
}

#[test]
fn a_sliding_window_recomputes_nothing() {
    let counts = blur("schedule by { split(y, yo, yi, 4) }\nschedule bx { compute_at(by, yo); store_root() }");
    assert_eq!((counts.stores, counts.recomputed), (BX + BY, 0));
}

#[test]
fn the_lanes_of_a_step_share_an_event_even_around_an_inner_loop() {
    let trace = traced(&Case::new(
        "input X: f32[3, 6]\noutput Y[i, j] = -X[i, j]\nschedule Y { reorder(j, i); vectorize(j, 4) }",
    ));
    let stored = trace.events.iter().map(|event| event.accesses[1].cells.iter().flatten().copied().collect::<Vec<_>>());
    let wanted: [&[u32]; 6] = [&[0, 1, 2, 3], &[6, 7, 8, 9], &[12, 13, 14, 15], &[4, 5], &[10, 11], &[16, 17]];
    assert_eq!(stored.collect::<Vec<_>>(), wanted);
}

#[test]
fn only_the_side_that_a_conditional_picks_is_read() {
    let trace = traced(&Case::new("input X: f32[5]\noutput Y[i < 5] = X[i - 2] if i > 1 else 0\nschedule Y {}"));
    assert_eq!(trace.events.last().unwrap().counts.loads, 3);
}

#[test]
fn a_trace_ends_at_a_fault_and_says_so() {
    let trace =
        traced(&Case::new("input X: f32[3]\ninput at: i32[4] ~ [0, 2, 7, 1]\noutput Y[i] = X[at[i]]\nschedule Y {}"));
    assert_eq!(trace.events.len(), 2);
    assert!(trace.stopped.unwrap().contains("subscript 7"));
}

#[test]
fn an_endless_trace_is_cut_short() {
    let trace = traced(&Case::new("output s = sum[i < 2000000000, j < 2000000000](f32(i ^ j))\nschedule s {}"));
    assert!(trace.stopped.unwrap().contains("before the run does"));
}

#[test]
fn a_long_run_shows_only_its_start_and_ends_on_a_whole_step() {
    let trace =
        traced(&Case::new("input X: f32[700, 700]\noutput Y[i, j] = X[i, j] + 1\nschedule Y { vectorize(j, 4) }"));
    assert_eq!(trace.events.len(), 3999);
    assert!(trace.events.iter().flat_map(|event| &event.accesses).all(|access| access.lanes == [0, 1, 2, 3]));
}
