//! What a diff says of its two sides as a whole.

use crate::compare::change::Figure;
use crate::compare::diff::{Diff, Program, Quantity, Side, repeats};
use crate::compare::gate::Gate;
use crate::measure::Measure;
use crate::render::summary;
use crate::render::text::{counted, printable, shell_command};

impl Diff<'_> {
    /// `old: baseline.json (app input.txt, 205 samples)`, and the same for the new side.
    pub(super) fn introductions(&self) -> Vec<String> {
        let line = |age: &str, side: &Side| {
            let samples =
                side.profile.measure.is_sampled().then(|| counted(side.profile.samples, "sample"));
            let about = Vec::from_iter([summary::title(&side.profile)].into_iter().chain(samples));
            format!("{age}: {} ({})", side.label, about.join(", "))
        };
        let paired = self.programs.iter().flat_map(|it| [line("old", it.old), line("new", it.new)]);
        let [vanished, added] = &self.unpaired;
        let vanished = vanished.iter().map(|side| line("only old, and not compared", side));
        let added = added.iter().map(|side| line("only new, and not compared", side));
        paired.chain(vanished).chain(added).chain(summary::view(self.shown())).collect()
    }

    /// The ways in which the runs differ besides their code, which may explain the whole verdict.
    pub(super) fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        for caution in [unlike_arguments, unlike_repeats, unlike_counting] {
            cautions.extend(self.programs.iter().filter_map(caution));
        }
        cautions.dedup();
        cautions
    }

    /// A heading for each of the heap's totals that has no table.
    pub(super) fn heap_summary(&self, gates: &[Gate]) -> Vec<String> {
        let (measures, with_tables) = (self.measures(), self.quantities(gates));
        let has_table = |measure| {
            let figures = [Figure::Own(measure), Figure::Total(measure)];
            figures.iter().any(|&figure| with_tables.contains(&Quantity::Amount(figure)))
        };
        let left = Measure::HEAP.into_iter().filter(|&it| measures.contains(&it) && !has_table(it));
        left.map(|measure| self.heading(Quantity::Amount(Figure::Own(measure)))).collect()
    }
}

fn unlike_arguments(program: &Program) -> Option<String> {
    let [old, new] = [program.old, program.new].map(|side| {
        let arguments = side.profile.command.iter().skip(1).map(|it| printable(it));
        Some(shell_command(arguments)).filter(|it| !it.is_empty()).unwrap_or("none".to_owned())
    });
    (old != new).then(|| format!("The arguments differ: {old} -> {new}"))
}

fn unlike_repeats(program: &Program) -> Option<String> {
    let [old, new] = repeats(program.old, program.new)?.map(|it| counted(it.into(), "run"));
    (old != new).then(|| format!("The old figures are scaled from {old} to {new}."))
}

fn unlike_counting(program: &Program) -> Option<String> {
    let [old, new] = [program.old, program.new].map(|it| it.profile.sampling.counts_library_calls);
    let age = if new { "new" } else { "old" };
    (old != new).then(|| format!("Only the {age} run counted library calls, so they are left out."))
}
