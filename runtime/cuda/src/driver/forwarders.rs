//! The driver behind the forwarders, which let a program start where there is none.
#![expect(unsafe_code)]

use std::ffi::c_int;
use std::sync::LazyLock;

use super::status::{NEEDS_NEWER_DRIVER, NO_DEVICE, UNKNOWN};
use crate::libraries::{Library, Paths};

pub(super) static DRIVER: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    Library::open(vec![Paths::get().driver.clone().unwrap_or_else(|| "libcuda.so.1".into())])
});

/// The driver's function, or the code that a call of it returns.
///
/// # Safety
/// `F` is the type of a pointer to it.
pub(super) unsafe fn resolve<F: Copy>(name: &str) -> Result<F, c_int> {
    // SAFETY: the caller's promise.
    unsafe { DRIVER.as_ref().map_err(|_| NO_DEVICE)?.function(name) }.map_err(|_| NEEDS_NEWER_DRIVER)
}

/// The codes that the manual lists for device queries pass, and any other becomes "unknown".
pub(super) fn known_to_cust(code: c_int) -> c_int {
    if matches!(code, 0..=4 | 100 | 101 | 201) { code } else { UNKNOWN }
}
