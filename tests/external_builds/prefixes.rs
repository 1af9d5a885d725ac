//! The nops that gcc's objects get before each function.

use super::sh;
use crate::support::Scratch;

#[test]
fn gccs_functions_get_a_prefix_stub_and_link_and_behave_as_without() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/prefixes");
    let compile = "gcc -O2 -ffunction-sections -fcf-protection=none -c";
    let twin = "-DOTHER -Dother=another hot.cpp -o twin.o";
    let line = format!("for it in hot.cpp aligned.c listed.c \"{twin}\"; do {compile} $it; done");
    sh(&scratch, &format!("cargo gprof build -- sh -c '{line}'"));
    for linker in ["bfd", "gold", "lld", "mold"] {
        let link =
            format!("gcc -fuse-ld={linker} -Wl,--gc-sections twin.o hot.o aligned.o listed.o");
        sh(&scratch, &format!("cargo gprof build -- {link}"));
        let output = scratch.sh("cargo gprof exec -v -- ./a.out").says("and 1 hot call site");
        // mold may put a nop before the hook, which leaves it an ordinary stub.
        output.prints("aligned 1, listed 1").prints(if linker == "mold" {
            "stub"
        } else {
            "stub 1"
        });
        assert_eq!(scratch.report("").arc_calls("main", "step*"), 100_000, "{linker}");
    }
}
