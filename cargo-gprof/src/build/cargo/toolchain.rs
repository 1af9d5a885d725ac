//! What `rustc` says of itself. Each question takes half as long as a warm `cargo run`, so the
//! answers are kept, and one that cannot be is asked early.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use gprof_recorder::cache::{self, fingerprint};

use crate::failure::{Failure, OrFail, Result};

const KEPT_VERSION: &str = "rustc-version.json";

/// A `rustc -vV` that is under way.
static EARLY: Mutex<Option<(PathBuf, Child)>> = Mutex::new(None);

/// Lets a later [`version`] find its answer waiting.
pub fn ask_version_early(rustc: PathBuf) {
    if kept_version(&rustc).is_some() {
        return;
    }
    let mut command = Command::new(behind_rustup(&rustc).unwrap_or_else(|| rustc.clone()));
    command.arg("-vV").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Cargo starts meanwhile, and two rustups must not install a toolchain at once.
    command.env("RUSTUP_AUTO_INSTALL", "0");
    if let (Ok(child), Ok(mut early)) = (command.spawn(), EARLY.lock()) {
        *early = Some((rustc, child));
    }
}

/// If `rustc` is rustup's proxy and rustup has started us, the compiler that it would choose.
fn behind_rustup(rustc: &Path) -> Option<PathBuf> {
    let file =
        |name: &Path| which::which(name).ok()?.metadata().ok().map(|it| (it.dev(), it.ino()));
    let toolchains = Path::new(&env::var_os("RUSTUP_HOME")?).join("toolchains");
    let real = toolchains.join(env::var_os("RUSTUP_TOOLCHAIN")?).join("bin/rustc");
    (file(rustc)? == file("rustup".as_ref())? && real.is_file()).then_some(real)
}

/// Only a compiler of rustup's is known by its file. Any other may be a script that chooses one.
fn identity(rustc: &Path) -> Option<String> {
    let file = behind_rustup(rustc)?.metadata().ok()?;
    Some(fingerprint((file.dev(), file.ino(), file.ctime(), file.ctime_nsec())))
}

fn kept_version(rustc: &Path) -> Option<String> {
    cache::recall(KEPT_VERSION, |_| identity(rustc))
}

pub fn version(rustc: &Path) -> Result<String> {
    if let Some(version) = kept_version(rustc) {
        return Ok(version);
    }
    let identity = identity(rustc);
    let early = EARLY.lock().ok().and_then(|mut early| early.take());
    let answer = early.and_then(|(asked, child)| {
        child.wait_with_output().ok().filter(|answer| asked == rustc && answer.status.success())
    });
    let version = match answer {
        Some(answer) => String::from_utf8_lossy(&answer.stdout).into_owned(),
        None => ask(rustc, &["-vV"])?,
    };
    cache::keep(KEPT_VERSION, &version, identity);
    Ok(version)
}

pub fn ask(rustc: &Path, question: &[&str]) -> Result<String> {
    let answer = Command::new(rustc).args(question).stdin(Stdio::null()).output();
    let answer = answer.or_cannot(format_args!("start {}", rustc.display()))?;
    if !answer.status.success() {
        let error = String::from_utf8_lossy(&answer.stderr);
        return Err(Failure::new(format_args!("rustc failed: {}", error.trim())));
    }
    Ok(String::from_utf8_lossy(&answer.stdout).into_owned())
}

/// Whether `rustc`, which is a compiler of that `version` and its wrappers, takes `flags`.
///
/// A file in `marks` keeps a yes until any of them changes. A no may be a passing failure.
pub fn accepts(mut rustc: Command, version: &str, flags: &[&str], marks: &Path) -> bool {
    let programs = [rustc.get_program()].into_iter().chain(rustc.get_args());
    let modified = |program| which::which(program).ok()?.metadata().ok()?.modified().ok();
    let programs = Vec::from_iter(programs.map(|program| (program, modified(program))));
    let environment = Vec::from_iter(rustc.get_envs());
    let mark = marks.join(fingerprint((version, programs, environment, flags)));
    if mark.exists() {
        return true;
    }
    rustc.args(flags).args(["--print", "sysroot"]).stdin(Stdio::null());
    let is_accepted = rustc.output().is_ok_and(|output| output.status.success());
    if is_accepted {
        let _ = fs::create_dir_all(marks).and_then(|()| fs::write(mark, flags.join(" ")));
    }
    is_accepted
}
