use std::sync::Arc;

use crate::kernels::arguments::counts;
use crate::shape::Dims;
use crate::{DType, Device, Error, ErrorKind, Operand, Resource, Result, Tensor, ops};

/// A tensor that can change, of one dtype and shape, on one device. A clone is the same variable.
///
/// Each method is one op, which runs where the variable lives and has it to itself, so any number
/// of threads can share it. An update that fails changes nothing.
#[derive(Clone, Debug)]
pub struct Variable {
    resource: Resource<Tensor>,
    dtype: DType,
    shape: Arc<[i64]>,
}

impl Variable {
    /// A variable on the device that the scope asks for, or else beside `initial`.
    pub fn new(initial: &Tensor) -> Result<Self> {
        if initial.is_traced() && initial.all_extents()?.iter().any(|extent| extent.known().is_none()) {
            return Err(crate::Error::shape(
                "a variable has one shape, but this tensor's differs from call to call; give its `Arg` fixed extents",
            ));
        }
        Ok(Self::with_type(ops::new_variable(initial)?, initial.dtype(), initial.shape()))
    }

    /// The variable behind a handle that an op has passed on. Its ops check the dtype and the shape.
    pub fn from_handle(handle: &Tensor, dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self::with_type(Resource::from_handle(handle)?, dtype, shape.as_ref()))
    }

    fn with_type(resource: Resource<Tensor>, dtype: DType, shape: &[usize]) -> Self {
        Self { resource, dtype, shape: shape.iter().map(|&extent| extent as i64).collect() }
    }

    /// Its resource, for an op of your own that takes a `Resource<Tensor>`.
    pub fn resource(&self) -> &Resource<Tensor> {
        &self.resource
    }

    /// See [`Resource::handle`].
    pub fn handle(&self) -> &Tensor {
        self.resource.handle()
    }

    /// Where it lives.
    pub fn device(&self) -> Device {
        self.resource.device()
    }

    /// The value now, on the variable's device. Nothing is copied unless it is written while this is held.
    pub fn read(&self) -> Result<Tensor> {
        ops::read_variable(&self.resource, self.dtype, &self.shape)
    }

    /// Sets it to `value`, broadcast.
    pub fn assign(&self, value: impl Operand) -> Result<()> {
        ops::assign_variable(&self.resource, value.with_dtype(self.dtype))
    }

    /// Adds `value`, broadcast, in place.
    pub fn assign_add(&self, value: impl Operand) -> Result<()> {
        ops::add_to_variable(&self.resource, value.with_dtype(self.dtype))
    }

    /// Subtracts `value`, broadcast, in place.
    pub fn assign_sub(&self, value: impl Operand) -> Result<()> {
        ops::sub_from_variable(&self.resource, value.with_dtype(self.dtype))
    }

    /// Writes `updates`, broadcast, over the slices at `indices` along the first axis, in place. The
    /// indices follow the rules of [`ops::gather`].
    pub fn scatter_update(&self, indices: impl Operand, updates: impl Operand) -> Result<()> {
        ops::scatter_variable(&self.resource, indices, updates.with_dtype(self.dtype))
    }
}

pub(crate) fn create(initial: &Tensor) -> Result<Tensor> {
    initial.contiguous()
}

pub(crate) fn read_shape(_: DType, shape: &[i64]) -> Result<Dims> {
    counts("shape", shape)
}

pub(crate) fn read(state: &mut Tensor, _: DType, _: &[i64]) -> Result<Tensor> {
    Ok(state.clone())
}

pub(crate) fn assign(state: &mut Tensor, value: &Tensor) -> Result<()> {
    check(state, value)?;
    *state = value.expand(state.shape())?.contiguous()?;
    Ok(())
}

pub(crate) fn add(state: &mut Tensor, value: &Tensor) -> Result<()> {
    check(state, value).and_then(|()| ops::add_assign(state, value))
}

pub(crate) fn sub(state: &mut Tensor, value: &Tensor) -> Result<()> {
    check(state, value).and_then(|()| ops::sub_assign(state, value))
}

pub(crate) fn scatter(state: &mut Tensor, indices: &Tensor, updates: &Tensor) -> Result<()> {
    check_dtype(state, updates).and_then(|()| ops::scatter_nd(state, indices.unsqueeze(-1)?, updates))
}

fn check(state: &Tensor, value: &Tensor) -> Result<()> {
    check_dtype(state, value)?;
    let (wanted, given) = (state.shape(), value.shape());
    let unfit = |_| {
        Error::shape(format!(
            "the variable is {wanted:?}, and a value of {given:?} does not broadcast to that"
        ))
    };
    value.expand(wanted).map(drop).map_err(unfit)
}

fn check_dtype(state: &Tensor, value: &Tensor) -> Result<()> {
    let (wanted, given) = (state.dtype(), value.dtype());
    if wanted == given {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::DType,
        format!("the variable is {wanted}, but the value is {given}; convert it with `cast`"),
    ))
}
