//! Which C and C++ compilers the build scripts will use.

use std::ffi::OsString;
use std::path::Path;

use super::settings::Settings;
use crate::failure::{Failure, OrFail, Result};

/// What a Makefile or a build script may call without looking at `CC`.
const USUAL_NAMES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

/// A compiler as `CC` gives it: `ccache gcc -m64`. Never empty.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Compiler(Vec<String>);

impl Compiler {
    /// Splits `value` as `cc` does.
    pub fn parse(value: &str) -> Option<Self> {
        let words: Vec<String> = if Path::new(value.trim()).is_file() {
            vec![value.trim().to_owned()]
        } else {
            value.split_whitespace().map(str::to_owned).collect()
        };
        (!words.is_empty()).then_some(Self(words))
    }

    pub fn named(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// The compiler itself, without a launcher before it or flags after it.
    pub fn program(&self) -> &Path {
        let programs = self.0.iter().take_while(|word| !word.starts_with('-'));
        Path::new(programs.last().unwrap_or(&self.0[0]))
    }

    /// Its name, if that is all it is, so that the `PATH` decides what runs.
    pub fn bare_name(&self) -> Option<&str> {
        match self.words() {
            [name] if !name.contains('/') => Some(name),
            _ => None,
        }
    }

    /// Fails, with the way to get one, if it is not installed.
    pub fn require(&self, install: &str) -> Result<()> {
        let program = &self.0[0];
        which::which(program).map(drop).map_err(|_| {
            Failure::new(format_args!("no C compiler: `{program}` is not installed")).help(
                format_args!("install one with `sudo apt install {install}`, or name it in `CC`"),
            )
        })
    }
}

/// The compilers of one build.
#[derive(Debug, Hash)]
pub struct Compilers {
    /// Each variable such as `CC` or `CXX_aarch64_unknown_linux_gnu` that the user has set.
    pub variables: Vec<(String, Compiler)>,
    /// The one that compiles the target's C.
    pub c: Compiler,
}

impl Compilers {
    pub fn find(settings: &Settings, target: &str) -> Result<Self> {
        let host = settings.host()?;
        let side = if target == host { "HOST" } else { "TARGET" };
        let set = |tool: &str| {
            let underscored = target.replace(['-', '.'], "_");
            // In the order in which `cc` looks.
            let names = [
                format!("{tool}_{target}"),
                format!("{tool}_{underscored}"),
                format!("{side}_{tool}"),
                tool.to_owned(),
            ];
            names.into_iter().filter_map(|name| {
                let compiler = Compiler::parse(&settings.variable(&name)?.to_string_lossy())?;
                Some((name, compiler))
            })
        };
        let c = match set("CC").next() {
            Some((_, compiler)) => compiler,
            None if target == host => Compiler::named("cc"),
            None => default_cross_compiler(settings, target)?,
        };
        let prefix = c.bare_name().and_then(|name| name.strip_suffix("-gcc"));
        c.require(&prefix.map_or("build-essential".to_owned(), |prefix| {
            format!("gcc-{}", prefix.replace('_', "-"))
        }))?;
        Ok(Self { variables: set("CC").chain(set("CXX")).collect(), c })
    }

    /// The installed compilers that a build may look for on the `PATH`.
    pub fn names(&self) -> Vec<String> {
        let chosen = self.variables.iter().map(|(_, compiler)| compiler).chain([&self.c]);
        let names = chosen.filter_map(Compiler::bare_name).chain(USUAL_NAMES);
        let cross_cxx = self.c.program().file_name().and_then(|name| name.to_str());
        let cross_cxx =
            cross_cxx.and_then(|name| Some(format!("{}-g++", name.strip_suffix("-gcc")?)));
        names
            .map(str::to_owned)
            .chain(cross_cxx)
            .filter(|name| which::which(name).is_ok())
            .collect()
    }

    /// The C compiler with the flags that select a cross target, such as `-m32` or `--target=`.
    pub fn for_cross_target(&self, host: &str, target: &str) -> Result<Vec<OsString>> {
        let tool = ask_cc(host, target, Some(self.c.program()))?;
        let words = self.c.words().iter().map(OsString::from);
        Ok(words.chain(tool.args().iter().cloned()).collect())
    }
}

fn default_cross_compiler(settings: &Settings, target: &str) -> Result<Compiler> {
    let linker = settings.linker(target)?;
    let path = match linker.filter(|linker| linker.to_string_lossy().ends_with("-gcc")) {
        Some(linker) => linker,
        None => ask_cc(settings.host()?, target, None)?.path().to_owned(),
    };
    Ok(Compiler::named(&path.to_string_lossy()))
}

fn ask_cc(host: &str, target: &str, compiler: Option<&Path>) -> Result<cc::Tool> {
    let mut build = cc::Build::new();
    build.host(host).target(target).opt_level(2).debug(false).warnings(false);
    build.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    if let Some(compiler) = compiler {
        build.compiler(compiler);
    }
    build.try_get_compiler().or_cannot(format_args!("find a C compiler for {target}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_between_a_launcher_and_flags() {
        let compiler = Compiler::parse(" ccache /opt/gcc -isysroot /sdk ").unwrap();
        assert_eq!((compiler.program(), compiler.bare_name()), (Path::new("/opt/gcc"), None));
        assert_eq!(Compiler::parse("clang").unwrap().bare_name(), Some("clang"));
        assert_eq!(Compiler::parse(" "), None);
    }
}
