//! The calls that one dtype is put through.

use super::expected::Expected;
use super::report::{Failure, Oracle, Tally};
use super::sample::{Layout, Sample};
use super::{Call, Check};
use crate::cpu::{with_level, with_threads};
use crate::op::{Backend, Kind, TypeSpec};
use crate::simd::SimdLevel;
use crate::ssa::Program;
use crate::{DType, Error, Result, Tensor};

/// This many elements are shared among threads.
const LARGE: usize = 66_006;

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

    /// Whether the kernel was written by hand. If not, threads and strides are the driver's business.
    pub fn is_hand_written(&self) -> bool {
        !self.check.op.is_generated(Backend::Cpu, self.dtype)
    }

    /// Checks each call of this size.
    pub fn at_size(&self, size: usize) -> Result<Tally, Failure> {
        let mut calls = self.calls(size, false)?;
        if self.is_hand_written() && size == 3 {
            let repeat = |input: &Tensor| match input.dtype().is_float() && input.rank() > 0 {
                true => input.slice(0, ..1)?.expand(input.shape()),
                false => Ok(input.clone()),
            };
            calls.extend(calls.last().and_then(|call| call.map(repeat).ok()));
        }
        calls.extend(self.calls(size, true)?);
        calls.iter().try_fold(Tally::default(), |tally, call| Ok(tally + self.check_call(call, 1)?))
    }

    pub fn with_threads(&self) -> Result<Tally, Failure> {
        // The last of the default calls have three rows, and a reduction has one for each choice of axes.
        let calls = self.calls(if self.check.inputs.is_some() { LARGE } else { LARGE / 3 }, false)?;
        let mut last =
            calls.iter().rev().take(if self.check.op.signature().kind == Kind::Reduce { 3 } else { 1 });
        last.try_fold(Tally::default(), |tally, call| Ok(tally + self.check_call(call, 3)?))
    }

    pub fn refused_everything(&self) -> Failure {
        let (op, calls) = (self.check.op, self.calls(4, false).unwrap_or_default());
        let error = calls.last().and_then(|call| call.run(op, None).ok()?.err());
        // Two kernels that tie refuse every input too.
        if let Some(tie) = error.as_ref().filter(|error| error.kind() == crate::ErrorKind::Registry) {
            return Failure::wrong(tie.to_string());
        }
        let example = error.map(|error| format!(", as in \"{error}\"")).unwrap_or_default();
        Failure::inconclusive(format!(
            "{} gave no element in any call in {}{example}; make valid ones with `Check::inputs` and `Check::attributes`",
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
            let inputs = inputs.map_err(|error| {
                Failure::wrong(format!("cannot make inputs for {}: {error}", signature.name))
            })?;
            let rank = inputs.first().filter(|_| signature.kind == Kind::Reduce).map_or(0, Tensor::rank);
            let single = (0..rank).filter(|_| rank > 1).map(|axis| vec![axis]);
            for axes in single.chain([(0..rank).collect()]) {
                calls.push(Call { inputs: inputs.clone(), axes, attributes: &self.check.attributes });
            }
        }
        Ok(calls)
    }

    /// Makes a call in every setting and layout.
    fn check_call(&self, call: &Call<'_>, threads: usize) -> Result<Tally, Failure> {
        let op = self.check.op;
        let fail = |call: &Call<'_>, how: &str, problem: String| {
            Failure::wrong(format!(
                "{} is wrong in {}{how}: {problem}{}",
                op.name(),
                self.dtype,
                call.describe(op)
            ))
        };
        let broken = |error: Error| fail(call, "", format!("the check cannot go on: {error}"));
        // Only these kinds are sure to take the inputs that are made for them.
        let is_valid =
            self.check.inputs.is_none() && matches!(op.signature().kind, Kind::Elementwise | Kind::Reduce);
        let first = match call.run(op, None).map_err(|panic| fail(call, "", panic))? {
            Ok(results) => results,
            Err(error) if is_valid => return Err(fail(call, "", format!("it fails: {error}"))),
            Err(_) => return Ok(Tally { refused: 1, ..Tally::default() }),
        };
        let expected = self.expected(call, &first).map_err(broken)?;

        let views = [Layout::Transposed, Layout::Stepped]
            .into_iter()
            .chain(self.is_hand_written().then_some(Layout::Cropped));
        let views = views.map(|layout| call.map(|input| layout.of(input)));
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
        Ok(Tally { compared: count, refused: 0, has_elements: first.iter().any(|result| !result.is_empty()) })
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
        let poisoned = |like: &Tensor| match like.dtype() {
            DType::Bool => Tensor::full(setting.poison.is_nan(), like.shape()),
            dtype => Tensor::full(setting.poison, like.shape())?.cast(dtype),
        };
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
        for (index, expected) in expected.iter().enumerate() {
            let (index, found) = (index % results.len(), &results[index % results.len()]);
            if let Some(mismatch) = expected.mismatch(found)? {
                return Ok(Some(format!("result {index} {mismatch}")));
            }
        }
        Ok(None)
    }

    /// One for each result, and then another for each if there is both a reference and a formula.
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
            (None, None) if self.dtype.is_float() && op.has_kernel(Backend::Cpu, DType::F64) => {
                let mut is_generic = call.params(op).map(|param| param.dtype == TypeSpec::Generic);
                let wide = call.map(|input| {
                    input.cast(if is_generic.next() == Some(true) { DType::F64 } else { input.dtype() })
                })?;
                wide.run(op, None).ok().and_then(Result::ok).unwrap_or_else(|| found.to_vec())
            }
            (None, None) => found.to_vec(),
        };
        let computed_in = |index: usize| found.get(index).map_or(DType::F64, |found| found.dtype().compute());
        if values.len() != found.len() {
            let message = format!("the op has {} result(s), and the reference {}", found.len(), values.len());
            return Err(Error::shape(message));
        }
        let of_tensor = |(index, value)| Expected::of_tensor(value, computed_in(index), self.check.ulps);
        let mut expected = values.iter().enumerate().map(of_tensor).collect::<Result<Vec<_>>>()?;
        if let Some(program) = &self.program {
            expected.extend(Expected::of_formula(program, call, found)?);
        }
        Ok(expected)
    }
}
