//! What a name stands for while a model is imported.

use std::rc::Rc;

use opsmith::{DType, Device, Dim, Result, Tensor, ops, with_device};

use super::inputs::InputSet;
use crate::error;

/// The most elements of an integer tensor that is followed one element at a time.
pub(super) const MOST_FOLLOWED: usize = 64;

/// One integer of a shape, an index or the like.
#[derive(Clone, Debug)]
pub enum Int {
    /// The same in every run.
    Known(i64),
    /// It follows from the shapes of the inputs, and is not negative.
    Extent(Dim),
    /// Any other: a traced `i64` of rank 0.
    Data(Tensor),
}

impl From<Dim> for Int {
    fn from(dim: Dim) -> Self {
        dim.known().and_then(|extent| extent.try_into().ok()).map_or(Self::Extent(dim), Self::Known)
    }
}

impl Int {
    /// The number, if it is the same in every run.
    pub fn known(&self) -> Option<i64> {
        if let Self::Known(value) = *self { Some(value) } else { None }
    }

    /// It as an `i64` tensor of rank 0.
    pub fn to_tensor(&self) -> Result<Tensor> {
        match self {
            Self::Known(value) => Ok(Tensor::scalar(*value)),
            Self::Extent(dim) => dim.to_tensor(),
            Self::Data(tensor) => Ok(tensor.clone()),
        }
    }

    /// It as an extent. If it turns out to be negative, that is an error.
    pub fn to_dim(&self) -> Result<Dim> {
        if let Self::Extent(dim) = *self { Ok(dim) } else { Dim::of(&self.to_tensor()?) }
    }

    /// What an integer tensor of one element holds.
    pub fn of(tensor: &Tensor) -> Result<Self> {
        if !tensor.dtype().is_integer() && tensor.dtype() != DType::Bool {
            return Err(error!(DType, "an integer is needed, not {}", tensor.dtype()));
        }
        let scalar = on_host(|| tensor.reshape([])?.cast(DType::I64))?;
        if scalar.is_traced() { Ok(Self::Data(scalar)) } else { scalar.item().map(Self::Known) }
    }

    /// Applies ops to the tensors of some integers.
    pub(crate) fn compute<const N: usize>(
        operands: [&Self; N],
        formula: impl FnOnce([Tensor; N]) -> Result<Tensor>,
    ) -> Result<Self> {
        let tensors = operands.into_iter().map(Self::to_tensor).collect::<Result<Vec<_>>>()?;
        Self::of(&on_host(|| formula(tensors.try_into().expect("there is one for each")))?)
    }
}

/// Arithmetic on shapes stays on the host.
fn on_host(work: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
    with_device(Device::HOST, work)
}

/// A small integer tensor, of which some elements may be known though others are not.
#[derive(Debug)]
pub(super) struct Ints {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub items: Vec<Int>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// A real tensor is a constant.
    Tensor(Tensor),
    Ints(Rc<Ints>),
    /// A tensor that is still in `f32`, and the half type that it stands for.
    Wide(Tensor, DType),
    /// An initializer that opsmith cannot hold.
    Unusable(std::sync::Arc<crate::file::Unheld>),
    /// The output of a node that could not be imported.
    Missing,
}

#[derive(Clone, Debug)]
pub(super) struct Value {
    pub content: Content,
    /// The inputs whose values, not merely shapes, it depends on.
    pub sources: InputSet,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self { content: Content::Tensor(tensor), sources: InputSet::default() }
    }
}

impl Ints {
    /// A constant if every element is known.
    pub fn into_content(self) -> Result<Content> {
        Ok(match self.items.iter().map(Int::known).collect::<Option<Vec<_>>>() {
            Some(known) => {
                Content::Tensor(on_host(|| Tensor::from_vec(known, &self.shape)?.cast(self.dtype))?)
            }
            None => Content::Ints(Rc::new(self)),
        })
    }
}

impl Value {
    /// Whether only the fallback can read it: a sequence and the like, or a tensor whose rank is not known.
    pub fn is_opaque(&self) -> bool {
        matches!(&self.content, Content::Tensor(tensor) if tensor.dtype() == DType::Opaque)
    }

    pub fn to_tensor(&self) -> Result<Tensor> {
        match &self.content {
            Content::Tensor(tensor) => Ok(tensor.clone()),
            Content::Ints(ints) => on_host(|| {
                let items = ints
                    .items
                    .iter()
                    .map(|item| item.to_tensor()?.unsqueeze(0))
                    .collect::<Result<Vec<_>>>()?;
                if let [only] = &items[..] { only.clone() } else { ops::concat(&items, 0)? }
                    .reshape(&ints.shape)?
                    .cast(ints.dtype)
            }),
            Content::Wide(wide, dtype) => wide.cast(*dtype),
            Content::Unusable(unheld) => Err(unheld.cause.clone()),
            Content::Missing => Err(error!(Unsupported, "a node that it depends on is not supported")),
        }
    }

    /// The value one element at a time, if it is an integer tensor whose size is small and fixed.
    pub fn to_ints(&self) -> Result<Option<Rc<Ints>>> {
        if let Content::Ints(ints) = &self.content {
            return Ok(Some(ints.clone()));
        }
        let tensor = self.to_tensor()?;
        let Some(shape) =
            fixed_shape(&tensor)?.filter(|shape| shape.iter().product::<usize>() <= MOST_FOLLOWED)
        else {
            return Ok(None);
        };
        let flat = tensor.reshape([shape.iter().product()])?;
        let items = (0..flat.len()).map(|index| Int::of(&flat.index(0, index)?)).collect::<Result<_>>()?;
        Ok(Some(Rc::new(Ints { dtype: tensor.dtype(), shape, items })))
    }
}

/// The shape, if it is the same in every run.
pub(super) fn fixed_shape(tensor: &Tensor) -> Result<Option<Vec<usize>>> {
    Ok(tensor.all_extents()?.iter().map(|extent| extent.known()).collect())
}
