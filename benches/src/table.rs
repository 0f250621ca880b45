//! Measures pieces of work, and prints a row of Markdown for each.

use peers::{Prepared, Result};

use crate::limits::Demand;
use crate::peak;
use crate::timing::{self, Named};

/// How many times as fast opsmith should be as a peer, or as the [`BEST`] of them.
pub type Target = (&'static str, f64);

/// Stands for whichever peer is fastest.
pub const BEST: &str = "best";

/// The peers' own approximations and summation orders need this much.
pub const TOLERANCE: f32 = 1e-4;

/// Says whether the row of this name is wanted.
pub type Choice<'a> = &'a dyn Fn(&str) -> bool;

/// Three significant digits.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.*} MB", usize::from(bytes < 100_000_000), bytes as f64 / 1e6)
}

pub fn verdict(target: &str, is_met: bool) -> String {
    format!("{target}: {}", if is_met { "met" } else { "**missed**" })
}

/// One piece of work.
pub struct Row<'a> {
    pub name: &'a str,
    /// How each library gets ready for it. The first is opsmith.
    pub libraries: Vec<Named<&'a dyn Fn() -> Prepared>>,
    /// How many of those have their memory measured.
    pub weighed: usize,
    pub demand: &'a dyn Fn() -> Result<Demand>,
    pub targets: &'a [Target],
    /// How far results may differ, as a share of the largest element.
    pub tolerance: f32,
}

/// A column for each library. The header is printed with the first row.
pub struct Table<'a> {
    columns: &'static [&'static str],
    is_chosen: Choice<'a>,
    has_header: bool,
}

impl<'a> Table<'a> {
    pub fn new(columns: &'static [&'static str], is_chosen: Choice<'a>) -> Self {
        Self { columns, is_chosen, has_header: false }
    }

    /// Whether the row of this name is to be measured.
    pub fn wants(&self, name: &str) -> bool {
        peak::asked_for().map_or_else(|| (self.is_chosen)(name), |(row, _)| row == name)
    }

    /// Checks, times and prints a row that it [`wants`](Self::wants).
    pub fn add(&mut self, row: &Row<'_>) -> Result<()> {
        if let Some((_, asked)) = peak::asked_for() {
            return peak::answer(row.libraries.iter().find(|own| own.0 == asked).ok_or("no such library")?.1);
        }
        let cells = self.measure(row).map_err(|error| format!("{}: {error}", row.name))?;
        if !std::mem::replace(&mut self.has_header, true) {
            let columns = self.columns.join(" | ");
            println!("| work | {columns} | against the best | of the limit | peak memory | target |");
            println!("|---|{}---|", "--:|".repeat(self.columns.len() + 3));
        }
        println!("| {} | {} |", row.name, cells.join(" | "));
        Ok(())
    }

    fn measure(&self, row: &Row<'_>) -> Result<Vec<String>> {
        let probes = (row.demand)()?.probes()?;
        let libraries = row.libraries.iter().map(|&(name, prepare)| (name, prepare()));
        let (mut runners, probe_count) = (timing::ready(libraries)?, probes.len());
        timing::check(&mut runners, row.tolerance)?;
        runners.extend(timing::ready(probes)?);
        let times = timing::measure(runners)?;
        let (times, limits) = times.split_at(times.len() - probe_count);

        let by_time = |a: &&Named<f64>, b: &&Named<f64>| a.1.total_cmp(&b.1);
        let (ours, best) = (times[0].1, times[1..].iter().min_by(by_time).ok_or("no peer can do it")?);
        let time_of = |wanted: &str| times.iter().find(|own| own.0 == wanted).map(|own| own.1);
        let judge = |&(peer, wanted): &Target| {
            let ratio = if peer == BEST { best.1 } else { time_of(peer).unwrap_or(f64::NAN) } / ours;
            format!("{} ({ratio:.2}x)", verdict(&format!("{wanted}x {peer}"), ratio >= wanted))
        };
        let peaks =
            row.libraries[..row.weighed].iter().map(|own| peak::measure(row.name, own.0).map(megabytes));
        let mut cells: Vec<_> =
            self.columns.iter().map(|column| time_of(column).map(duration).unwrap_or_default()).collect();
        cells.extend([
            format!("{:.2}x {}", best.1 / ours, best.0),
            (limits.iter().max_by(by_time).map(|(kind, time)| format!("{:.0}% {kind}", 100.0 * time / ours)))
                .unwrap_or_default(),
            peaks.collect::<Result<Vec<_>>>()?.join(", "),
            row.targets.iter().map(judge).collect::<Vec<_>>().join("; "),
        ]);
        Ok(cells)
    }
}
