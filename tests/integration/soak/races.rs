//! Eight writers and two readers at once, whose history has to be that of a serial run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use uc_facade::{Error, ErrorKind, Table, block_on};
use uc_tests::faulty::{Faults, Lie};
use uc_tests::scratch::{FEED, Scratch, TRACKING, VECTORS, fails, ok, sql};
use uc_tests::unity::FakeUnity;

use super::place::Place;
use super::steps::{Row, Step, read, rows_of};
use super::{Checked, assert_caught, require, scaled, seeded, tally};

pub const WRITERS: usize = 8;
pub const FIRST: [Row; 4] = [(0, 0), (1, 0), (2, 0), (3, 0)];
const READERS: usize = 2;
const STEPS_EACH: usize = 3;

/// What the writers and the readers were told.
#[derive(Debug, Default)]
pub struct History {
    pub commits: Vec<(u64, Step)>,
    pub reads: Vec<(u64, Vec<Row>)>,
}

#[test]
fn writers_at_a_path_are_serializable() {
    rounds(None, scaled(2));
}

#[test]
fn writers_of_a_managed_table_are_serializable() {
    rounds(Some(&block_on(FakeUnity::start())), scaled(1));
}

fn rounds(catalog: Option<&FakeUnity>, count: usize) {
    let mut random = seeded();
    let commits = (0..count).map(|round| {
        let race = Race { vacuums: round % 2 == 1, lie: None };
        let checked = race.run(&Place::vacant(catalog), &mut random);
        checked.unwrap_or_else(|finding| panic!("round {round}: {finding}"))
    });
    tally("racing commits", commits.sum());
}

#[derive(Clone, Copy)]
struct Race {
    /// Whether vacuums that keep nothing take part. They may fail others, and never harm the table.
    vacuums: bool,
    lie: Option<Lie>,
}

impl Race {
    fn run(self, place: &Place, random: &mut Rng) -> Checked<usize> {
        let properties = [FEED, TRACKING, ("delta.checkpointInterval", "4")];
        ok(place.client(&Arc::default()).create(&FIRST, &properties[random.usize(..3)..]));
        let mut handle = || {
            let faults = Arc::<Faults>::default();
            faults.dawdle(random.u64(..));
            self.lie.inspect(|lie| faults.tell(*lie));
            (ok(place.client(&faults).table()), random.fork())
        };
        let (history, ended) = (&Mutex::<History>::default(), &AtomicBool::new(false));
        let findings = thread::scope(|scope| {
            let readers = [(); READERS].map(|()| handle());
            let writers = [(); WRITERS].map(|()| handle());
            let readers =
                readers.map(|(table, _)| scope.spawn(move || self.watch(&table, history, ended)));
            let writers = writers
                .map(|(table, random)| scope.spawn(move || self.write(&table, random, history)));
            let writers = writers.map(|writer| writer.join());
            ended.store(true, Ordering::SeqCst);
            let mut all = writers.into_iter().chain(readers.map(|reader| reader.join()));
            all.try_for_each(Result::unwrap)
        });
        let mut history = history.lock().unwrap();
        let commits = history.check(&place.open().unwrap())?;
        findings.map(|()| commits)
    }

    fn write(self, table: &Table, mut random: Rng, history: &Mutex<History>) -> Checked {
        for _ in 0..STEPS_EACH {
            let seen = history.lock().unwrap().commits.last().map_or(0, |(version, _)| *version);
            let step = match any_step(&mut random, seen, self.vacuums) {
                // The catalog insists on deletion vectors.
                Step::Set(_, on) if table.entry().is_some() => Step::Set(FEED.0, on),
                step => step,
            };
            match block_on(step.run(table, &random.u64(..).to_string())) {
                Ok(Some(version)) => history.lock().unwrap().commits.push((version, step)),
                Ok(None) => require!(!step.is_transaction(), "{step:?} made no commit"),
                Err(error) => require!(self.excuses(&error), "{step:?} failed: {error:?}"),
            }
        }
        Ok(())
    }

    fn watch(self, table: &Table, history: &Mutex<History>, ended: &AtomicBool) -> Checked {
        while !ended.load(Ordering::SeqCst) {
            let scanned = block_on(table.scan().execute()).map_err(|error| format!("{error:?}"))?;
            match rows_of(scanned.frame) {
                Ok(rows) => history.lock().unwrap().reads.push((scanned.version, rows)),
                Err(error) => require!(
                    self.excuses(&error) && ok(table.version()) > scanned.version,
                    "version {} could not be read: {error:?}",
                    scanned.version
                ),
            }
            thread::sleep(Duration::from_millis(150));
        }
        Ok(())
    }

    fn excuses(self, error: &Error) -> bool {
        self.vacuums && matches!(error.kind(), ErrorKind::Damaged | ErrorKind::VersionUnavailable)
    }
}

/// A step on few ids, so that steps collide.
pub fn any_step(random: &mut Rng, latest: u64, vacuums: bool) -> Step {
    let row = (random.i32(0..6), random.i32(1..100));
    match random.u32(0..if vacuums { 19 } else { 16 }) {
        0..=2 => Step::Append(vec![row, (row.0 + 1, row.1)]),
        3..=4 => Step::Delete(row.0),
        5..=7 => Step::Increment(row.0 + 1),
        8..=9 => Step::Merge(vec![row, (row.0 + 3, row.1)]),
        10 => Step::Replace(row),
        11 => Step::Optimize,
        12 => Step::ZOrder,
        13 => Step::Restore(latest.saturating_sub(random.u64(0..4))),
        14 => Step::Set(VECTORS.0, row.0 > 0),
        15 => Step::Checkpoint,
        _ => Step::Vacuum,
    }
}

impl History {
    /// Replays the commits in the order of their versions, and gives their number.
    pub fn check(&mut self, table: &Table) -> Checked<usize> {
        let steps = BTreeMap::from_iter(self.commits.iter().cloned());
        require!(
            steps.len() == self.commits.len(),
            "two writers won one version: {:?}",
            self.commits
        );
        self.reads.push(read(table).map_err(|error| format!("the table is broken: {error:?}"))?);
        let log = ok(table.log().history(None));
        let mut versions = vec![FIRST.to_vec()];
        for entry in log.iter().rev().skip(1) {
            let operation = entry.info["operation"].as_str().unwrap();
            let step = steps
                .get(&entry.version)
                .or(operation.starts_with("VACUUM").then_some(&Step::Vacuum));
            let step = step.ok_or(format!("no writer was told of version {}", entry.version))?;
            versions.push(step.predict(&versions));
        }
        require!(
            steps.keys().all(|version| *version < versions.len() as u64),
            "a commit is gone: {steps:?}"
        );
        for (version, rows) in &self.reads {
            let expected = &versions[*version as usize];
            require!(
                rows == expected,
                "version {version} is {rows:?}, not {expected:?}, after {steps:?}"
            );
        }
        Ok(steps.len())
    }
}

#[test]
fn a_restore_sees_a_running_vacuum_behind_many_commits() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.delete(sql("id = 1")).execute());
    for operation in ["VACUUM START"].into_iter().chain(["WRITE"; 70]) {
        table.commit(&[json!({"commitInfo": {"operation": operation}})]);
    }
    let restore = table.restore(1).reruns(0, Duration::ZERO);
    fails(restore.execute(), ErrorKind::Conflict, "the vacuum of version 3");
}

#[test]
fn the_checker_catches_a_store_that_replaces_commits() {
    let (race, mut random) = (Race { vacuums: false, lie: Some(Lie::ReplacesCommits) }, seeded());
    let mut rounds = (0..20).map(|_| race.run(&Place::vacant(None), &mut random));
    assert_caught(rounds.find(Result::is_err).unwrap(), "two writers won one version");
}

#[test]
fn the_checker_catches_a_lost_update() {
    let place = Place::vacant(None);
    ok(place.client(&Arc::default()).create(&FIRST, &[]));
    let table = place.open().unwrap();
    ok(Step::Increment(1).run(&table, "first"));
    // What the second increment would leave if it had not seen the first.
    ok(Step::Overwrite(Step::Increment(1).predict(&[FIRST.into()])).run(&table, "second"));
    let commits = vec![(1, Step::Increment(1)), (2, Step::Increment(1))];
    assert_caught(History { commits, reads: Vec::new() }.check(&table), "version 2 is [(0, 1),");
}
