//! Traced functions beside the same calls made eagerly.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use opsmith::graph::pass::Config;
use opsmith::prelude::*;
use peers::{Prepared, Result as Outcome};

use crate::in_checkout;
use crate::model::Model;
use crate::ours::{long_chain, run};
use crate::table::{Choice, TOLERANCE, duration, verdict};
use crate::timing::{check, measure, ready};

/// The seconds per call of two ways to do one thing.
fn pair(first: Prepared, second: Prepared) -> Outcome<[f64; 2]> {
    let mut runners = ready([("the function", first), ("the eager call", second)])?;
    check(&mut runners, TOLERANCE)?;
    let times = measure(runners)?;
    Ok([times[0].1, times[1].1])
}

fn row(name: &str, [traced, eager]: [f64; 2], target: Option<(&str, bool)>) {
    let verdict = target.map(|(text, is_met)| verdict(text, is_met));
    let ratio = eager / traced;
    println!(
        "| {name} | {} | {} | {ratio:.2}x | {} |",
        duration(traced),
        duration(eager),
        verdict.unwrap_or_default()
    );
}

fn ramp(shape: &[usize]) -> Result<Tensor> {
    Tensor::from_fn(shape, |position| (position % 997) as f32 / 500.0 - 1.0)
}

type Body = fn(&Tensor, &Tensor) -> Result<Tensor>;

/// `body` as a function under `config`, and eagerly.
fn both_ways(
    body: impl Fn(&Tensor, &Tensor) -> Result<Tensor> + 'static,
    shapes: [&[usize]; 2],
    config: Config,
) -> Outcome<[f64; 2]> {
    let symbolic = |shape: &[usize]| Arg::f32(["rows", "columns"][2 - shape.len()..].iter().copied());
    let function = Function::trace(shapes.map(symbolic), |[a, b]| body(&a, &b))?.with_config(config);
    let (a, b) = (ramp(shapes[0])?, ramp(shapes[1])?);
    let inputs = [a.clone(), b.clone()];
    pair(run(move || function.call(inputs.each_ref()).map(|[y]| y)), run(move || body(&a, &b)))
}

/// The time of a node on 8 elements, kernel and all: the slope between a short and a long chain.
fn nodes() -> Outcome<()> {
    let steps: [(&str, Body, &[usize], &[usize]); 5] = [
        ("add", |x, y| x + y, &[8], &[8]),
        ("times a number", |x, _| x * -1.0, &[8], &[8]),
        ("add a row", |x, y| x + y, &[2, 4], &[4]),
        ("softmax", |x, _| ops::softmax(x), &[8], &[8]),
        ("cast", |x, _| ops::cast(x, DType::F32), &[8], &[8]),
    ];
    for (name, step, first, second) in steps {
        let chain = |count: usize| {
            let body = move |x: &Tensor, y: &Tensor| (0..count).try_fold(x.clone(), |x, _| step(&x, y));
            both_ways(body, [first, second], Config::default().pipeline("")?)
        };
        let (short, long) = (chain(1)?, chain(201)?);
        let each = [0, 1].map(|way| (long[way] - short[way]) / 200.0);
        let is_cheap = !matches!(name, "softmax" | "cast");
        row(&format!("a node: {name}, 8"), each, is_cheap.then_some(("under 15 ns", each[0] < 15e-9)));
        if name == "add" {
            row("a whole call: add, 8", short, None);
        }
    }
    Ok(())
}

fn chains() -> Outcome<()> {
    for (name, shape) in [("2048x2048", [2048, 2048]), ("331x773", [331, 773]), ("64x96", [64, 96])] {
        let times = both_ways(long_chain, [&shape, &shape], Config::default())?;
        row(
            &format!("eight cheap ops, {name}"),
            times,
            (shape[0] == 2048).then_some(("2x", times[1] >= 2.0 * times[0])),
        );
    }
    let block: Body = |x, w| ops::softmax((ops::rms_norm(ops::relu((x + w)?)?, w, 1e-5)? * 0.5)?);
    row(
        "add, relu, rms_norm, mul, softmax, 4099x773",
        both_ways(block, [&[4099, 773], &[773]], Config::default())?,
        None,
    );
    Ok(())
}

fn bert(folder: &Path) -> Outcome<()> {
    let load = || Model::load(folder).map_err(|error| error.to_string());
    let tokens = |count: usize| Tensor::from_fn([count], |index| 1000 + index as i64 * 211);
    for count in [16, 128] {
        let (model, function, ids, same) =
            (load()?, load()?.trace(Model::hidden_state)?, tokens(count)?, tokens(count)?);
        let times =
            pair(run(move || function.call([&ids]).map(|[y]| y)), run(move || model.hidden_state(&same)))?;
        row(&format!("MiniLM, {count} tokens"), times, Some(("1x", times[0] <= times[1])));
    }
    // Each round gets a function that has run, but at no length near 16.
    let (model, mut first, mut again) = (load()?, [f64::INFINITY; 5], [f64::INFINITY; 5]);
    for _ in 0..25 {
        let function = model.trace(Model::hidden_state)?;
        function.call::<1>([&tokens(24)?])?;
        for (index, ids) in (14..19).map(tokens).enumerate() {
            let ids = ids?;
            for best in [&mut first[index], &mut again[index]] {
                let start = Instant::now();
                black_box(function.call::<1>([&ids])?);
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
    }
    let times = [first, again].map(|best| best.iter().sum::<f64>() / 5.0);
    row(
        "MiniLM, a new length of 14 to 18, against one that it has seen",
        times,
        Some(("under 5% more", times[0] < 1.05 * times[1])),
    );
    Ok(())
}

/// Tracing, all passes and the first run, of 100,000 nodes against ten times that of 10,000.
fn growth() -> Outcome<()> {
    let chain = |x: Tensor, nodes: usize| (0..nodes / 2).try_fold(x, |x, _| ops::tanh((x * 0.9)?));
    let wide = |x: Tensor, nodes: usize| {
        ops::concat(&(0..nodes).map(|index| &x + index as f64).collect::<Result<Vec<_>>>()?, 0)
    };
    type Build = fn(Tensor, usize) -> Result<Tensor>;
    let shapes: [(&str, Build); 2] = [("chain", chain), ("wide graph", wide)];
    for (name, build) in shapes {
        let time = |nodes: usize| -> Result<f64> {
            let start = Instant::now();
            Function::trace([Arg::f32(["n"])], |[x]| build(x, nodes))?.call::<1>([&ramp(&[8])?])?;
            Ok(start.elapsed().as_secs_f64())
        };
        let least =
            |nodes| (0..5).try_fold(f64::INFINITY, |least, _| time(nodes).map(|time| least.min(time)));
        row(
            &format!("planning a {name} of 100,000 nodes, against ten of 10,000"),
            [least(100_000)?, 10.0 * least(10_000)?],
            None,
        );
    }
    Ok(())
}

pub fn print_table(is_chosen: Choice<'_>) -> Outcome<()> {
    let model = || bert(&in_checkout("target/minilm"));
    let groups: [(&str, &dyn Fn() -> Outcome<()>); 4] =
        [("nodes", &nodes), ("chains", &chains), ("model", &model), ("planning", &growth)];
    println!("| work | traced | eager | ratio | target |\n|---|--:|--:|--:|---|");
    groups.into_iter().filter(|(name, _)| is_chosen(name)).try_for_each(|(_, print)| print())
}
