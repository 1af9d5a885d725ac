//! Which calls may differ between two runs of the same code, and by how many.
//!
//! Every call is steady until a [`Source`] makes it variable, and a source counts only in a run
//! that shows its cause. What own code asks for is steady again, whoever runs that code.

mod roles;
mod source;
mod trace;

use source::{Evidence, Source};
pub(super) use source::{bound_of_old_report, scatter};

use crate::costs::VariableCalls;
use crate::symbols::symbolized::Symbolized;

/// More threads than this in one run are started one after another, and do not compete.
const MOST_THREADS: usize = 64;

/// For each function of a recording that adds up `repeats` runs.
pub(crate) fn variable_calls(run: &Symbolized, repeats: Option<u32>) -> Vec<Option<VariableCalls>> {
    let (mixes, evidence) = trace::trace(run, evidence(run, repeats.unwrap_or(1).max(1) as usize));
    let variable = |mix: &trace::Mix| {
        let sources = Source::ALL.into_iter().filter(|&source| mix.of(source) > 0);
        let bound = |source: Source| source.bound(mix.of(source), &evidence);
        Some(VariableCalls {
            cause: sources.clone().max_by_key(|&source| bound(source))?.cause(),
            calls: sources.clone().map(|source| mix.of(source)).fold(0, u64::saturating_add),
            requested: mix.requested,
            bound: Some(sources.map(bound).fold(0, u64::saturating_add)),
        })
    };
    mixes.iter().map(variable).collect()
}

/// A thread is listed only if it was sampled, so a short one shows by the code that started it.
fn evidence(run: &Symbolized, repeats: usize) -> Evidence {
    let has_timing = run.threads.len() > repeats || run.functions.iter().any(roles::shows_timing);
    let threads = run.threads.len().clamp(2 * repeats, MOST_THREADS * repeats);
    Evidence {
        threads: if has_timing { threads } else { 0 },
        has_seeded_table: run.functions.iter().any(roles::shows_seed),
        ..Evidence::default()
    }
}
