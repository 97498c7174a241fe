//! A stage's list of loops, with the splits and fuses that made them.
//!
//! The loops that a stage starts with, one for each axis, are the *roots*. A split or a fuse adds new loops, records a
//! [`Relation`] between them and the old ones, and puts them in the old ones' place in `order`. Old loops stay in
//! `dims`, so that each root can later be worked out from the present loops (`domain.rs`).
//!
//! ```text
//!                         dims             order        relations
//! at first                i, k             i, k
//! split(i, io, ii, 4)     i, k, io, ii     io, ii, k    i = io * 4 + ii
//! reorder(k, ii)          i, k, io, ii     io, k, ii    i = io * 4 + ii
//! ```
//!
//! The list holds no extents, since those depend on where the stage is computed.

use super::{Directive, Tail, refusal};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Extent, MAX_LOOPS};

/// The most iterations in one step of a vector loop.
pub const MAX_LANES: i64 = 64;
/// Four vectors of `f32`, or one of bytes.
const DEFAULT_LANES: i64 = 16;

/// A loop that a stage has, or had before a split or a fuse.
pub type DimId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// Its iterations make different elements.
    Spatial,
    Reduction,
    /// It carries the state of a scan.
    Scan,
    /// The index of a scatter: results are set up and finished along it, but no step loops over it. The last two loops
    /// of a sort, over ranks and over elements, are of this kind too: they are always whole, and take no directive.
    Scattered,
}

/// For a vector loop, this counts steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    No,
    By(i64),
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    pub parallel: bool,
    pub unroll: Unroll,
    /// For a vector loop, the lanes of a step if they were written.
    pub vector: Option<Option<i64>>,
    pub head: i64,
    pub tail: i64,
    /// It runs over the blocks of a parallel reduction loop, each with a partial result.
    pub blocks: bool,
}

impl Marks {
    /// How many iterations one step of a vector loop takes.
    pub fn lanes(&self, extent: &Extent) -> Option<i64> {
        let extent = extent.upper_bound();
        let default = if extent <= MAX_LANES { extent } else { DEFAULT_LANES };
        self.vector.map(|written| written.unwrap_or(default).min(extent).clamp(1, MAX_LANES))
    }
}

#[derive(Clone, Debug)]
pub struct Dim {
    pub name: String,
    pub kind: LoopKind,
    pub marks: Marks,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Relation {
    /// `whole = outer * factor + inner - skip`. The skip puts peeled iterations in tiles of their own.
    Split {
        whole: DimId,
        outer: DimId,
        inner: DimId,
        factor: i64,
        tail: Tail,
        skip: i64,
        /// The loop is cut into this many parts, and `factor` is only what their length is a multiple of.
        blocks: Option<i64>,
    },
    Fuse {
        outer: DimId,
        inner: DimId,
        fused: DimId,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Loops {
    pub dims: Vec<Dim>,
    /// The loops that it started with.
    pub roots: Vec<DimId>,
    /// The loops now, outermost first.
    pub order: Vec<DimId>,
    pub(super) relations: Vec<Relation>,
    /// The loops in the order that would walk the roots row by row.
    row_major: Vec<DimId>,
    /// The kinds of loop for which a fuse has left no such order.
    unordered_kinds: Vec<LoopKind>,
    /// Whether they are those of a sort.
    pub(super) sorts: bool,
}

impl Loops {
    pub(super) fn add_root(&mut self, dim: Dim) -> DimId {
        let id = self.add(dim);
        for list in [&mut self.roots, &mut self.order, &mut self.row_major] {
            list.push(id);
        }
        id
    }

    /// Removes the loops of some roots, which must not be fused with others.
    pub(super) fn remove_roots(&mut self, roots: &[DimId]) {
        let gone = self.descendants(roots);
        for list in [&mut self.roots, &mut self.order, &mut self.row_major] {
            list.retain(|dim| !gone[*dim]);
        }
        self.relations.retain(|&(Relation::Split { outer, .. } | Relation::Fuse { outer, .. })| !gone[outer]);
        let kinds: Vec<LoopKind> = self.order.iter().map(|&dim| self.dims[dim].kind).collect();
        self.unordered_kinds.retain(|kind| kinds.contains(kind));
    }

    fn add(&mut self, dim: Dim) -> DimId {
        self.dims.push(dim);
        self.dims.len() - 1
    }

    pub fn names(&self) -> Vec<&str> {
        self.order
            .iter()
            .map(|&dim| &self.dims[dim])
            .filter(|dim| dim.kind != LoopKind::Scattered)
            .map(|dim| &*dim.name)
            .collect()
    }

    pub fn position(&self, dim: DimId) -> Option<usize> {
        self.order.iter().position(|&found| found == dim)
    }

    pub fn find(&self, name: &str) -> Result<DimId> {
        let is_it = |dim: &Dim| dim.name == name && dim.kind != LoopKind::Scattered;
        self.order.iter().copied().find(|&dim| is_it(&self.dims[dim])).ok_or_else(|| {
            let message = if self.sorts {
                format!("there is no loop {name} over the rows, and those within a row of a sort take no directive")
            } else if self.dims.iter().any(|dim| dim.name == name) {
                format!("the loop {name} is gone: an earlier directive replaced it")
            } else {
                format!("there is no loop {name}")
            };
            refusal(message).hint(match self.names()[..] {
                [] => "this stage has no loops".to_string(),
                ref names => format!("the loops here are {}", names.join(", ")),
            })
        })
    }

    /// Whether no directive has touched them.
    pub fn is_plain(&self) -> bool {
        self.order == self.roots && self.order.iter().all(|&dim| self.dims[dim].marks == Marks::default())
    }

    pub fn has_fuse(&self) -> bool {
        self.relations.iter().any(|relation| matches!(relation, Relation::Fuse { .. }))
    }

    pub fn has_shift(&self) -> bool {
        self.relations.iter().any(|relation| matches!(relation, Relation::Split { tail: Tail::Shift, .. }))
    }

    /// Whether the loops of a kind still visit their roots row by row.
    pub fn keeps_order(&self, kind: LoopKind) -> bool {
        let of_kind = |dim: &&DimId| self.dims[**dim].kind == kind;
        !self.unordered_kinds.contains(&kind)
            && self.order.iter().filter(of_kind).eq(self.row_major.iter().filter(of_kind))
    }

    /// Whether the loops split from each root stand outer before inner.
    pub fn keeps_order_of_each_root(&self) -> bool {
        self.roots.iter().all(|&root| {
            let is_descendant = self.descendants(&[root]);
            self.order
                .iter()
                .filter(|dim| is_descendant[**dim])
                .eq(self.row_major.iter().filter(|dim| is_descendant[**dim]))
        })
    }

    /// For each dim, whether it is one of `ancestors` or was made from one.
    pub fn descendants(&self, ancestors: &[DimId]) -> Vec<bool> {
        let mut found: Vec<bool> = (0..self.dims.len()).map(|dim| ancestors.contains(&dim)).collect();
        for relation in &self.relations {
            match *relation {
                Relation::Split { whole, outer, inner, .. } => {
                    found[outer] |= found[whole];
                    found[inner] |= found[whole];
                }
                Relation::Fuse { outer, inner, fused } => found[fused] |= found[outer] || found[inner],
            }
        }
        found
    }

    /// The present loops that came from `dim`, outermost first.
    pub fn leaves_of(&self, dim: DimId) -> Vec<DimId> {
        let is_descendant = self.descendants(&[dim]);
        self.order.iter().copied().filter(|&leaf| is_descendant[leaf]).collect()
    }

    /// The position just inside the innermost loop that came from `dim`; without one, outside them all.
    pub fn inside(&self, dim: Option<DimId>) -> usize {
        dim.and_then(|dim| self.position(*self.leaves_of(dim).last()?)).map_or(0, |position| position + 1)
    }

    /// The position of the outermost loop that carries a reduction's state, else the innermost position.
    pub fn first_carrying(&self) -> usize {
        let carries = |dim: &DimId| matches!(self.dims[*dim].kind, LoopKind::Reduction | LoopKind::Scan);
        self.order.iter().position(carries).unwrap_or(self.order.len())
    }

    /// Applies a directive that concerns loops alone. Gives false for any other.
    pub(super) fn apply(&mut self, directive: &Directive, span: Span) -> Result<bool> {
        match directive {
            Directive::Split { whole, outer, inner, factor, tail } => {
                self.split(whole, outer, inner, *factor, *tail, span)?
            }
            Directive::Tile { whole, outer, inner, factors, tail } => {
                for side in 0..2 {
                    self.split(&whole[side], &outer[side], &inner[side], factors[side], *tail, span)?;
                }
                self.reorder(&[&outer[..], &inner[..]].concat(), span)?;
            }
            Directive::Reorder(names) => self.reorder(names, span)?,
            Directive::Fuse { outer, inner, fused } => self.fuse(outer, inner, fused, span)?,
            Directive::Peel { name, head, tail } => {
                let marks = self.mark(name, span)?;
                marks.head += head;
                marks.tail += tail;
            }
            Directive::Unroll(name, factor) => self.mark(name, span)?.unroll = factor.map_or(Unroll::Full, Unroll::By),
            Directive::Vectorize(name, lanes) => self.mark(name, span)?.vector = Some(*lanes),
            Directive::Parallel(name) => self.mark(name, span)?.parallel = true,
            _ => return Ok(false),
        }
        self.check_tails()?;
        Ok(true)
    }

    fn mark(&mut self, name: &str, span: Span) -> Result<&mut Marks> {
        let dim = self.find(name)?;
        self.dims[dim].spans.push(span);
        Ok(&mut self.dims[dim].marks)
    }

    fn check_new_names(&self, names: &[&str], replaced: &[DimId]) -> Result<()> {
        for (position, name) in names.iter().enumerate() {
            let taken = self.order.iter().any(|dim| self.dims[*dim].name == *name && !replaced.contains(dim));
            if taken || names[..position].contains(name) {
                return Err(
                    refusal(format!("there is a loop {name} already")).hint("give the new loop a name of its own")
                );
            }
        }
        if self.order.len() + names.len() - replaced.len() > MAX_LOOPS || self.relations.len() >= 4 * MAX_LOOPS {
            let message = format!("a stage can have at most {MAX_LOOPS} loops, and {} splits and fuses", 4 * MAX_LOOPS);
            return Err(Diagnostic::new(Kind::Limit, Span::NONE, message));
        }
        Ok(())
    }

    fn split(&mut self, name: &str, outer: &str, inner: &str, factor: i64, tail: Tail, span: Span) -> Result<()> {
        let whole = self.find(name)?;
        self.check_new_names(&[outer, inner], &[whole])?;
        if matches!(tail, Tail::Shift | Tail::Pad) && self.dims[whole].kind != LoopKind::Spatial {
            let harm = if tail == Tail::Shift { "some elements twice" } else { "the padding too" };
            let message = format!("the tail \"{}\" on the reduction loop {name} would take in {harm}", tail.name());
            return Err(refusal(message).hint(r#"on a reduction loop use the tail "loop" or "mask""#));
        }
        self.dims[whole].spans.push(span);
        self.split_dim(whole, [outer, inner], factor, tail);
        Ok(())
    }

    /// Gives the outer and the inner loop. Threads stay with the outer one, lanes and unrolling with the inner.
    pub(super) fn split_dim(&mut self, whole: DimId, names: [&str; 2], factor: i64, tail: Tail) -> [DimId; 2] {
        let old = self.dims[whole].clone();
        let tiles = |iterations: i64| (iterations + factor - 1) / factor;
        let (parallel, head, last) = (old.marks.parallel, tiles(old.marks.head), tiles(old.marks.tail));
        let outer_marks = Marks { parallel, head, tail: last, ..Marks::default() };
        let inner_marks = Marks { unroll: old.marks.unroll, vector: old.marks.vector, ..Marks::default() };
        let outer = self.add(Dim { name: names[0].into(), marks: outer_marks, ..old.clone() });
        let inner = self.add(Dim { name: names[1].into(), marks: inner_marks, ..old.clone() });
        let skip = if tail == Tail::Shift { 0 } else { (-old.marks.head).rem_euclid(factor) };
        self.relations.push(Relation::Split { whole, outer, inner, factor, tail, skip, blocks: None });
        for list in [&mut self.order, &mut self.row_major] {
            if let Some(position) = list.iter().position(|&dim| dim == whole) {
                list[position] = inner;
                list.insert(position, outer);
            }
        }
        [outer, inner]
    }

    /// Cuts a loop into at most `count` blocks, each a multiple of `lanes` long. Gives the outer and the inner loop.
    pub(super) fn split_into_blocks(&mut self, whole: DimId, count: i64, lanes: i64) -> [DimId; 2] {
        let name = self.dims[whole].name.clone();
        let [outer, inner] = self.split_dim(whole, [&format!("{name}.block"), &name], lanes, Tail::Loop);
        if let Some(Relation::Split { blocks, skip, .. }) = self.relations.last_mut() {
            (*blocks, *skip) = (Some(count), 0);
        }
        // A peeled block would only be more code.
        self.dims[outer].marks = Marks { parallel: true, blocks: true, ..Marks::default() };
        [outer, inner]
    }

    fn reorder(&mut self, names: &[String], span: Span) -> Result<()> {
        let mut listed = Vec::new();
        for name in names {
            let dim = self.find(name)?;
            if listed.contains(&dim) {
                return Err(refusal(format!("reorder lists the loop {name} twice")).hint("list each loop once"));
            }
            self.dims[dim].spans.push(span);
            listed.push(dim);
        }
        let places = self.order.iter_mut().filter(|dim| listed.contains(dim));
        places.zip(&listed).for_each(|(place, &dim)| *place = dim);
        Ok(())
    }

    fn fuse(&mut self, outer_name: &str, inner_name: &str, name: &str, span: Span) -> Result<()> {
        let (outer, inner) = (self.find(outer_name)?, self.find(inner_name)?);
        let (a, b) = (self.dims[outer].clone(), self.dims[inner].clone());
        if a.kind != b.kind {
            let (spatial, other) =
                if b.kind == LoopKind::Spatial { (inner_name, outer_name) } else { (outer_name, inner_name) };
            let message = format!("{spatial} and {other} are loops of two kinds: {other} carries a reduction");
            return Err(refusal(message).hint("fuse two spatial loops, or two reduction loops"));
        }
        if !self.names().windows(2).any(|pair| pair == [outer_name, inner_name]) {
            let hint = format!("the loops are {}; reorder them first", self.names().join(", "));
            return Err(refusal(format!("{inner_name} does not stand directly inside {outer_name}")).hint(hint));
        }
        self.check_new_names(&[name], &[outer, inner])?;
        let marks = Marks {
            parallel: a.marks.parallel || b.marks.parallel,
            unroll: if b.marks.unroll == Unroll::No { a.marks.unroll } else { b.marks.unroll },
            vector: b.marks.vector.or(a.marks.vector),
            head: a.marks.head.max(b.marks.head),
            tail: a.marks.tail.max(b.marks.tail),
            blocks: false,
        };
        let spans = [&a.spans[..], &b.spans, &[span]].concat();
        let fused = self.add(Dim { name: name.into(), kind: a.kind, marks, spans });
        let row_major: Vec<DimId> =
            self.row_major.iter().copied().filter(|&dim| self.dims[dim].kind == a.kind).collect();
        if !row_major.windows(2).any(|pair| pair == [outer, inner]) {
            self.unordered_kinds.push(a.kind);
        }
        self.relations.push(Relation::Fuse { outer, inner, fused });
        for list in [&mut self.order, &mut self.row_major] {
            list.retain(|&dim| dim != inner);
            list.iter_mut().filter(|dim| **dim == outer).for_each(|dim| *dim = fused);
        }
        Ok(())
    }

    /// Overlapping tiles write some elements twice, which is harmless only if each write is whole and alone.
    pub(super) fn check_tails(&self) -> Result<()> {
        for relation in &self.relations {
            let Relation::Split { whole, outer, tail: Tail::Shift, .. } = *relation else { continue };
            let name = &self.dims[whole].name;
            if let Some(&shared) = self.leaves_of(whole).iter().find(|&&dim| self.dims[dim].marks.parallel) {
                let message = format!(
                    "the tiles of {name} overlap, so two threads of the loop {} would write the same elements",
                    self.dims[shared].name
                );
                return Err(refusal(message).hint(r#"use the tail "loop" or "mask", or run another loop in parallel"#));
            }
            if self.inside(Some(outer)) > self.first_carrying() {
                let reduction = &self.dims[self.order[self.first_carrying()]].name;
                let message = format!(
                    "the tiles of {name} overlap inside the reduction loop {reduction}, so some steps would count twice"
                );
                let hint = format!("keep {} outside {reduction}, or use the tail \"loop\"", self.dims[outer].name);
                return Err(refusal(message).hint(hint));
            }
        }
        Ok(())
    }
}
