//! Runs a module in `wasmi`, and fails the test if it is invalid or writes where it must not.

use nestling::diagnostic::Diagnostic;
use nestling::ir::{Role, Tensor, TensorId};
use nestling::wasm::{Module, abi};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, Function, MemoryType, ValType};
use wasmparser::Operator;

const GUARD: usize = 4096;
/// As a float it is huge, and as a subscript far out of range, so reading what was never written shows.
const FILLER: u8 = 0x7b;

/// `wasmi` has one thread, so one party does all the tasks of a parallel loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tasks {
    /// In ascending order.
    ToCaller,
    /// To the last worker, which takes them in descending order.
    ToWorker,
}

/// A module in a memory of its own, after `init`.
pub struct Instance<'a> {
    module: &'a Module,
    tensors: &'a [Tensor],
    store: wasmi::Store<()>,
    instance: wasmi::Instance,
    memory: wasmi::Memory,
}

/// Prepares and runs a module, and gives its outputs. `tensors` are those of the graph or of the nest.
/// With threads it does so for each kind of [`Tasks`], and the two must agree.
pub fn run(
    module: &Module,
    tensors: &[Tensor],
    inputs: &[(TensorId, &[u8])],
) -> Result<Vec<(TensorId, Vec<u8>)>, Diagnostic> {
    let once = |tasks| {
        let mut instance = Instance::new(module, tensors, tasks);
        inputs.iter().for_each(|(tensor, bytes)| instance.write(*tensor, bytes));
        instance.call("prepare")?;
        instance.call("run")?;
        let outputs = (0..tensors.len()).filter(|&id| matches!(tensors[id].role, Role::Output { .. }));
        Ok(outputs.map(|id| (TensorId(id), instance.read(TensorId(id)))).collect::<Vec<_>>())
    };
    let result = once(Tasks::ToCaller);
    if module.threads > 1 {
        assert!(result.as_ref().ok() == once(Tasks::ToWorker).as_ref().ok(), "the order of the tasks matters");
    }
    result
}

/// The name of each instruction, as `wasmparser` spells it, function by function.
pub fn instructions(module: &Module) -> Vec<Vec<String>> {
    let name = |operator: Operator| format!("{operator:?}").split([' ', '(']).next().unwrap().to_string();
    let bodies = wasmparser::Parser::new(0).parse_all(&module.bytes).filter_map(|payload| match payload.unwrap() {
        wasmparser::Payload::CodeSectionEntry(body) => Some(body.get_operators_reader().unwrap()),
        _ => None,
    });
    bodies.map(|operators| operators.into_iter().map(|operator| name(operator.unwrap())).collect()).collect()
}

impl<'a> Instance<'a> {
    pub fn new(module: &'a Module, tensors: &'a [Tensor], tasks: Tasks) -> Instance<'a> {
        wasmparser::Validator::new().validate_all(&module.bytes).expect("the module is invalid");
        let bytes = if module.threads > 1 { without_atomics(module, tasks) } else { module.bytes.clone() };
        let engine = wasmi::Engine::default();
        let mut store = wasmi::Store::new(&engine, ());
        let pages = (module.memory_bytes as usize + 2 * GUARD).div_ceil(1 << 16) as u32;
        let memory = wasmi::Memory::new(&mut store, wasmi::MemoryType::new(pages, None)).unwrap();
        memory.data_mut(&mut store).fill(FILLER);
        let compiled = wasmi::Module::new(&engine, &bytes).unwrap();
        let instance = wasmi::Instance::new(&mut store, &compiled, &[memory.into()]).unwrap();
        instance.get_typed_func::<i32, ()>(&store, "init").unwrap().call(&mut store, GUARD as i32).unwrap();
        Instance { module, tensors, store, instance, memory }
    }

    fn range(&self, tensor: TensorId) -> std::ops::Range<usize> {
        let start = GUARD + self.module.offset(tensor).unwrap() as usize;
        start..start + self.tensors[tensor.0].bytes() as usize
    }

    pub fn write(&mut self, tensor: TensorId, bytes: &[u8]) {
        let range = self.range(tensor);
        self.memory.data_mut(&mut self.store)[range].copy_from_slice(bytes);
    }

    pub fn read(&self, tensor: TensorId) -> Vec<u8> {
        self.memory.data(&self.store)[self.range(tensor)].to_vec()
    }

    /// Swaps the `i32` at an offset in the header for `value`.
    pub fn swap_word(&mut self, offset: u32, value: i32) -> i32 {
        let word = &mut self.memory.data_mut(&mut self.store)[GUARD + offset as usize..][..4];
        i32::from_le_bytes(std::mem::replace(word.try_into().unwrap(), value.to_le_bytes()))
    }

    /// Calls `run`, which must trap, then `abandon` for each of `threads`.
    pub fn trap_and_abandon(&mut self, threads: &[i32]) {
        let run = self.instance.get_typed_func::<i32, i32>(&self.store, "run").unwrap();
        run.call(&mut self.store, GUARD as i32).unwrap_err();
        let abandon = self.instance.get_typed_func::<(i32, i32), ()>(&self.store, "abandon").unwrap();
        threads.iter().for_each(|&thread| abandon.call(&mut self.store, (GUARD as i32, thread)).unwrap());
    }

    /// Calls `prepare` or `run`.
    pub fn call(&mut self, export: &str) -> Result<(), Diagnostic> {
        let tensors = self.module.offsets.iter().map(|(tensor, _)| *tensor);
        let inputs = tensors.clone().filter(|tensor| matches!(self.tensors[tensor.0].role, Role::Input { .. }));
        let before: Vec<_> = inputs.map(|tensor| (tensor, self.read(tensor))).collect();
        let function = self.instance.get_typed_func::<i32, i32>(&self.store, export).unwrap();
        let status = function.call(&mut self.store, GUARD as i32).expect("the kernel trapped");

        let memory = self.memory.data(&self.store);
        let is_intact = |bytes: &[u8]| bytes.iter().all(|&byte| byte == FILLER);
        let after = &memory[GUARD + self.module.memory_bytes as usize..][..GUARD];
        assert!(is_intact(&memory[..GUARD]) && is_intact(after), "the kernel wrote outside its range");
        for tensor in tensors {
            let (name, range) = (&self.tensors[tensor.0].name, self.range(tensor));
            assert!(is_intact(&memory[range.end..][..abi::SLACK as usize]), "the kernel wrote past the end of {name}");
        }
        assert!(before.iter().all(|(tensor, bytes)| self.read(*tensor) == *bytes), "the kernel changed an input");
        let value = i64::from_le_bytes(memory[GUARD + abi::FAULT_VALUE as usize..][..8].try_into().unwrap());
        if status == 0 { Ok(()) } else { Err(self.module.failure(status, value)) }
    }
}

fn without_atomics(module: &Module, tasks: Tasks) -> Vec<u8> {
    let mut rewriter = OneThread { worker: (tasks == Tasks::ToWorker).then(|| module.threads as i32 - 1), work: 0 };
    let mut rewritten = wasm_encoder::Module::new();
    rewriter.parse_core_module(&mut rewritten, wasmparser::Parser::new(0), &module.bytes).unwrap();
    rewritten.finish()
}

/// Replaces atomic instructions by plain ones. A worker is called as soon as there are tasks, until they are done.
struct OneThread {
    worker: Option<i32>,
    /// The index of the export.
    work: u32,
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
        // The functions that use atomics have so few locals that these three are among the added ones.
        let (address, first, second) = (13, 14, 15);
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
                Operator::I32AtomicRmwSub { memarg } => {
                    let at = self.mem_arg(memarg)?;
                    sink.local_set(first).local_tee(address).i32_load(at);
                    sink.local_get(address).local_get(address).i32_load(at).local_get(first).i32_sub().i32_store(at);
                }
                Operator::I32AtomicRmwCmpxchg { memarg } => {
                    let at = self.mem_arg(memarg)?;
                    sink.local_set(second).local_set(first).local_tee(address).i32_load(at);
                    sink.local_get(address).local_get(second).local_get(address).i32_load(at);
                    sink.local_get(address).i32_load(at).local_get(first).i32_eq().select().i32_store(at);
                }
                Operator::MemoryAtomicWait32 { .. } => _ = sink.unreachable(),
                other => _ = function.instruction(&self.instruction(other)?),
            }
        }
        code.function(&function);
        Ok(())
    }
}
