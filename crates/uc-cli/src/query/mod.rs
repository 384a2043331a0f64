//! A SQL query over tables, as a frame.

use std::ops::ControlFlow;

use anyhow::Result;
use sqlparser::ast::{Ident, ObjectName, visit_relations_mut};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use uc_facade::polars::prelude::LazyFrame;
use uc_facade::polars::sql::SQLContext;
use uc_facade::{Address, block_on};

use crate::Context;

/// Opens the tables that `text` names, and plans it.
pub fn plan(context: &Context, text: &str, aliases: &[(String, Address)]) -> Result<LazyFrame> {
    let mut query = Parser::new(&GenericDialect).try_with_sql(text)?.parse_query()?;
    let mut tables = aliases.to_vec();
    let _ = visit_relations_mut(&mut query, |name| {
        if let Ok(address) = name.to_string().parse::<Address>() {
            let alias = format!("table_{}", tables.len());
            *name = ObjectName::from(vec![Ident::new(&alias)]);
            tables.push((alias, address));
        }
        ControlFlow::<()>::Continue(())
    });
    let mut sql = SQLContext::new();
    for (alias, address) in tables {
        sql.register(&alias, block_on(context.table(&address)?.scan().execute())?.frame);
    }
    Ok(sql.execute(&query.to_string())?)
}
