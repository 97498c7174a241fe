//! Random programs with variables, state and loops. They work in `i32`, so every schedule must give the same bits.

use fastrand::Rng;

const MAX_DEPTH: usize = 3;

#[derive(Clone)]
struct Named {
    name: String,
    /// Each of its axes has the extent `N`.
    rank: usize,
    is_variable: bool,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    tensors: Vec<Named>,
    /// They all stay below `N`.
    counters: Vec<String>,
    names: usize,
    text: String,
}

pub fn program(rng: &mut Rng) -> String {
    // From 12 on, a matrix is swapped and no longer copied.
    let size = rng.choice([2, 3, 5, 12, 13, 17]).unwrap();
    let text =
        format!("size N = {size}\ninput s: i32\ninput v: i32[N]\ninput M: i32[N, N]\nfixed input W: i32[N, N]\n");
    let inputs = [("s", 0), ("v", 1), ("M", 2), ("W", 2)];
    let tensors = inputs.map(|(name, rank)| Named { name: name.into(), rank, is_variable: false }).into();
    let mut generator = Generator { rng, tensors, counters: Vec::new(), names: 0, text };
    for _ in 0..generator.rng.usize(1..4) {
        let word = generator.pick(&["var ", "var ", "state "]);
        generator.define(word);
    }
    generator.statements();
    generator.for_loop();
    if generator.rng.bool() {
        generator.statements();
    }
    let last = generator.tensors.len() - 1;
    for (position, Named { name, .. }) in generator.tensors.iter().enumerate().skip(inputs.len()) {
        if position == last || generator.rng.u32(..4) > 0 {
            generator.text += &format!("output out_{name} = {name}\n");
        }
    }
    generator.text
}

/// Two nested loops over single elements, which are long enough to be run along a wavefront where that is safe.
pub fn sweep(rng: &mut Rng) -> String {
    let element = |rng: &mut Rng| {
        let (row, column) = (rng.u32(..3), rng.u32(..3));
        match rng.u32(..16) {
            0..8 => format!("A[i + {row}, j + {column}]"),
            8..11 => format!("B[i + {row}, j + {column}]"),
            11 | 12 => format!("R[j + {column}]"),
            13 => format!("B[{row}, j + {column}]"),
            _ => rng.choice(["R[i]", "z", "A[i, 39 - j]", "B[i, 0]"]).unwrap().into(),
        }
    };
    let mut body = String::new();
    for _ in 0..rng.u32(1..3) {
        let [left, a, b, c] = [(); 4].map(|()| element(rng));
        let condition = if rng.u32(..5) == 0 { format!(" if {c} % 3 > 0") } else { String::new() };
        body += &format!("  {left} := {a} * 3 + ({b} ^ {c}) + i{condition}\n");
    }
    let (rows, columns) = (rng.u32(4..10), rng.u32(32..39));
    let before = "input M: i32[11, 40]\nvar A = M\nvar B = M[::-1]\nvar R = M[3]\nvar z = M[0, 0]";
    format!("{before}\nfor i < {rows} {{ for j < {columns} {{\n{body}}} }}\noutput Y = A + B + R + z\n")
}

impl Generator<'_> {
    fn pick<'t>(&mut self, options: &[&'t str]) -> &'t str {
        options[self.rng.usize(..options.len())]
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Mostly a recent one, and so not an input.
    fn tensor(&mut self, test: &dyn Fn(&Named) -> bool) -> Named {
        let found: Vec<&Named> = self.tensors.iter().filter(|tensor| test(tensor)).collect();
        found[self.rng.usize(..found.len()).max(self.rng.usize(..found.len()))].clone()
    }

    /// A subscript that no index enters.
    fn place(&mut self) -> String {
        match (self.rng.u32(..8), self.rng.choice(&self.counters).cloned()) {
            (0..4, Some(counter)) => counter,
            (4, Some(counter)) => format!("N - 1 - {counter}"),
            (5, _) => {
                let Named { name, rank, .. } = self.tensor(&|_| true);
                format!("{name}{} % N", ["", "[1]", "[0, 1]"][rank])
            }
            _ => self.pick(&["0", "1", "N - 1"]).into(),
        }
    }

    fn subscript(&mut self, indices: &[&str], usual: Option<&&str>) -> String {
        let Some(index) = self.rng.choice(indices) else { return self.place() };
        match self.rng.u32(..10) {
            0..5 => usual.unwrap_or(index).to_string(),
            5 => index.to_string(),
            6 => self.pick(&["N - 1 - #", "max(# - 1, 0)", "(# + 1) % N"]).replace('#', index),
            _ => self.place(),
        }
    }

    fn read(&mut self, indices: &[&str]) -> String {
        let Named { name, rank, .. } = self.tensor(&|_| true);
        let subscripts: Vec<String> = (0..rank).map(|axis| self.subscript(indices, indices.get(axis))).collect();
        if rank == 0 { name } else { format!("{name}[{}]", subscripts.join(", ")) }
    }

    fn condition(&mut self, indices: &[&str]) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "!=", "=="]);
        match (self.rng.u32(..6), self.rng.choice(indices.iter().rev().take(2))) {
            (0, _) => format!("{} and {}", self.condition(indices), self.condition(indices)),
            (1, Some(index)) if indices.len() > 1 => format!("{index} {comparison} {}", indices[0]),
            (2..5, Some(index)) => format!("{index} {comparison} {}", self.place()),
            _ => format!("{} % 3 {comparison} 1", self.read(indices)),
        }
    }

    fn element(&mut self, indices: &[&str], depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 3 } else { 10 }) {
            0..3 => self.read(indices),
            3 => format!("({} + i32({}))", self.read(indices), self.subscript(indices, None)),
            4 => format!("({} if {} else {})", self.read(indices), self.condition(indices), self.read(indices)),
            5 | 6 => {
                let (reducer, inner) = (self.pick(&["sum", "sum", "max"]), [indices, &["k"]].concat());
                let mask = if self.rng.bool() { format!(", where={}", self.condition(&inner)) } else { String::new() };
                format!("i32({reducer}[k < N]({} * {}{mask}))", self.read(&inner), self.read(&inner))
            }
            _ => {
                let operator = self.pick(&["+", "-", "^", "* 3 +"]);
                format!("({} {operator} {})", self.element(indices, depth - 1), self.element(indices, depth - 1))
            }
        }
    }

    fn define(&mut self, word: &str) {
        let (name, rank) = (self.fresh("T"), self.rng.usize(..4).min(2));
        let text = match self.rng.u32(..5) {
            0 => format!("{name} = {}", self.tensor(&|tensor| tensor.rank == rank).name),
            1 => format!("{name} = i32({})", ["1", "ones([N])", "ones([N, N])"][rank]),
            _ => {
                format!("{name}{} = {}", ["", "[i < N]", "[i < N, j < N]"][rank], self.element(&["i", "j"][..rank], 2))
            }
        };
        self.text += &format!("{word}{text}\n");
        self.tensors.push(Named { name, rank, is_variable: !word.is_empty() });
    }

    fn assign(&mut self) {
        let Named { name, rank, .. } = self.tensor(&|tensor| tensor.is_variable);
        let other = self.tensor(&|tensor| tensor.rank == rank).name;
        let whole = [
            "A := B",
            "A := A + B",
            "A := B[::-1]",
            "A[1:] := B[:-1] + A[1:]",
            "A[:-1] := A[1:]",
            "A[::2] := B[::2] * 3",
            "A[P] := B[P] + 1",
            "A := B.T",
            "A := A @ B",
            "A := A @ W + W[P]",
            "A[1:-1, 1:-1] := A[2:, 1:-1] + B[1:-1, :-2]",
            "A[:, P] := B[P]",
        ];
        if self.rng.u32(..3) == 0 {
            let form = self.pick(&whole[..[2, 7, 12][rank]]);
            let form = form.replace('A', &name).replace('B', &other).replace('P', &self.place());
            return self.text += &format!("{form}\n");
        }
        let (mut indices, mut subscripts) = (Vec::new(), Vec::new());
        for index in ["i", "j"].into_iter().take(rank) {
            subscripts.push(match self.rng.u32(..10) {
                0..3 => self.place(),
                3 if !indices.is_empty() => "i".into(),
                kind => {
                    indices.push(index);
                    if kind == 4 { format!("{index} < N - 1") } else { index.into() }
                }
            });
        }
        let left = if rank == 0 { name } else { format!("{name}[{}]", subscripts.join(", ")) };
        let own = if self.rng.bool() { format!("{} + ", left.replace(" < N - 1", "")) } else { String::new() };
        let condition =
            if self.rng.u32(..3) == 0 { format!(" if {}", self.condition(&indices)) } else { String::new() };
        let value = self.element(&indices, 1);
        self.text += &format!("{left} := {own}{value}{condition}\n");
    }

    fn for_loop(&mut self) {
        let (counter, known) = (self.fresh("t"), self.tensors.len());
        let count = match self.rng.u32(..6) {
            0 | 1 if self.counters.len() < 2 => "N".into(),
            2 | 3 => self.place(),
            _ => "2".to_string(),
        };
        self.counters.push(counter.clone());
        let test = if self.rng.u32(..5) == 0 { format!(" while {} % 7 != 0", self.read(&[])) } else { String::new() };
        self.text += &format!("for {counter} < {count}{test} {{\n");
        self.statements();
        self.assign();
        self.text += "}\n";
        self.counters.pop();
        self.tensors.truncate(known);
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.usize(..4) {
            match self.rng.u32(..9) {
                0..3 => self.define(""),
                3 => self.define("var "),
                4 if self.counters.len() < MAX_DEPTH => self.for_loop(),
                _ => self.assign(),
            }
        }
    }
}
