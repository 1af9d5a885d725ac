//! A compiler's arguments and its companions work as they do without us.

use super::{project, sh};
use crate::support::Scratch;

/// Two functions with one body, which `--icf` would fold.
const TWINS: &str = "
    #define TWIN(name) __attribute__((noinline)) void name(void) { __asm__ volatile(\"\"); }
    TWIN(one) TWIN(other)
    int main(void) { one(); other(); other(); }";

#[track_caller]
fn assert_counts_twins(scratch: &Scratch, compile: &str) {
    let built = sh(scratch, &format!("cargo gprof build -- {compile}")).stderr;
    assert!(!built.contains("warning") && !built.contains("without"), "{built}");
    scratch.sh("cargo gprof exec -- ./app && rm app");
    let report = scratch.report("");
    assert_eq!(["one", "other"].map(|name| report.calls(name)), [1, 2], "{compile}");
}

#[test]
fn inputs_may_follow_two_dashes() {
    let scratch = Scratch::new();
    scratch.write("twins.c", TWINS);
    scratch.write("twins.text", TWINS);
    assert_counts_twins(&scratch, "clang -o app -- twins.c");
    assert_counts_twins(&scratch, "sh -c 'clang -xc -c -- twins.text && clang -o app -- twins.o'");
}

#[test]
fn a_linkers_response_file_neither_strips_nor_folds_and_is_left_as_it_is() {
    let scratch = Scratch::new();
    let outer = "-s @inner\n-rpath '/a b,c'\n";
    for (name, text) in [("twins.c", TWINS), ("outer", outer), ("inner", "--icf all")] {
        scratch.write(name, text);
    }
    scratch.write("driver", "-Wl,--as-needed,@outer");
    for flags in ["-Wl,@outer", "--for-linker=@outer", "@driver"] {
        let link = format!("gcc -O1 -ffunction-sections -fuse-ld=gold {flags} twins.c -o app");
        assert_counts_twins(&scratch, &format!("sh -c '{link} && readelf -d app >dynamic'"));
        assert!(scratch.read("dynamic").contains("[/a b,c]"), "{flags}");
    }
    assert_eq!(scratch.read("outer"), outer);
}

/// CMake looks for these beside the compiler, and beside the file that it is a link to. From 3.28
/// it starts `clang-scan-deps` for C++20, which finds the headers by the compiler's path.
#[test]
fn clangs_companions_are_found_beside_the_shim() {
    let scratch = project();
    scratch.write("compiler", "#!/bin/sh\nexec /usr/bin/clang++ \"$@\"\n");
    scratch.write("tool", "#!/bin/sh\necho \"$@\"\n");
    scratch.sh("mkdir -p llvm links && install compiler llvm/clang-99 \
         && install tool llvm/clang-scan-deps-99 && install tool llvm/llvm-objcopy \
         && ln -s ../llvm/clang-99 links/clang++");
    scratch.write(
        "scan",
        "shim=$(command -v \"${CXX:-clang++}\"); beside=$(dirname \"$(realpath \"$shim\")\")\n\
         $beside/llvm-objcopy copied && $beside/clang-scan-deps-99 -format=p1689 -- $shim -c 'a b'",
    );
    let real = scratch.path("links/clang++");
    for setting in ["CXX=$PWD/links/clang++", "PATH=$PWD/links:$PATH"] {
        let output = sh(&scratch, &format!("{setting} cargo gprof build -- sh scan"));
        assert_eq!(output.stdout, format!("copied\n-format=p1689 -- {} -c a b\n", real.display()));
    }
}

#[test]
fn sccache_gets_one_key_for_each_set_of_flags() {
    let scratch = Scratch::new();
    let [first, again, other] = ["", "", "--no-inline"].map(|flag| {
        sh(&scratch, &format!("cargo gprof build {flag} -- printenv SCCACHE_C_CUSTOM_CACHE_BUSTER"))
    });
    assert_eq!(first.stdout, again.stdout);
    assert_ne!(first.stdout, other.stdout);
}
