//! Text that is safe and easy to read on a terminal.

use console::{Alignment, measure_text_width, pad_str};
use indicatif::HumanBytes;
use itertools::Itertools;
use uc_facade::Address;

/// Whether a terminal would act on the character, or reorder the text around it.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_controls(text: &str, replace: impl Fn(char) -> String) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut safe, c| {
        if is_control(c) {
            safe.push_str(&replace(c))
        } else {
            safe.push(c)
        }
        safe
    })
}

/// `text` on one line, with its control characters escaped.
pub fn printable(text: &str) -> String {
    replace_controls(text, |c| c.escape_default().to_string())
}

/// As [`printable`], but lines stay lines.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).join("\n")
}

/// The same JSON, with the control characters that JSON allows escaped too.
pub fn printable_json(json: &str) -> String {
    replace_controls(json, |c| if c == '\n' { c.into() } else { format!("\\u{:04x}", c as u32) })
}

/// Lines of cells, in columns.
pub fn aligned<const N: usize>(lines: impl IntoIterator<Item = [String; N]>) -> String {
    let lines = lines.into_iter().map(|cells| cells.map(|cell| printable(&cell))).collect_vec();
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().map(|cells| measure_text_width(&cells[column])).max().unwrap_or(0)
    });
    let line = |cells: &[String; N]| {
        let mut padded =
            cells.iter().zip(widths).map(|(c, w)| pad_str(c, w, Alignment::Left, None));
        padded.join("  ").trim_end().to_owned()
    };
    lines.iter().map(line).join("\n")
}

/// A table as a report names it: a folder on this machine by its path.
pub fn label(table: &Address) -> String {
    let folder = match table {
        Address::Location(url) if url.scheme() == "file" => url.to_file_path().ok(),
        _ => None,
    };
    folder.map_or_else(
        || table.to_string(),
        |folder| folder.components().as_path().display().to_string(),
    )
}

/// `1 row`, `2 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}
