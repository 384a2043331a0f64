//! Names of schemas and tables.

use std::fmt;
use std::iter::Peekable;
use std::str::{Chars, FromStr};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::limits::MAX_NAME_CHARS;
use crate::{Error, Result};

/// A table's full name, `catalog.schema.table`. Case is kept as given.
///
/// ```
/// let name: uc_client::TableName = "main.sales.`orders #1`".parse()?;
/// assert_eq!(name.table(), "orders #1");
/// assert_eq!(name, uc_client::TableName::new("main", "sales", "orders #1")?);
/// # Ok::<(), uc_client::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TableName {
    schema: SchemaName,
    table: Box<str>,
}

/// A schema's full name, `catalog.schema`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SchemaName {
    catalog: Box<str>,
    schema: Box<str>,
}

impl TableName {
    /// A name from its three parts, which are taken literally and not unquoted.
    pub fn new(
        catalog: impl AsRef<str>,
        schema: impl AsRef<str>,
        table: impl AsRef<str>,
    ) -> Result<Self> {
        SchemaName::new(catalog, schema)?.table(table)
    }

    /// The first part.
    pub fn catalog(&self) -> &str {
        self.schema.catalog()
    }

    /// The second part.
    pub fn schema(&self) -> &str {
        self.schema.schema()
    }

    /// The third part.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The full name of the schema that holds the table.
    pub fn schema_name(&self) -> &SchemaName {
        &self.schema
    }

    pub(crate) fn encoded(&self) -> String {
        format!("{}.{}", self.schema.encoded(), encode(&self.table))
    }
}

impl SchemaName {
    /// A name from its two parts, which are taken literally and not unquoted.
    pub fn new(catalog: impl AsRef<str>, schema: impl AsRef<str>) -> Result<Self> {
        Ok(Self {
            catalog: checked(catalog.as_ref())?.into(),
            schema: checked(schema.as_ref())?.into(),
        })
    }

    /// The first part.
    pub fn catalog(&self) -> &str {
        &self.catalog
    }

    /// The second part.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The name of a table in this schema.
    pub fn table(&self, table: impl AsRef<str>) -> Result<TableName> {
        Ok(TableName { schema: self.clone(), table: checked(table.as_ref())?.into() })
    }

    pub(crate) fn encoded(&self) -> String {
        format!("{}.{}", encode(&self.catalog), encode(&self.schema))
    }
}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match split_name(name)?.as_slice() {
            [catalog, schema, table] => Self::new(catalog, schema, table),
            _ => Err(invalid(name, "a table is named catalog.schema.table")),
        }
    }
}

impl FromStr for SchemaName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match split_name(name)?.as_slice() {
            [catalog, schema] => Self::new(catalog, schema),
            _ => Err(invalid(name, "a schema is named catalog.schema")),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.schema, quoted(&self.table)))
    }
}

impl fmt::Display for SchemaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", quoted(&self.catalog), quoted(&self.schema)))
    }
}

macro_rules! text_conversions {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl TryFrom<&str> for $name {
            type Error = Error;

            fn try_from(name: &str) -> Result<Self> {
                name.parse()
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(name: String) -> Result<Self> {
                name.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    )*};
}

text_conversions!(TableName, SchemaName);

/// Splits a dotted name of any length into checked parts. Backticks quote a part, and two of them
/// inside the quotes stand for one.
pub fn split_name(name: &str) -> Result<Vec<String>> {
    let mut chars = name.trim().chars().peekable();
    let mut parts = Vec::new();
    loop {
        let part = next_part(&mut chars).map_err(|reason| invalid(name, reason))?;
        check(&part).map_err(|reason| invalid(name, reason))?;
        parts.push(part);
        match chars.next() {
            None => return Ok(parts),
            Some('.') => {}
            Some(_) => {
                return Err(invalid(
                    name,
                    "a part with a space or a backtick must be wholly in backticks",
                ));
            }
        }
    }
}

fn next_part(chars: &mut Peekable<Chars<'_>>) -> Result<String, &'static str> {
    if chars.next_if_eq(&'`').is_none() {
        let plain = |c: &char| !matches!(c, '.' | '`') && !c.is_whitespace();
        return Ok(std::iter::from_fn(|| chars.next_if(plain)).collect());
    }
    let mut part = String::new();
    loop {
        match chars.next().ok_or("a backtick is not closed")? {
            '`' if chars.next_if_eq(&'`').is_none() => return Ok(part),
            c => part.push(c),
        }
    }
}

/// The API joins parts with dots and has no quoting, so a dot in a part would name another object.
fn check(part: &str) -> Result<(), &'static str> {
    if part.is_empty() {
        Err("a part is empty")
    } else if part.chars().count() > MAX_NAME_CHARS {
        Err("a part is longer than 255 characters")
    } else if part.contains(|c: char| matches!(c, '.' | '/') || c.is_control()) {
        Err("a part cannot hold a dot, a slash or a control character")
    } else {
        Ok(())
    }
}

pub(crate) fn checked(part: &str) -> Result<&str> {
    check(part).map_err(|reason| invalid(part, reason))?;
    Ok(part)
}

fn invalid(name: &str, reason: &'static str) -> Error {
    let name = name.to_owned();
    Error::InvalidName { name, reason }
}

fn quoted(part: &str) -> String {
    if part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-')) {
        part.to_owned()
    } else {
        format!("`{}`", part.replace('`', "``"))
    }
}

/// Percent-encodes one part for a URL's path.
pub(crate) fn encode(part: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(part, RESERVED)
}
