//! Gives each node a device, and makes the copies between devices explicit.

mod assign;
mod calls;
mod candidates;
mod copies;
mod groups;
mod handles;
mod kernels;
mod link;
mod partition;
mod placer;
mod refusal;
#[cfg(test)]
mod tests;

use opsmith_core::placement::Scope;
use opsmith_core::{Device, DeviceSpec, DeviceType, Result};

pub(crate) use self::copies::insert_copies;
pub(crate) use self::kernels::key_of;
pub(crate) use self::link::link;
pub use self::partition::Piece;
pub(crate) use self::partition::partition;
use crate::error;
use crate::ir::Module;

/// What a function is being placed for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// The caller's context and request.
    pub scope: Scope,
    /// Where each argument is. For a handle, that is where its resource lives.
    pub argument_devices: Vec<Device>,
}

impl Target {
    /// For a call in this thread's scope.
    pub fn new(module: &Module, argument_devices: Vec<Device>) -> Result<Self> {
        let (wanted, given) = (module.main.arguments().len(), argument_devices.len());
        if wanted != given {
            return Err(error!(
                Argument,
                "the function has {wanted} arguments, not {given}; give a device for each"
            ));
        }
        Ok(Self { scope: Scope::current(), argument_devices })
    }

    /// Whether the call itself may lead ops to a GPU. Merely having a real one does not, so that changes no CPU plan.
    pub fn invites_gpu(&self) -> bool {
        let context = self.scope.context();
        context.prefers_gpu()
            || context.devices().has_simulated_gpus()
            || asks_for_gpu(self.scope.request())
            || self.argument_devices.iter().any(|device| device.is_real_gpu())
    }
}

/// Places every node of every function that can run. A node that has a placement keeps it.
pub(crate) fn place(module: &mut Module, target: &Target) -> Result<()> {
    let callees = module.callees()?;
    let site = calls::Site {
        default: target.scope.request().clone(),
        argument_devices: target.argument_devices.clone(),
    };
    let mut functions = calls::Functions::new(target.scope.context(), &mut module.library, &callees)?;
    placer::place_graph(&mut module.main, &site, &mut functions)
}

/// Whether a request names a GPU, or an id that only a GPU may have.
pub(crate) fn asks_for_gpu(request: &DeviceSpec) -> bool {
    !is_open(request) && request.device_type() != Some(&DeviceType::Cpu)
}

/// Whether a request leaves both the type and the id to the placer.
fn is_open(request: &DeviceSpec) -> bool {
    request.device_type().is_none() && request.id().is_none()
}

/// The request for exactly this device.
fn only(device: Device) -> DeviceSpec {
    DeviceSpec::new(device.backend().device_type(), Some(device.id()))
}
