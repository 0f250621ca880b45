use opsmith::check::Check;
use opsmith::{Context, Result};

use super::{find_ops, identity};
use crate::{arguments, error, terminal};

pub fn check(arguments::Check { name, device }: &arguments::Check) -> Result<()> {
    let (ops, device) = (find_ops(name.as_deref())?, Context::current().device(device)?);
    // These find two passes of one name, and a malformed adapter.
    opsmith::graph::pass::all().and(opsmith_onnx::supported())?;
    let (progress, [mut passed, mut unchecked, mut failed]) = (terminal::bar(ops.len()), [0; 3]);
    for op in ops {
        progress.set_message(op.name());
        let (count, line) = match Check::new(op).run_on(device) {
            Ok(report) if name.is_some() => (&mut passed, report.to_string()),
            Ok(report) => (&mut passed, format!("passed       {} ({} calls)", identity(op), report.calls)),
            Err(failure) if failure.is_inconclusive() => (&mut unchecked, format!("not checked  {failure}")),
            Err(failure) => (&mut failed, format!("FAILED       {failure}")),
        };
        *count += 1;
        progress.suspend(|| terminal::print(&line))?;
        progress.inc(1);
    }
    drop(progress);
    terminal::print(&format!("{passed} passed, {failed} failed, {unchecked} not checked"))?;
    match (failed, passed) {
        (1.., _) => Err(error!(Registry, "the ops that are marked FAILED give wrong results or cannot run")),
        (_, 0) => {
            Err(error!(Argument, "nothing could be checked; write a test with `opsmith::check::Check`"))
        }
        _ => Ok(()),
    }
}
