//! Where threads wait, on the programs in `tests/fixtures/waits`.

mod amounts;
mod places;
mod pools;
mod reports;
mod unseen;

use super::{RECORD, compile, scenarios, unprivileged};
use crate::support::{Report, Scratch};

fn fixtures() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/waits");
    scratch
}

fn scenes() -> Scratch {
    let scratch = fixtures();
    compile(&scratch, "gcc", "scenes");
    scratch
}

fn scene(name: &str) -> Scratch {
    let scratch = scenes();
    scratch.sh(&format!("{RECORD} -- ./scenes {name}"));
    scratch
}

/// The folded stacks of a measure, each with its seconds.
struct Stacks(Vec<(String, f64)>);

impl Stacks {
    fn of(scratch: &Scratch, flags: &str) -> Self {
        let folded = scratch.sh(&format!("cargo-gprof report run --format folded {flags}")).stdout;
        let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        Self(
            lines
                .map(|(stack, time)| (stack.to_owned(), time.parse::<f64>().unwrap() / 1e6))
                .collect(),
        )
    }

    fn waits(scratch: &Scratch) -> Self {
        Self::of(scratch, "--measure wait")
    }

    fn with<'a>(&'a self, frame: &'a str) -> impl Iterator<Item = &'a (String, f64)> {
        self.0.iter().filter(move |(stack, _)| stack.split(';').any(|name| name == frame))
    }

    fn has(&self, frame: &str) -> bool {
        self.with(frame).next().is_some()
    }

    #[track_caller]
    fn seconds(&self, frame: &str) -> f64 {
        assert!(self.has(frame), "no {frame} in {:#?}", self.0);
        self.with(frame).map(|(_, seconds)| seconds).sum()
    }

    /// The one with the most time among those that have `frame`.
    #[track_caller]
    fn main_with<'a>(&'a self, frame: &'a str) -> &'a str {
        let main = self.with(frame).max_by(|one, other| one.1.total_cmp(&other.1));
        &main.unwrap_or_else(|| panic!("no {frame} in {:#?}", self.0)).0
    }

    /// On a busy machine, polls come late, and either end of a wait is that much less certain.
    #[track_caller]
    fn assert_about(&self, frame: &str, seconds: f64) {
        let seen = self.seconds(frame);
        assert!(
            (seen - seconds).abs() < 0.08 + seconds / 8.0,
            "{frame} has {seen} s: {:#?}",
            self.0
        );
    }
}

/// A busy machine can make any wait longer, but none outlasts the run.
#[track_caller]
fn assert_at_least(scratch: &Scratch, seen: f64, least: f64) {
    let wall = scratch.report("run").0["wall_seconds"].as_f64().unwrap();
    assert!((least..=wall).contains(&seen), "{seen} s is not between {least} and {wall}");
}

/// The function ran, and next to none of its time is called waiting.
#[track_caller]
fn assert_never_waits(scratch: &Scratch, function: &str) {
    let [running, all] = ["cpu", "wall"]
        .map(|measure| Stacks::of(scratch, &format!("--measure {measure}")).seconds(function));
    assert!(all - running < 0.05, "{function} ran for {running} s of {all} s");
}

/// The words of each row of the table of waits.
fn rows(scratch: &Scratch, flags: &str) -> Vec<Vec<String>> {
    let table = scratch.sh(&format!("cargo-gprof report run --measure wait {flags}")).stdout;
    let rows = table.lines().skip_while(|line| !line.trim_start().starts_with("share")).skip(1);
    let rows = rows.map(|line| Vec::from_iter(line.split_whitespace().map(str::to_owned)));
    rows.filter(|words| words.first().is_some_and(|it| it == "-" || it.ends_with('%'))).collect()
}

const SHARE: usize = 0;
const CALLS: usize = 2;
const KIND: usize = 4;
const FUNCTION: usize = 5;

fn message<'a>(report: &'a Report, code: &str) -> &'a str {
    let finding = report.finding(code).unwrap_or_else(|| panic!("{}", report.0["findings"]));
    finding["message"].as_str().unwrap()
}
