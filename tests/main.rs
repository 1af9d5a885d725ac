//! End-to-end tests: the built command, with real compilers and build systems.

mod analysis;
mod attach;
mod awaits;
mod bad_input;
mod c_imports;
mod call_graph;
mod cargo;
mod cases;
mod doctor;
mod external_builds;
mod fast_path;
mod findings;
mod foreign;
mod heap;
mod help;
mod imports;
mod install;
#[cfg(target_arch = "x86_64")]
mod latency;
mod live;
mod owners;
mod recorder;
mod reports;
mod run_folders;
mod support;
mod sweep;
mod toggle;
