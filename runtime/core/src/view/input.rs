//! Strided elements that can be read.
//!
//! The invariant: for `'a`, all memory from a view's lowest element to its highest holds valid
//! elements of its dtype, and nothing writes to it. Only the views that the drivers get can
//! be weaker: they make no slice, so there it holds for the elements alone.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Deref;
use std::slice;

use crate::cpu::Cpu;
use crate::tensor::layout::{Layout, broadcast_stride};
use crate::tensor::reach;
use crate::{DType, Element, Result, Tensor};

/// Borrowed, strided elements of a dtype that is known at run time.
#[derive(Clone, Copy, Debug)]
pub struct AnyView<'a> {
    data: *const u8,
    dtype: DType,
    contiguous: bool,
    len: usize,
    shape: &'a [usize],
    strides: &'a [isize],
}

// SAFETY: a view is a shared borrow of plain data.
unsafe impl Send for AnyView<'_> {}
// SAFETY: as above.
unsafe impl Sync for AnyView<'_> {}

impl<'a> AnyView<'a> {
    /// # Safety
    /// The invariant holds, and `data` is aligned and not null.
    #[inline]
    pub(crate) unsafe fn from_raw(data: *const u8, dtype: DType, layout: &'a Layout) -> Self {
        Self {
            data,
            dtype,
            contiguous: layout.contiguous,
            len: layout.len,
            shape: &layout.shape,
            strides: &layout.strides,
        }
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

    /// The shape as an array, for `let [rows, columns] = x.dims()?`.
    pub fn dims<const RANK: usize>(&self) -> Result<[usize; RANK]> {
        super::dims(self.shape)
    }

    /// The distance between neighbours along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &'a [isize] {
        self.strides
    }

    /// The stride along `axis` once the view is broadcast to `rank` axes.
    #[inline]
    pub fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        broadcast_stride(self.shape, self.strides, axis, rank)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the elements are adjacent and in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// The same view with its element type, or an error if that is not `E`.
    #[inline]
    pub fn typed<E: Element>(self) -> Result<View<'a, E>> {
        super::check_dtype(self.dtype, E::DTYPE).map(|()| View(self, PhantomData))
    }

    /// The bytes of the elements, if they are contiguous.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        // SAFETY: the invariant; elements have no padding.
        self.contiguous.then(|| unsafe { slice::from_raw_parts(self.data, self.len * self.dtype.size()) })
    }

    /// A contiguous copy.
    pub fn to_tensor(self) -> Result<Tensor> {
        self.converted(&Cpu::current()?, self.dtype)
    }

    /// A contiguous copy in any dtype, by the rules of [`Element::from_scalar`].
    pub fn converted(self, cpu: &Cpu, dtype: DType) -> Result<Tensor> {
        let mut tensor = Tensor::unfilled(dtype, self.shape)?;
        tensor.output().copy_from(cpu, self)?;
        Ok(tensor)
    }

    /// The elements as `E` in row-major order, copied only if they are not so already.
    #[inline]
    pub fn contiguous_as<E: Element>(self, cpu: &Cpu) -> Result<Contiguous<'a, E>> {
        let own = (self.dtype == E::DTYPE).then(|| View::<E>(self, PhantomData).as_slice()).flatten();
        Ok(Contiguous(match own {
            Some(elements) => Elements::Borrowed(elements),
            None => Elements::Copied(self.converted(cpu, E::DTYPE)?),
        }))
    }

    #[inline]
    pub(crate) fn data(&self) -> *const u8 {
        self.data
    }
}

/// Borrowed, strided elements of type `E`. The shape and strides come from [`AnyView`].
#[derive(Clone, Copy, Debug)]
pub struct View<'a, E>(AnyView<'a>, PhantomData<&'a [E]>);

impl<'a, E> Deref for View<'a, E> {
    type Target = AnyView<'a>;

    #[inline]
    fn deref(&self) -> &AnyView<'a> {
        &self.0
    }
}

impl<'a, E: Element> View<'a, E> {
    /// The elements, if they are contiguous.
    #[inline]
    pub fn as_slice(&self) -> Option<&'a [E]> {
        // SAFETY: the invariant.
        self.contiguous.then(|| unsafe { slice::from_raw_parts(self.data.cast(), self.len) })
    }

    /// The elements in row-major order, copied only if they are not contiguous.
    #[inline]
    pub fn contiguous(&self, cpu: &Cpu) -> Result<Contiguous<'a, E>> {
        self.contiguous_as(cpu)
    }

    /// All memory from the lowest element to the highest, and the position in it of the first
    /// element. Add index times stride for each axis to find any other.
    #[inline]
    pub fn span(&self) -> (&'a [E], usize) {
        if let Some(elements) = self.as_slice() {
            return (elements, 0);
        }
        let (low, high) = reach(self.shape, self.strides);
        // SAFETY: the invariant; a view that is not contiguous is not empty.
        let span =
            unsafe { slice::from_raw_parts(self.data.cast::<E>().offset(low), (high - low) as usize + 1) };
        (span, low.unsigned_abs())
    }

    /// The element at `index`, if that is in range.
    pub fn get(&self, index: &[usize]) -> Option<E> {
        if index.len() != self.shape.len()
            || index.iter().zip(self.shape).any(|(index, extent)| index >= extent)
        {
            return None;
        }
        let offset = index.iter().zip(self.strides).map(|(&index, stride)| index as isize * stride).sum();
        // SAFETY: the invariant; the index is in range.
        Some(unsafe { *self.data.cast::<E>().offset(offset) })
    }
}

/// Elements in row-major order, borrowed or copied.
#[derive(Debug)]
pub struct Contiguous<'a, E>(Elements<'a, E>);

#[derive(Debug)]
enum Elements<'a, E> {
    Borrowed(&'a [E]),
    Copied(Tensor),
}

impl<E: Element> Deref for Contiguous<'_, E> {
    type Target = [E];

    #[inline]
    fn deref(&self) -> &[E] {
        match &self.0 {
            Elements::Borrowed(elements) => elements,
            Elements::Copied(tensor) => tensor.as_slice().expect("the copy is contiguous, and of `E`"),
        }
    }
}
