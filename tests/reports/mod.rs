//! Every format, read back by the programs that people open it with, and `diff`.

mod browser;
mod diff;
mod driver;
mod exports;
mod files;
mod hostile;
#[cfg(target_arch = "x86_64")]
mod latency;
mod page;
mod page_state;
mod pictures;
mod quiet;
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

/// A JSON report of `functions`, each with its crate and self time, and of `arcs` with their times.
/// The crate `app` is the user's.
fn invented_graph(functions: &[(&str, &str, f64)], arcs: &[(&str, &str, f64)]) -> String {
    let id = |name: &str| functions.iter().position(|function| function.0 == name).unwrap();
    let rows = functions.iter().map(|&(name, krate, seconds)| {
        let beneath: f64 = arcs.iter().filter(|arc| arc.0 == name).map(|arc| arc.2).sum();
        json!({"id": id(name), "name": name, "module": "app", "calls": 1, "inlined": false,
               "crate": krate, "owner": if krate == "app" { "project" } else { "dependency" },
               "self_seconds": seconds, "total_seconds": seconds + beneath})
    });
    let arcs = arcs.iter().map(|&(caller, callee, seconds)| {
        json!({"caller": id(caller), "callee": id(callee), "calls": 1, "seconds": seconds})
    });
    let all: f64 = functions.iter().map(|function| function.2).sum();
    let report = json!({"schema": 1, "cpu_seconds": all, "samples": (all * 250.0) as u64,
        "total_times": "measured", "functions": Vec::from_iter(rows),
        "arcs": Vec::from_iter(arcs), "findings": []});
    report.to_string()
}

/// `main` reaches `job` through 40 functions of an executor, and `job` calls into a parser.
fn invented_executor() -> String {
    let levels = Vec::from_iter((0..40).map(|level| format!("executor::level_{level}")));
    let mut functions = vec![
        ("job", "app", 6.0),
        ("scan", "parser", 4.0),
        ("parse", "parser", 0.0),
        ("main", "app", 0.0),
    ];
    functions.extend(levels.iter().map(|name| (name.as_str(), "executor", 0.0)));
    let way =
        Vec::from_iter(["main"].into_iter().chain(levels.iter().map(|it| &**it)).chain(["job"]));
    let mut arcs = vec![("job", "parse", 4.0), ("parse", "scan", 4.0)];
    arcs.extend(way.windows(2).map(|pair| (pair[0], pair[1], 10.0)));
    invented_graph(&functions, &arcs)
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
