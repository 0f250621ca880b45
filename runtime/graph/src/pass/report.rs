use std::fmt;
use std::time::Duration;

/// What each pass did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PassReport {
    /// One for each pass, in the order in which they ran. `place` and `partition` have rows too.
    pub rows: Vec<PassRow>,
}

/// One run of a pass, over all the graphs of a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassRow {
    /// The pass's name.
    pub name: &'static str,
    /// How long it took, with the verification after it.
    pub time: Duration,
    /// Whether it edited anything, or said that it had.
    pub changed: bool,
    /// How many [edits](crate::ir::Graph::edits) it made. A graph that it replaced counts its nodes.
    pub edits: usize,
    /// How many nodes the graphs that can run had before it.
    pub nodes_before: usize,
    /// How many they had after it.
    pub nodes_after: usize,
    /// Each [remark](super::PassContext::note) that it made, and how often.
    pub notes: Vec<(String, usize)>,
}

impl PassReport {
    /// The time of all rows.
    pub fn total(&self) -> Duration {
        self.rows.iter().map(|row| row.time).sum()
    }

    /// The first row with this name.
    pub fn row(&self, name: &str) -> Option<&PassRow> {
        self.rows.iter().find(|row| row.name == name)
    }
}

impl fmt::Display for PassReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10}  {:>7}  {:>16}  pass", "time", "edits", "nodes")?;
        for PassRow { name, time, edits, nodes_before, nodes_after, notes, .. } in &self.rows {
            let nodes = format!("{nodes_before} -> {nodes_after}");
            write!(f, "\n{time:>10.1?}  {edits:>7}  {nodes:>16}  {name}")?;
            notes.iter().try_for_each(|(remark, count)| write!(f, "\n{:41}{count} x {remark}", ""))?;
        }
        Ok(())
    }
}
