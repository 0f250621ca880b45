//! Each kind of kernel against the CPU, on random shapes, layouts and attributes. The op checker covers every
//! op and dtype on small inputs; these reach the other paths of the launch plans.

mod attached;
mod bodies;
mod layers;
mod moves;
mod numerics;
#[expect(dead_code, reason = "other tests use the rest")]
#[path = "../../../ops/support.rs"]
mod views;

use opsmith::placement::Strictness;
use opsmith::prelude::*;

use self::views::{FLOATS, Random, ulp};
use crate::support::{gpu, values};

/// Runs `work` with every op on the GPU, however small.
fn on_gpu<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (gpu, mut result) = (gpu(), None);
    let context = Context::builder().strictness(Strictness::Strict).pin_small_ops(false).build()?;
    context.enter(|| with_device(gpu, || work().map(|made| result = Some(made))))?;
    Ok(result.expect("it has run"))
}

/// Runs `case` on the host and on the GPU, for each seed. The errors must be of one kind, and the results agree
/// within `ulps` of the largest in their compute dtype, and one of their own. Most cases must succeed.
#[track_caller]
fn agree(seeds: u64, ulps: f64, case: impl Fn(&mut Random) -> Result<Vec<Tensor>>) {
    let mut compared = 0;
    for seed in 0..seeds {
        // Shown only if the test fails.
        println!("seed {seed}");
        match (on_gpu(|| case(&mut Random::new(seed))), case(&mut Random::new(seed))) {
            (Ok(found), Ok(wanted)) => {
                found.iter().zip(&wanted).for_each(|(found, wanted)| compare(found, wanted, ulps));
                compared += 1;
            }
            (Err(found), Err(wanted)) => assert_eq!(found.kind(), wanted.kind(), "{found}, not {wanted}"),
            (found, wanted) => panic!("the GPU gave {:?}, and the CPU {:?}", found.err(), wanted.err()),
        }
    }
    assert!(2 * compared > seeds, "only {compared} of {seeds} cases are valid");
}

#[track_caller]
fn compare(found: &Tensor, wanted: &Tensor, ulps: f64) {
    assert_eq!((found.device(), found.dtype(), found.shape()), (gpu(), wanted.dtype(), wanted.shape()));
    let dtype = wanted.dtype();
    if !dtype.is_float() {
        let bits = |tensor: &Tensor| tensor.to_device("cpu")?.cast(DType::I64)?.to_vec::<i64>();
        return assert_eq!(bits(found), bits(wanted), "in {dtype} {:?}", wanted.shape());
    }
    let (shape, found, wanted) = (wanted.shape(), values(found), values(wanted));
    let largest =
        wanted.iter().filter(|value| value.is_finite()).fold(1.0, |most, value| value.abs().max(most));
    for (index, (found, wanted)) in found.into_iter().zip(wanted).enumerate() {
        let allowed =
            if ulps == 0.0 { 0.0 } else { ulps * ulp(dtype.compute(), largest) + ulp(dtype, wanted) };
        let is_same = found.to_bits() == wanted.to_bits() || (found.is_nan() && wanted.is_nan());
        let is_near = wanted.is_finite() && ulps > 0.0 && (found - wanted).abs() <= allowed;
        assert!(is_same || is_near, "element {index} of {dtype} {shape:?} is {found:?}, not {wanted:?}");
    }
}

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// Extents of `least` to `most`.
    fn extents(&mut self, rank: usize, least: usize, most: usize) -> Vec<usize> {
        (0..rank).map(|_| self.0.usize(least..=most)).collect()
    }

    fn list(&mut self, len: usize, least: i64, most: i64) -> Vec<i64> {
        (0..len).map(|_| self.0.i64(least..=most)).collect()
    }

    /// Values within ±1, half of the time.
    fn optional(&mut self, dtype: DType, shape: &[usize]) -> Result<Option<Tensor>> {
        self.0.bool().then(|| self.small(dtype, shape)).transpose()
    }

    fn small(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        self.view(dtype, shape, |random| 2.0 * random.f64() - 1.0)
    }
}
