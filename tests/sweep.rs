//! `sweep`, on bare sources, on a build command and on a Cargo target.

use serde_json::Value;

use crate::support::{Report, Scratch, repository};

struct Sweep(Value);

impl Sweep {
    fn of(scratch: &Scratch, command: &str) -> Self {
        Self(serde_json::from_str(&scratch.sh(command).stdout).unwrap())
    }

    fn each(&self, field: &str) -> Vec<&Value> {
        self.0["levels"].as_array().unwrap().iter().map(|level| &level[field]).collect()
    }

    fn calls(&self, field: &str, function: &str) -> Vec<Option<u64>> {
        let calls =
            |report: &Value| report.is_object().then(|| Report(report.clone()).calls(function));
        self.each(field).into_iter().map(calls).collect()
    }
}

/// The cells of the first row that starts with `label`.
fn row<'a>(table: &'a str, label: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.starts_with(&format!("{label}  "))).expect(table);
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).skip(1).collect()
}

const COUNTS_ITS_INPUT: &str = r#"#include <stdio.h>
    __attribute__((noinline)) int take(void) { return getchar(); }
    int main(void) { int n = 0; while (n < 300000 && take() != EOF) n++; printf("%d\n", n); }"#;

#[test]
fn inlined_levels_are_named_and_retried_and_the_highest_whole_one_is_recommended() {
    let scratch = Scratch::with_cases();
    let sweep =
        Sweep::of(&scratch, "CFLAGS='-DUSED -O3' cargo-gprof sweep dead_code.c --format json");
    let all = Some(20_000_000);
    assert_eq!(sweep.0["recommended"], "1");
    assert_eq!(sweep.each("verdict"), ["informative", "informative", "inlined", "inlined"]);
    // gcc may inline `grow`, which is smaller than its call, from -O1 on.
    assert_eq!(sweep.calls("profile", "grow")[0], all);
    assert_eq!(sweep.calls("profile", "mix"), [10_000_000, 10_000_000, 0, 0].map(Some));
    assert_eq!(sweep.calls("no_inline", "grow"), [None, None, all, all]);

    let runs: Vec<_> = sweep.each("run").iter().map(|run| run.as_str().unwrap()).collect();
    assert_eq!(scratch.report(runs[0]).calls("mix"), 10_000_000);
    scratch.sh(&format!("cargo-gprof diff {} {}", runs[1], runs[2])).prints("grow");
}

#[test]
fn the_table_says_where_each_function_went_even_if_no_sample_hit_it() {
    let scratch = Scratch::with_cases();
    for compiler in ["gcc", "clang"] {
        let command =
            format!("CC={compiler} CFLAGS=-DUSED cargo-gprof sweep dead_code.c --levels 0,2");
        let table =
            scratch.sh(&command).prints("Recommended: -O0").prints("-O2 is informative").stdout;
        assert_eq!(row(&table, "verdict"), ["recommended", "inlined"]);
        assert!(row(&table, "grow")[0].starts_with("20,000,000"));
        assert_eq!(row(&table, "functions counted"), ["4", "1"]);
        let flat = scratch.sh("cargo-gprof report").prints("printf").stdout;
        assert!(!flat.contains("gprof_runtime.c") && !flat.contains("getpid"), "{flat}");
        for function in ["grow", "mix", "halve"] {
            assert!(
                row(&table, function).iter().any(|it| it.starts_with("inlined into main")),
                "{table}"
            );
        }
    }
}

#[test]
fn deleted_work_is_called_so_and_no_inlining_flag_is_advised() {
    let table = Scratch::with_cases().sh("cargo-gprof sweep dead_code.c").stdout;
    assert_eq!(row(&table, "verdict")[2..], ["optimized-away", "optimized-away"]);
    assert_eq!(row(&table, "grow").last(), Some(&"gone"));
    assert!(!table.contains("no-inline"), "{table}");
}

#[test]
fn c_and_cxx_files_get_their_own_flags_and_the_libraries() {
    let scratch = Scratch::new();
    scratch
        .write("my lib.c", "#include <math.h>\ndouble root(double x) { return cbrt(x) + IN_C; }");
    scratch.write("lib.h", "extern \"C\" double root(double);");
    let main = "#include <iostream>\n#include \"lib.h\"\n\
        int main(int n, char **v) { std::cout << IN_CXX << root(n * n * n) << v[1]; }";
    scratch.write("main.cpp", main);
    let flags =
        r#"CFLAGS=-DIN_C=5 CXXFLAGS="-DIN_CXX='\"a b\"'" LDFLAGS=-Wl,-Map=link.map LDLIBS=-lm"#;
    scratch.sh(&format!("{flags} cargo-gprof sweep * --levels s,z --out runs -- '!'"));
    assert_eq!(scratch.read("runs/Oz/stdout"), "a b7!");
    assert_eq!(scratch.report("runs/Os").calls("root"), 1);
    assert_eq!(scratch.sh("LC_ALL=C ls").stdout, "lib.h\nlink.map\nmain.cpp\nmy lib.c\nruns\n");
}

#[test]
fn every_level_and_repeat_gets_all_of_stdin_whatever_it_is() {
    let scratch = Scratch::new();
    scratch.write("count.c", COUNTS_ITS_INPUT);
    let sweep = "cargo-gprof sweep count.c --levels 0,2 --repeat 2 --format json";
    for (command, calls) in [
        (format!("head -c 200000 /dev/zero | {sweep}"), 400_002),
        (format!("printf abc > file; {sweep} < file"), 8),
        (format!("yes | {sweep}"), 600_000),
    ] {
        assert_eq!(Sweep::of(&scratch, &command).calls("profile", "take"), [Some(calls); 2]);
    }
}

#[test]
fn a_stdin_that_never_closes_does_not_hold_the_sweep_up() {
    let scratch = Scratch::new();
    scratch.write("idle.c", "int main(void) { return 0; }");
    scratch.sh("mkfifo open; cargo-gprof sweep idle.c --levels 0,1 <> open").prints("Recommended");
}

#[test]
fn levels_that_fail_or_behave_differently_are_pointed_out_and_lose_no_others() {
    let scratch = Scratch::new();
    let program = r#"#include <stdio.h>
        #include <stdlib.h>
        __attribute__((noinline)) int say(void) { return puts(LEVEL == 1 ? "odd" : "even"); }
        #if LEVEL == 2
        #error not at this level
        #endif
        int main(void) { say(); fflush(stdout); if (LEVEL == 3) abort(); }"#;
    scratch.write("p.c", program);
    let sweep = "cargo-gprof sweep --build 'cc -pg -g -O{level} -DLEVEL={level} p.c -o p{level}' --program p{level}";
    let output = scratch.sh(sweep).says("not at this level");
    assert_eq!(
        row(&output.stdout, "verdict"),
        ["informative", "recommended", "build-failed", "crashed"]
    );
    output
        .prints("stdout at -O1 is not what -O0")
        .prints("-O3 was killed")
        .prints("undefined behaviour");

    let sweep = Sweep::of(&scratch, &format!("{sweep} --format json"));
    assert_eq!(sweep.calls("profile", "say"), [Some(1), Some(1), None, Some(1)]);
    assert_eq!(sweep.each("output_differs")[..2], [false, true]);
}

#[test]
fn a_build_that_ignores_the_level_is_noticed() {
    let scratch = Scratch::new();
    scratch.write("count.c", COUNTS_ITS_INPUT);
    let sweep =
        "cargo-gprof sweep --build \"make count CFLAGS='-pg -g -O{level}'\" --program count";
    scratch.sh(sweep).prints("the very same program");
}

#[test]
fn an_interrupt_ends_the_sweep_and_keeps_the_finished_levels() {
    let scratch = Scratch::new();
    let program = "#include <signal.h>\n#include <unistd.h>\n\
        static void leave(int s) { _exit(0); }\n\
        int main(void) {\n#ifdef __OPTIMIZE__\n\
        signal(SIGTERM, leave); kill(getppid(), SIGTERM); pause();\n#endif\n}";
    scratch.write("p.c", program);
    let output = scratch.try_sh("cargo-gprof sweep p.c").exits_with(130).says("interrupted");
    assert_eq!(row(&output.stdout, "verdict"), ["recommended", "run-failed"]);
}

#[test]
fn advice_about_a_program_built_from_sources_can_be_pasted_afterwards() {
    let scratch = Scratch::new();
    scratch.write("count.c", COUNTS_ITS_INPUT);
    let table = scratch.sh("cargo-gprof sweep count.c --levels 0").stdout;
    let advice = table.split('`').find(|text| text.starts_with("cargo gprof exec")).expect(&table);
    let program = advice.rsplit(' ').next().unwrap();
    assert_eq!(scratch.sh(&format!("echo abc | cargo gprof exec -- {program}")).stdout, "4\n");
}

#[test]
fn what_cannot_be_swept_is_refused_with_the_next_step() {
    let scratch = Scratch::with_cases();
    scratch.write("broken.c", "int main(void) { return missing(); }");
    for (arguments, status, said) in [
        ("", 1, "--build COMMAND --program PATH"),
        ("nothing.c", 1, "there is no file nothing.c"),
        ("expected.toml", 2, "not a C or C++ file"),
        ("control.c --bin app", 2, "cannot be used with"),
        ("control.c --levels 0,4", 2, "0, 1, 2, 3, s, z"),
        ("control.c --format svg", 2, "flat, json, markdown, html"),
        ("--build true", 2, "--program"),
        ("--build true --program app", 1, "the build made no app"),
        ("broken.c", 1, "LDLIBS"),
    ] {
        scratch.try_sh(&format!("cargo-gprof sweep {arguments}")).exits_with(status).says(said);
    }
}

#[test]
fn pages_keep_the_users_text_as_text() {
    let scratch = Scratch::new();
    scratch.write("count.c", COUNTS_ITS_INPUT);
    for file in ["sweep.html", "sweep.md"] {
        scratch.sh(&format!(
            "echo 12 | cargo-gprof sweep count.c --levels 1 -o {file} -- '<img src=x>'"
        ));
        let page = scratch.read(file);
        assert!(page.contains("take") && page.contains("Recommended"), "{page}");
        assert!(
            !page
                .lines()
                .any(|line| line.replace("\\<", "").contains("<img") && !line.contains('`'))
        );
    }
}

#[test]
fn the_cargo_example_is_swept_and_a_second_sweep_rebuilds_nothing() {
    let scratch = Scratch::new();
    let manifest = repository("cargo-example/Cargo.toml");
    let command = format!(
        "cargo gprof sweep --bin app --levels 0,2 --format json --locked --target-dir target \
         --manifest-path '{}' -- 6",
        manifest.display()
    );
    let sweep = Sweep::of(&scratch, &command);
    assert_eq!(sweep.calls("profile", "app::main"), [Some(1); 2]);
    assert_eq!(sweep.calls("profile", "find_edges"), [Some(6); 2]);
    assert_eq!(sweep.each("output_differs"), [false; 2]);
    assert!(!scratch.sh(&command).stderr.contains("Compiling"));
}

#[test]
fn the_scons_and_cmake_examples_are_swept() {
    let cmake = "cmake -B build -DPROFILE=1 -DPROFILE_OPT_LEVEL={level} && cmake --build build";
    for (example, build, step) in [
        ("scons-example", "scons PROFILE=1 PROFILE_OPT_LEVEL={level}", "step_board"),
        ("cmake-example", cmake, "relax_plate"),
    ] {
        let scratch = Scratch::new();
        scratch.copy(example);
        let command = format!(
            "cargo-gprof sweep --build '{build}' --program build/app --levels 0,2 --format json -- 100"
        );
        let sweep = Sweep::of(&scratch, &command);
        assert_eq!(sweep.0["recommended"], "2");
        assert_eq!(sweep.calls("profile", step), [Some(100); 2]);
    }
}
