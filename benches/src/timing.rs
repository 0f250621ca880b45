//! Checks results, then times runners side by side.

use std::thread;
use std::time::Duration;

use peers::{Prepared, Result, Runner};

const ROUNDS: usize = 7;
const SAMPLES: usize = 9;
/// A sample makes enough calls to last this long.
const SAMPLE: Duration = Duration::from_millis(3);
/// Long enough for the last runner's threads to stop spinning.
const PAUSE: Duration = Duration::from_millis(60);

pub type Named<T> = (&'static str, T);

/// The runners of those that can do the work.
pub fn ready(prepared: impl IntoIterator<Item = Named<Prepared>>) -> Result<Vec<Named<Box<dyn Runner>>>> {
    prepared
        .into_iter()
        .filter_map(|(name, runner)| Some(runner.transpose()?.map(|runner| (name, runner))))
        .collect()
}

/// Fails unless every runner gives the result of the first, to within `tolerance` of its largest element.
pub fn check(runners: &mut [Named<Box<dyn Runner>>], tolerance: f32) -> Result<()> {
    let expected = runners[0].1.result()?;
    let limit = tolerance * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    for (name, runner) in &mut runners[1..] {
        let found = runner.result()?;
        if found.len() != expected.len() || !found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= limit)
        {
            return Err(format!("{name} and opsmith give different results").into());
        }
    }
    Ok(())
}

fn calls_per_sample(runner: &mut dyn Runner) -> Result<u32> {
    let mut calls = 1;
    while runner.time(calls)?.min(runner.time(calls)?) < SAMPLE {
        calls *= 2;
    }
    Ok(calls)
}

/// The seconds per call of each runner: the least, over interleaved rounds, of a round's median.
pub fn measure(mut runners: Vec<Named<Box<dyn Runner>>>) -> Result<Vec<Named<f64>>> {
    let calls =
        runners.iter_mut().map(|(_, runner)| calls_per_sample(&mut **runner)).collect::<Result<Vec<_>>>()?;
    let mut times: Vec<_> = runners.iter().map(|&(name, _)| (name, f64::INFINITY)).collect();
    for _ in 0..ROUNDS {
        for (((_, runner), &calls), (_, best)) in runners.iter_mut().zip(&calls).zip(&mut times) {
            thread::sleep(PAUSE);
            let mut samples = (0..SAMPLES).map(|_| runner.time(calls)).collect::<Result<Vec<_>>>()?;
            samples.sort();
            *best = best.min(samples[SAMPLES / 2].as_secs_f64() / f64::from(calls));
        }
    }
    Ok(times)
}
