//! `cargo gprof nextest`.

use std::ffi::OsString;

use clap::{Args, Command};
use gprof_analysis::events::facts::{CargoRoute, Runtime};
use gprof_analysis::run::{Analysis, Detail, folder};

use super::run::Options;
use crate::build::cargo::{BuildPlan, NextestFlags, Project, Verb, require_nextest};
use crate::console;
use crate::failure::{Failure, GATE_TRIPPED, Result};
use crate::runs::Runs;
use crate::session;
use crate::session::RecordOptions;
use crate::session::second_run::SecondRun;

pub const EXAMPLES: &str = "\
Flags that are not listed here go to `cargo nextest run`, and so does -j. --profile is Cargo's
profile, and -P is nextest's.

Examples:
  cargo gprof nextest
  cargo gprof nextest --workspace -E 'test(parse)' --no-fail-fast -o tests.html";

/// nextest's names for those of Cargo's flags that we have too.
const SYNONYMS: [(&str, &str); 5] = [
    ("--cargo-profile", "--profile"),
    ("--build-jobs", "--jobs"),
    ("--cargo-quiet", "--quiet"),
    ("--cargo-verbose", "--verbose"),
    ("--all", "--workspace"),
];

#[derive(Args)]
pub struct Nextest {
    /// nextest's own filters and flags
    #[arg(value_name = "ARGS", allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

impl Nextest {
    pub fn execute(self) -> Result<u8> {
        let Options { cargo, record, report, .. } = &self.options;
        let record = &RecordOptions { is_verbose: cargo.verbose > 0, ..record.clone() };
        if record.runtime == Some(Runtime::Glibc) {
            return Err(Failure::usage("a gmon.out of glibc's cannot add up several programs")
                .help("leave `--runtime glibc` out, or use `cargo gprof test`"));
        }
        let flags = NextestFlags::part(&self.arguments)?;
        let project = Project::require(cargo)?;
        report.check()?;
        require_nextest()?;
        let plan = self.options.plan(&project)?;
        let mut suite = plan.suite(&flags)?;
        let counting = self.options.counting_plan(&project)?;
        let mut counting = counting.map(|plan| plan.suite(&flags)).transpose()?;
        let both = [&mut suite].into_iter().chain(&mut counting);
        both.for_each(|suite| suite.launch.members = project.members());
        let second_run = self.options.count_inlined.then(SecondRun::new).transpose()?;
        let streams = second_run.as_ref().map(SecondRun::first_streams).unwrap_or_default();

        let route = self.options.completed(self.route(&plan));
        let runs = Runs::in_target(&project.target_directory);
        let mut folder = runs.create(record.out.as_deref())?;
        let (mut recording, facts) =
            session::record(&suite.launch, record, &streams, &route, &folder)?;
        if facts.runtime == Runtime::Glibc {
            let failure =
                "the recorder cannot be loaded into these tests, as into a static program";
            return Err(Failure::new(failure).help("use `cargo gprof test`"));
        }
        if !suite.has_a_test_in(&recording) {
            folder::abandon(&folder);
            console::warning(
                "no test ran, or none left a call or a sample, so there is no profile",
            );
            return Ok(match facts.ending.status() {
                0 if report.deny_warnings => GATE_TRIPPED,
                status => status,
            });
        }
        recording.is_test_suite = true;
        let analysis = match second_run.zip(counting) {
            Some((second, suite)) => second.analysis(&recording, &facts, &suite.launch, record),
            None => Analysis::of(&recording, &facts, Detail::Profile),
        };
        session::conclude(analysis, &runs, &mut folder, record, report).map(|(_, status)| status)
    }

    /// Advice puts `--` before a program's arguments, where nextest takes none of its flags.
    fn route(&self, plan: &BuildPlan) -> CargoRoute {
        let mut parts = self.arguments.splitn(2, |word| word == "--");
        let flags = parts.next().unwrap_or_default();
        let mut route = plan.route(Verb::Nextest, parts.next().unwrap_or_default());
        route.cargo_flags.extend(flags.iter().map(|word| word.to_string_lossy().into_owned()));
        route
    }
}

/// Puts the flags that `ours` defines first, then `--` and all the other words. clap alone would
/// give nextest everything from its first word on.
pub fn sort_arguments(mut ours: Command, words: Vec<OsString>) -> Vec<OsString> {
    ours.build();
    let (mut kept, mut passed) = (Vec::new(), vec![OsString::from("--")]);
    let mut words = words.into_iter().peekable();
    words.next_if(|word| word == "run");
    while let Some(word) = words.next_if(|word| word != "--") {
        match own_flag(&ours, &word.to_string_lossy()) {
            Some((flag, lacks_value)) => {
                kept.push(flag.map_or(word, OsString::from));
                kept.extend(words.next_if(|_| lacks_value));
            }
            None => passed.push(word),
        }
    }
    kept.into_iter().chain(passed).chain(words).collect()
}

/// If `word` is a flag of ours: our spelling where that differs, and whether its value comes next.
fn own_flag(ours: &Command, word: &str) -> Option<(Option<String>, bool)> {
    let length = if word.starts_with("--") { word.find('=').unwrap_or(word.len()) } else { 2 };
    let (name, value) = word.split_at_checked(length)?;
    let synonym = SYNONYMS.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
    let flag = ours.get_arguments().find(|flag| {
        let long = flag.get_long().map(|long| format!("--{long}"));
        let short = flag.get_short().map(|short| format!("-{short}"));
        [long, short].iter().flatten().any(|spelling| spelling == synonym.unwrap_or(name))
    });
    // For nextest these are the number of tests at once.
    let flag = flag.filter(|_| !matches!(name, "-j" | "--jobs"))?;
    let needs_value = flag.get_num_args().is_some_and(|values| values.min_values() > 0);
    Some((synonym.map(|name| format!("{name}{value}")), needs_value && value.is_empty()))
}
