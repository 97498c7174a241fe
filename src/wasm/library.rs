//! The functions of a module. One gets its index before its body, so that code can call it first.

use super::machine::{Body, Graph, Type};
use super::select::{Group, Selector};
use crate::ir::Op;

/// A function without effects that any part of the module may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    Gcd,
    Pow,
    /// A float function on one vector, with the width of its lanes.
    Float(Op, usize),
}

#[derive(Default)]
pub struct Library {
    bodies: Vec<Option<Body>>,
    helpers: Vec<(Helper, u32)>,
    /// How many nodes inlined float functions have taken.
    pub inlined: usize,
}

impl Library {
    pub fn reserve(&mut self) -> u32 {
        self.bodies.push(None);
        self.bodies.len() as u32 - 1
    }

    pub fn define(&mut self, index: u32, body: Body) {
        self.bodies[index as usize] = Some(body);
    }

    pub fn add(&mut self, body: Body) -> u32 {
        let index = self.reserve();
        self.define(index, body);
        index
    }

    pub fn helper(&mut self, helper: Helper) -> u32 {
        if let Some(&(_, index)) = self.helpers.iter().find(|(known, _)| *known == helper) {
            return index;
        }
        let index = self.reserve();
        self.helpers.push((helper, index));
        index
    }

    /// Every function in the order of the indices, with the helpers that were asked for.
    pub fn finish(mut self, relaxed: bool) -> Vec<Body> {
        for (helper, index) in std::mem::take(&mut self.helpers) {
            let body = self.build(helper, relaxed);
            self.define(index, body);
        }
        self.bodies.into_iter().flatten().collect()
    }

    fn build(&mut self, helper: Helper, relaxed: bool) -> Body {
        let (result, arity, lanes) = match helper {
            Helper::Float(op, width) => (Type::V128, op.arity(), 16 / width),
            Helper::Gcd | Helper::Pow => (Type::I64, 2, 1),
        };
        let mut graph = Graph::new(vec![result]);
        let parameters: Vec<_> = (0..arity).map(|_| graph.parameter(result)).collect();
        let mut selector = Selector { graph: &mut graph, library: self, lanes, relaxed };
        let value = match helper {
            Helper::Gcd => selector.gcd_loop(parameters[0], parameters[1]),
            Helper::Pow => selector.power_loop(parameters[0], parameters[1]),
            Helper::Float(op, width) => {
                let operands = parameters.iter().map(|&vector| Group { width, parts: vec![vector] });
                selector.inline_function(op, operands.collect()).parts[0]
            }
        };
        graph.return_with(vec![value]);
        graph.finish()
    }
}
