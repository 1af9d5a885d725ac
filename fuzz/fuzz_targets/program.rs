//! Any bytes as the executable of a real `gmon.out`.
#![no_main]

use gprof_fuzz::{analyse, file_of, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| analyse(file_of(bytes).path(), &sample("gmon.out")));
