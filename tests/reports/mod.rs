//! Every format, read back by the programs that people open it with, and `diff`.

mod browser;
mod diff;
mod driver;
mod exports;
mod files;
mod hostile;
mod page;
mod pictures;
mod saved;
mod table_pages;
mod text;
mod timeline;

use serde_json::{Value, json};

use crate::support::Scratch;

/// A folder with `work` built from `work.c`, which states its counts.
fn built() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/reports");
    scratch.sh("gcc -O1 -g -pg work.c -o work");
    scratch
}

/// The same, with one run of `work` in the folder `run`.
fn profiled() -> Scratch {
    let scratch = built();
    scratch.sh("cargo-gprof exec --out run -- ./work");
    scratch
}

/// What `cargo gprof report ARGUMENTS` prints.
#[track_caller]
fn printed(scratch: &Scratch, arguments: &str) -> String {
    scratch.sh(&format!("cargo-gprof report {arguments}")).stdout
}

/// What a line of shell shows on a terminal, styles included.
#[track_caller]
fn on_terminal(scratch: &Scratch, columns: usize, line: &str) -> String {
    let script = format!("script -qec 'stty cols {columns}; {line}' /dev/null");
    scratch.sh(&format!("env -u NO_COLOR TERM=xterm {script}")).stdout.replace('\r', "")
}

/// The words of the first line that has `word` among them.
#[track_caller]
fn row<'a>(text: &'a str, word: &str) -> Vec<&'a str> {
    let mut rows = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|words| words.contains(&word)).unwrap_or_else(|| panic!("no {word} in:\n{text}"))
}

/// A JSON report of functions with their calls and self time. Function N calls 2N + 1 and 2N + 2.
fn invented<Name: AsRef<str>>(functions: &[(Name, u64, f64)]) -> Value {
    let mut totals: Vec<f64> = functions.iter().map(|function| function.2).collect();
    for id in (1..functions.len()).rev() {
        totals[(id - 1) / 2] += totals[id];
    }
    let rows = functions.iter().enumerate().map(|(id, (name, calls, seconds))| {
        json!({"id": id, "name": name.as_ref(), "module": "app", "file": "app.c", "line": id + 1,
               "calls": calls, "self_seconds": seconds, "total_seconds": totals[id], "inlined": false})
    });
    let arcs = functions.iter().enumerate().skip(1).map(|(id, (_, calls, _))| {
        json!({"caller": (id - 1) / 2, "callee": id, "calls": calls, "seconds": totals[id]})
    });
    json!({"schema": 1, "cpu_seconds": totals[0], "samples": (totals[0] * 250.0) as u64,
           "total_times": "measured", "functions": rows.collect::<Vec<_>>(),
           "arcs": arcs.collect::<Vec<_>>(), "findings": []})
}

/// The text in an SVG file outside its scripts, a line for each element. It must be well formed.
#[track_caller]
fn svg_text(scratch: &Scratch, file: &str) -> String {
    let script = "import sys, xml.etree.ElementTree as tree\n\
                  for it in tree.parse(sys.argv[1]).iter():\n  \
                  if it.text and it.tag.endswith((\"}text\", \"}title\")): print(it.text)";
    scratch.sh(&format!("python3 -c '{script}' {file}")).stdout
}

/// A pprof file as text, decoded by its published schema.
#[track_caller]
pub fn decoded_pprof(scratch: &Scratch, file: &str) -> String {
    let schema = "-I /usr/share/gocode/src/github.com/google/pprof/proto profile.proto";
    scratch
        .sh(&format!("gunzip <{file} | protoc --decode perftools.profiles.Profile {schema}"))
        .stdout
}
