//! Any bytes as the `gmon.out` of a real program.
#![no_main]

use gprof_fuzz::{analyse, file_of, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| analyse(&sample("p"), file_of(bytes).path()));
