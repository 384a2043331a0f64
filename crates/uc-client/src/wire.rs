//! Decoding that forgives what servers really send: null for anything, numbers as text.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Properties;

/// Reads null as the type's default.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Reads a map of properties, leaving out those that are null.
pub(crate) fn properties<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Properties, D::Error> {
    let entries: BTreeMap<String, Value> = or_default(deserializer)?;
    let entries = entries.into_iter().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    });
    Ok(entries.collect())
}

/// Reads a count, version or time given as a number or as text. A negative one means "none".
pub(crate) fn unsigned<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Number {
        Plain(i64),
        Text(String),
    }
    let number = match Option::deserialize(deserializer)? {
        None => return Ok(None),
        Some(Number::Plain(number)) => number,
        Some(Number::Text(text)) => text.parse().map_err(serde::de::Error::custom)?,
    };
    Ok(u64::try_from(number).ok())
}

/// Says what is wrong with a reply. serde's own message may quote a value, which may be a key.
pub(crate) fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    if message.starts_with("missing field") {
        message
    } else if error.is_data() {
        "a value has an unexpected type".to_owned()
    } else {
        format!("it is not valid JSON (line {}, column {})", error.line(), error.column())
    }
}

/// A location as catalogs store it: with no trailing slash, and `s3` for Hadoop's `s3a`.
pub(crate) fn location(url: &url::Url) -> String {
    let text = url.as_str().trim_end_matches('/');
    match text.strip_prefix("s3a://") {
        Some(rest) => format!("s3://{rest}"),
        None => text.to_owned(),
    }
}
