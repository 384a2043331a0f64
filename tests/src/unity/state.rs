//! What the fake catalog knows, and who may ask for it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::Bucket;
use super::traffic::{decoded_path, header, refusal};

/// What a user may do with a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    /// See it in a listing, and no more.
    Browse,
    /// Look it up and read it.
    Read,
    /// Everything.
    Write,
}

#[derive(Clone)]
pub(super) struct User {
    pub name: String,
    pub grants: BTreeMap<String, Grant>,
}

/// A status, an error code and a message.
pub(super) struct Refused(pub u16, pub String, pub String);
pub(super) type Reply<T = Value> = Result<T, Refused>;

pub(super) fn refuse<T>(status: u16, code: &str, message: &str) -> Reply<T> {
    Err(Refused(status, code.into(), message.into()))
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl User {
    pub fn needs(&self, grant: Grant, name: &str) -> Reply<()> {
        let held = self.grants.iter().rfind(|(prefix, _)| name.starts_with(*prefix));
        match held {
            Some((_, held)) if *held >= grant => Ok(()),
            _ => refuse(403, "PERMISSION_DENIED", "Access denied."),
        }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    /// The table as the classic API gives it.
    pub info: Value,
    pub etag: u64,
    /// Every ratified commit, from version 1.
    pub commits: Vec<Value>,
    pub published: u64,
}

impl Entry {
    pub fn new(name: &str, fields: Value) -> Self {
        let parts: Vec<_> = name.split('.').collect();
        let info = json!({
            "catalog_name": parts[0], "schema_name": parts[1], "name": parts[2],
            "table_id": uuid::Uuid::new_v4().to_string(), "properties": {},
            "table_type": "EXTERNAL", "data_source_format": "DELTA",
        });
        let mut entry = Self { info, etag: 0, commits: Vec::new(), published: 0 };
        entry.set(fields);
        entry
    }

    pub fn set(&mut self, fields: Value) {
        self.info.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.etag += 1;
    }

    pub fn location(&self) -> &str {
        text(&self.info["storage_location"])
    }

    pub fn backlog(&self) -> impl DoubleEndedIterator<Item = (u64, &Value)> {
        let unpublished = self.commits[self.published as usize..].iter();
        unpublished.map(|commit| (commit["version"].as_u64().unwrap(), commit))
    }
}

pub(super) struct State {
    pub bucket: Bucket,
    /// By token.
    pub users: BTreeMap<String, User>,
    /// Catalogs and schemas, by full name.
    pub namespaces: BTreeMap<String, Value>,
    pub tables: BTreeMap<String, Entry>,
    /// The location of each staged table, by its id.
    pub staged: BTreeMap<String, String>,
    pub page_size: usize,
    pub maintenance: Vec<&'static str>,
}

impl State {
    pub fn new(bucket: Bucket) -> Self {
        Self {
            bucket,
            users: BTreeMap::new(),
            namespaces: BTreeMap::new(),
            tables: BTreeMap::new(),
            staged: BTreeMap::new(),
            page_size: 100,
            maintenance: vec!["DATA_REORGANIZATION", "DATA_CLEANUP", "METADATA_CLEANUP"],
        }
    }

    pub fn answer(&mut self, request: &Request) -> ResponseTemplate {
        match self.route(request) {
            Ok(body) => ResponseTemplate::new(200).set_body_json(body),
            Err(Refused(status, code, message)) => refusal(status, &code, &message),
        }
    }

    fn route(&mut self, request: &Request) -> Reply {
        let token = header(request, "authorization").and_then(|text| text.strip_prefix("Bearer "));
        let Some(user) = token.and_then(|token| self.users.get(token)).cloned() else {
            return refuse(401, "UNAUTHENTICATED", "Invalid access token.");
        };
        let path = decoded_path(request);
        let parts: Vec<_> = path.split('/').skip(2).collect();
        let body = request.body_json().unwrap_or_default();
        match parts.as_slice() {
            ["1.0", "unity-control", "scim2", "Me"] => Ok(json!({ "userName": user.name })),
            ["2.1", "unity-catalog", "delta", "v1", route @ ..] => {
                self.delta(&user, request, route, &body)
            }
            ["2.1", "unity-catalog", route @ ..] => self.classic(&user, request, route, &body),
            _ => refuse(404, "", "Not Found"),
        }
    }

    /// Fails unless the catalog, schema or table exists, and all that holds it.
    pub fn exists(&self, name: &str) -> Reply<()> {
        if let Some((parent, _)) = name.rsplit_once('.') {
            self.exists(parent)?;
        }
        if self.holds(name) {
            return Ok(());
        }
        refuse(404, &format!("{}_NOT_FOUND", kind(name)), &format!("Not found: {name}"))
    }

    /// Fails unless `user` can create something of this name.
    pub fn is_free(&self, user: &User, name: &str) -> Reply<()> {
        if let Some((parent, _)) = name.rsplit_once('.') {
            self.exists(parent)?;
        }
        user.needs(Grant::Write, name)?;
        if !self.holds(name) {
            return Ok(());
        }
        refuse(400, &format!("{}_ALREADY_EXISTS", kind(name)), &format!("Already exists: {name}"))
    }

    pub fn table(&self, user: &User, grant: Grant, name: &str) -> Reply<&Entry> {
        self.exists(name)?;
        user.needs(grant, name)?;
        Ok(&self.tables[name])
    }

    fn holds(&self, name: &str) -> bool {
        self.namespaces.contains_key(name) || self.tables.contains_key(name)
    }
}

fn kind(name: &str) -> &'static str {
    ["CATALOG", "SCHEMA", "TABLE"][name.matches('.').count().min(2)]
}
