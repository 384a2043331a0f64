//! Every table feature that we know: whether we read it, write it, and what switches it on.

use std::fmt;
use std::str::FromStr;

use delta_kernel::schema::{DataType, StructType};

use super::draft::lasting_name;
use super::schema::{any_field, any_type};
use super::{Definition, collation, keys, nearest, rules};
use crate::{Error, Metadata, Protocol, Result, bail};

/// A table feature of the Delta protocol.
#[derive(Clone, Copy)]
pub struct Feature {
    name: &'static str,
    /// The name that the feature had before it was final.
    preview: Option<&'static str>,
    /// Whether readers must know it too.
    for_readers: bool,
    /// The writer version that implies it, in protocols that list no features.
    legacy_writer: Option<u32>,
    /// Whether we do all that a writer owes it. If not, we write only while it is unused.
    writable: bool,
    trigger: Trigger,
}

/// What puts a feature to use.
#[derive(Clone, Copy)]
enum Trigger {
    /// Being listed is all there is to it.
    None,
    /// A property set to `true`. Of its names, the first that the table has decides.
    Flag(&'static [&'static str]),
    /// A field with metadata under this key.
    FieldKey(&'static str),
    Test(fn(&Metadata, &StructType) -> bool),
}

const fn writer(name: &'static str, trigger: Trigger) -> Feature {
    Feature {
        name,
        preview: None,
        for_readers: false,
        legacy_writer: None,
        writable: true,
        trigger,
    }
}

const fn reader(name: &'static str, trigger: Trigger) -> Feature {
    Feature { for_readers: true, ..writer(name, trigger) }
}

#[rustfmt::skip]
impl Feature {
    /// Rows can be added but not changed or removed.
    pub const APPEND_ONLY: Self = writer("appendOnly", Trigger::Flag(&["delta.appendOnly"])).legacy(2);
    /// NOT NULL columns and column invariants.
    pub const INVARIANTS: Self = writer("invariants", Trigger::Test(|_, schema| any_field(schema, &|field| !field.nullable || field.metadata.contains_key(rules::INVARIANT)))).legacy(2);
    /// CHECK constraints.
    pub const CHECK_CONSTRAINTS: Self = writer("checkConstraints", Trigger::Test(|table, _| table.configuration.keys().any(|key| key.starts_with(keys::CONSTRAINT)))).legacy(3);
    /// The change data feed.
    pub const CHANGE_DATA_FEED: Self = writer("changeDataFeed", Trigger::Flag(&[keys::CHANGE_FEED, keys::CHANGE_FEED_OLD_NAME])).legacy(4);
    /// Columns computed from other columns.
    pub const GENERATED_COLUMNS: Self = writer("generatedColumns", Trigger::FieldKey(rules::GENERATION)).legacy(4);
    /// Columns that can be renamed and dropped.
    pub const COLUMN_MAPPING: Self = reader("columnMapping", Trigger::Test(|table, _| table.configuration.get(keys::MAPPING_MODE).is_some_and(|mode| !mode.eq_ignore_ascii_case("none")))).legacy(5);
    /// Columns that number rows.
    pub const IDENTITY_COLUMNS: Self = writer("identityColumns", Trigger::FieldKey(rules::IDENTITY_START)).legacy(6);
    /// Rows are hidden rather than rewritten.
    pub const DELETION_VECTORS: Self = reader("deletionVectors", Trigger::Flag(&["delta.enableDeletionVectors"]));
    /// Rows keep an id through rewrites.
    pub const ROW_TRACKING: Self = writer("rowTracking", Trigger::Flag(&[keys::ROW_TRACKING]));
    /// Named configuration in the log.
    pub const DOMAIN_METADATA: Self = writer("domainMetadata", Trigger::None);
    /// Liquid clustering.
    pub const CLUSTERING: Self = writer("clustering", Trigger::None);
    /// Commits carry their own time.
    pub const IN_COMMIT_TIMESTAMP: Self = writer("inCommitTimestamp", Trigger::Flag(&[keys::COMMIT_TIMESTAMPS, "delta.enableInCommitTimestamps-preview"])).once("inCommitTimestamp-preview");
    /// Checkpoints with sidecar files.
    pub const V2_CHECKPOINT: Self = reader("v2Checkpoint", Trigger::Test(|table, _| table.configuration.get("delta.checkpointPolicy").is_some_and(|policy| policy.eq_ignore_ascii_case("v2"))));
    /// Columns can change to a wider type.
    pub const TYPE_WIDENING: Self = reader("typeWidening", Trigger::Flag(&["delta.enableTypeWidening"])).once("typeWidening-preview");
    /// Timestamps without a zone.
    pub const TIMESTAMP_NTZ: Self = reader("timestampNtz", Trigger::Test(|_, schema| any_type(schema, &|kind| *kind == DataType::TIMESTAMP_NTZ)));
    /// Default values of columns.
    pub const COLUMN_DEFAULTS: Self = writer("allowColumnDefaults", Trigger::FieldKey(rules::DEFAULT));
    /// Vacuum must check the writer protocol.
    pub const VACUUM_PROTOCOL_CHECK: Self = reader("vacuumProtocolCheck", Trigger::None);
    /// Variant columns.
    pub const VARIANT: Self = reader("variantType", Trigger::Test(|_, schema| any_type(schema, &|kind| matches!(kind, DataType::Variant(_))))).once("variantType-preview");
    /// A catalog ratifies each commit.
    pub const CATALOG_MANAGED: Self = reader("catalogManaged", Trigger::None).once("catalogOwned-preview");
    /// Data files must hold the partition columns.
    pub const MATERIALIZE_PARTITION_COLUMNS: Self = writer("materializePartitionColumns", Trigger::Flag(&[keys::MATERIALIZE_PARTITIONS]));
    /// Writers may leave variants unshredded, as we do. A shredded file is refused when read.
    pub(super) const VARIANT_SHREDDING: Self = reader("variantShredding", Trigger::Flag(&["delta.enableVariantShredding"])).once("variantShredding-preview");
    /// Limits log clean-up, which we then leave out.
    pub(crate) const CHECKPOINT_PROTECTION: Self = writer("checkpointProtection", Trigger::None);

    const ALL: &[Self] = &[
        Self::APPEND_ONLY, Self::INVARIANTS, Self::CHECK_CONSTRAINTS, Self::CHANGE_DATA_FEED,
        Self::GENERATED_COLUMNS, Self::COLUMN_MAPPING, Self::IDENTITY_COLUMNS,
        Self::DELETION_VECTORS, Self::ROW_TRACKING, Self::DOMAIN_METADATA, Self::CLUSTERING,
        Self::IN_COMMIT_TIMESTAMP, Self::V2_CHECKPOINT, Self::TYPE_WIDENING, Self::TIMESTAMP_NTZ,
        Self::COLUMN_DEFAULTS, Self::VACUUM_PROTOCOL_CHECK, Self::VARIANT, Self::CATALOG_MANAGED,
        Self::MATERIALIZE_PARTITION_COLUMNS, Self::VARIANT_SHREDDING, Self::CHECKPOINT_PROTECTION,
        writer("collations", Trigger::Test(|_, schema| is_collated(schema))).once("collations-preview").read_only(),
        writer("icebergCompatV1", Trigger::Flag(&["delta.enableIcebergCompatV1"])).read_only(),
        writer("icebergCompatV2", Trigger::Flag(&["delta.enableIcebergCompatV2"])).read_only(),
        writer("icebergCompatV3", Trigger::Flag(&["delta.enableIcebergCompatV3"])).read_only(),
    ];
}

impl Feature {
    const fn legacy(self, writer_version: u32) -> Self {
        Self { legacy_writer: Some(writer_version), ..self }
    }

    const fn once(self, preview: &'static str) -> Self {
        Self { preview: Some(preview), ..self }
    }

    const fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// The feature's name in the protocol.
    pub fn name(self) -> &'static str {
        self.name
    }

    fn is_called(self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
            || self.preview.is_some_and(|old| old.eq_ignore_ascii_case(name))
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|feature| feature.is_called(name))
    }

    pub(crate) fn is_in(self, protocol: &Protocol) -> bool {
        match &protocol.writer_features {
            Some(names) if protocol.min_writer_version >= 7 => {
                names.iter().any(|name| self.is_called(name))
            }
            _ => {
                self.legacy_writer.is_some_and(|version| version <= protocol.min_writer_version)
                    && (!self.for_readers || protocol.min_reader_version >= 2)
            }
        }
    }

    pub(super) fn is_used(self, metadata: &Metadata, schema: &StructType) -> bool {
        match self.trigger {
            Trigger::None => false,
            Trigger::Flag(keys) => {
                let value = keys.iter().find_map(|key| metadata.configuration.get(*key));
                value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
            }
            Trigger::FieldKey(key) => any_field(schema, &|field| field.metadata.contains_key(key)),
            Trigger::Test(test) => test(metadata, schema),
        }
    }

    /// The features that a table with this schema and these properties needs.
    pub(super) fn needed_by(metadata: &Metadata, schema: &StructType) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|feature| feature.is_used(metadata, schema)).collect()
    }

    /// The features that `protocol` lists or implies.
    pub(crate) fn all_in(protocol: &Protocol) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|feature| feature.is_in(protocol)).collect()
    }
}

impl PartialEq for Feature {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl FromStr for Feature {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let writable = Self::ALL.iter().filter(|feature| feature.writable);
        match Self::named(name) {
            Some(feature) if feature.writable => Ok(feature),
            _ => bail!(
                Unsupported,
                "the table feature {name} cannot be written by this library{}",
                nearest(name, writable.map(|feature| feature.name))
            ),
        }
    }
}

fn is_collated(schema: &StructType) -> bool {
    schema.fields().any(|field| collation(field).is_some())
}

/// The lowest protocol that keeps all of `current`, if any, and adds `wanted`.
pub(super) fn raise(current: Option<&Protocol>, wanted: &[Feature]) -> Protocol {
    let mut wanted = wanted.to_vec();
    if wanted.contains(&Feature::ROW_TRACKING) || wanted.contains(&Feature::CLUSTERING) {
        wanted.push(Feature::DOMAIN_METADATA);
    }
    // Spark starts every table here, and older readers know nothing lower.
    let mut protocol = current.cloned().unwrap_or(Protocol::legacy(1, 2));
    if current.is_some() && wanted.iter().all(|feature| feature.is_in(&protocol)) {
        return protocol;
    }
    if protocol.min_writer_version < 7
        && wanted.iter().all(|feature| feature.legacy_writer.is_some())
    {
        for feature in wanted {
            protocol.min_writer_version =
                protocol.min_writer_version.max(feature.legacy_writer.unwrap_or(0));
            protocol.min_reader_version =
                protocol.min_reader_version.max(1 + u32::from(feature.for_readers));
        }
        return protocol;
    }
    let kept = current.map(Feature::all_in).unwrap_or_default();
    let mut writers = protocol.writer_features.take().unwrap_or_default();
    let mut readers = protocol.reader_features.take().unwrap_or_default();
    for feature in kept.into_iter().chain(wanted) {
        let lists = [Some(&mut writers), feature.for_readers.then_some(&mut readers)];
        for list in lists.into_iter().flatten() {
            if !list.iter().any(|name| feature.is_called(name)) {
                list.push(feature.name.to_owned());
            }
        }
    }
    // Reader version 2 implies column mapping, so that alone locks out no further readers.
    let lists_readers = protocol.min_reader_version == 3
        || readers.iter().any(|name| !Feature::COLUMN_MAPPING.is_called(name));
    let legacy_reader = protocol.min_reader_version.max(1 + u32::from(!readers.is_empty()));
    Protocol {
        min_reader_version: if lists_readers { 3 } else { legacy_reader },
        min_writer_version: 7,
        reader_features: lists_readers.then_some(readers),
        writer_features: Some(writers),
    }
}

/// `protocol` with the features that the schema needs, if it is one that lists no features. Spark
/// asks for them only of a protocol that has a list.
pub(super) fn with_implied(
    protocol: &Protocol,
    metadata: &Metadata,
    schema: &StructType,
) -> Result<Protocol> {
    let mut needed = vec![Feature::TIMESTAMP_NTZ, Feature::VARIANT];
    needed.retain(|feature| protocol.min_writer_version < 7 && feature.is_used(metadata, schema));
    if maps_columns_unannounced(protocol, metadata, schema) {
        if protocol.min_writer_version >= 7 {
            bail!(
                Unsupported,
                "the table maps its columns, but its protocol does not list columnMapping, so engines disagree on what they hold; restore a version from before {} was set",
                keys::MAPPING_MODE
            );
        }
        needed.push(Feature::COLUMN_MAPPING);
    }
    Ok(raise(Some(protocol), &needed))
}

/// Whether columns have other names in the files, though the protocol lacks column mapping. Spark
/// then goes by those names, and the Delta kernel does not.
fn maps_columns_unannounced(protocol: &Protocol, metadata: &Metadata, schema: &StructType) -> bool {
    !Feature::COLUMN_MAPPING.is_in(protocol)
        && Feature::COLUMN_MAPPING.is_used(metadata, schema)
        && any_field(schema, &|field| lasting_name(field) != field.name)
}

pub(super) fn ensure_readable(protocol: &Protocol) -> Result<()> {
    let unknown: Vec<_> = protocol
        .reader_features
        .iter()
        .flatten()
        .filter(|name| Feature::named(name).is_none())
        .map(String::as_str)
        .collect();
    if protocol.min_reader_version > 3 || !unknown.is_empty() {
        bail!(
            Unsupported,
            "reading needs protocol version {} and the features [{}], which this library does not \
             support; upgrade it, or read the table with Spark",
            protocol.min_reader_version,
            unknown.join(", ")
        );
    }
    Ok(())
}

pub(super) fn ensure_writable(table: &Definition) -> Result<()> {
    let protocol = table.protocol();
    if protocol.min_writer_version > 7 {
        bail!(
            Unsupported,
            "writing needs protocol version {}, which this library does not support; upgrade it, \
             or write the table with Spark",
            protocol.min_writer_version
        );
    }
    let honoured = |name: &&String| {
        Feature::named(name).is_some_and(|feature| feature.writable || !table.uses(feature))
    };
    let mut refused: Vec<_> =
        protocol.writer_features.iter().flatten().filter(|name| !honoured(name)).cloned().collect();
    if refused.is_empty() && is_collated(table.schema()) {
        refused.push("collations".into());
    }
    if let Some(formats) = table.property(keys::UNIFORM).filter(|formats| !formats.is_empty()) {
        refused.push(format!("UniForm ({formats})"));
    }
    if maps_columns_unannounced(protocol, table.metadata(), table.schema()) {
        refused.push("column mapping under a protocol that lacks it".into());
    }
    if !refused.is_empty() {
        bail!(
            Unsupported,
            "the table uses {}, which this library cannot write; write it with Spark, or drop the \
             feature there",
            refused.join(" and ")
        );
    }
    Ok(())
}
