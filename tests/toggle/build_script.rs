//! gprof-build, under the real Cargo, as `init cargo` copies it.

use super::*;

const APP: &str = "target/debug/app";

/// `app` uses two crates with C; its build script and its proc-macro call that C too.
fn workspace() -> Scratch {
    let scratch = project("tests/fixtures/toggle/workspace");
    scratch.sh("cargo-gprof init cargo -p work && cd solver && cargo-gprof init cargo");
    scratch
}

#[test]
fn the_toggle_goes_off_on_and_off_again_in_a_whole_graph() {
    let scratch = workspace();
    scratch.sh("cargo run -q -p app && cp target/debug/app ordinary");
    assert_is_ordinary(&scratch, APP);

    let build = scratch.sh("PROFILE=1 cargo build --workspace --all-targets");
    assert_eq!(inlining_warnings(&build), 0);
    assert_eq!(scratch.sh("find . -name 'gmon.out*'").stdout, "", "compile-time code is inert");

    scratch.sh("PROFILE=1 cargo run -q -p app");
    let report = take_profile(&scratch, APP);
    assert_eq!([report.calls("step"), report.calls("solver::refine*")], [1000, 40]);

    scratch.try_sh("exec target/debug/app 15").exits_with(DIED_BY_SIGTERM);
    assert_eq!(take_profile(&scratch, APP).calls("step"), 1000);

    scratch.sh("target/debug/examples/demo");
    assert_eq!(take_profile(&scratch, "target/debug/examples/demo").calls("step"), 11);

    let test = "$(find target/debug/deps -name 'check-*' -executable)";
    scratch.sh(test);
    assert_eq!(take_profile(&scratch, test).calls("step"), 13);

    scratch.copy("tests/fixtures/toggle");
    scratch.sh("cc stoppable.c -o host -pthread -ldl && cp target/debug/libsolver.so plugin.so");
    scratch.try_sh("exec ./host plugin 0").exits_with(DIED_BY_SIGTERM);
    assert!(!scratch.path("gmon.out").exists(), "a shared library is inert");

    scratch.sh("PROFILE=release cargo run -q -p app && cmp ordinary target/debug/app");
    assert_is_ordinary(&scratch, APP);
}

#[test]
fn the_settings_outrank_cflags() {
    let scratch = workspace();
    let run = |settings: &str, arguments: &str| {
        let flags = "CFLAGS='-O2 -fomit-frame-pointer'";
        let line = format!("exec env {flags} PROFILE=Yes {settings} cargo run -p app {arguments}");
        scratch.try_sh(&line)
    };
    assert_eq!(inlining_warnings(&run("", "").success()), 1);
    assert_is_optimized(&take_profile(&scratch, APP));
    assert!(!has_tail_call(&scratch, APP));
    run("PROFILE_KEEP_TAIL_CALLS=1", "").success();
    assert!(has_tail_call(&scratch, APP));

    for cure in ["PROFILE_NO_INLINE=1 CC='ccache clang' CCACHE_DISABLE=1", "PROFILE_OPT_LEVEL=0"] {
        assert_eq!(inlining_warnings(&run(cure, "").success()), 0, "{cure}");
        assert_eq!(take_profile(&scratch, APP).calls("step"), 1000, "{cure}");
    }

    run("PROFILE_CLEAN_EXIT=0", "15").exits_with(DIED_BY_SIGTERM);
    assert!(!scratch.path("gmon.out").exists());
    run("PROFILE_OPT_LEVEL=9", "").exits_with(101).says("set it to one of 0, 1, 2, 3, s, z, g");
}

#[test]
fn cargo_gprof_counts_an_instrumented_crate_once() {
    let scratch = workspace();
    for runtime in ["builtin", "glibc"] {
        let run = format!("PROFILE=1 cargo gprof run -p app --dev --runtime {runtime} -- 15");
        scratch.try_sh(&run).exits_with(DIED_BY_SIGTERM);
        assert_eq!(scratch.report("").calls("step"), 1000, "{runtime}");
    }
    assert_eq!(scratch.sh("find . -name target -prune -o -name 'gmon*' -print").stdout, "");
}

#[test]
fn tokios_graceful_shutdown_wins_over_the_clean_exit() {
    let scratch = workspace();
    // Outside the workspace, this package gets a second copy of gprof-build in its graph.
    scratch.sh("cd graceful && cargo-gprof init cargo && test -d gprof-build");
    scratch
        .sh("PROFILE=1 cargo run -q --manifest-path graceful/Cargo.toml")
        .prints("shut down gracefully");
    assert_eq!(take_profile(&scratch, "graceful/target/debug/graceful").calls("step"), 120);
}

#[test]
fn a_target_without_pg_warns_and_builds_normally() {
    let scratch = workspace();
    scratch.sh("PROFILE=1 cargo build -q -p work");
    // Only the host's standard library is sure to be there, so the script is run as Cargo would.
    let run_script = |target: &str, os: &str, env: &str| {
        scratch.sh(&format!(
            "mkdir out-{os} && cd work && OUT_DIR=../out-{os} TARGET={target} HOST={target} \
             CARGO_CFG_TARGET_OS={os} CARGO_CFG_TARGET_ENV={env} OPT_LEVEL=3 DEBUG=false \
             CRATE_CC_NO_DEFAULTS=1 CC=cc ../target/debug/build/work-*/build-script-build"
        ))
    };
    for (target, os, env) in
        [("i686-unknown-linux-musl", "linux", "musl"), ("x86_64-unknown-freebsd", "freebsd", "")]
    {
        let said = run_script(target, os, env).prints(&format!("{target} has no -pg")).stdout;
        assert_eq!(said.matches("cargo:warning").count(), 1, "{said}");
        assert_is_ordinary(&scratch, &format!("out-{os}/*.a"));
    }
}
