//! The poolings, and `batch_norm`.

use crate::*;

#[test]
fn random_poolings() {
    for_cases(200, |random| {
        let (rank, dtype, ceil) = (random.pick(&[1, 1, 2, 2, 2, 3, 4]), random.float(), random.0.bool());
        let (slide, extents) = random.slide(rank);
        println!("{slide:?} over {extents:?}, ceil_mode {ceil}");
        let shape = [&[random.pick(&[1, 1, 1, 2, 0]), random.pick(&[1, 2])], &extents[..]].concat();
        let x = random
            .view(dtype, &shape, |random| if random.u8(..60) == 0 { NAN } else { random.i8(-9..4).into() })?;
        check_poolings(&x, &slide, ceil, random)
    });
}

#[test]
fn long_windows_and_many_rows() {
    for_cases(12, |random| {
        let (kernel, stride, dilation) =
            random.pick(&[(3, 2, 1), (9, 9, 1), (21, 5, 1), (20, 40, 2), (5, 70, 1)]);
        let (kernel, strides, dilations) = (vec![2, kernel], vec![1, stride], vec![1, dilation]);
        let slide = Slide { kernel, strides, dilations, pads: vec![1, 2, 0, 1], auto_pad: "NOTSET" };
        let dtype = random.float();
        let x = random.view(dtype, &[2, 3, 11, 83], |random| random.i8(-9..4).into())?;
        check_poolings(&x, &slide, random.0.bool(), random)
    });
}

fn check_poolings(x: &Tensor, slide: &Slide, ceil: bool, random: &mut Random) -> Result<()> {
    let Slide { kernel, strides, pads, dilations, auto_pad } = slide;

    let greatest = reference::pool(x, slide, ceil, |window, _| reference::greatest(window).1)?;
    assert_like(&ops::max_pool(x, kernel, strides, pads, dilations, auto_pad, ceil)?, &greatest, 0.0);
    let (found, indices) =
        ops::max_pool_with_indices(x, kernel, strides, pads, dilations, auto_pad, ceil, false)?;
    assert_like(&found, &greatest, 0.0);
    assert_like(&indices, &reference::pool(x, slide, ceil, |window, _| reference::greatest(window).0)?, 0.0);

    let (includes, p) = (random.0.bool(), random.0.u32(1..4));
    let mean = |window: &[_], padded| reference::mean(window, if includes { padded } else { window.len() });
    let found = ops::average_pool(x, kernel, strides, pads, dilations, auto_pad, ceil, includes)?;
    assert_like(&found, &reference::pool(x, slide, ceil, mean)?, 1.0);
    let found = ops::lp_pool(x, kernel, strides, pads, dilations, auto_pad, ceil, p)?;
    assert_like(&found, &reference::pool(x, slide, ceil, |window, _| reference::norm(window, p))?, 4.0);
    Ok(())
}

#[test]
fn an_empty_kernel_shape_covers_the_plane() -> Result<()> {
    let x = Tensor::from_vec(vec![3f32, 0.0, 0.0, -4.0, 1.0, 1.0, 1.0, 1.0], [1, 2, 2, 2])?;
    let norms = ops::lp_pool(&x, &[], &[], &[], &[], "NOTSET", false, 2)?;
    assert_like(&norms, &Tensor::from_vec(vec![5.0, 2.0], [1, 2, 1, 1])?, 0.0);
    Ok(())
}

#[test]
fn a_huge_window_visits_only_the_input() -> Result<()> {
    let x = Tensor::from_vec(vec![1f32, 7.0, 2.0, 3.0], [1, 1, 2, 2])?;
    let found = ops::max_pool(&x, &[1 << 30; 2], &[1 << 30; 2], &[1 << 29; 4], &[], "NOTSET", false)?;
    assert_exact(&found, &[7.0]);
    Ok(())
}

#[test]
fn indices_can_be_column_major_and_unpooling_puts_them_back() -> Result<()> {
    let x = Tensor::from_vec(vec![0f32, 5.0, 0.0, 0.0, 0.0, 0.0, 6.0, 0.0], [1, 1, 2, 4])?
        .expand([1, 2, 2, 4])?;
    let pool = |order| ops::max_pool_with_indices(&x, &[2, 2], &[2, 2], &[], &[], "NOTSET", false, order);
    assert_eq!(pool(true)?.1.to_vec::<i64>()?, [2, 5, 10, 13]);
    let (greatest, indices) = pool(false)?;
    assert_like(&ops::max_unpool(greatest, indices, &[2, 2], &[2, 2], &[], &[])?, &x, 0.0);
    Ok(())
}

#[test]
fn batch_norm_of_short_and_long_planes() {
    for_cases(20, |random| {
        let (dtype, channels, plane) =
            (random.float(), random.pick(&[1, 3, 41]), random.pick(&[1, 5, 33, 70, 700]));
        let x = random.integers(dtype, &[4, channels, plane])?;
        let each = random.integers(dtype, &[channels])?;
        let quarter = ops::fill(Tensor::scalar(0.25).cast(dtype)?, &[channels as i64])?;
        let (found, terms) = (ops::batch_norm(&x, &each, &quarter, &each, &quarter, 0.0)?, values(&each)?);
        let exact = |(at, x): (usize, f64)| {
            (x - terms[at / plane % channels]) * 2.0 * terms[at / plane % channels] + 0.25
        };
        assert_exact(&found, &values(&x)?.into_iter().enumerate().map(exact).collect::<Vec<_>>());
        Ok(())
    });
}
