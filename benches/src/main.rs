//! Times opsmith beside its peers. Start it with `benches/run`.

mod cases;
#[path = "../../examples/embed/model.rs"]
#[expect(dead_code, reason = "only the forward pass is timed")]
mod model;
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
    let mut path = || arguments.next().map(PathBuf::from).ok_or("start this with benches/run");
    let (python, model) = (path()?, path()?);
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
    for count in [16, 128] {
        let name = format!("MiniLM forward pass, {count} tokens");
        if is_chosen(&name) {
            let tokens: Vec<u32> = (0..count).map(|index| 1000 + index * 211).collect();
            let prepared = vec![
                ("opsmith", ours::bert(&model, &tokens)),
                ("candle", peers::candle::bert(&model, &tokens)),
            ];
            compare(&name, prepared, &[("candle", 1.0)])?;
        }
    }
    Ok(())
}
