//! A CUDA C kernel that is attached to an op, and the arguments of one call of it.

use std::ptr;

use super::{Gpu, GpuView};
use crate::error::error;
use crate::op::{Attribute, FromAttribute, OpDef};
use crate::view::AnyView;
use crate::{DType, Result};

#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_CUDA_KERNELS: [CudaKernel];

/// What `unsafe_cuda` attaches to a general op.
#[derive(Debug)]
pub struct CudaKernel {
    /// The op that it serves.
    pub op: fn() -> &'static OpDef,
    /// The dtypes that it serves.
    pub dtypes: &'static [DType],
    /// The highest priority wins. An op's own kernel has 0.
    pub priority: i32,
    /// The file and line that attach it.
    pub location: &'static str,
    /// Its CUDA C.
    pub source: &'static str,
    /// What launches it. With none, the source's one function gets the op's own arguments.
    #[expect(clippy::type_complexity, reason = "it is named nowhere else")]
    pub launch: Option<fn(&mut dyn Gpu, &GpuCall<'_>) -> Result<()>>,
}

impl OpDef {
    /// The hand-written CUDA kernel for `dtype`, if there is one. A tie is an error.
    pub fn cuda_kernel(&self, dtype: DType) -> Result<Option<&'static CudaKernel>> {
        let serving = || self.cuda_kernels().filter(|kernel| kernel.dtypes.contains(&dtype));
        let Some(best) = serving().max_by_key(|kernel| kernel.priority) else { return Ok(None) };
        let tied = serving().filter(|kernel| kernel.priority == best.priority).map(|kernel| kernel.location);
        crate::op::refuse_tie(dtype, best.priority, tied).map_err(|error| error.in_op(self.name()))?;
        Ok(Some(best))
    }

    pub(crate) fn cuda_kernels(&self) -> impl Iterator<Item = &'static CudaKernel> {
        OPSMITH_0_1_CUDA_KERNELS.iter().filter(move |kernel| ptr::eq((kernel.op)(), self))
    }
}

/// One input of a general op on a GPU.
#[derive(Clone, Debug)]
pub enum GpuInput<'a> {
    /// An optional input that was not given.
    Absent,
    /// A tensor. One that the op updates is contiguous.
    One(GpuView),
    /// A list of tensors.
    Many(Vec<GpuView>),
    /// A tensor that the op keeps in `host_memory`.
    Host(AnyView<'a>),
}

/// The arguments of a general op on a GPU, already checked against its signature and shape function.
#[derive(Clone, Copy, Debug)]
pub struct GpuCall<'a> {
    /// One for each input of the signature.
    pub inputs: &'a [GpuInput<'a>],
    /// They are contiguous, and hold zeros unless the op `overwrites` them.
    pub outputs: &'a [GpuView],
    /// One for each attribute of the signature.
    pub attributes: &'a [Attribute<'a>],
}

#[doc(hidden)]
impl<'a> GpuCall<'a> {
    pub fn optional(&self, index: usize) -> Result<Option<&'a GpuView>> {
        match self.inputs.get(index) {
            Some(GpuInput::One(view)) => Ok(Some(view)),
            Some(GpuInput::Absent) => Ok(None),
            _ => Err(mismatch("input", index)),
        }
    }

    pub fn optional_host(&self, index: usize) -> Result<Option<AnyView<'a>>> {
        match self.inputs.get(index) {
            Some(GpuInput::Host(view)) => Ok(Some(*view)),
            Some(GpuInput::Absent) => Ok(None),
            _ => Err(mismatch("input", index)),
        }
    }

    pub fn input(&self, index: usize) -> Result<&'a GpuView> {
        self.optional(index)?.ok_or_else(|| mismatch("input", index))
    }

    pub fn input_host(&self, index: usize) -> Result<AnyView<'a>> {
        self.optional_host(index)?.ok_or_else(|| mismatch("input", index))
    }

    pub fn variadic(&self, index: usize) -> Result<&'a [GpuView]> {
        let Some(GpuInput::Many(views)) = self.inputs.get(index) else {
            return Err(mismatch("input", index));
        };
        Ok(views)
    }

    pub fn output(&self, index: usize) -> Result<&'a GpuView> {
        self.outputs.get(index).ok_or_else(|| mismatch("output", index))
    }

    pub fn attribute<A: FromAttribute<'a>>(&self, index: usize) -> Result<A> {
        let value = self.attributes.get(index).and_then(|&value| A::from_attribute(value));
        value.ok_or_else(|| mismatch("attribute", index))
    }
}

#[cold]
fn mismatch(what: &str, index: usize) -> crate::Error {
    error!(Argument, "{what} {index} of the call is not what the op's signature says")
}
