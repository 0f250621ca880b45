//! The nodes whose forms differ from any op's. Those that match an op are bound in its declaration.
#![expect(unsafe_code, reason = "linkme puts each adapter in a link section")]

mod activations;
mod arithmetic;
mod attention;
mod create;
mod layout;
mod matrices;
mod norms;
mod quantized;
mod recurrent;
mod reductions;
mod slicing;
mod views;
mod vision;

use opsmith::op::{Attribute, OpDef};
use opsmith::staging::OpCall;
use opsmith::{Axes, DType, Dim, Result, Tensor, ops};

use crate::import::run_widened;

/// Calls an op of one result, in a wider integer dtype if it has no kernel for that of the inputs.
fn widened<const N: usize>(
    op: &'static OpDef,
    inputs: [Tensor; N],
    axes: impl Axes,
    attributes: &[Attribute<'_>],
) -> Result<Tensor> {
    Ok(run_widened(&OpCall::new(op, N, axes, attributes)?, inputs.into())?.swap_remove(0))
}

fn product(extents: &[Dim]) -> Dim {
    extents.iter().fold(1.into(), |product, &extent| product * extent)
}

/// An axis of the file, which may be negative, as an index.
fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    opsmith::shape::resolve_axis(axis.try_into().unwrap_or(isize::MAX), rank)
}

/// 0, 1, 2 and so on, as `i64`.
fn positions(count: Dim) -> Result<Tensor> {
    ops::cumsum(views::spread(&Tensor::scalar(1i64), vec![count])?, 0)? - 1
}

/// The dtype in which to call an op on `inputs`, whose own may differ, for at least the precision of `least`.
///
/// A half type stays as it is where it can, since the ops compute it in `f32`.
fn common_float<const N: usize>(least: Option<DType>, inputs: [&Tensor; N]) -> DType {
    let dtypes = inputs.map(Tensor::dtype);
    match dtypes[0] {
        _ if least == Some(DType::F64) || dtypes.contains(&DType::F64) => DType::F64,
        first if dtypes == [first; N] => first,
        _ => DType::F32,
    }
}

/// An attribute's value that an op refuses makes the node unsupported.
fn refusing_arguments(node: &crate::Node<'_>, cause: opsmith::Error) -> opsmith::Error {
    if cause.kind() == opsmith::ErrorKind::Argument { node.unsupported(cause) } else { cause }
}
