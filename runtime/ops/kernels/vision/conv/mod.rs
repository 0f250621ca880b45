//! `conv`, `conv_activated` and `conv_transpose`.
//!
//! [`slide`] picks a way, never by the threads. [`direct`] can compute any convolution, and the others are faster
//! for some. Only the loops in [`Loops`] are compiled for each SIMD level.

mod depthwise;
mod direct;
mod geometry;
pub(crate) mod gpu;
mod layout;
mod loops;
mod packed;
mod patches;
mod transposed;
mod winograd;

use self::geometry::{Attributes, Geometry};
use self::loops::Loops;
use super::activation::Activation;
use super::window::Window;
use crate::kernels::matmul::product::Finish;
use crate::kernels::matmul::routines::Term;
use crate::kernels::widen::in_f32;
use crate::prelude::*;
use crate::shape::Dims;

pub(crate) fn shape(
    x: &[usize],
    weight: &[usize],
    bias: Option<&[usize]>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
) -> Result<Dims> {
    let window = Window { strides, pads, dilations, auto_pad };
    Attributes { window, group, transposed: None }.shape(x, weight, bias)
}

pub(crate) fn activated_shape(
    x: &[usize],
    weight: &[usize],
    bias: Option<&[usize]>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
) -> Result<Dims> {
    Activation::new(activation, alpha, beta, scale, shift)?;
    shape(x, weight, bias, strides, pads, dilations, group, auto_pad)
}

pub(crate) fn transposed_shape(
    x: &[usize],
    weight: &[usize],
    bias: Option<&[usize]>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    output_padding: &[i64],
    output_shape: &[i64],
) -> Result<Dims> {
    let window = Window { strides, pads, dilations, auto_pad };
    Attributes { window, group, transposed: Some([output_padding, output_shape]) }.shape(x, weight, bias)
}

pub(crate) fn cpu<T: Float, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    weight: View<'_, T>,
    bias: Option<View<'_, T>>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    mut output: Output<'_, T>,
) -> Result<()> {
    let window = Window { strides, pads, dilations, auto_pad };
    let call = Call { attributes: Attributes { window, group, transposed: None }, activation: None };
    call.dispatch(cpu, [*x, *weight], bias.map(|bias| *bias), output.as_any())
}

pub(crate) fn activated_cpu<T: Float, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    weight: View<'_, T>,
    bias: Option<View<'_, T>>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    activation: &str,
    alpha: f64,
    beta: f64,
    scale: f64,
    shift: f64,
    mut output: Output<'_, T>,
) -> Result<()> {
    let window = Window { strides, pads, dilations, auto_pad };
    let activation = Some(Activation::new(activation, alpha, beta, scale, shift)?);
    let call = Call { attributes: Attributes { window, group, transposed: None }, activation };
    call.dispatch(cpu, [*x, *weight], bias.map(|bias| *bias), output.as_any())
}

pub(crate) fn transposed_cpu<T: Float, L: Isa>(
    cpu: &Simd<L>,
    x: View<'_, T>,
    weight: View<'_, T>,
    bias: Option<View<'_, T>>,
    strides: &[i64],
    pads: &[i64],
    dilations: &[i64],
    group: usize,
    auto_pad: &str,
    output_padding: &[i64],
    output_shape: &[i64],
    mut output: Output<'_, T>,
) -> Result<()> {
    let window = Window { strides, pads, dilations, auto_pad };
    let attributes = Attributes { window, group, transposed: Some([output_padding, output_shape]) };
    Call { attributes, activation: None }.dispatch(
        cpu,
        [*x, *weight],
        bias.map(|bias| *bias),
        output.as_any(),
    )
}

struct Call<'a> {
    attributes: Attributes<'a>,
    activation: Option<Activation>,
}

/// All of a convolution but its images. Nothing in it is empty.
#[derive(Clone, Copy)]
struct Layer<'a, E> {
    geometry: &'a Geometry,
    loops: &'a Loops<E>,
    weight: &'a [E],
    bias: Option<&'a [E]>,
    finish: Finish<'a, E>,
}

impl<E: Float> Layer<'_, E> {
    /// Whether it makes no difference which taps are multiplied by padding. With no early exit, this is vectorised.
    fn has_finite_weights(&self) -> bool {
        self.weight.iter().fold(true, |all, weight| all & (weight.cast::<f32>().abs() < f32::INFINITY))
    }
}

impl Call<'_> {
    #[inline(never)]
    fn dispatch<L: Isa>(
        &self,
        cpu: &Simd<L>,
        inputs: [AnyView<'_>; 2],
        bias: Option<AnyView<'_>>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        if output.dtype() == DType::F64 {
            self.run::<f64>(cpu, &const { Loops::new::<L>() }, inputs, bias, output)
        } else {
            self.run_in_f32(cpu, &const { Loops::new::<L>() }, inputs, bias, output)
        }
    }

    fn run_in_f32(
        &self,
        cpu: &Cpu,
        loops: &Loops<f32>,
        inputs: [AnyView<'_>; 2],
        bias: Option<AnyView<'_>>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        in_f32(cpu, inputs, bias, output, |inputs, bias, output| self.run(cpu, loops, inputs, bias, output))
    }

    fn run<E: Term + Float>(
        &self,
        cpu: &Cpu,
        loops: &Loops<E>,
        [x, weight]: [AnyView<'_>; 2],
        bias: Option<AnyView<'_>>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let (shape, output) = (output.shape(), output.typed::<E>()?.into_slice());
        if output.is_empty() {
            return Ok(());
        }
        let activate =
            self.activation.map(|activation| move |sums: &mut [E]| (loops.activate)(&activation, sums));
        let finish = Finish(activate.as_ref().map(|activate| activate as _));
        let bias = bias.map(|bias| bias.typed::<E>()?.contiguous(cpu)).transpose()?;
        if x.is_empty() {
            fill_with_bias(output, shape[2..].iter().product(), bias.as_deref());
            finish.apply(output);
            return Ok(());
        }

        let geometry = &self.attributes.geometry(x.shape(), weight.shape())?;
        let (x, weight) = (x.typed::<E>()?.contiguous(cpu)?, weight.typed::<E>()?.contiguous(cpu)?);
        let layer = Layer { geometry, loops, weight: &weight, bias: bias.as_deref(), finish };
        if self.attributes.transposed.is_none() {
            return slide(layer, cpu, &x, output);
        }
        let Some(geometry) = &transposed::as_plain(layer) else {
            return transposed::run(layer, cpu, &x, output);
        };
        let mut turned = cpu.scratch::<E>(weight.len())?;
        transposed::turn(geometry, &weight, &mut turned);
        slide(Layer { geometry, weight: &turned, ..layer }, cpu, &x, output)
    }
}

fn slide<E: Term + Float>(layer: Layer<'_, E>, cpu: &Cpu, x: &[E], output: &mut [E]) -> Result<()> {
    if patches::suits(layer) {
        patches::run(layer, cpu, x, output)
    } else if depthwise::suits(layer) {
        depthwise::run(layer, cpu, x, output)
    } else if winograd::run(layer, cpu, x, output)? {
        Ok(())
    } else {
        direct::run(layer, cpu, x, output)
    }
}

/// Fills each plane of `len` elements with the next bias, or with zeros.
fn fill_with_bias<E: Number>(planes: &mut [E], len: usize, bias: Option<&[E]>) {
    match bias {
        Some(bias) => {
            planes.chunks_mut(len).zip(bias.iter().cycle()).for_each(|(plane, &bias)| plane.fill(bias))
        }
        None => planes.fill(E::default()),
    }
}

/// Calls `work` with the index, the input and the output of each image. Threads take whole images if there are enough.
fn for_each_image<E: Number>(
    cpu: &Cpu,
    batch: usize,
    cost: usize,
    (x, output): (&[E], &mut [E]),
    work: impl Fn(&Cpu, usize, &[E], &mut [E]) -> Result<()> + Sync,
) -> Result<()> {
    let (image, len) = (x.len() / batch, output.len() / batch);
    let (outer, inner) = if shares_images(cpu, batch) { (*cpu, cpu.serial()) } else { (cpu.serial(), *cpu) };
    outer.for_each_chunk(output, len, len.saturating_mul(cost), |index, output| {
        work(&inner, index, &x[index * image..][..image], output)
    })
}

/// Whether whole images keep every thread about equally busy.
fn shares_images(cpu: &Cpu, batch: usize) -> bool {
    batch.is_multiple_of(cpu.threads()) || batch >= 4 * cpu.threads()
}
