//! Reads and writes the playground's JSON. Reading uses the engine's `JSON.parse`, so the download needs no parser.
//!
//! The fields that are read here by name must be those of the Rust types, from which the page's types are generated.

use std::io;

use js_sys::{Array, JSON, Reflect};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use wasm_bindgen::prelude::*;

use super::data::{entries, integer};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::inspect::{Budget, ProgramRequest, SpotCheck, TreeWindow};

/// An object that the page has sent.
pub struct Fields(JsValue);

impl Fields {
    fn get(&self, name: &str) -> JsValue {
        Reflect::get(&self.0, &name.into()).unwrap_or_default()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).as_string().unwrap_or_default()
    }

    fn integer(&self, name: &str) -> i64 {
        integer(&self.get(name))
    }

    fn integers(&self, name: &str) -> Vec<i64> {
        self.get(name).unchecked_into::<Array>().iter().map(|item| integer(&item)).collect()
    }
}

impl From<Fields> for ProgramRequest {
    fn from(fields: Fields) -> ProgramRequest {
        let sizes = entries(&fields.get("sizes").unchecked_into(), integer);
        ProgramRequest { source: fields.text("source"), sizes, threads: fields.integer("threads") as u32 }
    }
}

impl From<Fields> for Budget {
    fn from(fields: Fields) -> Budget {
        Budget { work: fields.integer("work"), elements: fields.integer("elements"), size: fields.integer("size") }
    }
}

impl From<Fields> for TreeWindow {
    fn from(fields: Fields) -> TreeWindow {
        let [node, columns, head] = ["node", "columns", "head"].map(|name| fields.integer(name) as u32);
        TreeWindow { node, columns, head: head as usize }
    }
}

impl From<Fields> for SpotCheck {
    fn from(fields: Fields) -> SpotCheck {
        SpotCheck {
            output: fields.text("output"),
            positions: fields.integers("positions").into_iter().map(|position| position as u32).collect(),
            work: fields.integers("work").try_into().unwrap_or_default(),
            perturbation: fields.integer("perturbation") as i32,
        }
    }
}

fn bad_message() -> Diagnostic {
    Diagnostic::new(Kind::Input, Span::NONE, "a message between the page and the compiler is not valid JSON")
}

pub fn read<T: From<Fields>>(json: &str) -> Result<T> {
    Ok(Fields(JSON::parse(json).map_err(|_| bad_message())?).into())
}

/// Writes floats with the standard library, which the compiler contains anyway, instead of with serde_json's code.
struct StandardFloats;

impl Formatter for StandardFloats {
    fn write_f64<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        writer.write_all(format!("{value:?}").as_bytes())
    }
}

pub fn write(value: &impl Serialize) -> Result<String> {
    let mut bytes = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut bytes, StandardFloats)).map_err(|_| bad_message())?;
    String::from_utf8(bytes).map_err(|_| bad_message())
}
