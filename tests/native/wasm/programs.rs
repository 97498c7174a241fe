//! The instructions that whole programs compile to.

use nestling::internals::Machine;
use nestling::internals::ir::{DType, Role, TensorId};
use nestling::internals::program::Program;
use nestling::internals::wasm::Module;
use nestling::internals::{Options, compile, interpret};

use super::builder::{count, hot_loop};
use crate::support::runner;

/// Compiles a program whose results are exact, and compares them with the interpreter's on sample data.
fn compile_and_check(source: &str) -> Module {
    let program = Program::parse(source).unwrap();
    let graph = program.check(&[], &[]).unwrap();
    let options = Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(true) };
    let module = compile(&graph, &options).unwrap().module;
    let ids = (0..graph.tensors.len()).filter(|&id| matches!(graph.tensors[id].role, Role::Input { .. })).map(TensorId);
    let samples: Vec<_> = ids.map(|id| (id, program.sample(&graph, id, 1).unwrap())).collect();
    let inputs: Vec<_> = samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
    assert_eq!(runner::run(&module, &graph.tensors, &inputs), interpret::run(&graph, &inputs), "{source}");
    module
}

#[test]
fn sum_and_max_take_vector_instructions_for_every_dtype() {
    for dtype in DType::ALL {
        let (sum, max) = match dtype {
            DType::Bool => ("ExtAdd", "V128Or"),
            DType::U8 => ("ExtAdd", "I8x16MaxU"),
            DType::I8 => ("ExtAdd", "I8x16MaxS"),
            DType::I16 => ("ExtAdd", "I16x8MaxS"),
            DType::U16 => ("ExtAdd", "I16x8MaxU"),
            DType::U32 => ("I64x2Add", "I32x4MaxU"),
            DType::I32 => ("I64x2Add", "I32x4MaxS"),
            DType::I64 => ("I64x2Add", "I64x2Lt"),
            DType::F16 | DType::BF16 | DType::F32 => ("F32x4Add", "F32x4PMax"),
            DType::F64 => ("F64x2Add", "F64x2PMax"),
        };
        for (reducer, name) in [("sum", sum), ("max", max)] {
            let body = hot_loop(&compile_and_check(&format!(
                "input x: {}[200] ~ arange(200) * 7 % 13
                 output y = {reducer}[k](x[k])
                 schedule y {{ vectorize(k, 16) }}",
                dtype.name()
            )));
            assert!(count(&body, name) > 0 && count(&body, "ExtractLane") == 0, "{reducer} of {dtype:?}: {body:?}");
        }
    }
}

#[test]
fn a_product_of_bytes_in_i32_takes_dot_products() {
    for product in ["i32(a) @ i32(b)", "sum(i32(a) * b)", "sum(square(i32(a) - b))"] {
        let body = hot_loop(&compile_and_check(&format!(
            "input a: i8[200] ~ uniform(-128, 128); input b: u8[200] ~ uniform(0, 256)
             output y = {product}
             schedule y {{ vectorize(r0, 32) }}"
        )));
        assert_eq!(["Dot", "x8Mul", "x4Mul"].map(|part| count(&body, part)), [4, 0, 0], "{product}");
    }
}

#[test]
fn temporaries_are_stored_as_narrowly_as_their_values_allow() {
    let module = compile_and_check(
        "input x: u8[3, 66] ~ uniform(200, 256)
         block[j < 64] = sum[r, s < 3](x[r, j + s])
         output y[j < 48] = i16(block[j] - 3 * block[j + 16])
         schedule block { vectorize(j, 16); unroll(r); unroll(s) }
         schedule y { vectorize(j, 16) }",
    );
    let all = runner::instructions(&module).concat();
    assert_eq!((count(&all, "I64"), count(&all, "V128Store")), (0, 4));
}

#[test]
fn a_temporary_that_grows_in_a_loop_stays_wide() {
    compile_and_check(
        "input x: u8[300, 5] ~ uniform(250, 256)
         total[j] = sum[i](x[i, j])
         output y[j] = total[j] + 1
         schedule total { reorder(i, j) }",
    );
}

#[test]
fn division_by_a_constant_is_exact_over_the_whole_range() {
    for (mask, divisors) in [(255, [3, 10, 127]), (4095, [7, 9, 100]), (16383, [3, 9, 255]), (32767, [6, 9, 3001])] {
        let outputs =
            divisors.map(|d| format!("output q{d} = (x & {mask}) // {d}; output r{d} = ((x & {mask}) - 99) % {d}"));
        let module = compile_and_check(&format!("input x: i16[{0}] ~ arange({0})\n{1}", mask + 1, outputs.join("\n")));
        assert_eq!(count(&runner::instructions(&module).concat(), "Div"), 0);
    }
}

#[test]
fn a_check_leaves_the_loops_that_it_does_not_depend_on() {
    let body = hot_loop(&compile_and_check(
        "input t: f32[10, 64]; input ids: i32[5]
         output y[i, j] = t[ids[i], j]
         schedule y { vectorize(j, 16) }",
    ));
    assert_eq!(["If", "I32Load", "V128Load"].map(|part| count(&body, part)), [0, 0, 4]);
}

#[test]
fn many_checks_in_one_statement_report_the_first_that_fails() {
    let reads: String = (0..100).map(|k| format!("X[ids[i] + {k}] + 7 // (ids[i] + {k} - 350) + ")).collect();
    let source = format!("input ids: i32[5]\nX = arange(400)\noutput Y[i] = {reads}0\nschedule Y {{ vectorize(i) }}");
    let graph = Program::parse(&source).unwrap().check(&[], &[]).unwrap();
    let options = Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(false) };
    let kernel = compile(&graph, &options).unwrap();
    for (id, message) in [(3, None), (-9, Some("subscript -9 ")), (300, Some("by zero")), (360, Some("subscript 400 "))]
    {
        let ids = super::builder::bytes(DType::I32, [0, 1, id, 2, 3]);
        let inputs = [(TensorId(0), &ids[..])];
        let found = runner::run(&kernel.module, &graph.tensors, &inputs);
        assert_eq!(found, interpret::run(&graph, &inputs));
        assert_eq!(found.err().map(|fault| fault.message.contains(message.unwrap())), message.map(|_| true));
    }
}

#[test]
fn lists_share_one_data_segment() {
    let source = "output Y[i < 2] = [1, 2][i] + [10, 20][i] + [100, 200][i]";
    let graph = Program::parse(source).unwrap().check(&[], &[]).unwrap();
    let options = Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(false) };
    let module = compile(&graph, &options).unwrap().module;
    let mut sections = wasmparser::Parser::new(0).parse_all(&module.bytes).map(Result::unwrap);
    assert!(sections.any(|section| matches!(section, wasmparser::Payload::DataCountSection { count: 1, .. })));
    assert_eq!(
        super::builder::numbers(DType::I64, &runner::run(&module, &graph.tensors, &[]).unwrap()[0].1),
        [111, 222]
    );
}

#[test]
fn only_an_exp_that_cannot_overflow_goes_without_its_upper_clamp() {
    let is_clamped = |body: &str| {
        let source = format!("input x: f32[8, 8]; input z: f32[8, 8]; input h: f16[8, 8]\n{body}");
        let graph = Program::parse(&source).unwrap().check(&[], &[]).unwrap();
        let options = Options { scheduled: true, threads: 1, strict: false, machine: Machine::portable(true) };
        count(&runner::instructions(&compile(&graph, &options).unwrap().module).concat(), "PMin") > 0
    };
    let minus_top = |top: &str| format!("top[i] = {top}\noutput y[i, j] = exp(x[i, j] - top[i])");
    let safe = [
        "output y = softmax(x)",
        "output y = softmax(x * z, axis=0)",
        "output y = softmax(h.T)",
        "output y = log_softmax(x)",
        "output y = logsumexp(x, axis=1)",
        "output y = exp(-(x * x + square(z)) / 3)",
        "output y = exp(-0.5 * abs(x))",
        &minus_top("max[k](x[i, k])"),
    ];
    let unsure = [
        "output y = exp(x * x)",
        "output y = exp(-(x * z))",
        "output y = exp(-abs(x) / abs(z))",
        "output y = exp(-abs(x) / -0.0)",
        "output y = exp(-abs(x) + 1)",
        "output y = exp(where(x < z, 100, -abs(x)))",
        "output y = exp(max(x, axis=1, keepdims=true) - x)",
        &minus_top("max[k](z[i, k])"),
        &minus_top("max[k](x[k, i])"),
        &minus_top("max[k < 7](x[i, k])"),
        &minus_top("max[k](x[i, k], where=k <= i)"),
        &minus_top("max[k](x[i, k]) - 200"),
        &minus_top("max[k](x[k, k]) + 0 * x[i, 0]"),
        &minus_top("sum[k](x[i, k])"),
        &format!(
            "reducer uneven(v) {{ init b = -inf; step b = maximum(b, v); merge b = other.b if b < other.b else b }}\n{}",
            minus_top("uneven[k](x[i, k])")
        ),
    ];
    safe.iter().for_each(|body| assert!(!is_clamped(body), "{body}"));
    unsure.iter().for_each(|body| assert!(is_clamped(body), "{body}"));
}

#[test]
fn a_choice_of_the_larger_float_is_one_instruction() {
    for (choice, name) in [("b if a < b else a", "PMax"), ("a if a < b else b", "PMin"), ("a if a > b else b", "PMax")]
    {
        let body = hot_loop(&compile_and_check(&format!(
            "input x: f32[64] ~ where(arange(64) % 5 == 0, -0.0, arange(64) % 3 - 1)
             input z: f32[64] ~ arange(64) % 4 - 2
             def pick(a, b) = {choice}
             output y[i] = pick(x[i], z[i])
             schedule y {{ vectorize(i, 4) }}"
        )));
        assert_eq!([name, "Laneselect"].map(|part| count(&body, part)), [1, 0], "{choice}: {body:?}");
    }
}
