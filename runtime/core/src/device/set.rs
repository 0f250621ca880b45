use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use super::Device;
use crate::op::Backend;
use crate::{DeviceSpec, DeviceType, accelerator};

/// The devices of a context, as a slice in order of priority. The host is always among them.
///
/// Real GPUs are looked for when the slice or a GPU is first asked for, so work on CPUs starts no driver.
#[derive(Clone)]
pub struct DeviceSet {
    cpus: usize,
    simulated_gpus: usize,
    /// The most real GPUs that it takes.
    most_gpus: usize,
    /// The devices, and why no real GPU is among them.
    found: OnceLock<(Vec<Device>, Option<String>)>,
}

impl DeviceSet {
    /// Simulated GPUs take the place of real ones.
    pub(crate) fn new(cpus: usize, simulated_gpus: usize, most_gpus: usize) -> Self {
        let most_gpus = if simulated_gpus > 0 { 0 } else { most_gpus };
        Self { cpus, simulated_gpus, most_gpus, found: OnceLock::new() }
    }

    fn found(&self) -> &(Vec<Device>, Option<String>) {
        self.found.get_or_init(|| {
            let count = if self.most_gpus > 0 { accelerator::count() } else { Ok(0) };
            let real = (0..count.as_ref().map_or(0, |&count| count.min(self.most_gpus))).map(Device::gpu);
            let simulated = (0..self.simulated_gpus).map(Device::simulated_gpu);
            (real.chain(simulated).chain((0..self.cpus).map(Device::cpu)).collect(), count.err())
        })
    }

    /// The devices that `spec` matches, best first.
    pub fn matching<'a>(&'a self, spec: &'a DeviceSpec) -> impl Iterator<Item = Device> + 'a {
        [Backend::Gpu, Backend::Cpu].into_iter().flat_map(|backend| self.matching_in(spec, backend))
    }

    /// Those of one backend.
    pub fn matching_in<'a>(
        &'a self,
        spec: &'a DeviceSpec,
        backend: Backend,
    ) -> impl Iterator<Item = Device> + 'a {
        let wants_gpus =
            backend == Backend::Gpu && spec.device_type().is_none_or(|wanted| *wanted == DeviceType::Gpu);
        let gpus = if wants_gpus { &self[..self.len() - self.cpus] } else { &[] };
        let cpus = (0..if backend == Backend::Cpu { self.cpus } else { 0 }).map(Device::cpu);
        gpus.iter().copied().chain(cpus).filter(|device| device.is_matched_by(spec))
    }

    /// Whether the device is one of them.
    pub fn contains(&self, device: &Device) -> bool {
        self.matching_in(&DeviceSpec::default(), device.backend()).any(|own| own == *device)
    }

    /// Whether its GPUs are simulated ones.
    pub fn has_simulated_gpus(&self) -> bool {
        self.simulated_gpus > 0
    }

    /// What to do about a `spec` that matches none of them.
    pub fn advice(&self, spec: &DeviceSpec) -> &str {
        if !spec.is_local() {
            return "other jobs, replicas and tasks are not supported, so ask for a device of this process";
        }
        let why_no_gpu = self.found().1.as_deref().filter(|_| spec.device_type() == Some(&DeviceType::Gpu));
        why_no_gpu.unwrap_or("ask for one that exists, or give the context more devices")
    }
}

impl Deref for DeviceSet {
    type Target = [Device];

    fn deref(&self) -> &[Device] {
        &self.found().0
    }
}

impl PartialEq for DeviceSet {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for DeviceSet {}

/// Prints the short name of each device.
impl fmt::Display for DeviceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|device| format!("{device:#}")).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for DeviceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
