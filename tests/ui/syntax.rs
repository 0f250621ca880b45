//! Rust that a body cannot hold.

use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn looping<T: Float>(x: T) -> T {
    for _ in 0..3 {}
    x
}

#[op(elementwise, dtypes(f32))]
fn assigning<T: Float>(x: T) -> T {
    let mut y = x;
    y += 1.0;
    y
}

#[op(elementwise, dtypes(f32))]
fn printing<T: Float>(x: T) -> T {
    println!("{x}");
    x
}

#[op(elementwise, dtypes(f32))]
fn matching<T: Float>(x: T) -> T {
    match x { _ => x }
}

#[op(elementwise, dtypes(f32))]
fn if_let<T: Float>(x: T) -> T {
    if let Some(y) = x { y } else { x }
}

#[op(elementwise, dtypes(f32))]
fn returning<T: Float>(x: T) -> T {
    if x < 0.0 { return x; }
    x
}

#[op(elementwise, dtypes(f32))]
fn closure<T: Float>(x: T) -> T {
    let f = |y| y;
    x
}

#[op(elementwise, dtypes(f32))]
fn indexing<T: Float>(x: T) -> T {
    x[0]
}

#[op(elementwise, dtypes(f32))]
fn borrowing<T: Float>(x: T) -> T {
    &x + *x
}

#[op(elementwise, dtypes(f32))]
fn trying<T: Float>(x: T) -> T {
    x?
}

#[op(elementwise, dtypes(f32))]
fn not_safe<T: Float>(x: T) -> T {
    unsafe { x }
}

#[op(elementwise, dtypes(f32))]
fn array<T: Float>(x: T) -> T {
    [x, x]
}

#[op(elementwise, dtypes(f32))]
fn range<T: Float>(x: T) -> T {
    x..x
}

#[op(elementwise, dtypes(f32))]
fn structure<T: Float>(x: T) -> T {
    Pair { x }
}

#[op(elementwise, dtypes(f32))]
fn awaiting<T: Float>(x: T) -> T {
    x.await
}

#[op(elementwise, dtypes(f32))]
fn text<T: Float>(x: T) -> T {
    "x"
}

#[op(elementwise, dtypes(f32))]
fn item<T: Float>(x: T) -> T {
    const HALF: f32 = 0.5;
    x
}

#[op(elementwise, dtypes(f32))]
fn no_value<T: Float>(x: T) -> T {
    let y = x;
}

#[op(elementwise, dtypes(f32))]
fn semicolon<T: Float>(x: T) -> T {
    x * 2.0;
}

#[op(elementwise, dtypes(f32))]
fn let_else<T: Float>(x: T) -> T {
    let y = x else { x };
    y
}

#[op(elementwise, dtypes(f32))]
fn unset<T: Float>(x: T) -> T {
    let y;
    x
}

#[op(elementwise, dtypes(f32))]
fn pattern<T: Float>(x: T) -> T {
    let [a] = x;
    x
}

#[op(elementwise, dtypes(f32))]
fn no_else<T: Float>(x: T) -> T {
    if x > 0.0 { x }
}

#[op(elementwise, dtypes(f32))]
fn field<T: Float>(x: T) -> T {
    x.abs
}

#[op(elementwise, dtypes(f32))]
fn calls_a_value<T: Float>(x: T) -> T {
    (x + x)(x)
}

#[op(elementwise, dtypes(f32))]
fn associated<T: Float>(x: T) -> T {
    T::exp(x)
}

#[op(elementwise, dtypes(f32))]
fn recursive<T: Float>(x: T) -> T {
    recursive(x)
}

#[op(elementwise, dtypes(f32))]
fn deep<T: Float>(x: T) -> T {
    (((((((((((((((((((((((((((((((((x)))))))))))))))))))))))))))))))))
}

fn main() {}
