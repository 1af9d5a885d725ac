//! What `--heap` could not see, `heap-unseen`, and what it does to the times.

use rustc_hash::FxHashSet;

use super::Evidence;
use super::advice::percent;
use super::sampling::ENOUGH_SAMPLES;
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::render::text::{counted, printable};
use crate::symbols::Binary;
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::{FunctionId, ModuleBuild};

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
        let message =
            format!("no allocation was recorded, since {} cannot do that", evidence.gmon_runtime());
        return vec![warning(message.to_owned(), &evidence.use_recorder())];
    }
    let modules = evidence.build_info.modules.iter().enumerate();
    let mut findings = Vec::from_iter(modules.filter_map(|(index, module)| {
        // An allocator's library may be in no stack, and then nothing has opened it.
        let path =
            evidence.recording.modules[index].path.as_ref().filter(|_| module.binary.is_none());
        let opened = path.and_then(|path| Binary::open(path).ok());
        let binary = module.binary.as_ref().or(opened.as_ref());
        let binary = binary.filter(|binary| binary.owner() != Owner::Toolchain)?;
        let (cause, help) = explain(bypass(evidence, index, binary)?, module);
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
    let traffic = |is_entry| Traffic::through(evidence, module, is_entry);
    // libstdc++'s own `new` may be linked statically, and then comes with its handler.
    let replaces_new = defined.contains(NEW[0]) && !defined.contains("_ZSt15get_new_handlerv");
    let reaches_malloc =
        || !traffic(is_rusts_entry).is_too_much && traffic(leads_to_rusts_entry).is_in_stacks;
    if may_have_global && (named.is_some() || !reaches_malloc()) {
        Some(Bypass::Global(named))
    } else if defined.contains("malloc") && !traffic(|name| name == "malloc").is_seen() {
        Some(Bypass::Replaced("malloc"))
    } else if replaces_new && !traffic(|name| name.starts_with("operator new(")).is_seen() {
        Some(Bypass::Replaced("operator new"))
    } else {
        named.map(Bypass::Named)
    }
}

fn short_cut(evidence: &Evidence, is_served: impl Fn(&str) -> bool) -> Option<Bypass> {
    let binaries = evidence.build_info.modules.iter().filter_map(|module| module.binary.as_ref());
    let imports: Vec<_> = binaries.map(Binary::imported_names).collect();
    let is_taken = |entry: &str| is_served(entry) && imports.iter().any(|it| it.contains(entry));
    SHORT_CUTS.iter().find(|(entry, _)| is_taken(entry)).map(|&(_, name)| Bypass::ShortCut(name))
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
    is_counted: bool,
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
            is_counted: calls > 0,
            is_too_much: calls as f64 > allocations(evidence),
            is_in_stacks: stacks.any(|stack| run.stack_table.frames(stack).any(is_at_entry)),
        }
    }

    /// An entry that ends by jumping to `malloc` is in no stack.
    fn is_seen(&self) -> bool {
        !self.is_too_much && (self.is_in_stacks || self.is_counted)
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
