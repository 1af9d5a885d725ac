//! Opens the files that users name.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use memmap2::Mmap;

use crate::error::Fault;

/// A regular file with something in it, and its size. A pipe or a device could hang us.
pub fn open(path: &Path) -> Result<(File, u64), Fault> {
    let metadata = fs::metadata(path)?;
    match metadata.len() {
        _ if !metadata.is_file() => Err(Fault::NotAFile),
        0 => Err(Fault::Empty),
        size => Ok((File::open(path)?, size)),
    }
}

/// The bytes of a file, read only as far as they are used.
pub fn map(path: &Path) -> Result<Mmap, Fault> {
    let (file, _) = open(path)?;
    // SAFETY: linkers and editors replace a file; they do not shorten one that is open.
    Ok(unsafe { Mmap::map(&file) }?)
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
