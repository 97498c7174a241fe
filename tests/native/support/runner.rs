//! Runs a module in `wasmi`, and fails the test if it is invalid or writes where it must not.

use nestling::internals::diagnostic::Diagnostic;
use nestling::internals::ir::{Role, Tensor, TensorId, VALUE};
use nestling::internals::nest::Stmt;
use nestling::internals::wasm::isolated::{MemoryRegion, emit_isolated};
use nestling::internals::wasm::{Module, abi};
use nestling::internals::{Kernel, Options};
use wasmparser::Operator;

use super::one_thread::without_atomics;
use super::watch::{self, Watch};

/// The number of guard bytes before and after a module's memory range. It is therefore also the module's `base`.
pub const GUARD: usize = 4096;
/// The byte that memory is filled with. It makes a huge float and a subscript far out of range, so a read of memory
/// that was never written shows in the result.
const FILLER: u8 = 0x7b;

/// Who runs the tasks of a parallel loop. `wasmi` has one thread, so either the caller or a worker runs them all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tasks {
    /// The caller, which takes them in ascending order.
    ToCaller,
    /// The last worker, which takes them in descending order.
    ToWorker,
}

/// A module in a memory of its own, after `init`.
pub struct Instance<'a> {
    module: &'a Module,
    tensors: &'a [Tensor],
    /// The length of its memory range.
    bytes: usize,
    store: wasmi::Store<Watch>,
    instance: wasmi::Instance,
    memory: wasmi::Memory,
}

type Inputs<'a> = [(TensorId, &'a [u8])];
type Outcome = Result<Vec<(TensorId, Vec<u8>)>, Diagnostic>;

/// Prepares and runs a module, and gives its outputs. `tensors` are those of the graph or of the nest.
/// With threads it does so for each kind of [`Tasks`], and the two must agree.
pub fn run(module: &Module, tensors: &[Tensor], inputs: &Inputs) -> Outcome {
    run_within(module, &[], tensors, inputs)
}

/// The same for a kernel's code with guard bytes around every buffer, and each load and store watched.
pub fn run_watched(kernel: &Kernel, options: &Options, inputs: &Inputs) -> Outcome {
    run_watched_at(kernel, options, &[], inputs)
}

/// The same at other values of the open sizes, at which it leaves them.
pub fn run_watched_at(kernel: &Kernel, options: &Options, sizes: &[(String, i64)], inputs: &Inputs) -> Outcome {
    let nest = kernel.nest.finalized(options.threads > 1, &mut |_, _| {})?;
    nest.exprs.set_sizes(sizes);
    let (module, regions) = emit_isolated(&nest, &options.target(), 2048)?;
    run_within(&module, &regions, &nest.buffers, inputs)
}

/// Like [`run`], and checks that every access stays within one of `regions`, unless there are none.
pub fn run_within(module: &Module, regions: &[MemoryRegion], tensors: &[Tensor], inputs: &Inputs) -> Outcome {
    let once = |tasks| {
        let mut instance = Instance::within(module, regions, tensors, tasks);
        if !module.sizes.is_empty() {
            instance.resize(regions)?;
        }
        inputs.iter().for_each(|(tensor, bytes)| instance.write(*tensor, bytes));
        instance.call("prepare")?;
        instance.call("run")?;
        let outputs = (0..tensors.len()).filter(|&id| tensors[id].is_output() || tensors[id].is_state());
        Ok(outputs.map(|id| (TensorId(id), instance.read(TensorId(id)))).collect::<Vec<_>>())
    };
    let result = once(Tasks::ToCaller);
    if module.threads > 1 {
        assert!(result.as_ref().ok() == once(Tasks::ToWorker).as_ref().ok(), "the order of the tasks matters");
    }
    result
}

/// About how many statements a run goes through, at most.
pub fn statements_run(list: &[Stmt]) -> f64 {
    let count = |stmt: &Stmt| match stmt {
        Stmt::Loop(for_loop) => for_loop.trips().upper_bound().max(0) as f64 * statements_run(&for_loop.body).max(1.0),
        _ => 1.0 + statements_run(stmt.body()),
    };
    list.iter().map(count).sum()
}

/// The name of each instruction, as `wasmparser` spells it, function by function. A shuffle that only keeps a load in
/// its place is called `Tie`.
pub fn instructions(module: &Module) -> Vec<Vec<String>> {
    let name = |operator: Operator| match operator {
        Operator::I8x16Shuffle { lanes } if lanes.into_iter().eq(0..16) => "Tie".to_string(),
        _ => format!("{operator:?}").split([' ', '(']).next().unwrap().to_string(),
    };
    let bodies = wasmparser::Parser::new(0).parse_all(&module.bytes).filter_map(|payload| match payload.unwrap() {
        wasmparser::Payload::CodeSectionEntry(body) => Some(body.get_operators_reader().unwrap()),
        _ => None,
    });
    bodies.map(|operators| operators.into_iter().map(|operator| name(operator.unwrap())).collect()).collect()
}

impl<'a> Instance<'a> {
    pub fn new(module: &'a Module, tensors: &'a [Tensor], tasks: Tasks) -> Instance<'a> {
        Instance::within(module, &[], tensors, tasks)
    }

    fn within(module: &'a Module, regions: &[MemoryRegion], tensors: &'a [Tensor], tasks: Tasks) -> Instance<'a> {
        wasmparser::Validator::new().validate_all(&module.bytes).expect("the module is invalid");
        let bytes = if module.threads > 1 { without_atomics(module, tasks) } else { module.bytes.clone() };
        let bytes = if regions.is_empty() { bytes } else { watch::reporting(&bytes) };
        let engine = wasmi::Engine::default();
        let mut store = wasmi::Store::new(&engine, Watch::new(regions, &|_| None));
        let pages = (module.memory_bytes as usize + 2 * GUARD).div_ceil(1 << 16) as u32;
        let memory = wasmi::Memory::new(&mut store, wasmi::MemoryType::new(pages, None)).unwrap();
        memory.data_mut(&mut store).fill(FILLER);
        let compiled = wasmi::Module::new(&engine, &bytes).unwrap();
        let imports = [wasmi::Func::wrap(&mut store, watch::access).into(), memory.into()];
        let instance =
            wasmi::Instance::new(&mut store, &compiled, &imports[usize::from(regions.is_empty())..]).unwrap();
        instance.get_typed_func::<i32, ()>(&store, "init").unwrap().call(&mut store, GUARD as i32).unwrap();
        store.data_mut().thread = Some(if tasks == Tasks::ToCaller { 0 } else { module.threads - 1 });
        Instance { module, tensors, bytes: module.memory_bytes as usize, store, instance, memory }
    }

    fn word(&self, offset: u32) -> u32 {
        u32::from_le_bytes(self.memory.data(&self.store)[GUARD + offset as usize..][..4].try_into().unwrap())
    }

    fn outcome(&self, status: i32, error: impl Fn(i64) -> Diagnostic) -> Result<(), Diagnostic> {
        let [low, high] = [0, 4].map(|part| i64::from(self.word(abi::FAULT_VALUE + part)));
        if status == 0 { Ok(()) } else { Err(error(high << 32 | low)) }
    }

    /// Calls `resize` with the present values of the open sizes, and makes room.
    fn resize(&mut self, regions: &[MemoryRegion]) -> Result<(), Diagnostic> {
        let sizes = self.module.sizes.iter().map(|size| size.value.get() as i32);
        let arguments: Vec<wasmi::Val> = [GUARD as i32].into_iter().chain(sizes).map(Into::into).collect();
        let (mut status, thread) = ([wasmi::Val::I32(0)], self.store.data_mut().thread.take());
        let resize = self.instance.get_func(&self.store, "resize").unwrap();
        resize.call(&mut self.store, &arguments, &mut status).unwrap();
        let status = status[0].i32().unwrap();
        self.outcome(status, |value| {
            let mut error = self.module.size_errors[status as usize - 1].clone();
            error.message = error.message.replace(VALUE, &value.to_string());
            error
        })?;
        self.bytes = self.word(abi::BYTES) as usize;
        let before = self.memory.data(&self.store).len();
        self.memory
            .grow(&mut self.store, (self.bytes + 2 * GUARD).saturating_sub(before).div_ceil(1 << 16) as u64)
            .unwrap();
        self.memory.data_mut(&mut self.store)[before..].fill(FILLER);
        let locate = |words: &[u32]| Some(words.iter().map(|&word| self.word(word)).sum::<u32>() - GUARD as u32);
        *self.store.data_mut() = Watch::new(regions, &locate);
        self.store.data_mut().thread = thread;
        Ok(())
    }

    fn range(&self, tensor: TensorId) -> std::ops::Range<usize> {
        let entry = self.module.offsets.iter().position(|(id, _)| *id == tensor).unwrap();
        let start = self.word(abi::ADDRESSES + 4 * entry as u32) as usize;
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
        let status =
            function.call(&mut self.store, GUARD as i32).unwrap_or_else(|trap| panic!("the kernel trapped: {trap}"));

        let memory = self.memory.data(&self.store);
        let is_intact = |bytes: &[u8]| bytes.iter().all(|&byte| byte == FILLER);
        let after = &memory[GUARD + self.bytes..][..GUARD];
        assert!(is_intact(&memory[..GUARD]) && is_intact(after), "the kernel wrote outside its range");
        for tensor in tensors {
            let (name, range) = (&self.tensors[tensor.0].name, self.range(tensor));
            assert!(is_intact(&memory[range.end..][..abi::SLACK as usize]), "the kernel wrote past the end of {name}");
        }
        assert!(self.store.data().gaps().all(|gap| is_intact(&memory[gap])), "the kernel wrote between its buffers");
        assert!(before.iter().all(|(tensor, bytes)| self.read(*tensor) == *bytes), "the kernel changed an input");
        self.outcome(status, |value| self.module.failure(status, value))
    }
}
