//! Proves that each part of profiling works here, by using it on a tiny program.

mod c_program;
mod rust_program;
mod toolchain;
mod trial;

use std::path::Path;

use gprof_analysis::events::facts::Runtime;
use gprof_recorder::launch::Launch;

use crate::build::cargo;
use crate::failure::{Failure, Result};
use crate::output::{Format, gnu_gprof, graphviz};
use toolchain::Toolchain;
use trial::Trial;

/// What became of one check.
pub enum Verdict {
    /// With the evidence.
    Works(String),
    /// Profiling is possible without it.
    Lacking(Failure),
    Broken(Failure),
    /// Something that it needs has already been reported.
    NotTried,
}

/// Runs every check in `folder`, and gives each verdict to `tell` as soon as it is known.
pub fn examine(target: Option<&str>, folder: &Path, tell: impl FnMut(&str, Verdict)) {
    let mut checks = Checks(tell);
    let compiled = Toolchain::find(target)
        .and_then(|tools| c_program::compile(&tools, folder).map(|()| tools));
    let tools = checks.needed("C compiler", Some(compiled), |tools| {
        format!("`{}` compiles with -pg", tools.compiler_name())
    });
    let linked = tools.as_ref().map(|tools| c_program::link(tools, folder));
    let program = checks.needed("linker", linked, |_| "links the profiling runtime".into());

    let built = tools.as_ref().zip(program.as_ref());
    let run = built.map(|(tools, program)| {
        Trial::of(program, Runtime::Glibc, &folder.join("linked"))
            .map_err(|failure| tools.with_runner_help(failure))
    });
    let linked = checks.needed("linked runtime", run, Trial::evidence);
    let can_run = linked.is_some();
    let builtin = built.filter(|_| can_run).map(|(_, program)| recorder(program, folder));
    checks.tell("builtin runtime", builtin);
    checks.tell("Rust call counts", built.map(|(tools, _)| rust_counts(tools, can_run, folder)));

    let read = match linked {
        Some(trial) => Some(trial.read_with_gprof()),
        None => gnu_gprof::check().err().map(Err),
    };
    checks.tell("gprof", read.map(|read| optional(read, "reads the profile")));
    let drawn = graphviz::draw("digraph { main -> counted }", Format::Svg);
    checks.tell("dot", Some(optional(drawn, "draws a call graph")));
}

/// Tells of checks. One that is `None` could not be tried.
struct Checks<Tell>(Tell);

impl<Tell: FnMut(&str, Verdict)> Checks<Tell> {
    fn tell(&mut self, name: &str, verdict: Option<Verdict>) {
        (self.0)(name, verdict.unwrap_or(Verdict::NotTried));
    }

    /// Tells of a check that later ones build on, and gives what it made.
    fn needed<T>(
        &mut self,
        name: &str,
        outcome: Option<Result<T>>,
        evidence: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        let (verdict, made) = match outcome {
            Some(Ok(made)) => (Some(Verdict::Works(evidence(&made))), Some(made)),
            Some(Err(failure)) => (Some(Verdict::Broken(failure)), None),
            None => (None, None),
        };
        self.tell(name, verdict);
        made
    }
}

fn optional<T>(outcome: Result<T>, evidence: &str) -> Verdict {
    outcome.map_or_else(Verdict::Lacking, |_| Verdict::Works(evidence.to_owned()))
}

fn recorder(program: &Launch, folder: &Path) -> Verdict {
    match Trial::of(program, Runtime::Builtin, &folder.join("builtin")) {
        Ok(trial) => {
            trial.fallback().map_or_else(|| Verdict::Works(trial.evidence()), Verdict::Lacking)
        }
        Err(failure) => Verdict::Broken(failure.help("profile with `--runtime glibc`")),
    }
}

/// It builds even what cannot run, so that all that is to be installed is named at once.
fn rust_counts(tools: &Toolchain, can_run: bool, folder: &Path) -> Verdict {
    if !cargo::is_cargo_installed() {
        let failure = Failure::new("Cargo is not installed; only Cargo projects need it");
        return Verdict::Lacking(failure.help("install Rust from https://rustup.rs"));
    }
    if let Err(failure) = rust_program::require_standard_library(tools) {
        return Verdict::Lacking(failure);
    }
    match rust_program::build(tools, &folder.join("crate")) {
        Ok(program) if can_run => Trial::of(&program, Runtime::Builtin, &folder.join("rust"))
            .map_or_else(Verdict::Broken, |trial| Verdict::Works(trial.evidence())),
        Ok(_) => Verdict::NotTried,
        Err(failure) => Verdict::Broken(failure),
    }
}
