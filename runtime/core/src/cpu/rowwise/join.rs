//! Two rows of one length as one row. Written out whole, it needs no copy and computes nothing twice.

use std::hint::cold_path;

use crate::body::{At, Lazy, Length};
use crate::simd::Lanes;
use crate::{Element, Value};

/// One row followed by another.
#[derive(Clone, Copy)]
pub(super) struct Halves<A, B>(pub A, pub B);

impl<D: Lanes, E: Element, A, B> Lazy for Halves<A, B>
where
    A: Lazy<Item = Value<D, E>>,
    B: Lazy<Item = Value<D, E>>,
{
    type Item = Value<D, E>;

    #[inline(always)]
    fn length(self) -> Length {
        Length::of(2 * self.0.length().shortest)
    }

    #[inline(always)]
    fn at(self, At(start): At) -> Value<D, E> {
        let half = self.0.length().shortest;
        let first = if start < half { self.0.at(At(start)) } else { Value::splat(E::default()) };
        if start + D::LEN <= half {
            return first;
        }
        let second = self.1.at(At(start.saturating_sub(half)));
        if start >= half {
            return second;
        }
        cold_path();
        let (mut both, kept) = ([first.0; 2], half - start);
        // SAFETY: `both` is `2 * LEN` adjacent lanes, and `kept < LEN`.
        unsafe { D::write(second.0, both.as_mut_ptr().cast::<E::Lane>().add(kept), D::LEN) };
        Value(both[0])
    }

    #[inline(always)]
    fn walk(self, lanes: usize, visit: impl Fn(usize, Value<D, E>) + Copy) {
        let half = self.0.length().shortest;
        self.0.walk(lanes, visit);
        self.1.walk(
            lanes,
            #[inline(always)]
            move |start, value| visit(half + start, value),
        );
    }
}

/// Elements of two rows in turn.
#[derive(Clone, Copy)]
pub(super) struct Pairs<A, B>(pub A, pub B);

impl<D: Lanes, E: Element, A, B> Lazy for Pairs<A, B>
where
    A: Lazy<Item = Value<D, E>>,
    B: Lazy<Item = Value<D, E>>,
{
    type Item = Value<D, E>;

    #[inline(always)]
    fn length(self) -> Length {
        Length::of(2 * self.0.length().shortest)
    }

    #[inline(always)]
    fn at(self, At(start): At) -> Value<D, E> {
        let (even, odd) = (self.0.at(At(start.div_ceil(2))), self.1.at(At(start / 2)));
        if start % 2 == 0 { even.interleave(odd).0 } else { odd.interleave(even).0 }
    }

    #[inline(always)]
    fn walk(self, lanes: usize, visit: impl Fn(usize, Value<D, E>) + Copy) {
        let (half, mut start) = (self.0.length().shortest, 0);
        while start < half {
            let (low, high) = self.0.at(At(start)).interleave(self.1.at(At(start)));
            visit(2 * start, low);
            visit(2 * start + lanes, high);
            start += lanes;
        }
    }
}
