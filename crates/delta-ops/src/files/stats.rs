//! File statistics: writing them, and reading them as bounds that are safe to prune on.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use delta_kernel::schema::PrimitiveType;
use serde::de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::Value;

/// How many characters of a string Spark keeps in a bound, and so do we.
const STRING_PREFIX: usize = 32;
/// 1973-01-01, by when every zone's offset was in whole minutes, in microseconds.
const FIRST_WHOLE_MINUTE_OFFSETS: i64 = 94_694_400_000_000;
const MINUTE: i64 = 60_000_000;

/// What a writer saw in one leaf column of one file.
#[derive(Debug, Clone)]
pub struct ColumnStats {
    /// The physical names from the top-level column down to the leaf.
    pub path: Vec<String>,
    /// The leaf's type, unless it is an array, a map or a variant.
    pub kind: Option<PrimitiveType>,
    /// The rows that are null.
    pub nulls: u64,
    /// The lowest and highest value. `None` if all are null, or any is NaN.
    pub bounds: Option<(Value<'static>, Value<'static>)>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Tree {
    Leaf(Box<RawValue>),
    Branch(BTreeMap<String, Tree>),
}

impl Tree {
    fn insert(&mut self, path: &[String], value: Option<Box<RawValue>>) {
        match (path.split_first(), self, value) {
            (_, _, None) | (Some(_), Self::Leaf(_), _) => {}
            (None, node, Some(value)) => *node = Self::Leaf(value),
            (Some((name, rest)), Self::Branch(children), value) => {
                children.entry(name.clone()).or_default().insert(rest, value);
            }
        }
    }
}

impl Default for Tree {
    fn default() -> Self {
        Self::Branch(BTreeMap::new())
    }
}

/// The `stats` of a new file.
pub fn stats_json(rows: u64, columns: &[ColumnStats]) -> String {
    #[derive(Serialize, Default)]
    #[serde(rename_all = "camelCase")]
    struct Stats {
        num_records: u64,
        min_values: Tree,
        max_values: Tree,
        null_count: Tree,
        tight_bounds: bool,
    }
    let mut stats = Stats { num_records: rows, tight_bounds: true, ..Stats::default() };
    for column in columns {
        stats.null_count.insert(&column.path, to_raw_value(&column.nulls).ok());
        if let (Some((min, max)), Some(kind)) = (&column.bounds, &column.kind)
            && let Some((min, max)) = bound_json(min, kind, false).zip(bound_json(max, kind, true))
        {
            stats.min_values.insert(&column.path, Some(min));
            stats.max_values.insert(&column.path, Some(max));
        }
    }
    serde_json::to_string(&stats).unwrap_or_else(|_| format!(r#"{{"numRecords":{rows}}}"#))
}

fn bound_json(value: &Value, kind: &PrimitiveType, upper: bool) -> Option<Box<RawValue>> {
    use PrimitiveType as Type;
    match (value, kind) {
        (Value::Text(text), _) => to_raw_value(&shorten(text, upper)?).ok(),
        (Value::Bool(_) | Value::Bytes(_), _) => None,
        (Value::Float(value), _) if !value.is_finite() => None,
        // With all its digits, so that a float's bound holds once the column is a double.
        (Value::Float(_), _) => RawValue::from_string(value.text(&Type::Double)?).ok(),
        (_, Type::Date | Type::Timestamp | Type::TimestampNtz) => {
            to_raw_value(&value.text(kind)?).ok()
        }
        _ => RawValue::from_string(value.text(kind)?).ok(),
    }
}

/// A short string that bounds `text` from below or from above.
fn shorten(text: &str, upper: bool) -> Option<String> {
    let Some((cut, next)) = text.char_indices().nth(STRING_PREFIX) else {
        return Some(text.to_owned());
    };
    match (upper, next) {
        (false, _) => Some(text[..cut].to_owned()),
        (true, char::MAX) => None,
        (true, _) => Some(format!("{}{}", &text[..cut], char::MAX)),
    }
}

pub(super) fn num_records(stats: &str) -> Option<u64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Count {
        num_records: Option<u64>,
    }
    // Nearly every writer puts the count first, which spares us parsing the rest.
    let leading = stats
        .strip_prefix(r#"{"numRecords":"#)
        .and_then(|rest| rest.split([',', '}']).next()?.trim_start().parse().ok());
    leading.or_else(|| serde_json::from_str::<Count>(stats).ok()?.num_records)
}

/// `stats` with one entry set, and the digits of the others untouched.
pub(super) fn with_entry(stats: Option<&str>, key: &str, value: &impl Serialize) -> String {
    let mut entries: BTreeMap<String, Box<RawValue>> =
        stats.and_then(|stats| serde_json::from_str(stats).ok()).unwrap_or_default();
    entries.extend(to_raw_value(value).map(|value| (key.to_owned(), value)));
    // In reverse order, the count comes before the bounds.
    let entries =
        entries.iter().rev().map(|(key, value)| format!("{}:{value}", serde_json::json!(key)));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}

/// `old`, with what it says of the top-level `columns` replaced by all that `new` says.
pub(super) fn with_columns(old: Option<&str>, new: &str, columns: &[&str]) -> String {
    type Entries = BTreeMap<String, Box<RawValue>>;
    let section = |stats: Option<&str>, name: &str| -> Entries {
        let entries: Option<Entries> = stats.and_then(|stats| serde_json::from_str(stats).ok());
        entries
            .and_then(|entries| serde_json::from_str(entries.get(name)?.get()).ok())
            .unwrap_or_default()
    };
    ["minValues", "maxValues", "nullCount"].into_iter().fold(new.to_owned(), |merged, name| {
        let mut entries = section(old, name);
        entries.retain(|column, _| !columns.contains(&column.as_str()));
        entries.extend(section(Some(new), name));
        with_entry(Some(&merged), name, &entries)
    })
}

/// One fact about one column of one file.
#[derive(Debug, Clone, PartialEq)]
pub enum Stat<'a> {
    /// No value is lower.
    Min(Value<'a>),
    /// No value is higher, except that a float column may also hold NaN.
    Max(Value<'a>),
    /// The rows that are null. Only none and all can be relied on.
    Nulls(u64),
}

/// Reads chosen columns from the `stats` of any writer.
#[derive(Debug, Default)]
pub struct StatsReader {
    root: Node,
}

#[derive(Debug, Default)]
struct Node {
    leaf: Option<(usize, PrimitiveType)>,
    children: BTreeMap<String, Node>,
}

impl StatsReader {
    /// A reader of the leaves with these physical paths and types.
    pub fn new(leaves: impl IntoIterator<Item = (Vec<String>, PrimitiveType)>) -> Self {
        let mut root = Node::default();
        for (index, (path, kind)) in leaves.into_iter().enumerate() {
            let node = path
                .into_iter()
                .fold(&mut root, |node, name| node.children.entry(name).or_default());
            node.leaf = Some((index, kind));
        }
        Self { root }
    }

    /// Calls `found` with each fact and the index of its leaf. What cannot be read proves nothing,
    /// so it is passed over.
    pub fn read(&self, stats: &str, mut found: impl FnMut(usize, Stat)) {
        let walk = Walk { node: &self.root, section: None, found: &mut found };
        let _ = walk.deserialize(&mut serde_json::Deserializer::from_str(stats));
    }
}

#[derive(Clone, Copy)]
enum Section {
    Min,
    Max,
    Nulls,
}

struct Walk<'a> {
    node: &'a Node,
    section: Option<Section>,
    found: &'a mut dyn FnMut(usize, Stat),
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let (Some((index, kind)), Some(section)) = (&self.node.leaf, self.section) else {
            return json.deserialize_any(self);
        };
        let raw = <&RawValue>::deserialize(json)?.get();
        let text = match raw.as_bytes() {
            [b'"', ..] => serde_json::from_str::<Text>(raw).map_err(D::Error::custom)?.0,
            [b'n' | b'{' | b'[', ..] => return Ok(()),
            _ => raw.into(),
        };
        let stat = match section {
            Section::Min => safe_bound(&text, kind, false).map(Stat::Min),
            Section::Max => safe_bound(&text, kind, true).map(Stat::Max),
            Section::Nulls => text.parse().ok().map(Stat::Nulls),
        };
        stat.into_iter().for_each(|stat| (self.found)(*index, stat));
        Ok(())
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("statistics")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// Spark has one null count for a user-defined type, which we read as a struct.
    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(key)) = map.next_key()? {
            let next = match (self.section, &*key) {
                (Some(section), key) => self.node.children.get(key).map(|node| (node, section)),
                (None, "minValues") => Some((self.node, Section::Min)),
                (None, "maxValues") => Some((self.node, Section::Max)),
                (None, "nullCount") => Some((self.node, Section::Nulls)),
                (None, _) => None,
            };
            match next {
                Some((node, section)) => {
                    map.next_value_seed(Walk { node, section: Some(section), found: self.found })?;
                }
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Widens a logged bound by as much as a writer may have rounded it.
fn safe_bound<'a>(text: &'a str, kind: &PrimitiveType, upper: bool) -> Option<Value<'a>> {
    use PrimitiveType as Type;
    Some(match (Value::parse(text, kind)?, kind) {
        (Value::Bytes(_), _) => return None,
        (Value::Float(value), _) if value.is_nan() => return None,
        // The text may be that of a float, from before the column was widened to a double.
        (Value::Float(value), Type::Double) => {
            let as_float = f64::from(value as f32);
            Value::Float(if upper { value.max(as_float) } else { value.min(as_float) })
        }
        // Timestamps are cut to milliseconds, and Spark cuts a zone's offset to minutes.
        (Value::Int(micros), Type::Timestamp | Type::TimestampNtz) => {
            let is_old = *kind == Type::Timestamp && micros < FIRST_WHOLE_MINUTE_OFFSETS;
            let slack = if is_old { MINUTE } else { 0 };
            Value::Int(micros.checked_add(if upper { slack + 999 } else { -slack })?)
        }
        // deltalake 1.5 clamps a whole decimal to 64 bits.
        (Value::Decimal(_), _) if matches!(text.parse(), Ok(i64::MIN | i64::MAX)) => return None,
        // Some writers pass decimals through a double, which keeps 15 digits.
        (Value::Decimal(digits), Type::Decimal(decimal)) => {
            let (slack, limit) =
                (digits.abs() / 10_i128.pow(15), 10_i128.pow(decimal.precision().into()) - 1);
            Value::Decimal((digits + if upper { slack } else { -slack }).clamp(-limit, limit))
        }
        // A long string may be a bare prefix, or end in a tie-breaker below some characters.
        (Value::Text(text), _)
            if upper && (text.len() >= STRING_PREFIX || text.ends_with('\u{fffd}')) =>
        {
            // Half of a character that Spark cut in two becomes a question mark.
            let prefix = text.trim_end_matches('\u{fffd}').trim_end_matches('?');
            Value::Text(format!("{prefix}{0}{0}", char::MAX).into())
        }
        (value, _) => value,
    })
}
