//! Plain numbers as a domain of one lane, so that the kernels' loops can run a body on them.
#![expect(unsafe_code)]

use super::{Baseline, Lanes};
use crate::element::{Element, Lane};
use crate::value::{Plain, Value};

impl Lanes for Plain {
    const LEN: usize = 1;
    const FMA: bool = true;

    type Target = Baseline;

    fn vectorize<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    fn as_slice<L: Lane>(lane: &L) -> &[L] {
        std::slice::from_ref(lane)
    }

    fn as_mut_slice<L: Lane>(lane: &mut L) -> &mut [L] {
        std::slice::from_mut(lane)
    }

    fn from_fn<L: Lane>(mut lane: impl FnMut(usize) -> L) -> L {
        lane(0)
    }

    fn bitcast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U> {
        Value(bytemuck::cast(x.0))
    }

    fn any(mask: Value<Self, bool>) -> bool {
        mask.get()
    }

    fn deinterleave<L: Lane>(a: L, b: L) -> [L; 2] {
        [a, b]
    }

    fn interleave<L: Lane>(a: L, b: L) -> [L; 2] {
        [a, b]
    }

    fn exchange<L: Lane>(lane: L, _: usize) -> L {
        lane
    }

    unsafe fn read<L: Lane>(source: *const L, count: usize) -> L {
        // SAFETY: the caller's promise.
        if count > 0 { unsafe { *source } } else { L::zeroed() }
    }

    unsafe fn write<L: Lane>(lane: L, target: *mut L, count: usize) {
        if count > 0 {
            // SAFETY: the caller's promise.
            unsafe { *target = lane };
        }
    }
}
