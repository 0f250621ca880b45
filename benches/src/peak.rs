//! How much resident memory a piece of work needs.
//!
//! An allocator keeps what earlier work freed, so each figure comes from a new process: this program again.

use std::env;
use std::process::{self, Command, Stdio};

use peers::{Prepared, Result, resident};

const ROW: &str = "OPSMITH_PEAK_ROW";
const LIBRARY: &str = "OPSMITH_PEAK_LIBRARY";

/// The row and the library, if this process is there to measure one.
pub fn asked_for() -> Option<(String, String)> {
    env::var(ROW).ok().zip(env::var(LIBRARY).ok())
}

/// Prepares the work, does it a few times, prints by how many bytes the peak grew, and exits.
pub fn answer(prepare: &dyn Fn() -> Prepared) -> Result<()> {
    opsmith::memory::trim();
    let before = resident::restart_peak()?;
    let mut runner = prepare()?.ok_or("the library cannot do the work")?;
    runner.time(3)?;
    println!("{}", runner.peak_elsewhere()?.unwrap_or(resident::peak()?.saturating_sub(before)));
    drop(runner);
    process::exit(0)
}

/// The bytes that `library` needs for a row of the section that this process runs.
pub fn measure(row: &str, library: &str) -> Result<u64> {
    let mut command = Command::new(env::current_exe()?);
    let output = command.args(env::args().skip(1)).envs([(ROW, row), (LIBRARY, library)]);
    Ok(String::from_utf8(output.stderr(Stdio::inherit()).output()?.stdout)?.trim().parse()?)
}
