//! `--heap`, on the programs in `tests/fixtures/heap`.

mod allocators;
mod figures;
mod history;
mod mapped;
mod reports;
mod stacks;
mod tasks;

use crate::support::{Output, Scratch};

const RECORD: &str = "cargo-gprof exec --heap --out run";
const FLAGS: &str = "-O1 -g -pg -pthread -Wall -Wextra -Werror";
const MEASURES: [&str; 4] = ["allocations", "bytes", "peak", "leaked"];

/// The fixtures, with `source` built as `app`.
fn built(compiler: &str, source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/heap");
    scratch.sh(&format!("{compiler} {FLAGS} {source} -o app"));
    scratch
}

/// The whole stacks of each measure, outermost frame first.
struct Heap([Vec<(Vec<String>, u64)>; 4]);

impl Heap {
    /// Records a command that must succeed, with nothing missed.
    #[track_caller]
    fn of(scratch: &Scratch, command: &str) -> Self {
        assert_nothing_missed(&scratch.sh(&format!("{RECORD} -- {command}")));
        Self::stored(scratch, "run")
    }

    fn stored(scratch: &Scratch, run: &str) -> Self {
        Self(MEASURES.map(|measure| {
            let folded = scratch
                .sh(&format!("cargo-gprof report {run} --measure {measure} --format folded"));
            let stacks = folded.stdout.lines().map(|line| line.rsplit_once(' ').unwrap());
            let frames = |stack: &str| stack.split(';').map(str::to_owned).collect();
            stacks.map(|(stack, amount)| (frames(stack), amount.parse().unwrap())).collect()
        }))
    }

    /// The four measures of the stacks that have the functions of `path` in this order.
    fn beneath(&self, path: &str) -> [u64; 4] {
        let is_on_path = |frames: &[String]| {
            let mut frames = frames.iter();
            path.split_terminator(';')
                .all(|name| frames.any(|frame| frame.split(['(', ' ']).next() == Some(name)))
        };
        (self.0.each_ref())
            .map(|stacks| stacks.iter().filter(|it| is_on_path(&it.0)).map(|it| it.1).sum())
    }

    #[track_caller]
    fn has(&self, expected: &[(&str, [u64; 4])]) {
        let found = Vec::from_iter(expected.iter().map(|&(path, _)| (path, self.beneath(path))));
        assert_eq!(found, expected, "{MEASURES:?} of {:#?}", self.allocating_stacks());
    }

    fn allocating_stacks(&self) -> Vec<String> {
        self.0[0].iter().map(|(frames, _)| frames.join(";")).collect()
    }
}

#[track_caller]
fn assert_nothing_missed(output: &Output) {
    for code in ["heap-unseen", "lossy-counts"] {
        assert!(!output.stderr.contains(code), "{}", output.stderr);
    }
}
