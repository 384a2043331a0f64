//! A file's schema as a tree, with every list and map in the standard three-level layout.
//!
//! Older writers spell lists in several other ways, which Polars misreads. Each spelling has the
//! same repetition and definition levels as a standard one, so the pages stay as they are. The
//! rules are the format's, as Spark applies them:
//! <https://github.com/apache/parquet-format/blob/master/LogicalTypes.md#backward-compatibility-rules>

use polars_parquet_format::{
    ConvertedType, FieldRepetitionType as Repetition, ListType, LogicalType, MapType, SchemaElement,
};

use super::schema::{group, parent};
use super::{StoredType, is_leaf};

/// The most levels in a schema. A list or a map takes two.
pub(super) const DEEPEST: usize = 256;

/// A column, or a part of one. It is optional or required, and never repeated.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub element: SchemaElement,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub(crate) enum Shape {
    /// Values, which are in the chunk at this index of each row group.
    Leaf(usize, StoredType),
    Struct(Vec<Node>),
    List(Box<Node>),
    /// Its entry, which is a required struct of a key and a value.
    Map(Box<Node>),
}

/// A leaf, and how deep it lies in its column.
#[derive(Debug, Clone)]
pub(crate) struct PlacedLeaf {
    pub element: SchemaElement,
    pub chunk: usize,
    pub path: Vec<String>,
    pub depth: Depth,
}

/// The highest definition and repetition levels at a place in a schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Depth {
    pub definition: i16,
    pub repetition: i16,
}

impl Depth {
    /// The depth of `node`, whose parent is at this depth.
    pub fn at(self, node: &Node) -> Self {
        Self { definition: self.definition + i16::from(node.is_optional()), ..self }
    }

    /// The depth of the items of a list that is at this depth.
    pub fn repeated(self) -> Self {
        Self { definition: self.definition + 1, repetition: self.repetition + 1 }
    }
}

impl Node {
    /// The top-level columns in `elements`, which are a schema without its root. `None` if they
    /// are not a tree, or are deeper than [`DEEPEST`].
    pub fn parse_all(elements: &[SchemaElement]) -> Option<Vec<Self>> {
        let (mut elements, mut chunks, mut columns) = (elements.iter(), 0, Vec::new());
        while elements.len() > 0 {
            columns.push(Self::parse(&mut elements, &mut chunks, 0)?.standardized());
        }
        Some(columns)
    }

    /// The tree as it is written, in which every group is a struct and any node may be repeated.
    fn parse(
        elements: &mut std::slice::Iter<SchemaElement>,
        chunks: &mut usize,
        depth: usize,
    ) -> Option<Self> {
        if depth > DEEPEST {
            return None;
        }
        let element = elements.next()?.clone();
        let shape = if is_leaf(&element) {
            *chunks += 1;
            Shape::Leaf(*chunks - 1, StoredType::of(&element))
        } else {
            let children = 0..element.num_children.unwrap_or(0);
            let children = children.map(|_| Self::parse(elements, chunks, depth + 1));
            Shape::Struct(children.collect::<Option<_>>()?)
        };
        Some(Self { element, shape })
    }

    fn standardized(self) -> Self {
        if self.is_repeated() {
            // A repeated field outside a LIST or a MAP is a required list of required items.
            let list = group(&self.element.name, Repetition::REQUIRED);
            let element = SchemaElement { field_id: self.element.field_id, ..list };
            return Self { element, shape: Shape::List(self.required().standardized().into()) };
        }
        let (is_list, is_map) = (self.is_marked_as_list(), self.is_marked_as_map());
        let Self { element, shape: Shape::Struct(mut children) } = self else { return self };
        let is_collection = (is_list || is_map) && children.len() == 1;
        let shape = match children.pop_if(|child| is_collection && child.is_repeated()) {
            Some(entries) if is_map && entries.children().len() == 2 => {
                let element = group("key_value", Repetition::REQUIRED);
                Shape::Map(Self { element, ..entries }.standardized().into())
            }
            Some(repeated) => Shape::List(repeated.into_item(&element.name).standardized().into()),
            None => Shape::Struct(children.into_iter().map(Self::standardized).collect()),
        };
        Self { element, shape }
    }

    /// The item of the list called `list`, given the repeated node within that list.
    fn into_item(mut self, list: &str) -> Self {
        let name = &self.element.name;
        let is_the_item = name == "array"
            || name.strip_suffix("_tuple") == Some(list)
            || (self.children().iter().all(Self::is_repeated)
                && (self.is_marked_as_list() || self.is_marked_as_map()));
        match &mut self.shape {
            Shape::Struct(only) if only.len() == 1 && !is_the_item => only.remove(0),
            _ => self.required(),
        }
    }

    fn required(mut self) -> Self {
        self.element.repetition_type = Some(Repetition::REQUIRED);
        self
    }

    fn is_repeated(&self) -> bool {
        self.element.repetition_type == Some(Repetition::REPEATED)
    }

    fn is_marked_as_list(&self) -> bool {
        self.element.converted_type == Some(ConvertedType::LIST)
            || matches!(self.element.logical_type, Some(LogicalType::LIST(_)))
    }

    fn is_marked_as_map(&self) -> bool {
        let marks = [ConvertedType::MAP, ConvertedType::MAP_KEY_VALUE];
        self.element.converted_type.is_some_and(|mark| marks.contains(&mark))
            || matches!(self.element.logical_type, Some(LogicalType::MAP(_)))
    }

    pub fn is_optional(&self) -> bool {
        self.element.repetition_type == Some(Repetition::OPTIONAL)
    }

    /// A struct's fields, a list's item or a map's entry.
    pub fn children(&self) -> &[Self] {
        match &self.shape {
            Shape::Leaf(..) => &[],
            Shape::Struct(fields) => fields,
            Shape::List(item) | Shape::Map(item) => std::slice::from_ref(item),
        }
    }

    /// Calls `visit` with the type of each leaf, in order.
    pub fn edit_types(&mut self, visit: &mut impl FnMut(&mut StoredType)) {
        match &mut self.shape {
            Shape::Leaf(_, stored) => visit(stored),
            Shape::Struct(fields) => fields.iter_mut().for_each(|field| field.edit_types(visit)),
            Shape::List(item) | Shape::Map(item) => item.edit_types(visit),
        }
    }

    /// This column's part of a file's schema.
    pub fn elements(&self) -> Vec<SchemaElement> {
        let mut elements = Vec::new();
        self.write(&self.element.name, &mut elements);
        elements
    }

    fn write(&self, name: &str, elements: &mut Vec<SchemaElement>) {
        let repetition =
            if self.is_optional() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let own = SchemaElement {
            field_id: self.element.field_id,
            ..parent(name, repetition, self.children().len())
        };
        let marked = |converted, logical| SchemaElement {
            converted_type: Some(converted),
            logical_type: Some(logical),
            ..own.clone()
        };
        match &self.shape {
            Shape::Leaf(..) => elements.push(SchemaElement {
                name: name.to_owned(),
                repetition_type: Some(repetition),
                num_children: None,
                ..self.element.clone()
            }),
            Shape::Struct(fields) => {
                elements.push(own);
                fields.iter().for_each(|field| field.write(&field.element.name, elements));
            }
            Shape::List(item) => {
                elements.push(marked(ConvertedType::LIST, LogicalType::LIST(ListType {})));
                elements.push(parent("list", Repetition::REPEATED, 1));
                item.write("element", elements);
            }
            Shape::Map(entry) => {
                elements.push(marked(ConvertedType::MAP, LogicalType::MAP(MapType {})));
                elements.push(parent("key_value", Repetition::REPEATED, 2));
                for (part, name) in entry.children().iter().zip(["key", "value"]) {
                    part.write(name, elements);
                }
            }
        }
    }

    /// The leaves of this column, with the paths that they have in [`Self::elements`].
    pub fn leaves(&self) -> Vec<PlacedLeaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(vec![self.element.name.clone()], Depth::default(), &mut leaves);
        leaves
    }

    fn collect_leaves(&self, path: Vec<String>, parent: Depth, leaves: &mut Vec<PlacedLeaf>) {
        let depth = parent.at(self);
        let below = |names: &[&str]| {
            path.iter().cloned().chain(names.iter().map(ToString::to_string)).collect()
        };
        match &self.shape {
            Shape::Leaf(chunk, _) => leaves.push(PlacedLeaf {
                element: self.element.clone(),
                chunk: *chunk,
                path,
                depth,
            }),
            Shape::Struct(fields) => {
                for field in fields {
                    field.collect_leaves(below(&[&field.element.name]), depth, leaves);
                }
            }
            Shape::List(item) => {
                item.collect_leaves(below(&["list", "element"]), depth.repeated(), leaves)
            }
            Shape::Map(entry) => {
                for (part, name) in entry.children().iter().zip(["key", "value"]) {
                    part.collect_leaves(below(&["key_value", name]), depth.repeated(), leaves);
                }
            }
        }
    }
}
