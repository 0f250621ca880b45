//! One node as an expression of C.

use opsmith_core::ssa::Primitive;
use opsmith_core::{DType, Element, Scalar};

use super::body::{Body, Id, Node, Step};
use super::code::{Code, put};

impl Body {
    /// Declares the nodes that `roots` need, as `v0`, `v1` and so on. `input` spells an operand's element.
    pub(super) fn declare(&self, code: &mut Code, roots: &[Id], input: impl Fn(usize) -> String) {
        for id in self.needed(roots, |_| false) {
            let value = match self.nodes[id].step {
                Step::Input { operand, .. } => input(operand),
                _ => self.expression(id, &variables(self.nodes[id].step.operands())),
            };
            put!(code, "const {} v{id} = {value};", self.nodes[id].dtype);
        }
    }

    /// A node that does not depend on where it is in a row, given how its operands are spelled.
    pub(super) fn expression(&self, id: Id, operands: &[String]) -> String {
        let Node { step, dtype } = &self.nodes[id];
        match step {
            Step::Named(name) => name.clone(),
            Step::Constant(value) => literal(*value, *dtype),
            Step::Stored { dtype: stored, .. } if stored == dtype => operands[0].clone(),
            Step::Stored { dtype, .. } => format!("widen(cast<{dtype}>({}))", operands[0]),
            Step::Apply(primitive, _) => applied(*primitive, *dtype, operands),
            Step::Input { .. } => unreachable!("each generator reads its own inputs"),
        }
    }
}

pub(super) fn variables(ids: &[Id]) -> Vec<String> {
    ids.iter().map(|id| format!("v{id}")).collect()
}

/// The shortest digits that give the value back, or its bits where C has no literal.
fn literal(value: Scalar, dtype: DType) -> String {
    match (value, dtype) {
        (Scalar::Float(value), _) if value.is_infinite() => {
            format!("{}<{dtype}>()", if value > 0.0 { "highest" } else { "lowest" })
        }
        (Scalar::Float(value), _) if value.is_nan() => {
            format!("__uint_as_float({:#x})", (value as f32).to_bits())
        }
        (_, DType::F32) => format!("{:?}f", f32::from_scalar(value)),
        (_, DType::F64) => format!("{:?}", f64::from_scalar(value)),
        (Scalar::Int(i64::MIN), _) => "lowest<i64>()".to_owned(),
        (Scalar::Uint(value), DType::U64) => format!("{value}ull"),
        _ => value.to_string(),
    }
}

/// `dtype` is that of the result.
fn applied(primitive: Primitive, dtype: DType, operands: &[String]) -> String {
    use Primitive as P;
    let call = |function: &str| format!("{function}({})", operands.join(", "));
    let infix = |operator: &str| operands.join(&format!(" {operator} "));
    let float_or = |float: String, integer: &str| if dtype.is_float() { float } else { call(integer) };
    match primitive {
        P::Add => float_or(infix("+"), "plus"),
        P::Sub => float_or(infix("-"), "minus"),
        P::Mul => float_or(infix("*"), "times"),
        P::Div => float_or(infix("/"), "over"),
        P::Rem => float_or(call("fmod"), "modulo"),
        P::Neg => float_or(format!("-{}", operands[0]), "negated"),
        P::Abs => float_or(call("fabs"), "magnitude"),
        P::Pow => float_or(call("pow"), "power"),
        P::MulAdd => call("fma"),
        P::RoundTiesEven => call("rint"),
        P::ExpM1 => call("expm1"),
        P::Ln => call("log"),
        P::Ln1p => call("log1p"),
        P::And => infix("&"),
        P::Or => infix("|"),
        P::Xor => infix("^"),
        P::Not => format!("{}{}", if dtype == DType::Bool { "!" } else { "~" }, operands[0]),
        P::Shl => call("shifted_left"),
        P::Shr => call("shifted_right"),
        P::Equal => infix("=="),
        P::NotEqual => infix("!="),
        P::Less => infix("<"),
        P::LessEqual => infix("<="),
        P::Select => format!("{} ? {} : {}", operands[0], operands[1], operands[2]),
        P::Cast => call(&format!("cast<{dtype}>")),
        P::Signum | P::Maximum | P::Minimum | P::PowI | P::CopySign => call(primitive.name()),
        P::Sqrt | P::Floor | P::Ceil | P::Round | P::Trunc => call(primitive.name()),
        P::Exp | P::Tanh | P::Erf | P::Sin | P::Cos => call(primitive.name()),
        _ => unreachable!("`{primitive}` is a primitive of rows"),
    }
}
