//! Defaults that do not fit.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn wrong_type<T: Float>(x: T, #[default(1)] a: f32, #[default("no")] b: bool) -> T { x }

#[op(elementwise, dtypes(f32))]
fn out_of_range<T: Float>(x: T, #[default(-1)] a: u8) -> T { x }

#[op(elementwise, dtypes(f32))]
fn on_a_tensor<T: Float>(#[default(1.0)] x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn misspelt<T: Float>(x: T, #[defualt(1.0)] a: f32) -> T { x }

#[op(elementwise, dtypes(f32))]
fn wrong_constant<T: Float>(x: T, #[default(u8::MAX)] a: f32) -> T { x * a }

#[helper]
fn in_a_helper<T: Float>(x: T, #[default(1.0)] a: f32) -> T { x }

fn main() {}
