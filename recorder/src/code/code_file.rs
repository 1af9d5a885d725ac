//! One executable or library, kept as it was when the program ran.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gprof_analysis::symbols::Hook;
use memmap2::Mmap;
use object::{Object, ObjectSection};
use rustix::fs::{MemfdFlags, memfd_create};

use super::identity::{FileIdentity, lasting_path};
use crate::shared_memory::layout::PREFIX_BYTES;

/// What keeps a file's bytes for us.
pub enum Hold {
    /// Its path alone.
    Nothing,
    /// Outlives a deletion or a rename.
    Open(File),
    /// Outlives a write too.
    Copy(File),
}

impl Hold {
    /// A copy in memory, unless that fails or the file is written to meanwhile.
    pub fn copy_of(mut file: File, identity: FileIdentity) -> Self {
        let mut copy = || -> io::Result<Option<File>> {
            let mut copy = File::from(memfd_create("cargo-gprof-code", MemfdFlags::CLOEXEC)?);
            io::copy(&mut file, &mut copy)?;
            Ok((FileIdentity::from(file.metadata()?) == identity).then_some(copy))
        };
        copy().ok().flatten().map_or(Self::Open(file), Self::Copy)
    }
}

#[derive(Clone)]
pub struct CodeFile {
    pub path: PathBuf,
    /// `None` if it was never found.
    pub identity: Option<FileIdentity>,
    hold: Arc<Hold>,
    /// Made once, since it takes a descriptor for good.
    held_path: Arc<OnceLock<PathBuf>>,
    /// The sorted starts of the functions that may have a stub just before them, once stubs are planned.
    pub prefixed: Arc<OnceLock<Vec<u64>>>,
}

impl CodeFile {
    pub fn new(path: PathBuf, identity: Option<FileIdentity>, hold: Hold) -> Self {
        Self {
            path,
            identity,
            hold: hold.into(),
            held_path: Arc::default(),
            prefixed: Arc::default(),
        }
    }

    pub fn is_in_prefix(&self, address: u64) -> bool {
        let starts = self.prefixed.get().map_or(&[][..], Vec::as_slice);
        let next = starts.get(starts.partition_point(|&start| start <= address));
        next.is_some_and(|start| start - address <= PREFIX_BYTES as u64)
    }

    /// The link-time addresses of the linked runtime's code, if it has that.
    pub fn linked_runtime(&self) -> Option<Range<u64>> {
        let bytes = self.map()?;
        let elf = object::File::parse(&*bytes).ok()?;
        let section = elf.section_by_name(Hook::SECTION)?;
        Some(section.address()..section.address().checked_add(section.size())?)
    }

    pub fn labelled(label: &str) -> Self {
        Self::new(label.into(), None, Hold::Nothing)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The file as it was when the program ran, if that can still be had.
    pub fn open(&self) -> Option<File> {
        match &*self.hold {
            Hold::Nothing => open_if(&self.path, self.identity?),
            Hold::Open(file) => file.try_clone().ok().filter(|file| has(file, self.identity)),
            Hold::Copy(copy) => copy.try_clone().ok(),
        }
    }

    /// The bytes of what [`Self::open`] gives.
    pub fn map(&self) -> Option<Mmap> {
        // SAFETY: it is our own copy, or a file that was not written to since the program loaded it.
        unsafe { Mmap::map(&self.open()?) }.ok()
    }

    /// A path that leads to those bytes until we exit: its own, if that still does.
    pub fn lasting_path(&self) -> Option<PathBuf> {
        let in_place = self.identity.and_then(|then| open_if(&self.path, then));
        match in_place {
            Some(file) if !self.differs_from(&file) => Some(self.path.clone()),
            _ => self.open().map(|file| self.held_path.get_or_init(|| lasting_path(file)).clone()),
        }
    }

    /// Whether `file`, which has our identity, was written to in a way that left that alone.
    pub fn differs_from(&self, file: &File) -> bool {
        matches!(&*self.hold, Hold::Copy(copy) if !have_same_bytes(copy, file).unwrap_or(false))
    }
}

pub fn open_if(path: &Path, identity: FileIdentity) -> Option<File> {
    // Asked first, since opening a pipe or a device has effects.
    let file = identity.is_at(path).then(|| File::open(path).ok())??;
    has(&file, Some(identity)).then_some(file)
}

fn has(file: &File, identity: Option<FileIdentity>) -> bool {
    file.metadata().is_ok_and(|metadata| Some(metadata.into()) == identity)
}

fn have_same_bytes(one: &File, other: &File) -> io::Result<bool> {
    const BLOCK: usize = 1 << 16;
    let length = one.metadata()?.len();
    let (mut ones, mut others) = (vec![0; BLOCK], vec![0; BLOCK]);
    for offset in (0..length).step_by(BLOCK) {
        let bytes = (length - offset).min(BLOCK as u64) as usize;
        one.read_exact_at(&mut ones[..bytes], offset)?;
        other.read_exact_at(&mut others[..bytes], offset)?;
        if ones != others {
            return Ok(false);
        }
    }
    Ok(other.metadata()?.len() == length)
}
