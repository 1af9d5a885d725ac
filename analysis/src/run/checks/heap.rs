//! What `--heap` could not see, `heap-unseen`, and what it does to the times.

use rustc_hash::FxHashSet;

use super::Evidence;
use super::advice::percent;
use super::sampling::ENOUGH_SAMPLES;
use crate::costs::allocators::is_entry;
use crate::events::heap::LinkedAllocator;
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::render::text::{counted, printable};
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::FunctionId;

/// Below this share of the CPU time, recording leaves the rest of it much as it was.
const SLIGHT_SHARE: f64 = 0.05;

/// The entries that a compiler is likely to inline.
const ALLOCATING: [&str; 3] =
    ["malloc", "operator new(unsigned long)", "operator new[](unsigned long)"];
const FREEING: [&str; 5] = [
    "free",
    "operator delete(void*)",
    "operator delete(void*, unsigned long)",
    "operator delete[](void*)",
    "operator delete[](void*, unsigned long)",
];
const OTHER_ALLOCATOR: &str = "link it with the system's allocator for this run";

pub(super) fn heap_unseen(evidence: &Evidence) -> Vec<Finding> {
    let Some(facts) = evidence.facts().filter(|facts| facts.wants_heap) else { return Vec::new() };
    let warning = |message: String, help: &str| Finding::warning(Code::HeapUnseen, message, help);
    if evidence.is_from_gmon() {
        let message =
            format!("no allocation was recorded, since {} cannot do that", evidence.gmon_runtime());
        return vec![warning(message, &evidence.use_recorder())];
    }
    let modules = evidence.build_info.modules.iter().enumerate();
    let mut findings = Vec::from_iter(modules.filter_map(|(index, module)| {
        let linked = facts.linked_allocators.iter().find(|it| it.module == module.name);
        let missed = linked.and_then(|linked| missed_entries(evidence, index, linked));
        let (cause, help) = missed.or_else(|| missed_global(evidence, index, linked))?;
        let name = printable(&module.name);
        Some(warning(format!("allocations or frees are missing: {name} {cause}"), help))
    }));
    if facts.isolated_libraries > 0 {
        let message = "allocations may be missing: the program loaded a library with RTLD_DEEPBIND or dlmopen, \
            which takes `malloc` straight from the C library";
        findings.push(warning(message.to_owned(), "load it with a plain `dlopen` for this run"));
    }
    findings
}

/// Why some calls of a module's own allocator went past the recorder, and what to do.
fn missed_entries(
    evidence: &Evidence,
    module: usize,
    linked: &LinkedAllocator,
) -> Option<(String, &'static str)> {
    if let Some(symbol) = linked.immovable.first() {
        let cause =
            format!("has an allocator whose `{}` has no room for a jump", printable(symbol));
        return Some((cause, "compile that function with -pg, or with -falign-functions=16"));
    }
    if linked.was_refused {
        let cause = "has an allocator of its own, and the system refused to let its code change";
        return Some((cause.to_owned(), OTHER_ALLOCATOR));
    }
    if !linked.was_reached {
        let cause =
            "has an allocator of its own, and was loaded where the recorder could not follow";
        return Some((cause.to_owned(), "give `dlopen` its path, with a `/` in it"));
    }
    let entry = inlined_entry(evidence, module)?;
    let cause = format!("has its own `{}`, which was inlined", printable(entry));
    Some((cause, "build it with --no-inline, or give that function `__attribute__((noinline))`"))
}

/// An entry with a copy in the program's own code, unless such entries pass their calls on.
fn inlined_entry<'a>(evidence: &'a Evidence, module: usize) -> Option<&'a str> {
    let run = evidence.run;
    let is_allocators = |name: &str| is_entry(name) || FREEING.contains(&name);
    let builds = evidence.build_info.functions.iter().enumerate();
    let hosts = builds.filter(|&(id, it)| it.module == module && !is_allocators(evidence.name(id)));
    let copies = hosts.flat_map(|(_, host)| &host.inlined_copies).map(String::as_str);
    [&ALLOCATING[..], &FREEING[..]].into_iter().find_map(|entries| {
        let copy = copies.clone().find(|name| entries.contains(name))?;
        let is_in_entry = |site: usize| {
            run.sites[site].iter().any(|frame| entries.contains(&evidence.name(frame.function)))
        };
        let passes_on = run.calls.iter().any(|calls| {
            run.functions[calls.callee].is_library
                && is_allocators(evidence.name(calls.callee))
                && calls.site.is_some_and(is_in_entry)
        });
        (!passes_on).then_some(copy)
    })
}

/// The same for a Rust program that was not built to keep its allocator's entries whole.
fn missed_global(
    evidence: &Evidence,
    module: usize,
    linked: Option<&LinkedAllocator>,
) -> Option<(String, &'static str)> {
    let binary = evidence.build_info.modules[module].binary.as_ref()?;
    if binary.owner() == Owner::Toolchain || linked.is_some_and(|it| it.is_global) {
        return None;
    }
    let defined = binary.defined_names();
    // Rust 1.88 and later mangle these names.
    let has = |end: &str| defined.iter().any(|name| name.ends_with(end));
    let is_rust = has("rust_eh_personality") || has("rust_begin_unwind") || has("__rust_alloc");
    if !is_rust || has("__rdl_alloc") || (binary.is_library() && !has("__rust_alloc")) {
        return None;
    }
    let traffic = |is_entry| Traffic::through(evidence, module, is_entry);
    let is_seen =
        !traffic(is_rusts_entry).is_too_much && traffic(leads_to_rusts_entry).is_in_stacks;
    let cause = "has a #[global_allocator] that does not take each block from `malloc`, \
        and that its build may have inlined";
    let help = "give --heap to `cargo gprof run` or `cargo gprof build`, with a toolchain that takes unstable flags";
    (!is_seen).then(|| (cause.to_owned(), help))
}

/// Any one of them may be inlined, and so uncounted.
fn is_rusts_entry(name: &str) -> bool {
    ["__rust_alloc", "__rust_dealloc", "GlobalAlloc>::alloc"].iter().any(|end| name.ends_with(end))
}

/// The standard library takes a few blocks from `System`, whatever the global allocator is.
fn leads_to_rusts_entry(name: &str) -> bool {
    let starts = ["alloc::alloc::", "alloc::raw_vec::", "__rustc::__rust_alloc", "__rust_alloc"];
    starts.iter().any(|start| name.starts_with(start)) && !name.contains("System")
}

/// What a run shows of the way from an allocator's entries to `malloc`.
struct Traffic {
    /// Whether an entry had more calls than there were allocations.
    is_too_much: bool,
    is_in_stacks: bool,
}

impl Traffic {
    fn through(evidence: &Evidence, module: usize, is_entry: fn(&str) -> bool) -> Self {
        let (run, builds) = (evidence.run, &evidence.build_info.functions);
        let entries = (0..builds.len())
            .filter(|&it| builds[it].module == module && is_entry(evidence.name(it)));
        let entries: FxHashSet<FunctionId> = entries.collect();
        let calls = entries.iter().map(|&entry| evidence.calls[entry]).max().unwrap_or(0);
        let is_at_entry =
            |site: usize| run.sites[site].iter().any(|it| entries.contains(&it.function));
        let mut stacks = run.sums_of(Measure::Allocations).map(|(key, _)| key.stack);
        Self {
            is_too_much: calls as f64 > allocations(evidence),
            is_in_stacks: stacks.any(|stack| run.stack_table.frames(stack).any(is_at_entry)),
        }
    }
}

fn allocations(evidence: &Evidence) -> f64 {
    evidence.run.sums_of(Measure::Allocations).map(|(_, sum)| sum.amount).sum()
}

/// Stands in for `counting-overhead` and `few-samples` in a run that is there for its heap.
pub(super) fn heap_overhead(evidence: &Evidence) -> Option<Finding> {
    if !evidence.run.more_measures.contains(&Measure::Allocations) {
        return None;
    }
    let recorder = evidence.run.sampling.recorder_seconds;
    let share = recorder / (recorder + evidence.seconds);
    let trust = if evidence.samples < ENOUGH_SAMPLES {
        format!("with {}, the shares of time are noise", counted(evidence.samples, "sample"))
    } else if share < SLIGHT_SHARE {
        format!(
            "recording took {} of the CPU time, so the times are as good as without --heap",
            percent(share)
        )
    } else {
        format!(
            "recording took {} of the CPU time, so the times are rough\n\
             no function is billed for it, but it cools the caches, and threads take turns for it",
            percent(share)
        )
    };
    let code =
        if evidence.samples < ENOUGH_SAMPLES { Code::FewSamples } else { Code::CountingOverhead };
    let help = "the heap's figures and the calls do not depend on that; for times, prefer a run without --heap";
    Some(Finding::note(code, trust, help))
}
