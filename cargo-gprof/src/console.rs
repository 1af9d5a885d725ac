//! What we say on stderr, in Cargo's manner. A closed stderr is not worth a failure.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use gprof_analysis::render::text::printable;

use crate::failure::Failure;

const STATUS: Style = AnsiColor::Green.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();

/// A line of progress: `   Profiling target/release/app`.
pub fn status(verb: &str, text: impl Display) {
    let text = text.to_string();
    let _ = writeln!(anstream::stderr(), "{STATUS}{verb:>12}{STATUS:#} {}", printable(&text));
}

pub fn note(text: impl Display) {
    labelled(NOTE, "note", text);
}

pub fn warning(text: impl Display) {
    labelled(WARNING, "warning", text);
}

/// A path as the user would type it.
pub fn from_here(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// The one place where errors are printed.
pub fn failure(failure: &Failure) {
    if let Some(cause) = &failure.cause {
        let label = failure.code.map_or("error".to_owned(), |code| format!("error[{code}]"));
        labelled(ERROR, &label, cause);
    }
    if let Some(help) = &failure.help {
        labelled(NOTE, "  help", help);
    }
}

fn labelled(style: Style, label: &str, text: impl Display) {
    let text = text.to_string();
    let lines: Vec<_> = text.lines().map(printable).collect();
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}: {}", lines.join("\n  "));
}
