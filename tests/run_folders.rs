//! Stored runs: where they go, what they outlive, and how long they are kept.

use std::fs;

use crate::analysis::{assert_graph_counts, programs};
use crate::support::{Report, Scratch, repository};

fn built() -> Scratch {
    let scratch = programs();
    scratch.sh("gcc -O1 -g -pg graph.c -o p");
    scratch
}

fn entries(scratch: &Scratch, folder: &str) -> Vec<String> {
    scratch.sh(&format!("ls -v {folder}")).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn a_run_outlives_its_program_and_can_be_moved() {
    let scratch = built();
    for runtime in ["builtin", "glibc"] {
        scratch.sh(&format!("cp p q && cargo gprof exec --runtime {runtime} --out run -- ./q"));
        let before = scratch.report("run");
        scratch.sh("g++ -pg shapes.cpp -o q");
        assert_eq!(scratch.report("run").0, before.0);
        scratch.sh("rm -rf q moved && mv run moved");
        assert_eq!(scratch.report("moved").0, before.0);
        assert_graph_counts(&before, 1);
    }
}

#[test]
fn gnu_gprof_reads_a_runs_gmon_out() {
    let scratch = built();
    scratch.sh("cargo gprof exec --repeat 2 --out run -- ./p");
    let flat = scratch.sh("gprof -b -p p run/gmon.out").stdout;
    let leaf = flat.lines().find(|line| line.ends_with(" leaf")).unwrap();
    assert_eq!(leaf.split_whitespace().nth(3), Some("60"));
    assert_graph_counts(&scratch.report("p run/gmon.out"), 2);
}

#[test]
fn format_version_1_opens_whole() {
    let folder = repository("tests/fixtures/run-format-1");
    let report = Scratch::new().report(&format!("'{}'", folder.join("run").display()));
    let stored = Report::parse(&fs::read_to_string(folder.join("report.json")).unwrap());
    assert_graph_counts(&report, 1);
    for field in ["cpu_seconds", "samples", "total_times", "findings"] {
        assert_eq!(report.0[field], stored.0[field]);
    }
    for function in stored.list("functions") {
        let now = report.functions(function["name"].as_str().unwrap())[0];
        for field in ["module", "file", "line", "calls", "self_seconds", "total_seconds", "inlined"]
        {
            assert_eq!(now[field], function[field], "{function}");
        }
    }
}

#[test]
fn report_takes_the_latest_finished_run() {
    let scratch = built();
    scratch.try_sh("cargo gprof report").exits_with(1).says("no run").says("cargo gprof exec");
    scratch.sh("cargo gprof exec -- ./p && cargo gprof exec --repeat 2 -- ./p");
    // What a killed command leaves.
    scratch.sh("mkdir gprof-runs/run-3");
    assert_graph_counts(&scratch.report(""), 2);
    scratch.sh("cargo gprof exec --repeat 3 --out elsewhere -- ./p");
    assert_graph_counts(&scratch.report(""), 3);
    assert!(!scratch.path("gmon.out").exists());
}

#[test]
fn runs_at_once_get_a_folder_each() {
    let scratch = built();
    scratch.sh("for run in 1 2 3 4; do cargo gprof exec -- ./p & done; wait");
    assert_eq!(entries(&scratch, "gprof-runs"), ["run-1", "run-2", "run-3", "run-4"]);
    (1..=4)
        .for_each(|run| assert_graph_counts(&scratch.report(&format!("gprof-runs/run-{run}")), 1));
}

#[test]
fn a_target_folder_keeps_20_runs_and_never_an_out_folder_is_pruned() {
    let scratch = built();
    scratch.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n");
    scratch.write("src/main.rs", "fn main() {}");
    scratch.sh("cargo gprof exec -- ./p && cargo gprof exec --out target/gprof/mine -- ./p");
    scratch.sh("cd target/gprof && for run in $(seq 3 24); do cp -R run-1 run-$run; done");
    scratch.sh("cargo gprof exec -- ./p");
    let kept = (6..=25).map(|run| format!("run-{run}"));
    assert_eq!(
        entries(&scratch, "target/gprof"),
        ["mine".to_owned()].into_iter().chain(kept).collect::<Vec<_>>()
    );
    assert_graph_counts(&scratch.report("target/gprof/mine"), 1);
}

#[test]
fn out_replaces_an_earlier_run_and_nothing_else() {
    let scratch = built();
    scratch.write("run/gmon.out.old", "mine");
    for name in ["gmon.out", "gmon.out.12", "program", "run.json"] {
        scratch.write(&format!("run/{name}"), "{}");
        scratch
            .try_sh("cargo gprof exec --out run -- ./p")
            .exits_with(1)
            .says(name)
            .says("in the way");
        assert_eq!(scratch.sh(&format!("cat run/{name} && rm run/{name}")).stdout, "{}");
    }
    scratch.sh("cargo gprof exec --out run -- ./p && cargo gprof exec --repeat 2 --runtime glibc --out run -- ./p");
    assert_graph_counts(&scratch.report("run"), 2);
    assert_eq!(entries(&scratch, "run"), ["gmon.out", "gmon.out.old", "program", "run.json"]);
}

#[test]
fn a_program_that_cannot_start_leaves_the_earlier_run_whole() {
    let scratch = built();
    scratch.sh("cargo gprof exec --out run -- ./p");
    for program in ["./missing", "./graph.c"] {
        scratch
            .try_sh(&format!("cargo gprof exec --out run -- {program}"))
            .exits_with(1)
            .says(program);
        scratch.try_sh(&format!("cargo gprof exec -- {program}")).exits_with(1);
    }
    assert_graph_counts(&scratch.report("run"), 1);
    assert_eq!(scratch.sh("find gprof-runs -mindepth 1 -type d").stdout, "");
}

#[test]
fn a_run_that_cannot_be_stored_is_shown_and_leaves_the_earlier_one_whole() {
    let scratch = built();
    scratch.sh("cargo gprof exec --out run -- ./p && cp -R run before");
    for report in ["", "-o p.html"] {
        // The arguments make run.json too large.
        let line = format!("ulimit -f 16; cargo-gprof exec --out run {report} -- ./p $(seq 2000)");
        let output = scratch.try_sh(&line).exits_with(1).says("File too large");
        let place = |text| output.stderr.find(text).expect(&output.stderr);
        assert!(place(" leaf ") < place("error: "), "{}", output.stderr);
        scratch.sh("diff -r before run");
    }
}

#[test]
fn a_run_is_stored_without_the_program_if_that_does_not_fit() {
    let scratch = built();
    scratch.sh("cargo gprof exec --out run -- ./p && truncate --size 4M p");
    scratch.sh("ulimit -f 2000; cargo-gprof exec --repeat 2 --out run -- ./p").says("Saved");
    assert_eq!(entries(&scratch, "-A run"), ["run.json"]);
    assert_graph_counts(&scratch.report("run"), 2);
}

#[test]
fn a_report_that_cannot_be_written_is_shown_as_a_table() {
    let scratch = built();
    let line = "cargo gprof exec --out run --format html -o /dev/full -- ./p";
    scratch.try_sh(line).exits_with(1).says(" leaf ").says("Saved").says("No space left");
    assert_graph_counts(&scratch.report("run"), 1);
}

#[test]
fn a_run_outlives_the_deletion_of_its_folder() {
    let scratch = built();
    scratch.sh("cargo gprof exec --out a/run -- sh -c 'rm -r a; ./p'");
    assert_graph_counts(&scratch.report("a/run"), 1);
    let deleting = r#"int system(const char *);
        void delete(void) { system("rm -rf b; until [ -d b ]; do sleep 0.01; done"); }
        int main(void) { delete(); }"#;
    scratch.write("q.c", deleting);
    scratch.sh("gcc -pg q.c -o q && cargo gprof exec --runtime glibc --out b -- ./q");
    assert_eq!(scratch.report("b").calls("delete"), 1);
    // The run that has taken its number meanwhile stays.
    let other = "env -i \"$(command -v cargo-gprof)\" exec --repeat 2 -- ./p";
    scratch.write("script", format!("rm -r gprof-runs; {other}; ./p"));
    scratch.sh("cargo gprof exec -- sh script").says("Saved gprof-runs/run-2");
    assert_graph_counts(&scratch.report("gprof-runs/run-1"), 2);
    assert!(scratch.report("gprof-runs/run-2").calls("leaf") > 0);
}

#[test]
fn a_second_run_into_one_folder_is_refused_before_it_starts() {
    let scratch = built();
    scratch.write("script", "cargo-gprof exec --out ./run/ -- touch started; echo $?; ./p");
    let output = scratch.sh("cargo gprof exec --out run -- sh script").says("a run is going on");
    assert!(output.stdout.starts_with("1\n") && !scratch.path("started").exists());
    assert_graph_counts(&scratch.report("run"), 1);
    assert_eq!(entries(&scratch, "-A run"), ["gmon.out", "program", "run.json"]);
}

#[test]
fn runs_of_one_build_share_one_copy_of_the_program() {
    let scratch = built();
    scratch.sh("for out in '' '' '--out kept/run'; do cargo gprof exec $out -- ./p || exit; done");
    // The same size, and other bytes.
    scratch.sh("cp p first && sed -i s/leaf/loaf/g p && cargo gprof exec -- ./p");
    let links = "stat -c %h p gprof-runs/run-1/program gprof-runs/run-4/program";
    assert_eq!(scratch.sh(links).stdout, "1\n3\n1\n");
    scratch.sh("cmp p gprof-runs/run-4/program && rm -r gprof-runs && cmp first kept/run/program");
}

#[test]
fn the_copy_of_a_program_is_as_private_as_the_program() {
    let scratch = built();
    for (mode, of_copy) in [("755", "755"), ("700", "700"), ("750", "700")] {
        scratch.sh(&format!("umask 022; chmod {mode} p && cargo gprof exec --out {mode} -- ./p"));
        assert_eq!(scratch.sh(&format!("stat -c %a {mode}/program")).stdout.trim(), of_copy);
    }
}

#[test]
fn no_secret_of_the_command_line_is_stored_or_shown() {
    let scratch = programs();
    scratch.sh("gcc -O1 -g -pg graph.c -o p && mkdir out");
    let arguments = "--password=hunter2a --token hunter2b postgres://me:hunter2c@db -p $DB_PASS in";
    // glibc's runtime draws advice that repeats the command.
    let exec = "cargo gprof exec --runtime glibc --out out/run -- ./p";
    scratch.sh(&format!("export DB_PASS=hunter2d; {exec} {arguments} >out/said 2>&1"));
    let report = scratch.report("out/run");
    let shown = "./p --password=*** --token *** postgres://***@db -p *** in";
    assert_eq!(report.list("command"), Vec::from_iter(shown.split(' ')));
    assert!(report.0["findings"].to_string().contains("--password=***"), "{}", report.0);
    scratch.try_sh("grep -r hunter2 out").exits_with(1);

    // As an earlier release stored them.
    scratch.sh("cargo gprof report out/run -o old.json");
    scratch.sh(r"sed -i 's/password=\*\*\*/password=hunter2/g' old.json out/run/run.json");
    for stored in ["old.json", "out/run"] {
        assert!(!scratch.report(stored).0.to_string().contains("hunter2"));
    }
}

#[test]
fn killed_commands_hide_no_run_and_leave_nothing_to_pile_up() {
    let scratch = built();
    scratch.sh("cargo gprof exec --out run -- ./p && cargo gprof exec --repeat 2 -- ./p");
    for out in ["", "", "--out run", ""] {
        let line = format!("cargo-gprof exec {out} -- sh -c 'kill -KILL $PPID'");
        scratch.try_sh(&line).exits_with(128 + libc::SIGKILL);
        assert_graph_counts(&scratch.report(""), 2);
    }
    assert_graph_counts(&scratch.report("run"), 1);
    // The outer command's folder is as empty, but in use.
    scratch.sh("cargo gprof exec -- cargo-gprof exec -- ./p");
    assert_eq!(entries(&scratch, "gprof-runs"), ["run-1", "run-5", "run-6"]);
}

/// The first release printed the fixture's `report.txt`.
#[test]
fn a_run_of_format_1_reads_as_the_first_release_showed_it() {
    let folder = repository("tests/fixtures/run-format-1");
    let report = format!(
        "COLUMNS=300 cargo-gprof report '{}' --top 0 --format",
        folder.join("run").display()
    );
    let shown = Scratch::new().sh(&format!("{report} flat && {report} graph && {report} folded"));
    let printed = fs::read_to_string(folder.join("report.txt")).unwrap();
    assert_eq!(shown.stdout, printed.replace("more for counting", "profiler overhead"));
}

#[test]
fn a_run_of_format_1_can_be_narrowed_to_own_code_and_added_up() {
    let folder = repository("tests/fixtures/run-format-1/run");
    let report = |flags| Scratch::new().report(&format!("'{}' {flags}", folder.display()));
    let own = report("--own");
    assert_eq!((own.calls("leaf"), own.functions("*_start*").len()), (30, 0));
    let files = report("--by file");
    assert_eq!(files.calls("graph.c"), 236);
    assert!((files.percent("graph.c", "total_seconds") - 100.0).abs() < 1e-6);
}
