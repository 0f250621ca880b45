//! Prints the results as Markdown.

use crate::cases::{BEST, Target};
use crate::timing::Named;

const COLUMNS: [&str; 7] = ["opsmith", "candle", "burn", "ndarray", "PyTorch", "XLA", "ONNX Runtime"];

pub fn print_header() {
    println!("| work | {} | against the best | target |", COLUMNS.join(" | "));
    println!("|---|{}---|", "--:|".repeat(COLUMNS.len() + 1));
}

/// Three significant digits.
pub fn duration(seconds: f64) -> String {
    let units = [(1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

/// The first time is opsmith's.
pub fn print_row(name: &str, times: &[Named<f64>], targets: &[Target]) {
    let time_of = |wanted: &str| times.iter().find(|&&(peer, _)| peer == wanted).map(|&(_, time)| time);
    let best = times[1..].iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
    let verdict = |&(peer, wanted): &Target| {
        let ratio = if peer == BEST { best } else { time_of(peer).unwrap_or(f64::NAN) } / times[0].1;
        format!("{wanted}x {peer}: {} ({ratio:.2}x)", if ratio >= wanted { "met" } else { "**missed**" })
    };
    let cells = COLUMNS.map(|column| time_of(column).map(duration).unwrap_or_default()).join(" | ");
    let verdicts = targets.iter().map(verdict).collect::<Vec<_>>().join("; ");
    println!("| {name} | {cells} | {:.2}x | {verdicts} |", best / times[0].1);
}
