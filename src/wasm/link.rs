//! Puts the functions, the runtime and the constants together in a module.

use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, ExportKind, ExportSection,
    FunctionSection, ImportSection, MemoryType, RefType, TableSection, TableType, TypeSection,
};

use super::abi::{MEMORY_MODULE, MEMORY_NAME};
use super::lower::{Lowered, too_large};
use super::machine::{Body, Type};
use super::{Module, Origin, runtime};
use crate::diagnostic::{Result, Span};
use crate::ir::Role;
use crate::nest::Nest;

// The limits of the WebAssembly JavaScript interface.
const MAX_LOCALS: usize = 50_000;
const LARGEST_FUNCTION: usize = 7_654_321;

pub fn link(nest: &Nest, lowered: Lowered) -> Result<Module> {
    let Lowered { mut library, memory, entries, tasks, threads, fail, dispatch, labels, statements, relaxed } = lowered;
    let memory_bytes = memory.total(threads)?;
    let mut exports = ExportSection::new();
    exports.export("init", ExportKind::Func, library.add(runtime::init(&memory, threads)));
    for (name, body) in ["prepare", "run"].into_iter().zip(entries) {
        exports.export(name, ExportKind::Func, library.add(runtime::entry(body, threads)));
    }
    if let Some(fail) = fail {
        library.define(fail, runtime::fail(threads));
    }
    if let Some(dispatch) = dispatch {
        let serve = library.add(runtime::serve(&memory));
        library.define(dispatch, runtime::dispatch(serve));
        exports.export("work", ExportKind::Func, library.add(runtime::work(serve, threads)));
        exports.export("abandon", ExportKind::Func, library.add(runtime::abandon(serve, &memory, threads)));
    }
    let bodies = library.finish(relaxed);
    bodies.iter().try_for_each(check_size)?;

    let (types, functions) = signatures(&bodies);
    let mut imports = ImportSection::new();
    let (shared, maximum) = (threads > 1, Some(1 << 16).filter(|_| threads > 1));
    let imported = MemoryType { minimum: 0, maximum, memory64: false, shared, page_size_log2: None };
    imports.import(MEMORY_MODULE, MEMORY_NAME, imported);
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(&imports).section(&functions);
    if shared {
        let (minimum, element_type) = (tasks.len() as u64, RefType::FUNCREF);
        let table = TableType { element_type, table64: false, minimum, maximum: Some(minimum), shared: false };
        module.section(TableSection::new().table(table));
    }
    module.section(&exports);
    if shared {
        module.section(ElementSection::new().active(None, &ConstExpr::i32_const(0), Elements::Functions(tasks.into())));
    }
    module.section(&DataCountSection { count: 1 });

    let (mut code, mut starts) = (CodeSection::new(), Vec::new());
    for body in &bodies {
        code.function(&body.function);
        starts.push(code.byte_len() - body.function.byte_len());
    }
    let code_start = module.section(&code).as_slice().len() - code.byte_len();
    let mut origins = Vec::new();
    for (body, start) in bodies.iter().zip(starts).filter(|_| crate::IS_INSPECTED) {
        let ends = body.marks.iter().skip(1).map(|mark| mark.0).chain([body.function.byte_len()]);
        for (&(from, mark), to) in body.marks.iter().zip(ends) {
            if from < to && (mark.span != Span::NONE || mark.label.is_some() || mark.statement.is_some()) {
                let bytes = (code_start + start + from) as u32..(code_start + start + to) as u32;
                let label = mark.label.map(|label| labels[label].clone());
                let stage = mark.statement.map(|statement| statements[statement as usize].clone());
                origins.push(Origin { bytes, span: mark.span, label, stage });
            }
        }
    }
    // One segment for all, since engines allow only 100,000.
    let constants: Vec<&[u8]> = memory.constants.iter().map(|(bytes, _)| *bytes).collect();
    module.section(DataSection::new().passive(constants.concat()));

    let offsets = memory.named.iter().copied().filter(|(id, _)| nest.buffers[id.0].role != Role::Kept).collect();
    Ok(Module { bytes: module.finish(), memory_bytes, threads, offsets, faults: nest.exprs.faults.clone(), origins })
}

fn check_size(body: &Body) -> Result<()> {
    if body.locals <= MAX_LOCALS && body.function.byte_len() <= LARGEST_FUNCTION {
        return Ok(());
    }
    Err(too_large(body.span))
}

fn signatures(bodies: &[Body]) -> (TypeSection, FunctionSection) {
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
        let encoded = |types: &[Type]| types.iter().map(|one| one.encoded()).collect::<Vec<_>>();
        types.ty().function(encoded(parameters), encoded(results));
    }
    (types, functions)
}
