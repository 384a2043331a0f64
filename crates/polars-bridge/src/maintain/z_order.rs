//! Ordering one partition's rows along a Z-curve, in bounded memory.
//!
//! A value stands for its rank among a sample, so every column gets an equal share of the curve
//! whatever its type or skew.

use delta_ops::{ErrorKind, FileRows};
use polars::prelude::*;
use polars_core::runtime::RAYON;
use polars_core::utils::accumulate_dataframes_vertical;
use rayon::prelude::*;

use crate::change::Target;
use crate::error::Result;
use crate::expr::columns_of;
use crate::query::{column, evaluate, for_each_batch};
use crate::write::{DataWriter, SortKey, compact, copy_sorted};

const SAMPLE_ROWS: u64 = 1 << 15;
/// Ranks have at most this many bits, which is finer than any row group.
const RANK_BITS: u32 = 12;
/// Strings that agree in this many bytes have one rank, so that long ones do not fill the sample.
const RANKED_BYTES: usize = 256;

/// Writes the live rows of `target`, ordered by the columns at these physical paths, and returns
/// how many there were.
pub(super) fn rewrite(
    target: &Target,
    order_by: &[Vec<String>],
    writer: &mut DataWriter,
) -> Result<u64> {
    let keys = order_by.iter().map(|path| key(target, path)).collect::<Result<Vec<_>>>()?;
    let rows: u64 =
        target.counted(target.files.iter())?.iter().filter_map(|file| file.live_rows()).sum();
    let Some(sample) = sample(target, &keys, rows)? else { return Ok(0) };
    let curve = Curve::new(sample.columns())?;
    let key = SortKey {
        columns: keys.iter().flat_map(columns_of).collect(),
        sample: curve.places(sample.columns())?,
        compute: Box::new(move |rows| curve.places(&evaluate(rows, keys.clone())?)),
    };
    let files = target.files.iter().map(FileRows::live).collect();
    copy_sorted(target.log.storage(), &target.table, files, key, writer)
}

fn key(target: &Target, physical: &[String]) -> Result<Expr> {
    let names = target.table.logical_path(physical).unwrap_or_default();
    let Some((first, rest)) = names.split_first() else {
        let message = format!(
            "the clustering column {} is not in the schema; set the clustering columns again",
            physical.join(".")
        );
        return Err(delta_ops::Error::new(ErrorKind::InvalidInput, message).into());
    };
    Ok(rest.iter().fold(column(first), |parent, name| parent.struct_().field_by_name(name)))
}

fn scan_keys(target: &Target, keys: &[Expr]) -> Result<LazyFrame> {
    let named: Vec<_> =
        keys.iter().enumerate().map(|(index, key)| key.clone().alias(index.to_string())).collect();
    Ok(target.scan_live()?.select(named))
}

/// About [`SAMPLE_ROWS`] rows of the keys, unless there are no rows.
fn sample(target: &Target, keys: &[Expr], rows: u64) -> Result<Option<DataFrame>> {
    let step = rows.div_ceil(SAMPLE_ROWS).max(1) as usize;
    // Seeded, and at uneven steps so that it does not fall in with a cycle in the data.
    let mut random = fastrand::Rng::with_seed(rows);
    let mut parts = Vec::new();
    for_each_batch(scan_keys(target, keys)?, true, |batch| {
        let picks = (0..batch.height())
            .step_by(step)
            .map(|start| random.usize(start..batch.height().min(start + step)) as IdxSize);
        let picked = batch.take(&IdxCa::from_iter_values(PlSmallStr::EMPTY, picks))?;
        let keys = picked.columns().iter().map(|values| Ok(comparable(values)?.into()));
        parts.push(compact(DataFrame::new(picked.height(), keys.collect::<Result<_>>()?)?)?);
        Ok(())
    })?;
    parts.retain(|part| part.height() > 0);
    Ok((!parts.is_empty()).then(|| accumulate_dataframes_vertical(parts)).transpose()?)
}

/// Maps keys to their place on the curve.
struct Curve {
    /// For each key, the sorted values at which its rank goes up, and the rank from each on.
    steps: Vec<(Series, Vec<u32>)>,
}

impl Curve {
    fn new(sample: &[Column]) -> Result<Self> {
        let count = sample.len() as u32;
        let bits = if count == 1 { 16 } else { RANK_BITS.min(u32::BITS / count).max(1) };
        let steps = sample.iter().enumerate().map(|(index, values)| {
            let sorted = comparable(values)?.drop_nulls().sort(SortOptions::default())?;
            let at = (0..1_usize << bits)
                .filter(|_| !sorted.is_empty())
                .map(|rank| ((rank * sorted.len()) >> bits) as IdxSize);
            let quantiles = sorted.take(&IdxCa::from_iter_values(PlSmallStr::EMPTY, at))?;
            let firsts = is_first_distinct(&quantiles)?;
            // A rank's bits are spread out to make room for those of the other keys.
            let spread = |rank: u32| {
                (0..bits)
                    .map(|bit| {
                        (rank >> bit & 1).unbounded_shl(bit * count + (count - 1 - index as u32))
                    })
                    .sum()
            };
            let ranks = firsts
                .iter()
                .zip(0..)
                .filter(|(first, _)| *first == Some(true))
                .map(|(_, rank)| spread(rank));
            Ok((quantiles.filter(&firsts)?.rechunk(), [0].into_iter().chain(ranks).collect()))
        });
        Ok(Self { steps: steps.collect::<Result<_>>()? })
    }

    /// Nulls come first.
    fn places(&self, keys: &[Column]) -> Result<Vec<u32>> {
        let rank =
            |(values, (steps, _)): (&Column, &(Series, _))| passed(steps, &comparable(values)?);
        let passed: Vec<Vec<IdxSize>> =
            RAYON.install(|| keys.par_iter().zip(&self.steps).map(rank).collect::<Result<_>>())?;
        let mut places = vec![0; keys.first().map_or(0, Column::len)];
        for (passed, (_, ranks)) in passed.iter().zip(&self.steps) {
            places
                .iter_mut()
                .zip(passed)
                .for_each(|(place, passed)| *place |= ranks[*passed as usize]);
        }
        Ok(places)
    }
}

/// How many of the sorted `steps` are at or below each of `values`. A null has passed none.
fn passed(steps: &Series, values: &Series) -> Result<Vec<IdxSize>> {
    // Polars' search goes through an array for each comparison, which is several times slower.
    fn among<T: PolarsIntegerType>(steps: &Series, values: &Series) -> Option<Vec<IdxSize>> {
        let steps = steps.unpack::<T>().ok()?.cont_slice().ok()?;
        let passed = |value| steps.partition_point(|step| *step <= value) as IdxSize;
        Some(values.unpack::<T>().ok()?.iter().map(|value| value.map_or(0, passed)).collect())
    }
    let quick = among::<Int32Type>(steps, values)
        .or_else(|| among::<Int64Type>(steps, values))
        .or_else(|| among::<Int128Type>(steps, values));
    match quick {
        Some(passed) => Ok(passed),
        None => {
            let passed = search_sorted(steps, values, SearchSortedSide::Right, false)?;
            Ok(passed.into_no_null_iter().collect())
        }
    }
}

fn comparable(values: &Column) -> Result<Series> {
    let values = values.as_materialized_series();
    Ok(match values.dtype() {
        DataType::Boolean | DataType::Null => values.cast(&DataType::Int32)?,
        DataType::String | DataType::Binary => {
            let bytes = values.cast(&DataType::Binary)?;
            let starts =
                bytes.binary()?.apply_values(|all| all[..all.len().min(RANKED_BYTES)].into());
            starts.into_series()
        }
        _ => values.to_physical_repr().into_owned(),
    })
}
