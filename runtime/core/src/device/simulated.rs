//! A stand-in for a GPU. It shows placement and copies, and computes on the host.

use super::Device;
use super::backend::{DeviceBackend, Processor};
use crate::eager::{Invocation, Slots};
use crate::error::error;
use crate::{DType, Result, Tensor};

/// Its memory is the host's, but a `Tensor` refuses to show it, and its kernels refuse any other.
pub(super) struct SimulatedGpu;

impl DeviceBackend for SimulatedGpu {
    fn upload(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        Processor.copy(tensor, device)
    }

    fn download(&self, tensor: &Tensor) -> Result<Tensor> {
        Processor.download(tensor)
    }

    fn copy(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        Processor.copy(tensor, device)
    }

    fn run(
        &self,
        device: Device,
        call: &mut Invocation<'_, '_>,
        key: DType,
        slots: &mut Slots,
    ) -> Result<()> {
        let signature = call.op.signature();
        for (index, argument) in call.arguments.iter().enumerate() {
            let expected = signature.traits.input_device(index, device);
            let mut homes = argument.tensors().filter_map(|tensor| tensor.home().device());
            if let Some(found) = homes.find(|&found| found != expected) {
                let name = signature.inputs[index].name;
                return Err(error!(
                    Device,
                    "`{name}` is on {found:#}, which {device:#} cannot read; copy it first"
                ));
            }
        }
        Processor.run(device, call, key, slots)
    }
}
