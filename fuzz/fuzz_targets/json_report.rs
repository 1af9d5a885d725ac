//! Any bytes as a JSON report.
#![no_main]

use gprof_analysis::report::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok((profile, findings)) = json::read(gprof_fuzz::file_of(bytes).path()) {
        gprof_fuzz::render(&profile, &findings);
    }
});
