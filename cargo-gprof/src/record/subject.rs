//! Which file a launch profiles, and whether the recorder can get into it.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::Architecture;

use super::builtin::{Machine, Target};
use super::executable::{Executable, lasting_path};
use crate::launch::Launch;

pub struct Subject {
    /// The launch's program, or the guest if that is qemu-user.
    pub path: PathBuf,
    /// `None` for a script.
    executable: Option<Executable>,
    /// Since it may be rebuilt or deleted during the run.
    held: Option<File>,
    is_under_qemu: bool,
    /// The first word of the user's runner.
    runner: Option<PathBuf>,
}

impl Subject {
    pub fn of(launch: &Launch) -> Self {
        let folder = launch.folder.as_deref().unwrap_or(Path::new(""));
        let guest = is_qemu(launch.program.as_ref()).then(|| {
            let mut paths = launch.arguments.iter().map(|argument| folder.join(argument));
            paths.find(|path| Executable::inspect(path).is_some())
        });
        let path = guest.clone().flatten().unwrap_or_else(|| {
            let on_path = which::which(&launch.program).ok();
            let is_bare_name = launch.program.components().count() == 1;
            on_path.filter(|_| is_bare_name).unwrap_or_else(|| folder.join(&launch.program))
        });
        let executable = Executable::inspect(&path);
        Self {
            held: executable.as_ref().and_then(|_| File::open(&path).ok()),
            executable,
            path,
            is_under_qemu: guest.is_some() || launch.runner.iter().any(|word| is_qemu(word)),
            runner: launch.runner.first().map(PathBuf::from),
        }
    }

    /// The error is a clause for the `basic-runtime` note.
    pub fn target(&self) -> Result<Target, String> {
        let machine =
            self.machine().ok_or("the recorder is made for x86-64 and AArch64 programs")?;
        let is_foreign = Some(machine) != Machine::HOST;
        match &self.runner {
            _ if is_foreign && self.is_static() => Err(self.why_unreached()),
            Some(_) if is_foreign && !self.is_under_qemu => Err(self.why_unreached()),
            // A foreign program that starts by itself does so through qemu-user.
            _ => Ok(Target { machine, is_emulated: self.is_under_qemu || is_foreign }),
        }
    }

    fn machine(&self) -> Option<Machine> {
        match self.executable.as_ref().map(|executable| executable.architecture) {
            None => Machine::HOST,
            Some(Architecture::X86_64) => Some(Machine::X86_64),
            Some(Architecture::Aarch64) => Some(Machine::Aarch64),
            Some(_) => None,
        }
    }

    /// Whether it is for another machine, and no emulator or runner is named.
    pub fn needs_binfmt(&self) -> bool {
        self.machine() != Machine::HOST && !self.is_under_qemu && self.runner.is_none()
    }

    /// qemu-user has one of its own.
    pub fn emulator_threads(&self) -> usize {
        usize::from(self.is_under_qemu)
    }

    /// Where the file that ran can be read, if it is no longer at its path.
    pub fn former_file(&self) -> Option<PathBuf> {
        let is_gone = !self.executable.as_ref()?.identity.is_at(&self.path);
        self.held.as_ref().filter(|_| is_gone)?.try_clone().ok().map(lasting_path)
    }

    fn is_static(&self) -> bool {
        self.executable.as_ref().is_some_and(|executable| executable.is_static)
    }

    /// Whether a runner may have taken a `-pg` program elsewhere, if no call is counted here.
    pub fn may_run_remotely(&self) -> bool {
        let was_built_to_count = |executable: &Executable| executable.counts_calls;
        self.runner.is_some()
            && (self.is_static() || self.executable.as_ref().is_some_and(was_built_to_count))
    }

    /// Why the recorder did not get into the program, as a clause.
    pub fn why_unreached(&self) -> String {
        match &self.runner {
            _ if self.is_static() => "the program is linked statically".to_owned(),
            Some(runner) => {
                format!("the runner {} cannot take the recorder along", runner.display())
            }
            None => "the program's loader did not take the recorder".to_owned(),
        }
    }
}

/// `qemu-aarch64` and `qemu-x86_64-static`, but not `qemu-system-aarch64`.
fn is_qemu(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("qemu-") && !name.starts_with("qemu-system") && !name.contains('.')
}
