//! The general ops that compute.

use super::*;

const ACTIVATIONS: [&str; 10] = [
    "relu",
    "clamp",
    "leaky_relu",
    "sigmoid",
    "silu",
    "hard_sigmoid",
    "hard_swish",
    "gelu",
    "gelu_tanh",
    "tanh",
];

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_batch_can_be_longer_than_a_grid_is_deep() {
    agree(1, 0.0, |_| {
        let x = Tensor::from_fn([66_000, 2, 2], |index| (index % 7) as f32)?;
        Ok(vec![ops::matmul(&x, &x)?])
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn products_of_any_batches_and_strides() {
    agree(120, 0.0, |random| {
        let dtype = random.pick(&[DType::F16, DType::BF16, DType::F32, DType::F64, DType::I32, DType::I64]);
        let (batch, [m, k, n]) =
            (random.extents(3, 1, 3), [0; 3].map(|_| random.pick(&[0, 1, 1, 2, 3, 5, 5, 17])));
        let [a, b] = [[m, k], [k, n]].map(|matrix| match random.0.u8(..6) {
            0 => random.integers(dtype, &[k]),
            _ => {
                let batch = random.narrowed(&batch[usize::from(!dtype.is_float()) * 2..]);
                random.integers(dtype, &[&batch[..], &matrix].concat())
            }
        });
        let (a, weight) = (a?, random.integers(dtype, &[n, k])?);
        let bias = random.0.bool().then(|| random.integers(dtype, &[n])).transpose()?;
        // Adding 0 takes the sign off a zero, which depends on the order of the sum.
        Ok(vec![(ops::matmul(&a, b?)? + 0)?, (ops::linear(&a, weight, bias.as_ref())? + 0)?])
    });
    agree(10, 0.0, |random| {
        let ([m, k, n], bytes) = ([0; 3].map(|_| random.pick(&[1, 3, 70])), [DType::U8, DType::I8]);
        let (left, right) = (random.pick(&bytes), random.pick(&bytes));
        let mut tensor =
            |dtype, shape: &[usize]| random.view(dtype, shape, |random| random.i16(-128..256).into());
        let (a, b, zeros) =
            (tensor(left, &[2, m, k])?, tensor(right, &[k, n])?, [tensor(left, &[m])?, tensor(right, &[n])?]);
        let [a_zero, b_zero] = zeros.each_ref().map(|zero| random.0.bool().then_some(zero));
        Ok(vec![ops::matmul_integer(a, b, a_zero, b_zero)?])
    });
    for activation in ACTIVATIONS {
        agree(4, 16.0, |random| {
            let dtype = random.pick(&FLOATS);
            let (x, weight, bias) = (
                random.reals(dtype, &[2, 3, 4])?,
                random.small(dtype, &[5, 4])?,
                random.optional(dtype, &[5])?,
            );
            Ok(vec![ops::linear_activated(x, weight, bias.as_ref(), activation, 0.25, 2.0, 1.5, -1.0)?])
        });
    }
}

/// The strides, the pads and the dilations of `rank` axes.
fn window(random: &mut Random, rank: usize) -> [Vec<i64>; 3] {
    let most = random.0.i64(0..=2);
    [random.list(rank, 1, 1 + most), random.list(2 * rank, 0, most), random.list(rank, 1, most.max(1))]
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn convolutions() {
    agree(90, 32.0, |random| {
        let (dtype, rank, groups) = (random.pick(&FLOATS), random.0.usize(1..4), random.pick(&[1, 1, 2, 3]));
        let (inputs, outputs, widest) =
            (random.pick(&[0, 1, 1, 2, 3]), random.pick(&[1, 2, 9]), random.pick(&[1, 3]));
        let ([strides, pads, dilations], kernel) = (window(random, rank), random.extents(rank, 1, widest));
        let shape = [vec![random.0.usize(1..3), groups * inputs], random.extents(rank, 3, 9 - rank)].concat();
        let (x, bias) = (random.small(dtype, &shape)?, random.optional(dtype, &[groups * outputs])?);
        let (bias, way) = (bias.as_ref(), random.0.u8(..3));
        let channels = if way == 0 { [groups * inputs, outputs] } else { [groups * outputs, inputs] };
        let (weight, extra) =
            (random.small(dtype, &[&channels[..], &kernel].concat())?, random.list(rank, 0, 1));
        let name = random.pick(&ACTIVATIONS);
        Ok(vec![match way {
            0 => ops::conv_transpose(
                x,
                weight,
                bias,
                &strides,
                &pads,
                &dilations,
                groups,
                "NOTSET",
                &extra,
                &[],
            )?,
            1 => ops::conv(x, weight, bias, &strides, &pads, &dilations, groups, "NOTSET")?,
            _ => ops::conv_activated(
                x, weight, bias, &strides, &pads, &dilations, groups, "NOTSET", name, 0.1, 1.0, 2.0, 0.5,
            )?,
        }])
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn poolings_and_norms() {
    agree(50, 8.0, |random| {
        let (dtype, rank) = (random.pick(&FLOATS), random.pick(&[1, 1, 2, 2, 2, 3, 4]));
        let shape = [random.extents(2, 1, 2), random.extents(rank, 3, [700, 20, 5, 3][rank - 1])].concat();
        let (x, flag, ceils) = (random.integers(dtype, &shape)?, random.0.bool(), random.0.bool());
        let (kernel, [strides, pads, dilations]) = match random.0.u8(..3) {
            0 => Default::default(),
            _ => (random.list(rank, 1, 3), window(random, rank)),
        };
        let (greatest, at) =
            ops::max_pool_with_indices(&x, &kernel, &strides, &pads, &dilations, "NOTSET", ceils, flag)?;
        Ok(vec![
            greatest,
            at,
            ops::max_pool(x.cast(DType::I8)?, &kernel, &strides, &pads, &dilations, "NOTSET", ceils)?,
            ops::average_pool(&x, &kernel, &strides, &pads, &dilations, "NOTSET", ceils, flag)?,
            ops::lp_pool(&x, &kernel, &strides, &pads, &dilations, "NOTSET", ceils, random.0.u32(1..4))?,
        ])
    });
    agree(16, 8.0, |random| {
        let (dtype, rank) = (random.pick(&FLOATS), random.0.usize(2..5));
        let shape = random.extents(rank, 1, 6);
        let ([scale, bias, mean], x) =
            ([0; 3].map(|_| random.reals(dtype, &shape[1..2])), random.reals(dtype, &shape)?);
        let normed = ops::batch_norm(
            &x,
            scale?,
            bias?,
            mean?,
            random.view(dtype, &shape[1..2], fastrand::Rng::f64)?,
            1e-3,
        )?;
        Ok(vec![
            normed,
            ops::local_response_norm(&x, random.0.usize(1..8), 0.5, random.pick(&[0.75, 0.3]), 1.0)?,
        ])
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn resizing() {
    agree(60, 16.0, |random| {
        let (dtype, rank) = (random.pick(&FLOATS), random.0.usize(1..4));
        // A long axis has a table of several pieces.
        let shape = random.extents(rank, 1, if rank == 1 { 900 } else { 9 });
        let scales: Vec<_> = (0..rank).map(|_| random.pick(&[0.4, 1.0, 1.0, 1.7, 2.0])).collect();
        let mode = random.pick(&["nearest", "linear", "cubic"]);
        let transformation =
            random.pick(&["half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]);
        let roi: Vec<_> =
            (0..2 * rank).map(|bound| (bound / rank) as f64 + 0.6 * random.0.f64() - 0.3).collect();
        let (x, [smooth, inside]) = (random.reals(dtype, &shape)?, [0; 2].map(|_| random.0.bool()));
        Ok(vec![ops::resize(
            x,
            &scales,
            &[],
            &[],
            mode,
            transformation,
            "floor",
            "stretch",
            smooth,
            inside,
            -0.5,
            &roi,
            9.0,
        )?])
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn attention() {
    agree(70, 32.0, |random| {
        let (dtype, [batch, k_heads, sharing]) = (random.pick(&FLOATS), [0; 3].map(|_| random.0.usize(1..3)));
        let (queries, keys) = random.pick(&[(1, 300), (3, 0), (4, 4), (5, 9), (7, 3), (260, 5)]);
        let (heads, k_batch) = (k_heads * sharing, random.pick(&[1, batch]));
        let shapes = [[batch, heads, queries, 4], [k_batch, k_heads, keys, 4], [k_batch, k_heads, keys, 3]];
        let ([q, k, v], masked) = (
            shapes.map(|shape| random.small(dtype, &shape)),
            random.narrowed(&[batch, heads, queries, keys]),
        );
        let mask = match random.0.u8(..3) {
            0 => Some(random.view(DType::Bool, &masked, |random| random.u8(..2).into())?),
            1 => Some(random.view(dtype, &masked, |random| [-f64::INFINITY, 0.0, -1.5][random.usize(..3)])?),
            _ => None,
        };
        let [offset, counts] = [(-2, 5), (0, keys as i64)].map(|(least, most)| {
            random.0.bool().then(|| Tensor::from_slice(&random.list(batch, least, most)))
        });
        let ([back, forward], [causal, nan]) =
            ([0; 2].map(|_| random.pick(&[-1, -1, 0, 2])), [0; 2].map(|_| random.0.bool()));
        let (mask, offset, counts) = (mask.as_ref(), offset.as_ref(), counts.as_ref());
        let (scale, cap) = (random.pick(&[0.0, 2.0]), random.pick(&[0.0, 0.7]));
        Ok(vec![ops::attention(q?, k?, v?, mask, offset, counts, scale, cap, causal, back, forward, nan)?])
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn recurrent_layers() {
    const NAMES: &str =
        "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus";
    agree(70, 256.0, |random| {
        let (dtype, (gates, functions)) = (random.pick(&FLOATS), random.pick(&[(1, 1), (3, 2), (4, 3)]));
        let (way, ways) = random.pick(&[("forward", 1), ("reverse", 1), ("bidirectional", 2)]);
        let ([steps, batch, inputs, hidden], [first, flag]) =
            ([0; 4].map(|_| random.0.usize(1..4)), [0; 2].map(|_| random.0.bool()));
        let ordered = |other, last| if first { [batch, other, last] } else { [other, batch, last] };
        let shapes = [ordered(steps, inputs), [ways, gates * hidden, inputs], [ways, gates * hidden, hidden]];
        let [x, w, r] = shapes.map(|shape| random.small(dtype, &shape));
        let (bias, peepholes) = (
            random.optional(dtype, &[ways, 2 * gates * hidden])?,
            random.optional(dtype, &[ways, 3 * hidden])?,
        );
        let (h, c) = (
            random.optional(dtype, &ordered(ways, hidden))?,
            random.optional(dtype, &ordered(ways, hidden))?,
        );
        let lens = random
            .0
            .bool()
            .then(|| Tensor::from_fn([batch], |_| random.0.i32(0..=steps as i32)))
            .transpose()?;
        let count = random.pick(&[0, functions * ways]);
        let names = (0..count)
            .map(|_| random.pick(&NAMES.split(' ').collect::<Vec<_>>()))
            .collect::<Vec<_>>()
            .join(",");
        let ([bias, lens, h, c, peepholes], clip) =
            ([&bias, &lens, &h, &c, &peepholes].map(Option::as_ref), random.pick(&[0.0, 0.8]));
        Ok(match gates {
            1 => <[_; 2]>::from(ops::rnn(x?, w?, r?, bias, lens, h, way, first, &names, &[0.4], &[], clip)?)
                .into(),
            3 => <[_; 2]>::from(ops::gru(
                x?,
                w?,
                r?,
                bias,
                lens,
                h,
                way,
                first,
                &names,
                &[0.4],
                &[],
                clip,
                flag,
            )?)
            .into(),
            _ => <[_; 3]>::from(ops::lstm(
                x?,
                w?,
                r?,
                bias,
                lens,
                h,
                c,
                peepholes,
                way,
                first,
                &names,
                &[],
                &[0.3],
                clip,
                flag,
            )?)
            .into(),
        })
    });
}
