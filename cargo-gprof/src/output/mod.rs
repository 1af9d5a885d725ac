//! Gets a report to its reader: the terminal, a file, a viewer, Graphviz or GNU gprof.

mod destination;
mod format;
mod gnu_gprof;
mod graphviz;
mod options;
mod viewer;

use std::io::Write;

use gprof_analysis::findings::Finding;
use gprof_analysis::profile::Profile;
use gprof_analysis::report::{Report, findings, flat, graph, json, summary, threads};

use crate::failure::{Failure, Result};

pub use destination::{Destination, Stream};
pub use format::Format;
pub use gnu_gprof::GnuGprofInput;
pub use options::{GprofFlags, ReportOptions};

/// Shows a profile as `options` ask. Gives 0, or `GATE_TRIPPED` under `--deny-warnings`.
pub fn present(
    profile: &Profile,
    findings: &[Finding],
    gnu_input: Option<&GnuGprofInput>,
    options: &ReportOptions,
    stream: Stream,
) -> Result<u8> {
    let format = options.format()?;
    let destination = Destination::choose(options, format, &summary::program(profile), stream);
    let findings = &options.unsilenced(findings);
    let (top, width) = (destination.top(), destination.width());
    let report = Report { profile, findings, top, threads: options.threads, width };

    // Whoever typed the command sees the findings once, wherever the report goes.
    let reaches_user = destination.stream().is_some() && format.is_styled();
    let would_spoil_json = destination.stream() == Some(Stream::Stderr) && format == Format::Json;
    if !reaches_user && !would_spoil_json {
        print_findings(findings);
    }
    destination.write(match format {
        Format::Flat | Format::Graph | Format::Lines | Format::Annotate => {
            text(&report, format, options, destination.is_watched()).into_bytes()
        }
        Format::Gprof => gnu_gprof::run(gnu_input, options.gprof_flags)?,
        Format::Json => json::render(&report).into_bytes(),
        _ => return Err(Failure::new(format_args!("the format `{format}` is not built yet"))),
    })?;
    Ok(options.gate(findings))
}

/// Prints findings on stderr.
pub fn print_findings(findings: &[Finding]) {
    let _ = anstream::stderr().write_all(findings::render(findings).as_bytes());
}

fn text(report: &Report, format: Format, options: &ReportOptions, watched: bool) -> String {
    let formats = if options.format.is_some() { Vec::new() } else { options.gprof_flags.parts() };
    let formats = if formats.is_empty() { vec![format] } else { formats };
    let render = |format| match format {
        Format::Graph => graph::render(report),
        _ => flat::render(report),
    };
    let mut parts: Vec<String> = formats.into_iter().map(render).collect();
    parts.extend(report.threads.then(|| threads::render(report)));
    if !report.findings.is_empty() {
        // They stand where the eye lands: by the prompt, or at the top of a file or a pager.
        parts.insert(if watched { parts.len() } else { 0 }, findings::render(report.findings));
    }
    parts.join("\n")
}
