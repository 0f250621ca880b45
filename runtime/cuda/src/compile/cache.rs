//! Compiled kernels on disk.
//!
//! An entry is one file, named by its key, that holds a digest of the key and the image, and then
//! the image. It is renamed into place, so a reader sees a whole entry or none. One whose digest is
//! wrong counts as missing, and is replaced.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{cmp, env};

use sha2::{Digest, Sha256};

/// Past this, the entries that were used longest ago go.
const MOST_BYTES: u64 = 256 << 20;

const EXTENSION: &str = "kernel";

/// A digest of all that an image depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key([u8; 32]);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let add = |digest: Sha256, part: &str| {
            digest.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
        };
        Self(parts.into_iter().fold(Sha256::new(), add).finalize().into())
    }

    fn seal(&self, image: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(image).finalize().into()
    }
}

#[derive(Debug)]
pub(super) struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    /// The cache in `folder`, or else in the user's cache folder. An empty path, or no home, means none.
    pub fn at(folder: Option<PathBuf>) -> Option<Self> {
        let of_user = || {
            let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("opsmith/cuda"))
        };
        let folder = folder.or_else(of_user).filter(|folder| !folder.as_os_str().is_empty())?;
        Some(Self { folder, most_bytes: MOST_BYTES })
    }

    fn path(&self, key: &Key) -> PathBuf {
        let name: String = key.0.iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(name).with_extension(EXTENSION)
    }

    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let (_, image) = bytes.split_first_chunk().filter(|(seal, image)| **seal == key.seal(image))?;
        // The time says what was used last. On a read-only disk it stays, and nothing is removed either.
        _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(image.to_vec())
    }

    pub fn write(&self, key: &Key, image: &[u8]) -> io::Result<()> {
        let mut folder = DirBuilder::new();
        // What is in it gets run, so other users may not write there.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        // It has the extension too, so that one left by a process that died is removed in its turn.
        let mut file = tempfile::NamedTempFile::with_suffix_in(format!(".{EXTENSION}"), &self.folder)?;
        file.write_all(&[&key.seal(image), image].concat())?;
        file.persist(self.path(key))?;
        self.shrink()
    }

    /// Files of other kinds are left alone, since the folder may be anyone's.
    fn shrink(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let path =
                Some(entry.path()).filter(|path| path.extension().is_some_and(|own| own == EXTENSION))?;
            let file = entry.metadata().ok()?;
            Some((cmp::Reverse(file.modified().ok()?), file.len(), path))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in entries {
            kept += bytes;
            if kept > self.most_bytes {
                // Another process may have been quicker.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn new_cache(most_bytes: u64) -> (tempfile::TempDir, Cache) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("new/folder");
        (root, Cache { folder, most_bytes })
    }

    #[test]
    fn a_key_depends_on_every_part_and_on_where_each_ends() {
        let keys = [&["ab", "c"][..], &["a", "bc"], &["ab", "d"], &["ab", "c", ""]]
            .map(|parts| Key::of(parts.to_vec()));
        assert!((0..keys.len()).all(|index| !keys[..index].contains(&keys[index])));
    }

    #[test]
    fn any_damage_is_a_miss_that_a_write_repairs() {
        let ((_root, cache), key, image) = (new_cache(MOST_BYTES), Key::of(["a"]), b"an image".to_vec());
        assert_eq!(cache.read(&key), None);
        cache.write(&key, &image).unwrap();
        let whole = fs::read(cache.path(&key)).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped, &whole[..position], &[&whole[..], &[0]].concat()] {
                fs::write(cache.path(&key), damaged).unwrap();
                assert_eq!(cache.read(&key), None);
            }
        }
        cache.write(&key, &image).unwrap();
        assert_eq!(cache.read(&key), Some(image));

        let other = Key::of(["b"]);
        fs::copy(cache.path(&key), cache.path(&other)).unwrap();
        assert_eq!(cache.read(&other), None);
    }

    #[test]
    fn readers_see_whole_entries_among_many_writers() {
        let ((_root, cache), key) = (new_cache(MOST_BYTES), Key::of(["a"]));
        std::thread::scope(|scope| {
            for writer in 1..=4 {
                let (cache, key) = (&cache, &key);
                scope.spawn(move || {
                    for _ in 0..25 {
                        cache.write(key, &vec![writer; 4000 * usize::from(writer)]).unwrap();
                        let image = cache.read(key).unwrap();
                        assert_eq!(image, vec![image[0]; 4000 * usize::from(image[0])]);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    }

    #[test]
    fn the_entries_that_were_used_longest_ago_go_and_other_files_stay() {
        let ((_root, cache), keys) = (new_cache(3 * 132), ["a", "b", "c", "d"].map(|name| Key::of([name])));
        for (key, seconds) in keys[..3].iter().zip(1..) {
            cache.write(key, &[0; 100]).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            File::open(cache.path(key)).unwrap().set_modified(time).unwrap();
        }
        fs::write(cache.folder.join("notes.txt"), [0; 1000]).unwrap();
        cache.read(&keys[0]).unwrap();
        cache.write(&keys[3], &[0; 100]).unwrap();
        assert_eq!(keys.map(|key| cache.read(&key).is_some()), [true, false, true, true]);
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[test]
    fn a_folder_that_cannot_be_written_only_misses() {
        let ((root, cache), key) = (new_cache(MOST_BYTES), Key::of(["a"]));
        fs::write(root.path().join("new"), "a file, where a folder is needed").unwrap();
        assert!(cache.write(&key, b"an image").is_err() && cache.read(&key).is_none());
        assert!(Cache::at(Some(PathBuf::new())).is_none());
    }
}
