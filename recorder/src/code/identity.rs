//! Holds on to a file that may be rebuilt or deleted during a run.

use std::fs::{File, Metadata};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Tells a file from one that has since taken its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    pub device: u64,
    pub inode: u64,
    pub modified_nanoseconds: u64,
}

impl FileIdentity {
    pub fn is_at(self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| Self::from(metadata) == self)
    }
}

impl From<Metadata> for FileIdentity {
    fn from(metadata: Metadata) -> Self {
        let modified =
            metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            modified_nanoseconds: modified as u64,
        }
    }
}

/// A path that leads to `file` until we exit, even if it is deleted.
pub fn lasting_path(file: File) -> PathBuf {
    format!("/proc/self/fd/{}", file.into_raw_fd()).into()
}
