//! Builds the tiny C program, one step at a time.

use std::fs;
use std::path::Path;

use gprof_analysis::text::shell_command;
use gprof_build::{CLEAN_EXIT_SOURCE, COMPILE_FLAGS, LINK_FLAGS};

use super::toolchain::Toolchain;
use crate::failure::{Failure, OrFail, Result};
use crate::launch::{Launch, command_of};

/// The program's object files, which are in the folder.
pub struct Objects<'a>(&'a Toolchain);

pub fn compile<'a>(tools: &'a Toolchain, folder: &Path) -> Result<Objects<'a>> {
    for (name, source) in [("probe", include_str!("probe.c")), ("exit", CLEAN_EXIT_SOURCE)] {
        let (file, object) = (folder.join(format!("{name}.c")), folder.join(format!("{name}.o")));
        fs::write(&file, source).or_cannot(format_args!("write {}", file.display()))?;
        run(tools, &[COMPILE_FLAGS, &["-std=gnu99", "-c"]].concat(), &[&file], &object)?;
    }
    Ok(Objects(tools))
}

impl Objects<'_> {
    pub fn evidence(&self) -> String {
        format!("`{}` compiles with -pg", name(self.0))
    }

    pub fn link(&self, folder: &Path) -> Result<Launch> {
        let (tools, program) = (self.0, folder.join("probe"));
        run(tools, LINK_FLAGS, &[&folder.join("probe.o"), &folder.join("exit.o")], &program)?;
        let cross_compiler = tools.cross_target.as_ref().map(|_| tools.compiler.clone());
        Ok(Launch {
            program,
            runner: tools.runner.clone(),
            cross_compiler: cross_compiler.unwrap_or_default(),
            ..Launch::default()
        })
    }
}

fn name(tools: &Toolchain) -> String {
    let words = tools.compiler.iter().map(|word| word.to_string_lossy());
    shell_command(words.take_while(|word| !word.starts_with('-')))
}

fn run(tools: &Toolchain, flags: &[&str], inputs: &[&Path], output: &Path) -> Result<()> {
    let mut command = command_of(&tools.compiler);
    let outcome = command.args(flags).args(inputs).arg("-o").arg(output).output();
    let outcome = outcome.or_cannot(format_args!("start `{}`", name(tools)))?;
    if outcome.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&outcome.stderr);
    let cause = format!("`{} {}` failed\n{said}", name(tools), flags.join(" "));
    let install = tools.install_c_library();
    Err(Failure::new(cause).help(format_args!("-pg needs gcc or clang, and glibc: `{install}`")))
}
