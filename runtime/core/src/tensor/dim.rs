//! Extents that may be symbolic, so that one piece of code runs eagerly and traces for all shapes.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Add, Div, Mul, Sub};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Tensor;
use super::layout::{Dims, resolve_axis};
use crate::error::error;
use crate::staging::ViewOp;
use crate::staging::recorder::{self, on_host};
use crate::{DType, Result, ops};

/// An extent. In eager code it is a number. In a trace it may stand for one that each call chooses.
///
/// It has `+`, `-`, `*` and `/`, also with a `usize`. A result that is negative, too large or
/// divided by 0 is an error where it is used. Symbolic ones have the arithmetic of `i64` instead, in
/// which a division by 0 gives 0: only a negative extent that reaches a view is an error.
///
/// It has no `==`, which could not answer for a symbolic one. Compare [`known`](Self::known) numbers, or
/// the tensors of [`to_tensor`](Self::to_tensor).
#[derive(Clone, Copy)]
pub struct Dim(Repr);

#[derive(Clone, Copy)]
enum Repr {
    Known(usize),
    /// The serial number of a tensor in [`SYMBOLIC`].
    Symbolic(u64),
    Invalid,
}

thread_local! {
    /// The traced `i64` behind each symbolic `Dim` of this thread's trace, by rising serial number.
    static SYMBOLIC: RefCell<Vec<(u64, Tensor)>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn forget_symbolic_dims() {
    SYMBOLIC.take();
}

impl Dim {
    /// The extent that a tensor of one integer holds. In a trace, this is how a shape depends on data.
    pub fn of(value: &Tensor) -> Result<Self> {
        if !value.dtype().is_integer() {
            return Err(error!(
                DType,
                "an extent is an integer, not {}; convert it with `cast`",
                value.dtype()
            ));
        }
        if value.is_traced() {
            return on_host(|| value.reshape([])?.cast(DType::I64)).map(Self::symbolic);
        }
        let extent: i64 = crate::staging::unrecorded(|| value.cast(DType::I64)?.item())?;
        let negative = |_| error!(Shape, "an extent cannot be {extent}; it must be 0 or more");
        usize::try_from(extent).map(Self::from).map_err(negative)
    }

    fn symbolic(value: Tensor) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = SERIAL.fetch_add(1, Relaxed);
        SYMBOLIC.with_borrow_mut(|all| all.push((serial, value)));
        Self(Repr::Symbolic(serial))
    }

    /// The number, if it is the same in every call.
    pub fn known(self) -> Option<usize> {
        if let Repr::Known(extent) = self.0 { Some(extent) } else { None }
    }

    /// The extent as an `i64` tensor of rank 0, for arithmetic with other tensors.
    pub fn to_tensor(self) -> Result<Tensor> {
        let found = match self.0 {
            Repr::Known(extent) => i64::try_from(extent).ok().map(Tensor::scalar),
            Repr::Invalid => None,
            Repr::Symbolic(serial) => {
                let find = |all: &Vec<(u64, Tensor)>| {
                    Some(all[all.binary_search_by_key(&serial, |one| one.0).ok()?].1.clone())
                };
                Some(SYMBOLIC.with_borrow(find).ok_or_else(recorder::out_of_trace)?)
            }
        };
        found.ok_or_else(|| {
            error!(Shape, "a `Dim` is negative, too large or divided by 0; check the arithmetic that made it")
        })
    }

    fn combine(
        self,
        other: Self,
        known: fn(usize, usize) -> Option<usize>,
        traced: fn(Tensor, Tensor) -> Result<Tensor>,
    ) -> Self {
        match (self.0, other.0) {
            (Repr::Known(a), Repr::Known(b)) => Self(known(a, b).map_or(Repr::Invalid, Repr::Known)),
            // Only a division by 0 fails for the largest and for 1 alike.
            (_, Repr::Known(0)) if known(1, 0).is_none() => Self(Repr::Invalid),
            _ => on_host(|| traced(self.to_tensor()?, other.to_tensor()?))
                .map_or(Self(Repr::Invalid), Self::symbolic),
        }
    }
}

impl From<usize> for Dim {
    #[inline]
    fn from(extent: usize) -> Self {
        Self(Repr::Known(extent))
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $checked:ident,)*) => {$(
        impl<R: Into<Self>> $trait<R> for Dim {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.combine(right.into(), usize::$checked, ops::$method)
            }
        }

        impl $trait<Dim> for usize {
            type Output = Dim;

            fn $method(self, right: Dim) -> Dim {
                Dim::from(self).$method(right)
            }
        }
    )*};
}

arithmetic! { Add add checked_add, Sub sub checked_sub, Mul mul checked_mul, Div div checked_div, }

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Known(extent) => extent.fmt(f),
            Repr::Symbolic(_) => f.write_str("?"),
            Repr::Invalid => f.write_str("invalid"),
        }
    }
}

/// A shape whose extents are [`Dim`]s. [`shape!`](crate::shape!) makes one.
#[derive(Clone, Debug)]
pub struct Shape(Dims<Dim>);

impl<D: Into<Dim>> FromIterator<D> for Shape {
    fn from_iter<I: IntoIterator<Item = D>>(extents: I) -> Self {
        Self(extents.into_iter().map(Into::into).collect())
    }
}

/// Makes a [`Shape`](crate::Shape) of `Dim`s and numbers, as in `x.reshape(shape![batch * tokens, 384])`.
#[macro_export]
macro_rules! shape {
    ($($extent:expr),* $(,)?) => {
        <$crate::Shape as ::core::iter::FromIterator<$crate::Dim>>::from_iter([$($crate::Dim::from($extent)),*])
    };
}

/// The shape of a view: an array, a slice or a vector of `usize`, or a [`Shape`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "pass an array of `usize`, or `shape![..]` if it has a `Dim`"
)]
pub trait Extents {
    /// Calls `known` with the numbers, or else records the view.
    #[doc(hidden)]
    fn view(
        &self,
        x: &Tensor,
        known: impl FnOnce(&[usize]) -> Result<Tensor>,
        traced: impl FnOnce(Vec<Option<usize>>) -> ViewOp,
    ) -> Result<Tensor>;
}

impl<T: AsRef<[usize]>> Extents for T {
    #[inline(always)]
    fn view(
        &self,
        x: &Tensor,
        known: impl FnOnce(&[usize]) -> Result<Tensor>,
        traced: impl FnOnce(Vec<Option<usize>>) -> ViewOp,
    ) -> Result<Tensor> {
        if x.is_traced() {
            Shape::from_numbers(self.as_ref()).record(x, traced)
        } else {
            known(self.as_ref())
        }
    }
}

impl Extents for Shape {
    fn view(
        &self,
        x: &Tensor,
        known: impl FnOnce(&[usize]) -> Result<Tensor>,
        traced: impl FnOnce(Vec<Option<usize>>) -> ViewOp,
    ) -> Result<Tensor> {
        match self.0.iter().map(|extent| extent.known()).collect::<Option<Dims>>() {
            Some(shape) if !x.is_traced() => known(&shape),
            _ => self.record(x, traced),
        }
    }
}

impl Shape {
    #[cold]
    fn from_numbers(shape: &[usize]) -> Self {
        shape.iter().copied().collect()
    }

    #[cold]
    fn record(&self, x: &Tensor, traced: impl FnOnce(Vec<Option<usize>>) -> ViewOp) -> Result<Tensor> {
        let given = self.0.iter().filter(|extent| extent.known().is_none()).map(|extent| extent.to_tensor());
        let inputs = [Ok(x.clone())].into_iter().chain(given).collect::<Result<Vec<_>>>()?;
        recorder::view(traced(self.0.iter().map(|extent| extent.known()).collect()), &inputs)
    }
}

impl Tensor {
    /// The extent of one axis. Unlike [`shape`](Self::shape), it also serves for a symbolic one.
    pub fn dim(&self, axis: isize) -> Result<Dim> {
        let index = resolve_axis(axis, self.rank())?;
        match self.as_traced().map_or(Some(self.layout().shape[index]), |traced| traced.shape[index]) {
            Some(extent) => Ok(extent.into()),
            None => on_host(|| ops::extent(self, index as isize)).map(Dim::symbolic),
        }
    }

    /// Every [`dim`](Self::dim), for a tensor of any rank.
    pub fn all_extents(&self) -> Result<Vec<Dim>> {
        (0..self.rank()).map(|axis| self.dim(axis as isize)).collect()
    }

    /// Every [`dim`](Self::dim) as an array, for `let [batch, tokens] = x.extents()?`.
    pub fn extents<const RANK: usize>(&self) -> Result<[Dim; RANK]> {
        let extents = self.all_extents()?;
        extents[..]
            .try_into()
            .map_err(|_| error!(Shape, "expected {RANK} axes, but the shape is {extents:?}"))
    }
}
