//! The calls whose instructions are counted.

use std::hint::black_box;

use opsmith::prelude::*;

/// How many calls are counted.
pub const CALLS: u64 = 1000;

#[inline(never)]
fn counted_calls(call: &dyn Fn() -> Result<Tensor>) -> Result<()> {
    (0..CALLS).try_for_each(|_| black_box(call)().map(drop))
}

/// Makes the calls that the first argument names, and prints how many ops the program has.
pub fn main() -> Result<()> {
    let x = Tensor::ones(DType::F32, [8])?;
    let call: &dyn Fn() -> Result<Tensor> = match std::env::args().nth(1).as_deref() {
        Some("standard") => &|| ops::add(&x, &x),
        Some("user") => &|| declares::plus(&x, &x),
        _ => &|| declares::rms_norm(&x, &x, 1e-5),
    };
    call()?;
    counted_calls(call)?;
    println!("{}", opsmith::op::all().len());
    Ok(())
}
