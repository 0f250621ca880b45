//! Embeds sentences with all-MiniLM-L6-v2, and prints how alike they are.
//!
//! ```text
//! cargo run --release --example embed -- "The cat sleeps on the sofa." "A kitten is napping."
//! ```
//!
//! The model, with the fused ops that it declares, is in `model.rs`.

mod arguments;
mod download;
mod embedder;
mod model;
#[cfg(test)]
mod tests;

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::process::ExitCode;

use opsmith::prelude::*;

use crate::arguments::{Arguments, USAGE};
use crate::embedder::Embedder;
use crate::model::Loaded;

fn main() -> ExitCode {
    let arguments = match Arguments::parse(std::env::args_os().skip(1)) {
        Ok(arguments) => arguments,
        Err(message) => {
            eprintln!("error: {message}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    match report(arguments).and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report(Arguments { help, json, traced, device, model, sentences }: Arguments) -> Loaded<String> {
    if help {
        return Ok(USAGE.to_owned());
    }
    // Before any download, so that a missing GPU is reported at once.
    let device = if device.is_empty() { Device::HOST } else { Context::current().device(device)? };
    let folder = model.map_or_else(download::default_model, Ok)?;
    let embedder = Embedder::load(&folder)?;
    let embeddings = if traced { embedder.traced()? } else { embedder }.on(device).embed(&sentences)?;
    let [count, width] = embeddings.dims()?;
    if json {
        return Ok(serde_json::to_string(&embeddings.as_slice::<f32>()?.chunks(width).collect::<Vec<_>>())?);
    }

    let similarities = ops::matmul(&embeddings, embeddings.transpose(0, 1)?)?;
    let mut table = " ".repeat(3);
    (1..=count).try_for_each(|number| write!(table, "{number:10}"))?;
    for (number, (row, sentence)) in (1..).zip(similarities.as_slice::<f32>()?.chunks(count).zip(&sentences))
    {
        write!(table, "\n{number:3}")?;
        row.iter().try_for_each(|similarity| write!(table, "{similarity:10.5}"))?;
        write!(table, "  {sentence}")?;
    }
    Ok(table)
}

fn print(text: &str) -> Loaded<()> {
    match writeln!(io::stdout(), "{text}") {
        // A reader such as `head` may stop early.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print: {cause}").into())
        }
        _ => Ok(()),
    }
}
