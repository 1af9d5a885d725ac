//! `folded-functions`: several functions share one body, so one row has the calls of them all.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::Evidence;
use super::advice::listed;
use crate::finding::{Code, Finding, Level};
use crate::render::text::counted;
use crate::symbols::{Binary, DebugInfo, Storage, function_name};

/// Of all calls or of all the time, what makes a row matter.
const REAL_SHARE: f64 = 0.01;
const TOOLCHAINS: [&str; 5] = ["std::", "core::", "alloc::", "__gnu_cxx::", "hashbrown::"];

/// A row, and the other functions that it stands for.
struct Fold<'a> {
    row: &'a str,
    others: BTreeSet<String>,
    share: f64,
}

pub(super) fn folded_functions(evidence: &Evidence) -> Option<Finding> {
    let modules = evidence.build_info.modules.iter().enumerate();
    let binaries = modules.filter(|(_, module)| module.is_users());
    let binaries = binaries.filter_map(|(index, module)| Some((index, module.binary.as_ref()?)));
    let mut folds: Vec<_> =
        binaries.flat_map(|(module, binary)| folds_in(evidence, module, binary)).collect();
    folds.sort_by(|one, other| other.share.total_cmp(&one.share));
    let level = if folds.first()?.share >= REAL_SHARE { Level::Warning } else { Level::Note };

    let message = format!(
        "functions with the same code were folded into one, so the calls and time of {} are those of several\n{}",
        counted(folds.len() as u64, "row"),
        listed(folds.iter().map(|fold| format!("{} (also {})", fold.row, listed(&fold.others))))
    );
    let help = "keep them apart: link with `-Wl,--icf=none`, and give gcc `-fno-ipa-icf`";
    let names =
        folds.into_iter().flat_map(|fold| [fold.row.to_owned()].into_iter().chain(fold.others));
    Some(Finding { level, ..Finding::warning(Code::FoldedFunctions, message, help).about(names) })
}

fn folds_in<'a>(evidence: &Evidence<'a>, module: usize, binary: &Binary) -> Vec<Fold<'a>> {
    let all_calls: f64 = evidence.calls.iter().map(|&calls| calls as f64).sum();
    let times = LazyCell::new(|| evidence.time_by_host());
    let defined = LazyCell::new(|| c_definitions(binary));
    let functions = evidence.build_info.functions.iter().enumerate();
    let counted = functions.filter(|(id, build)| build.module == module && evidence.calls[*id] > 0);
    let folds = counted.filter_map(|(id, build)| {
        let (symbol, row) =
            (binary.symbols.at(build.address?)?, evidence.run.functions[id].name.as_str());
        let is_another_function = |other: &String| match other.contains(['(', ':']) {
            true => is_own(other) && stem(other) != stem(row),
            // An alias, which is only another name, has no definition of its own.
            false => defined.as_ref().map_or(!other.starts_with('_'), |it| it.contains(other)),
        };
        let others = binary.symbols.other_names(symbol).map(function_name);
        let others: BTreeSet<_> =
            others.filter(|other| other != row && is_another_function(other)).collect();
        (!others.is_empty()).then(|| {
            let seconds = times.iter().find(|(host, _)| *host == id).map_or(0.0, |time| time.1);
            let share = evidence.share(seconds).max(evidence.calls[id] as f64 / all_calls);
            Fold { row, others, share }
        })
    });
    folds.collect()
}

/// `None` without debug information.
fn c_definitions(binary: &Binary) -> Option<BTreeSet<String>> {
    let storage = Storage::default();
    let debug_info = DebugInfo::load(binary, &storage).ok()??;
    let mut seen = rustc_hash::FxHashSet::default();
    let starts = binary.symbols.all().iter().filter(|symbol| !symbol.name.starts_with('_'));
    let is_new_unit = |address: &u64| {
        debug_info.unit(*address).is_some_and(|unit| unit.is_c_family && seen.insert(unit))
    };
    let starts = starts.map(|symbol| symbol.span.start).filter(is_new_unit);
    let outlines = starts.filter_map(|start| debug_info.outline(start));
    Some(outlines.flat_map(|outline| outline.uses.into_keys()).collect())
}

/// Compilers give a class its base's destructor, which does the same.
fn is_own(name: &str) -> bool {
    let stem = stem(name);
    let path = stem.split('(').next().and_then(|head| head.rsplit(' ').next()).unwrap_or(&stem);
    !path.contains("::~") && !TOOLCHAINS.iter().any(|start| path.starts_with(start))
}

/// Without generic arguments: the instances of one function are the same source.
fn stem(name: &str) -> String {
    let mut depth = 0_usize;
    let outside = |&(at, letter): &(usize, char)| {
        let was_outside = depth == 0;
        match letter {
            '<' if at > 0 && !name[..at].trim_end_matches('<').ends_with("operator") => depth += 1,
            '>' if !name[..at].ends_with('-') => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    };
    name.char_indices().filter(outside).map(|(_, letter)| letter).collect()
}
