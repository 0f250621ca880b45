use crate::{DType, Domain, Element, Scalar, Value};

/// The value of an attribute in one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribute<'a> {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A dtype.
    DType(DType),
    /// A list of integers.
    Ints(&'a [i64]),
    /// A list of floats.
    Floats(&'a [f64]),
    /// A string.
    Text(&'a str),
}

/// Prints the value as it is written in Rust.
impl std::fmt::Display for Attribute<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::DType(dtype) => write!(f, "{dtype}"),
            Self::Ints(list) => write!(f, "{list:?}"),
            Self::Floats(list) => write!(f, "{list:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// A type that an attribute can have.
pub trait FromAttribute<'a>: Sized {
    /// The value, if the attribute is of this sort.
    fn from_attribute(attribute: Attribute<'a>) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ident as $element:ident,)*) => {$(
        impl From<$type> for Attribute<'_> {
            #[inline]
            fn from(value: $type) -> Self {
                Self::Scalar((value as $element).to_scalar())
            }
        }

        impl FromAttribute<'_> for $type {
            #[inline]
            fn from_attribute(attribute: Attribute<'_>) -> Option<Self> {
                let Attribute::Scalar(scalar) = attribute else { return None };
                Some($element::from_scalar(scalar) as Self)
            }
        }
    )*};
}

scalars! {
    bool as bool, f32 as f32, f64 as f64,
    i8 as i8, i16 as i16, i32 as i32, i64 as i64, isize as i64,
    u8 as u8, u16 as u16, u32 as u32, u64 as u64, usize as u64,
}

macro_rules! others {
    ($($variant:ident $type:ty,)*) => {$(
        impl<'a> From<$type> for Attribute<'a> {
            #[inline]
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }

        impl<'a> FromAttribute<'a> for $type {
            #[inline]
            fn from_attribute(attribute: Attribute<'a>) -> Option<Self> {
                let Attribute::$variant(value) = attribute else { return None };
                Some(value)
            }
        }
    )*};
}

others! { DType DType, Ints &'a [i64], Floats &'a [f64], Text &'a str, }

/// A numeric attribute in every lane.
#[inline(always)]
pub(crate) fn attribute_value<D: Domain, E: Element>(
    attributes: &[Attribute<'_>],
    index: usize,
) -> Value<D, E> {
    #[inline]
    fn number<E: Element>(attributes: &[Attribute<'_>], index: usize) -> E {
        match attributes[index] {
            Attribute::Scalar(scalar) => E::from_scalar(scalar),
            _ => unreachable!("a body's attributes are numbers"),
        }
    }
    D::splat(number::<E::Compute>(attributes, index).to_lane())
}
