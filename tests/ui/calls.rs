//! What only rustc can see: the other item.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn scale<T: Float>(x: T, by: f32) -> T {
    x * by
}

fn plain(x: f32) -> f32 {
    x
}

#[op(rowwise, dtypes(f32))]
fn center<T: Float>(x: Row<T>) -> Row<T> {
    x - x.mean()
}

#[op(elementwise, dtypes(f32))]
fn unmarked<T: Float>(x: T) -> T {
    plain(x)
}

#[op(elementwise, dtypes(f32))]
fn not_elementwise<T: Float>(x: T) -> T {
    center(x)
}

#[op(elementwise, dtypes(f32))]
fn too_few<T: Float>(x: T) -> T {
    scale(x)
}

fn main() {}

#[op(rowwise, dtypes(f32))]
fn centre<T: Float>(x: Row<T>, scale: f32) -> Row<T> {
    (x - x.mean()) * scale
}

#[op(rowwise, dtypes(f32))]
fn calls_a_rowwise_op<T: Float>(x: Row<T>) -> Row<T> {
    centre(x, 2.0)
}
