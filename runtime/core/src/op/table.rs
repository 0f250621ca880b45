//! An op's static dispatch table.
#![expect(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{fmt, ptr};

use super::{KERNELS, Kernel, Kernels, Param, Signature, TypeSpec};
use crate::cpu::{Cpu, rowwise, settings};
use crate::eager::{ShapeCall, Shapes};
use crate::error::error;
use crate::{DType, Result};

/// A kind of device, and a row of each op's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The host's processor.
    Cpu,
}

impl Backend {
    /// Every backend.
    pub const ALL: [Self; Self::COUNT] = [Self::Cpu];

    const COUNT: usize = 1;
}

/// The hidden type that shares an op's name.
pub trait Op {
    /// What the declaration says.
    const SIGNATURE: Signature;

    /// The op's table.
    fn def() -> &'static OpDef;
}

type ShapeFunction = fn(&ShapeCall<'_>) -> Result<Shapes>;

/// An op: its signature, and a kernel for each backend and dtype.
pub struct OpDef {
    /// Null until the first call has chosen the kernel.
    table: [[AtomicPtr<Kernel>; DType::COUNT]; Backend::COUNT],
    signature: &'static Signature,
    /// The first input whose dtype is the key into the table.
    pub(crate) key_input: usize,
    /// Whether a parameter is fixed to a half type, which a kernel sees only through a copy.
    has_half: bool,
    /// The number of inputs, if they and the only output are all of the type parameter.
    pub(crate) uniform_inputs: Option<usize>,
    own: &'static [(DType, &'static Kernels)],
    pub(crate) shape: Option<ShapeFunction>,
    pub(crate) overwrites: bool,
}

impl OpDef {
    #[doc(hidden)]
    pub const fn new(signature: &'static Signature, own: &'static [(DType, &'static Kernels)]) -> Self {
        let (mut key_input, mut index) = (0, signature.inputs.len());
        while index > 0 {
            index -= 1;
            if matches!(signature.inputs[index].dtype, TypeSpec::Generic) {
                key_input = index;
            }
        }
        let table = [const { [const { AtomicPtr::new(ptr::null_mut()) }; DType::COUNT] }; Backend::COUNT];
        let has_half = has_half(signature.inputs) || has_half(signature.outputs);
        let is_uniform =
            are_generic(signature.inputs) && are_generic(signature.outputs) && signature.outputs.len() == 1;
        let uniform_inputs = if is_uniform { Some(signature.inputs.len()) } else { None };
        Self { table, signature, key_input, has_half, uniform_inputs, own, shape: None, overwrites: false }
    }

    #[doc(hidden)]
    pub const fn shaped_by(mut self, shape: ShapeFunction) -> Self {
        self.shape = Some(shape);
        self
    }

    #[doc(hidden)]
    pub const fn overwriting(mut self) -> Self {
        self.overwrites = true;
        self
    }

    /// The name of the typed function.
    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    /// What the declaration says.
    #[inline]
    pub fn signature(&self) -> &'static Signature {
        self.signature
    }

    /// The dtypes that have a kernel on `backend`, counting those that other crates add.
    pub fn dtypes(&self, backend: Backend) -> Vec<DType> {
        let Backend::Cpu = backend;
        DType::ALL.into_iter().filter(|&dtype| self.candidates(dtype).next().is_some()).collect()
    }

    /// The SSA form of the op's body for one of its own dtypes. A general op has none.
    pub fn trace(&self, dtype: DType) -> Option<crate::ssa::Program> {
        let trace = self.own.iter().find(|own| own.0 == dtype)?.1.trace?;
        Some(crate::ssa::Program { dtype, ..trace() })
    }

    /// The file and line of the kernel that serves `dtype` on `backend`.
    pub fn kernel_source(&self, backend: Backend, dtype: DType) -> Option<&'static str> {
        let Backend::Cpu = backend;
        self.candidates(dtype).max_by_key(|candidate| candidate.0).map(|candidate| candidate.1)
    }

    /// Whether the kernel that serves `dtype` on `backend` was generated from the op's body.
    pub fn is_generated(&self, backend: Backend, dtype: DType) -> bool {
        let Backend::Cpu = backend;
        self.candidates(dtype).max_by_key(|candidate| candidate.0).is_some_and(|best| best.2.trace.is_some())
    }

    /// The kernel for `dtype`, if a call has chosen it and this thread forces no level.
    #[inline(always)]
    pub(crate) fn warm(&self, dtype: DType) -> Option<&'static Kernel> {
        let kernel = self.table[Backend::Cpu as usize][dtype as usize].load(Relaxed);
        // SAFETY: `resolve` stores only references to immutable statics, so no ordering is needed.
        unsafe { kernel.as_ref() }.filter(|_| !settings::level_is_forced())
    }

    /// The kernel for `dtype`. It was made for this signature, and this processor can run it.
    #[inline]
    pub(crate) fn kernel(&self, dtype: DType) -> Result<&'static Kernel> {
        self.warm(dtype).map_or_else(|| self.resolve(dtype), Ok)
    }

    /// Whether a body's kernel for `key` sees every operand in its own dtype.
    #[inline(always)]
    pub(crate) fn is_direct(&self, key: DType) -> bool {
        !self.has_half && key == key.compute()
    }

    /// Whether a kernel made for `signature` can take this op's operands.
    pub(crate) fn accepts(&self, signature: &Signature) -> bool {
        (self.signature.inputs, self.signature.outputs) == (signature.inputs, signature.outputs)
    }

    /// The dry run of a rowwise body, which is the same for every dtype.
    pub(crate) fn measure(&self) -> Option<rowwise::Measure> {
        self.own.first()?.1.measure
    }

    /// The dtype of the op's first kernel, which is the key of an op with no type parameter.
    pub(crate) fn first_dtype(&self) -> Option<DType> {
        Some(self.own.first()?.0)
    }

    #[cold]
    fn resolve(&self, dtype: DType) -> Result<&'static Kernel> {
        let Some((priority, source, kernels)) = self.candidates(dtype).max_by_key(|candidate| candidate.0)
        else {
            let known: Vec<_> = self.dtypes(Backend::Cpu).into_iter().map(DType::name).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return Err(error!(
                DType,
                "no kernel for {dtype} (it has: {known}); cast the input, or add one with #[kernel]"
            ));
        };
        let best = || self.candidates(dtype).filter(|candidate| candidate.0 == priority);
        if best().count() > 1 {
            let mut sources: Vec<_> = best().map(|candidate| candidate.1).collect();
            sources.sort_unstable();
            let sources = sources.join(" and ");
            return Err(error!(
                Registry,
                "the {dtype} kernels at {sources} have the same priority, {priority}; raise one, or remove it"
            ));
        }
        let kernel = kernels
            .get(self.signature, dtype, Cpu::current()?.level())
            .ok_or_else(|| error!(Registry, "the kernel at {source} was made for another op or dtype"))?;
        if !settings::level_is_forced() {
            self.table[Backend::Cpu as usize][dtype as usize]
                .store(ptr::from_ref(kernel).cast_mut(), Relaxed);
        }
        Ok(kernel)
    }

    /// The priority, source and code of each kernel for `dtype`.
    fn candidates(&self, dtype: DType) -> impl Iterator<Item = (i32, &'static str, &'static Kernels)> {
        let own =
            self.own.iter().filter(move |own| own.0 == dtype).map(|own| (0, self.signature.source, own.1));
        let added = KERNELS.iter().filter(move |added| added.dtype == dtype && ptr::eq((added.op)(), self));
        own.chain(added.map(|added| (added.priority, added.source, added.kernels)))
    }
}

const fn are_generic(params: &[Param]) -> bool {
    match params {
        [] => true,
        [first, rest @ ..] => matches!(first.dtype, TypeSpec::Generic) && are_generic(rest),
    }
}

const fn has_half(params: &[Param]) -> bool {
    match params {
        [] => false,
        [first, rest @ ..] => {
            matches!(first.dtype, TypeSpec::Fixed(DType::F16 | DType::BF16)) || has_half(rest)
        }
    }
}

impl fmt::Debug for OpDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.signature.crate_name(), self.signature)
    }
}
