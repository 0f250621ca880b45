//! A dry run of a rowwise body, which touches no element and finds what the kernel will need.

use std::cell::Cell;

use super::padded;
use crate::body::{Context, Length, RowContext, RowOf, Rowwise, common, lazy};
use crate::error::error;
use crate::limits::MAX_OUTPUTS;
use crate::{Element, Number, Plain, Result, Value};

/// Takes the length of each input's row.
pub(crate) type Measure = fn(&[usize]) -> Result<Measurement>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Measurement {
    /// The length of each output's row.
    pub outputs: [usize; MAX_OUTPUTS],
    /// The bytes of scratch for one row.
    pub scratch: usize,
    /// Whether an output element may depend on an input element at a later or earlier position.
    pub shifts: bool,
}

#[derive(Clone, Copy)]
enum Fault {
    Unequal(Length),
    Odd(usize),
}

pub(crate) fn measure<K: Rowwise<T>, T: Element>(lengths: &[usize]) -> Result<Measurement> {
    let found = Measurement { outputs: [1; MAX_OUTPUTS], scratch: 0, shifts: false };
    let dry = DryRun { lengths, found: Cell::new(found), fault: Cell::new(None) };
    K::run(&dry);
    dry.finish()
}

struct DryRun<'a> {
    lengths: &'a [usize],
    found: Cell<Measurement>,
    fault: Cell<Option<Fault>>,
}

#[inline]
fn blank<E: Element>() -> Value<Plain, E> {
    Value::splat(E::default())
}

#[inline]
fn blank_row<E: Element>(len: usize) -> impl RowOf<Plain, E> {
    lazy(Length::of(len), |_| blank())
}

impl DryRun<'_> {
    #[inline]
    fn finish(self) -> Result<Measurement> {
        match self.fault.get() {
            None => Ok(self.found.get()),
            Some(Fault::Unequal(Length { shortest, longest })) => Err(error!(
                Shape,
                "rows of {shortest} and {longest} elements meet in one formula; make the last axes agree"
            )),
            Some(Fault::Odd(len)) => Err(error!(
                Shape,
                "a row of {len} elements cannot be split in two; the last axis must be even"
            )),
        }
    }

    #[inline]
    fn report(&self, fault: Fault) {
        self.fault.set(self.fault.get().or(Some(fault)));
    }

    #[inline]
    fn update(&self, change: impl FnOnce(&mut Measurement)) {
        let mut found = self.found.get();
        change(&mut found);
        self.found.set(found);
    }

    #[inline]
    fn agreed(&self, length: Length) -> usize {
        if length.shortest != length.longest {
            self.report(Fault::Unequal(length));
        }
        length.shortest
    }

    #[inline]
    fn half(&self, length: Length) -> usize {
        let len = self.agreed(length);
        if len % 2 == 1 {
            self.report(Fault::Odd(len));
        }
        self.update(|found| found.shifts = true);
        len / 2
    }

    /// One dry run serves every dtype, so it reserves for the widest.
    #[inline]
    fn reserve(&self, len: usize) -> usize {
        self.update(|found| found.scratch = found.scratch.saturating_add(padded(len).saturating_mul(8)));
        len
    }

    #[inline]
    fn joined(&self, lengths: [Length; 2]) -> usize {
        self.agreed(common(lengths)).saturating_mul(2).min(isize::MAX as usize)
    }
}

impl Context for &DryRun<'_> {
    type Domain = Plain;

    #[inline]
    fn attribute<E: Element>(self, _: usize) -> Value<Plain, E> {
        blank()
    }
}

macro_rules! folds {
    ($($name:ident)*) => {$(
        #[inline]
        fn $name<E: Number>(self, row: impl RowOf<Plain, E>) -> Value<Plain, E> {
            self.agreed(row.length());
            blank()
        }
    )*};
}

impl RowContext for &DryRun<'_> {
    fn row<E: Element>(self, input: usize) -> impl RowOf<Plain, E> {
        blank_row(self.lengths[input])
    }

    fn value<E: Element>(self, _: usize) -> Value<Plain, E> {
        blank()
    }

    fn output<E: Element>(self, output: usize, row: impl RowOf<Plain, E>) {
        let len = self.agreed(row.length());
        self.update(|found| found.outputs[output] = len);
    }

    fn per_row<E: Element>(self, _: usize, _: Value<Plain, E>) {}

    folds!(sum max min);

    fn len<E: Element>(self, row: impl RowOf<Plain, E>) -> Value<Plain, i64> {
        self.agreed(row.length());
        blank()
    }

    fn position<E: Element>(self, row: impl RowOf<Plain, E>) -> impl RowOf<Plain, i64> {
        blank_row(self.agreed(row.length()))
    }

    fn keep<E: Element>(self, row: impl RowOf<Plain, E>) -> impl RowOf<Plain, E> {
        blank_row(self.reserve(self.agreed(row.length())))
    }

    fn halves<E: Element>(self, row: impl RowOf<Plain, E>) -> (impl RowOf<Plain, E>, impl RowOf<Plain, E>) {
        let half = blank_row(self.half(row.length()));
        (half, half)
    }

    fn pairs<E: Element>(self, row: impl RowOf<Plain, E>) -> (impl RowOf<Plain, E>, impl RowOf<Plain, E>) {
        self.halves(row)
    }

    fn join_halves<E: Element>(
        self,
        first: impl RowOf<Plain, E>,
        second: impl RowOf<Plain, E>,
    ) -> impl RowOf<Plain, E> {
        blank_row(self.joined([first.length(), second.length()]))
    }

    fn join_pairs<E: Element>(
        self,
        even: impl RowOf<Plain, E>,
        odd: impl RowOf<Plain, E>,
    ) -> impl RowOf<Plain, E> {
        self.join_halves(even, odd)
    }
}
