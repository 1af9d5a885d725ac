//! Runs Cargo according to a plan, and learns what it built or would have run.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::BufReader;
use std::process::{Command, Stdio};

use cargo_metadata::{Artifact, Message};
use gprof_analysis::render::secrets::masked_command;
use gprof_analysis::render::text::shell_command;
use gprof_recorder::launch::Launch;

use super::program::{cannot_start_cargo, cargo};
use super::wrappers;
use super::wrappers::runner::{self, Request};
use super::{BuildPlan, Verb};
use crate::build::shims::{Journal, note_omissions, path_without};
use crate::console;
use crate::failure::{OrFail, Result, require_success};

impl BuildPlan {
    /// Builds, and gives all that Cargo made or found fresh.
    pub fn build(&self) -> Result<Vec<Artifact>> {
        let mut command = self.command(Verb::Build);
        let omissions = Journal::attach(&mut command, wrappers::OMISSIONS)?;
        command.arg("--message-format=json-render-diagnostics").stdout(Stdio::piped());
        self.show(&command);
        let mut cargo = command.spawn().map_err(cannot_start_cargo)?;
        let stdout = cargo.stdout.take().expect("stdout is piped");
        let messages = Message::parse_stream(BufReader::new(stdout)).map_while(Result::ok);
        let artifacts = messages.filter_map(|message| match message {
            Message::CompilerArtifact(artifact) => Some(artifact),
            _ => None,
        });
        let artifacts = artifacts.collect();
        require_success(cargo.wait().or_cannot("wait for Cargo")?)?;
        note_omissions(&omissions.read()?);
        Ok(artifacts)
    }

    /// Builds, and gives the programs that `cargo VERB -- ARGUMENTS` would run.
    pub fn launches(&self, verb: Verb, arguments: &[OsString]) -> Result<Vec<Launch>> {
        let mut command = self.command(verb);
        let omissions = Journal::attach(&mut command, wrappers::OMISSIONS)?;
        let requests = Journal::<Request>::attach(&mut command, runner::JOURNAL)?;
        if verb == Verb::Test && !self.options.names_targets() {
            // The default selection, less the doctests.
            command.arg("--tests");
        }
        if let Some(theirs) = self.settings.overriding_runner(&self.target) {
            command.args(self.runner_override(&theirs));
        }
        command.args((!arguments.is_empty()).then_some("--")).args(arguments);
        self.show(&command);
        require_success(command.status().map_err(cannot_start_cargo)?)?;

        let runner = self.settings.runner(&self.target)?;
        note_omissions(&omissions.read()?);
        let requested = requests.read()?.into_iter().map(Launch::from);
        let launches = requested.map(|launch| Launch {
            environment: self.without_our_changes(launch.environment, &command),
            runner: runner.clone(),
            cross_compiler: self.cross_compiler.clone(),
            ..launch
        });
        Ok(launches.collect())
    }

    pub(super) fn command(&self, verb: Verb) -> Command {
        let profile = self.options.profile_for(verb);
        let mut command = Command::new(cargo());
        command.args(self.options.command_line(verb));
        // Only with a `--target` does Cargo keep build scripts and proc-macros apart.
        command.args(["--target", &self.target]);
        command.arg("--target-dir").arg(&self.folder);
        if let Some(level) = &self.build.opt_level {
            // The wrappers see to every compile. This tells build scripts, and Cargo's own summary.
            let level =
                if level.parse::<u8>().is_ok() { level.clone() } else { format!("'{level}'") };
            command.args(["--config", &format!("profile.{profile}.opt-level={level}")]);
        }
        if self.settings.has_build_directory() {
            command.args(setting("build.build-dir", self.folder.as_os_str()));
        }
        for (name, value) in &self.environment {
            command.env(name, value);
            if self.settings.is_forced(name) {
                command.args(setting(&format!("env.{name}.value"), value));
            }
        }
        // The rustc wrapper tells Cargo's own calls by these, so they must not be inherited.
        for name in wrappers::SET_BY_CARGO {
            command.env_remove(name);
        }
        // The user's stdin is for the program.
        command.stdin(Stdio::null());
        command
    }

    /// Cargo will not let a list replace a string, or a string a list.
    fn runner_override(&self, theirs: &toml_edit::Item) -> [String; 2] {
        let key = format!("target.{}.runner", toml_edit::Key::new(&self.target));
        if theirs.is_array() {
            ["--config".into(), format!("{key}=['{}']", wrappers::RUNNER)]
        } else {
            setting(&key, OsStr::new(wrappers::RUNNER))
        }
    }

    /// What the program needs on top of our own environment: Cargo's variables, and `[env]`.
    fn without_our_changes(
        &self,
        whole: Vec<(OsString, OsString)>,
        cargo: &Command,
    ) -> Vec<(OsString, OsString)> {
        let restored = whole.into_iter().filter_map(|(name, value)| {
            // Any other value is a build script's, from `cargo::rustc-env`.
            let is_ours = cargo.get_envs().any(|ours| ours == (&name, Some(&value)));
            let value = match name.to_str() {
                Some(name) if is_ours => self.settings.variable(name)?,
                Some("PATH") => path_without(&value, &[self.toolbox.folder()]),
                _ => value,
            };
            Some((name, value))
        });
        restored.filter(|(name, value)| env::var_os(name).as_ref() != Some(value)).collect()
    }

    pub(super) fn show(&self, command: &Command) {
        if self.options.verbose == 0 {
            return;
        }
        for (name, value) in &self.environment {
            let value = shell_command([value.to_string_lossy()]);
            console::status("Setting", format_args!("{name}={value}"));
        }
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words = masked_command(words.map(OsStr::to_string_lossy));
        console::status("Running", format_args!("`{words}`"));
    }
}

fn setting(key: &str, value: &OsStr) -> [String; 2] {
    let value = toml_edit::Value::from(value.to_string_lossy().as_ref());
    ["--config".into(), format!("{key}={value}")]
}
