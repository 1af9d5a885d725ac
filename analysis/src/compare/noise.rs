//! How far sampled times differ between runs of the same code.

use crate::costs::Profile;
use crate::events::Sampling;

/// The probability that sampling alone pushes any one of the compared times up past its margin.
const FALSE_ALARMS: f64 = 0.01;

/// A sampled time on one side.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    amount: f64,
    /// What one of its samples stands for, if all were alike.
    period: f64,
}

impl Estimate {
    /// `samples` is 0 where the function has none, or its report does not tell.
    pub fn of(profile: &Profile, amount: f64, samples: u64) -> Self {
        let usual = profile.amount / profile.samples.max(1) as f64;
        // The kernel's time is sampled more coarsely than user code.
        let mean = if samples > 0 { amount / samples as f64 } else { usual };
        let Sampling { rate, slow_rate, .. } = profile.sampling;
        let periods = slow_rate.map(|slow| [rate, slow].map(|it| 1.0 / f64::from(it.max(1))));
        Self { amount, period: periods.map_or(mean, |periods| mixed_period(mean, periods)) }
    }
}

/// Samples of a `short` and a `long` period vary more than as many of their `mean`. Gives the
/// period at which equal samples vary as much: the sum of the squared weights over their sum.
fn mixed_period(mean: f64, [short, long]: [f64; 2]) -> f64 {
    (short + long - short * long / mean).max(mean)
}

/// The margin for the difference of two times, as one of `comparisons`.
///
/// If nothing changed, both estimate one time, and the variance of each is that time by its period.
/// By Bernstein's inequality, their difference passes `z` standard deviations with a probability
/// below `exp(-z² / 2)`, given a little more room where one side's samples are coarser than the
/// other's. The more functions there are, the larger `z` must be.
pub(super) fn margin(old: Estimate, new: Estimate, comparisons: usize) -> f64 {
    // A side with no samples at all says nothing of its period.
    let [old_period, new_period] = [(old, new), (new, old)]
        .map(|(side, other)| if side.period > 0.0 { side.period } else { other.period });
    let variance = old.amount * new_period + new.amount * old_period;
    let z = (2.0 * (comparisons as f64 / FALSE_ALARMS).ln()).sqrt();
    z * variance.sqrt() + z * z / 3.0 * (old_period - new_period).abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_noise(old: (u32, f64), new: (u32, f64)) -> bool {
        let [old, new] = [old, new]
            .map(|(samples, period)| Estimate { amount: f64::from(samples) * period, period });
        (new.amount - old.amount).abs() <= margin(old, new, 100)
    }

    #[test]
    fn more_samples_narrow_the_margin() {
        assert!(is_noise((250, 0.004), (300, 0.004)));
        assert!(!is_noise((10_000, 0.0001), (12_000, 0.0001)));
    }

    #[test]
    fn samples_of_two_rates_vary_by_their_squared_weights() {
        let periods = [0.001, 0.0025];
        for [quick, slow] in [[256.0, 0.0], [256.0, 100.0], [10.0, 5000.0], [0.0, 300.0]] {
            let amount = quick * 0.001 + slow * 0.0025;
            let variance = quick * 0.001 * 0.001 + slow * 0.0025 * 0.0025;
            let period = mixed_period(amount / (quick + slow), periods);
            assert!((amount * period / variance - 1.0).abs() < 1e-9, "{quick} and {slow}");
        }
        assert_eq!(mixed_period(0.004, periods), 0.004);
    }

    #[test]
    fn the_rate_alone_is_no_change() {
        assert!(is_noise((95, 0.01), (10_000, 0.0001)));
        assert!(is_noise((1, 0.01), (0, 0.0001)));
        assert!(!is_noise((100, 0.01), (20_000, 0.0001)));
    }
}
