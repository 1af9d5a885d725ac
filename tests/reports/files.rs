//! Where a report goes, and what happens when it cannot get there.

use super::{built, decoded_pprof, invented, on_terminal, printed, svg_text};
use crate::support::{Report, Scratch};

fn with_saved_report() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/reports");
    scratch
}

#[test]
fn the_extension_picks_the_format_unless_one_is_named() {
    let scratch = with_saved_report();
    let files = [
        ("a.txt", "flat"),
        ("a.JSON", "json"),
        ("a.md", "markdown"),
        ("a.html", "html"),
        ("a.svg", "svg"),
        ("a-flame.svg", "flamegraph"),
        ("a.dot", "dot"),
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("a.callgrind", "callgrind"),
        ("a.firefox.json", "firefox"),
    ];
    for (file, format) in files {
        scratch.sh(&format!("cargo-gprof report schema-1.json -o {file}")).says(file);
        scratch.sh(&format!("cargo-gprof report schema-1.json --format {format} | cmp - {file}"));
    }
    scratch.sh("cargo-gprof report schema-1.json --format folded -o b.html && cmp a.folded b.html");
    scratch.try_sh("cargo-gprof report schema-1.json -o a.png").exits_with(2).says(".svg");
}

#[test]
fn a_picture_asked_for_on_a_terminal_goes_to_a_named_file() {
    let scratch = with_saved_report();
    for (format, file) in
        [("pdf", "work-callgraph.pdf"), ("pprof", "work.pb.gz"), ("html", "work-profile.html")]
    {
        let shown = on_terminal(
            &scratch,
            80,
            &format!("cargo-gprof report schema-1.json --format {format}"),
        );
        assert!(shown.trim_end().ends_with(file) && scratch.path(file).exists(), "{shown}");
    }
}

#[test]
fn after_a_run_stdout_stays_the_programs() {
    let scratch = built();
    let output = scratch.sh("cargo-gprof exec --format flamegraph -- sh -c './work 1; echo done'");
    assert_eq!(output.says("-flamegraph.svg").stdout, "done\n");
    scratch.sh("cargo-gprof exec -o work.json -- ./work 1");
    assert_eq!(Report::parse(&scratch.read("work.json")).calls("leaf"), 1234);
}

#[test]
fn open_hands_the_page_to_the_browser() {
    let scratch = with_saved_report();
    scratch.write("browser", "#!/bin/sh\ncp -t seen \"$1\"\n");
    scratch.sh("mkdir seen && chmod +x browser");
    scratch.sh("BROWSER=./browser cargo-gprof report schema-1.json --open");
    scratch.sh("until cmp work-profile.html seen/work-profile.html; do sleep 0.1; done");
    scratch
        .sh("BROWSER=no-such-browser cargo-gprof report schema-1.json --open")
        .says("cannot open");
}

#[test]
fn a_failed_write_leaves_the_earlier_file_whole() {
    let scratch = with_saved_report();
    scratch.write("out/page.html", "earlier");
    let line = "ulimit -f 4; cargo-gprof report schema-1.json -o out/page.html";
    scratch.try_sh(line).exits_with(1).says("cannot write out/page.html");
    assert_eq!(scratch.sh("ls -A out; cat out/page.html").stdout, "page.html\nearlier");
    scratch.try_sh("cargo-gprof report schema-1.json >/dev/full").exits_with(1).says("No space");
}

#[test]
fn a_reader_that_leaves_ends_the_report_quietly() {
    let scratch = Scratch::new();
    for (file, calls) in [("old.json", 1), ("new.json", 2)] {
        let functions: Vec<_> = (0..4000).map(|id| (format!("f{id}"), calls, 0.004)).collect();
        scratch.write(file, invented(&functions).to_string());
    }
    for command in ["report old.json", "report old.json --format json", "diff old.json new.json"] {
        let output = scratch.sh(&format!("(cargo-gprof {command}; echo $? >status) | head -1"));
        assert_eq!((output.stderr, scratch.read("status")), ("".into(), "0\n".into()));
    }
}

#[test]
fn an_empty_profile_gives_a_valid_file_with_its_finding() {
    let scratch = Scratch::new();
    scratch.write("idle.c", "#include <unistd.h>\nint main(void) { _exit(0); }");
    scratch.sh("gcc -pg idle.c -o idle && cargo-gprof exec --runtime glibc --out run -- ./idle");
    let json = scratch.report("run");
    assert!(json.list("functions").is_empty() && json.finding("no-profile").is_some());
    for file in ["calls.svg", "flames.svg", "calls.pdf", "idle.pb.gz", "idle.callgrind"] {
        scratch.sh(&format!("cargo-gprof report run -o {file}")).says("warning[no-profile]");
    }
    let plain = ["flat", "graph", "lines", "annotate", "markdown", "html", "dot", "folded"];
    let texts = plain.map(|format| printed(&scratch, &format!("run --format {format}")));
    let read_back = [
        svg_text(&scratch, "calls.svg"),
        svg_text(&scratch, "flames.svg"),
        decoded_pprof(&scratch, "idle.pb.gz"),
        scratch.sh("callgrind_annotate idle.callgrind").stdout,
    ];
    for text in texts.iter().chain(&read_back) {
        assert!(text.contains("warning[no-profile]") && !text.contains("NaN"), "{text}");
    }
}
