//! The operator table. One row defines an operator: its variant of [`Op`], its name in the source, its number of
//! operands, its [`TypeRule`], its [`Form`] and its line of help. The rows may stand in any order.

use super::DType;

/// How the checker types an operator's operands and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRule {
    /// Operands promote, and the result has their dtype. Bools are allowed.
    Promote,
    /// Like `Promote`, but not for bools alone.
    Numeric,
    /// Operands promote, then integers and bools become `f32`.
    Float,
    /// Integers and bools.
    Bits,
    /// Integers only.
    Integer,
    /// Operands promote, and the result is `bool`.
    Predicate,
    /// Made by the compiler, never written.
    Internal,
}

/// How an operator is written in the source.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// As `a + b`.
    Symbol,
    /// As `abs(a)`.
    Call,
    /// As a call too. It takes only floats, and is computed by an algorithm in `src/math`.
    MathCall,
    /// Only the compiler makes it.
    Unwritten,
}

macro_rules! operators {
    ($($op:ident $name:literal $arity:literal $rule:ident $form:ident $help:literal)*) => {
        /// An operation on elements. All its operands have one dtype, which is never a half; on `bool` there are
        /// only the bitwise operators and the comparisons. None faults: an integer divisor is checked before.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $(#[doc = $help] $op),* }

        static ROWS: &[(&str, usize, TypeRule, Form)] = &[$(($name, $arity, TypeRule::$rule, Form::$form)),*];

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];
            /// The symbol or the function's name.
            pub fn name(self) -> &'static str { ROWS[self as usize].0 }
            pub fn arity(self) -> usize { ROWS[self as usize].1 }
            pub fn rule(self) -> TypeRule { ROWS[self as usize].2 }
            fn form(self) -> Form { ROWS[self as usize].3 }
            pub fn help(self) -> &'static str { [$(const { crate::help($help) }),*][self as usize] }
        }
    };
}

operators! {
    Add "+" 2 Promote Symbol "Sum; on two bools, or."
    Sub "-" 2 Numeric Symbol "Difference."
    Mul "*" 2 Promote Symbol "Product; on two bools, and."
    Div "/" 2 Float Symbol "True division."
    FloorDiv "//" 2 Numeric Symbol "Division rounded toward minus infinity."
    Mod "%" 2 Numeric Symbol "Remainder with the sign of the divisor."
    And "&" 2 Bits Symbol "Bitwise and."
    Or "|" 2 Bits Symbol "Bitwise or."
    Xor "^" 2 Bits Symbol "Bitwise exclusive or."
    Not "~" 1 Bits Symbol "Bitwise complement."
    Shl "<<" 2 Integer Symbol "Left shift; a count outside the width gives 0."
    Shr ">>" 2 Integer Symbol "Right shift; a count outside the width gives 0, or -1 for a negative number."
    Eq "==" 2 Predicate Symbol "Equal."
    Ne "!=" 2 Predicate Symbol "Not equal."
    Lt "<" 2 Predicate Symbol "Less than."
    Le "<=" 2 Predicate Symbol "Less than or equal."
    // Never written: `nest/exp_range.rs` puts it in place of `Exp`.
    ExpOfNonPositive "exp of at most 0" 1 Float Unwritten "`exp(x)` for an x that is at most 0, or NaN."
    MulAdd "mul_add" 3 Internal Unwritten "`a * b + c`, fused where the engine can."
    Bitcast "bitcast" 1 Internal Unwritten "The same bits as the dtype's twin. It alone takes halves."
    SortKey "sort_key" 1 Internal Unwritten "An integer as wide as the float x, in whose order NaN is last and -0 equals 0."
    Abs "abs" 1 Numeric Call "Absolute value."
    Neg "neg" 1 Numeric Call "Negation."
    Sign "sign" 1 Numeric Call "-1, 0 or 1; NaN for NaN."
    Floor "floor" 1 Numeric Call "Rounds toward minus infinity."
    Ceil "ceil" 1 Numeric Call "Rounds toward plus infinity."
    Trunc "trunc" 1 Numeric Call "Rounds toward zero."
    Round "round" 1 Numeric Call "Rounds to the nearest integer, halves to even."
    Relu "relu" 1 Numeric Call "`maximum(x, 0)`."
    Square "square" 1 Numeric Call "`x * x`."
    Fabs "fabs" 1 Float Call "Absolute value, as a float."
    Sqrt "sqrt" 1 Float Call "Square root."
    Rsqrt "rsqrt" 1 Float MathCall "`1 / sqrt(x)`."
    Exp "exp" 1 Float MathCall "e to the power x."
    Exp2 "exp2" 1 Float MathCall "2 to the power x."
    Expm1 "expm1" 1 Float MathCall "`exp(x) - 1`, accurate near 0."
    Log "log" 1 Float MathCall "Natural logarithm."
    Log2 "log2" 1 Float MathCall "Logarithm to base 2."
    Log10 "log10" 1 Float MathCall "Logarithm to base 10."
    Log1p "log1p" 1 Float MathCall "`log(1 + x)`, accurate near 0."
    Sin "sin" 1 Float MathCall "Sine of an angle in radians."
    Cos "cos" 1 Float MathCall "Cosine of an angle in radians."
    Tan "tan" 1 Float MathCall "Tangent of an angle in radians."
    Asin "asin" 1 Float MathCall "Inverse sine."
    Acos "acos" 1 Float MathCall "Inverse cosine."
    Atan "atan" 1 Float MathCall "Inverse tangent."
    Sinh "sinh" 1 Float MathCall "Hyperbolic sine."
    Cosh "cosh" 1 Float MathCall "Hyperbolic cosine."
    Tanh "tanh" 1 Float MathCall "Hyperbolic tangent."
    Sigmoid "sigmoid" 1 Float MathCall "`1 / (1 + exp(-x))`."
    Erf "erf" 1 Float MathCall "The error function."
    Erfc "erfc" 1 Float MathCall "`1 - erf(x)`, accurate for large x."
    Gamma "gamma" 1 Float MathCall "The gamma function."
    Lgamma "lgamma" 1 Float MathCall "`log(abs(gamma(x)))`."
    Gelu "gelu" 1 Float MathCall "`x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate=\"tanh\"` as in PyTorch."
    Silu "silu" 1 Float MathCall "`x * sigmoid(x)`."
    Atan2 "atan2" 2 Float MathCall "The angle of the point (x, y), given y and then x."
    Hypot "hypot" 2 Float MathCall "`sqrt(a * a + b * b)`, without overflow on the way."
    Copysign "copysign" 2 Float MathCall "The size of a with the sign of b; NaN counts as positive."
    Maximum "maximum" 2 Promote Call "The larger one; NaN if either is."
    Minimum "minimum" 2 Promote Call "The smaller one; NaN if either is."
    Pow "pow" 2 Numeric Call "`a ** b`."
    TruncDiv "truncdiv" 2 Numeric Call "Division rounded toward zero."
    Fmod "fmod" 2 Numeric Call "Remainder with the sign of the dividend."
    Gcd "gcd" 2 Integer Call "Greatest common divisor."
    Popcount "popcount" 1 Integer Call "How many bits of an integer are set, at its own width."
    IsNan "isnan" 1 Predicate Call "Whether x is NaN."
    IsInf "isinf" 1 Predicate Call "Whether x is an infinity."
    IsFinite "isfinite" 1 Predicate Call "Whether x is neither NaN nor an infinity."
}

impl Op {
    /// The dtype of its result on operands of this dtype.
    pub fn result(self, operands: DType) -> DType {
        match self.rule() {
            TypeRule::Predicate => DType::Bool,
            _ if matches!(self, Op::Bitcast | Op::SortKey) => operands.twin(),
            _ => operands,
        }
    }

    /// Whether it is written as a call, not as a symbol.
    pub fn is_function(self) -> bool {
        matches!(self.form(), Form::Call | Form::MathCall)
    }

    /// Whether it is a function of floats that `src/math` computes.
    pub fn is_math_function(self) -> bool {
        self.form() == Form::MathCall
    }
}
