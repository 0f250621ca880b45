//! Seeded random tensors. The bits of an element are a function of the seed and its position, so
//! threads share no state.

use std::f64::consts::TAU;

use super::arguments::counts;
use super::create::{BATCH, generate, rounded};
use crate::prelude::*;
use crate::shape::Dims;
use crate::{Error, ErrorKind};

/// Each op draws from a stream of its own, so that one seed can serve both.
#[derive(Clone, Copy)]
enum Stream {
    Uniform,
    Normal,
}

pub(crate) fn shape(shape: &[i64], _: f64, _: f64, _seed: u64, dtype: DType) -> Result<Dims> {
    if !dtype.is_float() {
        let message = format!("`dtype` is {dtype}, but it must be a float; `cast` the result for another");
        return Err(Error::new(ErrorKind::DType, message));
    }
    counts("shape", shape)
}

#[inline(never)]
pub(crate) fn uniform_cpu(
    cpu: &Cpu,
    _shape: &[i64],
    low: f64,
    high: f64,
    seed: u64,
    dtype: DType,
    output: AnyOutput<'_>,
) -> Result<()> {
    let (bits, [low, high, greatest]) = uniform_bounds(low, high, dtype)?;
    generate(cpu, output, 8, &|first, batch| {
        fractions(cpu, seed, Stream::Uniform, bits, first, batch);
        cpu.autovectorize(
            #[inline(always)]
            move || {
                for slot in batch {
                    // `high - low` could overflow.
                    *slot = (low * (1.0 - *slot) + high * *slot).clamp(low, greatest);
                }
            },
        );
    })
}

/// The bits of a fraction, and the bounds in `dtype` with the last value before the higher.
fn uniform_bounds(low: f64, high: f64, dtype: DType) -> Result<(u32, [f64; 3])> {
    let (given, low, high) = (low..high, rounded(low, dtype), rounded(high, dtype));
    if !(low.is_finite() && high.is_finite() && low < high) {
        let message =
            format!("cannot draw from {given:?}: as {dtype}, both must be finite, and `low` below `high`");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    // With more bits than the dtype has, a fraction could round up to 1.
    let bits = match dtype {
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    Ok((bits, [low, high, greatest_below(high, dtype)]))
}

/// The last value of `dtype` before `high`.
fn greatest_below(high: f64, dtype: DType) -> f64 {
    let (epsilon, least_normal) = match dtype {
        DType::BF16 => (bf16::EPSILON.to_f64(), bf16::MIN_POSITIVE.to_f64()),
        DType::F16 => (f16::EPSILON.to_f64(), f16::MIN_POSITIVE.to_f64()),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => return high.next_down(),
    };
    let binade = f64::from_bits(high.next_down().to_bits() & f64::INFINITY.to_bits());
    high - binade.max(least_normal) * epsilon
}

#[inline(never)]
pub(crate) fn normal_cpu(
    cpu: &Cpu,
    _shape: &[i64],
    mean: f64,
    std_dev: f64,
    seed: u64,
    dtype: DType,
    output: AnyOutput<'_>,
) -> Result<()> {
    let (bits, is_wide) = (normal_bits(mean, std_dev, dtype)?, dtype == DType::F64);
    generate(cpu, output, 32, &|first, batch| {
        let pairs = &mut [0.0; BATCH][..batch.len().next_multiple_of(2)];
        fractions(cpu, seed, Stream::Normal, bits, first, pairs);
        // The Box-Muller transform. `1 - fraction` is never 0.
        for pair in pairs.chunks_exact_mut(2) {
            let (radius, angle) = ((-2.0 * (1.0 - pair[0]).ln()).sqrt(), TAU * pair[1]);
            let (sin, cos) = if is_wide {
                angle.sin_cos()
            } else {
                let (sin, cos) = (angle as f32).sin_cos();
                (sin.into(), cos.into())
            };
            (pair[0], pair[1]) = (radius * cos, radius * sin);
        }
        batch.iter_mut().zip(pairs).for_each(|(slot, unit)| *slot = mean + std_dev * *unit);
    })
}

/// The bits of a fraction, if the moments can be used.
fn normal_bits(mean: f64, std_dev: f64, dtype: DType) -> Result<u32> {
    if !(mean.is_finite() && std_dev.is_finite() && std_dev >= 0.0) {
        let message = format!(
            "`mean` is {mean:?} and `std_dev` is {std_dev:?}, but both must be finite, and `std_dev` 0 or more"
        );
        return Err(Error::new(ErrorKind::Argument, message));
    }
    Ok(if dtype == DType::F64 { f64::MANTISSA_DIGITS } else { 32 })
}

pub(crate) fn launch_uniform(
    gpu: &mut dyn Gpu,
    _shape: &[i64],
    low: f64,
    high: f64,
    seed: u64,
    dtype: DType,
    output: &GpuView,
) -> Result<()> {
    let (bits, bounds) = uniform_bounds(low, high, dtype)?;
    launch(gpu, Stream::Uniform, seed, bits, &bounds, output)
}

pub(crate) fn launch_normal(
    gpu: &mut dyn Gpu,
    _shape: &[i64],
    mean: f64,
    std_dev: f64,
    seed: u64,
    dtype: DType,
    output: &GpuView,
) -> Result<()> {
    launch(gpu, Stream::Normal, seed, normal_bits(mean, std_dev, dtype)?, &[mean, std_dev], output)
}

fn launch(
    gpu: &mut dyn Gpu,
    stream: Stream,
    seed: u64,
    bits: u32,
    numbers: &[f64],
    output: &GpuView,
) -> Result<()> {
    let (entry, blocks) = (["uniform", "normal"][stream as usize], output.len().div_ceil(per_block(bits)));
    let arguments =
        [seed.into(), (stream as u32).into(), bits.into(), blocks.into(), numbers.into(), output.into()];
    gpu.launch(entry, Grid::each(blocks), &arguments)
}

/// The fractions of `bits` bits in one block of the generator.
fn per_block(bits: u32) -> usize {
    if bits > 32 { 2 } else { 4 }
}

/// Fills a batch with fractions in `0..1` of `bits` bits. One takes a word, or two if it needs them.
fn fractions(cpu: &Cpu, seed: u64, stream: Stream, bits: u32, first: usize, batch: &mut [f64]) {
    let (per_block, unit) = (per_block(bits), ((1u64 << bits) as f64).recip());
    let mut blocks = [[0; 4]; BATCH / 2];
    let (blocks, first) = (&mut blocks[..batch.len().div_ceil(per_block)], (first / per_block) as u64);
    // Whole registers convert only signed words.
    let exact = |word: u32| f64::from((word ^ 1 << 31) as i32) + 2f64.powi(31);
    cpu.autovectorize(
        #[inline(always)]
        move || {
            for (offset, words) in blocks.iter_mut().enumerate() {
                let block = first + offset as u64;
                *words = philox([block as u32, (block >> 32) as u32, stream as u32, 0], seed);
            }
            let words = blocks.as_flattened();
            if per_block == 4 {
                for (slot, &word) in batch.iter_mut().zip(words) {
                    *slot = exact(word >> (32 - bits)) * unit;
                }
            } else {
                let high_unit = f64::from(1 << (bits - 32));
                for (slot, &[high, low]) in batch.iter_mut().zip(words.as_chunks().0) {
                    *slot = (exact(high) * high_unit + exact(low >> (64 - bits))) * unit;
                }
            }
        },
    );
}

/// Philox4x32-10.
#[inline(always)]
fn philox(mut words: [u32; 4], seed: u64) -> [u32; 4] {
    let mut key = [seed as u32, (seed >> 32) as u32];
    for _ in 0..10 {
        let (a, b) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
        words =
            [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}
