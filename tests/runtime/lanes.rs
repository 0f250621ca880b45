use opsmith::prelude::*;

use crate::support::{assert_holds, check, values};

#[op(general, dtypes(f16, bf16), shape = same_shape, cpu = load_lanes)]
fn loaded<T: Float>(x: Tensor<T>) -> Tensor<f32>;

fn same_shape(x: &[usize]) -> Vec<usize> {
    x.to_vec()
}

#[inline(always)]
fn load_lanes<L: Isa, T: Float>(cpu: &Simd<L>, x: View<T>, mut output: Output<f32>) -> Result<()> {
    // Whole values of two registers and short ones, in turn.
    let (x, len) = (x.contiguous(cpu)?, 2 * L::X2::LEN - 3);
    for (source, target) in x.chunks(len).zip(output.chunks_mut(len)) {
        for (source, target) in source.chunks(L::X2::LEN).zip(target.chunks_mut(L::X2::LEN)) {
            Value::<L::X2, T>::load(source).cast::<f32>().store(target);
        }
    }
    Ok(())
}

#[test]
fn every_half_loads_exactly() -> Result<()> {
    let f16s = Tensor::from_fn([1 << 16], |bits| f16::from_bits(bits as u16))?;
    let bf16s = Tensor::from_fn([1 << 16], |bits| bf16::from_bits(bits as u16))?;
    check(6, |_| {
        for halves in [&f16s, &bf16s] {
            for (found, expected) in values(&loaded(halves)?).into_iter().zip(values(halves)) {
                let is_same = found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
                assert!(is_same, "{expected} loads as {found}");
            }
        }
        Ok(())
    })
}

#[test]
fn channels_of_any_width_become_planes() -> Result<()> {
    check(100, |random| {
        let dtype = random.pick(&[DType::U8, DType::I16, DType::F32, DType::F64]);
        let (pixels, channels) = (random.pick(&[63, 64, 97, 5000]), 2 + random.below(4));
        let image = Tensor::from_fn([pixels, channels], |index| (index % 251) as u8)?.cast(dtype)?;
        let planes = image.transpose(0, 1)?;
        assert_holds(&planes.contiguous()?, &[channels, pixels], values(&planes));
        let pixels_again = planes.contiguous()?.transpose(0, 1)?.contiguous()?;
        assert_holds(&pixels_again, &[pixels, channels], values(&image));
        Ok(())
    })
}

#[test]
fn matrices_around_each_side_of_a_square_are_transposed() -> Result<()> {
    check(200, |random| {
        let dtype = random.pick(&[DType::U8, DType::I16, DType::F32, DType::F64]);
        let [rows, columns] = [(); 2].map(|()| random.pick(&[3, 4, 5, 7, 8, 9, 15, 16, 17, 35, 300]));
        let x =
            Tensor::from_fn([columns, rows], |index| (index % 251) as u8)?.cast(dtype)?.transpose(0, 1)?;
        assert_holds(&x.contiguous()?, &[rows, columns], values(&x));
        Ok(())
    })
}
