//! Writes statements one after another, so that an algorithm reads as it will run.

use std::rc::Rc;

use crate::ir::{DType, ExprId, Exprs, Extent, Index, Op, TensorId};
use crate::nest::build::Builder;
use crate::nest::instance::Instance;
use crate::nest::{ForLoop, Label, Lanes, Purpose, Stmt, Store, Unroll};

pub struct Writer<'a> {
    pub builder: &'a mut Builder,
    instance: &'a Instance,
    /// The body that is being written.
    stmts: Vec<Stmt>,
}

/// How a loop runs.
#[derive(Clone, Copy)]
pub enum Marking {
    Plain,
    Unrolled(Unroll),
    /// With at most this many lanes.
    Vector(i64),
}

/// The most that a count can be, at the sizes in use.
pub fn room_for(count: &Index) -> Extent {
    if count.is_of_sizes() { count.clone() } else { count.upper_bound().into() }
}

impl<'a> Writer<'a> {
    pub fn new(builder: &'a mut Builder, instance: &'a Instance) -> Self {
        Writer { builder, instance, stmts: Vec::new() }
    }

    pub fn into_statements(self) -> Vec<Stmt> {
        self.stmts
    }

    pub fn exprs(&mut self) -> &mut Exprs {
        &mut self.builder.pipeline.exprs
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.stmts.push(stmt);
    }

    pub fn buffer(&mut self, name: &str, dtype: DType, shape: &[Extent]) -> TensorId {
        let stage = &self.instance.scheduled.stage;
        let buffer = self.builder.new_buffer(format!("{}.{name}", stage.name), dtype, shape.to_vec(), stage.span);
        self.push(Stmt::Alloc(buffer));
        buffer
    }

    /// A buffer of one element, which starts as `value`.
    pub fn variable(&mut self, name: &str, dtype: DType, value: i64) -> TensorId {
        let buffer = self.buffer(name, dtype, &[]);
        let value = self.exprs().int(dtype, value);
        self.set(buffer, &[], value);
        buffer
    }

    /// A buffer of `length` elements, which all start as `value`.
    pub fn filled(&mut self, name: &str, dtype: DType, length: Extent, value: i64) -> TensorId {
        let buffer = self.buffer(name, dtype, std::slice::from_ref(&length));
        let value = self.exprs().int(dtype, value);
        self.each("j", length, Marking::Vector(super::LANES), &|writer, j| writer.set(buffer, &[j], value));
        buffer
    }

    pub fn dtype(&self, buffer: TensorId) -> DType {
        self.builder.pipeline.tensors[buffer.0].dtype
    }

    pub fn get(&mut self, buffer: TensorId, subscripts: &[Index]) -> ExprId {
        let dtype = self.dtype(buffer);
        self.exprs().load(buffer, dtype, subscripts.to_vec())
    }

    /// An element that fits `i32`, for use in a subscript.
    pub fn get_index(&mut self, buffer: TensorId, subscripts: &[Index]) -> Index {
        let element = self.get(buffer, subscripts);
        self.exprs().to_index(element)
    }

    pub fn set(&mut self, buffer: TensorId, subscripts: &[Index], value: ExprId) {
        self.set_all(&[(buffer, subscripts, value)]);
    }

    /// One statement, which works out all the subscripts and values before it stores any.
    pub fn set_all(&mut self, stores: &[(TensorId, &[Index], ExprId)]) {
        let mut assign = self.instance.assign(&[], &[], Vec::new(), Purpose::Copy);
        for &(buffer, subscripts, value) in stores {
            let dtype = self.dtype(buffer);
            let value = self.exprs().cast(value, dtype);
            assign.stores.push(Store { buffer, subscripts: subscripts.to_vec(), value });
        }
        self.push(Stmt::Assign(assign));
    }

    /// `buffer[subscripts] = op(buffer[subscripts], operand)`.
    pub fn update(&mut self, buffer: TensorId, subscripts: &[Index], op: Op, operand: ExprId) {
        let old = self.get(buffer, subscripts);
        let new = self.apply(op, old, operand);
        self.set(buffer, subscripts, new);
    }

    /// Applies an operator in the dtype of its first operand.
    pub fn apply(&mut self, op: Op, a: ExprId, b: ExprId) -> ExprId {
        let exprs = self.exprs();
        let b = exprs.cast(b, exprs.dtype(a));
        exprs.apply(op, &[a, b])
    }

    pub fn apply_index(&mut self, op: Op, a: ExprId, b: Index) -> ExprId {
        let b = self.exprs().index(b);
        self.apply(op, a, b)
    }

    fn body(&mut self, write: &dyn Fn(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.stmts);
        write(self);
        std::mem::replace(&mut self.stmts, outer)
    }

    pub fn when(&mut self, condition: ExprId, write: &dyn Fn(&mut Self)) {
        if self.exprs().as_bool(condition) != Some(false) {
            let body = self.body(write);
            self.stmts.extend(Stmt::guarded(&self.builder.pipeline.exprs, condition, body));
        }
    }

    /// A loop over `0..end`, or just its body if that runs once.
    pub fn each(&mut self, name: &str, end: Index, marking: Marking, write: &dyn Fn(&mut Self, Index)) {
        self.each_with_lane(name, end, marking, &|writer, at, _| write(writer, at));
    }

    /// The same, with a body that is also given its lane.
    pub fn each_with_lane(
        &mut self,
        name: &str,
        end: Index,
        marking: Marking,
        write: &dyn Fn(&mut Self, Index, Index),
    ) {
        if end.as_constant() == Some(1) {
            return write(self, 0.into(), 0.into());
        }
        let (stage, extent) = (&self.instance.scheduled.stage, end.upper_bound());
        let var = self.builder.loop_var(&stage.name, name, &room_for(&end));
        let (unroll, lanes) = match marking {
            Marking::Plain => (Unroll::No, None),
            Marking::Unrolled(unroll) => (unroll, None),
            Marking::Vector(lanes) => {
                let count = lanes.min(extent);
                (Unroll::No, Some(Lanes { count, var: self.exprs().var(&format!("{name}.lane"), &count.into()) }))
            }
        };
        let body = self.body(&|writer| write(writer, var.into(), lanes.map_or(0.into(), |lanes| lanes.var.into())));
        let (spans, stage) = (vec![stage.span], stage.name.as_str().into());
        let label = Rc::new(Label { stage, name: name.into(), is_reduction: false, is_written: false, spans });
        self.push(
            ForLoop { var, start: 0.into(), end, parallel: false, unroll, lanes, condition: None, label, body }.into(),
        );
    }
}
