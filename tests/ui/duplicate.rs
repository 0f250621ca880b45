//! Two ops of one name.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn scale<T: Float>(x: T, by: f32) -> T {
    x * by
}

#[op(elementwise, dtypes(f32))]
fn scale<T: Float>(x: T, by: f32) -> T {
    x * by
}

fn main() {}
