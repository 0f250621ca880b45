use std::fmt;

use crate::error::error;
use crate::shape::Dims;
use crate::{Result, Tensor};

/// One of [`Tensor`]'s view methods, without the tensor. An extent of `None` is given when it is applied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each field is the parameter of that name")]
pub enum ViewOp {
    /// [`Tensor::reshape`].
    Reshape(Vec<Option<usize>>),
    /// [`Tensor::expand`].
    Expand(Vec<Option<usize>>),
    /// [`Tensor::permute`], and so [`Tensor::transpose`].
    Permute(Vec<usize>),
    /// [`Tensor::slice_step`], and so [`Tensor::slice`] and [`Tensor::flip`].
    Slice { axis: usize, start: i64, end: i64, step: i64 },
    /// [`Tensor::narrow`].
    Narrow { axis: usize, start: Option<usize>, len: Option<usize> },
    /// [`Tensor::index`].
    Index { axis: usize, index: isize },
    /// [`Tensor::unsqueeze`].
    Unsqueeze { axis: usize },
    /// [`Tensor::squeeze`].
    Squeeze { axis: usize },
    /// [`Tensor::contiguous`].
    Contiguous,
}

impl ViewOp {
    /// The name of the method.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Reshape(_) => "reshape",
            Self::Expand(_) => "expand",
            Self::Permute(_) => "permute",
            Self::Slice { .. } => "slice",
            Self::Narrow { .. } => "narrow",
            Self::Index { .. } => "index",
            Self::Unsqueeze { .. } => "unsqueeze",
            Self::Squeeze { .. } => "squeeze",
            Self::Contiguous => "contiguous",
        }
    }

    /// Its extents, with those that are given later.
    pub fn extents(&self) -> Dims<Option<usize>> {
        match *self {
            Self::Reshape(ref shape) | Self::Expand(ref shape) => Dims::from_slice(shape),
            Self::Narrow { start, len, .. } => Dims::from_slice(&[start, len]),
            _ => Dims::new(),
        }
    }

    /// Calls the method. `given` has a value for each extent that is `None`, in order.
    pub fn apply(&self, x: &Tensor, given: &[i64]) -> Result<Tensor> {
        let signed = |axis: usize| isize::try_from(axis).unwrap_or(isize::MAX);
        let extents = self.resolved(given)?;
        match *self {
            Self::Reshape(_) => x.reshape(extents),
            Self::Expand(_) => x.expand(extents),
            Self::Permute(ref order) => {
                x.permute(order.iter().map(|&axis| signed(axis)).collect::<Dims<isize>>())
            }
            Self::Slice { axis, start, end, step } => x.slice_step(signed(axis), start, end, step),
            Self::Narrow { axis, .. } => x.narrow(signed(axis), extents[0], extents[1]),
            Self::Index { axis, index } => x.index(signed(axis), index),
            Self::Unsqueeze { axis } => x.unsqueeze(signed(axis)),
            Self::Squeeze { axis } => x.squeeze(signed(axis)),
            Self::Contiguous => x.contiguous(),
        }
    }

    /// Whether [`apply`](Self::apply) would copy the elements.
    pub(super) fn copies(&self, x: &Tensor, given: &[i64]) -> Result<bool> {
        Ok(match self {
            Self::Contiguous => !x.is_contiguous(),
            Self::Reshape(_) => x.must_copy_to_reshape(&self.resolved(given)?),
            _ => false,
        })
    }

    fn resolved(&self, given: &[i64]) -> Result<Dims> {
        let (name, mut given) = (self.name(), given.iter());
        let mut next = || {
            let &extent = given
                .next()
                .ok_or_else(|| error!(Argument, "`{name}` lacks an extent; give one for each"))?;
            usize::try_from(extent)
                .map_err(|_| error!(Shape, "an extent for `{name}` is {extent}; it must be 0 or more"))
        };
        self.extents().into_iter().map(|extent| extent.map_or_else(&mut next, Ok)).collect()
    }
}

/// Prints the name and the parameters, with `_` for an extent that is given later.
impl fmt::Display for ViewOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<_> = self
            .extents()
            .iter()
            .map(|extent| extent.map_or("_".to_owned(), |extent| extent.to_string()))
            .collect();
        f.write_str(self.name())?;
        match self {
            Self::Reshape(_) | Self::Expand(_) => write!(f, "{{shape = [{}]}}", extents.join(", ")),
            Self::Permute(order) => write!(f, "{{order = {order:?}}}"),
            Self::Slice { axis, start, end, step } => {
                let end = if matches!(*end, i64::MIN | i64::MAX) {
                    String::new()
                } else {
                    format!(", end = {end}")
                };
                write!(f, "{{axis = {axis}, start = {start}{end}, step = {step}}}")
            }
            Self::Narrow { axis, .. } => {
                write!(f, "{{axis = {axis}, start = {}, len = {}}}", extents[0], extents[1])
            }
            Self::Index { axis, index } => write!(f, "{{axis = {axis}, index = {index}}}"),
            Self::Unsqueeze { axis } | Self::Squeeze { axis } => write!(f, "{{axis = {axis}}}"),
            Self::Contiguous => Ok(()),
        }
    }
}
