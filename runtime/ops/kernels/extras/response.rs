//! `local_response_norm`. It computes in `f64`, where the squares of narrower floats cannot overflow.

use crate::prelude::*;
use crate::shape::Dims;
use crate::{Error, ErrorKind};

pub(crate) fn shape(x: &[usize], size: usize, _alpha: f64, _beta: f64, _bias: f64) -> Result<Dims> {
    if x.len() < 2 {
        return Err(Error::shape(format!(
            "`x` is {x:?}, but it must be [batch, channels, ..]; use `unsqueeze`"
        )));
    }
    if size == 0 {
        return Err(Error::new(ErrorKind::Argument, "`size` is 0; a window needs 1 channel or more"));
    }
    Ok(Dims::from_slice(x))
}

pub(crate) fn cpu<T: Float>(
    cpu: &Cpu,
    x: View<'_, T>,
    size: usize,
    alpha: f64,
    beta: f64,
    bias: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    if x.is_empty() {
        return Ok(());
    }
    let (channels, plane) = (x.shape()[1], x.shape()[2..].iter().product::<usize>());
    let (x, weight) = (x.contiguous(cpu)?, alpha / size as f64);
    cpu.for_each_chunk(&mut output, plane, plane.saturating_mul(size.min(channels) + 16), |index, output| {
        let channel = index % channels;
        let window = index - channel.min((size - 1) / 2)..=index + (size / 2).min(channels - 1 - channel);
        let mut sums = cpu.scratch::<f64>(plane)?;
        sums.fill(0.0);
        for other in window {
            sums.iter_mut().zip(&x[other * plane..]).for_each(|(sum, x)| *sum += x.cast::<f64>().powi(2));
        }
        for ((slot, x), sum) in output.iter_mut().zip(&x[index * plane..]).zip(&*sums) {
            let base = bias + weight * sum;
            // Nearly every model has this exponent, and two roots cost far less than a power.
            let power = if beta == 0.75 { base.sqrt() * base.sqrt().sqrt() } else { base.powf(beta) };
            *slot = (x.cast::<f64>() / power).cast();
        }
        Ok(())
    })
}
