//! The advice after a run fits the way in which the program was built.

use super::sh;
use crate::support::{Scratch, repository};

fn help(scratch: &Scratch, code: &str) -> String {
    let report = scratch.report("");
    let finding = report.finding(code).unwrap_or_else(|| panic!("no {code}: {report:?}"));
    finding["help"].as_str().unwrap().to_owned()
}

#[test]
fn a_make_user_is_led_from_no_counts_to_all_and_never_told_of_the_toggle() {
    let scratch = Scratch::with_cases();
    scratch.write("Makefile", "CFLAGS = -O2\ninlined:\n");
    scratch.sh("make && cargo gprof exec -- ./inlined");
    for (code, advice) in [
        ("not-instrumented", "cargo gprof build -- make"),
        ("inlined", "cargo gprof build --no-inline -- make"),
    ] {
        let help = help(&scratch, code);
        assert!(help.contains(advice) && !help.contains("PROFILE"), "{help}");
        sh(&scratch, &format!("rm inlined && {advice} && cargo gprof exec -- ./inlined"));
    }
    let report = scratch.report("");
    assert_eq!([report.calls("heavy"), report.calls("light")], [10, 10]);
}

#[test]
fn a_program_of_the_toggle_is_told_of_the_toggle() {
    let scratch = Scratch::with_cases();
    let runtime = repository("build-helpers/c/gprof_runtime.c");
    scratch.sh(&format!("gcc -O2 -g -pg inlined.c '{}' -o app", runtime.display()));
    scratch.sh("cargo gprof exec -- ./app");
    assert!(help(&scratch, "inlined").contains("PROFILE=1 PROFILE_NO_INLINE=1"));
}

#[test]
fn python_as_the_host_of_a_profiled_library_gets_no_warning() {
    let scratch = super::project();
    sh(&scratch, "cargo gprof build -- make liblibrary.so").says("cargo gprof exec -- PROGRAM");
    scratch.write(
        "host.py",
        "import ctypes, time\nlibrary = ctypes.CDLL('./liblibrary.so')\n\
         for _ in range(500): library.in_library()\n\
         while time.process_time() < 0.3: sum(x * x for x in range(10000))\n",
    );
    // As in a virtual environment, the interpreter need not lie in a system folder.
    for python in ["/usr/bin/python3", "./python"] {
        scratch.sh(&format!("cp /usr/bin/python3 python && cargo gprof exec -- {python} host.py"));
        let report = scratch.report("");
        assert_eq!(report.calls("in_library"), 500);
        for code in ["not-instrumented", "no-symbols", "inlined"] {
            assert!(!report.warnings().contains(&code), "{:?}", report.finding(code));
        }
    }
}
