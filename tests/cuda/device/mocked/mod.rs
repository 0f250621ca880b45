//! What only the mock can show: the calls that reach the driver, and what follows when one fails.
#![expect(unsafe_code, reason = "the mock is steered through C functions")]

mod compiling;
mod failures;
mod graphs;
mod memory;
mod startup;

use std::ffi::{CString, c_char};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, thread};

use opsmith::prelude::*;

use crate::support::*;

/// Set in a process that runs one test. Its value is for the test.
const CHILD: &str = "OPSMITH_TEST_CHILD";

/// What the test's parent has passed, if this process runs that test alone.
fn given() -> Option<String> {
    env::var(CHILD).ok()
}

/// Runs the current test in a process of its own, since a driver starts once and its failures reach every thread.
#[track_caller]
fn spawn(argument: &str, variables: &[(&str, &str)]) {
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([&name, "--exact", "--include-ignored", "--nocapture"]);
    child.env_remove("OPSMITH_CUDA_DEVICES").env_remove("OPSMITH_CUDA_POOL_LIMIT");
    let output = child.env(CHILD, argument).envs(variables.iter().copied()).output().unwrap();
    let [said, complained] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert!(output.status.success() && said.contains("1 passed"), "given {argument:?}:\n{said}{complained}");
}

/// Runs `test` alone, on the mock.
fn alone(test: impl FnOnce() -> Result<()>) {
    if given().is_none() {
        return spawn("", &[]);
    }
    install(mock_paths());
    test().unwrap();
}

/// # Safety
/// `F` is the type of the mock's function.
unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: it is the mock.
    static MOCK: LazyLock<libloading::Library> =
        LazyLock::new(|| unsafe { libloading::Library::new(mock_path()) }.unwrap());
    // SAFETY: the caller's promise.
    *unsafe { MOCK.get(name) }.unwrap()
}

macro_rules! controls {
    ($($(#[$doc:meta])* $own:ident $name:literal($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        fn $own(what: &str, $($argument: $type),*) -> $result {
            let what = CString::new(what).unwrap();
            // SAFETY: that is its type, and it only reads the text.
            unsafe { function::<unsafe extern "C" fn(*const c_char, $($type),*) -> $result>($name)(what.as_ptr(), $($argument),*) }
        }
    )*};
}

controls! {
    /// Changes what the mock pretends to be.
    set "mock_set"(value: usize) -> ();
    /// Makes one call of a function fail, after `successes` more that do not.
    fail "mock_fail"(successes: usize, status: i32) -> ();
    /// The calls of a function so far, or how much there is of something.
    count "mock_count"() -> usize;
}

/// The calls of each function that `work` makes.
fn calls<const N: usize, R>(functions: [&str; N], work: impl FnOnce() -> Result<R>) -> Result<[usize; N]> {
    let before = functions.map(count);
    work()?;
    Ok(std::array::from_fn(|index| count(functions[index]) - before[index]))
}

fn on_gpu(elements: &[f32]) -> Result<Tensor> {
    Tensor::from_slice(elements).to_device("gpu")
}
