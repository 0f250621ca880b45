//! ndarray at a fixed rank, its fastest form, for the work that it has operators for.

use ndarray::{Array, Array1, Array2, Axis, Dimension};

use crate::{Input, Prepared, Result, Work, runner};

fn run<D: Dimension>(call: impl Fn() -> Array<f32, D> + 'static) -> Prepared {
    runner(move || Ok(call()), |result| Ok(result.iter().copied().collect()))
}

/// Prepares one piece of work.
pub fn prepare(work: Work, inputs: &[Input]) -> Prepared {
    let [x, y, z] = [0, 1, 2].map(|index| Array1::from(inputs[index % inputs.len()].values.clone()));
    let matrix = |index: usize| -> Result<Array2<f32>> {
        let Input { shape, values } = &inputs[index];
        Ok(Array2::from_shape_vec((shape[0], shape[1]), values.clone())?)
    };
    match work {
        Work::Add => run(move || &x + &y),
        Work::Chain => run(move || (&x * &y + &z).mapv_into(|value| value.max(0.0))),
        Work::AddTransposed | Work::Matmul => match (matrix(0)?, matrix(1)?) {
            (a, b) if work == Work::Matmul => run(move || a.dot(&b)),
            (a, b) => run(move || &a + &b.t()),
        },
        Work::RowSums | Work::ColumnSums => {
            let (a, axis) = (matrix(0)?, Axis(usize::from(work == Work::RowSums)));
            run(move || a.sum_axis(axis))
        }
        _ => Ok(None),
    }
}
