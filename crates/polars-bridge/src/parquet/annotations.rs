//! Logical types that are newer than Polars' Parquet parser, which fails on the whole footer.
//!
//! Spark 4.1 marks a variant as one. The Delta schema says as much, so the mark can go.

use std::cell::Cell;
use std::io::Read;

use bytes::Bytes;
use polars_parquet_format::thrift::Result;
use polars_parquet_format::thrift::protocol::{TCompactInputProtocol, TInputProtocol, TType};

const SCHEMA_FIELD: i16 = 2;
const LOGICAL_TYPE_FIELD: i16 = 10;

/// `footer` without those annotations, if it has any.
pub(super) fn without_unknown(footer: &[u8]) -> Option<Bytes> {
    let (mut kept, mut from) = (Vec::new(), 0);
    for cut in find_unknown(footer).ok()? {
        kept.extend(&footer[from..cut.start]);
        from = cut.end;
    }
    (from > 0).then(|| [&kept, &footer[from..]].concat().into())
}

fn find_unknown(footer: &[u8]) -> Result<Vec<std::ops::Range<usize>>> {
    let rest = Cell::new(footer);
    let at = || footer.len() - rest.get().len();
    let mut input = TCompactInputProtocol::new(Shared(&rest), footer.len() * 64);
    input.read_struct_begin()?;
    loop {
        match input.read_field_begin()? {
            field if field.id == Some(SCHEMA_FIELD) => break,
            field => input.skip(field.field_type)?,
        }
    }
    let mut cuts = Vec::new();
    for _ in 0..input.read_list_begin()?.size {
        input.read_struct_begin()?;
        loop {
            let (start, field) = (at(), input.read_field_begin()?);
            if field.field_type == TType::Stop {
                break;
            }
            // The known members of the union have ids up to 15, which fit in their header's top
            // four bits. It is an element's last field, so cutting it renumbers no other.
            let is_unknown = field.id == Some(LOGICAL_TYPE_FIELD)
                && rest.get().first().is_some_and(|header| header >> 4 == 0);
            input.skip(field.field_type)?;
            cuts.extend(is_unknown.then(|| start..at()));
        }
        input.read_struct_end()?;
    }
    Ok(cuts)
}

/// A reader whose position can be seen while the parser owns it.
struct Shared<'a, 'b>(&'a Cell<&'b [u8]>);

impl Read for Shared<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut rest = self.0.get();
        let count = rest.read(buffer)?;
        self.0.set(rest);
        Ok(count)
    }
}
