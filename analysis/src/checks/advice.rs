//! The wording that findings share, and commands that can be pasted.

use super::Evidence;
use crate::observed::Runtime;
use crate::text::{printable, shell_command};

const MOST_LISTED: usize = 5;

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
        let flags = [runtime, flags].concat();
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

    /// How to get the recorder in place of glibc's runtime.
    pub(super) fn use_recorder(&self) -> String {
        let is_static = self.program().is_some_and(|program| program.is_static);
        match self.facts() {
            _ if is_static => {
                "link the program without -static and run it with `cargo gprof`".to_owned()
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
    format!("`{}`", printable(&shell_command(words)))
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
