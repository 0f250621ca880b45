//! Runs a model on folders in the layout of ONNX's test data.

mod opaque;

use std::fs;
use std::path::{Path, PathBuf};

use opsmith::fallback::ValueType;
use opsmith::{DType, Error, Result, Tensor};
use opsmith_onnx_format::proto::Type;

use crate::{Model, Port, error, load};

/// How far a float may be from the expected one: `absolute + relative * |expected|`. Integers must be equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// It is never less than two steps of the dtype.
    pub relative: f64,
    /// For results near 0.
    pub absolute: f64,
}

/// That of ONNX's own runner.
impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-3, absolute: 1e-7 }
    }
}

/// One `test_data_set_N` folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataSet {
    /// Where it is.
    pub path: PathBuf,
    /// Each `input_N.pb`, with the name of the model's input that it is for.
    pub inputs: Vec<(String, Tensor)>,
    /// Each `output_N.pb`.
    pub outputs: Vec<Tensor>,
}

/// Reads the data sets in `folder`, in the order of their numbers.
pub fn data_sets(folder: &Path, model: &Model) -> Result<Vec<DataSet>> {
    let unreadable = |cause| error!(File, "cannot read {folder:?}: {cause}");
    let number =
        |path: &Path| path.file_name()?.to_str()?.strip_prefix("test_data_set_")?.parse::<u64>().ok();
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut paths: Vec<_> =
        entries.map_err(unreadable)?.into_iter().filter(|path| number(path).is_some()).collect();
    paths.sort_by_key(|path| number(path));
    if paths.is_empty() {
        return Err(error!(File, "{folder:?} has no `test_data_set_0`; put inputs and outputs there"));
    }
    let required: Vec<_> = model.inputs().iter().filter(|input| !input.has_default).collect();
    let read_set = |path: PathBuf| {
        // A file's own name for its tensor wins, if the model knows it.
        let named = |(position, (name, tensor)): (usize, (String, Tensor))| match required.get(position) {
            Some(input) if model.inputs().iter().all(|known| known.name != name) => {
                (input.name.clone(), tensor)
            }
            _ => (name, tensor),
        };
        let inputs = numbered(&path, "input", &required)?.into_iter().enumerate().map(named).collect();
        Ok(DataSet {
            inputs,
            outputs: numbered(&path, "output", &model.outputs().iter().collect::<Vec<_>>())?
                .into_iter()
                .map(|(_, tensor)| tensor)
                .collect(),
            path,
        })
    };
    paths.into_iter().map(read_set).collect()
}

fn numbered(folder: &Path, kind: &str, ports: &[&Port]) -> Result<Vec<(String, Tensor)>> {
    let read = |(position, path): (usize, PathBuf)| {
        let bytes = fs::read(&path).map_err(|cause| error!(File, "cannot read {path:?}: {cause}"))?;
        let declared = ports.get(position).and_then(|port| port.opaque.clone());
        let ty = declared.map_or(Ok(Type::default()), |ty| Type::of(&ValueType::Opaque(ty)))?;
        opaque::read(bytes.into(), &ty)
            .map_err(|cause| Error::new(cause.kind(), format!("{path:?}: {cause}")))
    };
    (0..)
        .map(|number| folder.join(format!("{kind}_{number}.pb")))
        .take_while(|path| path.exists())
        .enumerate()
        .map(read)
        .collect()
}

/// Runs `folder/model.onnx` on each data set, and says how the first wrong output differs, if one does.
///
/// # Errors
/// If the model or the data cannot be read or run. The kind is `Unsupported` if opsmith lacks something.
pub fn check(folder: &Path, tolerance: Tolerance) -> Result<Option<String>> {
    let model = load(folder.join("model.onnx"))?;
    for DataSet { path, inputs, outputs } in data_sets(folder, &model)? {
        let found = model.run(inputs.iter().map(|(name, tensor)| (name, tensor)))?;
        if outputs.len() != found.iter().len() {
            return Err(error!(
                File,
                "{path:?} has {} outputs, but the model gives {}; make them agree",
                outputs.len(),
                found.iter().len()
            ));
        }
        for ((name, found), expected) in found.iter().zip(&outputs) {
            if let Some(difference) = tolerance.difference(found, expected)? {
                return Ok(Some(format!(
                    "in {:?}, the output {name:?} {difference}",
                    path.file_name().unwrap_or_default()
                )));
            }
        }
    }
    Ok(None)
}

impl Tolerance {
    fn difference(self, found: &Tensor, expected: &Tensor) -> Result<Option<String>> {
        if [found, expected].iter().any(|value| value.dtype() == DType::Opaque) {
            let (found, expected) = (opaque::open(found)?, opaque::open(expected)?);
            if found.len() != expected.len() {
                return Ok(Some(format!("holds {} tensors, not {}", found.len(), expected.len())));
            }
            return found
                .iter()
                .zip(&expected)
                .find_map(|(a, b)| self.difference(a, b).transpose())
                .transpose();
        }
        if (found.dtype(), found.shape()) != (expected.dtype(), expected.shape()) {
            return Ok(Some(format!(
                "is {}{:?}, not {}{:?}",
                found.dtype(),
                found.shape(),
                expected.dtype(),
                expected.shape()
            )));
        }
        if found.dtype() == DType::String {
            let position = found.strings()?.into_iter().zip(expected.strings()?).position(|(a, b)| a != b);
            return Ok(position.map(|position| format!("has another string at position {position}")));
        }
        let relative = self.relative.max(match found.dtype() {
            DType::BF16 => 1.0 / 64.0,
            DType::F16 => 1.0 / 512.0,
            _ => 0.0,
        });
        let is_near = |a: f64, b: f64| {
            a == b
                || a.is_nan() && b.is_nan()
                || b.is_finite() && (a - b).abs() <= self.absolute + relative * b.abs()
        };
        if found.dtype().is_float() {
            first_apart::<f64>(found, expected, is_near)
        } else {
            // A cast to `i64` keeps every bit.
            first_apart::<i64>(found, expected, |a, b| a == b)
        }
    }
}

fn first_apart<E: opsmith::Element + std::fmt::Display>(
    found: &Tensor,
    expected: &Tensor,
    is_near: impl Fn(E, E) -> bool,
) -> Result<Option<String>> {
    let [found, expected] = [found, expected].map(|tensor| tensor.cast(E::DTYPE)?.to_vec::<E>());
    let mut pairs = found?.into_iter().zip(expected?).enumerate();
    Ok(pairs
        .find(|&(_, (a, b))| !is_near(a, b))
        .map(|(position, (a, b))| format!("has {a} at position {position}, not {b}")))
}
