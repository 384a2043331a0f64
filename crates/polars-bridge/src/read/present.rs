//! A stored column as Polars' decoder is shown it: in the standard layout, with the table's names
//! and our ids, and with only the fields that the table has.

use delta_ops::{DataFile, DataType as Delta, PrimitiveType, bail, type_text};
use polars::prelude::*;
use polars_arrow::datatypes::ArrowDataType as Arrow;
use polars_parquet_format::{FieldRepetitionType as Repetition, SchemaElement, Type};

use super::wanted::FieldIndex;
use super::{FileKind, Wanted, allow_list, calendar};
use crate::error::Result;
use crate::parquet::{
    Calendar, Conversion, Depth, Footer, Node, PlacedLeaf, Shape, StoredType, Transcoder, Values,
    annotate, group, parent,
};

const FIELD_ID: &str = "PARQUET:field_id";

/// A top-level column, ready for Polars' decoder.
#[derive(Debug, Clone)]
pub(crate) struct Presented {
    /// Gives the decoder the column's nesting, and which of its levels may be null.
    pub field: ArrowField,
    pub leaves: Vec<PresentedLeaf>,
}

#[derive(Debug, Clone)]
pub(crate) struct PresentedLeaf {
    pub placed: PlacedLeaf,
    /// `None` if the stored pages serve as they are.
    pub transcoder: Option<Transcoder>,
}

impl Presented {
    /// `wanted` as the file's `column` has it.
    pub(super) fn new(
        wanted: &Wanted,
        column: &Node,
        footer: &Footer,
        file: &DataFile,
        kind: FileKind,
    ) -> Result<Self> {
        let name = &wanted.field.name;
        let mut presenter = Presenter { name, footer, file, kind, transcoders: Vec::new() };
        let place = Place { parent: Depth::default(), path: Some(Vec::new()) };
        let (node, field) = presenter.present(wanted, column, place)?;
        Ok(Self::with_leaves(node, field, presenter.transcoders))
    }

    /// `wanted` in the types that we write, for a column whose chunks the caller makes.
    pub fn as_written(wanted: &Wanted) -> Self {
        let (node, field) = written(wanted, usize::MAX, 0);
        Self::with_leaves(node, field, std::iter::repeat(None))
    }

    fn with_leaves(
        node: Node,
        field: ArrowField,
        transcoders: impl IntoIterator<Item = Option<Transcoder>>,
    ) -> Self {
        let leaves = node.leaves().into_iter().zip(transcoders);
        let leaves = leaves.map(|(placed, transcoder)| PresentedLeaf { placed, transcoder });
        Self { leaves: leaves.collect(), field }
    }

    /// A Parquet schema for the column. The decoder takes only each leaf's type and highest levels
    /// from it, so each leaf has parents of its own, as many as those levels need.
    pub fn elements(&self) -> Vec<SchemaElement> {
        let mut elements = Vec::new();
        if self.field.dtype.is_nested() {
            elements.push(parent(&self.field.name, Repetition::REQUIRED, self.leaves.len()));
        }
        for leaf in &self.leaves {
            let PlacedLeaf { element, depth, .. } = &leaf.placed;
            let optional = depth.definition - depth.repetition - i16::from(leaf.may_be_null());
            let parents = (0..depth.repetition).map(|_| Repetition::REPEATED);
            let parents = parents.chain((0..optional).map(|_| Repetition::OPTIONAL));
            elements.extend(parents.map(|repetition| parent(&element.name, repetition, 1)));
            let own = if leaf.may_be_null() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
            elements.push(SchemaElement { repetition_type: Some(own), ..element.clone() });
        }
        elements
    }
}

impl PresentedLeaf {
    /// Whether the leaf or any of its parents is optional. If Polars is told that a leaf within a
    /// null struct is required, `unspecialized_decode` keeps a validity for only some of its pages.
    pub(super) fn may_be_null(&self) -> bool {
        self.placed.depth.definition > self.placed.depth.repetition
    }
}

struct Presenter<'a> {
    /// The top-level column's name.
    name: &'a str,
    footer: &'a Footer,
    file: &'a DataFile,
    kind: FileKind,
    /// One for each leaf presented so far.
    transcoders: Vec<Option<Transcoder>>,
}

/// Where a node is within its column.
#[derive(Clone)]
struct Place {
    parent: Depth,
    /// The physical names down to its parent. `None` within a list, of which the log has no bounds.
    path: Option<Vec<String>>,
}

impl Presenter<'_> {
    fn present(
        &mut self,
        wanted: &Wanted,
        node: &Node,
        place: Place,
    ) -> Result<(Node, ArrowField)> {
        let depth = place.parent.at(node);
        let path = place.path.map(|path| [path, vec![wanted.physical_name.clone()]].concat());
        let inner = Place { parent: depth, path };
        let repetition =
            if node.is_optional() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        match (&node.shape, &wanted.field.data_type) {
            (Shape::Leaf(_, StoredType::Null), _) | (_, Delta::Primitive(PrimitiveType::Void)) => {
                self.nulls(wanted, node, place.parent, place.parent)
            }
            (Shape::Leaf(chunk, stored), Delta::Primitive(kind)) => {
                let Some(conversion) = Conversion::new(*stored, kind) else {
                    return self.mismatch(wanted, stored);
                };
                let element = node.element.clone();
                let leaf = PlacedLeaf { element, chunk: *chunk, path: Vec::new(), depth };
                Ok(self.leaf(wanted, leaf, conversion, repetition, inner.path))
            }
            (Shape::Struct(fields), Delta::Variant(_))
                if fields.iter().any(|field| field.element.name == "typed_value") =>
            {
                bail!(
                    Unsupported,
                    "the variant column {:?} is shredded in some files, which this library cannot read; leave it out of the query, or read it with Spark",
                    self.name
                )
            }
            (Shape::Struct(fields), Delta::Struct(_) | Delta::Variant(_)) => {
                let index = FieldIndex::new(fields);
                let found = wanted.parts.iter().filter_map(|part| {
                    let field = &fields[index.position(part)?];
                    (part.field.data_type != Delta::VOID).then_some((part, field))
                });
                let parts = found.map(|(part, field)| self.present(part, field, inner.clone()));
                let mut parts = parts.collect::<Result<Vec<_>>>()?;
                if let Some(first) = wanted.parts.first().filter(|_| parts.is_empty()) {
                    // Some leaf has to say which of the structs are null.
                    parts.push(self.nulls(first, node, place.parent, depth)?);
                }
                Ok(structure(wanted, repetition, parts))
            }
            (Shape::List(item) | Shape::Map(item), Delta::Array(_) | Delta::Map(_)) => {
                let (part, inner) =
                    (&wanted.parts[0], Place { parent: depth.repeated(), path: None });
                let item = match (&wanted.field.data_type, &item.shape) {
                    // A map's key and value go by their places, whatever their names.
                    (Delta::Map(_), Shape::Struct(pair)) if pair.len() == 2 => {
                        let inner = Place { parent: inner.parent.at(item), path: None };
                        let pair = (part.parts.iter().zip(pair))
                            .map(|(part, field)| self.present(part, field, inner.clone()));
                        let repetition =
                            item.element.repetition_type.unwrap_or(Repetition::REQUIRED);
                        structure(part, repetition, pair.collect::<Result<_>>()?)
                    }
                    _ => self.present(part, item, inner)?,
                };
                Ok(list(wanted, repetition, item))
            }
            (Shape::Leaf(_, stored), _) => self.mismatch(wanted, stored),
            (Shape::Struct(_), _) => self.mismatch(wanted, "a struct"),
            (Shape::List(_) | Shape::Map(_), _) => self.mismatch(wanted, "a list or a map"),
        }
    }

    fn leaf(
        &mut self,
        wanted: &Wanted,
        stored: PlacedLeaf,
        mut conversion: Conversion,
        repetition: Repetition,
        path: Option<Vec<String>>,
    ) -> (Node, ArrowField) {
        let groups = &self.footer.meta.row_groups;
        let chunks =
            || groups.iter().filter_map(|group| group.columns[stored.chunk].meta_data.as_ref());
        let calendar = calendar::of_writer(self.footer, conversion.from);
        let is_gregorian = calendar == Calendar::Gregorian
            || chunks().all(|chunk| calendar::chunk_is_recent(chunk, conversion.from))
            || path
                .is_some_and(|path| calendar::logged_as_recent(self.file, &path, &conversion.to));
        conversion.drops_nanoseconds = self.kind == FileKind::Data;
        let is_trusted =
            is_gregorian && chunks().all(|chunk| allow_list::has_trusted_pages(chunk, &stored));

        let (chunk, from) = (stored.chunk, conversion.from);
        let mut element = group(&wanted.field.name, repetition);
        let dtype = match allow_list::decoded_type(&conversion, &stored) {
            Some(dtype) if is_trusted => {
                (element.type_, element.type_length) =
                    (stored.element.type_, stored.element.type_length);
                self.transcoders.push(None);
                dtype
            }
            _ => {
                let dtype = allow_list::arrow_type(&conversion.to);
                annotate(&mut element, &conversion.to);
                conversion.calendar = if is_gregorian { Calendar::Gregorian } else { calendar };
                self.transcoders
                    .push(Some(Transcoder { stored, values: Values::Converted(conversion) }));
                dtype
            }
        };
        with_field(wanted, element, Shape::Leaf(chunk, from), dtype)
    }

    /// `wanted` as null wherever its parent, at the depth `kept`, is not. The levels come from the
    /// first leaf of `donor`, whose own parent is at the depth `above`.
    fn nulls(
        &mut self,
        wanted: &Wanted,
        donor: &Node,
        above: Depth,
        kept: Depth,
    ) -> Result<(Node, ArrowField)> {
        let Some(mut stored) = donor.leaves().into_iter().min_by_key(|leaf| leaf.depth.repetition)
        else {
            return self.mismatch(wanted, "a struct with no fields");
        };
        stored.depth.definition += above.definition;
        stored.depth.repetition += above.repetition;
        let presented = written(wanted, 1, stored.chunk);
        self.transcoders.push(Some(Transcoder { stored, values: Values::NullsBelow(kept) }));
        Ok(presented)
    }

    fn mismatch<T>(&self, wanted: &Wanted, stored: impl std::fmt::Display) -> Result<T> {
        let (column, file) = (self.name, &self.footer.name);
        match self.kind {
            FileKind::Data => bail!(
                Damaged,
                "the column {column:?} of {file} holds {stored} where the table has {}; rewrite the file with Spark",
                type_text(&wanted.field.data_type)
            ),
            FileKind::Input => bail!(
                InvalidInput,
                "the column {column:?} of {file} holds {stored}, for which Delta has no type; cast it to an integer or a string"
            ),
        }
    }
}

/// `wanted` as we would write it, optional throughout, with at most `fields` of each struct.
fn written(wanted: &Wanted, fields: usize, chunk: usize) -> (Node, ArrowField) {
    let mut parts = wanted.parts.iter().map(|part| written(part, fields, chunk));
    match &wanted.field.data_type {
        Delta::Primitive(kind) => {
            let mut element = group(&wanted.field.name, Repetition::OPTIONAL);
            annotate(&mut element, kind);
            element.type_.get_or_insert(Type::INT32);
            let shape = Shape::Leaf(chunk, StoredType::of(&element));
            with_field(wanted, element, shape, allow_list::arrow_type(kind))
        }
        Delta::Array(_) | Delta::Map(_) if let Some(item) = parts.next() => {
            list(wanted, Repetition::OPTIONAL, item)
        }
        _ => structure(wanted, Repetition::OPTIONAL, parts.take(fields).collect()),
    }
}

fn structure(
    wanted: &Wanted,
    repetition: Repetition,
    parts: Vec<(Node, ArrowField)>,
) -> (Node, ArrowField) {
    let (nodes, fields) = parts.into_iter().unzip();
    let element = group(&wanted.field.name, repetition);
    with_field(wanted, element, Shape::Struct(nodes), Arrow::Struct(fields))
}

fn list(wanted: &Wanted, repetition: Repetition, item: (Node, ArrowField)) -> (Node, ArrowField) {
    let dtype = Arrow::LargeList(Box::new(ArrowField { metadata: None, ..item.1 }));
    with_field(wanted, group(&wanted.field.name, repetition), Shape::List(item.0.into()), dtype)
}

fn with_field(
    wanted: &Wanted,
    element: SchemaElement,
    shape: Shape,
    dtype: Arrow,
) -> (Node, ArrowField) {
    let node = Node { element, shape };
    let field = ArrowField::new(wanted.field.name.as_str().into(), dtype, node.is_optional());
    let metadata = Some(Arc::new([(FIELD_ID.into(), wanted.id.to_string().into())].into()));
    (node, ArrowField { metadata, ..field })
}
