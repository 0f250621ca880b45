//! An op's static dispatch table.
#![expect(unsafe_code)]

use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::{fmt, ptr};

use super::tensor_call::Run;
use super::traits::bit;
use super::{KERNELS, Kernel, Kernels, Param, Signature, Traits, TypeSpec};
use crate::cpu::{Cpu, rowwise};
use crate::device::Home;
use crate::eager::{ShapeCall, Shapes};
use crate::error::error;
use crate::{DType, Result, accelerator, mode};

/// A kind of device, and a row of each op's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The host's processor.
    Cpu,
    /// A GPU, real or simulated.
    Gpu,
}

impl Backend {
    /// Every backend.
    pub const ALL: [Self; Self::COUNT] = [Self::Cpu, Self::Gpu];

    /// How many backends there are.
    pub const COUNT: usize = 2;
}

/// The hidden type that shares an op's name.
pub trait Op {
    /// What the declaration says.
    const SIGNATURE: Signature;

    /// Whether CUDA C can be attached to it.
    const TAKES_CUDA: bool = false;

    /// The op's table.
    fn def() -> &'static OpDef;
}

type ShapeFunction = fn(&ShapeCall<'_>) -> Result<Shapes>;

/// An op: its signature, and a kernel for each backend and dtype.
pub struct OpDef {
    /// Null until the first call has chosen the kernel.
    table: [[AtomicPtr<Kernel>; DType::COUNT]; Backend::COUNT],
    /// [`Facts`], or 0 until they are first needed.
    facts: AtomicU64,
    signature: &'static Signature,
    /// The input whose dtype is the key into the table: the first of the type parameter, or else the first tensor.
    pub(crate) key_input: usize,
    /// Whether a parameter is fixed to a half type, which a kernel sees only through a copy.
    has_half: bool,
    /// The number of inputs, if they and the only output are all of the type parameter.
    pub(crate) uniform_inputs: Option<usize>,
    own: &'static [(DType, &'static Kernels)],
    pub(crate) shape: Option<ShapeFunction>,
    pub(crate) overwrites: bool,
    pub(crate) run: Option<Run>,
    pub(crate) accelerator_slots: accelerator::Slots,
}

/// The masks of an op's declaration, with what other crates have added, in one word.
#[derive(Clone, Copy)]
pub(crate) struct Facts(u64);

impl Facts {
    const KNOWN: u64 = 1 << 63;
    const EXEMPT: u64 = 1 << 62;

    #[inline]
    fn kernels(backend: Backend, dtypes: u16) -> u64 {
        u64::from(dtypes) << (u16::BITS * backend as u32)
    }

    #[inline]
    pub fn has_kernel(self, backend: Backend, dtype: DType) -> bool {
        self.0 & Self::kernels(backend, bit(dtype)) != 0
    }

    #[inline]
    pub fn is_exempt(self) -> bool {
        self.0 & Self::EXEMPT != 0
    }
}

impl OpDef {
    #[doc(hidden)]
    pub const fn new(signature: &'static Signature, own: &'static [(DType, &'static Kernels)]) -> Self {
        let table = [const { [const { AtomicPtr::new(ptr::null_mut()) }; DType::COUNT] }; Backend::COUNT];
        let has_half = has_half(signature.inputs) || has_half(signature.outputs);
        let is_uniform =
            are_generic(signature.inputs) && are_generic(signature.outputs) && signature.outputs.len() == 1;
        let uniform_inputs = if is_uniform { Some(signature.inputs.len()) } else { None };
        let (facts, key_input) = (AtomicU64::new(0), key_input(signature.inputs));
        Self {
            table,
            facts,
            signature,
            key_input,
            has_half,
            uniform_inputs,
            own,
            shape: None,
            overwrites: false,
            run: None,
            accelerator_slots: accelerator::Slots::new(),
        }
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

    #[doc(hidden)]
    pub const fn run_by(mut self, run: Run) -> Self {
        self.run = Some(run);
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
        DType::ELEMENTS.into_iter().filter(|&dtype| self.has_kernel(backend, dtype)).collect()
    }

    /// Whether `dtype` is among [`dtypes`](Self::dtypes).
    #[inline]
    pub fn has_kernel(&self, backend: Backend, dtype: DType) -> bool {
        self.facts().has_kernel(backend, dtype)
    }

    /// Whether the op may run apart from its resources, by its declaration or by another crate's word.
    #[inline]
    pub fn is_colocation_exempt(&self) -> bool {
        self.facts().is_exempt()
    }

    /// Whether it has no kernel over views: it has a `run` function, or forwards its inputs.
    #[inline]
    pub fn works_on_tensors(&self) -> bool {
        self.run.is_some() || self.signature.traits.forwards
    }

    #[inline]
    pub(crate) fn facts(&self) -> Facts {
        match self.facts.load(Relaxed) {
            0 => self.gather_facts(),
            known => Facts(known),
        }
    }

    #[cold]
    fn gather_facts(&self) -> Facts {
        let own = Backend::ALL
            .map(|backend| Facts::kernels(backend, self.signature.traits.dtypes[backend as usize]));
        let added = self.added().map(|added| Facts::kernels(Backend::Cpu, bit(added.dtype)));
        // What reads no element needs no kernel, so strings and opaque values pass through it.
        let passes = match self.signature.traits {
            Traits { forwards: true, .. } => bit(DType::String) | bit(DType::Opaque),
            Traits { metadata_only: true, .. } if self.run.is_some() => bit(DType::String),
            _ => 0,
        };
        let added = added.chain([Facts::kernels(Backend::Cpu, passes)]);
        let attached = self.cuda_kernels().flat_map(|kernel| kernel.dtypes);
        let added = added.chain(attached.map(|&dtype| Facts::kernels(Backend::Gpu, bit(dtype))));
        let exempting = super::registry::exempting(self);
        let exempt = if exempting.is_empty() { 0 } else { Facts::EXEMPT };
        let facts = own.into_iter().chain(added).fold(Facts::KNOWN | exempt, |all, more| all | more);
        self.facts.store(facts, Relaxed);
        if exempting.len() > 1 {
            tracing::warn!(target: mode::LOG_TARGET, op = self.name(), "exempted at {}", exempting.join(" and at "));
        }
        Facts(facts)
    }

    /// The SSA form of the op's body for one of its own dtypes. A general op has none.
    pub fn trace(&self, dtype: DType) -> Option<crate::ssa::Program> {
        let trace = self.own.iter().find(|own| own.0 == dtype)?.1.trace?;
        Some(crate::ssa::Program { dtype, ..trace() })
    }

    /// Whether the kernel that serves `dtype` on `backend` was generated from the op's body.
    pub fn is_generated(&self, backend: Backend, dtype: DType) -> bool {
        let best = self.candidates(backend, dtype).max_by_key(|candidate| candidate.0);
        best.is_some_and(|best| best.2.trace.is_some())
    }

    /// The CPU kernel for `dtype`, if a call has chosen it, and tensors at `home` need no placer.
    #[inline(always)]
    pub(crate) fn warm(&self, dtype: DType, home: Home) -> Option<&'static Kernel> {
        self.slot(Backend::Cpu, dtype).filter(|_| mode::is_direct(home))
    }

    /// The kernel that an earlier call has chosen.
    #[inline(always)]
    pub(crate) fn slot(&self, backend: Backend, dtype: DType) -> Option<&'static Kernel> {
        // SAFETY: `resolve` stores only references to immutable statics, so no ordering is needed.
        unsafe { self.table[backend as usize][dtype as usize].load(Relaxed).as_ref() }
    }

    /// The kernel for `dtype`. It was made for this signature, and this processor can run it.
    #[inline]
    pub(crate) fn kernel(&self, backend: Backend, dtype: DType) -> Result<&'static Kernel> {
        let chosen = self.slot(backend, dtype).filter(|_| mode::current().level.is_none());
        chosen.map_or_else(|| self.resolve(backend, dtype), Ok)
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

    /// The dry run of a rowwise op's body, which is the same for every dtype.
    pub(crate) fn measure(&self) -> rowwise::Measure {
        self.own.first().and_then(|own| own.1.measure).expect("a rowwise op has a body")
    }

    /// The dtype of the op's first kernel, which is the key of an op with no tensor input.
    pub(crate) fn first_dtype(&self) -> Option<DType> {
        let facts = self.facts();
        DType::ELEMENTS
            .into_iter()
            .find(|&dtype| Backend::ALL.iter().any(|&backend| facts.has_kernel(backend, dtype)))
    }

    #[cold]
    fn resolve(&self, backend: Backend, dtype: DType) -> Result<&'static Kernel> {
        let candidates = || self.candidates(backend, dtype);
        let Some((priority, source, kernels)) = candidates().max_by_key(|candidate| candidate.0) else {
            return Err(error!(DType, "no {} kernel for {dtype}; cast the input", backend.device_type()));
        };
        let best = candidates().filter(|candidate| candidate.0 == priority);
        refuse_tie(dtype, priority, best.map(|candidate| candidate.1))?;
        let kernel = kernels
            .get(self.signature, dtype, Cpu::current()?.level())
            .ok_or_else(|| error!(Registry, "the kernel at {source} was made for another op or dtype"))?;
        if mode::current().level.is_none() {
            self.table[backend as usize][dtype as usize].store(ptr::from_ref(kernel).cast_mut(), Relaxed);
        }
        Ok(kernel)
    }

    /// The priority, source and code of each kernel for `dtype`.
    fn candidates(
        &self,
        backend: Backend,
        dtype: DType,
    ) -> impl Iterator<Item = (i32, &'static str, &'static Kernels)> {
        // A simulated GPU stands in for a CUDA kernel with the CPU's.
        let stands_in =
            backend == Backend::Gpu && self.cuda_kernels().any(|kernel| kernel.dtypes.contains(&dtype));
        let serves = stands_in || self.signature.traits.dtypes[backend as usize] & bit(dtype) != 0;
        let own = self.own.iter().filter(move |own| serves && own.0 == dtype);
        let takes_added = backend == Backend::Cpu || (stands_in && own.clone().next().is_none());
        let added = self.added().filter(move |added| takes_added && added.dtype == dtype);
        own.map(|own| (0, self.signature.source, own.1))
            .chain(added.map(|added| (added.priority, added.source, added.kernels)))
    }

    /// The CPU kernels that `#[kernel]` adds.
    fn added(&self) -> impl Iterator<Item = &'static super::Registration> {
        KERNELS.iter().filter(move |added| ptr::eq((added.op)(), self))
    }
}

/// An error if more than one kernel, at these places, has the highest priority.
pub(crate) fn refuse_tie(
    dtype: DType,
    priority: i32,
    sources: impl Iterator<Item = &'static str>,
) -> Result<()> {
    let mut sources: smallvec::SmallVec<[_; 2]> = sources.collect();
    if sources.len() < 2 {
        return Ok(());
    }
    sources.sort_unstable();
    let sources = sources.join(" and ");
    Err(error!(
        Registry,
        "the {dtype} kernels at {sources} have the same priority, {priority}; raise one, or remove it"
    ))
}

const fn key_input(inputs: &[Param]) -> usize {
    let (mut first_tensor, mut first_generic, mut index) = (inputs.len(), None, inputs.len());
    while index > 0 {
        index -= 1;
        if matches!(inputs[index].dtype, TypeSpec::Generic) {
            first_generic = Some(index);
        } else if !inputs[index].is_resource() {
            first_tensor = index;
        }
    }
    if let Some(index) = first_generic { index } else { first_tensor }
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

/// An op is equal only to itself.
impl PartialEq for OpDef {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for OpDef {}

impl std::hash::Hash for OpDef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}
