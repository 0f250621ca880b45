//! Models as a server runs them: on ever new shapes, from many threads, and not at all.

use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use opsmith::cpu::Cpu;
use opsmith::{DType, Tensor};
use opsmith_onnx::Model;
use peers::{Result, Runner, resident};

use crate::models::{Inputs, ORT, feeds, first_output, inputs_of, path_of};
use crate::python;
use crate::table::{Choice, duration, megabytes, verdict};

/// Names the one part that this process runs. Each gets its own, since an allocator keeps what earlier work freed.
const PART: &str = "OPSMITH_SERVICE_PART";

/// Memory counts as flat if the second half of a run adds less than this share.
const FLAT: f64 = 0.05;

pub fn print_table(is_chosen: Choice<'_>) -> Result<()> {
    type Part = fn() -> Result<()>;
    let parts: [(&str, Part); 4] =
        [("shapes", shapes), ("streams", streams), ("idle", idle), ("callers", callers)];
    if let Ok(wanted) = env::var(PART) {
        return parts.into_iter().filter(|part| part.0 == wanted).try_for_each(|part| part.1());
    }
    println!("| work | result | target |\n|---|---|---|");
    for (name, _) in parts.into_iter().filter(|part| is_chosen(part.0)) {
        if !Command::new(env::current_exe()?).arg("service").env(PART, name).status()?.success() {
            return Err(format!("{name} failed").into());
        }
    }
    Ok(())
}

fn print_flatness(name: &str, [half, whole]: [u64; 2]) {
    let target = verdict("flat", (whole as f64) < (1.0 + FLAT) * half as f64);
    println!(
        "| {name}: memory halfway, and at the end | {}, {} | {target} |",
        megabytes(half),
        megabytes(whole)
    );
}

fn sentences(shape: [usize; 2]) -> Result<Inputs> {
    Ok(vec![
        ("input_ids".to_owned(), Tensor::from_fn(shape, |at| 1000 + (at as i64 * 211) % 20_000)?),
        ("attention_mask".to_owned(), Tensor::ones(DType::I64, shape)?),
        ("token_type_ids".to_owned(), Tensor::zeros(DType::I64, shape)?),
    ])
}

/// Batches of 1 to 8 and lengths of 4 to 128, each even on a logarithmic scale. The libraries take turns.
fn shapes() -> Result<()> {
    const NAME: &str = "MiniLM on 1,000 random shapes";
    let mut random = fastrand::Rng::with_seed(1);
    let mut between = |low: f64, high: f64| (low * ((high + 1.0) / low).powf(random.f64())) as usize;
    let shapes: Vec<_> = (0..1000).map(|_| [between(1.0, 8.0), between(4.0, 128.0)]).collect();
    let (path, mut ort, before) = (path_of("minilm"), python(ORT)?, resident::restart_peak()?);
    let (model, first) = (opsmith_onnx::load(&path)?, sentences([3, 7])?);
    ort.model(&path, &feeds(&first)?, false)?;
    let (ours, theirs) = (first_output(&model, &first)?.to_vec::<f32>()?, ort.result()?);
    if ours.len() != theirs.len() || ours.iter().zip(theirs).any(|(a, b)| (a - b).abs() > 1e-3) {
        return Err(format!("{ORT} and opsmith give different results").into());
    }
    let (mut totals, mut held) = ([Duration::ZERO; 2], Vec::new());
    for turn in shapes.chunks(50) {
        let inputs = turn.iter().map(|&shape| sentences(shape)).collect::<Result<Vec<_>>>()?;
        let start = Instant::now();
        inputs.iter().try_for_each(|inputs| first_output(&model, inputs).map(drop))?;
        totals[0] += start.elapsed();
        held.push(resident::now()? - before);
        totals[1] += ort.time_each(&inputs.iter().map(feeds).collect::<Result<Vec<_>>>()?)?;
        // Its threads spin for a while.
        thread::sleep(Duration::from_millis(100));
    }
    let [ours, theirs] = totals.map(|total| total.as_secs_f64());
    let (ratio, target) = (theirs / ours, verdict("faster", ours < theirs));
    println!("| {NAME}: time | {}; {ORT} {}; {ratio:.2}x | {target} |", duration(ours), duration(theirs));
    print_flatness(NAME, [held[held.len() / 2 - 1], held[held.len() - 1]]);
    let (ours, theirs) = (resident::peak()? - before, ort.peak_elsewhere()?.unwrap_or(0));
    let target = verdict("lower", ours < theirs);
    println!("| {NAME}: peak memory | {}; {ORT} {} | {target} |", megabytes(ours), megabytes(theirs));
    Ok(())
}

/// The processor time of every thread but this one.
fn time_of_other_threads() -> Result<Duration> {
    let mut nanoseconds = 0;
    for task in fs::read_dir("/proc/self/task")? {
        let task = task?.path();
        if !task.ends_with(std::process::id().to_string()) {
            let statistics = fs::read_to_string(task.join("schedstat"))?;
            nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
    }
    Ok(Duration::from_nanos(nanoseconds))
}

fn idle() -> Result<()> {
    let model = opsmith_onnx::load(path_of("minilm"))?;
    first_output(&model, &sentences([1, 16])?)?;
    thread::sleep(Duration::from_millis(10));
    let before = time_of_other_threads()?;
    thread::sleep(Duration::from_secs(2));
    let used = time_of_other_threads()? - before;
    println!(
        "| Idle for 2 s, from 10 ms after a call | {used:?} of processor time | {} |",
        verdict("none", used.is_zero())
    );
    Ok(())
}

/// The calls in a second that `callers` threads make together.
fn throughput(model: &Model, inputs: &Inputs, callers: usize) -> Result<f64> {
    let start = Instant::now();
    let call = || -> opsmith::Result<usize> {
        let mut calls = 0;
        while start.elapsed() < Duration::from_millis(600) {
            first_output(model, inputs)?;
            calls += 1;
        }
        Ok(calls)
    };
    let calls = thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(call)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a call does not panic"))
            .sum::<opsmith::Result<usize>>()
    });
    Ok(calls? as f64 / start.elapsed().as_secs_f64())
}

/// Against the better of one caller, and one for each core.
fn callers() -> Result<()> {
    let counts = [1, Cpu::current()?.threads(), 4];
    for (name, model, set) in
        [("Silero VAD", "silero", 1), ("MiniLM, 16 tokens", "minilm", 0), ("PP-OCR direction", "ocr-cls", 0)]
    {
        let (inputs, model) = (inputs_of(&path_of(model), set)?, opsmith_onnx::load(path_of(model))?);
        let mut best = [0.0f64; 3];
        for _ in 0..4 {
            for (best, &callers) in best.iter_mut().zip(&counts) {
                *best = best.max(throughput(&model, &inputs, callers)?);
            }
        }
        let share = best[2] / best[0].max(best[1]);
        let target = verdict("over 90%", share > 0.9);
        println!(
            "| {name} from four threads | {:.0} calls a second; {:.0}% of the best with fewer | {target} |",
            best[2],
            100.0 * share
        );
    }
    Ok(())
}

/// Each stream has a state of its own. A thread yields between steps, where a server's would wait for audio.
fn streams() -> Result<()> {
    const NAME: &str = "1,000 Silero streams on 64 threads";
    const STREAMS: usize = 1000;
    const THREADS: usize = 64;
    const STEPS: usize = 100;
    let inputs = inputs_of(&path_of("silero"), 1)?;
    opsmith::memory::trim();
    let (model, barrier) = (opsmith_onnx::load(path_of("silero"))?, Barrier::new(THREADS + 1));
    let state = inputs.iter().position(|input| input.0 == "state").ok_or("the model has no state")?;
    let serve = |first: usize, latencies: &mut [Duration]| {
        let mut streams: Vec<_> = (first..STREAMS).step_by(THREADS).map(|_| inputs.clone()).collect();
        let count = streams.len();
        for half in latencies[..count * STEPS].chunks_mut(count * STEPS / 2) {
            for (step, latency) in half.iter_mut().enumerate() {
                let (stream, start) = (&mut streams[step % count], Instant::now());
                let outputs = model.run(stream.iter().map(|(name, x)| (name, x))).expect("the model runs");
                (stream[state].1, *latency) = (outputs[1].clone(), start.elapsed());
                thread::yield_now();
            }
            // The memory is read between these.
            barrier.wait();
            barrier.wait();
        }
    };
    let mut latencies = vec![vec![Duration::MAX; STREAMS.div_ceil(THREADS) * STEPS]; THREADS];
    let start = Instant::now();
    let [half, whole] = thread::scope(|scope| {
        for (first, latencies) in latencies.iter_mut().enumerate() {
            scope.spawn(move || serve(first, latencies));
        }
        [(); 2].map(|()| (barrier.wait(), resident::now(), barrier.wait()).1)
    });
    let (rate, mut latencies) =
        ((STREAMS * STEPS) as f64 / start.elapsed().as_secs_f64(), latencies.concat());
    latencies.sort();
    let [median, p99] =
        [50, 99].map(|percent| duration(latencies[STREAMS * STEPS * percent / 100].as_secs_f64()));
    println!("| {NAME} | {rate:.0} steps a second; median {median}, p99 {p99} | |");
    print_flatness(NAME, [half?, whole?]);
    Ok(())
}
