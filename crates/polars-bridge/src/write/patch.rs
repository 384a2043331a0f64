//! Rewriting files with new values in some columns, and the other columns copied undecoded.

use delta_ops::{Changes, DataFile, FileRows, RowSet, ahead, blocking};
use itertools::Itertools;
use polars::prelude::*;
use roaring::RoaringTreemap;

use super::Destination;
use super::file::{ClosedFiles, OpenFile};
use super::layout::FileLayout;
use super::source::{self, SourceFile, SourceGroup, groups_at_once};
use crate::error::Result;
use crate::parquet::Chunk;

type Compute = Box<dyn Fn(&DataFrame) -> Result<DataFrame> + Send + Sync>;

/// New values for some columns of chosen rows.
pub(crate) struct Patch {
    pub reads: PlIndexSet<PlSmallStr>,
    pub changes: PlIndexSet<PlSmallStr>,
    /// From the columns that it reads to those that it changes, in the table's types.
    pub compute: Compute,
}

/// Replaces each of `files` by one in which its chosen rows are patched, and records that.
pub(crate) fn patch_files(
    to: &Destination,
    patch: Patch,
    files: Vec<(Arc<DataFile>, RoaringTreemap)>,
    changes: &mut Changes,
) -> Result<()> {
    let (storage, patch) = (to.files.storage(), Arc::new(patch));
    changes.rows.updated += files.iter().map(|(_, rows)| rows.len()).sum::<u64>();
    changes.removes.extend(files.iter().map(|(file, _)| file.clone()));
    let layout = Arc::new(FileLayout::new(&to.table, &to.clustering, &[], &to.options)?);
    let chosen = |(file, rows)| FileRows {
        file,
        only: Some(RowSet::Known(Arc::new(rows))),
        except: Vec::new(),
    };
    let groups = source::groups(
        storage,
        &to.table,
        layout.fields(),
        files.into_iter().map(chosen).collect(),
    );

    let (mut closed, mut open) = (ClosedFiles::default(), None);
    let tasks = groups.map_ok(|group| {
        (group.size.stored + group.size.widest, patch_group(group, layout.clone(), patch.clone()))
    });
    for patched in ahead(tasks, groups_at_once(storage)) {
        let (group, chunks) = patched?;
        let (mut file, own_layout) = match open.take() {
            Some(open) => open,
            None => {
                let own_layout = layout_of(&group.file, &layout, &patch);
                (
                    OpenFile::create(
                        &to.files,
                        &group.file.partition,
                        false,
                        &own_layout,
                        &to.options,
                    )?,
                    own_layout,
                )
            }
        };
        file.append(group.chosen.len(), chunks)?;
        changes.rows.copied += group.chosen.unset_bits() as u64;
        if group.index + 1 < group.file.stored.group_rows().count() {
            open = Some((file, own_layout));
            continue;
        }
        let changed = layout
            .columns
            .iter()
            .filter(|column| patch.changes.contains(column.field.name.as_str()));
        let changed: Vec<_> = changed.map(|column| to.table.physical_name(&column.field)).collect();
        closed.close(file, &own_layout)?.inherit_stats(&group.file.stored.file, &changed);
    }
    changes.adds.extend(closed.finish()?);
    Ok(())
}

/// Whether the column at `index` is copied as it is stored.
fn is_copied(file: &SourceFile, index: usize, name: &str, patch: &Patch) -> bool {
    !patch.changes.contains(name)
        && file.columns[index].as_ref().is_some_and(|column| file.stored.can_copy(column))
}

/// The layout of the new file, in which a copied column is declared as the old file declares it.
fn layout_of(file: &SourceFile, layout: &FileLayout, patch: &Patch) -> FileLayout {
    let mut layout = layout.clone();
    for (index, (column, stored)) in layout.columns.iter_mut().zip(&file.columns).enumerate() {
        if let Some(stored) =
            stored.as_ref().filter(|_| is_copied(file, index, &column.field.name, patch))
        {
            column.stored.elements = file.stored.elements(stored);
            let leaves =
                column.stored.elements.iter().filter(|element| crate::parquet::is_leaf(element));
            column.stats = leaves.map(|_| None).collect();
        }
    }
    layout
}

async fn patch_group(
    group: SourceGroup,
    layout: Arc<FileLayout>,
    patch: Arc<Patch>,
) -> Result<(SourceGroup, Vec<Chunk>)> {
    let bytes = group.fetch().await?;
    blocking(move || {
        let read = layout
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| patch.reads.contains(column.field.name.as_str()));
        let old = read
            .map(|(index, _)| group.read(index, &bytes, true).map(Column::from))
            .try_collect()?;
        let new = (patch.compute)(&DataFrame::new(group.chosen.set_bits(), old)?)?;
        // Each row of the result is an old one, or one of the new ones that follow them.
        let mut picks: Vec<_> = (0..group.chosen.len() as IdxSize).collect();
        group
            .chosen
            .true_idx_iter()
            .zip(picks.len() as IdxSize..)
            .for_each(|(row, pick)| picks[row] = pick);
        let picks = IdxCa::from_vec(PlSmallStr::EMPTY, picks);

        let mut chunks = Vec::new();
        for (index, (column, stored)) in layout.columns.iter().zip(&group.file.columns).enumerate()
        {
            let name = column.field.name.as_str();
            if let Some(stored) =
                stored.as_ref().filter(|_| is_copied(&group.file, index, name, &patch))
            {
                chunks.extend(group.file.stored.copy(group.index, stored, &bytes));
                continue;
            }
            let mut values = group.read(index, &bytes, false)?;
            if patch.changes.contains(name) {
                values = values
                    .append(new.column(name)?.as_materialized_series())?
                    .rechunk()
                    .take(&picks)?;
            }
            chunks.extend(layout.encode_column(column, &values)?);
        }
        Ok((group, chunks))
    })
    .await
}
