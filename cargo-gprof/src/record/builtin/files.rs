//! The files that the program's code comes from, and where each process has them mapped.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use gprof_analysis::recording::{Address, Module};
use rustc_hash::FxHashMap;

use super::layout::{self, MODULE_NOT_LOADABLE, MODULE_RECORDER, MODULE_VDSO, ModuleRecord};
use crate::record::executable::{FileIdentity, lasting_path};

/// Indices of the code that is in no file of the program's. [`Address::module`] is such an index
/// until the recording is assembled.
pub const GENERATED: usize = 0;
pub const VDSO: usize = 1;
pub const RECORDER: usize = 2;

/// Well under the usual limit on descriptors. Further files are opened again when needed.
const MOST_HELD_OPEN: usize = 700;

/// An executable or a library, held open since it may be deleted or rebuilt during the run.
pub struct CodeFile {
    pub path: PathBuf,
    identity: Option<FileIdentity>,
    held: Option<File>,
}

impl CodeFile {
    fn labelled(label: &str) -> Self {
        Self { path: label.into(), identity: None, held: None }
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The file as it was when the program ran, if that can still be had.
    pub fn open(&self) -> Option<File> {
        let held = self.held.as_ref().and_then(|file| file.try_clone().ok());
        let file = held.or_else(|| open_if(&self.path, self.identity?))?;
        (Some(file.metadata().ok()?.into()) == self.identity).then_some(file)
    }

    pub fn module(&self) -> Module {
        let is_in_place = self.identity.is_some_and(|then| open_if(&self.path, then).is_some());
        let path =
            if is_in_place { Some(self.path.clone()) } else { self.open().map(lasting_path) };
        Module { name: self.name(), path }
    }
}

/// Where a file lies in a process.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub file: usize,
    pub bias: u64,
    pub start: u64,
    pub end: u64,
}

impl Mapping {
    pub fn address(&self, in_process: u64) -> Address {
        Address { module: self.file, in_module: in_process.wrapping_sub(self.bias) }
    }
}

pub struct Files {
    pub list: Vec<CodeFile>,
    /// Programs that were started but could not load the recorder.
    pub not_loadable: Vec<PathBuf>,
    by_identity: FxHashMap<Result<FileIdentity, PathBuf>, usize>,
    mappings: FxHashMap<u32, Mapping>,
}

impl Files {
    pub fn new() -> Self {
        Self {
            list: ["[generated code]", "[vdso]", "[recorder]"].map(CodeFile::labelled).into(),
            not_loadable: Vec::new(),
            by_identity: FxHashMap::default(),
            mappings: FxHashMap::default(),
        }
    }

    /// Its unwind rules are needed where a stack passes through one of its wrappers.
    pub fn find_recorder_at(&mut self, path: &Path) {
        let identity = path.metadata().ok().map(FileIdentity::from);
        self.list[RECORDER] = CodeFile { path: path.to_owned(), identity, held: None };
    }

    pub fn mapping(&self, number: u32) -> Option<Mapping> {
        self.mappings.get(&number).copied()
    }

    /// The index of the file at `path` as it is now.
    pub fn add_path(&mut self, path: &Path) -> usize {
        let identity = path.metadata().ok().map(FileIdentity::from);
        self.add_file(path.to_owned(), identity, None)
    }

    pub fn add_record(&mut self, record: &ModuleRecord, path: &[AtomicU8]) {
        let path = PathBuf::from(OsString::from_vec(layout::text(path)));
        let start = record.start.load(Relaxed);
        let file = match record.kind.load(Relaxed) {
            MODULE_VDSO => VDSO,
            MODULE_RECORDER => RECORDER,
            MODULE_NOT_LOADABLE if self.not_loadable.contains(&path) => return,
            MODULE_NOT_LOADABLE => return self.not_loadable.push(path),
            _ => {
                let process = PathBuf::from(format!("/proc/{}", record.pid.load(Relaxed)));
                let identity = FileIdentity {
                    device: record.identity.device.load(Relaxed),
                    inode: record.identity.inode.load(Relaxed),
                    modified_nanoseconds: record.identity.modified_nanoseconds.load(Relaxed),
                };
                let (path, identity) = match identity.inode {
                    0 => look_up(&process, start).unwrap_or((path, None)),
                    _ if identity.is_at(&path) => (path, Some(identity)),
                    _ => look_up(&process, start)
                        .filter(|(_, found)| *found == Some(identity))
                        .unwrap_or((path, Some(identity))),
                };
                self.add_file(path, identity, Some(&process))
            }
        };
        let (bias, end) = (record.bias.load(Relaxed), record.end.load(Relaxed));
        self.mappings.insert(record.number.load(Relaxed), Mapping { file, bias, start, end });
    }

    fn add_file(
        &mut self,
        path: PathBuf,
        identity: Option<FileIdentity>,
        process: Option<&Path>,
    ) -> usize {
        let key = identity.ok_or_else(|| path.clone());
        *self.by_identity.entry(key).or_insert_with(|| {
            let held = identity.filter(|_| self.list.len() < MOST_HELD_OPEN).and_then(|identity| {
                open_if(&path, identity).or_else(|| open_if(&process?.join("exe"), identity))
            });
            // Without `.` and `..`, but by the name that the program knows, not a link's target.
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            let path = folder
                .zip(path.file_name())
                .map_or(path.clone(), |(folder, name)| folder.join(name));
            self.list.push(CodeFile { path, identity, held });
            self.list.len() - 1
        })
    }
}

fn open_if(path: &Path, identity: FileIdentity) -> Option<File> {
    identity.is_at(path).then(|| File::open(path).ok())?
}

/// Finds the file at `address` in a process whose own path for it leads nowhere: it was relative
/// and the process has moved since, it is inside a `chroot` or qemu's `-L`, or the file is deleted.
fn look_up(process: &Path, address: u64) -> Option<(PathBuf, Option<FileIdentity>)> {
    let maps = fs::read(process.join("maps")).ok()?;
    let start = format!("{:08x}-", address & !0xfff);
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.starts_with(start.as_bytes()))?;
    let listed = &line[line.iter().position(|&byte| byte == b'/')?..];
    let path = |bytes: &[u8]| PathBuf::from(OsString::from_vec(bytes.to_vec()));
    let executable = process.join("exe");
    let is_program = fs::read_link(&executable).is_ok_and(|target| target == path(listed));
    let metadata = if is_program { executable.metadata() } else { path(listed).metadata() };
    let former_path = path(listed.strip_suffix(b" (deleted)").unwrap_or(listed));
    Some((former_path, metadata.ok().map(FileIdentity::from)))
}
