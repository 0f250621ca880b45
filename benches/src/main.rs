//! Times opsmith beside its peers. Start it with `benches/run`.

mod custom_op;
mod functions;
mod limits;
#[path = "../../examples/embed/model.rs"]
#[expect(dead_code, reason = "only the forward pass is timed")]
mod model;
mod models;
mod ops;
mod ours;
mod peak;
mod report;
mod service;
mod table;
mod timing;

use std::env;
use std::path::{Path, PathBuf};

use opsmith::cpu::Cpu;
use peers::Result;
use peers::python::Python;

/// A path from the root of the checkout.
fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Starts a peer that runs in Python, with as many threads as opsmith has.
fn python(peer: &str) -> Result<Python> {
    Python::start(&in_checkout("target/peers-venv/bin/python"), peer, Cpu::current()?.threads())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (section, words) = arguments.split_first().ok_or("start this with benches/run")?;
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    match section.as_str() {
        "ops" => ops::print_table(&is_chosen),
        "models" => models::print_table(&is_chosen),
        "fallback" => models::print_fallback_table(&is_chosen),
        "functions" => functions::print_table(&is_chosen),
        "service" => service::print_table(&is_chosen),
        "report" => report::write(),
        _ => Err(format!("there is no section {section:?}; benches/run lists them").into()),
    }
}
