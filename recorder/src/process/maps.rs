//! What a process has mapped, from `/proc/PID/maps`.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const DELETED: &[u8] = b" (deleted)";

/// One line of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    pub is_code: bool,
    /// In the file.
    pub offset: u64,
    pub device: (u32, u32),
    /// 0 for memory that is in no file.
    pub inode: u64,
    pub path: PathBuf,
}

/// `pid` may be `"self"`. Nothing if we may not look.
pub fn read(pid: impl Display) -> Vec<Region> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').filter_map(Region::parse).collect()
}

impl Region {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = field()?.split_once('-')?;
        let (is_code, offset) = (field()?.contains('x'), hex(field()?)?);
        let (major, minor) = field()?.split_once(':')?;
        let (device, inode) = ((hex(major)? as u32, hex(minor)? as u32), field()?.parse().ok()?);
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
        Some(Self { start: hex(start)?, end: hex(end)?, is_code, offset, device, inode, path })
    }

    /// The path that its file had, if that has been deleted or replaced.
    pub fn former_path(&self) -> Option<&Path> {
        Some(OsStr::from_bytes(self.path.as_os_str().as_bytes().strip_suffix(DELETED)?).as_ref())
    }

    /// Its file's path, or else the one that it had.
    pub fn last_path(&self) -> &Path {
        self.former_path().unwrap_or(&self.path)
    }

    /// Leads to the file even when it is deleted, but only for root.
    pub fn link(&self, pid: u32) -> PathBuf {
        format!("/proc/{pid}/map_files/{:x}-{:x}", self.start, self.end).into()
    }

    pub fn is_vdso(&self) -> bool {
        self.path == Path::new("[vdso]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_loses_the_mark_of_deletion() {
        let line = b"7f00-7f80 r-xp 00001000 fe:01 42      /opt/my app/lib.so (deleted)";
        let region = Region::parse(line).unwrap();
        assert!(region.is_code);
        assert_eq!(
            (region.start, region.offset, region.device, region.inode),
            (0x7f00, 0x1000, (254, 1), 42)
        );
        assert_eq!(region.former_path(), Some(Path::new("/opt/my app/lib.so")));
    }
}
