//! What is made of the timed calls. A busy machine only ever makes a call longer.

use super::{built, figure, latency};
use crate::support::Scratch;

const RECORD: &str = "cargo-gprof exec --latency '^handle$'";

fn service() -> Scratch {
    built("cargo-gprof build -- gcc -O2 -g service.c -o app")
}

#[test]
fn the_slow_calls_are_found_and_explained() {
    let scratch = service();
    let output = scratch.sh(&format!("{RECORD} --out run -- ./app")).says("--slower-than");
    let report = scratch.report("run");
    let of = |field| figure(&report, "handle", field);
    assert_eq!(of("calls"), 1000.0);
    assert!(of("min") > 0.000196 && of("p50") < 0.02 && of("p99") > 0.0198);
    let own: f64 = output.stdout.trim().parse().unwrap();
    assert!((0.6..own * 1.001).contains(&of("seconds")), "{} of {own}", of("seconds"));
    let slowest = &latency(&report, "handle")["slowest"][0];
    assert_eq!(
        (&slowest["caller"], slowest["seconds"].as_f64()),
        (&"main".into(), Some(of("max")))
    );
    assert_eq!(slowest["thread"]["name"], "app");

    let slow = "cargo-gprof report run --slower-than 19ms --measure wall";
    scratch.sh(slow).prints("15ms or more");
    let folded = scratch.sh(&format!("{slow} --format folded")).stdout;
    let beneath = |path: &str| -> f64 {
        let stacks = folded.lines().filter(|line| line.contains(path));
        stacks.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    };
    assert!(beneath("main;handle;rebuild_cache") > 0.8 * beneath(""), "{folded}");
    let none = scratch.report("run --slower-than 1h");
    assert!(none.list("functions").iter().all(|it| it["total_seconds"] == 0.0));

    scratch.sh("cargo-gprof report run -o saved.json");
    let table = |source: &str| {
        let text = scratch.sh(&format!("cargo-gprof report {source} --format markdown")).stdout;
        text.lines().skip_while(|line| !line.contains("p99")).take(8).collect::<String>()
    };
    assert!(table("run").contains("| 1,000 |"));
    assert_eq!(table("saved.json"), table("run"));
    scratch.try_sh("cargo-gprof report saved.json --slower-than 1ms").exits_with(2);
}

#[test]
fn a_gate_holds_the_percentiles() {
    let scratch = service();
    scratch.sh(&format!("{RECORD} -o old.json -- ./app 1000 && {RECORD} --out new -- ./app 8"));
    let diff = |sides: &str| scratch.try_sh(&format!("cargo-gprof diff {sides} --fail-on p90=50%"));
    diff("old.json new").exits_with(3).says("over p90=50%").prints("Timed calls");
    diff("new old.json").success();
    diff("new new").success();
    scratch.sh("cargo-gprof exec --out untimed -- ./app 1000");
    diff("untimed new").exits_with(1).says("share no timed function");
}

#[test]
fn a_snapshot_has_the_calls_of_its_time_range_and_tells_of_one_that_runs() {
    let scratch = built(
        "echo 'int puts(char *), getchar(void), fflush(void *); void early(void) { fflush(0); } \
         void serve(void) { puts(\"ready\"); fflush(0); getchar(); } \
         int main(void) { early(); serve(); }' | gcc -pg -xc - -o app && mkfifo in out",
    );
    scratch.sh(
        "cargo-gprof exec --out run --latency '^(early|serve)$' -- ./app <in >out 2>log & \
         exec 3>in 4<out && read line <&4 && cargo-gprof snapshot run --out all \
         && cargo-gprof snapshot run --for 50ms --out part; status=$?; exec 3>&-; wait; exit $status",
    );
    let [all, part, whole] = ["all", "part", "run"].map(|run| scratch.report(run));
    let serve = |report| ["calls", "running"].map(|field| figure(report, "serve", field));
    assert_eq!([&all, &part, &whole].map(serve), [[0.0, 1.0], [0.0, 1.0], [1.0, 0.0]]);
    assert_eq!(figure(&all, "early", "calls"), 1.0);
    assert!(part.functions("early").iter().all(|it| it["latency"].is_null()));
    assert_eq!(latency(&whole, "early")["slowest"].as_array().unwrap().len(), 1);
}

#[test]
fn a_delay_leaves_the_early_calls_out() {
    let scratch = built(
        "echo 'int usleep(int); void early(void) { usleep(1); } void late(void) { usleep(1); } \
         int main(void) { early(); usleep(2000000); late(); }' | gcc -pg -xc - -o app",
    );
    scratch.sh("cargo-gprof exec --out run --delay 1s --latency '^(early|late)$' -- ./app");
    let report = scratch.report("run");
    assert_eq!(figure(&report, "late", "calls"), 1.0);
    assert!(report.functions("early").iter().all(|it| it["latency"].is_null()));
    let moment = latency(&report, "late")["slowest"][0]["moment"].as_f64().unwrap();
    assert!(moment > 0.0);
}
