//! The passes that every linked crate has declared.

use std::fmt;
use std::sync::LazyLock;

use opsmith_core::Result;

use super::option::Options;
use super::{Changed, PartitionContext, PassContext, PassOption};
use crate::error;

// The name becomes a link section, so it carries the version.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_PASSES: [Pass];

/// When a pass runs. The default pipeline goes through the stages in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Once, on the main graph, before all others. A program has at most one such pass.
    Function,
    /// Before nodes have devices.
    PrePlacement,
    /// Once they have.
    PostPlacement,
    /// After all else that changes a whole graph.
    PostRewrite,
    /// On the pieces that each device runs.
    PostPartition,
    /// Only where a pipeline names it.
    Manual,
}

/// Prints the word that `#[pass]` takes.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Function => "function",
            Self::PrePlacement => "pre_placement",
            Self::PostPlacement => "post_placement",
            Self::PostRewrite => "post_rewrite",
            Self::PostPartition => "post_partition",
            Self::Manual => "manual",
        })
    }
}

/// What a `#[pass]` declares.
#[derive(Debug)]
pub struct Pass {
    /// What pipelines call it.
    pub name: &'static str,
    /// A second name.
    pub alias: Option<&'static str>,
    /// Its description.
    pub doc: &'static str,
    /// The file and line of the declaration.
    pub source: &'static str,
    /// When it runs.
    pub stage: Stage,
    /// Within a stage, lower phases run first.
    pub phase: i32,
    /// What a pipeline can set.
    pub options: &'static [PassOption],
    #[doc(hidden)]
    pub run: Run,
}

#[doc(hidden)]
#[derive(Debug)]
pub enum Run {
    Graph(fn(&mut PassContext<'_>, &Options) -> Result<Changed>),
    Pieces(fn(&mut PartitionContext<'_>, &Options) -> Result<Changed>),
}

impl Pass {
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.alias)
    }
}

/// Prints `fold{limit: usize = 4} (pre_placement, phase 20): ` and the first line of the description.
impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        if !self.options.is_empty() {
            let options: Vec<_> = self.options.iter().map(PassOption::to_string).collect();
            write!(f, "{{{}}}", options.join(", "))?;
        }
        match self.stage {
            Stage::Function | Stage::Manual => write!(f, " ({})", self.stage)?,
            stage => write!(f, " ({stage}, phase {})", self.phase)?,
        }
        write!(f, ": {}", self.doc.lines().next().unwrap_or_default())
    }
}

/// Every pass in the program, by stage, phase and name.
///
/// # Errors
/// If two have one name, or two are function passes.
pub fn all() -> Result<&'static [&'static Pass]> {
    static SORTED: LazyLock<Result<Vec<&'static Pass>>> = LazyLock::new(|| sorted(&OPSMITH_0_1_PASSES));
    SORTED.as_deref().map_err(Clone::clone)
}

fn sorted(passes: &'static [Pass]) -> Result<Vec<&'static Pass>> {
    let mut passes: Vec<_> = passes.iter().collect();
    passes.sort_by_key(|pass| (pass.stage, pass.phase, pass.name, pass.source));
    let mut names: Vec<_> =
        passes.iter().flat_map(|pass| pass.names().map(|name| (name, pass.source))).collect();
    names.sort_unstable();
    if let Some([(name, first), (_, second)]) = names.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(error!(
            Registry,
            "two passes are called `{name}`, at {first} and at {second}; rename one"
        ));
    }
    match passes[..] {
        [first, second, ..] if second.stage == Stage::Function => Err(error!(
            Registry,
            "a program can have one function pass, but it has `{}` at {} and `{}` at {}; give one of them `stage = pre_placement`",
            first.name,
            first.source,
            second.name,
            second.source
        )),
        _ => Ok(passes),
    }
}
