//! `store_at` and `store_root` always have their effect.

use nestling::internals::compile;

use super::{OPTIONS, assert_agrees, graph};

const STAGES: &str =
    "input X: f32[14, 10]\ninput ids: i32[8] ~ uniform(0, 8)\nH[y, x < 8] = sum[k < 3](X[y, x + k])\nS = sum(X)";

fn nest(rest: &str) -> String {
    let source = format!("{STAGES}\n{rest}");
    assert_agrees(&source, &OPTIONS);
    compile(&graph(&source), &OPTIONS).unwrap().nest.to_string()
}

#[test]
fn the_window_slides_along_the_loop_around_a_vector_loop() {
    let nest = nest(
        "output Y[y < 12, x] = H[y, x] + H[y + 2, x]
         schedule Y { vectorize(x, 4) }\nschedule H { compute_at(Y, x); store_root() }",
    );
    assert!(nest.contains("\nbuffer H: f32[3, 8]\n") && nest.contains("for H.y in min(y*3, 2)..3"), "{nest}");
}

#[test]
fn a_stage_without_axes_is_computed_once() {
    let nest = nest("output Y[y, x] = X[y, x] / S\nschedule Y {}\nschedule S { compute_at(Y, x); store_root() }");
    assert!(nest.contains("\nbuffer S: f32\n") && nest.contains("if x < 1 and y < 1"), "{nest}");
}

#[test]
fn where_nothing_can_slide_the_buffer_still_stands_where_it_was_asked_for() {
    for rest in [
        "output Y[x < 8] = H[x, x]\nschedule Y {}",
        "output Y[x] = H[x * 5 % 8, 0] + H[0, ids[x]]\nschedule Y {}",
        "output Y[x < 6] = H[0, x] + H[0, x + 2]\nschedule Y { vectorize(x) }",
    ] {
        let nest = nest(&format!("{rest}\nschedule H {{ reorder(k, x); compute_at(Y, x); store_root() }}"));
        assert!(nest.contains("\nbuffer H: "), "{nest}");
    }
}

#[test]
fn a_window_does_not_count_on_elements_that_were_only_assumed_to_be_read() {
    for subscript in ["x % 4", "3 - x % 4", "x // 4 + x % 4"] {
        for mark in ["", "vectorize(xi)"] {
            nest(&format!(
                "output Y[x < 8] = H[0, {subscript}]
                 schedule Y {{ split(x, xo, xi, 2); {mark} }}\nschedule H {{ compute_at(Y, xi); store_root() }}"
            ));
        }
    }
}
