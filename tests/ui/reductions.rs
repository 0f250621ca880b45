//! Mistakes in `Reduce { .. }`.

use opsmith::prelude::*;

#[op(reduce, dtypes(f32))]
fn formula<T: Float>(x: T) -> T {
    x + x
}

#[op(reduce, dtypes(f32))]
fn misspelt<T: Float>(x: T) -> T {
    Reduce { strat: 0.0, combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn repeated<T: Float>(x: T) -> T {
    Reduce { start: 0.0, start: 1.0, combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn rest<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b, ..x }
}

#[op(reduce, dtypes(f32))]
fn empty<T: Float>(x: T) -> T {
    Reduce {}
}

#[op(reduce, dtypes(f32))]
fn wide<T: Float>(x: T) -> T {
    Reduce { start: (0, 0, 0, 0, 0), combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn no_each<T: Float>(x: T) -> T {
    Reduce { start: (0.0, 0.0), combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn no_finish<T: Float>(x: T) -> T {
    Reduce { start: (0.0, 0.0), each: (x, x), combine: |a, _| a }
}

#[op(reduce, dtypes(f32))]
fn each_count<T: Float>(x: T) -> T {
    Reduce { start: 0.0, each: (x, x), combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn each_closure<T: Float>(x: T) -> T {
    Reduce { start: 0.0, each: |x, i| x, combine: |a, b| a + b }
}

#[op(reduce, dtypes(f32))]
fn combine_closure<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a| a }
}

#[op(reduce, dtypes(f32))]
fn finish_closure<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, b| a + b, finish: 1.0 }
}

#[op(reduce, dtypes(f32))]
fn reads_input<T: Float>(x: T) -> T {
    Reduce { start: 0.0, combine: |a, _| a + x }
}

fn main() {}
