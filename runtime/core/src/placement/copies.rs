//! Copies between devices: the policies, and the one place that makes and counts them.

use std::fmt;

use smallvec::SmallVec;

use super::{Event, Placement, Rule, Scope};
use crate::device::{Home, IntoDeviceSpec};
use crate::error::error;
use crate::mode::{self, LOG_TARGET};
use crate::op::OpDef;
use crate::staging::recorder;
use crate::{DType, Device, Result, Tensor};

/// What happens when an input is not on its op's device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyPolicy {
    /// It is copied.
    #[default]
    Silent,
    /// It is copied, with a warning to `tracing`.
    Warn,
    /// It is an error.
    Explicit,
    /// An `i32` tensor is copied, and any other is an error.
    SilentForInt32,
}

/// One copy of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// The parameter that the tensor was for.
    pub parameter: &'static str,
    /// Where it was.
    pub from: Device,
    /// Where it went.
    pub to: Device,
    /// Its size.
    pub bytes: usize,
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` from {:#} to {:#} ({} bytes)", self.parameter, self.from, self.to, self.bytes)
    }
}

/// Makes the copies of one call, and then tells of the call.
pub(crate) struct Mover {
    name: &'static str,
    placement: Placement,
    copies: SmallVec<[Transfer; 4]>,
}

impl Mover {
    #[inline]
    pub fn new(name: &'static str, placement: Placement) -> Self {
        Self { name, placement, copies: SmallVec::new() }
    }

    /// Whether the thread's policy lets input `index` of `op` go to the device `to`.
    pub fn permit(op: &OpDef, index: usize, tensor: &Tensor, to: Device) -> Result<()> {
        Self::permit_with_mirror(op, index, tensor, to, false)
    }

    /// As [`permit`](Self::permit). A mirror spares the warning, since nothing is copied. It spares no
    /// error, or whether a call fails would depend on the calls before it.
    pub fn permit_with_mirror(
        op: &OpDef,
        index: usize,
        tensor: &Tensor,
        to: Device,
        is_mirrored: bool,
    ) -> Result<()> {
        let signature = op.signature();
        if signature.traits.always_copies() {
            return Ok(());
        }
        Self::permit_named(op.name(), (index, signature.inputs[index].name), tensor, to, is_mirrored)
    }

    /// As [`permit_with_mirror`](Self::permit_with_mirror), for an op that need not be a declared one.
    pub fn permit_named(
        op: &str,
        (index, name): (usize, &str),
        tensor: &Tensor,
        to: Device,
        is_mirrored: bool,
    ) -> Result<()> {
        if mode::current().within.is_some() {
            return Ok(());
        }
        let from = tensor.location()?;
        match Scope::with_current(Scope::copy_policy) {
            CopyPolicy::Silent => {}
            CopyPolicy::SilentForInt32 if tensor.dtype() == DType::I32 => {}
            CopyPolicy::Warn if is_mirrored => {}
            CopyPolicy::Warn => {
                tracing::warn!(target: LOG_TARGET, op, "copying `{name}` from {from:#} to {to:#}");
            }
            policy @ (CopyPolicy::Explicit | CopyPolicy::SilentForInt32) => {
                return Err(error!(
                    Device,
                    "input {index}, `{name}`, is on {from:#}, but is needed on {to:#}, and the copy policy is \
                     {policy:?}; move it with `to_device`, or use `CopyPolicy::Silent`"
                ));
            }
        }
        Ok(())
    }

    /// A contiguous copy on another device.
    pub fn copy(&mut self, parameter: &'static str, tensor: &Tensor, to: Device) -> Result<Tensor> {
        let (from, bytes) = (tensor.location()?, tensor.byte_len());
        let copy = if (from.backend(), from.is_real_gpu()) == (to.backend(), to.is_real_gpu()) {
            from.driver().copy(tensor, to)?
        } else if from.home().is_cpu() || to.is_real_gpu() {
            to.driver().upload(tensor, to)?
        } else {
            let mut copy = from.driver().download(tensor)?;
            copy.move_to(to.home());
            copy
        };
        Scope::with_current(|scope| scope.context().count_copy(bytes));
        self.copies.push(Transfer { parameter, from, to, bytes });
        Ok(copy)
    }

    /// Counts the call if it was relaxed, and gives it to the reports and to `tracing`.
    #[inline]
    pub fn finish(self) {
        let Placement { device, rule } = self.placement;
        if rule.is_relaxed() {
            Scope::with_current(|scope| scope.context().count_relaxed());
        }
        let is_routine = self.copies.is_empty() && !rule.is_relaxed() && rule != Rule::Fallback;
        if Event::is_wanted(is_routine) {
            Event { op: self.name, device, rule, copies: self.copies.to_vec() }.publish(is_routine);
        }
    }
}

impl Tensor {
    /// The device that holds the elements. For a handle, that which holds the resource.
    pub fn device(&self) -> Device {
        if let Some(traced) = self.as_traced() {
            traced.spoil(error!(
                Trace,
                "a traced tensor has no device until the function is called; ask for one by name"
            ));
        }
        self.home().device().or_else(|| Some(self.resource()?.device)).unwrap_or(Device::HOST)
    }

    /// This tensor if `device` matches where it is, and otherwise a copy on the best device that matches.
    /// No copy policy forbids it.
    ///
    /// # Errors
    /// If no device of the context matches.
    pub fn to_device(&self, device: impl IntoDeviceSpec) -> Result<Self> {
        let spec = device.into_device_spec()?;
        if self.is_traced() || recorder::is_recording() && !self.is_handle() {
            return recorder::transfer(self, &spec);
        }
        if self.device().is_matched_by(&spec) {
            return Ok(self.clone());
        }
        let placement = Scope::with_current(|scope| scope.destination(&spec));
        placement
            .and_then(|placement| self.copied_by("to_device", placement))
            .map_err(|error| error.in_op("to_device"))
    }

    /// The tensor where its elements can be read. `reader` names the method that needs them.
    pub(crate) fn readable(&self, reader: &'static str) -> Result<Self> {
        if self.home().is_cpu() {
            return Ok(self.clone());
        }
        self.copied_by(reader, Placement { device: Device::HOST, rule: Rule::Requested })
    }

    fn copied_by(&self, name: &'static str, placement: Placement) -> Result<Self> {
        let mut mover = Mover::new(name, placement);
        // Soft placement can choose the device that the tensor is on.
        if self.home() == placement.device.home() {
            mover.finish();
            return Ok(self.clone());
        }
        mover.copy("self", self, placement.device).inspect(|_| mover.finish())
    }

    /// A contiguous copy on the same device.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        if self.dtype() == DType::String {
            return Self::from_strings(self.strings()?, self.shape());
        }
        let device = self.location()?;
        device.driver().copy(self, device)
    }

    /// The device of the elements, if the tensor has any.
    pub(crate) fn location(&self) -> Result<Device> {
        self.home().device().ok_or_else(|| {
            if self.home() == Home::HOSTBOUND {
                return match self.opaque_type() {
                    None => error!(DType, "the elements are strings, which stay on the host and are no numbers; read them with `strings`"),
                    Some(ty) => error!(DType, "this is a {}, which only its own runtime can read; pass it to an op of {:?}", ty.name, ty.runtime),
                };
            }
            if !self.is_handle() {
                return recorder::out_of_trace();
            }
            error!(
                Argument,
                "this is a handle to a resource, and has no elements; pass it to an op that reads it"
            )
        })
    }
}

impl Scope {
    /// The best device that `spec` matches, or one that soft placement puts in its stead.
    pub(super) fn destination(&self, spec: &crate::DeviceSpec) -> Result<Placement> {
        let devices = self.context().devices();
        let found = self.context().device(spec);
        if found.is_ok() || self.context().strictness() != super::Strictness::Soft || !spec.is_local() {
            return found.map(|device| Placement { device, rule: Rule::Requested });
        }
        let alike = devices.iter().find(|device| Some(&device.backend().device_type()) == spec.device_type());
        Ok(Placement { device: alike.copied().unwrap_or(Device::HOST), rule: Rule::MissingDevice })
    }
}
