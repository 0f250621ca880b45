//! What the user sees.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use opsmith::Result;

use crate::error;

/// A name from a file cannot move the cursor or change the colours.
fn tame(text: &str) -> String {
    text.chars()
        .flat_map(|next| {
            if next.is_control() && next != '\n' { next.escape_default().collect() } else { vec![next] }
        })
        .collect()
}

/// Prints a line of the result.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", tame(text)) {
        // A reader such as `head` may stop early.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(error!(File, "cannot print: {cause}")),
        _ => Ok(()),
    }
}

/// Prints to stderr.
pub fn complain(text: &str) {
    _ = writeln!(io::stderr(), "{}", tame(text));
}

/// Shows on stderr that work goes on, if that is a terminal. It vanishes when it is dropped.
pub fn spinner(activity: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(activity).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

/// As [`spinner`], for a known number of steps.
pub fn bar(steps: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
    ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Rows of cells, in columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    // One long cell should not push a column aside for all.
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&len| len <= 48).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
