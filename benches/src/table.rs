//! Prints the results as Markdown.

use peers::{Prepared, Result};

use crate::cases::{BEST, Target};
use crate::timing::{self, Named};

/// Three significant digits.
pub fn duration(seconds: f64) -> String {
    let units = [(1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

/// A column for each library. The header is printed with the first row.
pub struct Table {
    columns: &'static [&'static str],
    has_header: bool,
}

impl Table {
    pub fn new(columns: &'static [&'static str]) -> Self {
        Self { columns, has_header: false }
    }

    /// Checks, times and prints one piece of work. The first runner is opsmith's.
    pub fn compare(
        &mut self,
        name: &str,
        prepared: Vec<Named<Prepared>>,
        targets: &[Target],
        tolerance: f32,
    ) -> Result<()> {
        let mut runners = Vec::new();
        for (library, runner) in prepared {
            runners.extend(runner?.map(|runner| (library, runner)));
        }
        let times = timing::measure(runners, tolerance).map_err(|error| format!("{name}: {error}"))?;
        if !std::mem::replace(&mut self.has_header, true) {
            println!("\n| work | {} | against the best | target |", self.columns.join(" | "));
            println!("|---|{}---|", "--:|".repeat(self.columns.len() + 1));
        }
        self.print_row(name, &times, targets);
        Ok(())
    }

    fn print_row(&self, name: &str, times: &[Named<f64>], targets: &[Target]) {
        let time_of = |wanted: &str| times.iter().find(|&&(peer, _)| peer == wanted).map(|&(_, time)| time);
        let best = times[1..].iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
        let verdict = |&(peer, wanted): &Target| {
            let ratio = if peer == BEST { best } else { time_of(peer).unwrap_or(f64::NAN) } / times[0].1;
            format!("{wanted}x {peer}: {} ({ratio:.2}x)", if ratio >= wanted { "met" } else { "**missed**" })
        };
        let cells = self
            .columns
            .iter()
            .map(|column| time_of(column).map(duration).unwrap_or_default())
            .collect::<Vec<_>>()
            .join(" | ");
        let verdicts = targets.iter().map(verdict).collect::<Vec<_>>().join("; ");
        println!("| {name} | {cells} | {:.2}x | {verdicts} |", best / times[0].1);
    }
}
