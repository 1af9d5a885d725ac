//! Gets a report to its reader: the terminal, a file, a viewer, Graphviz or GNU gprof.

mod destination;
mod format;
pub mod gnu_gprof;
mod gprof_flags;
pub mod graphviz;
mod options;
mod slow_calls;
mod sources;
mod time_range;
mod viewer;

use std::io::Write;

use gprof_analysis::costs::Profile;
use gprof_analysis::finding::{Code, Finding, Level};
use gprof_analysis::formats::{
    annotate, callgrind, dot, firefox, flamegraph, flat, folded, graph, html, json, latency, lines,
    markdown, pprof, threads,
};
use gprof_analysis::render::{Report, findings, stacks, summary};
use gprof_analysis::run::checks::{missing_lines, thin_time_range};

use crate::console;
use crate::failure::Result;
use destination::columns;

pub use destination::{Destination, Stream};
pub use format::Format;
pub use gnu_gprof::GnuGprofInput;
pub use gprof_flags::GprofFlags;
pub use options::ReportOptions;

/// Shows the first of `profiles` as `options` ask. Gives 0, or `GATE_TRIPPED` under `--deny-warnings`.
pub fn present(
    profiles: &[Profile],
    findings: &[Finding],
    gnu_input: Option<&GnuGprofInput>,
    options: &ReportOptions,
    stream: Stream,
) -> Result<u8> {
    let (format, profile) = (options.format()?, &profiles[0]);
    let destination = Destination::choose(options, format, &summary::program(profile), stream);
    let mut findings = findings.to_vec();
    if !format.holds_every_measure() {
        findings.retain(|finding| findings::bears_on(finding, profile.measure));
    }
    let mut old_notes = options.unsilenced(&findings);
    // That a run is partial tells what its figures are of, so it is said every time.
    old_notes.retain(|finding| {
        options.notes_were_said && finding.level == Level::Note && finding.code != Code::PartialRun
    });
    let is_explained = findings.iter().any(|finding| finding.code == Code::NoSymbols);
    if matches!(format, Format::Lines | Format::Annotate) && !is_explained {
        findings.extend(missing_lines(profile));
    }
    findings.extend(thin_time_range(profile));
    let findings = &options.unsilenced(&findings);
    let mut report = Report::whole(profile, findings);
    report.other_measures = &profiles[1..];
    report.threads = options.threads;
    (report.top, report.width) = (destination.top(), destination.width());

    let news = Vec::from_iter(findings.iter().filter(|it| !old_notes.contains(it)).cloned());
    if destination.leaves_user_uninformed() {
        print_findings(&news);
        caveat(profile, format, options).into_iter().for_each(console::note);
        summary::narrowings(profile).for_each(console::note);
    }
    let mut contents = render(&report, format, options, gnu_input)?;
    if format.is_styled() {
        let mut parts = vec![contents];
        for more in
            options.gprof_flags.parts().into_iter().skip(1).filter(|_| options.format.is_none())
        {
            parts.push(render(&report, more, options, gnu_input)?);
        }
        parts.extend(latency::render(&report).map(String::into_bytes));
        parts.extend(report.threads.then(|| threads::render(&report).into_bytes()));
        // A file may have another reader.
        let is_file = destination.stream().is_none();
        let reminder = findings::reminder(&old_notes, report.width).filter(|_| !is_file);
        parts.extend(reminder.map(String::into_bytes));
        let findings = if is_file { findings } else { &news };
        // A table that lacks allocations must not be read before that is known.
        let (first, rest): (Vec<_>, Vec<_>) =
            findings.iter().cloned().partition(|finding| finding.code == Code::HeapUnseen);
        if !rest.is_empty() {
            // They stand where the eye lands: by the prompt, or at the top of a file or a pager.
            let place = if destination.is_watched() { parts.len() } else { 0 };
            parts.insert(place, findings::render(&rest, report.width).into_bytes());
        }
        if !first.is_empty() {
            parts.insert(0, findings::render(&first, report.width).into_bytes());
        }
        if destination.stream() == Some(Stream::Stderr) {
            // A blank line sets the report off from the program's own output.
            parts.insert(0, Vec::new());
        }
        contents = parts.join(&b'\n');
    }
    destination.write(contents)?;
    Ok(options.gate(findings))
}

/// Prints findings on stderr.
pub fn print_findings(findings: &[Finding]) {
    let text = findings::render(findings, Some(columns(Some(Stream::Stderr))));
    let _ = anstream::stderr().write_all(text.as_bytes());
}

fn render(
    report: &Report,
    format: Format,
    options: &ReportOptions,
    gnu_input: Option<&GnuGprofInput>,
) -> Result<Vec<u8>> {
    let texts = || sources::load(report.profile, &options.source_dir);
    let text = match format {
        Format::Flat => flat::render(report),
        Format::Graph => graph::render(report),
        Format::Lines => lines::render(report, &texts()),
        Format::Annotate => annotate::render(report, &texts()),
        Format::Json => json::render(report),
        Format::Markdown => markdown::render(report),
        Format::Html => html::render(report, &texts()),
        Format::Flamegraph => flamegraph::render(report),
        Format::Dot => dot::render(report),
        Format::Folded => folded::render(report),
        Format::Callgrind => callgrind::render(report),
        Format::Firefox => firefox::render(report),
        Format::Pprof => return Ok(pprof::render(report)),
        Format::Svg | Format::Pdf => return graphviz::draw(&dot::render(report), format),
        Format::Gprof => return gnu_gprof::run(gnu_input, options.gprof_flags),
    };
    Ok(text.into_bytes())
}

/// What the user must know and the format has no place for.
fn caveat(profile: &Profile, format: Format, options: &ReportOptions) -> Option<&'static str> {
    let narrowed = !profile.view.flags().is_empty() || options.sort.is_some();
    match format {
        Format::Firefox if profile.slice_seconds.is_none() => {
            Some("This profile has no timeline, so the order of its samples means nothing.")
        }
        Format::Folded | Format::Pprof => stacks::estimate(profile),
        Format::Gprof if narrowed || options.top.is_some() || options.measure.is_some() => Some(
            "GNU gprof's output is left unchanged, so --measure, --top, --focus, --hide, --own, --by, --sort and --pid do not apply",
        ),
        _ => None,
    }
}
