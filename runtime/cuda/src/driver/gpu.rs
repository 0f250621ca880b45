//! Finding the GPUs, and opening one.
#![expect(unsafe_code)]

use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fmt};

use cust::device::Device;
use cust::sys::CUdevice_attribute::{self, *};
use opsmith_core::limits::MAX_DEVICES;
use opsmith_core::{Error, Result};

use super::api;
use super::context::{Context, Current};
use super::pool::Pool;
use super::status::NO_DEVICE;
use super::stream::Lane;
use super::transfer::Staging;
use crate::error;

/// What a GPU is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The name of the card.
    pub name: String,
    /// Its compute capability, as 90 for 9.0.
    pub architecture: u32,
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
    /// The bytes of its memory.
    pub memory: usize,
    pub(super) has_ordered_allocator: bool,
    device: Device,
}

impl GpuInfo {
    fn query(ordinal: u32) -> Result<Self> {
        let device = Device::get_device(ordinal).map_err(unanswered)?;
        let attribute = |attribute: CUdevice_attribute| {
            let mut value = 0;
            // SAFETY: the call only writes the number.
            unsafe { api::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }
                .map(|()| value as u32)
        };
        Ok(Self {
            name: device.name().map_err(unanswered)?,
            architecture: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory: device.total_memory().map_err(unanswered)?,
            has_ordered_allocator: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            device,
        })
    }
}

impl fmt::Display for GpuInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, architecture, multiprocessors, memory, .. } = self;
        write!(f, "{name} (sm_{architecture}, {multiprocessors} multiprocessors, {} MiB)", memory >> 20)
    }
}

/// cust's `Display` would ask the driver again, and panics if that fails too.
fn unanswered(cause: cust::error::CudaError) -> Error {
    error!(Device, "the driver cannot describe its GPUs ({cause:?}); see `nvidia-smi`")
}

/// The driver, once it has started.
#[derive(Debug)]
pub(crate) struct Driver {
    /// The newest CUDA that it runs, as 13.
    pub major: u32,
    pub infos: Vec<GpuInfo>,
    opened: Vec<OnceLock<Gpu>>,
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

impl Driver {
    /// Starts the driver the first time, which opens no context.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        DRIVER.get_or_init(Self::start).as_ref().map_err(Clone::clone)
    }

    fn start() -> Result<Self> {
        #[cfg(feature = "forwarders")]
        if let Err(cause) = &*super::forwarders::DRIVER {
            let fix = "install one, or name it with OPSMITH_CUDA_LIB";
            return Err(error!(Device, "there is no NVIDIA driver ({cause}); {fix}"));
        }
        let mut version = 0;
        // SAFETY: the calls only start the driver and write the number.
        unsafe { api::cuInit(0).and_then(|()| api::cuDriverGetVersion(&mut version)) }?;
        let ordinals = ordinals(Device::num_devices().map_err(unanswered)?)?;
        let infos: Vec<_> =
            ordinals.into_iter().take(MAX_DEVICES).map(GpuInfo::query).collect::<Result<_>>()?;
        if infos.is_empty() {
            return Err(super::status::Failure { function: "cuDeviceGetCount", code: NO_DEVICE }.into());
        }
        Ok(Self {
            major: version as u32 / 1000,
            opened: infos.iter().map(|_| OnceLock::new()).collect(),
            infos,
        })
    }

    /// The GPUs that are in use. This starts nothing.
    pub fn opened() -> impl Iterator<Item = &'static Gpu> {
        DRIVER.get().into_iter().flatten().flat_map(|driver| &driver.opened).filter_map(OnceLock::get)
    }
}

/// The driver's number of each `GPU:n`. One card may be listed twice, to try a program for two on it.
fn ordinals(count: u32) -> Result<Vec<u32>> {
    let Some(list) = env::var_os("OPSMITH_CUDA_DEVICES").filter(|list| !list.is_empty()) else {
        return Ok((0..count).collect());
    };
    let ordinal = |text: &str| text.trim().parse().ok().filter(|&ordinal| ordinal < count);
    list.to_str().and_then(|list| list.split(',').map(ordinal).collect()).ok_or_else(|| {
        error!(Device, "OPSMITH_CUDA_DEVICES is {list:?}; list numbers below {count}, as in 0,1, or unset it")
    })
}

/// A GPU that is in use. It stays open for as long as the process lives.
#[derive(Debug)]
pub(crate) struct Gpu {
    pub id: usize,
    pub info: &'static GpuInfo,
    /// Where all work runs.
    pub lane: Lane,
    /// Where graphs are recorded, one at a time. Nothing runs there.
    pub(super) recorder: Mutex<Lane>,
    pub(super) pool: Mutex<Pool>,
    pub(super) staging: Staging,
    pub(super) context: Context,
}

impl Gpu {
    /// `GPU:id`, opened if need be. After a failure, such as a lack of memory, the next call tries again.
    #[inline]
    pub fn get(id: usize) -> Result<&'static Self> {
        let driver = Driver::get()?;
        let missing = || error!(Device, "there is no GPU:{id}; ask for one below {}", driver.infos.len());
        driver.opened.get(id).ok_or_else(missing)?.get().map_or_else(|| Self::open(driver, id), Ok)
    }

    #[cold]
    fn open(driver: &'static Driver, id: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = driver.opened[id].get() {
            return Ok(gpu);
        }
        let info = &driver.infos[id];
        let context = Context::retain(info.device.as_raw())?;
        let _current = context.enter()?;
        let (lane, recorder) = (Lane::new()?, Mutex::new(Lane::new()?));
        let (pool, staging) = (Mutex::new(Pool::new(info.memory)?), Staging::default());
        Ok(driver.opened[id].get_or_init(|| Self { id, info, lane, recorder, pool, staging, context }))
    }

    /// Makes its context the thread's until the guard is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        Ok(self.context.enter()?)
    }

    /// Waits for all that has been queued.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        Ok(self.lane.stream.synchronize()?)
    }
}
