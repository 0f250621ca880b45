//! State that lives on a device, and that ops reach through a handle.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::eager::{Arg, AsOperand};
use crate::error::error;
use crate::placement::Scope;
use crate::{Device, Operand, Result, Tensor};

/// The value in a resource, of any type.
pub(crate) type State = Box<dyn Any + Send>;

/// What a handle points to.
pub(crate) struct Held {
    pub device: Device,
    pub type_name: &'static str,
    type_id: TypeId,
    state: Mutex<State>,
}

impl Held {
    pub fn new<R: Send + 'static>(state: R, device: Device) -> Self {
        Self {
            device,
            type_name: type_name::<R>(),
            type_id: TypeId::of::<R>(),
            state: Mutex::new(Box::new(state)),
        }
    }

    /// A kernel's panic leaves the state as it was at that moment, and usable.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A handle to a value of type `R` that lives on one device. A clone is a handle to the same value.
///
/// An op that takes a `Resource<R>` runs on that device, and has the value to itself while it does.
pub struct Resource<R>(Tensor, PhantomData<fn() -> R>);

impl<R: Send + 'static> Resource<R> {
    /// A resource on the device that this thread's scope asks for, or else on the default device.
    ///
    /// Tensors in `state` stay where they are. An op that has a `Resource<R>` as its output can make
    /// them on the device.
    ///
    /// # Errors
    /// If the request cannot be met.
    pub fn new(state: R) -> Result<Self> {
        if crate::staging::is_recording() {
            let fix = "make it before the trace, or with an op that has it as its output";
            return Err(error!(
                Trace,
                "`Resource::new` would run once, not in each call of the function; {fix}"
            ));
        }
        let device = Scope::place_resource().map_err(|error| error.in_op("Resource::new"))?;
        Ok(Self::unchecked(Tensor::handle(Held::new(state, device))))
    }

    /// The typed form of a handle that an op has passed on.
    ///
    /// # Errors
    /// If the tensor is not a handle to an `R`.
    pub fn from_handle(handle: &Tensor) -> Result<Self> {
        let found = match handle.resource() {
            Some(held) if held.type_id == TypeId::of::<R>() => return Ok(Self::unchecked(handle.clone())),
            None if handle.is_traced() => return Ok(Self::unchecked(handle.clone())),
            Some(held) => format!("a handle to a `{}`", held.type_name),
            None => "an ordinary tensor".to_owned(),
        };
        Err(error!(Argument, "this is {found}; pass a handle to a `{}`", type_name::<R>()))
    }

    /// Gives `access` the value, outside any op. Ops on this resource wait, so it must call none.
    ///
    /// # Errors
    /// If the handle stands for a resource that does not exist yet.
    pub fn with<T>(&self, access: impl FnOnce(&mut R) -> T) -> Result<T> {
        if crate::staging::is_recording() {
            return Err(error!(
                Trace,
                "`with` would run once, not in each call of the function; reach the resource through an op"
            ));
        }
        let missing = || error!(Argument, "this resource does not exist yet; reach it through an op");
        let mut state = self.0.resource().ok_or_else(missing)?.lock();
        Ok(access(downcast(&mut **state)?))
    }
}

impl<R> Resource<R> {
    #[doc(hidden)]
    pub fn unchecked(handle: Tensor) -> Self {
        Self(handle, PhantomData)
    }

    /// The handle as a tensor, for an op that passes it on. It has no elements to read.
    pub fn handle(&self) -> &Tensor {
        &self.0
    }

    /// Where the value lives.
    pub fn device(&self) -> Device {
        self.0.device()
    }
}

pub(crate) fn downcast<R: 'static>(state: &mut (dyn Any + Send)) -> Result<&mut R> {
    let wrong =
        || error!(Argument, "the resource is of another type; pass a handle to a `{}`", type_name::<R>());
    state.downcast_mut().ok_or_else(wrong)
}

impl<R> Clone for Resource<R> {
    fn clone(&self) -> Self {
        Self::unchecked(self.0.clone())
    }
}

impl<R> fmt::Debug for Resource<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<R> Operand for &Resource<R> {
    fn into_arg<'a>(self) -> Arg<'a>
    where
        Self: 'a,
    {
        self.0.as_arg()
    }
}

impl<R> AsOperand for Resource<R> {
    fn as_arg(&self) -> Arg<'_> {
        self.0.as_arg()
    }
}
