use opsmith::prelude::*;

#[op(elementwise, dtypes(f32))]
fn with_output<T: Float>(x: &mut T) -> T {
    *x
}

#[op(elementwise, dtypes(f32))]
fn not_mutable<T: Float>(x: &mut T, step: T) {
    *step += *x;
}

#[op(elementwise, dtypes(f32))]
fn in_a_branch<T: Float>(x: &mut T) {
    *x = if *x > 0.0 { *x = 0.0 } else { *x };
}

#[op(rowwise, dtypes(f32))]
fn in_a_row<T: Float>(x: Row<T>, total: &mut T) -> T {
    x.sum()
}

fn main() {}
