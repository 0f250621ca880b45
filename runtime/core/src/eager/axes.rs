//! The axes of a reduction.

use std::fmt;
use std::ops::RangeFull;

use crate::Result;
use crate::error::error;
use crate::tensor::layout::{Dims, resolve_axis};

/// The axes to reduce: one such as `-1`, a list such as `[0, 2]`, or `..` for all. They leave the
/// shape unless they are wrapped in [`Keep`]. A negative axis counts from the end.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "pass an axis such as `-1`, a list such as `[0, 2]`, `..` for all, or one of these in `Keep(..)`"
)]
pub trait Axes {
    #[doc(hidden)]
    fn into_axes(self) -> AxisList;
}

/// An integer that can name an axis, or a position along one.
pub trait Axis: Copy {
    #[doc(hidden)]
    fn index(self) -> isize;
}

/// Keeps the reduced axes, with extent 1, so that the result broadcasts against the input.
#[derive(Clone, Copy, Debug)]
pub struct Keep<A>(pub A);

/// [`Axes`] without their type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AxisList {
    /// `None` for all.
    axes: Option<Dims<isize>>,
    keeps: bool,
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Axis for $type {
            #[inline]
            fn index(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }

        impl Axes for $type {
            #[inline]
            fn into_axes(self) -> AxisList {
                AxisList { axes: Some(Dims::from_elem(self.index(), 1)), keeps: false }
            }
        }
    )*};
}

integers!(i32 i64 isize usize);

impl<A: Axis> Axes for &[A] {
    #[inline]
    fn into_axes(self) -> AxisList {
        AxisList { axes: Some(self.iter().map(|axis| axis.index()).collect()), keeps: false }
    }
}

impl<A: Axis, const N: usize> Axes for [A; N] {
    #[inline]
    fn into_axes(self) -> AxisList {
        self.as_slice().into_axes()
    }
}

impl<A: Axis> Axes for Vec<A> {
    fn into_axes(self) -> AxisList {
        self.as_slice().into_axes()
    }
}

impl<A: Axis> Axes for &Vec<A> {
    fn into_axes(self) -> AxisList {
        self.as_slice().into_axes()
    }
}

impl Axes for RangeFull {
    #[inline]
    fn into_axes(self) -> AxisList {
        AxisList::ALL
    }
}

impl<A: Axes> Axes for Keep<A> {
    #[inline]
    fn into_axes(self) -> AxisList {
        AxisList { keeps: true, ..self.0.into_axes() }
    }
}

impl Axes for &AxisList {
    fn into_axes(self) -> AxisList {
        self.clone()
    }
}

/// Prints them as they are written in Rust.
impl fmt::Display for AxisList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes.as_ref().map_or("..".to_owned(), |axes| format!("{axes:?}"));
        if self.keeps { write!(f, "Keep({axes})") } else { f.write_str(&axes) }
    }
}

impl AxisList {
    /// Whether the reduced axes stay in the shape.
    pub fn keeps(&self) -> bool {
        self.keeps
    }

    /// The axes of a tensor of this rank, in rising order.
    pub fn of_rank(&self, rank: usize) -> Result<Dims> {
        Ok(self.resolve(&Dims::from_elem(1, rank))?.0)
    }

    /// Every axis. It is also what an op that is no reduction is given.
    pub(crate) const ALL: Self = Self { axes: None, keeps: false };

    /// Whether it is plain to see that the result has rank 0.
    #[inline(always)]
    pub(super) fn drops_all(&self, rank: usize) -> bool {
        !self.keeps && self.axes.as_ref().is_none_or(|axes| rank == 1 && matches!(axes[..], [0 | -1]))
    }

    /// The axes in rising order, and the shape of the result.
    pub(crate) fn resolve(&self, shape: &[usize]) -> Result<(Dims, Dims)> {
        let mut axes: Dims = match &self.axes {
            None => (0..shape.len()).collect(),
            Some(axes) => axes.iter().map(|&axis| resolve_axis(axis, shape.len())).collect::<Result<_>>()?,
        };
        axes.sort_unstable();
        if let Some(twice) = axes.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(error!(Shape, "axis {} is named twice; name each axis once", twice[0]));
        }
        let extent =
            |(axis, &extent)| if axes.contains(&axis) { self.keeps.then_some(1) } else { Some(extent) };
        let shape = shape.iter().enumerate().filter_map(extent).collect();
        Ok((axes, shape))
    }
}
