//! `optimized-away`: the compiler deleted work whose result nobody uses.
//!
//! A short run alone proves nothing, since the program may just have little to do. The sign is
//! that the code which ran no longer calls the functions beside it, nor holds inlined copies.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::advice::listed;
use super::{Code, Evidence, Finding};
use crate::facts::Ending;
use crate::symbols::{Binary, Call, DebugInfo, Storage, Symbol, function_name};
use crate::text::{counted, printable};

const MOST_SECONDS_FOR_A_RUN: f64 = 0.015;
/// With more functions counted, the program did something.
const MOST_FUNCTIONS: usize = 40;

pub(super) fn optimized_away(evidence: &Evidence) -> Option<Finding> {
    let program = evidence.program().filter(|program| program.instrumentation.compiled)?;
    let runs = evidence.facts().map_or(1, |facts| facts.repeats.max(1));
    let ended_early =
        evidence.facts().is_some_and(|facts| facts.ending != Ending::Exited(0) || facts.paused);
    let ran: Vec<usize> =
        (0..evidence.calls.len()).filter(|&function| evidence.calls[function] > 0).collect();
    let seconds =
        evidence.facts().map_or(evidence.seconds, |facts| facts.cpu_seconds.min(evidence.seconds));
    if ended_early
        || ran.len() > MOST_FUNCTIONS
        || seconds > MOST_SECONDS_FOR_A_RUN * f64::from(runs)
    {
        return None;
    }

    let in_program = ran
        .iter()
        .map(|&function| &evidence.provenance.functions[function])
        .filter(|build| build.module == 0);
    let main = program.symbols.all().iter().find(|symbol| symbol.name == "main");
    let mut addresses: Vec<u64> = main.map(|main| main.span.start).into_iter().collect();
    addresses.extend(in_program.filter_map(|build| build.address));
    let storage = Storage::default();
    let (level, gone) = match DebugInfo::load(program, &storage).ok()? {
        Some(debug_info) => {
            let roots: Vec<&str> = ran
                .iter()
                .map(|&function| source_name(evidence.name(function)))
                .chain(["main"])
                .collect();
            let mut seen = FxHashSet::default();
            let mut units =
                addresses.iter().filter(|&&address| seen.insert(debug_info.unit(address)));
            units.find_map(|&address| gone_from_unit(&debug_info, address, &roots))?
        }
        None if addresses
            .iter()
            .all(|&address| main.is_some_and(|main| main.span.contains(&address))) =>
        {
            (None, gone_by_symbols(program, main?)?)
        }
        None => return None,
    };
    let message = format!(
        "the program did next to nothing, and no call to {} is left: {} probably deleted work whose result is unused\n{}",
        counted(gone.len() as u64, "function"),
        level.as_deref().map_or("the compiler".into(), printable),
        listed(&gone)
    );
    let unoptimized = match evidence.cargo() {
        Some(cargo) => evidence.cargo_command(&cargo.subcommand, &["--opt-level", "0"]),
        None => "`-O0` or `PROFILE_OPT_LEVEL=0`".to_owned(),
    };
    let help = format!(
        "make the program use the result: print it, or store it in a `volatile`; to see the code as written, use {unoptimized}"
    );
    Some(Finding::warning(Code::OptimizedAway, message, help).about(gone))
}

/// The unit's `-O` flag, and its functions that nothing which ran can reach.
fn gone_from_unit(
    debug_info: &DebugInfo,
    address: u64,
    roots: &[&str],
) -> Option<(Option<String>, Vec<String>)> {
    let unit = debug_info.unit(address).filter(|unit| unit.is_c_family)?;
    let outline = debug_info.outline(address)?;
    let is_optimized = unit.optimization().map_or(outline.describes_calls, |level| level != "-O0");
    let reached = outline.reached_from(roots.to_vec());
    let gone: Vec<&String> = outline
        .uses
        .keys()
        .filter(|name| !reached.contains(name.as_str()) && !name.starts_with('_'))
        .collect();

    // A library has functions that this program never needs. Those were not inlined and dropped.
    let used: BTreeSet<&String> = outline.uses.values().flatten().collect();
    let was_dropped = |name: &&String| outline.inlined.contains(*name) && !used.contains(name);
    let is_suspect = outline.uses.contains_key("main") || gone.iter().any(was_dropped);
    let is_most_of_it =
        !gone.is_empty() && gone.len() + 1 >= reached.len() && gone.len() <= MOST_FUNCTIONS;
    (is_optimized && is_suspect && is_most_of_it)
        .then(|| (unit.optimization().map(str::to_owned), gone.into_iter().cloned().collect()))
}

/// The functions that call the same hook as `main`, if it calls none of them.
fn gone_by_symbols(program: &Binary, main: &Symbol) -> Option<Vec<String>> {
    let calls: Vec<Call> =
        main.span.clone().filter_map(|address| program.call_returning_to(address + 1)).collect();
    let hook = *calls.first()?;
    let others = program.symbols.all().iter().filter(|symbol| symbol.span != main.span);
    let hooked: Vec<&Symbol> = others
        .filter(|symbol| program.makes_early_call(symbol, |call| call == hook))
        .take(MOST_FUNCTIONS + 1)
        .collect();
    let is_called = |symbol: &&Symbol| calls.contains(&Call::Direct(symbol.span.start));
    let are_gone = (1..=MOST_FUNCTIONS).contains(&hooked.len())
        && !hooked.iter().any(is_called)
        && !calls.contains(&Call::Indirect);
    are_gone.then(|| hooked.iter().map(|symbol| function_name(&symbol.name)).collect())
}

/// `area` of `geom::area(int)`.
fn source_name(name: &str) -> &str {
    let path = name.split('(').next().unwrap_or(name);
    path.rsplit("::").next().unwrap_or(path)
}
