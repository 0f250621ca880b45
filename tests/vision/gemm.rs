//! `gemm`.

use crate::*;

#[test]
fn a_may_be_a_vector_or_a_batch() -> Result<()> {
    let (a, b) = (Tensor::from_fn([2, 2, 1], |at| at as f32)?, Tensor::from_vec(vec![1f32, 10.0], [2, 1])?);
    let batch = ops::gemm(&a, &b, Some(&b.unsqueeze(2)?), 2.0, 1.0, true, false)?;
    assert_like(&batch, &Tensor::from_vec(vec![21.0, 74.0], [2, 1, 1])?, 0.0);
    assert_like(
        &ops::gemm(&b.squeeze(1)?, &b, None, 1.0, 1.0, true, false)?,
        &Tensor::from_slice(&[101.0]),
        0.0,
    );
    Ok(())
}

#[test]
fn random_products() {
    for_cases(80, |random| {
        let dtype = random.pick(&[DType::F16, DType::F32, DType::F32, DType::F64, DType::I64]);
        let [rows, depth, columns] = [0; 3].map(|_| random.pick(&[0, 1, 2, 3, 5, 17]));
        let [alpha, beta] = [0; 2].map(|_| random.pick(&[1.0, 1.0, 0.0, -2.0]));
        let (a, b) = (random.integers(dtype, &[rows, depth])?, random.integers(dtype, &[depth, columns])?);
        let c_shape = random.narrowed(&[rows, columns]);
        let c = random.0.bool().then(|| random.integers(dtype, &c_shape)).transpose()?;

        let (left, right) = (values(&a)?, values(&b)?);
        let added =
            c.as_ref().map_or(Ok(vec![0.0; rows * columns]), |c| values(&c.expand([rows, columns])?))?;
        let exact = Tensor::from_fn([rows, columns], |at| {
            let terms =
                (0..depth).map(|k| left[at / columns * depth + k] * right[k * columns + at % columns]);
            alpha * terms.sum::<f64>() + beta * added[at]
        })?;
        let (trans_a, trans_b) = (random.0.bool(), random.0.bool());
        let (a, b) =
            (if trans_a { a.transpose(0, 1)? } else { a }, if trans_b { b.transpose(0, 1)? } else { b });
        assert_like(&ops::gemm(&a, &b, c.as_ref(), alpha, beta, trans_a, trans_b)?, &exact, 0.0);
        Ok(())
    });
}
