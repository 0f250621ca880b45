//! The functions that a gate can apply.

use super::sequence::Routines;
use crate::kernels::real::Real;
use crate::prelude::*;
use crate::{Error, ErrorKind};

#[derive(Clone, Copy)]
pub(super) enum Activation {
    Sigmoid,
    Tanh,
    /// An index into [`OTHERS`], with alpha and beta. These are rare, and so have no SIMD form.
    Other(usize, f64, f64),
}

type Formula = fn(f64, f64, f64) -> f64;

/// Each one's name, its formula, and the defaults of the parameters that it has: alpha, then beta.
const OTHERS: [(&str, Formula, &[f64]); 9] = [
    ("Relu", |x, _, _| ops::relu::eval(x), &[]),
    ("Affine", |x, alpha, beta| alpha * x + beta, &[1.0, 0.0]),
    ("LeakyRelu", |x, alpha, _| ops::leaky_relu::eval(x, alpha), &[0.01]),
    ("ThresholdedRelu", |x, alpha, _| if x < alpha { 0.0 } else { x }, &[1.0]),
    ("ScaledTanh", |x, alpha, beta| alpha * (beta * x).tanh(), &[1.0, 1.0]),
    ("HardSigmoid", |x, alpha, beta| (alpha * x + beta).clamp(0.0, 1.0), &[0.2, 0.5]),
    ("Elu", |x, alpha, _| ops::elu::eval(x, alpha), &[1.0]),
    ("Softsign", |x, _, _| if x.is_infinite() { x.signum() } else { x / (1.0 + x.abs()) }, &[]),
    ("Softplus", |x, _, _| ops::softplus::eval(x), &[]),
];

impl Activation {
    /// The function with this name. It takes the parameters that it has from the front of their lists.
    pub fn parse(name: &str, alphas: &mut &[f64], betas: &mut &[f64]) -> Result<Self> {
        let is = |known: &str| name.trim().eq_ignore_ascii_case(known);
        if let Some(kind) = OTHERS.iter().position(|other| is(other.0)) {
            let defaults = OTHERS[kind].2;
            let take = |list: &mut &[f64], index: usize| {
                defaults.get(index).map_or(0.0, |default| *list.split_off_first().unwrap_or(default))
            };
            Ok(Self::Other(kind, take(alphas, 0), take(betas, 1)))
        } else if is("Sigmoid") {
            Ok(Self::Sigmoid)
        } else if is("Tanh") {
            Ok(Self::Tanh)
        } else {
            let others = OTHERS.map(|other| other.0).join(", ");
            let message = format!("there is no activation `{name}`; use Sigmoid, Tanh, {others}");
            Err(Error::new(ErrorKind::Argument, message))
        }
    }

    /// Its number in `recurrent.cu`, with its alpha and beta.
    pub fn numbered(self) -> (i64, [f64; 2]) {
        match self {
            Self::Other(kind, alpha, beta) => (kind as i64, [alpha, beta]),
            Self::Sigmoid => (OTHERS.len() as i64, [0.0; 2]),
            Self::Tanh => (OTHERS.len() as i64 + 1, [0.0; 2]),
        }
    }

    pub fn apply<E: Real>(self, routines: &Routines<'_, E>, values: &mut [E]) {
        match self {
            Self::Sigmoid => (routines.sigmoid)(values),
            Self::Tanh => (routines.tanh)(values),
            Self::Other(kind, alpha, beta) => {
                let formula = OTHERS[kind].1;
                values.iter_mut().for_each(|value| *value = formula(value.cast(), alpha, beta).cast());
            }
        }
    }
}

macro_rules! in_place {
    ($($name:ident)*) => {$(
        pub(super) fn $name<D: Lanes, E: Real>(values: &mut [E]) {
            D::vectorize(
                #[inline(always)]
                move || {
                    for values in values.chunks_mut(D::LEN) {
                        ops::$name::body(Value::<D, E>::load(values)).store(values);
                    }
                },
            );
        }
    )*};
}

in_place!(sigmoid tanh);
