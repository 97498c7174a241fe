//! A stage with what directives have said about it.

use std::rc::Rc;

use super::loops::Dim;
use super::refusal;
use super::{Cache, DimId, LoopKind, Loops, Marks};
use crate::diagnostic::{Result, Span};
use crate::ir::{Axis, ExprId, Exprs, Extent, Index, Stage, StageId, TensorId};

/// A parallel reduction loop has this many blocks, or fewer if their results would pass the count below.
pub const MAX_BLOCKS: i64 = 32;
const MAX_PARTIAL_RESULTS: i64 = 1 << 20;

/// Just inside one loop of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub stage: StageId,
    /// How many of the stage's loops lie around it.
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Root,
    Inline,
    At(Site),
}

/// A place as a directive names it: a stage and a loop, or the root. It is looked up once all loops are known.
#[derive(Clone, Debug)]
pub(super) struct NamedSite {
    pub names: Option<(String, String)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Scheduled {
    /// What it computes. Its axes, then its reduction's, are the roots of `loops`.
    pub stage: Stage,
    pub loops: Loops,
    pub placement: Placement,
    /// Where its values are kept, if that is further out than `placement`.
    pub storage: Option<Placement>,
    /// Its axes in the order of storage.
    pub layout: Vec<usize>,
    pub caches: Vec<Cache>,
    /// For each scattered axis, the place along it that the element at hand goes to.
    pub keys: Vec<(usize, Index)>,
    /// The element that each point of the axes defines. It differs from the axes' variables only in a scan, which
    /// may run backward or start early, and then defines nothing at points where this is out of range.
    pub element: Vec<Index>,
    /// The stage of the graph that it is, or is a part of.
    pub origin: Rc<str>,
    /// The values of that stage's axes and reduction axes.
    pub place: Vec<Index>,
    /// Its results are states, which a later stage merges.
    pub is_partial: bool,
    /// Its steps merge the states of such a stage.
    pub merges: bool,
    /// The stages that `rfactor` took out of it.
    pub(super) partials: Vec<StageId>,
    pub(super) compute_at: Option<NamedSite>,
    pub(super) store_at: Option<NamedSite>,
}

pub(super) fn root_dim(exprs: &Exprs, axis: &Axis, kind: LoopKind) -> Dim {
    Dim { name: exprs.var_name(axis.var).into(), kind, marks: Marks::default(), spans: vec![axis.span] }
}

impl Scheduled {
    pub(super) fn new(stage: Stage, exprs: &Exprs) -> Scheduled {
        let mut loops = Loops::default();
        loops.sorts = stage.sorts().is_some();
        for (position, axis) in stage.all_axes().enumerate() {
            let kind = match position {
                _ if loops.sorts && position + 1 >= stage.axes.len() => LoopKind::Scattered,
                _ if position < stage.axes.len() => LoopKind::Spatial,
                _ => LoopKind::Reduction,
            };
            loops.add_root(root_dim(exprs, axis, kind));
        }
        let place: Vec<Index> = stage.all_axes().map(|axis| axis.var.into()).collect();
        Scheduled {
            loops,
            placement: Placement::Root,
            storage: None,
            layout: (0..stage.axes.len()).collect(),
            caches: Vec::new(),
            keys: Vec::new(),
            element: place[..stage.axes.len()].to_vec(),
            origin: stage.name.as_str().into(),
            place,
            is_partial: false,
            merges: false,
            partials: Vec::new(),
            compute_at: None,
            store_at: None,
            stage,
        }
    }

    /// The stages that its `compute_at` and `store_at` name, each with the loop.
    pub fn named_sites(&self) -> impl Iterator<Item = &(String, String)> {
        self.compute_at.iter().chain(&self.store_at).filter_map(|site| site.names.as_ref())
    }

    pub fn root_extents(&self) -> Vec<Extent> {
        self.stage.all_axes().map(|axis| axis.extent.clone()).collect()
    }

    /// The kind of the loop that an axis started as.
    pub fn axis_kind(&self, axis: usize) -> LoopKind {
        self.loops.dims[self.loops.roots[axis]].kind
    }

    pub fn has_loop(&self, kind: LoopKind) -> bool {
        self.loops.order.iter().any(|&dim| self.loops.dims[dim].kind == kind)
    }

    /// Whether one of the first `count` loops is vectorized.
    pub fn has_vector_loop(&self, count: usize) -> bool {
        self.loops.order[..count].iter().any(|&dim| self.loops.dims[dim].marks.vector.is_some())
    }

    /// The expressions that the innermost statement evaluates.
    pub fn inner_exprs(&self) -> Vec<ExprId> {
        let Some(reduction) = &self.stage.reduction else { return self.stage.result_exprs() };
        let mut roots: Vec<ExprId> =
            reduction.guard.iter().chain(&reduction.mask).chain(&reduction.step).copied().collect();
        self.keys.iter().for_each(|(_, key)| key.visit_data(&mut |data| roots.push(data)));
        roots
    }

    /// The expressions that are evaluated outside the reduction's loops.
    pub fn outer_exprs(&self) -> Vec<ExprId> {
        let Some(reduction) = &self.stage.reduction else { return Vec::new() };
        let merged = reduction.merge.iter().flat_map(|merge| &merge.fields);
        reduction.init.iter().chain(merged).chain(&reduction.needed).copied().chain(self.stage.result_exprs()).collect()
    }

    pub fn all_exprs(&self) -> Vec<ExprId> {
        [self.inner_exprs(), self.outer_exprs()].concat()
    }

    /// The tensors that it reads, each once.
    pub fn sources(&self, exprs: &Exprs) -> Vec<TensorId> {
        exprs.loaded(&[self.all_exprs(), self.stage.update_exprs()].concat())
    }

    /// Rewrites all its expressions.
    pub fn rewrite(&mut self, exprs: &mut Exprs, replace: &mut dyn FnMut(&mut Exprs, ExprId, ExprId) -> ExprId) {
        self.stage.map_exprs(&mut |roots| exprs.rewrite(roots, replace));
        for (_, key) in &mut self.keys {
            *key = exprs.rewrite_index(key, replace);
        }
    }

    /// How many loops lie around the place where a reduction's state is first set up and last written out.
    pub fn finish_position(&self) -> usize {
        let written_at = self.caches.iter().filter(|cache| cache.is_write()).map(|cache| self.loops.inside(cache.at));
        written_at.fold(self.loops.first_carrying(), usize::min)
    }

    /// Splits each parallel reduction loop into blocks, whose size follows from the extents alone.
    pub(super) fn block_parallel_reductions(&mut self) {
        for dim in self.loops.order.clone() {
            let Dim { kind, marks, .. } = self.loops.dims[dim];
            if kind != LoopKind::Reduction || !marks.parallel || marks.blocks {
                continue;
            }
            let extents = self.loops.extents(&self.root_extents());
            let inner =
                self.loops.order.iter().enumerate().filter(|&(position, &other)| match self.loops.dims[other].kind {
                    LoopKind::Spatial => position >= self.loops.inside(Some(dim)),
                    kind => kind == LoopKind::Scattered,
                });
            let results = inner.fold(1i64, |count, (_, &other)| count.saturating_mul(extents[other].value().max(1)));
            let blocks = (MAX_PARTIAL_RESULTS / results).clamp(2, MAX_BLOCKS);
            let lanes = marks.lanes(&extents[dim]).unwrap_or(1);
            let [_, inner] = self.loops.split_into_blocks(dim, blocks, lanes);
            self.loops.dims[inner].marks.vector = marks.vector.map(|_| Some(lanes));
        }
    }

    /// Checks what the order and the marks of the loops must leave true.
    pub(super) fn check_loops(&self, adds: bool) -> Result<()> {
        if adds && self.loops.has_shift() {
            let message = format!("overlapping tiles would add to some elements of {} twice", self.stage.name);
            return Err(refusal(message).hint(r#"with += use the tail "loop", "mask" or "pad""#));
        }
        self.check_scan()?;
        if self.loops.sorts && (self.has_vector_loop(self.loops.order.len()) || !self.caches.is_empty()) {
            return Err(refusal(format!(
                "{} sorts its rows one by one, with lanes and buffers of its own",
                self.stage.name
            ))
            .hint("the loops over the rows take split, tile, reorder, fuse, peel, unroll and parallel"));
        }
        let Some(reduction) = self.stage.reduction.as_ref().filter(|reduction| reduction.merge.is_none()) else {
            return Ok(());
        };
        let reducer = &reduction.reducer;
        let hint = format!("give {reducer} a merge line, if the order and grouping of its elements do not matter");
        if let Some((dim, mark)) = self.regrouping_mark(LoopKind::Reduction) {
            let name = &self.loops.dims[dim].name;
            let message = format!("{mark}({name}) makes partial results, and {reducer} has no merge to join them");
            return Err(refusal(message).hint(format!("{mark} a spatial loop, or {hint}")));
        }
        if !self.loops.keeps_order(LoopKind::Reduction) {
            let message = format!("{reducer} has no merge, so its loops must meet the elements in row-major order");
            return Err(refusal(message).hint(format!("keep the reduction loops in their order, or {hint}")));
        }
        Ok(())
    }

    /// A loop of this kind whose iterations no longer run one after another, and the directive that says so.
    fn regrouping_mark(&self, kind: LoopKind) -> Option<(DimId, &'static str)> {
        self.loops.order.iter().filter(|&&dim| self.loops.dims[dim].kind == kind).find_map(|&dim| {
            let marks = self.loops.dims[dim].marks;
            marks.vector.map(|_| (dim, "vectorize")).or(marks.parallel.then_some((dim, "parallel")))
        })
    }

    fn check_scan(&self) -> Result<()> {
        let kinds: Vec<LoopKind> = self.loops.order.iter().map(|&dim| self.loops.dims[dim].kind).collect();
        let Some(last) = kinds.iter().rposition(|&kind| kind == LoopKind::Scan) else { return Ok(()) };
        let reduction = self.stage.reduction.as_ref().expect("a scan is a reduction");
        for position in (0..=last).filter(|&position| kinds[position] == LoopKind::Scan) {
            let Dim { name, marks, .. } = &self.loops.dims[self.loops.order[position]];
            let hint = match marks.vector {
                _ if marks.parallel => "run another loop in parallel, or leave scan out",
                Some(_) if reduction.merge.is_none() => {
                    "vectorize another loop, or use a reducer with a merge line, outside any `if` on the scan's index"
                }
                Some(_) if position < last => "vectorize the innermost of the scan's loops",
                _ => continue,
            };
            return Err(refusal(format!("each iteration of the scan's loop {name} needs the one before")).hint(hint));
        }
        if !self.loops.keeps_order(LoopKind::Scan) || kinds[..last].contains(&LoopKind::Reduction) {
            return Err(refusal("a scan must take its positions in order, and finish each before the next")
                .hint("keep the scan's loops in their order, outside the other reduction loops"));
        }
        if self.caches.iter().any(Cache::is_write) {
            return Err(refusal("a scan keeps its running state in a local buffer already, and writes as it goes")
                .hint("leave cache_write out"));
        }
        Ok(())
    }
}
