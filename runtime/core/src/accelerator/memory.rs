//! Tensors in the memory of real GPUs, and their copies.

use super::{Job, get};
use crate::device::DeviceBackend;
use crate::eager::{Invocation, Slots, accelerated};
use crate::gpu::GpuView;
use crate::{DType, Device, Result, Tensor};

/// Real GPUs, through the backend that is linked.
pub(crate) struct Accelerated;

impl Tensor {
    /// The elements of a tensor on a real GPU.
    #[inline]
    pub(crate) fn on_gpu(&self) -> GpuView {
        self.laid_out_at(self.data().addr() as u64)
    }

    /// Elements of this dtype and layout, at an address on a GPU.
    #[inline]
    pub(crate) fn laid_out_at(&self, address: u64) -> GpuView {
        GpuView::new(address, self.dtype(), &self.layout().shape, &self.layout().strides)
    }

    fn start(&self) -> Result<(Device, u64)> {
        Ok((self.location()?, self.data().addr() as u64))
    }
}

impl DeviceBackend for Accelerated {
    fn upload(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        let (dense, copy) =
            (tensor.contiguous()?, Tensor::unfilled_on(device, tensor.dtype(), tensor.shape())?);
        let bytes = dense.elements().as_bytes().expect("it is contiguous");
        // SAFETY: the copy is new, and has as many bytes.
        unsafe { get().upload(bytes, copy.start()?) }.map(|()| copy)
    }

    fn download(&self, tensor: &Tensor) -> Result<Tensor> {
        // A kernel may have left any byte in a `bool`, so those arrive as bytes.
        let is_bool = tensor.dtype() == DType::Bool;
        let dtype = if is_bool { DType::U8 } else { tensor.dtype() };
        let (mut copy, dense) = (Tensor::unfilled(dtype, tensor.shape())?, tensor.contiguous()?);
        // SAFETY: any bytes are elements of the copy, which is new, and `dense` has as many.
        let bytes = unsafe {
            let bytes = std::slice::from_raw_parts_mut(copy.output().data(), dense.byte_len());
            get().download(dense.start()?, bytes).map(|()| bytes)?
        };
        if is_bool { Tensor::from_bytes(DType::Bool, tensor.shape(), bytes) } else { Ok(copy) }
    }

    fn copy(&self, tensor: &Tensor, device: Device) -> Result<Tensor> {
        let copy = Tensor::unfilled_on(device, tensor.dtype(), tensor.shape())?;
        if tensor.is_contiguous() || tensor.home() != device.home() {
            let dense = tensor.contiguous()?;
            // SAFETY: the copy is new, and has as many bytes.
            unsafe { get().copy(dense.start()?, copy.start()?, copy.byte_len()) }?;
        } else {
            // SAFETY: both are on the device, in one dtype and shape, and the copy is new.
            unsafe {
                get().run(device, "contiguous", &Job::Copy { from: &tensor.on_gpu(), to: &copy.on_gpu() })
            }?;
        }
        Ok(copy)
    }

    fn run(
        &self,
        device: Device,
        call: &mut Invocation<'_, '_>,
        key: DType,
        slots: &mut Slots,
    ) -> Result<()> {
        accelerated::run(device, call, key, slots)
    }
}
