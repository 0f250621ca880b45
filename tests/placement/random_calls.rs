//! Wherever calls run, they give what the host gives.

use fastrand::Rng;
use opsmith::placement::{Strictness, report};
use opsmith::prelude::*;

use crate::support::*;

const DEVICES: [&str; 4] = ["cpu:0", "cpu:1", "gpu:0", "gpu:1"];

/// Each takes and gives 3 by 3 tensors of one dtype.
const CALLS: [fn(&Tensor, Tensor) -> Result<Tensor>; 15] = [
    |a, b| a + &b,
    |a, b| b - a,
    |a, _| a * 2,
    // In integers, since a copy is contiguous, and strides can change the last bits of a float product.
    |a, b| (ops::matmul(a.cast(DType::I32)?, b.cast(DType::I32)?.transpose(0, 1)?)? % 7)?.cast(a.dtype()),
    |a, b| ops::sum(a, 0)? - b,
    |a, b| ops::max(a, ..)? - b,
    |a, b| ops::select(ops::less(a, &b)?, a, b),
    // Rounded, since a GPU's `exp` may differ in the last bit.
    |a, _| ops::round((ops::softmax(a.cast(DType::F32)?)? * 9.1)?)?.cast(a.dtype()),
    |a, b| ops::concat(&[a, &b], 0)?.slice(0, 1..4),
    |a, _| ops::gather(a, Tensor::from_slice(&[2, 0, 0]), 1),
    |a, _| ops::pad(a.slice(0, 1..)?, 5, &[1, 0, 0, 0]),
    |a, _| cpu_only(a.flip(0)?),
    |a, mut b| ops::add_assign(&mut b, a).map(|()| b),
    |a, mut b| ops::neg::run_into(a, &mut b).map(|()| b),
    |a, b| Variable::new(a).and_then(|variable| variable.assign_sub(b).and_then(|()| variable.read())),
];

fn bits(tensor: &Tensor) -> Result<Vec<u32>> {
    Ok(match tensor.dtype() {
        DType::F32 => tensor.to_vec()?.into_iter().map(f32::to_bits).collect(),
        _ => tensor.to_vec()?.into_iter().map(i32::cast_unsigned).collect(),
    })
}

#[test]
fn any_devices_and_scopes_give_the_hosts_results() -> Result<()> {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let options = machine().prefer_gpu(rng.bool()).pin_small_ops(rng.bool());
        let context = options.strictness(Strictness::Soft).build()?;
        let dtype = if rng.bool() { DType::F32 } else { DType::I32 };
        // Each pair is a tensor that never leaves the host, and its twin.
        let mut pool = Vec::new();
        for device in DEVICES {
            let host = Tensor::from_fn([3, 3], |_| rng.i32(-5..5))?.cast(dtype)?;
            pool.push((host.clone(), context.enter(|| (&host + 0)?.to_device(device))?));
        }
        for step in 0..50 {
            let call = CALLS[rng.usize(..CALLS.len())];
            let request = rng.choice([&DEVICES[..], &["", "", "gpu:7"]].concat()).unwrap();
            // Taken out, the second operand may be unshared, and so be written over.
            let (host, twin) = pool.swap_remove(rng.usize(..pool.len()));
            let first = &pool[rng.usize(..pool.len())];
            let expected = call(&first.0, host)?;
            let placed = || context.enter(|| with_device(request, || call(&first.1, twin)));
            let found = if rng.bool() {
                placed()?
            } else {
                let before = context.counters().copies;
                let (found, seen) = report(placed);
                assert_eq!(context.counters().copies - before, seen.copies().count() as u64);
                found?
            };
            pool.push((expected, found));
            for (host, twin) in &pool {
                assert_eq!(bits(twin)?, bits(host)?, "seed {seed}, step {step}");
            }
        }
    }
    Ok(())
}
