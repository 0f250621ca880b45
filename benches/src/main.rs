//! Times opsmith beside its peers. Start it with `benches/run`.

mod cases;
mod custom_op;
mod functions;
#[path = "../../examples/embed/model.rs"]
#[expect(dead_code, reason = "only the forward pass is timed")]
mod model;
mod models;
mod ours;
mod table;
mod timing;

use std::env;
use std::path::PathBuf;

use opsmith::cpu::Cpu;
use peers::python::Python;
use peers::{Input, Prepared, Result, Work};

use crate::cases::{CASES, TOLERANCE};
use crate::table::Table;
use crate::timing::Named;

type Prepare = fn(Work, &[Input]) -> Prepared;

const RUST_PEERS: [Named<Prepare>; 3] = [
    ("candle", peers::candle::prepare),
    ("burn", peers::burn::prepare),
    ("ndarray", peers::ndarray::prepare),
];

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let mut path = || arguments.next().map(PathBuf::from).ok_or("start this with benches/run");
    let (python, model, onnx) = (path()?, path()?, path()?);
    let words: Vec<_> = arguments.collect();
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));

    let cpu = Cpu::current()?;
    let mut pythons = Vec::new();
    for peer in ["PyTorch", "XLA", "ONNX Runtime"] {
        pythons.push((peer, Python::start(&python, peer, cpu.threads())?));
    }
    println!("\nThreads: {}. SIMD: {}.", cpu.threads(), cpu.level());
    let mut table = Table::new(&["opsmith", "candle", "burn", "ndarray", "PyTorch", "XLA", "ONNX Runtime"]);
    for case in CASES.iter().filter(|case| is_chosen(case.name)) {
        let inputs = case.inputs();
        let is_timed = |peer: &str| case.only.is_none_or(|only| only == peer);
        let mut prepared = vec![("opsmith", ours::prepare(case.work, &inputs))];
        for (peer, prepare) in RUST_PEERS.into_iter().filter(|(peer, _)| is_timed(peer)) {
            prepared.push((peer, prepare(case.work, &inputs)));
        }
        for (peer, python) in pythons.iter().filter(|(peer, _)| is_timed(peer)) {
            prepared.push((peer, python.prepare(case.work, &inputs)));
        }
        table.compare(case.name, prepared, case.targets, case.tolerance)?;
    }
    for count in [16, 128] {
        let name = format!("MiniLM forward pass, {count} tokens");
        if is_chosen(&name) {
            let tokens: Vec<u32> = (0..count).map(|index| 1000 + index * 211).collect();
            let prepared = vec![
                ("opsmith", ours::bert(&model, &tokens)),
                ("candle", peers::candle::bert(&model, &tokens)),
            ];
            table.compare(&name, prepared, &[("candle", 1.0)], TOLERANCE)?;
        }
    }
    functions::print_table(&model, is_chosen)?;
    models::print_table(&onnx, &pythons[2].1, is_chosen)?;
    models::print_fallback_table(&onnx, is_chosen)
}
