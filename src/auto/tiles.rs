//! Register tiles, for a reduction in which one operand is shared along one kept axis and another along another.

use super::choice::StageView;
use super::knobs::Knob;
use super::plan::{Plan, PlannedLoop};
use super::profile::{Access, VECTOR_BYTES};
use super::reductions::{block_chains, is_float_sum};
use crate::ir::{ExprId, Index, Node, Op};
use crate::schedule::{Directive, Tail};

/// Vector registers that an engine leaves to the kernel on x86-64.
const REGISTERS: i64 = 15;
/// Up to this many steps, a tile's rows stay in the first-level cache and its sums stay accurate.
const LONGEST_REDUCTION: i64 = 2048;
const REDUCTION_BLOCK: i64 = 256;
/// A packed panel shares the second-level cache with the rows and the results that pass by it.
const PANEL_BYTES: i64 = 131_072;
/// Accumulators that it takes to keep the arithmetic units busy.
const IN_FLIGHT: f64 = 8.0;
/// The cost of loading one element for all lanes, against that of a vector, which moves four times the bytes.
const SPLAT: f64 = 0.625;

pub struct Tile {
    rows: PlannedLoop,
    columns: PlannedLoop,
    height: i64,
    /// In elements.
    width: i64,
}

/// The operands that the lanes load, and that every row of a tile shares.
fn shared_by_rows<'a>(
    subject: &'a StageView,
    rows: &'a PlannedLoop,
    columns: &'a PlannedLoop,
) -> impl Iterator<Item = &'a Access> {
    let reduced = subject.scheduled.stage.axes.len()..subject.frame.extents.len();
    let is_shared = move |access: &&Access| {
        access.moves(columns.axis) && !access.moves(rows.axis) && reduced.clone().any(|axis| access.moves(axis))
    };
    subject.profile.accesses.iter().filter(is_shared)
}

/// How many rows use each element of a shared operand, in the whole stage.
fn reuse(subject: &StageView, access: &Access) -> f64 {
    let axes = subject.scheduled.stage.axes.iter().enumerate();
    axes.filter(|(axis, _)| !access.moves(*axis)).map(|(_, axis)| axis.extent as f64).product()
}

fn can_pack(subject: &StageView, access: &Access, rows: &PlannedLoop, columns: &PlannedLoop) -> bool {
    let is_simple = |index: &Index| !index.has_data() && !index.uses(subject.scheduled.stage.axes[rows.axis].var);
    subject.can_cache(access, &|other| other.moves(columns.axis))
        && subject.context.pipeline.exprs.node(access.load).indices().iter().all(is_simple)
}

/// The arithmetic of one step.
fn operations(subject: &StageView) -> Vec<Op> {
    let operation =
        |&id: &ExprId| if let Node::Apply(op, _) = subject.context.pipeline.exprs.node(id) { Some(*op) } else { None };
    subject.profile.nodes.iter().filter_map(operation).collect()
}

/// Each tile that applies, with its instructions for one element.
pub fn candidates(subject: &StageView, plan: &Plan) -> Vec<(f64, Tile)> {
    let (profile, machine) = (&subject.profile, &subject.context.machine);
    let Some(reduction) = subject.reduction().filter(|_| plan.reduced() >= 4 && profile.nodes.len() <= 64) else {
        return Vec::new();
    };
    let kept: Vec<&PlannedLoop> = plan.open().iter().filter(|own| !own.is_reduction && own.extent > 1).collect();
    let exprs = &subject.context.pipeline.exprs;
    let fuses = machine.fuses_multiply_adds && exprs.dtype(reduction.init[0]).is_float();
    let temporaries = match operations(subject)[..] {
        [Op::Mul, Op::Add] if fuses => 0,
        [_, Op::Mul | Op::Square, Op::Add] if fuses => 1,
        _ => 3,
    };
    let vector = VECTOR_BYTES / profile.widest.max(4);
    let mut found = Vec::new();
    for (&rows, &columns) in kept.iter().flat_map(|rows| kept.iter().map(move |columns| (rows, columns))) {
        let shared: Vec<&Access> = shared_by_rows(subject, rows, columns).collect();
        let is_per_row = |access: &&Access| access.moves(rows.axis) && !access.moves(columns.axis);
        let per_row = profile.accesses.iter().filter(is_per_row).count() as f64;
        if shared.is_empty() || per_row == 0.0 {
            continue;
        }
        let is_own = |access: &&Access| access.moves(rows.axis) && access.moves(columns.axis);
        let own: f64 = profile.accesses.iter().filter(is_own).map(|access| access.lane_cost(columns.axis)).sum();
        let (mut loads, mut packing) = (0.0, 0.0);
        for access in &shared {
            let is_packed = can_pack(subject, access, rows, columns);
            loads += if is_packed { 1.0 } else { access.lane_cost(columns.axis) };
            if is_packed && !subject.context.is_fixed_tensor(access.tensor) {
                packing += access.lane_cost(columns.axis).min(4.0) / reuse(subject, access);
            }
        }
        let fields = reduction.init.len() as i64;
        let forced = machine.knobs.get(Knob::Tile).map(|digits| (digits / 10, digits % 10));
        let fits = |&(height, vectors): &(i64, i64)| height * vectors * fields + vectors + 1 + temporaries <= REGISTERS;
        let shapes = [(8, 1), (4, 1), (2, 1), (2, 4), (3, 3), (2, 2), (4, 2), (5, 2), (6, 2)].into_iter().filter(fits);
        // What one step of a tile costs: it is bound by its instructions, or by how few of them are independent.
        let step = |height: i64, vectors: i64| {
            let sums = (height * vectors) as f64;
            if sums == 0.0 {
                0.0
            } else {
                (sums * (1.0 + own)).max(IN_FLIGHT) + loads * vectors as f64 + SPLAT * per_row * height as f64
            }
        };
        let total = |&(height, vectors): &(i64, i64)| {
            let all_vectors = (columns.extent + vector - 1) / vector;
            let row = |height: i64| {
                (all_vectors / vectors) as f64 * step(height, vectors) + step(height, all_vectors % vectors)
            };
            (rows.extent / height) as f64 * row(height) + row(rows.extent % height)
        };
        let Some((height, vectors)) = forced.or(shapes.rev().min_by(|a, b| total(a).total_cmp(&total(b)))) else {
            continue;
        };
        // The choice among shapes of loops must not depend on the machine, so it is made for a plain tile.
        let per_vector = total(&(4, 2)) / (rows.extent * columns.extent) as f64 * vector as f64 + profile.cost - 1.0;
        let cost = (per_vector + packing + subject.store_cost(columns.axis) / plan.reduced() as f64) / vector as f64;
        found.push((cost, Tile { rows: rows.clone(), columns: columns.clone(), height, width: vectors * vector }));
    }
    found
}

pub fn plan(subject: &StageView, plan: &mut Plan, tile: &Tile) {
    let (context, Tile { rows, columns, height, width }) = (subject.context, tile);
    let shared: Vec<&Access> = shared_by_rows(subject, rows, columns).collect();
    let is_walked = |own: &&PlannedLoop| !own.is_reduction && own.name != rows.name && own.name != columns.name;
    // Loops along which the shared operand stays the same belong inside its packing, like the rows.
    let more_rows: Vec<String> = plan
        .open()
        .iter()
        .filter(is_walked)
        .filter(|own| shared.iter().all(|access| !access.moves(own.axis)))
        .map(|own| own.name.clone())
        .collect();
    let (mut reduced, steps) = (plan.reduction_names(), plan.reduced());

    plan.because(format!(
        "{height} by {width}: its sums fit the registers, and each load serves a whole row or column of them"
    ));
    let overlap = (-rows.extent).rem_euclid(*height);
    let is_nested = subject.frame.is_guest || plan.frozen > 0;
    let may_overlap =
        overlap > 0 && overlap * 100 <= rows.extent && steps <= LONGEST_REDUCTION && context.machine.threads == 1;
    let tail = if may_overlap
        && !is_nested
        && !context.pipeline.adds(subject.id)
        && plan.loops.iter().all(|own| own.lanes == 1)
    {
        Tail::Shift
    } else {
        Tail::Loop
    };
    let (row_tiles, in_rows) = plan.tile(&rows.name, *height, tail);
    let (mut column_tiles, in_columns) = plan.tile(&columns.name, *width, Tail::Loop);

    let mut blocks = None;
    if let [only] = &reduced[..]
        && steps > LONGEST_REDUCTION
        && subject.can_regroup()
    {
        let [outer, inner] = plan
            .because("a long reduction goes in blocks, which stay in the cache and keep sums accurate")
            .split(only, REDUCTION_BLOCK, Tail::Loop);
        (blocks, reduced) = (Some(outer), vec![inner]);
    }
    let column_bytes =
        shared.iter().map(|access| access.bytes).sum::<i64>() * if blocks.is_some() { REDUCTION_BLOCK } else { steps };
    let mut panel = (PANEL_BYTES / column_bytes).clamp(*width, 128);
    while context.machine.threads > 1
        && !is_nested
        && panel >= 32
        && columns.extent < 4 * context.machine.threads * panel
    {
        panel /= 2;
    }
    let per_panel = 1 << (context.machine.knobs.get(Knob::Panel).unwrap_or(panel) / width).max(1).ilog2();
    let mut panels = None;
    if is_nested {
        panels = column_tiles.take();
    } else if let Some(tiles) = column_tiles.clone().filter(|tiles| plan.get(tiles).extent > per_panel) {
        let names = [plan.fresh(&columns.name, "p"), tiles.clone()];
        panels = Some(names[0].clone());
        plan.because(format!("{} columns at a time stay in the cache while all rows pass", per_panel * width))
            .split_as(&tiles, names, per_panel, Tail::Loop);
    }
    let outer = [&panels, &blocks].into_iter().flatten().chain(&more_rows).chain(&row_tiles).chain(&column_tiles);
    let order: Vec<String> = outer.cloned().collect();
    plan.because("the reduction runs inside the tiles, and outside their rows and lanes");
    plan.put_innermost(&[&order[..], &reduced, &[in_rows.clone(), in_columns.clone()]].concat());
    plan.vectorize(&in_columns, *width);
    plan.unroll(&in_rows, *height);
    if let Some(innermost) = reduced.last() {
        // Eight gain a few percent over four, which in a fused stage with its many tails is not worth the code.
        let steps = if is_nested || plan.get(innermost).extent < 64 { 4 } else { 8 };
        let factor =
            context.machine.knobs.get(Knob::Unroll).unwrap_or(if operations(subject).len() <= 3 { steps } else { 1 });
        plan.because("several steps to a pass, so that the loop itself costs little").unroll(innermost, factor);
    }

    let around_rows = order.len() - more_rows.len() - row_tiles.iter().count() - column_tiles.iter().count();
    let first_inside = plan.position(order.get(around_rows).unwrap_or(&reduced[0]));
    let packed_at = first_inside.checked_sub(1).map(|position| plan.loops[position].name.clone());
    for access in shared.iter().filter(|access| can_pack(subject, access, rows, columns)) {
        let is_fixed = context.is_fixed_tensor(access.tensor) && !context.is_fixed[subject.id.0];
        let is_dense = access.strides[columns.axis] == Some(1);
        if is_dense && (columns.extent <= *width || !is_fixed && reuse(subject, access) <= 2.0 * *height as f64) {
            continue;
        }
        let source = context.pipeline.tensors[access.tensor.0].name.clone();
        let is_read_otherwise =
            subject.profile.accesses.iter().any(|other| other.tensor == access.tensor && other.load != access.load);
        let (cache, using) = (subject.cache_name(plan, &source, "p"), is_read_otherwise.then(|| in_columns.clone()));
        let when = if is_fixed { ", once for all runs" } else { "" };
        plan.because(format!("{source} is packed in the order in which the tiles read it{when}"));
        plan.push(Directive::CacheRead {
            source,
            cache,
            at: if is_fixed || is_nested { subject.loop_computing(access) } else { packed_at.clone() },
            using,
        });
    }
    let around_tiles =
        (first_inside + more_rows.len()).checked_sub(1).map(|position| plan.loops[position].name.clone());
    for access in
        subject.profile.accesses.iter().filter(|access| access.moves(rows.axis) && !access.moves(columns.axis))
    {
        let source = &context.pipeline.tensors[access.tensor.0];
        if subject.can_cache(access, &|_| true)
            && subject.scheduled.border(&context.pipeline.exprs, &[access.load], &source.shape).is_some()
        {
            let cache = subject.cache_name(plan, &source.name, "p");
            plan.because(format!(
                "a copy of {} with its border filled in leaves no condition in the tiles",
                source.name
            ));
            plan.push(Directive::CacheRead {
                source: source.name.clone(),
                cache,
                at: around_tiles.clone(),
                using: None,
            });
        }
    }
    if let Some(blocks) = blocks {
        let at = plan.loops[plan.position(&reduced[0]) - 1].name.clone();
        let cache = subject.cache_name(plan, &subject.scheduled.stage.name, "_tile");
        plan.because("each block is summed in registers, then added on")
            .push(Directive::CacheWrite { cache, at: Some(at) });
        if is_float_sum(subject) {
            block_chains(subject, plan, REDUCTION_BLOCK, plan.position(&blocks) + 1);
        }
    } else if steps > LONGEST_REDUCTION && is_float_sum(subject) {
        block_chains(subject, plan, REDUCTION_BLOCK, plan.loops.len());
    }
}
