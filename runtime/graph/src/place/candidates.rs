//! The device that a request and a set of kernels come to, relaxed as far as the context allows.

use opsmith_core::op::Backend;
use opsmith_core::placement::{Placement, Rule, Strictness};
use opsmith_core::{Context, Device, DeviceSpec};

use super::groups::Constraints;
use super::is_open;

/// Why there is no candidate.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unmet {
    /// The request matches no device.
    Device,
    /// It matches this one, which lacks a kernel.
    Kernel(Device),
    /// No device of the context has the kernels.
    Anywhere,
}

/// The devices that a node or a group may take.
pub(super) struct Candidates<'a> {
    pub context: &'a Context,
    pub constraints: &'a Constraints,
    /// Its own request, over the caller's.
    pub request: DeviceSpec,
}

impl Candidates<'_> {
    /// Whether the choice is left to the inputs, and otherwise to the host.
    pub fn follow_inputs(&self) -> bool {
        is_open(&self.request) && self.request.is_local() && !self.context.prefers_gpu()
    }

    pub fn contains(&self, device: Device) -> bool {
        self.constraints.kernels.run_on(device) && device.is_matched_by(&self.request)
    }

    /// The first candidate, or what relaxing the request gives.
    pub fn first(&self) -> Result<Placement, Unmet> {
        let found = if self.follow_inputs() {
            Some(Device::HOST).filter(|&host| self.contains(host))
        } else {
            self.best(&self.request)
        };
        if let Some(device) = found {
            let rule = if is_open(&self.request) { Rule::Default } else { Rule::Requested };
            return Ok(Placement { device, rule });
        }
        let wanted = self.wanted();
        let may_relax = match self.context.strictness() {
            Strictness::Strict => false,
            Strictness::Default => wanted.is_some(),
            Strictness::Soft => self.request.is_local(),
        };
        // A resource leaves the device that it asked for only if nothing else helps.
        let resource = Some(&self.constraints.resource).filter(|resource| !is_open(resource));
        let relaxed = resource.and_then(|spec| self.best(spec)).or_else(|| self.best(&DeviceSpec::default()));
        match (relaxed, wanted) {
            (Some(device), Some(_)) if may_relax => Ok(Placement { device, rule: Rule::MissingKernel }),
            (Some(device), None) if may_relax => Ok(Placement { device, rule: Rule::MissingDevice }),
            (None, _) if may_relax || wanted.is_some() => Err(Unmet::Anywhere),
            (_, Some(device)) => Err(Unmet::Kernel(device)),
            (_, None) => Err(Unmet::Device),
        }
    }

    /// Whether the fallback, which works on the host, may stand in for the request.
    pub fn allow_fallback(&self) -> bool {
        self.context.strictness() != Strictness::Strict
            || self.context.devices().matching_in(&self.request, Backend::Cpu).next().is_some()
    }

    /// The device that the request would give if kernels did not matter.
    fn wanted(&self) -> Option<Device> {
        if self.follow_inputs() {
            Some(Device::HOST)
        } else {
            self.context.devices().matching(&self.request).next()
        }
    }

    fn best(&self, spec: &DeviceSpec) -> Option<Device> {
        let kernels = self.constraints.kernels;
        let is_gpu_first = if self.context.prefers_gpu() {
            kernels.prefers != Some(Backend::Cpu)
        } else {
            self.request.device_type() == Some(&Backend::Gpu.device_type())
        };
        let order = if is_gpu_first { [Backend::Gpu, Backend::Cpu] } else { [Backend::Cpu, Backend::Gpu] };
        let first = |backend| self.context.devices().matching_in(spec, backend).next();
        order.into_iter().filter(|&backend| kernels.has(backend)).find_map(first)
    }
}
