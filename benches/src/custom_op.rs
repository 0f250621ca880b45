//! A declared op inside candle. It reads candle's memory at any strides, and writes candle's result in place.

use opsmith::TensorRef;
use peers::candle::core::{CpuStorage, CustomOp1, Error, Layout, Result, Shape};

use crate::ours::mish;

/// Call it as `tensor.apply_op1_no_bwd(&Mish)`.
pub struct Mish;

impl CustomOp1 for Mish {
    fn name(&self) -> &'static str {
        "mish"
    }

    fn cpu_fwd(&self, x: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
        let x = TensorRef::strided(x.as_slice::<f32>()?, layout.dims(), strides, layout.start_offset());
        let mut y = vec![0.0f32; layout.shape().elem_count()];
        x.and_then(|x| mish::run_into(x, &mut y)).map_err(Error::wrap)?;
        Ok((CpuStorage::F32(y), layout.shape().clone()))
    }
}
