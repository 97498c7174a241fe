//! Loops for the copy into or out of a cache.
//!
//! The copy into a read cache is a small stage of its own, and gets its loops from the same search. The copy out of a
//! write cache repeats the marks of the loops that filled it, so that what they kept in registers stays there.

use super::Planner;
use super::candidate::Problem;
use super::cost::{self, level_holding};
use super::directives::Writer;
use super::operand::StoredElement;
use super::plan::Plan;
use super::statement::{Definition, LoopAxis, Statement};
use crate::ir::{ExprId, Extent, Index, Interval, StageId, TensorId, Var};
use crate::machine::costs;
use crate::schedule::{Cache, CacheDimension, Directive, Domain, LoopKind, MAX_LANES, ScheduleStep, Unroll};
use crate::support::sorting::Order;

impl Planner {
    /// `region` has the extents of a stage that is computed a strip at a time.
    pub(super) fn loops_of_copy(
        &mut self,
        id: StageId,
        cache: &Cache,
        region: Option<Vec<Extent>>,
    ) -> Vec<ScheduleStep> {
        let (scheduled, exprs) = (&self.pipeline.stages[id.0], &mut self.pipeline.exprs);
        let is_nested = region.is_some() || scheduled.named_sites().next().is_some();
        let extents = region.unwrap_or_else(|| scheduled.root_extents());
        let strips = scheduled
            .root_extents()
            .iter()
            .zip(&extents)
            .map(|(all, part)| all.value() as f64 / part.value().max(1) as f64)
            .product::<f64>();
        let Ok(domain) = Domain::new(&scheduled.loops, &extents, &mut |name, extent| exprs.var(name, extent)) else {
            return Vec::new();
        };
        let loads = scheduled.cached_loads(exprs, cache);
        let axes = self.axes_of_copy(id, cache, &domain, &loads);
        let mut plan = Plan::new(&axes, Vec::new());
        let (Some(source), Some(&load)) = (cache.source(), loads.first()) else {
            self.repeat_marks(id, cache, &mut plan);
            return plan.steps;
        };
        if axes.iter().any(|axis| axis.extent == 0) {
            return Vec::new();
        }
        let layout = self.layout_of_copy(id, cache, load);
        if !layout.is_sorted() {
            let names = layout.iter().map(|&dimension| axes[dimension].name.clone()).collect();
            plan.because("the copy keeps side by side what one vector loads").push(Directive::Layout(names));
        }
        let stored: StoredElement =
            layout.iter().map(|&dimension| (axes[dimension].var.into(), axes[dimension].extent)).collect();
        let value = self.copied_value(id, cache, &domain, load, &axes);
        let results = vec![(source, self.pipeline.tensors[source.0].dtype, stored)];
        let definition = Definition {
            axes,
            inner: vec![value],
            outer: Vec::new(),
            reduction: None,
            results,
            ranges: &self.ranges,
            state: None,
        };
        let statement = Statement::new(&mut self.pipeline, definition);

        let loops = &self.pipeline.stages[id.0].loops;
        let home = |operand: &super::operand::Operand| match operand.is_result() {
            true => level_holding(&self.machine, operand.tensor_bytes),
            false => self.home(operand.tensor),
        };
        let is_alone = cache.at.is_none() && !is_nested && !self.is_fixed_tensor(source);
        let visits: f64 =
            loops.order[..loops.inside(cache.at)].iter().map(|&dim| domain.extents[dim].value() as f64).product();
        let mut problem = Problem {
            repeats: if cache.at.is_none() && self.is_fixed_tensor(source) {
                costs::PREPARING
            } else {
                (visits * strips * self.timing.repeats(id)).max(1.0)
            },
            kernel_cycles: costs::POINT * self.program_points,
            homes: statement.operands.iter().map(home).collect(),
            threads: if is_alone { self.threads } else { 1 },
            wake: costs::WAKE * (self.bytes(id) * self.timing.repeats(id) / self.program_points).min(1.0),
            ..Problem::new(&statement, &self.machine)
        };
        problem.flatten();
        let nest = self.rank(id, &problem)[0].candidate.nest(&problem).expect("it has been rated");
        let mut writer = Writer::new(&self.pipeline, &cache.name, &problem, &nest, plan);
        writer.write_loops(None);
        writer.write_parallel(cost::estimate(&problem, &nest).1);
        writer.plan.steps
    }

    /// The subscripts of a load in terms of the stage's loops.
    fn subscripts_in_loops(&self, id: StageId, domain: &Domain, load: ExprId) -> Vec<Index> {
        let scheduled = &self.pipeline.stages[id.0];
        let in_loops = |subscript: &Index| {
            let values = scheduled.stage.all_axes().zip(&scheduled.loops.roots);
            values.fold(subscript.clone(), |subscript, (axis, &root)| subscript.with(axis.var, &domain.values[root]))
        };
        self.pipeline.exprs.node(load).indices().iter().map(in_loops).collect()
    }

    /// One axis for each dimension of the cache.
    fn axes_of_copy(&mut self, id: StageId, cache: &Cache, domain: &Domain, loads: &[ExprId]) -> Vec<LoopAxis> {
        let outside = &domain.vars[..self.pipeline.stages[id.0].loops.inside(cache.at)];
        let mut axes = Vec::new();
        for (dimension, name) in cache.dimensions.iter().zip(cache.loops.names()) {
            let extent = match *dimension {
                CacheDimension::Loop(dim) => domain.extents[dim].clone(),
                CacheDimension::Stretch(axis) => {
                    let exprs = &self.pipeline.exprs;
                    let halfway =
                        |index: Index, var: &Var| index.with(*var, &(exprs.pinned_var(*var).range.hi / 2).into());
                    let read = |&load: &ExprId| {
                        exprs.extremes(
                            &outside.iter().fold(self.subscripts_in_loops(id, domain, load).swap_remove(axis), halfway),
                        )
                    };
                    let hull = loads.iter().map(read).reduce(|a, b| a.union(&b));
                    let Interval { lo, hi } = hull.expect("a stretch is made from loads");
                    let length = hi - &lo + 1;
                    if length.value() < length.upper_bound() { length } else { length.value().into() }
                }
            };
            let var = self.pipeline.exprs.var(name, &extent);
            axes.push(LoopAxis::new(&self.pipeline.exprs, var, &extent, LoopKind::Spatial));
        }
        axes
    }

    /// The order in which to store a read cache's dimensions. That of the loops suits them, unless the lanes are not
    /// last in it, or a stretch stands for several loops and so is best kept as it lies in the source.
    fn layout_of_copy(&self, id: StageId, cache: &Cache, load: ExprId) -> Vec<usize> {
        let (scheduled, exprs) = (&self.pipeline.stages[id.0], &self.pipeline.exprs);
        let behind: Vec<_> =
            exprs.node(load).indices().iter().map(|index| scheduled.loops_behind(exprs, index)).collect();
        let has_stretch = cache.dimensions.iter().any(|dimension| matches!(dimension, CacheDimension::Stretch(_)));
        let is_vector = |dim: &usize| scheduled.loops.dims[*dim].marks.vector.is_some();
        let mut layout: Vec<usize> = (0..cache.dimensions.len()).collect();
        layout.order_by(|&position| match cache.dimensions[position] {
            CacheDimension::Stretch(axis) => (behind[axis].iter().any(is_vector), Some(axis)),
            CacheDimension::Loop(dim) => {
                (is_vector(&dim), behind.iter().position(|loops| has_stretch && loops.contains(&dim)))
            }
        });
        layout
    }

    /// What the copy stores, in terms of its `axes`. An inlined source is computed there.
    fn copied_value(&mut self, id: StageId, cache: &Cache, domain: &Domain, load: ExprId, axes: &[LoopAxis]) -> ExprId {
        let mut element = self.subscripts_in_loops(id, domain, load);
        for (dimension, axis) in cache.dimensions.iter().zip(axes) {
            match *dimension {
                CacheDimension::Stretch(stretched) => element[stretched] = axis.var.into(),
                CacheDimension::Loop(dim) => {
                    let var = domain.values[dim].as_var().expect("a cache's dimensions are final loops");
                    element.iter_mut().for_each(|subscript| *subscript = subscript.with(var, &axis.var.into()));
                }
            }
        }
        let source: TensorId = cache.source().expect("it is a read cache");
        let inlined = self.pipeline.producer(source).filter(|&producer| self.is_inlined(producer));
        let (stages, exprs) = (&self.pipeline.stages, &mut self.pipeline.exprs);
        match inlined {
            Some(producer) => stages[producer.0].element_of(exprs, source, &element, &|_, definition| definition),
            None => exprs.load(source, exprs.dtype(load), element),
        }
    }

    fn repeat_marks(&self, id: StageId, cache: &Cache, plan: &mut Plan) {
        plan.because("as in the loops that filled it");
        for (planned, dimension) in plan.loops.clone().iter().zip(&cache.dimensions) {
            let CacheDimension::Loop(dim) = *dimension else { continue };
            let marks = self.pipeline.stages[id.0].loops.dims[dim].marks;
            plan.vectorize(&planned.name, marks.lanes(&planned.max_extent().into()).unwrap_or(1));
            if marks.unroll == Unroll::Full {
                plan.unroll(&planned.name, MAX_LANES);
            }
        }
    }
}
