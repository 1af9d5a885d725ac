//! Stubs count what the hook would, and leave the program to do what it would.

use std::collections::BTreeMap;

use crate::call_graph::machine_code::MachineCode;
use crate::support::{Output, Report, Scratch};

const FLAGS: &str = "-O2 -g -pg -pthread -Wall -Wextra -Werror";
/// Leaves room for a stub before each function, as our builds of Rust do.
const PREFIXING: &str =
    "gcc -mfentry -fpatchable-function-entry=12,12 -fno-optimize-sibling-calls -DPREFIXED";
const HOT: u64 = 20_000;

fn built_by(compiler: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    scratch.sh(&format!("{compiler} {FLAGS} stubs.c -o stubs"));
    scratch
}

#[track_caller]
fn record(scratch: &Scratch, command: &str) -> Output {
    scratch.sh(&format!("cargo-gprof exec -v --out run -- {command}"))
}

/// The calls along each arc of the program in a run's `gmon.out`, by call site and callee.
fn arcs_by_address(scratch: &Scratch, run: &str) -> BTreeMap<[u8; 16], u64> {
    let file = std::fs::read(scratch.path(run).join("gmon.out")).unwrap();
    let number = |bytes: &[u8]| u64::from(u32::from_le_bytes(*bytes.first_chunk().unwrap()));
    let (mut rest, mut arcs) = (&file[20..], BTreeMap::new());
    while let [tag, record @ ..] = rest {
        if *tag == 0 {
            rest = &record[40 + 2 * number(&record[16..]) as usize..];
        } else {
            *arcs.entry(*record.first_chunk().unwrap()).or_default() += number(&record[16..]);
            rest = &record[20..];
        }
    }
    arcs
}

fn taken_by_stubs(output: &Output) -> u64 {
    let number = |rest: &str| rest.split(' ').next().unwrap().replace(',', "").parse::<u64>();
    output.stderr.split("which took ").skip(1).map(|rest| number(rest).unwrap()).sum()
}

/// Records `command` by each path, and sees that they agree on every arc and that stubs took at
/// least `percent` of the calls. `{}` in it stands for our flags. Gives the fast path's report.
#[track_caller]
pub fn on_both_paths(scratch: &Scratch, command: &str, percent: u64) -> Report {
    let run = |flags: &str| scratch.sh(&command.replace("{}", &format!("-v {flags}")));
    let slow = run("--out slow --no-fast-path").says("by the hook alone, as `--no-fast-path`");
    let fast = run("--out fast");
    assert_eq!(slow.stdout, fast.stdout);

    let arcs = arcs_by_address(scratch, "fast");
    let hooks = arcs_by_address(scratch, "slow");
    let unequal = arcs.keys().chain(hooks.keys()).find(|&arc| arcs.get(arc) != hooks.get(arc));
    let unequal = unequal.map(|arc| (arc, arcs.get(arc), hooks.get(arc)));
    assert_eq!(unequal, None, "{command}");
    let (taken, made): (u64, u64) = (taken_by_stubs(&fast), arcs.values().sum());
    assert!(made > 0 && taken * 100 >= made * percent, "stubs took {taken} of {made} calls");
    scratch.report("fast")
}

#[test]
fn every_kind_of_call_is_exact_in_threads_forks_and_pauses_with_every_compiler() {
    for compiler in [
        "gcc",
        "gcc -mfentry",
        "gcc -mfentry -no-pie -fno-pie -fcf-protection -Wl,-z,ibtplt",
        "gcc -mfentry -fno-plt -Wl,-z,noseparate-code",
        PREFIXING,
        &format!("{PREFIXING} -no-pie -fno-pie"),
        "clang",
        "clang -mfentry",
    ] {
        let report =
            on_both_paths(&built_by(compiler), "cargo-gprof exec {} ./stubs everywhere", 80);
        for callee in ["direct", "pointed_to", "jumps"] {
            assert_eq!(report.arc_calls("each_kind", callee), 322 * HOT, "{compiler}: {callee}");
        }
        assert_eq!(report.arc_calls("jumps", "jumped_to"), 322 * HOT, "{compiler}");
        assert_eq!(report.arc_calls("crowd", "pointed_to"), 30 * HOT, "{compiler}");
    }
}

#[test]
fn stubs_check_nothing_until_an_event_makes_them_and_the_counts_stay_exact() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    let check = |scenario: &str, stubs: &str| {
        let output = record(&scratch, &format!("./unchecked {scenario}"));
        assert_eq!(output.stdout, stubs, "{scenario}");
        let report = scratch.report("run");
        assert_eq!(["direct", "pointed_to"].map(|it| report.calls(it)), [600_000; 2], "{scenario}");
    };
    let build = format!("gcc -mfentry {FLAGS} unchecked.c -o unchecked");
    scratch.sh(&build);
    for scenario in
        ["forked", "cloned", "looked_up", "threaded", "timed", "paused", "limited", "loading"]
    {
        check(scenario, "unchecked checked ");
    }
    for way in ["INLINE_FORK", "FORK_WITHOUT_HANDLERS", "ASYNCHRONOUS_IO"] {
        scratch.sh(&format!("{build} -D{way}"));
        check("special", "checked checked ");
    }
}

#[test]
fn stubs_count_library_calls_by_jumps_and_through_registers_and_give_way_to_a_mock() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    scratch.sh(&format!("gcc -mfentry -fno-builtin -fno-plt {FLAGS} library_stubs.c -o app"));
    let fast = record(&scratch, "./app every_way");
    assert!(taken_by_stubs(&fast) > 45 * HOT, "{}", fast.stderr);
    scratch.sh("cargo-gprof exec --no-fast-path --out slow -- ./app every_way");
    for report in ["run", "slow"].map(|run| scratch.report(run)) {
        let calls = ["forward", "labs", "llabs"].map(|name| report.calls(name));
        assert_eq!(calls, [21 * HOT, 21 * HOT * 3 / 4, 18 * HOT]);
        assert_eq!(report.arc_calls("by_register", "llabs"), 3 * HOT);
    }
    record(&scratch, "./app mocked");
    assert_eq!(scratch.report("run").arc_calls("magnitudes", "abs"), HOT);
}

/// With clang, the hook too is called through the procedure linkage table.
#[test]
fn the_linkage_tables_of_mold_and_of_mark_plt_do_not_cost_the_fast_path() {
    let scratch = Scratch::new();
    scratch.write(
        "app.c",
        "#include <string.h>
         __attribute__((noinline)) size_t measure(const char *text) { return strlen(text) + 1; }
         const char *volatile text = \"\";
         volatile size_t length;
         int main(void) { for (int i = 0; i < 100000; i++) length = measure(text); }",
    );
    let compile = "clang -O1 -pg -mfentry -fno-builtin app.c";
    scratch.sh(&format!("{compile} -fuse-ld=mold -o lazy && {compile} -o marked"));
    scratch.sh(&format!("{compile} -fuse-ld=mold -fno-pie -no-pie -Wl,-z,now -o eager"));
    mark_plt(&scratch.path("marked"));
    for program in ["lazy", "eager", "marked"] {
        let output = record(&scratch, &format!("./{program}")).says("and 2 hot call sites");
        assert!(taken_by_stubs(&output) > 180_000, "{}", output.stderr);
        let report = scratch.report("run");
        assert_eq!(["measure", "strlen"].map(|name| report.calls(name)), [100_000; 2], "{program}");
    }
}

/// Does what `-z mark-plt` does from binutils 2.42 on: each addend gets the place of its entry.
fn mark_plt(program: &std::path::Path) {
    use object::{Object, ObjectSection};
    let mut bytes = std::fs::read(program).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let table = elf.section_by_name(".plt").unwrap().address();
    let (start, length) = elf.section_by_name(".rela.plt").unwrap().file_range().unwrap();
    let relocations = bytes[start as usize..][..length as usize].chunks_mut(24);
    for (relocation, entry) in relocations.zip(1..) {
        relocation[16..].copy_from_slice(&u64::to_le_bytes(table + 16 * entry));
    }
    std::fs::write(program, bytes).unwrap();
}

#[test]
fn stubs_count_both_halves_of_a_function_that_many_call_and_that_only_jumps_on() {
    let report =
        on_both_paths(&built_by("gcc -mfentry"), "cargo-gprof exec {} ./stubs forwarded", 90);
    assert_eq!(["jumps", "jumped_to"].map(|name| report.calls(name)), [100 * HOT; 2]);
}

#[test]
fn code_is_changed_again_and_again_beneath_a_running_thread() {
    let scratch = built_by("gcc -mfentry");
    let output = record(&scratch, "./stubs phases");
    let (rounds, report) = (output.stdout.parse::<u64>().unwrap(), scratch.report("run"));
    let calls = ["direct", "pointed_to", "jumped_to"].map(|name| report.calls(name));
    assert_eq!(calls, [rounds + 50 * HOT, rounds + 50 * HOT, rounds]);
    assert!(taken_by_stubs(&output) > 50 * HOT, "{}", output.stderr);
}

#[test]
fn a_program_whose_file_is_gone_still_gets_stubs() {
    let scratch = built_by("gcc -mfentry");
    scratch.sh("cp stubs other");
    assert!(taken_by_stubs(&record(&scratch, "./other deleted")) > 35 * HOT);
    assert_eq!(scratch.report("run").calls("direct"), 10 * HOT);
}

#[test]
fn a_program_that_forbids_itself_new_code_is_not_killed_for_ours() {
    let scratch = built_by("gcc -mfentry");
    assert_eq!(taken_by_stubs(&record(&scratch, "./stubs sandboxed")), 0);
    assert_eq!(scratch.report("run").calls("direct"), HOT);
}

#[test]
fn the_time_in_stubs_is_billed_as_counting() {
    let scratch = built_by("gcc -mfentry");
    assert!(taken_by_stubs(&record(&scratch, "./stubs storm")) > 7990 * HOT);
    let report = scratch.report("run");
    let [counting, own] =
        ["recorder_seconds", "cpu_seconds"].map(|it| report.0[it].as_f64().unwrap());
    // The functions are empty, so most of the instructions that run are the stubs'.
    assert!(counting > own / 5.0, "{counting} s beside {own} s");
    assert!(report.functions("*generated*").is_empty());
}

#[test]
fn a_signal_handler_that_interrupts_a_sites_stub_loses_no_call() {
    let scratch = built_by("gcc");
    scratch.sh(&format!("gcc -mfentry {FLAGS} counts.c -o counts"));
    let made: u64 = record(&scratch, "./counts handlers").says("by stubs").stdout.parse().unwrap();
    assert_eq!(scratch.report("run").calls("tick"), made);
}

#[test]
fn plugins_that_follow_each_other_at_one_address_keep_their_own_counts() {
    let scratch = built_by("gcc -mfentry");
    for name in ["first", "second"] {
        scratch.sh(&format!(
            "gcc -mfentry {FLAGS} -shared -fPIC -DNAME={name} hot_plugin.c -o {name}.so"
        ));
    }
    record(&scratch, "./stubs plugins").says("first.so by stubs").says("second.so by stubs");
    let report = scratch.report("run");
    for (name, calls) in [("first", 4 * HOT), ("second", 6 * HOT)] {
        assert_eq!([report.calls(name), report.arc_calls(name, "pointed_to")], [calls; 2]);
    }
}

#[test]
fn exceptions_pass_through_calls_that_stubs_counted() {
    let scratch = built_by("gcc");
    scratch.sh(&format!("g++ -mfentry {FLAGS} exceptions.cpp -o exceptions"));
    let report = on_both_paths(&scratch, "cargo-gprof exec {} ./exceptions", 90);
    assert_eq!(report.calls("fail*"), 100_000);
}

#[test]
fn the_programs_unwinder_and_ours_get_through_a_stub_that_a_signal_interrupted() {
    for compiler in ["gcc -mfentry", "gcc", PREFIXING] {
        let scratch = built_by(&format!("{compiler} -fno-optimize-sibling-calls"));
        record(&scratch, "./stubs interrupted");
        let stacks = scratch.sh("cargo-gprof report run --format folded").stdout;
        let in_handler: Vec<_> = stacks.lines().filter(|line| line.contains("on_alarm")).collect();
        assert!(!in_handler.is_empty() && !stacks.contains("generated code"), "{stacks}");
        assert!(in_handler.iter().all(|line| line.contains("main;interrupted")), "{stacks}");
        // What lies just before `jumped_to` and its stub.
        assert!(!stacks.contains("jumps;pointed_to") && !stacks.contains("stubs+0x"), "{stacks}");
    }
}

#[test]
fn rusts_hot_calls_run_through_a_stub_just_before_their_callee() {
    let scratch = rust_project("", r#"bin = [{ name = "app", path = "prefixed.rs" }]"#);
    let report = on_both_paths(&scratch, "cargo gprof run {}", 80);
    for (caller, calls) in [("app::first", 300_000), ("app::second", 200_000)] {
        assert_eq!(report.arc_calls(caller, "app::step"), calls);
    }
    scratch.sh("cargo gprof run -- look").prints("nops, then a stub");
}

#[test]
fn a_mock_that_is_written_over_a_function_is_called() {
    for compiler in ["gcc -mfentry", PREFIXING] {
        let scratch = built_by(compiler);
        record(&scratch, "./stubs mocked").says("by stubs");
        assert_eq!(["direct", "mock"].map(|name| scratch.report("run").calls(name)), [HOT; 2]);
    }
}

#[test]
fn data_among_the_code_is_left_as_it_is() {
    let report =
        on_both_paths(&built_by("gcc -mfentry"), "cargo-gprof exec {} ./stubs data_in_code", 50);
    assert_eq!(report.calls("data_in_code"), 1);
}

#[test]
fn a_call_through_a_pointer_that_ends_like_a_direct_one_is_left_as_it_is() {
    let report =
        on_both_paths(&built_by("gcc -mfentry"), "cargo-gprof exec {} ./stubs look_alike", 50);
    let calls = ["direct", "pointed_to"].map(|callee| report.arc_calls("look_alike", callee));
    assert_eq!(calls, [HOT; 2]);
}

#[test]
fn a_call_from_prebuilt_code_pages_after_the_last_counted_function_gets_a_stub() {
    let scratch = Scratch::new();
    scratch.write("own.c", "void tick(void) {} void library(void); int main(void) { library(); }");
    scratch.write("gap.s", ".skip 8192");
    scratch.write(
        "library.c",
        "void tick(void); void library(void) { for (int i = 0; i < 20000; i++) tick(); }",
    );
    scratch.sh("gcc -c library.c && gcc -pg -mfentry -z noexecstack own.c gap.s library.o -o app");
    record(&scratch, "./app").says("and 1 hot call site,");
    assert_eq!(scratch.report("run").calls("tick"), 20_000);
}

#[test]
fn where_stubs_are_not_certainly_safe_the_hook_counts_and_we_say_why() {
    let scratch = built_by("gcc -mfentry");
    scratch.write("change.c", CHANGES_THE_PROGRAM);
    for (build, command, reason) in [
        ("cp stubs other", "./stubs confined", "this system refuses executable mappings (W^X)"),
        (
            "gcc -pg -mfentry -fsanitize=address stubs.c -o other",
            "./other briefly",
            "it is built with a sanitizer",
        ),
        (
            "gcc -O2 -pg -mfentry -c stubs.c && gcc -c change.c && gcc -pg change.o stubs.o -o other",
            "./other briefly",
            "its code in memory is not what its file holds",
        ),
    ] {
        scratch.sh(build);
        record(&scratch, command).says(&format!("other by the hook alone, as {reason}"));
        assert_eq!(scratch.report("run").calls("direct"), HOT, "{reason}");
    }
}

/// Before the first counted call, it puts a breakpoint in a function that is never called.
const CHANGES_THE_PROGRAM: &str = "
#include <sys/mman.h>
void mock(void);
__attribute__((constructor)) static void change(void) {
    mprotect((void *)((long)mock & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    *(volatile unsigned char *)mock = 0xcc;
}";

#[test]
fn sqlite_and_syn_have_the_same_arcs_on_both_paths_and_in_their_code() {
    // Lua's turn is where it is built at its own level. These levels compile in a few seconds.
    for (app, level, amount, function, calls) in [
        ("sqlite", 0, 20_000, "sqlite3_bind_int64", 40_000),
        ("syn", 1, 400, "app_syn::parse", 400),
    ] {
        let scratch = Scratch::new();
        scratch.copy(&format!("tests/fixtures/apps/{app}"));
        let run = format!("cargo gprof run --locked --opt-level {level} {{}} -- {amount}");
        let report = on_both_paths(&scratch, &run, 90);
        assert_eq!(report.calls(function), calls);
        MachineCode::of(&scratch, &report).check(&scratch, "fast", 500);
    }
}

fn rust_project(source: &str, targets: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    let package = r#"package = { name = "app", version = "0.1.0", edition = "2021" }"#;
    scratch.write("Cargo.toml", format!("{package}\nworkspace = {{}}\n{targets}"));
    scratch.write("lib.rs", source);
    scratch
}

#[test]
fn rust_is_exact_through_vtables_and_panics_and_is_an_ordinary_profiled_program() {
    let scratch = rust_project("", r#"bin = [{ name = "app", path = "panics.rs" }]"#);
    let recorded = on_both_paths(&scratch, "cargo gprof run {}", 80);
    let program = scratch.sh("cargo gprof build").stdout;
    scratch.sh(program.trim());
    for report in [recorded, scratch.report(&format!("{} gmon.out", program.trim()))] {
        let calls = ["*Sure*take", "*Shaky*take", "app::stumble"].map(|name| report.calls(name));
        assert_eq!(calls, [40_000, 40_000, 4_000]);
    }
}

#[test]
fn a_program_with_no_counted_function_still_gets_stubs_for_its_library_calls() {
    let main = "extern \"C\" { fn sched_getcpu() -> i32; }
        #[inline(never)] fn ask() { std::hint::black_box(unsafe { sched_getcpu() }); }
        fn main() { (0..200_000).for_each(|_| ask()); }";
    let scratch = rust_project(main, r#"bin = [{ name = "app", path = "lib.rs" }]"#);
    let output = scratch.sh("cargo gprof run --no-rust-counts -v --out run");
    assert!(taken_by_stubs(&output) > 150_000, "{}", output.stderr);
    assert_eq!(scratch.report("run").calls("sched_getcpu"), 200_000);
}

#[test]
fn rust_libraries_for_c_are_counted_whoever_links_them() {
    for (kind, file) in [("cdylib", "libapp.so"), ("staticlib", "libapp.a")] {
        let library = format!(r#"lib = {{ crate-type = ["{kind}", "rlib"], path = "lib.rs" }}"#);
        let scratch = rust_project(r#"#[no_mangle] pub extern "C" fn in_rust() {}"#, &library);
        scratch.write(
            "c.c",
            "void in_rust(void); int main() { for (int i = 0; i < 5000; i++) in_rust(); }",
        );
        scratch.sh("cargo gprof build --lib");
        scratch.sh(&format!("gcc -pg c.c $PWD/target/gprof/build/*/x86*/release/{file} -o c"));
        record(&scratch, "./c");
        assert_eq!(scratch.report("run").calls("in_rust"), 5000, "{kind}");
    }
}

#[test]
fn the_programs_file_is_not_changed() {
    let scratch = built_by("gcc -mfentry");
    scratch.sh("cp stubs before");
    record(&scratch, "./stubs briefly").says("stubs by stubs for");
    scratch.sh("cmp stubs before");
}
