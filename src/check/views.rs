//! Functions that rearrange whole tensors, such as `reshape`, `permute` and `cat`.
//!
//! None of them copies data. Each maps the positions of its result to subscripts of its operand. With `X: f32[2, 3]`:
//!
//! ```text
//! permute(X, [1, 0])[i, j]  is  X[j, i]
//! flatten(X)[i]             is  X[i // 3, i % 3]
//! cat([X, X])[i, j]         is  X[i, j] if i < 2 else X[i - 2, j]
//! ```

use std::ops::Range;

use super::Checker;
use super::convert::Type;
use super::value::{Elements, Evaluated, Operand, Provenance};
use crate::diagnostic::{Kind, Result};
use crate::ir::{DType, ExprId, Exprs, Extent, Index, MAX_LOOPS, product};

/// A view whose subscripts weigh more than this is materialized before it is reshaped. Otherwise they could double in
/// size with every `reshape`.
const MAX_RESHAPED_WEIGHT: usize = 48;
/// The work of one piece of a `cat` or a `stack`, where an operator is 1.
const PIECE_STEPS: usize = 32;

impl Checker<'_> {
    /// The position variables of a new view, after checking its shape against the limits.
    pub fn view_positions(&mut self, shape: &[Extent]) -> Result<Vec<Index>> {
        if shape.len() > MAX_LOOPS {
            return Err(self.error(Kind::Limit, format!("a tensor has at most {MAX_LOOPS} axes, not {}", shape.len())));
        }
        self.charge_work(shape.len())?;
        shape.iter().try_for_each(|extent| self.extent(extent.clone()).map(drop))?;
        Ok(self.positions(shape))
    }

    /// Checks size expressions as a shape.
    pub fn extents(&mut self, shape: Vec<Extent>) -> Result<Vec<Extent>> {
        self.view_positions(&shape)?;
        shape.into_iter().map(|extent| self.extent(extent)).collect()
    }

    /// A tensor of `shape` whose element is that of `operand` at `subscripts`.
    pub fn view(&mut self, operand: &Operand, shape: Vec<Extent>, subscripts: Vec<Index>) -> Operand {
        let (dtype, provenance) = self.view_type(operand);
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
        let shape: Vec<Extent> = axes.iter().map(|&axis| operand.shape[axis].clone()).collect();
        let mut subscripts = vec![Index::default(); axes.len()];
        for (&axis, position) in axes.iter().zip(self.view_positions(&shape)?) {
            subscripts[axis] = position;
        }
        Ok(self.view(operand, shape, subscripts))
    }

    /// Fills in the -1 of a shape for `reshape`.
    pub fn complete_shape(&mut self, operand: &Operand, mut shape: Vec<Extent>) -> Result<Vec<Extent>> {
        shape.iter().try_for_each(|extent| self.require_no_wildcard(extent))?;
        let given: Vec<Extent> = shape.iter().filter(|extent| **extent != -1).cloned().collect();
        let (count, rest) = (product(&operand.shape), product(&given));
        let error = |why: &str| {
            let error =
                self.error(Kind::Shape, format!("{} cannot be reshaped to {shape:?}: {why}", operand.describe()));
            let hint = "build the shape from the same factors, as in `input X: f32[2 * N]` and `reshape(X, [N, 2])`";
            error.maybe_hint((count.is_open() || rest.is_open()).then(|| hint.into()))
        };
        match shape.len() - given.len() {
            _ if given.iter().any(|extent| extent.upper_bound() < 0) => Err(error("an extent is negative")),
            0 if rest == count => Ok(shape),
            0 => Err(error(&format!("it has {count} elements, not {rest}"))),
            1 => {
                let ambiguous = error("beside a 0, the -1 could be anything");
                let uneven = error(&format!("its {count} elements are not a multiple of {rest}"));
                self.refuse_if(vec![-rest.clone()], &rest, ambiguous)?;
                let (quotient, remainder) = count.long_division(&rest);
                shape.iter_mut().filter(|extent| **extent == -1).for_each(|extent| *extent = quotient.clone());
                if remainder == 0 { Ok(shape) } else { Err(uneven) }
            }
            _ => Err(error("only one extent may be -1")),
        }
    }

    /// In the shape of a `reshape` or an `expand`, -1 has a meaning of its own.
    fn require_no_wildcard(&self, extent: &Extent) -> Result<()> {
        if extent.is_open() && !self.open_extents.contains(extent) && extent.lower_bound() < 0 {
            let error = self.error(Kind::Shape, format!("the extent {extent} may be -1, which stands for another"));
            return Err(error.hint("narrow the range of the open size, so that the extent cannot be negative"));
        }
        Ok(())
    }

    /// The same elements, in row-major order, in a shape with the same count of elements.
    pub fn reshape(&mut self, operand: &Operand, shape: Vec<Extent>) -> Result<Operand> {
        let shape = self.extents(shape)?;
        let positions = self.positions(&shape);
        let is_too_complex = self.max_index_weight(operand) > MAX_RESHAPED_WEIGHT;
        let operand = &if is_too_complex { self.materialize(operand, "operand")? } else { operand.clone() };
        let old = &operand.shape;
        let mut subscripts = vec![Index::default(); old.len()];
        for (old_axes, new_axes) in self.matching_axes(old, &shape)? {
            let flat = Index::flatten(&positions[new_axes.clone()], &shape[new_axes]);
            let mut quotient = flat.clone();
            for axis in old_axes.clone().rev() {
                quotient = match product(&old[axis + 1..old_axes.end]).as_constant() {
                    Some(1) => flat.clone(),
                    Some(stride) => flat.floor_div(stride),
                    None => quotient.divided_by(&old[axis + 1]),
                };
                subscripts[axis] =
                    if axis == old_axes.start { quotient.clone() } else { quotient.modulo_by(&old[axis]) };
            }
        }
        Ok(self.view(operand, shape, subscripts))
    }

    /// Pairs the shortest runs of axes in two shapes that hold equally many elements. From `[2, 3, 4]` to `[6, 4]`,
    /// `2, 3` goes with `6`, and `4` with `4`. Mapping each pair separately keeps most subscripts free of divisions.
    fn matching_axes(&mut self, old: &[Extent], new: &[Extent]) -> Result<Vec<(Range<usize>, Range<usize>)>> {
        let mut pairs = Vec::new();
        let (mut old_end, mut new_end) = (0, 0);
        while old_end < old.len() && new_end < new.len() && product(old) != 0 {
            // An axis of extent 1 that the other shape lacks needs no partner.
            if (old[old_end] == 1) != (new[new_end] == 1) {
                *if old[old_end] == 1 { &mut old_end } else { &mut new_end } += 1;
                continue;
            }
            let (old_start, new_start) = (old_end, new_end);
            (old_end, new_end) = (old_end + 1, new_end + 1);
            loop {
                let (old_count, new_count) = (product(&old[old_start..old_end]), product(&new[new_start..new_end]));
                let error = self.error(Kind::Limit, "a reshape cannot join or split 2^31 elements or more".into());
                self.refuse_if(vec![old_count.maximum(&new_count) - (1 << 31)], &old_count, error)?;
                if old_count == new_count {
                    break;
                }
                // Open extents may be in no order. Either choice is then right, and at worst pairs longer runs.
                let is_old_short = old_count.upper_bound() < new_count.upper_bound() || new_end == new.len();
                *if is_old_short && old_end < old.len() { &mut old_end } else { &mut new_end } += 1;
            }
            pairs.push((old_start..old_end, new_start..new_end));
        }
        Ok(pairs)
    }

    fn max_index_weight(&self, operand: &Operand) -> usize {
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
            [] => vec![1.into()],
            old => [&old[..start], &[product(&old[start..=end])], &old[end + 1..]].concat(),
        };
        self.reshape(operand, shape)
    }

    pub fn expand(&mut self, operand: &Operand, requested: &[Extent]) -> Result<Operand> {
        let mut shape = requested.to_vec();
        let mut fits = shape.len() >= operand.rank();
        for (extent, current) in shape.iter_mut().rev().zip(operand.shape.iter().rev()) {
            if *extent == -1 {
                *extent = current.clone();
            } else if extent.is_open() {
                self.require_no_wildcard(extent)?;
                *extent = self.extent(extent.clone())?;
            }
            fits &= *current == 1 || current == extent;
        }
        if !fits {
            let error = self.error(Kind::Shape, format!("{} does not broadcast to {requested:?}", operand.describe()));
            return Err(error.hint("shapes are aligned at their ends, and only an extent of 1 can grow"));
        }
        let shape = self.extents(shape)?;
        let (dtype, provenance) = self.view_type(operand);
        let element = self.broadcast(operand, dtype, &shape)?;
        Ok(Operand { provenance, ..self.formula(shape, element) })
    }

    /// Drops those of `axes` whose extent is 1.
    pub fn squeeze(&mut self, operand: &Operand, axes: &[usize]) -> Result<Operand> {
        let mut shape = Vec::new();
        for (axis, extent) in operand.shape.iter().enumerate() {
            if !axes.contains(&axis) || extent.lower_bound() > 1 || *extent == 0 {
                shape.push(extent.clone());
            } else {
                self.fixed(extent, "whether `squeeze` drops an axis", "name the axes to drop, as in `squeeze(X, 0)`")?;
            }
        }
        self.reshape(operand, shape)
    }

    pub fn unsqueeze(&mut self, operand: &Operand, axis: usize) -> Result<Operand> {
        let shape = [&operand.shape[..axis], &[1.into()], &operand.shape[axis..]].concat();
        let mut subscripts = self.view_positions(&shape)?;
        subscripts.remove(axis);
        Ok(self.view(operand, shape, subscripts))
    }

    pub fn chunk(&mut self, operand: &Operand, count: i64, axis: usize) -> Result<Evaluated> {
        if count < 1 || operand.rank() == 0 {
            return Err(self.error(Kind::Shape, format!("{} cannot be cut into {count} pieces", operand.describe())));
        }
        let hint = "cut it with slices instead, as in `X[:N // 2]` and `X[N // 2:]`";
        let extent = self.fixed(&operand.shape[axis], "the pieces of `chunk`", hint)?;
        let length = extent / count + i64::from(extent % count != 0);
        let count = if extent == 0 { count } else { (extent + length - 1) / length };
        self.charge_work(count.min(1 << 20) as usize * 200)?;
        let mut pieces = Vec::new();
        for start in (0..count).map(|piece| piece * length) {
            let mut shape = operand.shape.clone();
            shape[axis] = length.min(extent - start).into();
            let mut subscripts = self.view_positions(&shape)?;
            subscripts[axis] = subscripts[axis].clone() + start;
            pieces.push(self.view(operand, shape, subscripts).into());
        }
        Ok(Evaluated::Pieces(pieces.into()))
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
        self.note_exact_use(ids, "used as a subscript");
        let id = self.read(ids, ids.dtype, subscripts.drain(..ids.rank()).collect());
        let mut checks = Vec::new();
        subscripts.insert(0, self.checked_subscript(table, 0, id, &mut checks));
        let rows = self.view(table, shape, subscripts);
        Ok(self.keep_checks(table, rows, &checks))
    }

    pub fn arange(&mut self, count: Extent) -> Result<Operand> {
        let shape = self.extents(vec![count])?;
        let position = self.positions(&shape).remove(0);
        let position = self.graph.exprs.index(position);
        let element = self.graph.exprs.cast(position, DType::I64);
        Ok(self.formula(shape, element))
    }

    pub fn stack(&mut self, pieces: &[Operand], axis: i64) -> Result<Operand> {
        let (shape, axis) = self.stacked_shape(pieces, axis)?;
        self.join(pieces, shape, axis)
    }

    /// A list of weak numbers of which some depend on open sizes. It is weak, as a list of literals is.
    pub fn weak_list(&mut self, items: &[Operand]) -> Result<Operand> {
        let shape = self.stacked_shape(items, 0)?.0;
        let dtype = Type::promoted(&items.iter().collect::<Vec<_>>()).dtype;
        let positions = self.view_positions(&shape)?;
        let mut parts = Vec::new();
        for (at, item) in (0..).zip(items) {
            self.charge_work(PIECE_STEPS)?;
            parts.push((at.into(), self.read(item, dtype, positions[1..].to_vec())));
        }
        let element = select_tree(&mut self.graph.exprs, &positions[0], &parts, dtype);
        Ok(Operand { is_weak: true, follows_sizes: true, ..self.formula(shape, element) })
    }

    /// The shape of a stack, and its new axis.
    fn stacked_shape(&self, pieces: &[Operand], axis: i64) -> Result<(Vec<Extent>, usize)> {
        let first = self.first_piece(pieces)?;
        if let Some(other) = pieces.iter().find(|piece| piece.shape != first.shape) {
            let message =
                format!("{} and {} cannot be stacked: their shapes differ", first.describe(), other.describe());
            return Err(self.error(Kind::Shape, message));
        }
        let axis = self.axis(axis, first.rank() + 1)?;
        Ok(([&first.shape[..axis], &[(pieces.len() as i64).into()], &first.shape[axis..]].concat(), axis))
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
        shape[axis] = 0.into();
        shaped.try_for_each(|piece| {
            if piece.rank() != first.rank() || (0..first.rank()).any(|at| at != axis && piece.shape[at] != shape[at]) {
                let message =
                    format!("{} and {} cannot be joined along axis {axis}", first.describe(), piece.describe());
                return Err(self.error(Kind::Shape, message).hint("all other extents must be equal"));
            }
            shape[axis] = shape[axis].clone() + &piece.shape[axis];
            Ok(())
        })?;
        self.join(pieces, shape, axis)
    }

    fn first_piece<'p>(&self, pieces: &'p [Operand]) -> Result<&'p Operand> {
        pieces.first().ok_or_else(|| self.error(Kind::Shape, "there are no tensors to join".into()))
    }

    /// Lays `pieces` end to end along `axis` of `shape`. A piece without that axis takes one place.
    fn join(&mut self, pieces: &[Operand], shape: Vec<Extent>, axis: usize) -> Result<Operand> {
        let all: Vec<&Operand> = pieces.iter().collect();
        let (Type { dtype, .. }, provenance) = self.mixed_type(&all, Type::promoted(&all).strong());
        let shape = self.extents(shape)?;
        let (positions, mut parts, mut start) = (self.positions(&shape), Vec::new(), Extent::from(0));
        for piece in pieces.iter().filter(|piece| product(&piece.shape) != 0) {
            self.require_fit(piece, dtype)?;
            self.charge_work(PIECE_STEPS)?;
            let mut subscripts = positions.clone();
            let position = subscripts.remove(axis);
            let length = if piece.rank() == shape.len() { piece.shape[axis].clone() } else { 1.into() };
            if piece.rank() == shape.len() {
                subscripts.insert(axis, if length == 1 && shape[axis] != 1 { 0.into() } else { position - &start });
            }
            parts.push((start.clone(), self.read(piece, dtype, subscripts)));
            start = start + &length;
        }
        self.batch.has_seams = true;
        let element = select_tree(&mut self.graph.exprs, &positions[axis], &parts, dtype);
        Ok(Operand { provenance: Provenance { is_of_indices: false, ..provenance }, ..self.formula(shape, element) })
    }
}

/// A balanced tree of conditionals that picks the last of `parts` to start at or before `position`.
fn select_tree(exprs: &mut Exprs, position: &Index, parts: &[(Extent, ExprId)], dtype: DType) -> ExprId {
    match parts {
        [] => exprs.int(dtype, 0),
        [(_, only)] => *only,
        _ => {
            let (before, after) = parts.split_at(parts.len() / 2);
            let is_before = exprs.non_negative(after[0].0.clone() - position - 1);
            let sides = [before, after].map(|side| select_tree(exprs, position, side, dtype));
            exprs.select(is_before, sides[0], sides[1])
        }
    }
}
