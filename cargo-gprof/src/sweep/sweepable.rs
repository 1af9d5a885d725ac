//! The three kinds of thing that can be swept, and how each becomes a program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gprof_analysis::events::facts::Route;
use gprof_analysis::render::secrets::{masked_command, masked_line};
use gprof_analysis::render::text::shell_command;
use gprof_recorder::launch::Launch;

use super::sources::Sources;
use super::step::run_step;
use crate::build::cargo::{BuildOptions, BuildPlan, CargoOptions, Project};
use crate::failure::{Failure, Result};

/// Stands for the level in `--build` and `--program`.
const PLACEHOLDER: &str = "{level}";

pub enum Sweepable {
    Cargo(Box<Project>, Box<CargoOptions>),
    Sources(Sources),
    /// A shell command, and the program that it makes.
    Command {
        build: String,
        program: PathBuf,
    },
}

/// One level's program.
pub struct Built {
    pub launch: Launch,
    pub route: Route,
    /// A command that builds or profiles this level alone.
    pub command: String,
}

impl Sweepable {
    /// The outer error would be the same at every level; the inner one may be this level's alone.
    pub fn build(
        &self,
        options: &BuildOptions,
        arguments: &[OsString],
        is_verbose: bool,
    ) -> Result<Result<Built>> {
        let foreign = |(program, command)| Built {
            launch: Launch { program, arguments: arguments.to_vec(), ..Launch::default() },
            route: Route::Exec,
            command,
        };
        Ok(match self {
            Self::Cargo(project, cargo) => {
                with_cargo(&BuildPlan::new(project, cargo, options)?, cargo, arguments)?
            }
            Self::Sources(sources) => sources.build(options, is_verbose).map(foreign),
            Self::Command { build, program } => {
                with_command(build, program, options, is_verbose).map(foreign)
            }
        })
    }
}

fn with_cargo(
    plan: &BuildPlan,
    cargo: &CargoOptions,
    arguments: &[OsString],
) -> Result<Result<Built>> {
    let verb = cargo.verb();
    let launches = match plan.launches(verb, arguments) {
        Ok(launches) => launches,
        Err(failure) => return Ok(Err(failure)),
    };
    let [launch] = <[Launch; 1]>::try_from(launches).map_err(|launches| {
        Failure::usage(format_args!("a sweep takes one program, not {}", launches.len()))
            .help("choose it with `--package` and one of `--bin`, `--test` or `--bench`")
    })?;
    let route = plan.route(verb, arguments);
    let mut words = ["cargo", "gprof", &route.subcommand].map(str::to_owned).to_vec();
    words.extend([&route.cargo_flags[..], &route.build_flags].concat());
    words.extend((!arguments.is_empty()).then(|| "--".to_owned()));
    words.extend_from_slice(&route.arguments);
    Ok(Ok(Built { launch, route: Route::Cargo(route), command: masked_command(words) }))
}

fn with_command(
    build: &str,
    program: &Path,
    options: &BuildOptions,
    is_verbose: bool,
) -> Result<(PathBuf, String)> {
    let level = options.opt_level.as_deref().unwrap_or_default();
    let line = build.replace(PLACEHOLDER, level);
    let mut shell = Command::new("sh");
    shell.args(["-c", &line]).envs([("PROFILE", "1"), ("PROFILE_OPT_LEVEL", level)]);
    let mut settings = String::new();
    if !build.contains(PLACEHOLDER) {
        settings = format!("PROFILE=1 PROFILE_OPT_LEVEL={level} ");
    }
    shell.env_remove("PROFILE_NO_INLINE");
    if options.no_inline {
        shell.env("PROFILE_NO_INLINE", "1");
        settings += "PROFILE_NO_INLINE=1 ";
    }
    let line = masked_line(&line);
    if options.keep_tail_calls {
        shell.env("PROFILE_KEEP_TAIL_CALLS", "1");
        settings += "PROFILE_KEEP_TAIL_CALLS=1 ";
    }
    run_step(&mut shell, &line, is_verbose)?;

    let named = program.to_str().map(|path| path.replace(PLACEHOLDER, level).into());
    let program: PathBuf = named.unwrap_or_else(|| program.to_owned());
    if !program.is_file() {
        return Err(Failure::new(format_args!("the build made no {}", program.display()))
            .help("give `--program` the path of the executable that `--build` makes"));
    }
    // Settings before a line of several commands would reach only the first.
    let is_compound = !settings.is_empty() && line.contains([';', '&', '|']);
    let line = if is_compound { shell_command(["sh", "-c", &line]) } else { line };
    Ok((Path::new(".").join(program), settings + &line))
}
