//! What can fill a node: the bindings in op declarations, and adapters.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use opsmith::op::{self, OpDef};
use opsmith::{Result, Tensor};
use opsmith_types::onnx::Binding;
use rustc_hash::FxHashMap;

use super::{Node, bound};

/// The newest version of ONNX's own ops whose meanings opsmith knows.
pub const LATEST_OPSET: i64 = 29;

/// The oldest. Before it, broadcasting followed other rules.
pub(super) const EARLIEST_OPSET: i64 = 7;

/// What [`adapter!`](crate::adapter) registers.
#[derive(Debug)]
pub struct Adapter {
    /// The node's type, and perhaps its opsets, as in a binding.
    pub binding: &'static str,
    /// Gives the node's outputs.
    pub run: fn(&Node<'_>) -> Result<Vec<Tensor>>,
    /// The module that registers it.
    pub module: &'static str,
    /// Its file and line.
    pub source: &'static str,
}

// The name becomes a link section, which all crates in a program share.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_ONNX_ADAPTERS: [Adapter];

pub use OPSMITH_0_1_ONNX_ADAPTERS as ADAPTERS;

/// Fills ONNX nodes with a function of a [`Node`](crate::Node), where a node's form differs too much from
/// any op's for a binding. The function calls ordinary ops, which are traced, and gives a tensor, or an array, a
/// vector or a tuple of them.
///
/// ```
/// # use opsmith::prelude::*;
/// opsmith_onnx::adapter! {
///     "com.example::Square(opsets 1..=2)" => |node| node.input(0).and_then(|x| &x * &x),
/// }
/// ```
#[macro_export]
macro_rules! adapter {
    ($($binding:literal => $function:expr),+ $(,)?) => {$(
        const _: () = {
            const fn typed<R, F: Fn(&$crate::Node<'_>) -> ::opsmith::Result<R>>(function: F) -> F {
                function
            }

            #[$crate::__private::linkme::distributed_slice($crate::__private::ADAPTERS)]
            #[linkme(crate = $crate::__private::linkme)]
            static ADAPTER: $crate::__private::Adapter = $crate::__private::Adapter {
                binding: $binding,
                run: |node| typed($function)(node).map(::opsmith::graph::Values::into_tensors),
                module: ::core::module_path!(),
                source: ::core::concat!(::core::file!(), ":", ::core::line!()),
            };
        };
    )+};
}

pub(super) struct Filler {
    pub binding: Binding,
    by: By,
    pub is_standard: bool,
    pub source: &'static str,
}

enum By {
    Op(&'static OpDef),
    Adapter(&'static Adapter),
}

impl Filler {
    fn new(text: &str, by: By, module: &str, source: &'static str) -> Result<Self, String> {
        let mut binding: Binding = text.parse().map_err(|cause| format!("at {source}, {cause}"))?;
        let is_standard =
            matches!(module.split("::").next(), Some("opsmith" | "opsmith_core" | "opsmith_onnx"));
        if is_standard && binding.domain.is_empty() {
            binding.opsets =
                EARLIEST_OPSET.max(*binding.opsets.start())..=LATEST_OPSET.min(*binding.opsets.end());
        }
        Ok(Self { binding, by, is_standard, source })
    }

    pub fn run(&self, node: &Node<'_>) -> Result<Vec<Tensor>> {
        bound::check_requirements(&self.binding, node)?;
        match self.by {
            By::Op(op) => bound::call(op, &self.binding, node),
            By::Adapter(adapter) => (adapter.run)(node),
        }
    }
}

/// By domain, then by type. Users' come first, and link order decides nothing.
type Registry = FxHashMap<String, FxHashMap<String, Vec<Filler>>>;

static REGISTRY: LazyLock<Result<Registry, String>> = LazyLock::new(|| {
    let bindings =
        op::all().into_iter().flat_map(|op| op.signature().onnx.iter().map(move |text| (op, text)));
    let ops = bindings
        .map(|(op, text)| Filler::new(text, By::Op(op), op.signature().module, op.signature().source));
    let adapters = ADAPTERS
        .iter()
        .map(|adapter| Filler::new(adapter.binding, By::Adapter(adapter), adapter.module, adapter.source));
    let mut fillers = ops.chain(adapters).collect::<Result<Vec<_>, _>>()?;
    fillers.sort_by_key(|filler| {
        (
            filler.is_standard,
            matches!(filler.by, By::Adapter(_)),
            filler.source,
            *filler.binding.opsets.start(),
        )
    });
    let mut registry = Registry::default();
    for filler in fillers {
        registry
            .entry(filler.binding.domain.clone())
            .or_default()
            .entry(filler.binding.op_type.clone())
            .or_default()
            .push(filler);
    }
    Ok(registry)
});

fn registry() -> Result<&'static Registry> {
    REGISTRY.as_ref().map_err(|cause| crate::error!(Registry, "{cause}"))
}

/// All that can fill nodes of a type, in the order in which they are tried.
pub(super) fn fillers(domain: &str, op_type: &str) -> Result<&'static [Filler]> {
    Ok(registry()?.get(domain).and_then(|types| types.get(op_type)).map_or(&[], |fillers| fillers))
}

/// The nodes that the importer fills itself, at every opset that it knows.
pub(super) const BUILT_IN: [(&str, i64); 5] =
    [("If", 7), ("Loop", 7), ("Scan", 9), ("Shape", 7), ("Size", 7)];

pub(super) fn is_built_in(domain: &str, op_type: &str, opset: i64) -> bool {
    domain.is_empty()
        && BUILT_IN.iter().any(|&(name, first)| name == op_type && (first..=LATEST_OPSET).contains(&opset))
}

/// One way in which this program fills a type of node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Support {
    /// Empty for ONNX's own.
    pub domain: String,
    /// The node's type.
    pub op_type: String,
    /// The versions of the domain. An open range ends at `i64::MAX`.
    pub opsets: RangeInclusive<i64>,
    /// The op whose declaration binds it, or `None` for an adapter.
    pub op: Option<&'static OpDef>,
}

/// Every way in which this program fills a node, sorted by domain, type and opset.
///
/// # Errors
/// If the text of an adapter is malformed.
pub fn supported() -> Result<Vec<Support>> {
    let fillers = registry()?.values().flat_map(|types| types.values().flatten()).map(
        |Filler { binding, by, .. }| Support {
            domain: binding.domain.clone(),
            op_type: binding.op_type.clone(),
            opsets: binding.opsets.clone(),
            op: if let By::Op(op) = by { Some(*op) } else { None },
        },
    );
    let built_in = BUILT_IN.map(|(name, first)| Support {
        domain: String::new(),
        op_type: name.to_owned(),
        opsets: first..=LATEST_OPSET,
        op: None,
    });
    let mut all: Vec<_> = fillers.chain(built_in).collect();
    all.sort_by_key(|support| {
        (
            support.domain.clone(),
            support.op_type.clone(),
            *support.opsets.start(),
            support.op.map(OpDef::name),
        )
    });
    Ok(all)
}
