//! Amounts in whole numbers, for the formats that have no fractions.

use crate::costs::Profile;
use crate::measure::Unit;

/// Rounds a series so that its sum stays right: what one value loses, the next one gains.
pub(crate) struct Ticks {
    /// The plural name of a tick.
    pub unit: String,
    each: f64,
    owed: f64,
}

impl Ticks {
    pub fn microseconds(profile: &Profile) -> Self {
        Self::of(profile, "microseconds", 1e6)
    }

    pub fn nanoseconds(profile: &Profile) -> Self {
        Self::of(profile, "nanoseconds", 1e9)
    }

    /// For a time, how many samples it is worth.
    pub fn intervals(profile: &Profile) -> Self {
        let each = if profile.measure.is_time() { profile.sampling.rate.max(1) } else { 1 };
        Self { each: each.into(), ..Self::whole("samples") }
    }

    pub fn whole(unit: &str) -> Self {
        Self {
            unit: unit.replace(|it: char| !it.is_ascii_alphanumeric(), "_"),
            each: 1.0,
            owed: 0.0,
        }
    }

    /// A profile in another unit than seconds keeps it.
    fn of(profile: &Profile, unit: &str, each: f64) -> Self {
        match profile.unit() {
            Unit::Seconds => Self { each, ..Self::whole(unit) },
            other => Self::whole(&other.to_string()),
        }
    }

    /// The next value of the series.
    pub fn take(&mut self, amount: f64) -> u64 {
        self.owed += amount * self.each;
        let ticks = self.owed.round().max(0.0);
        self.owed -= ticks;
        ticks as u64
    }

    /// A value that is no part of the sum.
    pub fn rounded(&self, amount: f64) -> u64 {
        (amount * self.each).round() as u64
    }
}
