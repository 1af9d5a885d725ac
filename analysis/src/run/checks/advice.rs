//! The wording that findings share, and commands that can be pasted.

use super::Evidence;
use crate::events::facts::Runtime;
use crate::render::secrets::masked_command;
use crate::render::text::printable;
use crate::symbols::{Binary, Inspection};

const MOST_LISTED: usize = 5;

/// What a new build should do that the last did not.
#[derive(Clone, Copy)]
pub(super) enum Change {
    Counting,
    NoInlining,
    NoOptimizing,
    TailCalls,
}

/// How a program was built, as far as what was linked into it tells.
#[derive(Clone, Copy)]
enum BuiltBy {
    /// `cargo gprof build`, or Cargo alone.
    Cargo,
    /// `cargo gprof build -- COMMAND`.
    AnyBuild,
    /// `PROFILE=1`.
    Toggle,
    Unknown,
}

impl BuiltBy {
    fn of(program: &Binary) -> Self {
        let has = |name: &str| program.symbols.all().iter().any(|symbol| symbol.name == name);
        let is_rust = has("rust_eh_personality");
        if has("gprof_stays_idle") && !is_rust {
            Self::AnyBuild
        } else if has("gprof_start")
            && (!is_rust || has("gprof_stays_idle") && has("gprof_run_thread"))
        {
            Self::Toggle
        } else if is_rust {
            Self::Cargo
        } else {
            Self::Unknown
        }
    }
}

/// The way to build `program` again that fits how it was built: "with `PROFILE=1`".
pub(super) fn rebuilt(program: Option<&Binary>, change: Change) -> String {
    let (option, toggle, flags) = match change {
        Change::Counting => ("", "", "-pg -g"),
        Change::NoInlining => {
            (" --no-inline", " PROFILE_NO_INLINE=1", "-g -fno-inline -fno-optimize-sibling-calls")
        }
        Change::NoOptimizing => (" --opt-level 0", " PROFILE_OPT_LEVEL=0", "-O0"),
        Change::TailCalls => {
            (" --keep-tail-calls", " PROFILE_KEEP_TAIL_CALLS=1", "-foptimize-sibling-calls")
        }
    };
    let any_build = format!("from clean with `cargo gprof build{option} -- make` or the like");
    match program.map_or(BuiltBy::Unknown, BuiltBy::of) {
        BuiltBy::Cargo => format!("with `cargo gprof run{option}` or `cargo gprof build{option}`"),
        BuiltBy::AnyBuild => any_build,
        BuiltBy::Toggle => format!("with `PROFILE=1{toggle}`, or with the flags `{flags}`"),
        BuiltBy::Unknown => format!("with the flags `{flags}`, or {any_build}"),
    }
}

impl Evidence<'_> {
    /// The same run again, with `flags` added.
    pub(super) fn again_with(&self, flags: &[&str]) -> String {
        let chose_glibc = self
            .facts()
            .is_some_and(|facts| facts.runtime == Runtime::Glibc && facts.fallback.is_none());
        let runtime: &[&str] = if chose_glibc && !flags.contains(&"--runtime") {
            &["--runtime", "glibc"]
        } else {
            &[]
        };
        let wants_heap = self.facts().is_some_and(|facts| facts.wants_heap);
        let heap: &[&str] =
            if wants_heap && !flags.contains(&"--heap") { &["--heap"] } else { &[] };
        let flags = [runtime, heap, flags].concat();
        match self.cargo() {
            Some(cargo) => {
                let kept = cargo.build_flags.iter().map(String::as_str);
                self.cargo_command(&cargo.subcommand, &kept.chain(flags).collect::<Vec<_>>())
            }
            None => {
                let mut command = self.command.to_vec();
                if let Some(file) =
                    command.first_mut().filter(|file| self.facts().is_none() && !file.contains('/'))
                {
                    file.insert_str(0, "./");
                }
                let start = ["cargo", "gprof", "exec"].into_iter().chain(flags).chain(["--"]);
                quoted(start.chain(command.iter().map(String::as_str)))
            }
        }
    }

    /// The `report` that shows this run with `flags`.
    pub(super) fn report_with(&self, flags: &[&str]) -> String {
        let out = self.facts().and_then(|facts| facts.out.as_ref()).map(|it| it.to_string_lossy());
        let start = ["cargo", "gprof", "report"].into_iter().chain(out.as_deref());
        quoted(start.chain(flags.iter().copied()))
    }

    /// How to get the recorder in place of the program's own runtime.
    pub(super) fn use_recorder(&self) -> String {
        let is_static = self.program().is_some_and(|program| program.is_static);
        let inspection = self.program().and_then(|program| Inspection::of(&program.path).ok());
        let processor = inspection.map(|it| match object::elf::Machine(it.machine) {
            object::elf::EM_X86_64 => "x86_64",
            object::elf::EM_AARCH64 => "aarch64",
            _ => "other",
        });
        let is_foreign = processor.is_some_and(|name| name != std::env::consts::ARCH);
        match self.facts() {
            _ if processor == Some("other") => {
                "build the program for x86-64 or AArch64, and run it there with `cargo gprof exec`"
                    .to_owned()
            }
            _ if inspection.is_some_and(|it| it.is_for_musl) => {
                "build the program with glibc and run it with `cargo gprof`".to_owned()
            }
            None if is_foreign && !is_static => {
                format!("on the board, run {}", self.again_with(&[]))
            }
            _ if is_static => {
                "link the program dynamically, with glibc, and run it with `cargo gprof`".to_owned()
            }
            Some(facts) if facts.fallback.is_some() => {
                "run `cargo gprof exec -- PROGRAM` on the x86-64 or AArch64 machine itself"
                    .to_owned()
            }
            Some(_) => format!("run {}", self.again_with(&["--runtime", "builtin"])),
            None => format!("run {}", self.again_with(&[])),
        }
    }

    /// Another subcommand for the same Cargo target and arguments.
    pub(super) fn cargo_command(&self, subcommand: &str, flags: &[&str]) -> String {
        let (selection, arguments) = self
            .cargo()
            .map_or((&[][..], &[][..]), |cargo| (&cargo.cargo_flags[..], &cargo.arguments[..]));
        let start =
            ["cargo", "gprof", subcommand].into_iter().chain(selection.iter().map(String::as_str));
        let separator = (!arguments.is_empty()).then_some("--");
        quoted(
            start
                .chain(flags.iter().copied())
                .chain(separator)
                .chain(arguments.iter().map(String::as_str)),
        )
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    format!("`{}`", printable(&masked_command(words)))
}

/// "a, b, c, d, e and 3 more".
pub(super) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter().map(|name| printable(name.as_ref()).into_owned());
    let first = names.by_ref().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}
