//! How far sampled times differ by chance.

use crate::costs::Profile;

/// The chance that sampling alone pushes any one of the compared times up past its margin.
const FALSE_ALARMS: f64 = 0.01;

/// The margin for the difference of `(old, new)` seconds, as one of `comparisons`.
///
/// If nothing changed, each of the `n` samples of both runs is as likely to be in one as in the
/// other, and by Hoeffding's inequality their difference passes `z √n` with a chance below
/// `exp(-z² / 2)`. The more functions there are, the larger `z` must be.
pub(super) fn margin(old: &Profile, new: &Profile, amount: (f64, f64), comparisons: usize) -> f64 {
    let period = period(old).max(period(new));
    let z = (2.0 * (comparisons as f64 / FALSE_ALARMS).ln()).sqrt();
    z * ((amount.0 + amount.1) * period).sqrt()
}

/// The time that one sample stands for.
fn period(profile: &Profile) -> f64 {
    profile.amount / profile.samples.max(1) as f64
}
