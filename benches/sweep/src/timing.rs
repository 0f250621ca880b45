//! One round of timing, by the method of `peer.py`.

use std::hint::black_box;
use std::time::Instant;

use opsmith::Result;

use crate::Outcome;

pub const ROUND_SECONDS: f64 = 0.003;
const BATCH_SECONDS: f64 = 0.0002;

/// The median time of a call, which includes dropping its result.
pub fn seconds<R>(mut call: impl FnMut() -> Result<R>) -> Outcome<f64> {
    let mut batch = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call().map(|result| drop(black_box(result))))?;
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    let first = batch(1)?;
    if first > 4.0 * ROUND_SECONDS {
        return Ok(first);
    }
    let (calls, start, mut times) = ((BATCH_SECONDS / first) as u32 + 1, Instant::now(), Vec::new());
    while start.elapsed().as_secs_f64() < ROUND_SECONDS || times.len() < 3 {
        times.push(batch(calls)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
