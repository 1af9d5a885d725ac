//! Our flags reach all the code of the program, and nothing else.

use super::{TWELVE_CALLS, mixed, rust_only, write_script};
use crate::call_graph::machine_code::MachineCode;
use crate::fast_path::on_both_paths;
use crate::support::{Scratch, repository};

#[test]
fn lua_gives_its_known_counts_under_both_runtimes_and_the_same_arcs_on_both_paths() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/apps/lua");
    // Lua otherwise seeds its hashes and its sort from the time, and no two runs make the same calls.
    let flags = "-Dluai_makeseed(L)=0 -Dl_randomizePivot()=0";
    scratch.sh(&format!("mkdir .cargo; echo 'env.CFLAGS = \"{flags}\"' > .cargo/config.toml"));
    for runtime in ["builtin", "glibc"] {
        let run = scratch.sh(&format!("cargo gprof run --locked --runtime {runtime}"));
        assert_eq!(run.stdout, "3421674.904815\n");
        let report = scratch.report("");
        let names = ["str_format", "math_sin", "str_upper", "app_lua::mix", "sort"];
        assert_eq!(names.map(|name| report.calls(name)), [500_000, 500_000, 1_500_000, 500_000, 1]);
        for code in ["inlined", "optimized-away", "not-instrumented", "stale-profile"] {
            assert!(!report.warnings().contains(&code), "{code} under {runtime}");
        }
    }
    let code = MachineCode::of(&scratch, &scratch.report(""));
    code.check(&scratch, "", 500);
    on_both_paths(&scratch, "setarch -R cargo gprof run --locked {} -- 50000", 90);
    code.check(&scratch, "fast", 500);
}

#[test]
fn every_way_of_compiling_c_is_counted_and_build_scripts_are_not_even_in_an_awkward_folder() {
    let scratch = Scratch::new();
    let graph = repository("tests/fixtures/cargo/graph");
    scratch.sh(&format!("cp -R '{}' 'mon café'", graph.display()));
    let run = "cd 'mon café' && XDG_CACHE_HOME=$OLDPWD/cache CC='ccache gcc' cargo gprof run";
    let output = scratch.sh(&format!("export CCACHE_DIR=$PWD/ccache; {run} --runtime glibc"));
    assert_eq!(output.stdout, "10360\n");

    let report = scratch.report("--manifest-path 'mon café/Cargo.toml'");
    assert_eq!(report.calls("graph::in_rust"), 280);
    for name in ["by_cc", "by_cmake", "by_make", "by_name"] {
        assert_eq!(report.calls(name), 70, "{name}");
        assert!(report.functions(name)[0]["line"].is_u64(), "{name} has no debug information");
    }
    let host_side = "find mon*/target/gprof/build/*/release \\
        \\( -name build-script-build -o -name '*.so' \\) -exec nm -A {} +";
    let symbols = scratch.sh(host_side).prints("on_the_host").prints("serde_derive").stdout;
    assert!(!symbols.contains(" mcount") && !symbols.contains(" __fentry__"));
    assert!(!scratch.sh("find ccache -name '*R'").stdout.is_empty(), "ccache was bypassed");
    scratch.sh(&format!("diff -r --exclude target '{}' 'mon café'", graph.display()));
}

#[test]
fn the_build_options_reach_rust_and_c_although_no_build_script_watches_them() {
    let scratch = mixed();
    let calls = |flags: &str| {
        scratch.sh(&format!("cargo gprof run {flags}"));
        let report = scratch.report("");
        ["mixed::step", "mixed::nudge", "c_step", "twist"].map(|name| report.calls(name))
    };
    assert_eq!(calls(""), [1000, 0, 1000, 0]);
    assert_eq!(calls("--no-inline"), [1000, 1000, 1000, 2000]);
    assert_eq!(calls("--opt-level 0"), [1000, 1000, 1000, 2000]);
    assert_eq!(calls("--no-rust-counts"), [0, 0, 1000, 0]);
}

#[test]
fn each_advice_cures_the_inlined_warning() {
    let scratch = with_c("#define main c_main\n#include \"inlined.c\"\n", "fn main() { c_main() }");
    scratch.sh(&format!("cp '{}'/inlined.c '{0}'/spin.h c", repository("tests/cases").display()));
    let warned = scratch.sh("cargo gprof run --bin my-app -F cc").says("warning[inlined]").stderr;
    let mut advice = warned.split_once("warning[inlined]").unwrap().1.split('`').skip(1).step_by(2);
    for flag in ["--count-inlined", "--no-inline"] {
        let command = advice.next().unwrap();
        assert_eq!(command, format!("cargo gprof run --bin my-app --features cc {flag}"));
        scratch.sh(command);
        let report = scratch.report("");
        assert_eq!([report.calls("heavy"), report.calls("light")], [10, 10]);
        report.assert_split("heavy", "light", 75.0);
        assert!(report.finding("inlined").is_none());
    }
}

/// A crate whose `c/work.c` and `src/main.rs` are these.
fn with_c(c: &str, main: &str) -> Scratch {
    let scratch = mixed();
    scratch.write("c/work.c", c);
    let c_main = "extern crate mixed; unsafe extern \"C\" { safe fn c_main(); }";
    scratch.write("src/main.rs", format!("{c_main}\n{main}"));
    scratch
}

#[test]
fn optimized_functions_with_one_body_keep_their_own_counts() {
    let scratch = with_c(
        "volatile int sum;
         #define TWIN(name) __attribute__((noinline)) static void name(int n) { while (n--) sum += n; }
         TWIN(one) TWIN(twin)
         void c_main(void) { one(sum & 3); twin(sum & 3); twin(sum & 3); }",
        "#[inline(never)] fn one(x: u32) -> u32 { std::hint::black_box(x) }
         #[inline(never)] fn twin(x: u32) -> u32 { std::hint::black_box(x) }
         fn main() { for x in 0..5 { one(x); twin(x); twin(x); c_main() } }",
    );
    scratch.sh("cargo gprof run");
    let report = scratch.report("");
    let calls = ["one", "twin", "my_app::one", "my_app::twin"].map(|name| report.calls(name));
    assert_eq!(calls, [5, 10, 5, 10]);
}

#[test]
fn a_file_that_refuses_our_flags_is_built_without_them_and_named() {
    let refusing =
        |condition: &str| format!("#if {condition}\n#error no\n#endif\nvoid c_main(void) {{}}");
    let scratch = with_c(&refusing("__OPTIMIZE__"), "fn main() { c_main() }");
    scratch.sh("CFLAGS=-O0 cargo gprof run --opt-level 2").says("without `-O2`").says("work.c");
    assert_eq!(scratch.report("").calls("c_main"), 1);

    write_script(&scratch, "picky", "case \"$*\" in *work.c*-pg*) exit 1;; esac; exec gcc \"$@\"");
    scratch.sh("CC=$PWD/picky cargo gprof run --dev").says("without `-pg").says("work.c");
    assert_eq!(scratch.report("").calls("my_app::main"), 1);

    scratch.write("c/work.c", refusing("1"));
    scratch.try_sh("CC=$PWD/picky cargo gprof run --dev").exits_with(101).says("#error no");
}

#[test]
fn no_inline_keeps_tail_calls_and_twin_functions_apart() {
    let scratch = rust_only(
        "fn leaf(x: u32) -> u32 { std::hint::black_box(x) }
         fn one(x: u32) -> u32 { leaf(x + 1) }
         fn twin(x: u32) -> u32 { leaf(x + 1) }
         fn main() { for x in 0..5 { one(x); twin(x); twin(x); } }",
    );
    scratch.sh("cargo gprof run --no-inline");
    let report = scratch.report("");
    assert_eq!(report.arc_calls("app::one", "app::leaf"), 5);
    assert_eq!(report.arc_calls("app::twin", "app::leaf"), 10);
}

#[test]
fn a_static_or_stripping_link_still_gives_counts() {
    let scratch = rust_only(TWELVE_CALLS);
    for flags in ["-Ctarget-feature=+crt-static", "-C link-arg=-s"] {
        scratch.sh(&format!("RUSTFLAGS='{flags}' cargo gprof run"));
        assert_eq!(scratch.report("").calls("app::work"), 12, "{flags}");
    }
}

#[test]
fn rustc_is_asked_for_its_version_again_when_rustup_would_choose_another() {
    let scratch = rust_only(TWELVE_CALLS);
    let real = format!("{}/bin", scratch.sh("rustc --print sysroot").stdout.trim());
    let rustup = "unset RUSTUP_TOOLCHAIN; export RUSTUP_HOME=$PWD/rustup XDG_CACHE_HOME=$PWD/cache";
    for name in ["one", "two"] {
        let log = format!("[ \"$1 $(cat /proc/$PPID/comm)\" = '-vV cargo-gprof' ] && echo {name}");
        let script = format!("{log} >>asked; exec {real}/rustc \"$@\"");
        write_script(&scratch, &format!("{name}/bin/rustc"), &script);
        scratch.sh(&format!("{rustup}; mkdir {name}/lib; rustup toolchain link {name} {name}"));
    }
    for (change, asked) in [
        ("rustup default one", "one\n"),
        ("true", ""),
        ("rustup default two", "two\n"),
        ("touch two/bin/rustc", "two\n"),
        ("rustup override set one", "one\n"),
        ("rustup override unset", ""),
        ("echo one >rust-toolchain", "one\n"),
    ] {
        scratch.sh(&format!("{rustup}; : >asked; {change}; CARGO={real}/cargo cargo-gprof build"));
        assert_eq!(scratch.read("asked"), asked, "after {change}");
    }
}

#[test]
fn a_toolchain_that_refuses_rust_counts_still_gives_a_profile() {
    let scratch = rust_only(TWELVE_CALLS);
    write_script(&scratch, "strict", "echo \"$@\" >> \"$0.txt\"; exec rustc \"$@\"");
    scratch.sh("export RUSTC=$PWD/strict; cargo gprof run && rm strict.txt && cargo gprof run");
    assert_eq!(scratch.read("strict.txt"), "-vV\n", "a warm run asks nothing else");

    // What it took before is forgotten once it changes.
    write_script(&scratch, "strict", "unset RUSTC_BOOTSTRAP; exec rustc \"$@\"");
    scratch.sh("RUSTC=$PWD/strict cargo gprof run").says("refuses -Zinstrument-mcount");
    assert_eq!(scratch.report("").calls("app::work"), 0);
}

#[test]
fn a_build_script_does_not_find_nightly_features() {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write("probe.rs", "#![feature(never_type)]");
    scratch.write(
        "build.rs",
        r#"fn main() {
            let var = |name| std::env::var(name).unwrap();
            let mut rustc = std::process::Command::new(var("RUSTC_WRAPPER"));
            rustc.args([&var("RUSTC"), "--target", &var("TARGET"), "--out-dir", &var("OUT_DIR")]);
            let output = rustc.args(["--crate-type=lib", "probe.rs"]).output().unwrap();
            assert!(String::from_utf8_lossy(&output.stderr).contains("E0554"));
        }"#,
    );
    scratch.sh("cargo gprof run");
    assert_eq!(scratch.report("").calls("app::work"), 12);
}

#[test]
fn build_prints_an_ordinary_pg_program_that_writes_its_profile_on_sigterm() {
    let scratch = rust_only(&TWELVE_CALLS.replace(
        "for_each(work);",
        "for_each(work); unsafe extern \"C\" { safe fn raise(signal: i32); } raise(15);",
    ));
    // GNU ld, unlike rust-lld, minds the order of its inputs.
    let build = "RUSTFLAGS=-Clink-arg=-fuse-ld=bfd cargo gprof build";
    let program = scratch.sh(build).stdout;
    scratch.try_sh(&program).exits_with(143);
    assert_eq!(scratch.report(program.trim()).calls("app::work"), 12);
}

#[test]
fn a_crate_that_uses_gprof_build_gets_one_runtime() {
    let scratch = Scratch::new();
    let manifest = repository("cargo-example/Cargo.toml");
    let flags = format!("--manifest-path '{}' --target-dir target --locked", manifest.display());
    let symbols = scratch.sh(&format!("nm \"$(PROFILE=1 cargo gprof build {flags})\"")).stdout;
    assert_eq!(symbols.lines().filter(|line| line.ends_with(" gprof_start")).count(), 1);
}
