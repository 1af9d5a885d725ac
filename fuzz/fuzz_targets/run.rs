//! Any bytes as a run folder's `run.json`.
#![no_main]

use gprof_analysis::run::Run;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(run) = Run::parse(bytes) {
        gprof_fuzz::view(&run);
    }
});
