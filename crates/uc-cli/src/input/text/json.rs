//! JSON Lines, with each number's digits kept as they were written.

use std::borrow::Cow;
use std::io::BufRead;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Cell, InputFile, Keys, Kind, NOT_UTF8, Options, Pass, Place, open, utf8};

/// Gives each line's object to `pass`.
pub fn read(file: &InputFile, options: &Options, pass: &mut dyn Pass) -> Result<()> {
    let mut last_line_of_column = Vec::new();
    for (line, bytes) in (1..).zip(open(file, options)?.split(b'\n')) {
        let (place, bytes) = (Place { file, line: Some(line) }, bytes?);
        let text = utf8(&bytes, place)?.trim();
        if text.is_empty() {
            continue;
        }
        ensure!(!bytes.contains(&0), "{place}: {NOT_UTF8}");
        let members = members(text).map_err(|error| {
            anyhow!("{place}: {error}; JSON Lines has one whole object on each line")
        })?;
        for (name, cell) in &members {
            let column = pass.column(name, place)?;
            if column >= last_line_of_column.len() {
                last_line_of_column.resize(column + 1, 0);
            }
            if std::mem::replace(&mut last_line_of_column[column], line) == line {
                bail!(
                    "{place}: two keys are called {name:?}, and Delta ignores letter case; rename one"
                );
            }
            pass.cell(column, cell, place)?;
        }
        let own = members.iter().map(|(name, _)| &**name).collect_vec();
        Keys::of(file, &own, pass)?.end_row(pass, place)?;
    }
    Ok(())
}

/// An object's keys and values, in order.
pub fn members(json: &str) -> Result<Vec<(String, Cell<'_>)>> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let members =
        parser.deserialize_map(Members).and_then(|members| parser.end().map(|()| members));
    let members = members.map_err(without_line)?;
    members.into_iter().map(|(name, value)| Ok((name, cell(value)?))).collect()
}

/// An array's items.
pub fn items(json: &str) -> Result<Vec<Cell<'_>>> {
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(without_line)?;
    items.into_iter().map(cell).collect()
}

fn cell(value: &RawValue) -> Result<Cell<'_>> {
    let json = value.get();
    let (text, kind) = match json.as_bytes()[0] {
        b'n' => return Ok(Cell::NULL),
        b'"' => (Cow::Owned(serde_json::from_str(json).map_err(without_line)?), Kind::String),
        b'[' | b'{' => (json.into(), Kind::Nested),
        _ => (json.into(), Kind::Literal),
    };
    Ok(Cell { text, kind })
}

/// The parser sees one line at a time, so its own count is always 1.
fn without_line(error: serde_json::Error) -> anyhow::Error {
    anyhow!(error.to_string().replace(" at line 1 column ", " at character "))
}

/// Keeps the order of the keys, and any repeats, which a map would hide.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
