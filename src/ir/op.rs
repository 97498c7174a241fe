//! The operator table: one row defines an operator.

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

macro_rules! operators {
    ($($op:ident $name:literal $arity:literal $rule:ident $help:literal)*) => {
        /// An operation on elements. All its operands have one dtype, which is never `f16`; on `bool` there are
        /// only the bitwise operators and the comparisons. None faults: an integer divisor is checked before.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $(#[doc = $help] $op),* }

        static ROWS: &[(&str, usize, TypeRule)] = &[$(($name, $arity, TypeRule::$rule)),*];

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];
            /// The symbol or the function's name.
            pub fn name(self) -> &'static str { ROWS[self as usize].0 }
            pub fn arity(self) -> usize { ROWS[self as usize].1 }
            pub fn rule(self) -> TypeRule { ROWS[self as usize].2 }
            pub fn help(self) -> &'static str { [$(const { crate::help($help) }),*][self as usize] }
        }
    };
}

operators! {
    Add "+" 2 Promote "Sum; on two bools, or."
    Sub "-" 2 Numeric "Difference."
    Mul "*" 2 Promote "Product; on two bools, and."
    Div "/" 2 Float "True division."
    FloorDiv "//" 2 Numeric "Division rounded toward minus infinity."
    Mod "%" 2 Numeric "Remainder with the sign of the divisor."
    And "&" 2 Bits "Bitwise and."
    Or "|" 2 Bits "Bitwise or."
    Xor "^" 2 Bits "Bitwise exclusive or."
    Not "~" 1 Bits "Bitwise complement."
    Shl "<<" 2 Integer "Left shift; a count outside the width gives 0."
    Shr ">>" 2 Integer "Right shift; a count outside the width gives 0, or -1 for a negative number."
    Eq "==" 2 Predicate "Equal."
    Ne "!=" 2 Predicate "Not equal."
    Lt "<" 2 Predicate "Less than."
    Le "<=" 2 Predicate "Less than or equal."
    // Never written: `nest/exp_range.rs` puts it in place of `Exp`.
    ExpOfNonPositive "exp of at most 0" 1 Float "`exp(x)` for an x that is at most 0, or NaN."
    MulAdd "mul_add" 3 Internal "`a * b + c`, fused where the engine can."
    Abs "abs" 1 Numeric "Absolute value."
    Neg "neg" 1 Numeric "Negation."
    Sign "sign" 1 Numeric "-1, 0 or 1; NaN for NaN."
    Floor "floor" 1 Numeric "Rounds toward minus infinity."
    Ceil "ceil" 1 Numeric "Rounds toward plus infinity."
    Trunc "trunc" 1 Numeric "Rounds toward zero."
    Round "round" 1 Numeric "Rounds to the nearest integer, halves to even."
    Relu "relu" 1 Numeric "`maximum(x, 0)`."
    Square "square" 1 Numeric "`x * x`."
    Fabs "fabs" 1 Float "Absolute value, as a float."
    Sqrt "sqrt" 1 Float "Square root."
    Rsqrt "rsqrt" 1 Float "`1 / sqrt(x)`."
    Exp "exp" 1 Float "e to the power x."
    Exp2 "exp2" 1 Float "2 to the power x."
    Expm1 "expm1" 1 Float "`exp(x) - 1`, accurate near 0."
    Log "log" 1 Float "Natural logarithm."
    Log2 "log2" 1 Float "Logarithm to base 2."
    Log10 "log10" 1 Float "Logarithm to base 10."
    Log1p "log1p" 1 Float "`log(1 + x)`, accurate near 0."
    Sin "sin" 1 Float "Sine of an angle in radians."
    Cos "cos" 1 Float "Cosine of an angle in radians."
    Tan "tan" 1 Float "Tangent of an angle in radians."
    Asin "asin" 1 Float "Inverse sine."
    Acos "acos" 1 Float "Inverse cosine."
    Atan "atan" 1 Float "Inverse tangent."
    Sinh "sinh" 1 Float "Hyperbolic sine."
    Cosh "cosh" 1 Float "Hyperbolic cosine."
    Tanh "tanh" 1 Float "Hyperbolic tangent."
    Sigmoid "sigmoid" 1 Float "`1 / (1 + exp(-x))`."
    Erf "erf" 1 Float "The error function."
    Erfc "erfc" 1 Float "`1 - erf(x)`, accurate for large x."
    Gamma "gamma" 1 Float "The gamma function."
    Lgamma "lgamma" 1 Float "`log(abs(gamma(x)))`."
    Gelu "gelu" 1 Float "`x * (1 + erf(x / sqrt(2))) / 2`."
    Silu "silu" 1 Float "`x * sigmoid(x)`."
    Atan2 "atan2" 2 Float "The angle of the point (x, y), given y and then x."
    Hypot "hypot" 2 Float "`sqrt(a * a + b * b)`, without overflow on the way."
    Copysign "copysign" 2 Float "The size of a with the sign of b; NaN counts as positive."
    Maximum "maximum" 2 Promote "The larger one; NaN if either is."
    Minimum "minimum" 2 Promote "The smaller one; NaN if either is."
    Pow "pow" 2 Numeric "`a ** b`."
    TruncDiv "truncdiv" 2 Numeric "Division rounded toward zero."
    Fmod "fmod" 2 Numeric "Remainder with the sign of the dividend."
    Gcd "gcd" 2 Integer "Greatest common divisor."
    IsNan "isnan" 1 Predicate "Whether x is NaN."
    IsInf "isinf" 1 Predicate "Whether x is an infinity."
    IsFinite "isfinite" 1 Predicate "Whether x is neither NaN nor an infinity."
}

impl Op {
    /// Whether it is written as a call, not as a symbol.
    pub fn is_function(self) -> bool {
        self > Op::MulAdd
    }
}
