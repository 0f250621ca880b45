//! Contiguous elements that can be written.
//!
//! The invariant: an output is an exclusive borrow of `len` valid elements of its dtype.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice;

use super::AnyView;
use crate::cpu::{Cpu, copy};
use crate::error::error;
use crate::tensor::layout::{Dims, Layout, element_count};
use crate::{DType, Element, Result};

/// The elements that a kernel writes, in row-major order, of a dtype that is known at run time.
#[derive(Debug)]
pub struct AnyOutput<'a> {
    data: *mut u8,
    dtype: DType,
    len: usize,
    shape: &'a [usize],
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: an output is an exclusive borrow of plain data.
unsafe impl Send for AnyOutput<'_> {}
// SAFETY: as above; nothing is written through a shared reference.
unsafe impl Sync for AnyOutput<'_> {}

impl<'a> AnyOutput<'a> {
    /// Gives a slice a shape.
    pub fn new<E: Element>(elements: &'a mut [E], shape: &'a [usize]) -> Result<Self> {
        let (len, given) = (element_count(shape)?, elements.len());
        if len != given {
            return Err(error!(Shape, "shape {shape:?} needs {len} elements, but the buffer has {given}"));
        }
        Ok(Self { data: elements.as_mut_ptr().cast(), dtype: E::DTYPE, len, shape, borrow: PhantomData })
    }

    /// # Safety
    /// The invariant holds, `data` is aligned and not null, and the layout is contiguous.
    #[inline]
    pub(crate) unsafe fn from_raw(data: *mut u8, dtype: DType, layout: &'a Layout) -> Self {
        Self { data, dtype, len: layout.len, shape: &layout.shape, borrow: PhantomData }
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The same output with its element type, or an error if that is not `E`.
    #[inline]
    pub fn typed<E: Element>(self) -> Result<Output<'a, E>> {
        super::check_dtype(self.dtype, E::DTYPE)?;
        // SAFETY: the invariant.
        let elements = unsafe { slice::from_raw_parts_mut(self.data.cast(), self.len) };
        Ok(Output { elements, shape: self.shape })
    }

    /// Fills the output from a view of the same shape, converting as [`Element::from_scalar`] does.
    pub fn copy_from(&mut self, cpu: &Cpu, source: AnyView<'_>) -> Result<()> {
        if source.shape() != self.shape {
            return Err(error!(Shape, "cannot copy shape {:?} into shape {:?}", source.shape(), self.shape));
        }
        self.copy_at(cpu, &Dims::from_elem(0, self.shape.len()), source)
    }

    /// Copies a view to the block that starts at the index `corner`, converting likewise.
    pub fn copy_at(&mut self, cpu: &Cpu, corner: &[usize], source: AnyView<'_>) -> Result<()> {
        let (block, rank) = (source.shape(), self.shape.len());
        if corner.len() != rank
            || block.len() != rank
            || (0..rank).any(|axis| corner[axis].saturating_add(block[axis]) > self.shape[axis])
        {
            return Err(error!(
                Shape,
                "a block {block:?} at {corner:?} does not fit in shape {:?}", self.shape
            ));
        }
        let strides = self.strides();
        let offset: usize = corner.iter().zip(&strides).map(|(index, &stride)| index * stride as usize).sum();
        let target = self.data.wrapping_add(offset * self.dtype.size());
        // SAFETY: the block is inside the output, which no view can overlap.
        unsafe { copy::strided(cpu, source, target, self.dtype, &strides) }
    }

    pub(crate) fn data(&self) -> *mut u8 {
        self.data
    }

    fn strides(&self) -> Dims<isize> {
        let mut strides = Dims::from_elem(1, self.shape.len());
        for axis in (1..self.shape.len()).rev() {
            strides[axis - 1] = strides[axis] * self.shape[axis] as isize;
        }
        strides
    }

    /// Sets every element to zero.
    pub fn zero(&mut self) {
        // SAFETY: the invariant; zero bytes are an element of every dtype.
        unsafe { self.data.write_bytes(0, self.len * self.dtype.size()) }
    }

    /// Fills the output from its native bytes. Any byte but 0 is a true `bool`.
    pub(crate) fn read_from(&mut self, reader: &mut dyn std::io::Read) -> std::io::Result<()> {
        // SAFETY: the invariant; any bytes are elements, but for `bool`, whose bytes are made valid first.
        let target = unsafe { slice::from_raw_parts_mut(self.data, self.len * self.dtype.size()) };
        if self.dtype != DType::Bool {
            return reader.read_exact(target);
        }
        let mut bytes = [0; 4096];
        for part in target.chunks_mut(bytes.len()) {
            reader.read_exact(&mut bytes[..part.len()])?;
            part.iter_mut().zip(&bytes).for_each(|(slot, &byte)| *slot = u8::from(byte != 0));
        }
        Ok(())
    }
}

/// The elements that a kernel writes: a slice in row-major order, with a shape.
#[derive(Debug)]
pub struct Output<'a, E> {
    elements: &'a mut [E],
    shape: &'a [usize],
}

impl<'a, E: Element> Output<'a, E> {
    /// Gives a slice a shape.
    pub fn new(elements: &'a mut [E], shape: &'a [usize]) -> Result<Self> {
        AnyOutput::new(elements, shape)?.typed()
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The shape as an array, for `let [rows, columns] = out.dims()?`.
    pub fn dims<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        super::dims(self.shape)
    }

    /// The elements, for as long as the call lasts.
    #[inline]
    pub fn into_slice(self) -> &'a mut [E] {
        self.elements
    }

    /// The same output without its element type, which has the copying methods.
    #[inline]
    pub fn as_any(&mut self) -> AnyOutput<'_> {
        let (data, len) = (self.elements.as_mut_ptr().cast(), self.elements.len());
        AnyOutput { data, dtype: E::DTYPE, len, shape: self.shape, borrow: PhantomData }
    }
}

impl<E> Deref for Output<'_, E> {
    type Target = [E];

    #[inline]
    fn deref(&self) -> &[E] {
        self.elements
    }
}

impl<E> DerefMut for Output<'_, E> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [E] {
        self.elements
    }
}
