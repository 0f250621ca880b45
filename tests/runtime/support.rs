//! Random layouts, and slow but plain ways to read them.

use opsmith::cpu::{with_level, with_threads};
use opsmith::prelude::*;
use opsmith::simd::SimdLevel;

/// Extents around every vector and tile boundary.
const EXTENTS: [usize; 16] = [1, 1, 2, 2, 3, 4, 5, 7, 15, 16, 17, 33, 64, 70, 129, 530];

/// A seeded source of test cases.
pub struct Random(fastrand::Rng);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Up to four axes and `most` elements, now and then none.
    pub fn shape(&mut self, most: usize) -> Vec<usize> {
        loop {
            let extent = |random: &mut Self| if random.below(40) == 0 { 0 } else { random.pick(&EXTENTS) };
            let shape: Vec<_> = (0..self.below(5)).map(|_| extent(self)).collect();
            if shape.iter().map(|&extent| extent.max(1)).product::<usize>() <= most {
                return shape;
            }
        }
    }

    /// A shape that broadcasts to `shape`.
    pub fn narrowed(&mut self, shape: &[usize]) -> Vec<usize> {
        let skipped = if self.below(3) == 0 { self.below(shape.len() + 1) } else { 0 };
        shape[skipped..].iter().map(|&extent| if self.below(4) == 0 { 1 } else { extent }).collect()
    }

    /// Integers from 0 to 7, which every dtype holds exactly. Two times in three the tensor is a
    /// view: permuted, stepped, reversed, offset or expanded.
    pub fn tensor(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let (rank, is_plain) = (shape.len(), self.below(3) == 0 || shape.contains(&0));
        let mut order: Vec<_> = (0..rank).collect();
        if !is_plain && self.0.bool() {
            self.0.shuffle(&mut order);
        }
        // For each stored axis: the elements that are kept, the step, and the offset.
        let cuts: Vec<(usize, i64, usize)> = (order.iter().map(|&axis| shape[axis]))
            .map(|extent| match if is_plain { 0 } else { self.below(10) } {
                1 => (1, 1, 0),
                2 => (extent, 2, 0),
                3 => (extent, -1, 0),
                4 => (extent, 1, 3),
                _ => (extent, 1, 0),
            })
            .collect();
        let stored: Vec<_> =
            cuts.iter().map(|&(kept, step, offset)| kept * step.unsigned_abs() as usize + offset).collect();
        let mut tensor = Tensor::from_fn(stored, |_| self.0.u8(..8))?.cast(dtype)?;
        for (axis, &(_, step, offset)) in (0..).zip(&cuts) {
            tensor = if step < 0 {
                tensor.flip(axis)?
            } else {
                tensor.slice_step(axis, offset as i64, i64::MAX, step)?
            };
        }
        let mut back = vec![0; rank];
        (0..).zip(order).for_each(|(stored, axis)| back[axis] = stored);
        tensor.permute(back)?.expand(shape)
    }
}

/// Runs `cases` seeded cases, which take turns at each SIMD level and at 1 and 3 threads.
pub fn check(cases: u64, case: impl Fn(&mut Random) -> Result<()>) -> Result<()> {
    let levels: Vec<_> = SimdLevel::available().collect();
    (0..cases).try_for_each(|seed| {
        let (level, threads) = (levels[seed as usize / 2 % levels.len()], [1, 3][seed as usize % 2]);
        println!("seed {seed}, {level}, {threads} threads");
        with_level(level, || with_threads(threads, || case(&mut Random(fastrand::Rng::with_seed(seed)))))
    })
}

/// The index of a row-major position.
pub fn index_of(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (slot, extent) in index.iter_mut().zip(shape).rev() {
        (*slot, position) = (position % extent, position / extent);
    }
    index
}

/// The elements in row-major order, read one by one and so through no driver.
pub fn values(tensor: &Tensor) -> Vec<f64> {
    opsmith::with_element!(tensor.dtype(), E => {
        let view = tensor.view().unwrap().typed::<E>().unwrap();
        (0..tensor.len()).map(|position| view.get(&index_of(position, tensor.shape())).unwrap().cast()).collect()
    })
}

/// Asserts the shape, and that the elements are `expected` once it is converted to their dtype.
#[track_caller]
pub fn assert_holds(tensor: &Tensor, shape: &[usize], expected: impl IntoIterator<Item = f64>) {
    assert_eq!(tensor.shape(), shape);
    let round = |value: f64| opsmith::with_element!(tensor.dtype(), E => value.cast::<E>().cast::<f64>());
    let (found, expected) = (values(tensor), expected.into_iter().map(round).collect::<Vec<_>>());
    assert_eq!(found.len(), expected.len());
    if let Some(position) = found.iter().zip(&expected).position(|(found, expected)| found != expected) {
        let (index, dtype) = (index_of(position, shape), tensor.dtype());
        panic!("{dtype}{shape:?} at {index:?}: found {}, expected {}", found[position], expected[position]);
    }
}

/// The message of an error.
#[track_caller]
pub fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

/// Where a contiguous `f32` tensor's elements are.
pub fn address(tensor: &Tensor) -> *const f32 {
    tensor.as_slice().unwrap().as_ptr()
}
