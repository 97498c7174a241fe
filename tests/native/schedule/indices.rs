//! Index simplification and bounds inference, against brute force.

use fastrand::Rng;
use nestling::internals::ir::{Atom, Exprs, Facts, Index, Interval, Node, StageId, Var};
use nestling::internals::schedule::{Need, Pipeline, infer_needs};

use super::{graph, programs};

/// Every combination of the variables' values.
fn points(vars: &[Var]) -> Vec<Vec<i64>> {
    vars.iter().fold(vec![Vec::new()], |points, var| {
        points
            .iter()
            .flat_map(|point| (var.range.lo..=var.range.hi).map(|value| [&point[..], &[value]].concat()))
            .collect()
    })
}

fn at(index: &Index, vars: &[Var], point: &[i64]) -> i64 {
    index.evaluate(&mut |atom| match atom {
        Atom::Var(var) => point[vars.iter().position(|known| known.id == var.id).unwrap()],
        _ => atom.range().hi,
    })
}

/// A simplified index, and its values at `points`, worked out with plain integers.
fn random_index(rng: &mut Rng, vars: &[Var], points: &[Vec<i64>], depth: u32) -> (Index, Vec<i64>) {
    if depth == 0 {
        let (var, offset) = (rng.usize(..vars.len()), rng.i64(-3..4));
        return match rng.u32(..5) {
            0 => (offset.into(), vec![offset; points.len()]),
            _ => (Index::from(vars[var]) + offset, points.iter().map(|point| point[var] + offset).collect()),
        };
    }
    let other_depth = rng.u32(..depth);
    let ((a, left), (b, right)) =
        (random_index(rng, vars, points, depth - 1), random_index(rng, vars, points, other_depth));
    let (n, m) = (*rng.choice(&[1, 2, 3, 4, 6, 8, 12]).unwrap(), rng.i64(-4..5));
    let (index, plain): (Index, &dyn Fn(i64, i64) -> i64) = match rng.u32(..9) {
        0 => (a + &b, &|a, b| a + b),
        1 => (a - &b, &|a, b| a - b),
        2 => (a * m, &|a, _| a * m),
        3 => (a * n + &b, &|a, b| a * n + b),
        4 => (a.floor_div(n), &|a, _| a.div_euclid(n)),
        5 => (a.modulo(n), &|a, _| a.rem_euclid(n)),
        6 => (a.floor_div(n) * (n * m) + &(a.modulo(n) * m) + &b, &|a, b| a * m + b),
        7 => (a.minimum(&b), &i64::min),
        _ => (a.maximum(&b), &i64::max),
    };
    (index, left.iter().zip(right).map(|(&a, b)| plain(a, b)).collect())
}

fn random_vars(rng: &mut Rng) -> Vec<Var> {
    let mut exprs = Exprs::default();
    let var = |_| {
        let start = rng.i64(-1..2);
        exprs.var("i", &1.into()).within(start, start + rng.i64(1..7))
    };
    (0..3).map(var).collect()
}

#[test]
fn simplifying_keeps_every_value_and_bounds_hold() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let vars = random_vars(rng);
        let points = points(&vars);
        let (index, values) = random_index(rng, &vars, &points, 1 + seed as u32 % 4);
        let range = vars[0].range;
        let interval =
            index.interval(&|var| (var == vars[0]).then(|| Interval { lo: range.lo.into(), hi: range.hi.into() }));
        let (fixed, parts) = (index.with(vars[1], &vars[1].range.hi.into()), index.conjuncts());
        let (least, greatest) = (index.lower_bound().max(index.range().lo), index.upper_bound().min(index.range().hi));
        assert!(!interval.lo.uses(vars[0]) && !interval.hi.uses(vars[0]));
        for (point, &value) in points.iter().zip(&values) {
            assert_eq!(at(&index, &vars, point), value, "seed {seed}");
            assert!((least..=greatest).contains(&value), "seed {seed}");
            assert!((at(&interval.lo, &vars, point)..=at(&interval.hi, &vars, point)).contains(&value), "seed {seed}");
            assert!(point[1] != vars[1].range.hi || at(&fixed, &vars, point) == value, "seed {seed}");
            assert_eq!(parts.iter().all(|part| at(part, &vars, point) >= 0), value >= 0, "seed {seed}");
        }
    }
}

#[test]
fn flattening_and_solving_keep_every_value() {
    let mut through_division = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let vars = random_vars(rng);
        let points = points(&vars);
        let [(row, rows), (column, columns)] = [3, 2].map(|depth| random_index(rng, &vars, &points, depth));
        let (flat, solved) =
            (Index::flatten(&[row, column.clone()], &[9, 4].map(Index::from)), column.linear_condition(vars[0]));
        through_division += usize::from(solved.is_some() && column.linear_in(vars[0]).is_none());
        for (number, point) in points.iter().enumerate() {
            assert_eq!(at(&flat, &vars, point), rows[number] * 4 + columns[number], "seed {seed}");
            if let Some((factor, rest)) = &solved {
                assert_eq!(factor * point[0] + at(rest, &vars, point) >= 0, columns[number] >= 0, "seed {seed}");
            }
        }
    }
    assert!(through_division > 20, "only {through_division} conditions were solved through a division");
}

#[test]
fn what_is_proved_is_true() {
    let mut proofs = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let vars = random_vars(rng);
        let points = points(&vars);
        let [(fact, known), (claim, claimed)] = [1, 2].map(|depth| random_index(rng, &vars, &points, depth));
        let mut facts = Facts::default();
        facts.assume(&fact);
        if facts.prove(&claim) {
            assert!(known.iter().zip(&claimed).all(|(&known, &claimed)| known < 0 || claimed >= 0), "seed {seed}");
            proofs += usize::from(claimed.iter().any(|&value| value < 0));
        }
    }
    assert!(proofs > 50, "only {proofs} proofs needed their fact");
}

#[test]
fn the_usual_forms_simplify() {
    let mut exprs = Exprs::default();
    let (outer, inner) = (Index::from(exprs.var("o", &100.into())), Index::from(exprs.var("i", &4.into())));
    let whole = outer.clone() * 4 + &inner;
    assert_eq!((whole.floor_div(4), whole.modulo(4)), (outer.clone(), inner.clone()));
    assert_eq!((whole.floor_div(64), whole.modulo(64)), (outer.floor_div(16), outer.modulo(16) * 4 + &inner));
    assert_eq!(
        Index::flatten(
            &[whole.floor_div(35), whole.floor_div(7).modulo(5), whole.modulo(7)],
            &[12, 5, 7].map(Index::from)
        ),
        whole
    );
    assert_eq!(((outer.clone() - 1).maximum(&0.into()) - 1).maximum(&0.into()), (outer.clone() - 2).maximum(&0.into()));
    assert_eq!(
        Interval { lo: (outer.clone() - 1).clamped(&100.into()), hi: (outer + 1).clamped(&100.into()) }.max_extent(),
        3
    );
}

#[test]
fn an_inferred_region_holds_every_element_that_is_read() {
    let mut reads = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut pipeline = Pipeline::new(&graph(&programs::program(rng))).unwrap();
        let consumer = StageId(pipeline.stages.len() - 1);
        if pipeline.stages.iter().any(|scheduled| scheduled.root_extents().contains(&0.into())) {
            continue;
        }
        // One iteration takes up to three values of each axis, from a place that inference knows only as a variable.
        let extents = pipeline.stages[consumer.0].root_extents();
        let starts: Vec<Var> = extents.iter().map(|extent| pipeline.exprs.var("start", extent)).collect();
        let need = |(&start, extent): (&Var, &Index)| {
            let frame = Interval { lo: start.into(), hi: Index::from(start) + rng.i64(0..3) };
            Need { exact: frame.intersection(&Interval::of_extent(extent)), frame }
        };
        let last_needs: Vec<Need> = starts.iter().zip(&extents).map(need).collect();
        let mut needs = infer_needs(
            &pipeline,
            (consumer, &last_needs),
            &(0..consumer.0).map(StageId).collect::<Vec<_>>(),
            &Default::default(),
        );
        needs.insert(consumer, last_needs);
        let place: Vec<i64> =
            extents.iter().map(Index::value).map(|extent| rng.i64(..extent).rem_euclid(extent)).collect();
        let range = |interval: &Interval| at(&interval.lo, &starts, &place)..=at(&interval.hi, &starts, &place);

        for (reader, region) in &needs {
            let reader = &pipeline.stages[reader.0];
            let bounded = |(axis, written): (usize, &nestling::internals::ir::Axis)| match region
                .get(axis)
                .map(|need| range(&need.exact))
            {
                Some(range) => Some(written.var.within(*range.start(), range.end() + 1)).filter(|_| !range.is_empty()),
                None => Some(written.var),
            };
            let Some(vars) = reader.stage.all_axes().enumerate().map(bounded).collect::<Option<Vec<Var>>>() else {
                continue;
            };
            for load in pipeline.exprs.reachable(&reader.all_exprs()) {
                let Node::Load(tensor, subscripts) = pipeline.exprs.node(load) else { continue };
                let Some(producer) = pipeline.producer(*tensor).filter(|&producer| producer != consumer) else {
                    continue;
                };
                for point in points(&vars).iter().step_by(3) {
                    for ((subscript, need), extent) in
                        subscripts.iter().zip(&needs[&producer]).zip(&pipeline.tensors[tensor.0].shape)
                    {
                        let element = at(subscript, &vars, point);
                        let is_held = range(&need.exact).contains(&element) && range(&need.frame).contains(&element);
                        assert!(is_held || !(0..extent.value()).contains(&element), "seed {seed}");
                        assert!(range(&need.frame).count() as i64 <= need.frame.max_extent(), "seed {seed}");
                        reads += 1;
                    }
                }
            }
        }
    }
    assert!(reads > 1000, "{reads}");
}
