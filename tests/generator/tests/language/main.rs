//! Runs what the generator emits.
#![forbid(unsafe_code)]

/// Declares tests twice, with `ops` as the module of each front end.
macro_rules! for_both {
    ($($items:item)*) => {
        mod attributes {
            use opsmith_generator_tests::attributes as ops;
            use super::*;
            $($items)*
        }

        mod manifest {
            use opsmith_generator_tests::manifest as ops;
            use super::*;
            $($items)*
        }
    };
}

mod declarations;
mod elementwise;
mod general;
mod kernels;
mod placement;
mod reduce;
mod rowwise;

use opsmith::{Element, Tensor};

fn tensor<E: Element>(elements: &[E]) -> Tensor {
    Tensor::from_slice(elements)
}

#[track_caller]
fn assert_holds<E: Element>(found: &Tensor, expected: &[E]) {
    assert_eq!(found.to_vec::<E>().unwrap(), expected);
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &[f32]) {
    let found = found.to_vec::<f32>().unwrap();
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} is not {expected:?}"
    );
}
