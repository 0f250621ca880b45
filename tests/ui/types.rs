//! Names, dtypes and tuples that do not fit, in a body.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn variable<T: Float>(x: T, byte: Elem<u8>) -> T {
    bite as T + y
}

#[op(elementwise, dtypes(f32))]
fn method<T: Float>(x: T, byte: Elem<u8>) -> T {
    x.tan_h() + x.log() + x.sigmoid()
}

#[op(elementwise, dtypes(f32))]
fn two_operand_max<T: Float>(x: T, byte: Elem<u8>) -> T {
    x.max(0.0)
}

#[op(elementwise, dtypes(f32))]
fn argument_count<T: Float>(x: T, byte: Elem<u8>) -> T {
    x.clamp(0.0)
}

#[op(elementwise, dtypes(f32))]
fn turbofish<T: Float>(x: T, byte: Elem<u8>) -> T {
    x.exp::<T>()
}

#[op(elementwise, dtypes(f32))]
fn constant<T: Float>(x: T, byte: Elem<u8>) -> T {
    T::INFINTY
}

#[op(elementwise, dtypes(f32))]
fn suffix<T: Float>(x: T, byte: Elem<u8>) -> T {
    x * 2usize
}

#[op(elementwise, dtypes(f32))]
fn huge<T: Float>(x: T, byte: Elem<u8>) -> T {
    x * 1e999
}

#[op(elementwise, dtypes(f32))]
fn out_of_range<T: Float>(x: T, byte: Elem<u8>) -> T {
    (byte + 300) as T
}

#[op(elementwise, dtypes(f32))]
fn mixed<T: Float>(x: T, byte: Elem<u8>) -> T {
    x * byte
}

#[op(elementwise, dtypes(f32))]
fn wrong_output<T: Float>(x: T, byte: Elem<u8>) -> T {
    byte
}

#[op(elementwise, dtypes(f32))]
fn condition<T: Float>(x: T, byte: Elem<u8>) -> T {
    if byte { x } else { x }
}

#[op(elementwise, dtypes(f32))]
fn not_float<T: Float>(x: T, byte: Elem<u8>) -> T {
    byte.exp() as T
}

#[op(elementwise, dtypes(f32))]
fn power<T: Float>(x: T, byte: Elem<u8>) -> T {
    x ^ 2
}

#[op(elementwise, dtypes(f32))]
fn tuple_as_value<T: Float>(x: T, byte: Elem<u8>) -> T {
    (x, x) + x
}

#[op(elementwise, dtypes(f32))]
fn output_count<T: Float>(x: T, byte: Elem<u8>) -> T {
    (x, x)
}

#[op(elementwise, dtypes(f32))]
fn pattern_count<T: Float>(x: T, byte: Elem<u8>) -> T {
    let (a, b) = (x, x, x);
    a
}

#[op(elementwise, dtypes(f32))]
fn annotation<T: Float>(x: T, byte: Elem<u8>) -> T {
    let y: (T, T) = x;
    x
}

#[op(elementwise, dtypes(f32))]
fn part<T: Float>(x: T, byte: Elem<u8>) -> T {
    (x, x).2
}

#[op(elementwise, dtypes(f32))]
fn branches<T: Float>(x: T, byte: Elem<u8>) -> T {
    let (a, _) = if x > 0.0 { (x, x) } else { x };
    a
}

#[op(elementwise, dtypes(f32))]
fn no_rows<T: Float>(x: T, byte: Elem<u8>) -> T {
    x.sum()
}

#[op(elementwise, dtypes(i32))]
fn infinite_integer<T: Integer>(x: T) -> T {
    x + T::INFINITY
}

#[op(rowwise, dtypes(f32))]
fn reduced<T: Float>(x: Row<T>) -> Row<T> {
    x.sum()
}

#[op(rowwise, dtypes(f32))]
fn reduced_twice<T: Float>(x: Row<T>) -> Row<T> {
    x - x.sum().max()
}

#[op(rowwise, dtypes(f32))]
fn join_name<T: Float>(x: Row<T>) -> Row<T> {
    Row::from_halfs(x, x)
}

#[op(rowwise, dtypes(f32))]
fn join_count<T: Float>(x: Row<T>) -> Row<T> {
    Row::from_pairs(x)
}

#[op(rowwise, dtypes(f32))]
fn not_reduced<T: Float>(x: Row<T>) -> T {
    x
}

fn main() {}
