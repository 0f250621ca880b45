//! The part that talks to Cargo and to the file system.

use std::path::Path;
use std::{env, fs, process};

/// The file that `opsmith::include_ops!()` includes.
const OUTPUT: &str = "opsmith_ops.rs";

/// Generates the ops of a manifest, for `opsmith::include_ops!()`. Call it once, from `build.rs`.
///
/// The path is relative to the package's root. If the manifest has errors, this prints them all and
/// ends the build script with a failure.
pub fn build(manifest: impl AsRef<Path>) {
    let manifest = manifest.as_ref();
    println!("cargo::rerun-if-changed={}", manifest.display());
    let result = match env::var_os("OUT_DIR") {
        Some(folder) => write(manifest, &Path::new(&folder).join(OUTPUT)),
        None => Err("error: `OUT_DIR` is not set; call `opsmith_codegen::build` from build.rs".to_owned()),
    };
    if let Err(message) = result {
        eprintln!("{message}");
        process::exit(1);
    }
}

fn write(manifest: &Path, output: &Path) -> Result<(), String> {
    let name = manifest.display().to_string();
    let text = fs::read_to_string(manifest).map_err(|error| {
        format!(
            "error: cannot read `{name}`: {error}\nit must be UTF-8 text, at a path relative to Cargo.toml"
        )
    })?;
    let code = crate::generate(&name, &text).map_err(|errors| errors.to_string())?;
    // A newer file would recompile the crate, though only a comment in the manifest changed.
    if fs::read(output).is_ok_and(|old| old == code.as_bytes()) {
        return Ok(());
    }
    fs::write(output, code).map_err(|error| format!("error: cannot write `{}`: {error}", output.display()))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_change_rewrites_the_file() {
        let folder = env::temp_dir().join(format!("opsmith-codegen-{}", process::id()));
        fs::create_dir_all(&folder).unwrap();
        let (manifest, output) = (folder.join("ops.toml"), folder.join(OUTPUT));
        let is_rewritten = |body: &str| {
            fs::write(&manifest, format!("[op.f]\ninputs = ['x']\ndtypes = ['f32']\nelementwise = {body}"))
                .unwrap();
            let file = fs::File::options().create(true).append(true).open(&output).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            write(&manifest, &output).unwrap();
            fs::metadata(&output).unwrap().modified().unwrap() != SystemTime::UNIX_EPOCH
        };
        assert_eq!(["'-x'", "'-x' # negates", "'x'"].map(is_rewritten), [true, false, true]);
        fs::remove_dir_all(folder).unwrap();
    }

    #[test]
    fn a_missing_manifest_is_named() {
        let message = write(Path::new("absent.toml"), Path::new("unused")).unwrap_err();
        assert!(message.starts_with("error: cannot read `absent.toml`: "), "{message}");
    }
}
