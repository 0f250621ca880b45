//! Threads do not change a result. The convolutions have their own such test.

use opsmith::cpu::with_threads;

use crate::resize::resize;
use crate::*;

#[test]
fn three_threads_give_what_one_does() -> Result<()> {
    let random = &mut Random::new(1);
    let (x, each) =
        (random.reals(DType::F32, &[2, 5, 70, 101])?, vector(DType::F32, &[1.0, 2.0, 3.0, 4.0, 5.0])?);
    let run = || {
        let results = [
            ops::average_pool(&x, &[3, 2], &[2, 2], &[], &[], "SAME_LOWER", false, false)?,
            ops::max_pool_with_indices(&x, &[3, 3], &[3, 3], &[], &[], "NOTSET", true, false)?.1,
            ops::batch_norm(&x, &each, &each, &each, &each, 0.0)?,
            resize(&x, &[], &[75, 99], &[2, 3], "nearest", "stretch")?,
            resize(&x, &[], &[50, 40], &[2, 3], "linear", "stretch")?,
        ];
        results.iter().map(values).collect::<Result<Vec<_>>>()
    };
    assert!(with_threads(1, run)? == with_threads(3, run)?);
    Ok(())
}
