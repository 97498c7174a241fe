//! When threads pay, and which loop they share.

use super::choice::StageView;
use super::plan::{Plan, PlannedLoop};
use crate::schedule::Directive;

/// Scalar instructions that take about as long, in lanes, as waking a worker does.
pub const WORTH_SHARING: f64 = 1_000_000.0;
/// With fewer kept tasks than this, a reduction loop is shared instead.
const MIN_TASKS: i64 = 4;

pub fn share(subject: &StageView, plan: &mut Plan, work: f64, may_regroup: bool) {
    let machine = &subject.context.machine;
    if work < WORTH_SHARING {
        return;
    }
    let results: f64 = subject.scheduled.stage.axes.iter().map(|axis| axis.extent as f64).product();
    let has_few_results = results < (MIN_TASKS * 16) as f64 && subject.frame.strip.is_none();
    let first_reduction = plan.loops.iter().find(|own| own.is_reduction && own.steps() >= MIN_TASKS && !own.is_serial);
    let outermost_kept =
        plan.loops.iter().take_while(|own| !own.is_reduction).map(PlannedLoop::steps).max().unwrap_or(1);
    if let Some(own) = first_reduction
        .filter(|_| has_few_results && outermost_kept < MIN_TASKS && may_regroup && subject.can_regroup())
    {
        if machine.threads > 1 {
            let name = own.name.clone();
            plan.because("there are few results, so threads take blocks of the reduction")
                .push(Directive::Parallel(name));
        }
        return;
    }
    if machine.threads == 1 {
        return;
    }
    // The share of the time in which all threads have work, less what it costs to meet after each pass.
    let (mut best, mut passes): (Option<(f64, &PlannedLoop)>, f64) = (None, 1.0);
    for own in plan.loops.iter().take(if plan.frozen > 0 { plan.frozen } else { usize::MAX }) {
        let rounds = (own.steps() + machine.threads - 1) / machine.threads;
        let balance = own.steps() as f64 / (rounds * machine.threads) as f64;
        let gain =
            balance - 0.1 / rounds as f64 - 0.1 * passes * WORTH_SHARING / work - if passes > 1.0 { 0.05 } else { 0.0 };
        if !own.is_reduction
            && !own.is_serial
            && own.steps() > 1
            && gain > best.map_or(1.0 / machine.threads as f64, |best| best.0)
        {
            best = Some((gain, own));
        }
        passes *= own.steps() as f64;
    }
    if let Some((_, own)) = best {
        let (name, tasks) = (own.name.clone(), own.steps());
        plan.because(format!("{tasks} independent iterations, and enough work to pay for waking the threads"))
            .push(Directive::Parallel(name));
    }
}
