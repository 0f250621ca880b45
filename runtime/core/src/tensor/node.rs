//! What a [`Tensor`] points to, and its recycling.
//!
//! The invariant: every position of a node's layout, counted from `data`, is a valid element of its
//! dtype in its own buffer or its base's, if its home is in host memory. Memory is written only through its sole owner.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::OnceLock;

use triomphe::{Arc, UniqueArc};

use super::attachment::Attachment;
use super::layout::{Layout, element_count};
use crate::device::Home;
use crate::error::error;
use crate::memory::Buffer;
use crate::view::{AnyOutput, AnyView};
use crate::{DType, Device, Element, Result};

/// An array of any rank, with one [`DType`].
///
/// A clone or a view shares the elements, and no op changes elements that are shared. Pass a
/// tensor to an op by value, and its buffer may become the output.
#[derive(Clone)]
pub struct Tensor(ManuallyDrop<Arc<Node>>);

struct Node {
    data: *mut u8,
    tag: Tag,
    /// Where the node goes when it is dropped: 0 if it has no buffer to keep.
    shelf: u8,
    /// The shelf that has room for a tensor of this dtype and shape.
    fitting_shelf: u8,
    /// On a shelf: how many nodes are below this one, and the first of them.
    depth: u8,
    below: Option<UniqueArc<Node>>,
    /// Whether the memory between the elements may be in use by someone else.
    has_foreign_gaps: bool,
    layout: Layout,
    /// The tensor that owns a view's memory.
    base: Option<Tensor>,
    buffer: Buffer,
    attachment: OnceLock<Box<Attachment>>,
}

/// Side by side, so that both are compared or copied at once.
#[derive(Clone, Copy)]
#[repr(C, align(2))]
struct Tag {
    dtype: DType,
    home: Home,
}

// SAFETY: `data` points into memory that the node keeps alive, and shared memory is only read.
unsafe impl Send for Node {}
// SAFETY: as above.
unsafe impl Sync for Node {}

/// Shelf `i > 0` holds nodes with buffers of `32 << i` bytes.
const SHELVES: usize = 8;
const DEPTH: u8 = 16;
pub(crate) const SMALL_BYTES: usize = 32 << (SHELVES - 1);

thread_local! {
    /// The top node of each shelf. A list needs fewer dependent loads than an array with a length.
    static IDLE: [Cell<Option<UniqueArc<Node>>>; SHELVES] = const { [const { Cell::new(None) }; SHELVES] };
}

#[inline(always)]
fn take(shelf: usize) -> Option<UniqueArc<Node>> {
    let node = IDLE.try_with(|idle| {
        let top = idle.get(shelf)?;
        let mut node = top.take()?;
        // The cell is empty, so there is nothing to drop.
        mem::forget(top.replace(node.below.take()));
        Some(node)
    });
    node.ok().flatten()
}

#[inline(always)]
fn shelf_for(bytes: usize) -> u8 {
    /// By cache lines. The instruction that finds a logarithm is slow on some processors.
    const SHELF_OF: [u8; SMALL_BYTES / 64 + 1] = {
        let (mut table, mut lines) = ([1; _], 2);
        while lines < table.len() {
            table[lines] = (lines - 1).ilog2() as u8 + 2;
            lines += 1;
        }
        table
    };
    SHELF_OF.get(bytes.div_ceil(64)).copied().unwrap_or(SHELVES as u8)
}

pub(crate) fn clear_shelves() {
    for shelf in 0..SHELVES {
        while let Some(mut node) = take(shelf) {
            node.buffer.free();
        }
    }
}

#[cold]
fn fresh(shelf: usize, buffer: Buffer) -> UniqueArc<Node> {
    let (data, shelf) = (buffer.data(), shelf as u8);
    UniqueArc::new(Node {
        data,
        tag: Tag { dtype: DType::U8, home: Home::HOST },
        shelf,
        fitting_shelf: 0,
        depth: 0,
        below: None,
        has_foreign_gaps: false,
        layout: Layout::SCALAR,
        base: None,
        buffer,
        attachment: OnceLock::new(),
    })
}

#[inline(always)]
fn bare() -> UniqueArc<Node> {
    let mut node = take(0).unwrap_or_else(|| fresh(0, Buffer::NONE));
    node.has_foreign_gaps = false;
    node
}

fn owning(buffer: Buffer) -> UniqueArc<Node> {
    let mut node = bare();
    (node.data, node.buffer) = (buffer.data(), buffer);
    node
}

#[inline(never)]
fn allocate(shelf: usize, bytes: usize) -> Result<UniqueArc<Node>> {
    Ok(if shelf < SHELVES {
        fresh(shelf, Buffer::pooled(32 << shelf)?)
    } else {
        owning(Buffer::pooled(bytes)?)
    })
}

#[inline(always)]
pub(super) fn check_element(dtype: DType) -> Result<()> {
    if dtype.is_element() {
        return Ok(());
    }
    Err(error!(
        DType,
        "no kernel makes {dtype} tensors; use `Tensor::from_strings`, or an op of a fallback runtime"
    ))
}

impl Node {
    /// Makes what an unshared buffer happens to hold into elements of `dtype`.
    #[inline(always)]
    fn make_valid(&mut self, dtype: DType) {
        if dtype == DType::Bool {
            // SAFETY: the buffer has a byte for each element, and no other owner.
            unsafe { self.data.write_bytes(0, self.layout.len) };
        }
    }
}

impl Drop for Tensor {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        recycle(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}

#[cold]
fn detach(node: &mut Node) {
    node.attachment.take();
}

fn recycle(node: Arc<Node>) {
    let Ok(mut node) = Arc::try_unique(node) else { return };
    if node.attachment.get_mut().is_some() {
        detach(&mut node);
    }
    if node.shelf == 0 && node.base.take().is_none() {
        node.buffer = Buffer::NONE;
    }
    _ = IDLE.try_with(|idle| {
        let top = &idle[usize::from(node.shelf) % SHELVES];
        let below = top.take();
        node.depth = below.as_ref().map_or(0, |below| below.depth + 1);
        if node.depth == DEPTH {
            return top.set(below);
        }
        // Both places are empty, so there is nothing to drop.
        mem::forget(mem::replace(&mut node.below, below));
        mem::forget(top.replace(Some(node)));
    });
}

impl Tensor {
    #[inline(always)]
    fn seal(mut node: UniqueArc<Node>, dtype: DType, home: Home) -> Self {
        (node.tag, node.fitting_shelf) = (Tag { dtype, home }, shelf_for(node.layout.len * dtype.size()));
        Self(ManuallyDrop::new(node.shareable()))
    }

    /// A contiguous tensor whose elements are valid but arbitrary.
    #[inline]
    pub(crate) fn unfilled(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::unfilled_at(Home::HOST, dtype, shape)
    }

    /// [`unfilled`](Self::unfilled), at a home whose memory is the host's.
    pub(crate) fn unfilled_at(home: Home, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_element(dtype)?;
        let len = element_count(shape)?;
        let (bytes, shelf) = (len * dtype.size(), shelf_for(len * dtype.size()).into());
        let mut node = take(shelf).map_or_else(|| allocate(shelf, bytes), Ok)?;
        node.layout.set_contiguous(shape, len);
        node.make_valid(dtype);
        Ok(Self::seal(node, dtype, home))
    }

    /// A contiguous tensor on a real GPU, whose bytes are arbitrary.
    pub(crate) fn unfilled_on(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_element(dtype)?;
        let len = element_count(shape)?;
        let mut node = owning(Buffer::on_gpu(device, len * dtype.size())?);
        node.layout.set_contiguous(shape, len);
        Ok(Self::seal(node, dtype, device.home()))
    }

    /// [`unfilled_at`](Self::unfilled_at), of rank 0.
    pub(crate) fn unfilled_scalar(home: Home, dtype: DType) -> Result<Self> {
        let mut node = take(1).map_or_else(|| allocate(1, dtype.size()), Ok)?;
        node.layout.set_contiguous(&[], 1);
        node.make_valid(dtype);
        Ok(Self::seal(node, dtype, home))
    }

    /// [`unfilled`](Self::unfilled), in the dtype, shape and home of `self`.
    #[inline(always)]
    pub(crate) fn unfilled_like(&self) -> Result<Self> {
        let Node { tag, fitting_shelf, ref layout, .. } = **self.0;
        let Some(mut node) = take(fitting_shelf.into()) else {
            return Self::unfilled_at(tag.home, tag.dtype, &layout.shape);
        };
        if layout.packed == 0 || node.layout.packed != layout.packed {
            node.layout.replace_contiguous(&layout.shape, layout.len);
        }
        node.make_valid(tag.dtype);
        (node.tag, node.fitting_shelf) = (tag, fitting_shelf);
        Ok(Self(ManuallyDrop::new(node.shareable())))
    }

    /// A tensor that takes over `elements`, which are in row-major order, with no copy.
    ///
    /// ```
    /// # use opsmith_core::Tensor;
    /// let x = Tensor::from_vec(vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
    /// assert_eq!(x.shape(), [2, 3]);
    /// # opsmith_core::Result::<()>::Ok(())
    /// ```
    pub fn from_vec<E: Element>(elements: Vec<E>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, given) = (shape.as_ref(), elements.len());
        let len = element_count(shape)?;
        if len != given {
            return Err(error!(Shape, "shape {shape:?} needs {len} elements, but {given} were given"));
        }
        let mut node = owning(Buffer::adopt(elements));
        node.layout.set_contiguous(shape, len);
        Ok(Self::seal(node, E::DTYPE, Home::HOST))
    }

    /// A tensor over someone else's memory, which is row-major if there are no strides.
    ///
    /// # Safety
    /// `len` is that of the shape, and the invariant holds for as long as the tensor or a view of it
    /// lives. Unless the memory may be written, the tensor is never made an output.
    pub(super) unsafe fn lent_any(
        data: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
        len: usize,
    ) -> Self {
        let mut node = bare();
        node.data = data;
        match strides {
            None => node.layout.set_contiguous(shape, len),
            Some(strides) => {
                // The stride of an axis of one element means nothing, and may be huge.
                let used =
                    strides.iter().zip(shape).map(|(&stride, &extent)| if extent > 1 { stride } else { 0 });
                node.layout.set(shape, &used.collect::<super::layout::Dims<isize>>(), len);
            }
        }
        Self::seal(node, dtype, Home::HOST)
    }

    /// # Safety
    /// As for [`lent_any`](Self::lent_any).
    pub(super) unsafe fn lent<E: Element>(
        data: *const E,
        shape: &[usize],
        strides: Option<&[isize]>,
        len: usize,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::lent_any(data.cast_mut().cast(), E::DTYPE, shape, strides, len) }
    }

    /// A second tensor over the elements of a [writable](Self::is_writable) one, which is writable too.
    ///
    /// # Safety
    /// It does not outlive the elements, and nothing else reads or writes them meanwhile.
    pub(super) unsafe fn alias(&self) -> Self {
        let mut node = bare();
        node.data = self.data();
        node.layout.set_contiguous(&self.layout().shape, self.layout().len);
        Self::seal(node, self.dtype(), self.home())
    }

    /// A tensor with no elements, whose address is 0. `home` is one that is not in host memory.
    pub(super) fn bodiless(
        home: Home,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        assert!(!home.is_in_host_memory());
        let (len, mut node) = (element_count(shape)?, bare());
        node.data = std::ptr::null_mut();
        match strides {
            None => node.layout.set_contiguous(shape, len),
            Some(strides) => node.layout.set(shape, strides, len),
        }
        Ok(Self::seal(node, dtype, home))
    }

    #[cfg(feature = "ndarray")]
    pub(super) fn mark_foreign_gaps(&mut self) {
        Arc::get_mut(&mut self.0).expect("the tensor is new").has_foreign_gaps = true;
    }

    /// Whether a hand-written kernel, which may make a slice of the whole span, needs a copy.
    pub(crate) fn has_foreign_gaps(&self) -> bool {
        self.0.has_foreign_gaps && !self.layout().contiguous
    }

    #[inline(always)]
    fn share(&self, node: &mut Node, offset: isize) {
        node.data = self.0.data.wrapping_offset(offset * self.dtype().size() as isize);
        node.has_foreign_gaps = self.0.has_foreign_gaps;
        node.base = Some(self.root().clone());
    }

    /// The same elements under a new shape, if they are contiguous and as many.
    #[inline]
    pub(super) fn reshaped(&self, shape: &[usize], len: usize) -> Option<Self> {
        (self.layout().contiguous && len == self.layout().len).then(|| {
            let mut node = bare();
            node.layout.set_contiguous(shape, len);
            self.share(&mut node, 0);
            (node.tag, node.fitting_shelf) = (self.0.tag, self.0.fitting_shelf);
            Self(ManuallyDrop::new(node.shareable()))
        })
    }

    /// A contiguous tensor in this one's memory, from its byte `offset` on.
    ///
    /// # Safety
    /// `len` is that of the shape, and the invariant holds.
    pub(super) unsafe fn part_as(&self, offset: usize, dtype: DType, shape: &[usize], len: usize) -> Self {
        let mut node = bare();
        node.layout.set_contiguous(shape, len);
        (node.data, node.base) = (self.data().wrapping_add(offset), Some(self.root().clone()));
        Self::seal(node, dtype, self.home())
    }

    /// A view that starts `offset` elements from the first.
    ///
    /// # Panics
    /// If it reaches outside `self`, which would be a fault in the caller's arithmetic.
    pub(super) fn restrided(&self, shape: &[usize], strides: &[isize], offset: isize) -> Result<Self> {
        let len = element_count(shape)?;
        if len > 0 {
            let (outer, inner) = (reach(&self.layout().shape, &self.layout().strides), reach(shape, strides));
            assert!(!self.is_empty() && outer.0 <= inner.0 + offset && inner.1 + offset <= outer.1);
        }
        let mut node = bare();
        node.layout.set(shape, strides, len);
        self.share(&mut node, if len > 0 { offset } else { 0 });
        Ok(Self::seal(node, self.dtype(), self.home()))
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.tag.dtype
    }

    #[inline(always)]
    pub(crate) fn home(&self) -> Home {
        self.0.tag.home
    }

    /// Whether `other` has the same dtype and home.
    #[inline(always)]
    pub(crate) fn is_akin(&self, other: &Self) -> bool {
        let bits = |Tag { dtype, home }| u16::from_ne_bytes([dtype as u8, home.bits()]);
        bits(self.0.tag) == bits(other.0.tag)
    }

    /// Gives a tensor in host memory, which nothing shares, to another home that uses such memory.
    #[inline]
    pub(crate) fn move_to(&mut self, home: Home) {
        if self.home() != home {
            assert!(self.home().is_in_host_memory() && home.is_in_host_memory());
            Arc::get_mut(&mut self.0).expect("nothing shares the tensor").tag.home = home;
        }
    }

    /// The tensor that owns the memory.
    #[inline(always)]
    pub(super) fn root(&self) -> &Self {
        self.0.base.as_ref().unwrap_or(self)
    }

    /// Whether the memory is someone else's, so that the tensor must not outlive the call.
    pub(crate) fn is_lent(&self) -> bool {
        self.root().0.buffer.is_none() && !self.root().has_attached_elements()
    }

    pub(super) fn attachment(&self) -> &OnceLock<Box<Attachment>> {
        &self.0.attachment
    }

    /// The tensor is new.
    #[inline]
    pub(super) fn with(mut self, attachment: Attachment) -> Self {
        Arc::get_mut(&mut self.0).expect("nothing shares the tensor").attachment =
            Box::new(attachment).into();
        self
    }

    /// Drops the copies on other devices, if nothing shares the tensor.
    pub(super) fn drop_mirrors(&mut self) {
        if !self.has_attached_elements() {
            Arc::get_mut(&mut self.0).map(detach);
        }
    }

    #[inline(always)]
    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// See [`Layout::packed`].
    #[inline(always)]
    pub(crate) fn packed_shape(&self) -> u64 {
        self.0.layout.packed
    }

    /// The first element.
    #[inline(always)]
    pub(crate) fn data(&self) -> *mut u8 {
        self.0.data
    }

    /// The elements, for the runtime's own kernels and copies.
    ///
    /// # Panics
    /// If they are not in host memory.
    #[inline]
    pub(crate) fn elements(&self) -> AnyView<'_> {
        assert!(self.home().is_in_host_memory());
        // SAFETY: the invariant, and the borrow keeps `self` from being a writer.
        unsafe { AnyView::from_raw(self.data(), self.dtype(), self.layout()) }
    }

    /// Whether this is contiguous, nothing else can see its elements, and no mirror would go stale.
    #[inline(always)]
    pub(crate) fn is_writable(&self) -> bool {
        self.layout().contiguous
            && self.0.is_unique()
            && self.0.attachment.get().is_none()
            && self.0.base.as_ref().is_none_or(|base| base.0.is_unique() && !base.has_attached_elements())
    }

    /// The elements, for writing.
    ///
    /// # Panics
    /// Unless [`is_writable`](Self::is_writable), as a new tensor is.
    #[inline]
    pub(crate) fn output(&mut self) -> AnyOutput<'_> {
        assert!(self.is_writable() && self.home().is_in_host_memory());
        // SAFETY: the invariant, and this is the only handle.
        unsafe { AnyOutput::from_raw(self.data(), self.dtype(), self.layout()) }
    }
}

/// The lowest and the highest offset in a layout that is not empty.
pub(crate) fn reach(shape: &[usize], strides: &[isize]) -> (isize, isize) {
    let spans = shape.iter().zip(strides).map(|(&extent, stride)| (extent as isize - 1) * stride);
    spans.fold((0, 0), |(low, high), span| (low + span.min(0), high + span.max(0)))
}
