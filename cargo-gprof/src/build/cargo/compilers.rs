//! Which C and C++ compilers the build scripts will use.

use std::ffi::OsString;
use std::path::Path;

use super::settings::Settings;
use crate::build::shims::{Compiler, PREFIX_VARIABLE};
use crate::failure::{OrFail, Result};

/// The compilers of one build.
#[derive(Debug, Hash)]
pub struct Compilers {
    /// Each variable such as `CC` or `CXX_aarch64_unknown_linux_gnu` that the user has set, or
    /// that we set because `cc` might go past the `PATH`.
    pub variables: Vec<(String, Compiler)>,
    /// The one that compiles the target's C.
    pub c: Compiler,
}

impl Compilers {
    pub fn find(settings: &Settings, target: &str) -> Result<Self> {
        let host = settings.host()?;
        let side = if target == host { "HOST" } else { "TARGET" };
        let underscored = target.replace(['-', '.'], "_");
        let set = |tool: &str| {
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
        c.require(&c.package())?;
        let mut variables: Vec<_> = set("CC").chain(set("CXX")).collect();
        // `cc` makes these two out of `CROSS_COMPILE`, or of the linker's path.
        let prefix = cross_prefix(settings, target)?.filter(|_| target != host);
        for (tool, name) in [("CC", "gcc"), ("CXX", "g++")] {
            if let (Some(prefix), None) = (&prefix, set(tool).next()) {
                let variable = format!("{tool}_{underscored}");
                variables.push((variable, Compiler::named(&format!("{prefix}-{name}"))));
            }
        }
        Ok(Self { variables, c })
    }

    /// The C compiler with the flags that select a cross target, such as `-m32` or `--target=`.
    pub fn for_cross_target(&self, host: &str, target: &str) -> Result<Vec<OsString>> {
        let tool = ask_cc(host, target, Some(self.c.program()))?;
        let words = self.c.words().iter().map(OsString::from);
        Ok(words.chain(tool.args().iter().cloned()).collect())
    }
}

fn default_cross_compiler(settings: &Settings, target: &str) -> Result<Compiler> {
    Ok(match cross_prefix(settings, target)? {
        Some(prefix) => Compiler::named(&format!("{prefix}-gcc")),
        None => Compiler::at(ask_cc(settings.host()?, target, None)?.path()),
    })
}

/// What `cc` puts before `-gcc`, if the user's settings decide that.
fn cross_prefix(settings: &Settings, target: &str) -> Result<Option<String>> {
    let named = settings.variable(PREFIX_VARIABLE).unwrap_or_default();
    let named = named.to_str().map(|prefix| prefix.trim_end_matches('-'));
    let linker = settings.linker(target)?.unwrap_or_default();
    let of_linker = linker.to_str().and_then(|linker| linker.strip_suffix("-gcc"));
    Ok(named.filter(|prefix| !prefix.is_empty()).or(of_linker).map(str::to_owned))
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
