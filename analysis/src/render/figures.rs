//! Amounts, shares and counts as text, the same in every format.

use super::text::{grouped, printable};
use crate::costs::{Function, Profile};
use crate::measure::Unit;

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

/// A count of calls, as `10+` if it is only a part of them.
pub fn marked_calls(count: Option<u64>, is_partial: bool) -> String {
    calls(count) + if is_partial && count.is_some() { "+" } else { "" }
}

/// The calls of a function, marked if they are a part.
pub fn calls_of(function: &Function) -> String {
    marked_calls(function.calls, function.calls_partial)
}

/// Adds counts, of which some may be unknown.
pub(crate) fn known_sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

/// An amount for a column: `0.612s`, `1.50MiB`, or a bare figure.
pub fn amount(profile: &Profile, amount: f64) -> String {
    match profile.unit() {
        Unit::Seconds => seconds(amount),
        Unit::Bytes => bytes(amount),
        Unit::Count => grouped(amount.round() as u64),
        Unit::Other(_) => plain(amount),
    }
}

/// `0.612s`.
pub fn seconds(amount: f64) -> String {
    format!("{:.3}s", amount + 0.0)
}

/// A time in the unit that suits it: `30.5ns`.
pub fn duration(seconds: f64) -> String {
    scaled(seconds, [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")])
}

/// An amount for a sentence: `0.612s` or `1,200 cycles`.
pub fn amount_with_unit(profile: &Profile, figure: f64) -> String {
    match profile.unit() {
        Unit::Other(_) => run_time(profile, figure),
        _ => amount(profile, figure),
    }
}

/// A time by the run's clock, whatever the profile measures.
pub fn run_time(profile: &Profile, time: f64) -> String {
    match &profile.sampling.unit {
        Unit::Other(unit) => format!("{} {}", plain(time), printable(unit)),
        _ => seconds(time),
    }
}

/// The mean amount of a call, in the unit that suits it: `30.5ns`.
pub fn amount_per_call(profile: &Profile, amount: f64, calls: Option<u64>) -> String {
    let Some(calls @ 1..) = calls.filter(|_| amount > 0.0) else { return UNKNOWN.to_owned() };
    let each = amount / calls as f64;
    match profile.unit() {
        Unit::Seconds => duration(each),
        Unit::Bytes => bytes(each),
        Unit::Count if each.fract() == 0.0 => grouped(each as u64),
        Unit::Count | Unit::Other(_) => plain(each),
    }
}

pub(crate) fn bytes(amount: f64) -> String {
    const KIB: f64 = 1024.0;
    if amount < KIB && amount.fract() == 0.0 {
        return format!("{}B", grouped(amount as u64));
    }
    scaled(amount, [(KIB * KIB * KIB, "GiB"), (KIB * KIB, "MiB"), (KIB, "KiB"), (1.0, "B")])
}

/// `amount` in the first of `units` that it fills, or else in the last.
fn scaled(amount: f64, units: [(f64, &str); 4]) -> String {
    let (size, unit) = units.into_iter().find(|(size, _)| amount >= *size).unwrap_or(units[3]);
    format!("{}{unit}", plain(amount / size))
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
        let each = |calls| amount_per_call(&Profile::default(), 0.61, calls);
        assert_eq!([Some(1), Some(30), Some(200_000_000)].map(each), ["610ms", "20.3ms", "3.05ns"]);
        assert_eq!([Some(0), None].map(each), ["-", "-"]);
    }

    #[test]
    fn other_units_never_pass_for_seconds() {
        let mut profile = Profile::default();
        profile.sampling.unit = Unit::of_clock("cycles");
        assert_eq!(amount_with_unit(&profile, 1200.0), "1,200 cycles");
        assert_eq!(amount_per_call(&profile, 3.0, Some(4)), "0.75");
    }
}
