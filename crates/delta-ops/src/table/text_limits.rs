//! The lengths of `char` and `varchar`, which the log knows as `string`.
//!
//! Spark keeps them in the metadata of the top-level column, as the spelling of its whole type.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::draft::lasting_name;
use super::rules::text;
use super::schema::edit_all;
use super::{ddl, type_text};
use crate::{DataType, StructField};

pub(super) const TEXT_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// The length that a string must keep to, in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextLimit {
    /// `string`.
    None,
    /// `varchar(n)`.
    AtMost(usize),
    /// `char(n)`, which is padded with spaces.
    Exactly(usize),
}

/// The limit on each string within `field`, in schema order. Empty if the field states none.
pub fn text_limits(field: &StructField) -> Vec<TextLimit> {
    let tokens = text(field, TEXT_TYPE).and_then(|text| ddl::tokens(text).ok()).unwrap_or_default();
    let limit = |at: usize| {
        let Token::Word(word) = &tokens[at] else { return None };
        match (word.value.to_lowercase().as_str(), &tokens[at + 1..]) {
            (_, [Token::Colon, ..]) => None,
            ("varchar", [_, Token::Number(n, _), ..]) => n.parse().ok().map(TextLimit::AtMost),
            ("char", [_, Token::Number(n, _), ..]) => n.parse().ok().map(TextLimit::Exactly),
            ("string", _) => Some(TextLimit::None),
            _ => None,
        }
    };
    (0..tokens.len()).filter_map(limit).collect()
}

impl TextLimit {
    /// Whether every string that meets `self` meets `wider` as it is.
    fn widens_to(self, wider: Self) -> bool {
        match (self, wider) {
            (_, Self::None) => true,
            (Self::AtMost(own) | Self::Exactly(own), Self::AtMost(other)) => own <= other,
            _ => self == wider,
        }
    }
}

impl fmt::Display for TextLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("string"),
            Self::AtMost(length) => write!(f, "varchar({length})"),
            Self::Exactly(length) => write!(f, "char({length})"),
        }
    }
}

/// The limits within a column, by the way to each string. The way outlasts a rename.
type Limits = HashMap<Vec<String>, TextLimit>;

/// Keeps the spelling of `column` true once fields within it have been added, changed or dropped.
/// A field that has a spelling of its own, as a new one does, hands it up.
pub(super) fn respell(column: &mut StructField, before: Option<&StructField>) {
    let mut limits = Limits::new();
    if let Some(before) = before {
        note(before, &[], &mut limits);
    }
    if before.is_none_or(|before| text(before, TEXT_TYPE) != text(column, TEXT_TYPE)) {
        note(column, &[], &mut limits);
    }
    note_within(&column.data_type, &[], &mut limits);
    edit_all(std::slice::from_mut(column), &mut |field| drop(field.metadata.remove(TEXT_TYPE)));
    if limits.values().any(|limit| *limit != TextLimit::None) {
        let mut limit = |way: &[String]| limits.get(way).copied().unwrap_or(TextLimit::None);
        let spelling = spell(&column.data_type, &[], &mut limit);
        column.metadata.insert(TEXT_TYPE.into(), spelling.into());
    }
}

/// Whether the strings within `column` may be all that they could be within `before`.
pub(super) fn is_as_wide(column: &StructField, before: &StructField) -> bool {
    let (mut old, mut new) = (Limits::new(), Limits::new());
    note(before, &[], &mut old);
    note(column, &[], &mut new);
    new.iter().all(|(way, limit)| old.get(way).unwrap_or(&TextLimit::None).widens_to(*limit))
}

fn note(field: &StructField, way: &[String], limits: &mut Limits) {
    let mut stated = text_limits(field).into_iter();
    spell(&field.data_type, way, &mut |way| {
        limits.extend(stated.next().map(|limit| (way.to_vec(), limit)));
        TextLimit::None
    });
}

fn note_within(kind: &DataType, way: &[String], limits: &mut Limits) {
    let DataType::Struct(fields) = kind else { return };
    for field in fields.fields() {
        let way = [way, &[lasting_name(field).to_owned()]].concat();
        note(field, &way, limits);
        note_within(&field.data_type, &way, limits);
    }
}

/// A type in Spark's words, with each string as `limit` says.
fn spell(kind: &DataType, way: &[String], limit: &mut dyn FnMut(&[String]) -> TextLimit) -> String {
    let mut part = |kind, step: &str| spell(kind, &[way, &[step.to_owned()]].concat(), limit);
    match kind {
        DataType::Array(array) => format!("array<{}>", part(&array.element_type, "element")),
        DataType::Map(map) => {
            format!("map<{},{}>", part(&map.key_type, "key"), part(&map.value_type, "value"))
        }
        DataType::Struct(fields) => {
            let mut fields = fields.fields().map(|field| {
                format!(
                    "{}:{}",
                    ddl::quoted(&field.name),
                    part(&field.data_type, lasting_name(field))
                )
            });
            format!("struct<{}>", fields.join(","))
        }
        _ if *kind == DataType::STRING => limit(way).to_string(),
        _ => type_text(kind),
    }
}
