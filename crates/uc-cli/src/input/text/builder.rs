//! A column's values, gathered into a `Series`.
//!
//! Only the values that the input has are stored, each with its position. A missing field costs
//! nothing until `finish` spreads the values out among nulls.

use anyhow::{Context, Result, bail, ensure};
use polars_arrow::array::{ListArray, PrimitiveArray};
use polars_arrow::bitmap::MutableBitmap;
use polars_arrow::offset::Offsets;
use uc_facade::polars::frame::row::AnyValueBuffer;
use uc_facade::polars::prelude::*;

use super::convert::{self, Spelling};
use super::names::Names;
use super::{Cell, Kind, json};

/// The values of a column, of a struct's field or of a list's items.
pub struct Builder {
    dtype: DataType,
    /// The position of each value, in rising order. All other positions are null.
    positions: Vec<IdxSize>,
    values: Values,
}

enum Values {
    Scalars(Box<AnyValueBuffer<'static>>),
    Lists(Box<Lists>),
    Structs(Box<Structs>),
}

impl Builder {
    pub fn new(dtype: &DataType) -> Self {
        let values = match dtype {
            DataType::List(item) => Values::Lists(Box::new(Lists::new(item))),
            DataType::Struct(fields) => Values::Structs(Box::new(Structs::new(fields))),
            _ => Values::Scalars(Box::new(AnyValueBuffer::new(dtype, 0))),
        };
        Self { dtype: dtype.clone(), positions: Vec::new(), values }
    }

    /// The memory that each position takes, even if it is null.
    pub fn slot_bytes(&self) -> usize {
        match (&self.values, &self.dtype) {
            (Values::Structs(structs), _) => structs.slot_bytes,
            // `AnyValueBuffer` has no compact form for these.
            (_, DataType::Decimal(..) | DataType::Binary) => size_of::<AnyValue>(),
            (_, DataType::String) => 16,
            _ => 8,
        }
    }

    /// Puts `cell` at `position`, which is past all earlier ones. Returns the memory that it takes
    /// beyond its slot.
    pub fn set(&mut self, position: usize, cell: &Cell, spelling: Spelling) -> Result<usize> {
        let is_text = matches!(self.dtype, DataType::String | DataType::Binary);
        if cell.kind == Kind::Null || (!is_text && cell.text.trim().is_empty()) {
            return Ok(0);
        }
        let bytes = match &mut self.values {
            Values::Scalars(scalars) => {
                let value = convert::value(cell, &self.dtype, spelling)?;
                let added = scalars.add(value);
                added.with_context(|| format!("text cannot be read as {}", self.dtype))?;
                if is_text { cell.text.len() } else { 0 }
            }
            Values::Lists(lists) => lists.push(cell.text.trim(), spelling.nested())?,
            Values::Structs(structs) => structs.push(cell.text.trim(), spelling.nested())?,
        };
        self.positions.push(position.try_into()?);
        Ok(bytes)
    }

    /// Takes the first `len` positions, which leaves the builder empty.
    pub fn finish(&mut self, len: usize) -> Result<Series> {
        let positions = std::mem::take(&mut self.positions);
        if positions.is_empty() {
            return Ok(Series::full_null(PlSmallStr::EMPTY, len, &self.dtype));
        }
        let values = match &mut self.values {
            // With a capacity of 0, `reset` would forget a timestamp's zone.
            Values::Scalars(scalars) => scalars.reset(1, true)?,
            Values::Lists(lists) => lists.finish()?,
            Values::Structs(structs) => structs.finish()?,
        };
        if positions.len() == len { Ok(values) } else { spread(&values, &positions, len) }
    }
}

/// A series of `len` that has `values` at `positions`, and nulls elsewhere.
fn spread(values: &Series, positions: &[IdxSize], len: usize) -> Result<Series> {
    let mut indices: Vec<IdxSize> = vec![0; len];
    let mut is_present = MutableBitmap::from_len_zeroed(len);
    for (index, &position) in (0..).zip(positions) {
        indices[position as usize] = index;
        is_present.set(position as usize, true);
    }
    let indices = PrimitiveArray::from_vec(indices).with_validity(Some(is_present.freeze()));
    Ok(values.take(&IdxCa::with_chunk(PlSmallStr::EMPTY, indices))?.rechunk())
}

/// Arrays, or maps, which Polars holds as lists of `{key, value}`.
struct Lists {
    offsets: Offsets<i64>,
    items: Builder,
}

impl Lists {
    fn new(item: &DataType) -> Self {
        Self { offsets: Offsets::new(), items: Builder::new(item) }
    }

    fn push(&mut self, json: &str, spelling: Spelling) -> Result<usize> {
        let start = usize::try_from(*self.offsets.last())?;
        let (mut end, mut bytes) = (start, 0);
        match &mut self.items.values {
            Values::Structs(entries) if json.starts_with('{') && entries.are_map_entries() => {
                let mut keys = PlHashSet::new();
                for (key, value) in json::members(json)? {
                    bytes += entries.push_entry(&key, &value, &mut keys, spelling)?;
                    self.items.positions.push(end.try_into()?);
                    end += 1;
                }
            }
            _ => {
                for item in json::items(json)? {
                    bytes += self.items.set(end, &item, spelling)?;
                    end += 1;
                }
            }
        }
        self.offsets.try_push(end - start)?;
        Ok(bytes + (end - start) * self.items.slot_bytes())
    }

    fn finish(&mut self) -> Result<Series> {
        let offsets = std::mem::take(&mut self.offsets);
        let items = self.items.finish(usize::try_from(*offsets.last())?)?;
        let items = items.to_arrow(0, CompatLevel::newest());
        let dtype = ListArray::<i64>::default_datatype(items.dtype().clone());
        let lists = ListArray::<i64>::try_new(dtype, offsets.into(), items, None)?;
        Ok(Series::from_arrow(PlSmallStr::EMPTY, lists.boxed())?)
    }
}

struct Structs {
    fields: Vec<StructField>,
    names: Names,
    len: usize,
    slot_bytes: usize,
}

struct StructField {
    name: PlSmallStr,
    builder: Builder,
    /// The last struct that had this key, by which a repeated key is found.
    last_seen: Option<usize>,
}

impl Structs {
    fn new(fields: &[Field]) -> Self {
        let names = fields.iter().map(|field| field.name.as_str()).collect();
        let field = |field: &Field| StructField {
            name: field.name.clone(),
            builder: Builder::new(&field.dtype),
            last_seen: None,
        };
        let fields: Vec<_> = fields.iter().map(field).collect();
        let slot_bytes = fields.iter().map(|field| field.builder.slot_bytes()).sum();
        Self { fields, names, len: 0, slot_bytes }
    }

    fn push(&mut self, json: &str, spelling: Spelling) -> Result<usize> {
        let mut bytes = 0;
        for (name, cell) in json::members(json)? {
            let Some(position) = self.names.find(&name) else {
                bail!("the struct has no field {name:?}; add it with `ucp alter --add-column`");
            };
            let field = &mut self.fields[position];
            let is_repeated = field.last_seen.replace(self.len) == Some(self.len);
            ensure!(!is_repeated, "two keys are called {name:?}; rename one");
            bytes += field.builder.set(self.len, &cell, spelling)?;
        }
        self.len += 1;
        Ok(bytes)
    }

    fn are_map_entries(&self) -> bool {
        matches!(&self.fields[..], [key, value] if key.name == "key" && value.name == "value")
    }

    /// Adds an entry to a map that has `keys` so far. Keys are compared as they will be stored, so
    /// `1` and `01` are the same key of a `map<int, …>`.
    fn push_entry(
        &mut self,
        key: &str,
        value: &Cell,
        keys: &mut PlHashSet<AnyValue<'static>>,
        spelling: Spelling,
    ) -> Result<usize> {
        let key_cell = Cell::untyped(Some(key));
        let stored = match &self.fields[0].builder.dtype {
            dtype if dtype.is_nested() => AnyValue::StringOwned(key.into()),
            dtype => convert::value(&key_cell, dtype, spelling)?,
        };
        ensure!(keys.insert(stored), "the map has the key {key:?} twice; remove one");
        let mut bytes = 0;
        for (field, cell) in self.fields.iter_mut().zip([&key_cell, value]) {
            bytes += field.builder.set(self.len, cell, spelling)?;
        }
        self.len += 1;
        Ok(bytes)
    }

    fn finish(&mut self) -> Result<Series> {
        let len = std::mem::take(&mut self.len);
        let finish = |field: &mut StructField| {
            field.last_seen = None;
            Ok(field.builder.finish(len)?.with_name(field.name.clone()))
        };
        let fields: Vec<_> = self.fields.iter_mut().map(finish).collect::<Result<_>>()?;
        Ok(StructChunked::from_series(PlSmallStr::EMPTY, len, fields.iter())?.into_series())
    }
}
