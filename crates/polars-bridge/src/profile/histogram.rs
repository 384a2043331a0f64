//! A histogram with exact counts, made in one pass without knowing the range.
//!
//! Bin `i` holds the values from `i × width` up to `(i + 1) × width`, and the width is a power of
//! two. When the range outgrows the bins, the width doubles and neighbours merge, so no count is
//! ever split, and the result does not depend on the order of the rows.

const MOST_BINS: i64 = 32;
/// The exponent of the smallest normal double.
const LEAST_EXPONENT: i32 = f64::MIN_EXP - 1;

pub(super) struct Histogram {
    /// The width is 2 to this power.
    exponent: i32,
    /// The number of the bin that `counts` starts with.
    first: i64,
    counts: Vec<u64>,
}

impl Histogram {
    /// No bin for whole numbers is narrower than 1.
    pub fn new(of_whole_numbers: bool) -> Self {
        let exponent = if of_whole_numbers { 0 } else { LEAST_EXPONENT };
        Self { exponent, first: 0, counts: Vec::new() }
    }

    /// Counts finite `values`, of which `low` is the least and `high` the greatest.
    pub fn add(&mut self, values: &[f64], low: f64, high: f64) {
        self.cover(low, high);
        let scale = power_of_two(-self.exponent);
        for &value in values {
            self.counts[(bin(value, scale) - self.first) as usize] += 1;
        }
    }

    /// The lower edge of the first bin.
    pub fn start(&self) -> f64 {
        self.first as f64 * self.width()
    }

    pub fn width(&self) -> f64 {
        power_of_two(self.exponent)
    }

    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    fn cover(&mut self, low: f64, high: f64) {
        // Bins narrower than the gap between two doubles would have numbers past an i64.
        let finest = exponent_of(low.abs().max(high.abs())) - (f64::MANTISSA_DIGITS as i32 - 1);
        let mut exponent = self.exponent.max(finest);
        let (first, last) = loop {
            let scale = power_of_two(-exponent);
            let (first, last) = self
                .bins_at(exponent)
                .fold((bin(low, scale), bin(high, scale)), |(first, last), (bin, _)| {
                    (first.min(bin), last.max(bin))
                });
            if last - first < MOST_BINS {
                break (first, last);
            }
            exponent += 1;
        };
        let mut counts = vec![0; (last - first + 1) as usize];
        for (bin, count) in self.bins_at(exponent) {
            counts[(bin - first) as usize] += count;
        }
        *self = Self { exponent, first, counts };
    }

    /// Each count, with the number of its bin under a larger exponent.
    fn bins_at(&self, exponent: i32) -> impl Iterator<Item = (i64, u64)> {
        let doublings = (exponent - self.exponent).min(63);
        (self.first..).map(move |bin| bin >> doublings).zip(self.counts.iter().copied())
    }
}

/// Rounds `value × scale` down. `f64::floor` is a library call on processors without SSE 4.1.
fn bin(value: f64, scale: f64) -> i64 {
    let scaled = value * scale;
    let truncated = scaled as i64;
    // A tiny negative value underflows to zero when it is scaled.
    truncated - i64::from(scaled < truncated as f64 || (scaled == 0.0 && value < 0.0))
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn exponent_of(magnitude: f64) -> i32 {
    (magnitude.to_bits() >> 52) as i32 - 1023
}
