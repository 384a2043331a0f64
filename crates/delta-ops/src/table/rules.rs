//! What a writer owes each row, stated as data. The Spark SQL in it is the caller's to evaluate.

use delta_kernel::schema::{DataType, MetadataValue, StructField, StructType};
use delta_kernel::table_properties::DataSkippingNumIndexedCols;
use deltalake_core::table::config::TablePropertiesExt;

use super::schema_json::is_udt_struct;
use super::{Definition, keys, same_name};

pub(super) const DEFAULT: &str = "CURRENT_DEFAULT";
pub(super) const GENERATION: &str = "delta.generationExpression";
pub(super) const IDENTITY_EXPLICIT: &str = "delta.identity.allowExplicitInsert";
pub(super) const IDENTITY_MARK: &str = "delta.identity.highWaterMark";
pub(super) const IDENTITY_START: &str = "delta.identity.start";
pub(super) const IDENTITY_STEP: &str = "delta.identity.step";
pub(super) const INVARIANT: &str = "delta.invariants";

/// A condition that must be true of every row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// What to call it in a message.
    pub label: String,
    /// The condition, in Spark SQL.
    pub sql: String,
}

/// Where a column's values come from when a write does not give them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnRule {
    /// Always this Spark SQL expression of the other columns.
    Generated(String),
    /// This Spark SQL expression, unless a value is given.
    Default(String),
    /// The next number of a sequence.
    Identity(Identity),
}

/// The sequence of an identity column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// The first value.
    pub start: i64,
    /// The distance between values.
    pub step: i64,
    /// The last value given out.
    pub mark: Option<i64>,
    /// Whether a write may supply its own values.
    pub allows_explicit: bool,
}

impl Identity {
    /// The value that is `offset` places into what has not been given out, unless it overflows.
    pub fn nth_unused(&self, offset: u64) -> Option<i64> {
        let (start, step) = (i128::from(self.start), i128::from(self.step));
        let past = |mark: i64| (i128::from(mark) - start) * step.signum();
        let used = self.mark.map_or(Some(-1), |mark| past(mark).checked_div_euclid(step.abs()))?;
        (start + (used.max(-1) + 1 + i128::from(offset)) * step).try_into().ok()
    }
}

impl ColumnRule {
    /// The rule of a top-level column, if it has one.
    pub fn of(field: &StructField) -> Option<Self> {
        let number = |key| match field.metadata.get(key)? {
            MetadataValue::Number(number) => Some(*number),
            _ => None,
        };
        let identity = number(IDENTITY_START).map(|start| Identity {
            start,
            step: number(IDENTITY_STEP).unwrap_or(1),
            mark: number(IDENTITY_MARK),
            allows_explicit: field.metadata.get(IDENTITY_EXPLICIT) == Some(&true.into()),
        });
        let sql = |key| text(field, key).map(str::to_owned);
        (identity.map(Self::Identity))
            .or_else(|| sql(GENERATION).map(Self::Generated))
            .or_else(|| sql(DEFAULT).map(Self::Default))
    }
}

pub(super) fn text<'a>(field: &'a StructField, key: &str) -> Option<&'a str> {
    match field.metadata.get(key)? {
        MetadataValue::String(text) => Some(text),
        _ => None,
    }
}

impl Definition {
    /// The CHECK constraints and column invariants.
    pub fn checks(&self) -> Vec<Check> {
        let constraints = self.metadata.configuration.iter().filter_map(|(key, sql)| {
            let label = format!("the CHECK constraint {}", key.strip_prefix(keys::CONSTRAINT)?);
            Some(Check { label, sql: sql.clone() })
        });
        let mut checks: Vec<_> = constraints.collect();
        collect_invariants(&self.schema, &mut checks);
        checks
    }

    /// The logical paths of the leaf columns whose statistics go in the log. Clustering columns,
    /// given by physical path, always do.
    pub fn stats_columns(&self, clustering: &[Vec<String>]) -> Vec<Vec<&StructField>> {
        let mut leaves = Vec::new();
        for field in self.schema.fields().filter(|field| !self.is_partition(&field.name)) {
            collect_leaves(vec![field], &mut leaves);
        }
        let is_chosen = |index: usize, path: &[&StructField]| match (
            &self.settings.data_skipping_stats_columns,
            self.settings.num_indexed_cols(),
        ) {
            (Some(names), _) => names.iter().any(|name| {
                name.len() <= path.len()
                    && name.iter().zip(path).all(|(a, b)| same_name(a, &b.name))
            }),
            (None, DataSkippingNumIndexedCols::NumColumns(count)) => (index as u64) < count,
            (None, DataSkippingNumIndexedCols::AllColumns) => true,
        };
        let is_clustered = |path: &[&StructField]| clustering.contains(&self.physical_path(path));
        let leaves = leaves.into_iter().enumerate();
        leaves
            .filter(|(index, path)| is_chosen(*index, path) || is_clustered(path))
            .map(|(_, path)| path)
            .collect()
    }

    /// The physical names along a path of fields.
    pub fn physical_path(&self, path: &[&StructField]) -> Vec<String> {
        path.iter().map(|field| self.physical_name(field).to_owned()).collect()
    }

    /// The logical names along a path of physical ones, if the schema has it.
    pub fn logical_path(&self, physical: &[String]) -> Option<Vec<String>> {
        let mut leaves = Vec::new();
        self.schema.fields().for_each(|field| collect_leaves(vec![field], &mut leaves));
        let path = leaves.into_iter().find(|path| self.physical_path(path) == physical)?;
        Some(path.iter().map(|field| field.name.clone()).collect())
    }
}

fn collect_leaves<'a>(path: Vec<&'a StructField>, leaves: &mut Vec<Vec<&'a StructField>>) {
    match path.last().map(|field| &field.data_type) {
        Some(kind @ DataType::Struct(fields)) if !is_udt_struct(kind) => {
            fields
                .fields()
                .for_each(|field| collect_leaves([&path[..], &[field]].concat(), leaves));
        }
        _ => leaves.push(path),
    }
}

pub(super) fn collect_invariants(fields: &StructType, checks: &mut Vec<Check>) {
    for field in fields.fields() {
        if let Some(json) = text(field, INVARIANT) {
            let parsed: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
            // Text that is not the expected JSON is no SQL either, so the write is refused.
            let sql = parsed["expression"]["expression"].as_str().unwrap_or(json).to_owned();
            checks.push(Check { label: format!("the invariant on {}", field.name), sql });
        }
        if let DataType::Struct(inner) = &field.data_type {
            collect_invariants(inner, checks);
        }
    }
}
