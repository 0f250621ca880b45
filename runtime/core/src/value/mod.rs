//! The values that an op's body computes with.
//!
//! Everything here is inlined always: a function that is not loses its caller's SIMD features.

/// A primitive on operands of one type: its name, its operands, its scalar and its vector form.
macro_rules! primitive {
    ($method:ident, $name:ident, $vectors:ty, [$($operand:ident = $value:expr),*], $scalar:expr, $vector:expr) => {
        D::$method(
            D::token(),
            $crate::ssa::Primitive::$name,
            [$($value),*],
            #[inline(always)]
            |[$($operand),*]: [E::Lane; _]| $scalar,
            #[inline(always)]
            |[$($operand),*]: [$vectors; _]| $vector,
        )
    };
}

mod arithmetic;
mod domain;
mod float;
mod logic;
mod plain;

use std::fmt;

pub(crate) use domain::sealed;
pub use domain::{Domain, Function};
pub use plain::Plain;

use crate::element::{Element, Float, Lane, Number, Scalar};

/// One register of `E` in the domain `D`.
type Vector<D, E> = <<E as Element>::Lane as Lane>::Vector<<D as Domain>::Token>;

/// An `E` in the domain `D`: one number, a group of SIMD lanes, or a node of a trace.
///
/// The half types are held as `f32`, and round when they are stored.
#[repr(transparent)]
pub struct Value<D: Domain, E: Element>(pub(crate) D::Repr<E::Lane>);

impl<D: Domain, E: Element> Value<D, E> {
    /// The same number in every lane.
    #[inline(always)]
    pub fn splat(value: E) -> Self {
        D::splat(value.to_lane())
    }

    /// Converts by the rules of [`Element::from_scalar`].
    #[inline(always)]
    pub fn cast<U: Element>(self) -> Value<D, U> {
        D::cast(self)
    }

    /// A number converted to `E`, without rounding to a half type.
    #[inline(always)]
    pub(crate) fn from_scalar(scalar: Scalar) -> Self {
        D::splat(E::Compute::from_scalar(scalar).to_lane())
    }

    /// The same lanes under another element type.
    #[inline(always)]
    pub(crate) fn relabel<U: Element<Lane = E::Lane>>(self) -> Value<D, U> {
        Value(self.0)
    }
}

impl<D: Domain> Value<D, bool> {
    /// `yes` where this is true, otherwise `no`.
    #[inline(always)]
    pub fn select<E: Element>(self, yes: Value<D, E>, no: Value<D, E>) -> Value<D, E> {
        D::select(self, yes, no)
    }
}

impl<D: Domain, E: Element> Clone for Value<D, E> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Domain, E: Element> Copy for Value<D, E> {}

impl<D: crate::simd::Lanes, E: Element> fmt::Debug for Value<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lanes()).finish()
    }
}

/// Converts one lane of `E` to a lane of `U`.
#[inline(always)]
pub(crate) fn cast_lane<E: Element, U: Element>(lane: E::Lane) -> U::Lane {
    E::Compute::from_lane(lane).cast::<U::Compute>().to_lane()
}

/// What `if` becomes in a body.
#[inline(always)]
pub fn select<D: Domain, E: Element>(
    condition: Value<D, bool>,
    yes: Value<D, E>,
    no: Value<D, E>,
) -> Value<D, E> {
    D::select(condition, yes, no)
}

/// What a float literal becomes in a body.
#[inline(always)]
pub fn float<D: Domain, E: Float>(literal: f64) -> Value<D, E> {
    Value::from_scalar(Scalar::Float(literal))
}

/// What an integer literal becomes in a body.
#[inline(always)]
pub fn int<D: Domain, E: Number>(literal: i128) -> Value<D, E> {
    Value::from_scalar(if literal < 0 { Scalar::Int(literal as i64) } else { Scalar::Uint(literal as u64) })
}

/// The type of a named constant.
#[diagnostic::on_unimplemented(
    message = "a body cannot use a constant of type `{Self}`",
    note = "use a number or a `bool`"
)]
pub trait Constant {
    /// The type that a body holds it in.
    type Element: Element;

    /// The same number.
    fn element(self) -> Self::Element;
}

macro_rules! constants {
    ($([$($generics:tt)*] $type:ty as $element:ty,)*) => {$(
        impl<$($generics)*> Constant for $type {
            type Element = $element;

            #[inline(always)]
            fn element(self) -> $element {
                self as $element
            }
        }
    )*};
}

constants! { [E: Element] E as E, [] usize as u64, [] isize as i64, }

/// What a named constant becomes in a body.
#[inline(always)]
pub fn constant<D: Domain, E: Element>(value: impl Constant<Element = E>) -> Value<D, E> {
    Value::splat(value.element())
}
