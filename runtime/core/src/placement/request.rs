use super::Context;
use crate::op::Backend;
use crate::{Device, DeviceSpec};

/// A spec, looked up once among the devices of a context, so that a call only indexes.
#[derive(Clone, Debug)]
pub(super) struct Request {
    pub spec: DeviceSpec,
    /// The first device of each backend that the spec matches.
    pub matching: [Option<Device>; Backend::COUNT],
    /// Whether an op that lacks a kernel there may go to a GPU.
    pub may_relax_to_gpu: bool,
    /// Whether it leaves the choice to the inputs, and otherwise to the host.
    pub follows_inputs: bool,
}

impl Request {
    pub fn new(spec: DeviceSpec, context: &Context) -> Self {
        let firsts = || Backend::ALL.map(|backend| context.devices().matching_in(&spec, backend).next());
        let is_open = spec.device_type().is_none() && spec.id().is_none() && spec.is_local();
        let follows_inputs = is_open && !context.prefers_gpu();
        let matching = if follows_inputs { only(Device::HOST) } else { firsts() };
        Self { matching, may_relax_to_gpu: true, follows_inputs, spec }
    }

    /// What the ops that a kernel calls ask for: its own device, or else the host.
    pub fn within(device: Device) -> Self {
        let spec = DeviceSpec::new(device.backend().device_type(), Some(device.id()));
        Self { spec, matching: only(device), may_relax_to_gpu: false, follows_inputs: false }
    }

    /// The first device of each backend once the type and the id are unset. A GPU is looked for only if it is of use.
    pub fn relaxed(&self, context: &Context, has_gpu_kernel: bool) -> [Option<Device>; Backend::COUNT] {
        let best = (self.may_relax_to_gpu && has_gpu_kernel).then(|| context.devices()[0]);
        [Some(Device::HOST), best.filter(|best| best.backend() == Backend::Gpu)]
            .map(|device| device.filter(|_| self.spec.is_local()))
    }

    pub fn matches_a_device(&self) -> bool {
        self.matching.iter().any(Option::is_some)
    }
}

fn only(device: Device) -> [Option<Device>; Backend::COUNT] {
    Backend::ALL.map(|backend| (backend == device.backend()).then_some(device))
}
