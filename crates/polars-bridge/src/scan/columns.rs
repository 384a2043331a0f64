//! Matching the columns of one file to the table's.
//!
//! Polars maps columns by field id, as Iceberg does. We number the table's fields ourselves, and
//! show Polars each file with those numbers on the fields that match by Delta's rules.

use std::sync::Arc;

use delta_ops::{DataType as Delta, Definition, StructField, StructType, bail, same_name};
use polars::prelude::*;
use polars_arrow::datatypes::{ArrowDataType as Arrow, TimeUnit as ArrowUnit};
use polars_core::schema::iceberg::{
    IcebergColumn, IcebergColumnType, IcebergSchema, LIST_ELEMENT_DEFAULT_ID,
};
use polars_parquet::read::schema::{
    ParquetType, SchemaInferenceOptions, parquet_to_arrow_schema_with_options,
};
use polars_parquet_format::FileMetaData;

use crate::error::Result;
use crate::parquet::Footer;
use crate::types::{map_entry, polars_type};

const FIELD_ID: &str = "PARQUET:field_id";
/// The first of the ids for a file's fields that the table does not have.
const UNWANTED: u32 = 1 << 30;
const UNWANTED_PREFIX: &str = "__ucp_unwanted_";

/// A column, or a part of one, that a scan reads.
#[derive(Debug, Clone)]
pub(super) struct Wanted {
    pub id: u32,
    pub field: StructField,
    pub physical_name: String,
    /// The Parquet field id to go by, if the table maps columns by id.
    file_id: Option<i32>,
    /// A struct's fields, a list's item or a map's entry.
    pub parts: Vec<Wanted>,
}

impl Wanted {
    pub fn new(table: &Definition, field: &StructField, last_id: &mut u32) -> Self {
        *last_id += 1;
        let id = *last_id;
        let mut fields = |fields: &StructType| {
            fields.fields().map(|field| Self::new(table, field, last_id)).collect()
        };
        let item = |kind: Delta| StructType::new_unchecked([StructField::nullable("item", kind)]);
        let parts = match &field.data_type {
            Delta::Struct(inner) | Delta::Variant(inner) => fields(inner),
            Delta::Array(array) => fields(&item(array.element_type.clone())),
            Delta::Map(map) => fields(&item(map_entry(map).into())),
            Delta::Primitive(_) => Vec::new(),
        };
        let file_id = table.field_id(field).filter(|_| table.maps_by_id());
        Self {
            id,
            field: field.clone(),
            physical_name: table.physical_name(field).to_owned(),
            file_id,
            parts,
        }
    }

    /// The column as Polars is told of it.
    pub fn describe(&self) -> IcebergColumn {
        let type_ = match &self.field.data_type {
            Delta::Primitive(_) => {
                IcebergColumnType::Primitive { dtype: polars_type(&self.field.data_type) }
            }
            Delta::Struct(_) | Delta::Variant(_) => {
                IcebergColumnType::Struct(describe_all(&self.parts))
            }
            Delta::Array(_) | Delta::Map(_) => IcebergColumnType::List(Box::new(IcebergColumn {
                physical_id: LIST_ELEMENT_DEFAULT_ID,
                ..self.parts[0].describe()
            })),
        };
        IcebergColumn { name: self.field.name.as_str().into(), physical_id: self.id, type_ }
    }

    /// Which of a file's `fields` this is.
    pub fn find(&self, fields: &[&ArrowField]) -> Option<usize> {
        let id = |field: &ArrowField| field.metadata.as_ref()?.get(FIELD_ID)?.parse::<i32>().ok();
        if self.file_id.is_some() && fields.iter().any(|field| id(field).is_some()) {
            return fields.iter().position(|field| id(field) == self.file_id);
        }
        let exact = fields.iter().position(|field| field.name == self.physical_name);
        exact
            .or_else(|| fields.iter().position(|field| same_name(&field.name, &self.physical_name)))
    }

    /// The file's `field` with our ids, the table's names within it, and the closest types that
    /// its pages decode to. `castable` is cleared if Polars cannot get from those to the table's.
    pub fn claim(&self, field: &ArrowField, castable: &mut bool) -> Result<ArrowField> {
        let dtype = match (&field.dtype, &self.field.data_type) {
            (Arrow::Struct(fields), Delta::Variant(_))
                if fields.iter().any(|field| field.name == "typed_value") =>
            {
                bail!(
                    Unsupported,
                    "the variant column {:?} is shredded in some files, which this library cannot read; read it with Spark",
                    self.field.name
                )
            }
            (Arrow::Struct(fields), Delta::Struct(_) | Delta::Variant(_)) => {
                Arrow::Struct(self.claim_fields(fields, castable)?)
            }
            (
                Arrow::LargeList(item) | Arrow::List(item) | Arrow::Map(item, _),
                Delta::Array(_) | Delta::Map(_),
            ) => {
                let mut item = (**item).clone();
                if let (Arrow::Struct(entry), Delta::Map(_)) =
                    (&mut item.dtype, &self.field.data_type)
                {
                    entry
                        .iter_mut()
                        .zip(["key", "value"])
                        .for_each(|(field, name)| field.name = name.into());
                    item.is_nullable = false;
                }
                Arrow::LargeList(Box::new(ArrowField {
                    metadata: None,
                    ..self.parts[0].claim(&item, castable)?
                }))
            }
            (Arrow::Null, Delta::Primitive(_)) => Arrow::Null,
            (found, Delta::Primitive(_)) if !found.is_nested() => {
                claim_leaf(found, &polars_type(&self.field.data_type), castable)
            }
            (found, _) => bail!(
                Damaged,
                "the column {:?} is stored as {found:?}, which is not its type in the table; rewrite the file with Spark",
                self.field.name
            ),
        };
        Ok(with_id(ArrowField::new(field.name.clone(), dtype, field.is_nullable), self.id))
    }

    fn claim_fields(&self, fields: &[ArrowField], castable: &mut bool) -> Result<Vec<ArrowField>> {
        let mut claimed: Vec<_> =
            fields.iter().enumerate().map(|(index, field)| unwanted(field, index)).collect();
        let candidates: Vec<_> = fields.iter().collect();
        for part in &self.parts {
            if let Some(index) = part.find(&candidates) {
                claimed[index] = ArrowField {
                    name: part.field.name.as_str().into(),
                    ..part.claim(&fields[index], castable)?
                };
            }
        }
        Ok(claimed)
    }
}

pub(super) fn describe_all(columns: &[Wanted]) -> IcebergSchema {
    columns.iter().map(|column| (column.id, column.describe())).collect()
}

/// The fields of a file, going by its Parquet schema alone. INT96 is read as microseconds, in
/// which the year 9999 fits.
pub(super) fn stored_fields(meta: &FileMetaData) -> Result<ArrowSchema> {
    let ParquetType::GroupType { fields, .. } = ParquetType::try_from_thrift(&meta.schema)? else {
        bail!(Damaged, "a data file has no columns; restore it from a backup");
    };
    let options = SchemaInferenceOptions { int96_coerce_to_timeunit: ArrowUnit::Microsecond };
    Ok(parquet_to_arrow_schema_with_options(&fields, &Some(options)))
}

/// Whether a file stores a column, or a struct's field, that the table no longer has.
pub(crate) fn holds_dropped_columns(table: &Definition, footer: &Footer) -> Result<bool> {
    let stored = stored_fields(&footer.meta)?;
    let mut left: Vec<_> = stored.iter_values().collect();
    for column in table.schema().fields().map(|field| Wanted::new(table, field, &mut 0)) {
        if let Some(index) = column.find(&left) {
            let dtype =
                DataType::from_arrow_field(&column.claim(left.swap_remove(index), &mut true)?);
            if dtype != without_unwanted(&dtype) {
                return Ok(true);
            }
        }
    }
    let hidden = table.row_tracking_columns().unwrap_or_default();
    Ok(left
        .iter()
        .any(|field| field.name != super::CHANGE_TYPE && !hidden.contains(&field.name.as_str())))
}

fn claim_leaf(found: &Arrow, wanted: &DataType, castable: &mut bool) -> Arrow {
    match (found, wanted) {
        (Arrow::BinaryView | Arrow::Utf8View, DataType::String | DataType::Binary)
        | (Arrow::Int32, DataType::Int8 | DataType::Int16) => {
            wanted.to_arrow(CompatLevel::newest())
        }
        (Arrow::Timestamp(unit, _), DataType::Datetime(_, zone)) => {
            Arrow::Timestamp(*unit, zone.as_ref().map(|_| "UTC".into()))
        }
        (Arrow::Decimal(digits, scale), DataType::Decimal(room, same))
            if scale == same && digits <= room =>
        {
            Arrow::Decimal(*room, *scale)
        }
        _ => {
            let found_type = DataType::from_arrow_dtype(found);
            let widens = matches!(
                (&found_type, wanted),
                (
                    DataType::Int8,
                    DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Float64
                ) | (DataType::Int16, DataType::Int32 | DataType::Int64 | DataType::Float64)
                    | (DataType::Int32, DataType::Int64 | DataType::Float64)
                    | (DataType::Float32, DataType::Float64)
            );
            *castable &= widens || found_type == *wanted;
            found.clone()
        }
    }
}

/// A struct's field that the table has dropped. It keeps its place, as leaves go by position.
fn unwanted(field: &ArrowField, index: usize) -> ArrowField {
    let dtype = match &field.dtype {
        Arrow::Struct(fields) => Arrow::Struct(
            fields.iter().enumerate().map(|(index, field)| unwanted(field, index)).collect(),
        ),
        Arrow::LargeList(item) | Arrow::List(item) | Arrow::Map(item, _) => {
            Arrow::LargeList(Box::new(unwanted(item, 0)))
        }
        other => other.clone(),
    };
    with_id(
        ArrowField::new(format!("{UNWANTED_PREFIX}{index}").into(), dtype, field.is_nullable),
        UNWANTED + index as u32,
    )
}

/// `dtype` without the fields that [`Wanted::claim`] kept only for their place, and without the
/// nanoseconds that a scan drops.
pub(super) fn without_unwanted(dtype: &DataType) -> DataType {
    match dtype {
        DataType::List(item) => DataType::List(without_unwanted(item).into()),
        DataType::Datetime(TimeUnit::Nanoseconds, zone) => {
            DataType::Datetime(TimeUnit::Microseconds, zone.clone())
        }
        DataType::Struct(fields) => {
            let kept = fields.iter().filter(|field| !field.name.starts_with(UNWANTED_PREFIX));
            DataType::Struct(
                kept.map(|field| Field::new(field.name.clone(), without_unwanted(&field.dtype)))
                    .collect(),
            )
        }
        other => other.clone(),
    }
}

fn with_id(field: ArrowField, id: u32) -> ArrowField {
    ArrowField {
        metadata: Some(Arc::new([(FIELD_ID.into(), id.to_string().into())].into())),
        ..field
    }
}
