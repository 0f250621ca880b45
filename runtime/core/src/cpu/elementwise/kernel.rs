//! Runs a body over adjacent elements.

use std::marker::PhantomData;

use crate::body::{At, Context, Elementwise, ElementwiseContext};
use crate::cpu::check_access;
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS};
use crate::op::{Attribute, attribute_value};
use crate::simd::{Lanes, load, store};
use crate::{Element, Value};

/// Takes the inputs, the outputs, the number of elements and the attributes.
///
/// # Safety
/// There is a pointer for each parameter, valid for that many elements of its compute dtype. An
/// output is either the very same memory as an input, or apart from every other operand.
pub(crate) type Entry = unsafe fn(*const *mut u8, *const *mut u8, usize, &[Attribute<'_>]);

pub(crate) unsafe fn kernel<K: Elementwise<T>, T: Element, D: Lanes>(
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    len: usize,
    attributes: &[Attribute<'_>],
) {
    D::vectorize(
        #[inline(always)]
        move || {
            // Local copies stay in registers, since no store can change them.
            // SAFETY: the caller's promise.
            let (inputs, outputs) = unsafe {
                (copied(inputs, K::SIGNATURE.inputs.len()), copied(outputs, K::SIGNATURE.outputs.len()))
            };
            K::run(&Elements::<K, T, D> { inputs, outputs, len, attributes, body: PhantomData });
        },
    );
}

#[inline(always)]
unsafe fn copied<const N: usize>(pointers: *const *mut u8, count: usize) -> [*mut u8; N] {
    let mut copy = [std::ptr::null_mut(); N];
    // SAFETY: the caller has `count` pointers.
    copy[..count].copy_from_slice(unsafe { std::slice::from_raw_parts(pointers, count) });
    copy
}

struct Elements<'a, K, T, D> {
    inputs: [*mut u8; MAX_INPUTS],
    outputs: [*mut u8; MAX_OUTPUTS],
    len: usize,
    attributes: &'a [Attribute<'a>],
    body: PhantomData<(K, T, D)>,
}

impl<K, T, D: Lanes> Context for &Elements<'_, K, T, D> {
    type Domain = D;

    #[inline(always)]
    fn attribute<E: Element>(self, index: usize) -> Value<D, E> {
        attribute_value(self.attributes, index)
    }
}

impl<K: Elementwise<T>, T: Element, D: Lanes> ElementwiseContext for &Elements<'_, K, T, D> {
    // The tail is a masked access in the same loop, so the body is compiled once.
    #[inline(always)]
    fn each(self, body: impl Fn(At)) {
        let mut start = 0;
        while start < self.len {
            body(At(start));
            start += D::LEN;
        }
    }

    #[inline(always)]
    fn input<E: Element>(self, index: usize, At(start): At) -> Value<D, E> {
        check_access::<T, E>(K::SIGNATURE.inputs, index);
        // SAFETY: the type is the input's, and the count stops at its end.
        unsafe {
            load(self.inputs[index].cast::<E::Compute>().wrapping_add(start), self.len.saturating_sub(start))
        }
    }

    #[inline(always)]
    fn output<E: Element>(self, index: usize, At(start): At, value: Value<D, E>) {
        check_access::<T, E>(K::SIGNATURE.outputs, index);
        let target = self.outputs[index].cast::<E::Compute>().wrapping_add(start);
        // SAFETY: as in `input`.
        unsafe { store(value, target, self.len.saturating_sub(start)) }
    }
}
