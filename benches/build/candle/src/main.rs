use candle_core::{Device, Result, Tensor};

fn main() -> Result<()> {
    let x = Tensor::new(&[1.0f32, -2.0], &Device::Cpu)?;
    println!("{}", (&x * (x.exp()? + 1.0)?.log()?.tanh()?)?);
    Ok(())
}
