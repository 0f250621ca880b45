//! `rnn`, `gru` and `lstm`.
//!
//! They differ only in their [`cell`]. [`layer`] checks the shapes, and [`sequence`] multiplies all
//! inputs by their weights at once and then steps through time. The products are those of `linear`.
#![expect(clippy::too_many_arguments, reason = "they are the ops'")]

mod activation;
mod cell;
mod gpu;
mod layer;
mod sequence;

use self::cell::Cell;
use self::layer::{Inputs, Layer};
use self::sequence::Routines;
use super::matmul;
use super::real::Real;
use crate::prelude::*;

/// The shape function, the kernel and the launch function of one op. They only gather their arguments.
macro_rules! entries {
    ($shape:ident, $cpu:ident, $launch:ident, [$($input:ident),*], [$($flag:ident)?], $cell:expr, [$($state:ident: $type:ty),*]) => {
        pub(crate) fn $shape(
            x: &[usize],
            w: &[usize],
            r: &[usize],
            bias: Option<&[usize]>,
            lengths: Option<&[usize]>,
            initial_h: Option<&[usize]>,
            $($input: Option<&[usize]>,)*
            direction: &str,
            batch_first: bool,
            activations: &str,
            alphas: &[f64],
            betas: &[f64],
            clip: f64,
            $($flag: bool,)?
        ) -> Result<([usize; 4], $($type),*)> {
            let layer = Layer::new($cell, direction, batch_first, activations, alphas, betas, clip)?;
            let inputs = Inputs { $($input,)* ..Inputs::new([x, w, r], bias, lengths, initial_h) };
            let (every, last) = layer.shapes(&inputs)?;
            $(let $state = last;)*
            Ok((every, $($state),*))
        }

        pub(crate) fn $cpu<T: Float, L: Isa>(
            cpu: &Simd<L>,
            x: View<'_, T>,
            w: View<'_, T>,
            r: View<'_, T>,
            bias: Option<View<'_, T>>,
            lengths: Option<View<'_, i32>>,
            initial_h: Option<View<'_, T>>,
            $($input: Option<View<'_, T>>,)*
            direction: &str,
            batch_first: bool,
            activations: &str,
            alphas: &[f64],
            betas: &[f64],
            clip: f64,
            $($flag: bool,)?
            mut every: Output<'_, T>,
            $(mut $state: Output<'_, T>,)*
        ) -> Result<()> {
            let layer = Layer::new($cell, direction, batch_first, activations, alphas, betas, clip)?;
            let inputs = Inputs::new([*x, *w, *r], erased(bias), erased(lengths), erased(initial_h));
            let inputs = Inputs { $($input: erased($input),)* ..inputs };
            let states = &mut [$($state.as_any()),*];
            match T::DTYPE {
                DType::F64 => run::<f64, L>(cpu, &layer, &inputs, every.as_any(), states),
                _ => run::<f32, L>(cpu, &layer, &inputs, every.as_any(), states),
            }
        }

        pub(crate) fn $launch(
            gpu: &mut dyn Gpu,
            x: &GpuView,
            w: &GpuView,
            r: &GpuView,
            bias: Option<&GpuView>,
            lengths: Option<AnyView<'_>>,
            initial_h: Option<&GpuView>,
            $($input: Option<&GpuView>,)*
            direction: &str,
            batch_first: bool,
            activations: &str,
            alphas: &[f64],
            betas: &[f64],
            clip: f64,
            $($flag: bool,)?
            every: &GpuView,
            $($state: &GpuView,)*
        ) -> Result<()> {
            let layer = Layer::new($cell, direction, batch_first, activations, alphas, betas, clip)?;
            let inputs = Inputs { $($input,)* ..Inputs::new([x, w, r], bias, None, initial_h) };
            gpu::run(gpu, &layer, &inputs, lengths, every, &[$($state),*])
        }
    };
}

entries!(rnn_shape, rnn_cpu, launch_rnn, [], [], Cell::Simple, [h: [usize; 3]]);
entries!(gru_shape, gru_cpu, launch_gru, [], [resets_late], Cell::Gru { resets_late }, [h: [usize; 3]]);
entries!(
    lstm_shape,
    lstm_cpu,
    launch_lstm,
    [initial_c, peepholes],
    [input_forget],
    Cell::Lstm { input_forget },
    [h: [usize; 3], c: [usize; 3]]
);

fn erased<E>(view: Option<View<'_, E>>) -> Option<AnyView<'_>> {
    view.map(|view| *view)
}

#[inline(never)]
fn run<E: Real, L: Isa>(
    cpu: &Simd<L>,
    layer: &Layer,
    inputs: &Inputs<AnyView<'_>>,
    every: AnyOutput<'_>,
    states: &mut [AnyOutput<'_>],
) -> Result<()> {
    let routines = Routines {
        linear: &|x, weight, output| matmul::linear_cpu::<E, L>(cpu, x, weight, None, output),
        sigmoid: activation::sigmoid::<L::X2, E>,
        tanh: activation::tanh::<L::X2, E>,
    };
    sequence::run(cpu, &routines, layer, inputs, every, states)
}
