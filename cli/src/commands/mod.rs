//! One file for each command.

mod bench;
mod check;
mod emit;
mod explain;
mod invent;
mod ops;
mod opt;
mod run;
mod test;

use opsmith::Result;
use opsmith::graph::ir::Module;
use opsmith::graph::pass::PassReport;
use opsmith::op::{self, OpDef};
use opsmith_onnx::Model;

pub use self::bench::bench;
pub use self::check::check;
pub use self::explain::explain;
pub use self::ops::ops;
pub use self::opt::opt;
pub use self::run::run;
pub use self::test::test;
use crate::arguments::Setup;
use crate::files::Named;
use crate::{error, terminal};

fn load(setup: &Setup) -> Result<Model> {
    let _progress = terminal::spinner("loading the model");
    setup.load()
}

fn by_name(inputs: &Named) -> impl Iterator<Item = (&String, &opsmith::Tensor)> {
    inputs.iter().map(|(name, tensor)| (name, tensor))
}

/// The graph that would run: for all inputs, or for those that were given.
fn optimize(model: &Model, inputs: &Named) -> Result<(Module, PassReport)> {
    let _progress = terminal::spinner("running the passes");
    if inputs.is_empty() { model.function() } else { model.function_for(by_name(inputs)) }?.optimize()
}

/// `crate::name`.
fn identity(op: &OpDef) -> String {
    format!("{}::{}", op.signature().crate_name(), op.name())
}

/// The ONNX types that an op fills.
fn node_types(op: &OpDef) -> impl Iterator<Item = &'static str> {
    op.signature().onnx.iter().map(|binding| binding.split('(').next().unwrap_or_default().trim())
}

/// The ops of this name or ONNX type, or all.
fn find_ops(name: Option<&str>) -> Result<Vec<&'static OpDef>> {
    let Some(name) = name else { return Ok(op::all()) };
    let is_named =
        |op: &&OpDef| op.name() == name || identity(op) == name || node_types(op).any(|bound| bound == name);
    let found: Vec<_> = op::all().into_iter().filter(is_named).collect();
    if found.is_empty() && opsmith_onnx::supported()?.iter().any(|node| node.op_type == name) {
        let fix = "`opsmith opt MODEL` shows the ops that it becomes";
        return Err(error!(Argument, "{name:?} is supported, but by an adapter and not by one op; {fix}"));
    }
    if found.is_empty() {
        let fix = "`opsmith ops` lists them; one of another crate is there only if that is linked, as by `use that_crate as _;`";
        return Err(error!(Argument, "no op is named or bound to {name:?}; {fix}"));
    }
    Ok(found)
}
