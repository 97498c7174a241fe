//! Helpers that build a nest in its final form by hand, compile it and run it.

use std::rc::Rc;

use nestling::internals::Machine;
use nestling::internals::diagnostic::{Diagnostic, Span};
use nestling::internals::ir::{DType, ExprId, Index, Op, Role, Scalar, Tensor, TensorId, Var};
use nestling::internals::nest::{Assign, ForLoop, Label, Nest, Purpose, Stmt, Store, Unroll};
use nestling::internals::wasm::{Module, Target, emit};

use crate::support::runner;

pub const RELAXED: Target = Target { machine: Machine::portable(true), threads: 1 };

#[derive(Default)]
pub struct NestBuilder {
    pub nest: Nest,
    inputs: Vec<(TensorId, Vec<u8>)>,
}

pub fn bytes(dtype: DType, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let stored = |value| Scalar::int(dtype, value).stored_bits().to_le_bytes()[..dtype.bytes()].to_vec();
    values.into_iter().flat_map(stored).collect()
}

pub fn numbers(dtype: DType, bytes: &[u8]) -> Vec<i64> {
    (0..bytes.len() / dtype.bytes()).map(|index| Scalar::read(dtype, bytes, index).as_i64()).collect()
}

pub fn index_of(var: Var) -> Index {
    var.into()
}

pub fn serial_loop(var: Var, body: Vec<Stmt>) -> Stmt {
    for_loop(var, false, body)
}

pub fn for_loop(var: Var, parallel: bool, body: Vec<Stmt>) -> Stmt {
    let label = Rc::new(Label {
        stage: "Y".into(),
        name: format!("v{}", var.id),
        is_reduction: false,
        is_written: false,
        spans: Vec::new(),
    });
    let (start, end) = (var.range.lo.into(), (var.range.hi + 1).into());
    Stmt::Loop(Box::new(ForLoop {
        var,
        start,
        end,
        parallel,
        unroll: Unroll::No,
        lanes: None,
        condition: None,
        label,
        body,
    }))
}

pub fn set(buffer: TensorId, subscripts: &[Index], value: ExprId) -> Stmt {
    let stores = vec![Store { buffer, subscripts: subscripts.to_vec(), value }];
    let span = Span { start: 3, end: 5 };
    Stmt::Assign(Assign { stores, purpose: Purpose::Compute, stage: "Y".into(), place: Vec::new(), span })
}

pub fn set_lanes(lanes: Var, buffer: TensorId, subscripts: &[Index], value: ExprId) -> Stmt {
    Stmt::Lanes(lanes, vec![set(buffer, subscripts, value)])
}

/// The instructions of the longest innermost loop.
pub fn hot_loop(module: &Module) -> Vec<String> {
    let functions = runner::instructions(module);
    let bodies = functions.iter().flat_map(|function| function.split(|name| name == "Loop").skip(1));
    let loops = bodies.filter_map(|body| Some(&body[..body.iter().position(|name| name == "BrIf")?]));
    loops.max_by_key(|body| body.len()).unwrap().to_vec()
}

pub fn count(instructions: &[String], part: &str) -> usize {
    instructions.iter().filter(|name| name.contains(part)).count()
}

impl NestBuilder {
    pub fn buffer(&mut self, role: Role, dtype: DType, shape: &[i64]) -> TensorId {
        let name = format!("T{}", self.nest.buffers.len());
        self.nest.buffers.push(Tensor {
            name,
            dtype,
            shape: shape.iter().map(|&extent| extent.into()).collect(),
            role,
            span: Span::NONE,
        });
        TensorId(self.nest.buffers.len() - 1)
    }

    /// An input whose element at each row-major position is `element` of that position.
    pub fn input(&mut self, dtype: DType, shape: &[i64], element: impl Fn(i64) -> i64) -> TensorId {
        self.input_of(dtype, shape, bytes(dtype, (0..shape.iter().product()).map(element)))
    }

    pub fn input_of(&mut self, dtype: DType, shape: &[i64], bytes: Vec<u8>) -> TensorId {
        let tensor = self.buffer(Role::Input { fixed: false }, dtype, shape);
        self.inputs.push((tensor, bytes));
        tensor
    }

    pub fn output(&mut self, dtype: DType, shape: &[i64]) -> TensorId {
        self.buffer(Role::Output { adds: false }, dtype, shape)
    }

    pub fn temporary(&mut self, dtype: DType, shape: &[i64]) -> TensorId {
        self.buffer(Role::Temporary, dtype, shape)
    }

    pub fn var(&mut self, extent: i64) -> Var {
        self.nest.exprs.var("v", &extent.into())
    }

    pub fn load(&mut self, buffer: TensorId, subscripts: &[Index]) -> ExprId {
        self.nest.exprs.load(buffer, self.nest.buffers[buffer.0].dtype, subscripts.to_vec())
    }

    pub fn load_as(&mut self, dtype: DType, buffer: TensorId, subscripts: &[Index]) -> ExprId {
        let element = self.load(buffer, subscripts);
        self.nest.exprs.cast(element, dtype)
    }

    pub fn int(&mut self, dtype: DType, value: i64) -> ExprId {
        self.nest.exprs.int(dtype, value)
    }

    pub fn op(&mut self, op: Op, operands: &[ExprId]) -> ExprId {
        self.nest.exprs.apply(op, operands)
    }

    pub fn emit(&mut self, target: Target, stmts: Vec<Stmt>) -> Module {
        self.nest.run = stmts;
        emit(&self.nest, &target).unwrap()
    }

    pub fn outputs(&self, module: &Module) -> Result<Vec<(TensorId, Vec<u8>)>, Diagnostic> {
        let inputs: Vec<(TensorId, &[u8])> = self.inputs.iter().map(|(tensor, bytes)| (*tensor, &bytes[..])).collect();
        runner::run(module, &self.nest.buffers, &inputs)
    }

    pub fn try_run(&self, module: &Module) -> Result<Vec<Vec<i64>>, Diagnostic> {
        let outputs = self.outputs(module)?;
        Ok(outputs.iter().map(|(tensor, bytes)| numbers(self.nest.buffers[tensor.0].dtype, bytes)).collect())
    }

    /// The first output, as integers.
    pub fn run(&self, module: &Module) -> Vec<i64> {
        self.try_run(module).unwrap().remove(0)
    }
}

pub fn table(count: i64, element: impl Fn(i64) -> i64) -> Vec<i64> {
    (0..count).map(element).collect()
}
