//! The C compiler and the runner that a profiled build would use, and how to get them.

use std::env;
use std::ffi::OsString;

use gprof_analysis::render::text::shell_command;

use crate::build::cargo::compilers::Compilers;
use crate::build::cargo::{self, Settings, require_profiling_support, target_variable};
use crate::build::shims::Compiler;
use crate::failure::{Failure, Result};

/// How a Rust target starts; Debian's name for that processor; and QEMU's.
const PROCESSORS: [(&str, &str, &str); 9] = [
    ("aarch64", "arm64", "aarch64"),
    ("arm", "armhf", "arm"),
    ("i686", "i386", "i386"),
    ("powerpc64le", "ppc64el", "ppc64le"),
    ("powerpc64", "ppc64", "ppc64"),
    ("powerpc", "powerpc", "ppc"),
    ("riscv64", "riscv64", "riscv64"),
    ("s390x", "s390x", "s390x"),
    ("x86_64", "amd64", "x86_64"),
];

pub struct Toolchain {
    /// With the flags that select the target.
    pub compiler: Vec<OsString>,
    pub runner: Vec<OsString>,
    /// `None` for this machine's own.
    pub cross_target: Option<String>,
}

impl Toolchain {
    pub fn find(target: Option<&str>) -> Result<Self> {
        if !cargo::is_cargo_installed() {
            return Self::without_cargo(target);
        }
        let settings = Settings::load(&[])?;
        let host = settings.host()?;
        let target = settings.named_target(target)?.unwrap_or_else(|| host.to_owned());
        // A triple as gcc spells it, which names no vendor, is none of Rust's.
        if target.split('-').nth(1) == Some("linux") {
            return Self::without_cargo(Some(&target));
        }
        require_profiling_support(&target)?;
        let (compilers, runner) = (Compilers::find(&settings, &target)?, settings.runner(&target)?);
        if target == host {
            return Ok(Self::native(&compilers.c, runner));
        }
        let compiler = compilers.for_cross_target(host, &target)?;
        Ok(Self { compiler, runner, cross_target: Some(target) })
    }

    /// `CC`, or else the compiler that Debian has for `target`.
    fn without_cargo(target: Option<&str>) -> Result<Self> {
        target.map(require_profiling_support).transpose()?;
        let prefix = target.map(gnu_triple);
        let named = env::var("CC").ok().and_then(|value| Compiler::parse(&value));
        let usual = prefix.as_ref().map_or("cc".to_owned(), |prefix| format!("{prefix}-gcc"));
        let compiler = named.unwrap_or_else(|| Compiler::named(&usual));
        compiler.require(&compiler.package())?;
        let runner = target.and_then(|target| env::var(target_variable(target, "RUNNER")).ok());
        let runner = runner.iter().flat_map(|words| words.split_whitespace()).map(OsString::from);
        let cross_target = target.map(str::to_owned);
        Ok(Self { cross_target, ..Self::native(&compiler, runner.collect()) })
    }

    fn native(compiler: &Compiler, runner: Vec<OsString>) -> Self {
        let compiler = compiler.words().iter().map(OsString::from).collect();
        Self { compiler, runner, cross_target: None }
    }

    /// The compiler's words, less its flags.
    pub fn compiler_name(&self) -> String {
        let words = self.compiler.iter().map(|word| word.to_string_lossy());
        shell_command(words.take_while(|word| !word.starts_with('-')))
    }

    fn processor(&self) -> Option<(&str, &str, &str)> {
        let target = self.cross_target.as_deref()?;
        let (_, debian, qemu) = PROCESSORS.iter().find(|(start, ..)| target.starts_with(start))?;
        Some((target, debian, qemu))
    }

    /// The command that installs the C library's headers.
    pub fn install_c_library(&self) -> String {
        match self.processor() {
            Some((target, ..)) if target.contains("-musl") => {
                "sudo apt install musl-tools".to_owned()
            }
            Some((_, debian, _)) => format!("sudo apt install libc6-dev-{debian}-cross"),
            None => "sudo apt install build-essential".to_owned(),
        }
    }

    /// A cross program that does not run most likely lacks an emulator.
    pub fn with_runner_help(&self, failure: Failure) -> Failure {
        let Some((target, _, qemu)) = self.processor() else { return failure };
        let variable = target_variable(target, "RUNNER");
        let compiler = self.compiler[0].to_string_lossy();
        let name = compiler.rsplit('/').next().and_then(|name| name.strip_suffix("-gcc"));
        let libraries = name.map_or("SYSROOT".to_owned(), |prefix| format!("/usr/{prefix}"));
        failure.help(format_args!(
            "to run it here, `sudo apt install qemu-user` and \
             `export {variable}='qemu-{qemu} -L {libraries}'`"
        ))
    }
}

/// `arm-linux-gnueabihf` for `armv7-unknown-linux-gnueabihf`.
fn gnu_triple(target: &str) -> String {
    let processor = match target.split('-').next().unwrap_or_default() {
        name if name.starts_with("arm") || name.starts_with("thumb") => "arm",
        name => name.trim_end_matches("gc"),
    };
    format!("{processor}-linux-{}", target.rsplit('-').next().unwrap_or_default())
}
