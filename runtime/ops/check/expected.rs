//! What a result should be, and how far from that it may be.

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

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

/// The elements of each output, as each of several right computations might give them.
type Variants = Vec<Vec<Vec<Number>>>;
type Vary<'a> = Box<dyn FnOnce() -> Variants + 'a>;

/// One result.
pub(super) struct Expected<'a> {
    shape: Vec<usize>,
    exact: Vec<Number>,
    /// With this output's index in them. They are computed only if an element is not plainly right.
    variants: Option<(Rc<LazyCell<Variants, Vary<'a>>>, usize)>,
    /// An error that every element is allowed.
    slack: f64,
    /// The last result that passed, which the next one often equals.
    accepted: RefCell<Option<Tensor>>,
}

impl<'a> Expected<'a> {
    /// From a body's formula. How far an element may be off follows from the formula's conditioning
    /// there, so cancellation raises no alarm, and a benign formula is held tightly.
    pub fn of_formula(program: &'a Program, call: &Call<'a>, found: &[Tensor]) -> Result<Vec<Self>> {
        let evaluation = Evaluation::new(program, call)?;
        let exact = evaluation.run(&mut Rounding::None);
        let vary: Vary<'a> = Box::new(move || {
            let jittered = (0..JITTERED).map(|seed| Rounding::Jittered(Random(seed)));
            jittered
                .chain([Rounding::Nearest, Rounding::Biased])
                .map(|mut rounding| evaluation.run(&mut rounding))
                .collect()
        });
        let variants = Rc::new(LazyCell::new(vary));
        let outputs = exact.into_iter().zip(found).enumerate().map(|(output, (exact, found))| Self {
            shape: found.shape().to_vec(),
            exact,
            variants: Some((Rc::clone(&variants), output)),
            slack: 0.0,
            accepted: RefCell::default(),
        });
        Ok(outputs.collect())
    }

    /// From values, for a result that is computed in `dtype`.
    pub fn of_tensor(tensor: &Tensor, dtype: DType, ulps: f64) -> Result<Self> {
        let exact = Number::all_of(tensor)?;
        let sizes = exact.iter().map(|number| number.float().abs()).filter(|size| size.is_finite());
        // The inputs are of about this size, so a smaller result may have come from cancellation.
        let slack = ulps * ulp(dtype, sizes.fold(1.0, f64::max));
        Ok(Self {
            shape: tensor.shape().to_vec(),
            exact,
            variants: None,
            slack,
            accepted: RefCell::default(),
        })
    }

    /// Says where `found` is wrong, if it is.
    pub fn mismatch(&self, found: &Tensor) -> Result<Option<String>> {
        if found.shape() != self.shape || found.len() != self.exact.len() {
            return Ok(Some(format!("has shape {:?}, not {:?}", found.shape(), self.shape)));
        }
        if self.accepted.borrow().as_ref().is_some_and(|last| {
            last.view().map(|view| view.as_bytes()) == found.view().map(|view| view.as_bytes())
        }) {
            return Ok(None);
        }
        let (numbers, dtype) = (Number::all_of(found)?, found.dtype());
        let is_right = |position: usize| {
            let (found, exact) = (numbers[position], self.exact[position]);
            let variants = |(variants, output): &(Rc<LazyCell<Variants, _>>, usize)| -> Vec<_> {
                variants.iter().map(|variant| variant[*output][position]).collect()
            };
            self.admits(found, dtype, exact, &[])
                || self
                    .variants
                    .as_ref()
                    .is_some_and(|lazy| self.admits(found, dtype, exact, &variants(lazy)))
        };
        let wrong = (0..numbers.len()).find(|&position| !is_right(position));
        if wrong.is_none() {
            self.accepted.replace(Some(found.contiguous()?));
        }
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

    fn admits(&self, found: Number, dtype: DType, exact: Number, variants: &[Number]) -> bool {
        let candidates = || variants.iter().copied().chain([exact]);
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
