//! Which C and C++ compilers the build scripts will use.

use std::ffi::OsString;
use std::path::Path;

use super::settings::Settings;
use crate::failure::{OrFail, Result};
use crate::toolchain::{Compiler, USUAL_NAMES};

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
