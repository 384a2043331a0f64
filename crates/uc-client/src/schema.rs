//! A Delta schema in the three spellings that the catalog uses: the log's, the Delta API's and
//! the classic API's columns.

use serde_json::{Map, Value, json};

use crate::limits::MAX_SCHEMA_DEPTH;
use crate::{ColumnInfo, Error, Result};

/// The keys of nested types, as the log and the Delta API spell them.
const KEYS: [(&str, &str); 5] = [
    ("elementType", "element-type"),
    ("containsNull", "contains-null"),
    ("keyType", "key-type"),
    ("valueType", "value-type"),
    ("valueContainsNull", "value-contains-null"),
];

#[derive(Clone, Copy)]
enum Spelling {
    Log,
    DeltaApi,
}

/// The log's schema as the Delta API wants it.
pub(crate) fn to_delta_api(schema: &Value) -> Result<Value> {
    fields(schema)?;
    respell(schema, Spelling::DeltaApi, 0)
}

/// The Delta API's schema as the log has it.
pub(crate) fn from_delta_api(schema: &Value) -> Result<Value> {
    respell(schema, Spelling::Log, 0)
}

impl ColumnInfo {
    /// The classic API's columns for a schema as the Delta log has it (`schemaString`, parsed).
    pub fn from_delta_schema(schema: &Value, partition_columns: &[String]) -> Result<Vec<Self>> {
        let schema = respell(schema, Spelling::Log, 0)?;
        let mut columns = (0..)
            .zip(fields(&schema)?)
            .map(|(position, field)| column(field, position))
            .collect::<Result<Vec<_>>>()?;
        for (index, name) in (0..).zip(partition_columns) {
            let column = columns
                .iter_mut()
                .find(|c| {
                    c.partition_index.is_none() && c.name.to_lowercase() == name.to_lowercase()
                })
                .ok_or_else(|| {
                    invalid(format!("partition column {name:?} is not in it, or is named twice"))
                })?;
            column.partition_index = Some(index);
        }
        Ok(columns)
    }
}

fn column(field: &Value, position: i32) -> Result<ColumnInfo> {
    let data_type = &field["type"];
    let decimal = data_type.as_str().and_then(decimal);
    let type_name = match kind(data_type)? {
        "integer" => "INT".to_owned(),
        _ if decimal.is_some() => "DECIMAL".to_owned(),
        other => other.to_uppercase(),
    };
    Ok(ColumnInfo {
        name: name(field)?.to_owned(),
        type_name: Some(if type_name == "VOID" { "NULL".to_owned() } else { type_name }),
        type_text: Some(type_text(data_type)?),
        type_json: Some(field.to_string()),
        type_precision: decimal.map(|(precision, _)| precision),
        type_scale: decimal.map(|(_, scale)| scale),
        position: Some(position),
        nullable: field["nullable"].as_bool(),
        comment: field["metadata"]["comment"].as_str().map(str::to_owned),
        partition_index: None,
        mask: None,
    })
}

/// Spark SQL's spelling of a type whose depth `respell` has checked.
fn type_text(data_type: &Value) -> Result<String> {
    Ok(match kind(data_type)? {
        "byte" => "tinyint".to_owned(),
        "short" => "smallint".to_owned(),
        "integer" => "int".to_owned(),
        "long" => "bigint".to_owned(),
        "array" => format!("array<{}>", type_text(&data_type["elementType"])?),
        "map" => format!(
            "map<{},{}>",
            type_text(&data_type["keyType"])?,
            type_text(&data_type["valueType"])?
        ),
        "struct" => {
            let members = fields(data_type)?.iter().map(member_text);
            format!("struct<{}>", members.collect::<Result<Vec<_>>>()?.join(","))
        }
        other => other.replace(' ', ""),
    })
}

fn member_text(field: &Value) -> Result<String> {
    let (name, text) = (name(field)?, type_text(&field["type"])?);
    let plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Ok(if plain {
        format!("{name}:{text}")
    } else {
        format!("`{}`:{text}", name.replace('`', "``"))
    })
}

fn decimal(text: &str) -> Option<(i32, i32)> {
    let (precision, scale) = text.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
}

/// Walks types only: a field's metadata is the user's, and may hold any key.
fn respell(data_type: &Value, to: Spelling, depth: usize) -> Result<Value> {
    if depth > MAX_SCHEMA_DEPTH {
        return Err(invalid(format!("types nest more than {MAX_SCHEMA_DEPTH} deep")));
    }
    let Value::Object(entries) = data_type else {
        return Ok(data_type.clone());
    };
    let mut respelled = Map::new();
    for (key, value) in entries {
        let value = match value {
            Value::Array(fields) if key == "fields" => {
                fields.iter().map(|field| respell_field(field, to, depth)).collect::<Result<_>>()?
            }
            _ => respell(value, to, depth + 1)?,
        };
        let key = match (KEYS.iter().find(|(log, api)| key == log || key == api), to) {
            (Some((log, _)), Spelling::Log) => log,
            (Some((_, api)), Spelling::DeltaApi) => api,
            (None, _) => key.as_str(),
        };
        respelled.insert(key.to_owned(), value);
    }
    Ok(respelled.into())
}

/// The open-source server rejects a field that lacks any of the four keys.
fn respell_field(field: &Value, to: Spelling, depth: usize) -> Result<Value> {
    kind(&field["type"])?;
    Ok(json!({
        "name": name(field)?,
        "type": respell(&field["type"], to, depth + 1)?,
        "nullable": field["nullable"].as_bool().unwrap_or(true),
        "metadata": field["metadata"].as_object().cloned().unwrap_or_default(),
    }))
}

fn kind(data_type: &Value) -> Result<&str> {
    let kind = data_type.as_str().or_else(|| data_type["type"].as_str());
    kind.ok_or_else(|| invalid("a type is missing"))
}

fn name(field: &Value) -> Result<&str> {
    field["name"].as_str().ok_or_else(|| invalid("a field has no name"))
}

fn fields(data_type: &Value) -> Result<&Vec<Value>> {
    data_type["fields"].as_array().ok_or_else(|| invalid("a struct has no list of fields"))
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::InvalidSchema { reason: reason.into() }
}
