//! A region's sessions.

use std::sync::OnceLock;

use opsmith_core::cpu::Cpu;
use opsmith_core::fallback::{self, ForeignOp, Input, Region};
use opsmith_core::{Error, ErrorKind, Result, Tensor};

use super::engine::Engine;
use super::model::{DEFAULT_OPSET, Model, opsets};
use super::session::{Purpose, Session};

/// More opsets than will be published while this version is in use.
const MOST_LATER_OPSETS: i64 = 32;

/// A session either has threads or has none, so there is one for each kind of caller that comes.
pub(super) struct Program {
    engine: &'static Engine,
    region: Region,
    inputs: Vec<Input>,
    /// The serial one, and the parallel one.
    sessions: [OnceLock<Session>; 2],
}

impl Program {
    pub fn new(engine: &'static Engine, region: &Region, inputs: &[Input]) -> Result<Self> {
        let program =
            Self { engine, region: region.clone(), inputs: inputs.to_vec(), sessions: Default::default() };
        program.session()?;
        Ok(program)
    }

    #[inline]
    fn session(&self) -> Result<&Session> {
        let is_parallel = Cpu::current()?.threads() > 1;
        let slot = &self.sessions[usize::from(is_parallel)];
        if let Some(session) = slot.get() {
            return Ok(session);
        }
        let open = |purpose| open(self.engine, &self.region, &self.inputs, purpose);
        // An environment that the program has made may have no pool.
        let parallel = is_parallel.then(|| open(Purpose::Parallel).ok()).flatten();
        let session = parallel.map_or_else(|| open(Purpose::Serial), Ok)?;
        Ok(slot.get_or_init(|| session))
    }
}

impl fallback::Program for Program {
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.session()?.run(inputs)
    }
}

fn is_unknown(cause: &Error) -> bool {
    cause.to_string().contains("No Op registered")
}

/// Whether [`open`] takes the op from another opset than the default one. The library looks for the op before its inputs.
pub(super) fn is_newer(engine: &'static Engine, op: &ForeignOp) -> bool {
    let probe = || {
        Session::new(
            engine,
            &Model::new(&Region::of(op.clone(), 0, 1), &[], DEFAULT_OPSET, Purpose::Types)?,
            Purpose::Types,
        )
    };
    opsets(op).is_empty() && probe().is_err_and(|cause| is_unknown(&cause))
}

/// An op that names no version, and that is newer than the default opset, is taken from the first that has it.
pub(super) fn open(
    engine: &'static Engine,
    region: &Region,
    inputs: &[Input],
    purpose: Purpose,
) -> Result<Session> {
    let at = |opset| Session::new(engine, &Model::new(region, inputs, opset, purpose)?, purpose);
    let may_rise =
        region.steps.iter().flat_map(|step| opsets(&step.op)).all(|(domain, _)| !domain.is_empty());
    let opened = at(DEFAULT_OPSET).or_else(|first| {
        let later = (1..=MOST_LATER_OPSETS).take_while(|_| may_rise && is_unknown(&first));
        let decided = later
            .map(|step| at(DEFAULT_OPSET + step))
            .find(|outcome| !outcome.as_ref().is_err_and(is_unknown));
        // Past the library's newest opset, the complaint is about that.
        decided
            .filter(|outcome| !outcome.as_ref().is_err_and(|cause| cause.to_string().contains("opset")))
            .unwrap_or(Err(first))
    });
    // Its codes do not tell these apart.
    opened.map_err(|cause| match (cause.kind(), cause.to_string()) {
        (ErrorKind::Fallback, text) if text.contains("[ShapeInferenceError]") => {
            Error::new(ErrorKind::Shape, text)
        }
        (ErrorKind::Fallback, text) if text.contains("Mismatched attribute type") => {
            Error::new(ErrorKind::Unsupported, format!("{text}; a float is written as 1.0, not as 1"))
        }
        (ErrorKind::Fallback, text) => Error::new(ErrorKind::Unsupported, text),
        _ => cause,
    })
}
