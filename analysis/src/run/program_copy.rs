//! A run folder's copy of the program. Runs of one build share it through hard links, so it lasts
//! as long as the last of them, and each folder can still be moved or deleted by itself.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::symbols::Binary;

const COMPARED_BYTES: usize = 1 << 16;

/// What is to be copied.
pub(super) struct ProgramCopy<'a> {
    pub bytes: &'a [u8],
    /// The most that the copy may allow.
    pub mode: u32,
    /// When the original last changed, which no tool can set. The copy gets it as its own time.
    pub changed: Option<SystemTime>,
}

impl<'a> ProgramCopy<'a> {
    pub fn of(program: &'a Binary) -> Self {
        let metadata = fs::metadata(program.path()).ok();
        let mode = metadata.as_ref().map_or(0, |metadata| metadata.mode());
        let changed = metadata.and_then(|it| {
            let since_epoch = Duration::new(it.ctime().try_into().ok()?, it.ctime_nsec() as u32);
            SystemTime::UNIX_EPOCH.checked_add(since_epoch)
        });
        // The copy may get another group, so that has only what everyone had.
        let for_all = mode & mode >> 3 & 0o5;
        Self { bytes: &program.bytes, mode: 0o600 | mode & 0o100 | for_all << 3 | for_all, changed }
    }

    /// Creates `path`, as a link to one of the `earlier` copies if it can.
    pub fn write(&self, path: &Path, earlier: impl Iterator<Item = PathBuf>) -> io::Result<()> {
        let create = || OpenOptions::new().write(true).create_new(true).mode(self.mode).open(path);
        // A copy is shared only if a new one would have the same owner and mode.
        let new = create()?.metadata()?;
        fs::remove_file(path)?;
        let is_alike = |it: fs::Metadata| {
            (it.uid(), it.mode(), it.len()) == (new.uid(), new.mode(), self.bytes.len() as u64)
        };
        let mut equal = earlier
            .filter(|copy| fs::symlink_metadata(copy).is_ok_and(is_alike) && self.is_in(copy));
        if equal.any(|copy| fs::hard_link(copy, path).is_ok()) {
            return Ok(());
        }
        let mut file = create()?;
        file.write_all(self.bytes)?;
        let _ = self.changed.map(|time| file.set_modified(time));
        Ok(())
    }

    /// Reads it piece by piece, since a mapping would add all of it to our peak memory. One with
    /// the original's length, time and first piece, which has the build ID, was made from it.
    fn is_in(&self, copy: &Path) -> bool {
        let Ok(mut file) = File::open(copy) else { return false };
        let mut buffer = vec![0; COMPARED_BYTES];
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        let pieces = if modified.is_ok_and(|it| Some(it) == self.changed) { 1 } else { usize::MAX };
        self.bytes.chunks(COMPARED_BYTES).take(pieces).all(|expected| {
            let found = &mut buffer[..expected.len()];
            file.read_exact(found).is_ok() && found == expected
        })
    }
}
