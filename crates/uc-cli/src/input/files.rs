//! Finding the files that an input names.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use uc_facade::object_store;

use crate::exit::wrong_call;
use crate::format::Format;

const LOG: &str = "_delta_log";
pub const WILDCARDS: [char; 3] = ['*', '?', '['];
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// One file of the input, which can be read more than once.
pub struct InputFile {
    pub path: PathBuf,
    /// The columns that its `col=value` folders give.
    pub keys: Vec<(String, Option<String>)>,
    /// What was read from a pipe.
    pub copy: Option<File>,
}

impl InputFile {
    pub fn open(&self) -> Result<File> {
        let open = || match &self.copy {
            Some(copy) => copy.try_clone().and_then(|mut copy| copy.rewind().map(|()| copy)),
            None => File::open(&self.path),
        };
        open().with_context(|| format!("cannot read {self}"))
    }

    /// A path at which the file can be opened until the command ends.
    pub fn lasting_path(&self) -> Result<PathBuf> {
        // An object store has no name for a path with a control character in it.
        if self.copy.is_none() && object_store::path::Path::from_filesystem_path(&self.path).is_ok()
        {
            return Ok(self.path.clone());
        }
        let (mut file, path) = crate::scratch::create_in(&std::env::temp_dir())?;
        io::copy(&mut self.open()?, &mut file).context("cannot copy the input to TMPDIR")?;
        Ok(path)
    }

    fn piped(path: &Path, mut pipe: impl Read) -> Result<Self> {
        let mut copy =
            tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        io::copy(&mut pipe, &mut copy).context("cannot copy the input to TMPDIR")?;
        Ok(Self { path: path.into(), keys: Vec::new(), copy: Some(copy) })
    }

    fn under(root: &Path, path: PathBuf) -> Result<Self> {
        let folders = path.parent().and_then(|folder| folder.strip_prefix(root).ok());
        let decode = |text| percent_decode_str(text).decode_utf8().map(String::from);
        let keys = (folders.into_iter().flatten())
            .filter_map(|folder| folder.to_str()?.split_once('='))
            .map(|(name, value)| {
                let is_null = value.is_empty() || value == NULL_FOLDER;
                Ok((decode(name)?, (!is_null).then(|| decode(value)).transpose()?))
            })
            .collect::<Result<_>>()
            .with_context(|| format!("cannot read the folder names of {}", path.display()))?;
        Ok(Self { path, keys, copy: None })
    }
}

impl std::fmt::Display for InputFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path == Path::new("-") {
            f.write_str("standard input")
        } else {
            self.path.display().fmt(f)
        }
    }
}

/// The files of `input` in order, or `None` if it can only be a table.
pub fn find(input: &str) -> Result<Option<Vec<InputFile>>> {
    let path = Path::new(input);
    let (root, paths) = if input == "-" {
        return Ok(Some(vec![InputFile::piped(path, io::stdin())?]));
    } else if input.contains("://") || path.join(LOG).exists() {
        return Ok(None);
    } else if path.is_file() || path.is_dir() {
        (path.to_owned(), vec![path.to_owned()])
    } else if path.exists() {
        let pipe = File::open(path).with_context(|| format!("cannot read {input}"))?;
        return Ok(Some(vec![InputFile::piped(path, pipe)?]));
    } else if input.contains(WILDCARDS) {
        matches(input)?
    } else {
        return Ok(None);
    };
    let mut found = Vec::new();
    paths.into_iter().try_for_each(|path| walk(path, &mut found))?;
    let files: Vec<_> =
        found.into_iter().unique().map(|path| InputFile::under(&root, path)).try_collect()?;
    ensure!(!files.is_empty(), "{input} matches no file; check the input's path");
    let names = |file: &InputFile| file.keys.iter().map(|(name, _)| name.clone()).collect_vec();
    if let Some(other) = files.iter().find(|file| names(file) != names(&files[0])) {
        bail!(
            "{} and {other} are not under the same `col=value` folders; give them apart",
            files[0]
        );
    }
    Ok(Some(files))
}

/// The root of the Delta table that holds `file`, whose links have been followed.
pub fn enclosing_table(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| folder.join(LOG).is_dir())
}

/// Fails if a Parquet file may be a table's, whose log alone knows which of its rows are current.
pub fn ensure_outside_tables(files: &[InputFile]) -> Result<()> {
    let real = files.iter().filter_map(|file| Some((file, file.path.canonicalize().ok()?)));
    for (file, real) in real.unique_by(|(_, real)| real.parent().map(Path::to_owned)) {
        if let Some(table) = enclosing_table(&real).filter(|_| file.copy.is_none()) {
            bail!(
                "{file} belongs to the Delta table at {}, whose files include deleted rows; give the table itself as the input, or move the file out of it",
                table.display()
            );
        }
    }
    Ok(())
}

/// The folder before a glob's first wildcard, and what the glob matches.
fn matches(pattern: &str) -> Result<(PathBuf, Vec<PathBuf>)> {
    // The matches come without a leading `./`.
    let parts = Path::new(pattern).iter().skip_while(|part| *part == ".");
    let root: PathBuf =
        parts.take_while(|part| !part.to_string_lossy().contains(WILDCARDS)).collect();
    let Ok(paths) = glob::glob(pattern) else { wrong_call!("{pattern} is not a valid glob") };
    let paths = paths.map_ok(|path| path.strip_prefix(".").map_or(path.clone(), Path::to_owned));
    let is_shown = |path: &PathBuf| !path.strip_prefix(&root).unwrap_or(path).iter().any(is_hidden);
    let paths = paths.filter_ok(is_shown).try_collect()?;
    Ok((root, paths))
}

fn walk(path: PathBuf, found: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        found.push(path);
        return Ok(());
    }
    let folder = path.display();
    ensure!(
        !path.join(LOG).exists(),
        "{folder} is a Delta table, whose files include deleted rows; give it as an input of its own"
    );
    let entries = fs::read_dir(&path).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let entries = entries.with_context(|| format!("cannot list {folder}"))?;
    let shown = entries.iter().filter(|entry| !is_hidden(&entry.file_name()));
    shown.map(fs::DirEntry::path).sorted().try_for_each(|path| walk(path, found))
}

/// Spark's rule, which passes over `_SUCCESS` and `.crc` files.
fn is_hidden(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// The one format that the files' extensions name.
pub fn format(files: &[InputFile]) -> Result<Format> {
    let first = &files[0];
    if let Some(other) = files.iter().find(|file| Format::of(&file.path) != Format::of(&first.path))
    {
        bail!("{first} and {other} are of different kinds; pick one kind with a glob");
    }
    match Format::of(&first.path) {
        Some(format) => Ok(format),
        None => wrong_call!(
            "cannot tell the format of {first}; give --format parquet, csv, jsonl or arrow"
        ),
    }
}
