//! Writes random programs that are well typed and never fault.
//!
//! Rounding may differ between two right implementations, and a comparison or a cast would make a large difference
//! of that. So an inexact operation only ever ends an output, and floats are made small whole numbers before a sum.

use fastrand::Rng;
use nestling::internals::ir::{DType, Op, TypeRule};

/// Around the lane counts of every dtype.
const EXTENTS: [i64; 16] = [0, 1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33];

/// For the few programs that are large enough to be tiled, packed and threaded.
const LARGE_EXTENTS: [i64; 12] = [1, 3, 4, 12, 24, 32, 37, 64, 67, 130, 257, 4100];

const PREAMBLE: &str = "\
def whole(x) = round(clamp(x, -4, 4))
def mix(a, b) { low = minimum(a, b); result maximum(low, a) }
def top(x, k, axis, largest) { values, at = topk(x, k, axis, largest); result values }
def top_at(x, k, axis, largest) { values, at = topk(x, k, axis, largest); result at }
reducer digest(x) { init h = i32(7); step h = h * 31 + i32(x) }
reducer spread(x) {
  init   lo = i32(99), hi = i32(-99)
  step   lo = min(lo, i8(x)), hi = max(hi, i8(x))
  merge  lo = min(lo, other.lo), hi = max(hi, other.hi)
  result hi - lo
}
";

/// Where an expression stands.
#[derive(Clone)]
pub enum Space {
    Whole(Vec<i64>),
    /// The open indices, with their extents.
    Indexed(Vec<(String, i64)>),
}

pub struct Output {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<i64>,
    pub is_exact: bool,
}

pub struct Generator {
    pub random: Rng,
    is_large: bool,
    inputs: String,
    /// The inputs and the exact stages so far.
    tensors: Vec<(String, DType, Vec<i64>)>,
    names: usize,
}

pub fn program(seed: u64) -> (String, Vec<Output>) {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        is_large: seed % 16 == 15,
        inputs: String::new(),
        tensors: Vec::new(),
        names: 0,
    };
    let (mut definitions, mut outputs) = (String::new(), Vec::new());
    let count = generator.random.usize(1..4);
    for number in 1..=count {
        let (name, mut shape) = (generator.name("S"), Vec::new());
        for _ in 0..generator.pick(&[0, 1, 1, 2, 2, 3]) {
            shape.push(generator.extent(4 * Space::Whole(shape.clone()).size()));
        }
        let (mut target, mut space) = (name.clone(), Space::Whole(shape.clone()));
        if generator.random.bool() && !shape.is_empty() {
            let indices: Vec<_> = shape.iter().map(|&extent| (generator.name("i"), extent)).collect();
            target += &binders(&indices);
            space = Space::Indexed(indices);
        }
        let is_output = number == count || generator.random.bool();
        let is_exact = !is_output || generator.random.u8(..4) > 0;
        let dtype = generator.dtype(|dtype| is_exact || dtype.is_float());
        let depth = generator.random.usize(1..4);
        let value = if is_exact {
            generator.expression(dtype, &space, depth)
        } else {
            generator.inexact(dtype, &space, depth - 1)
        };
        let sign = if is_output && is_exact && generator.random.u8(..8) == 0 { "+=" } else { "=" };
        definitions += &format!("{}{target} {sign} {value}\n", if is_output { "output " } else { "" });
        // A narrow `+=` can wrap, which most uses refuse.
        if is_exact && (sign == "=" || dtype.bytes() > 2 || dtype.is_float()) {
            generator.tensors.push((name.clone(), dtype, shape.clone()));
        }
        outputs.extend(is_output.then_some(Output { name, dtype, shape, is_exact }));
    }
    (format!("{PREAMBLE}{}{definitions}", generator.inputs), outputs)
}

pub fn binders(indices: &[(String, i64)]) -> String {
    format!("[{}]", indices.iter().map(|(name, extent)| format!("{name} < {extent}")).collect::<Vec<_>>().join(", "))
}

impl Space {
    /// Counts an empty axis as one element.
    pub fn size(&self) -> i64 {
        match self {
            Space::Whole(shape) => shape.iter().map(|&extent| extent.max(1)).product(),
            Space::Indexed(indices) => indices.iter().map(|&(_, extent)| extent.max(1)).product(),
        }
    }
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// An extent for a loop inside others that visit `outer_elements` elements.
    pub fn extent(&mut self, outer_elements: i64) -> i64 {
        let (extents, max_elements) = if self.is_large { (&LARGE_EXTENTS[..], 40_000) } else { (&EXTENTS[..], 1200) };
        let fitting: Vec<i64> =
            extents.iter().copied().filter(|&extent| extent <= 1 || extent * outer_elements <= max_elements).collect();
        self.pick(&fitting)
    }

    pub fn dtype(&mut self, allowed: impl Fn(DType) -> bool) -> DType {
        let dtypes = DType::ALL.into_iter().chain([DType::F32, DType::I32]);
        self.pick(&dtypes.filter(|&dtype| allowed(dtype)).collect::<Vec<_>>())
    }

    /// An earlier tensor that fits, or a new input.
    pub fn tensor(&mut self, dtype: DType, shape: &[i64]) -> String {
        let fitting: Vec<_> =
            self.tensors.iter().filter(|tensor| tensor.1 == dtype && tensor.2 == shape).cloned().collect();
        if !fitting.is_empty() && self.random.bool() {
            return self.pick(&fitting).0;
        }
        let (name, fixed) = (self.name("X"), self.pick(&["", "", "", "fixed "]));
        self.inputs += &format!("{fixed}input {name}: {}{shape:?}\n", dtype.name());
        self.tensors.push((name.clone(), dtype, shape.to_vec()));
        name
    }

    /// An earlier stage, whatever its shape.
    pub fn earlier_stage(&mut self) -> Option<(String, DType, Vec<i64>)> {
        let stages: Vec<_> = self.tensors.iter().filter(|tensor| tensor.0.starts_with('S')).cloned().collect();
        (!stages.is_empty() && self.random.bool()).then(|| self.pick(&stages))
    }

    pub fn expression(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match space {
                Space::Whole(shape) => self.whole_leaf(dtype, shape),
                Space::Indexed(indices) => self.element(dtype, indices),
            };
        };
        match (self.random.u8(..12), space) {
            (0, _) if dtype != DType::Bool && self.random.u8(..4) == 0 => {
                // The bits of a NaN that was worked out are the machine's, so only integers are read as bits.
                let from = self.dtype(|from| from.is_integer() && from.bytes() == dtype.bytes());
                format!("bitcast({}, \"{}\")", self.expression(from, space, depth), dtype.name())
            }
            (0, _) => {
                let from = self.dtype(|_| true);
                format!("{}({})", dtype.name(), self.expression(from, space, depth))
            }
            (1, _) => {
                let (then, otherwise) = (self.expression(dtype, space, depth), self.partner(dtype, space, depth));
                format!("({then} if {} else {otherwise})", self.condition(space, depth))
            }
            (2 | 3, _) => self.reduction(dtype, space, depth),
            (4..8, Space::Whole(shape)) => self.rearranged(dtype, shape, depth),
            // The casts ask for the wrap.
            _ if dtype == DType::Bool => format!("bool({})", self.predicate(space, depth)),
            _ => format!("{}({})", dtype.name(), self.arithmetic(dtype, space, depth)),
        }
    }

    pub fn condition(&mut self, space: &Space, depth: usize) -> String {
        match space {
            Space::Indexed(indices) if self.random.bool() => {
                let ((a, extent), (b, _)) = (self.pick(indices), self.pick(indices));
                let bound = self.random.i64(0..=extent);
                self.pick(&[
                    format!("{a} < {bound}"),
                    format!("{a} >= {b}"),
                    format!("{a} != {bound}"),
                    format!("({a} + {b}) % 3 == 1"),
                ])
            }
            _ => self.expression(DType::Bool, space, depth),
        }
    }

    /// A second operand that leaves the result's dtype and shape to the first: weak, narrower or broadcast.
    fn partner(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        if self.random.u8(..4) == 0 {
            let numbers: &[&str] = match dtype {
                DType::Bool => &["true", "false"],
                DType::U8 | DType::U16 | DType::U32 => &["0", "1", "2", "3", "7", "8", "255"],
                _ if dtype.is_integer() => &["0", "1", "-1", "2", "3", "-4", "7", "16", "127", "-128"],
                _ => &["0", "-0.0", "1", "0.1", "-2.5", "3", "inf", "nan"],
            };
            return self.pick(numbers).into();
        }
        let is_narrower = |other| dtype.promote(other) == dtype;
        let partner_dtype = if self.random.u8(..4) == 0 { self.dtype(is_narrower) } else { dtype };
        let space = match space {
            Space::Whole(shape) if self.random.u8(..3) == 0 => {
                let ends = &shape[self.random.usize(..=shape.len())..];
                Space::Whole(ends.iter().map(|&extent| self.pick(&[extent, extent, 1])).collect())
            }
            _ => space.clone(),
        };
        self.expression(partner_dtype, &space, depth)
    }

    fn predicate(&mut self, space: &Space, depth: usize) -> String {
        if self.random.u8(..3) == 0 {
            let (a, b) = (self.expression(DType::Bool, space, depth), self.partner(DType::Bool, space, depth));
            return format!(
                "({}{a} {} {b})",
                self.pick(&["", "", "~", "not "]),
                self.pick(&["and", "or", "&", "|", "^", "+", "*"])
            );
        }
        let dtype = self.dtype(|_| true);
        let a = self.expression(dtype, space, depth);
        match self.pick(&["==", "!=", "<", "<=", ">", ">=", "isnan", "isinf", "isfinite"]) {
            function if function.starts_with("is") => format!("{function}({a})"),
            symbol => format!("({a} {symbol} {})", self.partner(dtype, space, depth)),
        }
    }

    fn arithmetic(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        let mut names =
            vec!["+", "+", "-", "*", "*", "maximum", "minimum", "mix", "clamp", "//", "%", "truncdiv", "fmod"];
        let unary = ["abs", "neg", "sign", "floor", "ceil", "trunc", "round", "relu", "square", "~", "sqrt", "fabs"];
        names.extend(&unary[..9]);
        names.extend(if dtype.is_float() {
            &["/", "/", "sqrt", "fabs", "copysign"][..]
        } else {
            &["&", "|", "^", "~", "<<", ">>", "gcd", "**", "popcount"]
        });
        let (name, a) = (self.pick(&names), self.expression(dtype, space, depth));
        if unary.contains(&name) || name == "popcount" {
            return format!("{name}({a})");
        }
        let mut b = self.partner(dtype, space, depth);
        let call = |b: &str| {
            if name.starts_with(char::is_alphabetic) {
                format!("{name}({a}, {b})")
            } else {
                format!("({a} {name} {b})")
            }
        };
        match name {
            "clamp" => b += &format!(", {}", self.partner(dtype, space, 0)),
            "//" | "%" | "truncdiv" | "fmod" if dtype.is_integer() => match space {
                Space::Indexed(_) if self.random.bool() => return format!("({} if {b} != 0 else 1)", call(&b)),
                _ => b = format!("({b} | ({b} == 0))"),
            },
            "**" => b = format!("{}({b})", dtype.name()),
            _ => {}
        }
        call(&b)
    }

    fn inexact(&mut self, dtype: DType, space: &Space, depth: usize) -> String {
        if self.random.bool() {
            return self.inexact_reduction(dtype, space, depth);
        }
        let functions =
            Op::ALL.iter().filter(|op| op.is_function() && (op.rule() == TypeRule::Float || **op == Op::Pow));
        let op = self.pick(&functions.collect::<Vec<_>>());
        let mut arguments = self.expression(dtype, space, depth);
        if op.arity() == 2 {
            arguments += &format!(", {}", self.partner(dtype, space, depth));
        }
        format!("{}({arguments})", op.name())
    }
}
