//! The Python process that holds the cases, and times PyTorch.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Outcome;

#[derive(Deserialize)]
pub struct Catalogue {
    pub cases: Vec<Title>,
    /// Why each of the other ops has no case.
    pub untimed: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
pub struct Title {
    pub name: String,
    pub group: String,
    pub op: String,
    pub dtype: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Case {
    /// PyTorch has no kernel for the dtype.
    pub unsupported: bool,
    pub inputs: Vec<Input>,
    pub attributes: BTreeMap<String, serde_json::Value>,
    pub axes: Option<Vec<i64>>,
    pub expected: Vec<Expected>,
    pub model: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Input {
    pub file: PathBuf,
    pub dtype: String,
    /// As it is stored, before `layout`.
    pub shape: Vec<usize>,
    pub layout: String,
}

#[derive(Deserialize)]
pub struct Expected {
    /// Every `step`th element, as `f64`. A random result has none.
    pub file: Option<PathBuf>,
    pub shape: Vec<usize>,
    pub step: usize,
}

pub struct Peer {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(python: &str, threads: usize) -> Outcome<(Self, Catalogue)> {
        let mut process = Command::new(python)
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/python/peer.py"), &threads.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|cause| format!("cannot start {python}: {cause}"))?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut peer = Self { process, answers };
        let catalogue = peer.answer()?;
        Ok((peer, catalogue))
    }

    pub fn load(&mut self, index: usize) -> Outcome<Case> {
        self.ask(&format!("load {index}\n"))
    }

    /// One round's time for the case that was last loaded.
    pub fn seconds(&mut self) -> Outcome<f64> {
        self.ask("time\n")
    }

    fn ask<A: DeserializeOwned>(&mut self, request: &str) -> Outcome<A> {
        self.process.stdin.as_mut().expect("it is piped").write_all(request.as_bytes())?;
        self.answer()
    }

    fn answer<A: DeserializeOwned>(&mut self) -> Outcome<A> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err("the Python peer has stopped".into());
        }
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, on which it removes its files and ends.
        _ = self.process.wait();
    }
}
