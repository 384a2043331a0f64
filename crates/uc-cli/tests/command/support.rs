//! A folder to work in, with a local catalog of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Ucp(TempDir);

impl Ucp {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a table `./t` made from `csv`.
    pub fn with_table(csv: &str) -> Self {
        let ucp = Self::new();
        ucp.file("first.csv", csv).run("write ./t --input first.csv");
        ucp
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    /// The words of `line` are split at spaces, except between double quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ucp"));
        for (index, part) in line.split('"').enumerate() {
            if index % 2 == 0 {
                command.args(part.split_whitespace())
            } else {
                command.arg(part)
            };
        }
        command.env_clear().env("XDG_DATA_HOME", self.path("data")).env("HOME", self.path("home"));
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn ending(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "ucp {line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.ending(0, line).0
    }

    #[track_caller]
    pub fn report(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Checks the status, and that the message has each of `words`.
    #[track_caller]
    pub fn refuses(&self, status: i32, line: &str, words: &[&str]) {
        let (_, message) = self.ending(status, line);
        for word in words {
            assert!(message.contains(word), "ucp {line} did not say {word:?}:\n{message}");
        }
    }

    /// A table's rows as CSV, sorted, without the header.
    #[track_caller]
    pub fn rows(&self, scan: &str) -> Vec<String> {
        let text = self.run(&format!("scan {scan}"));
        let mut rows: Vec<_> = text.lines().skip(1).map(String::from).collect();
        rows.sort();
        rows
    }

    /// A table's columns, as `name type, …`.
    #[track_caller]
    pub fn columns(&self, table: &str) -> String {
        let description = self.report(&format!("describe {table}"));
        let column = |c: &Value| format!("{} {}", c["name"], c["type"]).replace('"', "");
        description["columns"].as_array().unwrap().iter().map(column).collect::<Vec<_>>().join(", ")
    }
}
