//! The recorder as a library that the dynamic loader can open.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

use gprof_analysis::events::facts::Fallback;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::cache::{self, fingerprint};
use crate::code::files::RECORDER_NAME;
use crate::code::machine::Machine;

/// Empty on a system that the recorder is not made for.
const HOST_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
/// The same with the part that stands in front of `malloc`, which only `--heap` may pay for.
const HOST_HEAP_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/heap-recorder.so"));
const HEAP_FOLDER: &str = "heap/";
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recorder-sources.rs"));

/// A file in our own memory.
///
/// `LD_PRELOAD` cannot quote a space or a colon, and a folder may be full or `noexec`. The path
/// of one of our descriptors has none of these troubles.
pub struct Library {
    pub path: String,
    _file: File,
}

impl Library {
    pub fn for_host(with_heap: bool) -> Result<Self, Fallback> {
        if HOST_LIBRARY.is_empty() {
            return Err(Fallback::UnsupportedSystem);
        }
        Self::holding(if with_heap { HOST_HEAP_LIBRARY } else { HOST_LIBRARY })
    }

    /// Builds it with `compiler`, or else with the cross compiler of the usual name.
    pub fn for_guest(
        machine: Machine,
        compiler: &[OsString],
        with_heap: bool,
    ) -> Result<Self, Fallback> {
        let usual = [format!("{}-linux-gnu-gcc", machine.name()).into()];
        let compiler = if compiler.is_empty() { &usual } else { compiler };
        let library = compile_once(machine, compiler, with_heap).map_err(|error| {
            Fallback::NotBuilt { compiler: (&compiler[0]).into(), error: error.to_string() }
        })?;
        Self::holding(&library)
    }

    fn holding(library: &[u8]) -> Result<Self, Fallback> {
        let create = || -> io::Result<Self> {
            let mut file = File::from(memfd_create(RECORDER_NAME, MemfdFlags::CLOEXEC)?);
            file.write_all(library)?;
            let pid = fs::read_link("/proc/self")?;
            Ok(Self {
                path: format!("/proc/{}/fd/{}", pid.display(), file.as_raw_fd()),
                _file: file,
            })
        };
        create().map_err(|error: io::Error| Fallback::NotUnpacked(error.to_string()))
    }
}

/// Compiling takes seconds, so the result is kept in the user's cache where that can be written.
fn compile_once(machine: Machine, compiler: &[OsString], with_heap: bool) -> io::Result<Vec<u8>> {
    let name = fingerprint((SOURCES, machine.name(), compiler, with_heap));
    let kept = cache::folder().map(|cache| cache.join(format!("recorder-{name}.so")));
    if let Some(library) = kept.as_ref().and_then(|kept| fs::read(kept).ok()) {
        return Ok(library);
    }
    let library = compile(machine, compiler, with_heap)?;
    if let Some(kept) = kept {
        let _ = cache::replace(&kept, |new| fs::write(new, &library));
    }
    Ok(library)
}

fn compile(machine: Machine, compiler: &[OsString], with_heap: bool) -> io::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(&compiler[0]);
    command.args(&compiler[1..]);
    for (name, text) in
        SOURCES.iter().filter(|(name, _)| with_heap || !name.starts_with(HEAP_FOLDER))
    {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(&path, text)?;
        if name.ends_with(".c") || name.ends_with(".S") {
            command.arg(path);
        }
    }
    for flags in ["common", machine.name()] {
        command.arg(format!("@{}/{flags}.flags", folder.path().display()));
    }
    let library = folder.path().join("recorder.so");
    let output = command.arg("-o").arg(&library).output()?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let first = errors.lines().find(|line| line.contains("error")).unwrap_or(errors.trim());
        return Err(io::Error::other(first));
    }
    fs::read(library)
}
