//! Each build system gives exact counts, and its probes and generator their usual answers.

use super::{assert_builds, is_profiled, project, sh};

#[test]
fn make_gives_an_ordinary_profiled_program_whatever_its_flags() {
    let scratch = project();
    assert_builds(&scratch, "cargo gprof build -- make -j2", "./app");
    assert_eq!(scratch.report("").calls("tiny"), 0);

    scratch.try_sh("./app stop").exits_with(143);
    assert_eq!(scratch.report("app gmon.out").calls("in_archive"), 140);
}

#[test]
fn the_build_options_and_lto_work_with_both_compilers() {
    let scratch = project();
    for line in [
        "--no-inline -- make -B 'CFLAGS=-O2 -fPIC -flto' AR=gcc-ar",
        "--opt-level 0 -- make -B 'CFLAGS=-O2 -fPIC -Werror -flto' CC=clang",
    ] {
        assert_builds(&scratch, &format!("cargo gprof build {line}"), "./app");
        assert_eq!(scratch.report("").calls("tiny"), 70, "{line}");
    }
}

#[test]
fn ccache_never_mixes_the_objects_of_builds_with_other_flags() {
    let scratch = project();
    for (before, after) in [("", "CC='ccache gcc'"), ("CC='ccache gcc'", "-e")] {
        for (flag, tiny) in [("", 0), ("--no-inline", 70)] {
            let line = format!("{before} cargo gprof build {flag} -- make -B {after}");
            assert_builds(&scratch, &line, "./app");
            assert_eq!(scratch.report("").calls("tiny"), tiny, "{line}");
        }
    }
    assert!(!scratch.sh("find ccache -name '*R'").stdout.is_empty(), "ccache was bypassed");
    sh(&scratch, "make -B CC='ccache gcc'");
    assert!(!is_profiled(&scratch, "main.o"));
}

#[test]
fn meson_is_profiled_and_later_builds_without_us() {
    let scratch = project();
    let line = "cargo gprof build -- sh -c 'meson setup out && ninja -C out'";
    assert_builds(&scratch, line, "out/app");
    sh(&scratch, "ninja -C out clean && ninja -C out && out/app");
    assert!(!is_profiled(&scratch, "out/app"));
}

#[test]
fn cmake_is_profiled_with_either_generator_and_later_builds_without_us() {
    for (generator, setting) in
        [("Ninja", "INTERPROCEDURAL_OPTIMIZATION=ON"), ("Unix Makefiles", "BUILD_TYPE=Release")]
    {
        let scratch = project();
        let configure =
            format!("cargo gprof build -- cmake -B out -G '{generator}' -DCMAKE_{setting}");
        let configured = sh(&scratch, &configure).stderr;
        assert!(!configured.contains("clean") && !configured.contains("reached"), "{configured}");
        assert_builds(&scratch, "cargo gprof build -- cmake --build out", "out/app");
        scratch.sh("cargo gprof clean && cmake --build out --clean-first && out/app");
        assert!(!is_profiled(&scratch, "out/app") && !is_profiled(&scratch, "out/liblibrary.so"));
    }
}

#[test]
fn autotools_is_profiled_through_libtools_script() {
    let scratch = project();
    scratch.sh("rm Makefile && autoreconf --install");
    assert_builds(&scratch, "cargo gprof build -- sh -c './configure && make'", "./app");
}

#[test]
fn scons_is_profiled_and_keeps_its_own_tools_and_a_clean_cache() {
    let scratch = project();
    let tool = "def generate(env): pass\ndef exists(env): return True\n";
    scratch.write("site_scons/site_tools/own.py", tool);
    assert_builds(&scratch, "cargo gprof build -- scons", "./app");
    scratch.sh("scons --clean && scons");
    assert!(!is_profiled(&scratch, "app"));
}

#[test]
fn a_cross_compiler_is_reached_through_its_prefix_and_guests_are_left_alone() {
    let scratch = project();
    scratch.write(
        "guests.mk",
        "all:\n\t$(CROSS_COMPILE)gcc -c archive.c -o board.o && $(CROSS_COMPILE)ar rc board.a board.o\n\
         \tclang -target bpf -c archive.c -o bpf.o\n\tgcc -ffreestanding -c archive.c -o bare.o\n",
    );
    let line = "CROSS_COMPILE=/usr/bin/aarch64-linux-gnu- cargo gprof build -- make -f guests.mk";
    let output = sh(&scratch, line).says("freestanding");
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    let profiled = ["board.a", "bpf.o", "bare.o"].map(|file| is_profiled(&scratch, file));
    assert_eq!(profiled, [true, false, false]);
}
