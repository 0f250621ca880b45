//! The CPU backend.
//!
//! Each kind of op has a `kernel`, which is generic and holds only the innermost loop, and a
//! `driver`, which is compiled once and holds the strides, tiles, conversions and threads.

/// Evaluates an expression with `$L` naming the [`Isa`] of a [`Cpu`], and its instructions enabled.
macro_rules! vectorized {
    ($cpu:expr, $L:ident => $body:expr) => {
        vectorized!($cpu, $L => $body, Baseline Baseline, Avx2 Middle, Avx512 Best)
    };
    ($cpu:expr, $L:ident => $body:expr, $($level:ident $isa:ident),*) => {
        match $cpu.level() {
            $($crate::simd::SimdLevel::$level => {
                type $L = $crate::simd::$isa;
                <<$L as $crate::simd::Isa>::X1 as $crate::simd::Lanes>::vectorize(#[inline(always)] || $body)
            })*
        }
    };
}

pub(crate) mod copy;
pub(crate) mod elementwise;
pub(crate) mod general;
mod parallel;
pub(crate) mod reduce;
pub(crate) mod rowwise;
pub(crate) mod settings;
mod stage;
mod tiling;
mod workers;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

#[doc(hidden)]
pub use general::{Call, CpuKernel};
pub(crate) use parallel::GRAIN;
pub use settings::{with_level, with_threads};
pub(crate) use tiling::Grid;

use crate::memory::Scratch;
use crate::op::Param;
use crate::simd::{Isa, Lanes, Middle, SimdLevel};
use crate::{DType, Element, Number, Result};

/// What a kernel may use of the processor: threads and working memory.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// Always one that the processor has.
    level: SimdLevel,
    threads: usize,
}

impl Cpu {
    /// The SIMD level that kernels run at.
    #[inline]
    pub fn level(&self) -> SimdLevel {
        self.level
    }

    /// How many threads a call may use, counting the caller's.
    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The same processor with one thread, for work that is already divided.
    #[inline]
    pub fn serial(&self) -> Self {
        Self { threads: 1, ..*self }
    }

    /// Working memory for `len` elements.
    #[inline]
    pub fn scratch<E: Number>(&self, len: usize) -> Result<Scratch<E>> {
        Scratch::new(len)
    }

    /// Runs `work` with up to 256-bit instructions enabled, for plain loops that the compiler vectorises.
    /// Mark it, and all that it calls, `#[inline(always)]`.
    #[inline(always)]
    pub fn autovectorize<R>(&self, work: impl FnOnce() -> R) -> R {
        match self.level {
            SimdLevel::Baseline => work(),
            _ => <Middle as Isa>::X1::vectorize(work),
        }
    }
}

/// A [`Cpu`] whose instruction set is a type, so that a kernel can use its lanes.
#[derive(Clone, Copy)]
pub struct Simd<L>(Cpu, PhantomData<L>);

impl<L: Isa> Simd<L> {
    /// The threads and working memory.
    #[inline]
    pub fn cpu(&self) -> &Cpu {
        &self.0
    }

    /// Runs `work` with `L`'s instructions enabled. See [`Lanes::vectorize`].
    #[inline(always)]
    pub fn vectorize<R>(&self, work: impl FnOnce() -> R) -> R {
        L::X1::vectorize(work)
    }
}

impl<L> Deref for Simd<L> {
    type Target = Cpu;

    #[inline]
    fn deref(&self) -> &Cpu {
        &self.0
    }
}

impl<L> fmt::Debug for Simd<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether a level has loops of four registers beside those of one. Few processors stop at SSE2, and
/// leaving them out there shortens every build.
const fn has_wide_loops<L: Isa>() -> bool {
    !(cfg!(target_arch = "x86_64") && matches!(L::LEVEL, SimdLevel::Baseline))
}

/// Whether the wide loops of a dtype use `X2`, which is four registers of it. `X4` would spill.
const fn is_double_width<T: Element>() -> bool {
    size_of::<T>() == 8
}

/// The dtype in which a generated kernel sees a parameter.
#[inline(always)]
pub(crate) fn compute_dtype(param: &Param, key: DType) -> DType {
    param.dtype.given(key).expect("the parameters of a body have known dtypes").compute()
}

/// Stops a hand-written body that reads or writes an operand as another type. It compiles to nothing.
#[inline(always)]
fn check_access<T: Element, E: Element>(params: &[Param], index: usize) {
    assert!(compute_dtype(&params[index], T::DTYPE) as u8 == E::DTYPE.compute() as u8);
}
