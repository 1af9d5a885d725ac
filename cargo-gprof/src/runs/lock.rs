//! Keeps other commands out of a folder that a run will be stored in.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, OrFail, Result};

/// A file of its own, since the folder may be one that the program locks.
const LOCK_FILE: &str = ".cargo-gprof.lock";

/// A folder that is ours until this is dropped or we are killed.
pub struct LockedFolder {
    path: PathBuf,
    lock: File,
}

impl LockedFolder {
    /// Creates the folder if need be, and refuses one that another command has.
    pub fn take(path: &Path) -> Result<Self> {
        let locked = Self::try_take(path).or_cannot(format_args!("write to {}", path.display()));
        let busy = || Failure::new(format_args!("a run is going on in {}", path.display()));
        (locked.and_then(|locked| locked.ok_or_else(busy)))
            .map_err(|failure| failure.help("choose another folder with `--out DIR`"))
    }

    /// `None` if another command has it. A file system without locks refuses nobody.
    pub(super) fn try_take(path: &Path) -> io::Result<Option<Self>> {
        loop {
            fs::create_dir_all(path)?;
            let lock = OpenOptions::new().append(true).create(true).open(path.join(LOCK_FILE))?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                return Ok(None);
            }
            let locked = Self { path: path.to_owned(), lock };
            // Its last holder may have removed the file between our two calls.
            if locked.is_held() {
                return Ok(Some(locked));
            }
        }
    }

    /// False once the folder has been deleted or moved.
    pub(super) fn is_held(&self) -> bool {
        let identity = |file: io::Result<fs::Metadata>| file.ok().map(|it| (it.dev(), it.ino()));
        identity(self.lock.metadata()) == identity(fs::metadata(self.path.join(LOCK_FILE)))
    }
}

impl std::ops::Deref for LockedFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for LockedFolder {
    /// A folder in which nothing was stored goes too.
    fn drop(&mut self) {
        if self.is_held() {
            let _ = fs::remove_file(self.path.join(LOCK_FILE));
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// Also where the file system has no locks to tell by.
pub(super) fn is_in_use(folder: &Path) -> bool {
    File::open(folder.join(LOCK_FILE)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}
