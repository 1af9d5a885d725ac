//! One call of `rustc`: reading its arguments, and starting it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, io};

use gprof_recorder::launch::command_of;

use crate::build::shims::LinkFlags;
use crate::build::shims::wrapper::cannot_start;
use crate::failure::{OrFail, Result};

pub struct RustcCall {
    /// `rustc`, behind any wrappers.
    program: Vec<OsString>,
    /// With what each `@file` holds in its place. rustc takes only UTF-8.
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, &'static str)>,
}

impl RustcCall {
    pub fn read(words: &[OsString]) -> Result<Self> {
        let is_argument = |word: &OsString| word.to_string_lossy().starts_with(['-', '@']);
        let (program, given) = words.split_at(words.iter().position(is_argument).unwrap_or(0));
        let mut arguments = Vec::new();
        for word in given.iter().map(|word| word.to_string_lossy()) {
            match word.strip_prefix('@').filter(|file| !file.starts_with("shell:")) {
                Some(file) => {
                    let text = fs::read_to_string(file).or_cannot(format_args!("read {file}"))?;
                    arguments.extend(text.lines().map(str::to_owned));
                }
                None => arguments.push(word.into_owned()),
            }
        }
        Ok(Self { program: program.to_vec(), arguments, environment: Vec::new() })
    }

    pub fn words(&self) -> Vec<&str> {
        self.arguments.iter().map(String::as_str).collect()
    }

    /// The value of an option, as Cargo writes it.
    pub fn value_of(&self, option: &str) -> Option<&str> {
        self.arguments.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1].as_str())
    }

    /// The new arguments last as long as `link`.
    pub fn make_link_harmless(&mut self, link: &mut LinkFlags) {
        for word in &mut self.arguments {
            let option = word.strip_prefix("-C").or(word.strip_prefix("--codegen="));
            let flags = match option.unwrap_or(word).split_once('=') {
                Some(("link-arg" | "link_arg", flag)) => vec![flag],
                Some(("link-args" | "link_args", flags)) => flags.split(' ').collect(),
                _ => continue,
            };
            let name = &word[..word.len() - flags.join(" ").len()];
            let flags: Vec<_> = flags.into_iter().map(|flag| link.harmless(flag)).collect();
            *word = format!("{name}{}", flags.join(" "));
        }
    }

    /// Runs it to its end. Arguments that are too long for the kernel go in a file.
    pub fn run(&self) -> Result<ExitStatus> {
        let mut command = self.command();
        let outcome = match command.args(&self.arguments).status() {
            Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
                let writing = "write rustc's arguments to a file";
                let file = tempfile::NamedTempFile::new().or_cannot(writing)?;
                fs::write(&file, self.arguments.join("\n")).or_cannot(writing)?;
                self.command().arg(format!("@{}", file.path().display())).status()
            }
            outcome => outcome,
        };
        outcome.map_err(|error| cannot_start(&command, &error))
    }

    fn command(&self) -> Command {
        let mut command = command_of(&self.program);
        command.envs(self.environment.iter().copied());
        command
    }

    fn list_of_inputs(&self, suffix: &str) -> PathBuf {
        let name = env::var("CARGO_CRATE_NAME").unwrap_or_default();
        Path::new(self.value_of("--out-dir").unwrap_or_default()).join(format!("{name}{suffix}.d"))
    }

    /// Has Cargo rebuild the crate when `variable`, whose value is one plain line, changes.
    pub fn have_cargo_watch(&self, variable: &str, suffix: &str) -> io::Result<()> {
        let file = self.list_of_inputs(suffix);
        let Ok(text) = fs::read_to_string(&file) else { return Ok(()) };
        let value = env::var(variable).map(|value| format!("={value}")).unwrap_or_default();
        fs::write(file, format!("{text}# env-dep:{variable}{value}\n"))
    }

    /// rustc tells Cargo which variables the crate read. Cargo does not have those that we set,
    /// and so would find them changed on every run.
    pub fn hide_environment_from_cargo(&self, suffix: &str) -> io::Result<()> {
        let file = self.list_of_inputs(suffix);
        let Ok(text) = fs::read_to_string(&file) else { return Ok(()) };
        let is_ours = |line: &str| {
            let read = line.strip_prefix("# env-dep:").and_then(|read| read.split_once('='));
            read.is_some_and(|(name, _)| self.environment.iter().any(|(ours, _)| *ours == name))
        };
        let kept: String = text.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
        if kept == text { Ok(()) } else { fs::write(file, kept) }
    }
}
