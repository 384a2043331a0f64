//! The mean, deviation and histogram of a column's values, or of their lengths.

use polars::prelude::*;
use polars_compute::moment::{VarState, var};

use super::histogram::Histogram;
use crate::error::Result;

/// What is known of the finite numbers seen so far, taken as doubles.
pub(super) struct Numbers {
    count: u64,
    sum: f64,
    variance: VarState,
    pub range: Option<(f64, f64)>,
    pub histogram: Histogram,
    /// How many NaNs and infinities were left out.
    pub non_finite: u64,
}

impl Numbers {
    pub fn new(are_whole: bool) -> Self {
        Self {
            count: 0,
            sum: 0.0,
            variance: VarState::default(),
            range: None,
            histogram: Histogram::new(are_whole),
            non_finite: 0,
        }
    }

    /// Takes in `values`, which hold no nulls.
    pub fn add(&mut self, values: &Series) -> Result<()> {
        let mut numbers = values.cast(&DataType::Float64)?.f64()?.clone();
        if values.dtype().is_float() {
            numbers = numbers.filter(&numbers.is_finite())?;
            self.non_finite += (values.len() - numbers.len()) as u64;
        }
        let Some((low, high)) = numbers.min_max() else { return Ok(()) };
        let (least, greatest) = self.range.unwrap_or((low, high));
        self.range = Some((least.min(low), greatest.max(high)));
        self.count += numbers.len() as u64;
        self.sum += numbers.sum().unwrap_or_default();
        for chunk in numbers.downcast_iter() {
            self.variance.combine(&var(chunk));
            self.histogram.add(chunk.values(), low, high);
        }
        Ok(())
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The sample standard deviation, as Spark's `stddev` gives it.
    pub fn deviation(&self) -> Option<f64> {
        self.variance.finalize(1).map(f64::sqrt)
    }
}
