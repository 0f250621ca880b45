//! Reads the equation of `einsum`.

use crate::{Error, ErrorKind, Result};

/// What names an axis. Those of an ellipsis sort first, in the order of their axes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// An axis of the ellipsis, counted from its end, so that they broadcast: -1 is the last.
    Unnamed(isize),
    Letter(char),
}

/// A label for each axis of each operand, and for each of the result.
pub(super) struct Equation {
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
}

/// The labels of a term. `unnamed` gives the length of its ellipsis from its number of letters.
fn labels(term: &str, unnamed: impl FnOnce(usize) -> usize) -> Result<Vec<Label>, String> {
    let (before, after) =
        term.split_once("...").map_or((term, None), |(before, after)| (before, Some(after)));
    let letters = before.chars().chain(after.unwrap_or_default().chars());
    if let Some(odd) = letters.clone().find(|letter| !letter.is_ascii_alphabetic()) {
        return Err(format!("`{term}` has a `{odd}`; a term is letters, with at most one `...`"));
    }
    let count = if after.is_some() { unnamed(letters.clone().count()) } else { 0 };
    let mut labels: Vec<_> = letters.map(Label::Letter).collect();
    labels.splice(before.len()..before.len(), (-(count as isize)..0).map(Label::Unnamed));
    Ok(labels)
}

impl Equation {
    /// Reads `text` for operands of these ranks.
    pub fn parse(text: &str, ranks: &[usize]) -> Result<Self> {
        let compact: String = text.split_whitespace().collect();
        Self::read(&compact, ranks)
            .map_err(|cause| Error::new(ErrorKind::Argument, format!("in `{text}`, {cause}")))
    }

    fn read(text: &str, ranks: &[usize]) -> Result<Self, String> {
        let (left, right) = text.split_once("->").map_or((text, None), |(left, right)| (left, Some(right)));
        let terms: Vec<_> = left.split(',').collect();
        if terms.len() != ranks.len() {
            return Err(format!(
                "there are {} terms for {} operands; give one for each",
                terms.len(),
                ranks.len()
            ));
        }
        let mut inputs = Vec::new();
        for (term, &rank) in terms.into_iter().zip(ranks) {
            let labels = labels(term, |letters| rank.saturating_sub(letters))?;
            if labels.len() != rank {
                return Err(format!("`{term}` is for an operand of {rank} axes; name each, or use `...`"));
            }
            inputs.push(labels);
        }
        let mut all = inputs.concat();
        all.sort_unstable();
        let is_unnamed = |label: &Label| matches!(label, Label::Unnamed(_));
        let runs = all.chunk_by(PartialEq::eq);
        let output = match right {
            Some(term) => labels(term, |_| runs.filter(|run| is_unnamed(&run[0])).count())?,
            None => runs.filter(|run| run.len() == 1 || is_unnamed(&run[0])).map(|run| run[0]).collect(),
        };
        for (index, label) in output.iter().enumerate() {
            if let Label::Letter(letter) = label
                && (output[..index].contains(label) || !all.contains(label))
            {
                return Err(format!(
                    "the result cannot have this `{letter}`; use letters of the operands, each once"
                ));
            }
        }
        Ok(Self { inputs, output })
    }
}
