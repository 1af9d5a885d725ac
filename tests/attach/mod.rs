//! `attach`, on the programs in `tests/fixtures/attach`.

mod files;
mod rights;
mod times;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::{Output, Report, Scratch, TOOL};

const FLAGS: &str = "-O1 -g -pthread -Wall -Wextra -Werror";

/// The fixtures after `build`, and a copy of the command that anyone can reach.
fn built(build: &str) -> Scratch {
    let scratch = Scratch::with_cases();
    scratch.copy("tests/fixtures/attach");
    scratch
        .sh(&format!("ln '{TOOL}' tool 2>/dev/null || cp '{TOOL}' tool; chmod 777 . && {build}"));
    scratch
}

fn server() -> Scratch {
    built(&format!("gcc {FLAGS} server.c -o server"))
}

/// What makes a command an ordinary user's.
fn as_user() -> &'static str {
    match rustix::process::geteuid().is_root() {
        true => "setpriv --reuid 65534 --regid 65534 --clear-groups",
        false => "",
    }
}

/// A program that has said that it is ready. It ends with its stdin.
struct Running(Child);

impl Running {
    fn start(scratch: &Scratch, command: &str) -> Self {
        let mut shell = scratch.command("sh");
        shell.args(["-c", &format!("exec {command}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, mut line) = (shell.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        Self(child)
    }

    fn as_user(scratch: &Scratch, command: &str) -> Self {
        Self::start(scratch, &format!("{} {command}", as_user()))
    }

    /// `prefix` stands before the command.
    #[track_caller]
    fn attach(&self, scratch: &Scratch, prefix: &str) -> Output {
        scratch.sh(&format!("{prefix} ./tool attach {} --for 1500ms --out run", self.0.id()))
    }

    #[track_caller]
    fn profile(&self, scratch: &Scratch) -> Report {
        self.attach(scratch, as_user());
        scratch.report("run")
    }

    /// No call of its was interrupted, and no signal came.
    #[track_caller]
    fn assert_undisturbed(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn what_is_no_running_program_gets_a_clear_error() {
    let scratch = Scratch::new();
    scratch
        .try_sh("cargo-gprof attach 4194999")
        .exits_with(1)
        .says("there is no process")
        .says("pgrep");
    assert!(!scratch.path("gprof-runs").exists());
    // Within a container, none of the kernel's threads has an id.
    let expected = match scratch.try_sh("grep -x kthreadd /proc/2/comm").status {
        0 => ("2", "the kernel thread kthreadd"),
        _ => ("0", "there is no process"),
    };
    scratch.try_sh(&format!("cargo-gprof attach {}", expected.0)).exits_with(1).says(expected.1);
}

#[test]
fn it_ends_with_ctrl_c_or_with_the_process_which_outlives_our_death() {
    let scratch = server();
    let running = Running::start(&scratch, "./server steady");
    let attach = |out: &str| format!("./tool attach {} --out {out} 2>{out}.log", running.0.id());
    let begun =
        |out: &str| format!("until grep -qs Recording {out}.log; do sleep 0.05; done; sleep 0.3");
    scratch.sh(&format!("{} & {}; kill -KILL $!", attach("killed"), begun("killed")));
    // A shell makes what it starts in the background deaf to Ctrl-C.
    let (stopped, wait) = (attach("stopped"), begun("stopped"));
    scratch.sh(&format!("env --default-signal=INT {stopped} & {wait}; kill -INT $!; wait $!"));
    assert!(scratch.report("stopped").samples("heavy") > 0);

    let mut last =
        scratch.command("sh").args(["-c", &attach("last")]).stdout(Stdio::null()).spawn().unwrap();
    scratch.sh(&begun("last"));
    running.assert_undisturbed();
    assert!(last.wait().unwrap().success());
    scratch.sh("cargo-gprof diff stopped last --top 0").prints("heavy");
}

#[test]
fn a_process_under_the_recorder_gives_a_snapshot_with_its_counts() {
    let scratch = built(&format!("gcc {FLAGS} -pg server.c -o server"));
    let running = Running::start(&scratch, "./tool exec --out live -- ./server steady 2>/dev/null");
    let pid = scratch.sh(&format!("pgrep -x -P {} server", running.0.id())).stdout;
    scratch.sh(&format!("./tool attach {} --for 500ms --out run", pid.trim()));
    assert!(scratch.report("run").calls("heavy") > 0);
}
