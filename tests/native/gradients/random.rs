//! Random programs in `f64`, whose gradients are held against finite differences.

use fastrand::Rng;
use nestling::internals::ir::{DType, Op, Scalar};
use nestling::internals::{Machine, Options, compile};

use super::{numbers, written_out};
use crate::schedule::open_sizes::{assert_agrees_at, opened};
use crate::schedule::random::seeds;
use crate::schedule::{OPTIONS, graph, reference, run, samples};

struct Generator {
    rng: Rng,
    /// The tensors so far, each with its rows and its columns.
    tensors: Vec<(String, [String; 2])>,
}

impl Generator {
    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn extent(&mut self) -> String {
        self.pick(&["1", "2", "3", "4", "5", "6", "R", "C", "(R + 1)"]).into()
    }

    /// A subscript, which is in range where `guards` hold.
    fn subscript(&mut self, indices: &[&str], extent: &str, guards: &mut Vec<String>) -> String {
        let (a, b, last) = (self.pick(indices), self.pick(indices), format!("{extent} - 1"));
        let sum = match self.rng.u32(..12) {
            0 => format!("{a} + {b} - 1"),
            1 => format!("2 * {a} + {b}"),
            2 => format!("3 * {a} - 2 * {b} + 1"),
            3 => format!("({a} + 5 * {b}) // 3"),
            4 => format!("4 - {a} * 2"),
            5 => format!("abs({a} - {b})"),
            6 => format!("{a} // 2"),
            7 => self.pick(&["A * R // C", "A * C + B", "(A + B) // R"]).replace('A', a).replace('B', b),
            _ => a.to_string(),
        };
        match self.rng.u32(..10) {
            0 | 1 => format!("clamp({sum}, 0, {last})"),
            2 | 3 => format!("({sum}) % {extent}"),
            4 => format!("(ids[{a}] + {b} * {a}) % {extent}"),
            _ => {
                guards.push(format!("0 <= {sum} < {extent}"));
                sum
            }
        }
    }

    fn value(&mut self, indices: &[&str], depth: u32) -> String {
        if depth == 0 {
            let earliest = if self.rng.bool() { 0 } else { self.tensors.len() - 1 };
            let ((name, shape), mut guards) =
                (self.tensors[self.rng.usize(earliest..self.tensors.len())].clone(), vec![]);
            let [row, column] = shape.map(|extent| self.subscript(indices, &extent, &mut guards));
            guards.push("true".into());
            return format!("({name}[{row}, {column}] if {} else 0.7)", guards.join(" and "));
        }
        let [a, b] = [depth - 1, self.rng.u32(..depth)].map(|depth| self.value(indices, depth));
        match self.rng.u32(..8) {
            0 => format!("{}({a})", self.pick(&["tanh", "sin", "gelu", "sigmoid", "atan"])),
            1 => format!("({a} / (2 + cos({b})))"),
            2 => format!("({a} if {} else {b} * {a})", self.condition(indices)),
            _ => format!("({a} {} {b})", self.pick(&["+", "-", "*", "*"])),
        }
    }

    fn condition(&mut self, indices: &[&str]) -> String {
        let (a, b) = (self.pick(indices), self.pick(indices));
        let forms =
            ["A <= B", "A != B", "ids[A] == B", "A // 2 == B", "ids[A] > ids[B]", "A > 1 or B == 0", "A + B == 3"];
        self.pick(&forms).replace('A', a).replace('B', b)
    }

    fn definition(&mut self) -> String {
        let (name, mut shape) = (format!("S{}", self.tensors.len()), [(); 2].map(|()| self.extent()));
        let (earlier, [rows, columns]) = self.tensors[self.tensors.len() - 1].clone();
        let depth = self.rng.u32(..3);
        let whole = match self.rng.u32(..12) {
            0 => Some(([columns.clone(), rows.clone()], format!("reshape(softmax({earlier}), [{columns}, {rows}])"))),
            1 => Some(([rows.clone(), rows], format!("tanh({earlier} @ cumsum({earlier}, 1).T)"))),
            2 => {
                let mode = self.pick(&["edge", "reflect", "wrap", "constant"]);
                Some((
                    [format!("({rows} + 1)"), format!("({columns} + 3)")],
                    format!("pad({earlier}, [[1, 0], [1, 2]], mode=\"{mode}\")"),
                ))
            }
            // Equal values would make a finite difference depend on its direction.
            3 => Some(([rows.clone(), columns], format!("sort({earlier} + f64(arange({rows}))[:, None] / 7, axis=0)"))),
            _ => None,
        };
        let text = if let Some((new_shape, value)) = whole {
            shape = new_shape;
            format!("{name} = {value}")
        } else {
            let mut value = self.value(&["i", "j"], depth);
            if self.rng.u32(..3) > 0 {
                let reducer = self.pick(&["sum", "sum", "sum", "mean", "max", "min", "prod", "var", "logsumexp"]);
                let ([k, l], indices) = ([self.extent(), self.rng.usize(1..4).to_string()], ["i", "j", "k", "l", "k"]);
                let mut element = self.value(&indices, depth);
                // Only a sum and a product are finite without elements.
                let mask = match (self.rng.bool(), reducer) {
                    (true, "sum" | "prod") => self.condition(&indices),
                    (true, _) => format!("k == 0 or ({})", self.condition(&indices)),
                    _ => "true".into(),
                };
                // This breaks ties, at which a finite difference depends on the direction.
                if let "max" | "min" = reducer {
                    element += " + 0.013 * k + 0.071 * l";
                }
                let reduced = format!("{reducer}[k < {k}, l < {l}]({element}, where={mask})");
                let forms = ["sin(@)", "tanh(@ + V)", "sin(@) * V", "(sin(@) if i != j else V)"];
                value = self.pick(&forms).replace('@', &reduced).replace('V', &value);
            }
            format!("{name}[i < {}, j < {}] = {value}", shape[0], shape[1])
        };
        self.tensors.push((name, shape));
        text
    }
}

fn program(seed: u64) -> String {
    let tensors = vec![("X".into(), ["R", "C"].map(String::from)), ("W".into(), ["6", "3"].map(String::from))];
    let mut generator = Generator { rng: Rng::with_seed(seed), tensors };
    let mut lines: Vec<String> = (0..1 + seed % 3).map(|_| generator.definition()).collect();
    let last = &generator.tensors[generator.tensors.len() - 1].0;
    lines.push(format!("first = sum[i, j]({last}[i, j] * cos(f64(i + 3 * j)))"));
    let is_second_order = seed.is_multiple_of(4);
    lines.push(format!("output loss = {}", if is_second_order { "sum(sin(grad(first, X)))" } else { "first" }));
    let inputs = "size R = 4 from 1 to 5, C = 5 from 1 to 6\ninput X: f64[R, C]\ninput W: f64[6, 3]\ninput ids: i32[6] ~ uniform(0, 5)";
    format!("{inputs}\n{}\noutput dX, dW = grad(loss, X, W)\n", lines.join("\n"))
}

pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64, context: &str) {
    let is_close = |(got, expected): (&f64, &f64)| (got - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(
        got.len() == expected.len() && got.iter().zip(expected).all(is_close),
        "{got:?}, not {expected:?}\n{context}"
    );
}

/// Two programs with the same inputs must have the same outputs, in any order.
pub fn assert_same_outputs(source: &str, pasted: &str) {
    let ([first, second], mut inputs) = ([source, pasted].map(graph), samples(source));
    let expected = reference(&first, &inputs);
    let twin = |name: &str| second.tensors.iter().position(|tensor| tensor.name == name).unwrap();
    inputs.iter_mut().for_each(|(tensor, _)| tensor.0 = twin(&first.tensors[tensor.0].name));
    let outputs = reference(&second, &inputs);
    for output in &expected {
        let tensor = &first.tensors[output.0.0];
        let got = outputs.iter().find(|got| got.0.0 == twin(&tensor.name)).unwrap();
        assert_eq!((tensor.dtype, &tensor.shape), (second.tensors[got.0.0].dtype, &second.tensors[got.0.0].shape));
        let tolerance = if tensor.dtype == DType::F64 { 1e-11 } else { 1e-5 };
        assert_close(&numbers(&second, got), &numbers(&first, output), tolerance, pasted);
    }
}

/// Holds the gradients, which follow the output `loss` in the order of the inputs, to its slope in a random direction.
pub fn assert_matches_finite_differences(source: &str, rng: &mut Rng) {
    const STEP: f64 = 1e-6;
    let (graph, inputs) = (graph(source), samples(source));
    for (position, gradient) in reference(&graph, &inputs)[1..].iter().enumerate() {
        let direction: Vec<f64> = numbers(&graph, gradient).iter().map(|_| rng.f64() * 2.0 - 1.0).collect();
        let [after, before] = [STEP, -STEP].map(|step| {
            let mut moved = inputs.clone();
            for (at, (value, change)) in numbers(&graph, &inputs[position]).into_iter().zip(&direction).enumerate() {
                Scalar::float(DType::F64, value + step * change).write(&mut moved[position].1, at);
            }
            numbers(&graph, &reference(&graph, &moved)[0])[0]
        });
        let slope = numbers(&graph, gradient).iter().zip(direction).map(|(value, change)| value * change).sum();
        assert_close(&[slope], &[(after - before) / (2.0 * STEP)], 1e-5, source);
    }
}

#[test]
fn every_derivative_matches_finite_differences() {
    let inputs = "input X: f64[6] ~ uniform(0.1, 0.9); input W: f64[6] ~ uniform(0.1, 0.9)";
    let mut rng = Rng::with_seed(0);
    for op in Op::ALL.iter().filter(|op| op.derivative(0).is_some()) {
        let value = match (op.is_function(), op.arity()) {
            _ if op.unmarked() != *op => "clamp(X, W - 0.2, W + 0.2)".into(),
            (true, 1) => format!("{}(X)", op.name()),
            (true, _) => format!("{}(X, W)", op.name()),
            (false, 2) => format!("X {} W", op.name()),
            _ => continue,
        };
        for loss in [format!("sum(W * ({value}))"), format!("sum(W * grad(sum(X * ({value})), X))")] {
            let source = format!("{inputs}\noutput loss = {loss}\noutput dX, dW = grad(loss, X, W)");
            assert_matches_finite_differences(&source, &mut rng);
        }
    }
}

#[test]
fn random_gradients_match_finite_differences() {
    for seed in seeds(0..60) {
        let source = format!("# seed {seed}\n{}", program(seed));
        assert_matches_finite_differences(&source, &mut Rng::with_seed(seed));
        assert_same_outputs(&source, &written_out(&source));
        if seed % 5 == 1 {
            let (graph, inputs) = (graph(&source), samples(&source));
            let kernel = compile(&graph, &Options { machine: Machine::portable(seed % 2 == 0), ..OPTIONS }).unwrap();
            for (got, expected) in run(&graph, &kernel, &inputs).iter().zip(reference(&graph, &inputs)) {
                assert_close(&numbers(&graph, got), &numbers(&graph, &expected), 1e-9, &source);
            }
        }
    }
}

#[test]
fn open_sizes_change_no_gradient() {
    // These two have a loop that seems shorter each time that it is narrowed.
    for seed in seeds(0..6).chain([10071, 10094]) {
        let (source, mut rng) = (format!("# seed {seed}\n{}", program(seed)), Rng::with_seed(seed));
        println!("{source}");
        let kernel = compile(&opened(&source).unwrap(), &OPTIONS).unwrap();
        for _ in 0..3 {
            let sizes = [("R".into(), rng.i64(1..6)), ("C".into(), rng.i64(1..7))];
            assert_agrees_at(&source, &kernel, &OPTIONS, &sizes, i64::MAX);
        }
    }
}
