//! What a sync reports against an earlier state, and the state's file.

use std::fs;

use tempfile::TempDir;
use uc_facade::{Connection, ErrorKind, Namespace, SyncReport, SyncState, Table, TableName};
use uc_tests::scratch::{MAPPING, frame, ok};

struct Lake {
    folder: TempDir,
    catalog: Connection,
}

impl Lake {
    fn with(tables: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let lake = Self { catalog: Connection::local(folder.path()).unwrap(), folder };
        tables.iter().for_each(|table| lake.create(table, "id int, fax string"));
        lake
    }

    fn create(&self, table: &str, columns: &str) {
        let create =
            self.catalog.create_table(table).columns(columns).property(MAPPING.0, MAPPING.1);
        ok(create.property("delta.enableTypeWidening", "true").execute());
    }

    fn table(&self, table: &str) -> Table {
        ok(self.catalog.table(table))
    }

    fn append(&self, table: &str) {
        ok(self.table(table).sink(frame("id int, fax string", "1,a")).execute());
    }

    fn remove(&self, table: &str) {
        ok(self.catalog.catalog().unwrap().drop_table(&name(table)));
    }

    fn commit(&self, table: &str, version: u64) -> std::path::PathBuf {
        self.folder
            .path()
            .join(table.replace('.', "/"))
            .join(format!("_delta_log/{version:020}.json"))
    }

    fn sync(&self, namespace: &str, state: &SyncState) -> SyncReport {
        let catalog = Connection::local(self.folder.path()).unwrap();
        ok(catalog.sync([namespace.parse::<Namespace>().unwrap()]).since(state).execute())
    }

    /// The changes in the catalog `m`, after which `state` is up to date.
    fn advance(&self, state: &mut SyncState) -> Vec<String> {
        let report = self.sync("m", state);
        state.advance_all(&report);
        assert_eq!(self.sync("m", state).changes, []);
        changes(&report)
    }
}

fn name(table: &str) -> TableName {
    table.parse().unwrap()
}

fn changes(report: &SyncReport) -> Vec<String> {
    let lines = report.changes.iter().map(|c| format!("{} {} {}", c.name, c.kind, c.columns));
    lines.map(|line| line.trim_end().to_owned()).collect()
}

#[test]
fn every_kind_of_change_is_reported_once() {
    let lake = Lake::with(&[
        "m.s.altered",
        "m.s.broken",
        "m.s.gone",
        "m.s.grown",
        "m.s.remade",
        "m.s.same",
    ]);
    let mut state = SyncState::default();
    assert_eq!(lake.advance(&mut state).iter().filter(|line| line.ends_with(" new")).count(), 6);

    let alter = lake.table("m.s.altered").alter().add_column("email string").drop_column("fax");
    ok(alter.widen_column("id bigint").execute());
    fs::write(lake.commit("m.s.broken", 1), "{\"add\":").unwrap();
    lake.remove("m.s.gone");
    lake.append("m.s.grown");
    lake.remove("m.s.remade");
    lake.create("m.s.remade", "id int");
    lake.create("m.t.young", "id int");
    assert_eq!(
        lake.advance(&mut state),
        [
            "m.s.altered changed +email, -fax, id: int -> bigint",
            "m.s.broken unloadable",
            "m.s.gone dropped",
            "m.s.grown changed",
            "m.s.remade recreated -fax",
            "m.t.young new",
        ]
    );

    assert_eq!(state.resume_point(&name("m.s.broken")).unwrap().version, 0);
    fs::remove_file(lake.commit("m.s.broken", 1)).unwrap();
    // As when a folder is put back from a backup.
    fs::remove_file(lake.commit("m.s.grown", 1)).unwrap();
    assert_eq!(lake.advance(&mut state), ["m.s.broken recovered", "m.s.grown recreated"]);
}

#[test]
fn a_table_is_advanced_on_its_own() {
    let lake = Lake::with(&["m.s.a", "m.s.b"]);
    let mut state = SyncState::default();
    let report = lake.sync("m.s", &state);
    state.advance(&report, &name("m.s.a"));
    assert_eq!(changes(&lake.sync("m.s", &state)), ["m.s.b new"]);

    lake.append("m.s.b");
    state.advance_to(&name("m.s.b"), &ok(lake.table("m.s.b").describe()));
    assert_eq!(lake.sync("m.s", &state).changes, []);
    assert_eq!(
        state.resume_point(&name("m.s.b")),
        Some(ok(lake.table("m.s.b").scan().execute()).resume_point())
    );
}

#[test]
fn only_the_tables_of_the_synced_schemas_can_be_dropped() {
    let lake = Lake::with(&["m.s.a", "m.t.b"]);
    let mut state = SyncState::default();
    lake.advance(&mut state);
    lake.remove("m.t.b");
    assert_eq!(lake.sync("m.s", &state).changes, []);
    assert_eq!(changes(&lake.sync("m.t", &state)), ["m.t.b dropped"]);
}

#[test]
fn the_file_has_the_documented_format_and_is_replaced_whole() {
    let manual = include_str!("../../../docs/monitoring.md");
    let sample = manual.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.json");
    assert_eq!(SyncState::load(&path).unwrap(), SyncState::default());

    fs::write(&path, sample).unwrap();
    let (state, opened_before) = (SyncState::load(&path).unwrap(), fs::File::open(&path).unwrap());
    assert_eq!(state.resume_point(&name("main.sales.orders")).unwrap().version, 41);
    state.save(&path).unwrap();
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(json(&fs::read_to_string(&path).unwrap()), json(sample));
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), sample);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_later_or_damaged_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.json");
    for (text, kind, remedy) in [
        (r#"{"tables": [], "version": 2}"#, ErrorKind::Unsupported, "upgrade"),
        (r#"{"version": 1, "tables": {"m.s.a": {"unl"#, ErrorKind::Damaged, "delete it"),
        (r#"{"version": 1}"#, ErrorKind::Damaged, "delete it"),
        ("", ErrorKind::Damaged, "delete it"),
    ] {
        fs::write(&path, text).unwrap();
        let error = SyncState::load(&path).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(
            error.to_string().contains("state.json") && error.message().contains(remedy),
            "{error}"
        );
    }
    assert!(serde_json::from_str::<SyncState>(r#"{"version": 2, "tables": {}}"#).is_err());
    let error = SyncState::default().save(folder.path().join("absent/state.json")).unwrap_err();
    assert!(error.message().contains("cannot be written"), "{error}");
}
