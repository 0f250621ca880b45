use std::collections::BTreeMap;

use opsmith_core::Result;

use super::option::Options;
use super::pipeline::{self, Step};
use super::text::unknown;
use super::{Stage, Tolerance, rewrites};
use crate::error;

/// Which passes a function runs. Give it to [`Function::with_config`](crate::Function::with_config).
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// `None` for the default pipeline.
    steps: Option<Vec<Step>>,
    turned_off: Vec<String>,
    settings: BTreeMap<String, String>,
    pub(crate) checks: Option<Tolerance>,
}

impl Config {
    /// The default pipeline, with no settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs these passes in place of the default ones, as in `"inline,fold,func(cse,dce)"`.
    ///
    /// Options go in braces, with spaces between them. `default` stands for the default pipeline, and
    /// `place` for the placer. Whatever the text says, the function pass runs first, and the function is
    /// placed and partitioned at the end, which is when the `post_partition` passes that it names run.
    ///
    /// # Errors
    /// If a pass, an option or a value is wrong, or a bracket is.
    pub fn pipeline(self, text: &str) -> Result<Self> {
        Ok(Self { steps: Some(pipeline::parse(text, super::all()?)?), ..self })
    }

    /// Turns off a pass, wherever the pipeline has it, or a rewrite. Where two crates have a rewrite of
    /// one name, `crate::name` means only one of them.
    ///
    /// # Errors
    /// If nothing has this name.
    pub fn without(mut self, name: &str) -> Result<Self> {
        let (mut names, rewrites): (Vec<_>, _) =
            (super::all()?.iter().flat_map(|pass| pass.names()).collect(), rewrites());
        if matches!(name, "place" | "partition") {
            return Err(error!(Graph, "no function can run without `{name}`; turn off a pass or a rewrite"));
        }
        if !names.contains(&name) && !rewrites.iter().any(|rewrite| rewrite.answers_to(name)) {
            names.extend(rewrites.iter().map(|rewrite| rewrite.name));
            return Err(error!(Graph, "{}", unknown("pass or rewrite", name, &names)));
        }
        self.turned_off.push(name.to_owned());
        Ok(self)
    }

    /// Adds a setting for passes to read. It means nothing to opsmith.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// The value that was last [`set`](Self::set) for `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Makes every call a [`check_passes`](crate::Function::check_passes). That is slow, as each call
    /// runs all the passes.
    #[must_use]
    pub fn checked(self, tolerance: Tolerance) -> Self {
        Self { checks: Some(tolerance), ..self }
    }

    pub(crate) fn turns_off(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.turned_off.iter().any(|name| is_named(name))
    }

    /// What is to run, with the function pass first.
    pub(super) fn steps(&self) -> Result<Vec<Step>> {
        let passes = super::all()?;
        let mut steps = self.steps.clone().unwrap_or_else(|| pipeline::default(passes));
        // The text may have given it options.
        let named = steps.extract_if(.., |step| step.stage() == Some(Stage::Function)).next();
        let registered = passes.first().filter(|pass| pass.stage == Stage::Function);
        steps.splice(..0, named.or_else(|| Some(Step::Pass(registered?, Options::default()))));
        steps.retain(|step| !matches!(step, Step::Pass(pass, _) if self.turns_off(|name| pass.names().any(|own| own == name))));
        Ok(steps)
    }
}
