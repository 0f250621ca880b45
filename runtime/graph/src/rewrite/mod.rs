//! The `[rewrite.NAME]` tables of manifests, and the pass that applies them.

mod binding;
mod driver;
mod guard;
mod matcher;
mod number;
#[doc(hidden)]
pub(crate) mod pattern;
mod plan;
mod refusal;
mod replace;
pub(crate) mod well_formed;

use std::fmt;

pub use self::guard::Bound;
pub(crate) use self::guard::Names;
use self::pattern::Term;

// The name becomes a link section, so it carries the version.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_REWRITES: [Rewrite];

/// What a `[rewrite.NAME]` table declares.
#[derive(Clone, Copy, Debug)]
pub struct Rewrite {
    /// The name of its table.
    pub name: &'static str,
    /// The module that includes its manifest.
    pub module: &'static str,
    /// Its documentation, which may be empty.
    pub doc: &'static str,
    /// The file and line of the table.
    pub source: &'static str,
    /// The text of `match`.
    pub matches: &'static str,
    /// The text of `replace`.
    pub replace: &'static str,
    /// The text of `guard`.
    pub guard: Option<&'static str>,
    #[doc(hidden)]
    pub code: pattern::Code,
}

impl Rewrite {
    /// The crate that declares it.
    pub fn crate_name(&self) -> &'static str {
        self.module.split("::").next().unwrap_or(self.module)
    }

    /// Whether `name` is its own, alone or as `crate::name`.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name == self.name || name.split_once("::") == Some((self.crate_name(), self.name))
    }

    /// Whether it puts a value that is already there in place of the match.
    fn only_forwards(&self) -> bool {
        matches!(self.code.replacement, Term::Name(_))
    }
}

/// Prints `name: neg(neg(x)) -> x`, and then `if` and the guard.
impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} -> {}", self.name, self.matches, self.replace)?;
        self.guard.map_or(Ok(()), |guard| write!(f, " if {guard}"))
    }
}

/// Every rewrite in the program, in the order in which those for one op are tried: the largest pattern
/// first, and then by name and crate.
pub fn rewrites() -> Vec<&'static Rewrite> {
    let mut rewrites: Vec<_> = OPSMITH_0_1_REWRITES.iter().collect();
    rewrites.sort_by_cached_key(|rewrite| {
        (std::cmp::Reverse(rewrite.code.pattern.size()), rewrite.name, rewrite.module, rewrite.source)
    });
    rewrites
}
