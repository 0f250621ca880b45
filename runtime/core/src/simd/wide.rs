//! `N` lanes of any type, worked on register by register.
//!
//! The lane count is the same for every dtype, so that a body can mix them. The loops have constant
//! bounds and unroll. They avoid iterators and bounds checks, which would multiply build times.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{MaybeUninit, transmute_copy};

use fearless_simd::{Select, Simd, SimdBase, SimdMask};

use super::isa::Target;
use super::{Lanes, math};
use crate::element::{Element, Float, FloatLane, Lane, Number};
use crate::ssa::Primitive;
use crate::value::{Domain, Function, Value, cast_lane, sealed::Sealed};

#[derive(Clone, Copy, Debug)]
pub struct Wide<I, const N: usize>(PhantomData<I>);

/// The register that starts at lane `start`.
///
/// # Safety
/// `start + V::LEN <= N`.
#[inline(always)]
unsafe fn get<S: Simd, V: SimdBase<S>, const N: usize>(token: S, lanes: &[V::Element; N], start: usize) -> V {
    // SAFETY: `V::Array` is `V::LEN` lanes, which the caller says are there.
    V::load_array_ref(token, unsafe { &*(&raw const *lanes).cast::<V::Element>().add(start).cast() })
}

/// Writes the register that starts at lane `start`.
///
/// # Safety
/// `start + V::LEN <= N`.
#[inline(always)]
unsafe fn put<S: Simd, V: SimdBase<S>, const N: usize>(
    lanes: &mut MaybeUninit<[V::Element; N]>,
    start: usize,
    vector: V,
) {
    // SAFETY: as in `get`.
    unsafe { *(&raw mut *lanes).cast::<V::Element>().add(start).cast() = *vector };
}

/// An array of `N` lanes from each register (or, with a step of 1, each lane) of it in turn.
/// `N` and every register's length are powers of two, so the steps fill the array exactly.
macro_rules! by_registers {
    ($vector:ty, |$start:ident| $register:expr) => {{
        let mut result = MaybeUninit::uninit();
        let mut $start = 0;
        while $start < N {
            // SAFETY: the callers check that a register is no longer than `N`, so it divides `N`.
            unsafe { put::<_, $vector, N>(&mut result, $start, $register) };
            $start += <$vector>::LEN;
        }
        // SAFETY: the loop wrote every lane.
        unsafe { result.assume_init() }
    }};
}

/// An array of `N` lanes from each lane in turn.
macro_rules! by_lanes {
    ($type:ty, |$index:ident| $lane:expr) => {{
        let mut result = [<$type as bytemuck::Zeroable>::zeroed(); N];
        let mut $index = 0;
        while $index < N {
            result[$index] = $lane;
            $index += 1;
        }
        result
    }};
}

type Vector<I, L> = <L as Lane>::Vector<<I as Target>::Token>;

impl<I: Target, const N: usize> Sealed for Wide<I, N> {}

impl<I: Target, const N: usize> Domain for Wide<I, N> {
    type Repr<L: Copy + Send + Sync> = [L; N];
    type Token = I::Token;

    #[inline(always)]
    fn token() -> I::Token {
        I::token()
    }

    #[inline(always)]
    fn splat<E: Element>(lane: E::Lane) -> Value<Self, E> {
        if const { N < Vector::<I, E::Lane>::LEN } {
            return Value([lane; N]);
        }
        let register = Vector::<I, E::Lane>::splat(I::token(), lane);
        Value(by_registers!(Vector<I, E::Lane>, |start| register))
    }

    #[inline(always)]
    fn map<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>, const A: usize>(
        token: S,
        _: Primitive,
        operands: [Value<Self, E>; A],
        scalar: impl Fn([E::Lane; A]) -> E::Lane,
        vector: impl Fn([V; A]) -> V,
    ) -> Value<Self, E> {
        if const { N < V::LEN } {
            return Value(by_lanes!(E::Lane, |index| scalar(operands.map(|operand| operand.0[index]))));
        }
        Value(by_registers!(V, |start| {
            let mut registers = [get::<_, V, N>(token, &operands[0].0, start); A];
            if const { A > 1 } {
                registers[1] = get(token, &operands[1].0, start);
            }
            if const { A > 2 } {
                registers[2] = get(token, &operands[2].0, start);
            }
            vector(registers)
        }))
    }

    #[inline(always)]
    fn compare<E: Element, S: Simd, V: SimdBase<S, Element = E::Lane>>(
        token: S,
        _: Primitive,
        [a, b]: [Value<Self, E>; 2],
        scalar: impl Fn([E::Lane; 2]) -> bool,
        vector: impl Fn([V; 2]) -> V::Mask,
    ) -> Value<Self, bool> {
        if const { N < V::LEN } {
            return Value(by_lanes!(i32, |index| scalar([a.0[index], b.0[index]]).to_lane()));
        }
        let mask = by_registers!(<V::Mask as SimdMask<S>>::Ints, |start| {
            vector([get(token, &a.0, start), get(token, &b.0, start)]).to_vector()
        });
        Value::<Self, <E::Lane as Lane>::Signed>(mask).cast::<i32>().relabel()
    }

    #[inline(always)]
    fn select<E: Element>(
        condition: Value<Self, bool>,
        yes: Value<Self, E>,
        no: Value<Self, E>,
    ) -> Value<Self, E> {
        if const { N < Vector::<I, E::Lane>::LEN } {
            return Value(by_lanes!(E::Lane, |index| if condition.0[index] != 0 {
                yes.0[index]
            } else {
                no.0[index]
            }));
        }
        let mask = condition.relabel::<i32>().cast::<<E::Lane as Lane>::Signed>();
        Value(by_registers!(Vector<I, E::Lane>, |start| {
            <Vector<I, E::Lane> as SimdBase<_>>::Mask::from_vector(get(I::token(), &mask.0, start))
                .select(get::<_, Vector<I, E::Lane>, N>(I::token(), &yes.0, start), get(I::token(), &no.0, start))
        }))
    }

    #[inline(always)]
    fn cast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U> {
        use crate::DType::{F32, I32};
        if const {
            let (from, to) = (E::DTYPE.compute(), U::DTYPE.compute());
            from as u8 == to as u8 || from.is_integer() && to.is_integer() && from.size() == to.size()
        } {
            Self::bitcast(x)
        } else if const { matches!((E::DTYPE, U::DTYPE.compute()), (I32, F32)) } {
            use fearless_simd::SimdCvtFloat;
            let x = Self::bitcast::<E, i32>(x);
            Self::bitcast(Value::<Self, f32>(by_registers!(Vector<I, f32>, |start| {
                SimdCvtFloat::float_from(get::<_, Vector<I, i32>, N>(I::token(), &x.0, start))
            })))
        } else if const { matches!((E::DTYPE.compute(), U::DTYPE), (F32, I32)) } {
            use fearless_simd::SimdCvtTruncate;
            let x = Self::bitcast::<E, f32>(x);
            Self::bitcast(Value::<Self, i32>(by_registers!(Vector<I, i32>, |start| {
                SimdCvtTruncate::truncate_from_precise(get::<_, Vector<I, f32>, N>(I::token(), &x.0, start))
            })))
        } else {
            Value(by_lanes!(U::Lane, |index| cast_lane::<E, U>(x.0[index])))
        }
    }

    #[inline(always)]
    fn apply<F: Function, E: Float>(x: Value<Self, E>) -> Value<Self, E> {
        E::Lane::apply::<F, Self>(x.relabel()).relabel()
    }

    #[inline(always)]
    fn pow<E: Number>(base: Value<Self, E>, exponent: Value<Self, E>) -> Value<Self, E> {
        E::Lane::power_lanes::<Self>(base.relabel(), exponent.relabel()).relabel()
    }

    #[inline(always)]
    fn powi<E: Float>(base: Value<Self, E>, exponent: Value<Self, i32>) -> Value<Self, E> {
        math::powi(base, exponent)
    }
}

impl<I: Target, const N: usize> Lanes for Wide<I, N> {
    const LEN: usize = N;
    const FMA: bool = I::FMA;

    type Target = I;

    #[inline(always)]
    fn vectorize<R>(work: impl FnOnce() -> R) -> R {
        I::token().vectorize(work)
    }

    #[inline(always)]
    fn as_slice<L: Lane>(lanes: &[L; N]) -> &[L] {
        lanes
    }

    #[inline(always)]
    fn as_mut_slice<L: Lane>(lanes: &mut [L; N]) -> &mut [L] {
        lanes
    }

    #[inline(always)]
    fn from_fn<L: Lane>(mut lane: impl FnMut(usize) -> L) -> [L; N] {
        by_lanes!(L, |index| lane(index))
    }

    #[inline(always)]
    fn bitcast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U> {
        assert!(const { size_of::<E::Lane>() == size_of::<U::Lane>() });
        // SAFETY: the sizes are equal, and any bits are a lane.
        Value(unsafe { transmute_copy(&x.0) })
    }

    #[inline(always)]
    fn any(mask: Value<Self, bool>) -> bool {
        type Mask<I> = <<I as Target>::Token as Simd>::mask32s;
        let (mut found, mut start) = (Mask::<I>::splat(I::token(), false), 0);
        while start < N {
            // SAFETY: `N` is a whole number of registers of `i32`.
            found |= Mask::<I>::from_vector(unsafe { get(I::token(), &mask.0, start) });
            start += Mask::<I>::LEN;
        }
        found.any_true()
    }

    #[inline(always)]
    fn deinterleave<L: Lane>(a: [L; N], b: [L; N]) -> [[L; N]; 2] {
        let both = [a, b];
        if const { N < Vector::<I, L>::LEN } {
            let both = both.as_flattened();
            return [by_lanes!(L, |index| both[2 * index]), by_lanes!(L, |index| both[2 * index + 1])];
        }
        let length = Vector::<I, L>::LEN;
        macro_rules! unzip {
            ($method:ident) => {
                by_registers!(Vector<I, L>, |start| {
                    let (first, second) = (2 * start, 2 * start + length);
                    get::<_, Vector<I, L>, N>(I::token(), &both[first / N], first % N)
                        .$method(get::<_, Vector<I, L>, N>(I::token(), &both[second / N], second % N))
                })
            };
        }
        [unzip!(unzip_low), unzip!(unzip_high)]
    }

    #[inline(always)]
    fn interleave<L: Lane>(a: [L; N], b: [L; N]) -> [[L; N]; 2] {
        let length = Vector::<I, L>::LEN;
        macro_rules! zip {
            ($offset:expr) => {
                if const { N < Vector::<I, L>::LEN } {
                    by_lanes!(L, |index| [a, b][index % 2][($offset + index) / 2])
                } else {
                    by_registers!(Vector<I, L>, |start| {
                        let register = ($offset + start) / length;
                        let a = get::<_, Vector<I, L>, N>(I::token(), &a, register / 2 * length);
                        let b = get::<_, Vector<I, L>, N>(I::token(), &b, register / 2 * length);
                        if register % 2 == 0 { a.zip_low(b) } else { a.zip_high(b) }
                    })
                }
            };
        }
        [zip!(0), zip!(N)]
    }

    #[inline(always)]
    fn exchange<L: Lane>(lanes: [L; N], distance: usize) -> [L; N] {
        if const { N < Vector::<I, L>::LEN } {
            return by_lanes!(L, |index| lanes[(index ^ distance) % N]);
        }
        let length = Vector::<I, L>::LEN;
        by_registers!(Vector<I, L>, |start| {
            let register = get::<_, Vector<I, L>, N>(I::token(), &lanes, (start ^ distance) % N / length * length);
            // As the value repeats, a rotation does the same, and one within 128 bits is the fastest.
            macro_rules! rotated {
                ($($shift:literal)*) => {
                    match distance {
                        $($shift if const { $shift * size_of::<L>() < 16 } => register.slide_within_blocks::<$shift>(register),
                        $shift if const { $shift < Vector::<I, L>::LEN } => register.slide::<$shift>(register),)*
                        _ => register,
                    }
                };
            }
            rotated!(1 2 4 8 16 32)
        })
    }

    #[inline(always)]
    unsafe fn read<L: Lane>(source: *const L, count: usize) -> [L; N] {
        if count >= N {
            if const { N < Vector::<I, L>::LEN } {
                // SAFETY: the caller's promise.
                return unsafe { *source.cast() };
            }
            by_registers!(Vector<I, L>, |start| get(I::token(), &*source.cast::<[L; N]>(), start))
        } else {
            // SAFETY: the caller's promise.
            unsafe { I::load_tail(source, count) }
        }
    }

    #[inline(always)]
    unsafe fn write<L: Lane>(lanes: [L; N], target: *mut L, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if count >= N {
                *target.cast() = Self::read(lanes.as_ptr(), N);
            } else {
                I::store_tail(Self::read(lanes.as_ptr(), N), target, count);
            }
        }
    }
}
