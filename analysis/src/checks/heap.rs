//! What `--heap` could not see, `heap-unseen`, and what it does to the times.

use super::Evidence;
use super::advice::percent;
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::owner::is_runtime_library;
use crate::symbolized::{FunctionId, ModuleBuild};
use crate::symbols::Binary;
use crate::text::{counted, printable};

/// Below this share of the CPU time, recording leaves the rest of it much as it was.
const SLIGHT_SHARE: f64 = 0.05;

const NEW: [&str; 2] = ["_Znwm", "_Znam"];
/// The entries of allocators that are linked in under names of their own.
const OWN_ENTRIES: [(&str, &str); 10] = [
    ("mi_malloc", "mimalloc"),
    ("mi_malloc_aligned", "mimalloc"),
    ("mallocx", "jemalloc"),
    ("je_malloc", "jemalloc"),
    ("je_mallocx", "jemalloc"),
    ("_rjem_malloc", "jemalloc"),
    ("_rjem_mallocx", "jemalloc"),
    ("tc_malloc", "tcmalloc"),
    ("sn_rust_alloc", "snmalloc"),
    ("rpmalloc", "rpmalloc"),
];
/// glibc's and libstdc++'s call `malloc`, but an allocator's own take a short cut.
const SHORT_CUTS: [(&str, &str); 4] = [
    (NEW[0], "operator new"),
    (NEW[1], "operator new[]"),
    ("strdup", "strdup"),
    ("strndup", "strndup"),
];

/// A way by which a module's allocations go past the `malloc` family.
enum Bypass {
    /// Rust's `#[global_allocator]`, by name if it is a known one.
    Global(Option<&'static str>),
    /// An allocator that is called by its own names.
    Named(&'static str),
    /// A standard function that the module replaces.
    Replaced(&'static str),
    /// A standard function of the library that is the process's allocator.
    ShortCut(&'static str),
}

pub(super) fn heap_unseen(evidence: &Evidence) -> Vec<Finding> {
    let Some(facts) = evidence.facts().filter(|facts| facts.wants_heap) else { return Vec::new() };
    let warning = |message: String, help: &str| Finding::warning(Code::HeapUnseen, message, help);
    if evidence.is_from_glibc() {
        let message = "no allocation was recorded, since glibc's runtime cannot do that";
        return vec![warning(message.to_owned(), &evidence.use_recorder())];
    }
    let modules = evidence.provenance.modules.iter().enumerate();
    let modules = modules.filter(|(_, module)| !is_runtime_library(&module.name));
    let mut findings = Vec::from_iter(modules.filter_map(|(index, module)| {
        let (cause, help) = explain(bypass(evidence, index, module.binary.as_ref()?)?, module);
        Some(warning(format!("allocations are missing: {cause}"), help))
    }));
    if facts.isolated_libraries > 0 {
        let message = "allocations may be missing: the program loaded a library with RTLD_DEEPBIND or dlmopen, \
            which takes `malloc` straight from the C library";
        findings.push(warning(message.to_owned(), "load it with a plain `dlopen` for this run"));
    }
    findings
}

fn explain(bypass: Bypass, module: &ModuleBuild) -> (String, &'static str) {
    let module = printable(&module.name);
    match bypass {
        Bypass::Global(name) => (
            format!(
                "{module} has a #[global_allocator]{} that does not take each block from `malloc`",
                name.map_or(String::new(), |name| format!(", {name},"))
            ),
            "leave it out of this build, say with `#[cfg(not(feature = \"system-allocator\"))]` on it; \
             the allocations and their sizes stay the same",
        ),
        Bypass::Named(name) => (
            format!("{module} calls {name} by its own names, and not through `malloc`"),
            "build it with the system's allocator for this run",
        ),
        Bypass::Replaced(function) => (
            format!(
                "{module} has a `{function}` of its own, which does not take each block from the C library"
            ),
            "link it without that allocator for this run",
        ),
        Bypass::ShortCut(function) => (
            format!("{module} serves `{function}` itself, without calling `malloc`"),
            "run the program without that library: take it out of LD_PRELOAD, or out of the link",
        ),
    }
}

fn bypass(evidence: &Evidence, module: usize, binary: &Binary) -> Option<Bypass> {
    let (defined, imported) = (binary.defined_names(), binary.imported_names());
    let is_library = binary.is_library();
    if is_library && defined.contains("malloc") {
        return short_cut(evidence, |name| defined.contains(name));
    }
    let is_linked = |entry| defined.contains(entry) || imported.contains(entry);
    let named = OWN_ENTRIES.iter().find(|(entry, _)| is_linked(entry)).map(|&(_, name)| name);
    // Rust 1.88 and later mangle these names.
    let has = |end: &str| defined.iter().any(|name| name.ends_with(end));
    let is_rust = has("rust_eh_personality") || has("rust_begin_unwind") || has("__rust_alloc");
    let may_have_global = is_rust && !has("__rdl_alloc") && (!is_library || has("__rust_alloc"));
    let is_seen = |entry: fn(&str) -> bool| is_seen_through(evidence, module, entry);
    // libstdc++'s own `new` may be linked statically, and then comes with its handler.
    let replaces_new = defined.contains(NEW[0]) && !defined.contains("_ZSt15get_new_handlerv");
    if may_have_global && (named.is_some() || !is_seen(is_rusts_entry)) {
        Some(Bypass::Global(named))
    } else if defined.contains("malloc") && !is_seen(|name| name == "malloc") {
        Some(Bypass::Replaced("malloc"))
    } else if replaces_new && !is_seen(|name| name.starts_with("operator new")) {
        Some(Bypass::Replaced("operator new"))
    } else {
        named.map(Bypass::Named)
    }
}

fn short_cut(evidence: &Evidence, is_served: impl Fn(&str) -> bool) -> Option<Bypass> {
    let binaries = evidence.provenance.modules.iter().filter_map(|module| module.binary.as_ref());
    let imports: Vec<_> = binaries.map(Binary::imported_names).collect();
    let is_taken = |entry: &str| is_served(entry) && imports.iter().any(|it| it.contains(entry));
    SHORT_CUTS.iter().find(|(entry, _)| is_taken(entry)).map(|&(_, name)| Bypass::ShortCut(name))
}

fn is_rusts_entry(name: &str) -> bool {
    name.ends_with("__rust_alloc")
        || name.ends_with("GlobalAlloc>::alloc")
        || ["alloc::alloc::", "<alloc::alloc::Global", "alloc::raw_vec::", "<alloc::raw_vec::"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// Whether the calls of a module's allocator show as allocations. Where they were counted, there
/// must be no more of them than of those. Otherwise one stack that passes through it has to do.
fn is_seen_through(evidence: &Evidence, module: usize, is_entry: fn(&str) -> bool) -> bool {
    let is_entry = |function: FunctionId| {
        evidence.provenance.functions[function].module == module
            && is_entry(evidence.name(function))
    };
    let run = evidence.run;
    let calls = (0..run.functions.len()).filter(|&it| is_entry(it)).map(|it| evidence.calls[it]);
    let is_in_site = |site: usize| run.sites[site].iter().any(|frame| is_entry(frame.function));
    match calls.max() {
        Some(calls @ 1..) => calls as f64 <= allocations(evidence),
        _ => (run.sums_of(Measure::Allocations))
            .any(|(key, _)| run.stack_table.frames(key.stack).any(is_in_site)),
    }
}

fn allocations(evidence: &Evidence) -> f64 {
    evidence.run.sums_of(Measure::Allocations).map(|(_, sum)| sum.amount).sum()
}

/// Stands in for `counting-overhead` in a run with `--heap`.
pub(super) fn heap_overhead(evidence: &Evidence) -> Option<Finding> {
    let allocations = allocations(evidence);
    let recorder = evidence.run.sampling.recorder_seconds;
    (allocations > 0.0 && evidence.samples > 0).then(|| {
        let share = recorder / (recorder + evidence.seconds);
        let (trust, help) = if share < SLIGHT_SHARE {
            ("so the times are about as they would be without --heap", "nothing needs to be done")
        } else {
            (
                "but it slows the code around each allocation, and threads take turns for it",
                "the heap's figures and the calls are exact; take times from a run without --heap",
            )
        };
        let message = format!(
            "recording {} and counting calls took {} of the CPU time\nno function is billed for that, {trust}",
            counted(allocations as u64, "allocation"),
            percent(share)
        );
        Finding::note(Code::CountingOverhead, message, help)
    })
}
