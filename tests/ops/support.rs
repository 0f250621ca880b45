//! Random views, and comparisons with exact values.

use opsmith::cpu::with_level;
use opsmith::prelude::*;
use opsmith::simd::SimdLevel;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];
pub const INF: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

const MANIFEST: &str = include_str!("../../ops.toml");

/// The features whose ops `tests/sequence` checks.
pub const SEQUENCE_FEATURES: [&str; 4] = ["attention", "extras", "quantized", "recurrent"];

/// The registry does not know an op's feature, so this reads it from the op's entry in the manifest.
pub fn feature(op: &opsmith::op::OpDef) -> Option<&'static str> {
    let mut lines = MANIFEST.lines().skip_while(|line| *line != format!("[op.{}]", op.name())).skip(1);
    let is_last =
        |line: &&str| ["[op.", "[helper.", "feature = "].iter().any(|start| line.starts_with(start));
    Some(lines.find(is_last)?.strip_prefix("feature = ")?.trim_matches('"'))
}

/// The device that `OPSMITH_TEST_DEVICE` names, or else the host.
pub fn test_device() -> Device {
    std::env::var("OPSMITH_TEST_DEVICE").map_or(Device::HOST, |name| Context::current().device(name).unwrap())
}

/// Runs a check on the [`test_device`], if the op has kernels there.
pub fn run_check(op: &opsmith::op::OpDef, check: &opsmith::check::Check<'_>) {
    match test_device() {
        device if device.is_real_gpu() && op.dtypes(device.backend()).is_empty() => {
            println!("{} is placed on the CPU", op.name())
        }
        device => println!("{}", check.run_on(device).unwrap_or_else(|failure| panic!("{failure}"))),
    }
}

pub fn at_each_level(mut test: impl FnMut() -> Result<()>) {
    for level in SimdLevel::available() {
        // Shown only if the test fails.
        println!("at {level}");
        with_level(level, &mut test).unwrap();
    }
}

/// Checks the same `cases` values in every run, each at every level, and shrinks a failure.
pub fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(&S::Value, &mut Random) -> Result<()>) {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&(values, any::<u64>().no_shrink()), |(value, seed)| {
        at_each_level(|| test(&value, &mut Random::new(seed)));
        Ok(())
    });
    result.unwrap();
}

/// Mostly a small extent, at times none or one just around a vector's.
pub fn extent() -> impl Strategy<Value = usize> {
    prop_oneof![1 => Just(0), 14 => 1..6usize, 6 => prop::sample::select(&[7, 8, 9, 15, 16, 17, 33, 65][..])]
}

pub fn shape(ranks: std::ops::Range<usize>) -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(extent(), ranks)
        .prop_filter("small", |shape| shape.iter().product::<usize>() < 3000)
}

/// One of the dtypes that an op has.
pub fn dtype_of(op: &'static opsmith::op::OpDef) -> impl Strategy<Value = DType> {
    prop::sample::select(dtypes(op))
}

pub fn dtypes(op: &'static opsmith::op::OpDef) -> Vec<DType> {
    op.dtypes(opsmith::op::Backend::Cpu)
}

pub fn vector(dtype: DType, values: &[f64]) -> Result<Tensor> {
    Tensor::from_slice(values).cast(dtype)
}

pub fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.cast(DType::F64)?.to_vec()
}

/// The nearest value that a dtype holds.
pub fn rounded(dtype: DType, value: f64) -> f64 {
    opsmith::with_element!(dtype, E => value.cast::<E>().cast())
}

/// The gap between a float dtype's values around `value`.
pub fn ulp(dtype: DType, value: f64) -> f64 {
    let (epsilon, least_normal) = match dtype {
        DType::F16 => (f16::EPSILON.to_f64(), f16::MIN_POSITIVE.to_f64()),
        DType::BF16 => (bf16::EPSILON.to_f64(), bf16::MIN_POSITIVE.to_f64()),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    f64::from_bits(value.to_bits() & INF.to_bits()).max(least_normal) * epsilon
}

/// Whether `found` is `exact` with an error of `ulps` of `scale` in the compute dtype, rounded once.
pub fn is_close(dtype: DType, found: f64, exact: f64, ulps: f64, scale: f64) -> bool {
    if !exact.is_finite() {
        return found == rounded(dtype, exact) || (found.is_nan() && exact.is_nan());
    }
    let slack = if dtype.is_float() { ulps * ulp(dtype.compute(), scale) } else { 0.0 };
    (rounded(dtype, exact - slack)..=rounded(dtype, exact + slack)).contains(&found)
}

/// Compares each element, allowing `ulps` of it or of `floor`, whichever is larger.
#[track_caller]
pub fn assert_close(found: &Tensor, exact: &[f64], ulps: f64, floor: f64) {
    let (dtype, found) = (found.dtype(), values(found).unwrap());
    assert_eq!(found.len(), exact.len());
    for (index, (&found, &exact)) in found.iter().zip(exact).enumerate() {
        let is_close = is_close(dtype, found, exact, ulps, exact.abs().max(floor));
        assert!(is_close, "element {index} of {dtype} is {found:e}, not {exact:e}");
    }
}

#[track_caller]
pub fn assert_exact(found: &Tensor, exact: &[f64]) {
    assert_close(found, exact, 0.0, 0.0);
}

/// Compares the signs of all but NaNs, and so tells 0 from -0.
#[track_caller]
pub fn assert_signs(found: &Tensor, exact: &[f64]) {
    for (index, (found, exact)) in values(found).unwrap().into_iter().zip(exact).enumerate() {
        assert!(
            exact.is_nan() || found.signum() == exact.signum(),
            "element {index} is {found:?}, not {exact:?}"
        );
    }
}

/// Checks an error's kind and its whole text.
#[track_caller]
pub fn fails<T: std::fmt::Debug>(result: Result<T>, kind: opsmith::ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

/// Checks an error's kind and parts of its text.
#[track_caller]
pub fn mentions<T: std::fmt::Debug>(result: Result<T>, kind: opsmith::ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

/// The row-major position of the element at an index.
pub fn ravel(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |position, (index, extent)| position * extent + index)
}

/// Every index of a shape, in row-major order.
pub fn indices_of(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(|position| unravel(position, shape))
}

/// The index of the element at a row-major position.
pub fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (slot, &extent) in index.iter_mut().zip(shape).rev() {
        (*slot, position) = (position % extent, position / extent);
    }
    index
}

pub struct Random(pub fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A shape that broadcasts to `shape`.
    pub fn narrowed(&mut self, shape: &[usize]) -> Vec<usize> {
        let skipped = if self.0.bool() { 0 } else { self.0.usize(..=shape.len()) };
        shape[skipped..].iter().map(|&extent| if self.0.u8(..4) == 0 { 1 } else { extent }).collect()
    }

    /// Integers from -3 to 4, or from 0 if the dtype has no sign, so that sums and products are exact.
    pub fn integers(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        self.view(dtype, shape, |random| random.i8(-3..5).into())
    }

    /// Values from -4 to 4.
    pub fn reals(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        self.view(dtype, shape, |random| random.f64() * 8.0 - 4.0)
    }

    /// A tensor whose axes are now and then swapped, stepped, reversed, offset or expanded.
    pub fn view(
        &mut self,
        dtype: DType,
        shape: &[usize],
        value: impl Fn(&mut fastrand::Rng) -> f64,
    ) -> Result<Tensor> {
        let mut order: Vec<_> = (0..shape.len()).collect();
        if self.0.bool() {
            self.0.shuffle(&mut order);
        }
        // For each stored axis: its extent, and the start and the step of what is kept.
        let cut = |&axis: &usize| match self.0.u8(..12) {
            0 => (1, 0, 1),
            1 => (2 * shape[axis], 0, 2),
            2 => (shape[axis], -1, -1),
            3 => (shape[axis] + 3, 3, 1),
            _ => (shape[axis], 0, 1),
        };
        let cuts: Vec<(usize, i64, i64)> = order.iter().map(cut).collect();
        let stored: Vec<_> = cuts.iter().map(|cut| cut.0).collect();
        // As an op, the cast also takes the elements to the scope's device.
        let mut tensor = ops::cast(Tensor::from_fn(stored, |_| value(&mut self.0))?, dtype)?;
        for (axis, &(_, start, step)) in (0..).zip(&cuts) {
            tensor = tensor.slice_step(axis, start, if step < 0 { i64::MIN } else { i64::MAX }, step)?;
        }
        let mut back: Vec<isize> = (0..).take(shape.len()).collect();
        back.sort_by_key(|&stored| order[stored as usize]);
        tensor.permute(back)?.expand(shape)
    }
}
