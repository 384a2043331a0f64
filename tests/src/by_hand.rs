//! Reading and writing a table's files without the library, as another engine would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use arrow::array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

use crate::scratch::{Scratch, ok};

/// An hour.
pub const HOUR: Duration = Duration::from_secs(3600);
/// Thirty days, which is past the default retention of data files.
pub const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);

impl Scratch {
    /// The file of a commit.
    pub fn commit_file(&self, version: u64) -> PathBuf {
        self.root().join(format!("_delta_log/{version:020}.json"))
    }

    /// The actions of one kind, such as `add`, in a commit.
    pub fn actions(&self, version: u64, kind: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.commit_file(version)).unwrap();
        let parse = |line| serde_json::from_str::<Value>(line).unwrap().get(kind).cloned();
        text.lines().filter_map(parse).collect()
    }

    /// The newest action of one kind.
    #[track_caller]
    pub fn last(&self, kind: &str) -> Value {
        (0..=ok(self.version()))
            .rev()
            .find_map(|version| self.actions(version, kind).pop())
            .unwrap()
    }

    /// Writes the next commit.
    pub fn commit(&self, actions: &[Value]) {
        let lines: Vec<_> = actions.iter().map(Value::to_string).collect();
        fs::write(self.commit_file(ok(self.version()) + 1), lines.join("\n")).unwrap();
    }

    /// Commits a change to the list of columns, as the log spells them.
    pub fn edit_columns(&self, edit: impl FnOnce(&mut Vec<Value>)) {
        let mut metadata = self.last("metaData");
        let mut schema = embedded(&metadata["schemaString"]);
        edit(schema["fields"].as_array_mut().unwrap());
        metadata["schemaString"] = schema.to_string().into();
        self.commit(&[json!({"metaData": metadata})]);
    }

    /// Writes a data file with Arrow's writer.
    pub fn write_file(&self, name: &str, columns: &[(&str, ArrayRef)], how: WriterProperties) {
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let file = File::create(self.root().join(name)).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(how)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    /// Commits a file that is in place, with `fields` laid over a plain add action.
    pub fn add_file(&self, name: &str, fields: Value) {
        let size = self.root().join(name).metadata().unwrap().len();
        let mut add = json!({
            "path": name, "partitionValues": {}, "size": size, "modificationTime": 0, "dataChange": true,
        });
        add.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.commit(&[json!({"add": add})]);
    }

    /// The file that an action names.
    pub fn file_of(&self, action: &Value) -> PathBuf {
        let root = url::Url::from_directory_path(self.root()).unwrap();
        root.join(&format!("./{}", action["path"].as_str().unwrap()))
            .unwrap()
            .to_file_path()
            .unwrap()
    }

    /// The footer of the file that an action names.
    pub fn footer(&self, action: &Value) -> ParquetMetaData {
        let file = File::open(self.file_of(action)).unwrap();
        ParquetMetaDataReader::new().parse_and_finish(&file).unwrap()
    }

    /// The names of the leaf columns in the file that an action names.
    pub fn file_columns(&self, action: &Value) -> Vec<String> {
        let footer = self.footer(action);
        let columns = footer.file_metadata().schema_descr().columns();
        columns.iter().map(|column| column.path().string()).collect()
    }

    /// Makes all that has happened so far `by` older: the files' times, and those in the commits.
    pub fn age(&self, by: Duration) {
        let earlier = |line: &str| {
            let mut action: Value = serde_json::from_str(line).unwrap();
            for pointer in ["/remove/deletionTimestamp", "/commitInfo/timestamp"] {
                if let Some(time) = action.pointer_mut(pointer) {
                    *time = (time.as_i64().unwrap() - by.as_millis() as i64).into();
                }
            }
            format!("{action}\n")
        };
        for path in self.stored() {
            let modified = path.metadata().unwrap().modified().unwrap();
            if path.extension().is_some_and(|extension| extension == "json") {
                let text: String =
                    fs::read_to_string(&path).unwrap().lines().map(earlier).collect();
                fs::write(&path, text).unwrap();
            }
            set_time(&path, modified - by);
        }
    }

    /// Leaves a file that the log does not name.
    pub fn litter(&self, name: &str, age: Duration) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "litter").unwrap();
        set_time(&path, SystemTime::now() - age);
        path
    }
}

/// Sets the time at which a file was last changed.
pub fn set_time(path: &Path, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

/// The JSON that the log holds within a string, as it does statistics and schemas.
#[track_caller]
pub fn embedded(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}
