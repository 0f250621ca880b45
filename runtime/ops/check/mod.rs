//! Tests an op with one call.
//!
//! ```
//! let report = opsmith::check::Check::new(opsmith::ops::add::def()).run()?;
//! println!("{report}");
//! # Ok::<(), opsmith::check::Failure>(())
//! ```

mod call;
mod expected;
mod formula;
mod number;
mod report;
mod sample;
mod trial;

use std::fmt;

pub use self::call::Call;
use self::report::Tally;
pub use self::report::{Failure, Oracle, Report};
pub use self::sample::Sample;
use self::trial::{Site, Trial};
use crate::op::{Attribute, AttributeSpec, Backend, Kind, OpDef};
use crate::placement::Scope;
use crate::{DType, Device, IntoDeviceSpec, Result, Tensor};

/// Around the length of every vector, and so of every tail.
const SIZES: [usize; 15] = [0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 32, 34, 64, 66, 134];

type Inputs<'a> = Box<dyn Fn(&mut Sample) -> Result<Vec<Tensor>> + 'a>;
type Reference<'a> = Box<dyn Fn(&Call<'_>) -> Result<Vec<Tensor>> + 'a>;

/// A test of one op: each dtype that has a kernel, at each SIMD level or on a GPU, on small and awkward inputs.
pub struct Check<'a> {
    op: &'static OpDef,
    attributes: Vec<Attribute<'a>>,
    inputs: Option<Inputs<'a>>,
    reference: Option<Reference<'a>>,
    ulps: f64,
}

impl<'a> Check<'a> {
    /// A check of `op`, such as `mish::def()`. Its attributes get their defaults, or else small values.
    pub fn new(op: &'static OpDef) -> Self {
        let attributes = op.signature().attributes.iter().map(|spec| some_value(spec, op)).collect();
        Self { op, attributes, inputs: None, reference: None, ulps: 16.0 }
    }

    /// Gives every attribute a value, as in `[1e-5.into(), 3.into()]`.
    pub fn attributes(self, values: impl IntoIterator<Item = Attribute<'a>>) -> Self {
        Self { attributes: values.into_iter().collect(), ..self }
    }

    /// Says how to make valid inputs, for an op that does not take tensors of one shape.
    ///
    /// They come in the order of the signature. Those beyond the required ones fill the optional
    /// inputs, and then the first variadic one.
    pub fn inputs(self, make: impl Fn(&mut Sample) -> Result<Vec<Tensor>> + 'a) -> Self {
        Self { inputs: Some(Box::new(make)), ..self }
    }

    /// Says what the results should be: the inputs that the op updates, and then its outputs.
    pub fn reference(self, compute: impl Fn(&Call<'_>) -> Result<Vec<Tensor>> + 'a) -> Self {
        Self { reference: Some(Box::new(compute)), ..self }
    }

    /// Sets how far a float may be from the reference, in units in the last place of the largest
    /// finite element of its output, or of 1 if that is larger. The default is 16.
    pub fn tolerance(self, ulps: f64) -> Self {
        Self { ulps, ..self }
    }

    /// Runs the check on the host, whatever context or scope the thread is in. The inputs are the
    /// same in every run.
    ///
    /// # Errors
    /// With the smallest input on which the op went wrong, or if the op is not one that can be checked.
    pub fn run(&self) -> Result<Report, Failure> {
        self.run_at(None)
    }

    /// Runs the check on the best device of this thread's context that `device` matches. On a GPU, an op
    /// with no formula and no reference is held against its CPU kernel.
    ///
    /// # Errors
    /// As for [`run`](Self::run), and if there is no such device.
    pub fn run_on(&self, device: impl IntoDeviceSpec) -> Result<Report, Failure> {
        let site = Site::new(device).map_err(|error| Failure::wrong(error.to_string()))?;
        self.run_at(Some(&site).filter(|site| site.device.backend() == Backend::Gpu))
    }

    fn run_at(&self, site: Option<&Site>) -> Result<Report, Failure> {
        let signature = self.op.signature();
        let name = signature.name;
        if let Some(param) =
            signature.inputs.iter().chain(signature.outputs).find(|param| param.is_resource())
        {
            return Err(Failure::inconclusive(format!(
                "{name} cannot be checked: `{}` is a resource, and the checker makes and compares only tensors; \
                 call the op in a test of your own",
                param.name
            )));
        } else if signature.traits.forwards {
            return Err(Failure::inconclusive(format!(
                "{name} only forwards its input, so it has no kernel to check"
            )));
        }
        Scope::default()
            .enter(|| Ok(self.run_dtypes(site)))
            .map_err(|error| Failure::wrong(error.to_string()))?
    }

    fn run_dtypes(&self, site: Option<&Site>) -> Result<Report, Failure> {
        let device = site.map_or(Device::HOST, |site| site.device);
        let mut report = Report::new(self.op, device);
        for (position, dtype) in self.op.dtypes(device.backend()).into_iter().enumerate() {
            let trial = Trial::new(self, dtype, site);
            let mut tally = Tally::default();
            for size in SIZES {
                let shrink =
                    |failure| (0..size).find_map(|size| trial.at_size(size).err()).unwrap_or(failure);
                tally = tally + trial.at_size(size).map_err(shrink)?;
            }
            if !tally.has_elements {
                return Err(trial.refused_everything());
            }
            if position == 0 || trial.is_hand_written() {
                tally = tally + trial.with_threads()?;
            }
            report.add(dtype, trial.oracle(), tally);
        }
        report.unless_empty()
    }
}

fn some_value(spec: &AttributeSpec, op: &OpDef) -> Attribute<'static> {
    let invented = || match spec.type_name {
        "f32" | "f64" => 0.25.into(),
        "bool" => true.into(),
        "DType" => DType::F32.into(),
        "&[i64]" => Attribute::Ints(&[]),
        "&[f64]" => Attribute::Floats(&[]),
        "&str" => "".into(),
        // It may be an axis in a general op. In a formula, 1 would change nothing.
        _ => if op.signature().kind == Kind::General { 1 } else { 2 }.into(),
    };
    spec.default_value.map_or_else(invented, |default| default())
}

impl fmt::Debug for Check<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check")
            .field("op", self.op)
            .field("attributes", &self.attributes)
            .finish_non_exhaustive()
    }
}
