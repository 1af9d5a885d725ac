//! Finds a file that a process has mapped, when its path leads elsewhere or nowhere.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::code_file::open_if;
use super::identity::FileIdentity;

/// Where a process has the start of a file.
#[derive(Clone, Copy)]
pub struct Place {
    pub pid: u32,
    pub address: u64,
}

/// A line of `/proc/PID/maps`.
struct Listed {
    /// Leads to the file even when it is deleted, but only for root.
    link: PathBuf,
    path: PathBuf,
    is_deleted: bool,
}

impl Place {
    /// Opens the file by any way that is left. The identity rules out every wrong one.
    pub fn open(self, path: &Path, identity: FileIdentity) -> Option<File> {
        let open = |path: PathBuf| open_if(&path, identity);
        // A `memfd` has no other name than its descriptor.
        let descriptors = || fs::read_dir(self.entry("fd")).into_iter().flatten().flatten();
        open(path.to_owned())
            .or_else(|| open(self.entry("exe")))
            .or_else(|| open(self.entry("root").join(path.strip_prefix("/").ok()?)))
            .or_else(|| self.listed().and_then(|listed| open(listed.path).or(open(listed.link))))
            .or_else(|| descriptors().find_map(|descriptor| open(descriptor.path())))
    }

    /// The path and identity of a file that the process itself could not reach, as in a `chroot`.
    pub fn identify(self) -> Option<(PathBuf, FileIdentity)> {
        let Listed { link, path, is_deleted } = self.listed()?;
        let metadata = if is_deleted { link.metadata() } else { path.metadata() };
        Some((path, metadata.ok()?.into()))
    }

    fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    fn listed(self) -> Option<Listed> {
        let maps = fs::read(self.entry("maps")).ok()?;
        let start = self.address & !0xfff;
        let prefix = format!("{start:08x}-");
        let mut lines = maps.split(|&byte| byte == b'\n');
        let line = lines.find_map(|line| line.strip_prefix(prefix.as_bytes()))?;
        let end = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        let name = &line[line.iter().position(|&byte| byte == b'/')?..];
        let former_name = name.strip_suffix(b" (deleted)");
        Some(Listed {
            link: self.entry(&format!("map_files/{start:x}-{}", end.trim_start_matches('0'))),
            path: OsStr::from_bytes(former_name.unwrap_or(name)).into(),
            is_deleted: former_name.is_some(),
        })
    }
}
