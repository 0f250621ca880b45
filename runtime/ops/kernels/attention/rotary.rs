//! Rotary position embeddings.

use crate::{Dim, Error, Result, Shape, Tensor, ops};

/// Rotates pairs of elements in the last axis of `x`, as ONNX's `RotaryEmbedding`.
///
/// `cos` and `sin` hold one value for each pair in their last axis, and their other axes broadcast to
/// those of `x`. Elements beyond the pairs stay as they are. A pair is two neighbours if `interleaved`,
/// and otherwise one element from each half of the rotated part.
pub fn rotary_embedding(x: &Tensor, cos: &Tensor, sin: &Tensor, interleaved: bool) -> Result<Tensor> {
    let (width, pairs) = (x.dim(-1)?, cos.dim(-1)?);
    if let (Some(width), Some(pairs)) = (width.known(), pairs.known())
        && pairs > width / 2
    {
        return Err(Error::shape(format!(
            "`cos` has {pairs} angles, but a width of {width} has only {} pairs; give one for each pair",
            width / 2
        ))
        .in_op("rotary_embedding"));
    }
    let part = x.narrow(-1, 0, pairs * 2)?;
    let turned = if interleaved {
        turn(&part, [pairs, 2.into()], -1, cos, sin)
    } else {
        turn(&part, [2.into(), pairs], -2, cos, sin)
    }?;
    if width.known().is_some() && width.known() == (pairs * 2).known() {
        return Ok(turned);
    }
    ops::concat(&[turned, x.narrow(-1, pairs * 2, width - pairs * 2)?], -1)
}

/// Rotates all of `x`. With its last axis cut into `split`, the two of a pair lie along `axis`.
fn turn(x: &Tensor, split: [Dim; 2], axis: isize, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
    let leading = &x.all_extents()?[..x.rank() - 1];
    let shape = |last: &[Dim]| leading.iter().chain(last).copied().collect::<Shape>();
    let pairs = x.reshape(shape(&split))?;
    let (first, second) = (pairs.narrow(axis, 0, 1)?, pairs.narrow(axis, 1, 1)?);
    let (first, second) = ops::rotate(first, second, cos.unsqueeze(axis)?, sin.unsqueeze(axis)?)?;
    ops::concat(&[first, second], axis)?.reshape(shape(&[x.dim(-1)?]))
}
