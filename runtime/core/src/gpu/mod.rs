//! CUDA C kernels for general ops, and what their launch functions can ask of a GPU.
//!
//! All of it is plain data, so it needs no driver and is in every build.

mod entry;
mod kernel;
mod view;

#[doc(hidden)]
pub use entry::{Entry, Message, Parameter, check_entry};
#[doc(hidden)]
pub use kernel::OPSMITH_0_1_CUDA_KERNELS as CUDA_KERNELS;
pub use kernel::{CudaKernel, GpuCall, GpuInput};
pub use view::GpuView;

use crate::op::Attribute;
use crate::view::AnyView;
use crate::{DType, Element, Error, Result, Scalar, TensorRef};

/// The work that a launch function can put on a GPU. It runs in order, some time after the call.
pub trait Gpu {
    /// Launches the `__global__` function `entry` of the op's source. An empty grid launches nothing.
    ///
    /// It is an error if `arguments` do not match the function's parameters.
    fn launch(&mut self, entry: &str, grid: Grid, arguments: &[Arg<'_>]) -> Result<()>;

    /// Copies `from`, broadcast, over `to`, converting as `cast` does. Both may have any strides.
    fn copy(&mut self, from: &GpuView, to: &GpuView) -> Result<()>;

    /// Sets `c` to the matrix product of `a` and `b`, or with `accumulate` adds that to it.
    ///
    /// Each has two axes or more, and any strides; the leading axes of `a` and `b` broadcast to those of `c`.
    /// They are floats of one dtype, except that `c` may be `f32` where the others are of a half type.
    fn matmul(&mut self, a: &GpuView, b: &GpuView, c: &GpuView, accumulate: bool) -> Result<()>;

    /// Contiguous working memory, with undefined contents, until the end of the call.
    fn scratch(&mut self, dtype: DType, shape: &[usize]) -> Result<GpuView>;

    /// A copy of a small table in host memory, until the end of the call.
    fn upload(&mut self, table: AnyView<'_>) -> Result<GpuView>;

    /// The argument for a `Fault` parameter. If a kernel raises it, the call fails with `describe` of its values.
    fn fault(&mut self, describe: fn([i64; 3]) -> Error) -> Result<Arg<'static>>;
}

impl dyn Gpu + '_ {
    /// [`upload`](Gpu::upload) of a list of numbers.
    pub fn upload_slice<E: Element>(&mut self, table: &[E]) -> Result<GpuView> {
        self.upload(TensorRef::new(table, [table.len()])?.view()?)
    }

    /// `view` in `dtype`: itself, or a contiguous copy in working memory.
    pub fn converted(&mut self, view: &GpuView, dtype: DType) -> Result<GpuView> {
        if view.dtype() == dtype { Ok(view.clone()) } else { self.copied(view, dtype) }
    }

    /// `view`, or if it is not contiguous, a copy in working memory that is.
    pub fn contiguous(&mut self, view: &GpuView) -> Result<GpuView> {
        if view.is_contiguous() { Ok(view.clone()) } else { self.copied(view, view.dtype()) }
    }

    fn copied(&mut self, view: &GpuView, dtype: DType) -> Result<GpuView> {
        let copy = self.scratch(dtype, view.shape())?;
        self.copy(view, &copy).map(|()| copy)
    }

    /// Sets every element of `to`.
    pub fn fill(&mut self, to: &GpuView, value: f64) -> Result<()> {
        self.copy(&GpuView::number(Scalar::Float(value), to.dtype()), to)
    }
}

/// The threads of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// `gridDim`.
    pub blocks: [usize; 3],
    /// `blockDim`.
    pub threads: [u32; 3],
    /// The size of the `extern __shared__` array, up to 48 KiB.
    pub shared_bytes: u32,
}

impl Grid {
    /// The most blocks along x.
    pub const MAX_BLOCKS: usize = i32::MAX as usize;

    /// A thread for each of `len` items, as the loop `for (i64 index : each(len))` expects.
    pub fn each(len: usize) -> Self {
        const THREADS: u32 = 256;
        Self::blocks(len.div_ceil(THREADS as usize).min(Self::MAX_BLOCKS), THREADS)
    }

    /// A row of `threads` along x, up to 256 and rounded up to a power of two, for each of `rows`. A block has 256
    /// threads, and `row_index()` tells each its row, which can be past the last.
    pub fn rows(rows: usize, threads: usize) -> Self {
        let along = threads.clamp(1, 256).next_power_of_two() as u32;
        Self { threads: [along, 256 / along, 1], ..Self::blocks(rows.div_ceil(256 / along as usize), along) }
    }

    /// So many blocks of so many threads, all along x.
    pub fn blocks(blocks: usize, threads: u32) -> Self {
        Self { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// An argument of a launch. `.into()` makes one of a view, an optional view, a number, a dtype or a list.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// For a `View`, an `Output`, an `AnyView` or an `AnyOutput`. With none, the parameter tests false.
    View(Option<&'a GpuView>),
    /// For a number, a `DType`, `Ints` or `Floats`.
    Given(Attribute<'a>),
    /// What [`Gpu::fault`] gives: the address of the record.
    Fault(u64),
}

impl<'a> From<&'a GpuView> for Arg<'a> {
    fn from(view: &'a GpuView) -> Self {
        Self::View(Some(view))
    }
}

impl<'a> From<Option<&'a GpuView>> for Arg<'a> {
    fn from(view: Option<&'a GpuView>) -> Self {
        Self::View(view)
    }
}

impl<'a, A: Into<Attribute<'a>>> From<A> for Arg<'a> {
    fn from(value: A) -> Self {
        Self::Given(value.into())
    }
}
