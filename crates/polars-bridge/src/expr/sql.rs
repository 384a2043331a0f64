//! Expressions in Polars' SQL.

use std::ops::ControlFlow;

use delta_ops::{Error, ErrorKind};
use polars::prelude::*;
use sqlparser::ast::{self, BinaryOperator, Expr as Sql, visit_expressions_mut};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::balanced;
use super::depth::{DEEPEST, exceeds, too_deep, with_room};
use crate::query_error;

/// A double keeps this many digits. A longer number is read as a decimal.
const DOUBLE_DIGITS: usize = 15;

/// Parses an expression in Polars' SQL. In a merge, `t.name` is the table's column and `s.name`
/// the source's. Names and literals are fitted to the table by the operation that takes it.
pub fn sql(text: &str) -> delta_ops::Result<Expr> {
    let parse = |mut parser: Parser| {
        parser.parse_expr().and_then(|expr| parser.expect_token(&Token::EOF).map(|_| expr))
    };
    let parsed = Parser::new(&GenericDialect).try_with_sql(text).and_then(parse);
    let parsed = parsed.map_err(|error| {
        Error::new(ErrorKind::InvalidInput, format!("cannot read the SQL {text:.200}: {error}"))
    })?;
    with_room(|| convert(parsed))
}

/// Polars' parser recurses along a chain of `AND` or `OR`, so it is given the terms one by one.
fn convert(mut expr: Sql) -> delta_ops::Result<Expr> {
    let (chained, op) = match expr {
        Sql::Nested(inner) => return convert(*inner),
        Sql::UnaryOp { op: ast::UnaryOperator::Not, expr } => return Ok(convert(*expr)?.not()),
        Sql::BinaryOp { op: BinaryOperator::And, .. } => (BinaryOperator::And, Operator::And),
        Sql::BinaryOp { op: BinaryOperator::Or, .. } => (BinaryOperator::Or, Operator::Or),
        _ if exceeds(&expr, DEEPEST) => return Err(too_deep()),
        _ => {
            let _ = visit_expressions_mut(&mut expr, keep_digits);
            return polars::sql::sql_expr(expr.to_string()).map_err(query_error);
        }
    };
    let (mut terms, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match expr {
            Sql::BinaryOp { left, op, right } if op == chained => pending.extend([*right, *left]),
            term => terms.push(convert(term)?),
        }
    }
    Ok(balanced(terms, op).unwrap_or_default())
}

/// Makes a decimal of a number that Polars would round to a double, or refuse.
fn keep_digits(expr: &mut Sql) -> ControlFlow<()> {
    if let Sql::Value(value) = expr
        && let ast::Value::Number(text, _) = &value.value
        && text.parse::<i64>().is_err()
        && text.trim_matches(['0', '.']).len() > DOUBLE_DIGITS + 1
        && let Some(scale) = text
            .chars()
            .all(|c| c.is_ascii_digit() || c == '.')
            .then(|| text.split_once('.').map_or(0, |(_, places)| places.len()))
        && let Ok(cast) = Parser::new(&GenericDialect)
            .try_with_sql(&format!("CAST('{text}' AS DECIMAL(38, {scale}))"))
            .and_then(|mut parser| parser.parse_expr())
    {
        *expr = cast;
    }
    ControlFlow::Continue(())
}
