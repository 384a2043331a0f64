//! Spark cannot commit to a managed table on a local disk that has no folder for staged commits.

use async_trait::async_trait;
use delta_ops::{Committer, Log, Outcome, Proposal, Requirements, Result, Storage};
use uc_facade::Table;
use uc_tests::by_hand::MONTH;
use uc_tests::scratch::*;

const FOLDER: &str = "_delta_log/_staged_commits";

struct Staging(Requirements);

#[async_trait]
impl Committer for Staging {
    async fn commit(&self, storage: &Storage, proposal: &Proposal) -> Result<Outcome> {
        storage.put_commit(proposal.version, &proposal.body).await
    }

    fn requirements(&self) -> &Requirements {
        &self.0
    }
}

#[test]
fn a_new_managed_table_has_it() {
    let place = Scratch::vacant();
    let features = vec!["catalogManaged".into(), "inCommitTimestamp".into()];
    let committer = Staging(Requirements { features, ..Requirements::default() });
    let log = Log::new("t", Storage::local(place.root()).unwrap(), std::sync::Arc::new(committer));
    ok(Table::from(log).sink(frame("id int", "1")).execute());
    assert!(place.root().join(FOLDER).is_dir());
}

#[test]
fn cleaning_the_log_empties_it_and_leaves_it() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.checkpoint());
    table.age(MONTH * 2);
    let staged = table.litter(&format!("{FOLDER}/{:020}.{}.json", 0, uuid::Uuid::nil()), MONTH);
    ok(table.reopen().checkpoint());
    assert!(!staged.exists() && table.root().join(FOLDER).is_dir());
}
