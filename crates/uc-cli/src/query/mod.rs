//! A SQL query over tables, as a frame.
//!
//! Polars' SQL knows one-part names only, minds letter case and recurses along chains. So the
//! query is parsed here, fitted to the tables, and printed again for Polars to plan.

mod collations;
mod filter;
mod joins;
mod literals;
mod spelling;
mod tables;

use std::ops::ControlFlow;

use anyhow::Result;
use sqlparser::ast::{BinaryOperator, Expr as Sql, Query, Statement, VisitMut, VisitorMut};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::TokenWithSpan;
use uc_facade::polars::prelude::LazyFrame;
use uc_facade::polars::sql::SQLContext;
use uc_facade::{Address, syntax};

use crate::Context;
use crate::exit::{WrongCall, wrong_call};
use crate::output::spin;
use literals::Reader;

/// Opens the tables that `text` names, and plans it.
pub fn plan(context: &Context, text: &str, aliases: &[(String, Address)]) -> Result<LazyFrame> {
    let tokens = syntax::tokens(&GenericDialect, text).map_err(unreadable)?;
    let as_written = parse(tokens.clone())?;
    let tables = tables::open(context, &as_written, aliases)?;
    collations::ensure_not_compared(&as_written, &tokens, &tables)?;
    let mut query = parse(spelling::unify(tokens, &tables))?;
    syntax::settle(&mut query);
    joins::ensure_supported(&query)?;
    let names = tables::shorten(&mut query, &tables);

    literals::fit(&mut query, &tables, Reader::Scan)?;
    let mut sql = SQLContext::new();
    for (name, source) in names.iter().zip(&tables) {
        let scanned = spin("reading the log", filter::scan(&source.scan, &mut query))?;
        sql.register(name, scanned.frame);
    }
    literals::fit(&mut query, &tables, Reader::Polars)?;
    syntax::for_polars(&mut query)?;
    let _ = query.visit(&mut Balance);
    let planned =
        sql.execute(&query.to_string()).and_then(|mut frame| Ok((frame.collect_schema()?, frame)));
    let (schema, frame) = planned.map_err(|error| spelling::explain(error, &tables))?;
    Ok(spelling::restore_aliases(frame, &schema, &as_written))
}

fn parse(tokens: Vec<TokenWithSpan>) -> Result<Query> {
    let options = ParserOptions::new().with_trailing_commas(true);
    let mut parser =
        Parser::new(&GenericDialect).with_options(options).with_tokens_with_locations(tokens);
    match <[_; 1]>::try_from(parser.parse_statements().map_err(unreadable)?) {
        Ok([Statement::Query(query)]) => Ok(*query),
        _ => wrong_call!(
            "sql runs one SELECT; to change a table, use ucp write, update, delete or merge"
        ),
    }
}

fn unreadable(error: impl std::fmt::Display) -> WrongCall {
    WrongCall(format!("cannot read the query: {error}"))
}

/// The operands of a chain of one operator.
fn terms(expr: Sql, chained: &BinaryOperator) -> Vec<Sql> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match expr {
            Sql::BinaryOp { left, op, right } if op == *chained => pending.extend([*right, *left]),
            term => found.push(term),
        }
    }
    found
}

/// Joins terms as a shallow tree.
fn joined(mut terms: Vec<Sql>, op: &BinaryOperator) -> Option<Sql> {
    if terms.len() < 2 {
        return terms.pop();
    }
    let right = terms.split_off(terms.len() / 2);
    let side = |terms: Vec<Sql>| {
        let is_chain = terms.len() > 1;
        joined(terms, op)
            .map(|side| Box::new(if is_chain { Sql::Nested(side.into()) } else { side }))
    };
    Some(Sql::BinaryOp { left: side(terms)?, op: op.clone(), right: side(right)? })
}

/// Rebuilds long chains of `AND` or `OR`: Polars takes time and stack in proportion to their depth.
struct Balance;

impl VisitorMut for Balance {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Sql) -> ControlFlow<()> {
        const SHORT: usize = 16;
        if let Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = expr {
            let op = op.clone();
            let terms = terms(expr.clone(), &op);
            if let Some(balanced) = (terms.len() > SHORT).then(|| joined(terms, &op)).flatten() {
                *expr = balanced;
            }
        }
        ControlFlow::Continue(())
    }
}
