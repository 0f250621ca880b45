//! Strings, fallback tensors, and both runtimes with their real libraries.

mod declared;
mod functions;
mod handles;
mod loading;
mod onnx;
mod strings;
mod tensorflow;
mod tensors;

mod support {
    pub use opsmith::ErrorKind;
    pub use opsmith::fallback::{FallbackTensor, op};
    pub use opsmith::prelude::*;

    pub const RUNTIMES: [&str; 2] = ["onnx", "tf"];

    pub fn floats(values: &[f32]) -> Tensor {
        Tensor::from_slice(values)
    }

    pub fn words(words: &[&str]) -> Tensor {
        Tensor::from_strings(words, [words.len()]).unwrap()
    }

    /// The one result of an op that needs no attribute.
    pub fn call(name: &str, inputs: &[&Tensor]) -> Result<Tensor> {
        op(name).call(inputs).map(|[result]| result)
    }

    pub fn address(tensor: &Tensor) -> usize {
        tensor.view().unwrap().as_bytes().unwrap().as_ptr().addr()
    }

    /// Runs `work` with counts of its own, and gives each name with its calls, in the order of the names.
    pub fn counted(work: impl FnOnce() -> Result<()>) -> Vec<(String, u64)> {
        let context = Context::builder().build().unwrap();
        context.enter(work).unwrap();
        let mut counts: Vec<_> =
            context.fallbacks().into_iter().map(|usage| (usage.name, usage.calls)).collect();
        counts.sort();
        counts
    }

    #[track_caller]
    pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
        let error = result.unwrap_err();
        let has_words = words.iter().all(|words| error.to_string().contains(words));
        assert!(error.kind() == kind && has_words, "{:?}: {error}", error.kind());
    }
}
