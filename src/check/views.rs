//! Functions that rearrange whole tensors. Each is a map from the result's positions to the operand's.

use super::Checker;
use super::convert::Type;

use super::value::{Elements, Operand, Provenance, Value};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, ExprId, Exprs, Index, MAX_LOOPS, element_count};

/// Reshaping a view whose subscripts are heavier than this stores it first, since they would keep doubling.
const HEAVIEST_RESHAPED: usize = 48;
/// What a piece of a `cat` or a `stack` costs, against an operator.
const PIECE_STEPS: usize = 32;

impl Checker<'_> {
    pub fn view_positions(&mut self, shape: &[i64]) -> Result<Vec<Index>> {
        if shape.len() > MAX_LOOPS {
            return Err(self.error(Kind::Limit, format!("a tensor has at most {MAX_LOOPS} axes, not {}", shape.len())));
        }
        self.spend(shape.len())?;
        shape.iter().try_for_each(|&extent| self.extent(extent).map(drop))?;
        Ok(self.positions(shape))
    }

    pub fn view(&mut self, operand: &Operand, shape: Vec<i64>, subscripts: Vec<Index>) -> Operand {
        let (dtype, provenance) = self.viewed(operand);
        let element = self.read(operand, dtype, subscripts);
        Operand { provenance, ..self.formula(shape, element) }
    }

    /// Axis `n` of the result is the operand's `axes[n]`.
    pub fn permute(&mut self, operand: &Operand, axes: &[usize]) -> Result<Operand> {
        if axes.len() != operand.rank() {
            let message =
                format!("{} has rank {}, but the list has length {}", operand.describe(), operand.rank(), axes.len());
            return Err(self.error(Kind::Shape, message));
        }
        let shape: Vec<i64> = axes.iter().map(|&axis| operand.shape[axis]).collect();
        let mut subscripts = vec![Index::default(); axes.len()];
        for (&axis, position) in axes.iter().zip(self.view_positions(&shape)?) {
            subscripts[axis] = position;
        }
        Ok(self.view(operand, shape, subscripts))
    }

    /// Fills in the -1 of a shape for `reshape`.
    pub fn complete_shape(&self, operand: &Operand, mut shape: Vec<i64>) -> Result<Vec<i64>> {
        let count = element_count(&operand.shape);
        let refusal = |why: &str| {
            self.error(Kind::Shape, format!("{} cannot be reshaped to {shape:?}: {why}", operand.describe()))
        };
        let given: Vec<i64> = shape.iter().copied().filter(|&extent| extent != -1).collect();
        let rest = element_count(&given);
        match shape.len() - given.len() {
            _ if given.iter().any(|&extent| extent < 0) => Err(refusal("an extent is negative")),
            0 if rest == count => Ok(shape),
            0 => Err(refusal(&format!("it has {count} elements, not {rest}"))),
            1 if rest == 0 => Err(refusal("beside a 0, the -1 could be anything")),
            1 if count % rest != 0 => Err(refusal(&format!("its {count} elements are no multiple of {rest}"))),
            1 => {
                shape.iter_mut().filter(|extent| **extent == -1).for_each(|extent| *extent = count / rest);
                Ok(shape)
            }
            _ => Err(refusal("only one extent may be -1")),
        }
    }

    /// The same elements in a shape with as many.
    pub fn reshape(&mut self, operand: &Operand, shape: Vec<i64>) -> Result<Operand> {
        let positions = self.view_positions(&shape)?;
        let operand = &if self.heaviest_index(operand) > HEAVIEST_RESHAPED {
            self.hold(operand, "operand")?
        } else {
            operand.clone()
        };
        let old = &operand.shape;
        let mut subscripts = vec![Index::default(); old.len()];
        // Runs of axes with equal products are mapped on their own, which keeps most subscripts plain.
        let (mut from, mut to) = (0, 0);
        while from < old.len() && to < shape.len() && element_count(old) > 0 {
            if (old[from] == 1) != (shape[to] == 1) {
                *if old[from] == 1 { &mut from } else { &mut to } += 1;
                continue;
            }
            let (first_old, first_new) = (from, to);
            (from, to) = (from + 1, to + 1);
            loop {
                let counts = (element_count(&old[first_old..from]), element_count(&shape[first_new..to]));
                if counts.0.max(counts.1) > i32::MAX.into() {
                    return Err(self.error(Kind::Limit, "a reshape cannot join or split 2^31 elements or more".into()));
                }
                if counts.0 == counts.1 {
                    break;
                }
                *if counts.0 < counts.1 { &mut from } else { &mut to } += 1;
            }
            let flat = Index::flatten(&positions[first_new..to], &shape[first_new..to]);
            for axis in first_old..from {
                let stride = element_count(&old[axis + 1..from]);
                let quotient = if stride == 1 { flat.clone() } else { flat.floor_div(stride) };
                subscripts[axis] = if axis == first_old { quotient } else { quotient.modulo(old[axis]) };
            }
        }
        Ok(self.view(operand, shape, subscripts))
    }

    fn heaviest_index(&self, operand: &Operand) -> usize {
        let Elements::Formula(element) = operand.elements else { return 0 };
        let exprs = &self.graph.exprs;
        exprs
            .reachable(&[element])
            .iter()
            .flat_map(|&id| exprs.node(id).indices())
            .map(Index::weight)
            .max()
            .unwrap_or(0)
    }

    pub fn flatten(&mut self, operand: &Operand, start: usize, end: usize) -> Result<Operand> {
        if start > end {
            return Err(
                self.error(Kind::Shape, format!("`flatten` starts at axis {start}, after its end at axis {end}"))
            );
        }
        let shape = match &operand.shape[..] {
            [] => vec![1],
            old => [&old[..start], &[element_count(&old[start..=end])], &old[end + 1..]].concat(),
        };
        self.reshape(operand, shape)
    }

    pub fn expand(&mut self, operand: &Operand, asked: &[i64]) -> Result<Operand> {
        let mut shape = asked.to_vec();
        let mut fits = shape.len() >= operand.rank();
        for (extent, &own) in shape.iter_mut().rev().zip(operand.shape.iter().rev()) {
            *extent = if *extent == -1 { own } else { *extent };
            fits &= own == 1 || own == *extent;
        }
        if !fits {
            let error = self.error(Kind::Shape, format!("{} does not broadcast to {asked:?}", operand.describe()));
            return Err(error.hint("shapes are aligned at their ends, and only an extent of 1 can grow"));
        }
        self.view_positions(&shape)?;
        let (dtype, provenance) = self.viewed(operand);
        let element = self.broadcast(operand, dtype, &shape)?;
        Ok(Operand { provenance, ..self.formula(shape, element) })
    }

    pub fn unsqueeze(&mut self, operand: &Operand, axis: usize) -> Result<Operand> {
        let shape = [&operand.shape[..axis], &[1], &operand.shape[axis..]].concat();
        let mut subscripts = self.view_positions(&shape)?;
        subscripts.remove(axis);
        Ok(self.view(operand, shape, subscripts))
    }

    pub fn chunk(&mut self, operand: &Operand, count: i64, axis: usize) -> Result<Value> {
        if count < 1 || operand.rank() == 0 {
            return Err(self.error(Kind::Shape, format!("{} cannot be cut into {count} pieces", operand.describe())));
        }
        let extent = operand.shape[axis];
        let length = extent / count + i64::from(extent % count != 0);
        let count = if extent == 0 { count } else { (extent + length - 1) / length };
        self.spend(count.min(1 << 20) as usize * 200)?;
        let mut pieces = Vec::new();
        for start in (0..count).map(|piece| piece * length) {
            let mut shape = operand.shape.clone();
            shape[axis] = length.min(extent - start);
            let mut subscripts = self.view_positions(&shape)?;
            subscripts[axis] = subscripts[axis].clone() + start;
            pieces.push(self.view(operand, shape, subscripts).into());
        }
        Ok(Value::Pieces(pieces.into()))
    }

    pub fn embedding(&mut self, table: &Operand, ids: &Operand) -> Result<Operand> {
        if !ids.dtype.is_integer() {
            return Err(self.mismatch("integer ids", &ids.clone().into()).hint("cast with `i32(...)`"));
        }
        if table.rank() == 0 {
            return Err(self.error(Kind::Shape, format!("{} has no rows to look up", table.describe())));
        }
        let shape = [&ids.shape, &table.shape[1..]].concat();
        let mut subscripts = self.view_positions(&shape)?;
        self.needs_whole(ids, "used as a subscript");
        let id = self.read(ids, ids.dtype, subscripts.drain(..ids.rank()).collect());
        let mut checks = Vec::new();
        subscripts.insert(0, self.checked_subscript(table, 0, id, &mut checks));
        let rows = self.view(table, shape, subscripts);
        Ok(self.keep_checks(table, rows, &checks))
    }

    pub fn arange(&mut self, count: i64) -> Result<Operand> {
        let position = self.view_positions(&[count])?.remove(0);
        let position = self.graph.exprs.index(position);
        let element = self.graph.exprs.cast(position, DType::I64);
        Ok(self.formula(vec![count], element))
    }

    pub fn stack(&mut self, pieces: &[Operand], axis: i64) -> Result<Operand> {
        let first = self.first_piece(pieces)?;
        if let Some(other) = pieces.iter().find(|piece| piece.shape != first.shape) {
            let message =
                format!("{} and {} cannot be stacked: their shapes differ", first.describe(), other.describe());
            return Err(self.error(Kind::Shape, message));
        }
        let axis = self.axis(axis, first.rank() + 1)?;
        let shape = [&first.shape[..axis], &[pieces.len() as i64], &first.shape[axis..]].concat();
        self.join(pieces, shape, axis)
    }

    pub fn cat(&mut self, pieces: &[Operand], axis: i64) -> Result<Operand> {
        // As in PyTorch, a tensor of shape [0] goes with any other.
        let mut shaped = pieces.iter().filter(|piece| piece.shape != [0]);
        let first = shaped.clone().next().unwrap_or(self.first_piece(pieces)?);
        if first.rank() == 0 {
            let error = self.error(Kind::Shape, format!("{} has no axis to be joined along", first.describe()));
            return Err(error.hint("`stack` adds one"));
        }
        let axis = self.axis(axis, first.rank())?;
        let mut shape = first.shape.clone();
        shape[axis] = 0;
        shaped.try_for_each(|piece| {
            if piece.rank() != first.rank() || (0..first.rank()).any(|at| at != axis && piece.shape[at] != shape[at]) {
                let message =
                    format!("{} and {} cannot be joined along axis {axis}", first.describe(), piece.describe());
                return Err(self.error(Kind::Shape, message).hint("all other extents must be equal"));
            }
            shape[axis] += piece.shape[axis];
            Ok(())
        })?;
        self.join(pieces, shape, axis)
    }

    fn first_piece<'p>(&self, pieces: &'p [Operand]) -> Result<&'p Operand> {
        pieces.first().ok_or_else(|| self.error(Kind::Shape, "there are no tensors to join".into()))
    }

    /// Lays `pieces` end to end along `axis` of `shape`. A piece without that axis takes one place.
    fn join(&mut self, pieces: &[Operand], shape: Vec<i64>, axis: usize) -> Result<Operand> {
        let all: Vec<&Operand> = pieces.iter().collect();
        let (Type { dtype, .. }, provenance) = self.mixed(&all, Type::promoted(&all).strong());
        let positions = self.view_positions(&shape)?;
        let (mut parts, mut start) = (Vec::new(), 0);
        for piece in pieces.iter().filter(|piece| element_count(&piece.shape) > 0) {
            self.require_fit(piece, dtype)?;
            self.spend(PIECE_STEPS)?;
            let mut subscripts = positions.clone();
            let position = subscripts.remove(axis);
            let length = if piece.rank() == shape.len() { piece.shape[axis] } else { 1 };
            if piece.rank() == shape.len() {
                subscripts.insert(axis, if length == 1 && shape[axis] > 1 { 0.into() } else { position - start });
            }
            parts.push((start, self.read(piece, dtype, subscripts)));
            start += length;
        }
        self.statement.has_seams = true;
        let element = balanced(&mut self.graph.exprs, &positions[axis], &parts, dtype);
        Ok(Operand { provenance: Provenance { is_of_indices: false, ..provenance }, ..self.formula(shape, element) })
    }
}

/// Picks the last of `parts` that starts at or before `position`.
fn balanced(exprs: &mut Exprs, position: &Index, parts: &[(i64, ExprId)], dtype: DType) -> ExprId {
    match parts {
        [] => exprs.int(dtype, 0),
        [(_, only)] => *only,
        _ => {
            let (before, after) = parts.split_at(parts.len() / 2);
            let is_before = exprs.non_negative(-position.clone() + (after[0].0 - 1));
            let sides = [before, after].map(|side| balanced(exprs, position, side, dtype));
            exprs.select(is_before, sides[0], sides[1])
        }
    }
}
