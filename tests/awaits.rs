//! What async tasks await. The programs time each await themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use crate::support::{Output, Scratch, repository};

/// The scheduler, and how the scene's future gets onto it.
const EXECUTORS: [&str; 6] =
    ["multi-spawn", "multi-root", "multi-local", "current-spawn", "current-root", "current-until"];

static NEWEST: LazyLock<PathBuf> = LazyLock::new(|| {
    let manifest = repository("tests/fixtures/awaits/Cargo.toml");
    let flags =
        format!("--manifest-path '{}' --locked --features axum --bin service", manifest.display());
    build(&Scratch::new(), "newest", &flags)
});

/// Gives the folder of the programs.
fn build(scratch: &Scratch, name: &str, flags: &str) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("awaits-{name}"));
    let line =
        format!("cargo gprof build --target-dir '{}' --bin awaits {flags}", target.display());
    Path::new(scratch.sh(&line).stdout.lines().next().unwrap()).parent().unwrap().to_owned()
}

fn fixture() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/awaits");
    scratch
}

fn record(programs: &Path, command: &str) -> (Scratch, Output) {
    let scratch = fixture();
    let output =
        scratch.sh(&format!("cargo-gprof exec --out run -- '{}'/{command}", programs.display()));
    (scratch, output)
}

/// The seconds of each folded stack.
struct Awaits(Vec<(String, f64)>);

impl Awaits {
    fn of(scratch: &Scratch, command: &str) -> Self {
        let folded =
            scratch.sh(&format!("cargo-gprof {command} --measure await --format folded")).stdout;
        let stacks = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        Self(
            stacks
                .map(|(stack, time)| (stack.to_owned(), time.parse::<f64>().unwrap() / 1e6))
                .collect(),
        )
    }

    fn beneath(&self, function: &str, kinds: &[&str]) -> f64 {
        let frame = format!("::{function} (async);");
        let is_of_kind =
            |stack: &str| kinds.iter().any(|kind| stack.ends_with(&format!("{kind}]")));
        self.0.iter().filter(|it| it.0.contains(&frame) && is_of_kind(&it.0)).map(|it| it.1).sum()
    }

    /// All of each function's time is of the kind that its name starts with, or else `ready`.
    #[track_caller]
    fn assert_like(&self, timers: &str, count: usize, context: &str) {
        let timers = timers_in(timers);
        assert_eq!(timers.len(), count, "{timers:?}");
        for (function, truth) in timers {
            let kinds = match function.split_once('_') {
                Some((kind, _)) => vec![kind, "ready"],
                None => vec![""],
            };
            let seen = self.beneath(function, &kinds);
            assert!(is_near(seen, truth), "{context}: {function}: {seen} for {truth}");
        }
    }
}

fn timers_in(text: &str) -> BTreeMap<&str, f64> {
    let timers = text.lines().filter_map(|line| line.split_once(' '));
    timers.map(|(function, seconds)| (function, seconds.parse().unwrap())).collect()
}

/// A timer also runs during polls, in which a busy machine can take the thread's core.
fn is_near(seen: f64, truth: f64) -> bool {
    (0.9 * truth - 0.05..1.1 * truth + 0.05).contains(&seen)
}

fn place_of(scratch: &Scratch, file: &str, function: &str) -> String {
    let mark = format!("// the line of {function}");
    format!(
        "{file}:{}",
        scratch.read(file).lines().position(|line| line.ends_with(&mark)).unwrap() + 1
    )
}

fn each_shape_has_its_time(programs: &Path) {
    std::thread::scope(|scope| {
        for executor in EXECUTORS {
            scope.spawn(move || {
                let (scratch, output) = record(programs, &format!("awaits shapes {executor}"));
                Awaits::of(&scratch, "report run").assert_like(&output.stdout, 13, executor);
            });
        }
    });
}

#[test]
fn each_shape_of_await_has_its_time_on_each_executor() {
    each_shape_has_its_time(&NEWEST);
}

#[test]
fn so_it_has_with_an_old_tokio_under_link_time_optimization() {
    let scratch = fixture();
    scratch.sh("sed -i /axum/d Cargo.toml && cargo update tokio --precise 1.42.0");
    each_shape_has_its_time(&build(&scratch, "oldest", "--config profile.release.lto=true"));
}

#[test]
fn a_service_has_its_handlers_awaits_and_its_idle_connections_apart() {
    let (scratch, output) = record(&NEWEST, "service");
    let awaits = Awaits::of(&scratch, "report run");
    awaits.assert_like(&output.stdout, 3, "axum");
    assert!(
        awaits.0.iter().any(|(stack, _)| stack.contains("hyper") && stack.ends_with("[parked]"))
    );
    let table = scratch.sh("cargo-gprof report run --measure await").stdout;
    let row =
        |kind: &str| table.lines().find(|row| row.contains(&format!("  {kind}  "))).expect(&table);
    assert_eq!(row("sleep").split_whitespace().nth(2), Some("32"), "{table}");
    assert!(["accept", "parked"].iter().all(|kind| row(kind).trim().starts_with('-')), "{table}");
}

#[test]
fn it_is_a_measure_like_the_others_and_they_point_to_it() {
    let (scratch, output) = record(&NEWEST, "awaits shapes multi-spawn");
    let report = |flags: &str| scratch.sh(&format!("cargo-gprof report run {flags}"));
    report("").prints("awaiting (--measure await)");
    report("--measure wait").prints("awaiting (--measure await)");
    let place = place_of(&scratch, "src/shapes.rs", "sleep_inlined");
    let table = report("--measure await --top 0").stdout;
    let row = table
        .lines()
        .find(|row| row.contains("sleep_inlined") && row.contains("  sleep  "))
        .unwrap();
    assert!(row.contains(&place) && row.split_whitespace().nth(2) == Some("4"), "{table}");

    for format in [
        "graph",
        "lines",
        "annotate",
        "markdown",
        "dot",
        "callgrind",
        "flamegraph",
        "firefox",
        "html",
    ] {
        report(&format!("--measure await --format {format} --top 0 -o shown"));
        let shown = scratch.read("shown");
        assert!(
            shown.contains("lock_in_time") && !shown.contains("lock_in_time::{closure"),
            "{format}"
        );
    }
    report("--measure await -o all.pb.gz");
    report("--measure await -o all.json");
    let json = scratch.report("all.json");
    let truth = timers_in(&output.stdout)["lock_in_time"];
    let function = json.functions("awaits::shapes::lock_in_time::{closure#0}")[0];
    assert!(is_near(function["measures"]["await"]["self"].as_f64().unwrap(), truth), "{function}");
    scratch.sh("cargo-gprof diff run all.json --measure await").prints("Awaiting time");

    let wall = json.0["wall_seconds"].as_f64().unwrap();
    let halves = ["to", "from"]
        .map(|end| Awaits::of(&scratch, &format!("report run --{end} {:.3}s", wall / 2.0)));
    let has = |function| halves.each_ref().map(|half| half.beneath(function, &[""]) > 0.0);
    assert_eq!([has("socket_plain"), has("condition_notified")], [[true, false], [false, true]]);
}

#[test]
fn following_tasks_changes_no_count_and_can_be_turned_off() {
    let (scratch, _) = record(&NEWEST, "awaits busy current-root");
    let program = NEWEST.join("awaits");
    scratch.sh(&format!(
        "cargo-gprof exec --out off --no-waits -- '{}' busy current-root",
        program.display()
    ));
    scratch.try_sh("cargo-gprof report off --measure await").exits_with(1).says("--no-waits");
    let [on, off] = ["run", "off"].map(|run| {
        let report = scratch.report(run);
        let name = |id: &serde_json::Value| {
            let function = report.list("functions").iter().find(|function| function["id"] == *id);
            function.unwrap()["name"].as_str().unwrap().to_owned()
        };
        let arcs = report.list("arcs").iter().filter_map(|arc| {
            Some((name(&arc["caller"]), name(&arc["callee"]), arc["calls"].as_u64()?))
        });
        BTreeSet::from_iter(
            arcs.filter(|(.., callee, _)| callee.starts_with("tokio::runtime::task::")),
        )
    });
    assert!(on.iter().any(|(_, callee, _)| callee.ends_with("waker::clone_waker")));
    assert_eq!(on, off);
}

#[test]
fn tasks_are_billed_until_they_are_cancelled_and_not_once_they_have_finished() {
    for executor in ["multi-spawn", "current-root"] {
        let (scratch, output) = record(&NEWEST, &format!("awaits endings {executor}"));
        Awaits::of(&scratch, "report run").assert_like(&output.stdout, 3, executor);
    }
}

#[test]
fn a_task_that_is_still_suspended_is_in_a_snapshot_and_in_the_end() {
    let scratch = fixture();
    let mut command = scratch.command("cargo-gprof");
    command
        .args(["exec", "--out", "run", "--"])
        .arg(NEWEST.join("awaits"))
        .args(["endings", "multi-spawn"]);
    command.env("LINGER", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut running = command.spawn().unwrap();
    let mut lines = BufReader::new(running.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().as_deref(), Some("lingering"));

    let whole = Awaits::of(&scratch, "snapshot run");
    assert!(whole.beneath("channel_unanswered", &["channel"]) > 0.55, "{:#?}", whole.0);
    let part = Awaits::of(&scratch, "snapshot run --for 300ms");
    assert!(part.beneath("channel_unanswered", &["channel"]) > 0.25, "{:#?}", part.0);
    assert_eq!(["channel_given_up", "sleep_aborted"].map(|it| part.beneath(it, &[""])), [0.0; 2]);

    drop(running.stdin.take());
    let timers = Vec::from_iter(lines).join("\n");
    assert!(running.wait().unwrap().success());
    Awaits::of(&scratch, "report run").assert_like(&timers, 3, "at the end");
}

#[test]
fn the_time_from_a_wake_to_the_poll_is_the_executors() {
    let (scratch, output) = record(&NEWEST, "awaits busy current-root");
    Awaits::of(&scratch, "report run").assert_like(&output.stdout, 1, "busy");
}

#[test]
fn a_poll_that_blocks_or_computes_is_named_and_one_that_steps_aside_is_not() {
    let (scratch, _) = record(&NEWEST, "awaits hogs multi-spawn");
    let report = scratch.report("run");
    let finding = report.finding("long-poll").unwrap();
    let message = finding["message"].as_str().unwrap();
    for (function, times) in [("audit", 3), ("digest", 2)] {
        let place = place_of(&scratch, "src/troubles.rs", function);
        assert!(
            message.contains(&format!("{function} (async) at {place}: {times} times")),
            "{message}"
        );
    }
    assert_eq!(finding["functions"].as_array().unwrap().len(), 2, "{message}");
}

#[test]
fn a_poll_that_only_lost_its_core_is_no_long_one() {
    let (scratch, program) = (fixture(), NEWEST.join("awaits"));
    let one_core = "taskset -c $(taskset -cp $$ | grep -o '[0-9]*$')";
    scratch.sh(&format!(
        "cargo-gprof exec --out run -- {one_core} '{}' starved multi-spawn",
        program.display()
    ));
    assert_eq!(scratch.report("run").finding("long-poll"), None);
}

#[test]
fn an_executor_that_cannot_be_followed_is_said_to_be_so() {
    let scratch = Scratch::new();
    let program = "#[inline(never)] async fn job() { std::thread::sleep(std::time::Duration::from_millis(200)) }
        fn main() {
            let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
            assert!(std::pin::pin!(job()).poll(context).is_ready());
        }";
    scratch.write("own.rs", program);
    scratch
        .sh("rustc -g --edition 2024 own.rs && cargo-gprof exec --out run -- ./own")
        .says("[awaits-unseen]");
    scratch.sh("cargo-gprof report run --measure wait").prints("await, which was not seen");
    scratch
        .try_sh("cargo-gprof report run --measure await")
        .exits_with(1)
        .says("awaits were not seen");
}
