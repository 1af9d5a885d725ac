//! Whether a `gmon.out` belongs to a program. The format holds no build id, so its addresses are
//! all that there is to go by.

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind};

use super::callers::Callers;
use super::{Gmon, Histogram, RawArc};
use crate::symbols::{Binary, Call, function_name};

/// How well a file fits, with the reason as a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Good,
    Doubtful(String),
    Wrong(String),
}

/// A hook that is not `mcount` may record the start of each function, or an address just past it.
const MOST_FIXED_OFFSET: u64 = 64;
/// Writers round the end of a histogram up, to a bin or to this.
const MOST_ROUNDING: u64 = 16;

pub(super) fn check(gmon: &Gmon, program: &Binary, program_is_newer: bool) -> Fit {
    if lies_outside_code(gmon, program) {
        return Fit::Wrong("its addresses lie outside the program's code".to_owned());
    }
    let has_no_hook = !program.is_static && !program.instrumentation.compiled;
    let callers = Callers::new(gmon, program);
    let misplaced = misplaced_hooks(gmon, program).filter(|_| !callers.is_summary);
    match (other_size(gmon, program), misplaced) {
        (_, Some(_)) if has_no_hook => {
            Fit::Wrong("it counts calls, and the program was compiled without -pg".to_owned())
        }
        (Some(why), Some(_)) => Fit::Wrong(why),
        (Some(why), None) | (None, Some(why)) if program_is_newer => Fit::Wrong(why),
        (Some(why), None) | (None, Some(why)) => Fit::Doubtful(why),
        (None, None) => {
            let has_checked_hooks =
                !gmon.arcs.is_empty() && program.can_read_calls() && !callers.is_summary;
            let doubt = match has_checked_hooks {
                true => impossible_call(gmon, program, &callers),
                false => other_end(gmon, program),
            };
            doubt.map_or(Fit::Good, Fit::Doubtful)
        }
    }
}

fn lies_outside_code(gmon: &Gmon, program: &Binary) -> bool {
    let callees = gmon.arcs.keys().map(|arc| arc.callee..arc.callee.saturating_add(1));
    let ranges = gmon
        .samples
        .keys()
        .filter(|histogram| histogram.bins > 0)
        .map(|histogram| histogram.low..histogram.high);
    let mut spans: Vec<_> = callees.collect();
    if spans.is_empty() {
        spans.extend(ranges);
    }
    !spans.is_empty() && !spans.into_iter().any(|span| program.has_code_in(span))
}

/// A runtime's histogram ends where the code does, so nearly any rebuild shows in it.
fn other_size(gmon: &Gmon, program: &Binary) -> Option<String> {
    let code = program.profiled_range.as_ref().filter(|_| program.instrumentation.linked)?;
    let mut histograms = gmon.samples.keys().filter(|it| it.is_glibcs() || gmon.linked.is_some());
    let other = histograms
        .find(|histogram| histogram.low == code.start && histogram.high.abs_diff(code.end) > 3)?;
    Some(format!("its code ended at {:#x}, and the program's ends at {:#x}", other.high, code.end))
}

/// Any writer's histogram ends inside the code or with it, or else at `etext`, which a linker may
/// put after the constants. glibc's starts with the program, and never ends early.
fn other_end(gmon: &Gmon, program: &Binary) -> Option<String> {
    let elf = object::File::parse(&*program.bytes).ok()?;
    let code = elf.sections().filter(|section| section.kind() == SectionKind::Text);
    let code = Vec::from_iter(code.map(|it| it.address()..it.address().saturating_add(it.size())));
    let segments = elf.segments().map(|it| it.address()..it.address().saturating_add(it.size()));
    let segments = Vec::from_iter(segments);
    let is_etext = |name: &str| name.trim_start_matches('_') == "etext";
    let etexts = elf.symbols().filter(|symbol| symbol.name().is_ok_and(is_etext));
    let of_segments = segments.iter().filter(|&it| program.has_code_in(it.clone()));
    let etexts = etexts.map(|symbol| symbol.address()).chain(of_segments.map(|it| it.end));
    let etexts = Vec::from_iter(etexts);
    gmon.samples.keys().find_map(|histogram| {
        let Histogram { low, high, bins } = *histogram;
        let starts_with_program = segments.first().is_some_and(|first| first.start == low);
        let is_whole = histogram.is_glibcs() && starts_with_program && !program.is_static;
        let covered = code.iter().filter(|it| is_whole || (it.start < high && low < it.end));
        let end = covered.map(|code| code.end).max()?;
        let slack = (high - low).div_ceil(bins.max(1).into()).max(MOST_ROUNDING);
        let fits = [&end].into_iter().chain(&etexts).any(|end| end.abs_diff(high) <= slack);
        (!fits && (is_whole || high > end)).then(|| {
            format!("its histogram runs to {high:#x}, and the program's code ends at {end:#x}")
        })
    })
}

/// Each callee's address follows that function's call to the hook.
fn misplaced_hooks(gmon: &Gmon, program: &Binary) -> Option<String> {
    let callees = || gmon.arcs.keys().map(|arc| program.plain_address(arc.callee));
    let offset =
        |callee: u64| program.symbols.at(callee).map(|function| callee - function.span.start);
    let first = offset(callees().next()?).filter(|&offset| offset <= MOST_FIXED_OFFSET);
    if !program.can_read_calls()
        || (first.is_some() && callees().all(|callee| offset(callee) == first))
    {
        return None;
    }
    let misplaced = callees().find(|&callee| program.call_returning_to(callee).is_none())?;
    Some(format!("it counts calls at {misplaced:#x}, where the program has no counting hook"))
}

/// Functions that only swapped places leave the hooks where they were, but not the calls.
fn impossible_call(gmon: &Gmon, program: &Binary, callers: &Callers) -> Option<String> {
    let hook_of = |arc: RawArc| program.call_returning_to(program.plain_address(arc.callee));
    let is_impossible = |arc: RawArc, hook: Call| {
        let mut calls =
            callers.window(arc).filter_map(|end| program.call_returning_to(end)).peekable();
        // A function that calls the hook and was not counted never ran, so it made no tail call.
        let leads_nowhere = |call: Call| {
            let Call::Direct(target) = call else { return false };
            let function =
                program.symbols.at(target).filter(|function| function.span.start == target);
            function.is_some_and(|function| {
                !callers.ran(function) && program.makes_early_call(function, |call| call == hook)
            })
        };
        calls.peek().is_some() && calls.all(leads_nowhere)
    };
    let arc =
        gmon.arcs.keys().find(|&&arc| hook_of(arc).is_some_and(|hook| is_impossible(arc, hook)))?;
    let callee = function_name(&program.symbols.at(program.plain_address(arc.callee))?.name);
    Some(format!(
        "it counts calls of {callee} from {:#x}, where the program calls another function",
        arc.caller
    ))
}
