//! Calls into prebuilt libraries, on the programs in `tests/fixtures/library_calls`.

use super::*;

const CROSS_GCC: &str = "aarch64-linux-gnu-gcc";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

fn with_canvas(compiler: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/library_calls");
    scratch.sh(&format!("{compiler} -O2 -shared -fPIC -s canvas.c -o libcanvas.so"));
    scratch
}

fn painter(compiler: &str) -> Scratch {
    let cross_gcc = format!("{CROSS_GCC} -Wl,-z,now");
    let scratch = with_canvas(if compiler.contains("aarch64") { &cross_gcc } else { "gcc" });
    scratch.sh(&format!("{compiler} -O2 -g -pthread paint.c ./libcanvas.so -o paint"));
    scratch
}

fn is_partial(report: &Report, name: &str) -> bool {
    report.functions(name)[0]["calls_partial"] == true
}

#[track_caller]
fn assert_painted(report: &Report) {
    let arcs = [
        ("background", "fill", 80_000),
        ("ball", "fill", 1500),
        ("ball", "stroke", 1500),
        ("emit", "write", 500),
        ("copy", "memcpy", 700),
        ("shift", "memmove", 90),
        ("wipe", "clear", 40),
        ("in_threads", "pthread_create", 3),
        ("with_jumps", "_setjmp", 30),
        ("jump_back", "longjmp", 30),
        ("in_children", "vfork", 1),
        ("in_children", "_exit", 2),
    ];
    for (caller, callee, calls) in arcs {
        assert_eq!(report.arc_calls(caller, callee), calls, "{caller} -> {callee}");
    }
    assert_eq!(report.calls("fill"), 81_500);
    assert_eq!(report.functions("fill")[0]["module"], "libcanvas.so");
    assert_eq!(report.functions("write")[0]["library"], true);
    assert_eq!(report.0["library_calls_counted"], true);
    // The library itself calls `stroke`, and gives out the address of `clear`.
    let partial = ["fill", "outline", "stroke", "clear", "write"].map(|it| is_partial(report, it));
    assert_eq!(partial, [false, false, true, true, true]);
}

fn counts_every_call(compiler: &str) {
    let runner = if compiler.contains("aarch64") { QEMU } else { "" };
    assert_painted(&profile(&painter(compiler), &format!("{runner} ./paint")));
}

#[test]
fn samples_in_aarch64s_lazy_binding_have_their_true_callers() {
    let scratch = with_canvas(CROSS_GCC);
    scratch.sh(&format!("{CROSS_GCC} -O2 -pg lazy.c ./libcanvas.so -o lazy"));
    profile(&scratch, &format!("{QEMU} -E LD_BIND_NOT=1 ./lazy"));
    let stacks = scratch.sh("cargo-gprof report run --format folded").stdout;
    assert!(stacks.contains(";main;outline;ld-linux"), "{stacks}");
    // Its rules say nothing of its own first and last instruction.
    let mut beneath = stacks.lines().filter(|stack| stack.matches(";ld-linux").count() > 1);
    assert!(beneath.all(|stack| !stack.contains("outline;outline")), "{stacks}");
}

scenarios! { counts_every_call:
    calls_through_a_lazy_plt_are_counted = "gcc -pg",
    calls_through_the_got_are_counted = "gcc -pg -mfentry -fno-plt -Wl,-z,now",
    a_program_without_pg_or_pie_is_counted = "gcc -fno-pie -no-pie",
    clangs_calls_through_registers_are_counted = "clang -fno-plt -fuse-ld=lld",
    aarch64s_plt_is_counted = "aarch64-linux-gnu-gcc -pg -mbranch-protection=standard",
    aarch64s_got_is_counted = "aarch64-linux-gnu-gcc -fno-plt",
}

#[test]
fn both_counting_paths_count_them_and_the_gate_passes() {
    let scratch = painter("gcc -pg -mfentry");
    let fast = scratch.sh("cargo-gprof exec -v --out fast -- ./paint");
    // `fill` is the only hot function.
    let (_, taken) = fast.stderr.split_once("which took ").expect(&fast.stderr);
    let taken: u64 = taken.split(' ').next().unwrap().replace(',', "").parse().unwrap();
    assert!(taken > 10_000, "{}", fast.stderr);
    scratch.sh("cargo-gprof exec --no-fast-path --out slow -- ./paint");
    assert_painted(&scratch.report("fast"));
    assert_painted(&scratch.report("slow"));
    scratch.sh("cargo-gprof diff fast slow --fail-on calls=0%");
}

#[test]
fn the_name_that_was_called_has_the_time_of_the_code_that_ran() {
    let report = profile(&painter("gcc -pg"), "./paint slowly");
    report.assert_split("blur", "shade", 50.0);
    let (own, total) =
        (report.percent("shade", "self_seconds"), report.percent("blur", "total_seconds"));
    assert!(own + total > 90.0, "{:#?}", report.list("functions"));
    assert_eq!(report.finding("not-instrumented"), None);
}

#[test]
fn a_shell_around_the_program_is_left_out() {
    for compiler in ["gcc -pg", "gcc"] {
        let report = profile(&painter(compiler), "sh -c 'echo one; ./paint; echo two'");
        assert_eq!(report.calls("write"), 500, "{compiler}");
    }
}

#[test]
fn the_linked_runtimes_own_library_calls_are_overhead() {
    let scratch = with_canvas("gcc");
    let runtime = crate::support::repository("build-helpers/c/gprof_runtime.c");
    scratch.sh("gcc -O2 -DLIBRARY -shared -fPIC slow_pid.c -o libpid.so");
    scratch.sh(&format!("gcc -O2 -g -pg slow_pid.c '{}' ./libpid.so -o ask", runtime.display()));
    let report = profile(&scratch, "./ask");
    assert_eq!((report.calls("getpid"), is_partial(&report, "getpid")), (2, false));
    assert!(report.seconds("getpid", "total_seconds") <= report.seconds("main", "total_seconds"));
    assert!(!report.0["functions"].to_string().contains("gprof_runtime.c"), "{report:#?}");
}

#[test]
fn a_library_with_hooks_is_counted_once_and_so_are_its_own_library_calls() {
    let scratch = with_canvas("gcc -pg");
    scratch.sh("gcc -O2 -pg -pthread paint.c ./libcanvas.so -o paint");
    let report = profile(&scratch, "./paint");
    assert_eq!((report.calls("fill"), report.calls("stroke")), (81_500, 3000));
    assert!(report.functions("fill")[0].get("library").is_none());
}

#[test]
fn plugins_that_come_and_go_are_counted_from_their_constructors_on() {
    let scratch = with_canvas("gcc");
    for name in ["fill", "stroke"] {
        scratch.sh(&format!(
            "gcc -O1 -g -pg -shared -fPIC -DPAINT={name} plugin.c ./libcanvas.so -o {name}.so"
        ));
    }
    scratch.sh("gcc -DHOST plugin.c -o host");
    let report = profile(&scratch, "./host ./fill.so ./stroke.so");
    assert_eq!(["fill", "stroke"].map(|name| report.arc_calls("run", name)), [6000; 2]);
    assert_eq!(report.arc_calls("prepare", "outline"), 40);
    assert_eq!(report.arc_calls("main", "dlopen"), 40);
}

#[test]
fn exceptions_pass_through_counted_calls() {
    let scratch = with_canvas("gcc");
    scratch.sh("g++ -O1 -g -pg throws.cpp -o throws");
    let report = profile(&scratch, "./throws");
    assert_eq!(report.arc_calls("main", "qsort"), 100);
    assert_eq!(report.arc_calls("main", "std::__throw_out_of_range*"), 200);
}

#[test]
fn rusts_calls_are_counted_in_its_standard_library_and_through_registers() {
    let scratch = with_canvas("gcc");
    scratch.sh("rustc --edition 2024 -O unbuffered.rs -Clink-arg=./libcanvas.so");
    let report = profile(&scratch, "./unbuffered");
    assert_eq!(report.calls("write"), 2500);
    assert_eq!(report.arc_calls("*::interpret", "getppid"), 300);
    assert_eq!(report.arc_calls("*::interpret", "getpid"), 100);
}
