//! Column definitions in Spark's words: `id bigint not null, tags map<string, int>`.

use delta_kernel::schema::{ArrayType, DataType, MapType, MetadataValue, StructField, StructType};
use itertools::Itertools;
use sqlparser::dialect::DatabricksDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::rules;
use super::text_limits::TEXT_TYPE;
use crate::{Error, ErrorKind, Result};

/// The deepest nesting of structs, arrays and maps. The log's JSON parser stops soon after.
pub(super) const DEEPEST_TYPE: usize = 32;

type Parsed<T> = Result<T, ParserError>;

/// Parses a list of columns. Each has a name, a type and any of `NOT NULL`, `COMMENT '…'`,
/// `DEFAULT …`, `GENERATED ALWAYS AS (…)` and `GENERATED ALWAYS | BY DEFAULT AS IDENTITY`.
pub fn parse_columns(text: &str) -> Result<Vec<StructField>> {
    parse(text, "columns such as \"id bigint not null, name string\"", |parser| {
        parser.parse_comma_separated(|parser| column(parser, 0))
    })
}

/// Parses `a`, `a.b` or `` `a.b` `` into the names along the way to a field.
pub fn parse_column_path(text: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let (mut quoted, mut chars) = (false, text.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '`' if !(quoted && chars.next_if_eq(&'`').is_some()) => quoted = !quoted,
            '.' if !quoted => parts.push(String::new()),
            _ => parts.last_mut().into_iter().for_each(|part| part.push(c)),
        }
    }
    parts
}

/// Parses a list such as ``a, b.c, `d,e` `` into paths. `None` if it is not one.
pub(super) fn parse_column_list(text: &str) -> Option<Vec<Vec<String>>> {
    let name = |text: &str| {
        let text = text.trim();
        match text.strip_prefix('`').and_then(|text| text.strip_suffix('`')) {
            Some(name) => (!name.replace("``", "").contains('`')).then(|| name.replace("``", "`")),
            None => (!text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_'))
                .then(|| text.to_owned()),
        }
    };
    if text.trim().is_empty() {
        return Some(Vec::new());
    }
    split_unquoted(text, ',').map(|path| split_unquoted(path, '.').map(name).collect()).collect()
}

/// The inverse of [`parse_column_list`].
pub(super) fn column_list(paths: &[Vec<String>]) -> String {
    paths.iter().map(|path| path.iter().map(|name| quoted(name)).join(".")).join(",")
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |c| {
        is_quoted ^= c == '`';
        c == separator && !is_quoted
    })
}

/// A name as Spark SQL can read it, whatever its characters.
pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Parses a column whose name may be the path of a nested field, giving the path of its parent.
pub(super) fn parse_nested_column(text: &str) -> Result<(Vec<String>, StructField)> {
    parse(text, "a column such as \"name string\"", |parser| {
        let mut parent = Vec::new();
        while parser.peek_nth_token(1) == Token::Period {
            parent.push(parser.parse_identifier()?.value);
            parser.next_token();
        }
        Ok((parent, column(parser, 0)?))
    })
}

/// The tokens of Spark SQL text, with `>>` as the two brackets that it is in a type.
pub(super) fn tokens(text: &str) -> Parsed<Vec<Token>> {
    let tokens = Tokenizer::new(&DatabricksDialect {}, text).tokenize()?;
    let split = tokens.into_iter().flat_map(|token| match token {
        Token::Whitespace(_) => vec![],
        Token::ShiftRight => vec![Token::Gt, Token::Gt],
        other => vec![other],
    });
    Ok(split.collect())
}

fn parse<T>(text: &str, wanted: &str, read: impl FnOnce(&mut Parser) -> Parsed<T>) -> Result<T> {
    let parsed = tokens(text).and_then(|tokens| {
        let mut parser = Parser::new(&DatabricksDialect {}).with_tokens(tokens);
        let value = read(&mut parser)?;
        parser.expect_token(&Token::EOF).map(|_| value)
    });
    parsed.map_err(|error| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("cannot read {text:?} ({error}); give {wanted}"),
        )
    })
}

fn column(parser: &mut Parser, depth: usize) -> Parsed<StructField> {
    let name = parser.parse_identifier()?.value;
    let _ = parser.consume_token(&Token::Colon);
    let (kind, spelling) = data_type(parser, depth)?;
    let mut field = StructField::nullable(name, kind);
    let mut notes: Vec<(&str, MetadataValue)> = Vec::new();
    if spelling.contains("char(") {
        notes.push((TEXT_TYPE, spelling.into()));
    }
    loop {
        if parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]) {
            field.nullable = false;
        } else if parser.parse_keyword(Keyword::COMMENT) {
            notes.push(("comment", parser.parse_literal_string()?.into()));
        } else if parser.parse_keyword(Keyword::DEFAULT) {
            notes.push((rules::DEFAULT, parser.parse_prefix()?.to_string().into()));
        } else if parser.parse_keyword(Keyword::GENERATED) {
            notes.extend(generated(parser)?);
        } else {
            return Ok(field.with_metadata(notes));
        }
    }
}

fn generated(parser: &mut Parser) -> Parsed<Vec<(&'static str, MetadataValue)>> {
    let always = parser.parse_keyword(Keyword::ALWAYS);
    if !always {
        parser.expect_keywords(&[Keyword::BY, Keyword::DEFAULT])?;
    }
    parser.expect_keyword(Keyword::AS)?;
    if always && parser.consume_token(&Token::LParen) {
        let sql = parser.parse_expr()?.to_string();
        parser.expect_token(&Token::RParen)?;
        return Ok(vec![(rules::GENERATION, sql.into())]);
    }
    parser.expect_keyword(Keyword::IDENTITY)?;
    let (mut start, mut step) = (1, 1);
    if parser.consume_token(&Token::LParen) {
        if parser.parse_keywords(&[Keyword::START, Keyword::WITH]) {
            start = number(parser)?;
        }
        if parser.parse_keywords(&[Keyword::INCREMENT, Keyword::BY]) {
            step = number(parser)?;
        }
        parser.expect_token(&Token::RParen)?;
    }
    Ok(vec![
        (rules::IDENTITY_START, MetadataValue::Number(start)),
        (rules::IDENTITY_STEP, MetadataValue::Number(step)),
        (rules::IDENTITY_EXPLICIT, (!always).into()),
    ])
}

fn number<T: TryFrom<i128>>(parser: &mut Parser) -> Parsed<T> {
    let sign = if parser.consume_token(&Token::Minus) { -1 } else { 1 };
    let value = sign * i128::from(parser.parse_literal_uint()?);
    value.try_into().map_err(|_| ParserError::ParserError(format!("{value} is out of range")))
}

/// A type, and its spelling with the lengths of `char` and `varchar` kept.
fn data_type(parser: &mut Parser, depth: usize) -> Parsed<(DataType, String)> {
    if depth > DEEPEST_TYPE {
        return Err(ParserError::RecursionLimitExceeded);
    }
    let word = parser.parse_identifier()?.value.to_lowercase();
    let mut sizes: Vec<u32> = Vec::new();
    if parser.consume_token(&Token::LParen) {
        sizes = parser.parse_comma_separated(number)?;
        parser.expect_token(&Token::RParen)?;
    }
    let invalid = |cause: String| ParserError::ParserError(cause);
    let decimal = |precision: u32, scale: u32| {
        DataType::decimal(precision.min(255) as u8, scale.min(255) as u8)
            .map_err(|error| invalid(error.to_string()))
    };
    let kind = match (word.as_str(), &sizes[..]) {
        ("array" | "map" | "struct", []) => return nested(parser, &word, depth + 1),
        ("char" | "varchar", [length]) => {
            return Ok((DataType::STRING, format!("{word}({length})")));
        }
        ("decimal" | "dec" | "numeric", []) => decimal(10, 0)?,
        ("decimal" | "dec" | "numeric", [precision]) => decimal(*precision, 0)?,
        ("decimal" | "dec" | "numeric", [precision, scale]) => decimal(*precision, *scale)?,
        ("string", []) => DataType::STRING,
        ("boolean" | "bool", []) => DataType::BOOLEAN,
        ("tinyint" | "byte", []) => DataType::BYTE,
        ("smallint" | "short", []) => DataType::SHORT,
        ("int" | "integer", []) => DataType::INTEGER,
        ("bigint" | "long", []) => DataType::LONG,
        ("float" | "real", []) => DataType::FLOAT,
        ("double", []) => DataType::DOUBLE,
        ("binary", []) => DataType::BINARY,
        ("date", []) => DataType::DATE,
        ("timestamp" | "timestamp_ltz", []) => DataType::TIMESTAMP,
        ("timestamp_ntz", []) => DataType::TIMESTAMP_NTZ,
        ("variant", []) => DataType::unshredded_variant(),
        _ => return Err(invalid(format!("{word} is not a Delta type"))),
    };
    let spelling = super::type_text(&kind);
    Ok((kind, spelling))
}

fn nested(parser: &mut Parser, word: &str, depth: usize) -> Parsed<(DataType, String)> {
    parser.expect_token(&Token::Lt)?;
    let (kind, inner): (DataType, _) = if word == "struct" {
        let fields = parser.parse_comma_separated(|parser| column(parser, depth))?;
        let spell = |field: &StructField| {
            let own = rules::text(field, TEXT_TYPE).map(str::to_owned);
            let kind = own.unwrap_or_else(|| super::type_text(&field.data_type));
            format!("{}:{kind}", quoted(&field.name))
        };
        let inner = fields.iter().map(spell).join(",");
        (StructType::new_unchecked(fields).into(), inner)
    } else if word == "array" {
        let (element, inner) = data_type(parser, depth)?;
        (ArrayType::new(element, true).into(), inner)
    } else {
        let (key, key_text) = data_type(parser, depth)?;
        parser.expect_token(&Token::Comma)?;
        let (value, value_text) = data_type(parser, depth)?;
        (MapType::new(key, value, true).into(), format!("{key_text},{value_text}"))
    };
    parser.expect_token(&Token::Gt)?;
    Ok((kind, format!("{word}<{inner}>")))
}
