use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStdout, Stdio};

use super::built;
use crate::support::{Report, Scratch, TOOL};

/// A process of the test's, which does not outlive it.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The fixture under `cargo gprof exec`.
struct Service {
    command: Running,
    echoes: BufReader<ChildStdout>,
}

impl Service {
    fn start(scratch: &Scratch, flags: &str) -> Self {
        let mut command = scratch.command("sh");
        command.args(["-c", &format!("exec cargo-gprof exec {flags} -- ./service 2>>log")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let echoes = BufReader::new(child.stdout.take().unwrap());
        let mut service = Self { command: Running(child), echoes };
        service.does("nothing=0");
        service
    }

    fn does(&mut self, jobs: &str) {
        for job in jobs.split(' ') {
            writeln!(self.command.0.stdin.as_ref().unwrap(), "{job}").unwrap();
            assert_ne!(self.echoes.read_line(&mut String::new()).unwrap(), 0);
        }
    }

    fn stop(mut self) {
        assert!(self.command.0.wait().unwrap().success());
    }
}

#[track_caller]
fn snapshot(scratch: &Scratch, arguments: &str) -> Report {
    Report::parse(&scratch.sh(&format!("cargo-gprof snapshot --format json {arguments}")).stdout)
}

/// Returns once the time range has begun.
fn begin_time_range(scratch: &Scratch, length: &str, out: &str) -> Running {
    let mut command = scratch.command(TOOL);
    command.args(["snapshot", "--for", length, "--out", out]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("Recording"), "{line}");
    Running(child)
}

#[test]
fn so_far_and_a_time_range_are_exact_and_leave_the_final_run_whole() {
    for flags in ["--out run", "--out run --no-fast-path"] {
        let scratch = built();
        let mut service = Service::start(&scratch, flags);
        service.does("requests=5000 thread=300 child=20 warm=100");
        let first = snapshot(&scratch, "--out first");
        assert_eq!((first.calls("handle"), first.arc_calls("handle", "parse")), (5320, 15960));
        assert!(first.seconds("warm", "total_seconds") > 0.0);
        assert_eq!(scratch.report("first").0, first.0);
        scratch.sh("cargo-gprof report first --format gprof -b -p").prints("15960");

        let mut time_range = begin_time_range(&scratch, "1h", "time_range");
        service.does("requests=7000 thread=1 child=10 serve=100");
        assert_eq!(snapshot(&scratch, "run").calls("handle"), 12331);
        service.stop();
        assert!(time_range.0.wait().unwrap().success());
        let time_range = scratch.report("time_range");
        assert_eq!((time_range.calls("handle"), time_range.calls("parse")), (7011, 21033));
        assert!(time_range.functions("warm").is_empty());
        assert!(time_range.seconds("serve", "total_seconds") > 0.0);
        scratch.sh("cargo-gprof report time_range").prints("until the program ended");
        scratch.sh("cargo-gprof diff first time_range").prints("handle");

        let whole = scratch.report("run");
        assert_eq!((whole.calls("handle"), whole.finding("partial-run")), (12331, None));
        assert_eq!(scratch.sh("ls run").stdout, "gmon.out\nprogram\nrun.json\n");
    }
}

#[test]
fn a_time_range_of_a_busy_program_ends_on_time_with_counts_that_agree() {
    let scratch = built();
    let mut service = Service::start(&scratch, "");
    service.does("flood=2000 doze=500");
    let report = snapshot(&scratch, "--for 300ms --out time_range");
    let [rounds, handled, parsed] = ["requests", "handle", "parse"].map(|name| report.calls(name));
    // The program goes on while its counters are read, one after the other.
    assert!(rounds > 0 && handled.abs_diff(rounds * 2000) < handled / 4 + 4000);
    assert!(parsed.abs_diff(handled * 3) < parsed / 4 + 4000);
    let wall = report.0["wall_seconds"].as_f64().unwrap();
    let waited = scratch.folded("time_range --measure wait", "main") / 1e6;
    assert!(wall >= 0.25 && (waited - wall).abs() < wall / 2.0, "{waited} of {wall}");
}

#[test]
fn the_heap_is_shown_as_it_is_now_and_a_time_range_has_its_own_allocations() {
    let scratch = built();
    let mut service = Service::start(&scratch, "--heap");
    service.does("keep=30");
    scratch.sh("cargo-gprof snapshot --out first");
    let mut time_range = begin_time_range(&scratch, "1h", "time_range");
    service.does("keep=7");
    service.stop();
    assert!(time_range.0.wait().unwrap().success());
    for (what, amount) in [
        ("first --measure leaked", 3000.0),
        ("first --measure peak", 3000.0),
        ("time_range --measure allocations", 7.0),
        ("time_range --measure bytes", 700.0),
        ("time_range --measure leaked", 3700.0),
        ("--measure allocations", 37.0),
    ] {
        assert_eq!(scratch.folded(what, "keep"), amount, "{what}");
    }
}

#[test]
fn one_that_is_killed_or_stalls_or_talks_nonsense_harms_nothing() {
    let scratch = built();
    let mut service = Service::start(&scratch, "--out run");
    // More than are served at once.
    (0..20).for_each(|_| drop(begin_time_range(&scratch, "1h", "killed")));
    let stalled = begin_time_range(&scratch, "1h", "stalled");
    scratch.sh(&format!("kill -STOP {}", stalled.0.id()));
    let connect = || UnixStream::connect(scratch.path("run/cargo-gprof.socket")).unwrap();
    let (_silent, mut garbled) = (connect(), connect());
    garbled.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    service.does("requests=2000");
    assert_eq!(snapshot(&scratch, "").calls("handle"), 2000);
    service.stop();
    let whole = scratch.report("run");
    assert_eq!((whole.calls("handle"), whole.finding("lossy-counts")), (2000, None));
}

#[test]
fn it_says_when_there_is_no_live_run_or_more_than_one() {
    let scratch = built();
    let refuses = |arguments: &str, why: &str| {
        scratch.try_sh(&format!("cargo-gprof snapshot {arguments}")).exits_with(1).says(why)
    };
    refuses("", "there is no live run");
    let deep = format!("{}/run", "a-folder-whose-name-is-too-long-for-a-socket/".repeat(3));
    let one = Service::start(&scratch, &format!("--out {deep}"));
    let other = Service::start(&scratch, "--out classic --runtime glibc");
    refuses("", "there are 2 live runs").says("`cargo gprof snapshot classic`");
    refuses("classic", "not running under the recorder");
    refuses(&format!("{deep} --out classic"), "a run is going on in classic");
    other.stop();
    refuses("classic", "`cargo gprof report classic`");
    assert_eq!(snapshot(&scratch, "").calls("run"), 1);

    drop(one);
    refuses(&deep, "there is no live run in");
    let _again = Service::start(&scratch, &format!("--out {deep}"));
    assert_eq!(snapshot(&scratch, &deep).calls("run"), 1);
}

#[test]
fn only_the_runs_own_user_may_ask() {
    let scratch = built();
    let _service = Service::start(&scratch, "--out run");
    scratch.sh("stat -c %a run/cargo-gprof.socket").prints("600");
    // Nobody but root can be a second user.
    if scratch.sh("id -u").stdout.trim() == "0" {
        scratch.sh(&format!("ln '{TOOL}' tool || cp '{TOOL}' tool; chmod 755 ."));
        let ask = "setpriv --reuid 65534 --regid 65534 --clear-groups ./tool snapshot run";
        for line in [ask.to_owned(), format!("chmod 666 run/cargo-gprof.socket; {ask}")] {
            scratch.try_sh(&line).exits_with(1).says("belongs to another user");
        }
    }
}
