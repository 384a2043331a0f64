//! The user's rows: a file, a folder, a glob, standard input or a table.

mod columnar;
mod files;
mod text;

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use uc_facade::Address;
use uc_facade::polars::prelude::{LazyFrame, Schema};

pub use files::enclosing_table;

use crate::Context;
use crate::format::Format;
use crate::output::{Progress, spin};

/// `--input`, and how to read it.
#[derive(Args)]
pub struct Input {
    /// A Parquet, CSV, JSON Lines or Arrow file, a folder or glob of them, a table, or -
    #[arg(short, long, value_name = "FILE")]
    input: String,
    #[command(flatten)]
    reading: Reading,
}

impl Input {
    /// Whether the input is files on this machine.
    pub fn is_local(&self) -> bool {
        self.input == "-"
            || Path::new(&self.input).exists()
            || self.input.contains(files::WILDCARDS)
    }

    /// See [`Reading::open`].
    pub fn open(
        &self,
        context: &Context,
        target: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<LazyFrame> {
        self.reading.open(context, &self.input, target)
    }
}

/// The flags that say how to read a file.
#[derive(Args)]
#[command(next_help_heading = "Reading the input")]
pub struct Reading {
    /// The input's format [default: by its extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    text: text::Options,
}

impl Reading {
    /// The rows of `input`. `target` gives the schema of the table that they go to, if there is
    /// one, and is only called for values that have no type of their own.
    pub fn open(
        &self,
        context: &Context,
        input: &str,
        target: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<LazyFrame> {
        let Some(files) = files::find(input)? else { return table(context, input) };
        let _progress = Progress::start("reading the input");
        match self.format.map_or_else(|| files::format(&files), Ok)? {
            format @ (Format::Parquet | Format::Arrow) => {
                columnar::read(&files, format, &self.text, target)
            }
            format => text::read(&files, format, &self.text, &target()?.unwrap_or_default()),
        }
    }
}

/// The scan's own frame, by which the library knows a write that reads its own table.
fn table(context: &Context, input: &str) -> Result<LazyFrame> {
    let is_file_name = Format::of(Path::new(input)).is_some();
    let address = match input.parse::<Address>() {
        Ok(Address::Location(_)) if is_file_name && input.contains("://") => {
            bail!("a URL as the input must be a Delta table; download the file first")
        }
        Ok(place @ Address::Location(_)) if input.contains(':') || Path::new(input).exists() => {
            place
        }
        Ok(name @ Address::Name(_)) => name,
        _ if Path::new(input).exists() => Path::new(input).try_into()?,
        _ => bail!("there is no file {input}; check the input's path"),
    };
    let table = match context.table(&address) {
        missing @ Err(_) if is_file_name => missing.context(format!("there is no file {input}"))?,
        table => table?,
    };
    Ok(spin("reading the log", table.scan().execute())?.frame)
}
