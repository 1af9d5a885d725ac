//! Parts of a run: `--from` and `--to`, `--delay`, and `snapshot`.

mod delay;
mod snapshot;
mod timeline;

use crate::support::Scratch;

impl Scratch {
    /// What `report ARGUMENTS --format folded` has in and beneath `function`.
    fn folded(&self, arguments: &str, function: &str) -> f64 {
        let text = self.sh(&format!("cargo-gprof report {arguments} --format folded")).stdout;
        let stacks = text.lines().filter_map(|line| line.rsplit_once(' '));
        let beneath = stacks.filter(|(stack, _)| stack.split(';').any(|frame| frame == function));
        beneath.map(|(_, amount)| amount.parse::<f64>().unwrap()).sum()
    }
}

fn built() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/live");
    scratch.sh("gcc -O1 -g -pg -pthread -Wall -Wextra -Werror service.c -o service");
    scratch
}
