//! The text that binds an op to an ONNX node, as in `LeakyRelu(slope = alpha or 0.01, opsets 6..)`.
//!
//! The generator checks it, and the importer follows it.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Which ONNX nodes an op fills, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// Empty for ONNX's own.
    pub domain: String,
    /// The node's type.
    pub op_type: String,
    /// The versions of the domain in which it has this form.
    pub opsets: RangeInclusive<i64>,
    /// Where attributes of the op come from. Any other comes from the node's attribute of its name.
    pub sources: Vec<Source>,
    /// What attributes of the node must be.
    pub requirements: Vec<Requirement>,
}

/// `ours = theirs`, `ours = input 1` or `ours = 0.5`. The first two may go on with `or 0.5`.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The op's attribute.
    pub attribute: String,
    /// Where the node has the value.
    pub origin: Option<Origin>,
    /// The value if the node has none. Without it, the op's own default serves.
    pub otherwise: Option<Literal>,
}

/// A part of a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// Its attribute of this name.
    Attribute(String),
    /// The value of its input at this position.
    Input(usize),
}

/// `theirs == 1`, which may go on with `or absent`.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// The node's attribute.
    pub attribute: String,
    /// Its only allowed value.
    pub value: Literal,
    /// Whether the node may also lack it.
    pub may_be_absent: bool,
}

/// A value in a binding. `true` and `false` are 1 and 0, and text is in single quotes.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is the value of that type")]
pub enum Literal {
    Int(i64),
    Float(f64),
    Text(String),
    Ints(Vec<i64>),
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Ints(list) => write!(f, "{list:?}"),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|next| next.is_alphanumeric() || next == '_')
}

fn name(text: &str) -> Result<String, String> {
    let text = text.trim();
    if is_name(text) { Ok(text.to_owned()) } else { Err(format!("{text:?} is not a name")) }
}

fn literal(text: &str) -> Result<Literal, String> {
    let text = text.trim();
    let between = |open: char, close: char| text.strip_prefix(open)?.strip_suffix(close);
    let ints =
        |list: &str| list.split_terminator(',').map(|item| item.trim().parse().ok()).collect::<Option<_>>();
    let found = match text {
        "true" | "false" => Some(Literal::Int((text == "true").into())),
        _ if let Some(inner) = between('\'', '\'') => Some(Literal::Text(inner.to_owned())),
        _ if let Some(list) = between('[', ']') => ints(list.trim()).map(Literal::Ints),
        _ if is_name(text) => None,
        _ => text.parse().map(Literal::Int).ok().or_else(|| text.parse().map(Literal::Float).ok()),
    };
    found.ok_or_else(|| format!("{text:?} is not a number, `true`, `false`, 'text' or a list of integers"))
}

/// Splits at each `separator` that is outside quotes and brackets.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut is_quoted, mut is_listed) = (Vec::new(), 0, false, false);
    for (position, next) in text.char_indices() {
        is_quoted ^= next == '\'';
        is_listed = if is_quoted { is_listed } else { (is_listed || next == '[') && next != ']' };
        if !is_quoted && !is_listed && position >= start && text[position..].starts_with(separator) {
            parts.push(&text[start..position]);
            start = position + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn opsets(text: &str) -> Option<RangeInclusive<i64>> {
    let bound =
        |text: &str, open: i64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let range = match text.split_once("..") {
        None => text.trim().parse().ok().map(|only| only..=only)?,
        Some((first, last)) if let Some(last) = last.strip_prefix('=') => {
            bound(first, 1)?..=last.trim().parse().ok()?
        }
        Some((first, end)) if end.trim().is_empty() => bound(first, 1)?..=i64::MAX,
        Some((first, end)) => bound(first, 1)?..=bound(end, 0)?.checked_sub(1)?,
    };
    (!range.is_empty()).then_some(range)
}

impl Binding {
    fn add_rule(&mut self, rule: &str) -> Result<(), String> {
        let malformed =
            || format!("{rule:?} is none of `ours = theirs`, `theirs == value` and `opsets 7..=12`");
        let (first, otherwise) = match split(rule, " or ")[..] {
            [first] => (first, None),
            [first, otherwise] => (first, Some(otherwise.trim())),
            _ => return Err(malformed()),
        };
        match (&split(first, "==")[..], &split(first, "=")[..]) {
            _ if let Some(range) =
                rule.strip_prefix("opsets ").filter(|range| !range.trim_start().starts_with('=')) =>
            {
                self.opsets = opsets(range).ok_or_else(|| {
                    format!("{range:?} is not a range of opsets, such as `7..` or `7..=12`")
                })?;
            }
            (&[attribute, value], _) if otherwise.is_none_or(|word| word == "absent") => {
                self.requirements.push(Requirement {
                    attribute: name(attribute)?,
                    value: literal(value)?,
                    may_be_absent: otherwise.is_some(),
                });
            }
            ([_], &[attribute, value]) => {
                let (origin, fixed) = match (value.trim().strip_prefix("input "), literal(value)) {
                    (Some(position), _) => {
                        (Some(Origin::Input(position.trim().parse().map_err(|_| malformed())?)), None)
                    }
                    (None, Ok(fixed)) if otherwise.is_none() => (None, Some(fixed)),
                    _ => (Some(Origin::Attribute(name(value)?)), None),
                };
                let otherwise = otherwise.map(literal).transpose()?.or(fixed);
                self.sources.push(Source { attribute: name(attribute)?, origin, otherwise });
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn read(text: &str) -> Result<Self, String> {
        let (head, rules) = match text.trim().split_once('(') {
            Some((head, rest)) => {
                (head, rest.strip_suffix(')').ok_or("its parenthesis is not closed at the end")?)
            }
            None => (text, ""),
        };
        let (domain, op_type) = head.trim().rsplit_once("::").unwrap_or(("", head.trim()));
        if op_type.is_empty() || op_type.contains(':') || head.trim().contains(char::is_whitespace) {
            return Err("it does not start with a node's type".to_owned());
        }
        let domain = if domain == "ai.onnx" { "" } else { domain }.to_owned();
        let (sources, requirements) = Default::default();
        let mut binding =
            Self { domain, op_type: op_type.to_owned(), opsets: 1..=i64::MAX, sources, requirements };
        split(rules, ",")
            .into_iter()
            .map(str::trim)
            .filter(|rule| !rule.is_empty())
            .try_for_each(|rule| binding.add_rule(rule))?;
        Ok(binding)
    }
}

impl FromStr for Binding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|cause| {
            format!("this is not an ONNX binding: {cause}; write it as \"com.example::Name\" or \"LeakyRelu(slope = alpha, opsets 6..)\"")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let text = "a.b::C(x = y or [1, -2], k = input 1, m = 'a, or = b', e = 1e-3, f == true or absent, opsets 7..13,)";
        let source = |attribute: &str, origin, otherwise| Source {
            attribute: attribute.to_owned(),
            origin,
            otherwise,
        };
        let sources = vec![
            source("x", Some(Origin::Attribute("y".to_owned())), Some(Literal::Ints(vec![1, -2]))),
            source("k", Some(Origin::Input(1)), None),
            source("m", None, Some(Literal::Text("a, or = b".to_owned()))),
            source("e", None, Some(Literal::Float(1e-3))),
        ];
        let requirements =
            vec![Requirement { attribute: "f".to_owned(), value: Literal::Int(1), may_be_absent: true }];
        assert_eq!(
            text.parse(),
            Ok(Binding {
                domain: "a.b".to_owned(),
                op_type: "C".to_owned(),
                opsets: 7..=12,
                sources,
                requirements
            })
        );
        assert_eq!("ai.onnx::Relu".parse::<Binding>(), "Relu()".parse());
    }

    #[test]
    fn mistakes_are_refused() {
        for text in [
            "",
            "a:B",
            "A B",
            "A(",
            "A(x)",
            "A(x == y)",
            "A(x = 1 or 2)",
            "A(opsets 9..9)",
            "A(x = input)x",
            "A(x == 1 or 2)",
        ] {
            assert!(text.parse::<Binding>().is_err(), "{text}");
        }
    }
}
