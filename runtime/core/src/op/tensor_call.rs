//! The arguments of a call as whole tensors, and the states of its resources.

use std::any::Any;
use std::sync::MutexGuard;

use smallvec::SmallVec;

use super::{Attribute, FromAttribute, OpDef};
use crate::device::Home;
use crate::eager::Invocation;
use crate::error::error;
use crate::resource::{Held, State, downcast};
use crate::{Device, Result, Tensor};

/// An op's `run` function, behind the shim that unpacks its arguments.
pub(crate) type Run = fn(&TensorCall<'_>, &mut States<'_>) -> Result<Results>;

#[doc(hidden)]
pub type Results = SmallVec<[Tensor; 1]>;

/// One call of an op, with inputs that have been checked and brought to its device.
#[derive(Debug)]
pub struct TensorCall<'a> {
    op: &'static OpDef,
    device: Device,
    inputs: SmallVec<[SmallVec<[Tensor; 1]>; 4]>,
    attributes: &'a [Attribute<'a>],
}

impl<'a> TensorCall<'a> {
    pub(crate) fn new(call: &Invocation<'a, '_>, device: Device) -> Result<Self> {
        let traits = &call.op.signature().traits;
        let mut inputs = SmallVec::<[SmallVec<[Tensor; 1]>; 4]>::new();
        for (index, argument) in call.arguments.iter().enumerate() {
            let to = traits.input_device(index, device);
            let keep = |tensor: &Tensor| match tensor.home() {
                // Only a number, which has just become a tensor, can still be on the host.
                Home::HOST if to != Device::HOST && !traits.metadata_only => to.driver().upload(tensor, to),
                Home::PHANTOM => Ok(tensor.clone()),
                _ if traits.metadata_only && tensor.is_lent() => Ok(tensor.to_phantom()),
                // Whoever gets these may keep them, so none may borrow the caller's memory.
                _ => tensor.owned(),
            };
            inputs.push(SmallVec::new());
            for tensor in argument.tensors() {
                inputs[index].push(keep(tensor)?);
            }
        }
        Ok(Self { op: call.op, device, inputs, attributes: call.attributes })
    }

    /// The op.
    pub fn op(&self) -> &'static OpDef {
        self.op
    }

    /// The tensors of input `index`: one, or for an optional input or a list, any number.
    pub fn input(&self, index: usize) -> &[Tensor] {
        self.inputs.get(index).map_or(&[], |tensors| tensors)
    }

    /// The attributes, in the order of the signature.
    pub fn attributes(&self) -> &'a [Attribute<'a>] {
        self.attributes
    }

    #[doc(hidden)]
    pub fn attribute<A: FromAttribute<'a>>(&self, index: usize) -> A {
        A::from_attribute(self.attributes[index]).expect("the signature has this attribute")
    }

    /// A handle to a new resource on the op's device.
    #[doc(hidden)]
    pub fn hold<R: Send + 'static>(&self, state: R) -> Tensor {
        Tensor::handle(Held::new(state, self.device))
    }

    pub(crate) fn into_tensors(self) -> impl Iterator<Item = Tensor> {
        self.inputs.into_iter().flatten()
    }
}

/// The handles of a call, each with the position of its input. Every call locks them in the order
/// of their addresses, so none deadlocks.
pub(crate) struct Handles(SmallVec<[(usize, Tensor); 4]>);

type Locks<'a> = SmallVec<[(usize, MutexGuard<'a, State>); 4]>;

impl Handles {
    pub fn of(call: &Invocation<'_, '_>) -> Result<Self> {
        let params = call.op.signature().inputs;
        let mut handles = SmallVec::<[_; 4]>::new();
        for (index, param) in params.iter().enumerate().filter(|(_, param)| param.is_resource()) {
            let handle = call.arguments[index].tensors().find(|tensor| tensor.resource().is_some());
            let missing = || error!(Argument, "`{}` is an ordinary tensor; pass a resource", param.name);
            handles.push((index, handle.ok_or_else(missing)?.clone()));
        }
        let address = |handle: &(usize, Tensor)| handle.1.resource().map(std::ptr::from_ref);
        handles.sort_unstable_by_key(|handle| (address(handle), handle.0));
        if let Some(pair) = handles.windows(2).find(|pair| address(&pair[0]) == address(&pair[1])) {
            let [first, second] = [0, 1].map(|side| params[pair[side].0].name);
            return Err(error!(
                Argument,
                "`{first}` and `{second}` are the same resource; pass two different ones"
            ));
        }
        Ok(Self(handles))
    }

    #[inline]
    pub fn lock(&self) -> Locks<'_> {
        let mut locks = Locks::new();
        for (index, handle) in &self.0 {
            locks.push((*index, handle.resource().expect("each is a handle").lock()));
        }
        locks
    }
}

/// The locked value of each resource of a call, with the position of its input.
#[doc(hidden)]
#[derive(Debug)]
pub struct States<'a>(SmallVec<[(usize, &'a mut (dyn Any + Send)); 4]>);

impl<'a> States<'a> {
    pub(crate) fn new(locks: &'a mut Locks<'_>) -> Self {
        Self(locks.iter_mut().map(|(index, state)| (*index, &mut ***state)).collect())
    }

    /// Takes the value of input `index`.
    pub fn take<R: 'static>(&mut self, index: usize) -> Result<&'a mut R> {
        let position =
            self.0.iter().position(|state| state.0 == index).expect("the signature has this resource");
        downcast(self.0.swap_remove(position).1)
    }
}
