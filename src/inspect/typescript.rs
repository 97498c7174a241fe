//! Generates the TypeScript types of everything that crosses between the compiler and the playground.
//!
//! The generated file is committed, so building the page needs no extra step. This test fails when the file is stale,
//! and rewrites it under `UPDATE_EXPECT=1`. `ts-rs` is only a dev-dependency, so it adds nothing to the compiler.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ts_rs::{Config, TS, TypeVisitor};

use super::lowering::Lowering;
use super::notes::Builtin;
use super::sections::Section;
use super::{Analysis, Budget, ProgramRequest, ReductionReport, SpotCheck, Trace, TreePart, TreeWindow};
use crate::ir::DType;

const HEADER: &str = "\
// Generated from the Rust types in src/inspect. Do not edit it: change those, and run
// `UPDATE_EXPECT=1 cargo test --all-features --lib typescript`.
// biome-ignore-all format: it is generated
";

/// The union of the names of all dtypes.
impl TS for DType {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(_: &Config) -> String {
        "DType".into()
    }

    fn inline(_: &Config) -> String {
        DType::ALL.map(|dtype| format!("{:?}", dtype.name())).join(" | ")
    }

    fn decl(config: &Config) -> String {
        format!("type DType = {};", Self::inline(config))
    }

    fn output_path() -> Option<PathBuf> {
        Some("DType.ts".into())
    }
}

/// Collects the declarations of the types that it visits, and of all the types that those mention.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only a type that needs a declaration has a path. Numbers, options and vectors have none.
        if T::output_path().is_none() {
            return;
        }
        let declaration = format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        match self.by_name.insert(T::ident(&self.config), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types have the same name"),
            None => T::visit_dependencies(self),
        }
    }
}

#[test]
fn the_playgrounds_types_are_up_to_date() {
    // `JSON.parse` gives a number for an `i64` too.
    let mut declarations = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };

    // What the page sends.
    declarations.visit::<ProgramRequest>();
    declarations.visit::<Budget>();
    declarations.visit::<SpotCheck>();
    declarations.visit::<TreeWindow>();

    // What it gets back.
    declarations.visit::<Analysis>();
    declarations.visit::<Builtin>();
    declarations.visit::<Trace>();
    declarations.visit::<ReductionReport>();
    declarations.visit::<TreePart>();
    declarations.visit::<Lowering>();
    declarations.visit::<Section>();

    let text = HEADER.to_string() + &declarations.by_name.into_values().collect::<String>();
    let trimmed: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    expect_test::expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/www/src/engine/wire.ts")].assert_eq(&trimmed);
}
