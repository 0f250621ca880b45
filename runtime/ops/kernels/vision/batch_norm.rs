//! `batch_norm`.

use crate::Error;
use crate::prelude::*;
use crate::shape::Dims;

/// About how many elements one thread takes at a time.
const CHUNK: usize = 4096;

pub(crate) fn shape(
    x: &[usize],
    scale: &[usize],
    bias: &[usize],
    mean: &[usize],
    variance: &[usize],
    _epsilon: f64,
) -> Result<Dims> {
    if x.is_empty() {
        return Err(Error::shape("`x` has no axis, but it must be [batch, channels, ..]; use `unsqueeze`"));
    }
    let channels = *x.get(1).unwrap_or(&1);
    for (name, shape) in [("scale", scale), ("bias", bias), ("mean", mean), ("variance", variance)] {
        if shape != [channels] {
            return Err(Error::shape(format!(
                "`{name}` is {shape:?}, but it must be [{channels}], one value for each channel of `x`, {x:?}"
            )));
        }
    }
    Ok(x.into())
}

pub(crate) fn cpu<L: Isa, T: Float>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    scale: View<'_, T>,
    bias: View<'_, T>,
    mean: View<'_, T>,
    variance: View<'_, T>,
    epsilon: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    run(cpu, [*x, *scale, *bias, *mean, *variance], epsilon, &mut output)
}

pub(crate) fn launch(
    gpu: &mut dyn Gpu,
    x: &GpuView,
    scale: &GpuView,
    bias: &GpuView,
    mean: &GpuView,
    variance: &GpuView,
    epsilon: f64,
    output: &GpuView,
) -> Result<()> {
    let factors = gpu.scratch(x.dtype().compute(), scale.shape())?;
    gpu.launch(
        "weigh",
        Grid::each(factors.len()),
        &[scale.into(), variance.into(), epsilon.into(), (&factors).into()],
    )?;
    let shape = [x.shape()[0], factors.len(), x.shape().iter().skip(2).product()];
    let output = GpuView::contiguous(output.address(), output.dtype(), &shape);
    let arguments = [x.into(), mean.into(), (&factors).into(), bias.into(), (&output).into()];
    gpu.launch("normalize", Grid::each(output.len()), &arguments)
}

fn run<L: Isa, T: Float>(
    cpu: &Simd<L>,
    [x, rest @ ..]: [AnyView<'_>; 5],
    epsilon: f64,
    output: &mut [T],
) -> Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    let (plane, lanes) = (x.shape().iter().skip(2).product::<usize>(), L::X4::LEN);
    // Planes that cannot fill a value are one run, with their terms spread out along it.
    let is_spread = plane < lanes;
    let terms = terms::<T::Compute>(cpu, rest, epsilon, if is_spread { plane } else { 1 })?;
    let (x, terms) = (x.contiguous_as::<T>(cpu)?, terms.as_slice::<T::Compute>()?);
    let (x, count) = (&x[..], terms.len() / 3);
    let (run_len, runs) = if is_spread { (count, 1) } else { (plane, count) };
    let chunk_len = CHUNK.next_multiple_of(run_len);
    cpu.for_each_chunk(
        output,
        chunk_len,
        chunk_len,
        #[inline(always)]
        move |chunk, output| {
            let (x, mut run) = (&x[chunk * chunk_len..], chunk * chunk_len / run_len % runs);
            for first in (0..output.len()).step_by(run_len) {
                let term = {
                    #[inline(always)]
                    |index: usize, at: usize| match &terms[index * count..] {
                        terms if is_spread => Value::<L::X4, _>::load(&terms[at..]).cast::<T>(),
                        terms => Value::splat(terms[run]).cast(),
                    }
                };
                // What a last value writes past the run, the next run writes over.
                for at in (0..run_len).step_by(lanes) {
                    // The mean goes first, so that a large one does not swamp the rest.
                    let normal = (Value::load(&x[first + at..]) - term(0, at)) * term(1, at) + term(2, at);
                    normal.store(&mut output[first + at..]);
                }
                run = if run + 1 < runs { run + 1 } else { 0 };
            }
            Ok(())
        },
    )
}

/// The mean of each channel, then each factor and each bias, with every one so many `times`.
#[inline(never)]
fn terms<E: Element>(cpu: &Cpu, inputs: [AnyView<'_>; 4], epsilon: f64, times: usize) -> Result<Tensor> {
    let [scale, bias, mean, variance] = inputs.map(|input| input.contiguous_as::<E>(cpu));
    let (scale, bias, mean, variance) = (scale?, bias?, mean?, variance?);
    let factor = |(scale, variance): (&E, &E)| {
        (scale.cast::<f64>() / (variance.cast::<f64>() + epsilon).sqrt()).cast()
    };
    let all =
        mean.iter().copied().chain(scale.iter().zip(&*variance).map(factor)).chain(bias.iter().copied());
    let mut terms = Tensor::zeros(E::DTYPE, [3, scale.len(), times])?;
    let mut slots = terms.as_mut_slice::<E>()?.chunks_exact_mut(times);
    all.for_each(|term| slots.next().expect("each term has its slots").fill(term));
    Ok(terms)
}
