use std::fmt;
use std::ops::Deref;

use super::Device;
use crate::DeviceSpec;

/// The devices of a context, as a slice in order of priority. The host is always among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceSet(Vec<Device>);

impl DeviceSet {
    pub(crate) fn new(cpus: usize, simulated_gpus: usize) -> Self {
        Self((0..simulated_gpus).map(Device::simulated_gpu).chain((0..cpus).map(Device::cpu)).collect())
    }

    /// The devices that `spec` matches, best first.
    pub fn matching<'a>(&'a self, spec: &'a DeviceSpec) -> impl Iterator<Item = Device> + 'a {
        self.0.iter().copied().filter(|device| device.is_matched_by(spec))
    }

    /// What to do about a `spec` that matches none of them.
    pub fn advice(&self, spec: &DeviceSpec) -> &'static str {
        if !spec.is_local() {
            "other jobs, replicas and tasks are not supported, so ask for a device of this process"
        } else if self.0[0].is_simulated() || spec.device_type() != Some(&crate::DeviceType::Gpu) {
            "ask for one that exists, or give the context more devices"
        } else {
            "this build drives no real GPU, so ask for \"cpu\", or enter `Context::builder().simulated_gpus(1)`"
        }
    }
}

impl Deref for DeviceSet {
    type Target = [Device];

    fn deref(&self) -> &[Device] {
        &self.0
    }
}

/// Prints the short name of each device.
impl fmt::Display for DeviceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|device| format!("{device:#}")).collect::<Vec<_>>().join(", "))
    }
}
