//! Hand-written kernels. Each argument is checked against the parameter that the source declares.

use opsmith_core::gpu::{Arg, CudaKernel, Gpu, GpuCall, GpuInput, GpuView, Grid, Parameter};
use opsmith_core::op::{Attribute, Form, OpDef, TypeSpec};
use opsmith_core::shape::element_count;
use opsmith_core::view::AnyView;
use opsmith_core::{DType, Error, ErrorKind, Result, Scalar};
use smallvec::SmallVec;

use super::arguments::{Arguments, MAX_RANK, refusal};
use super::{Queue, copy, matmul};
use crate::source::{self, Module, THREADS};

/// The items that `Ints` and `Floats` hold.
const MAX_LIST: usize = 16;

/// The bytes of a table that one launch carries.
const PIECE: usize = 3968;

#[derive(Debug)]
pub(super) struct Handwritten {
    op: &'static OpDef,
    kernel: &'static CudaKernel,
    dtype: DType,
    pub module: Module,
    /// For each entry, the type and the name of each parameter.
    parameters: Vec<Vec<(Parameter, String)>>,
    /// Whether the source names `fold_threads`, which gives wrong results in blocks of some shapes.
    folds: bool,
}

impl Handwritten {
    pub fn new(op: &'static OpDef, kernel: &'static CudaKernel, dtype: DType) -> Result<Self> {
        let module = Module::handwritten(op, kernel, dtype)?;
        let parameters = module.functions().map(|mut entry| {
            std::iter::from_fn(|| entry.parameter()).map(|(kind, name)| (kind, name.to_owned())).collect()
        });
        Ok(Self {
            op,
            kernel,
            dtype,
            parameters: parameters.collect(),
            folds: kernel.source.contains("fold_threads"),
            module,
        })
    }

    pub fn run(&self, queue: &mut dyn Queue, call: &GpuCall<'_>) -> Result<()> {
        let mut gpu = Session { queue, own: self };
        if let Some(launch) = self.kernel.launch {
            return launch(&mut gpu, call);
        }
        let mut arguments: SmallVec<[Arg<'_>; 8]> =
            call.inputs.iter().map(|input| view(input).into()).collect();
        arguments.extend(call.attributes.iter().map(|&attribute| Arg::Given(attribute)));
        arguments.extend(call.outputs.iter().map(Arg::from));
        let mut inputs = call.inputs.iter().zip(self.op.signature().inputs);
        let updated =
            inputs.find(|(_, param)| param.form == Form::InPlace).and_then(|(input, _)| view(input));
        let grid = Grid::each(call.outputs.first().or(updated).map_or(1, GpuView::len));
        gpu.launch(self.module.entries().first().map_or("", String::as_str), grid, &arguments)
    }

    /// Adds an argument, or says what is wrong with it.
    fn pack(
        &self,
        arguments: &mut Arguments,
        parameter: Parameter,
        argument: &Arg<'_>,
    ) -> Result<(), String> {
        match (parameter, *argument) {
            (Parameter::View(dtype) | Parameter::Output(dtype), Arg::View(view)) => {
                let wanted = dtype.given(self.dtype);
                match view {
                    Some(view) if wanted.is_some_and(|wanted| wanted != view.dtype()) => {
                        return Err(format!(
                            "got a tensor of {}; convert it, or declare that dtype",
                            view.dtype()
                        ));
                    }
                    Some(view) if view.rank() > MAX_RANK => {
                        return Err(format!(
                            "got {} axes, and holds {MAX_RANK}; merge some with `reshape`, or run the op on the CPU",
                            view.rank()
                        ));
                    }
                    Some(view) if view.number_bytes().is_some() => {
                        return Err("got a number that is in no memory; copy it to scratch first".to_owned());
                    }
                    _ => elements(arguments, view),
                }
            }
            (Parameter::Number(dtype), Arg::Given(Attribute::Scalar(value))) => {
                let dtype = if let TypeSpec::Fixed(dtype) = dtype { dtype } else { self.dtype };
                if matches!(value, Scalar::Int(_) | Scalar::Uint(_))
                    && !dtype.is_float()
                    && !value.fits(dtype)
                {
                    return Err(format!("got {value}, which it cannot hold; declare a wider type"));
                }
                arguments.number(value, dtype);
            }
            (Parameter::DType, Arg::Given(Attribute::DType(dtype))) => {
                arguments.start(4).bytes(&(dtype as i32).to_ne_bytes());
            }
            (Parameter::Ints, Arg::Given(Attribute::Ints(items))) => {
                list(arguments, items, |item| item as u64)?
            }
            (Parameter::Floats, Arg::Given(Attribute::Floats(items))) => {
                list(arguments, items, f64::to_bits)?
            }
            (Parameter::Fault, Arg::Fault(address)) => _ = arguments.pointer(address),
            (Parameter::Unknown, _) => {
                return Err(
                    "is of a type that no argument has; declare a view, a number, a list or a `Fault`"
                        .to_owned(),
                );
            }
            (_, other) => {
                let got = match other {
                    Arg::View(_) => "a tensor".to_owned(),
                    Arg::Given(value) => value.to_string(),
                    Arg::Fault(_) => "a fault".to_owned(),
                };
                return Err(format!("got {got}; pass the arguments in the order of the parameters"));
            }
        }
        Ok(())
    }
}

fn view<'a>(input: &'a GpuInput<'_>) -> Option<&'a GpuView> {
    if let GpuInput::One(view) = input { Some(view) } else { None }
}

/// An `Elements`.
fn elements(arguments: &mut Arguments, given: Option<&GpuView>) {
    let absent = GpuView::contiguous(0, DType::Bool, &[0]);
    let view = given.unwrap_or(&absent);
    arguments.pointer(view.address()).word(view.len() as u64);
    arguments.bytes(&(view.rank() as i32).to_ne_bytes()).bytes(&(view.dtype() as i32).to_ne_bytes());
    arguments.bytes(&[given.is_some().into(), view.is_contiguous().into()]).align(8);
    // The axes past the last have one position, so that a kernel can serve lower ranks too.
    (0..MAX_RANK).for_each(|axis| _ = arguments.extent(view.shape().get(axis).copied().unwrap_or(1)));
    (0..MAX_RANK)
        .for_each(|axis| _ = arguments.word(view.strides().get(axis).map_or(0, |&stride| stride as u64)));
}

fn list<E: Copy>(arguments: &mut Arguments, items: &[E], bits: fn(E) -> u64) -> Result<(), String> {
    let unused = MAX_LIST.checked_sub(items.len());
    let unused = unused.ok_or_else(|| {
        format!("got {} items, and holds {MAX_LIST}; pass a longer list through `upload`", items.len())
    })?;
    arguments.pointer(items.len() as u64);
    items.iter().for_each(|&item| _ = arguments.word(bits(item)));
    arguments.zeros(unused * size_of::<u64>());
    Ok(())
}

pub(super) fn scratch(queue: &mut dyn Queue, dtype: DType, shape: &[usize]) -> Result<GpuView> {
    let bytes = element_count(shape)? * dtype.size();
    Ok(GpuView::contiguous(if bytes == 0 { 0 } else { queue.scratch(bytes)? }, dtype, shape))
}

/// The GPU, as one call of one op sees it.
struct Session<'a> {
    queue: &'a mut dyn Queue,
    own: &'a Handwritten,
}

impl Gpu for Session<'_> {
    fn launch(&mut self, entry: &str, grid: Grid, given: &[Arg<'_>]) -> Result<()> {
        let Handwritten { module, kernel, parameters, folds, .. } = self.own;
        let Some(index) = module.entries().iter().position(|name| name == entry) else {
            let (location, known) = (kernel.location, module.entries());
            let message =
                format!("the CUDA C of {location} has no `__global__` function `{entry}`, only {known:?}");
            return Err(Error::new(ErrorKind::Registry, message));
        };
        let (parameters, mut arguments) = (&parameters[index], Arguments::default());
        if parameters.len() != given.len() {
            let names: Vec<_> = parameters.iter().map(|(_, name)| &name[..]).collect();
            let (names, count) = (names.join(", "), given.len());
            return Err(refusal(format!(
                "`{entry}` takes ({names}), but got {count} arguments; pass one for each"
            )));
        }
        let [along, rows, layers] = grid.threads;
        if *folds && !(along.is_power_of_two() && along.wrapping_mul(rows).is_multiple_of(32) && layers == 1)
        {
            return Err(refusal(format!(
                "`{entry}` has blocks of {:?} threads, but a source with `fold_threads` needs whole warps, \
                 a power of two along x and 1 along z; use `Grid::rows`",
                grid.threads
            )));
        }
        for ((parameter, name), argument) in parameters.iter().zip(given) {
            self.own.pack(&mut arguments, *parameter, argument).map_err(|problem| {
                let declared = parameter.spelling().concat();
                refusal(format!("`{declared} {name}` of the CUDA function `{entry}` {problem}"))
            })?;
        }
        arguments.launch(self.queue, module, index, grid)
    }

    fn copy(&mut self, from: &GpuView, to: &GpuView) -> Result<()> {
        copy(self.queue, from, to)
    }

    fn matmul(&mut self, a: &GpuView, b: &GpuView, c: &GpuView, accumulate: bool) -> Result<()> {
        matmul::run(self.queue, a, b, c, accumulate)
    }

    fn scratch(&mut self, dtype: DType, shape: &[usize]) -> Result<GpuView> {
        scratch(self.queue, dtype, shape)
    }

    fn upload(&mut self, table: AnyView<'_>) -> Result<GpuView> {
        let Some(bytes) = table.as_bytes() else { return self.upload(table.to_tensor()?.view()?) };
        let copy = self.scratch(table.dtype(), table.shape())?;
        for (piece, address) in bytes.chunks(PIECE).zip((copy.address()..).step_by(PIECE)) {
            let mut arguments = Arguments::default();
            arguments
                .pointer(address)
                .pointer(piece.len() as u64)
                .start(1)
                .bytes(piece)
                .zeros(PIECE - piece.len());
            let grid = Grid::blocks(piece.len().div_ceil(THREADS), THREADS as u32);
            arguments.launch(self.queue, source::upload(), 0, grid)?;
        }
        Ok(copy)
    }

    fn fault(&mut self, describe: fn([i64; 3]) -> Error) -> Result<Arg<'static>> {
        self.queue.fault(describe).map(Arg::Fault)
    }
}
