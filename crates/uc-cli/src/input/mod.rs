//! The user's rows: a file, a folder, a glob, standard input or a table.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use uc_facade::block_on;
use uc_facade::polars::prelude::*;

use crate::Context;
use crate::format::Format;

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
    pub fn open(
        &self,
        context: &Context,
        table: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<LazyFrame> {
        self.reading.open(context, &self.input, table)
    }
}

/// The flags that say how to read a file.
#[derive(Args)]
pub struct Reading {
    /// The input's format [default: by its extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

impl Reading {
    pub fn open(
        &self,
        context: &Context,
        input: &str,
        table: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<LazyFrame> {
        let path = PlRefPath::new(input);
        let folder = Path::new(input).is_dir() && !Path::new(input).join("_delta_log").exists();
        Ok(
            match self.format.or(Format::of(Path::new(input))).or(folder.then_some(Format::Parquet))
            {
                Some(Format::Parquet) => LazyFrame::scan_parquet(path, Default::default())?,
                Some(Format::Arrow) => {
                    LazyFrame::scan_ipc(path, Default::default(), Default::default())?
                }
                Some(Format::Jsonl) => {
                    LazyJsonLineReader::new(path).with_infer_schema_length(None).finish()?
                }
                Some(Format::Csv | Format::Tsv) => LazyCsvReader::new(path)
                    .with_infer_schema_length(None)
                    .with_dtype_overwrite(table()?.map(Arc::new))
                    .finish()?,
                None => block_on(context.table(&input.parse()?)?.scan().execute())?.frame,
            },
        )
    }
}
