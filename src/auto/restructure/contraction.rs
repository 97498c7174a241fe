//! Chooses `contract`: the order in which a sum of products gets rid of its indices.
//!
//! Each step sums over one index, and replaces the factors that depend on it with their sum. For
//! `sum[j, k](A[i, j] * B[j, k] * v[k])` with all extents 100:
//!
//! ```text
//! as written   A * B * v over i, j, k                        2,000,000 multiplications
//! j first      P[i, k] = sum[j](A * B), then sum[k](P * v)   1,010,000
//! k first      P[j] = sum[k](B * v), then sum[j](A * P)         20,000
//! ```
//!
//! With few indices every order is tried. With more, the cheapest step is taken each time.

use super::{Chooser, MAX_BYTES, MIN_POINTS, ROUND_TRIP, all_points, cost, names_of, points};
use crate::diagnostic::Result;
use crate::ir::{Axis, ExprId, Node, Op, StageId};
use crate::schedule::Directive;
use crate::schedule::restructure::{AxisSet, Product, Restructuring, Window, axes_used, cheapest_pair, members};

/// All orders are tried once no more indices than this are left.
const MAX_SEARCHED: u32 = 5;
/// Rounding changes with the order, so a small gain is not worth it.
const MIN_SPEEDUP: f64 = 1.4;
/// A maximum of floats is exact in any order. Each of its steps but the first takes three instructions, beside which a
/// store and a load cost little.
const MIN_SPEEDUP_OF_EXTREMES: f64 = 1.1;
const ROUND_TRIP_OF_EXTREMES: f64 = 0.3;

/// A factor of the product, or a term of the mask.
#[derive(Clone, Copy)]
struct Factor {
    axes: AxisSet,
    /// Those of them that it uses other than through a window.
    plain: AxisSet,
    is_multiplied: bool,
}

struct Search<'a> {
    axes: &'a [Axis],
    windows: &'a [Window],
    /// The most elements of a new stage.
    max_elements: f64,
    /// What an element of a new stage costs beside its steps.
    per_element: f64,
    is_allowed: &'a dyn Fn(AxisSet) -> bool,
}

impl Search<'_> {
    /// The values of the axes in `set`, of which a window that nothing in `plain` breaks up counts as one axis.
    fn points(&self, set: AxisSet, plain: AxisSet) -> f64 {
        let whole = self.windows.iter().filter(|window| window.members & set & !plain == window.members);
        let (rest, count) =
            whole.fold((set, 1.0), |(rest, count), w| (rest & !w.members, count * w.extent.value() as f64));
        count * points(self.axes, rest)
    }

    /// The operations that it takes to multiply `factors` and to reduce them, in loops over `set`.
    fn work(&self, factors: &[Factor], set: AxisSet, plain: AxisSet) -> f64 {
        let mut sets: Vec<AxisSet> = factors.iter().filter(|f| f.is_multiplied).map(|factor| factor.axes).collect();
        let mut work = self.points(set, plain);
        while sets.len() > 2 {
            let (first, second) = cheapest_pair(&sets);
            sets[first] |= sets.remove(second);
            work += self.points(sets[first], plain);
        }
        work
    }

    /// The least work for reducing `factors` over `reduced`, with the axes of each step that takes a new stage.
    fn cheapest(&self, factors: &[Factor], spatial: AxisSet, reduced: AxisSet) -> (f64, Vec<AxisSet>) {
        let mut best = (self.work(factors, spatial | reduced, AxisSet::MAX), Vec::new());
        let mut steps: Vec<(f64, AxisSet, Vec<Factor>)> = Vec::new();
        for axis in members(reduced) {
            if steps.iter().all(|step| step.1 >> axis & 1 == 0) {
                steps.extend(self.step(factors, reduced, axis));
            }
        }
        if reduced.count_ones() > MAX_SEARCHED {
            steps = steps.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).into_iter().collect();
        }
        for (work, summed, left) in steps {
            if work < best.0 {
                let (rest, mut order) = self.cheapest(&left, spatial, reduced & !summed);
                order.insert(0, summed);
                if work + rest < best.0 {
                    best = (work + rest, order);
                }
            }
        }
        best
    }

    /// The work of summing over `axis`, the axes that are summed along with it, and the factors that are then left.
    fn step(&self, factors: &[Factor], reduced: AxisSet, axis: usize) -> Option<(f64, AxisSet, Vec<Factor>)> {
        let (moved, mut left): (Vec<Factor>, Vec<Factor>) = factors.iter().partition(|f| f.axes >> axis & 1 == 1);
        let offsets = self.windows.iter().fold(0, |set, window| set | window.members);
        let shared = moved.iter().fold(reduced & !offsets, |set, factor| set & factor.axes);
        let summed = left.iter().fold(shared, |set, factor| set & !factor.axes) | 1 << axis;
        let (used, plain) = moved.iter().fold((summed, summed), |(used, plain), f| (used | f.axes, plain | f.plain));
        let elements = self.points(used & !summed, plain);
        left.push(Factor { axes: used & !summed, plain, is_multiplied: true });
        (elements <= self.max_elements && (self.is_allowed)(summed))
            .then(|| (self.work(&moved, used, plain) + self.per_element * elements, summed, left))
    }
}

impl Chooser<'_> {
    /// Says whether it chose any.
    pub(super) fn contract(&mut self, stages: &mut Restructuring, id: StageId) -> Result<bool> {
        let axes: Vec<Axis> = stages.stage(id).all_axes().cloned().collect();
        let Some((order, speedup)) = order_of_contraction(stages, id, &axes) else { return Ok(false) };
        for summed in order {
            let indices = names_of(&stages.pipeline.exprs, &axes, &members(summed).collect::<Vec<_>>());
            let reason = format!("reducing in steps saves {:.0}% of the operations", (100.0 - 100.0 / speedup).floor());
            let stage = self.new_name(stages, id, "part");
            self.choose(stages, id, Directive::Contract { stage, indices }, reason)?;
        }
        Ok(true)
    }
}

fn order_of_contraction(stages: &mut Restructuring, id: StageId, axes: &[Axis]) -> Option<(Vec<AxisSet>, f64)> {
    let (pipeline, total) = (&mut *stages.pipeline, all_points(axes));
    let (stage, exprs) = (&pipeline.stages[id.0].stage, &mut pipeline.exprs);
    let reduction = stage.reduction.as_ref().filter(|reduction| total >= MIN_POINTS && !reduction.axes.is_empty())?;
    let product = Product::of(exprs, axes, reduction)?;
    let spatial: AxisSet = (1 << stage.axes.len()) - 1;
    let reduced = (AxisSet::MAX >> (64 - axes.len())) & !spatial;
    let roots = [&product.factors[..], &product.conditions].concat();
    let multiplied = axes_used(exprs, axes, &product.factors);
    // An index that only the mask uses is that of a scan or a scatter, which take one pass as they are.
    let is_one_pass = axes_used(exprs, axes, &product.conditions) & spatial & !multiplied != 0;
    let is_conditional = reduction.guard.or(reduction.mask).is_some();
    if is_one_pass || is_conditional && roots.iter().any(|&root| exprs.may_fault(root)) {
        return None;
    }
    let windows = Window::all_in(exprs, axes, &exprs.reachable(&roots), spatial, reduced);
    let factor = |(position, &root): (usize, &ExprId)| {
        let (nodes, used) = (exprs.reachable(&[root]), axes_used(exprs, axes, &[root]));
        let whole = windows.iter().filter(|window| nodes.iter().all(|&id| window.explains(exprs, axes, id)));
        let plain = whole.fold(used, |set, window| set & !window.members);
        Factor { axes: used, plain, is_multiplied: position < product.factors.len() }
    };
    let factors: Vec<Factor> = roots.iter().enumerate().map(factor).collect();
    let is_extreme = matches!(exprs.node(reduction.step[0]), Node::Apply(Op::Maximum | Op::Minimum, _))
        && exprs.dtype(reduction.step[0]).is_float();
    let search = Search {
        per_element: if is_extreme { ROUND_TRIP_OF_EXTREMES - 1.0 } else { ROUND_TRIP },
        axes,
        windows: &windows,
        max_elements: points(axes, spatial).max(MAX_BYTES / exprs.dtype(product.factors[0]).bytes() as f64),
        is_allowed: &|summed| product.can_reduce_first(exprs, axes, summed),
    };
    // The factors are worked out and read in any order, which leaves less to gain.
    let reading = |(&root, factor): (&ExprId, &Factor)| {
        let per_element: f64 = exprs.reachable(&[root]).iter().map(|&id| cost(exprs, id)).sum();
        per_element * search.points(factor.axes, factor.plain)
    };
    let common: f64 = product.factors.iter().zip(&factors).map(reading).sum();
    let written = total + product.multiplications.iter().skip(1).map(|&set| points(axes, set)).sum::<f64>();
    let (work, mut order) = search.cheapest(&factors, spatial, reduced);
    // In one step the factors may still be multiplied in a better order, and the stage then absorbs the new one.
    if order.is_empty() && (search.is_allowed)(reduced) && multiplied & spatial == spatial {
        order.push(reduced);
    }
    let (common, enough) = match is_extreme {
        true => (common / 3.0 - points(axes, spatial), MIN_SPEEDUP_OF_EXTREMES),
        false => (common, MIN_SPEEDUP),
    };
    let speedup = (common + written) / (common + work);
    (speedup >= enough && !order.is_empty()).then_some((order, speedup))
}
