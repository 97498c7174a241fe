//! Builds the scheduled nest: each stage's loops, with the producers and caches that are computed inside them.
//!
//! Stages that are stored whole are built one after another, as `sequence.rs` asks for them. For each, [`Builder::inside`] and
//! [`Builder::next_loop`] call each other to work inward through its loops. Wherever `compute_at` places a producer,
//! bounds inference (`schedule/region.rs`) says what one iteration reads of it, and the producer is built right there,
//! for just that region and into a buffer of just that size. This is fusion: the values are used while they are still
//! in the cache. In this program, each `Y[y]` reads two elements of `H`:
//!
//! ```nest
//! input X: f32[9]
//! H[y] = 2 * X[y]
//! output Y[y < 8] = H[y] + H[y + 1]
//! schedule H { compute_at(Y, y) }
//! schedule Y {}
//! ```
//!
//! Without the schedule, all of `H` is stored first:
//!
//! ```plain
//! output Y: f32[8]
//! buffer H: f32[9]
//! for y in 0..9:
//!   H[y] = 2 * X[y]
//! for y in 0..8:
//!   Y[y] = H[y] + H[y + 1]
//! ```
//!
//! With it, `H` has room for two elements, and its subscripts count from the start of the region:
//!
//! ```scheduled
//! output Y: f32[8]
//! for y in 0..8:
//!   buffer H: f32[2]
//!   for H.y in 0..2:
//!     H[H.y] = 2 * X[y + H.y]
//!   Y[y] = H[0] + H[1]
//! ```
//!
//! Throughout this folder, a *position* is a place between a stage's loops, given as the number of loops around it.
//! Position 0 is outside them all, and "the loop at position n" is the one that begins there.

use rustc_hash::FxHashMap;

use super::instance::Instance;
use super::parts::Assignment;
use super::scan::jam;
use super::sequence::sequence;
use super::{Nest, Stmt};
use crate::diagnostic::{Result, Span};
use crate::ir::{
    Atom, DType, ExprId, Exprs, Extent, Facts, Index, Interval, Node, Role, StageId, Tensor, TensorId, Var,
    element_count,
};
use crate::schedule::{LoopKind, Need, Pipeline, Placement, Scheduled, infer_needs};
use crate::support::sorting::Order;

/// The most elements of a buffer that is laid out for the largest values of its open sizes.
const MAX_ROOMY: i64 = 1024;

/// How the elements of a stage map to its buffer.
#[derive(Clone, Debug)]
pub struct Storage {
    /// The element that is stored first.
    pub origin: Vec<Index>,
    pub extents: Vec<Extent>,
    /// An axis along which the buffer is a ring.
    pub ring: Option<usize>,
}

impl Storage {
    pub fn of(exprs: &Exprs, region: &[Need]) -> Storage {
        let origin = region.iter().map(|need| need.frame.lo.clone()).collect();
        Storage { origin, extents: region.iter().map(|need| exprs.extent_of(&need.frame)).collect(), ring: None }
    }
}

/// A stage that `compute_at` puts inside the first `position` loops of a consumer.
#[derive(Clone, Copy)]
pub struct FusedProducer {
    pub stage: StageId,
    pub position: usize,
}

/// A copy that is made once, as far out as what it reads allows.
struct HoistedCopy {
    /// How many of the open loops must stay around it.
    depth: usize,
    stmts: Vec<Stmt>,
}

pub struct Builder {
    pub pipeline: Pipeline,
    /// What the bounds of the open loops ensure.
    pub facts: Facts,
    /// The part of each stage that is computed for the present iteration of the enclosing loops.
    pub available: FxHashMap<StageId, Vec<Interval>>,
    pub assignment: Assignment,
    /// Those of the program's own loops that are open.
    pub counters: Vec<Var>,
    /// For each tensor of the pipeline.
    storage: Vec<Option<Storage>>,
    /// For each stage, those that are computed directly inside its loops.
    fused: Vec<Vec<FusedProducer>>,
    /// Each stage's place in the order of producers before consumers.
    ranks: Vec<usize>,
    /// The variables of the loops around the place that is being built, outermost first.
    open: Vec<Var>,
    /// How many loops were open where a buffer is filled.
    depths: FxHashMap<TensorId, usize>,
    hoisted: Vec<HoistedCopy>,
}

pub fn build(pipeline: Pipeline) -> Result<Nest> {
    let order = pipeline.order();
    let (mut fused, mut ranks) = (vec![Vec::new(); order.len()], vec![0; order.len()]);
    for (rank, &id) in order.iter().enumerate() {
        ranks[id.0] = rank;
        if let Placement::At(site) = pipeline.stages[id.0].placement {
            fused[site.stage.0].push(FusedProducer { stage: id, position: site.position });
        }
    }
    sequence(Builder {
        storage: vec![None; pipeline.tensors.len()],
        pipeline,
        facts: Facts::default(),
        available: FxHashMap::default(),
        assignment: Assignment::default(),
        counters: Vec::new(),
        fused,
        ranks,
        open: Vec::new(),
        depths: FxHashMap::default(),
        hoisted: Vec::new(),
    })
}

impl Builder {
    /// The copies that have left all the loops of the stage that has just been built. Each begins with its `Alloc`.
    pub fn take_hoisted(&mut self) -> Vec<Vec<Stmt>> {
        self.hoisted.drain(..).map(|copy| copy.stmts).collect()
    }

    fn loaded_by(&self, stmts: &[Stmt]) -> Vec<TensorId> {
        self.pipeline.exprs.loaded(&Stmt::all_roots(stmts))
    }

    /// A loop's variable. It is printed with its stage's name where the plain name would hide an open loop.
    pub fn loop_var(&mut self, stage: &str, name: &str, extent: &Extent) -> Var {
        let exprs = &mut self.pipeline.exprs;
        let hides = self.open.iter().chain(&self.counters).any(|&open| exprs.var_name(open) == name);
        if hides { exprs.var(&format!("{stage}.{name}"), extent) } else { exprs.var(name, extent) }
    }

    pub fn new_buffer(&mut self, name: String, dtype: DType, shape: Vec<Extent>, span: Span) -> TensorId {
        // A buffer that is small at all sizes gets room for its largest, so that a tile's can live in registers.
        let most: Vec<i64> = shape.iter().map(|extent| extent.upper_bound().max(0)).collect();
        let shape =
            if element_count(&most) <= MAX_ROOMY { most.into_iter().map(Extent::from).collect() } else { shape };
        self.pipeline.tensors.push(Tensor { name, dtype, shape, role: Role::Temporary, span });
        TensorId(self.pipeline.tensors.len() - 1)
    }

    /// Gives a stage's results their buffers.
    pub fn allocate(&mut self, id: StageId, storage: Storage) -> Vec<Stmt> {
        let scheduled = &self.pipeline.stages[id.0];
        let mut allocs = Vec::new();
        for &(tensor, _) in &scheduled.stage.results {
            let mut storage = storage.clone();
            // A scan's loop may be longer than its result.
            for axis in (0..storage.extents.len()).filter(|&axis| scheduled.axis_kind(axis) == LoopKind::Scan) {
                storage.extents[axis] = self.pipeline.tensors[tensor.0].shape[axis].clone();
            }
            if self.pipeline.tensors[tensor.0].role == Role::Temporary {
                allocs.push(Stmt::Alloc(tensor));
            }
            self.storage[tensor.0] = Some(storage);
        }
        allocs
    }

    /// The subscripts of an element in its tensor's buffer.
    pub fn address(&self, tensor: TensorId, element: &[Index]) -> Vec<Index> {
        let (Some(Some(storage)), Some(producer)) = (self.storage.get(tensor.0), self.pipeline.producer(tensor)) else {
            return element.to_vec();
        };
        let subscript = |&axis: &usize| match storage.ring {
            Some(ring) if ring == axis => element[axis].modulo_by(&storage.extents[axis]),
            _ => element[axis].clone() - &storage.origin[axis],
        };
        self.pipeline.stages[producer.0].layout.iter().map(subscript).collect()
    }

    /// A load of a stage's element, as a load from its buffer or as its inlined value.
    pub fn stored(&self, exprs: &mut Exprs, load: ExprId) -> ExprId {
        let Node::Load(tensor, element) = exprs.node(load).clone() else { return load };
        match self.pipeline.producer(tensor).map(|producer| &self.pipeline.stages[producer.0]) {
            None => load,
            Some(inlined) if inlined.placement == Placement::Inline => {
                inlined.element_of(exprs, tensor, &element, &|exprs, definition| {
                    exprs.rewrite(&[definition], &mut |exprs, old, new| match exprs.node(old) {
                        Node::Load(..) => self.stored(exprs, new),
                        _ => new,
                    })[0]
                })
            }
            Some(_) => exprs.load(tensor, exprs.dtype(load), self.address(tensor, &element)),
        }
    }

    /// Lends out the table of expressions, for work that also looks at the builder.
    pub fn with_exprs<T>(&mut self, work: impl FnOnce(&Builder, &mut Exprs) -> T) -> T {
        let mut exprs = std::mem::take(&mut self.pipeline.exprs);
        let result = work(self, &mut exprs);
        self.pipeline.exprs = exprs;
        result
    }

    /// Expressions of a stage in terms of its loops and of buffers. `is_inner` says that they are evaluated
    /// inside all its loops, and so inside all its caches.
    pub fn lower(&mut self, instance: &Instance, roots: &[ExprId], is_inner: bool) -> Vec<ExprId> {
        self.with_exprs(|builder, exprs| {
            let stored =
                exprs.rewrite(roots, &mut |exprs, old, new| match instance.cached(exprs, old, new, is_inner) {
                    Some(cached) => cached,
                    None if matches!(exprs.node(old), Node::Load(..)) => builder.stored(exprs, new),
                    None => new,
                });
            exprs.substitute(&stored, &instance.values)
        })
    }

    pub fn lower_index(&mut self, instance: &Instance, index: &Index, is_inner: bool) -> Index {
        index.map(&mut |atom| match atom {
            Atom::Data(data, _) => {
                let lowered = self.lower(instance, &[*data], is_inner)[0];
                Some(self.pipeline.exprs.to_index(lowered))
            }
            Atom::Var(var) => instance.values.iter().find(|value| value.0.id == var.id).map(|value| value.1.clone()),
            Atom::Compound(_) | Atom::Size(_) => None,
        })
    }

    pub fn produce(&mut self, id: StageId, region: Vec<Need>) -> Result<Vec<Stmt>> {
        // Only producers that are computed inside the stage change what is available.
        let outer = (!self.fused[id.0].is_empty()).then(|| self.available.clone());
        let mut instance = Instance::new(self, id, region)?;
        self.plan_windows(&mut instance);
        let stmts = self.inside(&mut instance, 0)?;
        if let Some(outer) = outer {
            self.available = outer;
        }
        let scheduled = &self.pipeline.stages[id.0];
        for (tensor, _) in &scheduled.stage.results {
            self.depths.insert(*tensor, self.open.len());
        }
        Ok(stmts)
    }

    /// Gives every stage's buffer the shape in which it is stored. Until then they keep their logical shapes.
    pub fn reshape_buffers(&mut self) {
        for (tensor, storage) in self.storage.iter().enumerate() {
            if let (Some(storage), Some(producer)) = (storage, self.pipeline.producer(TensorId(tensor))) {
                let layout = &self.pipeline.stages[producer.0].layout;
                self.pipeline.tensors[tensor].shape =
                    layout.iter().map(|&axis| storage.extents[axis].clone()).collect();
            }
        }
    }

    /// The stages that are computed directly inside a stage's loops.
    pub fn fused_into(&self, consumer: StageId) -> &[FusedProducer] {
        &self.fused[consumer.0]
    }

    /// What one iteration of the loops outside `position` needs of each stage that is computed in it, at any depth.
    pub fn needs_at(&self, instance: &Instance, position: usize) -> FxHashMap<StageId, Vec<Need>> {
        let direct = self.fused[instance.id.0].iter().filter(|producer| producer.position >= position);
        let mut members: Vec<StageId> = direct.map(|producer| producer.stage).collect();
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            members.extend(self.fused[member.0].iter().map(|producer| producer.stage));
            next += 1;
        }
        let readers: Vec<&Scheduled> =
            members.iter().chain([&instance.id]).map(|id| &self.pipeline.stages[id.0]).collect();
        let copied = readers
            .iter()
            .flat_map(|reader| &reader.caches)
            .filter_map(|cache| self.pipeline.producer(cache.source()?));
        members.extend(copied.filter(|source| self.pipeline.stages[source.0].placement == Placement::Inline));
        members.order_by(|id| self.ranks[id.0]);
        members.dedup();
        infer_needs(&self.pipeline, (instance.id, &instance.needs_at(position)), &members, &self.available)
    }

    /// All that stands inside the first `position` loops of a stage: the producers that are computed there, the copies
    /// into read caches, and then the stage's accumulators and remaining loops.
    fn inside(&mut self, instance: &mut Instance, position: usize) -> Result<Vec<Stmt>> {
        let mut stmts = Vec::new();
        for window in instance.windows.clone().into_iter().filter(|window| window.stored_at == position) {
            stmts.extend(self.allocate(window.stage, window.storage));
        }
        self.append_producers(&mut stmts, instance, position)?;
        let mut body = self.fill_read_caches(instance, position)?;
        body.extend(self.accumulate(instance, position, 0)?);
        if instance.scan_end() == Some(position) {
            jam(&mut body, self.finish_scan(instance, position)?);
        }
        let body = instance.bounds.guard(&mut self.pipeline.exprs, position, body);
        self.append(&mut stmts, body);
        Ok(stmts)
    }

    /// Computes the stages whose `compute_at` names this position, each over what one iteration reads of it.
    fn append_producers(&mut self, stmts: &mut Vec<Stmt>, instance: &Instance, position: usize) -> Result<()> {
        let here = self.fused[instance.id.0].iter().filter(|producer| producer.position == position);
        let here: Vec<StageId> = here.map(|producer| producer.stage).collect();
        if here.is_empty() {
            return Ok(());
        }
        let mut needs = self.needs_at(instance, position);
        self.available
            .extend(needs.iter().map(|(&id, needs)| (id, needs.iter().map(|need| need.exact.clone()).collect())));
        for producer in here {
            let Some(mut region) = needs.remove(&producer) else { continue };
            let produced = match instance.windows.iter().find(|window| window.stage == producer) {
                Some(window) => {
                    window.skip_computed_values(&mut region);
                    let produced = self.produce(producer, region)?;
                    Stmt::where_non_negative(&mut self.pipeline.exprs, &window.first_only, produced)
                }
                None => {
                    let mut produced = self.allocate(producer, Storage::of(&self.pipeline.exprs, &region));
                    produced.extend(self.produce(producer, region)?);
                    produced
                }
            };
            self.append(stmts, produced);
        }
        Ok(())
    }

    /// The loop at `position` with all inside it, or the innermost statement.
    pub fn next_loop(&mut self, instance: &mut Instance, position: usize) -> Result<Vec<Stmt>> {
        let stmts = self.unguarded_loop(instance, position)?;
        let here = instance.mask.around_loops.iter().filter(|(at, _)| *at == position);
        let test = self.pipeline.exprs.all(&here.map(|&(_, test)| test).collect::<Vec<_>>());
        Ok(Stmt::guarded(&self.pipeline.exprs, test, stmts))
    }

    fn unguarded_loop(&mut self, instance: &mut Instance, position: usize) -> Result<Vec<Stmt>> {
        let Some(header) = instance.headers.get(position).cloned() else { return Ok(self.innermost(instance)) };
        if header.kind == LoopKind::Scattered {
            return self.inside(instance, position + 1);
        }
        let (start, end) = instance.bounds.ranges[position].clone();
        let outer = self.facts.clone();
        self.facts.assume_within(header.var, &start, &end);
        self.open.push(header.var);
        let body = self.inside(instance, position + 1)?;
        self.open.pop();
        self.facts = outer;
        header.around(&mut self.pipeline.exprs, (start, end), body)
    }

    /// Lets a copy to `buffer` move out of the loops that it does not depend on.
    pub fn hoist(&mut self, buffer: TensorId, stmts: Vec<Stmt>) {
        let exprs = &self.pipeline.exprs;
        let mut depth =
            self.loaded_by(&stmts).iter().filter_map(|tensor| self.depths.get(tensor)).copied().max().unwrap_or(0);
        let mut note = |index: &Index| {
            depth = depth.max(self.open.iter().rposition(|&var| index.uses(var)).map_or(0, |position| position + 1));
        };
        Stmt::visit_all(&stmts, &mut |stmt| stmt.visit_indices(&mut note));
        Stmt::nodes(&stmts, exprs).into_iter().flat_map(|id| exprs.node(id).indices()).for_each(note);
        self.depths.insert(buffer, depth);
        self.hoisted.push(HoistedCopy { depth, stmts });
    }

    /// Appends `piece`, after the hoisted copies that can get no further out than here.
    fn append(&mut self, stmts: &mut Vec<Stmt>, piece: Vec<Stmt>) {
        let depth = self.open.len();
        stmts.extend(self.hoisted.extract_if(.., |copy| depth > 0 && copy.depth >= depth).flat_map(|copy| copy.stmts));
        stmts.extend(piece);
    }
}
