//! Tells a trace that extents with different symbols are equal.

use crate::{Dim, Result, Shape, Tensor};

/// A view of `x` in which each symbolic extent is that of `wanted`, counting from the last axis.
///
/// Tracing finds the shape of an op's result by trying values for the symbols. That fails, or loses their
/// names, where the op needs several pairs of them to be equal, as for a cache, a mask or a state. In a call,
/// each such extent must be the wanted one, or 1, which is repeated. Fixed extents are left for the op to check.
pub fn tie_extents(x: &Tensor, wanted: &[Dim]) -> Result<Tensor> {
    let own = x.all_extents()?;
    if own.len() > wanted.len() || own.iter().all(|extent| extent.known().is_some()) {
        return Ok(x.clone());
    }
    let pairs = own.iter().zip(&wanted[wanted.len() - own.len()..]);
    x.expand(pairs.map(|(&own, &wanted)| if own.known().is_some() { own } else { wanted }).collect::<Shape>())
}
