//! Two rows of one length as one row. Written out whole, it needs no copy.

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
    fn at(self, At { start, .. }: At) -> Value<D, E> {
        let half = self.0.length().shortest;
        let first = if start < half { self.0.at(At::new(start)) } else { Value::splat(E::default()) };
        if start + D::LEN <= half {
            return first;
        }
        let second = self.1.at(At::new(start.saturating_sub(half)));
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
    fn walk(self, _: usize, visit: impl Fn(At, Value<D, E>)) {
        let half = self.0.length().shortest;
        if half < D::LEN {
            // What the first row writes past its end, the second writes over.
            visit(At::new(0), self.0.at(At::new(0)));
            return visit(At::new(half), self.1.at(At::new(0)));
        }
        each_whole::<D>(
            half,
            #[inline(always)]
            |at| {
                let (first, second) = (self.0.at(at), self.1.at(at));
                visit(at, first);
                visit(At { start: half + at.start, ..at }, second);
            },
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
    fn at(self, At { start, .. }: At) -> Value<D, E> {
        let (even, odd) = (self.0.at(At::new(start.div_ceil(2))), self.1.at(At::new(start / 2)));
        if start % 2 == 0 { even.interleave(odd).0 } else { odd.interleave(even).0 }
    }

    #[inline(always)]
    fn walk(self, _: usize, visit: impl Fn(At, Value<D, E>)) {
        let half = self.0.length().shortest;
        let step = {
            #[inline(always)]
            |at: At| {
                let (low, high) = self.0.at(at).interleave(self.1.at(at));
                visit(At { start: 2 * at.start, ..at }, low);
                visit(At { start: 2 * at.start + D::LEN, ..at }, high);
            }
        };
        if half < D::LEN { step(At::new(0)) } else { each_whole::<D>(half, step) }
    }
}

/// Covers at least `D::LEN` elements with whole values, of which the last may overlap the one before.
///
/// Computing an element twice is harmless, since a joined row is never written over what it reads.
#[inline(always)]
fn each_whole<D: Lanes>(len: usize, visit: impl Fn(At)) {
    let mut start = 0;
    while start < len {
        visit(At { start: start.min(len - D::LEN), is_whole: true });
        start += D::LEN;
    }
}
