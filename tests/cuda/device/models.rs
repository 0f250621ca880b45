//! Two small models with generated weights, against the CPU.

use opsmith::cuda::{counters, memory_use};
use opsmith::placement::{Rule, Strictness, report};
use opsmith::prelude::*;

use crate::support::*;

/// Weights that keep activations near 1.
struct Weights(u64);

impl Weights {
    fn next(&mut self, shape: &[usize]) -> Tensor {
        self.0 += 1;
        (noise(self.0, shape) * (3.0 / shape[1..].iter().product::<usize>() as f32).sqrt()).unwrap()
    }
}

/// Eagerly and as a function, the model gives the CPU's results, and computes only shapes on the host.
fn check(argument: Arg, inputs: &[Tensor], model: impl Fn(&Tensor) -> Result<Tensor>) -> Result<()> {
    let (gpu, function) = (gpu(), Function::trace([argument], |[x]| model(&x))?);
    let replayed = counters().replayed;
    let strict = Context::builder().strictness(Strictness::Strict).build()?;
    let on_gpu = |work: &dyn Fn() -> Result<Tensor>| strict.enter(|| with_device(gpu, work));
    for input in inputs {
        let (wanted, input) = (model(input)?, input.to_device(gpu)?);
        assert_close(&on_gpu(&|| model(&input))?, &wanted, 1e-4);
        let call = || function.call([&input]).map(|[y]| y);
        for _ in 0..4 {
            assert_close(&on_gpu(&call)?, &wanted, 1e-4);
        }
        let (found, seen) = report(|| on_gpu(&call));
        assert_eq!(found?.device(), gpu);
        let mut on_host = seen.events.iter().filter(|event| event.device != gpu);
        assert!(seen.events.iter().all(|event| event.copies.is_empty()), "{seen}");
        assert!(on_host.all(|event| event.op == "extent" || event.rule == Rule::SmallIntegers), "{seen}");
    }
    // Other tests may replay meanwhile, so only the mock's count exactly. Without a pool, addresses need not repeat.
    assert!(counters().replayed - replayed >= 3 * inputs.len() as u64 || memory_use(gpu)?.limit == 0);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_transformer() -> Result<()> {
    const WIDTH: usize = 32;
    const HEADS: usize = 4;
    let mut weights = Weights(0);
    let words = noise(90, &[50, WIDTH]);
    let shapes: [&[usize]; 6] =
        [&[WIDTH], &[WIDTH], &[3 * WIDTH, WIDTH], &[WIDTH, WIDTH], &[64, WIDTH], &[WIDTH, 64]];
    let layers = [0, 1].map(|_| shapes.map(|shape| weights.next(shape)));
    let inputs = [7, 12].map(|tokens| Tensor::from_fn([2, tokens], |at| (at * 13 % 50) as i64).unwrap());
    check(Arg::i64(["batch", "tokens"]), &inputs, |ids| {
        let [batch, tokens] = ids.extents()?;
        let mut x = ops::gather(&words, ids, 0)?;
        for [scale, shift, projections, output, up, down] in &layers {
            let parts = ops::linear(ops::layer_norm(&x, scale, shift, 1e-5)?, projections, None)?;
            let parts =
                parts.reshape(shape![batch, tokens, 3, HEADS, WIDTH / HEADS])?.permute([2, 0, 3, 1, 4])?;
            let [q, k, v] = [0, 1, 2].map(|part| parts.index(0, part));
            let mixed = ops::attention(q?, k?, v?, None, None, None, 0.0, 0.0, true, -1, -1, false)?;
            x = (x + ops::linear(
                mixed.transpose(1, 2)?.reshape(shape![batch, tokens, WIDTH])?,
                output,
                None,
            )?)?;
            let hidden = ops::gelu(ops::linear(ops::rms_norm(&x, scale, 1e-5)?, up, None)?)?;
            x = (x + ops::linear(hidden, down, Some(shift))?)?;
        }
        ops::softmax(ops::linear(x, &words, None)?)
    })
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_convolutional_net() -> Result<()> {
    let mut weights = Weights(50);
    let shapes: [&[usize]; 6] = [&[8, 3, 3, 3], &[8], &[8, 1, 3, 3], &[8, 16, 1, 1], &[8, 4, 2, 2], &[10, 4]];
    let [stem, bias, depthwise, pointwise, upsample, head] = shapes.map(|shape| weights.next(shape));
    let variance = (ops::abs(&bias)? + 0.5)?;
    let inputs = [1, 2].map(|batch| noise(60, &[batch, 3, 12, 16]));
    check(Arg::f32(["batch", "3", "12", "16"]), &inputs, |image| {
        let conv = |x: &Tensor, weight, pads, group| {
            ops::conv(x, weight, Some(&bias), &[], pads, &[], group, "NOTSET")
        };
        let x = conv(&ops::pad(image, 0.5, &[0, 0, 1, 1, 0, 0, 1, 1])?, &stem, &[], 1)?;
        let x = ops::relu(ops::batch_norm(x, &variance, &bias, &bias, &variance, 1e-5)?)?;
        let small = ops::max_pool(&x, &[2, 2], &[2, 2], &[], &[], "NOTSET", false)?;
        let small = leaky_mish(conv(&small, &depthwise, &[1; 4], 8)?, 0.1)?;
        let (scales, none) = ([1.0, 1.0, 2.0, 2.0], &[]);
        let large = ops::resize(
            small,
            &scales,
            none,
            none,
            "linear",
            "half_pixel",
            "floor",
            "stretch",
            false,
            false,
            -0.75,
            &[],
            0.0,
        )?;
        let x = conv(&ops::concat(&[x, large], 1)?, &pointwise, &[], 1)?;
        let x = ops::average_pool(x, &[3, 3], &[3, 3], &[], &[], "NOTSET", false, false)?;
        let x = ops::conv_transpose(x, &upsample, None, &[2, 2], &[], &[], 1, "NOTSET", &[], &[])?;
        ops::linear(ops::mean(x, [2, 3])?, &head, None)
    })
}
