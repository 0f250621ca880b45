//! Small models that are written here, good and bad.

mod bad_files;
mod bindings;
mod control;
mod fallback;
mod inputs;
mod manual;
mod shapes;
mod vision;
mod weights;
#[path = "../../../../tests/onnx/writer.rs"]
mod writer;

mod support {
    pub use opsmith::ErrorKind;
    pub use opsmith::prelude::*;
    pub use opsmith_onnx::Model;

    pub use crate::writer::*;

    pub fn import(opset: i64, graph: Message) -> Result<Model> {
        opsmith_onnx::from_bytes(model(opset, graph).0)
    }

    pub fn natively<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
        Context::builder().allow_fallback(false).build()?.enter::<T, ()>(work)
    }

    pub fn floats(values: &[f32]) -> Tensor {
        Tensor::from_slice(values)
    }

    pub fn ints(values: &[i64]) -> Tensor {
        Tensor::from_slice(values)
    }

    /// 0, 1, 2 and so on.
    pub fn ramp(shape: &[usize]) -> Tensor {
        Tensor::from_fn(shape, |position| position as f32).unwrap()
    }

    pub fn numbers(tensor: &Tensor) -> Vec<f64> {
        tensor.cast(DType::F64).unwrap().to_vec().unwrap()
    }

    #[track_caller]
    pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    }
}
