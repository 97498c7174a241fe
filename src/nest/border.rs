//! Chooses what is unrolled in the borders that `partition` cuts off, so that they cost little time and little code.
//!
//! A vector step at the left edge of a stencil reads `X[y + r, max(lane + s - 2, 0)]`. While `s` is a loop, that takes a
//! load for each lane. Once `s` is a constant, so is the pattern of the lanes, and a load and a shuffle do. The loop `s`
//! is therefore unrolled there, whatever the schedule says. The loop `r` does not matter to the pattern, and in a border
//! that seldom runs it is rolled up again, which leaves a 7 by 7 window a seventh of its code.
//!
//! The same serves a pattern that repeats. `bias[(step*16 + lane) % 3]` is the same in every third step, so that loop is
//! unrolled by 3.

use super::growth::weight;
use super::{Nest, Stmt, Unroll};
use crate::ir::{Atom, Extent, Index, Node, Range, Role, TensorId, Var};

/// An unrolled loop with fewer nodes is not worth rolling up.
const MIN_ROLLED_WEIGHT: i64 = 100;
/// A temporary of at most this many elements may live in registers, but only while its subscripts are constants.
const MAX_IN_REGISTERS: i64 = 512;
/// The most copies that are made of a statement for the sake of one load.
const MAX_COPIES: i64 = 48;
/// The most steps after which a pattern may repeat.
const MAX_PERIOD: i64 = 24;
/// The nodes that those copies may add to one root statement.
const MAX_GROWTH: i64 = 6_000;

/// Rolls up the unrolled reduction loops that have another inside them.
pub fn roll_windows(nest: &Nest, body: &mut [Stmt]) {
    let is_window = |stmt: &Stmt| matches!(stmt, Stmt::Loop(l) if l.label.is_reduction && l.unroll == Unroll::Full);
    Stmt::edit_all(body, &mut |stmt| {
        if is_window(stmt)
            && stmt.body().iter().any(is_window)
            && weight(&nest.exprs, std::slice::from_ref(stmt)) >= MIN_ROLLED_WEIGHT
            && let Stmt::Loop(for_loop) = stmt
        {
            let mut picks_register = false;
            visit_accesses(nest, &for_loop.body, &mut |buffer, subscripts| {
                let buffer = &nest.buffers[buffer.0];
                picks_register |= buffer.role == Role::Temporary
                    && !buffer.is_open()
                    && buffer.elements() <= MAX_IN_REGISTERS
                    && subscripts.iter().any(|subscript| subscript.uses(for_loop.var));
            });
            if !picks_register {
                for_loop.unroll = Unroll::No;
            }
        }
    });
}

fn visit_accesses(nest: &Nest, list: &[Stmt], visit: &mut dyn FnMut(TensorId, &[Index])) {
    for id in Stmt::nodes(list, &nest.exprs) {
        if let Node::Load(buffer, subscripts) = nest.exprs.node(id) {
            visit(*buffer, subscripts);
        }
    }
    Stmt::visit_all(list, &mut |stmt| {
        if let Stmt::Assign(assign) = stmt {
            assign.stores.iter().for_each(|store| visit(store.buffer, &store.subscripts));
        }
    });
}

/// Unrolls the short loops that keep the lanes of an access from having a constant pattern.
pub fn unroll_gathers(nest: &Nest, roots: &mut [Stmt]) {
    for root in roots {
        unroll_in(nest, std::slice::from_mut(root), &mut { MAX_GROWTH });
    }
}

/// Gives the variables of the loops further out that should be unrolled too, each with the factor.
fn unroll_in(nest: &Nest, list: &mut [Stmt], budget: &mut i64) -> Vec<(Var, i64)> {
    let mut wanted = Vec::new();
    for stmt in list {
        match stmt {
            Stmt::Lanes(lane, body) => visit_accesses(nest, body, &mut |buffer, subscripts| {
                let position = position(subscripts, &nest.buffers[buffer.0].shape);
                let vars = in_the_way(&position, *lane);
                if vars.iter().fold(1i64, |copies, var| copies.saturating_mul(var.range.count())) <= MAX_COPIES {
                    wanted.extend(vars.into_iter().map(|var| (var, var.range.count())));
                } else if let [var] = vars[..] {
                    let repeats =
                        |&period: &i64| in_the_way(&position.with(var, &(Index::from(var) * period)), *lane).is_empty();
                    wanted.extend((2..=MAX_PERIOD).find(repeats).map(|period| (var, period)));
                }
            }),
            Stmt::Loop(for_loop) => {
                let inside = unroll_in(nest, &mut for_loop.body, budget);
                let factor = inside.iter().filter(|(var, _)| var.id == for_loop.var.id).map(|found| found.1).max();
                if let Some(factor) = factor.filter(|_| for_loop.unroll != Unroll::Full)
                    && for_loop.start.as_constant().is_some()
                    && let is_whole = factor >= for_loop.var.range.count()
                    && !(is_whole && for_loop.parallel)
                    && let cost = weight(&nest.exprs, &for_loop.body).saturating_mul(factor - 1)
                    && cost <= *budget
                {
                    (*budget, for_loop.unroll) =
                        (*budget - cost, if is_whole { Unroll::Full } else { Unroll::By(factor) });
                }
                wanted.extend(inside);
            }
            Stmt::If(_, body) => wanted.extend(unroll_in(nest, body, budget)),
            _ => {}
        }
    }
    wanted
}

/// The position of an access in its buffer, with the clamps that the pass `guard` is going to add.
fn position(subscripts: &[Index], shape: &[Extent]) -> Index {
    let bounded = |(subscript, extent): (&Index, &Extent)| match Range::new(0, extent.upper_bound() - 1)
        .covers(subscript.range())
    {
        true => subscript.clone(),
        false => subscript.clamped(extent),
    };
    Index::flatten(&subscripts.iter().zip(shape).map(bounded).collect::<Vec<_>>(), shape)
}

/// The variables on which the distances between the lanes of an access depend.
fn in_the_way(position: &Index, lane: Var) -> Vec<Var> {
    let mut vars = Vec::new();
    for (atom, _) in position.terms().iter().filter(|(atom, _)| matches!(atom, Atom::Compound(_))) {
        let bent = Index::from(atom.clone());
        if bent.uses(lane) && !bent.has_data() && !bent.is_open() {
            bent.visit(&mut |atom| match atom {
                Atom::Var(var) if var.id != lane.id && !vars.contains(var) => vars.push(*var),
                _ => {}
            });
        }
    }
    vars
}
