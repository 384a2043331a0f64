//! The tables that a query names.

use std::ops::ControlFlow;

use anyhow::Result;
use itertools::Itertools;
use sqlparser::ast::{Ident, ObjectName, Query, TableFactor, Visit, Visitor, visit_relations_mut};
use uc_facade::delta_ops::{Snapshot, TextLimit, collation, nearest, same_name, text_limits};
use uc_facade::polars::prelude::Schema;
use uc_facade::{Address, Scan, block_on, polars_schema};

use crate::Context;
use crate::exit::wrong_call;

/// A table, and the query's name for it.
pub struct Source {
    parts: Vec<String>,
    /// A scan of the version that has this schema.
    pub scan: Scan,
    pub schema: Schema,
    snapshot: Snapshot,
}

impl Source {
    /// The length to which the column `name` is padded, if it is a `char`.
    pub fn padding(&self, name: &str) -> Option<usize> {
        let field = self.snapshot.definition().schema().field(name)?;
        match text_limits(field)[..] {
            [TextLimit::Exactly(length)] if self.schema.get(name)?.is_string() => Some(length),
            _ => None,
        }
    }

    /// The columns that hold strings with a collation, each with the collation's name.
    pub fn collations(&self) -> impl Iterator<Item = (&str, &str)> {
        let columns = self.snapshot.definition().schema().fields();
        columns.filter_map(|field| Some((field.name.as_str(), collation(field)?)))
    }

    fn is_called(&self, name: &ObjectName) -> bool {
        let parts = parts(name);
        parts.len() == self.parts.len()
            && parts.iter().zip(&self.parts).all(|(a, b)| same_name(a, b))
    }
}

/// The names that a query reads from, and those that its `WITH`s define.
#[derive(Default)]
struct Names {
    read: Vec<ObjectName>,
    defined: Vec<String>,
}

impl Names {
    fn of(query: &Query) -> Self {
        let mut names = Self::default();
        let _ = query.visit(&mut names);
        names
    }

    fn defines(&self, name: &str) -> bool {
        self.defined.iter().any(|defined| same_name(defined, name))
    }
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let definitions = query.with.iter().flat_map(|with| &with.cte_tables);
        self.defined.extend(definitions.map(|cte| cte.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = factor {
            self.read.push(name.clone());
        }
        ControlFlow::Continue(())
    }
}

fn parts(name: &ObjectName) -> Vec<String> {
    // The tokens keep a string escaped.
    let text = |part: &Ident| match part.quote_style {
        Some('\'') => part.value.replace("''", "'"),
        _ => part.value.clone(),
    };
    name.0.iter().filter_map(|part| part.as_ident().map(text)).collect()
}

/// Opens each table once, so that all its mentions read one version.
pub fn open(
    context: &Context,
    query: &Query,
    aliases: &[(String, Address)],
) -> Result<Vec<Source>> {
    let names = Names::of(query);
    let mut sources: Vec<Source> = Vec::new();
    for name in &names.read {
        if sources.iter().any(|source| source.is_called(name)) {
            continue;
        }
        let parts = parts(name);
        let aliased =
            aliases.iter().rfind(|(alias, _)| matches!(&parts[..], [one] if same_name(alias, one)));
        let address = match (aliased, &parts[..]) {
            (Some((_, address)), _) => address.clone(),
            (None, [one]) if names.defines(one) => continue,
            (None, [place]) if place.contains('/') => place.parse()?,
            (None, [catalog, schema, table]) => (&**catalog, &**schema, &**table).try_into()?,
            _ => wrong_call!(
                "the query reads {name}; name a table as catalog.schema.table, or give --table {name}=TABLE{}",
                nearest(
                    &parts.join("."),
                    aliases.iter().map(|(alias, _)| alias).chain(&names.defined)
                )
            ),
        };
        let table = context.table(&address)?;
        let snapshot = block_on(table.snapshot())?;
        let schema = polars_schema(snapshot.definition().schema());
        sources.push(Source {
            parts,
            schema,
            scan: table.scan().snapshot(snapshot.clone()),
            snapshot,
        });
    }
    Ok(sources)
}

/// Gives each of `sources` a name of one part: its last, by which columns are qualified, unless
/// that is taken.
pub fn shorten(query: &mut Query, sources: &[Source]) -> Vec<String> {
    let names = Names::of(query);
    let last = |source: &Source| source.parts.last().map(|part| part.to_lowercase());
    let short = |source: &Source| {
        let parts =
            names.read.iter().find(|name| source.is_called(name)).map(parts).unwrap_or_default();
        let is_shared = sources.iter().filter(|other| last(other) == last(source)).count() > 1;
        match parts.last() {
            Some(last) if !is_shared && !names.defines(last) => last.clone(),
            _ => parts.join("."),
        }
    };
    let short = sources.iter().map(short).collect_vec();
    let _ = visit_relations_mut(query, |name| {
        if let Some(index) = sources.iter().position(|source| source.is_called(name)) {
            *name = ObjectName::from(vec![Ident::with_quote('"', &short[index])]);
        }
        ControlFlow::<()>::Continue(())
    });
    short
}
