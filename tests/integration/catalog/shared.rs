//! Cases that are written once, and run on each kind of catalog.

use futures::TryStreamExt;
use futures::future::try_join_all;
use tempfile::TempDir;
use uc_facade::{
    Auth, ConnectionBuilder, Mode, NamespaceOptions, SchemaName, TableKind, TableName,
};
use uc_tests::unity::{ADMIN, isolated};

use super::*;

/// A catalog made for one case, with the schema `s`.
struct Site {
    settings: ConnectionBuilder,
    connection: Connection,
    catalog: String,
    /// Where external tables can go.
    root: String,
    /// The server's own view, if there is a server.
    client: Option<uc_client::Client>,
    _kept: (FakeUnity, TempDir),
}

impl Site {
    async fn on(backend: &str) -> Self {
        let (fake, folder) = (FakeUnity::start().await, TempDir::new().unwrap());
        let (server, root) = match backend {
            "fake" => (Some((fake.url(), ADMIN.to_owned())), "s3://lake".to_owned()),
            "local" => (None, folder.path().join("lake").display().to_string()),
            _ => {
                let names = ["CATALOG_URL", "CATALOG_TOKEN", "STORAGE_ROOT"];
                let [Ok(url), Ok(token), Ok(root)] =
                    names.map(|name| std::env::var(format!("UCP_TEST_{name}")))
                else {
                    panic!("UCP_TEST_* name no server; `cargo xtask interop` starts one");
                };
                (Some((url, token)), root)
            }
        };
        let settings = match &server {
            Some((url, token)) => isolated().catalog(url).auth(Auth::token(token.as_str())),
            None => isolated().folder(folder.path().join("catalog")),
        };
        let client = server.map(|(url, token)| {
            let client = uc_client::Client::builder(&url).auth(Auth::token(token));
            client.network(uc_facade::Network::direct()).build().unwrap()
        });
        let catalog = format!("c{}", uuid::Uuid::new_v4().simple());
        let site = Self {
            connection: settings.clone().connect().unwrap(),
            root: format!("{}/{catalog}", root.trim_end_matches('/')),
            _kept: (fake, folder),
            settings,
            catalog,
            client,
        };
        let (names, plain) = (site.connection.catalog().unwrap(), NamespaceOptions::default());
        names.create_catalog(&site.catalog, &plain).await.unwrap();
        names.create_schema(&site.schema(), &plain).await.unwrap();
        site
    }

    /// A connection that shares no cache with any other.
    fn other(&self) -> Connection {
        self.settings.clone().connect().unwrap()
    }

    fn schema(&self) -> SchemaName {
        SchemaName::new(&self.catalog, "s").unwrap()
    }

    fn name(&self, table: &str) -> TableName {
        self.schema().table(table).unwrap()
    }

    fn location(&self, folder: &str) -> String {
        format!("{}/{folder}", self.root)
    }

    async fn table(&self, table: &str) -> Table {
        self.other().table(self.name(table)).await.unwrap()
    }

    /// Writes to the table `managed`, or else to an external one.
    fn sink(&self, table: &str, frame: DataFrame) -> uc_facade::Sink {
        match table {
            "managed" => self.other().sink(self.name(table), frame),
            _ => self.other().sink_external(self.name(table), &self.location(table), frame),
        }
    }

    /// A table of each kind, with the rows 1 and 2.
    async fn both_kinds(&self) -> Vec<(&'static str, Table)> {
        let mut tables = Vec::new();
        for kind in ["managed", "external"] {
            self.sink(kind, rows([1, 2])).execute().await.unwrap();
            tables.push((kind, self.table(kind).await));
        }
        tables
    }

    async fn info(&self, table: &str) -> uc_client::TableInfo {
        self.client.as_ref().unwrap().get_table(&self.name(table)).await.unwrap()
    }
}

/// Makes a module for each case, with a test for each catalog.
macro_rules! cases {
    ($backends:tt: $($case:ident),* $(,)?) => { $(cases!(@one $case $backends);)* };
    (@one $case:ident [$($backend:ident),*]) => {
        mod $case {
            $(cases!(@test $case $backend);)*
        }
    };
    (@test $case:ident real) => {
        #[tokio::test]
        #[ignore = "needs a real server, which `cargo xtask interop` starts"]
        async fn real() {
            super::$case(&super::Site::on("real").await).await;
        }
    };
    (@test $case:ident $backend:ident) => {
        #[tokio::test]
        async fn $backend() {
            super::$case(&super::Site::on(stringify!($backend)).await).await;
        }
    };
}

cases!([fake, local, real]:
    names_are_created_listed_and_dropped,
    missing_and_taken_names_have_their_own_kinds,
    rows_are_written_changed_and_read_by_name,
    an_empty_table_is_created_from_columns,
    a_dropped_external_table_leaves_its_files,
    a_table_keeps_its_location,
    concurrent_appends_all_land,
    concurrent_creators_share_one_table,
    a_repeated_write_is_skipped,
    tables_are_optimized_checkpointed_and_vacuumed,
);
cases!([fake, real]:
    the_catalog_follows_a_change_of_columns_and_properties,
    the_catalog_follows_a_change_of_layout,
    commits_record_the_user,
    a_missing_schema_is_not_made_by_a_write,
    a_handle_notices_that_its_table_was_replaced,
    a_change_that_the_catalog_forbids_is_not_made,
);

async fn names_are_created_listed_and_dropped(site: &Site) {
    let catalog = site.connection.catalog().unwrap();
    site.both_kinds().await;
    assert!(catalog.catalogs().try_collect::<Vec<_>>().await.unwrap().contains(&site.catalog));
    let schemas: Vec<_> = catalog.schemas(&site.catalog).try_collect().await.unwrap();
    assert_eq!(schemas, [site.schema()]);
    let tables = catalog.tables(&site.schema()).map_ok(|entry| (entry.name, entry.kind));
    assert_eq!(
        tables.try_collect::<Vec<_>>().await.unwrap(),
        [(site.name("external"), TableKind::External), (site.name("managed"), TableKind::Managed)]
    );

    catalog.drop_table(&site.name("managed")).await.unwrap();
    assert_refused(catalog.entry(&site.name("managed")).await, ErrorKind::NotFound, &["managed"]);
    let dropped = catalog.drop_schema(&site.schema(), false).await;
    assert_refused(dropped, ErrorKind::InvalidInput, &["not empty", "force"]);
    catalog.drop_catalog(&site.catalog, true).await.unwrap();
    assert!(!catalog.catalogs().try_collect::<Vec<_>>().await.unwrap().contains(&site.catalog));
}

async fn missing_and_taken_names_have_their_own_kinds(site: &Site) {
    let (catalog, nowhere) = (site.connection.catalog().unwrap(), site.name("nowhere"));
    assert_refused(site.connection.table(nowhere.clone()).await, ErrorKind::NotFound, &["nowhere"]);
    assert_refused(catalog.drop_table(&nowhere).await, ErrorKind::NotFound, &["nowhere"]);
    let schema = SchemaName::new(&site.catalog, "absent").unwrap();
    let listing = catalog.tables(&schema).try_collect::<Vec<_>>().await;
    assert_refused(listing, ErrorKind::NotFound, &["absent"]);

    let again = catalog.create_schema(&site.schema(), &NamespaceOptions::default()).await;
    assert_refused(again, ErrorKind::AlreadyExists, &[&site.catalog]);
    for (kind, table) in site.both_kinds().await {
        let created = site.connection.create_table(site.name(kind)).columns("id bigint");
        assert_refused(created.execute().await, ErrorKind::AlreadyExists, &[kind]);
        let written = site.sink(kind, rows([3])).mode(Mode::ErrorIfExists).execute().await;
        assert_refused(written, ErrorKind::AlreadyExists, &[kind]);
        assert_eq!(ids(&table).await, [1, 2]);
    }
}

async fn rows_are_written_changed_and_read_by_name(site: &Site) {
    for (kind, table) in site.both_kinds().await {
        assert_eq!(append(&table, 3).await.unwrap().version, 1);
        table.delete(col("id").eq(1)).execute().await.unwrap();
        assert_eq!(ids(&site.table(kind).await).await, [2, 3]);
        site.sink(kind, rows([9])).mode(Mode::Overwrite).execute().await.unwrap();
        assert_eq!(ids(&table).await, [9]);
        assert_eq!(ids(&site.table(kind).await.pinned(1)).await, [1, 2, 3]);
        table.restore(2).execute().await.unwrap();
        assert_eq!(ids(&site.table(kind).await).await, [2, 3]);
    }
}

async fn an_empty_table_is_created_from_columns(site: &Site) {
    let columns = "id bigint not null, day date, cost decimal(10,2), tags array<string>, \
                   seen timestamp_ntz, place struct<x: int, names: map<string, int>>";
    let create =
        |name| site.connection.create_table(site.name(name)).columns(columns).partition_by(["day"]);
    for create in [create("managed"), create("external").location(site.location("external"))] {
        let table = create.comment("Orders").execute().await.unwrap();
        assert_eq!((table.version().await.unwrap(), table.schema().await.unwrap().len()), (0, 6));
        assert!(ids(&table).await.is_empty());
    }
}

async fn a_dropped_external_table_leaves_its_files(site: &Site) {
    let (catalog, location) = (site.connection.catalog().unwrap(), site.location("first"));
    site.sink("first", rows([1])).execute().await.unwrap();
    catalog.drop_table(&site.name("first")).await.unwrap();

    for _repeat in 0..2 {
        let table = site.connection.register_table(&site.name("second"), &location).await;
        assert_eq!(ids(&table.unwrap()).await, [1]);
    }
    catalog.drop_table(&site.name("second")).await.unwrap();
    site.connection
        .sink_external(site.name("third"), &location, rows([2]))
        .execute()
        .await
        .unwrap();
    assert_eq!(ids(&site.table("third").await).await, [1, 2]);
}

async fn a_table_keeps_its_location(site: &Site) {
    let (connection, elsewhere) = (&site.connection, site.location("elsewhere"));
    let registered = connection.register_table(&site.name("empty"), &elsewhere).await;
    assert_refused(registered, ErrorKind::NotFound, &["elsewhere"]);
    for (kind, table) in site.both_kinds().await {
        let written = connection.sink_external(site.name(kind), &elsewhere, rows([3]));
        assert_refused(written.execute().await, ErrorKind::AlreadyExists, &[kind, "location"]);
        let registered = connection.register_table(&site.name(kind), &elsewhere).await;
        assert_refused(registered, ErrorKind::AlreadyExists, &[kind]);
        assert_eq!(ids(&table).await, [1, 2]);
    }
}

async fn concurrent_appends_all_land(site: &Site) {
    for (kind, table) in site.both_kinds().await {
        try_join_all((3..15).map(|id| site.sink(kind, rows([id])).execute())).await.unwrap();
        assert_eq!(ids(&table).await, Vec::from_iter(1..15));
        assert_eq!(table.version().await.unwrap(), 12);
    }
}

async fn concurrent_creators_share_one_table(site: &Site) {
    for kind in ["managed", "external"] {
        try_join_all((0..4).map(|id| site.sink(kind, rows([id])).execute())).await.unwrap();
        assert_eq!(ids(&site.table(kind).await).await, [0, 1, 2, 3]);
    }
}

async fn a_repeated_write_is_skipped(site: &Site) {
    for kind in ["managed", "external"] {
        for (batch, lands) in [(1, true), (1, false), (2, true), (2, false)] {
            let sink = site.sink(kind, rows([batch])).app_version("loader", batch);
            assert_eq!(sink.execute().await.unwrap().committed, lands);
        }
        assert_eq!(ids(&site.table(kind).await).await, [1, 2]);
    }
}

async fn tables_are_optimized_checkpointed_and_vacuumed(site: &Site) {
    for (kind, table) in site.both_kinds().await {
        append(&table, 3).await.unwrap();
        assert!(table.optimize().execute().await.unwrap().committed);
        let checkpoint = table.checkpoint().await.unwrap();
        assert_eq!((checkpoint.version, checkpoint.written), (2, true));
        let vacuum = table.vacuum().retain_hours(0).check_retention(false).dry_run(false);
        assert_eq!(vacuum.execute().await.unwrap().files_deleted, 2);
        assert_eq!(ids(&site.table(kind).await).await, [1, 2, 3]);
    }
}

fn column_names(table: &uc_client::TableInfo) -> Vec<&str> {
    table.columns.iter().map(|column| column.name.as_str()).collect()
}

async fn the_catalog_follows_a_change_of_columns_and_properties(site: &Site) {
    for (kind, table) in site.both_kinds().await {
        let wider = df!("id" => [3_i64], "note" => ["new"]).unwrap();
        table.sink(wider).evolve_schema(true).execute().await.unwrap();
        assert_eq!(column_names(&site.info(kind).await), ["id", "note"], "{kind}");

        let alter = || table.alter().allow_protocol_upgrade(true);
        alter().set_property("team", "a").set_property("tier", "1").execute().await.unwrap();
        alter().unset_property("tier").comment("Orders").execute().await.unwrap();
        alter().set_property("delta.columnMapping.mode", "name").execute().await.unwrap();
        alter().rename_column("note", "remark").execute().await.unwrap();
        let info = site.info(kind).await;
        assert_eq!(column_names(&info), ["id", "remark"], "{kind}");
        let property = |key: &str| info.properties.get(key).map(String::as_str);
        assert_eq!([property("team"), property("tier")], [Some("a"), None], "{kind}");
        assert_eq!(info.comment.as_deref(), Some("Orders"), "{kind}");
        assert_eq!(ids(&site.table(kind).await).await, [1, 2, 3]);
    }
}

async fn the_catalog_follows_a_change_of_layout(site: &Site) {
    for (kind, table) in site.both_kinds().await {
        let by_day = df!("id" => [3_i64], "day" => [1]).unwrap();
        let replace = table.sink(by_day).mode(Mode::OverwriteSchema).partition_by(["day"]);
        replace.execute().await.unwrap();
        table.alter().add_column("note string").execute().await.unwrap();
        let columns = site.info(kind).await.columns.into_iter();
        let places: Vec<_> = columns.map(|column| column.partition_index).collect();
        assert_eq!(places, [None, Some(0), None], "{kind}");
    }
    let clustered = site.connection.sink(site.name("clustered"), rows([1])).cluster_by(["id"]);
    clustered.property("delta.enableRowTracking", "true").execute().await.unwrap();
    let table = site.table("clustered").await;
    append(&table, 2).await.unwrap();
    table.alter().add_column("day int").cluster_by(["day"]).execute().await.unwrap();
    let properties = site.info("clustered").await.properties;
    assert_eq!(properties["clusteringColumns"], r#"[["day"]]"#);
    assert_eq!(properties["delta.rowTracking.rowIdHighWaterMark"], "1");
}

async fn commits_record_the_user(site: &Site) {
    let user = site.client.as_ref().unwrap().current_user().await.unwrap();
    for (_, table) in site.both_kinds().await {
        append(&table, 3).await.unwrap();
        let history = table.history(0).await.unwrap();
        let users: Vec<_> = history["userName"].str().unwrap().iter().collect();
        assert_eq!(users, [Some(user.as_str()); 2]);
    }
}

async fn a_missing_schema_is_not_made_by_a_write(site: &Site) {
    let (name, location) = (format!("{}.absent.t", site.catalog), site.location("t"));
    let connection = &site.connection;
    for sink in
        [connection.sink(&name, rows([1])), connection.sink_external(&name, &location, rows([1]))]
    {
        assert_refused(sink.execute().await, ErrorKind::NotFound, &["absent", "no such schema"]);
    }
    let registered = connection.register_table(&site.name("t"), &location).await;
    assert_refused(registered, ErrorKind::NotFound, &[&site.catalog]);
}

async fn a_handle_notices_that_its_table_was_replaced(site: &Site) {
    site.sink("managed", rows([1])).execute().await.unwrap();
    let old = site.connection.table(site.name("managed")).await.unwrap();
    site.connection.catalog().unwrap().drop_table(&site.name("managed")).await.unwrap();
    site.sink("managed", rows([2])).execute().await.unwrap();

    assert_refused(append(&old, 3).await, ErrorKind::Replaced, &["managed", "open it again"]);
    assert_refused(old.version().await, ErrorKind::Replaced, &["managed"]);
    assert_eq!(ids_in(&site.connection, &site.name("managed").to_string()).await, [2]);
}

async fn a_change_that_the_catalog_forbids_is_not_made(site: &Site) {
    site.sink("managed", rows([1])).execute().await.unwrap();
    let (table, key) = (site.table("managed").await, "delta.enableDeletionVectors");
    let altered = table.alter().set_property(key, "false").execute().await;
    assert_refused(altered, ErrorKind::InvalidInput, &["managed", key]);
    assert_eq!(append(&table, 2).await.unwrap().version, 1);
}
