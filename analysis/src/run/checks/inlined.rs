//! `inlined`: optimization has put the program's work into one function.
//!
//! Small helpers are inlined in every healthy profile, and can hold most of its time. What empties
//! a profile is that the functions around them go too, so the check asks where the inlined code
//! ended up, and what the counts that are left can still tell.

use std::collections::BTreeSet;

use super::Evidence;
use super::advice::{Change, listed, percent, rebuilt};
use super::evidence::largest_first;
use crate::costs::FunctionId;
use crate::finding::{Code, Finding};
use crate::render::text::{counted, printable};
use crate::symbols::source::Location;
use crate::symbols::source::is_toolchains;
use crate::symbols::symbolized::SiteId;
use crate::symbols::{DebugInfo, Storage};

/// Of all the time, what must be in functions that lost their counts.
const LOST_SHARE: f64 = 0.5;
/// A function with this much of the time is the whole profile.
const DOMINANT_SHARE: f64 = 0.85;
/// Of all the time, what makes an inlined function more than a detail.
const NOTABLE_SHARE: f64 = 0.1;
/// With more calls than this, a function's count still describes the work.
const FEW_CALLS: u64 = 1_000;
const FEWEST_SAMPLES: u64 = 3;
/// With fewer samples, a function that has none may still hold much of the time.
const BLURRED_SAMPLES: u64 = 25;

pub(super) fn inlined(evidence: &Evidence) -> Option<Finding> {
    let asked_for_no_inlining = evidence
        .cargo()
        .is_some_and(|cargo| cargo.build_flags.iter().any(|flag| flag == "--no-inline"));
    let &(host, host_seconds) = evidence.time_by_host().first()?;
    let module = evidence.module_of(host);
    let is_counting = module.binary.as_ref()?.instrumentation.compiled;
    if asked_for_no_inlining || !is_counting || evidence.samples < FEWEST_SAMPLES {
        return None;
    }
    let Some(unit) = &evidence.build_info.functions[host].unit else {
        return without_debug_info(evidence, host, host_seconds);
    };
    // What is inlined all the same was marked `always_inline`, which no flag undoes.
    let is_forced =
        unit.optimization() == Some("-O0") || unit.has_flag(&["-fno-inline"]) == Some(true);
    let is_uncounted_rust = !unit.is_c_family && evidence.calls[host] == 0;
    if is_forced || is_uncounted_rust {
        return None;
    }

    let sites: Vec<_> =
        evidence.time_by_site().filter(|&(site, _)| evidence.run.host(site) == host).collect();
    let lost =
        |&(site, seconds): &(SiteId, f64)| Some((own_inlined(evidence, site).last()?, seconds));
    let lost_seconds: f64 = sites.iter().filter_map(lost).map(|(_, seconds)| seconds).sum();
    let each = |&(site, seconds): &(SiteId, f64)| {
        own_inlined(evidence, site).map(move |function| (function, seconds))
    };
    let functions = largest_first(sites.iter().flat_map(each));
    let is_surprise = |&&(function, seconds): &&(FunctionId, f64)| {
        evidence.share(seconds) >= NOTABLE_SHARE
            && !evidence.build_info.functions[function].is_declared_inline
    };
    let calls =
        evidence.calls[host] / u64::from(evidence.facts().map_or(1, |facts| facts.repeats.max(1)));
    let is_emptied = match evidence.share(host_seconds) {
        _ if is_main(evidence.name(host)) => true,
        DOMINANT_SHARE.. => {
            calls <= 1 || (calls <= FEW_CALLS && functions.iter().filter(is_surprise).count() >= 2)
        }
        _ => false,
    };
    let mut names: Vec<String> =
        functions.iter().map(|&(function, _)| evidence.name(function).to_owned()).collect();
    let mut lost_share = evidence.share(lost_seconds);
    let mut place_of_time = String::new();
    // Optimized lines blur between a loop and what was inlined into it, and few samples blur more.
    let may_hide_more = lost_share >= NOTABLE_SHARE || evidence.samples < BLURRED_SAMPLES;
    if is_only_counted(evidence, host) && may_hide_more {
        let unsampled = inlined_into(evidence, host).into_iter().flatten();
        names.extend(unsampled.filter(|name| !names.contains(name)).collect::<BTreeSet<_>>());
        if lost_share < DOMINANT_SHARE {
            lost_share = evidence.share(host_seconds);
            place_of_time = format!("{} and ", printable(evidence.name(host)));
        }
    }
    if !is_emptied || lost_share < LOST_SHARE || names.is_empty() {
        return None;
    }

    let message = format!(
        "{} of the time is in {place_of_time}{} that {} inlined, so {} calls were not counted\n{} -> {}{}",
        percent(lost_share),
        counted(names.len() as u64, "function"),
        unit.optimization().map_or("the compiler".into(), printable),
        if names.len() == 1 { "its" } else { "their" },
        listed(&names),
        printable(evidence.name(host)),
        place(evidence, evidence.run.functions[host].location),
    );
    Some(Finding::warning(Code::Inlined, message, help(evidence)).about(names))
}

/// The user's named functions that are inlined at a site, innermost first.
fn own_inlined(evidence: &Evidence, site: SiteId) -> impl Iterator<Item = FunctionId> {
    let functions = evidence.run.sites[site].iter().map(|frame| frame.function);
    functions.filter(|&function| {
        let name = &evidence.run.functions[function].name;
        let is_closure =
            name.contains("{closure") || name.contains("{lambda") || name == "operator()";
        evidence.run.functions[function].inlined
            && !evidence.run.is_toolchains(function)
            && !is_closure
    })
}

/// The user's functions that have a copy in `host`, whether or not a sample fell on them.
fn inlined_into(evidence: &Evidence, host: FunctionId) -> Option<Vec<String>> {
    let storage = Storage::default();
    let mut debug_info =
        DebugInfo::load(evidence.module_of(host).binary.as_ref()?, &storage).ok()??;
    let copies = debug_info.inlined_into(evidence.build_info.functions[host].address?)?.into_iter();
    Some(copies.filter(|it| !is_toolchains(&it.declared.path)).map(|it| it.name.clone()).collect())
}

/// Whether the counts hold nothing but C's `main`.
fn is_only_counted(evidence: &Evidence, host: FunctionId) -> bool {
    let mut others = (0..evidence.calls.len()).filter(|&function| function != host);
    evidence.name(host) == "main" && others.all(|function| evidence.calls[function] == 0)
}

fn is_main(name: &str) -> bool {
    name == "main" || name.split_once("::").is_some_and(|(_, rest)| rest == "main")
}

/// All that shows is a `main` that seems to do everything itself.
fn without_debug_info(evidence: &Evidence, host: FunctionId, seconds: f64) -> Option<Finding> {
    let share = evidence.share(seconds);
    (share >= DOMINANT_SHARE && is_only_counted(evidence, host)).then(|| {
        let message = format!(
            "{} of the time is in main and no other function was counted, so they were probably inlined\n\
             without debug information, their names are lost too",
            percent(share)
        );
        Finding::warning(Code::Inlined, message, help(evidence)).about(["main"])
    })
}

fn place(evidence: &Evidence, location: Option<Location>) -> String {
    let place = |at: Location| {
        format!(" ({}:{})", printable(&evidence.run.sources[at.source].name), at.line)
    };
    location.map(place).unwrap_or_default()
}

fn help(evidence: &Evidence) -> String {
    match evidence.cargo() {
        Some(cargo) => {
            let mut help = format!(
                "count them and keep these times with {}, which runs the program twice\n\
                 or turn inlining off with {}",
                evidence.again_with(&["--count-inlined"]),
                evidence.again_with(&["--no-inline"]),
            );
            if cargo.subcommand == "run" {
                help +=
                    &format!(", or compare levels with {}", evidence.cargo_command("sweep", &[]));
            }
            help
        }
        None => {
            format!("count them by building {}", rebuilt(evidence.program(), Change::NoInlining))
        }
    }
}
