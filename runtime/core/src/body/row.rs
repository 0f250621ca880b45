//! Rows, as functions from a position to a value. Nothing is computed until a reduction or an
//! output walks one, so each of those is a single fused loop.

use super::{At, Context};
use crate::op::Op;
use crate::{Domain, Element, Number, Value};

/// The body of a rowwise op.
pub trait Rowwise<T: Element>: Op {
    /// Computes one row.
    fn run<C: RowContext>(cx: C);
}

/// The length of a row expression: the shortest and the longest of the rows in it.
///
/// A dry run of the body reports an error where the two differ.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    pub(crate) shortest: usize,
    pub(crate) longest: usize,
}

impl Length {
    #[inline(always)]
    pub(crate) fn of(length: usize) -> Self {
        Self { shortest: length, longest: length }
    }
}

/// The length of an expression over rows of these lengths.
#[inline(always)]
pub fn common<const N: usize>(lengths: [Length; N]) -> Length {
    let (mut all, mut index) = (lengths[0], 1);
    while index < N {
        all.shortest = all.shortest.min(lengths[index].shortest);
        all.longest = all.longest.max(lengths[index].longest);
        index += 1;
    }
    all
}

/// A row expression.
pub trait Lazy: Copy {
    /// What it holds at each position.
    type Item;

    /// Its length.
    fn length(self) -> Length;
    /// Computes it at a position.
    fn at(self, at: At) -> Self::Item;

    /// Visits values of `lanes` elements that cover the row, each with its position. They may overlap.
    #[inline(always)]
    fn walk(self, lanes: usize, visit: impl Fn(At, Self::Item)) {
        let (len, mut start) = (self.length().shortest, 0);
        while start < len {
            visit(At::new(start), self.at(At::new(start)));
            start += lanes;
        }
    }
}

#[derive(Clone, Copy)]
struct Expression<F>(Length, F);

impl<V, F: Fn(At) -> V + Copy> Lazy for Expression<F> {
    type Item = V;

    #[inline(always)]
    fn length(self) -> Length {
        self.0
    }

    #[inline(always)]
    fn at(self, at: At) -> V {
        (self.1)(at)
    }
}

/// A row whose element at each position is `element(at)`.
#[inline(always)]
pub fn lazy<V, F: Fn(At) -> V + Copy>(length: Length, element: F) -> impl Lazy<Item = V> {
    Expression(length, element)
}

/// A row of `E` in the domain `D`.
pub trait RowOf<D: Domain, E: Element>: Lazy<Item = Value<D, E>> {}

impl<D: Domain, E: Element, R: Lazy<Item = Value<D, E>>> RowOf<D, E> for R {}

/// The operands of a rowwise body, and what it can do with rows.
pub trait RowContext: Context {
    /// An input that is a row.
    fn row<E: Element>(self, input: usize) -> impl RowOf<Self::Domain, E>;
    /// An input that is one value per row.
    fn value<E: Element>(self, input: usize) -> Value<Self::Domain, E>;
    /// Writes an output that is a row.
    fn output<E: Element>(self, output: usize, row: impl RowOf<Self::Domain, E>);
    /// Writes an output that is one value per row.
    fn per_row<E: Element>(self, output: usize, value: Value<Self::Domain, E>);

    /// The sum of a row.
    fn sum<E: Number>(self, row: impl RowOf<Self::Domain, E>) -> Value<Self::Domain, E>;
    /// The maximum of a row: NaN if it has one, and the lowest value if it is empty.
    fn max<E: Number>(self, row: impl RowOf<Self::Domain, E>) -> Value<Self::Domain, E>;
    /// The minimum of a row: NaN if it has one, and the highest value if it is empty.
    fn min<E: Number>(self, row: impl RowOf<Self::Domain, E>) -> Value<Self::Domain, E>;
    /// The length of a row.
    fn len<E: Element>(self, row: impl RowOf<Self::Domain, E>) -> Value<Self::Domain, i64>;

    /// The mean of a row. Integers are summed in 64 bits, since the length may not fit their own type.
    #[inline(always)]
    fn mean<E: Number>(self, row: impl RowOf<Self::Domain, E>) -> Value<Self::Domain, E> {
        if const { size_of::<E::Lane>() == 8 || E::DTYPE.is_float() } {
            return self.sum(row) / self.len(row).cast();
        }
        let wide = lazy(
            row.length(),
            #[inline(always)]
            move |at| row.at(at).cast::<i64>(),
        );
        (self.sum(wide) / self.len(row)).cast()
    }

    /// 0, 1, 2 and so on, as long as `row`.
    fn position<E: Element>(self, row: impl RowOf<Self::Domain, E>) -> impl RowOf<Self::Domain, i64>;
    /// Computes a row once, for several loops to read.
    fn keep<E: Element>(self, row: impl RowOf<Self::Domain, E>) -> impl RowOf<Self::Domain, E>;
    /// The first and the second half of a row.
    fn halves<E: Element>(
        self,
        row: impl RowOf<Self::Domain, E>,
    ) -> (impl RowOf<Self::Domain, E>, impl RowOf<Self::Domain, E>);
    /// The elements at even and at odd positions.
    fn pairs<E: Element>(
        self,
        row: impl RowOf<Self::Domain, E>,
    ) -> (impl RowOf<Self::Domain, E>, impl RowOf<Self::Domain, E>);

    /// One row followed by another.
    fn join_halves<E: Element>(
        self,
        first: impl RowOf<Self::Domain, E>,
        second: impl RowOf<Self::Domain, E>,
    ) -> impl RowOf<Self::Domain, E>;

    /// Elements of two rows in turn.
    fn join_pairs<E: Element>(
        self,
        even: impl RowOf<Self::Domain, E>,
        odd: impl RowOf<Self::Domain, E>,
    ) -> impl RowOf<Self::Domain, E>;
}
