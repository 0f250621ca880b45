//! Mistakes inside `#[op(..)]` and `#[helper]`.

use opsmith::prelude::*;

#[op(elementwize, dtypes(f32))]
fn misspelt_key<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), colour)]
fn unknown_key<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), dtypes(f64))]
fn repeated_key<T: Float>(x: T) -> T { x }

#[op(elementwise = true, dtypes(f32))]
fn flag_with_value<T: Float>(x: T) -> T { x }

#[op(dtypes(f32))]
fn no_kind<T: Float>(x: T) -> T { x }

#[op(elementwise, rowwise, dtypes(f32))]
fn two_kinds<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32), overwrites)]
fn general_key<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes("f32"))]
fn quoted_dtypes<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f23, float64, complex))]
fn misspelt_dtypes<T: Float>(x: T) -> T { x }

#[op(elementwise)]
fn no_dtypes<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes())]
fn empty_dtypes<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32, f32))]
fn repeated_dtype<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32, i32))]
fn outside_bound<T: Float>(x: T) -> T { x }

#[op(general, dtypes(f32), shape = shape)]
fn general_with_body<T: Float>(x: Tensor<T>) -> Tensor<T> { x }

#[helper(dtypes(f32))]
fn helper_with_arguments<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn not_generic(x: Elem<f32>) -> f32 { x }

#[op(general, dtypes(f32))]
fn no_shape<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[op(general, dtypes(f32), shape = "shape")]
fn quoted_path<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[op(elementwise, dtypes(f32))]
struct NotAFunction;

fn main() {}
