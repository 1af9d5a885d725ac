//! The files that the program's code comes from, and where each process has them mapped.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use gprof_analysis::events::{Address, Module};
use gprof_analysis::system_folders::is_system_file;
use rustc_hash::FxHashMap;

pub use super::code_file::CodeFile;
use super::code_file::{Hold, open_if};
use super::identity::FileIdentity;
use super::return_sites::ReturnSites;
use super::search::Place;
use crate::shared_memory::layout::{
    self, MODULE_NOT_LOADABLE, MODULE_PROGRAM, MODULE_RECORDER, MODULE_STUBS, MODULE_VDSO,
    ModuleRecord,
};

/// Indices of the code that is in no file of the program's. [`Address::module`] is such an index
/// until the recording is assembled.
pub const GENERATED: usize = 0;
pub const VDSO: usize = 1;
pub const RECORDER: usize = 2;
/// The middle of a stack that was too deep to follow.
pub const LEFT_OUT: usize = 3;
/// These two stand in for the stack of a thread that had no core, or that we may not look at.
pub const READY: usize = 4;
pub const UNSEEN: usize = 5;
/// The thunks of all plans for library calls, in the order in which those were made.
pub const THUNKS: usize = 6;

/// Of the file in memory that the recorder is loaded from.
pub const RECORDER_NAME: &str = "cargo-gprof-recorder";

/// Well under the usual limit on descriptors. Further files are opened again when needed.
const MOST_HELD_OPEN: usize = 700;
/// A file may be written over once it is unloaded, so we copy those that are worth the memory.
const LARGEST_LIBRARY_COPIED: u64 = 128 << 20;
const LARGEST_PROGRAM_COPIED: u64 = 16 << 20;
const MOST_BYTES_COPIED: u64 = 512 << 20;

impl CodeFile {
    /// Whether it came with the operating system.
    pub fn is_systems(&self) -> bool {
        is_system_file(&self.path)
    }

    pub fn module(&self) -> Module {
        Module { name: self.name(), path: self.lasting_path() }
    }
}

/// Where a file lies in a process.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub file: usize,
    pub bias: u64,
    pub start: u64,
    pub end: u64,
    /// For stubs, which are in no file: the place in the recorder that has their unwind rules.
    pub stand_in: Option<u64>,
}

impl Mapping {
    pub fn address(&self, in_process: u64) -> Address {
        let in_module = self.stand_in.unwrap_or(in_process.wrapping_sub(self.bias));
        Address { module: self.file, in_module }
    }
}

pub struct Files {
    pub list: Vec<CodeFile>,
    /// Programs that were started but could not load the recorder.
    pub not_loadable: Vec<PathBuf>,
    pub return_sites: ReturnSites,
    /// The latest file with each identity, and its time of change when it was last seen.
    by_identity: FxHashMap<FileIdentity, (usize, u64)>,
    never_found: FxHashMap<PathBuf, usize>,
    held_open: usize,
    bytes_copied: u64,
    mappings: FxHashMap<u32, Mapping>,
}

impl Files {
    pub fn new() -> Self {
        Self {
            list: [
                "[generated code]",
                "[vdso]",
                "[recorder]",
                "[frames left out]",
                "[ready]",
                "[stack unseen]",
                "[thunks]",
            ]
            .map(CodeFile::labelled)
            .into(),
            not_loadable: Vec::new(),
            return_sites: ReturnSites::default(),
            by_identity: FxHashMap::default(),
            never_found: FxHashMap::default(),
            held_open: 0,
            bytes_copied: 0,
            mappings: FxHashMap::default(),
        }
    }

    /// Its unwind rules are needed where a stack passes through one of its wrappers.
    pub fn find_recorder_at(&mut self, path: &Path) {
        let identity = path.metadata().ok().map(FileIdentity::from);
        self.list[RECORDER] = CodeFile::new(path.to_owned(), identity, Hold::Nothing);
    }

    pub fn mapping(&self, number: u32) -> Option<Mapping> {
        self.mappings.get(&number).copied()
    }

    /// The index of the executable that has this module number.
    pub fn program(&self, number: u32) -> usize {
        self.mapping(number).map_or(GENERATED, |mapping| mapping.file)
    }

    /// The index of the file at `path` as it is now.
    pub fn add_path(&mut self, path: &Path) -> usize {
        let Ok(identity) = path.metadata().map(FileIdentity::from) else {
            return self.add_missing(path.to_owned());
        };
        let index = self.add(path, identity, open_if(path, identity), 0);
        self.by_identity.insert(identity, (index, 0));
        index
    }

    /// The index of a file that a process knows by `path`. Without its bytes, it is only a name.
    pub fn add_opened(&mut self, path: &Path, file: Option<File>) -> usize {
        match file.as_ref().and_then(|file| file.metadata().ok()) {
            Some(metadata) => self.add(path, metadata.into(), file, 0),
            None => self.add_missing(path.to_owned()),
        }
    }

    pub fn add_record(&mut self, record: &ModuleRecord, path: &[AtomicU8]) {
        let path = PathBuf::from(OsString::from_vec(layout::text(path)));
        let start = record.start.load(Relaxed);
        let file = match record.kind.load(Relaxed) {
            MODULE_VDSO => VDSO,
            MODULE_RECORDER | MODULE_STUBS => RECORDER,
            MODULE_NOT_LOADABLE if self.not_loadable.contains(&path) => return,
            MODULE_NOT_LOADABLE => return self.not_loadable.push(path),
            _ => self.add_mapped(record, path),
        };
        let (bias, end) = (record.bias.load(Relaxed), record.end.load(Relaxed));
        let stand_in = (record.kind.load(Relaxed) == MODULE_STUBS).then_some(bias);
        self.mappings
            .insert(record.number.load(Relaxed), Mapping { file, bias, start, end, stand_in });
    }

    /// For the arcs whose callee has the module `number`. No frame is ever in it.
    pub fn add_thunks(&mut self, number: u32, bias: u64) {
        let mapping = Mapping { file: THUNKS, bias, start: 0, end: 0, stand_in: None };
        self.mappings.insert(number, mapping);
    }

    fn add_mapped(&mut self, record: &ModuleRecord, path: PathBuf) -> usize {
        let place = Place { pid: record.pid.load(Relaxed), address: record.start.load(Relaxed) };
        let identity = FileIdentity {
            device: record.identity.device.load(Relaxed),
            inode: record.identity.inode.load(Relaxed),
            modified_nanoseconds: record.identity.modified_nanoseconds.load(Relaxed),
        };
        let changed = record.identity.changed_nanoseconds.load(Relaxed);
        let found =
            if identity.inode == 0 { place.identify() } else { Some((path.clone(), identity)) };
        let Some((path, identity)) = found else { return self.add_missing(path) };

        let known = self.by_identity.get(&identity).copied();
        if let Some((index, _)) = known.filter(|&(_, then)| changed != 0 && changed == then) {
            return index;
        }
        let file = place.open(&path, identity);
        let is_new = |index: usize| {
            let known = &self.list[index];
            file.as_ref().is_some_and(|file| known.differs_from(file) || known.open().is_none())
        };
        let index = known.map(|(index, _)| index).filter(|&index| !is_new(index));
        let index = index.unwrap_or_else(|| {
            let is_program = record.kind.load(Relaxed) == MODULE_PROGRAM;
            let largest = if is_program { LARGEST_PROGRAM_COPIED } else { LARGEST_LIBRARY_COPIED };
            self.add(&path, identity, file, largest)
        });
        self.by_identity.insert(identity, (index, changed));
        index
    }

    fn add(
        &mut self,
        path: &Path,
        identity: FileIdentity,
        file: Option<File>,
        largest_copied: u64,
    ) -> usize {
        // Without `.` and `..`, but by the name that the program knows, not a link's target.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let path = folder.zip(path.file_name()).map_or(path.into(), |(to, name)| to.join(name));
        let hold = file.filter(|_| self.held_open < MOST_HELD_OPEN).map_or(Hold::Nothing, |file| {
            self.held_open += 1;
            let bytes = file.metadata().map_or(u64::MAX, |metadata| metadata.len());
            // Package managers replace files, and never write over them.
            if is_system_file(&path)
                || bytes > largest_copied.min(MOST_BYTES_COPIED - self.bytes_copied)
            {
                return Hold::Open(file);
            }
            self.bytes_copied += bytes;
            Hold::copy_of(file, identity)
        });
        self.list.push(CodeFile::new(path, Some(identity), hold));
        self.list.len() - 1
    }

    fn add_missing(&mut self, path: PathBuf) -> usize {
        *self.never_found.entry(path.clone()).or_insert_with(|| {
            self.list.push(CodeFile::new(path, None, Hold::Nothing));
            self.list.len() - 1
        })
    }
}

/// The file and link-time address of an `address` in a process.
pub fn place(mappings: &[Mapping], address: u64) -> Address {
    let mapping = mappings.iter().find(|mapping| (mapping.start..mapping.end).contains(&address));
    mapping.map_or(Address { module: GENERATED, in_module: 0 }, |mapping| mapping.address(address))
}
