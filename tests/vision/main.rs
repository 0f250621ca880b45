//! The ops of the `vision` feature against plain `f64`, at each SIMD level that the processor has.

#[cfg(feature = "graph")]
mod absorb;
mod activated;
mod checks;
mod conv;
mod errors;
mod gemm;
mod pool;
mod resize;
#[expect(dead_code, reason = "it is shared with the tests of the other ops")]
#[path = "../ops/support.rs"]
mod support;
mod threads;

use opsmith::prelude::*;

use self::checks::reference::{self, Slide};
use self::support::*;

/// Calls `test` with the same `cases` random states at each level.
fn for_cases(cases: u64, test: impl Fn(&mut Random) -> Result<()>) {
    at_each_level(|| (0..cases).try_for_each(|seed| test(&mut Random::new(seed))));
}

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// Mostly `f32`.
    fn float(&mut self) -> DType {
        if self.0.bool() { DType::F32 } else { self.pick(&FLOATS) }
    }

    /// A window, and spatial extents that it fits.
    fn slide(&mut self, rank: usize) -> (Slide, Vec<usize>) {
        let auto_pad = self.pick(&["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]);
        let pads: &[i64] = if auto_pad == "NOTSET" { &[0, 0, 1, 1, 2, 3] } else { &[0] };
        let mut list = |len: usize, choices: &[i64]| (0..len).map(|_| self.pick(choices)).collect::<Vec<_>>();
        let (kernel, strides) = (list(rank, &[1, 1, 2, 3, 3, 4]), list(rank, &[1, 1, 1, 2, 2, 3]));
        let slide = Slide {
            kernel,
            strides,
            dilations: list(rank, &[1, 1, 1, 2, 3]),
            pads: list(2 * rank, pads),
            auto_pad,
        };
        let extents = (0..rank).map(|axis| {
            let extra: &[i64] =
                if axis + 1 == rank && rank < 3 { &[0, 1, 4, 9, 18, 37] } else { &[0, 0, 1, 2, 5] };
            ((slide.span(axis) - slide.pads[axis] - slide.pads[rank + axis]).max(1) + self.pick(extra))
                as usize
        });
        let extents = extents.collect();
        (slide, extents)
    }
}

/// Compares with an `f64` tensor, allowing `ulps` of each element or of 4.
#[track_caller]
fn assert_like(found: &Tensor, exact: &Tensor, ulps: f64) {
    assert_eq!(found.shape(), exact.shape());
    assert_close(found, &values(exact).unwrap(), ulps, 4.0);
}

#[test]
fn each_op_passes_the_checker() {
    let checks: Vec<_> =
        opsmith::op::all().into_iter().filter_map(|op| Some((op, checks::check(op)?))).collect();
    assert_eq!(checks.len(), 11);
    checks.iter().for_each(|(op, check)| run_check(op, check));
}
