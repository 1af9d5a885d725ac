//! What an executable's headers say about how it can be recorded.

use std::fs::{File, Metadata};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Architecture, Object, ObjectSymbol, ReadCache, ReadRef};

const HOOKS: [&str; 3] = ["mcount", "_mcount", "__fentry__"];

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

/// An ELF file.
#[derive(Debug, PartialEq, Eq)]
pub struct Executable {
    pub identity: FileIdentity,
    pub architecture: Architecture,
    pub is_static: bool,
    /// Whether it takes a counting hook from a shared library, as a `-pg` program does.
    pub counts_calls: bool,
}

impl Executable {
    /// `None` for a script, and for anything else that is not a readable ELF file.
    pub fn inspect(path: &Path) -> Option<Self> {
        let identity = path.metadata().ok().filter(Metadata::is_file)?.into();
        let cache = ReadCache::new(File::open(path).ok()?);
        let elf = object::File::parse(&cache).ok()?;
        let is_hook = |name| HOOKS.contains(&name);
        Some(Self {
            identity,
            architecture: elf.architecture(),
            is_static: match &elf {
                object::File::Elf32(elf) => !names_a_loader(elf),
                object::File::Elf64(elf) => !names_a_loader(elf),
                _ => return None,
            },
            counts_calls: elf.dynamic_symbols().any(|symbol| symbol.name().is_ok_and(is_hook)),
        })
    }
}

fn names_a_loader<'a>(elf: &ElfFile<'a, impl FileHeader, impl ReadRef<'a>>) -> bool {
    let mut segments = elf.elf_program_headers().iter();
    segments.any(|segment| segment.p_type(elf.endian()) == object::elf::PT_INTERP)
}

/// Whether a file holds or imports the part of glibc that writes `gmon.out`.
pub fn has_profiler(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let cache = ReadCache::new(file);
    object::File::parse(&cache).is_ok_and(|elf| {
        let mut symbols = elf.symbols().chain(elf.dynamic_symbols());
        symbols.any(|symbol| symbol.name() == Ok("_mcleanup"))
    })
}
