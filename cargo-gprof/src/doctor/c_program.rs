//! Builds the tiny C program, one step at a time.

use std::fs;
use std::path::Path;

use gprof_build::{COMPILE_FLAGS, RUNTIME_FLAGS, RUNTIME_SOURCE};
use gprof_recorder::launch::{Launch, command_of};

use super::toolchain::Toolchain;
use crate::failure::{Failure, OrFail, Result};

const SOURCES: [(&str, &str, &[&str]); 2] = [
    ("probe.c", include_str!("probe.c"), COMPILE_FLAGS),
    ("gprof_runtime.c", RUNTIME_SOURCE, RUNTIME_FLAGS),
];

/// Leaves the object files in `folder`.
pub fn compile(tools: &Toolchain, folder: &Path) -> Result<()> {
    for (name, text, flags) in SOURCES {
        let source = folder.join(name);
        fs::write(&source, text).or_cannot(format_args!("write {}", source.display()))?;
        let flags = [flags, &["-std=gnu99", "-c"]].concat();
        run(tools, &flags, &[&source], &source.with_extension("o"))?;
    }
    Ok(())
}

pub fn link(tools: &Toolchain, folder: &Path) -> Result<Launch> {
    let program = folder.join("probe");
    let objects = SOURCES.map(|(name, ..)| folder.join(name).with_extension("o"));
    run(tools, &[], &objects, &program)?;
    let cross_compiler = tools.cross_target.as_ref().map(|_| tools.compiler.clone());
    Ok(Launch {
        program,
        runner: tools.runner.clone(),
        cross_compiler: cross_compiler.unwrap_or_default(),
        ..Launch::default()
    })
}

fn run(tools: &Toolchain, flags: &[&str], files: &[impl AsRef<Path>], made: &Path) -> Result<()> {
    let name = tools.compiler_name();
    let mut command = command_of(&tools.compiler);
    command.args(flags).args(files.iter().map(AsRef::as_ref)).arg("-o").arg(made);
    let outcome = command.output().or_cannot(format_args!("start `{name}`"))?;
    if outcome.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&outcome.stderr);
    let cause = format!("`{}` failed\n{said}", [&[&*name], flags].concat().join(" "));
    let install = tools.install_c_library();
    Err(Failure::new(cause)
        .help(format_args!("-pg needs gcc or clang, and a C library: `{install}`")))
}
