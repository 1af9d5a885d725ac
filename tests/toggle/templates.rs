//! The SCons and CMake templates, under the real build systems.

use super::*;
use crate::support::repository;

const GCC: &str = "CC=gcc CXX=g++";
const CLANG: &str = "CC=clang CXX=clang++";
const SCONS: &str = "scons -Q";
const MAKEFILES: &str = "cmake -B build && cmake --build build";
const NINJA: &str = "cmake -B build -G Ninja && cmake --build build";

/// Static and shared C libraries under a C++ program, with strict and hostile flags.
fn mixed_project() -> Scratch {
    let scratch = project("tests/fixtures/toggle/mixed");
    scratch.sh("cargo-gprof init scons && cargo-gprof init cmake");
    scratch
}

#[track_caller]
fn assert_every_setting_works(compilers: &str, build: &str) {
    let scratch = mixed_project();
    let build = |settings: &str| scratch.try_sh(&format!("export {compilers} {settings}; {build}"));
    let profile_on_sigterm = || {
        scratch.try_sh("exec build/app stop").exits_with(DIED_BY_SIGTERM);
        take_profile(&scratch, "build/app")
    };
    let everything = "build/app build/libanswer.so";

    build("").success();
    scratch.sh("build/app");
    assert_is_ordinary(&scratch, everything);

    assert_eq!(inlining_warnings(&build("PROFILE=1").success()), 1);
    assert_is_optimized(&profile_on_sigterm());
    let library = scratch.sh("nm build/libanswer.so").stdout;
    assert!(!library.contains("_mcleanup"));

    assert!(!has_tail_call(&scratch, "build/app"));
    assert_eq!(library.contains("__fentry__"), cfg!(target_arch = "x86_64"));
    build("PROFILE=1 PROFILE_KEEP_TAIL_CALLS=1").success();
    assert!(has_tail_call(&scratch, "build/app"));

    for cure in ["PROFILE=On PROFILE_NO_INLINE=TRUE", "PROFILE=yes PROFILE_OPT_LEVEL=0"] {
        assert_eq!(inlining_warnings(&build(cure).success()), 0, "{cure}");
        assert_eq!(profile_on_sigterm().calls("step"), 1000, "{cure}");
    }

    build("PROFILE=1 PROFILE_OPT_LEVEL=0 PROFILE_CLEAN_EXIT=0").success();
    scratch.try_sh("exec build/app stop").exits_with(DIED_BY_SIGTERM);
    assert!(!scratch.path("gmon.out").exists());

    assert_ne!(build("PROFILE=1 PROFILE_OPT_LEVEL=9").says("set it to one of").status, 0);

    build("PROFILE=release PROFILE_OPT_LEVEL=9").success();
    scratch.sh("build/app");
    assert_is_ordinary(&scratch, everything);
}

#[test]
fn scons_honours_every_setting_with_gcc() {
    assert_every_setting_works(GCC, SCONS);
}

#[test]
fn scons_honours_every_setting_with_clang() {
    assert_every_setting_works(CLANG, SCONS);
}

#[test]
fn cmake_honours_every_setting_with_gcc_and_makefiles() {
    assert_every_setting_works(GCC, MAKEFILES);
}

#[test]
fn cmake_honours_every_setting_with_clang_and_ninja() {
    assert_every_setting_works(CLANG, NINJA);
}

#[test]
fn a_project_without_a_c_compiler_gets_the_runtime() {
    for compiler in ["g++", "clang++"] {
        for build in ["scons -Q ONLY_CXX=1", NINJA] {
            let scratch = mixed_project();
            scratch.sh(&format!("export ONLY_CXX=1 PROFILE=1 CC=false CXX={compiler}; {build}"));
            scratch.try_sh("exec build/app stop").exits_with(DIED_BY_SIGTERM);
            assert_eq!(take_profile(&scratch, "build/app").calls("step*"), 1000, "{build}");
        }
    }
}

#[track_caller]
fn assert_profile_target_prints(example: &str, commands: [&str; 2], function: &str, calls: u64) {
    let [ordinary, profiled] = commands;
    let scratch = project(example);
    scratch.sh("rm -rf build .sconsign.dblite");
    assert_ne!(scratch.try_sh(ordinary).says("this build is not profiled").status, 0);

    let ours = scratch.sh(profiled).says(function);
    ours.says(&gprof_analysis::render::text::grouped(calls));

    let without_rust = scratch.sh(&format!("PATH=/usr/bin:/bin; {profiled}"));
    without_rust.prints("Flat profile").prints(function).prints(&calls.to_string());

    scratch.try_sh("timeout --preserve-status 1 build/app --forever").exits_with(DIED_BY_SIGTERM);
    assert!(take_profile(&scratch, "build/app").calls(function) > 0);
}

#[test]
fn the_scons_example_has_a_profile_target_and_an_endless_mode() {
    let commands = ["scons profile", "scons PROFILE=1 profile"];
    assert_profile_target_prints("scons-example", commands, "count_neighbours", 256_000);
}

#[test]
fn the_cmake_example_has_a_profile_target_and_an_endless_mode() {
    let commands = [
        "cmake -B build && cmake --build build --target profile",
        "cmake -B build -DPROFILE=1 && cmake --build build --target profile",
    ];
    assert_profile_target_prints("cmake-example", commands, "relax_row", 508_000);
}

#[test]
fn all_three_routes_have_the_same_flags_and_runtime() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let scons = read("scons-example/site_scons/site_tools/gprof.py");
    let cmake = read("cmake-example/cmake/Gprof.cmake");
    for (name, flags) in [
        ("COMPILE_FLAGS", gprof_build::COMPILE_FLAGS),
        ("NO_INLINE_FLAGS", gprof_build::NO_INLINE_FLAGS),
        ("GCC_COMPILE_FLAGS", gprof_build::GCC_COMPILE_FLAGS),
        ("X86_64_COMPILE_FLAGS", gprof_build::X86_64_COMPILE_FLAGS),
        ("GCC_LINK_FLAGS", gprof_build::GCC_LINK_FLAGS),
        ("RUNTIME_FLAGS", gprof_build::RUNTIME_FLAGS),
    ] {
        let flags = flags.join(" ");
        assert!(scons.contains(&format!("\n{name} = \"{flags}\"\n")), "{name} in SCons");
        assert!(cmake.contains(&format!("set({name} \"{flags}\")")), "{name} in CMake");
    }
    for copy in [
        "scons-example/site_scons/site_tools/gprof_runtime.c",
        "cmake-example/cmake/gprof_runtime.c",
    ] {
        assert!(read(copy) == gprof_build::RUNTIME_SOURCE, "{copy} differs from build-helpers/c");
    }
}
