//! Random legal schedules over random programs. `NESTLING_SEEDS=0..100000` runs other seeds than the usual few.

use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use nestling::internals::Machine;
use nestling::internals::diagnostic::Kind;

use nestling::internals::schedule::DIRECTIVES;
use nestling::internals::{Options, compile, lower, propose};

use super::{OPTIONS, directives, graph, programs, reference, run, samples};
use crate::support::runner::statements_run;

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("NESTLING_SEEDS") else { return usual };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

pub fn scheduled_program(rng: &mut Rng, change: fn(String) -> String) -> String {
    let plain = change(programs::program(rng));
    let source = format!("{plain}{}", directives::schedule(rng, &graph(&plain)));
    if is_quick(&source) { source } else { scheduled_program(rng, change) }
}

/// Stages that are computed whole inside each other's loops would run for minutes.
pub fn is_quick(source: &str) -> bool {
    let graph = graph(source);
    let nest = propose(&graph, &OPTIONS, &[]).and_then(|proposal| lower(&graph, &proposal.schedule, &OPTIONS));
    !nest.is_ok_and(|nest| statements_run(&nest.prepare) + statements_run(&nest.run) > 200_000.0)
}

/// Runs `check` on the program of every seed, and reports all that fail. Gives the text of them all.
fn for_each_seed(seeds: Range<u64>, change: fn(String) -> String, check: fn(&str, u64)) -> String {
    let (mut failed, mut all) = (Vec::new(), String::new());
    for seed in seeds {
        let source = scheduled_program(&mut Rng::with_seed(seed), change);
        if catch_unwind(|| check(&source, seed)).is_err() {
            println!("seed {seed}:\n{source}");
            failed.push(seed);
        }
        if all.len() < 1 << 20 {
            all += &source;
        }
    }
    assert_eq!(failed, [0; 0], "these seeds fail");
    all
}

#[test]
fn legal_schedules_agree_with_the_interpreter() {
    let sources = for_each_seed(
        seeds(0..300),
        |source| source,
        |source, seed| {
            let options =
                Options { threads: 1 + seed as u32 % 3, machine: Machine::portable(seed % 2 == 0), ..OPTIONS };
            let (graph, inputs) = (graph(source), samples(source));
            let kernel = match compile(&graph, &options) {
                Err(error) if error.kind == Kind::Limit && error.message.starts_with("unrolling") => return,
                kernel => kernel.unwrap(),
            };
            assert_eq!(run(&graph, &kernel, &inputs), reference(&graph, &inputs));
        },
    );
    for (name, ..) in DIRECTIVES.iter().filter(|_| sources.len() > 150_000) {
        assert!(sources.contains(&format!("  {name}(")), "no schedule has {name}");
    }
}

#[test]
fn strict_bits_do_not_depend_on_the_threads_or_the_engine() {
    // Thirds and sevenths round, so any change of grouping shows.
    let inexact =
        |source: String| source.replace("% 23 % 9,", "% 23 / 7,").replace("i32( ", "( ").replace(" ) & 15)", " ) / 3)");
    for_each_seed(seeds(1000..1060), inexact, |source, _| {
        let (graph, inputs) = (graph(source), samples(source));
        let results = [(1, false), (2, true), (3, false)].map(|(threads, relaxed_simd)| {
            let kernel = compile(
                &graph,
                &Options { threads, machine: Machine::portable(relaxed_simd), strict: true, ..OPTIONS },
            )
            .ok()?;
            Some(run(&graph, &kernel, &inputs))
        });
        assert!(results[0] == results[1] && results[0] == results[2]);
    });
}

#[test]
fn a_pasted_schedule_gives_the_same_module() {
    for_each_seed(
        seeds(2000..2100),
        |source| source,
        |source, seed| {
            let options = Options { threads: 1 + seed as u32 % 2, ..OPTIONS };
            let Ok(first) = compile(&graph(source), &options) else { return };
            let again = compile(&graph(&format!("{source}{}", first.schedule)), &options).unwrap();
            assert!(again.schedule.blocks.iter().all(|block| !block.is_automatic()));
            assert!(first.module.bytes == again.module.bytes);
        },
    );
}
