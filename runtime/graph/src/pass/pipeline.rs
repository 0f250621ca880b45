//! Reads MLIR-style pipeline text, as in `func(inline,fold{limit=4}),place`.

use opsmith_core::Result;

use super::option::Options;
use super::text::{protected_len, split, unknown};
use super::{Pass, Stage};
use crate::error;

/// The most anchors around a pass.
const MOST_NESTING: usize = 16;

const MODULE_ANCHORS: [&str; 2] = ["module", "builtin.module"];
const FUNCTION_ANCHORS: [&str; 2] = ["func", "func.func"];

#[derive(Clone, Debug)]
pub(super) enum Step {
    Pass(&'static Pass, Options),
    Place,
}

impl Step {
    pub fn stage(&self) -> Option<Stage> {
        if let Self::Pass(pass, _) = self { Some(pass.stage) } else { None }
    }
}

/// The grouped passes and the placer. The function pass runs whatever the pipeline is.
pub(super) fn default(passes: &[&'static Pass]) -> Vec<Step> {
    let steps = |stages: std::ops::RangeInclusive<Stage>| {
        let passes = passes.iter().filter(move |pass| stages.contains(&pass.stage));
        passes.map(|pass| Step::Pass(pass, Options::default()))
    };
    steps(Stage::PrePlacement..=Stage::PrePlacement)
        .chain([Step::Place])
        .chain(steps(Stage::PostPlacement..=Stage::PostPartition))
        .collect()
}

pub(super) fn parse(text: &str, passes: &[&'static Pass]) -> Result<Vec<Step>> {
    let mut parser = Parser { rest: text, passes, steps: Vec::new() };
    let parsed = parser.list(0, false).and_then(|()| match parser.rest.chars().next() {
        None => Ok(()),
        Some(')') => Err("a `)` closes nothing; remove it".to_owned()),
        Some(other) => Err(format!("expected `,` between passes, found `{other}`")),
    });
    parsed.map(|()| parser.steps).map_err(|cause| {
        let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
        error!(Graph, "in the pipeline, at character {column}: {cause}")
    })
}

/// After an error, `rest` starts at what is wrong.
struct Parser<'a> {
    rest: &'a str,
    passes: &'a [&'static Pass],
    steps: Vec<Step>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn list(&mut self, depth: usize, is_in_function: bool) -> Result<(), String> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.rest.starts_with(')') {
            return Ok(());
        }
        loop {
            self.item(depth, is_in_function)?;
            if !self.take(',') {
                return Ok(());
            }
        }
    }

    fn item(&mut self, depth: usize, is_in_function: bool) -> Result<(), String> {
        let end =
            self.rest.find(|c: char| c.is_whitespace() || ",(){}".contains(c)).unwrap_or(self.rest.len());
        let (name, after) = (&self.rest[..end], self.rest[end..].trim_start());
        if name.is_empty() {
            return Err("expected the name of a pass; write one, or remove the comma or bracket".to_owned());
        }
        if let Some(inside) = after.strip_prefix('(') {
            return self.anchor(name, inside, depth, is_in_function);
        }
        let (options, after) = after.split_at(if after.starts_with('{') { protected_len(after)? } else { 0 });
        match name {
            "default" | "place" if !options.is_empty() => {
                return Err(format!("`{name}` takes no options; remove the braces"));
            }
            "default" => self.steps.extend(default(self.passes)),
            "place" => self.steps.push(Step::Place),
            _ => self.pass(name, options.get(1..options.len().max(1) - 1).unwrap_or_default())?,
        }
        self.rest = after;
        Ok(())
    }

    fn anchor(
        &mut self,
        name: &str,
        inside: &'a str,
        depth: usize,
        is_in_function: bool,
    ) -> Result<(), String> {
        let is_function = FUNCTION_ANCHORS.contains(&name);
        if self.find(name).is_some() {
            return Err(format!("`{name}` is a pass; put its options in braces"));
        } else if !is_function && !MODULE_ANCHORS.contains(&name) {
            return Err(unknown("anchor", name, &[MODULE_ANCHORS, FUNCTION_ANCHORS].concat()));
        } else if is_in_function && !is_function {
            return Err("a function holds no module; put `func(..)` inside `module(..)`".to_owned());
        } else if depth == MOST_NESTING {
            return Err(format!("anchors nest more than {MOST_NESTING} deep; remove some"));
        }
        self.rest = inside;
        self.list(depth + 1, is_function)?;
        if self.take(')') { Ok(()) } else { Err(format!("expected `,`, or the `)` that closes `{name}(`")) }
    }

    fn find(&self, name: &str) -> Option<&'static Pass> {
        self.passes.iter().copied().find(|pass| pass.names().any(|own| own == name))
    }

    fn pass(&mut self, name: &str, options: &str) -> Result<(), String> {
        let Some(pass) = self.find(name) else {
            let names: Vec<_> =
                self.passes.iter().flat_map(|pass| pass.names()).chain(["default", "place"]).collect();
            return Err(unknown("pass", name, &names));
        };
        if pass.stage == Stage::Function
            && self.steps.iter().any(|step| step.stage() == Some(Stage::Function))
        {
            return Err(format!("`{name}` is the function pass, which runs once; name it once"));
        }
        let options = read_options(pass, options).map_err(|cause| format!("`{name}`: {cause}"))?;
        self.steps.push(Step::Pass(pass, options));
        Ok(())
    }
}

fn read_options(pass: &Pass, text: &str) -> Result<Options, String> {
    let mut given = Vec::new();
    for part in split(text, char::is_whitespace)?.into_iter().filter(|part| !part.is_empty()) {
        let (key, value) = part.split_once('=').map_or((part, None), |(key, value)| (key, Some(value)));
        if key.is_empty() {
            return Err("an `=` has no option before it; write `key=value` with no spaces".to_owned());
        }
        let Some(option) = pass.options.iter().find(|option| option.name == key) else {
            return Err(unknown(
                "option",
                key,
                &pass.options.iter().map(|option| option.name).collect::<Vec<_>>(),
            ));
        };
        if given.iter().any(|(name, _)| *name == key) {
            return Err(format!("`{key}` is given twice; remove one"));
        }
        let value = value.or((option.type_name == "bool").then_some("true"));
        let value =
            value.ok_or_else(|| format!("`{key}` needs a value; write `{key}=value` with no spaces"))?;
        (option.check)(value).map_err(|cause| {
            let hint = if value.contains(',') && value.contains('=') {
                " (spaces separate options, not commas)"
            } else {
                ""
            };
            format!("`{key}`: {cause}{hint}")
        })?;
        given.push((option.name, value.to_owned()));
    }
    let is_missing = |name| given.iter().all(|(own, _)| *own != name);
    match pass.options.iter().find(|option| option.default.is_none() && is_missing(option.name)) {
        Some(option) => Err(format!("`{0}` has no default; add `{{{0}=..}}`", option.name)),
        None => Ok(Options(given)),
    }
}
