//! A CSV's records, and its rows.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, ReaderBuilder};
use itertools::Itertools;

use super::header::Header;
use super::{Cell, InputFile, Keys, Options, Pass, Place, open, utf8};

/// Gives each row below the header to `pass`.
pub fn read(
    file: &InputFile,
    header: &Header,
    options: &Options,
    pass: &mut dyn Pass,
) -> Result<()> {
    let names = header.names.iter().flatten().map(String::as_str).collect_vec();
    let place = Place { file, line: None };
    let position =
        |name: &Option<String>| name.as_deref().map(|name| pass.column(name, place)).transpose();
    let columns: Vec<_> = header.names.iter().map(position).try_collect()?;
    let keys = Keys::of(file, &names, pass)?;
    let mut records = Records::new(open(file, options)?, header.delimiter, header.skipped)?;
    let (mut awaits_header, mut empty_rows) = (options.names.is_none(), 0);
    while let Some(record) = records.next()? {
        let place = Place { file, line: Some(record.line) };
        // A blank line can be a row only in a file of one column.
        let can_be_row = !awaits_header && (record.len() > 1 || header.names.len() == 1);
        if record.is_blank() && !(can_be_row && options.keep_empty_rows) {
            empty_rows += u64::from(can_be_row);
        } else if !std::mem::take(&mut awaits_header) {
            check(record, header, place)?;
            for (column, (bytes, quoted)) in columns.iter().zip(record.fields()) {
                let Some(column) = *column else { continue };
                let text = utf8(
                    if header.is_padded && !quoted { bytes.trim_ascii() } else { bytes },
                    place,
                )?;
                let is_null =
                    (text.is_empty() && !quoted) || options.null.iter().any(|n| n == text.trim());
                pass.cell(column, &Cell::untyped((!is_null).then_some(text)), place)?;
            }
            keys.end_row(pass, place)?;
        }
    }
    pass.end_csv(file, header.delimiter, empty_rows);
    Ok(())
}

/// Refuses a row that cannot be matched to the header with certainty.
fn check(record: &Record, header: &Header, place: Place) -> Result<()> {
    ensure!(!record.has_stray_quote, "{place}: {STRAY_QUOTE}");
    ensure!(!header.is_padded || !record.has_late_quote(), "{place}: {LATE_QUOTE}");
    let width = header.names.len();
    let named = header.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let unnamed = record.fields().enumerate().position(|(index, (bytes, _))| {
        header.names.get(index).is_none_or(Option::is_none) && !bytes.trim_ascii().is_empty()
    });
    if record.len() < named || unnamed.is_some_and(|index| index >= width) {
        bail!(
            "{place}: the row has {} cells and the header {width}; mend the row, or give --skip-lines if a title is above the header, or --delimiter",
            record.len()
        );
    }
    if let Some(index) = unnamed {
        bail!(
            "{place}: column {} has a value but no name in the header; name it, or give --skip-lines if a title is above the header",
            index + 1
        );
    }
    let repeats = |(name, (bytes, _)): (&Option<String>, (&[u8], bool))| {
        name.as_deref().unwrap_or_default().as_bytes() == bytes.trim_ascii()
    };
    ensure!(
        width < 2 || !header.names.iter().zip(record.fields()).all(repeats),
        "{place}: the header is repeated here; remove the line, or give the files apart with a glob"
    );
    Ok(())
}

pub const LATE_QUOTE: &str = "a space comes before a cell's opening quote; remove the space";
pub const STRAY_QUOTE: &str = "a quoted cell is not closed, or goes on after its closing quote; write a quote inside a cell as \"\"";

/// One record's fields.
#[derive(Clone, Default)]
pub struct Record {
    bytes: Vec<u8>,
    /// Where each field ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
    pub line: u64,
    pub has_stray_quote: bool,
}

impl Record {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Each field's bytes, and whether it was quoted.
    pub fn fields(&self) -> impl Iterator<Item = (&[u8], bool)> {
        self.ends.iter().scan(0, |start, &(end, quoted)| {
            Some((&self.bytes[std::mem::replace(start, end)..end], quoted))
        })
    }

    /// Whether a field starts with spaces and a quote, which the parser takes as part of its text.
    pub fn has_late_quote(&self) -> bool {
        self.fields().any(|(bytes, quoted)| !quoted && bytes.trim_ascii().starts_with(b"\""))
    }

    /// Whether it holds nothing. A lone `""` is an empty string.
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
            && !matches!(self.ends[..], [(_, true)])
            && !self.has_stray_quote
    }
}

/// Splits a CSV into records. The `csv` crate's own reader hides the quotes, which tell an empty
/// string from a null and show where a stray one has swallowed rows.
pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    record: Record,
    /// The current field as it is in the file.
    raw: Vec<u8>,
    chunk: Box<[u8; 4096]>,
    /// The byte that ended the last field or line.
    terminator: u8,
}

impl<R: BufRead> Records<R> {
    pub fn new(mut input: R, delimiter: u8, skipped_lines: u64) -> Result<Self> {
        for _ in 0..skipped_lines {
            if input.skip_until(b'\n')? == 0 {
                break;
            }
        }
        let mut parser = ReaderBuilder::new().delimiter(delimiter).build();
        parser.set_line(skipped_lines.saturating_add(1));
        Ok(Self {
            input,
            parser,
            record: Record::default(),
            raw: Vec::new(),
            chunk: Box::new([0; _]),
            terminator: b'\n',
        })
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        self.record.bytes.clear();
        self.record.ends.clear();
        self.record.has_stray_quote = false;
        if self.take_empty_line()? {
            self.record.ends.push((0, false));
            return Ok(Some(&self.record));
        }
        loop {
            let input = self.input.fill_buf()?;
            let (result, read, written) = self.parser.read_field(input, &mut *self.chunk);
            self.raw.extend_from_slice(&input[..read]);
            self.record.bytes.extend_from_slice(&self.chunk[..written]);
            self.input.consume(read);
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => {
                    self.end_field(read > 0);
                    if record_end {
                        return Ok(Some(&self.record));
                    }
                }
            }
        }
    }

    /// Finds the next line's start, and takes the line if it is empty: the parser would hide it.
    fn take_empty_line(&mut self) -> Result<bool> {
        loop {
            self.record.line = self.parser.line();
            let Some(&byte @ (b'\r' | b'\n')) = self.input.fill_buf()?.first() else {
                return Ok(false);
            };
            self.input.consume(1);
            self.parser.set_line(self.record.line + u64::from(byte == b'\n'));
            if [std::mem::replace(&mut self.terminator, byte), byte] != *b"\r\n" {
                return Ok(true);
            }
        }
    }

    fn end_field(&mut self, is_terminated: bool) {
        if is_terminated && let Some(terminator) = self.raw.pop() {
            self.terminator = terminator;
        }
        let (record, raw) = (&mut self.record, &self.raw);
        let value = &record.bytes[record.ends.last().map_or(0, |(end, _)| *end)..];
        let quoted = raw.starts_with(b"\"");
        if quoted {
            let doubled = value.iter().filter(|&&byte| byte == b'"').count();
            record.has_stray_quote |=
                !raw.ends_with(b"\"") || raw.len() != value.len() + doubled + 2;
        }
        record.ends.push((record.bytes.len(), quoted));
        self.raw.clear();
    }
}
