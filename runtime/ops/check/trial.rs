//! The calls that one dtype is put through.

use super::expected::Expected;
use super::report::{Failure, Oracle};
use super::sample::{Sample, as_view};
use super::{Call, Check};
use crate::cpu::{with_level, with_threads};
use crate::op::{Backend, Kind, TypeSpec};
use crate::simd::SimdLevel;
use crate::ssa::Program;
use crate::{DType, Error, Result, Tensor};

/// With three rows of this, or one in the author's own inputs, the work is shared among threads.
const LARGE: usize = 33_002;

/// What outputs hold before a call. One of them shows in any element that is not written.
const POISONS: [f64; 2] = [f64::NAN, 77.0];

pub(super) struct Trial<'c, 'a> {
    check: &'c Check<'a>,
    dtype: DType,
    program: Option<Program>,
}

/// One way to make a call.
#[derive(Clone, Copy)]
struct Setting {
    level: SimdLevel,
    threads: usize,
    poison: f64,
}

impl<'c, 'a> Trial<'c, 'a> {
    pub fn new(check: &'c Check<'a>, dtype: DType) -> Self {
        // One float's formula can stand for that of another, which `#[kernel]` has added.
        let stand_ins = [dtype.compute(), DType::F32, DType::F64].into_iter().filter(|_| dtype.is_float());
        let program = [dtype].into_iter().chain(stand_ins).find_map(|dtype| check.op.trace(dtype));
        Self { check, dtype, program }
    }

    pub fn oracle(&self) -> Oracle {
        match (&self.check.reference, &self.program) {
            (Some(_), _) => Oracle::Reference,
            (None, Some(_)) => Oracle::Formula,
            (None, None) => Oracle::Itself,
        }
    }

    /// Checks each call of this size, and counts them.
    pub fn at_size(&self, size: usize) -> Result<usize, Failure> {
        let mut calls = self.calls(size, false)?;
        calls.extend(self.calls(size, true)?);
        calls.iter().map(|call| self.check_call(call, 1)).sum()
    }

    pub fn with_threads(&self) -> Result<usize, Failure> {
        self.calls(LARGE, false)?.last().map_or(Ok(0), |call| self.check_call(call, 3))
    }

    pub fn refused_everything(&self) -> Failure {
        let (op, calls) = (self.check.op, self.calls(4, false).unwrap_or_default());
        let error = calls.last().and_then(|call| call.run(op, None).ok()?.err());
        let example = error.map(|error| format!(", as in \"{error}\"")).unwrap_or_default();
        Failure(format!(
            "{} refused every call in {}{example}; make valid ones with `Check::inputs` and `Check::attributes`",
            op.name(),
            self.dtype
        ))
    }

    fn calls(&self, size: usize, has_specials: bool) -> Result<Vec<Call<'c>>, Failure> {
        let (signature, mut sample) =
            (self.check.op.signature(), Sample::new(self.dtype, size, has_specials));
        let sets = match &self.check.inputs {
            Some(make) => vec![make(&mut sample)],
            None => {
                let (row, rows) = (&[size][..], &[3, size][..]);
                let scalars = (size == 1).then_some((&[][..], &[][..]));
                let shapes = scalars.into_iter().chain([(row, row), (rows, row)]);
                // A general op may not broadcast.
                let shapes = shapes.chain((signature.kind == Kind::General).then_some((rows, rows)));
                shapes.map(|(first, others)| sample.for_signature(signature, first, others)).collect()
            }
        };
        let mut calls = Vec::new();
        for inputs in sets {
            let inputs = inputs
                .map_err(|error| Failure(format!("cannot make inputs for {}: {error}", signature.name)))?;
            let rank = inputs.first().filter(|_| signature.kind == Kind::Reduce).map_or(0, Tensor::rank);
            let single = (0..rank).filter(|_| rank > 1).map(|axis| vec![axis]);
            for axes in single.chain([(0..rank).collect()]) {
                calls.push(Call { inputs: inputs.clone(), axes, attributes: &self.check.attributes });
            }
        }
        Ok(calls)
    }

    /// Makes a call in every setting and layout. One that the op refuses counts for nothing.
    fn check_call(&self, call: &Call<'_>, threads: usize) -> Result<usize, Failure> {
        let op = self.check.op;
        let fail = |call: &Call<'_>, how: &str, problem: String| {
            Failure(format!("{} is wrong in {}{how}: {problem}{}", op.name(), self.dtype, call.describe(op)))
        };
        let broken = |error: Error| fail(call, "", format!("the check cannot go on: {error}"));
        let Ok(first) = call.run(op, None).map_err(|panic| fail(call, "", panic))? else { return Ok(0) };
        let expected = self.expected(call, &first).map_err(broken)?;

        let views = [false, true].map(|backwards| call.map(|input| as_view(input, backwards)));
        let layouts =
            [Ok(call.clone())].into_iter().chain(views).collect::<Result<Vec<_>>>().map_err(broken)?;
        let mut count = 0;
        for (layout, call) in layouts.iter().enumerate() {
            for level in SimdLevel::available() {
                for poison in POISONS.into_iter().take(if layout == 0 { 2 } else { 1 }) {
                    let problem = self.problem(call, Setting { level, threads, poison }, &first, &expected);
                    if let Some(problem) = problem.map_err(broken)? {
                        let how = format!(
                            " at {level}, on {threads} thread(s), over outputs of {poison}, against {}",
                            self.oracle()
                        );
                        return Err(fail(call, &how, problem));
                    }
                    count += 1;
                }
            }
        }
        Ok(count)
    }

    /// `like` is a result of the same call, which gives the outputs' shapes.
    fn problem(
        &self,
        call: &Call<'_>,
        setting: Setting,
        like: &[Tensor],
        expected: &[Expected<'_>],
    ) -> Result<Option<String>> {
        let op = self.check.op;
        let poisoned = |like: &Tensor| Tensor::full(setting.poison, like.shape())?.cast(like.dtype());
        let buffers = like[like.len() - op.signature().results().len()..]
            .iter()
            .map(poisoned)
            .collect::<Result<_>>()?;
        let outcome =
            with_level(setting.level, || with_threads(setting.threads, || Ok(call.run(op, Some(buffers)))))?;
        let results = match outcome {
            Ok(Ok(results)) => results,
            Ok(Err(error)) => {
                return Ok(Some(format!("it took these elements before, but now fails: {error}")));
            }
            Err(panic) => return Ok(Some(panic)),
        };
        if results.len() != expected.len() {
            return Ok(Some(format!(
                "it has {} result(s), and the reference {}",
                results.len(),
                expected.len()
            )));
        }
        for (index, (found, expected)) in results.iter().zip(expected).enumerate() {
            if let Some(mismatch) = expected.mismatch(found)? {
                return Ok(Some(format!("result {index} {mismatch}")));
            }
        }
        Ok(None)
    }

    fn expected<'s>(&'s self, call: &Call<'s>, found: &[Tensor]) -> Result<Vec<Expected<'s>>> {
        let op = self.check.op;
        let values = match (&self.check.reference, &self.program) {
            (Some(reference), _) => {
                let widen = |input: &Tensor| {
                    input.cast(if input.dtype().is_float() { DType::F64 } else { input.dtype() })
                };
                reference(&call.map(|input| widen(input)?.contiguous())?)?
            }
            (None, Some(program)) => return Expected::of_formula(program, call, found),
            (None, None) if self.dtype.is_float() && op.kernel_source(Backend::Cpu, DType::F64).is_some() => {
                let mut is_generic = call.params(op).map(|param| param.dtype == TypeSpec::Generic);
                let wide = call.map(|input| {
                    input.cast(if is_generic.next() == Some(true) { DType::F64 } else { input.dtype() })
                })?;
                wide.run(op, None).ok().and_then(Result::ok).unwrap_or_else(|| found.to_vec())
            }
            (None, None) => found.to_vec(),
        };
        let computed_in = |index: usize| found.get(index).map_or(DType::F64, |found| found.dtype().compute());
        values
            .iter()
            .enumerate()
            .map(|(index, value)| Expected::of_tensor(value, computed_in(index), self.check.ulps))
            .collect()
    }
}
