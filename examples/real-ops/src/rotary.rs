//! Rotary position embedding. `x` is `[B, H, S, D]`, and the tables of angles are `[S, D / 2]`.

use opsmith::prelude::*;

/// Turns element `i` of each row with element `i + D / 2`, as GPT-NeoX does.
#[op(rowwise, dtypes(f16, bf16, f32))]
pub fn rope<T: Float>(x: Row<T>, cos: Row<T>, sin: Row<T>) -> Row<T> {
    let (a, b) = x.halves();
    Row::from_halves(a * cos - b * sin, a * sin + b * cos)
}

/// Turns element `2 * i` of each row with element `2 * i + 1`, as GPT-J does.
#[op(rowwise, dtypes(f16, bf16, f32))]
pub fn rope_interleaved<T: Float>(x: Row<T>, cos: Row<T>, sin: Row<T>) -> Row<T> {
    let (a, b) = x.pairs();
    Row::from_pairs(a * cos - b * sin, a * sin + b * cos)
}
