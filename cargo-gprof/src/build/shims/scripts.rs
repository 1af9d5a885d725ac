//! Puts a script before each compiler that a build may find, by the `PATH` or by a variable.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use gprof_analysis::render::text::shell_command;

use super::call::SEPARATOR;
use super::companions::{self, files_in, without_version};
use super::compiler::Compiler;
use super::toolbox::{Toolbox, put_file, put_link};
use crate::failure::{OrFail, Result};

const USUAL_NAMES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];
/// What Makefiles and the `cc` crate put before `gcc`, `ar` and the other tools.
pub const PREFIX_VARIABLE: &str = "CROSS_COMPILE";

/// The compilers to stand before.
#[derive(Debug, Hash)]
pub struct ShimScripts {
    on_path: BTreeMap<String, PathBuf>,
    /// Those that a variable names by a path, or with a launcher or flags.
    variables: Vec<(String, Compiler)>,
    /// `CROSS_COMPILE`, if it holds a folder.
    prefix: Option<PathBuf>,
}

impl ShimScripts {
    /// `variables` are such as `CC`, and `prefix` is the value of [`PREFIX_VARIABLE`].
    pub fn find(path: &OsStr, variables: &[(String, Compiler)], prefix: Option<&OsStr>) -> Self {
        let files = env::split_paths(path).flat_map(|folder| files_in(&folder));
        let usual = files.filter(|name| is_compiler(name));
        let chosen = variables.iter().filter_map(|(_, compiler)| compiler.bare_name());
        let here = env::current_dir().unwrap_or_default();
        let names = BTreeSet::from_iter(usual.map(str::to_owned).chain(chosen.map(str::to_owned)));
        let on_path = names.into_iter().filter_map(|name| {
            let real = which::which_in(&name, Some(path), &here).ok()?;
            Some((name, here.join(real)))
        });
        let others = variables.iter().filter(|(_, compiler)| compiler.bare_name().is_none());
        let prefix = prefix.map(PathBuf::from).filter(|prefix| prefix.is_absolute());
        Self { on_path: on_path.collect(), variables: others.cloned().collect(), prefix }
    }

    /// Writes the scripts, and gives the variables that lead to them, but for the `PATH`. Each
    /// calls `wrapper` if that can be found, and otherwise the real compiler.
    pub fn install(&self, toolbox: &Toolbox, wrapper: &Path) -> Result<Vec<(String, OsString)>> {
        let installer = Installer { wrapper };
        for (name, real) in &self.on_path {
            let (path, compiler) = (toolbox.folder().join(name), Compiler::at(real));
            if is_clang(real) {
                // Its companions are looked for where the link leads, which keeps them off the `PATH`.
                let folder = toolbox.folder().join("companions").join(name);
                installer.link(&path, &installer.named(&folder, &compiler)?)?;
            } else {
                installer.script(&path, &compiler)?;
            }
        }
        let folder_for = |variable: &str| toolbox.folder().join("variables").join(variable);
        let mut environment = Vec::new();
        for (variable, compiler) in &self.variables {
            let path = installer.named(&folder_for(variable), compiler)?;
            environment.push((variable.clone(), path.into()));
        }
        if let Some(prefix) = &self.prefix {
            let gcc = Compiler::at(Path::new(&format!("{}gcc", prefix.display())));
            let folder = folder_for(PREFIX_VARIABLE);
            let ours = installer.family(&folder, gcc.program())?;
            environment.push((PREFIX_VARIABLE.into(), folder.join(ours).into()));
        }
        Ok(environment)
    }
}

struct Installer<'a> {
    wrapper: &'a Path,
}

impl Installer<'_> {
    /// A new value for a variable. It is one word, because some builds pass on no more than that,
    /// and it has the compiler's name, because they go by that too.
    fn named(&self, folder: &Path, compiler: &Compiler) -> Result<PathBuf> {
        let name = compiler.program().file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(char::is_whitespace, "_");
        let real = which::which(compiler.program()).unwrap_or_default();
        let shim = folder.join(&name);
        for (tool, real) in companions::find(&real, prefix_of(&name)) {
            match companions::script(&real, &shim, compiler) {
                Some(text) => put_script(&folder.join(tool), &text)?,
                None => self.link(&folder.join(tool), &real)?,
            }
        }
        self.script(&shim, compiler)?;
        Ok(shim)
    }

    /// Repeats in `folder` every tool that has the prefix of `gcc`, and gives that prefix.
    fn family(&self, folder: &Path, gcc: &Path) -> Result<String> {
        let name = gcc.file_name().unwrap_or_default().to_string_lossy();
        let prefix = prefix_of(&name);
        for tool in files_in(gcc.parent().unwrap_or(gcc)) {
            let (ours, real) = (folder.join(tool), gcc.with_file_name(tool));
            match tool.strip_prefix(prefix).map(|rest| rest.trim_start_matches('-')) {
                Some(rest) if is_compiler(rest) => self.script(&ours, &Compiler::at(&real))?,
                Some(_) => self.link(&ours, &real)?,
                None => {}
            }
        }
        Ok(prefix.to_owned())
    }

    fn script(&self, path: &Path, compiler: &Compiler) -> Result<()> {
        let wrapper = shell_command([self.wrapper.to_string_lossy()]);
        let compiler = shell_command(compiler.words());
        let text = format!(
            "#!/bin/sh\n\
             # Made by cargo-gprof. Outside its builds, this adds nothing.\n\
             wrapper=$(command -v {wrapper}) && exec \"$wrapper\" {compiler} {SEPARATOR} \"$@\"\n\
             exec {compiler} \"$@\"\n"
        );
        put_script(path, &text)
    }

    fn link(&self, path: &Path, real: &Path) -> Result<()> {
        if !real.is_absolute() || !real.exists() {
            return Ok(());
        }
        put_link(path, real).or_cannot(format_args!("write {}", path.display()))
    }
}

fn put_script(path: &Path, text: &str) -> Result<()> {
    put_file(path, text, 0o755).or_cannot(format_args!("write {}", path.display()))
}

/// Also under the name `cc`.
fn is_clang(compiler: &Path) -> bool {
    let file = compiler.canonicalize().unwrap_or_default();
    [compiler, &file]
        .iter()
        .filter_map(|it| it.file_name()?.to_str())
        .any(|it| it.contains("clang"))
}

/// `gcc`, `clang++-14` and `aarch64-linux-gnu-gcc-12`, but not `gcc-ar` or `arm-none-eabi-gcc`.
fn is_compiler(name: &str) -> bool {
    let name = without_version(name);
    let (prefix, name) = name.rsplit_once('-').unwrap_or(("linux", name));
    prefix.contains("linux") && USUAL_NAMES.contains(&name)
}

/// `aarch64-linux-gnu-` for `aarch64-linux-gnu-gcc-12`.
fn prefix_of(name: &str) -> &str {
    let name = without_version(name);
    USUAL_NAMES.iter().rev().find_map(|usual| name.strip_suffix(usual)).unwrap_or_default()
}
