use super::{Kind, Param, Signature};
use crate::body::{Elementwise, Reduction, Rowwise};
use crate::cpu::{CpuKernel, elementwise, general, reduce, rowwise};
use crate::simd::{Baseline, Best, Middle, SimdLevel};
use crate::ssa::{Program, trace_elementwise, trace_reduce, trace_rowwise};
use crate::{DType, Element};

/// Code for one dtype at one SIMD level.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Elementwise(elementwise::Entry),
    Rowwise(rowwise::Entry),
    Reduce(reduce::Entry),
    General(general::Entry),
}

/// One kernel, compiled for each SIMD level.
#[derive(Debug)]
pub struct Kernels {
    dtype: DType,
    /// What a generated kernel trusts its operands to be. A general kernel checks them itself.
    operands: Option<(Kind, &'static [Param], &'static [Param])>,
    levels: [Kernel; SimdLevel::ALL.len()],
    pub(crate) measure: Option<rowwise::Measure>,
    pub(super) trace: Option<fn() -> Program>,
}

macro_rules! at_each_level {
    ($level:ident => $kernel:expr) => {
        at_each_level!($level => $kernel, Baseline Middle Best)
    };
    ($level:ident => $kernel:expr, $($isa:ident)*) => {
        [$({
            type $level = $isa;
            $kernel
        }),*]
    };
}

impl Kernels {
    /// The kernels of an elementwise body.
    pub const fn elementwise<K: Elementwise<T>, T: Element>() -> Self {
        let levels = at_each_level!(L => Kernel::Elementwise(elementwise::kernel::<K, T, L>));
        Self::generated(Kind::Elementwise, K::SIGNATURE, T::DTYPE, levels, trace_elementwise::<K, T>)
    }

    /// The kernels of a rowwise body.
    pub const fn rowwise<K: Rowwise<T>, T: Element>() -> Self {
        let levels = at_each_level!(L => Kernel::Rowwise(rowwise::kernel::<K, T, L>));
        let kernels = Self::generated(Kind::Rowwise, K::SIGNATURE, T::DTYPE, levels, trace_rowwise::<K, T>);
        Self { measure: Some(rowwise::measure::<K, T>), ..kernels }
    }

    /// The kernels of a reduce body.
    pub const fn reduce<K: Reduction<T>, T: Element>() -> Self {
        let levels = at_each_level!(L => Kernel::Reduce(reduce::kernel::<K, T, L>));
        Self::generated(Kind::Reduce, K::SIGNATURE, T::DTYPE, levels, trace_reduce::<K, T>)
    }

    /// A hand-written kernel.
    pub const fn general<K: CpuKernel<T>, T: Element>() -> Self {
        let levels = at_each_level!(L => Kernel::General(general::kernel::<K, T, L>));
        Self { dtype: T::DTYPE, operands: None, levels, measure: None, trace: None }
    }

    const fn generated(
        kind: Kind,
        signature: Signature,
        dtype: DType,
        levels: [Kernel; 3],
        trace: fn() -> Program,
    ) -> Self {
        Self {
            dtype,
            operands: Some((kind, signature.inputs, signature.outputs)),
            levels,
            measure: None,
            trace: Some(trace),
        }
    }

    /// The kernel for `level`, if it was made for this signature and dtype and can run here.
    pub(super) fn get(&self, signature: &Signature, dtype: DType, level: SimdLevel) -> Option<&Kernel> {
        let fits = self.dtype.compute() == dtype.compute()
            && self
                .operands
                .is_none_or(|made_for| made_for == (signature.kind, signature.inputs, signature.outputs));
        (fits && level.is_available()).then(|| &self.levels[level as usize])
    }
}
