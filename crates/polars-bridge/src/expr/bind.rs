//! Binding a caller's expression to the columns that it may use.

use std::sync::OnceLock;

use delta_ops::{Definition, bail, nearest, same_name};
use polars::prelude::*;
use polars_plan::dsl::{BooleanFunction, StructFunction, TemporalFunction};
use polars_plan::plans::{IR, is_elementwise_rec};

use super::collation::Collated;
use super::depth::{DEEPEST, too_deep};
use super::padding::{Padded, trimmed, trimmed_values};
use super::{SOURCE, TARGET, arithmetic, balanced, columns_of, decimal, is_and, literal, terms};
use crate::error::Result;
use crate::query::column;
use crate::types::polars_schema;

/// The columns that an expression can see.
#[derive(Debug, Clone)]
pub(crate) struct Scope {
    pub(super) schema: Schema,
    pub(super) padded: Padded,
    collated: Collated,
    /// Whether they are called `source.name` and `target.name`.
    is_merge: bool,
    lowercase_names: OnceLock<PlHashMap<String, PlSmallStr>>,
}

impl Scope {
    pub fn of(table: &Definition) -> Self {
        Self::of_schema(polars_schema(table.schema())).with_strings_of(table)
    }

    /// The same columns, with the padding and the collations that their strings have in `table`.
    pub fn with_strings_of(self, table: &Definition) -> Self {
        Self { padded: Padded::of(table, ""), collated: Collated::of(table), ..self }
    }

    pub fn of_schema(schema: Schema) -> Self {
        Self {
            schema,
            padded: Padded::default(),
            collated: Collated::default(),
            is_merge: false,
            lowercase_names: OnceLock::new(),
        }
    }

    /// The columns of either side of a merge, or of both.
    pub fn merge(table: Option<&Definition>, source: Option<&Schema>) -> Self {
        let target = table.map(|table| polars_schema(table.schema()));
        let padded = table.map(|table| Padded::of(table, TARGET)).unwrap_or_default();
        let sides = [(TARGET, target.as_ref()), (SOURCE, source)];
        let fields = sides.into_iter().flat_map(|(side, schema)| {
            schema
                .into_iter()
                .flat_map(Schema::iter)
                .map(move |(name, dtype)| Field::new(format!("{side}{name}").into(), dtype.clone()))
        });
        // A table with a collation is never written, so never merged into.
        Self {
            schema: fields.collect(),
            padded,
            collated: Collated::default(),
            is_merge: true,
            lowercase_names: OnceLock::new(),
        }
    }

    /// A row-wise condition, with its names and literals fitted to the columns.
    pub fn predicate(&self, expr: &Expr) -> Result<Expr> {
        let bound = self.bind(expr, 0)?;
        self.collated.ensure_not_compared(&bound)?;
        match self.ensure_row_wise(&bound)? {
            DataType::Boolean => Ok(bound),
            DataType::Null => Ok(lit(false)),
            other => bail!(
                InvalidInput,
                "the condition {expr} is {other}, not true or false; compare it with something"
            ),
        }
    }

    /// A row-wise value for a column of `dtype`.
    pub fn value(&self, expr: &Expr, dtype: &DataType) -> Result<Expr> {
        let bound = fit(self.bind(expr, 0)?, dtype);
        let found = self.ensure_row_wise(&bound)?;
        let is_computed = expr.into_iter().any(|node| match node {
            Expr::BinaryExpr { op, .. } => op.is_arithmetic(),
            other => matches!(other, Expr::AnonymousFunction { .. }),
        });
        // As in Spark, the result of arithmetic is rounded to the column's places.
        Ok(match dtype {
            DataType::Decimal(_, scale) if is_computed && found.is_decimal() => {
                decimal::rounded(bound, &found, *scale)
            }
            DataType::Decimal(_, scale) if is_computed && found.is_float() => {
                decimal::rounded(bound, &found, *scale).strict_cast(dtype.clone())
            }
            DataType::Float64 if is_computed && found.is_decimal() => {
                decimal::nearest_float(bound, dtype)
            }
            DataType::Float32 if is_computed && found.is_numeric() => bound.cast(DataType::Float32),
            _ => bound,
        })
    }

    /// The condition of a merge. Its equalities are not checked for type, as keys are cast.
    pub fn condition(&self, expr: &Expr) -> Result<Expr> {
        let term = |term: &Expr| match term {
            Expr::BinaryExpr { left, op: op @ (Operator::Eq | Operator::EqValidity), right }
                if literal::value(left).or(literal::value(right)).is_none() =>
            {
                let (left, right) = (self.bind(left, 0)?, self.bind(right, 0)?);
                let types = [self.ensure_row_wise(&left)?, self.ensure_row_wise(&right)?];
                // A key has to match the row that it was inserted as, which has been padded.
                if (self.padded.contains(&left) || self.padded.contains(&right))
                    && types
                        .iter()
                        .all(|dtype| dtype.is_string() || dtype.is_categorical() || dtype.is_enum())
                {
                    let [left, right] =
                        [left, right].map(|key| trimmed(key.cast(DataType::String)));
                    return Ok(binary_expr(left, *op, right));
                }
                Ok(binary_expr(left, *op, right))
            }
            other => self.predicate(other),
        };
        Ok(balanced(
            terms(expr, is_and).into_iter().map(term).collect::<Result<_>>()?,
            Operator::And,
        )
        .unwrap_or_default())
    }

    /// The columns of this scope that an expression names, even if it does not bind.
    pub fn columns_in(&self, expr: &Expr) -> Vec<PlSmallStr> {
        let name = |node: &Expr| match node {
            Expr::Column(name) => Some(name.to_string()),
            Expr::Function {
                input,
                function: FunctionExpr::StructExpr(StructFunction::FieldByName(name)),
            } => self.qualified(input.first()?, name),
            _ => None,
        };
        expr.into_iter().filter_map(|node| self.resolve(&name(node)?).ok().cloned()).collect()
    }

    pub fn dtype(&self, expr: &Expr) -> Result<DataType> {
        Ok(expr.to_field(&self.schema)?.dtype.materialize_unknown(true)?)
    }

    fn bind(&self, expr: &Expr, depth: usize) -> Result<Expr> {
        if depth > DEEPEST {
            return Err(too_deep().into());
        }
        let bind = |expr: &Expr| self.bind(expr, depth + 1);
        Ok(match expr {
            Expr::Column(name) => column(self.resolve(name)?),
            Expr::Alias(inner, _) => bind(inner)?,
            Expr::BinaryExpr { op, .. }
                if is_and(*op) || matches!(op, Operator::Or | Operator::LogicalOr) =>
            {
                let bound = terms(expr, |other| other == *op)
                    .into_iter()
                    .map(bind)
                    .collect::<Result<_>>()?;
                balanced(bound, *op).unwrap_or_default()
            }
            Expr::BinaryExpr { left, op, right } => self.binary(bind(left)?, *op, bind(right)?)?,
            Expr::Cast { expr, dtype, options } => {
                let value = bind(expr)?;
                let value = match (self.dtype(&value)?, dtype.as_literal()) {
                    // If a filter names a column just once, Polars' reader runs it on a page whose
                    // nulls are empty strings.
                    (DataType::String, _) if matches!(value, Expr::Column(_)) => {
                        coalesce(&[value.clone(), value])
                    }
                    (from, Some(DataType::Decimal(_, places))) => {
                        decimal::rounded(value, &from, *places)
                    }
                    _ => value,
                };
                Expr::Cast { expr: value.into(), dtype: dtype.clone(), options: *options }
            }
            Expr::Ternary { predicate, truthy, falsy } => {
                let (truthy, falsy) = self.alike(bind(truthy)?, bind(falsy)?)?;
                ternary_expr(bind(predicate)?, truthy, falsy)
            }
            Expr::Function {
                input,
                function: FunctionExpr::StructExpr(StructFunction::FieldByName(name)),
            } if input.len() == 1 => match self.qualified(&input[0], name) {
                Some(qualified) => column(self.resolve(&qualified)?),
                None => self.field(bind(&input[0])?, name)?,
            },
            Expr::Function { input, function } => {
                self.function(input.iter().map(bind).collect::<Result<_>>()?, function)?
            }
            other => other.clone().try_map_expr(|node| match &node {
                Expr::Column(name) => {
                    Ok(self.resolve(name).map_or(node.clone(), |name| column(name)))
                }
                _ => Ok(node),
            })?,
        })
    }

    /// The column called `name` in any case. In a merge a bare name belongs to the side that has it.
    pub fn resolve(&self, name: &str) -> Result<&PlSmallStr> {
        let find = |name: &str| {
            let exact = self.schema.get_full(name).map(|(_, name, _)| name);
            exact.or_else(|| self.lowercase_names().get(&name.to_lowercase()))
        };
        let on_side = |side: &str| find(&format!("{side}{name}")).filter(|_| self.is_merge);
        match (find(name), on_side(TARGET), on_side(SOURCE)) {
            (Some(found), ..) | (None, Some(found), None) | (None, None, Some(found)) => Ok(found),
            (None, Some(_), Some(_)) => bail!(
                InvalidInput,
                "both the table and the source have a column {name:?}; say which one is meant"
            ),
            (None, None, None) => {
                let place = if self.is_merge { " that this part of the merge can use" } else { "" };
                bail!(
                    InvalidInput,
                    "there is no column {name:?}{place}{}",
                    nearest(name, self.schema.iter_names())
                )
            }
        }
    }

    /// The first column with each name, in lower case.
    fn lowercase_names(&self) -> &PlHashMap<String, PlSmallStr> {
        let names = || self.schema.iter_names().collect::<Vec<_>>().into_iter().rev();
        self.lowercase_names
            .get_or_init(|| names().map(|name| (name.to_lowercase(), name.clone())).collect())
    }

    /// Polars' SQL reads `t.id` as a field of the struct `t`.
    fn qualified(&self, parent: &Expr, field: &str) -> Option<String> {
        let Expr::Column(parent) = parent else { return None };
        let side = match parent.to_ascii_lowercase().as_str() {
            "t" | "target" if self.is_merge => TARGET,
            "s" | "source" if self.is_merge => SOURCE,
            _ => return None,
        };
        Some(format!("{side}{field}"))
    }

    fn field(&self, parent: Expr, name: &str) -> Result<Expr> {
        let DataType::Struct(fields) = self.dtype(&parent)? else {
            bail!(InvalidInput, "{parent} is not a struct, so it has no field {name:?}");
        };
        match fields.iter().find(|field| same_name(&field.name, name)) {
            Some(field) => Ok(parent.struct_().field_by_name(&field.name)),
            None => bail!(
                InvalidInput,
                "{parent} has no field {name:?}{}",
                nearest(name, fields.iter().map(Field::name))
            ),
        }
    }

    fn binary(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        if op.is_comparison() {
            let mut sides: [Expr; 2] = self.alike(left, right)?.into();
            self.padded.trim_alike(&mut sides);
            let types = [self.dtype(&sides[0])?, self.dtype(&sides[1])?];
            ensure_comparable(&sides[0], &types[0], &types[1])?;
            // Polars would compare these as floats.
            if types.contains(&DataType::UInt64) && types.iter().any(DataType::is_signed_integer) {
                sides = sides.map(|side| side.cast(DataType::Int128));
            }
            let [left, right] = sides;
            return Ok(binary_expr(left, op, right));
        }
        let (left_type, right_type) = (self.dtype(&left)?, self.dtype(&right)?);
        let divides = matches!(
            op,
            Operator::TrueDivide | Operator::RustDivide | Operator::FloorDivide | Operator::Modulus
        );
        if divides
            && left_type.is_primitive_numeric()
            && right_type.is_primitive_numeric()
            && let dtype = self.dtype(&binary_expr(left.clone(), op, right.clone()))?
            && dtype.is_float()
        {
            return Ok(arithmetic::of_floats(left, op, right, &dtype));
        }
        Ok(arithmetic::exact((left, left_type), op, (right, right_type), &DataType::Int64))
    }

    /// Gives whichever of the two is a literal the other's type.
    fn alike(&self, a: Expr, b: Expr) -> Result<(Expr, Expr)> {
        Ok(match (literal::value(&a), literal::value(&b)) {
            (None, Some(_)) => (a.clone(), literal::coerce(&b, &self.dtype(&a)?).unwrap_or(b)),
            (Some(_), None) => (literal::coerce(&a, &self.dtype(&b)?).unwrap_or(a), b),
            _ => (a, b),
        })
    }

    fn function(&self, mut input: Vec<Expr>, function: &FunctionExpr) -> Result<Expr> {
        match (function, &mut input[..]) {
            (FunctionExpr::Boolean(BooleanFunction::IsIn { nulls_equal }), [subject, list]) => {
                if let Some(values) = literal::list(list) {
                    let mut values = match self.dtype(subject)? {
                        // As beside `=`, where 0.1 is the nearest float.
                        DataType::Float32 if values.dtype().is_primitive_numeric() => {
                            values.cast(&DataType::Float32)?
                        }
                        dtype => literal::coerce_values(&values, &dtype).unwrap_or(values),
                    };
                    if let Some(texts) = values.try_str().filter(|_| self.padded.contains(subject))
                    {
                        (*subject, values) = (trimmed(subject.clone()), trimmed_values(texts));
                    }
                    let is_null_outside = *nulls_equal && !values.has_nulls();
                    *list = literal::from_list(values);
                    // Polars' optimizer takes every `is_in` for one that gives null for a null.
                    if is_null_outside {
                        let is_in = subject.clone().is_in(list.clone(), false);
                        return Ok(is_in.and(subject.clone().is_not_null()));
                    }
                }
            }
            (
                FunctionExpr::Boolean(BooleanFunction::IsBetween { .. })
                | FunctionExpr::FillNull
                | FunctionExpr::Coalesce,
                [subject, others @ ..],
            ) => {
                let dtype = self.dtype(subject)?;
                others.iter_mut().for_each(|other| {
                    *other = literal::coerce(other, &dtype).unwrap_or(other.clone())
                });
            }
            // Polars would drop the hours again. The result is to be compared with the table's times.
            (FunctionExpr::TemporalExpr(TemporalFunction::OffsetBy), [subject, offset])
                if self.dtype(subject)?.is_date() && literal::has_time_of_day(offset) =>
            {
                let has_zone = |dtype: &DataType| matches!(dtype, DataType::Datetime(_, Some(_)));
                let zone = self.schema.iter_values().any(has_zone).then_some(TimeZone::UTC);
                *subject = subject.clone().cast(DataType::Datetime(TimeUnit::Microseconds, zone));
            }
            // Polars keeps the type, though 99.9 rounds to a number with one more digit.
            (FunctionExpr::Round { .. } | FunctionExpr::Ceil | FunctionExpr::Floor, [subject])
                if let DataType::Decimal(_, places) = self.dtype(subject)? =>
            {
                *subject = subject.clone().cast(DataType::Decimal(decimal::MOST_DIGITS, places));
            }
            // The lowest integer has no opposite in its own type.
            (FunctionExpr::Negate | FunctionExpr::Abs, [subject])
                if literal::value(subject).is_none() && self.dtype(subject)?.is_integer() =>
            {
                let opposite = arithmetic::opposite(subject.clone(), &DataType::Int64);
                return Ok(match function {
                    FunctionExpr::Abs => {
                        when(subject.clone().lt(lit(0))).then(opposite).otherwise(subject.clone())
                    }
                    _ => opposite,
                });
            }
            (
                FunctionExpr::MinHorizontal | FunctionExpr::MaxHorizontal | FunctionExpr::Pow(_),
                all,
            ) => {
                let types =
                    all.iter().map(|value| self.dtype(value)).collect::<Result<Vec<_>>>()?;
                if let Some(float) = types.iter().find(|dtype| dtype.is_float()) {
                    for (value, dtype) in all.iter_mut().zip(&types) {
                        *value = arithmetic::as_float((value.clone(), dtype.clone()), float).0;
                    }
                }
            }
            _ => {}
        }
        if matches!(function, FunctionExpr::Boolean(BooleanFunction::IsBetween { .. })) {
            for bound in &input[1..] {
                ensure_comparable(&input[0], &self.dtype(&input[0])?, &self.dtype(bound)?)?;
            }
            self.padded.trim_alike(&mut input);
        }
        Ok(Expr::Function { input, function: function.clone() })
    }

    /// The expression's type, if each row's result depends on that row alone.
    fn ensure_row_wise(&self, expr: &Expr) -> Result<DataType> {
        if matches!(expr, Expr::Column(_)) {
            return self.dtype(expr);
        }
        // Planning takes time for each column, and an operation may bind an expression for each.
        let has_patterns = expr.into_iter().any(|node| matches!(node, Expr::Selector(_)));
        let used = self.schema.try_project(columns_of(expr)).ok().filter(|_| !has_patterns);
        let plan = DataFrame::empty_with_schema(used.as_ref().unwrap_or(&self.schema))
            .lazy()
            .select([expr.clone().alias("value")])
            .to_alp()?;
        match plan.root() {
            IR::Select { expr: exprs, .. }
                if !exprs.iter().all(|expr| is_elementwise_rec(expr.node(), &plan.expr_arena)) =>
            {
                bail!(
                    InvalidInput,
                    "{expr} depends on other rows or on chance, as an aggregate, window, shift or sample does; compute that value first and pass it as a literal"
                )
            }
            _ => self.dtype(expr),
        }
    }
}

/// Polars would take the number for days or microseconds, and `2024-03-01` is the number 2020.
fn ensure_comparable(left: &Expr, a: &DataType, b: &DataType) -> Result<()> {
    if (a.is_temporal() && b.is_numeric()) || (a.is_numeric() && b.is_temporal()) {
        bail!(
            Unsupported,
            "{left} is {a}, and is compared with {b}; put a date or a time in quotes, and give a length of time as INTERVAL '30 days'"
        );
    }
    Ok(())
}

/// Gives the literals that can become the value of `expr` the type of its column.
fn fit(expr: Expr, dtype: &DataType) -> Expr {
    match (expr, dtype) {
        (Expr::Ternary { predicate, truthy, falsy }, _) => {
            let fit = |branch| fit(Arc::unwrap_or_clone(branch), dtype);
            ternary_expr(Arc::unwrap_or_clone(predicate), fit(truthy), fit(falsy))
        }
        (expr, DataType::Float32)
            if literal::value(&expr)
                .and_then(|value| value.f64().ok()?.get(0))
                .is_some_and(|value| (value as f32).is_finite()) =>
        {
            expr.cast(DataType::Float32)
        }
        (expr, _) => literal::coerce(&expr, dtype).unwrap_or(expr),
    }
}
