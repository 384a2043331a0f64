//! A table's metadata in the narrower form that the Delta kernel parses.
//!
//! The kernel refuses schemas that Spark reads, and takes the default for a property in any
//! spelling but one. So it is given a copy, and what it writes is turned back into the original.

use delta_kernel::schema::{DataType, StructField, StructType};
use serde_json::json;

use super::draft::{FIELD_ID, PHYSICAL_NAME};
use super::properties::{keys, respelled};
use super::schema::edit_all;
use super::schema_json::{self, is_udt_struct};
use crate::{Metadata, Result};

/// The property in which the kernel's copy carries the original, as JSON.
const ORIGINAL: &str = "uc-polars.loggedMetadata";

impl Metadata {
    /// The copy that the kernel replays the log with. It cannot fail: metadata that we cannot read
    /// may have been superseded, and is reported if it is a snapshot's.
    pub(crate) fn for_kernel(&self) -> Self {
        let copy = schema_json::parse(&self.schema_string).and_then(|it| self.narrowed(&it));
        let mut copy = copy.unwrap_or_else(|_| Self { id: self.id.clone(), ..Self::default() });
        copy.configuration.insert(ORIGINAL.into(), json!(self).to_string());
        copy
    }

    /// The copy for a table whose schema the kernel refuses even so. It needs the columns only to
    /// type a checkpoint's statistics and partition values, which then stay as text.
    pub(crate) fn for_kernel_without_schema(&self) -> Self {
        let mut copy = self.for_kernel();
        let stand_in =
            StructType::new_unchecked([StructField::nullable("unused", DataType::BINARY)]);
        copy.schema_string = json!(stand_in).to_string();
        copy.partition_columns.clear();
        copy.configuration.remove(keys::MAPPING_MODE);
        copy.keep_statistics_as_text();
        copy
    }

    /// Makes the kernel write checkpoints with no typed statistics or partition values.
    pub(crate) fn keep_statistics_as_text(&mut self) {
        self.configuration.insert(keys::STATS_AS_JSON.into(), "true".into());
        self.configuration.insert(keys::STATS_AS_STRUCT.into(), "false".into());
    }

    /// Undoes [`Self::for_kernel`].
    pub(crate) fn as_logged(&self) -> Self {
        let original = self.configuration.get(ORIGINAL);
        original.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| self.clone())
    }

    /// This metadata, whose parsed schema is `schema`, with only what the kernel needs and reads.
    pub(super) fn narrowed(&self, schema: &StructType) -> Result<Self> {
        let mut copy = respelled(self)?;
        let mut fields = Vec::from_iter(schema.fields().cloned());
        edit_all(&mut fields, &mut |field| {
            field.metadata.retain(|key, _| key == FIELD_ID || key == PHYSICAL_NAME);
            hide_udt_fields(&mut field.data_type);
        });
        if fields.is_empty() {
            copy.partition_columns.clear();
        }
        copy.schema_string = json!(StructType::new_unchecked(fields)).to_string();
        Ok(copy)
    }
}

/// The kernel would demand column mapping of those fields, and expect statistics for each.
fn hide_udt_fields(kind: &mut DataType) {
    match kind {
        _ if is_udt_struct(kind) => *kind = DataType::BINARY,
        DataType::Array(array) => hide_udt_fields(&mut array.element_type),
        DataType::Map(map) => {
            hide_udt_fields(&mut map.key_type);
            hide_udt_fields(&mut map.value_type);
        }
        _ => {}
    }
}
