//! Times opsmith beside its peers. Start it with `benches/run`.

mod cases;
mod ours;
mod table;
mod timing;

use std::env;
use std::path::PathBuf;

use opsmith::cpu::Cpu;
use peers::python::Python;
use peers::{Prepared, Result};

use crate::cases::{CASES, Target};
use crate::timing::Named;

fn compare(name: &str, prepared: Vec<Named<Prepared>>, targets: &[Target]) -> Result<()> {
    let mut runners = Vec::new();
    for (library, runner) in prepared {
        runners.extend(runner?.map(|runner| (library, runner)));
    }
    table::print_row(name, &timing::measure(runners).map_err(|error| format!("{name}: {error}"))?, targets);
    Ok(())
}

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let python = PathBuf::from(arguments.next().ok_or("start this with benches/run")?);
    let words: Vec<_> = arguments.collect();
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));

    let cpu = Cpu::current()?;
    let mut pythons = Vec::new();
    for peer in ["PyTorch", "XLA", "ONNX Runtime"] {
        pythons.push((peer, Python::start(&python, peer, cpu.threads())?));
    }
    println!("\nThreads: {}. SIMD: {}.\n", cpu.threads(), cpu.level());
    table::print_header();
    for case in CASES.iter().filter(|case| is_chosen(case.name)) {
        let inputs = case.inputs();
        let mut prepared = vec![
            ("opsmith", ours::prepare(case.work, &inputs)),
            ("candle", peers::candle::prepare(case.work, &inputs)),
            ("burn", peers::burn::prepare(case.work, &inputs)),
            ("ndarray", peers::ndarray::prepare(case.work, &inputs)),
        ];
        prepared.extend(pythons.iter().map(|(peer, python)| (*peer, python.prepare(case.work, &inputs))));
        compare(case.name, prepared, case.targets)?;
    }
    Ok(())
}
