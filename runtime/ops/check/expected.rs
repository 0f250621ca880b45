//! What a result should be, and how far from that it may be.

use super::Call;
use super::formula::Evaluation;
use super::number::{Number, Rounding, ulp};
use super::sample::Random;
use crate::ssa::Program;
use crate::{DType, Result, Tensor};

/// How many evaluations with random rounding errors there are.
const JITTERED: u64 = 6;

/// How many times as far as those a kernel may stray.
const MARGIN: f64 = 8.0;

/// One result.
pub(super) struct Expected {
    shape: Vec<usize>,
    exact: Vec<Number>,
    /// The same elements as other right computations might give them.
    variants: Vec<Vec<Number>>,
    /// An error that every element is allowed.
    slack: f64,
}

impl Expected {
    /// From a body's formula. How far an element may be off follows from the formula's conditioning
    /// there, so cancellation raises no alarm, and a benign formula is held tightly.
    pub fn of_formula(program: &Program, call: &Call<'_>, found: &[Tensor]) -> Result<Vec<Self>> {
        let evaluation = Evaluation::new(program, call)?;
        let jittered = (0..JITTERED).map(|seed| Rounding::Jittered(Random(seed)));
        let mut variants: Vec<_> = jittered
            .chain([Rounding::Nearest])
            .map(|mut rounding| evaluation.run(&mut rounding).into_iter())
            .collect();
        let outputs = evaluation.run(&mut Rounding::None).into_iter().zip(found).map(|(exact, found)| {
            let variants = variants.iter_mut().filter_map(Iterator::next).collect();
            Self { shape: found.shape().to_vec(), exact, variants, slack: 0.0 }
        });
        Ok(outputs.collect())
    }

    /// From values, for a result that is computed in `dtype`.
    pub fn of_tensor(tensor: &Tensor, dtype: DType, ulps: f64) -> Result<Self> {
        let exact = Number::all_of(tensor)?;
        let sizes = exact.iter().map(|number| number.float().abs()).filter(|size| size.is_finite());
        // The inputs are of about this size, so a smaller result may have come from cancellation.
        let slack = ulps * ulp(dtype, sizes.fold(1.0, f64::max));
        Ok(Self { shape: tensor.shape().to_vec(), exact, variants: Vec::new(), slack })
    }

    /// Says where `found` is wrong, if it is.
    pub fn mismatch(&self, found: &Tensor) -> Result<Option<String>> {
        if found.shape() != self.shape || found.len() != self.exact.len() {
            return Ok(Some(format!("has shape {:?}, not {:?}", found.shape(), self.shape)));
        }
        let numbers = Number::all_of(found)?;
        let wrong =
            (0..numbers.len()).find(|&position| !self.admits(position, numbers[position], found.dtype()));
        Ok(wrong.map(|position| {
            let mut index = vec![0; self.shape.len()];
            let axes = index.iter_mut().zip(&self.shape).rev();
            axes.fold(position, |rest, (slot, extent)| {
                *slot = rest % extent;
                rest / extent
            });
            format!("at {index:?} is {}, not {}", numbers[position], self.exact[position])
        }))
    }

    fn admits(&self, position: usize, found: Number, dtype: DType) -> bool {
        let exact = self.exact[position];
        let candidates = || self.variants.iter().map(|variant| variant[position]).chain([exact]);
        let is_same =
            |other: Number| other.cast(dtype) == found || other.float().is_nan() && found.float().is_nan();
        if candidates().any(is_same) {
            return true;
        }
        let (exact, found) = (exact.float(), found.float());
        let distances = candidates().map(|other| (other.float() - exact).abs());
        let spread = distances.filter(|distance| distance.is_finite()).fold(0.0, f64::max);
        if !dtype.is_float() {
            return spread > 0.0 && (found - exact).abs() <= spread;
        }
        // A hand-written kernel may take other steps than the formula, so a few ULP are always allowed.
        let allowed =
            MARGIN * spread + self.slack + 4.0 * ulp(dtype.compute(), exact) + ulp(dtype, exact) / 2.0;
        let [low, high] = [exact - allowed, exact + allowed];
        let overflows_to =
            |bound: f64| found.is_infinite() && Number::Float(bound).cast(dtype).float() == found;
        exact.is_finite() && ((low..=high).contains(&found) || overflows_to(low) || overflows_to(high))
    }
}
