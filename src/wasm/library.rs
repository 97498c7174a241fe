//! The list of a module's functions.
//!
//! A call names a function by its index, and is often generated before that function exists. So an index can be
//! reserved first and its body defined later. Helpers, such as the loop that computes `gcd`, are built last, once each,
//! and only if something has called them.

use super::machine::{EncodedFunction, Graph, Type};
use super::select::{Selector, VectorGroup};
use crate::ir::Op;
use crate::machine::Machine;

/// A function without side effects that any part of the module may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    Gcd,
    Pow,
    /// A math function on one vector, whose lanes have the given width.
    Float(Op, usize),
}

#[derive(Default)]
pub struct Library {
    bodies: Vec<Option<EncodedFunction>>,
    helpers: Vec<(Helper, u32)>,
    /// How many graph nodes the module has spent on inlined math functions.
    pub inlined: usize,
}

impl Library {
    pub fn reserve(&mut self) -> u32 {
        self.bodies.push(None);
        self.bodies.len() as u32 - 1
    }

    pub fn define(&mut self, index: u32, body: EncodedFunction) {
        self.bodies[index as usize] = Some(body);
    }

    pub fn add(&mut self, body: EncodedFunction) -> u32 {
        let index = self.reserve();
        self.define(index, body);
        index
    }

    /// The index of a helper, which is reserved on first use.
    pub fn helper(&mut self, helper: Helper) -> u32 {
        if let Some(&(_, index)) = self.helpers.iter().find(|(known, _)| *known == helper) {
            return index;
        }
        let index = self.reserve();
        self.helpers.push((helper, index));
        index
    }

    /// Builds the helpers that were called, and returns all functions in the order of their indices.
    pub fn finish(mut self, machine: &Machine) -> Vec<EncodedFunction> {
        for (helper, index) in std::mem::take(&mut self.helpers) {
            let body = self.build(helper, machine);
            self.define(index, body);
        }
        self.bodies.into_iter().map(|body| body.expect("every reserved function has been defined")).collect()
    }

    fn build(&mut self, helper: Helper, machine: &Machine) -> EncodedFunction {
        let (result, arity, lanes) = match helper {
            Helper::Float(op, width) => (Type::V128, op.arity(), 16 / width),
            Helper::Gcd | Helper::Pow => (Type::I64, 2, 1),
        };
        let mut graph = Graph::new(vec![result]);
        let parameters: Vec<_> = (0..arity).map(|_| graph.parameter(result)).collect();
        let mut selector = Selector { graph: &mut graph, library: self, lanes, relaxed: machine.relaxed_simd };
        let value = match helper {
            Helper::Gcd => selector.gcd_loop(parameters[0], parameters[1]),
            Helper::Pow => selector.power_loop(parameters[0], parameters[1]),
            Helper::Float(op, width) => {
                let operands = parameters.iter().map(|&vector| VectorGroup { width, parts: vec![vector] });
                selector.inline_function(op, operands.collect()).parts[0]
            }
        };
        graph.return_with(vec![value]);
        graph.finish(machine)
    }
}
