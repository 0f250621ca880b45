//! Single ops and short chains beside every peer: the rows, with their targets.

use std::cell::LazyCell;

use peers::{Input, Prepared, Result, Work};

use crate::limits::Demand;
use crate::table::{BEST, Choice, Row, TOLERANCE, Table, Target};
use crate::timing::Named;
use crate::{in_checkout, ours, python};

struct Case {
    name: &'static str,
    work: Work,
    shapes: &'static [&'static [usize]],
    targets: &'static [Target],
    /// The one peer to time, or else all that can do the work.
    only: Option<&'static str>,
    /// How far results may differ, as a share of the largest element.
    tolerance: f32,
}

const fn case(
    name: &'static str,
    work: Work,
    shapes: &'static [&'static [usize]],
    targets: &'static [Target],
) -> Case {
    Case { name, work, shapes, targets, only: None, tolerance: TOLERANCE }
}

const SMALL: &[usize] = &[8];
const LARGE: &[usize] = &[1024, 1024];
const HUGE: &[usize] = &[2048, 2048];
/// Prime extents, to show that nothing rests on round ones.
const ODD: &[usize] = &[331, 773];
const HEADS_128: &[&[usize]] = &[&[1, 32, 512, 128], &[512, 64], &[512, 64]];
const HEADS_64: &[&[usize]] = &[&[2, 12, 128, 64], &[128, 32], &[128, 32]];
/// Half a row is not a whole number of wide values.
const HEADS_80: &[&[usize]] = &[&[1, 32, 77, 80], &[77, 40], &[77, 40]];
const ROPE: &[Target] = &[("candle", 1.5)];

const CASES: &[Case] = &[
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
    case("matmul, 1024x1024", Work::Matmul, &[LARGE, LARGE], &[(BEST, 0.9)]),
    case("user's mish, 331x773", Work::Mish, &[ODD], &[]),
    case("user's swiglu, 331x773", Work::Swiglu, &[ODD, ODD], &[]),
    case("user's rms_norm, 331x773", Work::RmsNorm, &[ODD, &[773]], &[]),
    case("a + transposed b, 331x773", Work::AddTransposed, &[ODD, &[773, 331]], &[]),
    case("softmax, 331x773", Work::Softmax, &[ODD], &[]),
    case("row sums, 331x773", Work::RowSums, &[ODD], &[]),
    case("column sums, 331x773", Work::ColumnSums, &[ODD], &[]),
    case("traced: eight cheap ops, 2048x2048", Work::LongChain, &[HUGE, HUGE], &[("XLA", 1.0)])
        .against("XLA"),
    case("traced: eight cheap ops, 331x773", Work::LongChain, &[ODD, ODD], &[]).against("XLA"),
    case("real: rope, 1x32x512x128", Work::Rope, HEADS_128, ROPE).against("candle"),
    case("real: rope, 2x12x128x64", Work::Rope, HEADS_64, ROPE).against("candle"),
    case("real: rope, 1x32x77x80", Work::Rope, HEADS_80, ROPE).against("candle"),
    case("real: interleaved rope, 1x32x512x128", Work::RopeInterleaved, HEADS_128, ROPE).against("candle"),
    case("real: interleaved rope, 2x12x128x64", Work::RopeInterleaved, HEADS_64, ROPE).against("candle"),
    case("real: interleaved rope, 1x32x77x80", Work::RopeInterleaved, HEADS_80, ROPE).against("candle"),
    case("real: image, 1080x1920x3", Work::Preprocess, &[&[1080, 1920, 3]], &[("PyTorch", 3.0)])
        .against("PyTorch"),
    q4("real: 4-bit matvec, 4096x4096", &[&[4096, 4096], &[4096]]),
    q4("real: 4-bit matvec, 1536x576", &[&[1536, 576], &[576]]),
    case("real: log-sum-exp, 1024x1024", Work::LogSumExp, &[LARGE], &[]).against("PyTorch"),
    case("real: add and rms_norm, 1024x1024", Work::AddRmsNorm, &[LARGE, LARGE, &[1024]], &[])
        .against("PyTorch"),
    case("real: Adam, 1024x1024", Work::Adam, &[LARGE, LARGE], &[]).against("PyTorch"),
    case("mish as a candle CustomOp, 1024x1024", Work::MishInCandle, &[LARGE], &[]).against("candle"),
    case("mish as a candle CustomOp, 8", Work::MishInCandle, &[SMALL], &[]).against("candle"),
];

/// candle rounds the vector to 8 bits, and opsmith does not.
const fn q4(name: &'static str, shapes: &'static [&'static [usize]]) -> Case {
    Case { tolerance: 1e-2, ..case(name, Work::Q4Matvec, shapes, &[("candle", 1.0)]).against("candle") }
}

impl Case {
    const fn against(self, peer: &'static str) -> Self {
        Self { only: Some(peer), ..self }
    }

    /// The same values in every run, spread evenly over [-4, 4).
    fn inputs(&self) -> Vec<Input> {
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

    fn demand(&self) -> Demand {
        let lens: Vec<usize> = self.shapes.iter().map(|shape| shape.iter().product()).collect();
        let (all, first) = (lens.iter().sum::<usize>(), lens[0]);
        let [bytes_read, bytes_written] = match self.work {
            Work::Sum | Work::RowSums | Work::ColumnSums | Work::LogSumExp => [4 * all, 0],
            Work::Preprocess => [all, 4 * all],
            // Each block of 32 has 18 bytes.
            Work::Q4Matvec => [first / 32 * 18, 0],
            Work::AddRmsNorm => [4 * all, 8 * first],
            // Its results replace what it has just read.
            Work::Adam => [16 * first, 0],
            _ => [4 * all, 4 * first],
        };
        let products = match self.work {
            Work::Matmul => first * self.shapes[1][1],
            Work::Q4Matvec => first,
            _ => 0,
        };
        Demand { products, bytes_read, bytes_written }
    }
}

pub fn print_table(is_chosen: Choice<'_>) -> Result<()> {
    let columns = &["opsmith", "candle", "burn", "ndarray", "PyTorch", "XLA", "ONNX Runtime"];
    let mut table = Table::new(columns, is_chosen);
    let pythons = ["PyTorch", "XLA", "ONNX Runtime"].map(|peer| LazyCell::new(move || python(peer)));
    for case in CASES {
        if !table.wants(case.name) {
            continue;
        }
        let (work, inputs) = (case.work, &case.inputs());
        let in_python =
            |index: usize| pythons[index].as_ref().map_err(ToString::to_string)?.prepare(work, inputs);
        let ways: [&dyn Fn() -> Prepared; 7] = [
            &|| ours::prepare(work, inputs),
            &|| peers::candle::prepare(work, inputs),
            &|| peers::burn::prepare(work, inputs),
            &|| peers::ndarray::prepare(work, inputs),
            &|| in_python(0),
            &|| in_python(1),
            &|| in_python(2),
        ];
        let is_timed = |(name, _): &Named<_>| case.only.is_none_or(|only| [only, "opsmith"].contains(name));
        let libraries = columns.iter().copied().zip(ways).filter(is_timed).collect();
        let Case { name, targets, tolerance, .. } = *case;
        table.add(&Row { name, libraries, weighed: 1, demand: &|| Ok(case.demand()), targets, tolerance })?;
    }
    for count in [16, 128] {
        let (name, folder) = (&format!("MiniLM op by op, {count} tokens"), in_checkout("target/minilm"));
        let tokens: Vec<u32> = (0..count).map(|index| 1000 + index * 211).collect();
        if table.wants(name) {
            table.add(&Row {
                name,
                libraries: vec![
                    ("opsmith", &|| ours::bert(&folder, &tokens)),
                    ("candle", &|| peers::candle::bert(&folder, &tokens)),
                ],
                weighed: 1,
                demand: &|| Ok(Demand::default()),
                targets: &[("candle", 1.0)],
                tolerance: TOLERANCE,
            })?;
        }
    }
    Ok(())
}
