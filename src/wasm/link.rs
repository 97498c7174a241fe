//! The last step: it adds the runtime's functions to the lowered ones, and writes the sections of the module.
//!
//! It also refuses a function that is larger than engines accept, and builds the source map that the playground shows.

use std::rc::Rc;

use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, ExportKind, ExportSection,
    FunctionSection, ImportSection, MemoryType, RefType, TableSection, TableType, TypeSection,
};

use super::abi::{MEMORY_MODULE, MEMORY_NAME};
use super::lower::{Lowered, too_large};
use super::machine::{EncodedFunction, Type};
use super::{Module, Origin, resize, runtime};
use crate::diagnostic::{Result, Span};
use crate::ir::Role;
use crate::nest::{Label, Nest};

// The limits of the WebAssembly JavaScript interface.
const MAX_LOCALS: usize = 50_000;
const MAX_FUNCTION_BYTES: usize = 7_654_321;

pub fn link(nest: &Nest, mut lowered: Lowered) -> Result<Module> {
    let memory_bytes = lowered.memory.total(lowered.threads)?;
    let (mut exports, mut size_errors) = (add_runtime(&mut lowered), Vec::new());
    if !nest.exprs.open_sizes.is_empty() {
        let function = resize::resize(nest, &lowered.memory, lowered.threads, memory_bytes);
        exports.export("resize", ExportKind::Func, lowered.library.add(function));
        size_errors = resize::errors(&nest.exprs);
    }
    let Lowered { library, memory, tasks, threads, labels, statements, machine, .. } = lowered;
    let bodies = library.finish(&machine);
    bodies.iter().try_for_each(check_size)?;

    let mut module = sections_before_code(&bodies, &exports, tasks, threads > 1);
    let starts = add_code_section(&mut module, &bodies);
    // All constants share one segment, since engines allow only 100,000 segments.
    let constants: Vec<&[u8]> = memory.constants.iter().map(|(bytes, _)| *bytes).collect();
    module.section(DataSection::new().passive(constants.concat()));

    let origins = if crate::IS_INSPECTED { source_map(&bodies, &starts, &labels, &statements) } else { Vec::new() };
    let offsets = memory
        .indirect
        .iter()
        .copied()
        .filter(|(id, _)| !matches!(nest.buffers[id.0].role, Role::Kept | Role::Swapped))
        .collect();
    let (faults, sizes, formulas) = (nest.exprs.faults.clone(), nest.exprs.open_sizes.clone(), memory.formulas);
    Ok(Module { bytes: module.finish(), memory_bytes, threads, offsets, faults, sizes, size_errors, formulas, origins })
}

/// Adds the runtime's functions to the library, and returns the exports among them.
fn add_runtime(lowered: &mut Lowered) -> ExportSection {
    let (library, memory, threads) = (&mut lowered.library, &lowered.memory, lowered.threads);
    let mut exports = ExportSection::new();
    exports.export("init", ExportKind::Func, library.add(runtime::init(memory, threads)));
    for (name, &body) in ["prepare", "run"].into_iter().zip(&lowered.entries) {
        exports.export(name, ExportKind::Func, library.add(runtime::entry(body, threads)));
    }
    if let Some(fail) = lowered.fail {
        library.define(fail, runtime::fail(threads));
    }
    if let Some(dispatch) = lowered.dispatch {
        let try_run_task = library.add(runtime::try_run_task(memory));
        library.define(dispatch, runtime::dispatch(try_run_task));
        exports.export("work", ExportKind::Func, library.add(runtime::work(try_run_task, threads)));
        exports.export("abandon", ExportKind::Func, library.add(runtime::abandon(try_run_task, memory, threads)));
    }
    exports
}

/// Begins a module. One with a `shared` memory gets a table of the `tasks` functions, which threads call indirectly.
fn sections_before_code(
    bodies: &[EncodedFunction],
    exports: &ExportSection,
    tasks: Vec<u32>,
    shared: bool,
) -> wasm_encoder::Module {
    let (types, functions) = signatures(bodies);
    let mut imports = ImportSection::new();
    let maximum = shared.then_some(1 << 16);
    let imported = MemoryType { minimum: 0, maximum, memory64: false, shared, page_size_log2: None };
    imports.import(MEMORY_MODULE, MEMORY_NAME, imported);
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(&imports).section(&functions);
    if shared {
        let (minimum, element_type) = (tasks.len() as u64, RefType::FUNCREF);
        let table = TableType { element_type, table64: false, minimum, maximum: Some(minimum), shared: false };
        module.section(TableSection::new().table(table));
    }
    module.section(exports);
    if shared {
        module.section(ElementSection::new().active(None, &ConstExpr::i32_const(0), Elements::Functions(tasks.into())));
    }
    module.section(&DataCountSection { count: 1 });
    module
}

/// Returns the offset in the module at which each function begins.
fn add_code_section(module: &mut wasm_encoder::Module, bodies: &[EncodedFunction]) -> Vec<usize> {
    let (mut code, mut starts) = (CodeSection::new(), Vec::new());
    for body in bodies {
        code.function(&body.function);
        starts.push(code.byte_len() - body.function.byte_len());
    }
    let code_start = module.section(&code).as_slice().len() - code.byte_len();
    starts.iter_mut().for_each(|start| *start += code_start);
    starts
}

fn source_map(bodies: &[EncodedFunction], starts: &[usize], labels: &[Rc<Label>], stages: &[Rc<str>]) -> Vec<Origin> {
    let mut origins = Vec::new();
    for (body, start) in bodies.iter().zip(starts) {
        let ends = body.marks.iter().skip(1).map(|mark| mark.0).chain([body.function.byte_len()]);
        for (&(from, mark), to) in body.marks.iter().zip(ends) {
            if from < to && (mark.span != Span::NONE || mark.label.is_some() || mark.statement.is_some()) {
                let bytes = (start + from) as u32..(start + to) as u32;
                let label = mark.label.map(|label| labels[label].clone());
                let stage = mark.statement.map(|statement| stages[statement as usize].clone());
                origins.push(Origin { bytes, span: mark.span, label, stage });
            }
        }
    }
    origins
}

fn check_size(body: &EncodedFunction) -> Result<()> {
    if body.locals <= MAX_LOCALS && body.function.byte_len() <= MAX_FUNCTION_BYTES {
        return Ok(());
    }
    Err(too_large(body.span))
}

/// The distinct function types, and the type of each function.
fn signatures(bodies: &[EncodedFunction]) -> (TypeSection, FunctionSection) {
    let mut known: Vec<(&[Type], &[Type])> = Vec::new();
    known.insert(runtime::TASK_TYPE as usize, (&[Type::I32; 3], &[]));
    let mut functions = FunctionSection::new();
    for body in bodies {
        let signature = (&body.parameters[..], &body.results[..]);
        let index = known.iter().position(|other| *other == signature).unwrap_or_else(|| {
            known.push(signature);
            known.len() - 1
        });
        functions.function(index as u32);
    }
    let mut types = TypeSection::new();
    for (parameters, results) in known {
        let encoded = |types: &[Type]| types.iter().map(|value_type| value_type.encoded()).collect::<Vec<_>>();
        types.ty().function(encoded(parameters), encoded(results));
    }
    (types, functions)
}
