//! Random operations on a table and on a plain list of rows, which have to agree.

use proptest::collection::{btree_map, vec};
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use uc_facade::polars::prelude::*;
use uc_facade::{Clause, Mode, Report, source, target};
use uc_tests::scratch::*;

use super::{scaled, seeded, tally};

const COLUMNS: &str = "id int, p string, v int";
const PARTITIONS: [Option<&str>; 3] = [Some("a"), Some("b c"), None];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    id: i32,
    p: Option<&'static str>,
    v: Option<i32>,
}

#[derive(Debug, Clone, Copy)]
enum Filter {
    IdBelow(i32),
    IdIs(i32),
    ValueAbove(i32),
    ValueIsNull,
    Partition(Option<&'static str>),
    PartitionIsNot(&'static str),
}

#[derive(Debug, Clone)]
enum Step {
    Append(Vec<Row>),
    Overwrite(Vec<Row>),
    OverwritePartitions(Vec<Row>),
    ReplaceWhere(Filter, Vec<Row>),
    Delete(Filter),
    Increment(Filter),
    Move(Filter, Option<&'static str>),
    Upsert(Vec<Row>),
    /// Deletes matches that have no value, adds to the others, and deletes some with no match.
    Reconcile(Vec<Row>, Filter),
    Optimize,
    ZOrder,
    Purge,
    Restore(usize),
    AddColumn,
    SetVectors(bool),
    Checkpoint,
    Vacuum {
        full: bool,
    },
}

#[derive(Debug, Clone)]
struct Shape {
    partitioned: bool,
    vectors: bool,
    mapped: bool,
    tracked: bool,
}

#[test]
fn a_table_follows_its_model() {
    let config = Config {
        cases: scaled(12) as u32,
        rng_seed: RngSeed::Fixed(seeded().u64(..)),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    };
    let shapes = any::<[bool; 4]>().prop_map(|[partitioned, vectors, mapped, tracked]| Shape {
        partitioned,
        vectors,
        mapped,
        tracked,
    });
    let operations = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&(shapes, vec(steps(), 4..16)), |(shape, steps)| {
        let mut model = Model::new(&shape);
        steps.iter().for_each(|step| model.take(step));
        model.check_versions();
        model.check_feed();
        operations.set(operations.get() + steps.len());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    tally("model operations", operations.get());
}

#[test]
#[should_panic(expected = "after Optimize")]
fn the_model_catches_a_row_that_it_was_not_told_of() {
    let shape = Shape { partitioned: false, vectors: false, mapped: false, tracked: false };
    let mut model = Model::new(&shape);
    model.table.append("1,a,1");
    model.take(&Step::Optimize);
}

fn steps() -> impl Strategy<Value = Step> {
    let partition = || proptest::sample::select(&PARTITIONS[..]);
    let rows = || {
        let values = (partition(), proptest::option::weighted(0.8, 0..9));
        btree_map(0..10, values, 0..8)
            .prop_map(|rows| Vec::from_iter(rows.into_iter().map(|(id, (p, v))| Row { id, p, v })))
    };
    let filter = || {
        prop_oneof![
            (0..10).prop_map(Filter::IdBelow),
            (0..10).prop_map(Filter::IdIs),
            (0..9).prop_map(Filter::ValueAbove),
            Just(Filter::ValueIsNull),
            partition().prop_map(Filter::Partition),
            Just(Filter::PartitionIsNot("a")),
        ]
    };
    prop_oneof![
        5 => rows().prop_map(Step::Append),
        1 => rows().prop_map(Step::Overwrite),
        1 => rows().prop_map(Step::OverwritePartitions),
        2 => (filter(), rows()).prop_map(|(filter, rows)| Step::ReplaceWhere(filter, rows)),
        3 => filter().prop_map(Step::Delete),
        2 => filter().prop_map(Step::Increment),
        2 => (filter(), partition()).prop_map(|(filter, to)| Step::Move(filter, to)),
        3 => rows().prop_map(Step::Upsert),
        2 => (rows(), filter()).prop_map(|(rows, filter)| Step::Reconcile(rows, filter)),
        3 => prop_oneof![Just(Step::Optimize), Just(Step::ZOrder), Just(Step::Purge)],
        2 => (0..16_usize).prop_map(Step::Restore),
        2 => prop_oneof![Just(Step::AddColumn), any::<bool>().prop_map(Step::SetVectors)],
        1 => Just(Step::Checkpoint),
        1 => any::<bool>().prop_map(|full| Step::Vacuum { full }),
    ]
}

impl Filter {
    fn holds(self, row: &Row) -> bool {
        match self {
            Self::IdBelow(bound) => row.id < bound,
            Self::IdIs(id) => row.id == id,
            Self::ValueAbove(bound) => row.v > Some(bound),
            Self::ValueIsNull => row.v.is_none(),
            Self::Partition(p) => row.p == p,
            Self::PartitionIsNot(p) => row.p.is_some_and(|own| own != p),
        }
    }

    fn expr(self) -> Expr {
        match self {
            Self::IdBelow(bound) => col("id").lt(bound),
            Self::IdIs(id) => col("id").eq(id),
            Self::ValueAbove(bound) => col("v").gt(bound),
            Self::ValueIsNull => col("v").is_null(),
            Self::Partition(p) => p.map_or(col("p").is_null(), |p| col("p").eq(lit(p))),
            Self::PartitionIsNot(p) => col("p").neq(lit(p)),
        }
    }
}

struct Model {
    table: Scratch,
    /// The rows at each version.
    versions: Vec<Vec<Row>>,
    /// The columns at each version.
    schemas: Vec<Schema>,
    /// The first version whose files no vacuum has touched.
    intact_from: usize,
    /// The first version since which no column has gone, as a feed cannot cross that.
    feed_from: usize,
}

impl Model {
    fn new(shape: &Shape) -> Self {
        let options =
            [(shape.vectors, VECTORS), (shape.mapped, MAPPING), (shape.tracked, TRACKING)];
        let chosen = options.into_iter().filter_map(|(on, property)| on.then_some(property));
        let properties = Vec::from_iter(chosen.chain([FEED, ("delta.checkpointInterval", "5")]));
        let partitions = Vec::from_iter(shape.partitioned.then_some("p"));
        let table = Scratch::with(COLUMNS, &partitions, &properties);
        let schemas = vec![ok(table.schema())];
        Self { table, versions: vec![Vec::new()], schemas, intact_from: 0, feed_from: 1 }
    }

    fn take(&mut self, step: &Step) {
        let before = self.versions.len() - 1;
        let expected = self.predict(step);
        self.run(step);
        let version = ok(self.table.version()) as usize;
        assert_eq!(sorted_lines(self.table.lazy()), text(&expected), "after {step:?}");
        self.versions.resize(version + 1, expected);
        self.schemas.resize(version + 1, ok(self.table.schema()));
        if !self.schemas[before].iter_names().all(|name| self.schemas[version].contains(name)) {
            self.feed_from = version + 1;
        }
    }

    fn restorable(&self, choice: usize) -> usize {
        self.intact_from + choice % (self.versions.len() - self.intact_from)
    }

    fn predict(&self, step: &Step) -> Vec<Row> {
        let mut rows = self.versions[self.versions.len() - 1].clone();
        let namesake = |given: &[Row], id| given.iter().find(|row| row.id == id).cloned();
        match step {
            Step::Append(given) => rows.extend_from_slice(given),
            Step::Overwrite(given) => rows.clone_from(given),
            Step::OverwritePartitions(given) => {
                let is_whole = self.table.last("metaData")["partitionColumns"][0].is_null();
                rows.retain(|row| !given.iter().any(|new| is_whole || new.p == row.p));
                rows.extend_from_slice(given);
            }
            Step::ReplaceWhere(filter, given) => {
                rows.retain(|row| !filter.holds(row));
                rows.extend(given.iter().filter(|row| filter.holds(row)).cloned());
            }
            Step::Delete(filter) => rows.retain(|row| !filter.holds(row)),
            Step::Increment(filter) => {
                let found = rows.iter_mut().filter(|row| filter.holds(row));
                found.for_each(|row| row.v = row.v.map(|v| v + 1));
            }
            Step::Move(filter, to) => {
                rows.iter_mut().filter(|row| filter.holds(row)).for_each(|row| row.p = *to)
            }
            Step::Upsert(given) => {
                let new = given.iter().filter(|row| namesake(&rows, row.id).is_none()).cloned();
                let old = rows.iter().map(|row| namesake(given, row.id).unwrap_or(row.clone()));
                rows = old.chain(new).collect();
            }
            Step::Reconcile(given, filter) => {
                rows.retain_mut(|row| match namesake(given, row.id) {
                    Some(Row { v: None, .. }) => false,
                    Some(Row { v: Some(more), .. }) => {
                        row.v = row.v.map(|v| v + more);
                        true
                    }
                    None => !filter.holds(row),
                })
            }
            Step::Restore(choice) => rows.clone_from(&self.versions[self.restorable(*choice)]),
            _ => {}
        }
        rows
    }

    fn run(&mut self, step: &Step) {
        let table = &self.table;
        let input = |rows: &[Row]| frame(COLUMNS, &text(rows).join("; "));
        let write = |rows: LazyFrame, mode| {
            table.sink(rows).mode(mode).evolve_schema(true).allow_empty(true)
        };
        match step {
            Step::Append(rows) => ok(write(input(rows).lazy(), Mode::Append).execute()),
            Step::Overwrite(rows) => ok(write(input(rows).lazy(), Mode::Overwrite).execute()),
            Step::OverwritePartitions(rows) => {
                ok(write(input(rows).lazy(), Mode::OverwritePartitions).execute())
            }
            Step::ReplaceWhere(filter, rows) => {
                let rows = input(rows).lazy().filter(filter.expr());
                ok(write(rows, Mode::ReplaceWhere(filter.expr())).execute())
            }
            Step::Delete(filter) => ok(table.delete(filter.expr()).execute()),
            Step::Increment(filter) => {
                ok(table.update([("v", col("v") + lit(1))]).filter(filter.expr()).execute())
            }
            Step::Move(filter, to) => {
                ok(table.update([("p", to.map_or(lit(NULL), lit))]).filter(filter.expr()).execute())
            }
            Step::Upsert(rows) => ok(table.merge(input(rows), ["id"]).execute()),
            Step::Reconcile(rows, filter) => ok(table
                .merge(input(rows), ["id"])
                .allow_empty(true)
                .when(Clause::matched_delete().only_if(source("v").is_null()))
                .when(Clause::matched_update([("v", target("v") + source("v"))]))
                .when(Clause::not_matched_by_source_delete().only_if(filter.expr()))
                .execute()),
            Step::Optimize => ok(table.optimize().execute()),
            Step::ZOrder => ok(table.optimize().z_order(["id", "v"]).execute()),
            Step::Purge => ok(table.optimize().purge(true).execute()),
            Step::Restore(choice) => ok(table.restore(self.restorable(*choice) as u64).execute()),
            Step::AddColumn => {
                ok(table.alter().add_column(format!("c{} int", self.versions.len())).execute())
            }
            Step::SetVectors(on) => {
                ok(table.alter().set_property(VECTORS.0, on.to_string()).execute())
            }
            Step::Checkpoint => {
                ok(table.checkpoint());
                Report::default()
            }
            Step::Vacuum { full } => {
                self.vacuum(*full);
                Report::default()
            }
        };
    }

    fn vacuum(&mut self, full: bool) {
        self.check_versions();
        self.check_feed();
        ok(self.table.vacuum().full(full).retain_hours(0).check_retention(false).execute());
        (self.intact_from, self.feed_from) = (self.versions.len() - 1, self.versions.len());
    }

    fn check_versions(&self) {
        for (version, rows) in self.versions.iter().enumerate().skip(self.intact_from) {
            let found = ok(self.table.reopen().scan().version(version as u64).execute()).frame;
            assert_eq!(sorted_lines(found.clone()), text(rows), "version {version}");
            assert_rows(found.select([len()]), &rows.len().to_string());
        }
    }

    fn check_feed(&self) {
        if self.feed_from == self.versions.len() {
            return;
        }
        let feed = collect(ok(self.table.reopen().changes(self.feed_from as u64).execute()));
        let mut rows = text(&self.versions[self.feed_from - 1]);
        for (version, expected) in self.versions.iter().enumerate().skip(self.feed_from) {
            let changes = |kinds: [&str; 2]| {
                let [a, b] = kinds.map(|kind| col("_change_type").eq(lit(kind)));
                let wanted = col("_commit_version").eq(lit(version as i64)).and(a.or(b));
                sorted_lines(feed.clone().lazy().filter(wanted))
            };
            for gone in changes(["delete", "update_preimage"]) {
                let place = rows.iter().position(|row| *row == gone);
                rows.remove(place.unwrap_or_else(|| panic!("version {version} had no {gone}")));
            }
            rows.extend(changes(["insert", "update_postimage"]));
            rows.sort();
            assert_eq!(rows, text(expected), "the feed up to version {version}");
        }
    }
}

fn text(rows: &[Row]) -> Vec<String> {
    let line = |Row { id, p, v }: &Row| {
        format!("{id},{},{}", p.unwrap_or("null"), v.map_or("null".into(), |v| v.to_string()))
    };
    let mut lines = Vec::from_iter(rows.iter().map(line));
    lines.sort();
    lines
}

fn sorted_lines(rows: LazyFrame) -> Vec<String> {
    let mut lines = lines(rows.select([col("id"), col("p"), col("v")]));
    lines.sort();
    lines
}
