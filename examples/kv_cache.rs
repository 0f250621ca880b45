//! A key-value cache for attention, as a resource with three ops. Appending a token writes that token only.

use opsmith::Error;
use opsmith::prelude::*;
use opsmith::shape::UNKNOWN;

/// Keys and values of `[capacity, width]`, whose first `len` rows are in use.
#[derive(Debug)]
pub struct KvCache {
    keys: Tensor,
    values: Tensor,
    len: usize,
}

/// An empty cache, on the op's device.
#[op(general, run = create)]
pub fn new_cache(capacity: usize, width: usize) -> Resource<KvCache>;

fn create(capacity: usize, width: usize) -> Result<KvCache> {
    // An op makes its result on the device, where a constructor would make it on the host.
    let zeros = || ops::fill(0f32, &[capacity as i64, width as i64]);
    Ok(KvCache { keys: zeros()?, values: zeros()?, len: 0 })
}

/// Appends one token's key and value, each of `[width]`.
#[op(general, run = write_token)]
pub fn append(cache: Resource<KvCache>, key: Tensor<f32>, value: Tensor<f32>);

fn write_token(cache: &mut KvCache, key: &Tensor, value: &Tensor) -> Result<()> {
    let [capacity, width] = cache.keys.dims()?;
    if cache.len == capacity {
        return Err(Error::shape(format!("the cache is full at {capacity} tokens; make a larger one")));
    } else if key.shape() != [width] || value.shape() != [width] {
        return Err(Error::shape(format!("a key and a value are [{width}]; append one token at a time")));
    }
    let row = cache.len as i64;
    ops::assign_slice(&mut cache.keys, key, &[row], &[row + 1], &[0], &[])?;
    ops::assign_slice(&mut cache.values, value, &[row], &[row + 1], &[0], &[])?;
    cache.len += 1;
    Ok(())
}

/// The keys and the values so far, as views. Drop them before the next append, or it copies the cache
/// so that they do not change.
#[op(general, shape = contents_shape, run = view_rows)]
pub fn contents(cache: Resource<KvCache>) -> (Tensor<f32>, Tensor<f32>);

fn contents_shape() -> ([usize; 2], [usize; 2]) {
    ([UNKNOWN; 2], [UNKNOWN; 2])
}

fn view_rows(cache: &mut KvCache) -> Result<(Tensor, Tensor)> {
    Ok((cache.keys.slice(0, ..cache.len)?, cache.values.slice(0, ..cache.len)?))
}

/// Appends a token of `[width]`, and lets it attend to every token so far.
fn step(cache: &Resource<KvCache>, token: &Tensor) -> Result<Tensor> {
    append(cache, token, token)?;
    let (keys, values) = contents(cache)?;
    let scores = ops::matmul(token.unsqueeze(0)?, keys.transpose(0, 1)?)?;
    ops::matmul(ops::softmax((scores / (token.len() as f64).sqrt())?)?, values)
}

fn main() -> Result<()> {
    let context = Context::builder().simulated_gpus(1).build()?;
    context.enter(|| {
        let cache = with_device("gpu", || new_cache(512, 64))?;
        for position in 0..512 {
            let token = Tensor::from_fn([64], |index| ((position * index) as f32).sin())?;
            let before = context.counters().bytes;
            let output = step(&cache, &token.to_device(cache.device())?)?;
            if (position + 1).is_power_of_two() {
                let copied = context.counters().bytes - before;
                println!("token {:3}: {copied} bytes copied to {:#}", position + 1, output.device());
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address and the elements of each of the cache's buffers.
    fn memory(cache: &Resource<KvCache>) -> Result<Vec<(usize, Vec<f32>)>> {
        let read = |buffer: &Tensor| buffer.as_slice::<f32>().map(|all| (all.as_ptr().addr(), all.to_vec()));
        cache.with(|cache| [&cache.keys, &cache.values].into_iter().map(read).collect())?
    }

    /// A buffer that has moved was written whole. In one that has not, the elements that differ were.
    fn bytes_written(cache: &Resource<KvCache>, work: impl FnOnce() -> Result<Tensor>) -> Result<usize> {
        let before = memory(cache)?;
        work()?;
        let written = before.iter().zip(memory(cache)?).map(|(old, new)| {
            old.1.iter().zip(&new.1).filter(|(a, b)| old.0 != new.0 || a != b).count() * size_of::<f32>()
        });
        Ok(written.sum())
    }

    #[test]
    fn the_bytes_written_for_a_token_do_not_grow_with_the_cache() -> Result<()> {
        let (cache, token) = (new_cache(200, 16)?, Tensor::full(0.5f32, [16])?);
        for _ in 0..199 {
            assert_eq!(bytes_written(&cache, || step(&cache, &token))?, 2 * 16 * 4);
        }
        // The measure does see a copy: a view that is kept forces one.
        let (kept, _) = contents(&cache)?;
        assert_eq!(bytes_written(&cache, || step(&cache, &token))?, (200 + 1) * 16 * 4);
        assert_eq!(kept.shape(), [199, 16]);
        assert!(step(&cache, &token).unwrap_err().to_string().starts_with("append: the cache is full"));
        Ok(())
    }

    #[test]
    fn only_the_token_crosses_to_the_device() -> Result<()> {
        let context = Context::builder().simulated_gpus(1).build()?;
        context.enter(|| {
            let cache = with_device("gpu", || new_cache(50, 16))?;
            for count in 1..=50 {
                let output = step(&cache, &Tensor::full(0.5f32, [16])?.to_device("gpu")?)?;
                assert_eq!((output.device(), context.counters().bytes), (cache.device(), count * 16 * 4));
            }
            Ok(())
        })
    }
}
