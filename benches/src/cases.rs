//! The rows of the table, with their targets.

use peers::{Input, Work};

/// How many times as fast opsmith should be as a peer, or as the [`BEST`] of them.
pub type Target = (&'static str, f64);

/// Stands for whichever peer is fastest.
pub const BEST: &str = "best";

pub struct Case {
    pub name: &'static str,
    pub work: Work,
    pub shapes: &'static [&'static [usize]],
    pub targets: &'static [Target],
}

const fn case(
    name: &'static str,
    work: Work,
    shapes: &'static [&'static [usize]],
    targets: &'static [Target],
) -> Case {
    Case { name, work, shapes, targets }
}

const SMALL: &[usize] = &[8];
const LARGE: &[usize] = &[1024, 1024];
/// Prime extents, to show that nothing rests on round ones.
const ODD: &[usize] = &[331, 773];

pub const CASES: &[Case] = &[
    case("add, 8", Work::Add, &[SMALL, SMALL], &[("ndarray", 2.0), ("candle", 5.0)]),
    case("relu(a * b + c), 8", Work::Chain, &[SMALL, SMALL, SMALL], &[("candle", 5.0), ("burn", 5.0)]),
    case("reshape, 8", Work::Reshape, &[SMALL], &[(BEST, 3.0)]),
    case("sum, 8", Work::Sum, &[SMALL], &[(BEST, 3.0)]),
    case("user's mish, 1024x1024", Work::Mish, &[LARGE], &[("XLA", 2.0)]),
    case("user's swiglu, 1024x1024", Work::Swiglu, &[LARGE, LARGE], &[("XLA", 2.0)]),
    case("user's rms_norm, 1024x1024", Work::RmsNorm, &[LARGE, &[1024]], &[("XLA", 2.0)]),
    case("a + transposed b, 1024x1024", Work::AddTransposed, &[LARGE, LARGE], &[(BEST, 2.0)]),
    case("gelu, 1024x1024", Work::Gelu, &[LARGE], &[("PyTorch", 1.5)]),
    case("tanh, 1024x1024", Work::Tanh, &[LARGE], &[(BEST, 1.0)]),
    case("softmax, 1024x1024", Work::Softmax, &[LARGE], &[(BEST, 1.2)]),
    case("add, 1024x1024", Work::Add, &[LARGE, LARGE], &[(BEST, 1.0)]),
    case("row sums, 1024x1024", Work::RowSums, &[LARGE], &[(BEST, 1.0)]),
    case("column sums, 1024x1024", Work::ColumnSums, &[LARGE], &[(BEST, 1.0)]),
    case("matmul, 1024x1024", Work::Matmul, &[LARGE, LARGE], &[]),
    case("user's mish, 331x773", Work::Mish, &[ODD], &[]),
    case("user's swiglu, 331x773", Work::Swiglu, &[ODD, ODD], &[]),
    case("user's rms_norm, 331x773", Work::RmsNorm, &[ODD, &[773]], &[]),
    case("a + transposed b, 331x773", Work::AddTransposed, &[ODD, &[773, 331]], &[]),
    case("softmax, 331x773", Work::Softmax, &[ODD], &[]),
    case("row sums, 331x773", Work::RowSums, &[ODD], &[]),
    case("column sums, 331x773", Work::ColumnSums, &[ODD], &[]),
];

impl Case {
    /// The same values in every run, spread evenly over [-4, 4).
    pub fn inputs(&self) -> Vec<Input> {
        let mut state = 1u64;
        let mut next = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 40) as f32 / (1 << 21) as f32 - 4.0
        };
        let input = |shape: &&[usize]| Input {
            shape: shape.to_vec(),
            values: (0..shape.iter().product()).map(|_| next()).collect(),
        };
        self.shapes.iter().map(input).collect()
    }
}
