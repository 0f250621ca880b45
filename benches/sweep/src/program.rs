//! Runs the `opsmith` program, which is linked into this one, on a model of one node.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use opsmith::{Tensor, file};

use crate::Outcome;
use crate::timing::ROUND_SECONDS;

/// A process that has this variable is the program.
pub const MARK: &str = "OPSMITH_SWEEP_IS_PROGRAM";

pub struct Program<'a> {
    model: &'a Path,
    inputs: PathBuf,
}

impl<'a> Program<'a> {
    pub fn new(model: &'a Path, tensors: &[Tensor]) -> Outcome<Self> {
        let inputs = model.with_file_name("inputs.safetensors");
        file::save(&inputs, tensors.iter().enumerate().map(|(index, tensor)| (format!("x{index}"), tensor)))?;
        Ok(Self { model, inputs })
    }

    pub fn results(&self) -> Outcome<Vec<Tensor>> {
        let outputs = self.model.with_file_name("outputs.safetensors");
        self.command(&["run", "--outputs", &outputs.to_string_lossy()])?;
        Ok(file::load(outputs)?.into_values().collect())
    }

    pub fn seconds(&self) -> Outcome<f64> {
        let printed = self.command(&["bench", "--json", "--seconds", &ROUND_SECONDS.to_string()])?;
        let timing: serde_json::Value = serde_json::from_slice(&printed)?;
        Ok(timing["median_us"].as_f64().ok_or("the program gave no median")? / 1e6)
    }

    fn command(&self, arguments: &[&str]) -> Outcome<Vec<u8>> {
        let mut command = Command::new(env::current_exe()?);
        command.env(MARK, "1").args(arguments).arg(self.model);
        let output = command.args(["--no-fallback", "--inputs"]).arg(&self.inputs).output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into())
        }
    }
}
