//! What the runtime asks of a kind of device.

use super::Device;
use crate::eager::{Invocation, Slots};
use crate::{DType, Result, Tensor};

/// The memory and the kernels of one kind of device. Each method gets the device that is meant.
pub(crate) trait DeviceBackend: Sync {
    /// A contiguous copy, on `device`, of a tensor in host memory.
    fn upload(&self, tensor: &Tensor, device: Device) -> Result<Tensor>;

    /// A contiguous copy, on the host, of a tensor of this backend.
    fn download(&self, tensor: &Tensor) -> Result<Tensor>;

    /// A contiguous copy of a tensor of this backend, on `device`, which is of this backend too.
    fn copy(&self, tensor: &Tensor, device: Device) -> Result<Tensor>;

    /// Runs the op's kernel for `key`. The inputs are where the op expects them.
    fn run(&self, device: Device, call: &mut Invocation<'_, '_>, key: DType, slots: &mut Slots)
    -> Result<()>;
}

/// The host's processor, whose devices all use ordinary memory.
pub(super) struct Processor;

impl DeviceBackend for Processor {
    fn upload(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        self.copy(tensor, device)
    }

    fn download(&self, tensor: &Tensor) -> Result<Tensor> {
        self.copy(tensor, Device::HOST)
    }

    fn copy(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        let mut copy = tensor.elements().to_tensor()?;
        copy.move_to(device.home());
        Ok(copy)
    }

    fn run(
        &self,
        device: Device,
        call: &mut Invocation<'_, '_>,
        key: DType,
        slots: &mut Slots,
    ) -> Result<()> {
        let kernel = call.op.kernel(device.backend(), key)?;
        call.run_for(device, key, kernel, slots)
    }
}
