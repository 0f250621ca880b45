//! Fetches the model into the user's cache.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::model::Loaded;

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";

/// The files of that revision, and their sizes.
const FILES: [(&str, u64); 4] = [
    ("config.json", 612),
    ("sentence_bert_config.json", 53),
    ("tokenizer.json", 466_247),
    ("model.safetensors", 90_868_376),
];

/// The folder of the default model, after downloading what it lacks.
pub fn default_model() -> Loaded<PathBuf> {
    let cache =
        cache_folder().ok_or("there is no cache folder; set XDG_CACHE_HOME, or pass `--model DIR`")?;
    let folder = cache.join("opsmith").join(REPOSITORY).join(REVISION);
    let hub = env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
    let hub = hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
    let is_missing =
        |&(name, size): &(&str, u64)| !fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == size);
    if !FILES.iter().any(is_missing) {
        return Ok(folder);
    }
    let _lock = lock(&folder).map_err(|cause| {
        format!(
            "cannot write to {folder:?}: {cause}\nset XDG_CACHE_HOME to another folder, or pass `--model DIR`"
        )
    })?;
    for (name, size) in FILES.into_iter().filter(is_missing) {
        let (url, path) = (format!("{hub}/{REPOSITORY}/resolve/{REVISION}/{name}"), folder.join(name));
        eprintln!("downloading {name} to {}", folder.display());
        fetch(&url, &path, size).map_err(|cause| {
            format!(
                "cannot download {url}: {cause}\ntry again, or pass a copy of the model with `--model DIR`"
            )
        })?;
    }
    Ok(folder)
}

/// Makes the folder, and waits until no one else is downloading to it.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".lock"))?;
    file.lock()?;
    Ok(file)
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    variable("XDG_CACHE_HOME")
        .or_else(|| variable("LOCALAPPDATA"))
        .or_else(|| Some(env::home_dir()?.join(in_home)))
}

/// Downloads a file of a known size. `path` gets all of it or nothing.
pub fn fetch(url: &str, path: &Path, size: u64) -> Loaded<()> {
    let partial = path.with_added_extension("part");
    let result = save(url, &partial, size).and_then(|()| Ok(fs::rename(&partial, path)?));
    if result.is_err() {
        _ = fs::remove_file(&partial);
    }
    result
}

fn save(url: &str, path: &Path, size: u64) -> Loaded<()> {
    #[allow(deprecated, reason = "it lacks post-quantum secrecy, which a public file does not need")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if one is installed already.
    _ = provider.install_default();
    let config = Agent::config_builder()
        // The system's roots include those of a company's proxy.
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)))
        .timeout_recv_body(Some(Duration::from_secs(3600)));
    let body = config.build().new_agent().get(url).call()?.into_body().into_reader();
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let progress = ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut file = File::create(path).map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
    if io::copy(&mut progress.wrap_read(body.take(size + 1)), &mut file)? != size {
        return Err(format!("the server did not send the {size} bytes that the file has").into());
    }
    Ok(file.sync_all()?)
}
