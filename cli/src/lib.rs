//! The `opsmith` program. Call [`main`] from a binary of your own, and it has the same commands with
//! your ops, rewrites and passes linked in.

mod arguments;
mod commands;
mod files;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use opsmith::ErrorKind;

use crate::arguments::{Arguments, Command};

/// Runs the command that the process was given.
///
/// The code is 0 for success, 1 for a failure, 2 for a mistake in the arguments, and 3 if a model
/// needs something that is not supported. Call it before any thread starts, so that it can turn off
/// ONNX Runtime's telemetry.
pub fn main() -> ExitCode {
    // If that fails, so does loading ONNX Runtime, with the same advice.
    _ = opsmith::fallback::onnx::disable_telemetry();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => commands::run(&arguments),
        Command::Bench(arguments) => commands::bench(&arguments),
        Command::Opt(arguments) => commands::opt(&arguments),
        Command::Explain(arguments) => commands::explain(&arguments),
        Command::Ops(arguments) => commands::ops(&arguments),
        Command::Check(arguments) => commands::check(&arguments),
        Command::Test(arguments) => commands::test(&arguments),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::complain(&format!("error: {error}"));
    ExitCode::from(if error.kind() == ErrorKind::Unsupported { 3 } else { 1 })
}

/// Builds an [`Error`](opsmith::Error) of a kind.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        opsmith::Error::new(opsmith::ErrorKind::$kind, format!($($format)*))
    };
}
pub(crate) use error;

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/program.md")]
mod manual {}

/// That page needs the features which the program has.
#[cfg(doctest)]
#[doc = include_str!("../../docs/fallback.md")]
mod fallback_manual {}
