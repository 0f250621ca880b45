//! Where an op writes when the caller says so.
#![expect(unsafe_code)]

use super::Tensor;
use super::layout::element_count;
use crate::cpu::Cpu;
use crate::error::error;
use crate::view::{AnyOutput, Output};
use crate::{DType, Device, Element, Result};

/// What `run_into` can write an output to: a mutable slice, array or vector, an [`Output`], or a `&mut Tensor`.
///
/// It must have the output's dtype. With one axis it needs the output's length, and otherwise its shape.
#[diagnostic::on_unimplemented(
    message = "an op cannot write to `{Self}`",
    note = "pass a `&mut [T]`, a `&mut Vec<T>`, an `Output` or a `&mut Tensor`"
)]
pub trait Destination {
    #[doc(hidden)]
    fn into_target<'a>(self) -> Result<Target<'a>>
    where
        Self: 'a;
}

/// A [`Destination`] without its type.
#[derive(Debug)]
pub struct Target<'a>(Place<'a>);

#[derive(Debug)]
enum Place<'a> {
    Tensor(&'a mut Tensor),
    /// A tensor of its own, or one that nothing shares over someone else's memory, for `'a`.
    Buffer(Tensor),
}

impl<'a> Target<'a> {
    /// # Safety
    /// The memory of `output` stays borrowed for `'a`. Its shape need not.
    unsafe fn new(output: AnyOutput<'_>) -> Self {
        let (data, shape) = (output.data(), output.shape());
        // SAFETY: the output is an exclusive borrow of its whole shape, which this takes over.
        Self(Place::Buffer(unsafe {
            Tensor::lent_any(data, output.dtype(), shape, None, shape.iter().product())
        }))
    }

    /// A destination of its own.
    pub(crate) fn owning(tensor: Tensor) -> Self {
        Self(Place::Buffer(tensor))
    }

    /// What is there now.
    #[inline]
    pub(crate) fn tensor(&self) -> &Tensor {
        match &self.0 {
            Place::Tensor(tensor) => tensor,
            Place::Buffer(tensor) => tensor,
        }
    }

    /// The elements, for writing. They are copied first if they are shared.
    pub(crate) fn output(&mut self) -> Result<AnyOutput<'_>> {
        self.writable().map(Tensor::output)
    }

    #[inline]
    fn writable(&mut self) -> Result<&mut Tensor> {
        let tensor = match &mut self.0 {
            Place::Tensor(tensor) => &mut **tensor,
            Place::Buffer(tensor) => tensor,
        };
        tensor.make_writable().map(|()| tensor)
    }

    /// Makes the destination stand for a traced value.
    pub(crate) fn rebind(&mut self, value: Tensor) -> Result<()> {
        match &mut self.0 {
            Place::Buffer(tensor) if tensor.is_lent() && !tensor.is_traced() => {
                return Err(error!(
                    Trace,
                    "a traced op cannot write to a slice; make the value a result of the function"
                ));
            }
            Place::Tensor(tensor) => **tensor = value,
            Place::Buffer(tensor) => *tensor = value,
        }
        Ok(())
    }

    /// [`output`](Self::output) as a tensor, which the caller keeps no longer than `self`. If it
    /// takes two, only a generated kernel may see them.
    pub(crate) fn lend(&mut self) -> Result<Tensor> {
        // SAFETY: `self` holds the memory, and nothing else reads or writes it meanwhile.
        self.writable().map(|tensor| unsafe { tensor.alias() })
    }

    /// Puts in a result that was made elsewhere. `copy` brings it to the destination's device.
    pub(crate) fn fill(
        &mut self,
        result: Tensor,
        copy: impl FnOnce(&Tensor, Device) -> Result<Tensor>,
    ) -> Result<()> {
        check_fit(self.tensor(), result.dtype(), result.shape())?;
        let device = self.tensor().location()?;
        let result = if result.home() == device.home() { result } else { copy(&result, device)? };
        let result = result.reshape(self.tensor().shape())?;
        match &mut self.0 {
            Place::Tensor(tensor) => **tensor = result,
            Place::Buffer(tensor) if tensor.is_lent() => {
                tensor.output().copy_from(&Cpu::current()?, result.elements())?
            }
            Place::Buffer(tensor) => *tensor = result,
        }
        Ok(())
    }
}

/// Whether a result of this dtype and shape can be written to `buffer`.
pub(crate) fn check_fit(buffer: &Tensor, dtype: DType, shape: &[usize]) -> Result<()> {
    let (found, extents) = (buffer.dtype(), buffer.shape());
    if found != dtype {
        Err(error!(DType, "the result is {dtype}, but what it is written to is {found}; make them agree"))
    } else if extents == shape || extents == [element_count(shape)?] {
        Ok(())
    } else {
        Err(error!(
            Shape,
            "the result has shape {shape:?}, but what it is written to has {extents:?}; make them agree"
        ))
    }
}

macro_rules! destinations {
    ($([$($generics:tt)*] $type:ty: |$this:pat_param| $target:expr,)*) => {$(
        impl<$($generics)*> Destination for $type {
            fn into_target<'a>(self) -> Result<Target<'a>>
            where
                Self: 'a,
            {
                let $this = self;
                $target
            }
        }
    )*};
}

destinations! {
    [] AnyOutput<'_>: |output| {
        // SAFETY: the output outlives `'a`.
        Ok(unsafe { Target::new(output) })
    },
    [E: Element] Output<'_, E>: |output| {
        let shape = output.shape();
        AnyOutput::new(output.into_slice(), shape)?.into_target()
    },
    [E: Element] &mut [E]: |elements| {
        let shape = [elements.len()];
        // SAFETY: the slice outlives `'a`.
        AnyOutput::new(elements, &shape).map(|output| unsafe { Target::new(output) })
    },
    [E: Element] &mut Vec<E>: |elements| elements.as_mut_slice().into_target(),
    [E: Element, const N: usize] &mut [E; N]: |elements| elements.as_mut_slice().into_target(),
    [] &mut Tensor: |tensor| Ok(Target(Place::Tensor(tensor))),
}

#[cfg(feature = "ndarray")]
impl<E: Element, D: ndarray::Dimension> Destination for ndarray::ArrayViewMut<'_, E, D> {
    fn into_target<'a>(self) -> Result<Target<'a>>
    where
        Self: 'a,
    {
        let shape = super::layout::Dims::from_slice(self.shape());
        let elements = self.into_slice().ok_or_else(|| {
            error!(
                Shape,
                "the array to write to is not in row-major order; write to one that is, and `assign` it"
            )
        })?;
        // SAFETY: the array's borrow outlives `'a`.
        AnyOutput::new(elements, &shape).map(|output| unsafe { Target::new(output) })
    }
}
