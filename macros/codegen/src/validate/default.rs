//! Checks a literal default against its attribute's type. rustc checks any other expression.

use opsmith_types::DType;
use syn::{Expr, Lit, UnOp};

use crate::model::AttributeType;
use crate::report::Report;
use crate::syntax::{bare, holds};

pub(super) fn check(ty: AttributeType, default: &Expr, report: &mut Report) {
    let element = match ty {
        AttributeType::Integers => AttributeType::Scalar(DType::I64),
        AttributeType::Floats => AttributeType::Scalar(DType::F64),
        _ => ty,
    };
    if element != ty
        && let Expr::Reference(reference) = bare(default)
        && let Expr::Array(array) = bare(&reference.expr)
    {
        return array.elems.iter().for_each(|item| check(element, item, report));
    }

    let (negative, magnitude) = match bare(default) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => (true, bare(&unary.expr)),
        other => (false, other),
    };
    let name = ty.name();
    let suffix_fits = |suffix: &str| suffix.is_empty() || suffix == name;
    let fits = match (magnitude, ty.held_as()) {
        (Expr::Lit(literal), dtype) => match (&literal.lit, dtype) {
            (Lit::Bool(_), Some(DType::Bool)) => !negative,
            (Lit::Str(_), None) => ty == AttributeType::Text && !negative,
            (Lit::Float(float), Some(dtype)) => dtype.is_float() && suffix_fits(float.suffix()),
            (Lit::Int(int), Some(dtype)) if dtype.is_integer() && suffix_fits(int.suffix()) => {
                let value = int.base10_parse::<i128>().map(|v| if negative { -v } else { v });
                if !value.is_ok_and(|value| holds(dtype, value)) {
                    let message = format!("this default is out of range for `{name}`; change it or the type");
                    report.on(default, message);
                }
                true
            }
            (Lit::Int(int), Some(dtype)) => dtype.is_float() && int.suffix() == name,
            _ => false,
        },
        (Expr::Array(_) | Expr::Tuple(_), _) => false,
        _ => true,
    };
    if !fits {
        let example = match ty {
            AttributeType::Scalar(DType::Bool) => "false",
            AttributeType::Scalar(DType::F32 | DType::F64) => "1.0",
            AttributeType::Scalar(_) | AttributeType::Usize | AttributeType::Isize => "1",
            AttributeType::DType => "DType::F32",
            AttributeType::Integers => "&[1, 2]",
            AttributeType::Floats => "&[1.0, 2.0]",
            AttributeType::Text => "\"text\"",
        };
        report.on(default, format!("this default is not of type `{name}`; write one like `{example}`"));
    }
}
