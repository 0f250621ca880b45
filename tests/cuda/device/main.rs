//! The CUDA backend, through the whole stack. The driver is the mock, which is no GPU, unless
//! `OPSMITH_TEST_DEVICE` is set. The tests under `mocked` always use the mock, each in a process of its own.

mod eager;
mod kernels;
mod mocked;
mod models;
mod plans;
mod support;
