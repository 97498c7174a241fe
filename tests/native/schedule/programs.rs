//! Random programs of several stages, in whole numbers, so that every legal schedule gives exactly one result.

use fastrand::Rng;

const EXTENTS: [i64; 14] = [1, 2, 3, 3, 4, 5, 5, 6, 7, 8, 9, 12, 17, 19];

/// `digest` has no merge. `average` divides by zero if its merge gets an empty state.
const REDUCERS: &str = "\
reducer digest(x) { init h = 7; step h = h * 31 + i32(x) }
reducer average(x) {
  init n = 0, s = 0
  step n = n + 1, s = s + i64(x)
  merge n = n + other.n, s = s * n // n + other.s * other.n // other.n
  result s // max(n, 1)
}
";

#[derive(Clone)]
struct Tensor {
    name: String,
    shape: Vec<i64>,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    tensors: Vec<Tensor>,
    /// The open indices, with their extents.
    indices: Vec<(String, i64)>,
    /// The extents that are written as open sizes, such as `N5` for 5.
    open_sizes: Vec<i64>,
}

/// The most that an open size can be.
pub const MAX_SIZE: i64 = 67;

pub fn program(rng: &mut Rng) -> String {
    program_with(rng, Vec::new())
}

/// A program in which about half of the extents are open.
pub fn open_program(rng: &mut Rng) -> String {
    let mut open_sizes: Vec<i64> = EXTENTS.into_iter().chain([33, MAX_SIZE]).collect();
    open_sizes.dedup();
    open_sizes.retain(|_| rng.bool());
    let source = program_with(rng, open_sizes.clone());
    open_sizes.retain(|size| source.contains(&format!("(N{size})")));
    let declare = |size: &i64| format!("size N{size} = {size} from 1 to {MAX_SIZE}\n");
    open_sizes.iter().map(declare).chain([source]).collect()
}

fn program_with(rng: &mut Rng, open_sizes: Vec<i64>) -> String {
    let mut writer = Writer { rng, tensors: Vec::new(), indices: Vec::new(), open_sizes };
    let mut source = format!("{REDUCERS}input keys: i32[11] ~ uniform(-1, 9)\ninput count: i32 ~ uniform(-1, 12)\n");
    for name in ["A", "B"] {
        let (shape, dtype) = (writer.shape(1), writer.dtype());
        let fixed = if writer.one_in(4) { "fixed " } else { "" };
        let extents: Vec<String> = shape.iter().map(|&extent| writer.spelled(extent)).collect();
        let (elements, extents) = (extents.join(" * "), extents.join(", "));
        let sample = format!("reshape(arange({elements}) * {} % 23 % 9, [{extents}])", writer.rng.i64(2..22));
        source += &format!("{fixed}input {name}: {dtype}[{extents}] ~ {sample}\n");
        writer.tensors.push(Tensor { name: name.into(), shape });
    }
    let stages = writer.rng.usize(1..=4);
    for stage in 0..stages {
        let is_output = stage + 1 == stages || writer.one_in(10);
        source += &writer.stage(format!("S{stage}"), is_output);
    }
    if writer.one_in(8) {
        source += &writer.symmetric_product();
    }
    source
}

impl Writer<'_> {
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// The one kind of stage that `mirror` takes.
    fn symmetric_product(&mut self) -> String {
        let name = &self.tensors[self.rng.usize(..2)].name;
        format!("Rows = reshape(i32({name}), [{name}.shape[0], -1])\noutput Gram = Rows @ Rows.T\n")
    }

    fn pick<T: Clone>(&mut self, list: &[T]) -> T {
        list[self.rng.usize(..list.len())].clone()
    }

    fn spelled(&self, extent: i64) -> String {
        if self.open_sizes.contains(&extent) { format!("(N{extent})") } else { extent.to_string() }
    }

    fn dtype(&mut self) -> &'static str {
        self.pick(&["f32", "f32", "f32", "i32", "i32", "u8", "i16", "i64", "f64", "f16", "u16", "u32", "bf16"])
    }

    fn extent(&mut self) -> i64 {
        match self.rng.u32(..60) {
            0 => 0,
            1..=3 => self.pick(&[33, 67]),
            _ => self.pick(&EXTENTS),
        }
    }

    fn shape(&mut self, least_rank: usize) -> Vec<i64> {
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 2, 2, 3]).max(least_rank);
        let shape: Vec<i64> = (0..rank).map(|_| self.extent().max(least_rank as i64)).collect();
        if shape.iter().product::<i64>() > 400 { self.shape(least_rank) } else { shape }
    }

    fn open(&mut self, names: &[&str], extents: &[i64]) -> String {
        let new: Vec<(String, i64)> =
            names.iter().zip(extents).map(|(name, &extent)| (name.to_string(), extent)).collect();
        self.indices.extend(new.clone());
        new.iter().map(|(name, extent)| format!("{name} < {}", self.spelled(*extent))).collect::<Vec<_>>().join(", ")
    }

    fn stage(&mut self, name: String, is_output: bool) -> String {
        let like_last = self.tensors[self.tensors.len() - 1].shape.clone();
        let shape = if self.one_in(3) { like_last } else { self.shape(0) };
        self.indices.clear();
        let indices = self.open(&["i", "j", "h"], &shape);
        let value = if self.one_in(2) { self.terms() } else { self.reduction() };
        let head = if shape.is_empty() { name.clone() } else { format!("{name}[{indices}]") };
        let (word, sign) = if is_output { ("output ", if self.one_in(6) { "+=" } else { "=" }) } else { ("", "=") };
        // Sample data for a float would not be whole.
        let dtype = if sign == "+=" { "i32" } else { self.dtype() };
        if !shape.contains(&0) {
            self.tensors.push(Tensor { name, shape });
        }
        format!("{word}{head} {sign} {dtype}(i32( {value} ) & 15)\n")
    }

    fn reduction(&mut self) -> String {
        let outer = self.indices.clone();
        let extents =
            if self.one_in(3) { vec![self.extent().min(7), self.extent().min(9)] } else { vec![self.extent()] };
        let over = self.open(&["k", "l"], &extents);
        let spatial = if outer.is_empty() { "0".into() } else { self.pick(&outer).0 };
        let mut conditions = Vec::new();
        let one_pass = self.rng.u32(..10);
        if one_pass < 4 {
            let offset = self.pick(&["", "", " - 1", " + 2"]);
            let forms = [
                format!("k <= {spatial}{offset}"),
                format!("k >= {spatial}{offset}"),
                format!("keys[k % 11] == {spatial}"),
                format!("k % 4 == {spatial}"),
            ];
            conditions.push(self.pick(&forms));
            if one_pass < 3 {
                self.indices.retain(|index| index.0 != spatial);
            }
        }
        if self.one_in(5) {
            let data = self.load();
            conditions.push(self.pick(&[
                "k < count".into(),
                format!("{data} > 3"),
                format!("{data} > 7"),
                "k != 2".into(),
            ]));
        }
        let can_be_empty = extents.contains(&0) && conditions.is_empty();
        let reducer = self.pick(
            &["sum", "sum", "sum", "digest", "average", "max", "argmax", "argmin"][..if can_be_empty { 5 } else { 8 }],
        );
        let mut arguments = vec![self.terms()];
        if reducer.starts_with("arg") && self.one_in(2) {
            arguments.push("select_last_index=true".into());
        }
        if !conditions.is_empty() {
            arguments.push(format!("where={}", conditions.join(" and ")));
        }
        self.indices = outer;
        let reduced = format!("{reducer}[{over}]({})", arguments.join(", "));
        match self.rng.u32(..8) {
            0 | 1 => format!("i32({reduced}) + i32({})", self.load()),
            2 if spatial != "0" => format!("(i32({reduced}) if {spatial} > 1 else 5)"),
            _ => reduced,
        }
    }

    fn terms(&mut self) -> String {
        let mut value = self.load();
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let (operator, other) = (self.pick(&["+", "*", "-"]), self.load());
            value = if self.one_in(8) {
                format!("(i32({value}) // (i32({other}) | 1))")
            } else {
                format!("({value} {operator} f32({other}))")
            };
        }
        value
    }

    fn load(&mut self) -> String {
        let tensor = if self.one_in(3) {
            self.pick(&self.tensors.clone())
        } else {
            self.tensors[self.tensors.len() - 1].clone()
        };
        let mut guards = Vec::new();
        let subscripts: Vec<String> =
            tensor.shape.iter().enumerate().map(|(axis, &extent)| self.subscript(axis, extent, &mut guards)).collect();
        let load = match subscripts.join(", ") {
            _ if subscripts.is_empty() => tensor.name,
            subscripts if self.one_in(16) => {
                let (function, axis) = (self.pick(&["sort", "argsort"]), self.rng.usize(..tensor.shape.len()));
                format!("{function}({}, {axis}, {})[{subscripts}]", tensor.name, self.rng.bool())
            }
            subscripts => format!("{}[{subscripts}]", tensor.name),
        };
        if guards.is_empty() { load } else { format!("({load} if {} else 2)", guards.join(" and ")) }
    }

    fn subscript(&mut self, axis: usize, extent: i64, guards: &mut Vec<String>) -> String {
        let size = self.spelled(extent);
        if self.indices.is_empty() {
            return format!("{} % {size}", self.rng.i64(..extent).rem_euclid(extent));
        }
        let indices = self.indices.clone();
        let ((a, a_extent), (b, b_extent)) = (
            if self.one_in(2) { indices[axis % indices.len()].clone() } else { self.pick(&indices) },
            self.pick(&indices),
        );
        let (last, offset) = ((a_extent - 1).max(0), self.rng.i64(-2..=2));
        let (text, lo, hi) = match self.rng.u32(..16) {
            0..=2 => (format!("{a} + {offset}"), offset, last + offset),
            3 => (format!("{a} + {b}"), 0, last + b_extent),
            4 => (format!("{size} - 1 - {a}"), extent - 1 - last, extent - 1),
            5 => (format!("{a} // 2"), 0, last / 2),
            6 => (format!("2 * {a}"), 0, 2 * last),
            7 => (format!("keys[{a} % 11]"), -1, i64::MAX),
            _ => (a, 0, last),
        };
        let is_open = |extent: &i64| self.open_sizes.contains(extent);
        let holds_at_all_sizes =
            ![extent, a_extent, b_extent].iter().any(is_open) || a_extent == extent && !text.contains(['+', '*']);
        match self.rng.u32(..5) {
            _ if lo >= 0 && hi < extent && holds_at_all_sizes => text,
            0 => format!("({text}) % {size}"),
            1 | 2 => format!("clamp({text}, 0, {size} - 1)"),
            _ => {
                guards.push(format!("0 <= {text} < {size}"));
                text
            }
        }
    }
}
