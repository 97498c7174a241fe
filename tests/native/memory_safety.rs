//! No kernel touches memory outside its buffers. Random programs and schedules run on hostile data, with guard bytes
//! around every buffer and with each load and store checked. `NESTLING_SEEDS=0..10000` runs other seeds than the usual
//! few.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use nestling::internals::Machine;
use nestling::internals::diagnostic::Kind;
use nestling::internals::ir::{Graph, Scalar, Tensor, TensorId};
use nestling::internals::program::Program;
use nestling::internals::wasm::isolated::{MemoryRegion, emit_isolated};
use nestling::internals::{Options, compile, interpret};

use crate::random::generator;
use crate::schedule::directives;
use crate::schedule::random::{is_quick, scheduled_program, seeds};
use crate::support::runner;

/// Just outside an axis, at the ends of each dtype, and such that a product with a stride wraps back into range.
const HOSTILE: [i64; 14] = {
    let (lowest, highest) = (i32::MIN as i64, i32::MAX as i64);
    [-1, 9, 19, 67, 255, -128, 32767, lowest, highest, 1 << 30, 1 << 32, (1 << 32) + 1, i64::MIN, i64::MAX]
};

fn options(seed: u64) -> Options {
    Options {
        scheduled: true,
        threads: 1 + seed as u32 % 3,
        strict: false,
        // With few registers, even small programs repeat their loads.
        machine: Machine { vector_registers: 2 + seed as i64 % 5 * 7, ..Machine::portable(seed.is_multiple_of(2)) },
    }
}

fn graph(source: &str) -> Graph {
    Program::parse(source).unwrap().check(&[], &[]).unwrap()
}

/// Sample data, in which about one in `rarity` of the elements of the tensors that are `picked` is hostile.
fn inputs(source: &str, picked: fn(&Tensor) -> bool, rarity: u32, rng: &mut Rng) -> Vec<(TensorId, Vec<u8>)> {
    let (program, graph) = (Program::parse(source).unwrap(), graph(source));
    let passed = graph.tensors.iter().enumerate().filter(|(_, tensor)| tensor.is_input());
    let filled = passed.map(|(id, tensor)| {
        let mut bytes = program.sample(&graph, TensorId(id), rng.u64(..)).unwrap();
        for index in (0..tensor.elements() as usize).filter(|_| picked(tensor)) {
            if rng.u32(..rarity) == 0 {
                Scalar::int(tensor.dtype, HOSTILE[rng.usize(..HOSTILE.len())]).write(&mut bytes, index);
            }
        }
        (TensorId(id), bytes)
    });
    filled.collect()
}

fn borrowed(inputs: &[(TensorId, Vec<u8>)]) -> Vec<(TensorId, &[u8])> {
    inputs.iter().map(|(id, bytes)| (*id, &bytes[..])).collect()
}

/// Writes and checks a program for each seed, and returns the fraction for which `check` was true. If `check` panics,
/// the failure shows the seed and the program.
fn fraction_of_seeds(
    usual: std::ops::Range<u64>,
    write: fn(&mut Rng) -> String,
    check: fn(&str, u64, &mut Rng) -> bool,
) -> f64 {
    let outcome = |&seed: &u64| {
        let rng = &mut Rng::with_seed(seed);
        let source = write(rng);
        catch_unwind(AssertUnwindSafe(|| check(&source, seed, rng)))
            .unwrap_or_else(|_| panic!("seed {seed}:\n{source}"))
    };
    let seeds = seeds(usual);
    seeds.clone().filter(outcome).count() as f64 / seeds.count() as f64
}

#[test]
fn hostile_subscripts_fault_or_change_nothing() {
    let write = |rng: &mut Rng| {
        // In half of the programs, reads at `keys` lose their guards. `keys` and `count` are also used as the keys of
        // scatters and as loop bounds.
        let unguarded = |source: String| {
            let source = source.replace("clamp(keys", "first(keys").replace("0 <= keys", "0 <= 0 * keys");
            format!("def first(x, lo, hi) = x\n{source}").replace("uniform(-1, 9)", "0")
        };
        let source = if rng.bool() { scheduled_program(rng, unguarded) } else { scheduled_program(rng, |same| same) };
        let dtype = rng.choice(["i32", "i32", "i64", "i16"]).unwrap();
        source.replace("keys: i32", &format!("keys: {dtype}")).replace("count: i32", &format!("count: {dtype}"))
    };
    let faults = fraction_of_seeds(5000..5100, write, |source, seed, rng| {
        let (graph, options) = (graph(source), options(seed));
        let kernel = match compile(&graph, &options) {
            Err(error) if matches!(error.kind, Kind::Limit | Kind::Schedule) => return false,
            kernel => kernel.unwrap(),
        };
        let inputs = inputs(source, |tensor| matches!(&*tensor.name, "keys" | "count"), 3, rng);
        let found = runner::run_watched(&kernel, &options, &borrowed(&inputs));
        match interpret::run(&graph, &borrowed(&inputs)) {
            Ok(expected) => assert_eq!(found, Ok(expected)),
            // A fault in an element that no output needs may go unreported.
            Err(fault) => assert!(fault.message.starts_with("the subscript"), "{}", fault.message),
        }
        found.is_err_and(|fault| fault.message.starts_with("the subscript"))
    });
    assert!(faults >= 0.03, "only {faults} of the kernels met a subscript that is out of range");
}

#[test]
fn every_dtype_and_view_keeps_to_its_buffers() {
    let write = |rng: &mut Rng| {
        let plain = generator::program(rng.u64(..)).0;
        let scheduled = format!("{plain}{}", directives::schedule(rng, &graph(&plain)));
        if rng.bool() && is_quick(&scheduled) { scheduled } else { plain }
    };
    let runs = fraction_of_seeds(0..120, write, |source, seed, rng| {
        let (graph, options) = (graph(source), options(seed));
        let kernel = match compile(&graph, &options) {
            Err(error) if error.kind == Kind::Limit => return false,
            kernel => kernel.unwrap(),
        };
        let inputs = inputs(source, |tensor| tensor.dtype.is_integer(), 4, rng);
        runner::run_watched(&kernel, &options, &borrowed(&inputs)).unwrap();
        true
    });
    assert!(runs >= 0.8, "only {runs} of the programs ran");
}

fn assert_keeps_to_its_buffers(source: &str) {
    let (graph, options, given) = (graph(source), options(4), inputs(source, |_| false, 1, &mut Rng::with_seed(1)));
    let kernel = compile(&graph, &options).unwrap();
    let found = runner::run_watched(&kernel, &options, &borrowed(&given)).unwrap();
    if graph.tensors.iter().all(|tensor| tensor.dtype.is_integer()) {
        assert_eq!(found, interpret::run(&graph, &borrowed(&given)).unwrap());
    }
}

#[test]
fn rows_that_are_read_ahead_packed_or_shared_among_threads() {
    assert_keeps_to_its_buffers("input X: f32[263, 1021]\noutput Y = softmax(X)");
    assert_keeps_to_its_buffers("input A: f32[67, 131]\nfixed input B: f32[131, 139]\noutput Y = relu(A @ B) @ B.T");
}

#[test]
fn a_cache_with_a_border_stays_within_the_cache_that_it_copies() {
    for (value, directives) in [
        ("A[j + 2] * (A[i - 2] if i >= 2 else 2)", "cache_read(A, outer); cache_read(outer, inner, at=j)"),
        (
            "A[i + j - 1] if i + j >= 1 else 2",
            "split(i, o, n, 3); cache_read(A, outer); cache_read(outer, inner, at=o)",
        ),
    ] {
        assert_keeps_to_its_buffers(&format!(
            "input A: i32[9]\noutput Y[i < 4, j < 2] = {value}\nschedule Y {{ {directives} }}"
        ));
    }
}

#[test]
fn the_watch_sees_one_byte_too_many() {
    // X is filled like the guards, so that a byte which is taken from it does not look written.
    let source = "input X: u8[4, 19] ~ 0x7b\nT = X + 1\noutput Y = T * 2\nschedule Y { parallel(i0) }\nschedule T { compute_at(Y, i0) }";
    let (options, given) = (options(1), inputs(source, |_| false, 1, &mut Rng::with_seed(1)));
    let nest = compile(&graph(source), &options).unwrap().nest.finalized(true, &mut |_, _| {}).unwrap();
    let (module, regions) = emit_isolated(&nest, &options.target(), 2048).unwrap();
    let complaint = |name: &str, change: fn(&mut MemoryRegion)| {
        let mut regions = regions.clone();
        regions.iter_mut().filter(|region| region.name == name).for_each(change);
        let run = || runner::run_within(&module, &regions, &nest.buffers, &borrowed(&given));
        *catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast::<String>().unwrap()
    };
    assert!(
        complaint("X", |region| region.bytes.start += 1).contains("a load of 1 bytes at -1 of the 75 of X, outside")
    );
    assert!(complaint("X", |region| region.bytes.end -= 1).contains("a load of 1 bytes at 75 of the 75 of X, outside"));
    assert!(
        complaint("T", |region| region.bytes.end -= 1).contains("a store of 1 bytes at 18 of the 18 of T, outside")
    );
    assert!(complaint("T", |region| region.thread = Some(7)).contains("another thread's scratch"));
    assert!(complaint("Y", |region| region.is_read_only = true).contains("not to be written"));
}
