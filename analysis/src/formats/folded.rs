//! Folded stacks: `main;parse;next_token 4000`, in microseconds. A wait ends in its kind: `[lock]`.

use std::collections::BTreeMap;

use crate::costs::{Frame, Profile};
use crate::render::names::shortened;
use crate::render::text::printable;
use crate::render::ticks::Ticks;
use crate::render::{Report, findings, labels, stacks, threads};

/// A line for each stack, ending in a whole number.
pub fn render(report: &Report) -> String {
    let names = frame_names(report.profile, usize::MAX);
    let lines =
        lines(report, |frames| frames.iter().rev().map(|it| names[it.function].as_str()).collect());
    if !lines.is_empty() {
        return lines.concat();
    }
    // The format has no comments, but a stack that took no time harms no reader.
    report.findings.iter().map(|finding| frame(&findings::headline(finding)) + " 0\n").collect()
}

/// The stacks. `named` is given the frames of one, innermost first, and names them from the outside.
pub(crate) fn lines<'a>(
    report: &Report,
    mut named: impl FnMut(&[Frame]) -> Vec<&'a str>,
) -> Vec<String> {
    let profile = report.profile;
    let mut times: BTreeMap<String, f64> = BTreeMap::new();
    stacks::for_each(report, |stack| {
        let thread = stack.thread.filter(|_| report.threads).map(|index| &profile.threads[index]);
        let roots = thread.map(threads::frames);
        let kind = stack.wait.map(|kind| format!("[{kind}]"));
        let mut path = Vec::from_iter(roots.iter().flatten().map(String::as_str));
        path.extend(named(stack.frames).into_iter().chain(kind.as_deref()));
        *times.entry(path.join(";")).or_default() += stack.amount;
    });
    let mut ticks = Ticks::microseconds(profile);
    let lines = times.into_iter().map(|(path, amount)| (path, ticks.take(amount)));
    lines.filter(|&(_, ticks)| ticks > 0).map(|(path, ticks)| format!("{path} {ticks}\n")).collect()
}

/// What each function is called in a stack, in at most `room` columns.
pub(crate) fn frame_names(profile: &Profile, room: usize) -> Vec<String> {
    let labels = labels::distinct(profile);
    let labels = Vec::from_iter(labels.iter().map(String::as_str));
    shortened(&labels, room).iter().map(|name| frame(name)).collect()
}

/// A name that no reader takes for two frames, a comment or a second count.
pub(super) fn frame(name: &str) -> String {
    let name = printable(name).trim().replace(';', ",");
    let ends_in_a_number =
        name.rsplit_once(' ').is_some_and(|(_, last)| last.parse::<f64>().is_ok());
    if ends_in_a_number || name.is_empty() || name.starts_with('#') {
        format!("'{name}'")
    } else {
        name
    }
}
