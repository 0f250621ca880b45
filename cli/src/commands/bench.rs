use std::time::{Duration, Instant};

use opsmith::Result;
use opsmith::cpu::Cpu;
use opsmith::graph::{Profile, profile};
use serde_json::json;

use super::{by_name, invent, load};
use crate::arguments::Bench;
use crate::files::{self, Named};
use crate::terminal;

/// However long a run takes, there are this many.
const FEWEST_RUNS: usize = 5;

struct Timing {
    inputs: Named,
    first_result: Duration,
    /// In rising order.
    runs: Vec<Duration>,
    profile: Profile,
    profiled_runs: u32,
}

pub fn bench(arguments: &Bench) -> Result<()> {
    arguments.setup.enter(|| {
        let (timing, threads) = (measure(arguments)?, Cpu::current()?.threads());
        terminal::print(&if arguments.json { timing.to_json(threads) } else { timing.to_text(threads) })
    })
}

fn measure(Bench { setup, shape, seconds, .. }: &Bench) -> Result<Timing> {
    let model = load(setup)?;
    let progress = terminal::spinner("timing the model");
    let inputs = invent::complete(&model, files::read_inputs(&setup.inputs, &model)?, shape)?;
    // The search for inputs has run that model, so a new one is timed.
    drop(model);
    opsmith::memory::trim();
    let start = Instant::now();
    let model = setup.load()?;
    // A GPU is still at work when a call returns.
    let run =
        || model.run(by_name(&inputs))?.iter().try_for_each(|(_, output)| output.device().synchronize());
    run()?;
    let first_result = start.elapsed();
    let (start, mut runs) = (Instant::now(), Vec::new());
    while runs.len() < FEWEST_RUNS || start.elapsed() < *seconds && runs.len() < 1 << 20 {
        let start = Instant::now();
        run()?;
        runs.push(start.elapsed());
    }
    runs.sort_unstable();
    // Reading the clock at each op takes time, so these runs are apart from the others.
    let profiled_runs = (runs.len() / FEWEST_RUNS).min(1000) as u32;
    let (outcome, profile) = profile(|| (0..profiled_runs).try_for_each(|_| run()));
    drop(progress);
    outcome.map(|()| Timing { inputs, first_result, runs, profile, profiled_runs })
}

impl Timing {
    fn percentile(&self, share: usize) -> Duration {
        self.runs[self.runs.len() * share / 100]
    }

    /// The name, the calls and the time in one run, and the share.
    fn ops(&self) -> impl Iterator<Item = (&str, u64, Duration, f64)> {
        let (total, runs) = (self.profile.total().max(Duration::from_nanos(1)), self.profiled_runs);
        self.profile.rows.iter().map(move |row| {
            (
                row.name.as_str(),
                row.calls / u64::from(runs),
                row.time / runs,
                row.time.div_duration_f64(total),
            )
        })
    }

    /// The calls of a fallback runtime in one run, and their share of the time.
    fn fallbacks(&self) -> (u64, f64) {
        let rows = self.ops().zip(&self.profile.rows).filter(|(_, row)| row.is_fallback());
        rows.fold((0, 0.0), |(calls, share), (op, _)| (calls + op.1, share + op.3))
    }

    fn to_json(&self, threads: usize) -> String {
        let micros = |time: Duration| time.as_secs_f64() * 1e6;
        let inputs = self.inputs.iter().map(
            |(name, input)| json!({ "name": name, "dtype": input.dtype().name(), "shape": input.shape() }),
        );
        let ops = self.ops().map(|(name, calls, time, share)| json!({ "name": name, "calls": calls, "time_us": micros(time), "share": share }));
        let all = json!({
            "median_us": micros(self.percentile(50)), "min_us": micros(self.runs[0]), "p90_us": micros(self.percentile(90)),
            "first_result_ms": micros(self.first_result) / 1e3, "runs": self.runs.len(), "threads": threads,
            "fallback_calls": self.fallbacks().0, "fallback_share": self.fallbacks().1,
            "inputs": inputs.collect::<Vec<_>>(), "ops": ops.collect::<Vec<_>>(),
        });
        format!("{all:#}")
    }

    fn to_text(&self, threads: usize) -> String {
        let inputs = self.inputs.iter().map(|(name, input)| {
            [format!("input {name:?}"), format!("{}{:?}", input.dtype(), input.shape())]
        });
        let (least, median, slow) = (self.runs[0], self.percentile(50), self.percentile(90));
        let summary = [
            ["threads".to_owned(), threads.to_string()],
            ["first result".to_owned(), format!("{:.1?}, from opening the file", self.first_result)],
            [
                "median".to_owned(),
                format!("{median:.2?} of {} runs (least {least:.2?}, 90% under {slow:.2?})", self.runs.len()),
            ],
        ];
        let ops = self.ops().map(|(name, calls, time, share)| {
            [format!("{time:.1?}"), format!("{:.1}%", 100.0 * share), calls.to_string(), name.to_owned()]
        });
        let (calls, share) = self.fallbacks();
        let fallbacks =
            ["fallbacks".to_owned(), format!("{calls} in a run, {:.1}% of its time", 100.0 * share)];
        let header = ["time", "share", "calls", "op"].map(str::to_owned);
        format!(
            "{}\n\n{}",
            terminal::table(inputs.chain(summary).chain((calls > 0).then_some(fallbacks))),
            terminal::table([header].into_iter().chain(ops))
        )
    }
}
