//! The calls that one dtype is put through.

use super::expected::Expected;
use super::report::{Failure, Oracle, Tally};
use super::sample::{Layout, Sample};
use super::{Call, Check};
use crate::cpu::{with_level, with_threads};
use crate::op::{Backend, Kind, TypeSpec};
use crate::placement::Scope;
use crate::simd::SimdLevel;
use crate::ssa::Program;
use crate::{Context, DType, Device, Error, IntoDeviceSpec, Result, Tensor};

/// This many elements are shared among threads.
const LARGE: usize = 66_006;

/// What outputs hold before a call. One of them shows in any element that is not written.
const POISONS: [f64; 2] = [f64::NAN, 77.0];

pub(super) struct Trial<'c, 'a> {
    check: &'c Check<'a>,
    dtype: DType,
    program: Option<Program>,
    /// `None` on the host.
    site: Option<&'c Site>,
}

/// A device, and a scope in which nothing keeps an op from it.
pub(super) struct Site {
    pub device: Device,
    scope: Scope,
}

impl Site {
    pub fn new(wanted: impl IntoDeviceSpec) -> Result<Self> {
        let device = Context::current().device(wanted)?;
        let simulated = if device.is_simulated() { device.id() as usize + 1 } else { 0 };
        let context = Context::builder().simulated_gpus(simulated).pin_small_ops(false).build()?;
        Ok(Self { device, scope: Scope::default().in_context(&context).on_device(device)? })
    }
}

/// One way to make a call.
#[derive(Clone, Copy)]
struct Setting {
    level: SimdLevel,
    threads: usize,
    poison: f64,
}

impl<'c, 'a> Trial<'c, 'a> {
    pub fn new(check: &'c Check<'a>, dtype: DType, site: Option<&'c Site>) -> Self {
        // One float's formula can stand for that of another, which `#[kernel]` has added.
        let stand_ins = [dtype.compute(), DType::F32, DType::F64].into_iter().filter(|_| dtype.is_float());
        let program = [dtype].into_iter().chain(stand_ins).find_map(|dtype| check.op.trace(dtype));
        Self { check, dtype, program, site }
    }

    fn device(&self) -> Device {
        self.site.map_or(Device::HOST, |site| site.device)
    }

    fn at_site<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        match self.site {
            Some(site) => site.scope.enter(work),
            None => work(),
        }
    }

    /// Whether a GPU's kernel has one on the CPU beside it.
    fn has_cpu_twin(&self) -> bool {
        self.site.is_some() && self.check.op.has_kernel(Backend::Cpu, self.dtype)
    }

    /// The call with each input on the device that the op wants it on, in `layout`.
    fn brought<'s>(&self, call: &Call<'s>, layout: Option<Layout>) -> Result<Call<'s>> {
        let (signature, mut params) = (self.check.op.signature(), call.params(self.check.op));
        let bring = |input: &Tensor| {
            let position =
                params.next().and_then(|param| signature.inputs.iter().position(|own| own == param));
            let input =
                input.to_device(signature.traits.input_device(position.unwrap_or(0), self.device()))?;
            layout.map_or(Ok(input.clone()), |layout| layout.of(&input))
        };
        self.at_site(|| call.map(bring))
    }

    /// [`Call::run`] at the site, with the results on the host.
    fn run(&self, call: &Call<'_>, buffers: Option<Vec<Tensor>>) -> Result<Result<Vec<Tensor>>, String> {
        let results =
            self.at_site(|| Ok(call.run(self.check.op, buffers))).map_err(|error| error.to_string())??;
        Ok(results.and_then(|results| results.iter().map(|result| result.to_device(Device::HOST)).collect()))
    }

    pub fn oracle(&self) -> Oracle {
        match (&self.check.reference, &self.program) {
            (Some(_), _) => Oracle::Reference,
            (None, Some(_)) => Oracle::Formula,
            (None, None) if self.has_cpu_twin() => Oracle::Cpu,
            (None, None) => Oracle::Itself,
        }
    }

    /// Whether the kernel was written by hand. If not, threads and strides are the driver's business.
    pub fn is_hand_written(&self) -> bool {
        !self.check.op.is_generated(self.device().backend(), self.dtype)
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
        let error = calls.last().and_then(|call| self.run(call, None).ok()?.err());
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
        let on_site = format!(" on {:#}", self.device());
        let first = if self.has_cpu_twin() { call.run(op, None) } else { self.run(call, None) };
        let first = match first.map_err(|panic| fail(call, "", panic))? {
            Ok(results) => results,
            Err(error) if is_valid => return Err(fail(call, "", format!("it fails: {error}"))),
            Err(error) if self.has_cpu_twin() && !matches!(self.run(call, None), Ok(Err(_))) => {
                return Err(fail(call, &on_site, format!("it does not refuse what the CPU does: {error}")));
            }
            Err(_) => return Ok(Tally { refused: 1, ..Tally::default() }),
        };
        let expected = self.expected(call, &first).map_err(broken)?;

        // On a GPU, generated kernels follow strides themselves, and their wide accesses need alignment.
        let views = [Layout::Transposed, Layout::Stepped]
            .into_iter()
            .chain((self.is_hand_written() || self.site.is_some()).then_some(Layout::Cropped))
            .chain(self.site.map(|_| Layout::Shifted));
        let layouts = [None].into_iter().chain(views.map(Some)).map(|layout| self.brought(call, layout));
        let layouts = layouts.collect::<Result<Vec<_>>>().map_err(broken)?;
        let levels = if self.site.is_some() { 1 } else { usize::MAX };
        let mut count = 0;
        for (layout, call) in layouts.iter().enumerate() {
            for level in SimdLevel::available().take(levels) {
                for poison in POISONS.into_iter().take(if layout == 0 { 2 } else { 1 }) {
                    let problem = self.problem(call, Setting { level, threads, poison }, &first, &expected);
                    if let Some(problem) = problem.map_err(broken)? {
                        let place = self.site.map_or_else(
                            || format!(" at {level}, on {threads} thread(s)"),
                            |_| on_site.clone(),
                        );
                        let how = format!("{place}, over outputs of {poison}, against {}", self.oracle());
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
        let outputs = like[like.len() - op.signature().results().len()..].iter().enumerate();
        let buffer = |(index, like)| {
            let buffer = poisoned(like)?;
            self.at_site(|| buffer.to_device(op.signature().traits.output_device(index, self.device())))
        };
        let buffers = outputs.map(buffer).collect::<Result<_>>()?;
        let outcome = with_level(setting.level, || {
            with_threads(setting.threads, || Ok(self.run(call, Some(buffers))))
        })?;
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
