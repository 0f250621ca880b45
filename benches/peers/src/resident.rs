//! This process's resident memory, in bytes, as Linux counts it.

use std::fs;

use crate::Result;

fn status(field: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("Linux counts no memory")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? * 1024)
}

/// What it holds.
pub fn now() -> Result<u64> {
    status("VmRSS:")
}

/// The most that it has held since [`restart_peak`].
pub fn peak() -> Result<u64> {
    status("VmHWM:")
}

/// Forgets the peak, and gives what it holds.
pub fn restart_peak() -> Result<u64> {
    fs::write("/proc/self/clear_refs", "5")?;
    now()
}
