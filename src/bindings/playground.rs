//! The exports that only the playground calls. Requests and reports are JSON, with the types of www/src/engine/wire.ts.

use std::cell::RefCell;

use js_sys::{Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;

use super::messages::{read, write};
use super::{Settings, check_request, describe_kernel, opened};
use crate::compile::{self, Kernel};
use crate::diagnostic::Result;
use crate::host;
use crate::inspect::{self, FollowedElement, ProgramRequest, Session};
use crate::ir::TensorId;

/// The last program whose reduction was followed, so that opening a part of the tree, or picking another element, does
/// not compile it and make its inputs again. The request's text is the key: it changes whenever the user's data does.
struct ReductionCache {
    request: String,
    session: Session,
    inputs: Vec<(TensorId, Vec<u8>)>,
    followed: Option<FollowedElement>,
}

thread_local! {
    static REDUCTION_CACHE: RefCell<Option<ReductionCache>> = const { RefCell::new(None) };
}

#[wasm_bindgen]
pub fn analyze(request: &str) -> Result<String> {
    write(&inspect::analyze(&read(request)?, host::machine()))
}

#[wasm_bindgen]
pub fn builtins() -> Result<String> {
    write(&inspect::builtins())
}

#[wasm_bindgen]
pub fn work(request: &str) -> Result<String> {
    write(&inspect::work(&read::<ProgramRequest>(request)?.check()?.1))
}

#[wasm_bindgen(js_name = sizesWithin)]
pub fn sizes_within(request: &str, budget: &str) -> Result<String> {
    write(&read::<ProgramRequest>(request)?.sizes_within(read(budget)?)?)
}

/// The source with the stages of each `grad` written out.
#[wasm_bindgen]
pub fn backward(request: &super::Request) -> Result<String> {
    let (program, graph) = check_request(request)?;
    Ok(inspect::with_gradients_written_out(&request.source(), &program, &graph))
}

/// `given` holds the bytes of some inputs, by name.
fn bytes_in(given: &Object) -> impl Fn(&str) -> Option<Vec<u8>> {
    |name| Some(Reflect::get(given, &name.into()).ok()?.dyn_into::<Uint8Array>().ok()?.to_vec())
}

#[wasm_bindgen]
pub fn trace(request: &str, given: &Object) -> Result<String> {
    let session = Session::new(&read(request)?, host::machine())?;
    write(&inspect::trace(&session, &session.inputs(&bytes_in(given))?))
}

#[wasm_bindgen]
pub fn lowering(request: &str) -> Result<String> {
    write(&inspect::lowering(&Session::new(&read(request)?, host::machine())?)?)
}

#[wasm_bindgen]
pub fn sections(request: &str) -> Result<String> {
    write(&inspect::sections(&Session::new(&read(request)?, host::machine())?.nest))
}

/// Like `compile`, but the module's `run` executes only one section.
#[wasm_bindgen(js_name = compileSection)]
pub fn compile_section(request: &super::Request, settings: &Settings, section: usize) -> Result<JsValue> {
    let ((graph, open_sizes), options) = (opened(request)?, settings.options());
    let schedule = compile::propose(&graph, &options, &[])?.schedule;
    let mut nest = compile::lower(&graph, &schedule, &options)?;
    if let Some(section) = inspect::sections(&nest).get(section) {
        nest = inspect::isolate_section(&nest, graph.tensors.len(), section);
    }
    let module = compile::emit(&nest, &options, &mut |_, _| {})?;
    Ok(describe_kernel(&graph, open_sizes, &Kernel { schedule, nest, module }, settings))
}

#[wasm_bindgen(js_name = spotValues)]
pub fn spot_values(request: &str, given: &Object, spots: &str) -> Result<Vec<u8>> {
    let (program, graph) = read::<ProgramRequest>(request)?.check()?;
    let inputs = inspect::inputs(&program, &graph, &bytes_in(given))?;
    inspect::spot_values(graph, &inputs, &read(spots)?)
}

/// Follows one element of a reduction, or takes it from the cache, and calls `answer` with it.
fn with_followed(
    request: &str,
    given: &Object,
    stage: &str,
    cell: &[i32],
    answer: &dyn Fn(&ReductionCache, &FollowedElement) -> Result<String>,
) -> Result<String> {
    let cell: Vec<i64> = cell.iter().map(|&at| at.into()).collect();
    let mut cache = match REDUCTION_CACHE.take().filter(|cache| cache.request == request) {
        Some(cache) => cache,
        None => {
            let session = Session::new(&read(request)?, host::machine())?;
            FollowedElement::check_followable(&session, stage, &cell)?;
            ReductionCache {
                request: request.into(),
                inputs: session.inputs(&bytes_in(given))?,
                session,
                followed: None,
            }
        }
    };
    let followed = match cache.followed.take().filter(|followed| followed.stage == stage && followed.cell == cell) {
        Some(followed) => followed,
        None => FollowedElement::new(&cache.session, &cache.inputs, stage, &cell)?,
    };
    let text = answer(&cache, &followed);
    REDUCTION_CACHE.set(Some(ReductionCache { followed: Some(followed), ..cache }));
    text
}

#[wasm_bindgen]
pub fn follow(request: &str, given: &Object, stage: &str, cell: &[i32]) -> Result<String> {
    with_followed(request, given, stage, cell, &|cache, followed| {
        write(&followed.summary(&cache.session, &cache.inputs)?)
    })
}

#[wasm_bindgen]
pub fn parts(request: &str, given: &Object, stage: &str, cell: &[i32], window: &str) -> Result<String> {
    let window = read(window)?;
    with_followed(request, given, stage, cell, &|cache, followed| {
        write(&followed.parts(&cache.session, &cache.inputs, window)?)
    })
}
