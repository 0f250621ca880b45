use opsmith_core::Tensor;

/// What a traced closure gives: a tensor, an array, a vector or a tuple of them, or `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of tensors",
    note = "give a `Tensor`, an array, a `Vec` or a tuple of tensors, or `()`"
)]
pub trait Values: Sized {
    #[doc(hidden)]
    fn into_tensors(self) -> Vec<Tensor>;

    /// There are as many as a value of this type gave.
    #[doc(hidden)]
    fn from_tensors(tensors: Vec<Tensor>) -> Self;
}

impl Values for Vec<Tensor> {
    fn into_tensors(self) -> Self {
        self
    }

    fn from_tensors(tensors: Self) -> Self {
        tensors
    }
}

impl<const N: usize> Values for [Tensor; N] {
    fn into_tensors(self) -> Vec<Tensor> {
        self.into()
    }

    fn from_tensors(tensors: Vec<Tensor>) -> Self {
        tensors.try_into().expect("the count comes from a value of this type")
    }
}

macro_rules! fixed {
    ($($type:ty: $whole:tt [$($part:ident)*],)*) => {$(
        impl Values for $type {
            fn into_tensors(self) -> Vec<Tensor> {
                let $whole = self;
                vec![$($part),*]
            }

            #[allow(clippy::unused_unit, reason = "one of the tuples is empty")]
            fn from_tensors(tensors: Vec<Tensor>) -> Self {
                let [$($part),*] = Values::from_tensors(tensors);
                $whole
            }
        }
    )*};
}

fixed! {
    (): () [],
    Tensor: a [a],
    (Tensor, Tensor): (a, b) [a b],
    (Tensor, Tensor, Tensor): (a, b, c) [a b c],
    (Tensor, Tensor, Tensor, Tensor): (a, b, c, d) [a b c d],
}
