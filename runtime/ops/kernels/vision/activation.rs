//! The activations that can be folded into a product.

use super::choose;
use crate::gpu::Arg;
use crate::prelude::*;

/// `activation.cuh` has them in this order.
#[derive(Clone, Copy)]
enum Formula {
    Relu,
    Clamp,
    LeakyRelu,
    Sigmoid,
    Silu,
    HardSigmoid,
    HardSwish,
    Gelu,
    GeluTanh,
    Tanh,
}

/// Each is named after the op whose formula it has.
const FORMULAS: [(&str, Formula); 10] = [
    ("relu", Formula::Relu),
    ("clamp", Formula::Clamp),
    ("leaky_relu", Formula::LeakyRelu),
    ("sigmoid", Formula::Sigmoid),
    ("silu", Formula::Silu),
    ("hard_sigmoid", Formula::HardSigmoid),
    ("hard_swish", Formula::HardSwish),
    ("gelu", Formula::Gelu),
    ("gelu_tanh", Formula::GeluTanh),
    ("tanh", Formula::Tanh),
];

/// `scale * formula(x, alpha, beta) + shift`.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    formula: Formula,
    /// `alpha`, `beta`, `scale` and `shift`.
    numbers: [f64; 4],
}

impl Activation {
    pub fn new(name: &str, alpha: f64, beta: f64, scale: f64, shift: f64) -> Result<Self> {
        // Adding -0 changes nothing, while adding 0 would lose the sign of a zero.
        let shift = if shift == 0.0 { -0.0 } else { shift };
        Ok(Self { formula: choose("activation", name, &FORMULAS)?, numbers: [alpha, beta, scale, shift] })
    }
}

/// The `formula` and the `numbers` that `activation.cuh` takes.
pub(super) fn arguments(activation: Option<&Activation>) -> [Arg<'_>; 2] {
    let (formula, numbers) = activation.map_or((-1, &[][..]), |given| (given.formula as i32, &given.numbers));
    [formula.into(), numbers.into()]
}

/// Lets `multiply` write sums on a GPU, and makes `output`, which is `[outer, channels, inner]`, of them and the bias.
pub(super) fn finish(
    gpu: &mut dyn Gpu,
    activation: Option<&Activation>,
    bias: Option<&GpuView>,
    output: &GpuView,
    multiply: impl FnOnce(&mut dyn Gpu, &GpuView) -> Result<()>,
) -> Result<()> {
    if activation.is_none() && bias.is_none() {
        return multiply(gpu, output);
    }
    let real = output.dtype().compute();
    let sums = if real == output.dtype() { output.clone() } else { gpu.scratch(real, output.shape())? };
    multiply(gpu, &sums)?;
    let [formula, numbers] = arguments(activation);
    gpu.launch(
        "activate",
        Grid::each(output.len()),
        &[(&sums).into(), bias.into(), formula, numbers, output.into()],
    )
}

/// Applies an activation in place.
pub(super) type Activate<E> = fn(&Activation, &mut [E]);

/// The loop for one SIMD level.
pub(super) const fn routine<L: Isa, E: Float>() -> Activate<E> {
    if const { size_of::<E>() == 4 } { activate::<L::X2, E> } else { activate::<L::X1, E> }
}

fn activate<D: Lanes, E: Float>(activation: &Activation, values: &mut [E]) {
    let [alpha, beta, scale, shift] = activation.numbers.map(Element::cast::<E>);
    D::vectorize(
        #[inline(always)]
        move || {
            let (alpha, beta) = (Value::<D, E>::splat(alpha), Value::splat(beta));
            let (scale, shift) = (Value::splat(scale), Value::splat(shift));
            macro_rules! each {
                (|$x:ident| $formula:expr) => {
                    for chunk in values.chunks_mut(D::LEN) {
                        let $x = Value::<D, E>::load(chunk);
                        $formula.mul_add(scale, shift).store(chunk);
                    }
                };
            }
            match activation.formula {
                Formula::Relu => each!(|x| ops::relu::body(x)),
                Formula::Clamp => each!(|x| x.clamp(alpha, beta)),
                Formula::LeakyRelu => each!(|x| ops::leaky_relu::body(x, alpha)),
                Formula::Sigmoid => each!(|x| ops::sigmoid::body(x)),
                Formula::Silu => each!(|x| ops::silu::body(x)),
                Formula::HardSigmoid => each!(|x| ops::hard_sigmoid::body(x)),
                Formula::HardSwish => each!(|x| ops::hard_swish::body(x)),
                Formula::Gelu => each!(|x| ops::gelu::body(x)),
                Formula::GeluTanh => each!(|x| ops::gelu_tanh::body(x)),
                Formula::Tanh => each!(|x| ops::tanh::body(x)),
            }
        },
    );
}
