//! The flags that choose what Cargo builds, and how we want it built.

use std::fmt;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args};

use crate::build::shims::CFlags;

/// What `--opt-level` and `--levels` accept: the levels that Rust and C have in common.
pub const OPT_LEVELS: [&str; 6] = ["0", "1", "2", "3", "s", "z"];

/// The Cargo subcommand that one of ours stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Build,
    Run,
    Test,
    Bench,
    Nextest,
}

impl fmt::Display for Verb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Build => "build",
            Self::Run => "run",
            Self::Test => "test",
            Self::Bench => "bench",
            Self::Nextest => "nextest",
        })
    }
}

/// Cargo's own flags.
#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Cargo options")]
pub struct CargoOptions {
    /// The package to use
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// All packages of the workspace
    #[arg(long, conflicts_with = "package")]
    pub workspace: bool,
    /// Leave a package out of --workspace
    #[arg(long, value_name = "SPEC", requires = "workspace")]
    pub exclude: Vec<String>,
    /// The binary to use
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// The example to use
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// The integration test to use
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// The benchmark to use
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// The package's library
    #[arg(long)]
    pub lib: bool,
    /// All binaries
    #[arg(long)]
    pub bins: bool,
    /// All examples
    #[arg(long)]
    pub examples: bool,
    /// All targets that have tests
    #[arg(long)]
    pub tests: bool,
    /// All targets that have benchmarks
    #[arg(long)]
    pub benches: bool,
    /// All targets
    #[arg(long)]
    pub all_targets: bool,
    /// Features to turn on, separated by commas or spaces
    #[arg(short = 'F', long, value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with the release profile (the default)
    #[arg(short, long, conflicts_with_all = ["dev", "profile"])]
    pub release: bool,
    /// Build with the dev profile
    #[arg(long, conflicts_with = "profile")]
    pub dev: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this target triple
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Cargo's target folder; builds and runs go in its gprof/
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Override a Cargo setting
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// Refuse to change Cargo.lock
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// How many jobs to run at once
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<String>,
    /// Show the flags that are added, and the commands that are run
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Do not show the build's progress
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
}

impl CargoOptions {
    /// Whether the user named targets, so that Cargo does not choose them.
    pub fn names_targets(&self) -> bool {
        let lists = [&self.bin, &self.example, &self.test, &self.bench];
        self.kinds_of_target().next().is_some() || lists.iter().any(|names| !names.is_empty())
    }

    /// The flags that were given which choose targets without a name.
    pub fn kinds_of_target(&self) -> impl Iterator<Item = String> {
        switches([
            ("--lib", self.lib),
            ("--bins", self.bins),
            ("--examples", self.examples),
            ("--tests", self.tests),
            ("--benches", self.benches),
            ("--all-targets", self.all_targets),
        ])
    }

    /// The subcommand that runs what these flags choose.
    pub fn verb(&self) -> Verb {
        if self.benches || !self.bench.is_empty() {
            Verb::Bench
        } else if self.lib || self.tests || self.all_targets || !self.test.is_empty() {
            Verb::Test
        } else {
            Verb::Run
        }
    }

    /// The profile that `verb` builds with.
    pub fn profile_for(&self, verb: Verb) -> &str {
        match (&self.profile, self.dev, verb) {
            (Some(name), ..) => name,
            (None, true, Verb::Test | Verb::Nextest) => "test",
            (None, true, _) => "dev",
            (None, false, Verb::Bench) => "bench",
            (None, false, _) => "release",
        }
    }

    /// The flags that reach Cargo unchanged.
    pub fn passed_on(&self) -> Vec<String> {
        let lists = [
            ("--package", &self.package),
            ("--exclude", &self.exclude),
            ("--bin", &self.bin),
            ("--example", &self.example),
            ("--test", &self.test),
            ("--bench", &self.bench),
            ("--features", &self.features),
        ];
        let mut words = Vec::new();
        for (flag, values) in lists {
            words.extend(values.iter().flat_map(|value| valued(flag, Some(value))));
        }
        words.extend(self.kinds_of_target());
        words.extend(switches([
            ("--workspace", self.workspace),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
        ]));
        words.extend(self.for_any_subcommand());
        words
    }

    /// Those of them that choose nothing to build.
    pub fn for_any_subcommand(&self) -> Vec<String> {
        let settings = self.config.iter().flat_map(|setting| valued("--config", Some(setting)));
        let mut words: Vec<String> = settings.collect();
        words.extend(switches([
            ("--locked", self.locked),
            ("--offline", self.offline),
            ("--frozen", self.frozen),
        ]));
        let manifest = self.manifest_path.as_ref().map(|path| path.display());
        words.extend(valued("--manifest-path", manifest));
        words
    }

    /// The words that have `verb` build what these flags choose, in the manner that they ask for.
    pub fn command_line(&self, verb: Verb) -> Vec<String> {
        let name = verb.to_string();
        let (start, [profile, jobs, quiet, verbose]): (&[&str], _) = match verb {
            Verb::Nextest => (
                &[&name, "list"],
                ["--cargo-profile", "--build-jobs", "--cargo-quiet", "--cargo-verbose"],
            ),
            _ => (&[&name], ["--profile", "--jobs", "--quiet", "--verbose"]),
        };
        let mut words: Vec<String> = start.iter().map(|&word| word.to_owned()).collect();
        words.extend(self.passed_on());
        words.extend(self.jobs.iter().map(|count| format!("{jobs}={count}")));
        words.extend(switches([(quiet, self.quiet)]));
        words.extend((0..self.verbose).map(|_| verbose.to_owned()));
        words.extend(valued(profile, Some(self.profile_for(verb))));
        words
    }

    /// The flags that would choose the same program again.
    pub fn repeated(&self) -> Vec<String> {
        let mut words = self.passed_on();
        words.extend(switches([("--dev", self.dev)]));
        words.extend(valued("--profile", self.profile.as_ref()));
        words.extend(valued("--target", self.target.as_ref()));
        words.extend(valued("--target-dir", self.target_dir.as_ref().map(|path| path.display())));
        words
    }
}

/// Our changes to the build.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Build options")]
pub struct BuildOptions {
    /// Optimize all Rust and C at this level, whatever the profile says
    #[arg(long, value_name = "LEVEL", value_parser = PossibleValuesParser::new(OPT_LEVELS))]
    pub opt_level: Option<String>,
    /// Keep every function a real call, so that each one is counted
    #[arg(long)]
    pub no_inline: bool,
    /// Let tail calls be jumps, for a program that would overflow its stack without
    #[arg(long)]
    pub keep_tail_calls: bool,
    /// Count calls in C and C++ only; Rust functions still get their time
    #[arg(long)]
    pub no_rust_counts: bool,
    /// Whether the program is to run under `--heap`.
    #[arg(skip)]
    pub heap: bool,
}

impl BuildOptions {
    pub fn c_flags(&self) -> CFlags {
        CFlags::choose(self.opt_level.as_deref(), self.no_inline, self.keep_tail_calls)
    }

    /// The flags that would give these options again.
    pub fn repeated(&self) -> Vec<String> {
        let mut words = valued("--opt-level", self.opt_level.as_ref());
        words.extend(switches([
            ("--no-inline", self.no_inline),
            ("--keep-tail-calls", self.keep_tail_calls),
            ("--no-rust-counts", self.no_rust_counts),
        ]));
        words
    }
}

fn valued(flag: &str, value: Option<impl fmt::Display>) -> Vec<String> {
    value.map(|value| vec![flag.to_owned(), value.to_string()]).unwrap_or_default()
}

fn switches<const N: usize>(flags: [(&str, bool); N]) -> impl Iterator<Item = String> {
    flags.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned())
}
