//! Our parsers read back what is valid, and do not panic on what is nearly so.

use std::sync::Arc;

use delta_ops::{
    ColumnStats, DeletionVector, PrimitiveType as Type, Stat, StatsReader, Storage, Value,
    block_on, parse_column_path, parse_columns, stats_json, type_text,
};
use fastrand::Rng;
use object_store::memory::InMemory;
use roaring::RoaringTreemap;
use serde_json::json;

use super::{pick, scaled, seeded, tally};

fn cases(check: impl Fn(&mut Rng)) {
    let mut random = seeded();
    (0..scaled(1000)).for_each(|_| check(&mut random));
    tally("parser cases", scaled(1000));
}

/// `text` with a few pieces put in, or taken out.
fn garbled(text: &str, random: &mut Rng) -> String {
    const PIECES: &str =
        "- + . e E999 -32768 99999999999999999999 0 \" ' ` \\ < > ( ) , : { } [ é 😀 \0 % / null";
    let mut chars = Vec::from_iter(text.chars());
    for _ in 0..random.u8(1..4) {
        let at = random.usize(..=chars.len());
        let piece = pick(random, &Vec::from_iter(PIECES.split(' ').chain([""; 8])));
        chars.splice(at..chars.len().min(at + random.usize(..3)), piece.chars());
    }
    String::from_iter(chars)
}

fn any_type(random: &mut Rng) -> Type {
    let precision = random.u8(1..=38);
    let decimal = Type::decimal(precision, random.u8(..=precision)).unwrap();
    let times = [Type::Date, Type::Timestamp, Type::TimestampNtz];
    let others = [Type::Byte, Type::Long, Type::Float, Type::Double, Type::String, decimal];
    pick(random, &[&times[..], &others].concat())
}

fn any_value(kind: &Type, random: &mut Rng) -> Value<'static> {
    let unless_nan = |value: f64| Value::Float(if value.is_nan() { f64::INFINITY } else { value });
    match kind {
        Type::Byte => Value::Int(random.i8(..).into()),
        Type::Long => Value::Int(random.i64(..)),
        Type::Float => unless_nan(f32::from_bits(random.u32(..)).into()),
        Type::Double => unless_nan(f64::from_bits(random.u64(..))),
        Type::Date => Value::Int(random.i64(-719_162..=2_932_896)),
        Type::Timestamp | Type::TimestampNtz => {
            Value::Int(random.i64(-62_135_596_800_000_000..253_402_300_800_000_000))
        }
        Type::Decimal(decimal) => {
            let limit = 10_i128.pow(random.u32(1..=decimal.precision().into()));
            Value::Decimal(random.i128(1 - limit..limit))
        }
        _ => {
            let letters = ['a', 'z', '"', '\\', '\n', 'é', '\u{fffd}', '😀', char::MAX];
            Value::Text((0..random.u8(1..40)).map(|_| pick(random, &letters)).collect())
        }
    }
}

#[test]
fn a_partition_value_reads_back() {
    cases(|random| {
        let kind = any_type(random);
        let value = any_value(&kind, random);
        let text = value.partition_text(&kind).unwrap().unwrap();
        assert_eq!(Value::parse(&text, &kind), Some(value), "{text} as {kind}");
        let near = garbled(&text, random);
        if let Some(Value::Decimal(_)) = Value::parse(&near, &kind) {
            assert!(near.parse::<f64>().is_ok(), "{near} is no number");
        }
    });
}

#[test]
fn a_sign_after_the_point_makes_no_decimal() {
    assert_eq!(Value::parse(".-5", &Type::decimal(9, 2).unwrap()), None);
}

#[test]
fn statistics_read_back_as_bounds_that_hold() {
    cases(|random| {
        let (kind, path) = (any_type(random), vec![garbled("a", random), "b.c".into()]);
        let (a, b) = (any_value(&kind, random), any_value(&kind, random));
        let (low, high) = if a <= b { (a, b) } else { (b, a) };
        let reader = StatsReader::new([(path.clone(), kind.clone())]);
        let bounds = Some((low.clone(), high.clone()));
        let text = stats_json(9, &[ColumnStats { path, kind: Some(kind), nulls: 2, bounds }]);
        let mut facts = 0;
        reader.read(&text, |_, stat| {
            facts += 1;
            match stat {
                Stat::Min(bound) => assert!(bound <= low, "{text}"),
                Stat::Max(bound) => assert!(bound >= high, "{text}"),
                Stat::Nulls(nulls) => assert_eq!(nulls, 2),
            }
        });
        assert!(facts == 3 || facts == 1 && text.contains(r#""minValues":{}"#), "{text}");
        reader.read(&garbled(&text, random), |leaf, _| assert_eq!(leaf, 0));
    });
}

fn storage() -> Storage {
    Storage::new(Arc::new(InMemory::new()), &"s3://lake/a/table".parse().unwrap()).unwrap()
}

#[test]
fn an_inline_deletion_vector_reads_back() {
    let storage = storage();
    cases(|random| {
        let rows = RoaringTreemap::from_iter(
            (0..random.u8(..8)).map(|_| random.u64(..) >> random.u8(28..64)),
        );
        let mut bytes = 1_681_511_377_u32.to_le_bytes().to_vec();
        rows.serialize_into(&mut bytes).unwrap();
        let size = bytes.len();
        bytes.resize(size.next_multiple_of(4), 0);
        let read = |kind: &str, text: &str| {
            let vector = json!({
                "storageType": kind, "pathOrInlineDv": text, "sizeInBytes": size, "cardinality": rows.len(),
            });
            block_on(serde_json::from_value::<DeletionVector>(vector).unwrap().read(&storage))
        };
        let text = z85::encode(bytes);
        assert_eq!(read("i", &text).unwrap(), rows);
        assert!(read("i", &garbled(&text, random)).iter().all(|found| found.len() == rows.len()));
        assert!(read(pick(random, &["u", "p"]), &garbled(&text[..15], random)).is_err());
        assert!(
            read("i", &format!("{}#{}", &text[..10], garbled("####", random)))
                .iter()
                .all(RoaringTreemap::is_empty)
        );
    });
}

fn any_type_text(depth: u8, random: &mut Rng) -> String {
    let choice = random.u8(..if depth == 0 { 1 } else { 4 });
    let mut inner = || any_type_text(depth - 1, random);
    match choice {
        0 => type_text(&any_type(random).into()),
        1 => format!("array<{}>", inner()),
        2 => format!("map<string,{}>", inner()),
        _ => format!("struct<a:{},b:{}>", inner(), inner()),
    }
}

#[test]
fn a_column_definition_reads_back() {
    cases(|random| {
        let (name, kind) = (garbled("name", random) + "x", any_type_text(3, random));
        let quoted = format!("`{}`", name.replace('`', "``"));
        let text = format!("{quoted} {kind} not null comment 'c'");
        let field = parse_columns(&text).unwrap().remove(0);
        assert_eq!(
            (&field.name, type_text(&field.data_type).replace(' ', "")),
            (&name, kind.replace(' ', ""))
        );
        assert_eq!(parse_column_path(&format!("{quoted}.b")), [name, "b".into()]);
        assert!(parse_columns(&garbled(&text, random)).iter().all(|fields| !fields.is_empty()));
    });
}

#[test]
fn no_path_resolves_to_a_file_outside_the_table() {
    const STARTS: [&str; 7] = [
        "",
        "/",
        "//lake/",
        "s3://lake/a/table",
        "s3a://lake/a/table/",
        "s3://other/a/table/",
        "file:",
    ];
    const PARTS: [&str; 12] =
        ["/", "/", "..", ".", "%2e%2E", "%2F", "a", "table", "2", "\\", "?", "%ff"];
    let storage = storage();
    cases(|random| {
        let parts = String::from_iter((0..random.u8(..7)).map(|_| pick(random, &PARTS)));
        let logged = format!("{}{parts}x", pick(random, &STARTS));
        if let Ok(path) = storage.resolve(&logged) {
            let parts = Vec::from_iter(path.as_ref().split('/'));
            assert!(
                parts.starts_with(&["a", "table"]) && !parts.contains(&".."),
                "{logged} is {path}"
            );
            assert!(!logged.starts_with("s3://other") && !logged.starts_with("file:"), "{logged}");
        }
    });
}
