//! Builds the C and C++ of a build script for gprof when `PROFILE=1`.
