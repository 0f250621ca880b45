use opsmith::prelude::*;

#[op(elementwise, dtypes(f16, bf16, f32, f64))]
fn mish<T: Float>(x: T) -> T {
    x * x.exp().ln_1p().tanh()
}

fn main() -> Result<()> {
    println!("{}", mish(Tensor::from_slice(&[1.0f32, -2.0]))?);
    Ok(())
}
