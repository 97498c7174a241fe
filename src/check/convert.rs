//! Promotion, casts and broadcasting: reads an operand's element in the dtype and at the subscripts that are needed.
//!
//! The formula of a whole tensor is written in *position variables*. There is one for each pair of an extent and a
//! distance from the last axis, and all tensors share them. So formulas of shapes `[2, 3]` and `[3]` already use the
//! same variable for their last axis, and can be combined as they are. Only a view, or an axis that is broadcast from
//! extent 1, needs a substitution, which [`Checker::read`] makes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::default_float::DefaultFloat;
use super::value::{Elements, Evaluated, Operand, Provenance};
use super::wrapping::is_index_arithmetic;
use super::{Checker, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, ExprId, Extent, Index, Node, Range, Role, Scalar, Tensor, TensorId, Var};

/// How many numbers of a list can be scanned for one unit of work.
const NUMBERS_PER_VISIT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub dtype: DType,
    pub is_weak: bool,
}

impl Type {
    pub fn of(operand: &Operand) -> Type {
        Type { dtype: operand.dtype, is_weak: operand.is_weak }
    }

    /// The type that it becomes when there is no other operand to adapt to.
    pub fn strong(self) -> Type {
        Type { dtype: if self.is_weak && self.dtype.is_float() { DType::F32 } else { self.dtype }, is_weak: false }
    }

    /// The type of an operation on both. A weak operand adapts to a strong one, unless its category is higher.
    pub fn join(self, other: Type) -> Type {
        match (self.is_weak, other.is_weak) {
            (false, true) => other.join(self),
            (true, false) if self.dtype.category() <= other.dtype.category() => other,
            (true, false) => self.strong(),
            (is_weak, _) => Type { dtype: self.dtype.promote(other.dtype), is_weak },
        }
    }

    /// The common type of `operands`. The strong ones are joined first, and the weak ones then adapt to the result.
    pub fn promoted(operands: &[&Operand]) -> Type {
        let types = |is_weak| {
            operands.iter().map(|operand| Type::of(operand)).filter(move |operand_type| operand_type.is_weak == is_weak)
        };
        types(false).chain(types(true)).fold(Type { dtype: DType::Bool, is_weak: true }, Type::join)
    }
}

/// Whether `dtype` is an integer of fewer than 32 bits.
pub fn is_narrow_integer(dtype: DType) -> bool {
    dtype.is_integer() && dtype.bytes() < 4
}

/// The dtype in which arithmetic on `dtype` is done: `f32` for the halves, and otherwise `dtype` itself.
pub fn compute_dtype(dtype: DType) -> DType {
    if dtype.is_half() { DType::F32 } else { dtype }
}

impl Checker<'_> {
    /// A new variable that runs over an axis of a whole tensor.
    pub fn unnamed_var(&mut self, extent: &Extent) -> Var {
        self.new_var("", VarInfo { extent: Some(extent.clone()), ..VarInfo::default() })
    }

    /// The variables in which formulas of this shape are written. Shapes that broadcast share theirs.
    pub fn position_vars(&mut self, shape: &[Extent]) -> Vec<Var> {
        let mut vars = Vec::new();
        for (axis, extent) in shape.iter().enumerate() {
            let key = (shape.len() - axis, extent.clone());
            let var = self.positions.get(&key).copied().unwrap_or_else(|| self.unnamed_var(extent));
            self.positions.insert(key, var);
            vars.push(var);
        }
        vars
    }

    pub fn positions(&mut self, shape: &[Extent]) -> Vec<Index> {
        self.position_vars(shape).into_iter().map(Index::from).collect()
    }

    pub fn broadcast_shapes(&self, operands: &[&Operand]) -> Result<Vec<Extent>> {
        let rank = operands.iter().map(|operand| operand.rank()).max().unwrap_or(0);
        let mut shape = vec![Extent::from(1); rank];
        for (count, operand) in operands.iter().enumerate() {
            for (back, extent) in operand.shape.iter().rev().enumerate() {
                let common = &mut shape[rank - 1 - back];
                if *common == 1 {
                    *common = extent.clone();
                } else if *extent != 1 && extent != common {
                    let has_it = |other: &&&Operand| other.shape.iter().rev().nth(back) == Some(common);
                    let other = operands[..count].iter().find(has_it).unwrap_or(operand);
                    let message = format!("{} and {} do not broadcast", other.describe(), operand.describe());
                    let hint = format!(
                        "shapes are aligned at their ends, and on axis -{} the extents {common} and {extent} differ",
                        back + 1
                    );
                    return Err(self.error(Kind::Shape, message).hint(hint));
                }
            }
        }
        Ok(shape)
    }

    /// The element of `operand`, as `dtype`, at the positions of a shape to which it broadcasts.
    pub fn broadcast(&mut self, operand: &Operand, dtype: DType, shape: &[Extent]) -> Result<ExprId> {
        self.require_fit(operand, dtype)?;
        let trailing = &shape[shape.len() - operand.rank()..];
        let mut subscripts = self.positions(&operand.shape);
        for ((subscript, extent), common) in subscripts.iter_mut().zip(&operand.shape).zip(trailing) {
            if extent != common {
                *subscript = 0.into();
            }
        }
        Ok(self.read(operand, dtype, subscripts))
    }

    /// The element of `operand` at `subscripts`, cast to `dtype`. A weak value is converted directly.
    pub fn read(&mut self, operand: &Operand, dtype: DType, subscripts: Vec<Index>) -> ExprId {
        if dtype != operand.dtype {
            self.note_conversion(operand, dtype);
            if dtype == DType::F64 {
                self.note_f64(operand);
            }
        }
        let element = match operand.elements {
            Elements::Known(ref numbers) if operand.shape.is_empty() => self.graph.exprs.constant(numbers[0]),
            Elements::Known(ref numbers) => {
                let tensor = self.constant_tensor(operand, numbers, dtype);
                self.graph.exprs.load(tensor, dtype, subscripts)
            }
            Elements::Stored(tensor) => self.graph.exprs.load(tensor, operand.dtype, subscripts),
            Elements::Formula(element) => {
                let pairs = self.position_vars(&operand.shape).into_iter().zip(subscripts);
                let substitutions: Vec<_> = pairs.filter(|(var, subscript)| subscript.as_var() != Some(*var)).collect();
                if substitutions.is_empty() {
                    element
                } else {
                    self.graph.exprs.substitute(&[element], &substitutions)[0]
                }
            }
        };
        if operand.is_weak && matches!(self.graph.exprs.node(element), Node::Select(..)) && dtype != operand.dtype {
            return self.cast_branches(element, dtype);
        }
        self.graph.exprs.cast(element, dtype)
    }

    /// The formula for one element of `operand`, in its position variables and its concrete dtype.
    pub fn element(&mut self, operand: &Operand) -> ExprId {
        let positions = self.positions(&operand.shape);
        self.read(operand, operand.concrete_dtype(), positions)
    }

    pub fn cast(&mut self, operand: &Operand, dtype: DType) -> Operand {
        let positions = self.positions(&operand.shape);
        let element = self.read(operand, dtype, positions);
        self.formula(operand.shape.clone(), element)
    }

    /// An implicit cast. Unlike [`Checker::cast`], it keeps the provenance if the dtype does not change.
    pub fn convert(&mut self, operand: &Operand, dtype: DType) -> Operand {
        let provenance = if dtype == operand.dtype { operand.provenance } else { Provenance::default() };
        Operand { provenance, ..self.cast(operand, dtype) }
    }

    pub fn strengthen(&mut self, operand: Operand) -> Operand {
        if operand.is_weak { self.convert(&operand, operand.concrete_dtype()) } else { operand }
    }

    /// The dtype and the provenance of a view of `operand`. A view of weak floats is a default float.
    pub fn view_type(&mut self, operand: &Operand) -> (DType, Provenance) {
        if !operand.is_weak || !operand.dtype.is_float() {
            return (operand.dtype, operand.provenance);
        }
        let is_list = operand.is_literal() && operand.rank() > 0;
        let (dtype, float) = if is_list { self.float_of(DType::F32, &[operand]) } else { self.promised_float() };
        (dtype, Provenance { float, ..operand.provenance })
    }

    /// The float dtype of a built-in such as `mean` or `softmax` on `operand`, and whether that is a default float.
    pub fn float_view_type(&mut self, operand: &Operand) -> (DType, Option<DefaultFloat>) {
        match self.view_type(operand) {
            (dtype, provenance) if dtype.is_float() => (dtype, provenance.float),
            _ => self.promised_float(),
        }
    }

    /// The type and the provenance of a value whose elements are taken from `operands`, as by `cat` or a conditional.
    pub fn mixed_type(&mut self, operands: &[&Operand], promoted: Type) -> (Type, Provenance) {
        let (dtype, float) = self.float_of(promoted.dtype, operands);
        let (wrap, is_of_indices) = (self.inherited_wrap(operands), is_index_arithmetic(operands));
        (Type { dtype, ..promoted }, Provenance { wrap, is_of_indices, float })
    }

    /// The nested conditionals at `root` and their branches, with every node after those that it contains.
    fn branches(&self, root: ExprId) -> Vec<ExprId> {
        let (mut pending, mut found) = (vec![root], rustc_hash::FxHashSet::default());
        while let Some(id) = pending.pop() {
            if let (true, &Node::Select(_, then, otherwise)) = (found.insert(id), self.graph.exprs.node(id)) {
                pending.extend([then, otherwise]);
            }
        }
        self.graph.exprs.add_work(found.len());
        let mut found: Vec<ExprId> = found.into_iter().collect();
        found.sort_unstable();
        found
    }

    /// Converts the sides of a weak conditional, so that nothing runs in `i64` or `f64`.
    fn cast_branches(&mut self, root: ExprId, dtype: DType) -> ExprId {
        let mut done = FxHashMap::default();
        for id in self.branches(root) {
            let new = match *self.graph.exprs.node(id) {
                Node::Select(condition, then, otherwise) => {
                    self.graph.exprs.select(condition, done[&then], done[&otherwise])
                }
                _ => self.graph.exprs.cast(id, dtype),
            };
            done.insert(id, new);
        }
        done[&root]
    }

    /// A value of a weak integer that the integer `dtype` cannot hold.
    pub fn unrepresentable_value(&self, operand: &Operand, dtype: DType) -> Option<i64> {
        if dtype.is_integer() && dtype != DType::I64 { self.weak_outside(operand, dtype.range()) } else { None }
    }

    /// A value of a weak integer that lies outside `range`.
    pub fn weak_outside(&self, operand: &Operand, range: Range) -> Option<i64> {
        if !operand.is_weak || operand.dtype != DType::I64 {
            return None;
        }
        let is_outside = |value: &i64| !(range.lo..=range.hi).contains(value);
        let Elements::Formula(root) = operand.elements else {
            self.graph.exprs.add_work(operand.known()?.len() / NUMBERS_PER_VISIT);
            return operand.known()?.iter().map(|number| number.as_i64()).find(is_outside);
        };
        self.branches(root).into_iter().find_map(|id| match self.graph.exprs.node(id) {
            Node::Select(..) => None,
            Node::Load(tensor, _) => {
                let Role::Constant(bytes) = &self.graph.tensors.get(tensor.0)?.role else { return None };
                self.graph.exprs.add_work(bytes.len() / 8);
                (0..bytes.len() / 8).map(|at| Scalar::read(DType::I64, bytes, at).as_i64()).find(is_outside)
            }
            _ => {
                let range = Some(self.graph.exprs.range(id)).filter(|&range| range != DType::I64.range())?;
                [range.lo, range.hi].into_iter().find(is_outside)
            }
        })
    }

    pub fn require_fit(&self, operand: &Operand, dtype: DType) -> Result<()> {
        let Some(value) = self.unrepresentable_value(operand, dtype).filter(|_| !self.context.is_dry_run) else {
            return Ok(());
        };
        let (name, range) = (dtype.name(), dtype.range());
        let wider = if i32::try_from(value).is_ok() { "i32" } else { "i64" };
        Err(self
            .error(Kind::Type, format!("{value} does not fit {name}, which holds {} to {}", range.lo, range.hi))
            .hint(format!("cast the {name} side first, with `{wider}(...)`")))
    }

    /// The constant tensor that holds a list's numbers as `dtype`. It is added to the graph on first use.
    fn constant_tensor(&mut self, list: &Operand, numbers: &Rc<[Scalar]>, dtype: DType) -> TensorId {
        let key = (numbers.as_ptr() as usize, dtype);
        if let Some((tensor, _)) = self.constants.get(&key) {
            return *tensor;
        }
        let mut bytes = vec![0; numbers.len() * dtype.bytes()];
        numbers.iter().enumerate().for_each(|(at, number)| number.cast(dtype).write(&mut bytes, at));
        let is_first = DType::ALL.iter().all(|&other| !self.constants.contains_key(&(key.0, other)));
        let is_global = |name: &&Rc<str>| match self.globals.get(&***name) {
            Some((_, Evaluated::Operand(global))) => {
                global.known().is_some_and(|known| known.as_ptr() == numbers.as_ptr())
            }
            _ => false,
        };
        let name = match list.name.as_ref().filter(is_global) {
            Some(name) if is_first => name.to_string(),
            Some(name) => format!("{name}.{}", dtype.name()),
            None => self.batch.local_name("list"),
        };
        let (tensor, span) = (TensorId(self.graph.tensors.len()), self.current_span());
        self.graph.tensors.push(Tensor {
            name,
            dtype,
            shape: list.shape.clone(),
            role: Role::Constant(bytes.into()),
            span,
        });
        self.constants.insert(key, (tensor, list.clone()));
        tensor
    }
}
