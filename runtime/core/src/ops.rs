//! The ops behind [`Tensor`](crate::Tensor)'s own operators and methods.
#![expect(unsafe_code, reason = "linkme puts each op in a link section")]

use crate::cpu::Cpu;
use crate::shape::Dims;
use crate::view::{AnyOutput, AnyView};
use crate::{DType, Result};

crate::include_ops!();

fn same_shape(x: &[usize], _to: DType) -> Result<Dims> {
    Ok(Dims::from_slice(x))
}

fn convert(cpu: &Cpu, x: AnyView<'_>, _to: DType, mut output: AnyOutput<'_>) -> Result<()> {
    output.copy_from(cpu, x)
}
