//! Nothing of the user's is deleted or adopted, and nothing of ours is left behind.

use std::fs::{self, File};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::json;
use uc_facade::ErrorKind::{Damaged, InvalidInput};
use uc_facade::polars::prelude::*;
use uc_facade::{Clause, Connection, FileOptions, InputFiles, block_on, collect_async};
use uc_tests::by_hand::MONTH;
use uc_tests::scratch::*;
use uc_tests::unity::FakeUnity;

const DEBRIS: &str = "p=a/part-000000-0b8f7a52-3c3e-4b0c-9d53-8d1f4c6e2a11.snappy.parquet";

#[test]
fn a_table_is_not_created_among_other_files() {
    let sparks = "part-00000-0b8f7a52-3c3e-4b0c-9d53-8d1f4c6e2a11-c000.snappy.parquet";
    for name in ["thesis.docx", "old/data.parquet", sparks, DEBRIS, "inner/_delta_log/0.crc"] {
        let table = Scratch::vacant();
        table.litter(name, MONTH);
        table.assert_refuses(
            table.sink(frame("id int", "1")).execute(),
            InvalidInput,
            name.trim_end_matches("/0.crc"),
        );
        let create = Connection::local(table.root()).unwrap().create_table(table.root());
        table.assert_refuses(create.columns("id int").execute(), InvalidInput, "not empty");
    }
}

#[test]
fn what_a_failed_first_write_left_is_no_obstacle() {
    let table = Scratch::vacant();
    for name in
        [DEBRIS, ".ucp-first-write-1.tmp", "p=a/.ucp-x.tmp", ".git/a/_delta_log/0", "lost+found/1"]
    {
        table.litter(name, MONTH);
    }
    ok(table.sink(frame("id int", "1")).execute());
    table.assert_holds("1");
}

#[test]
fn another_tables_partition_is_not_taken_for_debris() {
    let table = Scratch::with("id int, p string", &["p"], &[]);
    table.append("1,a");
    let sink = Connection::local(table.root())
        .unwrap()
        .sink(table.root().join("p=a").as_path(), frame("id int", "1"));
    table.assert_refuses(sink.execute(), InvalidInput, "not empty");
}

#[test]
fn a_full_vacuum_takes_only_what_a_writer_left() {
    let table = Scratch::with("id int, p string", &["p"], &[]);
    let copy = DEBRIS.replace("p=a", "backup");
    let spared = ["thesis.docx", "Makefile", "p=a/notes.txt", "year=1/a.parquet", "a.bin", &copy];
    let spared = spared.map(|name| table.litter(name, MONTH));
    let orphans = [DEBRIS, "deletion_vector_x.bin", "_delta_log/.ucp-x.tmp", "p=a/.ucp-y.tmp"];
    let orphans = orphans.map(|name| table.litter(name, MONTH));
    ok(table.vacuum().full(true).execute());
    assert_eq!(spared.map(|file| file.exists()), [true; 6]);
    assert_eq!(orphans.map(|file| file.exists()), [false; 4]);
}

#[test]
fn dropping_an_external_table_takes_only_its_pointer() {
    let (table, folder) = (Scratch::new("id int"), tempfile::tempdir().unwrap());
    let document = folder.path().join("a/b/c/thesis.docx");
    fs::create_dir_all(document.parent().unwrap()).unwrap();
    fs::write(&document, "words").unwrap();
    let (catalog, name) = (Connection::local(folder.path()).unwrap(), "a.b.c".parse().unwrap());
    ok(catalog.register_table(&name, table.root().to_str().unwrap()));
    ok(catalog.catalog().unwrap().drop_table(&name));
    assert!(document.exists() && block_on(catalog.table("a.b.c")).is_err());
}

#[test]
fn an_empty_source_changes_no_rows_unless_that_is_allowed() {
    let table = Scratch::new("id int, v int");
    table.append("1,1");
    let merge = |clause| table.merge(table.frame(""), ["id"]).when(clause);
    let update = Clause::not_matched_by_source_update([("v", lit(0))]);
    for clause in [Clause::not_matched_by_source_delete(), update] {
        table.assert_refuses(merge(clause).execute(), InvalidInput, "no rows");
    }
    ok(merge(Clause::not_matched_by_source_delete()).allow_empty(true).execute());
    table.assert_holds("");
}

#[test]
fn a_file_whose_size_is_not_the_logged_one_is_an_error() {
    let table = Scratch::new("id int");
    table.append("1; 2");
    let mut add = table.last("add");
    add["size"] = json!(add["size"].as_u64().unwrap() + 1);
    table.commit(&[json!({"add": add})]);
    fails(collect_async(table.lazy()), Damaged, "should have");
}

fn many_rows() -> DataFrame {
    df!("id" => Vec::from_iter((0..200_000_u32).map(|row| row.wrapping_mul(0x9e37_79b9)))).unwrap()
}

#[test]
fn a_file_that_is_cut_short_during_a_scan_is_an_error() {
    for requests_before in 0..3 {
        let table = Scratch::vacant();
        ok(table.sink(many_rows()).execute());
        let (file, (spied, spy)) = (table.file_of(&table.last("add")), table.spied());
        let input = InputFiles::parquet(std::slice::from_ref(&file)).unwrap();
        spy.before_request(".parquet", requests_before, async move {
            File::options().write(true).open(file).unwrap().set_len(1000).unwrap();
            Ok(())
        });
        fails(collect_async(ok(spied.scan().execute())), Damaged, "data file");
        fails(collect_async(input.scan(Vec::new()).unwrap()), Damaged, "data file");
    }
}

#[test]
fn bytes_that_were_read_outlast_their_file() {
    let table = Scratch::vacant();
    ok(table.sink(many_rows()).execute());
    let (add, storage) = (table.last("add"), table.log().storage());
    let whole = fs::read(table.file_of(&add)).unwrap();
    let read = ok(storage.read(&storage.resolve(add["path"].as_str().unwrap()).unwrap())).unwrap();
    File::options().write(true).open(table.file_of(&add)).unwrap().set_len(0).unwrap();
    assert!(read == whole);
}

#[test]
fn a_dropped_sink_stops_and_takes_its_files_with_it() {
    const BATCHES: u64 = 400;
    let table = Scratch::new("id bigint");
    let (before, read) = (table.stored(), Arc::new(AtomicU64::new(0)));
    let ((started, is_started), counter) = (mpsc::channel(), read.clone());
    let count = move |ids| {
        if counter.fetch_add(1, Ordering::SeqCst) == 20 {
            started.send(()).unwrap();
        }
        Ok(ids)
    };
    let batches = vec![many_rows().head(Some(1000)).lazy(); BATCHES as usize];
    let rows = concat(batches, UnionArgs::default()).unwrap();
    let rows = rows.select([col("id").map(count, |_, field| Ok(field.clone()))]);
    let files = FileOptions { rows_per_file: Some(500), ..FileOptions::default() };
    let task = uc_facade::delta_ops::runtime().spawn(table.sink(rows).files(files).execute());
    is_started.recv().unwrap();
    task.abort();
    assert!(block_on(task).unwrap_err().is_cancelled());

    // The query holds the other clone of the counter until it has ended.
    let deadline = Instant::now() + Duration::from_secs(120);
    while Arc::strong_count(&read) > 1 || table.stored() != before {
        assert!(Instant::now() < deadline, "{:?} were left", table.stored());
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(read.load(Ordering::SeqCst) < BATCHES);
}

#[tokio::test]
async fn copying_a_table_sets_one_place_aside() {
    let fake = FakeUnity::start().await;
    let catalog = fake.connect();
    catalog.sink("main.sales.old", frame("id int", "1")).execute().await.unwrap();
    let rows = catalog.table("main.sales.old").await.unwrap().scan().execute().await.unwrap();
    fake.traffic.reset();
    catalog.sink("main.sales.new", rows).execute().await.unwrap();
    assert_eq!(fake.traffic.count("POST staging-tables"), 1);
}

#[test]
fn a_skipped_write_and_a_restore_name_the_application_version() {
    let table = Scratch::new("id int");
    let write = |version| ok(table.write("1").app_version("job", version).execute());
    assert!(write(3).app_versions.is_empty());
    let expected = [("job".to_owned(), 3)].into();
    assert_eq!(ok(table.restore(0).execute()).app_versions, expected);
    assert_eq!((write(2).committed, write(2).app_versions), (false, expected));
}
