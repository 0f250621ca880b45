//! Mistakes in the signature of an op.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn no_body<T: Float>(x: T) -> T;

#[op(elementwise, dtypes(f32))]
const unsafe fn qualified<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn where_clause<T>(x: T) -> T where T: Float { x }

#[op(elementwise, dtypes(f32))]
fn two_parameters<T: Float, U: Float>(x: T, y: U) -> T { x }

#[op(elementwise, dtypes(f32))]
fn no_bound<T>(x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn misspelt_bound<T: Flaot>(x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn method<T: Float>(self, x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn pattern<T: Float>(mut x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn unknown_input<T: Float>(x: Tensor) -> T { x }

#[op(elementwise, dtypes(f32))]
fn unknown_output<T: Float>(x: T) -> Vec<T> { x }

#[op(elementwise, dtypes(f32))]
fn misspelt_dtype<T: Float>(x: T, y: Elem<u9>, z: Elem<[u8]>) -> T { x }

#[op(elementwise, dtypes(f32))]
fn undeclared(x: T) -> f32 { x }

#[op(elementwise, dtypes(f32))]
fn u8<T: Float>(x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn same_name<T: Float>(x: T, x: f32) -> T { x }

#[op(elementwise, dtypes(f32))]
fn attribute_first<T: Float>(slope: f32, x: T) -> T { x }

#[op(elementwise, dtypes(f32))]
fn text<T: Float>(x: T, mode: &str) -> T { x }

#[op(elementwise, dtypes(f32))]
fn row<T: Float>(x: Row<T>) -> T { x }

#[op(elementwise, dtypes(f32))]
fn no_output<T: Float>(x: T) { x }

#[op(elementwise, dtypes(f32))]
fn no_input<T: Float>(x: f32) -> T { x }

#[op(elementwise, dtypes(f32))]
fn no_key<T: Float>(x: Elem<f32>) -> T { x as T }

#[op(elementwise, dtypes(f32))]
fn many_outputs<T: Float>(x: T) -> (T, T, T, T, T, T, T, T, T) { x }

#[op(rowwise, dtypes(f32))]
fn no_row<T: Float>(x: T) -> T { x }

#[op(rowwise, dtypes(f32))]
fn slices<T: Float>(x: &[T]) -> Vec<T> { x }

#[op(reduce, dtypes(f32))]
fn two_inputs<T: Float>(x: T, axes: T) -> T { x }

#[op(general, dtypes(f32), shape = shape)]
fn borrowed<T: Float>(x: &Tensor<T>) -> T;

#[op(general, dtypes(f32), shape = shape)]
fn bad_outputs<T: Float>(x: Tensor<T>, k: u8) -> (Option<Tensor<T>>, Tensor, Tensor<k>);

#[op(general, dtypes(f32), shape = shape)]
fn no_effect<T: Float>(x: Tensor<T>);

#[op(general, dtypes(f32), shape = shape)]
fn untyped_update<T: Float>(x: Tensor<T>, y: &mut Tensor);

fn main() {}
