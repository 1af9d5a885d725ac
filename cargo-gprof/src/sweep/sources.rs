//! Builds C and C++ files that belong to no project, with the variables that Make would use.

use std::env;
use std::path::{Path, PathBuf};

use gprof_analysis::render::text::shell_command;
use gprof_recorder::launch::command_of;

use super::step::run_step;
use crate::build::cargo::BuildOptions;
use crate::build::shims::{Compiler, linked_runtime};
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    C,
    Cxx,
    /// Goes to the linker as it is.
    Object,
    /// Comes along with `*`, and is of no use.
    Header,
}

pub struct Sources {
    files: Vec<(PathBuf, Kind)>,
    /// Where objects and the program go.
    scratch: PathBuf,
}

impl Sources {
    pub fn new(paths: &[PathBuf], scratch: &Path) -> Result<Self> {
        let files = paths.iter().map(|path| Ok((path.clone(), kind_of(path)?)));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.retain(|(_, kind)| *kind != Kind::Header);
        if files.iter().all(|(_, kind)| *kind == Kind::Object) {
            return Err(Failure::usage("there is no C or C++ file to compile"));
        }
        for (_, kind) in &files {
            compiler(*kind)?;
        }
        Ok(Self { files, scratch: scratch.to_owned() })
    }

    /// Gives the program, which has the same path at every level, and one command that builds it.
    pub fn build(&self, options: &BuildOptions, is_verbose: bool) -> Result<(PathBuf, String)> {
        let mut inputs = Vec::new();
        for (index, (path, kind)) in self.files.iter().enumerate() {
            if *kind == Kind::Object {
                inputs.push(path.clone());
                continue;
            }
            let object = self.scratch.join(format!("{index}.o"));
            let mut compile = command_of(compiler(*kind)?);
            compile.args(variable("CPPFLAGS")?).args(flags(*kind, options)?);
            compile.arg("-c").arg(path).arg("-o").arg(&object);
            let name = format!("{} -c {}", compile.get_program().display(), path.display());
            run_step(&mut compile, &name, is_verbose)?;
            inputs.push(object);
        }

        let has_cxx = self.files.iter().any(|(_, kind)| *kind == Kind::Cxx);
        let kind = if has_cxx { Kind::Cxx } else { Kind::C };
        let runtime = linked_runtime::source(env::var_os("PROFILE_CLEAN_EXIT"));
        // `-m32` and the like must reach it, and `-x c` suits a C++ compiler too.
        let words = [compiler(kind)?, machine_flags(kind)?, vec!["-xc".into()]].concat();
        inputs.push(linked_runtime::compile(&runtime, command_of(words), &self.scratch)?);
        let name = self.files[0].0.file_stem().unwrap_or_default();
        let program = self.scratch.join("bin").join(name);
        let _ = std::fs::create_dir(self.scratch.join("bin"));
        let before =
            [compiler(kind)?, variable("CPPFLAGS")?, flags(kind, options)?, variable("LDFLAGS")?]
                .concat();
        let libraries = variable("LDLIBS")?;
        let mut link = command_of(&before);
        link.args(&inputs).args(&libraries).arg("-o").arg(&program);
        run_step(&mut link, &format!("{} -o {}", before[0], name.display()), is_verbose)
            .map_err(|failure| failure.help("name the libraries that it needs: `LDLIBS=-lm`"))?;

        let files = self.files.iter().map(|(path, _)| path.display().to_string());
        Ok((program, shell_command(before.into_iter().chain(files).chain(libraries))))
    }
}

fn kind_of(path: &Path) -> Result<Kind> {
    if !path.exists() {
        return Err(Failure::new(format_args!("there is no file {}", path.display()))
            .help("the program's own arguments go after `--`"));
    }
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "c" | "s" | "S" => Ok(Kind::C),
        "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CPP" => Ok(Kind::Cxx),
        "o" | "a" | "so" => Ok(Kind::Object),
        "h" | "hh" | "hpp" | "hxx" => Ok(Kind::Header),
        _ => Err(Failure::usage(format_args!("{} is not a C or C++ file", path.display())).help(
            "for a Cargo target use `--bin NAME`, and for any other build \
             `--build COMMAND --program PATH`",
        )),
    }
}

fn compiler(kind: Kind) -> Result<Vec<String>> {
    let (name, usual) = if kind == Kind::Cxx { ("CXX", "c++") } else { ("CC", "cc") };
    let compiler = env::var(name).ok().and_then(|value| Compiler::parse(&value));
    let compiler = compiler.unwrap_or_else(|| Compiler::named(usual));
    compiler.require("build-essential")?;
    Ok(compiler.words().to_vec())
}

fn users_flags(kind: Kind) -> Result<Vec<String>> {
    variable(if kind == Kind::Cxx { "CXXFLAGS" } else { "CFLAGS" })
}

fn machine_flags(kind: Kind) -> Result<Vec<String>> {
    let selects = |flag: &String| {
        ["-m", "--target=", "--sysroot="].iter().any(|start| flag.starts_with(start))
    };
    Ok(users_flags(kind)?.into_iter().filter(selects).collect())
}

/// The user's flags, and then ours.
fn flags(kind: Kind, options: &BuildOptions) -> Result<Vec<String>> {
    let ours = options.c_flags();
    let compiler = compiler(kind)?;
    Ok([users_flags(kind)?, ours.counting_with(|| command_of(&compiler)), ours.tuning].concat())
}

/// Split as the shell would split it in a Makefile.
fn variable(name: &str) -> Result<Vec<String>> {
    let value = env::var_os(name).unwrap_or_default();
    shlex::split(&value.to_string_lossy())
        .ok_or_else(|| Failure::new(format_args!("{name} has a quote that is not closed")))
}
