//! What a check says.

use std::fmt;

use crate::op::{Backend, OpDef};
use crate::simd::SimdLevel;
use crate::{DType, Device};

/// What results were held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oracle {
    /// The reference that was given to the check.
    Reference,
    /// The op's own formula, evaluated in `f64`. This tests the kernels, and not the formula.
    Formula,
    /// Only the op's own result on contiguous inputs, in `f64` if it has that.
    Itself,
    /// On a GPU: the op's CPU kernel, in `f64` if it has that.
    Cpu,
}

impl fmt::Display for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reference => "the given reference",
            Self::Formula => "its formula in f64",
            Self::Itself => "itself only, since it has no formula for this dtype and no reference",
            Self::Cpu => "its CPU kernel",
        })
    }
}

/// What a check that passed has covered.
#[derive(Clone, Debug)]
pub struct Report {
    op: &'static str,
    device: Device,
    /// Each dtype, with what it was held against.
    pub covered: Vec<(Backend, DType, Oracle)>,
    /// How many calls were compared.
    pub calls: usize,
    /// How many sets of inputs the op refused.
    pub refused: usize,
}

/// What some calls came to.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub compared: usize,
    pub refused: usize,
    pub has_elements: bool,
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            compared: self.compared + other.compared,
            refused: self.refused + other.refused,
            has_elements: self.has_elements || other.has_elements,
        }
    }
}

impl Report {
    pub(super) fn new(op: &OpDef, device: Device) -> Self {
        Self { op: op.name(), device, covered: Vec::new(), calls: 0, refused: 0 }
    }

    pub(super) fn add(&mut self, dtype: DType, oracle: Oracle, tally: Tally) {
        self.covered.push((self.device.backend(), dtype, oracle));
        self.calls += tally.compared;
        self.refused += tally.refused;
    }

    pub(super) fn unless_empty(self) -> Result<Self, Failure> {
        if self.covered.is_empty() {
            Err(Failure::inconclusive(format!(
                "{} has no {} kernel to check",
                self.op,
                self.device.backend().device_type()
            )))
        } else {
            Ok(self)
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels: Vec<_> = SimdLevel::available().map(SimdLevel::name).collect();
        write!(f, "{} passed {} calls ", self.op, self.calls)?;
        match self.device.backend() {
            Backend::Cpu => write!(f, "at {}", levels.join(", ")),
            _ => write!(f, "on {:#}", self.device),
        }?;
        if self.refused > 0 {
            write!(f, ", and refused {} sets of inputs", self.refused)?;
        }
        for group in self.covered.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2)) {
            let dtypes: Vec<_> = group.iter().map(|(_, dtype, _)| dtype.name()).collect();
            write!(f, "\n  {:?} {}: against {}", group[0].0, dtypes.join(", "), group[0].2)?;
        }
        Ok(())
    }
}

/// How an op went wrong, with the inputs that show it.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    text: String,
    is_inconclusive: bool,
}

impl Failure {
    pub(super) fn wrong(text: String) -> Self {
        Self { text, is_inconclusive: false }
    }

    pub(super) fn inconclusive(text: String) -> Self {
        Self { text, is_inconclusive: true }
    }

    /// Whether the op was not found wrong, but could not be checked, as when it needs inputs of its own.
    pub fn is_inconclusive(&self) -> bool {
        self.is_inconclusive
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

// A test prints a returned error with `Debug`.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}
