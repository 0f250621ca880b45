//! Devices, and the backends that hold their memory and run their kernels.

mod backend;
mod set;
mod simulated;

use std::fmt;

pub(crate) use backend::DeviceBackend;
pub use set::DeviceSet;

use crate::limits::MAX_DEVICES;
use crate::op::Backend;
use crate::{DeviceSpec, DeviceType, Result, accelerator};

/// One device of this process. Devices sort by priority: GPUs first, and then by id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(u8);

/// Where the ids of simulated GPUs start. Those of CPU devices start at 0.
const SIMULATED: u8 = MAX_DEVICES as u8;

/// Where those of real GPUs start.
const REAL: u8 = 2 * SIMULATED;

impl Device {
    /// `CPU:0`, where tensors are made and read.
    pub const HOST: Self = Self(0);

    /// `id` is under [`MAX_DEVICES`].
    pub(crate) fn cpu(id: usize) -> Self {
        Self(id as u8)
    }

    /// `id` is under [`MAX_DEVICES`].
    pub(crate) fn simulated_gpu(id: usize) -> Self {
        Self(SIMULATED + id as u8)
    }

    /// `id` is under [`MAX_DEVICES`].
    pub(crate) fn gpu(id: usize) -> Self {
        Self(REAL + id as u8)
    }

    /// Which row of an op's table serves the device.
    #[inline]
    pub fn backend(self) -> Backend {
        if self.0 >= SIMULATED { Backend::Gpu } else { Backend::Cpu }
    }

    /// Its number among the devices of its type.
    pub fn id(self) -> u32 {
        (self.0 % SIMULATED).into()
    }

    /// Whether it only stands for a GPU, and computes on the host.
    #[inline]
    pub fn is_simulated(self) -> bool {
        (SIMULATED..REAL).contains(&self.0)
    }

    /// Whether it is a GPU with memory of its own.
    #[inline]
    pub fn is_real_gpu(self) -> bool {
        self.0 >= REAL
    }

    /// Waits for the ops that have been called on it. Only a real GPU runs them after their calls have returned.
    ///
    /// # Errors
    /// If one of them has crashed.
    pub fn synchronize(self) -> Result<()> {
        if self.is_real_gpu() { accelerator::get().synchronize(self) } else { Ok(()) }
    }

    /// Its full name.
    pub fn spec(self) -> DeviceSpec {
        DeviceSpec::local(self.backend().device_type(), self.id())
    }

    /// Whether `spec` [matches](DeviceSpec::matches) its full name.
    pub fn is_matched_by(self, spec: &DeviceSpec) -> bool {
        spec.is_local()
            && spec.device_type().is_none_or(|wanted| *wanted == self.backend().device_type())
            && spec.id().is_none_or(|id| id == self.id())
    }

    pub(crate) fn driver(self) -> &'static dyn DeviceBackend {
        match self.0 {
            REAL.. => &accelerator::Accelerated,
            SIMULATED.. => &simulated::SimulatedGpu,
            _ => &backend::Processor,
        }
    }

    #[inline(always)]
    pub(crate) fn home(self) -> Home {
        Home(self.0)
    }

    /// Where tensors must live for a call on this device to skip the placer.
    #[inline]
    pub(crate) fn direct_home(self) -> Home {
        if self.backend() == Backend::Cpu { self.home() } else { Home::NOWHERE }
    }
}

impl Ord for Device {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let rank = |device: &Self| (device.backend() == Backend::Cpu, device.0);
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for Device {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// Prints the full name, after `simulated` if it is. `{:#}` prints only the type and the id.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.is_simulated() { "simulated " } else { "" };
        f.pad(&if f.alternate() {
            format!("{label}{}:{}", self.backend().device_type(), self.id())
        } else {
            format!("{label}{}", self.spec())
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl Backend {
    /// The type of its devices.
    pub const fn device_type(self) -> DeviceType {
        match self {
            Self::Cpu => DeviceType::Cpu,
            Self::Gpu => DeviceType::Gpu,
        }
    }
}

/// Where a tensor's elements are: on a device, or in one of a few other states. One comparison tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Home(u8);

impl Home {
    pub const HOST: Self = Self(Device::HOST.0);
    /// A handle to a resource. As a signed byte it comes just before the devices that use host memory.
    pub const HANDLE: Self = Self(u8::MAX);
    /// A stand-in for a value of a function that is being traced.
    pub const TRACED: Self = Self(REAL + SIMULATED);
    /// A dtype and a layout, with no elements.
    pub const PHANTOM: Self = Self(Self::TRACED.0 + 1);
    /// Strings and opaque values, which stay on the host and have no elements in its memory.
    pub const HOSTBOUND: Self = Self(Self::TRACED.0 + 2);
    /// No tensor is here.
    pub const NOWHERE: Self = Self(Self::TRACED.0 + 3);

    #[inline]
    pub fn device(self) -> Option<Device> {
        (self.0 < Self::TRACED.0).then_some(Device(self.0))
    }

    #[inline(always)]
    pub fn bits(self) -> u8 {
        self.0
    }

    /// Whether the tensor's pointer is an ordinary one, which the runtime may follow.
    #[inline]
    pub fn is_in_host_memory(self) -> bool {
        const { assert!(REAL as i8 == i8::MIN) };
        self.0 as i8 >= Self::HANDLE.0 as i8
    }

    /// Whether the elements can be read where they are.
    #[inline]
    pub fn is_cpu(self) -> bool {
        self.0 < SIMULATED
    }
}

/// What can ask for a device: text, a [`DeviceSpec`] or a [`Device`].
pub trait IntoDeviceSpec {
    /// The spec.
    ///
    /// # Errors
    /// If text is not a device name.
    fn into_device_spec(self) -> Result<DeviceSpec>;
}

macro_rules! specs {
    ($($type:ty: |$this:ident| $spec:expr,)*) => {$(
        impl IntoDeviceSpec for $type {
            fn into_device_spec(self) -> Result<DeviceSpec> {
                let $this = self;
                Ok($spec)
            }
        }
    )*};
}

specs! {
    &str: |text| text.parse()?,
    &String: |text| text.parse()?,
    String: |text| text.parse()?,
    DeviceSpec: |spec| spec,
    &DeviceSpec: |spec| spec.clone(),
    Device: |device| device.spec(),
    &Device: |device| device.spec(),
}
