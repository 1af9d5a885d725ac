//! Which file a launch profiles, and whether the recorder can get into it.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use gprof_analysis::events::facts::Fallback;
use gprof_analysis::symbols::Inspection;
use object::elf::{EM_AARCH64, EM_X86_64};

use crate::code::identity::{FileIdentity, lasting_path};
use crate::code::machine::{Machine, Target};
use crate::launch::Launch;

pub struct Program {
    /// The launch's program, or the guest if that is qemu-user.
    pub path: PathBuf,
    /// `None` for a script.
    inspection: Option<Inspection>,
    /// Since it may be rebuilt or deleted during the run.
    held: Option<File>,
    is_under_qemu: bool,
    /// The first word of the user's runner.
    runner: Option<PathBuf>,
}

impl Program {
    pub fn of(launch: &Launch) -> Self {
        let folder = launch.folder.as_deref().unwrap_or(Path::new(""));
        let guest = is_qemu(launch.program.as_ref()).then(|| {
            let mut paths = launch.arguments.iter().map(|argument| folder.join(argument));
            paths.find(|path| Inspection::of(path).is_ok())
        });
        let path = guest.clone().flatten().unwrap_or_else(|| {
            let on_path = which::which(&launch.program).ok();
            let is_bare_name = launch.program.components().count() == 1;
            on_path.filter(|_| is_bare_name).unwrap_or_else(|| folder.join(&launch.program))
        });
        let inspection = Inspection::of(&path).ok();
        Self {
            held: inspection.and_then(|_| File::open(&path).ok()),
            inspection,
            path,
            is_under_qemu: guest.is_some() || launch.runner.iter().any(|word| is_qemu(word)),
            runner: launch.runner.first().map(PathBuf::from),
        }
    }

    pub fn target(&self) -> Result<Target, Fallback> {
        let machine = self.machine().ok_or(Fallback::UnsupportedProgram)?;
        let is_foreign = Some(machine) != Machine::HOST;
        match &self.runner {
            // Its loader would try the recorder, and then not start the program.
            _ if self.inspection.is_some_and(|it| it.is_for_musl) => Err(Fallback::Musl),
            _ if is_foreign && self.is_static() => Err(self.why_unreached()),
            Some(_) if is_foreign && !self.is_under_qemu => Err(self.why_unreached()),
            // A foreign program that starts by itself does so through qemu-user.
            _ => Ok(Target { machine, is_emulated: self.is_under_qemu || is_foreign }),
        }
    }

    /// Its machine, if the recorder cannot get into it and it has no runtime of its own either.
    pub fn unreachable_on(&self) -> Option<Machine> {
        let is_closed =
            |it: Inspection| (it.is_static || it.is_for_musl) && !it.instrumentation.linked;
        let runs_here =
            self.machine() == Machine::HOST && self.runner.is_none() && !self.is_under_qemu;
        Machine::HOST.filter(|_| runs_here && self.inspection.is_some_and(is_closed))
    }

    fn machine(&self) -> Option<Machine> {
        match self.inspection.map(|it| (it.machine, it.layout.pointer_bytes)) {
            None => Machine::HOST,
            Some((machine, 8)) if machine == EM_X86_64.0 => Some(Machine::X86_64),
            Some((machine, 8)) if machine == EM_AARCH64.0 => Some(Machine::Aarch64),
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
        let held = self.held.as_ref()?;
        let is_gone = !FileIdentity::from(held.metadata().ok()?).is_at(&self.path);
        held.try_clone().ok().filter(|_| is_gone).map(lasting_path)
    }

    fn is_static(&self) -> bool {
        self.inspection.is_some_and(|inspection| inspection.is_static)
    }

    /// Whether a runner may have taken a `-pg` program elsewhere, if no call is counted here.
    pub fn may_run_remotely(&self) -> bool {
        let counts_calls = self.inspection.is_some_and(|it| it.instrumentation.compiled);
        self.runner.is_some() && (self.is_static() || counts_calls)
    }

    /// Why the recorder did not get into the program.
    pub fn why_unreached(&self) -> Fallback {
        match &self.runner {
            _ if self.is_static() => Fallback::Static,
            Some(runner) => Fallback::Runner(runner.clone()),
            None => Fallback::NotLoaded,
        }
    }
}

/// `qemu-aarch64` and `qemu-x86_64-static`, but not `qemu-system-aarch64`.
fn is_qemu(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("qemu-") && !name.starts_with("qemu-system") && !name.contains('.')
}
