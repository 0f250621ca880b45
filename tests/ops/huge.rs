//! Offsets and counts past 2^31.

use opsmith::prelude::*;

const ROWS: usize = (1 << 21) + 1;
const LEN: usize = ROWS << 10;

#[test]
#[ignore = "needs --release and 8 GB"]
fn offsets_are_64_bit() -> Result<()> {
    let mut x = Tensor::zeros(DType::U8, [LEN])?;
    x.as_mut_slice::<u8>()?[LEN - 2] = 7;
    let ends = Tensor::from_slice(&[LEN as i64 - 2, -2, -1, 0]);
    assert_eq!(ops::gather(&x, &ends, 0)?.to_vec::<u8>()?, [7, 7, 0, 0]);
    let rows = x.reshape([ROWS, 1024])?;
    assert_eq!(ops::gather(&rows, ROWS as i32 - 1, 0)?.to_vec::<u8>()?[1022], 7);
    assert_eq!(ops::gather(&rows, 1022, 1)?.to_vec::<u8>()?[ROWS - 1], 7);
    assert_eq!(ops::max(&x, 0)?.item::<u8>()?, 7);
    assert_eq!(ops::max(&rows, 0)?.to_vec::<u8>()?[1022], 7);
    assert_eq!(ops::gather(ops::greater(&x, 0)?, &ends, 0)?.to_vec::<bool>()?, [true, true, false, false]);
    assert_eq!(
        ops::concat(&[&x, &Tensor::from_slice(&[9u8])], 0)?.slice(0, -3..)?.to_vec::<u8>()?,
        [7, 0, 9]
    );
    assert_eq!(ops::gather_elements(&x, &ends, 0)?.to_vec::<u8>()?, [7, 7, 0, 0]);
    assert_eq!(ops::gather_nd(&rows, Tensor::from_slice(&[-1, -2]), 0)?.item::<u8>()?, 7);
    assert_eq!(ops::pad_edge(&x, &[1, 1])?.slice(0, -3..)?.to_vec::<u8>()?, [7, 0, 0]);
    assert_eq!(ops::top_k(&x, 1, 0, true)?.1.item::<i64>()?, LEN as i64 - 2);
    drop(rows);
    ops::scatter_elements(&mut x, Tensor::from_slice(&[-3]), 5, 0)?;
    ops::assign_slice(&mut x, 4, &[-4], &[-3], &[], &[])?;
    assert_eq!(x.slice(0, -4..)?.to_vec::<u8>()?, [4, 5, 7, 0]);

    let halves = x.cast(DType::F16)?;
    assert_eq!(ops::gather(&halves, &ends, 0)?.cast(DType::U8)?.to_vec::<u8>()?, [7, 7, 0, 0]);
    assert_eq!(ops::argmax(&halves, 0)?.item::<i64>()?, LEN as i64 - 2);
    Ok(())
}
