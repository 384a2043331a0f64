//! `alter`.

use anyhow::Result;
use clap::{ArgGroup, Args};
use uc_facade::{Address, Alter as Change, Feature};

use super::{WithEach, commit};
use crate::output::spin;
use crate::{Context, parse};

/// Change a table's properties, features, columns and constraints, in one commit
#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
#[command(after_help = "The changes are made in the order in which they are listed here.

Examples:
  ucp alter main.shop.orders --add-column \"note string\" --add-check \"paid=total >= 0\"
  ucp alter main.shop.orders --set delta.columnMapping.mode=name --rename-column total=amount")]
pub struct Alter {
    /// The table's name, path or URL
    table: Address,
    /// Remove a property
    #[arg(long, value_name = "KEY", group = "change")]
    unset: Vec<String>,
    /// Set a property, and the feature that it needs
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse::pair, group = "change")]
    set: Vec<(String, String)>,
    /// Add a table feature, such as deletionVectors
    #[arg(long, value_name = "NAME", group = "change")]
    add_feature: Vec<Feature>,
    /// Drop a CHECK constraint
    #[arg(long, value_name = "NAME", group = "change")]
    drop_check: Vec<String>,
    /// Drop a column
    #[arg(long, value_name = "COLUMN", group = "change")]
    drop_column: Vec<String>,
    /// Rename a column
    #[arg(long, value_name = "OLD=NEW", value_parser = parse::pair, group = "change")]
    rename_column: Vec<(String, String)>,
    /// Add a column, such as "w bigint"
    #[arg(long, value_name = "COLUMN TYPE", group = "change")]
    add_column: Vec<String>,
    /// Give a column a wider type, such as "v bigint"
    #[arg(long, value_name = "COLUMN TYPE", group = "change")]
    widen_column: Vec<String>,
    /// Add a CHECK constraint, in Spark's SQL
    #[arg(long, value_name = "NAME=SQL", value_parser = parse::pair, group = "change")]
    add_check: Vec<(String, String)>,
    /// Set the clustering columns, or with "" remove them
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "change")]
    cluster_by: Option<Vec<String>>,
    /// Set the table's comment
    #[arg(long, value_name = "TEXT", group = "change")]
    comment: Option<String>,
    /// Set a column's comment
    #[arg(long, value_name = "COLUMN=TEXT", value_parser = parse::pair, group = "change")]
    comment_column: Vec<(String, String)>,
}

impl Alter {
    pub fn run(self, context: &Context) -> Result<()> {
        let alter = context
            .table(&self.table)?
            .alter()
            .with_each(self.unset, Change::unset_property)
            .with_each(self.set, |alter, (key, value)| alter.set_property(key, value))
            .with_each(self.add_feature, Change::add_feature)
            .with_each(self.drop_check, Change::drop_check)
            .with_each(self.drop_column, Change::drop_column)
            .with_each(self.rename_column, |alter, (old, new)| alter.rename_column(old, new.trim()))
            .with_each(self.add_column, Change::add_column)
            .with_each(self.widen_column, Change::widen_column)
            .with_each(self.add_check, |alter, (name, sql)| alter.add_check(name, sql))
            .with_each(self.cluster_by, |alter, names| {
                alter.cluster_by(
                    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()),
                )
            })
            .with_each(self.comment, Change::comment)
            .with_each(self.comment_column, |alter, (name, text)| alter.comment_column(name, text));
        commit::print(context, &self.table, &spin("altering", alter.execute())?)
    }
}
