//! How far a run has got.

use std::ops::Sub;
use std::time::Duration;

use gprof_analysis::events::facts::Facts;

#[derive(Clone, Copy)]
pub struct Progress {
    /// Of this repeat; zero just before the program is started.
    pub elapsed: Duration,
    /// The process that was started, once there is one.
    pub pid: Option<u32>,
    /// Of all the repeats.
    pub usage: Usage,
}

/// In seconds.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    /// For how long some thread had a core or wanted one.
    pub runnable: f64,
}

impl Usage {
    pub fn describe(self, facts: &mut Facts) {
        (facts.wall_seconds, facts.cpu_seconds) = (self.wall, self.cpu);
        facts.queued_seconds = (self.runnable - self.cpu).max(0.0);
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            wall: (self.wall - earlier.wall).max(0.0),
            cpu: (self.cpu - earlier.cpu).max(0.0),
            runnable: (self.runnable - earlier.runnable).max(0.0),
        }
    }
}
