//! The findings of both sides, each saying whose it is.

use crate::compare::diff::{Diff, Side};
use crate::finding::{Finding, Level};
use crate::render::text::printable;

impl Diff<'_> {
    /// For a reader. A warning that both runs have is given once. So is each kind of note, and only
    /// its first line: the rest is in the run's own report.
    pub fn findings(&self) -> Vec<Finding> {
        let has = |side: &Side, it: &Finding| {
            side.findings.iter().any(|other| (other.code, other.level) == (it.code, it.level))
        };
        let mut told = Vec::<Finding>::new();
        for (old, new) in self.programs.iter().map(|program| (program.old, program.new)) {
            let only_old = old.findings.iter().filter(|it| !has(new, it));
            told.extend(only_old.map(|it| placed(it, "in the old run", old, "")));
            told.extend(new.findings.iter().map(|it| {
                placed(it, "in the new run", new, if has(old, it) { " as in the old" } else { "" })
            }));
        }
        let (mut warnings, notes): (Vec<_>, Vec<_>) =
            told.into_iter().partition(|it| it.level == Level::Warning);
        for note in notes {
            if warnings.iter().all(|told| told.code != note.code) {
                let message = note.message.lines().next().unwrap_or_default().to_owned();
                warnings.push(Finding { message, help: String::new(), ..note });
            }
        }
        warnings
    }

    pub(super) fn all_findings(&self) -> Vec<Finding> {
        let sides = self.programs.iter();
        let sides = sides.flat_map(|it| [("in the old run", it.old), ("in the new run", it.new)]);
        let told = sides
            .flat_map(|(run, side)| side.findings.iter().map(move |it| placed(it, run, side, "")));
        told.collect()
    }
}

fn placed(finding: &Finding, run: &str, side: &Side, also: &str) -> Finding {
    let of = side.program.as_ref().map(|name| format!(" of {}", printable(name)));
    let message = format!("{run}{}{also}, {}", of.unwrap_or_default(), finding.message);
    Finding { message, ..finding.clone() }
}
