//! The Delta API: staging, registering, loading and committing.

use serde_json::{Value, json};
use wiremock::Request;

use super::state::{Entry, Grant, Reply, State, User, items, refuse, text};
use super::traffic::query;

/// How many unpublished commits the open-source server holds.
const BACKLOG: usize = 10;
const READER_FEATURES: [&str; 4] =
    ["catalogManaged", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors"];

impl State {
    pub(super) fn delta(
        &mut self,
        user: &User,
        request: &Request,
        route: &[&str],
        body: &Value,
    ) -> Reply {
        let (schema, route) = match route {
            ["config"] => return Ok(json!({ "protocol-version": "1.0" })),
            ["staging-tables", id, "credentials"] => return Ok(self.staging_credential(id)),
            ["catalogs", catalog, "schemas", schema, route @ ..] => {
                (format!("{catalog}.{schema}"), route)
            }
            _ => return refuse(404, "", "Not Found"),
        };
        let name = format!("{schema}.{}", route.get(1).unwrap_or(&text(&body["name"])));
        match (request.method.as_str(), route) {
            ("POST", ["staging-tables"]) => self.stage(user, &name),
            ("POST", ["tables"]) => self.register(user, &name, body),
            ("GET", ["tables", _]) => Ok(self.load(self.table(user, Grant::Read, &name)?)),
            ("POST", ["tables", _]) => self.update(user, &name, body),
            ("DELETE", ["tables", _]) => self.remove(user, &name, false),
            ("GET", ["tables", _, "credentials"]) => {
                let operation = query(request, "operation").unwrap_or_default();
                self.table_credential(user, &name, &operation).map(|classic| respell(&classic))
            }
            _ => refuse(404, "", "Not Found"),
        }
    }

    fn stage(&mut self, user: &User, name: &str) -> Reply {
        self.is_free(user, name)?;
        let id = uuid::Uuid::new_v4().to_string();
        let catalog = &self.namespaces[name.split('.').next().unwrap()];
        let root = catalog["storage_root"].as_str().unwrap_or("s3://lake/managed");
        let location = format!("{root}/__unitystorage/tables/{id}");
        self.staged.insert(id.clone(), location.clone());
        Ok(json!({
            "table-id": id,
            "location": location,
            "storage-credentials": self.staging_credential(&id)["storage-credentials"],
            "required-properties": required_properties(&id),
            "required-protocol": {
                "min-reader-version": 3,
                "min-writer-version": 7,
                "reader-features": READER_FEATURES,
                "writer-features": writer_features(),
            },
        }))
    }

    fn staging_credential(&self, id: &str) -> Value {
        respell(&self.credential(&self.staged[id], true))
    }

    fn register(&mut self, user: &User, name: &str, body: &Value) -> Reply {
        self.is_free(user, name)?;
        let Some((id, location)) = self.staged.iter().find(|(_, at)| body["location"] == **at)
        else {
            return invalid("no table is staged at the location");
        };
        let fields = json!({
            "table_id": id, "table_type": "MANAGED", "storage_location": location,
            "properties": body["properties"], "comment": body["comment"],
        });
        let mut table = Entry::new(name, fields);
        table.set_columns(&body["columns"]);
        table.set_partition_columns(&body["partition-columns"]);
        table.set_protocol(&body["protocol"]);
        table.set_domains(&body["domain-metadata"]);
        table.check_requirements()?;
        Ok(self.save(name, table))
    }

    fn load(&self, table: &Entry) -> Value {
        let info = &table.info;
        let mut load = json!({
            "metadata": {
                "table-uuid": info["table_id"], "table-type": info["table_type"],
                "location": info["storage_location"], "properties": info["properties"],
                "etag": table.etag.to_string(),
            },
            "commits": Vec::from_iter(table.backlog().rev().map(|(_, commit)| commit)),
            "allowed-maintenance-operations": self.maintenance,
        });
        if info["table_type"] == "MANAGED" {
            load["latest-table-version"] = json!(table.commits.len());
        }
        load
    }

    /// Works on a copy, so that a refused update changes nothing.
    fn update(&mut self, user: &User, name: &str, body: &Value) -> Reply {
        let mut table = self.table(user, Grant::Write, name)?.clone();
        let holds = |requirement: &Value| match text(&requirement["type"]) {
            "assert-etag" => text(&requirement["etag"]) == table.etag.to_string(),
            _ => requirement["uuid"] == table.info["table_id"],
        };
        if !items(&body["requirements"]).iter().all(holds) {
            return refuse(409, "UpdateRequirementConflictException", "A requirement failed.");
        }
        // The partition columns may name new columns.
        let mut updates = items(&body["updates"]).to_vec();
        updates.sort_by_key(|update| update["action"] != "set-columns");
        for update in &updates {
            match text(&update["action"]) {
                "add-commit" => table.add_commit(&update["commit"])?,
                "set-latest-backfilled-version" => {
                    self.report(&mut table, update["latest-published-version"].as_u64().unwrap())?;
                }
                _ => table.redefine(update)?,
            }
        }
        if table.backlog().count() > BACKLOG {
            return refuse(429, "ResourceExhaustedException", "Too many commits await backfill.");
        }
        table.check_requirements()?;
        Ok(self.save(name, table))
    }

    fn save(&mut self, name: &str, table: Entry) -> Value {
        let load = self.load(&table);
        self.tables.insert(name.into(), table);
        load
    }

    fn report(&self, table: &mut Entry, version: u64) -> Reply<()> {
        let is_published = |version| {
            let file = format!("{}/_delta_log/{version:020}.json", table.location());
            match file.strip_prefix("file://") {
                Some(path) => std::path::Path::new(path).exists(),
                None => self.bucket.get(&file).is_some(),
            }
        };
        if !(1..=table.commits.len() as u64).contains(&version)
            || !(table.published + 1..=version).all(is_published)
        {
            return invalid("Cannot backfill: published commit file is missing");
        }
        table.published = table.published.max(version);
        Ok(())
    }
}

impl Entry {
    /// Like release 0.5 of the real server, it does not know a commit that it is sent again.
    fn add_commit(&mut self, commit: &Value) -> Reply<()> {
        match commit["version"].as_u64().unwrap().cmp(&(self.commits.len() as u64 + 1)) {
            std::cmp::Ordering::Less => {
                return refuse(409, "CommitVersionConflictException", "The version is taken.");
            }
            std::cmp::Ordering::Greater => return invalid("the version leaves a gap"),
            std::cmp::Ordering::Equal => self.commits.push(commit.clone()),
        }
        Ok(())
    }

    fn redefine(&mut self, update: &Value) -> Reply<()> {
        self.etag += 1;
        let properties = self.info["properties"].as_object_mut().unwrap();
        match text(&update["action"]) {
            "set-properties" => properties.extend(update["updates"].as_object().unwrap().clone()),
            "remove-properties" => {
                properties.retain(|key, _| !items(&update["removals"]).contains(&json!(key)));
            }
            "set-columns" => self.set_columns(&update["columns"]),
            "set-protocol" => self.set_protocol(&update["protocol"]),
            "set-table-comment" => self.info["comment"] = update["comment"].clone(),
            "set-partition-columns" => self.set_partition_columns(&update["partition-columns"]),
            "set-domain-metadata" => self.set_domains(&update["updates"]),
            "remove-domain-metadata" | "update-metadata-snapshot-version" => {}
            other => return invalid(other),
        }
        Ok(())
    }

    fn set_columns(&mut self, schema: &Value) {
        let column = |field: &Value| {
            let old = items(&self.info["columns"]).iter().find(|old| old["name"] == field["name"]);
            json!({ "name": field["name"], "partition_index": old.map(|old| &old["partition_index"]) })
        };
        self.info["columns"] = items(&schema["fields"]).iter().map(column).collect();
    }

    fn set_partition_columns(&mut self, names: &Value) {
        for column in self.info["columns"].as_array_mut().unwrap() {
            let place = items(names).iter().position(|name| *name == column["name"]);
            column["partition_index"] = json!(place);
        }
    }

    fn set_domains(&mut self, domains: &Value) {
        for (property, content) in [
            ("clusteringColumns", "/delta.clustering/clusteringColumns"),
            ("delta.rowTracking.rowIdHighWaterMark", "/delta.rowTracking/rowIdHighWaterMark"),
        ] {
            if let Some(value) = domains.pointer(content) {
                self.info["properties"][property] = json!(value.to_string());
            }
        }
    }

    fn set_protocol(&mut self, protocol: &Value) {
        for feature in items(&protocol["writer-features"]) {
            self.info["properties"][format!("delta.feature.{}", text(feature))] =
                json!("supported");
        }
    }

    fn check_requirements(&self) -> Reply<()> {
        let mut required = required_properties(text(&self.info["table_id"]));
        for feature in writer_features() {
            required[format!("delta.feature.{feature}")] = json!("supported");
        }
        let mut required = required.as_object().unwrap().iter();
        match required.find(|(key, value)| self.info["properties"][key] != **value) {
            Some((key, value)) if self.info["table_type"] == "MANAGED" => {
                invalid(&format!("MANAGED table required property '{key}' must be {value}."))
            }
            _ => Ok(()),
        }
    }
}

fn writer_features() -> Vec<&'static str> {
    [&READER_FEATURES[..], &["inCommitTimestamp"]].concat()
}

fn required_properties(id: &str) -> Value {
    json!({
        "delta.enableInCommitTimestamps": "true",
        "delta.enableDeletionVectors": "true",
        "delta.checkpointPolicy": "v2",
        "delta.checkpoint.writeStatsAsJson": "true",
        "delta.checkpoint.writeStatsAsStruct": "true",
        "io.unitycatalog.tableId": id,
    })
}

/// A classic credential in the Delta API's shape.
fn respell(classic: &Value) -> Value {
    let keys = &classic["aws_temp_credentials"];
    let server = &classic["external_location_settings"]["s3_compatible"];
    let mut config = json!({
        "s3.access-key-id": keys["access_key_id"],
        "s3.secret-access-key": keys["secret_access_key"],
        "s3.session-token": keys["session_token"],
        "s3.endpoint": server["endpoint"],
        "s3.path-style-access": server.is_object().then_some(true),
        "client.region": server["region"],
        "gcs.oauth-token": classic["gcp_oauth_token"]["oauth_token"],
    });
    config.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let (prefix, expires) = (&classic["url"], &classic["expiration_time"]);
    json!({
        "storage-credentials": [{ "prefix": prefix, "expiration-time-ms": expires, "config": config }],
    })
}

fn invalid<T>(message: &str) -> Reply<T> {
    refuse(400, "InvalidParameterValueException", message)
}
