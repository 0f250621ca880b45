//! Comparisons, logic and `select`.

use opsmith::prelude::*;

use crate::support::*;

type Comparison = (fn(Tensor, Tensor) -> Result<Tensor>, fn(&f64, &f64) -> bool);

const COMPARISONS: [Comparison; 6] = [
    (ops::equal, f64::eq),
    (ops::not_equal, f64::ne),
    (ops::less, f64::lt),
    (ops::less_equal, f64::le),
    (ops::greater, f64::gt),
    (ops::greater_equal, f64::ge),
];

#[test]
fn every_pair_compares_as_plain_numbers_do() {
    at_each_level(|| {
        for dtype in DType::ELEMENTS {
            let tensor = vector(dtype, &[-INF, -3.0, -0.0, 0.0, 1.0, 200.0, INF, NAN, 1.5])?;
            let numbers = values(&tensor)?;
            for (op, plain) in &COMPARISONS[..if dtype == DType::Bool { 2 } else { 6 }] {
                let exact: Vec<_> =
                    numbers.iter().flat_map(|a| numbers.iter().map(|b| plain(a, b))).collect();
                assert_eq!(op(tensor.unsqueeze(1)?, tensor.clone())?.to_vec::<bool>()?, exact, "{dtype}");
            }
            if dtype.is_float() {
                let exact: Vec<_> = numbers.iter().map(|number| number.is_nan()).collect();
                assert_eq!(ops::is_nan(&tensor)?.to_vec::<bool>()?, exact);
            }
        }
        assert!(ops::less(Tensor::scalar(u64::MAX - 1), u64::MAX)?.item::<bool>()?);
        Ok(())
    });
}

#[test]
fn truth_tables() {
    at_each_level(|| {
        let b = Tensor::from_slice(&[false, true]);
        let a = b.unsqueeze(1)?;
        assert_eq!(ops::and(&a, &b)?.to_vec::<bool>()?, [false, false, false, true]);
        assert_eq!(ops::or(&a, &b)?.to_vec::<bool>()?, [false, true, true, true]);
        assert_eq!(ops::xor(&a, &b)?.to_vec::<bool>()?, [false, true, true, false]);
        assert_eq!(ops::not(b)?.to_vec::<bool>()?, [true, false]);
        Ok(())
    });
}

#[test]
fn select_broadcasts_in_every_dtype() {
    for_all(80, (shape(0..4), dtype_of(ops::select::def())), |(shape, dtype), random| {
        let (mask, no) = (random.narrowed(shape), random.narrowed(shape));
        let mask = random.view(DType::Bool, &mask, |random| random.u8(..2).into())?;
        let (yes, no) = (random.integers(*dtype, shape)?, random.integers(*dtype, &no)?);
        let [masks, yeses, nos] =
            [&mask, &yes, &no].map(|tensor| values(&tensor.expand(shape).unwrap()).unwrap());
        let exact: Vec<_> =
            (0..masks.len()).map(|at| if masks[at] == 1.0 { yeses[at] } else { nos[at] }).collect();
        let found = ops::select(mask, yes, no)?;
        assert_eq!((found.shape(), found.dtype()), (&shape[..], *dtype));
        assert_exact(&found, &exact);
        Ok(())
    });
}

#[test]
fn select_drops_a_nan_that_it_does_not_choose() {
    at_each_level(|| {
        let x = vector(DType::F32, &[NAN, 2.0])?;
        assert_exact(&ops::select(ops::is_nan(&x)?, 0, &x)?, &[0.0, 2.0]);
        Ok(())
    });
}

#[test]
fn infinities_are_told_from_nan() {
    at_each_level(|| {
        for dtype in FLOATS {
            let x = vector(dtype, &[0.0, -6e4, INF, -INF, NAN])?;
            assert_eq!(ops::is_infinite(&x)?.to_vec::<bool>()?, [false, false, true, true, false]);
            assert_eq!(ops::is_finite(&x)?.to_vec::<bool>()?, [true, true, false, false, false]);
        }
        Ok(())
    });
}

#[test]
fn bit_operations_are_those_of_plain_integers() {
    macro_rules! check {
        ($($type:ty)*) => {$({
            let numbers = [0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64, 90, -1, -77, i64::MIN, (1 << 53) + 1, 1 << 32];
            let numbers = numbers.map(|number| number as $type);
            let b = Tensor::from_slice(&numbers);
            let a = b.unsqueeze(1)?;
            let table = |exact: fn($type, $type) -> $type| numbers.map(|a| numbers.map(|b| exact(a, b))).concat();
            assert_eq!(ops::bitwise_and(&a, &b)?.to_vec::<$type>()?, table(|a, b| a & b));
            assert_eq!(ops::bitwise_or(&a, &b)?.to_vec::<$type>()?, table(|a, b| a | b));
            assert_eq!(ops::bitwise_xor(&a, &b)?.to_vec::<$type>()?, table(|a, b| a ^ b));
            assert_eq!(ops::bitwise_not(&b)?.to_vec::<$type>()?, numbers.map(|b| !b));
            // One place at a time, so that a long shift empties the number.
            let left = table(|a, b| (0..(b as u64).min(64)).fold(a, |a, _| a << 1));
            assert_eq!(ops::shift_left(&a, &b)?.to_vec::<$type>()?, left);
            let right = table(|a, b| (0..(b as u64).min(64)).fold(a, |a, _| a >> 1));
            assert_eq!(ops::shift_right(&a, &b)?.to_vec::<$type>()?, right);
        })*};
    }
    at_each_level(|| {
        check!(u8 i32 u32 i64 u64);
        Ok(())
    });
}
