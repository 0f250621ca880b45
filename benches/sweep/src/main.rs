//! Times every standard op over dtypes, sizes and layouts, beside PyTorch.
//!
//! `opsmith-sweep PYTHON OUT_DIR [WORD...]` runs the cases whose names or groups hold one of the words, writes
//! each to `OUT_DIR/sweep-THREADS.csv`, and prints a summary. The cases are the tables under `python/`.

mod call;
mod peer;
mod program;
mod report;
mod timing;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use opsmith::cpu::Cpu;
use opsmith::graph::{Arg, Function};
use opsmith::op::OpDef;

use crate::call::Call;
use crate::peer::{Case, Catalogue, Peer, Title};
use crate::program::Program;
use crate::report::Row;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Times one round.
type Timer<'a> = Box<dyn FnMut() -> Outcome<f64> + 'a>;

/// A case that looks like a loss gets up to this many rounds, since one short round can be noise.
const MOST_ROUNDS: usize = 4;

fn main() -> ExitCode {
    if env::var_os(program::MARK).is_some() {
        return opsmith_cli::main();
    }
    let outcome = match &env::args().collect::<Vec<_>>()[..] {
        [_, python, folder, words @ ..] => sweep(python, Path::new(folder), words),
        _ => Err("usage: opsmith-sweep PYTHON OUT_DIR [WORD...]".into()),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn sweep(python: &str, folder: &Path, words: &[String]) -> Outcome<()> {
    let threads = Cpu::current()?.threads();
    let (mut peer, catalogue) = Peer::start(python, threads)?;
    let ops = standard_ops(&catalogue)?;
    fs::create_dir_all(folder)?;
    let (mut rows, mut unsupported, mut failures) = (Vec::new(), 0, 0);
    for (index, title) in catalogue.cases.iter().enumerate() {
        let is_named = |word: &String| title.name.contains(word) || title.group.contains(word);
        if !words.is_empty() && !words.iter().any(is_named) {
            continue;
        }
        let case = peer.load(index).map_err(|error| format!("{}: {error}", title.name))?;
        if case.unsupported {
            unsupported += 1;
            continue;
        }
        match measure(&mut peer, ops[title.op.as_str()], title, &case) {
            Ok(measured) => rows.extend(measured),
            Err(error) => {
                eprintln!("{}: {error}", title.name);
                failures += 1;
            }
        }
    }
    fs::write(folder.join(format!("sweep-{threads}.csv")), report::csv(&rows))?;
    println!("Threads: {threads}. A ratio is PyTorch's time over opsmith's.");
    println!("PyTorch has no kernel for {unsupported} more cases.\n");
    report::print_summary(&rows);
    if failures == 0 { Ok(()) } else { Err(format!("{failures} cases failed").into()) }
}

/// The standard ops by name, if each has cases or a reason to have none.
fn standard_ops(catalogue: &Catalogue) -> Outcome<BTreeMap<&'static str, &'static OpDef>> {
    let is_standard = |op: &&OpDef| matches!(op.signature().crate_name(), "opsmith" | "opsmith_core");
    let ops: BTreeMap<_, _> =
        opsmith::op::all().into_iter().filter(is_standard).map(|op| (op.name(), op)).collect();
    if let Some(title) = catalogue.cases.iter().find(|title| !ops.contains_key(title.op.as_str())) {
        return Err(format!("there is no standard op named {}", title.op).into());
    }
    let is_covered =
        |op: &str| catalogue.untimed.contains_key(op) || catalogue.cases.iter().any(|title| title.op == op);
    match Vec::from_iter(ops.keys().filter(|op| !is_covered(op)))[..] {
        [] => Ok(ops),
        ref missing => Err(format!("give {missing:?} cases, or a reason in `UNTIMED`").into()),
    }
}

/// Checks and times a case through each interface that it has. The libraries take turns.
fn measure(peer: &mut Peer, op: &'static OpDef, title: &Title, case: &Case) -> Outcome<Vec<Row>> {
    let call = Call::new(op, case)?;
    let mut inputs = case.inputs.iter().map(call::read).collect::<Outcome<Vec<_>>>()?;
    let results = call.run(&mut inputs)?;
    call::check(if call.is_in_place() { &inputs } else { &results }, &case.expected)?;
    let elements = inputs.iter().chain(&results).map(|tensor| tensor.len()).max().unwrap_or(0);
    drop(results);

    let mut timers: Vec<(&str, Timer<'_>)> = Vec::new();
    // A function cannot update its argument, and one with no argument is folded to a constant.
    if !call.is_in_place() && !inputs.is_empty() {
        let function = Function::trace_all(inputs.iter().map(Arg::like), |mut inputs| call.run(&mut inputs))?;
        call::check(&function.call_all(&inputs)?, &case.expected)?;
        let inputs = inputs.clone();
        timers.push(("traced", Box::new(move || timing::seconds(|| function.call_all(&inputs)))));
    }
    if let Some(model) = &case.model {
        let program = Program::new(model, &inputs)?;
        call::check(&program.results()?, &case.expected)?;
        timers.push(("program", Box::new(move || program.seconds())));
    }
    timers.push(("eager", Box::new(move || timing::seconds(|| call.run(&mut inputs)))));

    let (mut ours, mut theirs) = (vec![f64::INFINITY; timers.len()], f64::INFINITY);
    for _ in 0..MOST_ROUNDS {
        theirs = theirs.min(peer.seconds()?);
        for (least, (_, timer)) in ours.iter_mut().zip(&mut timers) {
            *least = least.min(timer()?);
        }
        if ours.iter().all(|ours| theirs / ours > report::FLOOR) {
            break;
        }
    }
    let row = |(ours, &(interface, _))| Row { title: title.clone(), interface, elements, ours, theirs };
    Ok(ours.into_iter().zip(&timers).map(row).collect())
}
