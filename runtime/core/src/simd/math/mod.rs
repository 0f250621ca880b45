//! Transcendental functions on lanes.

use super::Lanes;
use crate::element::Float;
use crate::value::{Value, float, int};

macro_rules! by_lane {
    ($module:ident $type:ident) => {
        pub(crate) mod $module {
            use crate::simd::Lanes;
            use crate::value::Value;
            by_lane!(@each $type: exp f64::exp, exp_m1 f64::exp_m1, ln f64::ln, ln_1p f64::ln_1p, tanh f64::tanh, erf libm::erf, sin f64::sin, cos f64::cos);
            pub(crate) fn pow<D: Lanes>(a: Value<D, $type>, b: Value<D, $type>) -> Value<D, $type> {
                a.zip_lanes(b, $type::powf)
            }
        }
    };
    (@each $type:ident: $($name:ident $plain:path),*) => {$(
        pub(crate) fn $name<D: Lanes>(x: Value<D, $type>) -> Value<D, $type> {
            x.zip_lanes(x, |x, _| $plain(x as f64) as $type)
        }
    )*};
}

by_lane!(single f32);
by_lane!(double f64);

/// Multiplies for exponents from 0 to 4, which stays within the error bound and folds away for a
/// literal. Others go through `pow`.
#[inline(always)]
pub(crate) fn powi<D: Lanes, E: Float>(x: Value<D, E>, n: Value<D, i32>) -> Value<D, E> {
    let one = float(1.0);
    let odd = (n & int(1)).equal(int(1));
    let square = x * x;
    let even_part = n.equal(int(4)).select(square * square, n.greater(int(1)).select(square, one));
    let product = odd.select(x, one) * even_part;
    let large = n.cast::<u32>().greater(int(4));
    if !large.any() {
        return product;
    }
    // The sign comes from the integer, since a large one loses its parity as an `f32`.
    let magnitude = x.abs().pow(n.cast());
    large.select(odd.select(magnitude.copysign(x), magnitude), product)
}
