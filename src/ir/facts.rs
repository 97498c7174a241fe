//! Proofs about indices, from what the loops and the conditions around them ensure.
//!
//! A variable's range holds numbers only, so it does not say that `x < W` when `W` is an open size. Such bounds are
//! [`Facts`]. A proof replaces one variable after another with its bound, from the innermost loop out:
//!
//! ```text
//! claim            N + T - 2 - i - t >= 0          that X[i + t] lies within N + T - 1
//! t <= T - 1       N - 1 - i >= 0
//! i <= N - 1       0 >= 0
//! ```
//!
//! A proof may give up, which only leaves a clamp or a test in place.

use super::{Atom, Exprs, Extent, Index, IndexOp, Interval, Var};

/// Each proof may try every fact.
const MAX_FACTS: usize = 512;
/// A proof gives up once the bounds that it has put in make its claim heavier than this.
const MAX_CLAIM_WEIGHT: usize = 160;
/// The most times that the search for a bound in terms of sizes takes a `min` or a `max` apart.
const MAX_CASE_SPLITS: u32 = 12;
/// A constant bound on a length is good enough if it is at most this.
const SHORT: i64 = 64;

/// What is known at some place in a program.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    non_negative: Vec<Index>,
    /// The loops whose bounds depend on open sizes, outermost first.
    loops: Vec<(Var, Interval)>,
}

impl Facts {
    pub fn assume(&mut self, non_negative: &Index) {
        if self.non_negative.len() < MAX_FACTS {
            self.non_negative.extend(non_negative.conjuncts());
        }
    }

    /// Assumes `start <= var < end`.
    pub fn assume_within(&mut self, var: Var, start: &Index, end: &Index) {
        self.assume(&(Index::from(var) - start));
        self.assume(&(end.clone() - &var.into() - 1));
        let moves = !start.is_of_sizes() || !end.is_of_sizes();
        if start.is_open() || end.is_open() || moves && !self.loops.is_empty() {
            self.loops.push((var, Interval { lo: start.clone(), hi: end.clone() - 1 }));
        }
    }

    /// Whether `claim >= 0` follows.
    pub fn prove(&self, claim: &Index) -> bool {
        claim.lower_bound() >= 0 || claim.conjuncts().into_iter().all(|part| self.prove_by_loops(part))
    }

    /// Whether `index` lies in `0..extent`.
    pub fn prove_within(&self, index: &Index, extent: &Extent) -> bool {
        self.prove(index) && self.prove(&(extent.clone() - index - 1))
    }

    fn prove_by_loops(&self, mut claim: Index) -> bool {
        let mut loops = self.loops.iter().rev();
        while !self.prove_by_one_fact(&claim) {
            let Some((var, values)) = loops.find(|(var, _)| claim.uses(*var)) else { return false };
            claim = claim.interval(&|found| (found.id == var.id).then(|| values.clone())).lo;
            if claim.weight() > MAX_CLAIM_WEIGHT {
                return false;
            }
        }
        true
    }

    /// Whether it follows from the ranges and a multiple of one fact.
    fn prove_by_one_fact(&self, claim: &Index) -> bool {
        claim.lower_bound() >= 0
            || self.non_negative.iter().any(|fact| {
                let shared = fact.terms().iter().find_map(|(atom, known_factor)| {
                    let (_, factor) = claim.terms().iter().find(|term| term.0 == *atom)?;
                    Some(factor / known_factor).filter(|&scale| scale > 0)
                });
                (claim.clone() - &(fact.clone() * shared.unwrap_or(1))).lower_bound() >= 0
            })
    }

    /// The index without the clamps and the wrap-arounds that these facts decide.
    pub fn simplify(&self, index: &Index) -> Index {
        let mut sum = Index::from(index.constant());
        for (atom, factor) in index.terms() {
            let term = match atom {
                Atom::Compound(old) => self.apply(old.op, self.simplify(&old.a), self.simplify(&old.b)),
                _ => atom.clone().into(),
            };
            sum = sum + &(term * *factor);
        }
        sum
    }

    fn apply(&self, op: IndexOp, a: Index, b: Index) -> Index {
        let decided = match op {
            IndexOp::Min | IndexOp::Max => [(&a, &b), (&b, &a)]
                .into_iter()
                .find(|(low, high)| self.prove(&((*high).clone() - *low)))
                .map(|(low, high)| if op == IndexOp::Min { low } else { high }.clone()),
            IndexOp::DivBySize | IndexOp::ModBySize => [0, 1, -1].into_iter().find_map(|quotient| {
                let rest = Some(a.clone() - &(b.clone() * quotient)).filter(|rest| self.prove_within(rest, &b))?;
                Some(if op == IndexOp::DivBySize { quotient.into() } else { rest })
            }),
            _ => None,
        };
        decided.unwrap_or_else(|| Index::apply(op, &a, &b))
    }
}

impl Exprs {
    /// That each variable of an index is below its extent, where that is open.
    pub fn facts_about(&self, index: &Index) -> Facts {
        let mut facts = Facts::default();
        index.visit(&mut |atom| {
            if let Atom::Var(var) = *atom
                && let Some(extent) = self.open_extent(var)
                && facts.loops.iter().all(|(known, _)| known.id != var.id)
            {
                facts.assume_within(var, &var.range.lo.into(), extent);
            }
        });
        facts
    }

    /// Whether `claim >= 0` for all values of its variables and of the sizes.
    pub fn proves(&self, claim: &Index) -> bool {
        claim.lower_bound() >= 0 || claim.is_open() && self.facts_about(claim).prove(claim)
    }

    /// Whether an index lies in `0..extent`, for all values of its variables and of the sizes.
    pub fn is_within(&self, index: &Index, extent: &Extent) -> bool {
        match extent.as_constant() {
            Some(extent) if !index.is_open() => index.range().lo >= 0 && index.range().hi < extent,
            _ => self.proves(index) && self.proves(&(extent.clone() - index - 1)),
        }
    }

    /// Bounds of an index in terms of sizes alone.
    pub fn extremes(&self, index: &Index) -> Interval {
        if !self.is_open(index) {
            return Interval { lo: index.lower_bound().into(), hi: index.upper_bound().into() };
        }
        let greatest = |index: Index| self.greatest(&index, &mut { MAX_CASE_SPLITS });
        Interval { lo: -greatest(-index.clone()), hi: greatest(index.clone()) }
    }

    /// Whether an index holds an open size, or a variable whose extent is open.
    pub fn is_open(&self, index: &Index) -> bool {
        !self.open_sizes.is_empty()
            && index.any(&|atom| match atom {
                Atom::Var(var) => self.open_extent(*var).is_some(),
                _ => matches!(atom, Atom::Size(_)),
            })
    }

    fn greatest(&self, index: &Index, effort: &mut u32) -> Extent {
        let bend = index.terms().iter().enumerate().find_map(|(at, (atom, factor))| match atom {
            Atom::Compound(c) if matches!(c.op, IndexOp::Min | IndexOp::Max) && !atom.is_of_sizes() => {
                Some((index.without_term(at), c, *factor))
            }
            _ => None,
        });
        if let Some((rest, compound, factor)) = bend.filter(|_| *effort > 0) {
            *effort -= 1;
            let [a, b] = [&compound.a, &compound.b].map(|case| self.greatest(&(case.clone() * factor + &rest), effort));
            return if (compound.op == IndexOp::Max) == (factor > 0) { a.maximum(&b) } else { a.minimum(&b) };
        }
        let values = |var: Var| {
            let hi = self.open_extent(var).map_or(var.range.hi.into(), |extent| extent.clone() - 1);
            Some(Interval { lo: var.range.lo.into(), hi })
        };
        index.interval(&values).hi
    }

    /// The most integers that an interval can hold. It follows the sizes in use, and not the ends of their ranges.
    pub fn extent_of(&self, interval: &Interval) -> Extent {
        let length = interval.hi.clone() - &interval.lo + 1;
        if length.is_of_sizes() && length.is_open() {
            return if interval.lo == 0 { length } else { length.maximum(&0.into()) };
        }
        let constant = interval.max_extent();
        if constant <= SHORT || !self.is_open(&length) {
            return constant.into();
        }
        let of_sizes = self.greatest(&length, &mut { MAX_CASE_SPLITS }).maximum(&0.into());
        let constant = constant.min(of_sizes.upper_bound());
        if constant > SHORT && of_sizes.value() < constant {
            of_sizes.minimum(&constant.into())
        } else {
            constant.into()
        }
    }
}
