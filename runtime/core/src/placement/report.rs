//! Where each call ran and why, for a report and for `tracing`.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::{NotAFuture, Rule, Scope, Transfer};
use crate::Device;
use crate::mode::{self, LOG_TARGET};

/// One call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The name of the op, or of a method that copies, such as `to_device`.
    pub op: &'static str,
    /// Where it ran.
    pub device: Device,
    /// Why.
    pub rule: Rule,
    /// What was copied for it.
    pub copies: Vec<Transfer>,
}

impl Event {
    /// Whether a report or `tracing` may listen. A routine call is one that has cost nothing.
    #[inline]
    pub(super) fn is_wanted(is_routine: bool) -> bool {
        // What a kernel calls is part of its op, unless it costs something.
        if is_routine && mode::current().within.is_some() {
            return false;
        }
        let may_log = if is_routine {
            mode::may_log_every_call()
        } else {
            tracing::level_enabled!(tracing::Level::DEBUG)
        };
        may_log || Scope::with_current(Scope::is_reported)
    }

    pub(super) fn publish(self, is_routine: bool) {
        let Self { op, device, rule, copies } = &self;
        macro_rules! log {
            ($level:ident) => {
                tracing::event!(
                    target: LOG_TARGET, tracing::Level::$level,
                    op, device = ?device, rule = ?rule, copies = copies.len(), bytes = self.bytes(), "{self}"
                )
            };
        }
        if is_routine {
            log!(TRACE)
        } else {
            log!(DEBUG)
        }
        Scope::with_current(|scope| {
            for sink in std::iter::successors(scope.sink.as_deref(), |sink| sink.outer.as_deref()) {
                if let Some(events) = &mut *sink.events.lock().unwrap_or_else(PoisonError::into_inner) {
                    events.push(self.clone());
                }
            }
        });
    }

    /// The bytes that were copied for it.
    pub fn bytes(&self) -> usize {
        self.copies.iter().map(|copy| copy.bytes).sum()
    }

    fn copies_text(&self) -> String {
        let copies: Vec<_> = self.copies.iter().map(Transfer::to_string).collect();
        if copies.is_empty() { String::new() } else { format!("; copied {}", copies.join(", ")) }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {:#}: {}{}", self.op, self.device, self.rule, self.copies_text())
    }
}

/// The calls that [`report`] saw, in the order in which they ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// One for each call.
    pub events: Vec<Event>,
}

impl Report {
    /// Every copy.
    pub fn copies(&self) -> impl Iterator<Item = &Transfer> {
        self.events.iter().flat_map(|event| &event.copies)
    }
}

/// Prints a line for each call, and then the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |text: fn(&Event) -> usize| self.events.iter().map(text).max().unwrap_or(0);
        let ops = widest(|event| event.op.chars().count());
        let devices = widest(|event| format!("{:#}", event.device).len());
        for event in &self.events {
            writeln!(
                f,
                "{:ops$}  {:#devices$}  {}{}",
                event.op,
                event.device,
                event.rule,
                event.copies_text()
            )?;
        }
        let relaxed = self.events.iter().filter(|event| event.rule.is_relaxed()).count();
        let (calls, bytes) = (self.events.len(), self.events.iter().map(Event::bytes).sum::<usize>());
        write!(f, "calls: {calls}, relaxed: {relaxed}, copies: {}, bytes: {bytes}", self.copies().count())
    }
}

/// An open report, and those around it.
#[derive(Debug)]
pub(super) struct Sink {
    /// `None` once the report has ended, for a scope that outlives it.
    events: Mutex<Option<Vec<Event>>>,
    outer: Option<Arc<Sink>>,
}

/// Runs `work`, and says where each op that it called on this thread ran. The report is there even
/// if `work` gives an error.
pub fn report<R: NotAFuture<M>, M>(work: impl FnOnce() -> crate::Result<R>) -> (crate::Result<R>, Report) {
    let mut scope = Scope::current();
    let sink = Arc::new(Sink { events: Mutex::new(Some(Vec::new())), outer: scope.sink.take() });
    scope.sink = Some(sink.clone());
    let result = scope.amend(work);
    let events = sink.events.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
    (result, Report { events })
}
