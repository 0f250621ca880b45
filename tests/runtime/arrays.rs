//! ndarray views.

use ndarray::{Array, Array2, s};
use opsmith::prelude::*;

use crate::support::{check, message, values};

#[test]
fn any_array_view_is_an_input() -> Result<()> {
    let array = Array::from_iter((0..48u8).map(f32::from)).into_shape_with_order((6, 8)).unwrap();
    for view in [array.view(), array.t(), array.slice(s![..;-2, 1..;3]), array.slice(s![..0, ..])] {
        let mut result = Array2::<f32>::zeros(view.raw_dim());
        ops::neg::run_into(TensorRef::try_from(view)?, result.view_mut())?;
        assert_eq!(result, -&view);
        let doubles = ops::cast(TensorRef::try_from(view)?, DType::F64)?;
        assert_eq!(doubles.as_array::<f64>()?, view.mapv(f64::from).into_dyn());
    }
    let mut transposed = Array2::<f32>::zeros((8, 6)).reversed_axes();
    assert!(
        message(ops::neg::run_into(TensorRef::try_from(array.view())?, transposed.view_mut()))
            .contains("row-major")
    );
    Ok(())
}

#[test]
fn any_tensor_is_an_array_view() -> Result<()> {
    check(200, |random| {
        let shape = random.shape(500);
        let x = random.tensor(DType::F64, &shape)?;
        assert_eq!(x.as_array::<f64>()?.iter().copied().collect::<Vec<_>>(), values(&x));
        Ok(())
    })
}
