//! The operator table. One row defines an operator: its variant of [`Op`], its name in the source, its number of
//! operands, its [`TypeRule`], its [`Form`] and its line of help. The rows may stand in any order.
//!
//! After `=>` stands its derivative, with one formula for each operand. A formula says what that operand's adjoint
//! gains, in terms of the operands `a` and `b`, the result `y`, and the result's adjoint `g`. It starts with `g`, and only
//! multiplies, divides, negates or picks it. `grad` refuses an operator on floats that has no derivative.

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
    ($($op:ident $name:literal $arity:literal $rule:ident $form:ident $help:literal $(=> $derivative:literal)?)*) => {
        /// An operation on elements. All its operands have one dtype, which is never a half; on `bool` there are
        /// only the bitwise operators and the comparisons. None faults: an integer divisor is checked before.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $(#[doc = $help] $op),* }

        static ROWS: &[(&str, usize, TypeRule, Form, &str)] =
            &[$(($name, $arity, TypeRule::$rule, Form::$form, concat!($($derivative)?))),*];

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
    Add "+" 2 Promote Symbol "Sum; on two bools, or." => "g; g"
    Sub "-" 2 Numeric Symbol "Difference." => "g; -g"
    Mul "*" 2 Promote Symbol "Product; on two bools, and." => "g * b; g * a"
    Div "/" 2 Float Symbol "True division." => "g / b; -g * y / b"
    FloorDiv "//" 2 Numeric Symbol "Division rounded toward minus infinity." => "0; 0"
    Mod "%" 2 Numeric Symbol "Remainder with the sign of the divisor." => "g; -g * (a // b)"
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
    // These three differ from others only in their derivatives, and do not outlive the checker.
    Detach "detach" 1 Internal Unwritten "`x`, as a constant." => "0"
    ClampBelow "clamp below" 2 Internal Unwritten "`maximum(x, min)`." => "g if b <= a else 0; g if a < b else 0"
    ClampAbove "clamp above" 2 Internal Unwritten "`minimum(x, max)`." => "g if a <= b else 0; g if b < a else 0"
    MulAdd "mul_add" 3 Internal Unwritten "`a * b + c`, fused where the engine can."
    Bitcast "bitcast" 1 Internal Unwritten "The same bits as the dtype's twin. It alone takes halves."
    SortKey "sort_key" 1 Internal Unwritten "An integer as wide as the float x, in whose order NaN is last and -0 equals 0."
    Abs "abs" 1 Numeric Call "Absolute value." => "g * sign(a)"
    Neg "neg" 1 Numeric Call "Negation." => "-g"
    Sign "sign" 1 Numeric Call "-1, 0 or 1; NaN for NaN." => "0"
    Floor "floor" 1 Numeric Call "Rounds toward minus infinity." => "0"
    Ceil "ceil" 1 Numeric Call "Rounds toward plus infinity." => "0"
    Trunc "trunc" 1 Numeric Call "Rounds toward zero." => "0"
    Round "round" 1 Numeric Call "Rounds to the nearest integer, halves to even." => "0"
    Relu "relu" 1 Numeric Call "`maximum(x, 0)`." => "g if 0 < y else 0"
    Square "square" 1 Numeric Call "`x * x`." => "g * 2 * a"
    Fabs "fabs" 1 Float Call "Absolute value, as a float." => "g * sign(a)"
    Sqrt "sqrt" 1 Float Call "Square root." => "g * 0.5 / y"
    Rsqrt "rsqrt" 1 Float MathCall "`1 / sqrt(x)`." => "g * -0.5 * (y * y * y)"
    Exp "exp" 1 Float MathCall "e to the power x." => "g * y"
    Exp2 "exp2" 1 Float MathCall "2 to the power x." => "g * y * log(2)"
    Expm1 "expm1" 1 Float MathCall "`exp(x) - 1`, accurate near 0." => "g * exp(a)"
    Log "log" 1 Float MathCall "Natural logarithm." => "g / a"
    Log2 "log2" 1 Float MathCall "Logarithm to base 2." => "g / (a * log(2))"
    Log10 "log10" 1 Float MathCall "Logarithm to base 10." => "g / (a * log(10))"
    Log1p "log1p" 1 Float MathCall "`log(1 + x)`, accurate near 0." => "g / (1 + a)"
    Sin "sin" 1 Float MathCall "Sine of an angle in radians." => "g * cos(a)"
    Cos "cos" 1 Float MathCall "Cosine of an angle in radians." => "-g * sin(a)"
    Tan "tan" 1 Float MathCall "Tangent of an angle in radians." => "g * (1 + y * y)"
    Asin "asin" 1 Float MathCall "Inverse sine." => "g / sqrt((1 - a) * (1 + a))"
    Acos "acos" 1 Float MathCall "Inverse cosine." => "-g / sqrt((1 - a) * (1 + a))"
    Atan "atan" 1 Float MathCall "Inverse tangent." => "g / (1 + a * a)"
    Sinh "sinh" 1 Float MathCall "Hyperbolic sine." => "g * cosh(a)"
    Cosh "cosh" 1 Float MathCall "Hyperbolic cosine." => "g * sinh(a)"
    Tanh "tanh" 1 Float MathCall "Hyperbolic tangent." => "g * (1 - y * y)"
    Sigmoid "sigmoid" 1 Float MathCall "`1 / (1 + exp(-x))`." => "g * (y * (1 - y))"
    Erf "erf" 1 Float MathCall "The error function." => "g * (1.1283791670955126 * exp(-(a * a)))"
    Erfc "erfc" 1 Float MathCall "`1 - erf(x)`, accurate for large x." => "-g * (1.1283791670955126 * exp(-(a * a)))"
    Gamma "gamma" 1 Float MathCall "The gamma function."
    Lgamma "lgamma" 1 Float MathCall "`log(abs(gamma(x)))`."
    Gelu "gelu" 1 Float MathCall "`x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate=\"tanh\"` as in PyTorch."
        => "g * (0.5 * erfc(a * -sqrt(0.5)) + 0.3989422804014327 * a * exp(-0.5 * (a * a)))"
    Silu "silu" 1 Float MathCall "`x * sigmoid(x)`." => "g * (sigmoid(a) * (1 + a * (1 - sigmoid(a))))"
    Atan2 "atan2" 2 Float MathCall "The angle of the point (x, y), given y and then x."
        => "g * (b / (a * a + b * b)); -g * (a / (a * a + b * b))"
    Hypot "hypot" 2 Float MathCall "`sqrt(a * a + b * b)`, without overflow on the way." => "g * (a / y); g * (b / y)"
    Copysign "copysign" 2 Float MathCall "The size of a with the sign of b; NaN counts as positive."
        => "g * (sign(a) * sign(y)); 0"
    Maximum "maximum" 2 Promote Call "The larger one; NaN if either is."
        => "g * (0.5 if a == b else 1) if b <= a else 0; g * (0.5 if a == b else 1) if a <= b else 0"
    Minimum "minimum" 2 Promote Call "The smaller one; NaN if either is."
        => "g * (0.5 if a == b else 1) if a <= b else 0; g * (0.5 if a == b else 1) if b <= a else 0"
    Pow "pow" 2 Numeric Call "`a ** b`."
        => "g * b * pow(a, b - 1) if b != 0 else 0; g * (y * log(a)) if (a != 0) | (b < 0) else 0"
    TruncDiv "truncdiv" 2 Numeric Call "Division rounded toward zero." => "0; 0"
    Fmod "fmod" 2 Numeric Call "Remainder with the sign of the dividend." => "g; -g * truncdiv(a, b)"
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

    /// The formula for what the adjoint of one operand gains.
    pub fn derivative(self, operand: usize) -> Option<&'static str> {
        ROWS[self as usize].4.split("; ").nth(operand).filter(|formula| !formula.is_empty())
    }

    /// The operator that gives the same values, and is not kept apart from it just for its derivative.
    pub fn unmarked(self) -> Op {
        match self {
            Op::ClampBelow => Op::Maximum,
            Op::ClampAbove => Op::Minimum,
            _ => self,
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
