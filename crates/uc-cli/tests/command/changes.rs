//! Writing, changing and maintaining a table.

use crate::support::Ucp;

const ROWS: &str = "id,v\n1,a\n2,b\n3,c\n";

#[test]
fn overwriting_with_no_rows_has_to_be_allowed() {
    let ucp = Ucp::with_table(ROWS);
    ucp.file("none.csv", "id,v\n").refuses(
        1,
        "write ./t --input none.csv --mode overwrite",
        &["empty"],
    );
    assert_eq!(ucp.rows("./t").len(), 3);
    ucp.run("write ./t --input none.csv --mode overwrite --allow-empty");
    assert_eq!(ucp.run("scan ./t"), "id,v\n");
}

#[test]
fn write_flags_reach_the_commit() {
    let ucp = Ucp::with_table(ROWS);
    let write = "write ./t --input first.csv --rows-per-file 1 --codec zstd:3 --user-metadata nightly --app-id job --app-version 1";
    assert_eq!(ucp.report(write)["files_added"], 3);
    assert_eq!(ucp.report(write)["committed"], false);
    assert!(ucp.run("history ./t --limit 1").contains("nightly"));
    ucp.file("b.csv", "id,v\n9,z\n").run("write ./t --input b.csv --replace-where \"id > 1\"");
    assert_eq!(ucp.rows("./t"), ["1,a", "1,a", "9,z"]);
}

#[test]
fn merge_clauses_apply_in_order() {
    let ucp = Ucp::with_table(ROWS);
    ucp.file("s.csv", "id,v,op\n1,x,D\n2,y,U\n4,z,I\n").run(
        "merge ./t --input s.csv --on \"t.id = s.id\"
         --when \"matched and case when s.op = 'D' then true else false end then delete\"
         --when \"WHEN MATCHED THEN UPDATE SET t.v = concat(t.v, ' then ', s.v)\"
         --when \"not matched then insert (id, v) values (s.id * 10, s.v)\"
         --when \"not matched by source then update set v = 'gone'\"",
    );
    assert_eq!(ucp.rows("./t"), ["2,b then y", "3,gone", "40,z"]);
    ucp.run("merge ./t --input s.csv --on id --except op");
    assert_eq!(ucp.rows("./t"), ["1,x", "2,y", "3,gone", "4,z", "40,z"]);
}

#[test]
fn changes_are_fed_and_can_be_undone() {
    let ucp = Ucp::with_table(ROWS);
    ucp.run("alter ./t --set delta.enableChangeDataFeed=true");
    assert_eq!(ucp.report("update ./t --set \"v = 'x=y'\" --where \"id = 1\"")["rows_updated"], 1);
    ucp.run("delete ./t --where \"id = 2 or v = 'private'\" --hide-literals");
    assert!(!ucp.run("history ./t").contains("private"));
    let feed = ucp.run("changes ./t --from-version 3");
    assert!(
        feed.starts_with("id,v,_change_type,_commit_version,_commit_timestamp\n2,b,delete,3,"),
        "{feed}"
    );
    assert_eq!(ucp.rows("./t --since-version 1 --columns V"), ["x=y"]);
    ucp.run("restore ./t --version 0");
    assert_eq!(ucp.rows("./t"), ["1,a", "2,b", "3,c"]);
}

#[test]
fn maintenance_keeps_the_rows() {
    let ucp = Ucp::with_table(ROWS);
    ucp.run("write ./t --input ./t");
    assert_eq!(ucp.report("optimize ./t")["files_removed"], 2);
    assert_eq!(ucp.report("checkpoint ./t")["written"], true);
    ucp.ending(1, "vacuum ./t --retain-hours 0");
    assert_eq!(ucp.report("vacuum ./t --retain-hours 0 --no-retention-check")["files_deleted"], 2);
    assert_eq!(ucp.rows("./t").len(), 6);
}
