//! Rewrites a module that uses threads so that it runs in `wasmi`, which has no threads or atomic instructions.

use nestling::internals::wasm::{Module, abi};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, Function, InstructionSink, MemArg, MemoryType, ValType};
use wasmparser::Operator;

use super::runner::Tasks;

pub fn without_atomics(module: &Module, tasks: Tasks) -> Vec<u8> {
    let mut rewriter = OneThread { worker: (tasks == Tasks::ToWorker).then(|| module.threads as i32 - 1), work: 0 };
    let mut rewritten = wasm_encoder::Module::new();
    rewriter.parse_core_module(&mut rewritten, wasmparser::Parser::new(0), &module.bytes).unwrap();
    rewritten.finish()
}

/// Replaces atomic instructions by plain ones. A worker is called as soon as there are tasks, until they are done.
struct OneThread {
    worker: Option<i32>,
    /// The function index of the export `work`.
    work: u32,
}

/// Three spare locals. The functions that use atomics have so few locals that these are among the 16 that are added.
const SPARE_LOCALS: [u32; 3] = [13, 14, 15];

/// Writes `i32.atomic.rmw.sub` with plain loads and stores.
fn subtract(sink: &mut InstructionSink, word: MemArg) {
    let [address, amount, _] = SPARE_LOCALS;
    sink.local_set(amount).local_tee(address).i32_load(word);
    sink.local_get(address).local_get(address).i32_load(word).local_get(amount).i32_sub().i32_store(word);
}

/// Writes `i32.atomic.rmw.cmpxchg` with plain loads and stores.
fn compare_and_swap(sink: &mut InstructionSink, word: MemArg) {
    let [address, expected, replacement] = SPARE_LOCALS;
    sink.local_set(replacement).local_set(expected).local_tee(address).i32_load(word);
    sink.local_get(address).local_get(replacement).local_get(address).i32_load(word);
    sink.local_get(address).i32_load(word).local_get(expected).i32_eq().select().i32_store(word);
}

impl Reencode for OneThread {
    type Error = std::convert::Infallible;

    fn memory_type(&mut self, _: wasmparser::MemoryType) -> Result<MemoryType, reencode::Error> {
        Ok(MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None })
    }

    fn parse_export(
        &mut self,
        exports: &mut wasm_encoder::ExportSection,
        export: wasmparser::Export,
    ) -> Result<(), reencode::Error> {
        if export.name == "work" {
            self.work = export.index;
        }
        reencode::utils::parse_export(self, exports, export)
    }

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: wasmparser::FunctionBody,
    ) -> Result<(), reencode::Error> {
        let mut locals = Vec::new();
        for local in body.get_locals_reader()? {
            let (count, local_type) = local?;
            locals.push((count, self.val_type(local_type)?));
        }
        locals.push((16, ValType::I32));
        let mut function = Function::new(locals);
        for operator in body.get_operators_reader()? {
            let mut sink = function.instructions();
            match operator? {
                Operator::I32AtomicLoad { mut memarg } => {
                    if memarg.offset == abi::OPEN.into() {
                        memarg.offset = abi::UNFINISHED.into();
                    }
                    sink.i32_load(self.mem_arg(memarg)?);
                }
                Operator::I32AtomicStore { memarg } => {
                    sink.i32_store(self.mem_arg(memarg)?);
                    if let Some(worker) = self.worker.filter(|_| memarg.offset == abi::UNCLAIMED.into()) {
                        sink.local_get(0).i32_const(worker).call(self.work);
                    }
                }
                Operator::I32AtomicRmwSub { memarg } => subtract(&mut sink, self.mem_arg(memarg)?),
                Operator::I32AtomicRmwCmpxchg { memarg } => compare_and_swap(&mut sink, self.mem_arg(memarg)?),
                Operator::MemoryAtomicWait32 { .. } => _ = sink.unreachable(),
                other => _ = function.instruction(&self.instruction(other)?),
            }
        }
        code.function(&function);
        Ok(())
    }
}
