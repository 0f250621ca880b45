use std::fmt;

macro_rules! primitives {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// One step of a [`Program`](super::Program), applied to earlier values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Primitive {
            $(#[doc = $doc] $variant,)*
        }

        impl Primitive {
            /// The name in a printed program.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

primitives! {
    Add "add" "`a + b`.",
    Sub "sub" "`a - b`.",
    Mul "mul" "`a * b`.",
    Div "div" "`a / b`.",
    Rem "rem" "`a % b`.",
    Neg "neg" "`-a`.",
    Abs "abs" "`a.abs()`.",
    Signum "signum" "`a.signum()`.",
    Maximum "maximum" "`a.maximum(b)`.",
    Minimum "minimum" "`a.minimum(b)`.",
    Pow "pow" "`a.pow(b)`.",
    PowI "powi" "`a.powi(b)`.",
    MulAdd "mul_add" "`a.mul_add(b, c)`.",
    CopySign "copysign" "`a.copysign(b)`.",
    Sqrt "sqrt" "`a.sqrt()`.",
    Floor "floor" "`a.floor()`.",
    Ceil "ceil" "`a.ceil()`.",
    Round "round" "`a.round()`.",
    RoundTiesEven "round_ties_even" "`a.round_ties_even()`.",
    Trunc "trunc" "`a.trunc()`.",
    Exp "exp" "`a.exp()`.",
    ExpM1 "exp_m1" "`a.exp_m1()`.",
    Ln "ln" "`a.ln()`.",
    Ln1p "ln_1p" "`a.ln_1p()`.",
    Tanh "tanh" "`a.tanh()`.",
    Erf "erf" "`a.erf()`.",
    Sin "sin" "`a.sin()`.",
    Cos "cos" "`a.cos()`.",
    And "and" "`a & b`.",
    Or "or" "`a | b`.",
    Xor "xor" "`a ^ b`.",
    Not "not" "`!a`.",
    Shl "shl" "`a << b`.",
    Shr "shr" "`a >> b`.",
    Equal "equal" "`a == b`.",
    NotEqual "not_equal" "`a != b`.",
    Less "less" "`a < b`.",
    LessEqual "less_equal" "`a <= b`.",
    Select "select" "`if a { b } else { c }`.",
    Cast "cast" "`a`, as the node's dtype.",
    Sum "sum" "The sum of a row.",
    Max "max" "The maximum of a row.",
    Min "min" "The minimum of a row.",
    Len "len" "The length of a row.",
    Position "position" "The row 0, 1, 2 and so on, as long as `a`.",
    FirstHalf "first_half" "The first half of a row.",
    SecondHalf "second_half" "The second half of a row.",
    Evens "evens" "A row's elements at even positions.",
    Odds "odds" "A row's elements at odd positions.",
    FromHalves "from_halves" "The row `a` followed by `b`.",
    FromPairs "from_pairs" "Elements of `a` and `b` in turn.",
}

impl fmt::Display for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
