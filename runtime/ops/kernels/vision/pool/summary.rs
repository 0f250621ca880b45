//! What each pooling makes of a window.

use crate::kernels::vision::window::Axis;
use crate::prelude::*;

pub(super) trait Summary<E: Float>: Copy + Sync {
    type State: Float;
    const START: Self::State;

    fn each<D: Lanes>(self, x: Value<D, E>) -> Value<D, Self::State>;
    fn combine<D: Lanes>(a: Value<D, Self::State>, b: Value<D, Self::State>) -> Value<D, Self::State>;
    fn finish<D: Lanes>(self, state: Value<D, Self::State>, count: Value<D, f64>) -> Value<D, E>;

    /// What one axis of a window multiplies the `count` by.
    #[inline(always)]
    fn count(self, _axis: &Axis, _window: usize) -> f64 {
        1.0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Max;

impl<E: Float> Summary<E> for Max {
    type State = E;
    const START: E = E::LOWEST;

    #[inline(always)]
    fn each<D: Lanes>(self, x: Value<D, E>) -> Value<D, E> {
        x
    }

    #[inline(always)]
    fn combine<D: Lanes>(a: Value<D, E>, b: Value<D, E>) -> Value<D, E> {
        a.maximum(b)
    }

    #[inline(always)]
    fn finish<D: Lanes>(self, greatest: Value<D, E>, _: Value<D, f64>) -> Value<D, E> {
        greatest
    }
}

#[derive(Clone, Copy)]
pub(super) struct Mean {
    pub count_include_pad: bool,
}

impl<E: Float> Summary<E> for Mean {
    type State = f64;
    const START: f64 = 0.0;

    #[inline(always)]
    fn each<D: Lanes>(self, x: Value<D, E>) -> Value<D, f64> {
        x.cast()
    }

    #[inline(always)]
    fn combine<D: Lanes>(a: Value<D, f64>, b: Value<D, f64>) -> Value<D, f64> {
        a + b
    }

    #[inline(always)]
    fn finish<D: Lanes>(self, sum: Value<D, f64>, count: Value<D, f64>) -> Value<D, E> {
        (sum / count).cast()
    }

    #[inline(always)]
    fn count(self, axis: &Axis, window: usize) -> f64 {
        (if self.count_include_pad { axis.padded_taps(window) } else { axis.taps_inside(window).len() })
            as i64 as f64
    }
}

#[derive(Clone, Copy)]
pub(super) struct Norm(pub f64);

impl<E: Float> Summary<E> for Norm {
    type State = f64;
    const START: f64 = 0.0;

    #[inline(always)]
    fn each<D: Lanes>(self, x: Value<D, E>) -> Value<D, f64> {
        let x = x.cast::<f64>().abs();
        if self.0 == 2.0 { x * x } else { x.pow(Value::splat(self.0)) }
    }

    #[inline(always)]
    fn combine<D: Lanes>(a: Value<D, f64>, b: Value<D, f64>) -> Value<D, f64> {
        a + b
    }

    #[inline(always)]
    fn finish<D: Lanes>(self, sum: Value<D, f64>, _: Value<D, f64>) -> Value<D, E> {
        if self.0 == 2.0 { sum.sqrt() } else { sum.pow(Value::splat(self.0.recip())) }.cast()
    }
}
