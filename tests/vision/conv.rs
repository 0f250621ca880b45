//! `conv` and `conv_transpose`. The elements are small integers, so every sum is exact.

use opsmith::cpu::with_threads;

use crate::reference::Fit;
use crate::*;

pub fn conv(
    x: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    slide: &Slide,
    group: usize,
) -> Result<Tensor> {
    ops::conv(x, weight, bias, &slide.strides, &slide.pads, &slide.dilations, group, slide.auto_pad)
}

pub fn weight_shape(channels: [usize; 2], slide: &Slide) -> Vec<usize> {
    channels.into_iter().chain(slide.kernel.iter().map(|&extent| extent as usize)).collect()
}

/// Calls with each way to cut the work: the shape of `x`, the output channels, the groups and the window.
pub fn large_layers() -> Vec<(Vec<usize>, usize, usize, Slide)> {
    vec![
        // Several blocks of rows, of parts of rows, and of layers.
        (vec![1, 2, 41, 37], 7, 1, Slide::plain(&[3, 2], 1, 1)),
        (vec![1, 1, 2, 1500], 5, 1, Slide::plain(&[2, 3], 1, 1)),
        (vec![1, 1, 9, 11, 12], 6, 1, Slide::plain(&[2, 2, 2], 1, 0)),
        // Depthwise and strided, pointwise over a batch, and deeper than one span of weights.
        (vec![1, 5, 90, 101], 5, 5, Slide::plain(&[3, 3], 2, 1)),
        (vec![3, 4, 30, 31], 9, 1, Slide::plain(&[1, 1], 1, 0)),
        (vec![1, 180, 21], 26, 1, Slide::plain(&[3], 1, 1)),
        // Too few windows for a vector, in more images than one product takes.
        (vec![19, 6, 4], 10, 2, Slide::plain(&[3], 2, 1)),
        // Enough filters to pack the windows, pointwise and not, and enough channels for Winograd's tiles.
        (vec![1, 65, 3, 370], 66, 1, Slide::plain(&[1, 1], 1, 0)),
        (vec![1, 8, 9, 11], 131, 1, Slide::plain(&[3, 3], 2, 1)),
        (vec![1, 24, 7, 9], 29, 1, Slide::plain(&[3, 3], 1, 1)),
        // Depthwise, with planes that keep their width.
        (vec![2, 45, 23, 29], 45, 45, Slide::plain(&[3, 3], 1, 1)),
    ]
}

#[test]
fn random_convolutions() {
    for_cases(250, |random| {
        let (rank, dtype, group) = (random.pick(&[1, 2, 2, 3]), random.float(), random.pick(&[1, 1, 2, 3]));
        let (slide, extents) = random.slide(rank);
        let (batch, inputs) = (random.pick(&[1, 1, 1, 1, 2, 0]), random.pick(&[1, 1, 1, 2, 2, 3, 0]));
        let outputs = group * random.pick(&[1, 1, 2, 3, 5, 7, 13, 0]);
        println!("{slide:?} over {extents:?}, {batch} x {group} x {inputs} to {outputs}");
        let x = random.integers(dtype, &[&[batch, group * inputs], &extents[..]].concat())?;
        let weight = random.integers(dtype, &weight_shape([outputs, inputs], &slide))?;
        let bias = random.0.bool().then(|| random.integers(dtype, &[outputs])).transpose()?;
        let exact = reference::conv([&x, &weight], bias.as_ref(), &slide, group, None)?;
        assert_like(&conv(&x, &weight, bias.as_ref(), &slide, group)?, &exact, 0.0);
        Ok(())
    });
}

#[test]
fn large_convolutions_on_any_number_of_threads() -> Result<()> {
    let random = &mut Random::new(1);
    for (shape, outputs, group, slide) in large_layers() {
        let x = random.reals(DType::F32, &shape)?;
        let weight = random.reals(DType::F32, &weight_shape([outputs, shape[1] / group], &slide))?;
        let bias = random.reals(DType::F32, &[outputs])?;
        let run = |threads| with_threads(threads, || conv(&x, &weight, Some(&bias), &slide, group));
        let found = run(1)?;
        assert_like(&found, &reference::conv([&x, &weight], Some(&bias), &slide, group, None)?, 1024.0);
        assert!(
            run(3)?.to_vec::<f32>()? == found.to_vec::<f32>()?,
            "threads change the result for {shape:?}"
        );
    }
    Ok(())
}

/// Holds a layer to the reference, on small integers.
fn check_exactly(
    random: &mut Random,
    shape: [usize; 4],
    outputs: usize,
    group: usize,
    slide: &Slide,
) -> Result<()> {
    println!("{slide:?} over {shape:?} to {outputs}");
    let x = random.integers(DType::F32, &shape)?;
    let weight = random.integers(DType::F32, &weight_shape([outputs, shape[1] / group], slide))?;
    let bias = random.0.bool().then(|| random.integers(DType::F32, &[outputs])).transpose()?;
    let exact = reference::conv([&x, &weight], bias.as_ref(), slide, group, None)?;
    assert_like(
        &with_threads(random.0.usize(1..4), || conv(&x, &weight, bias.as_ref(), slide, group))?,
        &exact,
        0.0,
    );
    Ok(())
}

#[test]
fn depthwise_planes_that_keep_their_width() {
    for_cases(30, |random| {
        let (kernel, dilation) = (random.pick(&[[3, 3], [5, 5], [1, 2], [4, 3]]), random.pick(&[1, 1, 2]));
        let reach = kernel.map(|extent| (extent - 1) * dilation);
        let (left, bottom) = (random.0.i64(0..=reach[1]), reach[0] + random.0.i64(0..2));
        let pads = vec![random.0.i64(0..3), left, bottom, reach[1] - left];
        let slide = Slide { pads, dilations: vec![dilation; 2], ..Slide::plain(&kernel, 1, 0) };
        let shape = [random.0.usize(1..3), 9, random.0.usize(5..9), random.pick(&[1, 2, 7, 33, 70])];
        check_exactly(random, shape, 9, 9, &slide)
    });
}

#[test]
fn winograds_tiles_cover_any_plane() {
    for_cases(5, |random| {
        let slide =
            Slide { pads: (0..4).map(|_| random.0.i64(0..3)).collect(), ..Slide::plain(&[3, 3], 1, 0) };
        let shape =
            [random.0.usize(1..3), random.0.usize(24..28), random.0.usize(7..11), random.0.usize(7..11)];
        check_exactly(random, shape, 25, 1, &slide)
    });
}

#[test]
#[ignore = "needs optimised code"]
fn winograds_tiles_in_several_blocks() -> Result<()> {
    for (seed, plane) in [[61, 29], [61, 29], [5, 431], [30, 57], [431, 2]].into_iter().enumerate() {
        check_exactly(
            &mut Random::new(seed as u64),
            [1, 24, plane[0], plane[1]],
            24,
            1,
            &Slide::plain(&[3, 3], 1, 1),
        )?;
    }
    Ok(())
}

#[test]
fn an_infinity_stays_one_and_stays_in_its_windows() -> Result<()> {
    let slide = Slide::plain(&[3, 3], 1, 1);
    // The second is depthwise, and its infinity is at the end of a row.
    for group in [1, 24] {
        let x = Tensor::from_fn([1, 24, 8, 8], |at| if at == 23 { f32::INFINITY } else { 1.0 })?;
        let weight = Tensor::ones(DType::F32, [24, 24 / group, 3, 3])?;
        let exact = reference::conv([&x, &weight], None, &slide, group, None)?;
        assert_like(&conv(&x, &weight, None, &slide, group)?, &exact, 0.0);
    }
    Ok(())
}

#[test]
fn an_outlier_swamps_no_neighbour_and_no_other_image() -> Result<()> {
    let (slide, len) = (Slide::plain(&[3, 3], 1, 1), 24 * 64);
    let identity = Tensor::from_fn([24, 24, 3, 3], |at| f32::from(at % 9 == 4 && at / 9 % 25 == 0))?;
    let first = Random::new(1).reals(DType::F32, &[1, 24, 8, 8])?;
    let alone = conv(&first, &identity, None, &slide, 1)?.to_vec::<f32>()?;
    for outlier in [1e8, f32::NAN] {
        let second = Tensor::from_fn([1, 24, 8, 8], |at| if at == 27 { outlier } else { 1.0 })?;
        let both = conv(&ops::concat(&[&first, &second], 0)?, &identity, None, &slide, 1)?.to_vec::<f32>()?;
        assert_eq!(both[..len], alone);
        assert!(outlier.is_nan() || both[len..] == second.to_vec::<f32>()?);
    }
    Ok(())
}

#[test]
fn an_infinite_weight_meets_the_padding_in_any_number_of_groups() -> Result<()> {
    for group in [1, 8] {
        let weight = Tensor::from_fn([group, 1, 3, 3], |at| if at == 0 { f32::INFINITY } else { 1.0 })?;
        let found = conv(
            &Tensor::ones(DType::F32, [1, group, 4, 4])?,
            &weight,
            None,
            &Slide::plain(&[3, 3], 1, 1),
            group,
        )?;
        assert!(found.to_vec::<f32>()?[4].is_nan());
    }
    Ok(())
}

#[test]
fn a_huge_dilation_needs_no_huge_copy() -> Result<()> {
    let (x, weight) = (Tensor::from_fn([1, 1, 20], |at| at as f32)?, Tensor::full(2f32, [1, 1, 3])?);
    let found = ops::conv(&x, &weight, None, &[], &[1 << 30; 2], &[1 << 30], 1, "NOTSET")?;
    assert_exact(&found, &values(&(&x * 2.0)?)?);
    Ok(())
}

fn check_transposed(
    random: &mut Random,
    slide: &Slide,
    shape: &[usize],
    outputs: usize,
    group: usize,
) -> Result<()> {
    let (rank, dtype, has_shape) = (shape.len() - 2, random.float(), random.0.u8(..4) == 0);
    let output_padding: Vec<_> = slide.strides.iter().map(|&stride| random.0.i64(0..stride)).collect();
    let (mut extents, mut fits) = (Vec::new(), Vec::new());
    for (axis, &windows) in shape[2..].iter().enumerate() {
        let full = (windows as i64 - 1) * slide.strides[axis] + slide.span(axis) + output_padding[axis];
        let (len, before) = match (has_shape, slide.auto_pad.starts_with("SAME")) {
            (true, _) => ((full + random.0.i64(-3..2)).max(0), None),
            (false, true) => (windows as i64 * slide.strides[axis], None),
            (false, false) => (full - slide.pads[axis] - slide.pads[rank + axis], Some(slide.pads[axis])),
        };
        extents.push(len);
        fits.push(Fit { windows, before: before.unwrap_or(slide.leading((full - len).max(0))), after: 0 });
    }
    println!("{slide:?} from {shape:?} to {extents:?}");
    let x = random.integers(dtype, shape)?;
    let weight = random.integers(dtype, &weight_shape([shape[1], outputs], slide))?;
    let bias = random.0.bool().then(|| random.integers(dtype, &[group * outputs])).transpose()?;
    let (Slide { strides, pads, dilations, auto_pad, .. }, bias) = (slide, bias.as_ref());
    let wanted = if has_shape { &extents[..] } else { &[] };
    let found = ops::conv_transpose(
        &x,
        &weight,
        bias,
        strides,
        pads,
        dilations,
        group,
        auto_pad,
        &output_padding,
        wanted,
    );
    match extents.iter().map(|&len| usize::try_from(len)).collect::<Result<Vec<_>, _>>() {
        Ok(extents) => assert_like(
            &found?,
            &reference::conv([&x, &weight], bias, slide, group, Some((&extents, &fits)))?,
            0.0,
        ),
        Err(_) => mentions(found, opsmith::ErrorKind::Shape, &["to crop"]),
    }
    Ok(())
}

#[test]
fn random_transposed_convolutions() {
    for_cases(120, |random| {
        let (rank, group) = (random.pick(&[1, 2, 2, 3]), random.pick(&[1, 1, 2, 3]));
        let (slide, extents) = random.slide(rank);
        let leading = [random.pick(&[1, 1, 1, 2, 0]), group * random.pick(&[1, 1, 2, 3, 0])];
        let extents = extents.iter().map(|&extent| if rank == 3 { extent.min(3) } else { extent });
        let (shape, outputs) =
            (leading.into_iter().chain(extents).collect::<Vec<_>>(), random.pick(&[1, 2, 5]));
        check_transposed(random, &slide, &shape, outputs, group)
    });
}

#[test]
fn a_transposed_convolution_of_several_blocks() -> Result<()> {
    with_threads(3, || {
        check_transposed(&mut Random::new(2), &Slide::plain(&[3, 3], 2, 1), &[1, 2, 31, 33], 7, 1)
    })
}

#[test]
fn an_infinite_weight_of_a_transposed_convolution_meets_no_padding() -> Result<()> {
    let (x, weight) =
        (Tensor::ones(DType::F32, [1, 1, 2])?, Tensor::from_vec(vec![f32::INFINITY, 1.0], [1, 1, 2])?);
    let found = ops::conv_transpose(x, weight, None, &[], &[], &[], 1, "NOTSET", &[], &[])?;
    assert_eq!(found.to_vec::<f32>()?, [f32::INFINITY, f32::INFINITY, 1.0]);
    Ok(())
}
