//! What the playground asks of the compiler. Both ways it is JSON, in the shapes of www/src/engine/protocol.ts.

use std::cell::{LazyCell, RefCell};

use js_sys::{Function, Object, Reflect, Uint8Array, WebAssembly};
use wasm_bindgen::prelude::*;
use wasm_encoder::{CodeSection, ExportKind, ExportSection, FunctionSection, TypeSection, ValType};

use super::messages::{read, write};
use super::{Settings, check_request, describe_kernel};
use crate::auto::Knobs;
use crate::compile::{self, Kernel};
use crate::diagnostic::Result;
use crate::host;
use crate::inspect::{self, Engine, Followed, Request, Session};
use crate::ir::TensorId;

/// The last program whose reduction was followed. It is only a cache: opening a part of a tree, or picking the next
/// element, need not make the samples again. The request's text changes whenever the data that is given does.
struct Kept {
    request: String,
    session: Session,
    samples: Vec<(TensorId, Vec<u8>)>,
    followed: Option<Followed>,
}

thread_local! {
    static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) };
    static ENGINE: LazyCell<Engine> = LazyCell::new(|| {
        let has_relaxed_simd = host::has_relaxed_simd();
        Engine { has_relaxed_simd, fuses: has_relaxed_simd && product_is_unrounded() == Some(true) }
    });
}

fn engine() -> Engine {
    ENGINE.with(|engine| **engine)
}

/// Runs a relaxed `a * a - b` whose product rounds to exactly `b`. Parameters keep the engine from folding it.
fn product_is_unrounded() -> Option<bool> {
    let mut types = TypeSection::new();
    types.ty().function([ValType::F32; 2], [ValType::F32]);
    let mut probe = wasm_encoder::Function::new([]);
    let mut code = probe.instructions();
    code.local_get(0).f32x4_splat().local_get(0).f32x4_splat().local_get(1).f32x4_splat();
    code.f32x4_relaxed_madd().f32x4_extract_lane(0).end();
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(FunctionSection::new().function(0));
    module
        .section(ExportSection::new().export("probe", ExportKind::Func, 0))
        .section(CodeSection::new().function(&probe));

    let module = host::compile(module.as_slice()).ok()?;
    let exports = WebAssembly::Instance::new(&module, &Object::new()).ok()?.exports();
    let probe: Function = Reflect::get(&exports, &"probe".into()).ok()?.unchecked_into();
    let (a, b): (f64, f64) = (1.0 + 1.0 / 4096.0, 1.0 + 1.0 / 2048.0);
    Some(probe.call2(&JsValue::NULL, &a.into(), &(-b).into()).ok()?.as_f64()? != 0.0)
}

#[wasm_bindgen]
pub fn analyze(request: &str) -> Result<String> {
    write(&inspect::analyze(&read(request)?, engine()))
}

#[wasm_bindgen]
pub fn builtins() -> Result<String> {
    write(&inspect::builtins())
}

#[wasm_bindgen]
pub fn work(request: &str) -> Result<String> {
    write(&inspect::work(&read::<Request>(request)?.check()?.1))
}

#[wasm_bindgen(js_name = sizesWithin)]
pub fn sizes_within(request: &str, budget: &str) -> Result<String> {
    write(&read::<Request>(request)?.sizes_within(read(budget)?)?)
}

/// `given` holds the bytes of some inputs, by name.
fn bytes_in(given: &Object) -> impl Fn(&str) -> Option<Vec<u8>> {
    |name| Some(Reflect::get(given, &name.into()).ok()?.dyn_into::<Uint8Array>().ok()?.to_vec())
}

#[wasm_bindgen]
pub fn trace(request: &str, given: &Object) -> Result<String> {
    let session = Session::new(&read(request)?, engine())?;
    write(&inspect::trace(&session, &session.inputs(&bytes_in(given))?))
}

#[wasm_bindgen]
pub fn lowering(request: &str) -> Result<String> {
    write(&inspect::lowering(&Session::new(&read(request)?, engine())?)?)
}

#[wasm_bindgen]
pub fn sections(request: &str) -> Result<String> {
    write(&inspect::sections(&Session::new(&read(request)?, engine())?.nest))
}

/// As `compile`, but the module's run is only one of the sections.
#[wasm_bindgen(js_name = compileSection)]
pub fn compile_section(request: &super::Request, settings: &Settings, section: usize) -> Result<JsValue> {
    let (graph, options) = (check_request(request)?.1, settings.options());
    let schedule = compile::choose_schedule(&graph, &options, Knobs::default())?;
    let mut nest = compile::lower(&graph, &schedule, &options)?;
    if let Some(section) = inspect::sections(&nest).get(section) {
        nest = inspect::alone(&nest, graph.tensors.len(), section);
    }
    let module = compile::emit(&nest, &options, &mut |_, _| {})?;
    Ok(describe_kernel(&graph, &Kernel { schedule, nest, module }, settings))
}

#[wasm_bindgen(js_name = spotValues)]
pub fn spot_values(request: &str, given: &Object, spots: &str) -> Result<Vec<u8>> {
    let (program, graph) = read::<Request>(request)?.check()?;
    let inputs = inspect::inputs(&program, &graph, &bytes_in(given))?;
    inspect::spot_values(graph, &inputs, &read(spots)?)
}

/// Gives the program with one element followed, and keeps that for the next call.
fn with_followed(
    request: &str,
    given: &Object,
    stage: &str,
    cell: &[i32],
    answer: &dyn Fn(&Kept, &Followed) -> Result<String>,
) -> Result<String> {
    let cell: Vec<i64> = cell.iter().map(|&at| at.into()).collect();
    let mut kept = match KEPT.take().filter(|kept| kept.request == request) {
        Some(kept) => kept,
        None => {
            let session = Session::new(&read(request)?, engine())?;
            Followed::expect_possible(&session, stage, &cell)?;
            Kept { request: request.into(), samples: session.inputs(&bytes_in(given))?, session, followed: None }
        }
    };
    let followed = match kept.followed.take().filter(|followed| followed.stage == stage && followed.cell == cell) {
        Some(followed) => followed,
        None => Followed::new(&kept.session, &kept.samples, stage, &cell)?,
    };
    let text = answer(&kept, &followed);
    KEPT.set(Some(Kept { followed: Some(followed), ..kept }));
    text
}

#[wasm_bindgen]
pub fn follow(request: &str, given: &Object, stage: &str, cell: &[i32]) -> Result<String> {
    with_followed(request, given, stage, cell, &|kept, followed| {
        write(&followed.summary(&kept.session, &kept.samples)?)
    })
}

#[wasm_bindgen]
pub fn parts(request: &str, given: &Object, stage: &str, cell: &[i32], window: &str) -> Result<String> {
    let window = read(window)?;
    with_followed(request, given, stage, cell, &|kept, followed| {
        write(&followed.parts(&kept.session, &kept.samples, window)?)
    })
}
