pub use opsmith::graph::ir::{Module, NodeKind};
pub use opsmith::graph::pass::Config;
pub use opsmith::graph::{cond, while_loop};
pub use opsmith::prelude::*;
pub use opsmith::{Dim, ErrorKind};

/// Values in -1..1 with no pattern.
pub fn noise(shape: impl AsRef<[usize]>, seed: u64) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(seed);
    Tensor::from_fn(shape, |_| rng.f32() * 2.0 - 1.0).unwrap()
}

pub fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.cast(DType::F64).unwrap().to_vec().unwrap()
}

#[track_caller]
pub fn assert_near(found: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()));
    let is_near = |(a, b): (f64, f64)| {
        a == b || (a - b).abs() <= tolerance * b.abs().max(1.0) || a.is_nan() && b.is_nan()
    };
    assert!(
        numbers(found).into_iter().zip(numbers(expected)).all(is_near),
        "found {found}\nexpected {expected}"
    );
}

#[track_caller]
pub fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

/// The types of a function's results.
pub fn result_types(function: &Function) -> Vec<String> {
    let graph = &function.module().main;
    graph.results().iter().map(|&result| graph.type_of(result).to_string()).collect()
}

/// What is left of the main graph after `pipeline`, apart from arguments and constants.
pub fn work_after(function: &Function, pipeline: &str) -> Vec<String> {
    let (Module { main, .. }, _) =
        function.with_config(Config::default().pipeline(pipeline).unwrap()).optimize().unwrap();
    let kinds = main.order().unwrap().into_iter().map(|id| main[id].kind());
    kinds
        .filter(|kind| !matches!(kind, NodeKind::Argument | NodeKind::Constant(_)))
        .map(NodeKind::to_string)
        .collect()
}
