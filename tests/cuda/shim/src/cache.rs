//! Calls g++, and keeps what it makes. A file appears whole or not at all, so processes can share the folder.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::{env, fs, io, thread};

use crate::text;

const HEADER: &str = include_str!("shim.h");
const FIBERS: &str = include_str!("fibers.cpp");

/// Fortified jumps refuse to change stacks.
const FLAGS: &[&str] =
    &["-std=c++17", "-shared", "-fPIC", "-pipe", "-w", "-ffp-contract=off", "-U_FORTIFY_SOURCE"];

/// The sources that one call of g++ takes.
const BATCH: usize = 48;

pub(crate) fn key(source: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    hasher.finish()
}

/// The folder of compiled sources, which has the header and the scheduler.
fn folder() -> Result<&'static Path, String> {
    static FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
        let beside = || env::current_exe().map(|test| test.with_file_name("cuda-shim"));
        let cache = env::var_os("OPSMITH_SHIM_CACHE")
            .map_or_else(beside, |given| Ok(given.into()))
            .map_err(describe)?;
        let folder = cache.join(format!("{:x}", key(&[HEADER, FIBERS, &FLAGS.concat()].concat())));
        if !folder.join("fibers.so").exists() {
            let header = temporary(&folder, "h");
            fs::create_dir_all(&folder).and_then(|()| fs::write(&header, HEADER)).map_err(describe)?;
            fs::rename(header, folder.join("shim.h")).map_err(describe)?;
            let built = compile(&folder, FIBERS, &["-O2".as_ref(), "-pthread".as_ref()])?;
            fs::rename(built, folder.join("fibers.so")).map_err(describe)?;
        }
        Ok(folder)
    });
    FOLDER.as_deref().map_err(Clone::clone)
}

fn describe(error: io::Error) -> String {
    format!("the shim needs g++ and a folder that it can write to: {error}")
}

fn temporary(folder: &Path, extension: &str) -> PathBuf {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    // A test and a library that it loads may each have this crate, and so a counter of their own.
    folder.join(format!("part-{}-{:p}-{}.{extension}", process::id(), &COUNT, COUNT.fetch_add(1, Relaxed)))
}

/// Makes a shared library under a temporary name.
fn compile(folder: &Path, source: &str, more: &[&Path]) -> Result<PathBuf, String> {
    let (input, output) = (temporary(folder, "cpp"), temporary(folder, "so"));
    fs::write(&input, source).map_err(describe)?;
    let result = Command::new("g++").args(FLAGS).arg(&input).args(more).arg("-o").arg(&output).output();
    fs::remove_file(input).map_err(describe)?;
    let result = result.map_err(describe)?;
    if result.status.success() {
        Ok(output)
    } else {
        Err(String::from_utf8_lossy(&result.stderr).into_owned())
    }
}

fn path_of(folder: &Path, source: &str) -> PathBuf {
    folder.join(format!("{:x}.so", key(source)))
}

/// Compiles sources that have the same headers into one file, which gets the name of each.
fn build(folder: &Path, batch: &[&str]) -> Result<(), String> {
    let mut whole = format!("#include \"shim.h\"\n{}", text::with_dynamic_shared(&text::concatenate(batch)));
    for (index, source) in batch.iter().enumerate() {
        for (entry, _) in text::entries(source) {
            whole += &format!(
                "extern \"C\" [[gnu::visibility(\"default\")]] const char* {}(const shim::Launch& launch) \
                 {{ return shim::launch(part{index}::{entry}, launch); }}\n",
                text::launcher(key(source), entry)
            );
        }
    }
    let built = compile(folder, &whole, &["-fvisibility=hidden".as_ref(), &folder.join("fibers.so")])?;
    for source in batch {
        match fs::hard_link(&built, path_of(folder, source)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(describe(error)),
            _ => {}
        }
    }
    fs::remove_file(built).map_err(describe)
}

/// The file that has `source` compiled.
pub(crate) fn library(source: &str) -> Result<PathBuf, String> {
    let (folder, path) = folder().map(|folder| (folder, path_of(folder, source)))?;
    if path.exists() { Ok(path) } else { build(folder, &[source]).map(|()| path) }
}

/// Compiles many sources at a time, on every core, so that [`Library::compile`](crate::Library::compile) finds them.
pub fn precompile<S: AsRef<str>>(sources: &[S]) -> Result<(), String> {
    let folder = folder()?;
    let missing = sources.iter().map(S::as_ref).filter(|source| !path_of(folder, source).exists());
    let missing: std::collections::BTreeSet<_> = missing.collect();
    let waiting = Mutex::new(text::batches(missing, BATCH));
    let next = || waiting.lock().ok()?.pop();
    thread::scope(|scope| {
        let work = || std::iter::from_fn(next).try_for_each(|batch| build(folder, &batch));
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().map_err(|_| "a worker panicked".to_owned())?)
    })
}
