//! Decides which products may be fused with the additions that use them.
//!
//! A fused product is exact, and any other is rounded. A program that sees one product both ways gets two values for
//! it: `X * c - max(X * c)` would come out above 0. So the decision is made once for the whole program, for each
//! *signature*: what a product is made of, whatever its subscripts and whatever its operands are called.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::ir::{ExprId, Exprs, Node, Op, Role, TensorId};
use crate::schedule::{Pipeline, Scheduled};

/// Comparing the uses of a product takes quadratic time, so one with more than this stays rounded.
const MAX_COMPARED_USES: usize = 128;
/// How far below two factors a subscript is looked for that tells them apart.
const MAX_COMPARED_DEPTH: u32 = 3;

/// Equal values have equal signatures. Others may too, which only keeps a product from fusing.
type Signature = u64;

/// A place where a product is added to something.
struct Addend {
    /// In the order of their signatures.
    factors: [ExprId; 2],
    /// Whether those are equal, so that either factor may be the other's twin.
    is_symmetric: bool,
    /// A step of a reduction adds it to the state, so it shows only in the total.
    is_accumulated: bool,
}

#[derive(Default)]
struct Survey {
    /// Of the lists of literals, and of the results of the stages so far.
    tensors: FxHashMap<TensorId, Signature>,
    /// The pieces of a `cat` count as one, since a view of it may be any of them. Each leads to a smaller signature.
    aliases: FxHashMap<Signature, Signature>,
    addends: FxHashMap<Signature, Vec<Addend>>,
    rounded: FxHashSet<Signature>,
}

/// For each stage, its products that may fuse.
pub fn fusable_products(pipeline: &Pipeline) -> Vec<FxHashSet<ExprId>> {
    let mut survey = Survey::default();
    let mut products = survey.add_all(pipeline);
    // A product may come before the `cat` that joins its factor with another's.
    if !survey.aliases.is_empty() {
        survey = Survey { aliases: survey.aliases, ..Survey::default() };
        products = survey.add_all(pipeline);
    }
    let Survey { addends, mut rounded, .. } = survey;
    rounded.extend(addends.iter().filter(|(_, uses)| may_meet(&pipeline.exprs, uses)).map(|(&signature, _)| signature));
    let fusable = |products: Vec<(ExprId, Signature)>| {
        products.into_iter().filter(|(_, signature)| !rounded.contains(signature)).map(|(id, _)| id).collect()
    };
    products.into_iter().map(fusable).collect()
}

/// The two factors of a float product.
pub fn factors(exprs: &Exprs, id: ExprId) -> Option<[ExprId; 2]> {
    match exprs.node(id) {
        Node::Apply(Op::Mul | Op::Square, operands) if exprs.dtype(id).is_float() => {
            Some([operands[0], *operands.last()?])
        }
        _ => None,
    }
}

/// The product that a term is, or that it is where its condition holds, as in a padded convolution.
pub fn product_in(exprs: &Exprs, term: ExprId) -> Option<ExprId> {
    let product = if let Node::Select(_, then, _) = *exprs.node(term) { then } else { term };
    factors(exprs, product).map(|_| product)
}

impl Survey {
    fn add_all(&mut self, pipeline: &Pipeline) -> Vec<Vec<(ExprId, Signature)>> {
        for (id, tensor) in pipeline.tensors.iter().enumerate() {
            if let Role::Constant(bytes) = &tensor.role {
                self.tensors.insert(TensorId(id), hash(bytes));
            }
        }
        pipeline.stages.iter().map(|scheduled| self.add_stage(&pipeline.exprs, scheduled)).collect()
    }

    /// Notes how the stage uses each of its products, and gives them.
    fn add_stage(&mut self, exprs: &Exprs, scheduled: &Scheduled) -> Vec<(ExprId, Signature)> {
        let (mut signatures, mut products) = (FxHashMap::default(), Vec::new());
        let (mut steps, mut state) = (Vec::new(), 0);
        if let Some(reduction) = &scheduled.stage.reduction {
            for id in exprs.reachable(&reduction.values) {
                signatures.insert(id, self.signature(exprs, id, &signatures, state));
            }
            state = reduction.values.iter().map(|value| signatures[value]).fold(hash(&reduction.reducer), mix);
            steps = exprs.reachable(&reduction.step);
        }
        // The values that are used as they are.
        let mut seen = scheduled.all_exprs();
        for id in exprs.reachable(&seen) {
            let signature = self.signature(exprs, id, &signatures, state);
            signatures.insert(id, signature);
            products.extend(factors(exprs, id).map(|_| (id, signature)));
            seen.extend(exprs.is_named(id).then_some(id));
            match *exprs.node(id) {
                // Rounding both keeps the sign of `x * c - y * c` that of `x - y`.
                Node::Apply(Op::Sub, ref terms) if share_a_factor(exprs, terms, &signatures) => seen.extend(terms),
                Node::Apply(Op::Add | Op::Sub, ref terms) => {
                    for (&term, &other) in [(&terms[0], &terms[1]), (&terms[1], &terms[0])] {
                        let Some(product) = product_in(exprs, term) else { continue };
                        let [a, b] = factors(exprs, product).expect("it is a product");
                        self.addends.entry(signatures[&product]).or_default().push(Addend {
                            factors: if signatures[&a] <= signatures[&b] { [a, b] } else { [b, a] },
                            is_symmetric: signatures[&a] == signatures[&b],
                            is_accumulated: matches!(exprs.node(other), Node::State(_))
                                && steps.binary_search(&id).is_ok(),
                        });
                    }
                }
                // Whoever uses the conditional uses its first side.
                Node::Select(_, then, otherwise) if factors(exprs, then).is_some() => seen.push(otherwise),
                ref node => node.visit_operands(&mut |operand| seen.push(operand)),
            }
        }
        self.rounded.extend(seen.into_iter().filter_map(|id| product_in(exprs, id)).map(|id| signatures[&id]));
        self.tensors.extend(scheduled.stage.results.iter().map(|(tensor, value)| (*tensor, signatures[value])));
        products
    }

    /// `known` has those of the operands, and `state` is that of what the stage reduces.
    fn signature(
        &mut self,
        exprs: &Exprs,
        id: ExprId,
        known: &FxHashMap<ExprId, Signature>,
        state: Signature,
    ) -> Signature {
        let of = |operand: &ExprId| known[operand];
        let signature = match exprs.node(id) {
            // A product rounds alike whatever its sign.
            Node::Const(value) => hash((0, value.dtype(), value.as_f64().abs().to_bits())),
            Node::Apply(Op::Neg, operands) => of(&operands[0]),
            Node::Load(tensor, _) => self.tensors.get(tensor).copied().unwrap_or(hash((1, tensor))),
            Node::State(field) => mix(state, hash((2, field))),
            Node::Other(field) => mix(state, hash((3, field))),
            Node::Index(_) | Node::NonNegative(_) | Node::IsZero(_) => hash(4),
            Node::Checked(value, _) => of(value),
            Node::Cast(value) => mix(hash((5, exprs.dtype(id))), of(value)),
            // Padding is no piece, or all that is padded with zeros would be one.
            Node::Select(_, piece, padding) | Node::Select(_, padding, piece)
                if exprs.as_constant(*padding).is_some() =>
            {
                of(piece)
            }
            Node::Select(condition, first, second) if matches!(exprs.node(*condition), Node::NonNegative(_)) => {
                let [first, second] = [first, second].map(|piece| self.resolved(of(piece)));
                self.aliases.extend((first != second).then_some((first.max(second), first.min(second))));
                first
            }
            Node::Select(condition, then, otherwise) => [condition, then, otherwise].into_iter().map(of).fold(6, mix),
            Node::Apply(op @ (Op::Add | Op::Mul | Op::Square), operands) => {
                let (a, b) = (of(&operands[0]), of(&operands[operands.len() - 1]));
                mix(mix(if *op == Op::Add { 7 } else { 8 }, a.min(b)), a.max(b))
            }
            Node::Apply(op, operands) => operands.iter().map(of).fold(hash((9, op)), mix),
        };
        self.resolved(signature)
    }

    fn resolved(&self, mut signature: Signature) -> Signature {
        while let Some(&alias) = self.aliases.get(&signature) {
            signature = alias;
        }
        signature
    }
}

fn share_a_factor(exprs: &Exprs, terms: &[ExprId], signatures: &FxHashMap<ExprId, Signature>) -> bool {
    let Some((first, second)) = factors(exprs, terms[0]).zip(factors(exprs, terms[1])) else { return false };
    first.iter().any(|a| second.iter().any(|b| signatures[a] == signatures[b]))
}

fn hash(value: impl Hash) -> Signature {
    FxBuildHasher.hash_one(value)
}

/// By hand, since the library's hashes have only 32 bits in wasm.
fn mix(so_far: Signature, part: Signature) -> Signature {
    (so_far.rotate_left(23) ^ part).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Whether two additions may take the same element of a product. One of them might not fuse, as in `a * b - a * b`.
fn may_meet(exprs: &Exprs, uses: &[Addend]) -> bool {
    let may_equal = |a: ExprId, b: ExprId| !read_different_elements(exprs, a, b, MAX_COMPARED_DEPTH);
    let meet = |first: &Addend, second: &Addend| {
        let ([a, b], [c, d]) = (first.factors, second.factors);
        !(first.is_accumulated && second.is_accumulated)
            && (may_equal(a, c) && may_equal(b, d) || first.is_symmetric && may_equal(a, d) && may_equal(b, c))
    };
    !uses.iter().all(|addend| addend.is_accumulated)
        && (uses.len() > MAX_COMPARED_USES
            || uses.iter().enumerate().any(|(at, a)| uses[..at].iter().any(|b| meet(a, b))))
}

/// Whether two expressions of one signature never read the same elements, as `X[i]` and `X[i + 1]` do not.
fn read_different_elements(exprs: &Exprs, a: ExprId, b: ExprId, depth: u32) -> bool {
    let differ = |a: ExprId, b: ExprId| depth > 0 && read_different_elements(exprs, a, b, depth - 1);
    match (exprs.node(a), exprs.node(b)) {
        (Node::Load(first, here), Node::Load(second, there)) if first == second => {
            here.iter().zip(there).any(|(here, there)| (here.clone() - there).as_constant().is_some_and(|gap| gap != 0))
        }
        (Node::Cast(a), Node::Cast(b)) => differ(*a, *b),
        // The operands of these may be written in either order.
        (Node::Apply(Op::Add | Op::Mul, _), _) => false,
        (Node::Apply(op, first), Node::Apply(other, second)) if op == other => {
            first.iter().zip(second).any(|(&a, &b)| differ(a, b))
        }
        _ => false,
    }
}
