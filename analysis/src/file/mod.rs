//! Opens the files that users name.

pub mod error;
pub mod layout;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use memmap2::Mmap;

use error::Fault;

/// The most bytes that a kind of file may have, and how an error puts that.
#[derive(Clone, Copy)]
pub struct Limit(pub u64, pub &'static str);

/// A regular file with something in it, and its size. A pipe or a device could hang us.
pub fn open(path: &Path) -> Result<(File, u64), Fault> {
    let metadata = fs::metadata(path)?;
    match metadata.len() {
        _ if !metadata.is_file() => Err(Fault::NotAFile),
        0 => Err(Fault::Empty),
        size => Ok((File::open(path)?, size)),
    }
}

/// The bytes of a file. One that is too large is refused unread.
pub fn read(path: &Path, Limit(most_bytes, limit): Limit) -> Result<Vec<u8>, Fault> {
    let (file, size) = open(path)?;
    if size > most_bytes {
        return Err(Fault::TooLarge(limit));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The CRC-32 of a file of any size.
pub fn checksum(path: &Path) -> Result<u32, Fault> {
    let mut file = BufReader::with_capacity(64 << 10, open(path)?.0);
    let mut hasher = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(hasher.finalize())
}

/// The bytes of an ELF file, read only as far as they are used.
pub fn map(path: &Path) -> Result<Mmap, Fault> {
    let (file, _) = open(path)?;
    // SAFETY: not assured, since no lock stops another process from writing to the file. If one
    // does while we name its addresses, we read mixed bytes, or die of SIGBUS if it is cut short.
    // We accept that for ELF files alone: linkers replace them whole, and a copy of gigabytes of
    // debug information would cost far more than the few pages that a profile needs.
    Ok(unsafe { Mmap::map(&file) }?)
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
