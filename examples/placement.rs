//! Places ops on simulated GPUs, and prints where each ran and why.

use opsmith::placement::{CopyPolicy, report, with_copy_policy};
use opsmith::prelude::*;

/// An op that no GPU can run.
#[op(elementwise, dtypes(f32), devices("cpu"))]
fn softsign<T: Float>(x: T) -> T {
    x / (1.0 + x.abs())
}

fn main() -> Result<()> {
    let context = Context::builder().simulated_gpus(2).build()?;
    context.enter(|| {
        let x = Tensor::from_vec(vec![1.0f32, -2.0, 3.0, 4.0], [2, 2])?;
        let (total, seen) = report(|| {
            let total = with_device("gpu:1", || Variable::new(&x))?;
            with_device("gpu:0", || {
                let square = (&x * &x)?; // `x` is copied once, and keeps the copy
                let columns = (ops::extent(&square, 1)? + 1)?; // small integers stay on the host
                total.assign_add(softsign((square / columns.item::<i64>()?)?)?) // runs beside the variable
            })?;
            ops::neg(total.read()?) // follows its input
        });
        println!("{seen}\n\n{}\n", total?);

        let refused = with_copy_policy(CopyPolicy::Explicit, || with_device("gpu:0", || -&x));
        let missing = with_device("gpu:7", || -&x);
        for error in [refused, missing].into_iter().filter_map(Result::err) {
            println!("{error}\n");
        }
        println!("{:?}", context.counters());
        Ok(())
    })
}
