//! Fused chains give the eager results, bit for bit.

use opsmith::cpu::{with_level, with_threads};
use opsmith::graph::profile;
use opsmith::simd::SimdLevel;

use crate::support::*;

#[op(elementwise, dtypes(f16, f32))]
fn sum_and_product<T: Float>(a: T, b: T, scale: f32) -> (T, T) {
    (a + b, a * b * scale)
}

#[op(rowwise, dtypes(f16, f32))]
fn swap_halves<T: Float>(x: Row<T>, shift: T) -> Row<T> {
    let (first, second) = x.halves();
    Row::from_halves(second + shift, first)
}

#[op(elementwise, dtypes(f32))]
fn replaced<T: Float>(a: T, b: T) -> T {
    a - b
}

#[kernel(op = replaced, dtypes(f32))]
fn replaced_by_hand(cpu: &Cpu, a: View<f32>, b: View<f32>, mut output: Output<f32>) -> Result<()> {
    let (a, b) = (a.contiguous(cpu)?, b.contiguous(cpu)?);
    output.iter_mut().zip(a.iter().zip(b.iter())).for_each(|(slot, (a, b))| *slot = a - b);
    Ok(())
}

type Body = fn(&[Tensor]) -> Result<Vec<Tensor>>;

/// Each takes two matrices, a row and a column.
const CHAINS: [Body; 5] = [
    |v| Ok(vec![ops::relu((((&v[0] * 2.0)? + &v[2])? * &v[1] - &v[3])?)?]),
    |v| {
        let (sum, product) = sum_and_product(ops::tanh(&v[0])?, &v[1], 0.3)?;
        Ok(vec![ops::select(ops::less(&sum, &product)?, (&sum * &sum)?, &v[3])?, sum])
    },
    |v| {
        let residual = (&v[0] + &v[1])?;
        Ok(vec![(ops::softmax(ops::rms_norm(&residual, &v[2], 1e-5)?)? * 3.0)?, residual])
    },
    |v| Ok(vec![(swap_halves(swap_halves((-&v[0])?, &v[3])?, 0.5)? + &v[1])?]),
    |v| {
        // In the arena, so that the chain may write over it.
        let between = ops::cumsum(&v[0], 0)?;
        Ok(vec![ops::cumsum(((&between * 0.5)? + between.flip(1))?, 1)?, ops::max(((-&v[1])? * &v[1])?, 0)?])
    },
];

fn check(body: Body, dtype: DType, [rows, columns]: [usize; 2]) -> Result<()> {
    let args = [&["n", "m"][..], &["n", "m"], &["m"], &["n", "1"]]
        .map(|shape| Arg::new(dtype, shape.iter().copied()));
    let function = Function::trace_all(args, |inputs| body(&inputs))?;
    assert!(work_after(&function, "default").iter().any(|node| node.starts_with("fused")));
    let inputs =
        [noise([rows, columns], 1), noise([columns, rows], 2), noise([columns], 3), noise([rows, 1], 4)];
    let mut inputs = inputs.map(|input| input.cast(dtype).unwrap());
    inputs[1] = inputs[1].transpose(0, 1)?;
    for _ in 0..2 {
        for (found, expected) in function.call_all(&inputs)?.iter().zip(body(&inputs)?) {
            assert_near(found, &expected, 0.0);
        }
        inputs[1] = inputs[1].contiguous()?;
    }
    Ok(())
}

#[test]
fn at_any_size_layout_and_dtype() -> Result<()> {
    for (chain, dtype) in CHAINS.into_iter().flat_map(|chain| [(chain, DType::F32), (chain, DType::F16)]) {
        [[0, 4], [3, 4], [1500, 2], [67, 94], [2, 5002]]
            .into_iter()
            .try_for_each(|shape| check(chain, dtype, shape))?;
    }
    Ok(())
}

#[test]
fn at_any_level_and_on_several_threads() -> Result<()> {
    for chain in CHAINS {
        SimdLevel::available()
            .try_for_each(|level| with_level(level, || check(chain, DType::F32, [33, 70])))?;
        with_threads(3, || check(chain, DType::F32, [301, 250]))?;
    }
    Ok(())
}

#[test]
fn a_large_chain_is_one_step() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| ops::relu(((&x * 2.0)? + &x)?))?;
    let (result, profile) = profile(|| function.call_all(&[noise([5000], 1)]));
    result?;
    assert!(
        profile.rows.iter().any(|row| (row.name.as_str(), row.calls) == ("fused{mul, add, relu}", 1)),
        "{profile}"
    );
    Ok(())
}

#[test]
fn a_hand_written_kernel_or_a_smaller_shape_splits_a_chain() -> Result<()> {
    let body = |x: &Tensor, y: &Tensor| ops::relu((replaced((ops::exp(y)? + x)?, 0.5)? * x)?);
    let function = Function::trace([Arg::f32(["n"]), Arg::f32(["m"])], |[x, y]| body(&x, &y))?;
    assert_eq!(work_after(&function, "fuse"), ["fused{exp, add, replaced, mul, relu}"]);
    for len in [1, 5000] {
        let (x, y) = (noise([5000], 1), noise([len], 2));
        assert_near(&function.call_all(&[&x, &y])?[0], &body(&x, &y)?, 0.0);
    }
    Ok(())
}

#[test]
fn a_chain_never_wraps_around_another_node() -> Result<()> {
    let function = Function::trace([Arg::f32(["n"])], |[x]| {
        let doubled = (&x * 2.0)?;
        ops::relu((ops::cumsum(&doubled, 0)? + doubled)?)
    })?;
    assert_eq!(work_after(&function, "fuse"), ["mul", "cumsum{axis = 0}", "fused{add, relu}"]);
    Ok(())
}
