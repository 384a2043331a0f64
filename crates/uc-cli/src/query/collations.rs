//! Refusing a query that may compare strings with a collation, as Polars would go by their bytes.
//!
//! Such a column may be selected, and tested for null. Names are not resolved, so the check errs
//! towards refusal.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use sqlparser::ast::{
    Expr as Sql, GroupByExpr, OrderByKind, Query, Select, SelectItem, TableFactor, Visit, Visitor,
};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use uc_facade::delta_ops::same_name;

use super::tables::Source;

/// `tokens` are those of `query`.
pub fn ensure_not_compared(
    query: &Query,
    tokens: &[TokenWithSpan],
    tables: &[Source],
) -> Result<()> {
    let tokens = tokens.iter().map(|token| &token.token);
    let tokens = Vec::from_iter(tokens.filter(|token| !matches!(token, Token::Whitespace(_))));
    for (column, collation) in tables.iter().flat_map(Source::collations) {
        let mut uses = Uses::new(column, &tokens);
        let _ = query.visit(&mut uses);
        if uses.may_compare() {
            bail!(
                "the column {column:?} has the collation {collation}, and ucp compares strings only by their bytes; select it without filtering, joining, grouping or sorting by it, or use Spark"
            );
        }
    }
    Ok(())
}

/// What a query does with one column.
struct Uses<'a> {
    column: &'a str,
    tokens: &'a [&'a Token],
    harmless_mentions: usize,
    is_selected: bool,
    /// Whether what is selected is compared without being named, as by `DISTINCT` or `ORDER BY 1`.
    compares_selection: bool,
    /// Whether a column is reached without its name, as by `NATURAL JOIN` or `t(a, b)`.
    hides_names: bool,
}

impl<'a> Uses<'a> {
    fn new(column: &'a str, tokens: &'a [&'a Token]) -> Self {
        use Keyword::{ALL, COLUMNS, DISTINCT, EXCEPT, INTERSECT, NATURAL, UNION};
        let keyword = |token: &Token| match token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        let hides = |pair: &[&Token]| match (keyword(pair[0]), pair[1]) {
            (NATURAL, _) | (COLUMNS, Token::LParen) | (DISTINCT, Token::Mul) => true,
            // Polars takes such a name for a pattern.
            (_, Token::Word(word)) => word.value.starts_with('^') && word.value.ends_with('$'),
            _ => false,
        };
        let compares =
            |token: &&Token| matches!(keyword(token), ALL | DISTINCT | EXCEPT | INTERSECT | UNION);
        Self {
            column,
            tokens,
            harmless_mentions: 0,
            is_selected: false,
            compares_selection: tokens.iter().any(compares),
            hides_names: tokens.windows(2).any(hides),
        }
    }

    fn may_compare(&self) -> bool {
        self.mentions(self.column) > self.harmless_mentions
            || (self.is_selected && self.compares_selection)
            || self.hides_names
    }

    fn mentions(&self, name: &str) -> usize {
        let is_name =
            |token: &Token| matches!(token, Token::Word(word) if same_name(&word.value, name));
        self.tokens.iter().filter(|token| is_name(token)).count()
    }

    fn is_column(&self, expr: &Sql) -> bool {
        let name = match expr {
            Sql::Identifier(name) => Some(name),
            Sql::CompoundIdentifier(names) => names.last(),
            _ => None,
        };
        name.is_some_and(|name| same_name(&name.value, self.column))
    }
}

fn is_position(expr: &Sql) -> bool {
    matches!(expr, Sql::Value(_))
}

impl Visitor for Uses<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|by| &by.kind) {
            self.compares_selection |= keys.iter().any(|key| is_position(&key.expr));
        }
        let mut definitions = query.with.iter().flat_map(|with| &with.cte_tables);
        self.hides_names |= definitions.any(|cte| !cte.alias.columns.is_empty());
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        for item in &select.projection {
            let is_shown = match item {
                SelectItem::UnnamedExpr(expr) => self.is_column(expr),
                SelectItem::ExprWithAlias { expr, alias } => {
                    self.is_column(expr) && self.mentions(&alias.value) == 1
                }
                _ => false,
            };
            let is_all =
                matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
            self.harmless_mentions += usize::from(is_shown);
            self.is_selected |= is_shown || is_all;
        }
        if let GroupByExpr::Expressions(keys, _) = &select.group_by {
            self.compares_selection |= keys.iter().any(is_position);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } = factor
        {
            self.hides_names |= !alias.columns.is_empty();
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Sql) -> ControlFlow<()> {
        match expr {
            Sql::IsNull(tested) | Sql::IsNotNull(tested) if self.is_column(tested) => {
                self.harmless_mentions += 1
            }
            Sql::InSubquery { .. } | Sql::Subquery(_) => self.compares_selection = true,
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
