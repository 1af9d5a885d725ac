//! Why a profile is empty or misleading, and what to do about it.
//!
//! Each check looks at the evidence of a run and gives at most a finding or two. A false alarm
//! teaches users to ignore the true ones, so a check that is unsure stays silent or gives a note.

mod advice;
mod awaits;
mod bias;
mod clauses;
mod evidence;

mod folded;
mod heap;
mod inlined;
mod instrumentation;
mod limits;
mod linked;
mod off_cpu;
mod optimized_away;
mod outside;
mod partial;
mod repetition;
mod runtime;
mod sampling;
mod stack_overflow;
mod staleness;
mod symbols;
mod untimed;

pub(crate) use evidence::{Evidence, Origin};
pub(crate) use repetition::unrepeatable;

pub use clauses::{counting_path, slow_path};
pub use instrumentation::missing_file;
pub use sampling::thin_time_range;
pub use symbols::missing_lines;

use crate::finding::Finding;

/// Warnings first, and causes before their symptoms.
pub(crate) fn all(evidence: &Evidence) -> Vec<Finding> {
    if let Some(outside) = evidence.facts().and_then(|facts| facts.outside.as_ref()) {
        return outside::all(evidence, outside);
    }
    let mut findings = Vec::new();
    findings.extend(staleness::stale_profile(evidence));
    findings.extend(limits::tight_limits(evidence));
    findings.extend(stack_overflow::stack_overflow(evidence));
    findings.extend(instrumentation::whole_program(evidence));
    if let Some(nothing) = runtime::no_profile(evidence).or_else(|| partial::all_delayed(evidence))
    {
        findings.push(nothing);
    } else {
        findings.extend(partial::partial_run(evidence));
        findings.extend(symbols::no_symbols(evidence));
        findings.extend(instrumentation::parts(evidence));
        findings.extend(inlined::inlined(evidence));
        findings.extend(folded::folded_functions(evidence));
        findings.extend(runtime::lossy_counts(evidence));
        findings.extend(bias::biased_samples(evidence));
        findings.extend(heap::heap_unseen(evidence));
        let heap_overhead = heap::heap_overhead(evidence);
        let is_for_times = heap_overhead.is_none();
        findings.extend(heap_overhead.or_else(|| sampling::counting_overhead(evidence)));
        findings.extend(sampling::unsampled_time(evidence));
        findings.extend(off_cpu::mostly_waiting(evidence));
        // Running deleted code more often would not bring samples.
        findings.extend(
            optimized_away::optimized_away(evidence)
                .or_else(|| sampling::few_samples(evidence).filter(|_| is_for_times)),
        );
    }
    findings.extend(untimed::untimed(evidence));
    findings.extend(awaits::long_poll(evidence));
    findings.extend(off_cpu::waits_unseen(evidence));
    findings.extend(awaits::awaits_unseen(evidence));
    findings.extend(runtime::basic_runtime(evidence));
    findings.sort_by_key(|finding| finding.level);
    findings
}
