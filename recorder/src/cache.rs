//! Files that are kept between runs. Several runs may share them, so each appears whole or not at all.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Ours among the user's caches, which may not exist yet.
pub fn folder() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("cargo-gprof"))
}

/// Has `make` create a file elsewhere, and then moves it to `path`.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let new = staging.path().join("new");
    make(&new)?;
    fs::rename(new, path)
}

/// Keeps `value` under `name`, if its `grounds` are known and the cache can be written.
pub fn keep(name: &str, value: &impl Serialize, grounds: Option<String>) {
    if let (Some(folder), Some(grounds)) = (folder(), grounds) {
        let write = |new: &Path| fs::write(new, serde_json::to_vec(&(grounds, value))?);
        let _ = replace(&folder.join(name), write);
    }
}

/// What was kept under `name`, if its `grounds` are still the same.
pub fn recall<T: DeserializeOwned>(
    name: &str,
    grounds: impl Fn(&T) -> Option<String>,
) -> Option<T> {
    let (kept, value): (String, T) =
        serde_json::from_slice(&fs::read(folder()?.join(name)).ok()?).ok()?;
    (grounds(&value)? == kept).then_some(value)
}

/// A short name that changes when `value` does.
pub fn fingerprint(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:010x}", hasher.finish() >> 24)
}
