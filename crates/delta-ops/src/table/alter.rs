//! Changes to the columns and constraints of an existing table.

use delta_kernel::schema::{DataType, MetadataValue, PrimitiveType, StructField, StructType};
use itertools::Itertools;
use serde_json::json;
use sqlparser::tokenizer::Token;

use super::schema::{edit_at, position};
use super::text_limits::{TEXT_TYPE, is_as_wide};
use super::{
    ColumnRule, Draft, Feature, ddl, keys, nearest, parse_column_path, rules, same_name, type_text,
};
use crate::{Result, bail};

const TYPE_CHANGES: &str = "delta.typeChanges";

impl Draft {
    /// Adds a column, given as `name type`. A dotted name adds a field to a struct.
    pub fn add_column(&mut self, column: &str) -> Result<()> {
        let (parent, field) = ddl::parse_nested_column(column)?;
        if !field.nullable || ColumnRule::of(&field).is_some() {
            bail!(
                InvalidInput,
                "the existing rows will be null in {:?}, so it cannot be NOT NULL, generated or have a default; add it without",
                field.name
            );
        }
        self.edit_columns(|columns| {
            edit_at(columns, &parent, |fields| {
                if position(fields, &field.name).is_ok() {
                    bail!(InvalidInput, "there is a column {:?} already", field.name);
                }
                fields.push(field);
                Ok(())
            })
        })
    }

    /// Gives the column or struct field at `path` a new name.
    pub fn rename_column(&mut self, path: &str, name: &str) -> Result<()> {
        let path = self.detachable(path, "renamed")?;
        let mut parent = parse_column_path(name);
        let name = parent.pop().unwrap_or_default();
        let is_own = parent.len() + 1 == path.len()
            && parent.iter().zip(&path).all(|(a, b)| same_name(a, b));
        if !parent.is_empty() && !is_own {
            bail!(
                InvalidInput,
                "a rename cannot move {:?} into {:?}; put a name that has a dot in backticks",
                path.join("."),
                parent.join(".")
            );
        }
        if let [column] = &path[..] {
            let partitions = self.metadata.partition_columns.iter_mut();
            partitions
                .filter(|partition| same_name(partition, column))
                .for_each(|partition| partition.clone_from(&name));
        }
        self.update_stats_columns(&path, Some(&name));
        self.edit_field(&path, |fields, index| {
            fields[index].name = name;
            Ok(())
        })
    }

    /// Drops the column or struct field at `path`. Its values stay in the files until a purge.
    pub fn drop_column(&mut self, path: &str) -> Result<()> {
        let path = self.detachable(path, "dropped")?;
        if let [column] = &path[..]
            && self.is_partition(column)
        {
            bail!(
                InvalidInput,
                "{column:?} is a partition column; overwrite the table with a new schema to drop it"
            );
        }
        self.update_stats_columns(&path, None);
        self.edit_field(&path, |fields, index| {
            fields.remove(index);
            Ok(())
        })
    }

    /// Changes a column to a wider type, given as `name type`, and enables type widening.
    pub fn widen_column(&mut self, column: &str) -> Result<()> {
        let (mut path, wider) = ddl::parse_nested_column(column)?;
        path.push(wider.name.clone());
        self.ensure_unreferenced(&path, "widened")?;
        let (mut type_changed, column) = (false, position(&self.fields, &path[0])?);
        let before = self.fields[column].clone();
        self.edit_field(&path, |fields, index| {
            let field = &mut fields[index];
            let mut changes = match field.metadata.remove(TYPE_CHANGES) {
                Some(MetadataValue::Other(serde_json::Value::Array(earlier))) => earlier,
                _ => Vec::new(),
            };
            let Some(widened) = widen(&field.data_type, &wider.data_type, &[], &mut changes) else {
                let (from, to) = (type_text(&field.data_type), type_text(&wider.data_type));
                bail!(
                    InvalidInput,
                    "{:?} cannot be widened from {from} to {to}; overwrite the table with a new schema instead",
                    field.name
                );
            };
            type_changed = field.data_type != widened;
            field.data_type = widened;
            let spelling =
                rules::text(&wider, TEXT_TYPE).map_or(type_text(&wider.data_type), str::to_owned);
            field.metadata.insert(TEXT_TYPE.into(), spelling.into());
            if !changes.is_empty() {
                field.metadata.insert(TYPE_CHANGES.into(), MetadataValue::Other(changes.into()));
            }
            Ok(())
        })?;
        if !is_as_wide(&self.fields[column], &before) {
            bail!(
                InvalidInput,
                "{:?} cannot be widened to a length that its strings may not have; overwrite the table with a new schema instead",
                path.join(".")
            );
        }
        if type_changed {
            self.set_property("delta.enableTypeWidening", "true")?;
        }
        Ok(())
    }

    /// Sets the comment of the column or struct field at `path`.
    pub fn comment_column(&mut self, path: &str, comment: &str) -> Result<()> {
        self.edit_field(&parse_column_path(path), |fields, index| {
            fields[index].metadata.insert("comment".into(), comment.into());
            Ok(())
        })
    }

    /// Adds a CHECK constraint in Spark SQL. The caller tests it on the existing rows.
    pub fn add_check(&mut self, name: &str, sql: &str) -> Result<()> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            bail!(
                InvalidInput,
                "{name:?} cannot name a constraint; use letters, digits and underscores"
            );
        }
        let key = format!("{}{}", keys::CONSTRAINT, name.to_lowercase());
        match self.metadata.configuration.insert(key, sql.to_owned()) {
            Some(_) => {
                bail!(AlreadyExists, "there is a constraint {name:?} already; drop it first")
            }
            None => Ok(()),
        }
    }

    /// Drops a CHECK constraint.
    pub fn drop_check(&mut self, name: &str) -> Result<()> {
        let properties = &mut self.metadata.configuration;
        let names = || properties.keys().filter_map(|key| key.strip_prefix(keys::CONSTRAINT));
        let Some(found) = names().find(|other| same_name(other, name)) else {
            bail!(InvalidInput, "there is no constraint {name:?}{}", nearest(name, names()));
        };
        let key = format!("{}{found}", keys::CONSTRAINT);
        properties.remove(&key);
        Ok(())
    }

    fn is_partition(&self, column: &str) -> bool {
        self.metadata.partition_columns.iter().any(|partition| same_name(partition, column))
    }

    fn edit_field(
        &mut self,
        path: &[String],
        edit: impl FnOnce(&mut Vec<StructField>, usize) -> Result<()>,
    ) -> Result<()> {
        let Some((name, parent)) = path.split_last() else { return Ok(()) };
        self.edit_columns(|columns| {
            edit_at(columns, parent, |fields| {
                let index = position(fields, name)?;
                edit(fields, index)
            })
        })
    }

    /// The path of a column that may lose its name.
    fn detachable(&mut self, path: &str, verb: &str) -> Result<Vec<String>> {
        if !Feature::COLUMN_MAPPING.is_used(&self.metadata, &StructType::new_unchecked([])) {
            bail!(
                InvalidInput,
                "a column can be {verb} only under column mapping; set {} = name first",
                keys::MAPPING_MODE
            );
        }
        // If this same change switches mapping on, the old name is the one in the files.
        self.map_columns()?;
        let path = parse_column_path(path);
        self.ensure_unreferenced(&path, verb)?;
        Ok(path)
    }

    /// Fails if a constraint or a generated column mentions the column.
    fn ensure_unreferenced(&self, path: &[String], verb: &str) -> Result<()> {
        let mut invariants = Vec::new();
        rules::collect_invariants(&StructType::new_unchecked(self.fields.clone()), &mut invariants);
        let constraints = self.metadata.configuration.iter().filter_map(|(key, sql)| {
            Some((format!("the constraint {}", key.strip_prefix(keys::CONSTRAINT)?), sql.clone()))
        });
        let generated = self.fields.iter().filter_map(|field| match ColumnRule::of(field)? {
            ColumnRule::Generated(sql) => {
                Some((format!("the generated column {}", field.name), sql))
            }
            _ => None,
        });
        let invariants = invariants.into_iter().map(|check| (check.label, check.sql));
        match constraints.chain(generated).chain(invariants).find(|(_, sql)| mentions(sql, path)) {
            Some((user, _)) => bail!(
                InvalidInput,
                "{:?} cannot be {verb}, because {user} uses it; drop that first",
                path.join(".")
            ),
            None => Ok(()),
        }
    }

    /// Keeps the list of columns with statistics in step with a rename, or with a drop.
    fn update_stats_columns(&mut self, path: &[String], new_name: Option<&str>) {
        let Some(list) = self.metadata.configuration.get_mut(keys::STATS_COLUMNS) else { return };
        let Some(before) = ddl::parse_column_list(list) else { return };
        let updated = before.iter().cloned().filter_map(|mut names| {
            if names.len() >= path.len() && names.iter().zip(path).all(|(a, b)| same_name(a, b)) {
                new_name?.clone_into(&mut names[path.len() - 1]);
            }
            Some(names)
        });
        let after = updated.collect_vec();
        if after != before {
            *list = ddl::column_list(&after);
        }
    }
}

/// Whether `sql` names the column at `path`, a field within it, or a struct around it.
fn mentions(sql: &str, path: &[String]) -> bool {
    let Ok(tokens) = ddl::tokens(sql) else { return true };
    let in_name = |token: &Token| matches!(token, Token::Word(_) | Token::Period);
    let chains = tokens.chunk_by(|a, b| {
        (in_name(a) && *b == Token::LParen)
            || (in_name(a) && in_name(b) && (*a == Token::Period || *b == Token::Period))
    });
    // A word before a bracket is a function, or `IN`, `AND` and the like.
    chains
        .filter(|chain| {
            matches!(chain, [Token::Word(_), ..]) && chain.last() != Some(&Token::LParen)
        })
        .any(|chain| {
            let names = chain.iter().filter_map(|token| match token {
                Token::Word(word) => Some(&word.value),
                _ => None,
            });
            names.zip(path).all(|(a, b)| same_name(a, b))
        })
}

/// `from` with the wider leaves of `to`, each recorded in `changes`. `None` if one is not wider.
fn widen(
    from: &DataType,
    to: &DataType,
    within: &[&str],
    changes: &mut Vec<serde_json::Value>,
) -> Option<DataType> {
    let mut inner = |from, to, step| widen(from, to, &[within, &[step]].concat(), changes);
    match (from, to) {
        (DataType::Array(from), DataType::Array(to)) => {
            let mut array = from.clone();
            array.element_type = inner(&from.element_type, &to.element_type, "element")?;
            Some(DataType::Array(array))
        }
        (DataType::Map(from), DataType::Map(to)) => {
            let mut map = from.clone();
            map.key_type = inner(&from.key_type, &to.key_type, "key")?;
            map.value_type = inner(&from.value_type, &to.value_type, "value")?;
            Some(DataType::Map(map))
        }
        _ if type_text(from) == type_text(to) => Some(from.clone()),
        (DataType::Primitive(narrow), DataType::Primitive(wide)) if is_wider(narrow, wide) => {
            let mut change = json!({"fromType": narrow, "toType": wide});
            if !within.is_empty() {
                change["fieldPath"] = within.join(".").into();
            }
            changes.push(change);
            Some(to.clone())
        }
        _ => None,
    }
}

/// <https://github.com/delta-io/delta/blob/master/PROTOCOL.md#type-widening>
pub(crate) fn is_wider(from: &PrimitiveType, to: &PrimitiveType) -> bool {
    use PrimitiveType::{Byte, Date, Decimal, Double, Float, Integer, Long, Short, TimestampNtz};
    match (from, to) {
        (Byte, Short) | (Byte | Short, Integer) | (Byte | Short | Integer, Long) => true,
        (Byte | Short | Integer | Float, Double) | (Date, TimestampNtz) => true,
        (Byte | Short | Integer, Decimal(to)) => to.precision() - to.scale() >= 10,
        (Long, Decimal(to)) => to.precision() - to.scale() >= 20,
        (Decimal(from), Decimal(to)) => {
            to.scale() >= from.scale()
                && to.precision() - to.scale() >= from.precision() - from.scale()
        }
        _ => false,
    }
}
