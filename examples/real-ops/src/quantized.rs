//! A matrix of 4-bit weights times a vector.
//!
//! The numbers are those of GGML's Q4_0: a block of 32 weights has one `f16` scale, and a weight is
//! `scale * (code - 8)`. The codes and the scales are separate tensors. A `u32` holds eight codes,
//! the first in its lowest bits.

use opsmith::Error;
use opsmith::prelude::*;

/// The weights that share a scale.
const BLOCK: usize = 32;
/// The codes in a word.
const CODES: usize = 8;
/// The words in a block.
const WORDS: usize = BLOCK / CODES;

/// Turns a `[N, K]` matrix into `[N, K / 8]` codes and `[N, K / 32]` scales.
#[op(general, dtypes(f32), shape = quantized_shapes, cpu = quantize_cpu)]
pub fn q4_quantize<T: Float>(weights: Tensor<T>) -> (Tensor<u32>, Tensor<f16>);

fn quantized_shapes(weights: &[usize]) -> Result<([usize; 2], [usize; 2])> {
    match *weights {
        [rows, len] if len % BLOCK == 0 => Ok(([rows, len / CODES], [rows, len / BLOCK])),
        _ => Err(Error::shape(format!("`weights` is {weights:?}; give [N, K], with K a multiple of 32"))),
    }
}

fn quantize_cpu(
    cpu: &Cpu,
    weights: View<f32>,
    mut codes: Output<u32>,
    mut scales: Output<f16>,
) -> Result<()> {
    let weights = weights.contiguous(cpu)?;
    for ((block, words), scale) in weights.chunks(BLOCK).zip(codes.chunks_mut(WORDS)).zip(&mut *scales) {
        // The weight of greatest magnitude gets code 0, since no code stands for +8.
        let step = block.iter().fold(0.0f32, |a, &b| if b.abs() > a.abs() { b } else { a }) / -8.0;
        let inverse = if step == 0.0 { 0.0 } else { step.recip() };
        *scale = f16::from_f32(step);
        for (index, weight) in block.iter().enumerate() {
            words[index / CODES] |= ((weight * inverse + 8.5) as u32).min(15) << (index % CODES * 4);
        }
    }
    Ok(())
}

/// The product of a `[N, K]` matrix from [`q4_quantize()`] and `K` elements, which are not quantised.
#[op(general, dtypes(f32), shape = product_shape, cpu = matvec_cpu, overwrites)]
pub fn q4_matvec<T: Float>(codes: Tensor<u32>, scales: Tensor<f16>, x: Tensor<T>) -> Tensor<T>;

fn product_shape(codes: &[usize], scales: &[usize], x: &[usize]) -> Result<[usize; 1]> {
    match (codes, x) {
        (&[rows, words], &[len])
            if len % BLOCK == 0 && words == len / CODES && scales == [rows, len / BLOCK] =>
        {
            Ok([rows])
        }
        _ => Err(Error::shape(format!(
            "the shapes are {codes:?}, {scales:?} and {x:?}; give [N, K / 8], [N, K / 32] and [K]"
        ))),
    }
}

/// A lane holds a word, and meets a column of this many factors: one for each code, and one for the offset.
const FACTORS: usize = CODES + 1;

#[inline(always)]
fn matvec_cpu<L: Isa>(
    cpu: &Simd<L>,
    codes: View<u32>,
    scales: View<f16>,
    x: View<f32>,
    mut output: Output<f32>,
) -> Result<()> {
    let (codes, scales, x) = (codes.contiguous(cpu)?, scales.contiguous(cpu)?, x.contiguous(cpu)?);
    let (lanes, blocks) = (L::X1::LEN, x.len() / BLOCK);

    let mut factors = cpu.scratch::<f32>(blocks.next_multiple_of(lanes) * WORDS * FACTORS)?;
    factors.fill(0.0);
    for (word, x) in x.as_chunks::<CODES>().0.iter().enumerate() {
        let column = &mut factors[word / lanes * lanes * FACTORS + word % lanes..];
        // A code is masked where it lies in its half of the word, and this undoes that place value.
        (0..CODES).for_each(|code| column[code * lanes] = x[code] / (1 << (code % 4 * 4)) as f32);
        column[CODES * lanes] = -8.0 * x.iter().sum::<f32>();
    }

    cpu.for_each_chunk(
        &mut output,
        1,
        x.len(),
        #[inline(always)]
        |row, product| {
            let (codes, scales) =
                (&codes[row * blocks * WORDS..][..blocks * WORDS], &scales[row * blocks..][..blocks]);
            product[0] = dot::<L::X1>(codes, scales, &factors);
            Ok(())
        },
    )
}

/// One row times the vector, a register of scales at a time.
#[inline(always)]
fn dot<D: Lanes>(codes: &[u32], scales: &[f16], factors: &[f32]) -> f32 {
    let (mut codes, mut scales) = (codes.chunks_exact(WORDS * D::LEN), scales.chunks_exact(D::LEN));
    let mut factors = factors.chunks_exact(WORDS * D::LEN * FACTORS);
    let mut total = Value::<D, f32>::splat(0.0);
    for ((codes, scales), factors) in (&mut codes).zip(&mut scales).zip(&mut factors) {
        total = total + blocks_dot(codes, scales, factors);
    }
    if let Some(factors) = factors.next() {
        total = total + blocks_dot(codes.remainder(), scales.remainder(), factors);
    }
    total.sum_lanes()
}

/// Partial sums of up to `D::LEN` blocks. Those that are missing load as zeros.
#[inline(always)]
fn blocks_dot<D: Lanes>(codes: &[u32], scales: &[f16], factors: &[f32]) -> Value<D, f32> {
    // Each scale four times over, once for each word of its block.
    let scales = Value::<D, f16>::load(scales).cast::<f32>();
    let (low, high) = scales.interleave(scales);
    let ((a, b), (c, d)) = (low.interleave(low), high.interleave(high));
    let mut total = Value::splat(0.0);
    for (part, scales) in [a, b, c, d].into_iter().enumerate() {
        let words = Value::load(codes.get(part * D::LEN..).unwrap_or_default());
        total = total + scales * words_dot(words, &factors[part * D::LEN * FACTORS..]);
    }
    total
}

/// In each lane, the sum of `(code - 8) * x` over the word's codes.
#[inline(always)]
fn words_dot<D: Lanes>(words: Value<D, u32>, factors: &[f32]) -> Value<D, f32> {
    let halves = [words, words >> Value::splat(16)];
    let mut sum = Value::load(&factors[CODES * D::LEN..]);
    for code in 0..CODES {
        let masked = halves[code / 4] & Value::splat(15 << (code % 4 * 4));
        sum = masked.bitcast::<i32>().cast::<f32>().mul_add(Value::load(&factors[code * D::LEN..]), sum);
    }
    sum
}
