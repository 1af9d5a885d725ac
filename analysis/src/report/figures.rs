//! Times, shares and counts as text, the same in every format.

use crate::profile::Profile;
use crate::recording::Sampling;
use crate::text::{grouped, printable};

/// Stands where nothing was measured, which is not the same as 0.
pub const UNKNOWN: &str = "-";

/// A fraction as `61.2%`.
pub fn percent(share: f64) -> String {
    // An empty sum is -0.0, and adding 0.0 drops that sign.
    format!("{:.1}%", share * 100.0 + 0.0)
}

/// A count of calls in full.
pub fn calls(calls: Option<u64>) -> String {
    calls.map_or_else(|| UNKNOWN.to_owned(), grouped)
}

/// Adds counts, of which some may be unknown.
pub(crate) fn known_sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

/// A time for a column: `0.612s`, or a bare figure where the unit is not seconds.
pub fn time(profile: &Profile, amount: f64) -> String {
    if in_seconds(profile) { seconds(amount) } else { plain(amount) }
}

/// `0.612s`.
pub fn seconds(amount: f64) -> String {
    format!("{:.3}s", amount + 0.0)
}

/// A time for a sentence: `0.612s` or `1,200 cycles`.
pub fn time_with_unit(profile: &Profile, amount: f64) -> String {
    if in_seconds(profile) {
        time(profile, amount)
    } else {
        format!("{} {}", plain(amount), printable(&profile.sampling.unit))
    }
}

/// The mean time of a call, in the unit that suits it: `30.5ns`.
pub fn time_per_call(profile: &Profile, amount: f64, calls: Option<u64>) -> String {
    let Some(calls @ 1..) = calls.filter(|_| amount > 0.0) else { return UNKNOWN.to_owned() };
    let each = amount / calls as f64;
    if !in_seconds(profile) {
        return plain(each);
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| each >= *size).unwrap_or((1e-9, "ns"));
    format!("{}{unit}", plain(each / size))
}

pub(crate) fn in_seconds(profile: &Profile) -> bool {
    profile.sampling.unit == Sampling::SECONDS
}

/// At least three significant digits from 1 up.
fn plain(amount: f64) -> String {
    match amount {
        99.95.. => grouped(amount.round() as u64),
        9.995.. => format!("{amount:.1}"),
        0.0 => "0".to_owned(),
        _ => format!("{amount:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_a_call_takes_the_unit_that_suits_it() {
        let each = |calls| time_per_call(&Profile::default(), 0.61, calls);
        assert_eq!([Some(1), Some(30), Some(200_000_000)].map(each), ["610ms", "20.3ms", "3.05ns"]);
        assert_eq!([Some(0), None].map(each), ["-", "-"]);
    }

    #[test]
    fn other_units_never_pass_for_seconds() {
        let mut profile = Profile::default();
        profile.sampling.unit = "cycles".to_owned();
        assert_eq!(time_with_unit(&profile, 1200.0), "1,200 cycles");
        assert_eq!(time_per_call(&profile, 3.0, Some(4)), "0.75");
    }
}
