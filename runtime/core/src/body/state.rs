use crate::{Domain, Element, Value};

/// What a reduction carries: a value, or a tuple of up to four.
#[diagnostic::on_unimplemented(
    message = "a reduction cannot carry `{Self}`",
    note = "the state is one value or a tuple of two to four"
)]
pub trait State<D: Domain>: Copy {
    /// Builds a state from each pair of values of `self` and `other`.
    fn zip(self, other: Self, visitor: &mut impl Visitor<D>) -> Self;
}

/// A function of two values that works for any dtype.
pub trait Visitor<D: Domain> {
    /// Visits the values at `index` in two states.
    fn visit<E: Element>(&mut self, index: usize, a: Value<D, E>, b: Value<D, E>) -> Value<D, E>;
}

impl<D: Domain, E: Element> State<D> for Value<D, E> {
    #[inline(always)]
    fn zip(self, other: Self, visitor: &mut impl Visitor<D>) -> Self {
        visitor.visit(0, self, other)
    }
}

macro_rules! tuples {
    ($(($($element:ident $index:tt),*))*) => {$(
        impl<D: Domain, $($element: Element),*> State<D> for ($(Value<D, $element>,)*) {
            #[inline(always)]
            fn zip(self, other: Self, visitor: &mut impl Visitor<D>) -> Self {
                ($(visitor.visit($index, self.$index, other.$index),)*)
            }
        }
    )*};
}

tuples! { (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, E 3) }
const _: () = assert!(crate::limits::MAX_STATE == 4);
