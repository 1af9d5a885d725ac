//! What `rustc` says of itself. Each question takes half as long as a warm `cargo run`, so one is
//! asked early and the answers to the others are kept.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use gprof_recorder::cache::fingerprint;

use crate::failure::{Failure, OrFail, Result};

/// A `rustc -vV` that is under way.
static EARLY: Mutex<Option<(PathBuf, Child)>> = Mutex::new(None);

/// Lets a later [`version`] find its answer waiting.
pub fn ask_version_early(rustc: PathBuf) {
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

pub fn version(rustc: &Path) -> Result<String> {
    let early = EARLY.lock().ok().and_then(|mut early| early.take());
    let answer = early.and_then(|(asked, child)| {
        child.wait_with_output().ok().filter(|answer| asked == rustc && answer.status.success())
    });
    match answer {
        Some(answer) => Ok(String::from_utf8_lossy(&answer.stdout).into_owned()),
        None => ask(rustc, &["-vV"]),
    }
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
