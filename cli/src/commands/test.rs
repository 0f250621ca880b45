use std::fs;
use std::path::{Path, PathBuf};

use opsmith::placement::Scope;
use opsmith::{Context, ErrorKind, Result};
use opsmith_onnx::test_data::{self, Tolerance};

use crate::arguments::Test;
use crate::{error, terminal};

pub fn test(Test { folders, rtol, atol, no_fallback, device }: &Test) -> Result<()> {
    let context = Context::builder().allow_fallback(!no_fallback).build()?;
    let scope = Scope::current().in_context(&context).on_device(device.clone().unwrap_or_default())?;
    let cases = folders.iter().map(|folder| cases_in(folder)).collect::<Result<Vec<_>>>()?.concat();
    let (progress, [mut passed, mut unsupported, mut failed]) = (terminal::bar(cases.len()), [0; 3]);
    for case in cases {
        let (count, verdict, detail) =
            match scope.enter(|| test_data::check(&case, Tolerance { relative: *rtol, absolute: *atol })) {
                Ok(None) => (&mut passed, "passed", String::new()),
                Ok(Some(difference)) => (&mut failed, "FAILED", format!(": {difference}")),
                Err(cause) if cause.kind() == ErrorKind::Unsupported => {
                    (&mut unsupported, "unsupported", format!(": {}", reasons(&cause.to_string())))
                }
                Err(cause) => (&mut failed, "FAILED", format!(": {cause}")),
            };
        *count += 1;
        progress.suspend(|| terminal::print(&format!("{verdict:11}  {}{detail}", case.display())))?;
        progress.inc(1);
    }
    drop(progress);
    terminal::print(&format!("{passed} passed, {failed} failed, {unsupported} unsupported"))?;
    match (failed, unsupported) {
        (1.., _) => {
            Err(error!(Argument, "the cases that are marked FAILED give other results, or cannot run"))
        }
        (_, 1..) => Err(error!(
            Unsupported,
            "some cases need what is not supported; `opsmith opt MODEL` says more of one"
        )),
        _ => Ok(()),
    }
}

/// The list in a refusal, on one line and without the advice around it.
fn reasons(message: &str) -> String {
    let listed: Vec<_> = message
        .lines()
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| !line.starts_with(' '))
        .collect();
    if listed.is_empty() { message.to_owned() } else { listed.join("; ") }
}

fn cases_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_case = |path: &Path| path.join("model.onnx").exists();
    if is_case(folder) {
        return Ok(vec![folder.to_owned()]);
    }
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut cases = entries.map_err(|cause| error!(File, "cannot read {folder:?}: {cause}"))?;
    cases.retain(|path| is_case(path));
    cases.sort();
    if cases.is_empty() {
        Err(error!(File, "neither {folder:?} nor a folder in it has a model.onnx"))
    } else {
        Ok(cases)
    }
}
