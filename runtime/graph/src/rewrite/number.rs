//! Compares and converts numbers, with no tolerance.

use opsmith_core::op::AttributeSpec;
use opsmith_core::{DType, Element, Scalar, staging, with_element};

use crate::ir::{Graph, ValueId};

/// The element of a constant that has only one.
pub(super) fn constant(graph: &Graph, value: ValueId) -> Option<Scalar> {
    let tensor = graph.constant(value).filter(|tensor| tensor.len() == 1 && !tensor.is_handle())?;
    staging::quietly(|| with_element!(tensor.dtype(), E => tensor.item::<E>().ok().map(E::to_scalar)))
}

/// The dtype of an attribute that is a number.
pub(super) fn dtype_of(attribute: &AttributeSpec) -> Option<DType> {
    match attribute.type_name {
        "usize" => Some(DType::U64),
        "isize" => Some(DType::I64),
        name => DType::from_name(name),
    }
}

fn integer(number: Scalar) -> Option<i128> {
    match number {
        Scalar::Int(value) => Some(value.into()),
        Scalar::Uint(value) => Some(value.into()),
        Scalar::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        Scalar::Bool(_) => None,
    }
}

/// Whether they are one number. The two zeros of a float are not, and a `bool` is only itself.
pub(super) fn same(a: Scalar, b: Scalar) -> bool {
    match (a, b) {
        (Scalar::Float(a), Scalar::Float(b)) => a.to_bits() == b.to_bits(),
        (Scalar::Bool(_), _) => a == b,
        _ => integer(a).is_some_and(|a| Some(a) == integer(b)),
    }
}

fn cast(number: Scalar, dtype: DType) -> Scalar {
    with_element!(dtype, E => E::from_scalar(number).to_scalar())
}

/// The number in `dtype`, if that loses nothing.
pub(super) fn exactly(number: Scalar, dtype: DType) -> Option<Scalar> {
    Some(cast(number, dtype)).filter(|&held| same(held, number))
}

/// What a literal is in `dtype`. A float dtype rounds it, as Rust does, but not to zero or infinity.
pub(super) fn literal(number: Scalar, dtype: DType) -> Option<Scalar> {
    if !dtype.is_float() || matches!(number, Scalar::Bool(_)) {
        return exactly(number, dtype);
    }
    let range = |number| (f64::from_scalar(number) == 0.0, f64::from_scalar(number).is_finite());
    Some(cast(number, dtype)).filter(|&held| range(held) == range(number))
}
