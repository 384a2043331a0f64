//! The Spark SQL functions whose results we can reproduce.

use polars::prelude::*;
use sqlparser::ast::{self, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::literal;
use super::spark::Spark;

const TIMESTAMP: DataType = DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC));

impl Spark<'_> {
    /// A function call, in its usual form or in one of SQL's special ones.
    pub fn call(&self, sql: &Sql) -> Option<Expr> {
        match sql {
            Sql::Function(call) if call.over.is_none() && call.filter.is_none() => {
                let arguments = match &call.args {
                    FunctionArguments::None => &[][..],
                    FunctionArguments::List(list) => &list.args,
                    FunctionArguments::Subquery(_) => return None,
                };
                let plain = arguments.iter().map(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
                    _ => None,
                });
                self.function(
                    &call.name.to_string().to_lowercase(),
                    &plain.collect::<Option<Vec<_>>>()?,
                )
            }
            Sql::Trim { expr, trim_where: None, trim_what: None, trim_characters: None } => {
                self.function("trim", &[expr])
            }
            Sql::Substring { expr, substring_from: Some(from), substring_for, .. } => self
                .function(
                    "substr",
                    &[&**expr, from]
                        .into_iter()
                        .chain(substring_for.as_deref())
                        .collect::<Vec<_>>(),
                ),
            Sql::Extract { field, expr, .. } if *field != ast::DateTimeField::Second => {
                self.function(&field.to_string().to_lowercase(), &[expr])
            }
            _ => None,
        }
    }

    pub fn function(&self, name: &str, arguments: &[&Sql]) -> Option<Expr> {
        let string = |sql: &Sql| self.of_type(sql, DataType::is_string);
        let time = |sql: &Sql| self.cast_to(self.typed(sql)?, &TIMESTAMP);
        let int = |expr: Expr| Some(expr.cast(DataType::Int32));
        let now = || {
            lit(Scalar::new_datetime(
                chrono::Utc::now().timestamp_micros(),
                TimeUnit::Microseconds,
                Some(TimeZone::UTC),
            ))
        };
        match (name, arguments) {
            ("current_timestamp" | "now", []) => Some(now()),
            ("current_date", []) => Some(now().cast(DataType::Date)),
            ("year", [at]) => int(time(at)?.dt().year()),
            ("quarter", [at]) => int(time(at)?.dt().quarter()),
            ("month", [at]) => int(time(at)?.dt().month()),
            ("day" | "dayofmonth", [at]) => int(time(at)?.dt().day()),
            ("dayofyear", [at]) => int(time(at)?.dt().ordinal_day()),
            ("hour", [at]) => int(time(at)?.dt().hour()),
            ("minute", [at]) => int(time(at)?.dt().minute()),
            ("second", [at]) => int(time(at)?.dt().second()),
            ("date" | "to_date", [at]) => self.cast_to(self.typed(at)?, &DataType::Date),
            ("date_format", [at, pattern]) => {
                Some(time(at)?.dt().to_string(&time_format(&self.text(pattern)?)?))
            }
            ("date_trunc", [unit, at]) => {
                Some(time(at)?.dt().truncate(lit(period(&self.text(unit)?)?)))
            }
            ("length" | "len" | "char_length" | "character_length", [text]) => {
                int(string(text)?.str().len_chars())
            }
            ("upper" | "ucase", [text]) => Some(string(text)?.str().to_uppercase()),
            ("lower" | "lcase", [text]) => Some(string(text)?.str().to_lowercase()),
            ("trim", [text]) => Some(string(text)?.str().strip_chars(lit(" "))),
            ("ltrim", [text]) => Some(string(text)?.str().strip_chars_start(lit(" "))),
            ("rtrim", [text]) => Some(string(text)?.str().strip_chars_end(lit(" "))),
            ("startswith", [text, start]) => Some(string(text)?.str().starts_with(string(start)?)),
            ("endswith", [text, end]) => Some(string(text)?.str().ends_with(string(end)?)),
            ("contains", [text, part]) => Some(string(text)?.str().contains_literal(string(part)?)),
            ("substr" | "substring", [text, from, length @ ..]) if length.len() < 2 => {
                let length =
                    length.first().map_or(Some(lit(NULL)), |length| self.count(length).map(lit))?;
                Some(string(text)?.str().slice(lit(self.count(from)?.saturating_sub(1)), length))
            }
            ("concat", [_, ..]) => {
                let parts =
                    arguments.iter().map(|part| self.cast_to(self.typed(part)?, &DataType::String));
                Some(concat_str(parts.collect::<Option<Vec<_>>>()?, "", false))
            }
            ("coalesce", [_, ..]) | ("nvl" | "ifnull", [_, _]) => {
                Some(coalesce(&self.unify(arguments.iter().copied())?))
            }
            ("if", [condition, yes, no]) => {
                let [yes, no] = self.unify([*yes, *no])?.try_into().ok()?;
                Some(ternary_expr(self.condition(condition)?, yes, no))
            }
            ("abs", [number]) => {
                let (expr, dtype) = self.typed(number)?;
                Some(
                    when(expr.clone().lt(lit(0)))
                        .then(self.negate((expr.clone(), dtype))?)
                        .otherwise(expr),
                )
            }
            ("isnull", [value]) => Some(self.typed(value)?.0.is_null()),
            ("isnotnull", [value]) => Some(self.typed(value)?.0.is_not_null()),
            ("isnan", [number]) => {
                Some(self.of_type(number, DataType::is_float)?.is_nan().fill_null(false))
            }
            _ => None,
        }
    }

    /// A literal that is not negative.
    fn count(&self, sql: &Sql) -> Option<u32> {
        literal::value(&self.of_type(sql, DataType::is_integer)?)?.get(0).ok()?.extract()
    }
}

fn period(unit: &str) -> Option<&'static str> {
    let periods = [
        ("year", "1y"),
        ("quarter", "1q"),
        ("month", "1mo"),
        ("week", "1w"),
        ("day", "1d"),
        ("hour", "1h"),
        ("minute", "1m"),
        ("second", "1s"),
    ];
    periods.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, period)| period)
}

/// Spark's pattern of numeric fields as a `strftime` one.
fn time_format(pattern: &str) -> Option<String> {
    let fields =
        [("yyyy", "%Y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H"), ("mm", "%M"), ("ss", "%S")];
    let part = |run: &[u8]| match str::from_utf8(run).ok()? {
        separator if b"-/:. _".contains(&run[0]) => Some(separator.to_owned()),
        letters => {
            fields.iter().find(|(spark, _)| *spark == letters).map(|(_, format)| format.to_string())
        }
    };
    pattern.as_bytes().chunk_by(u8::eq).map(part).collect()
}
