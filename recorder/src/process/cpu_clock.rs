//! Another process's CPU clocks, which count its ended threads too.

/// The kernel's numbers for them.
#[derive(Clone, Copy)]
pub enum CpuClock {
    /// What the ticks that found it running come to.
    Ticked = 0,
    Exact = 2,
}

impl CpuClock {
    pub fn seconds(self, pid: i32) -> Option<f64> {
        // As `clock_getcpuclockid` makes them.
        let id = !pid << 3 | self as i32;
        // SAFETY: all zeros is a valid `timespec`, and the pointer is to a local.
        let (result, time) = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            (libc::clock_gettime(id, &mut time), time)
        };
        (result == 0).then(|| time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }
}
