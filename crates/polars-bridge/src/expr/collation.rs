//! Refusing expressions on strings with a collation, which Polars would compare by their bytes.

use delta_ops::{DataType as Delta, Definition, StructField, bail, collation};
use polars::prelude::*;
use polars_plan::dsl::{BooleanFunction, StructFunction};

use crate::error::Result;
use crate::query::column;

/// The columns and struct fields that are, or hold, strings with a collation.
#[derive(Debug, Clone, Default)]
pub(super) struct Collated(Vec<Part>);

#[derive(Debug, Clone)]
struct Part {
    expr: Expr,
    path: String,
    collation: String,
}

impl Collated {
    pub fn of(table: &Definition) -> Self {
        let mut found = Self::default();
        for field in table.schema().fields() {
            found.collect(field, column(&field.name), field.name.clone());
        }
        found
    }

    fn collect(&mut self, field: &StructField, expr: Expr, path: String) {
        let Some(collation) = collation(field) else { return };
        if let Delta::Struct(fields) = &field.data_type {
            for inner in fields.fields() {
                let part = expr.clone().struct_().field_by_name(&inner.name);
                self.collect(inner, part, format!("{path}.{}", inner.name));
            }
        }
        self.0.push(Part { expr, path, collation: collation.to_owned() });
    }

    /// Fails if the bound `expr` does more with one of them than test it for null or take a field.
    pub fn ensure_not_compared(&self, expr: &Expr) -> Result<()> {
        for Part { expr: part, path, collation } in &self.0 {
            let uses = expr.into_iter().filter(|node| *node == part);
            let harmless = expr.into_iter().filter(|node| harmless_operand(node) == Some(part));
            if uses.count() > harmless.count() {
                bail!(
                    Unsupported,
                    "the column {path:?} has the collation {collation}, and this library compares strings only by their bytes; read the column and filter the rows yourself, or use Spark"
                );
            }
        }
        Ok(())
    }
}

fn harmless_operand(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Function {
            input,
            function:
                FunctionExpr::Boolean(BooleanFunction::IsNull | BooleanFunction::IsNotNull)
                | FunctionExpr::StructExpr(StructFunction::FieldByName(_)),
        } => input.first(),
        _ => None,
    }
}
