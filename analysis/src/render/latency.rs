//! What a report says about timed calls.

use super::Report;
use super::figures::{UNKNOWN, duration, marked_calls, percent, seconds};
use super::style::FAINT;
use super::table::{Cell, Kind, Table};
use super::text::{counted, elided, printable};
use super::threads;
use crate::costs::{Latency, Profile};
use crate::events::latency::{DurationClass, SLOWEST_CALLS};
use crate::symbols::symbolized::aliases;

/// Of the slowest calls, where rows are limited.
const FEW_CALLS: usize = 5;
const MOST_TAILS: usize = 3;

/// A row for each timed function.
pub(crate) fn table(report: &Report) -> Table {
    let figures =
        ["calls", "min", "p50", "p90", "p99", "max", "total"].map(|it| (it, Kind::Figure));
    let mut table = Table::new(&[&figures[..], &[("function", Kind::Name)]].concat());
    for latency in shown(report) {
        let calls = marked_calls(Some(latency.durations.calls()), latency.function.calls_partial);
        let percentiles = [0.0, 0.5, 0.9, 0.99, 1.0]
            .map(|part| latency.percentile(part).map_or(UNKNOWN.to_owned(), duration));
        let total = match latency.seconds() {
            total @ 1.0.. => seconds(total),
            total => duration(total),
        };
        let name = Cell::new(latency.function.title());
        let name = if is_async(latency) { name.remark("polls") } else { name };
        let figures = [calls].into_iter().chain(percentiles).chain([total]);
        table.push(figures.map(Cell::new).chain([name]));
    }
    table
}

/// The slowest calls of all the timed functions.
pub(crate) fn slowest(report: &Report) -> Table {
    let mut table = Table::new(&[
        ("slowest", Kind::Figure),
        ("at", Kind::Figure),
        ("function", Kind::Name),
        ("caller", Kind::Name),
        ("location", Kind::Place),
        ("thread", Kind::Place),
    ]);
    let calls = shown(report).iter().flat_map(|it| it.slowest.iter().map(move |call| (it, call)));
    let mut calls = Vec::from_iter(calls);
    calls.sort_by(|one, other| other.1.seconds.total_cmp(&one.1.seconds));
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    for (latency, call) in
        calls.into_iter().take(if is_limited { FEW_CALLS } else { SLOWEST_CALLS })
    {
        let caller = call.caller.as_ref();
        table.push([
            Cell::new(duration(call.seconds)),
            Cell::new(seconds(call.moment)),
            Cell::new(latency.function.title()),
            Cell::new(caller.map_or(UNKNOWN, |it| &it.name)),
            Cell::new(caller.and_then(|it| it.place.as_deref()).unwrap_or("")).styled(FAINT),
            Cell::new(threads::label(&call.thread)).styled(FAINT),
        ]);
    }
    table
}

/// What the tables leave unsaid, and why the slow calls were slow.
pub(crate) fn remarks(report: &Report) -> Vec<String> {
    let (mut remarks, shown) = (Vec::new(), shown(report));
    let name = |latency: &Latency| elided(&printable(latency.function.title()), 80).to_string();
    for latency in shown {
        let unfinished = [
            (latency.durations.running, "still running"),
            (latency.durations.abandoned, "left by longjmp, or ended in another thread"),
        ];
        remarks.extend(unfinished.into_iter().filter(|&(calls, _)| calls > 0).map(
            |(calls, why)| {
                format!(
                    "Not in the figures of {}: {} {why}.",
                    name(latency),
                    counted(calls, "call")
                )
            },
        ));
    }
    if shown.iter().any(is_async) {
        remarks.push(
            "For an async fn, each poll is a call: the time between polls is not in it.".into(),
        );
    }
    if shown.iter().any(|latency| latency.function.calls_partial) {
        remarks.push("A function with + was also inlined, and those calls are not timed.".into());
    }
    if let more @ 1.. = report.profile.latencies.len() - shown.len() {
        remarks.push(format!(
            "Not shown: {} (--top 0 shows all).",
            counted(more as u64, "more timed function")
        ));
    }
    let tails = shown.iter().filter_map(|latency| Some((latency, latency.tail.as_ref()?)));
    for (latency, tail) in
        tails.filter(|_| report.profile.view.slower_than.is_none()).take(MOST_TAILS)
    {
        let (name, least) = (name(latency), threshold(tail.slower_than));
        let flags = format!("--slower-than {least} --measure {}", tail.measure);
        remarks.push(match &tail.culprit {
            Some((culprit, share)) => format!(
                "Calls of {name} that took {least} or more spent {} of their time in {}: see `{flags}`.",
                percent(*share),
                elided(&printable(culprit), 80)
            ),
            None => format!("For what the slow calls of {name} did, see `{flags}`."),
        });
    }
    remarks
}

/// The caveat for `--slower-than`, whose threshold may not be the one that was asked for.
pub(crate) fn narrowing(profile: &Profile) -> Option<String> {
    let least = threshold(profile.view.slow_calls()?);
    Some(format!(
        "It shows what ran inside timed calls that took {least} or more, without call counts."
    ))
}

/// `15ms`, as a flag takes it.
pub(crate) fn threshold(class: DurationClass) -> String {
    let nanoseconds = (class.least_seconds() * 1e9).round();
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (size, unit) = units.into_iter().find(|it| nanoseconds >= it.0).unwrap_or((1.0, "ns"));
    format!("{}{unit}", nanoseconds / size)
}

fn shown<'a>(report: &Report<'a>) -> &'a [Latency] {
    report.split_top(&report.profile.latencies).0
}

fn is_async(latency: &Latency) -> bool {
    latency.function.alias.as_deref().is_some_and(aliases::is_async)
}
