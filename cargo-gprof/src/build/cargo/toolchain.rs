//! What `rustc` says of itself. Each question takes half as long as a warm `cargo run`, so the
//! answers are kept.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use gprof_recorder::cache::{self, fingerprint};
use toml_edit::DocumentMut;

use crate::failure::{Failure, OrFail, Result};

const KEPT_VERSION: &str = "rustc-version.json";
const TOOLCHAIN_FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// What `rustc -vV` prints.
pub fn version(rustc: &Path) -> Result<String> {
    let identity = identity(rustc);
    if let Some(version) = cache::recall(KEPT_VERSION, |_| identity.clone()) {
        return Ok(version);
    }
    let version = ask(rustc, &["-vV"])?;
    cache::keep(KEPT_VERSION, &version, identity);
    Ok(version)
}

/// Only a compiler of rustup's is known by its file. Any other may be a script that chooses one.
fn identity(rustc: &Path) -> Option<String> {
    let file =
        |name: &Path| which::which(name).ok()?.metadata().ok().map(|it| (it.dev(), it.ino()));
    if file(rustc)? != file("rustup".as_ref())? {
        return None;
    }
    let home = env::var_os("RUSTUP_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".rustup")))?;
    let toolchain = env::var_os("RUSTUP_TOOLCHAIN").or_else(|| default_toolchain(&home))?;
    let real = home.join("toolchains").join(toolchain).join("bin/rustc").metadata().ok()?;
    Some(fingerprint((real.dev(), real.ino(), real.ctime(), real.ctime_nsec())))
}

/// Unless the working directory overrides it.
fn default_toolchain(rustup_home: &Path) -> Option<OsString> {
    let settings: DocumentMut =
        fs::read_to_string(rustup_home.join("settings.toml")).ok()?.parse().ok()?;
    let overrides = |folder: &Path| {
        let by_setting = settings.get("overrides").and_then(|it| it.get(folder.to_str()?));
        by_setting.is_some() || TOOLCHAIN_FILES.iter().any(|name| folder.join(name).exists())
    };
    let default = settings.get("default_toolchain")?.as_str()?;
    (!env::current_dir().ok()?.ancestors().any(overrides)).then(|| default.into())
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
