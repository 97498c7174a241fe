//! The loop IR: building it from a scheduled pipeline, the passes over it, and printing it. `stmt.rs` defines it.
//!
//! A nest is made in three phases:
//!
//! 1. Before any directive is applied, `exp_range.rs` and `mul_add.rs` rewrite the stages' definitions.
//! 2. `build.rs` makes the *scheduled* nest, which is what users see printed and traced. It plans each stage with
//!    `instance.rs`, `accumulators.rs`, `mask.rs` and `window.rs`, and writes the statements with `accumulate.rs`,
//!    `read_cache.rs` and `looping.rs`. The folder `sort` writes the loops that sort a row.
//!    `sequence.rs` puts the stages inside the program's own loops. `sharing.rs` and `overwrite.rs` decide which
//!    versions of a variable share a buffer, and `parts.rs` confines an assignment to what it changes.
//!    `decide.rs` simplifies the nest where sizes are open.
//! 3. The [`PASSES`] take that to the *final* nest, which is what `src/wasm` compiles. Each has a file of its own.
//!
//! The examples in these files' comments are checked by `tests/native/schedule/doc_examples.rs`.

mod accumulate;
mod accumulators;
mod border;
mod build;
mod conditions;
mod decide;
mod diagonal;
mod exp_range;
mod growth;
mod guard;
mod instance;
mod looping;
mod mask;
mod mul_add;
mod overwrite;
mod partition;
mod parts;
mod prefetch;
mod print;
mod products;
mod read_cache;
mod rejoin;
mod scan;
mod scatter_lanes;
mod sequence;
mod sharing;
mod sink;
mod skew;
mod sort;
mod stmt;
mod substitute;
mod unread;
mod unroll;
mod vectorize;
mod verify;
mod window;

pub use exp_range::narrow_exponentials;
pub use mul_add::fuse_multiply_adds;
pub use partition::interior;
pub use print::{Ink, Piece, Printer};
pub use stmt::{Assign, Check, ForLoop, Label, Lanes, MAX_OVERREACH, Nest, Purpose, Stmt, Store};

use crate::diagnostic::Result;
use crate::schedule::Pipeline;
pub use crate::schedule::Unroll;
use verify::{Form, verify};

/// A pass edits one list of root statements; it finds the nest's own two lists empty.
type Pass = fn(&mut Nest, Vec<Stmt>) -> Result<Vec<Stmt>>;

/// From the scheduled form to the final one.
const PASSES: [(&str, Pass, Form); 8] = [
    ("skew", skew::interleave_rows, Form::Scheduled),
    ("vectorize", vectorize::take_steps, Form::Between),
    ("sink", sink::sink_lanes, Form::Between),
    ("partition", partition::interiors, Form::Between),
    ("unroll", unroll::unroll, Form::Between),
    ("guard", guard::make_eager, Form::Final),
    ("prefetch", prefetch::fetch_ahead, Form::Final),
    ("rejoin", rejoin::rejoin_parallel_loops, Form::Final),
];

/// The scheduled form of a pipeline whose stages have been placed.
pub fn lower(pipeline: Pipeline) -> Result<Nest> {
    let mut nest = build::build(pipeline)?;
    verify(&nest, "build", Form::Scheduled);
    nest.apply("decide", decide::everywhere, Form::Scheduled)?;
    nest.apply("tails", partition::tails, Form::Scheduled)?;
    Ok(nest)
}

impl Nest {
    /// The final form. `after_pass` sees the nest after each pass, by name.
    pub fn finalized(&self, threaded: bool, after_pass: &mut dyn FnMut(&str, &Nest)) -> Result<Nest> {
        let mut nest = self.clone();
        for list in [&mut nest.prepare, &mut nest.run] {
            Stmt::edit_all(list, &mut |stmt| match stmt {
                Stmt::Loop(for_loop) => for_loop.parallel &= threaded,
                Stmt::Assign(assign) => assign.place.clear(),
                _ => {}
            });
        }
        for (name, pass, form) in PASSES {
            nest.apply(name, pass, form)?;
            after_pass(name, &nest);
        }
        Ok(nest)
    }

    fn apply(&mut self, name: &str, pass: Pass, form: Form) -> Result<()> {
        let (prepare, run) = (std::mem::take(&mut self.prepare), std::mem::take(&mut self.run));
        (self.prepare, self.run) = (pass(self, prepare)?, pass(self, run)?);
        verify(self, name, form);
        Ok(())
    }
}
