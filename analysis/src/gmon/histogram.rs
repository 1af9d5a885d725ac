//! Which addresses a bin stands for.

use std::ops::Range;

/// A range of addresses, cut into bins of equal width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Histogram {
    /// The first address.
    pub low: u64,
    /// The address past the last.
    pub high: u64,
    /// How many equal parts that range has.
    pub bins: u32,
}

impl Histogram {
    /// The addresses of one bin; never empty.
    pub fn span(&self, bin: u32) -> Range<u64> {
        let start = self.start_of(u64::from(bin));
        start..self.start_of(u64::from(bin) + 1).max(start.saturating_add(1))
    }

    /// Whether it has glibc's shape: two bytes for every four of code, rounded up to a word.
    pub(crate) fn is_glibcs(&self) -> bool {
        let size = self.size();
        let (needed, held) = (size / 2, u64::from(self.bins) * 2);
        size > 16
            && size.is_multiple_of(4)
            && [4, 8].map(|word| needed.next_multiple_of(word)).contains(&held)
    }

    fn size(&self) -> u64 {
        self.high.saturating_sub(self.low)
    }

    fn start_of(&self, bin: u64) -> u64 {
        let offset = if self.is_glibcs() {
            // glibc picks bins with this truncated 16-bit fraction. Dividing the range evenly
            // drifts from it by up to 12 bytes, which is enough to bill the wrong function.
            let scale = (self.bins as f32 * 2.0 / self.size() as f32 * 65536.0) as u64;
            (bin * 65536).div_ceil(scale) * 2
        } else {
            (u128::from(bin) * u128::from(self.size()) / u128::from(self.bins.max(1))) as u64
        };
        self.low.saturating_add(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_bins_of_a_large_glibc_histogram_do_not_drift() {
        let histogram = Histogram { low: 0, high: 1_000_004, bins: 250_004 };
        assert_eq!(histogram.span(250_000), 1_000_000..1_000_004);
    }

    #[test]
    fn other_histograms_are_divided_evenly() {
        let histogram = Histogram { low: 0x100, high: 0x100 + 100, bins: 8 };
        assert_eq!([0, 1, 7].map(|bin| histogram.span(bin)), [256..268, 268..281, 343..356]);
    }
}
