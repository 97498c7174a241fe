//! A kernel on a memory of its own, as the package would place it.

use js_sys::{Function, Object, Reflect, Uint8Array, WebAssembly};
use nestling::internals::diagnostic::Result;
use nestling::internals::ir::{Graph, Role, TensorId};
use nestling::internals::program::Program;
use nestling::internals::wasm::{Module, abi};
use nestling::internals::{Options, compile, host, interpret};
use wasm_bindgen::{JsCast, JsValue};

/// Not 0, so that an address that leaves out the base goes wrong.
const BASE: u32 = 5 * abi::ALIGNMENT;

pub struct Loaded {
    program: Program,
    graph: Graph,
    pub module: Module,
    memory: WebAssembly::Memory,
    exports: Object,
}

pub fn default_options() -> Options {
    Options { scheduled: true, threads: 1, strict: false, machine: host::machine() }
}

impl Loaded {
    pub fn new(source: &str, options: &Options) -> Loaded {
        let program = Program::parse(source).unwrap();
        let graph = program.check(&[], &[]).unwrap();
        let module = compile(&graph, options).unwrap().module;
        let limits = Object::new();
        Reflect::set(&limits, &"initial".into(), &(BASE + module.memory_bytes).div_ceil(1 << 16).into()).unwrap();
        let memory = WebAssembly::Memory::new(&limits).unwrap();
        let exports = host::instantiate(&host::compile(&module.bytes).unwrap(), &memory).unwrap();
        let loaded = Loaded { program, graph, module, memory, exports };
        loaded.entry("init").call0(&JsValue::UNDEFINED).unwrap();
        loaded
    }

    /// An export, with the base as its argument.
    pub fn entry(&self, name: &str) -> Function {
        let function: Function = Reflect::get(&self.exports, &name.into()).unwrap().unchecked_into();
        function.bind1(&JsValue::UNDEFINED, &BASE.into()).unchecked_into()
    }

    fn bytes_at(&self, offset: u32, length: i64) -> Uint8Array {
        Uint8Array::new_with_byte_offset_and_length(&self.memory.buffer(), BASE + offset, length as u32)
    }

    fn buffer(&self, id: TensorId) -> Uint8Array {
        self.bytes_at(self.module.offset(id).unwrap(), self.graph.tensors[id.0].bytes())
    }

    pub fn tensor(&self, name: &str) -> Uint8Array {
        self.buffer(TensorId(self.graph.tensors.iter().position(|tensor| tensor.name == name).unwrap()))
    }

    pub fn run(&self) -> Result<()> {
        for name in ["prepare", "run"] {
            let status = self.entry(name).call0(&JsValue::UNDEFINED).unwrap().as_f64().unwrap() as i32;
            if status != 0 {
                let value = i64::from_le_bytes(self.bytes_at(abi::FAULT_VALUE, 8).to_vec().try_into().unwrap());
                return Err(self.module.failure(status, value));
            }
        }
        Ok(())
    }

    /// Runs on sample data, and expects exactly the same bits as the interpreter gives.
    pub fn assert_matches_interpreter(&self) {
        let ids = (0..self.graph.tensors.len()).map(TensorId);
        let samples: Vec<_> = ids
            .filter(|id| matches!(self.graph.tensors[id.0].role, Role::Input { .. }))
            .map(|id| (id, self.program.sample(&self.graph, id, 1).unwrap()))
            .collect();
        for (id, bytes) in &samples {
            self.buffer(*id).copy_from(bytes);
        }
        self.run().unwrap();
        let inputs: Vec<_> = samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
        for (id, expected) in interpret::run(&self.graph, &inputs).unwrap() {
            assert!(self.buffer(id).to_vec() == expected, "{} differs", self.graph.tensors[id.0].name);
        }
    }
}
