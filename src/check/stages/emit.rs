//! Turns a statement's pending stages into those of the graph: their dimensions, guards, names and loops.

use super::repeats::Earlier;
use super::{Batch, Pending, Purpose, Uses};
use crate::check::{Checker, VarInfo};
use crate::diagnostic::{Kind, Result};
use crate::ir::{Atom, Axis, DType, ExprId, Index, MAX_LOOPS, Node, Role, Stage, Var};
use crate::support::sorting::Order;
use crate::syntax::ast::Statement;

impl Checker<'_> {
    pub(super) fn emit(&mut self, mut batch: Batch, mut uses: Vec<Uses>) -> Result<()> {
        for (number, uses) in uses.iter_mut().enumerate() {
            self.capture(&mut batch, number, uses);
        }
        let hosts = self.hosts(&batch, &uses);
        let mut guests = vec![None; hosts.len()];
        let mut numbered = Vec::new();
        for (number, (pending, host)) in batch.pending.iter().zip(&hosts).enumerate() {
            let Purpose::Reduction(order) = &pending.purpose else { continue };
            if let Some(host) = *host {
                guests[host] = Some(number);
            }
            if host.is_none_or(|host| matches!(batch.pending[host].purpose, Purpose::Operand(_))) {
                numbered.push((order, host.unwrap_or(number)));
            }
        }
        numbered.order();
        let mut numerals = vec![None; hosts.len()];
        numbered.iter().zip(1..).for_each(|(&(_, stage), numeral)| numerals[stage] = Some(numeral));
        let may_repeat = batch.pending.iter().filter(|pending| pending.reduction.is_some()).count() > 1;
        let mut earlier = Earlier::default();
        for number in 0..hosts.len() {
            self.at(batch.pending[number].span);
            self.spend(1)?;
            let renamed = self.link_up(&mut batch, number, guests[number]);
            if hosts[number].is_none() {
                self.add_results(&mut batch, number, numerals[number])?;
                let pending = &mut batch.pending[number];
                self.add_stage(pending, &renamed, batch.has_seams)?;
                if may_repeat
                    && !matches!(pending.purpose, Purpose::Defines(_))
                    && let Some(first) = self.drop_if_repeated(&mut earlier)
                {
                    pending.tensors = first;
                }
            }
        }
        Ok(())
    }

    /// Settles which open indices a stage runs over, and which of its conditions it keeps. One that may fault needs
    /// them all. Any other takes only those that cost it no further dimension.
    fn capture(&mut self, batch: &mut Batch, number: usize, uses: &mut Uses) {
        let needs = |batch: &Batch, uses: &Uses| -> Vec<Var> {
            let is_needed = |var: &Var| {
                uses.vars.contains(var)
                    || uses.loads.iter().any(|&(_, stage)| batch.pending[stage].captured.contains(var))
            };
            batch.pending[number].open.iter().copied().filter(is_needed).collect()
        };
        let conditions = std::mem::take(&mut batch.pending[number].conditions);
        let exprs = &self.graph.exprs;
        let may_fault = batch.pending[number].roots().iter().any(|&root| exprs.may_fault(root));
        let own = needs(batch, uses);
        for condition in conditions {
            let more = batch.uses(exprs, &[condition]);
            let is_free = !exprs.may_fault(condition) && needs(batch, &more).iter().all(|var| own.contains(var));
            if may_fault || is_free && batch.pending[number].reduction.is_some() {
                uses.vars.extend(more.vars);
                uses.loads.extend(more.loads);
                batch.pending[number].conditions.push(condition);
            }
        }
        batch.pending[number].captured = needs(batch, uses);
    }

    /// For each reduction, the stage that takes it in: what surrounds it is then done as each element is finished.
    fn hosts(&self, batch: &Batch, uses: &[Uses]) -> Vec<Option<usize>> {
        let mut readers = vec![0; uses.len()];
        let mut reductions = vec![0; batch.definitions + 1];
        let mut read: Vec<Vec<usize>> = Vec::new();
        for (pending, uses) in batch.pending.iter().zip(uses) {
            reductions[pending.definition] += usize::from(pending.reduction.is_some());
            let mut stages: Vec<usize> = uses.loads.iter().map(|&(_, stage)| stage).collect();
            stages.order_distinct();
            stages.iter().for_each(|&stage| readers[stage] += 1);
            read.push(stages.into_iter().filter(|&stage| batch.pending[stage].reduction.is_some()).collect());
        }
        let mut hosts = vec![None; uses.len()];
        for (number, host) in batch.pending.iter().enumerate() {
            let mut candidates = read[number].iter().filter(|&&stage| match host.purpose {
                Purpose::Reduction(_) => false,
                Purpose::Operand(_) => read[number].len() == 1,
                _ => batch.pending[stage].definition == host.definition && reductions[host.definition] == 1,
            });
            let Some(&guest) = candidates.next().filter(|&&stage| readers[stage] == 1) else { continue };
            let loads = uses[number].loads.iter().filter(|&&(_, stage)| stage == guest);
            let places: Vec<&[Index]> = loads.map(|&(load, _)| self.graph.exprs.node(load).indices()).collect();
            let is_in_guard =
                batch.uses(&self.graph.exprs, &host.conditions).loads.iter().any(|&(_, stage)| stage == guest);
            if !is_in_guard
                && places.iter().all(|place| *place == places[0])
                && self.fits_in(batch, &batch.pending[guest], host, places[0])
            {
                hosts[guest] = Some(number);
            }
        }
        hosts
    }

    /// Whether `host` reads each element of the reduction exactly once, or its block asks for the reduction's loops.
    fn fits_in(&self, batch: &Batch, guest: &Pending, host: &Pending, place: &[Index]) -> bool {
        let mut covered = guest.captured.clone();
        let mut is_one_to_one = true;
        for (subscript, &own) in place.iter().zip(&guest.vars) {
            if subscript.has_data()
                || !own.range.covers(subscript.range())
                || self.extent_of(own) == 0 && subscript.as_var().is_none_or(|var| self.extent_of(var) > 0)
            {
                return false;
            }
            match subscript.as_var() {
                Some(var) if var.range == own.range && !covered.contains(&var) => covered.push(var),
                _ => is_one_to_one &= self.extent_of(own) == 1,
            }
        }
        let mut axes = host.captured.iter().chain(&host.vars);
        is_one_to_one && axes.all(|var| covered.contains(var) || self.extent_of(*var) == 1)
            || self.is_asked_in(batch, guest, host)
    }

    fn is_asked_in(&self, batch: &Batch, guest: &Pending, host: &Pending) -> bool {
        let name = match &host.purpose {
            Purpose::Defines(_) => &*batch.name,
            Purpose::Local(names) => &names[0],
            _ => return false,
        };
        if !self.scheduled.contains(name) || self.scheduled.contains(format!("{}.1", batch.name).as_str()) {
            return false;
        }
        let loops: Vec<String> =
            guest.reduction_vars().enumerate().map(|(at, var)| self.loop_name(var, 'r', at)).collect();
        let blocks = self.program.iter().filter_map(|statement| match statement {
            Statement::Schedule(block) if *block.stage.text == *name => Some(block),
            _ => None,
        });
        // `compute_at` and `store_at` name the loops of another stage.
        let own = blocks.flat_map(|block| &block.directives).filter(|directive| !directive.name.text.ends_with("_at"));
        let arguments = own.flat_map(|directive| &directive.arguments);
        arguments
            .filter_map(|argument| argument.value.as_name())
            .any(|word| loops.iter().any(|own| **own == *word.text))
    }

    /// Drops proven checks and replaces stand-ins, taking `guest` in. It gives the guest's dimensions in the host's terms.
    fn link_up(&mut self, batch: &mut Batch, number: usize, guest: Option<usize>) -> Vec<(Var, Index)> {
        let exprs = &mut self.graph.exprs;
        let mut roots = batch.pending[number].roots();
        let proven = std::mem::take(&mut batch.pending[number].proven);
        let mut renamed = Vec::new();
        if batch.pending.len() > 1 || !proven.is_empty() {
            roots =
                exprs.rewrite(&roots, &mut |exprs, old, new| match (exprs.node(new), batch.source(exprs.node(old))) {
                    (&Node::Checked(value, _), _) if proven.binary_search(&old).is_ok() => {
                        exprs.cast(value, DType::I32)
                    }
                    (Node::Load(_, own), Some((stage, result))) => {
                        let source = &batch.pending[stage];
                        if guest == Some(stage) {
                            renamed = source.vars.iter().copied().zip(own.iter().cloned()).collect();
                            return source.results[result];
                        }
                        let subscripts =
                            source.captured.iter().map(|&var| var.into()).chain(own.iter().cloned()).collect();
                        exprs.load(source.tensors[result], exprs.dtype(old), subscripts)
                    }
                    _ => new,
                });
            batch.pending[number].set_roots(roots);
        }

        let pending = &mut batch.pending[number];
        if !pending.conditions.is_empty() {
            let guard = exprs.all(&std::mem::take(&mut pending.conditions));
            if let Some(reduction) = &mut pending.reduction {
                reduction.guard = Some(guard);
            }
            for result in &mut pending.results {
                if exprs.may_fault(*result) || !proven.is_empty() {
                    let unused = exprs.int(exprs.dtype(*result), 0);
                    *result = exprs.select(guard, *result, unused);
                }
            }
        }
        if let Some(guest) = guest {
            batch.pending[number].reduction = batch.pending[guest].reduction.take();
        }
        renamed
    }

    fn add_results(&mut self, batch: &mut Batch, number: usize, numeral: Option<usize>) -> Result<()> {
        let count = batch.pending[number].results.len();
        let names = match (&batch.pending[number].purpose, numeral) {
            (Purpose::Defines(tensors), _) => {
                batch.pending[number].tensors = tensors.clone();
                return Ok(());
            }
            (Purpose::Local(names), _) => names.clone(),
            (&Purpose::Operand(role), None) => vec![batch.local_name(role)],
            _ => {
                let name = format!("{}.{}", batch.name, numeral.expect("a reduction that is a stage has a number"));
                (1..=count).map(|at| if at == 1 { name.clone() } else { format!("{name}.{at}") }).collect()
            }
        };
        let pending = &mut batch.pending[number];
        let shape: Vec<i64> = pending.captured.iter().chain(&pending.vars).map(|&var| self.extent_of(var)).collect();
        for (name, &result) in names.into_iter().zip(&pending.results) {
            pending.tensors.push(self.add_tensor(
                name,
                self.graph.exprs.dtype(result),
                shape.clone(),
                Role::Temporary,
            )?);
        }
        Ok(())
    }

    fn loop_name(&self, var: Var, letter: char, position: usize) -> String {
        if self.loops[var.id as usize].is_named {
            self.graph.exprs.var_name(var).into()
        } else {
            format!("{letter}{position}")
        }
    }

    /// Gives the stage variables of its own, and adds it to the graph.
    fn add_stage(&mut self, pending: &mut Pending, renamed: &[(Var, Index)], has_seams: bool) -> Result<()> {
        let kept = pending.captured.len() + pending.vars.len();
        let vars: Vec<Var> =
            pending.captured.iter().chain(&pending.vars).copied().chain(pending.reduction_vars()).collect();
        let name = self.graph.tensors[pending.tensors[0].0].name.clone();
        if vars.len() > MAX_LOOPS {
            return Err(self.error(Kind::Limit, format!("the stage `{name}` has more than {MAX_LOOPS} loops")));
        }
        let mut axes: Vec<Axis> = Vec::new();
        for (at, &var) in vars.iter().enumerate() {
            let own = match at.checked_sub(kept) {
                Some(at) => self.loop_name(var, 'r', at),
                None => self.loop_name(var, 'i', at.saturating_sub(pending.captured.len())),
            };
            let is_free = |name: &String| axes.iter().all(|axis| self.graph.exprs.var_name(axis.var) != name);
            let mut names = std::iter::once(own.clone()).chain((2..).map(|count| format!("{own}_{count}")));
            let name = names.find(is_free).expect("the numbers never end");
            let (VarInfo { is_named, span, .. }, extent) = (self.loops[var.id as usize], self.extent_of(var));
            let span = if is_named { span } else { pending.span };
            axes.push(Axis { var: self.graph.exprs.var(&name, extent), extent, seams: Vec::new(), span });
        }
        let exprs = &mut self.graph.exprs;
        let mut values: Vec<(Var, Index)> = vars.iter().zip(&axes).map(|(&old, new)| (old, new.var.into())).collect();
        let guests: Vec<_> =
            renamed.iter().map(|(var, place)| (*var, exprs.substitute_index(place, &values))).collect();
        values.extend(guests);
        let roots = exprs.substitute(&pending.roots(), &values);
        if has_seams {
            let whole = pending.captured.len()..kept;
            let whole = if pending.vars.iter().any(|var| self.loops[var.id as usize].is_named) { 0..0 } else { whole };
            self.find_seams(&roots, &mut axes[whole]);
        }
        pending.set_roots(roots);

        let mut reduction = pending.reduction.take();
        if let Some(reduction) = &mut reduction {
            reduction.axes = axes.split_off(kept);
        }
        let results = pending.tensors.iter().copied().zip(pending.results.iter().copied()).collect();
        self.graph.stages.push(Stage { name, span: pending.span, axes, reduction, results });
        Ok(())
    }

    /// Marks the places along `axes` where a conditional on one of them changes sides.
    fn find_seams(&self, roots: &[ExprId], axes: &mut [Axis]) {
        let exprs = &self.graph.exprs;
        for id in exprs.reachable(roots) {
            if let Node::Select(condition, ..) = *exprs.node(id)
                && let Node::NonNegative(index) = exprs.node(condition)
                && let [(Atom::Var(var), factor)] = *index.terms()
                && let Some(axis) = axes.iter_mut().find(|axis| axis.var == var)
            {
                let steps = index.constant().div_euclid(factor.abs());
                axis.seams.push(if factor > 0 { -steps } else { steps + 1 });
            }
        }
        for axis in axes {
            axis.seams.order_distinct();
        }
    }
}
