//! The `delta.*` table properties that a user may set: Spark's, and a few of Databricks'.
//!
//! <https://github.com/delta-io/delta/blob/master/spark/src/main/scala/org/apache/spark/sql/delta/DeltaConfig.scala>

use delta_kernel::table_properties::TableProperties;

use super::{ddl, nearest, plain_interval};
use crate::{Metadata, Result, bail};

/// The properties that this crate acts on itself.
pub(crate) mod keys {
    pub const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
    pub const CHANGE_FEED_OLD_NAME: &str = "delta.enableChangeDataCapture";
    pub const COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
    pub const COMMIT_TIMESTAMPS_SINCE_TIME: &str = "delta.inCommitTimestampEnablementTimestamp";
    pub const COMMIT_TIMESTAMPS_SINCE_VERSION: &str = "delta.inCommitTimestampEnablementVersion";
    pub const CLEAN_LOG: &str = "delta.enableExpiredLogCleanup";
    pub const CONSTRAINT: &str = "delta.constraints.";
    pub const FEATURE: &str = "delta.feature.";
    pub const IGNORE_PROTOCOL_DEFAULTS: &str = "delta.ignoreProtocolDefaults";
    pub const MAPPING_MODE: &str = "delta.columnMapping.mode";
    pub const MATERIALIZE_PARTITIONS: &str = "delta.enableMaterializePartitionColumnsFeature";
    pub const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
    pub const MIN_READER: &str = "delta.minReaderVersion";
    pub const MIN_WRITER: &str = "delta.minWriterVersion";
    pub const ROW_ID_COLUMN: &str = "delta.rowTracking.materializedRowIdColumnName";
    pub const ROW_TRACKING: &str = "delta.enableRowTracking";
    pub const ROW_TRACKING_SUSPENDED: &str = "delta.rowTrackingSuspended";
    pub const ROW_VERSION_COLUMN: &str = "delta.rowTracking.materializedRowCommitVersionColumnName";
    pub const STATS_AS_JSON: &str = "delta.checkpoint.writeStatsAsJson";
    pub const STATS_AS_STRUCT: &str = "delta.checkpoint.writeStatsAsStruct";
    pub const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
    pub const SYMLINK_MANIFEST: &str = "delta.compatibility.symlinkFormatManifest.enabled";
    pub const UNIFORM: &str = "delta.universalFormat.enabledFormats";
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    OneOf(&'static [&'static str]),
    Interval,
    /// A whole number between these two, which the text describes.
    Number(i64, i64, &'static str),
    /// `major.minor.patch`, from 1.0.0 on.
    Version,
    Columns,
    /// The kernel's parser decides; the text says what it wants.
    Parsed(&'static str),
    /// Written by the library and never by hand.
    Internal,
    /// Needs a `feature` that we cannot write, unless it has the value that switches it `off`.
    Refused {
        feature: &'static str,
        off: Option<&'static str>,
    },
}

/// Spark parses most numbers as 32-bit integers, and cannot open a table that has a larger one.
const INT_MAX: i64 = i32::MAX as i64;
const COUNT: Kind = Kind::Number(1, INT_MAX, "a whole number above zero and below 2^31");
const ICEBERG: Kind = Kind::Refused { feature: "UniForm", off: Some("false") };
const COORDINATOR: Kind = Kind::Refused { feature: "coordinated commits", off: None };
const REDIRECT: Kind = Kind::Refused { feature: "table redirection", off: None };
/// Spark takes any key that starts so, and stores it in lower case.
const UNIFORM_SETTING: &str = "delta.universalformat.config.";

const KNOWN: &[(&str, Kind)] = &[
    ("delta.appendOnly", Kind::Flag),
    ("delta.autoOptimize", Kind::Flag),
    ("delta.autoOptimize.autoCompact", Kind::Flag),
    ("delta.autoOptimize.optimizeWrite", Kind::Flag),
    ("delta.castIcebergTimeType", Kind::Flag),
    ("delta.checkpointInterval", COUNT),
    ("delta.checkpointPolicy", Kind::OneOf(&["classic", "v2"])),
    ("delta.checkpointRetentionDuration", Kind::Interval),
    ("delta.coordinatedCommits.commitCoordinator-preview", COORDINATOR),
    ("delta.coordinatedCommits.commitCoordinatorConf-preview", COORDINATOR),
    ("delta.coordinatedCommits.tableConf-preview", COORDINATOR),
    (
        "delta.dataSkippingNumIndexedCols",
        Kind::Number(-1, INT_MAX, "a whole number, or -1 for all"),
    ),
    ("delta.dataSkippingStringPrefixLength", Kind::Number(0, INT_MAX, "a number of characters")),
    ("delta.deletedFileRetentionDuration", Kind::Interval),
    ("delta.dropFeatureTruncateHistory.retentionDuration", Kind::Interval),
    ("delta.enableDeletionVectors", Kind::Flag),
    ("delta.enableFullRetentionRollback", Kind::Flag),
    ("delta.enableIcebergCompatV1", ICEBERG),
    ("delta.enableIcebergCompatV2", ICEBERG),
    ("delta.enableIcebergCompatV3", ICEBERG),
    ("delta.enableTypeWidening", Kind::Flag),
    ("delta.enableVariantShredding", Kind::Flag),
    ("delta.ignoreIcebergBucketPartition", Kind::Flag),
    ("delta.isolationLevel", Kind::OneOf(&["Serializable", "WriteSerializable"])),
    ("delta.logRetentionDuration", Kind::Interval),
    ("delta.parquet.compression.codec", Kind::Parsed("a Parquet codec such as zstd")),
    ("delta.parquet.format.version", Kind::Version),
    ("delta.randomPrefixLength", COUNT),
    ("delta.randomizeFilePrefixes", Kind::Flag),
    ("delta.redirectReaderWriter-preview", REDIRECT),
    ("delta.redirectWriterOnly-preview", REDIRECT),
    ("delta.requireCheckpointProtectionBeforeVersion", Kind::Number(0, i64::MAX, "a version")),
    ("delta.sampleRetentionDuration", Kind::Interval),
    ("delta.setTransactionRetentionDuration", Kind::Interval),
    ("delta.targetFileSize", Kind::Parsed("a number of bytes")),
    ("delta.tuneFileSizesForRewrites", Kind::Flag),
    ("delta.universalFormat.iceberg.atomicConversion.supported", Kind::Flag),
    ("delta.writePartitionColumnsToParquet", Kind::Flag),
    (keys::CHANGE_FEED, Kind::Flag),
    (keys::CHANGE_FEED_OLD_NAME, Kind::Flag),
    (keys::CLEAN_LOG, Kind::Flag),
    (keys::COMMIT_TIMESTAMPS, Kind::Flag),
    (keys::COMMIT_TIMESTAMPS_SINCE_TIME, Kind::Internal),
    (keys::COMMIT_TIMESTAMPS_SINCE_VERSION, Kind::Internal),
    (keys::IGNORE_PROTOCOL_DEFAULTS, Kind::Flag),
    (keys::MAPPING_MODE, Kind::OneOf(&["none", "name", "id"])),
    (keys::MATERIALIZE_PARTITIONS, Kind::Flag),
    (keys::MAX_COLUMN_ID, Kind::Internal),
    (keys::MIN_READER, Kind::OneOf(&["1", "2", "3"])),
    (keys::MIN_WRITER, Kind::OneOf(&["1", "2", "3", "4", "5", "6", "7"])),
    (keys::ROW_ID_COLUMN, Kind::Internal),
    (keys::ROW_TRACKING, Kind::Flag),
    (keys::ROW_TRACKING_SUSPENDED, Kind::Flag),
    (keys::ROW_VERSION_COLUMN, Kind::Internal),
    (keys::STATS_AS_JSON, Kind::Flag),
    (keys::STATS_AS_STRUCT, Kind::Flag),
    (keys::STATS_COLUMNS, Kind::Columns),
    (keys::SYMLINK_MANIFEST, Kind::Flag),
    (keys::UNIFORM, Kind::Refused { feature: "UniForm", off: Some("") }),
];

fn known(key: &str) -> Result<Option<(&'static str, Kind)>> {
    if key.to_ascii_lowercase().starts_with(keys::CONSTRAINT) {
        bail!(InvalidInput, "{key} is a CHECK constraint; add or drop it as one");
    }
    match KNOWN.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
        Some((name, Kind::Internal)) => {
            bail!(InvalidInput, "{name} is kept by the table itself; leave it as it is")
        }
        found => Ok(found.copied()),
    }
}

/// The usual spelling of a key that may be unset.
pub(super) fn unset_key(key: &str) -> Result<String> {
    Ok(known(key)?
        .map_or_else(|| uniform_setting(key).unwrap_or(key.into()), |(name, _)| name.into()))
}

fn uniform_setting(key: &str) -> Option<String> {
    Some(key.to_lowercase()).filter(|key| key.starts_with(UNIFORM_SETTING))
}

/// A key and a value in their usual spelling. Keys outside `delta.*` are the user's own.
pub(super) fn validate(key: &str, value: &str) -> Result<(String, String)> {
    let Some((key, kind)) = known(key)? else {
        if let Some(key) = uniform_setting(key) {
            return Ok((key, value.to_owned()));
        }
        if key.is_empty() || key.to_ascii_lowercase().starts_with("delta.") {
            let hint = nearest(key, KNOWN.iter().map(|(name, _)| *name));
            bail!(InvalidInput, "{key:?} is not a Delta table property{hint}");
        }
        return Ok((key.to_owned(), value.to_owned()));
    };
    if let Kind::Refused { feature, off } = kind {
        match off.filter(|off| off.eq_ignore_ascii_case(value.trim())) {
            Some(off) => return Ok((key.to_owned(), off.to_owned())),
            None => bail!(
                Unsupported,
                "{key} needs {feature}, which this library cannot write; set it with Spark"
            ),
        }
    }
    match usual_spelling(key, kind, value) {
        Ok(_) if kind == Kind::Columns => Ok((key.to_owned(), value.to_owned())),
        Ok(value) => Ok((key.to_owned(), value)),
        Err(wanted) => bail!(InvalidInput, "{key} cannot be {value:?}; give {wanted}"),
    }
}

/// `metadata` for the kernel's parser. Spark stores a value as it was typed, and the kernel would
/// take the default for any spelling but the usual one.
pub(super) fn respelled(metadata: &Metadata) -> Result<Metadata> {
    let mut metadata = metadata.clone();
    for (key, kind) in KNOWN {
        let Some(value) = metadata.configuration.get_mut(*key) else { continue };
        *value = match usual_spelling(key, *kind, value) {
            Ok(usual) => usual,
            Err(wanted) if *key == keys::MAPPING_MODE => bail!(
                Unsupported,
                "{key} is {value:?}, and this library knows {wanted}; upgrade it, or use Spark for this table"
            ),
            // Nothing may be thrown away on the strength of a value that cannot be read.
            Err(_) if *kind == Kind::Interval => "interval 5000 weeks".into(),
            Err(_) if *key == keys::CLEAN_LOG => "false".into(),
            Err(_) => continue,
        };
    }
    // The default is on in Spark and off in the kernel, whose checkpoint would have no statistics.
    if metadata.configuration.get(keys::STATS_AS_JSON).is_some_and(|value| value == "false") {
        metadata.configuration.entry(keys::STATS_AS_STRUCT.into()).or_insert("true".into());
    }
    Ok(metadata)
}

/// The error says what the value should be.
fn usual_spelling(key: &str, kind: Kind, value: &str) -> Result<String, String> {
    let one_of = |choices: &[&str]| {
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value.trim()));
        choice.map(|choice| choice.to_string()).ok_or_else(|| choices.join(" or "))
    };
    let parses =
        |value: &String| TableProperties::from([(key, value)]).unknown_properties.is_empty();
    match kind {
        Kind::Flag => one_of(&["true", "false"]),
        Kind::OneOf(choices) => one_of(choices),
        Kind::Interval => {
            plain_interval(value).ok_or_else(|| r#"an interval such as "interval 7 days""#.into())
        }
        Kind::Number(least, most, wanted) => match value.parse::<i64>() {
            Ok(number) if (least..=most).contains(&number) => Ok(number.to_string()),
            _ => Err(wanted.to_owned()),
        },
        Kind::Version => {
            let is_number = |part: &&str| part.bytes().all(|digit| digit.is_ascii_digit());
            let parts =
                value.split('.').map(|part| Some(part).filter(is_number)?.parse::<i32>().ok());
            match Vec::from_iter(parts)[..] {
                [Some(1..), Some(_), Some(_)] => Ok(value.to_owned()),
                _ => Err("a version such as 1.0.0 or 2.12.0".into()),
            }
        }
        Kind::Columns => match ddl::parse_column_list(value) {
            Some(paths) => Ok(ddl::column_list(&paths)),
            None => Err("a list of columns, with any unusual name in backticks".into()),
        },
        Kind::Parsed(wanted) => {
            let mut spellings = [value.to_owned(), value.to_lowercase()].into_iter();
            spellings.find(parses).ok_or_else(|| wanted.to_owned())
        }
        Kind::Refused { .. } | Kind::Internal => Ok(value.to_owned()),
    }
}
