//! The command line. Each group of flags lives beside the code that it steers.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands;
use crate::defaults;
use crate::failure::Result;

const EXAMPLES: &str = "\
Examples:
  cargo gprof run -- ARGS           Build, run and profile a Cargo project, with its C and C++
  cargo gprof report --open         Explore the latest run in a browser
  cargo gprof build -- make         Build any C or C++ project for profiling
  cargo gprof exec -- ./app         Profile a program that you built with -pg
  cargo gprof report app gmon.out   Read a profile from anywhere
  cargo gprof sweep test.c          See what each -O level does to a profile";

/// Exact call counts and a call graph for Rust and C, without root
#[derive(Parser)]
#[command(name = "cargo-gprof", bin_name = "cargo gprof", version, max_term_width = 100)]
#[command(after_help = EXAMPLES, mut_subcommands = defaults::with_opt_out)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build and profile a Cargo project's program, with all its C and C++
    #[command(after_help = commands::run::RUN_EXAMPLES)]
    Run(commands::run::Run),
    /// Profile each of a Cargo project's test programs
    #[command(after_help = commands::run::TEST_EXAMPLES)]
    Test(commands::run::Harness),
    /// Profile each of a Cargo project's benchmark programs
    #[command(after_help = commands::run::BENCH_EXAMPLES)]
    Bench(commands::run::Harness),
    /// Profile a whole `cargo nextest run`, with all its tests added up
    #[command(after_help = commands::nextest::EXAMPLES)]
    Nextest(commands::nextest::Nextest),
    /// Build a Cargo project for profiling, or run any other build with -pg added
    #[command(after_help = commands::build::EXAMPLES)]
    Build(commands::build::Build),
    /// Profile a program that is already built, or a script that starts one
    #[command(after_help = commands::exec::EXAMPLES)]
    Exec(commands::exec::Exec),
    /// Profile a process that is already running, however it was built
    #[command(after_help = commands::attach::EXAMPLES)]
    Attach(commands::attach::Attach),
    /// Show a stored run, or the gmon.out files of any program
    #[command(after_help = commands::report::EXAMPLES)]
    Report(commands::report::Report),
    /// Report on a program that is still running, without stopping it
    #[command(after_help = commands::snapshot::EXAMPLES)]
    Snapshot(commands::snapshot::Snapshot),
    /// Profile at several optimization levels, and recommend one
    #[command(after_help = commands::sweep::EXAMPLES)]
    Sweep(commands::sweep::Sweep),
    /// Show what changed between two runs, and fail if it is too much
    #[command(after_help = commands::diff::EXAMPLES)]
    Diff(commands::diff::Compare),
    /// Remove the profiled builds and the stored runs
    #[command(after_help = commands::clean::EXAMPLES)]
    Clean(commands::clean::Clean),
    /// Add the PROFILE=1 toggle to a build, or set up a service for it
    #[command(after_help = commands::init::EXAMPLES)]
    Init(commands::init::Init),
    /// Check that profiling works on this machine, and say what to install
    #[command(after_help = commands::doctor::EXAMPLES)]
    Doctor(commands::doctor::Doctor),
    /// Print a completion script for a shell
    #[command(after_help = commands::completions::EXAMPLES)]
    Completions(commands::completions::Completions),
}

/// Parses our arguments, with or without the `gprof` that Cargo puts first, and adds the
/// project's defaults.
pub fn parse() -> Result<Cli> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == "gprof") {
        words.remove(1);
    }
    if words.get(1).is_some_and(|word| word == "nextest") {
        let ours = Cli::command().find_subcommand("nextest").expect("it is defined above").clone();
        let arguments = words.split_off(2);
        words.extend(commands::nextest::sort_arguments(ours, arguments));
    }
    let cli = Cli::command();
    let given = cli.clone().get_matches_from(&words);
    let completed = defaults::apply(&cli, &given, words.clone())?;
    let matches = if completed == words { given } else { cli.get_matches_from(completed) };
    Ok(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}
