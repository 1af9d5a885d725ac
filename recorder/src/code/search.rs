//! Finds a file that a process has mapped, when its path leads elsewhere or nowhere.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::code_file::open_if;
use super::identity::FileIdentity;
use crate::process::maps::{self, Region};

/// Where a process has the start of a file.
#[derive(Clone, Copy)]
pub struct Place {
    pub pid: u32,
    pub address: u64,
}

impl Place {
    /// Opens the file by any way that is left. The identity rules out every wrong one.
    pub fn open(self, path: &Path, identity: FileIdentity) -> Option<File> {
        let open = |path: PathBuf| open_if(&path, identity);
        // A `memfd` has no other name than its descriptor.
        let descriptors = || fs::read_dir(self.entry("fd")).into_iter().flatten().flatten();
        let as_listed = |it: Region| open(it.last_path().into()).or(open(it.link(self.pid)));
        open(path.to_owned())
            .or_else(|| open(self.entry("exe")))
            .or_else(|| open(self.entry("root").join(path.strip_prefix("/").ok()?)))
            .or_else(|| self.listed().and_then(as_listed))
            .or_else(|| descriptors().find_map(|descriptor| open(descriptor.path())))
    }

    /// The path and identity of a file that the process itself could not reach, as in a `chroot`.
    pub fn identify(self) -> Option<(PathBuf, FileIdentity)> {
        let region = self.listed()?;
        let is_deleted = region.former_path().is_some();
        let way = if is_deleted { &region.link(self.pid) } else { &region.path };
        Some((region.last_path().into(), way.metadata().ok()?.into()))
    }

    fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    fn listed(self) -> Option<Region> {
        let start = self.address & !0xfff;
        maps::read(self.pid).into_iter().find(|it| it.start == start && it.path.is_absolute())
    }
}
