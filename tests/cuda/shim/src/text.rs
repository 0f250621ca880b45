//! Finds the kernels of a source, and joins sources, since a compiler takes long to start.

use std::collections::BTreeMap;

/// The start of the line before which many sources are the same.
const DIVIDER: &str = "\n// ---- ";

const KERNEL: &str = "extern \"C\" __global__";

const MAX_THREADS: u32 = 1024;

/// The shared headers of a source, and its own code.
fn split(source: &str) -> (&str, &str) {
    source.split_at(source.find(DIVIDER).unwrap_or(0))
}

/// The name of each kernel, and its launch bound.
pub(crate) fn entries(source: &str) -> impl Iterator<Item = (&str, u32)> {
    source.split(KERNEL).skip(1).filter_map(|rest| {
        let bounded =
            rest.split_once('(').filter(|(before, _)| before.trim_end().ends_with("__launch_bounds__"));
        let (bound, rest) = bounded.and_then(|(_, after)| after.split_once(')')).unwrap_or(("", rest));
        let bound = bound.split(',').next().and_then(|threads| threads.trim().parse().ok());
        Some((rest.split_once('(')?.0.split_whitespace().last()?, bound.unwrap_or(MAX_THREADS)))
    })
}

/// The symbol that launches a kernel of the source with this key.
pub(crate) fn launcher(key: u64, entry: &str) -> String {
    format!("launch_{key:x}_{entry}")
}

/// Groups of up to `size` sources that have the same headers.
pub fn batches<'a>(sources: impl IntoIterator<Item = &'a str>, size: usize) -> Vec<Vec<&'a str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    sources.into_iter().for_each(|source| groups.entry(split(source).0).or_default().push(source));
    groups.values().flat_map(|group| group.chunks(size).map(<[_]>::to_vec)).collect()
}

/// One source for a [batch](batches). The code of source `i` is in the namespace `part{i}`.
pub fn concatenate(batch: &[&str]) -> String {
    let mut whole = batch.first().map_or("", |first| split(first).0).to_owned();
    for (index, source) in batch.iter().enumerate() {
        let own = split(source).1.replace(KERNEL, "__global__");
        whole += &format!("\nnamespace part{index} {{{own}\n}}\n");
    }
    whole
}

/// Turns each `extern __shared__ E name[];` into a pointer to the block's memory.
pub(crate) fn with_dynamic_shared(source: &str) -> String {
    let mut pieces = source.split("extern __shared__ ");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (declaration, rest) = piece.split_once("[]").unwrap_or_default();
        let (element, name) = declaration.rsplit_once(' ').unwrap_or_default();
        format!("{done}{element}* const {name} = reinterpret_cast<{element}*>(shim::dynamic_shared){rest}")
    })
}
