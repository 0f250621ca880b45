//! The driver under test, and comparisons with the CPU.

use std::path::PathBuf;
use std::sync::Once;
use std::{env, fmt};

use opsmith::cuda::Paths;
use opsmith::prelude::*;

/// Where cargo has built the mock.
pub fn mock_path() -> PathBuf {
    let name = format!("{}opsmith_cuda_mock{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    env::current_exe().unwrap().with_file_name(name)
}

/// The mock for every library, and no cache.
pub fn mock_paths() -> Paths {
    let mock = Some(mock_path());
    Paths { driver: mock.clone(), nvrtc: mock.clone(), cublas: mock, cache: Some(PathBuf::new()) }
}

#[expect(unsafe_code)]
pub fn install(paths: Paths) {
    // SAFETY: the tests name the mock, which has the functions of all three libraries, or no library at all.
    unsafe { paths.install() }.unwrap();
}

/// `GPU:0`.
pub fn gpu() -> Device {
    static START: Once = Once::new();
    START.call_once(|| env::var_os("OPSMITH_TEST_DEVICE").map_or_else(|| install(mock_paths()), drop));
    Context::current().device("gpu:0").unwrap()
}

/// Seeded `f32` values within ±1.
pub fn noise(seed: u64, shape: &[usize]) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    Tensor::from_fn(shape, |_| 2.0 * random.f32() - 1.0).unwrap()
}

pub fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.to_device("cpu").and_then(|tensor| tensor.cast(DType::F64)?.to_vec()).unwrap()
}

/// The dtype and the shape agree, and each element within `tolerance` of the largest, or of 1.
#[track_caller]
pub fn assert_close(found: &Tensor, wanted: &Tensor, tolerance: f64) {
    assert_eq!((found.dtype(), found.shape()), (wanted.dtype(), wanted.shape()));
    let (found, wanted) = (values(found), values(wanted));
    let finite = wanted.iter().filter(|value| value.is_finite());
    let allowed = tolerance * finite.fold(1.0, |most, value| value.abs().max(most));
    for (index, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!(
            *found == wanted || (found - wanted).abs() <= allowed,
            "element {index} is {found}, not {wanted}"
        );
    }
}

/// Checks an error's kind and parts of its text.
#[track_caller]
pub fn assert_fails<T: fmt::Debug>(result: Result<T>, kind: opsmith::ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

/// A user's op, with nothing in it for a GPU.
#[op(elementwise, dtypes(f16, bf16, f32, f64))]
pub fn leaky_mish<T: Float>(x: T, slope: f32) -> T {
    if x > 0.0 { x * x.exp().ln_1p().tanh() } else { slope * x }
}

#[op(rowwise, dtypes(f16, f32))]
pub fn centre<T: Float>(x: Row<T>) -> Row<T> {
    x - x.mean()
}
