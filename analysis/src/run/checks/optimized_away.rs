//! `optimized-away`: the compiler deleted work whose result nobody uses.
//!
//! A short run alone proves nothing, since the program may just have little to do. The sign is
//! that the code which ran no longer calls the functions beside it, nor holds inlined copies
//! or their addresses, or that whole loops of the source have no instructions.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Evidence;
use super::advice::{Change, listed, rebuilt};
use crate::events::facts::Ending;
use crate::file::{self, Limit};
use crate::finding::{Code, Finding};
use crate::render::text::{counted, printable};
use crate::symbols::source::is_toolchains;
use crate::symbols::{Binary, Call, DebugInfo, Outline, Storage, Symbol, Unit, function_name};

const MOST_SECONDS_FOR_A_RUN: f64 = 0.015;
/// With more functions counted, the program did something.
const MOST_FUNCTIONS: usize = 40;

enum Gone {
    Functions(Vec<String>),
    /// Each as `file:line`.
    Loops(Vec<String>),
}

pub(super) fn optimized_away(evidence: &Evidence) -> Option<Finding> {
    let program = evidence.program().filter(|program| program.instrumentation.compiled)?;
    let runs = evidence.facts().map_or(1, |facts| facts.repeats.max(1));
    let ended_early = evidence.facts().is_some_and(|facts| {
        facts.ending != Ending::Exited(0) || facts.paused || facts.is_partial()
    });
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
        .map(|&function| &evidence.build_info.functions[function])
        .filter(|build| build.module == 0);
    let main = program.symbols.all().iter().find(|symbol| symbol.name == "main");
    let mut addresses: Vec<u64> = main.map(|main| main.span.start).into_iter().collect();
    addresses.extend(in_program.filter_map(|build| build.address));
    let storage = Storage::default();
    let is_only_main = ran.iter().all(|&function| {
        evidence.name(function) == "main" || evidence.name(function).starts_with("_GLOBAL__")
    });
    let (level, gone) = match DebugInfo::load(program, &storage).ok()? {
        Some(debug_info) => {
            let roots: Vec<&str> = ran
                .iter()
                .map(|&function| source_name(evidence.name(function)))
                .chain(["main"])
                .collect();
            let mut seen = FxHashSet::default();
            let units = addresses.iter().filter_map(|&address| {
                let unit = debug_info
                    .unit(address)
                    .filter(|unit| unit.is_c_family && seen.insert(unit.clone()))?;
                Some((unit, debug_info.outline(address)?))
            });
            let mut optimized = units.filter(|(unit, outline)| {
                unit.optimization().map_or(outline.describes_calls, |level| level != "-O0")
            });
            optimized.find_map(|(unit, outline)| {
                let loops = || is_only_main.then(|| gone_loops(&unit, &outline, program))?;
                let gone = gone_functions(&outline, &roots, program).or_else(loops)?;
                Some((unit.optimization().map(str::to_owned), gone))
            })?
        }
        None if is_only_main => (None, gone_by_symbols(program, main?)?),
        None => return None,
    };
    Some(finding(evidence, level.as_deref(), &gone))
}

fn finding(evidence: &Evidence, level: Option<&str>, gone: &Gone) -> Finding {
    let (what, names, functions) = match gone {
        Gone::Functions(names) => {
            (format!("no call to {}", counted(names.len() as u64, "function")), names, &names[..])
        }
        Gone::Loops(places) => {
            (format!("no code of {}", counted(places.len() as u64, "loop")), places, &[][..])
        }
    };
    let message = format!(
        "the program did next to nothing, and {what} is left: {} probably deleted work whose result is unused\n{}",
        level.map_or("the compiler".into(), printable),
        listed(names)
    );
    let unoptimized = match evidence.cargo() {
        Some(cargo) => {
            format!("use {}", evidence.cargo_command(&cargo.subcommand, &["--opt-level", "0"]))
        }
        None => format!("build it {}", rebuilt(evidence.program(), Change::NoOptimizing)),
    };
    let help = format!(
        "make the program use the result: print it, or store it in a `volatile`; to see the code as written, {unoptimized}"
    );
    Finding::warning(Code::OptimizedAway, message, help).about(functions)
}

/// The user's functions that nothing which ran can reach.
fn gone_functions(outline: &Outline, roots: &[&str], program: &Binary) -> Option<Gone> {
    let is_own = |name: &str| {
        !name.starts_with('_') && outline.files.get(name).is_none_or(|file| !is_toolchains(file))
    };
    let mut reached = outline.reached_from(roots.to_vec());
    let is_unreached = |symbol: &&Symbol| {
        let name = function_name(&symbol.name);
        outline.uses.contains_key(source_name(&name)) && !reached.contains(source_name(&name))
    };
    let unreached: Vec<_> = program.symbols.all().iter().filter(is_unreached).collect();
    let in_use = still_in_use(program, &unreached);
    let in_use: Vec<_> = in_use.iter().map(|symbol| function_name(&symbol.name)).collect();
    reached.extend(outline.reached_from(in_use.iter().map(|name| source_name(name)).collect()));
    reached.retain(|name| is_own(name));
    let gone: Vec<&String> = outline
        .uses
        .keys()
        .filter(|name| !reached.contains(name.as_str()) && is_own(name))
        .collect();

    // A library has functions that this program never needs. Those were not inlined and dropped.
    let used: BTreeSet<&String> = outline.uses.values().flatten().collect();
    let was_dropped = |name: &&String| outline.inlined.contains(*name) && !used.contains(name);
    let is_suspect = outline.uses.contains_key("main") || gone.iter().any(was_dropped);
    let is_most_of_it =
        !gone.is_empty() && gone.len() + 1 >= reached.len() && gone.len() <= MOST_FUNCTIONS;
    (is_suspect && is_most_of_it).then(|| Gone::Functions(gone.into_iter().cloned().collect()))
}

/// Those of `functions` that the rest of the program can reach, as it does a callback.
fn still_in_use<'a>(program: &Binary, functions: &[&'a Symbol]) -> Vec<&'a Symbol> {
    let starts = functions.iter().map(|function| function.span.start).collect();
    let references = program.references_to(&starts);
    let mut unused = functions.to_vec();
    let mut in_use = Vec::new();
    loop {
        let is_from_unused = |from| unused.iter().any(|function| function.span.contains(&from));
        let live = references.iter().filter(|reference| !is_from_unused(reference.from));
        let wanted: FxHashSet<_> = live.map(|reference| reference.to).collect();
        let known = in_use.len();
        in_use.extend(unused.extract_if(.., |function| wanted.contains(&function.span.start)));
        if in_use.len() == known {
            return in_use;
        }
    }
}

/// The loops in which no line has an instruction. Indentation tells where each one ends.
fn gone_loops(unit: &Unit, outline: &Outline, program: &Binary) -> Option<Gone> {
    let source = unit.source();
    if outline.lines_with_code.is_empty() || file::modified(&source) > file::modified(&program.path)
    {
        return None;
    }
    let bytes = file::read(&source, Limit(64 << 20, "64 MiB for a source file")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut conditions = 0;
    let mut places = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        match line.trim_start().split([' ', '(']).next().unwrap_or_default() {
            "#if" | "#ifdef" | "#ifndef" => conditions += 1,
            "#endif" => conditions -= 1,
            "for" | "while" if conditions == 0 && line.contains('(') => {
                let is_inside = |inner: &&&str| {
                    indent(inner) > indent(line) || matches!(inner.trim(), "" | "{")
                };
                let first = index as u64 + 1;
                let last = first + lines[index + 1..].iter().take_while(is_inside).count() as u64;
                if outline.lines_with_code.range(first..=last).next().is_none() {
                    places.push(format!("{}:{first}", unit.name));
                }
            }
            _ => {}
        }
    }
    (!places.is_empty()).then_some(Gone::Loops(places))
}

/// The functions that call the same hook as `main`, if it calls none of them.
fn gone_by_symbols(program: &Binary, main: &Symbol) -> Option<Gone> {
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
        && !calls.contains(&Call::Indirect)
        && still_in_use(program, &hooked).is_empty();
    are_gone
        .then(|| Gone::Functions(hooked.iter().map(|symbol| function_name(&symbol.name)).collect()))
}

/// `area` of `geom::area(int)`.
fn source_name(name: &str) -> &str {
    let path = name.split('(').next().unwrap_or(name);
    path.rsplit("::").next().unwrap_or(path)
}
