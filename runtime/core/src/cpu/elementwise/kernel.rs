//! Runs a body over adjacent elements.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::body::{At, Context, Elementwise, ElementwiseContext};
use crate::cpu::{check_access, has_wide_loops, is_double_width};
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS};
use crate::op::{Attribute, attribute_value};
use crate::simd::{Isa, Lanes, load, store};
use crate::{Element, Value};

/// Takes the inputs, the outputs, the number of elements and the attributes.
///
/// # Safety
/// There is a pointer for each parameter, valid for that many elements of its compute dtype. An
/// output is either the very same memory as an input, or apart from every other operand.
pub(crate) type Entry = unsafe fn(*const *mut u8, *const *mut u8, usize, &[Attribute<'_>]);

/// Goes four registers at a time with no checks, and then one at a time through what is left.
pub(crate) unsafe fn kernel<K: Elementwise<T>, T: Element, L: Isa>(
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    len: usize,
    attributes: &[Attribute<'_>],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { has_wide_loops::<L>() } && len >= L::X4::LEN {
            run_long::<K, T, L>(inputs, outputs, len, attributes);
        } else if len > 0 {
            run::<K, T, L::X1, false>(inputs, outputs, 0, len, attributes);
        }
    }
}

/// It is apart so that a short call saves no registers.
///
/// # Safety
/// As for [`Entry`], and `len` is at least four registers.
#[inline(never)]
unsafe fn run_long<K: Elementwise<T>, T: Element, L: Isa>(
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    len: usize,
    attributes: &[Attribute<'_>],
) {
    let bulk = len - len % if is_double_width::<T>() { L::X2::LEN } else { L::X4::LEN };
    // SAFETY: the caller's promise, and the bulk is whole values.
    unsafe {
        if const { is_double_width::<T>() } {
            run::<K, T, L::X2, true>(inputs, outputs, 0, bulk, attributes);
        } else {
            run::<K, T, L::X4, true>(inputs, outputs, 0, bulk, attributes);
        }
        if bulk < len {
            run::<K, T, L::X1, false>(inputs, outputs, bulk, len, attributes);
        }
    }
}

/// # Safety
/// As for [`Entry`], and `start < end`. If `WHOLE`, both are multiples of `D::LEN`.
#[inline(always)]
unsafe fn run<K: Elementwise<T>, T: Element, D: Lanes, const WHOLE: bool>(
    inputs: *const *mut u8,
    outputs: *const *mut u8,
    start: usize,
    end: usize,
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
            let (position, body) = (Cell::new(start), PhantomData);
            K::run(&Elements::<K, T, D, WHOLE> { inputs, outputs, position, end, attributes, body });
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

struct Elements<'a, K, T, D, const WHOLE: bool> {
    inputs: [*mut u8; MAX_INPUTS],
    outputs: [*mut u8; MAX_OUTPUTS],
    /// Always below `end`. It is kept here, and not trusted to the body.
    position: Cell<usize>,
    end: usize,
    attributes: &'a [Attribute<'a>],
    body: PhantomData<(K, T, D)>,
}

impl<K, T, D: Lanes, const WHOLE: bool> Elements<'_, K, T, D, WHOLE> {
    /// The current element of an operand, and how many can be accessed from there.
    #[inline(always)]
    fn place<E>(&self, operand: *mut u8) -> (*mut E, usize) {
        let place = operand.cast::<E>().wrapping_add(self.position.get());
        (place, if WHOLE { D::LEN } else { self.end - self.position.get() })
    }
}

impl<K, T, D: Lanes, const WHOLE: bool> Context for &Elements<'_, K, T, D, WHOLE> {
    type Domain = D;

    #[inline(always)]
    fn attribute<E: Element>(self, index: usize) -> Value<D, E> {
        attribute_value(self.attributes, index)
    }
}

impl<K: Elementwise<T>, T: Element, D: Lanes, const WHOLE: bool> ElementwiseContext
    for &Elements<'_, K, T, D, WHOLE>
{
    #[inline(always)]
    fn each(self, body: impl Fn(At)) {
        loop {
            body(At::new(self.position.get()));
            match self.position.get() + D::LEN {
                next if next < self.end => self.position.set(next),
                _ => return,
            }
        }
    }

    #[inline(always)]
    fn input<E: Element>(self, index: usize, _: At) -> Value<D, E> {
        check_access::<T, E>(K::SIGNATURE.inputs, index);
        let (source, count) = self.place(self.inputs[index]);
        // SAFETY: the type is the input's, and the count stops at its end.
        unsafe { load(source, count) }
    }

    #[inline(always)]
    fn output<E: Element>(self, index: usize, _: At, value: Value<D, E>) {
        check_access::<T, E>(K::SIGNATURE.outputs, index);
        let (target, count) = self.place(self.outputs[index]);
        // SAFETY: as in `input`.
        unsafe { store(value, target, count) }
    }
}
