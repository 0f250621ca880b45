//! The peers that run in Python. Each has a process, which takes a line of JSON for each request.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Feed, Input, Prepared, Result, Runner, Work};

/// One peer's process.
#[derive(Clone, Debug)]
pub struct Python(Rc<RefCell<Process>>);

#[derive(Debug)]
struct Process {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Python {
    /// Starts `peer` in the interpreter at `python`.
    pub fn start(python: &Path, peer: &str, threads: usize) -> Result<Self> {
        let mut child = Command::new(python)
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/python/serve.py"), peer, &threads.to_string()])
            .env("ORT_DISABLE_TELEMETRY", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipe to Python")?;
        Ok(Self(Rc::new(RefCell::new(Process { child, requests, replies: BufReader::new(replies) }))))
    }

    fn ask(&self, request: &Value) -> Result<Value> {
        let (mut process, mut reply) = (self.0.borrow_mut(), String::new());
        process.requests.write_all(format!("{request}\n").as_bytes())?;
        process.replies.read_line(&mut reply)?;
        Ok(serde_json::from_str(&reply).map_err(|_| "a Python peer stopped; its error is above")?)
    }

    /// Prepares one piece of work, in place of the last.
    pub fn prepare(&self, work: Work, inputs: &[Input]) -> Prepared {
        let inputs: Vec<_> = inputs.iter().map(|input| json!([input.shape, input.values])).collect();
        let is_ready = self.ask(&json!({ "prepare": format!("{work:?}"), "inputs": inputs }))? == true;
        Ok(is_ready.then(|| Box::new(self.clone()) as Box<dyn Runner>))
    }

    /// Prepares to run a model in ONNX Runtime, for its first output. If `is_cold`, each call loads it too.
    pub fn model(&self, path: &Path, feeds: &[Feed], is_cold: bool) -> Prepared {
        self.ask(&json!({ "model": path, "inputs": listed(feeds), "is_cold": is_cold }))?;
        Ok(Some(Box::new(self.clone())))
    }

    /// How long the prepared model takes to run once on each of these.
    pub fn time_each(&self, runs: &[Vec<Feed>]) -> Result<Duration> {
        let runs: Vec<_> = runs.iter().map(|feeds| listed(feeds)).collect();
        Ok(Duration::from_nanos(serde_json::from_value(self.ask(&json!({ "time_each": runs }))?)?))
    }

    /// The multiply-adds in a model's products and convolutions, and the bytes of their weights.
    pub fn demand(&self, path: &Path, feeds: &[Feed]) -> Result<[usize; 2]> {
        Ok(serde_json::from_value(self.ask(&json!({ "demand": path, "inputs": listed(feeds) }))?)?)
    }
}

fn listed(feeds: &[Feed]) -> Value {
    feeds.iter().map(|Feed { name, input, .. }| json!([name, input.shape, input.values])).collect()
}

impl Runner for Python {
    fn result(&mut self) -> Result<Vec<f32>> {
        Ok(serde_json::from_value(self.ask(&json!({ "result": true }))?)?)
    }

    fn time(&mut self, calls: u32) -> Result<Duration> {
        Ok(Duration::from_nanos(serde_json::from_value(self.ask(&json!({ "time": calls }))?)?))
    }

    fn peak_elsewhere(&mut self) -> Result<Option<u64>> {
        Ok(self.ask(&json!({ "peak": true }))?.as_u64())
    }
}
