//! Converts between plain JavaScript values and the compiler's types.

use js_sys::{Array, Object, Reflect};
use wasm_bindgen::prelude::*;

use crate::diagnostic::{Diagnostic, Span};

pub fn object(fields: &[(&str, JsValue)]) -> JsValue {
    fields.iter().fold(Object::new().into(), |object, (name, value)| with(object, name, value))
}

/// `object`, with one more field.
pub fn with(object: JsValue, name: &str, value: &JsValue) -> JsValue {
    // Setting a field of our own plain object cannot fail.
    let _ = Reflect::set(&object, &name.into(), value);
    object
}

pub fn list(items: impl IntoIterator<Item = JsValue>) -> JsValue {
    items.into_iter().collect::<Array>().into()
}

/// A plain number: an `i64` would become a `BigInt`.
pub fn number(value: i64) -> JsValue {
    (value as f64).into()
}

pub fn integer(value: &JsValue) -> i64 {
    value.as_f64().unwrap_or_default() as i64
}

pub fn entries<T>(object: &Object, read: impl Fn(&JsValue) -> T) -> Vec<(String, T)> {
    let pairs = Object::entries(object).into_iter().map(Array::unchecked_from_js);
    pairs.map(|pair: Array| (pair.get(0).as_string().unwrap_or_default(), read(&pair.get(1)))).collect()
}

fn span(span: Span) -> JsValue {
    list([span.start.into(), span.end.into()])
}

impl From<Diagnostic> for JsValue {
    fn from(diagnostic: Diagnostic) -> JsValue {
        let label = |(labelled, text): &(Span, String)| object(&[("span", span(*labelled)), ("text", text.into())]);
        object(&[
            ("kind", diagnostic.kind.name().into()),
            ("message", diagnostic.message.as_str().into()),
            ("span", span(diagnostic.span)),
            ("labels", list(diagnostic.labels.iter().map(label))),
            ("hint", diagnostic.hint.as_deref().into()),
        ])
    }
}

pub fn diagnostics(diagnostics: &[Diagnostic]) -> JsValue {
    list(diagnostics.iter().cloned().map(JsValue::from))
}
