//! Any bytes as a JSON report.
#![no_main]

use gprof_analysis::formats::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(saved) = json::read(gprof_fuzz::file_of(bytes).path()) {
        saved.profiles.iter().for_each(|profile| gprof_fuzz::render(profile, &saved.findings));
    }
});
