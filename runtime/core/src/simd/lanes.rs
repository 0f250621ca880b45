//! What a value of SIMD lanes can do beyond arithmetic: memory, shuffles and folds.
#![expect(unsafe_code)]

use super::halves;
use super::isa::Target;
use crate::DType;
use crate::element::{Element, Lane, Number};
use crate::value::{Domain, Value, int};

/// A domain of SIMD lanes, such as [`Isa::X1`](super::Isa::X1).
pub trait Lanes: Domain {
    /// How many lanes a value has, whatever its dtype. A power of two.
    const LEN: usize;
    /// Whether `mul_add` rounds once.
    const FMA: bool;

    #[doc(hidden)]
    type Target: Target<Token = Self::Token>;

    /// Runs `work` with this domain's instructions enabled.
    ///
    /// Mark the closure, and all that it calls, `#[inline(always)]`. Code that is not inlined is
    /// still right, but many times slower.
    fn vectorize<R>(work: impl FnOnce() -> R) -> R;

    #[doc(hidden)]
    fn as_slice<L: Lane>(lanes: &Self::Repr<L>) -> &[L];
    #[doc(hidden)]
    fn as_mut_slice<L: Lane>(lanes: &mut Self::Repr<L>) -> &mut [L];
    #[doc(hidden)]
    fn from_fn<L: Lane>(lane: impl FnMut(usize) -> L) -> Self::Repr<L>;
    #[doc(hidden)]
    fn bitcast<E: Element, U: Element>(x: Value<Self, E>) -> Value<Self, U>;
    #[doc(hidden)]
    fn any(mask: Value<Self, bool>) -> bool;
    #[doc(hidden)]
    fn deinterleave<L: Lane>(a: Self::Repr<L>, b: Self::Repr<L>) -> [Self::Repr<L>; 2];
    #[doc(hidden)]
    fn interleave<L: Lane>(a: Self::Repr<L>, b: Self::Repr<L>) -> [Self::Repr<L>; 2];

    /// Exchanges neighbouring runs of `distance` lanes, in a value that repeats every two of them.
    #[doc(hidden)]
    fn exchange<L: Lane>(lanes: Self::Repr<L>, distance: usize) -> Self::Repr<L>;

    /// Reads up to `count` lanes, and zeroes the rest.
    ///
    /// # Safety
    /// `source` is aligned, and readable for `count.min(LEN)` lanes.
    #[doc(hidden)]
    unsafe fn read<L: Lane>(source: *const L, count: usize) -> Self::Repr<L>;

    /// Writes up to `count` lanes.
    ///
    /// # Safety
    /// `target` is aligned, and writable for `count.min(LEN)` lanes.
    #[doc(hidden)]
    unsafe fn write<L: Lane>(lanes: Self::Repr<L>, target: *mut L, count: usize);
}

/// Loads up to `count` elements of `E`'s compute type.
///
/// # Safety
/// `source` is aligned, and readable for `count.min(D::LEN)` such elements.
#[inline(always)]
pub(crate) unsafe fn load<D: Lanes, E: Element>(source: *const E::Compute, count: usize) -> Value<D, E> {
    if const { matches!(E::DTYPE, DType::Bool) } {
        // SAFETY: the caller's promise; a `bool` is a byte.
        let bytes = Value::<D, u8>(unsafe { D::read(source.cast::<u8>(), count) });
        D::bitcast(-bytes.cast::<i32>())
    } else {
        // SAFETY: the caller's promise; every other compute type is its own lane.
        Value(unsafe { D::read(source.cast::<E::Lane>(), count) })
    }
}

/// Stores up to `count` elements of `E`'s compute type.
///
/// # Safety
/// `target` is aligned, and writable for `count.min(D::LEN)` such elements.
#[inline(always)]
pub(crate) unsafe fn store<D: Lanes, E: Element>(value: Value<D, E>, target: *mut E::Compute, count: usize) {
    if const { matches!(E::DTYPE, DType::Bool) } {
        let bytes = (D::bitcast::<E, i32>(value) & int(1)).cast::<u8>();
        // SAFETY: the caller's promise; each byte is 0 or 1.
        unsafe { D::write(bytes.0, target.cast::<u8>(), count) }
    } else {
        // SAFETY: as in `load`.
        unsafe { D::write(value.0, target.cast::<E::Lane>(), count) }
    }
}

impl<D: Lanes, E: Element> Value<D, E> {
    /// Loads the start of `source`. Lanes past its end are zero.
    #[inline(always)]
    pub fn load(source: &[E]) -> Self {
        if const { size_of::<E>() == size_of::<E::Compute>() } {
            // SAFETY: `E` is its own compute type, and the count is the slice's.
            unsafe { load(source.as_ptr().cast(), source.len()) }
        } else {
            let bits = Value::<D, u16>::load(bytemuck::cast_slice(source));
            D::bitcast(if const { matches!(E::DTYPE, DType::F16) } {
                halves::from_f16(bits)
            } else {
                halves::from_bf16(bits)
            })
        }
    }

    /// Stores to the start of `target`. Lanes past its end are dropped.
    #[inline(always)]
    pub fn store(self, target: &mut [E]) {
        if const { size_of::<E>() == size_of::<E::Compute>() } {
            // SAFETY: as in `load`.
            unsafe { store(self, target.as_mut_ptr().cast(), target.len()) }
        } else {
            let wide = D::bitcast(self);
            let bits = if const { matches!(E::DTYPE, DType::F16) } {
                halves::to_f16(wide)
            } else {
                halves::to_bf16(wide)
            };
            // SAFETY: a half is any two bytes, and the count is the slice's.
            unsafe { D::write(bits.0, target.as_mut_ptr().cast::<u16>(), target.len()) }
        }
    }

    /// A value whose lane `i` is `lane(i)`.
    #[inline(always)]
    pub fn from_fn(mut lane: impl FnMut(usize) -> E) -> Self {
        Self(D::from_fn(
            #[inline(always)]
            |index| lane(index).to_lane(),
        ))
    }

    /// One lane.
    ///
    /// # Panics
    /// If `index` is not below [`Lanes::LEN`].
    #[inline(always)]
    pub fn lane(self, index: usize) -> E {
        E::from_lane(self.detached().lanes()[index])
    }

    /// The first lane, in every lane.
    #[inline(always)]
    pub(crate) fn splat_first(self) -> Self {
        D::splat(self.detached().lanes()[0])
    }

    /// A copy made register by register. Reading one lane of the original would have the optimiser
    /// hold it in pieces everywhere, even in the loop that computes it.
    #[inline(always)]
    fn detached(self) -> Self {
        // SAFETY: a value has `LEN` lanes.
        Self(unsafe { D::read(self.lanes().as_ptr(), D::LEN) })
    }

    /// The even and the odd lanes of `self` followed by `other`.
    #[inline(always)]
    pub fn deinterleave(self, other: Self) -> (Self, Self) {
        let [even, odd] = D::deinterleave::<E::Lane>(self.0, other.0);
        (Self(even), Self(odd))
    }

    /// Lanes from `self` and `other` in turn: the first half of them, and the second.
    #[inline(always)]
    pub fn interleave(self, other: Self) -> (Self, Self) {
        let [low, high] = D::interleave::<E::Lane>(self.0, other.0);
        (Self(low), Self(high))
    }

    /// Combines all lanes pairwise, and leaves the result in every lane. `combine` must be commutative.
    #[inline(always)]
    pub fn fold_lanes(mut self, combine: impl Fn(Self, Self) -> Self) -> Self {
        let mut distance = D::LEN / 2;
        while distance > 0 {
            self = combine(self, self.exchange(distance));
            distance /= 2;
        }
        self
    }

    /// See [`Lanes::exchange`].
    #[inline(always)]
    pub(crate) fn exchange(self, distance: usize) -> Self {
        Self(D::exchange::<E::Lane>(self.0, distance))
    }

    #[inline(always)]
    pub(crate) fn lanes(&self) -> &[E::Lane] {
        D::as_slice(&self.0)
    }
}

impl<D: Lanes, E: Number> Value<D, E> {
    /// The same bits as another type of the same width. The half types count as `f32`.
    #[inline(always)]
    pub fn bitcast<U: Number>(self) -> Value<D, U> {
        const { assert!(size_of::<E::Lane>() == size_of::<U::Lane>(), "`bitcast` needs types of one width") };
        D::bitcast(self)
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum_lanes(self) -> E {
        self.fold_lanes(
            #[inline(always)]
            |a, b| a + b,
        )
        .lane(0)
    }

    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub fn iota() -> Self {
        // Read from a table, since the optimiser builds a computed one lane by lane.
        const TABLE: [u8; 64] = {
            let (mut table, mut index) = ([0; 64], 0);
            while index < table.len() {
                table[index] = index as u8;
                index += 1;
            }
            table
        };
        Value::<D, u8>::load(&TABLE).cast()
    }
}

impl<D: Lanes> Value<D, bool> {
    /// Whether any lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        D::any(self)
    }

    /// True in the first `count` lanes.
    #[inline(always)]
    pub fn first(count: usize) -> Self {
        Value::<D, i32>::iota().less(Value::splat(count.min(D::LEN) as i32))
    }
}
