//! Builds the C and C++ of a build script for gprof when `PROFILE=1`.

/// What every profiled C and C++ compile gets. They must follow the project's own flags, since
/// gcc refuses `-pg` after `-fomit-frame-pointer`.
pub const COMPILE_FLAGS: &[&str] = &["-pg", "-g", "-fno-omit-frame-pointer"];

/// What keeps every function a real call, with gcc and with clang.
pub const NO_INLINE_FLAGS: &[&str] = &["-fno-inline", "-fno-optimize-sibling-calls"];

/// What gcc needs besides [`NO_INLINE_FLAGS`], or it merges functions that have the same body.
/// clang refuses these.
pub const GCC_NO_INLINE_FLAGS: &[&str] = &["-fno-ipa-icf"];

/// What the link of a profiled program gets.
pub const LINK_FLAGS: &[&str] = &["-pg"];

/// The C file that makes SIGINT and SIGTERM write the profile. It needs no flag and no library.
/// Link it as an object file or a whole archive, since nothing refers to it.
pub const CLEAN_EXIT_SOURCE: &str = include_str!("../c/gprof_clean_exit.c");
