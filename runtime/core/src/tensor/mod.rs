//! Tensors: making, viewing and reading them.

mod attachment;
mod bodiless;
mod borrowed;
mod destination;
mod dim;
mod display;
#[cfg(feature = "safetensors")]
pub mod file;
mod foreign;
pub(crate) mod layout;
mod node;
mod operators;
pub(crate) mod slab;
mod strings;
mod views;

pub use borrowed::TensorRef;
pub(crate) use destination::check_fit;
pub use destination::{Destination, Target};
pub(crate) use dim::forget_symbolic_dims;
pub use dim::{Dim, Extents, Shape};
pub(crate) use display::Shown;
pub use node::Tensor;
pub(crate) use node::{SMALL_BYTES, clear_shelves, reach};

use crate::cpu::Cpu;
use crate::error::error;
use crate::view::{AnyOutput, AnyView};
use crate::{DType, Element, Result, Scalar, with_element};

impl Tensor {
    /// A tensor of rank 0.
    pub fn scalar<E: Element>(value: E) -> Self {
        Self::from_vec(vec![value], []).expect("rank 0 has one element")
    }

    /// A tensor of rank 1, with a copy of `elements`, which is allocated as a `Vec` is.
    pub fn from_slice<E: Element>(elements: &[E]) -> Self {
        Self::from_vec(elements.to_vec(), [elements.len()]).expect("the shape is the length")
    }

    /// A tensor with a copy of elements that are in row-major order and in this processor's byte order.
    /// They need not be aligned, and any byte but 0 is a true `bool`.
    pub fn from_bytes(dtype: DType, shape: impl AsRef<[usize]>, bytes: &[u8]) -> Result<Self> {
        let (shape, given) = (shape.as_ref(), bytes.len());
        let wanted = layout::element_count(shape)? * dtype.size();
        if wanted != given {
            return Err(error!(Shape, "{dtype}{shape:?} needs {wanted} bytes, but {given} were given"));
        }
        Self::from_reader(dtype, shape, bytes)
    }

    /// As [`from_bytes`](Self::from_bytes), with the next bytes of `reader`, which go straight to the tensor.
    ///
    /// # Errors
    /// Also if the reader fails, or ends early.
    pub fn from_reader(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        mut reader: impl std::io::Read,
    ) -> Result<Self> {
        let shape = shape.as_ref();
        let mut tensor = Self::unfilled(dtype, shape)?;
        let outcome = tensor.output().read_from(&mut reader);
        outcome.map_err(|cause| error!(File, "cannot read the bytes of {dtype}{shape:?}: {cause}"))?;
        Ok(tensor)
    }

    /// A tensor whose element at each row-major position is `element(position)`.
    pub fn from_fn<E: Element>(
        shape: impl AsRef<[usize]>,
        mut element: impl FnMut(usize) -> E,
    ) -> Result<Self> {
        let mut tensor = Self::unfilled(E::DTYPE, shape.as_ref())?;
        for (position, slot) in tensor.output().typed()?.iter_mut().enumerate() {
            *slot = element(position);
        }
        Ok(tensor)
    }

    /// A tensor with `value` everywhere.
    pub fn full<E: Element>(value: E, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::from_fn(shape, |_| value)
    }

    /// A tensor of zeros.
    pub fn zeros(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        let mut tensor = Self::unfilled(dtype, shape.as_ref())?;
        tensor.output().zero();
        Ok(tensor)
    }

    /// A tensor of ones.
    pub fn ones(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::filled(Scalar::Bool(true), dtype, shape.as_ref())
    }

    pub(crate) fn filled(value: Scalar, dtype: DType, shape: &[usize]) -> Result<Self> {
        node::check_element(dtype)?;
        with_element!(dtype, E => Self::full(E::from_scalar(value), shape))
    }

    /// The extent of each axis. If one is symbolic, this fails its trace: use [`dim`](Self::dim).
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.note_read("shape");
        &self.layout().shape
    }

    /// The shape as an array, for `let [batch, tokens] = x.dims()?`.
    pub fn dims<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        self.symbolic_error("dims").map_or_else(|| crate::view::dims(self.shape()), Err)
    }

    /// The distance between neighbours along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.note_read("strides");
        &self.layout().strides
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.layout().shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.note_read("len");
        self.layout().len
    }

    /// The bytes that the elements would take if they were contiguous.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len() * self.dtype().size()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements are adjacent and in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.layout().contiguous && !self.is_traced()
    }

    /// This tensor if it is contiguous, otherwise a contiguous copy on the same device.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_traced() {
            return self.traced_view(crate::staging::ViewOp::Contiguous);
        }
        if self.is_contiguous() { Ok(self.clone()) } else { self.duplicate() }
    }

    /// The elements of a tensor on a CPU device, borrowed.
    #[inline]
    pub fn view(&self) -> Result<AnyView<'_>> {
        self.check_readable().map(|()| self.elements())
    }

    #[inline]
    fn check_readable(&self) -> Result<()> {
        if self.home().is_cpu() {
            return Ok(());
        }
        Err(error!(
            Device,
            "the elements are on {:#}; use `to_vec`, or call `to_device(\"cpu\")` first",
            self.location()?
        ))
    }

    /// The elements of a contiguous tensor on a CPU device, with no copy.
    pub fn as_slice<E: Element>(&self) -> Result<&[E]> {
        let elements = self.view()?.typed()?.as_slice();
        elements.ok_or_else(|| {
            error!(Shape, "the elements are not contiguous; call `contiguous` first, or use `to_vec`")
        })
    }

    /// The elements, for writing. They are copied first if they are shared or not contiguous.
    pub fn as_mut_slice<E: Element>(&mut self) -> Result<&mut [E]> {
        self.check_readable()?;
        self.make_writable()?;
        Ok(self.output().typed()?.into_slice())
    }

    pub(crate) fn make_writable(&mut self) -> Result<()> {
        self.location()?;
        self.drop_mirrors();
        if !self.is_writable() {
            *self = self.duplicate()?;
        }
        Ok(())
    }

    /// A copy of the elements, in row-major order, from whichever device has them.
    pub fn to_vec<E: Element>(&self) -> Result<Vec<E>> {
        if !self.home().is_cpu() {
            return self.readable("to_vec")?.to_vec();
        }
        let (view, len) = (self.elements().typed::<E>()?, self.len());
        let mut elements = bytemuck::try_zeroed_vec(len).map_err(|()| {
            error!(Memory, "cannot allocate a vector of {len} elements; read a slice of the tensor")
        })?;
        match view.as_slice() {
            Some(slice) => elements.copy_from_slice(slice),
            None => AnyOutput::new(&mut elements, self.shape())?.copy_from(&Cpu::current()?, *view)?,
        }
        Ok(elements)
    }

    /// A copy of the bytes of the elements, as [`from_bytes`](Self::from_bytes) takes them.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let dense = self.readable("to_bytes")?.contiguous()?;
        Ok(dense.elements().as_bytes().expect("it is contiguous").to_vec())
    }

    /// The only element.
    pub fn item<E: Element>(&self) -> Result<E> {
        self.location()?;
        match self.len() {
            1 if self.home().is_cpu() => Ok(self.as_slice()?[0]),
            1 => self.readable("item")?.item(),
            _ => Err(error!(
                Shape,
                "`item` needs one element, but the shape is {:?}; use `to_vec`",
                self.shape()
            )),
        }
    }
}
