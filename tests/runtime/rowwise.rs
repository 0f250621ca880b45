use opsmith::prelude::*;

use crate::support::{address, assert_holds, check, message, values};

#[op(rowwise, dtypes(i32, f16, f32, f64))]
fn statistics<T: Number>(x: Row<T>, weight: Row<T>, offset: T) -> (Row<T>, T) {
    (x * weight - x.max() + weight.min() + offset, (x + 1).sum())
}

#[op(rowwise, dtypes(bf16, f32))]
fn shuffles<T: Float>(x: Row<T>) -> (Row<T>, Row<T>) {
    let ((first, second), (even, odd)) = (x.halves(), x.pairs());
    (Row::from_pairs(first, second), Row::from_halves(even, odd))
}

/// Reads joined rows from the middle, and joins them again.
#[op(rowwise, dtypes(f32))]
fn rejoined<T: Float>(a: Row<T>, b: Row<T>) -> (Row<T>, Row<T>, T) {
    let (chained, zipped) = (Row::from_halves(a, b), Row::from_pairs(a, b));
    let (low, high) = zipped.halves();
    (chained + Row::from_halves(high, low), Row::from_halves(zipped, chained), (chained * zipped).sum())
}

#[op(rowwise, dtypes(f32))]
fn centred<T: Float>(x: Row<T>) -> Row<T> {
    x - x.mean()
}

#[op(rowwise, dtypes(f32))]
fn odds<T: Float>(x: Row<T>) -> Row<T> {
    x.pairs().1
}

#[test]
fn any_layouts_broadcast() -> Result<()> {
    check(300, |random| {
        let dtype = random.pick(&[DType::I32, DType::F16, DType::F32, DType::F32, DType::F64]);
        let (leading, len) = (random.shape(150), random.pick(&[0, 1, 2, 7, 16, 31, 32, 33, 100, 257]));
        let with = |leading: &[usize], len| [leading, &[len]].concat();
        let (shape, per_row) = (with(&leading, len), with(&leading, 1));
        let x = random.tensor(dtype, &shape)?;
        let narrowed =
            [with(&random.narrowed(&leading), random.pick(&[len, len, 1])), random.narrowed(&per_row)];
        let (weight, offset) = (random.tensor(dtype, &narrowed[0])?, random.tensor(dtype, &narrowed[1])?);
        let (scaled, sums) = statistics(&x, &weight, &offset)?;

        let (x, weight, offset) =
            (values(&x), values(&weight.expand(&shape)?), values(&offset.expand(&per_row)?));
        let row = |all: &[f64], index: usize| all[index * len..][..len].to_vec();
        let expected = (0..offset.len()).flat_map(|index| {
            let (x, weight) = (row(&x, index), row(&weight, index));
            let shift = weight.iter().copied().fold(9.0, f64::min) - x.iter().copied().fold(0.0, f64::max)
                + offset[index];
            x.into_iter().zip(weight).map(move |(x, weight)| x * weight + shift)
        });
        assert_holds(&scaled, &shape, expected);
        assert_holds(
            &sums,
            &per_row,
            (0..offset.len()).map(|index| row(&x, index).iter().map(|x| x + 1.0).sum()),
        );
        Ok(())
    })
}

#[test]
fn rows_split_and_join() -> Result<()> {
    check(100, |random| {
        let (half, dtype) =
            (random.pick(&[1, 3, 16, 17, 32, 63, 64, 65, 2500]), random.pick(&[DType::BF16, DType::F32]));
        let shape = [random.pick(&[1, 5, 20]), 2 * half];
        let x = random.tensor(dtype, &shape)?;
        let ((zipped, unzipped), x) = (shuffles(&x)?, values(&x));
        let taken = |source: &dyn Fn(usize) -> usize| -> Vec<f64> {
            x.chunks(2 * half).flat_map(|row| (0..2 * half).map(|index| row[source(index)])).collect()
        };
        assert_holds(&zipped, &shape, taken(&|index| index / 2 + index % 2 * half));
        assert_holds(&unzipped, &shape, taken(&|index| index % half * 2 + index / half));
        Ok(())
    })
}

#[test]
fn a_joined_row_is_a_row_like_any_other() -> Result<()> {
    check(100, |random| {
        let len = random.pick(&[0, 1, 2, 3, 8, 15, 16, 17, 32, 33, 64, 77]);
        let (a, b) = (random.tensor(DType::F32, &[len])?, random.tensor(DType::F32, &[len])?);
        let ((sums, both, dot), a, b) = (rejoined(&a, &b)?, values(&a), values(&b));
        let zipped: Vec<_> = a.iter().zip(&b).flat_map(|(&a, &b)| [a, b]).collect();
        let chained = [a, b].concat();
        assert_holds(&sums, &[2 * len], (0..2 * len).map(|i| chained[i] + zipped[(i + len) % (2 * len)]));
        assert_holds(&dot, &[1], [chained.iter().zip(&zipped).map(|(a, b)| a * b).sum()]);
        assert_holds(&both, &[4 * len], [zipped, chained].concat());
        Ok(())
    })
}

#[op(rowwise, dtypes(f32, f64))]
fn weighed<T: Float>(x: Row<T>) -> Row<T> {
    let powers = (x - x.max()).exp();
    powers / powers.sum() + x.position() as T
}

#[test]
fn many_short_rows_give_what_each_gives_alone() -> Result<()> {
    check(40, |random| {
        let (rows, len) = (random.pick(&[8, 17, 150]), random.pick(&[1, 2, 3, 6, 16, 22, 32]));
        let x = Tensor::from_fn([rows, len], |index| (index as f32).sin())?;
        let (wide, half) = (x.cast(DType::F64)?, x.narrow(1, 0, len.div_ceil(4))?);
        let all = |x: &Tensor, wide: &Tensor, half: &Tensor| {
            let (sums, both, dot) = rejoined(half, half.flip(-1)?)?;
            let (zipped, unzipped) = shuffles(&sums)?;
            Result::<_>::Ok([weighed(x)?, weighed(wide)?, sums, both, dot, zipped, unzipped])
        };
        let together = all(&x, &wide, &half)?;
        for row in 0..rows {
            let alone = all(&x.index(0, row)?, &wide.index(0, row)?, &half.index(0, row)?)?;
            for (together, alone) in together.iter().zip(alone) {
                assert_eq!(values(&together.index(0, row)?), values(&alone));
            }
        }
        Ok(())
    })
}

#[test]
fn an_output_has_the_length_of_its_formula() -> Result<()> {
    assert_holds(&odds(Tensor::from_fn([2, 4], |index| index as f32)?)?, &[2, 2], [1.0, 3.0, 5.0, 7.0]);
    assert_holds(&centred(Tensor::scalar(3.0f32))?, &[], [0.0]);
    Ok(())
}

#[test]
fn a_tensor_passed_by_value_becomes_the_output() -> Result<()> {
    let x = Tensor::from_fn([2, 3], |index| index as f32)?;
    let before = address(&x);
    let y = centred(x)?;
    assert_eq!(address(&y), before);
    assert_holds(&y, &[2, 3], [-1.0, 0.0, 1.0, -1.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn errors_name_the_rows() -> Result<()> {
    let zeros = |shape: &[usize]| Tensor::zeros(DType::F32, shape).unwrap();
    assert_eq!(
        message(statistics(zeros(&[2, 4]), zeros(&[3]), 0.0)),
        "statistics: rows of 3 and 4 elements meet in one formula; make the last axes agree"
    );
    assert_eq!(
        message(statistics(zeros(&[2, 4]), zeros(&[3, 4]), 0.0)),
        "statistics: shapes [2, 4] and [3, 4] and [] do not broadcast: before the last axis, extents must be equal or 1"
    );
    assert_eq!(
        message(statistics(zeros(&[2, 4]), 1.0, zeros(&[2]))),
        "statistics: `offset` is one value per row, so its last extent must be 1, but its shape is [2]; use `unsqueeze(-1)`"
    );
    assert_eq!(
        message(odds(zeros(&[5]))),
        "odds: a row of 5 elements cannot be split in two; the last axis must be even"
    );
    Ok(())
}

const TWICE: usize = 2;

#[op(rowwise, dtypes(f32))]
fn scaled_half<T: Float>(x: Row<T>, scale: Row<T>) -> Row<T> {
    x.halves().0 * scale * TWICE
}

#[test]
fn a_number_broadcasts_against_half_a_row() -> Result<()> {
    assert_holds(&scaled_half(Tensor::from_fn([4], |index| index as f32)?, 3.0)?, &[2], [0.0, 6.0]);
    Ok(())
}
