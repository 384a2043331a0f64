//! Creating a managed table: version 0 goes straight to a staged location, which is then named.

use async_trait::async_trait;
use delta_ops::{
    Committer, Error, ErrorKind, Outcome, Proposal, Requirements, Result, Storage, bail,
};
use object_store::ObjectStoreExt;
use uc_client::{Client, NewManagedTable, StagingTable, TableName};

use super::managed::{SENDS, unknown_outcome, wait_before};
use super::{catalog_error, updates};

pub(super) struct StagingCommitter {
    client: Client,
    staged: StagingTable,
    requirements: Requirements,
}

impl StagingCommitter {
    pub fn new(client: Client, staged: StagingTable) -> Self {
        let protocol = &staged.required_protocol;
        let features =
            protocol.reader_features.iter().chain(&protocol.writer_features).cloned().collect();
        // A property without a value is one that the writer makes up, as we do with its feature.
        let properties = staged
            .required_properties
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
            .collect();
        Self { client, staged, requirements: Requirements { features, properties } }
    }

    async fn register(&self, table: &NewManagedTable) -> Result<()> {
        let (name, mut doubt) = (&self.staged.name, None);
        for send in 0..SENDS {
            wait_before(send).await;
            let error = match self.client.register_table(&self.staged, table).await {
                Ok(_) => return Ok(()),
                Err(error @ uc_client::Error::OutcomeUnknown { .. }) => doubt.insert(error).clone(),
                Err(uc_client::Error::AlreadyExists { .. }) if doubt.is_none() => {
                    return Err(created_meanwhile(name));
                }
                Err(error) if doubt.is_none() => return Err(catalog_error(error)),
                Err(error) => error,
            };
            match self.client.load_table(name).await {
                Ok(loaded) if loaded.table_id == self.staged.table_id => return Ok(()),
                Ok(_) => return Err(created_meanwhile(name)),
                Err(_) => doubt = Some(error),
            }
        }
        Err(unknown_outcome(0, doubt))
    }
}

#[async_trait]
impl Committer for StagingCommitter {
    async fn commit(&self, storage: &Storage, proposal: &Proposal) -> Result<Outcome> {
        let Some(table) = proposal.after.as_ref().filter(|_| proposal.version == 0) else {
            bail!(Damaged, "the location that the catalog staged holds a table already; try again");
        };
        if storage.put_commit(0, &proposal.body).await? == Outcome::Lost {
            return Ok(Outcome::Lost);
        }
        let metadata = table.metadata();
        let new = NewManagedTable {
            schema: updates::schema(table),
            partition_columns: metadata.partition_columns.clone(),
            protocol: updates::protocol(table),
            properties: metadata.configuration.clone(),
            domain_metadata: updates::domains(proposal),
            comment: metadata.description.clone(),
            commit_timestamp_ms: proposal.timestamp,
        };
        let registered = self.register(&new).await;
        if registered.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
            // Nothing else ever cleans an abandoned location, and no reader can find it.
            let _ = storage.writer().delete(&storage.commit_path(0)?).await;
        }
        registered.map(|()| Outcome::Won)
    }

    fn requirements(&self) -> &Requirements {
        &self.requirements
    }

    async fn user(&self) -> Option<String> {
        self.client.current_user().await
    }
}

/// A conflict, so that the write runs again and finds the other writer's table.
fn created_meanwhile(name: &TableName) -> Error {
    Error::new(
        ErrorKind::Conflict,
        "another writer created the table first; run the operation again",
    )
    .about(name)
}
