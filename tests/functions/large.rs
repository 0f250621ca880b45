//! No pass and no part of the executor recurses over a graph.

use crate::support::*;

fn on_a_small_stack(nodes: usize) -> Result<()> {
    let both = move || long_chain(nodes).and_then(|()| wide_graph(nodes));
    std::thread::Builder::new().stack_size(1 << 20).spawn(both).unwrap().join().unwrap()
}

/// Runs the function on the host, and with half of its ops on a GPU.
fn check(build: impl Fn(Tensor, &str) -> Result<Tensor>, expected: i64) -> Result<()> {
    for (gpus, device) in [(0, ""), (1, "gpu")] {
        Context::builder().simulated_gpus(gpus).build()?.enter(|| {
            let function = Function::trace([Arg::i64(["n"])], |[x]| build(x, device))?;
            assert!(function.to_string().lines().count() > 10_000);
            assert_eq!(
                function.call_all(&[Tensor::zeros(DType::I64, [2])?])?[0].to_vec::<i64>()?,
                [expected; 2]
            );
            Ok(())
        })?;
    }
    Ok(())
}

fn long_chain(nodes: usize) -> Result<()> {
    let step = |x: Tensor, device: &str| with_device(device, || x + 2)? - 1;
    check(|x, device| (0..nodes / 2).try_fold(x, |x, _| step(x, device)), nodes as i64 / 2)
}

fn wide_graph(nodes: usize) -> Result<()> {
    let build = |x: Tensor, device: &str| {
        let parts =
            (0..nodes as i64).map(|index| with_device([device, ""][index as usize % 2], || &x + index));
        ops::sum(ops::concat(&parts.collect::<Result<Vec<_>>>()?, 0)?.reshape(shape![nodes, x.dim(0)?])?, 0)
    };
    check(build, (nodes * (nodes - 1) / 2) as i64)
}

#[test]
fn twelve_thousand_nodes() -> Result<()> {
    on_a_small_stack(12_000)
}

#[test]
#[ignore = "needs --release"]
fn a_hundred_thousand_nodes() -> Result<()> {
    on_a_small_stack(100_000)
}
