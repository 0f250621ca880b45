//! The least time that this machine needs for a piece of work: loops that only multiply, or only move memory.

use opsmith::prelude::*;
use peers::Prepared;

use crate::ours::run;
use crate::timing::Named;

/// What a piece of work cannot avoid.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// The multiply-adds of `f32` in its matrix products and convolutions.
    pub products: usize,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

/// Less than this stays in the first-level cache, and the cost of a call limits it.
const LEAST_BYTES: usize = 64 << 10;

/// The elements that `stream` writes at a time.
const CHUNK: usize = 2048;

impl Demand {
    /// A runner for each limit that applies.
    pub fn probes(self) -> Result<Vec<Named<Prepared>>> {
        let mut probes = Vec::new();
        if self.products > 0 {
            let one = Tensor::scalar(1.0f32);
            probes.push(("FMA", run(move || multiply(&one, self.products))));
        }
        if self.bytes_read + self.bytes_written >= LEAST_BYTES {
            let x = Tensor::ones(DType::F32, [self.bytes_read / size_of::<f32>()])?;
            let len = (self.bytes_written / size_of::<f32>()).max(CHUNK * Cpu::current()?.threads());
            probes.push(("memory", run(move || stream(&x, len))));
        }
        Ok(probes)
    }
}

/// Does `count` multiply-adds in registers.
#[op(general, dtypes(f32), shape = multiply_shape, cpu = multiply_cpu)]
fn multiply<T: Float>(factor: Tensor<T>, count: usize) -> Tensor<T>;

/// The parts that threads share `multiply` in.
const PARTS: usize = 64;

fn multiply_shape(_: &[usize], _: usize) -> [usize; 1] {
    [PARTS]
}

#[inline(always)]
fn multiply_cpu<L: Isa>(
    cpu: &Simd<L>,
    factor: View<f32>,
    count: usize,
    mut output: Output<f32>,
) -> Result<()> {
    /// More than the latency times the units of any processor.
    const SUMS: usize = 12;
    let factor = factor.contiguous(cpu)?[0];
    cpu.for_each_chunk(
        &mut output,
        1,
        count / PARTS,
        #[inline(always)]
        |_, output| {
            let factor = Value::<L::X1, f32>::splat(factor);
            let mut sums: [_; SUMS] = std::array::from_fn(|index| Value::splat(index as f32));
            for _ in 0..count / (PARTS * SUMS * L::X1::LEN) {
                for sum in &mut sums {
                    *sum = factor.mul_add(factor, *sum);
                }
            }
            for sum in sums {
                output[0] += sum.sum_lanes();
            }
            Ok(())
        },
    )
}

/// Reads all of `x`, and writes `len` elements meanwhile.
#[op(general, dtypes(f32), shape = stream_shape, cpu = stream_cpu, overwrites)]
fn stream<T: Float>(x: Tensor<T>, len: usize) -> Tensor<T>;

fn stream_shape(_: &[usize], len: usize) -> [usize; 1] {
    [len - len % CHUNK]
}

#[inline(always)]
fn stream_cpu<L: Isa>(cpu: &Simd<L>, x: View<f32>, len: usize, mut output: Output<f32>) -> Result<()> {
    let (x, lanes) = (x.contiguous(cpu)?, L::X1::LEN);
    // Two streams keep more lines in flight than one.
    let (halves, share) = (x.split_at(x.len() / 2), x.len() / 2 / (len / CHUNK) / lanes * lanes);
    cpu.for_each_chunk(
        &mut output,
        CHUNK,
        2 * share + CHUNK,
        #[inline(always)]
        |index, output| {
            let [first, second] =
                [halves.0, halves.1].map(|half| half[index * share..][..share].chunks_exact(lanes));
            let (mut bits, mut sources) = (Value::<L::X1, u32>::splat(0), first.zip(second));
            macro_rules! read {
                ($pair:expr) => {
                    bits = bits
                        | (Value::<L::X1, f32>::load($pair.0).bitcast()
                            | Value::<L::X1, f32>::load($pair.1).bitcast())
                };
            }
            for target in output.chunks_exact_mut(lanes) {
                if let Some(pair) = sources.next() {
                    read!(pair);
                }
                bits.bitcast::<f32>().store(target);
            }
            for pair in sources {
                read!(pair);
            }
            bits.bitcast::<f32>().store(output);
            Ok(())
        },
    )
}
