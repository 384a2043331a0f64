//! Named tables: creating, listing, dropping and watching them.

use crate::support::Ucp;

fn shop() -> Ucp {
    let ucp = Ucp::new();
    ucp.file("a.csv", "id,total\n1,9.5\n2,-1\n3,\n").run("write local.shop.orders --input a.csv");
    ucp
}

#[test]
fn a_table_is_listed_and_a_mistyped_name_suggests_it() {
    let ucp = shop();
    assert_eq!(ucp.report("ls local.shop")["tables"][0]["name"], "local.shop.orders");
    ucp.refuses(1, "scan local.shop.oders", &["did you mean \"orders\""]);
    ucp.refuses(1, "scan local.shpo.orders", &["did you mean \"shop\""]);
    ucp.refuses(1, "scan local.shop.orders --columns totl", &["did you mean \"total\""]);
}

#[test]
fn dropping_data_needs_a_yes() {
    let ucp = shop();
    ucp.refuses(2, "drop local.shop.orders", &["--yes"]);
    ucp.refuses(2, "drop local.shop --force", &["--yes"]);
    assert_eq!(ucp.rows("local.shop.orders").len(), 3);
    ucp.run("drop local.shop.orders --yes");
    ucp.ending(1, "scan local.shop.orders");
}

#[test]
fn an_existing_table_is_given_a_name_and_outlives_it() {
    let ucp = Ucp::with_table("id\n7\n");
    ucp.run("create local.shop");
    ucp.run("create local.shop.old --location ./t");
    assert_eq!(ucp.rows("local.shop.old"), ["7"]);
    ucp.run("drop local.shop.old");
    assert_eq!(ucp.rows("./t"), ["7"]);
}

#[test]
fn sync_reports_each_change_once() {
    let ucp = shop();
    let sync = || ucp.report("sync local.shop --state state.json");
    let first = sync();
    assert_eq!(
        (&first["tables"][0]["rows"], &first["changes"][0]["change"]),
        (&3.into(), &"new".into())
    );
    assert_eq!(sync()["changes"], serde_json::json!([]));
    ucp.run("alter local.shop.orders --add-column \"note string\"");
    assert_eq!(sync()["changes"][0]["columns"]["added"][0], "note");
}

#[test]
fn a_profile_has_figures_and_counts_failed_rules() {
    let ucp = shop();
    let report = ucp.report("profile local.shop.orders --columns total --rule \"early=id < 3\"");
    let total = &report["columns"][0];
    assert_eq!((&total["nulls"], &total["max"]), (&1.into(), &"9.5".into()));
    assert_eq!(report["rules"][0]["failed"], 1);
    assert!(ucp.run("profile local.shop.orders").starts_with("column,type,count"));
}

#[test]
fn a_failed_check_exits_with_1() {
    let ucp = shop();
    ucp.run("check local.shop.orders");
    ucp.ending(1, "check local.shop.absent");
}
