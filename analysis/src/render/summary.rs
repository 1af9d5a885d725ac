//! What a report says about the run as a whole.

use std::path::Path;

use super::figures::{amount_with_unit, calls_of, known_sum, percent, run_time, seconds};
use super::report::Report;
use super::style::{FAINT, STRONG};
use super::table::wrapped;
use super::text::{counted, printable, shell_command};
use super::{heap, latency};
use crate::costs::{Awaits, Function, Profile};
use crate::events::TotalTimes;
use crate::measure::Unit;

/// The file name of the program.
pub fn program(profile: &Profile) -> String {
    let name = profile.command.first().and_then(|program| Path::new(program).file_name());
    name.map_or("program".to_owned(), |name| printable(&name.to_string_lossy()).into_owned())
}

/// The program and its arguments, on one line.
pub fn title(profile: &Profile) -> String {
    let arguments = profile.command.iter().skip(1).map(|argument| printable(argument));
    format!("{} {}", program(profile), shell_command(arguments)).trim_end().to_owned()
}

/// All counted calls; `None` if nothing was counted.
pub fn all_calls(profile: &Profile) -> Option<u64> {
    known_sum(profile.functions.iter().map(|function| function.calls))
}

/// `0.820s CPU, 0.850s wall, 205 samples, 1,024 calls`.
pub fn totals(profile: &Profile) -> String {
    totals_apart(profile, 0.0)
}

/// The same, for a table whose shares leave some seconds out.
pub(crate) fn totals_apart(profile: &Profile, apart: f64) -> String {
    let whole = match (amount_with_unit(profile, (profile.amount - apart).max(0.0)), profile.unit())
    {
        (amount, Unit::Other(_)) => amount,
        (amount, _) => format!("{amount} {}", profile.measure.suffix()),
    };
    let recorder = profile.sampling.recorder_seconds;
    let parts = [
        Some(whole),
        (apart > 0.0).then(|| format!("{} {}", seconds(apart), profile.measure.idleness())),
        (recorder > 0.0 && profile.measure.is_sampled())
            .then(|| format!("{} profiler overhead", run_time(profile, recorder))),
        profile.wall_seconds.map(|wall| seconds(wall) + " wall"),
        profile.measure.is_sampled().then(|| samples(profile)),
        all_calls(profile).map(|calls| counted(calls, "call")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `820 samples by perf_event`.
fn samples(profile: &Profile) -> String {
    let samples = counted(profile.samples, "sample");
    match profile.sampling.clock.filter(|_| profile.measure.is_clocked()) {
        Some(clock) => format!("{samples} by {clock}"),
        None => samples,
    }
}

/// The caveat for a profile that is not the plain view of a whole run.
pub(crate) fn view(profile: &Profile) -> Option<String> {
    let flags = shell_command(profile.view.flags().iter().map(|word| printable(word)));
    let made = (!flags.is_empty()).then(|| format!("Made with {flags}."))?;
    Some(narrowings(profile).fold(made, |made, narrowing| format!("{made} {narrowing}")))
}

/// The caveats for the parts of a view that may not be as they were asked for.
pub fn narrowings(profile: &Profile) -> impl Iterator<Item = String> {
    time_range(profile).into_iter().chain(latency::narrowing(profile))
}

/// The caveat for a time range, whose ends may not be those that were asked for.
pub fn time_range(profile: &Profile) -> Option<String> {
    let [from, to] = profile.time_range.as_ref().map(|it| [it.start, it.end].map(seconds))?;
    Some(format!(
        "It shows {from} to {to}, without calls, which have no moments. Findings are about the whole run unless they say otherwise."
    ))
}

/// What the reader must know to take the figures rightly.
pub(crate) fn caveats(profile: &Profile) -> impl Iterator<Item = String> {
    view(profile)
        .into_iter()
        .chain(unbilled(profile))
        .chain(second_run(profile))
        .chain(estimate(profile).map(str::to_owned))
}

/// Threads tell nothing of what an async program waits for, so their tables say where to look.
pub(crate) fn awaits(profile: &Profile) -> Option<String> {
    Some(match profile.awaits? {
        Awaits::Seconds(time) => format!(
            "Not included: {} that async tasks spent awaiting (--measure await).",
            seconds(time)
        ),
        Awaits::Unseen => "Not included: what async tasks await, which was not seen.".to_owned(),
    })
}

/// The caveat for counts that are not from the run that was timed.
fn second_run(profile: &Profile) -> Option<String> {
    let caveat = "Calls of functions that were inlined are from run 2, which had inlining off.";
    profile.counts_inlined().then(|| caveat.to_owned())
}

/// What the sign after a count means, if one of `shown` has it.
pub(crate) fn plus_sign<'a>(mut shown: impl Iterator<Item = &'a Function>) -> Option<String> {
    let legend = "A count with + is a part: other calls were inlined, or made inside a library.";
    shown.any(|function| function.calls_partial).then(|| legend.to_owned())
}

/// The marks on counts and arcs, for the formats that have room for nothing but numbers.
pub(crate) fn marks(report: &Report) -> impl Iterator<Item = String> {
    let (profile, shown) = (report.profile, report.top_functions());
    let name = |id: usize| printable(profile.functions[id].title());
    let partial = shown.iter().enumerate().filter(|(_, function)| function.calls_partial);
    let partial = partial.map(|(id, function)| format!("{} {}", name(id), calls_of(function)));
    let arcs = profile.arcs.iter().filter(|arc| arc.via_tail_call && arc.callee < shown.len());
    let arcs = arcs.map(|arc| format!("{} -> {}", name(arc.caller), name(arc.callee)));
    [("Counted in part", Vec::from_iter(partial)), ("Via tail calls", Vec::from_iter(arcs))]
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(title, items)| format!("{title}: {}.", items.join(", ")))
}

/// The caveat for what a view could bill to no row.
fn unbilled(profile: &Profile) -> Option<String> {
    let share = profile.unbilled / (profile.amount + profile.unbilled);
    (share >= 0.005).then(|| {
        let amount = amount_with_unit(profile, profile.unbilled);
        format!("Left out: {amount} ({}) with no caller that is shown.", percent(share))
    })
}

/// The caveat for total times that were not measured.
pub(crate) fn estimate(profile: &Profile) -> Option<&'static str> {
    let estimated = profile.sampling.total_times == TotalTimes::Estimated;
    (estimated && profile.amount > 0.0)
        .then_some("Total times are estimated from call counts, as if all calls cost the same.")
}

/// What `--top` left out, given the self time of each thing.
pub(crate) fn left_out(
    profile: &Profile,
    noun: &str,
    amount: impl ExactSizeIterator<Item = f64>,
) -> Option<String> {
    let more = (amount.len() > 0).then(|| counted(amount.len() as u64, &format!("more {noun}")))?;
    let share = percent(profile.share(amount.sum()));
    Some(format!(
        "Not shown: {more} with {share} of the self {} (--top 0 shows all).",
        profile.measure.noun()
    ))
}

/// A report for a terminal: the title and totals, `body`, and remarks in small print.
pub(crate) fn framed(
    profile: &Profile,
    width: Option<usize>,
    body: &str,
    remarks: impl IntoIterator<Item = String>,
) -> String {
    framed_under(&totals(profile), profile, width, body, remarks)
}

/// The same under other totals.
pub(crate) fn framed_under(
    totals: &str,
    profile: &Profile,
    width: Option<usize>,
    body: &str,
    remarks: impl IntoIterator<Item = String>,
) -> String {
    let mut text = wrapped(&title(profile), STRONG, width);
    text += &wrapped(totals, FAINT, width);
    text.extend(heap::totals(profile).map(|totals| wrapped(&totals, FAINT, width)));
    if !body.is_empty() {
        text += "\n";
        text += body;
    }
    let remarks = remarks.into_iter().chain(caveats(profile));
    let mut remarks: String = remarks.map(|remark| wrapped(&remark, FAINT, width)).collect();
    if let Some((sentence, flag)) = heap::past_wrappers(profile) {
        // On one line, so that it can be pasted.
        remarks += &format!("{}  {flag}\n", wrapped(&sentence, FAINT, width));
    }
    if remarks.is_empty() { text } else { text + "\n" + &remarks }
}

/// What `--top` left out of the functions, ranked by self time.
pub(crate) fn omitted(report: &Report) -> Option<String> {
    let rest = report.split_top(&report.profile.functions).1;
    left_out(
        report.profile,
        report.profile.view.noun(),
        rest.iter().map(|function| function.self_amount),
    )
}
