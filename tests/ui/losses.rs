use opsmith::prelude::*;

#[op(elementwise, dtypes(u8, f32))]
fn float_attribute<T: Number>(x: T, scale: f32) -> T {
    x * scale
}

#[op(elementwise, dtypes(u8, i32))]
fn literal<T: Number>(x: T) -> T {
    x.minimum(300)
}

#[op(reduce, dtypes(i8))]
fn count<T: Number>(x: T) -> T {
    Reduce { start: 0, combine: |a, b| a + b, finish: |sum, count| sum / count }
}

#[op(rowwise, dtypes(f32))]
fn ramp<T: Float>(x: Row<T>) -> Row<T> {
    x * (x.position() / x.len())
}

#[op(elementwise, dtypes(f32))]
fn negated<T: Float>(x: T, n: usize) -> T {
    x * -n
}

#[op(elementwise, dtypes(f32))]
fn round_trip<T: Float>(x: T) -> T {
    x as f16 as T
}

// These say what they mean.
#[op(rowwise, dtypes(i32, f32))]
fn explicit<T: Number>(x: Row<T>, step: i16, limit: usize) -> (Row<T>, Row<f16>) {
    (if x.position() < limit { x * step + (x.position() / 2) as T } else { 0 }, x as f16)
}

fn main() {}
