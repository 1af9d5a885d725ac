//! The folder of wrappers and compiler shims that one build uses.
//!
//! Another run may be using the same folder, so every file appears whole or not at all.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use gprof_recorder::cache::{self, fingerprint, replace};
use serde::Serialize;

use crate::failure::{OrFail, Result};

pub struct Toolbox {
    folder: PathBuf,
}

impl Toolbox {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).or_cannot(format_args!("create {}", folder.display()))?;
        Ok(Self { folder: plain_alias(folder).unwrap_or_else(|| folder.to_owned()) })
    }

    /// Goes first on the build's `PATH`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn wrapper(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Puts a wrapper in place, with its instructions beside it.
    pub fn install(&self, wrapper: &str, plan: &impl Serialize) -> Result<()> {
        let path = self.wrapper(wrapper).with_extension("json");
        let writing = format_args!("write {}", path.display());
        let us = env::current_exe().or_cannot("find our own executable")?;
        put_link(&self.wrapper(wrapper), &us).or_cannot(writing)?;
        put_file(&path, &serde_json::to_string_pretty(plan).or_cannot(writing)?, 0o644)
            .or_cannot(writing)
    }
}

/// The value of a `PATH`, less some of its folders.
pub fn path_without(path: &OsStr, folders: &[impl AsRef<Path>]) -> OsString {
    let is_kept = |kept: &PathBuf| folders.iter().all(|folder| folder.as_ref() != kept);
    env::join_paths(env::split_paths(path).filter(is_kept)).unwrap_or_default()
}

/// Makefiles put `$(CC)` into shell commands unquoted. So a folder whose path has a space or the
/// like gets a second path, in the user's cache.
fn plain_alias(folder: &Path) -> Option<PathBuf> {
    let is_plain = |path: &Path| {
        path.to_string_lossy().chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c))
    };
    if is_plain(folder) {
        return None;
    }
    let alias = cache::folder()?.join(fingerprint(folder));
    (is_plain(&alias) && put_link(&alias, folder).is_ok()).then_some(alias)
}

/// An unchanged file is left alone: build systems watch the times of their tools.
pub fn put_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    replace(path, |new| {
        fs::write(new, text)?;
        fs::set_permissions(new, Permissions::from_mode(mode))
    })
}

pub fn put_link(path: &Path, destination: &Path) -> io::Result<()> {
    if fs::read_link(path).is_ok_and(|old| old == destination) {
        return Ok(());
    }
    replace(path, |new| symlink(destination, new))
}
