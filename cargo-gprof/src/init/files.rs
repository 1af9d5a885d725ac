//! Writes into the user's project without losing anything of theirs.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Display, Path, PathBuf};

use crate::console;
use crate::failure::{OrFail, Result};

/// A file that `init` wants to exist.
pub struct NewFile {
    pub path: PathBuf,
    pub text: String,
}

impl NewFile {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }

    /// Writes the file, unless another version is there and `force` is off.
    pub fn install(&self, force: bool) -> Result<()> {
        let name = shown(&self.path);
        let exists = self.path.symlink_metadata().is_ok();
        if exists && self.is_current() {
            console::status("Unchanged", name);
        } else if exists && !force {
            console::warning(format_args!(
                "kept {name}, which differs from the template; --force replaces it"
            ));
        } else {
            replace(&self.path, &self.text)?;
            console::status(if exists { "Replaced" } else { "Created" }, name);
        }
        Ok(())
    }

    /// Git and editors change line ends, and that is no edit.
    fn is_current(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|text| text.lines().eq(self.text.lines()))
    }
}

/// Writes all of `text` or nothing. An old file keeps its mode, its owner and its symbolic links.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mode = Permissions::from_mode(0o666);
        let mut new = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        if path.exists() {
            // Renaming over a read-only file would succeed; opening it does not.
            let old = File::options().append(true).open(&path)?.metadata()?;
            new.as_file().set_permissions(old.permissions())?;
            // Only root may give a file away, and only root needs to.
            let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        }
        new.write_all(text.as_bytes())?;
        new.persist(&path)?;
        Ok(())
    };
    write().or_cannot(format_args!("write {}", shown(path)))
}

pub fn shown(path: &Path) -> Display<'_> {
    console::from_here(path).display()
}
