//! The clock by which the kernel and the recorder stamp what other processes do.

use rustix::time::{ClockId, clock_gettime};

pub fn nanoseconds() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
