//! What every linked crate has declared. A warm call never reads it.

use super::{Kernels, OpDef};
use crate::DType;

// The names become link sections, which all crates in a program share. They carry the version so
// that two versions of opsmith can be linked together.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_OPS: [&'static OpDef];

#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_KERNELS: [Registration];

#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_EXEMPTIONS: [Exemption];

pub use {OPSMITH_0_1_EXEMPTIONS as EXEMPTIONS, OPSMITH_0_1_KERNELS as KERNELS, OPSMITH_0_1_OPS as OPS};

/// A kernel added with `#[kernel]`.
#[derive(Debug)]
pub struct Registration {
    /// The op that it serves.
    pub op: fn() -> &'static OpDef,
    /// The dtype that it serves.
    pub dtype: DType,
    /// The highest priority wins. An op's own kernels have 0.
    pub priority: i32,
    /// Its file and line.
    pub source: &'static str,
    /// Its code.
    pub kernels: &'static Kernels,
}

/// An exemption added with [`colocation_exempt!`](crate::colocation_exempt).
#[doc(hidden)]
#[derive(Debug)]
pub struct Exemption {
    pub op: fn() -> &'static OpDef,
    pub source: &'static str,
}

/// Every op in the program, sorted by crate and name.
pub fn all() -> Vec<&'static OpDef> {
    let mut ops = OPS.to_vec();
    ops.sort_by_key(|op| (op.signature().crate_name(), op.name(), op.signature().module));
    ops
}

/// Every op that is exempt from colocation, in the order of [`all`], with each file and line that exempts it.
pub fn colocation_exemptions() -> Vec<(&'static OpDef, Vec<&'static str>)> {
    all().into_iter().map(|op| (op, exempting(op))).filter(|(_, sources)| !sources.is_empty()).collect()
}

pub(super) fn exempting(op: &OpDef) -> Vec<&'static str> {
    let added = EXEMPTIONS.iter().filter(|added| std::ptr::eq((added.op)(), op)).map(|added| added.source);
    let declared = op.signature().traits.colocation_exempt.then_some(op.signature().source);
    let mut sources: Vec<_> = added.chain(declared).collect();
    sources.sort_unstable();
    sources
}
