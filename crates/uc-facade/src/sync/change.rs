//! How the tables of a sync differ from an earlier state.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use uc_client::TableName;

use super::state::{Column, Known, Seen};
use super::{Namespace, Sorted, SyncState};

/// How one table differs from the previous state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableChange {
    /// The table.
    pub name: TableName,
    /// What happened to it.
    #[serde(rename = "change")]
    pub kind: ChangeKind,
    /// The version in the previous state, if the table had been read.
    pub previous_version: Option<u64>,
    /// The version now, if the table can be read.
    pub version: Option<u64>,
    /// How its columns differ, if it was read both times.
    pub columns: ColumnChanges,
}

/// What happened to a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The state does not know it.
    New,
    /// It has new commits.
    Changed,
    /// The catalog no longer lists a table by this name.
    Dropped,
    /// Its log has another id or an earlier version, so its resume point is of no use.
    Recreated,
    /// It cannot be read, and the state does not know that.
    Unloadable,
    /// It can be read, and could not before. It may have new commits too.
    Recovered,
}

/// How a table's top-level columns differ. A renamed column is one removed and one added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnChanges {
    /// The names of the new columns.
    pub added: Vec<String>,
    /// The names of those that are gone.
    pub removed: Vec<String>,
    /// Those with another type, as a struct with a new field has.
    pub retyped: Vec<RetypedColumn>,
}

/// A column whose type has changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RetypedColumn {
    /// Its name.
    pub name: String,
    /// Its previous type.
    pub from: String,
    /// Its type now.
    pub to: String,
}

/// The changes in `namespaces`, in order of name. What `state` knows of others is no change.
pub(super) fn since(
    state: &SyncState,
    entries: &BTreeMap<TableName, Sorted>,
    namespaces: &[Namespace],
) -> Vec<TableChange> {
    // Databricks answers to a name in any case, and lists it in its own.
    let spellings = entries
        .keys()
        .flat_map(|name| namespaces.iter().filter_map(|asked| asked.as_spelled_in(name)));
    let listed: HashSet<_> = spellings.chain(namespaces.iter().cloned()).collect();
    let missing = state
        .names()
        .filter(|name| !entries.contains_key(name) && listed.iter().any(|place| place.holds(name)));
    let mut changes: Vec<_> = (entries.keys().chain(missing))
        .filter_map(|name| compare(name, state.get(name), entries.get(name)))
        .collect();
    changes.sort_by(|a, b| a.name.cmp(&b.name));
    changes
}

fn compare(name: &TableName, known: Option<&Known>, entry: Option<&Sorted>) -> Option<TableChange> {
    let before = known.and_then(|known| known.last_read.as_ref());
    let was_unloadable = known.is_some_and(|known| known.unloadable);
    let (kind, now) = match entry {
        None | Some(Sorted::Skipped(_)) => (known.map(|_| ChangeKind::Dropped)?, None),
        Some(Sorted::Unloadable(_)) => ((!was_unloadable).then_some(ChangeKind::Unloadable)?, None),
        Some(Sorted::Readable(table)) => {
            let kind = match before {
                Some(old) if old.id != table.id || old.version > table.version => {
                    ChangeKind::Recreated
                }
                _ if was_unloadable => ChangeKind::Recovered,
                None => ChangeKind::New,
                Some(old) if old.version < table.version => ChangeKind::Changed,
                Some(_) => return None,
            };
            (kind, Some(Seen::from(&**table)))
        }
    };
    let columns = before
        .zip(now.as_ref())
        .map(|(old, new)| ColumnChanges::between(&old.columns, &new.columns));
    Some(TableChange {
        name: name.clone(),
        kind,
        previous_version: before.map(|old| old.version),
        version: now.map(|new| new.version),
        columns: columns.unwrap_or_default(),
    })
}

impl ColumnChanges {
    fn between(old: &[Column], new: &[Column]) -> Self {
        let find = |columns: &[Column], name: &str| {
            columns.iter().find(|column| column.name == name).map(|column| column.type_text.clone())
        };
        let only_in = |these: &[Column], others: &[Column]| {
            let names = these.iter().map(|column| column.name.clone());
            names.filter(|name| find(others, name).is_none()).collect()
        };
        let retyped = new.iter().filter_map(|Column { name, type_text: to }| {
            let from = find(old, name).filter(|from| from != to)?;
            Some(RetypedColumn { name: name.clone(), from, to: to.clone() })
        });
        Self { added: only_in(new, old), removed: only_in(old, new), retyped: retyped.collect() }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Dropped => "dropped",
            Self::Recreated => "recreated",
            Self::Unloadable => "unloadable",
            Self::Recovered => "recovered",
        })
    }
}

/// Such as `+email, -fax, id: int -> bigint`, and nothing if the columns are the same.
impl fmt::Display for ColumnChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let added = self.added.iter().map(|name| format!("+{name}"));
        let removed = self.removed.iter().map(|name| format!("-{name}"));
        let retyped = self
            .retyped
            .iter()
            .map(|RetypedColumn { name, from, to }| format!("{name}: {from} -> {to}"));
        f.pad(&Vec::from_iter(added.chain(removed).chain(retyped)).join(", "))
    }
}
