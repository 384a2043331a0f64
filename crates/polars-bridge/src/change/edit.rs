//! Writing the rows that an operation adds, and taking out those that it found. It blocks.

use delta_ops::{
    Attempt, Changes, DataFile, DataType as Delta, DeletionVector, Draft, Feature, Operation, Read,
    StructField, block_on,
};
use futures::{StreamExt, TryStreamExt, stream};
use polars::prelude::*;
use roaring::RoaringTreemap;

use super::cannot_resume;
use super::target::{Found, Positions, Target, tracking_fields};
use crate::error::Result;
use crate::scan::CHANGE_TYPE;
use crate::write::{DataWriter, Destination, Rules, copy_rows};

/// One commit's worth of row changes.
pub(crate) struct Edit {
    to: Destination,
    target: Target,
    found: Found,
    /// The files that lose every row, and those that lose some.
    emptied: Vec<u32>,
    thinned: Vec<(u32, DataFile)>,
    /// All the rows that leave their files.
    removed: Positions,
    rewrite: bool,
    rules: Option<Rules>,
    inserts: DataWriter,
    /// Updated and copied rows, which keep their row ids.
    moves: DataWriter,
    /// Change files, if the adds and removes alone would not tell a reader what changed.
    feed: Option<DataWriter>,
    inserted: u64,
}

impl Edit {
    /// `force_rewrite` rewrites files even where the table enables deletion vectors.
    pub fn new(
        attempt: &Attempt,
        to: Destination,
        mut found: Found,
        force_rewrite: bool,
    ) -> Result<Self> {
        let empty = || Target {
            log: attempt.log.clone(),
            table: to.table.clone(),
            files: Default::default(),
            clustering: Vec::new(),
        };
        let target = found.target.take().unwrap_or_else(empty);
        let mut removed = found.deleted.clone();
        removed.add(&found.updated);
        let mut emptied: Vec<_> =
            (0..target.files.len() as u32).filter(|_| found.everything).collect();
        let mut thinned = Vec::new();
        let touched =
            target.counted(removed.0.keys().map(|index| &target.files[*index as usize]))?;
        for ((index, rows), file) in removed.0.iter().zip(touched) {
            if file.live_rows() == Some(rows.len()) {
                emptied.push(*index)
            } else {
                thinned.push((*index, file))
            }
        }
        if !emptied.is_empty() || !thinned.is_empty() {
            target.table.ensure_rows_may_change()?;
        }

        let rewrite = force_rewrite || !to.table.uses(Feature::DELETION_VECTORS);
        let mut needs_feed = to.table.uses(Feature::CHANGE_DATA_FEED)
            && (found.updated.len() > 0 || (rewrite && !thinned.is_empty()));
        // If a commit has any change files, readers take them for all of its changes.
        match attempt.earlier.as_ref().map(|earlier| earlier.changes.change_files.is_empty()) {
            Some(true) if needs_feed => return Err(cannot_resume().into()),
            Some(false) => needs_feed = true,
            _ => {}
        }
        let feed = needs_feed
            .then(|| {
                DataWriter::new(&to, &[StructField::nullable(CHANGE_TYPE, Delta::STRING)], true)
            })
            .transpose()?;
        let (inserts, moves) = (
            DataWriter::new(&to, &[], false)?,
            DataWriter::new(&to, &tracking_fields(&to.table), false)?,
        );
        Ok(Self {
            to,
            target,
            found,
            emptied,
            thinned,
            removed,
            rewrite,
            rules: None,
            inserts,
            moves,
            feed,
            inserted: 0,
        })
    }

    /// The files that were searched.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The table's rules. A delete needs none, so it works even where they cannot be evaluated.
    pub fn rules(&mut self) -> Result<&mut Rules> {
        match &mut self.rules {
            Some(rules) => Ok(rules),
            none => Ok(none.insert(Rules::new(&self.to.table)?)),
        }
    }

    /// Whether an update has to read the whole of each old row, and not only what it assigns from.
    pub fn needs_old_rows(&self) -> bool {
        self.feed.is_some() || self.to.table.row_tracking_columns().is_some()
    }

    /// Writes new rows that have some of the table's columns, and returns them complete.
    pub fn insert(&mut self, given: &DataFrame) -> Result<DataFrame> {
        let rows = self.rules()?.complete(given)?;
        self.inserted += rows.height() as u64;
        self.record(&rows, "insert")?;
        self.inserts.write(rows.clone())?;
        Ok(rows)
    }

    /// Writes the new values of found rows. `old` has the stored columns, if they are needed.
    pub fn update(&mut self, old: Option<&DataFrame>, new: &DataFrame) -> Result<()> {
        let mut rows = self.rules()?.complete(new)?;
        old.map(|old| self.record(old, "update_preimage")).transpose()?;
        self.record(&rows, "update_postimage")?;
        if let Some((old, [id, version])) = old.zip(self.to.table.row_tracking_columns()) {
            rows.with_column(old.column(id)?.clone())?;
            rows.with_column(Column::full_null(version.into(), rows.height(), &DataType::Int64))?;
        }
        self.moves.write(rows)
    }

    fn record(&mut self, rows: &DataFrame, change: &str) -> Result<()> {
        let Some(feed) = &mut self.feed else { return Ok(()) };
        let mut rows = rows.select(self.to.table.schema().field_names().map(String::as_str))?;
        rows.with_column(Column::new_scalar(
            CHANGE_TYPE.into(),
            Scalar::from(PlSmallStr::from(change)),
            rows.height(),
        ))?;
        feed.write(rows)
    }

    /// Takes the found rows out and adds it all to `changes`. Returns the files of inserted rows.
    pub fn finish(mut self, changes: &mut Changes) -> Result<Vec<DataFile>> {
        self.record_deletes()?;
        if self.rewrite {
            changes.rows.copied += self.copy_the_rest()?;
        } else {
            changes.adds.extend(self.hide_the_found()?);
        }
        let file = |index: &u32| &self.target.files[*index as usize];
        let removed = self.emptied.iter().chain(self.thinned.iter().map(|(index, _)| index));
        changes.removes.extend(removed.map(file).cloned());
        changes.rows.inserted += self.inserted;
        changes.rows.updated += self.found.updated.len();
        changes.rows.deleted += match self.found.everything {
            true => self.emptied.iter().filter_map(|index| file(index).live_rows()).sum(),
            false => self.found.deleted.len(),
        };
        match (&mut changes.read, self.found.read) {
            (Read::Matching { files, .. }, Some(Read::Matching { files: more, .. })) => {
                files.extend(more)
            }
            (read, found) => *read = found.unwrap_or(Read::Nothing),
        }
        changes.resumable = true;
        changes
            .change_files
            .extend(self.feed.map(DataWriter::finish).transpose()?.unwrap_or_default());
        changes.adds.extend(self.moves.finish()?);
        let inserted = self.inserts.finish()?;
        changes.adds.extend(inserted.iter().cloned());
        if let Some(rules) = &self.rules {
            let (mut draft, mut marked) =
                (Draft::of(&self.to.table), Changes::new(Operation::new("")));
            rules.record_marks(&mut draft)?;
            draft.apply(&mut marked)?;
            changes.definition = marked.definition.or(changes.definition.take());
        }
        Ok(inserted)
    }

    fn record_deletes(&mut self) -> Result<()> {
        if self.feed.is_none() || self.found.deleted.len() == 0 {
            return Ok(());
        }
        let mut rows = self
            .target
            .read(self.to.table.schema().fields().cloned().collect(), &self.found.deleted);
        rows.try_for_each(|batch| self.record(&batch?, "delete"))
    }

    /// The copy-on-write ending.
    fn copy_the_rest(&mut self) -> Result<u64> {
        let rest =
            self.thinned.iter().map(|(index, _)| self.target.rows_except(*index, &self.removed));
        copy_rows(
            self.target.log.storage(),
            &self.to.table,
            rest.collect(),
            &mut self.moves,
            |_| (),
        )
    }

    /// The deletion-vector ending: the same files again, each with all that it now hides.
    fn hide_the_found(&self) -> Result<Vec<DataFile>> {
        let storage = self.target.log.storage();
        let hidden = async |(index, file): &(u32, DataFile)| {
            let earlier = match &file.deletion_vector {
                Some(vector) => vector.read(storage).await?,
                None => RoaringTreemap::new(),
            };
            delta_ops::Result::<_>::Ok(earlier | &self.removed.0[index])
        };
        let vectors = block_on(async {
            let sets: Vec<_> =
                stream::iter(&self.thinned).map(hidden).buffered(32).try_collect().await?;
            DeletionVector::write_all(&self.to.files, sets).await
        })?;
        Ok(self
            .thinned
            .iter()
            .zip(vectors)
            .map(|((_, file), vector)| file.hiding(vector))
            .collect())
    }
}
