//! 2,000 ops that nothing calls.

use opsmith::prelude::*;

opsmith::include_ops!();

fn same(shape: &[usize]) -> Result<Vec<usize>> {
    Ok(shape.to_vec())
}

#[inline(never)]
fn copy(cpu: &Cpu, x: View<f32>, mut output: Output<f32>) -> Result<()> {
    output.as_any().copy_from(cpu, *x)
}
