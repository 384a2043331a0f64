//! The classic API: names, listings and credentials.

use serde_json::{Value, json};
use wiremock::Request;

use super::state::{Entry, Grant, Reply, State, User, refuse, text};
use super::traffic::query;

impl State {
    pub(super) fn classic(
        &mut self,
        user: &User,
        request: &Request,
        route: &[&str],
        body: &Value,
    ) -> Reply {
        match (request.method.as_str(), route) {
            ("GET", [kind @ ("catalogs" | "schemas" | "tables")]) => self.list(request, kind),
            ("GET", ["tables", name]) => Ok(self.table(user, Grant::Read, name)?.info.clone()),
            ("GET", ["catalogs" | "schemas", name]) => {
                self.exists(name).map(|()| self.namespaces[*name].clone())
            }
            ("POST", ["catalogs" | "schemas" | "tables"]) => self.create(user, body),
            ("DELETE", [_, name]) => {
                self.remove(user, name, query(request, "force").is_some_and(|on| on == "true"))
            }
            ("POST", ["temporary-table-credentials"]) => {
                let mut tables = self.tables.iter();
                match tables.find(|(_, table)| table.info["table_id"] == body["table_id"]) {
                    Some((name, _)) => self.table_credential(user, name, text(&body["operation"])),
                    None => refuse(404, "TABLE_NOT_FOUND", "Table not found."),
                }
            }
            ("POST", ["temporary-path-credentials"]) => {
                user.needs(Grant::Write, "")?;
                self.is_vacant(text(&body["url"]))?;
                Ok(self.credential(text(&body["url"]), body["operation"] != "PATH_READ"))
            }
            _ => refuse(404, "", "Not Found"),
        }
    }

    fn list(&self, request: &Request, kind: &str) -> Reply {
        let parent = ["catalog_name", "schema_name"].map(|key| query(request, key));
        let parent = Vec::from_iter(parent.into_iter().flatten()).join(".");
        if !parent.is_empty() {
            self.exists(&parent)?;
        }
        let after = query(request, "page_token").unwrap_or_default();
        let tables = self.tables.iter().map(|(name, table)| (name, &table.info));
        let mut children = self.namespaces.iter().chain(tables).filter(|(name, _)| {
            **name > after && name.rsplit_once('.').unwrap_or_default().0 == parent
        });
        let (names, page): (Vec<_>, Vec<_>) = children.by_ref().take(self.page_size).unzip();
        Ok(json!({ kind: page, "next_page_token": children.next().and(names.last()) }))
    }

    fn create(&mut self, user: &User, body: &Value) -> Reply {
        let parts = ["catalog_name", "schema_name", "name"].map(|key| body[key].as_str());
        let name = Vec::from_iter(parts.into_iter().flatten()).join(".");
        let location = body["storage_location"].as_str();
        location.map_or(Ok(()), |location| self.is_vacant(location))?;
        self.is_free(user, &name)?;
        if location.is_none() {
            self.namespaces.insert(name, body.clone());
            return Ok(body.clone());
        }
        let entry = Entry::new(&name, body.clone());
        Ok(self.tables.entry(name).or_insert(entry).info.clone())
    }

    pub(super) fn remove(&mut self, user: &User, name: &str, force: bool) -> Reply {
        self.exists(name)?;
        user.needs(Grant::Write, name)?;
        let inside = |other: &String| other.starts_with(&format!("{name}."));
        if !force && self.namespaces.keys().chain(self.tables.keys()).any(inside) {
            return refuse(400, "FAILED_PRECONDITION", "Cannot delete what has children.");
        }
        self.namespaces.retain(|other, _| other != name && !inside(other));
        self.tables.retain(|other, _| other != name && !inside(other));
        Ok(json!({}))
    }

    /// The real server denies a location that a table covers, even to its administrator.
    fn is_vacant(&self, location: &str) -> Reply<()> {
        let location = location.trim_end_matches('/');
        if self.tables.values().any(|table| table.location() == location) {
            return refuse(403, "PERMISSION_DENIED", "Access denied.");
        }
        Ok(())
    }

    pub(super) fn table_credential(&self, user: &User, name: &str, operation: &str) -> Reply {
        let writes = operation == "READ_WRITE";
        let table = self.table(user, if writes { Grant::Write } else { Grant::Read }, name)?;
        Ok(self.credential(table.location(), writes))
    }

    pub(super) fn credential(&self, location: &str, writes: bool) -> Value {
        if location.starts_with("file:") {
            return json!({ "url": location, "expiration_time": null });
        }
        let (token, expires) = self.bucket.vend(location, writes);
        if location.starts_with("gs:") {
            return json!({ "gcp_oauth_token": { "oauth_token": token }, "expiration_time": expires });
        }
        let server = json!({ "endpoint": self.bucket.server.uri(), "region": "us-east-1" });
        json!({
            "url": location,
            "expiration_time": expires,
            "external_location_settings": { "s3_compatible": server },
            "aws_temp_credentials": {
                "access_key_id": format!("ID{token}"),
                "secret_access_key": format!("KEY{token}"),
                "session_token": token,
            },
        })
    }
}
