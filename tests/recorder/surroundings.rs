//! Recording asks nothing special of the user, the folders or the environment.

use super::*;

#[test]
fn a_user_who_is_not_root_can_record() {
    let scratch = built("worker");
    scratch.sh(&format!("{} ./tool exec --out run -- ./worker 5 100", unprivileged(&scratch)));
    let report = whole_report(&scratch);
    assert_eq!(report.calls("tick"), 5);
    assert_mostly_beneath(&report, "work");
}

#[test]
fn an_unwritable_folder_is_refused_before_the_program_starts() {
    let scratch = Scratch::new();
    let user = unprivileged(&scratch);
    let output =
        scratch.try_sh(&format!("mkdir -m 555 run; {user} ./tool exec --out run -- echo started"));
    assert_eq!(output.exits_with(1).says("Permission denied").says("--out DIR").stdout, "");
}

/// Runs `line` with a file system of its own at `disk`.
fn on_disk(scratch: &Scratch, options: &str, line: &str) -> Output {
    let mount = format!("mkdir disk && mount -t tmpfs -o {options} none disk");
    scratch.try_sh(&format!("unshare --map-root-user --mount sh -c '{mount} && {line}'"))
}

#[test]
fn a_disk_that_fills_up_spares_the_program_and_its_run() {
    let program = "sh -c \"cat /dev/zero >disk/filler; ./worker 5 50 && echo ended\"";
    let line = format!("cargo-gprof exec --out disk/run -- {program}");
    let output = on_disk(&built("worker"), "size=64k", &line).exits_with(1).prints("ended");
    let error = output.stderr.lines().find(|line| line.starts_with("error")).unwrap();
    assert!(error.contains("disk/run") && error.contains("No space left"), "{error}");
}

#[test]
fn a_limit_on_file_size_spares_the_program_and_its_run() {
    let scratch = built("worker");
    scratch.sh("truncate --size 4M worker");
    let line = format!("ulimit -f 4000; {RECORD} -- sh -c './worker && echo ended'");
    scratch.sh(&line).prints("ended").says("File too large").says("stored without the program");
    assert!(whole_report(&scratch).calls("main") == 1);
}

#[test]
fn no_folder_needs_to_allow_execution() {
    let record = "TMPDIR=$PWD/disk HOME=$PWD/disk cargo-gprof exec --out disk/run -- ./worker 5";
    let scratch = built("worker");
    on_disk(&scratch, "noexec", &format!("{record} && cp -r disk/run run")).success();
    assert_eq!(whole_report(&scratch).calls("tick"), 5);
}

#[test]
fn paths_may_hold_spaces_and_colons() {
    let (scratch, odd) = (built("worker"), "'a b:c'");
    scratch.sh(&format!("mkdir {odd}; mv worker {odd}/{odd}"));
    scratch.sh(&format!("cd {odd}; TMPDIR=$PWD {RECORD} -- ./{odd} 5; mv run .."));
    assert_eq!(whole_report(&scratch).calls("tick"), 5);
}

#[test]
fn the_users_own_preload_is_kept_whether_set_outside_or_inside() {
    let scratch = built("worker");
    scratch.write("nine.c", "int atoi(const char *text) { return text[0] == '1' ? 9 : 0; }");
    scratch.sh("gcc -shared -fPIC nine.c -o nine.so");
    scratch.sh(&format!("gcc {FLAGS} -O0 worker.c -o worker"));
    scratch.sh(&format!("LD_PRELOAD=./nine.so {RECORD} -- ./worker 1"));
    assert_eq!(whole_report(&scratch).calls("tick"), 9);
    assert_eq!(profile(&scratch, "env LD_PRELOAD=./nine.so ./worker 1").calls("tick"), 9);
}

#[test]
fn a_limit_on_address_space_is_no_obstacle() {
    let scratch = built("worker");
    scratch.sh(&format!("ulimit -v 1000000; {RECORD} -- ./worker 5"));
    assert_eq!(whole_report(&scratch).calls("tick"), 5);
}

#[test]
fn a_thread_that_gets_no_timer_is_counted_and_reported() {
    let scratch = built("worker");
    record(&scratch, "prlimit --sigpending=0 ./worker 5").says("lossy-counts").says("ulimit -i");
    assert_eq!(scratch.report("run").calls("tick"), 5);
}

#[test]
fn a_recording_inside_a_recording_keeps_its_own_program() {
    let scratch = built("worker");
    let inner = "cargo-gprof exec --out inner -- ./worker 5";
    record(&scratch, &format!("sh -c './worker 70; {inner}'"));
    assert_eq!(["run", "inner"].map(|run| scratch.report(run).calls("tick")), [70, 5]);
}
