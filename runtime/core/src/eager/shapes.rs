//! What a general op's shape function takes and gives.

use smallvec::SmallVec;

use super::Argument;
use crate::op::{Attribute, FromAttribute};
use crate::tensor::layout::Dims;

/// The shape of each output.
#[derive(Debug)]
pub struct Shapes(pub(super) SmallVec<[Dims; 1]>);

/// One shape: an array, a slice or a vector of extents, or [`Dims`].
pub trait IntoShape {
    #[doc(hidden)]
    fn into_shape(self) -> Dims;
}

/// What a shape function gives: a shape, a tuple with one for each output, or `()` for no output.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "give a `Vec<usize>`, an array or a `Dims`; for several outputs, a tuple of them"
)]
pub trait IntoShapes {
    #[doc(hidden)]
    fn into_shapes(self) -> Shapes;
}

macro_rules! single {
    ($([$($generics:tt)*] $type:ty: |$shape:ident| $dims:expr,)*) => {$(
        impl<$($generics)*> IntoShape for $type {
            #[inline]
            fn into_shape(self) -> Dims {
                let $shape = self;
                $dims
            }
        }

        impl<$($generics)*> IntoShapes for $type {
            #[inline]
            fn into_shapes(self) -> Shapes {
                Shapes(SmallVec::from_buf([self.into_shape()]))
            }
        }
    )*};
}

single! {
    [] Dims: |shape| shape,
    [] Vec<usize>: |shape| Dims::from_vec(shape),
    [] &[usize]: |shape| Dims::from_slice(shape),
    [const N: usize] [usize; N]: |shape| Dims::from_slice(&shape),
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => { tuples!(@one $first $($rest)*); tuples!($($rest)*); };
    (@one $($shape:ident)*) => {
        impl<$($shape: IntoShape),*> IntoShapes for ($($shape,)*) {
            #[allow(non_snake_case)]
            fn into_shapes(self) -> Shapes {
                let ($($shape,)*) = self;
                Shapes([$($shape.into_shape()),*].into_iter().collect::<SmallVec<[Dims; 1]>>())
            }
        }
    };
}

tuples!(A B C D E F G H);
const _: () = assert!(crate::limits::MAX_OUTPUTS == 8);

/// The shapes and attributes of one call. As with [`Call`](crate::cpu::Call), only generated code reads it.
#[derive(Debug)]
pub struct ShapeCall<'a> {
    pub(super) arguments: &'a [Argument<'a>],
    pub(super) attributes: &'a [Attribute<'a>],
}

impl<'a> ShapeCall<'a> {
    /// The shape of an input.
    #[inline]
    pub fn input(&self, index: usize) -> &'a [usize] {
        self.optional(index).expect("the signature has this input")
    }

    /// The shape of an optional input.
    #[inline]
    pub fn optional(&self, index: usize) -> Option<&'a [usize]> {
        self.arguments[index].tensors().next().map(|tensor| tensor.shape())
    }

    /// The shapes of a variadic input.
    pub fn variadic(&self, index: usize) -> Vec<&'a [usize]> {
        self.arguments[index].tensors().map(|tensor| tensor.shape()).collect()
    }

    /// An attribute.
    #[inline]
    pub fn attribute<A: FromAttribute<'a>>(&self, index: usize) -> A {
        A::from_attribute(self.attributes[index]).expect("the signature has this attribute")
    }
}
