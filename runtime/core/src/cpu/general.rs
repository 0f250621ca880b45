//! Hand-written kernels, and the arguments that generated code unpacks for them.

use std::any::Any;
use std::borrow::Cow;
use std::marker::PhantomData;

use smallvec::SmallVec;

use super::{Cpu, Simd};
use crate::op::{Attribute, FromAttribute};
use crate::simd::{Isa, Lanes};
use crate::view::{AnyOutput, AnyView, Output, View};
use crate::{Element, Result};

/// Calls a kernel function with the arguments of a [`Call`].
pub trait CpuKernel<T: Element> {
    /// Runs the kernel.
    fn run<L: Isa>(cpu: &Simd<L>, call: &mut Call<'_>) -> Result<()>;
}

pub(crate) type Entry = fn(&Cpu, &mut Call<'_>) -> Result<()>;

pub(crate) fn kernel<K: CpuKernel<T>, T: Element, L: Isa>(cpu: &Cpu, call: &mut Call<'_>) -> Result<()> {
    L::X1::vectorize(
        #[inline(always)]
        || K::run::<L>(&Simd(*cpu, PhantomData), call),
    )
}

#[derive(Debug)]
pub(crate) enum Input<'a> {
    Absent,
    One(AnyView<'a>),
    Many(Cow<'a, [AnyView<'a>]>),
    InPlace(AnyOutput<'a>),
    Resource(&'a mut (dyn Any + Send)),
}

/// The arguments of one call, already checked against the op's signature.
///
/// Asking for one that the signature does not have is a panic, which generated code never causes.
#[derive(Debug)]
pub struct Call<'a> {
    pub(crate) inputs: SmallVec<[Input<'a>; 4]>,
    pub(crate) outputs: SmallVec<[Option<AnyOutput<'a>>; 2]>,
    pub(crate) attributes: &'a [Attribute<'a>],
    pub(crate) axes: &'a [usize],
}

const MISMATCH: &str = "a kernel's arguments follow its op's signature";

impl<'a> Call<'a> {
    /// An input.
    #[inline]
    pub fn input<E: Element>(&self, index: usize) -> View<'a, E> {
        self.any_input(index).typed().expect(MISMATCH)
    }

    /// An input of any dtype.
    #[inline]
    pub fn any_input(&self, index: usize) -> AnyView<'a> {
        self.optional_any(index).expect(MISMATCH)
    }

    /// An optional input.
    #[inline]
    pub fn optional<E: Element>(&self, index: usize) -> Option<View<'a, E>> {
        self.optional_any(index).map(|view| view.typed().expect(MISMATCH))
    }

    /// An optional input of any dtype.
    #[inline]
    pub fn optional_any(&self, index: usize) -> Option<AnyView<'a>> {
        if let Input::One(view) = self.inputs[index] { Some(view) } else { None }
    }

    /// A variadic input.
    pub fn variadic<E: Element>(&self, index: usize) -> SmallVec<[View<'a, E>; 8]> {
        self.variadic_any(index).into_iter().map(|view| view.typed().expect(MISMATCH)).collect()
    }

    /// A variadic input of any dtypes.
    pub fn variadic_any(&self, index: usize) -> SmallVec<[AnyView<'a>; 8]> {
        let Input::Many(views) = &self.inputs[index] else { panic!("{MISMATCH}") };
        SmallVec::from_slice(views)
    }

    /// Takes an input that is updated in place.
    pub fn in_place<E: Element>(&mut self, index: usize) -> Output<'a, E> {
        let Input::InPlace(output) = std::mem::replace(&mut self.inputs[index], Input::Absent) else {
            panic!("{MISMATCH}")
        };
        output.typed().expect(MISMATCH)
    }

    /// Takes the value of a resource.
    pub fn resource<R: 'static>(&mut self, index: usize) -> Result<&'a mut R> {
        let Input::Resource(state) = std::mem::replace(&mut self.inputs[index], Input::Absent) else {
            panic!("{MISMATCH}")
        };
        crate::resource::downcast(state)
    }

    /// Takes an output.
    #[inline]
    pub fn output<E: Element>(&mut self, index: usize) -> Output<'a, E> {
        self.any_output(index).typed().expect(MISMATCH)
    }

    /// Takes an output of any dtype.
    #[inline]
    pub fn any_output(&mut self, index: usize) -> AnyOutput<'a> {
        self.outputs[index].take().expect(MISMATCH)
    }

    /// An attribute.
    #[inline]
    pub fn attribute<A: FromAttribute<'a>>(&self, index: usize) -> A {
        A::from_attribute(self.attributes[index]).expect(MISMATCH)
    }

    /// The axes of a reduction, in rising order.
    pub fn axes(&self) -> &'a [usize] {
        self.axes
    }
}
