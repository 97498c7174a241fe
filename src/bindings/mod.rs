//! The functions that JavaScript calls. They take and return plain data, whose types js/compiler/compiler.ts declares.
//!
//! This file has the exports that the package needs, and `playground` adds those of the feature `inspect`. No call
//! depends on an earlier one, so the package can replace the instance after a trap. An error is thrown as a plain
//! object.

mod allocator;
mod data;
#[cfg(feature = "inspect")]
mod messages;
#[cfg(feature = "inspect")]
mod playground;

use js_sys::{Array, Function, Object, Uint8Array, WebAssembly};
use wasm_bindgen::prelude::*;

use self::data::{diagnostics, entries, integer, list, number, object, with};
use crate::compile::{self, Kernel, Options};
use crate::diagnostic::Result;
use crate::ir::{Extent, Graph, Role, Tensor, TensorId, VALUE};
use crate::machine::Machine;
use crate::program::{Dimension, Program, Size, settable_sizes};
use crate::{host, interpret};

#[wasm_bindgen]
extern "C" {
    /// A program with what is known of its sizes.
    #[wasm_bindgen(typescript_type = "{ source: string, sizes: object, shapes: object }")]
    pub type Request;
    #[wasm_bindgen(method, getter)]
    fn source(this: &Request) -> String;
    #[wasm_bindgen(method, getter)]
    fn sizes(this: &Request) -> Object;
    #[wasm_bindgen(method, getter)]
    fn shapes(this: &Request) -> Object;

    #[wasm_bindgen(typescript_type = "{ scheduled: boolean, threads: number, strict: boolean, text: boolean, \
        freeze?: boolean, target: 'host' | 'simd' | 'relaxed-simd' }")]
    pub type Settings;
    #[wasm_bindgen(method, getter)]
    fn scheduled(this: &Settings) -> bool;
    #[wasm_bindgen(method, getter)]
    fn threads(this: &Settings) -> u32;
    #[wasm_bindgen(method, getter)]
    fn strict(this: &Settings) -> bool;
    #[wasm_bindgen(method, getter)]
    fn freeze(this: &Settings) -> Option<bool>;
    /// Where the module is to run: in this engine on this processor, or wherever there is SIMD or relaxed SIMD.
    #[wasm_bindgen(method, getter)]
    fn target(this: &Settings) -> String;
    /// Whether to print the loops and the schedule.
    #[wasm_bindgen(method, getter)]
    fn text(this: &Settings) -> bool;
}

impl Settings {
    fn options(&self) -> Options {
        Options {
            scheduled: self.scheduled(),
            threads: self.threads(),
            strict: self.strict(),
            machine: match self.target().as_str() {
                "host" => host::machine(),
                portable => Machine::portable(portable == "relaxed-simd"),
            },
        }
    }
}

/// Without this, a panic would be a trap with no message.
#[wasm_bindgen(js_name = reportPanics)]
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
}

fn parse_source(source: &str) -> Result<Program> {
    Program::parse(source).map_err(|mut errors| errors.swap_remove(0))
}

fn check_request(request: &Request) -> Result<(Program, Graph)> {
    let program = parse_source(&request.source())?;
    let read_shape = |shape: &JsValue| Array::from(shape).iter().map(|extent| integer(&extent)).collect();
    let graph = program.check(&entries(&request.sizes(), integer), &entries(&request.shapes(), read_shape))?;
    Ok((program, graph))
}

/// The graph to compile, and the open sizes at the values that are asked for.
fn opened(request: &Request) -> Result<(Graph, JsValue)> {
    let (program, fixed) = check_request(request)?;
    let sizes = open_sizes(&program, &settable_sizes(&fixed));
    Ok((program.opened(fixed)?, sizes))
}

/// Each with its range, and with its value among `values` or else its default.
fn open_sizes(program: &Program, values: &[(String, i64)]) -> JsValue {
    let describe = |size: &Size| {
        let (range, name) = (size.range?, ("name", size.name.as_str().into()));
        let value = values.iter().find(|given| given.0 == size.name).map_or(size.default?.0, |given| given.1);
        Some(object(&[name, ("value", number(value)), ("from", number(range.lo)), ("to", number(range.hi))]))
    };
    list(program.sizes().iter().filter_map(describe))
}

fn tensors_where(graph: &Graph, wanted: fn(&Tensor) -> bool) -> impl Iterator<Item = (TensorId, &Tensor)> {
    graph
        .tensors
        .iter()
        .enumerate()
        .filter(move |(_, tensor)| wanted(tensor))
        .map(|(id, tensor)| (TensorId(id), tensor))
}

/// The tensors that a kernel's caller sees: its inputs and outputs, and its states with their flags.
fn ports(graph: &Graph) -> impl Iterator<Item = (TensorId, &Tensor)> {
    tensors_where(graph, |tensor| tensor.is_input() || tensor.is_output() || tensor.is_state())
}

/// An extent as a number, or as `[n]` if it is the formula `n` of a module.
fn describe_extent(extent: &Extent, formulas: &[Extent]) -> JsValue {
    let formula = formulas.iter().position(|formula| formula == extent);
    formula.map_or(number(extent.constant()), |formula| list([formula.into()]))
}

fn describe_sizes(graph: &Graph, formulas: &[Extent]) -> JsValue {
    let size = |size: &crate::ir::Size| {
        object(&[("name", size.name.as_str().into()), ("value", describe_extent(&size.value, formulas))])
    };
    list(graph.sizes.iter().map(size))
}

fn describe(tensor: &Tensor, formulas: &[Extent]) -> JsValue {
    object(&[
        ("name", tensor.name.as_str().into()),
        ("dtype", tensor.dtype.name().into()),
        ("shape", list(tensor.shape.iter().map(|extent| describe_extent(extent, formulas)))),
        ("input", tensor.is_input().into()),
        ("fixed", (tensor.role == Role::Input { fixed: true }).into()),
        ("output", tensor.is_output().into()),
        ("state", (tensor.role == Role::State { is_flag: false }).into()),
        ("flag", (tensor.role == Role::State { is_flag: true }).into()),
    ])
}

/// Checks syntax and names. Gives the inputs as declared, the open sizes, and the warnings.
#[wasm_bindgen]
pub fn parse(source: &str) -> Result<JsValue> {
    let program = parse_source(source)?;
    let dimension = |dimension: &Dimension| match dimension {
        Dimension::Size(name) => name.as_str().into(),
        Dimension::Number(extent) => number(*extent),
        Dimension::Formula => JsValue::UNDEFINED,
    };
    let inputs = program.inputs().iter().map(|input| {
        let dimensions = input.dimensions.as_ref().map(|dimensions| list(dimensions.iter().map(dimension)));
        object(&[("name", input.name.as_str().into()), ("dimensions", dimensions.into())])
    });
    let open_sizes = open_sizes(&program, &[]);
    Ok(object(&[("inputs", list(inputs)), ("openSizes", open_sizes), ("warnings", diagnostics(program.warnings()))]))
}

/// Every size, and the dtype and shape of every tensor.
#[wasm_bindgen]
pub fn check(request: &Request) -> Result<JsValue> {
    let (program, graph) = check_request(request)?;
    if program.sizes().iter().any(|size| size.range.is_some()) {
        program.opened(graph.clone())?;
    }
    let stages = tensors_where(&graph, |tensor| tensor.role == Role::Temporary);
    Ok(object(&[
        ("sizes", describe_sizes(&graph, &[])),
        ("openSizes", open_sizes(&program, &settable_sizes(&graph))),
        ("ports", list(ports(&graph).map(|(_, tensor)| describe(tensor, &[])))),
        ("stages", list(stages.map(|(_, tensor)| describe(tensor, &[])))),
        ("warnings", diagnostics(&graph.warnings)),
    ]))
}

/// Compiles a module, and describes its memory, its tensors and its run-time errors.
#[wasm_bindgen]
pub fn compile(request: &Request, settings: &Settings) -> Result<JsValue> {
    let (mut graph, open_sizes) = opened(request)?;
    graph.is_frozen = settings.freeze() == Some(true);
    Ok(describe_kernel(&graph, open_sizes, &compile::compile(&graph, &settings.options())?, settings))
}

fn describe_kernel(graph: &Graph, open_sizes: JsValue, kernel: &Kernel, settings: &Settings) -> JsValue {
    let module = &kernel.module;
    let (loops, schedule) =
        if settings.text() { (kernel.nest.to_string(), kernel.schedule.to_string()) } else { Default::default() };
    // A kernel must report its errors without the compiler, so these have `{value}` and `{n}` for the formula `n`.
    let extent = |extent: &Extent| match module.formulas.iter().position(|formula| formula == extent) {
        Some(formula) => format!("{{{formula}}}"),
        None => extent.to_string(),
    };
    object(&[
        ("wasm", Uint8Array::from(&module.bytes[..]).into()),
        ("memoryBytes", module.memory_bytes.into()),
        ("threads", module.threads.into()),
        ("ports", list(ports(graph).map(|(_, tensor)| describe(tensor, &module.formulas)))),
        ("faults", list(module.faults.iter().map(|fault| fault.worded(VALUE, &extent).into()))),
        ("sizes", describe_sizes(graph, &module.formulas)),
        ("openSizes", open_sizes),
        ("sizeErrors", diagnostics(&module.size_errors)),
        ("warnings", diagnostics(&graph.warnings)),
        ("loops", loops.into()),
        ("schedule", schedule.into()),
    ])
}

/// The automatic `schedule` of the stages that the program does not schedule, its `cost` in estimated cycles, and its
/// `alternatives`. Adding one of those to `picks` gives the schedule with that choice made otherwise.
#[wasm_bindgen]
pub fn schedule(request: &Request, settings: &Settings, picks: &[usize]) -> Result<JsValue> {
    let (graph, _) = opened(request)?;
    let mut proposal = compile::propose(&graph, &settings.options(), picks)?;
    proposal.schedule.blocks.retain(|block| block.is_automatic());
    Ok(object(&[
        ("schedule", proposal.schedule.to_string().into()),
        ("cost", proposal.cost.into()),
        ("alternatives", list((0..proposal.alternatives.len() as i64).map(number))),
    ]))
}

/// Runs the reference interpreter. `inputs` and `outputs` hold the tensors' bytes, in the order of `check`'s ports.
/// A state and its flag are in both.
#[wasm_bindgen]
pub fn interpret(request: &Request, inputs: Vec<Uint8Array>, outputs: Vec<Uint8Array>) -> Result<()> {
    let (_, graph) = check_request(request)?;
    let bytes: Vec<Vec<u8>> = inputs.iter().map(Uint8Array::to_vec).collect();
    let given: Vec<_> = tensors_where(&graph, |tensor| tensor.is_input() || tensor.is_state())
        .zip(&bytes)
        .map(|((id, _), bytes)| (id, &bytes[..]))
        .collect();
    for ((_, result), output) in interpret::run(&graph, &given)?.iter().zip(outputs) {
        output.copy_from(result);
    }
    Ok(())
}

/// Sample data for the inputs that are named.
#[wasm_bindgen]
pub fn sample(request: &Request, names: Vec<String>, seed: u32) -> Result<JsValue> {
    let (program, graph) = check_request(request)?;
    let samples = Array::new();
    for (id, tensor) in tensors_where(&graph, Tensor::is_input).filter(|(_, tensor)| names.contains(&tensor.name)) {
        let bytes = program.sample(&graph, id, seed.into())?;
        samples.push(&with(describe(tensor, &[]), "bytes", &Uint8Array::from(&bytes[..])));
    }
    Ok(samples.into())
}

/// Gives the compiled `module`, for workers, and the `exports` of an instance on `memory`.
#[wasm_bindgen]
pub fn instantiate(wasm: &[u8], memory: &WebAssembly::Memory) -> Result<JsValue> {
    let module = host::compile(wasm)?;
    let exports = host::instantiate(&module, memory)?;
    Ok(object(&[("module", module.into()), ("exports", exports.into())]))
}

/// The milliseconds that `runs` calls take in all.
#[wasm_bindgen]
pub fn time(run: &Function, runs: u32) -> Result<f64, JsValue> {
    host::time(run, runs)
}

/// The float operations of one run, unless they depend on the data.
#[cfg(feature = "inspect")]
#[wasm_bindgen(js_name = countFlops)]
pub fn count_flops(request: &Request) -> Result<Option<f64>> {
    Ok(crate::inspect::flops(&check_request(request)?.1))
}
