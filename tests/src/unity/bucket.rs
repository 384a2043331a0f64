//! The bucket `lake`, over as much of the APIs of S3 and GCS as object_store uses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chrono::{DateTime, Utc};
use wiremock::{MockServer, Request, ResponseTemplate};

use super::traffic::{Traffic, decoded_path, header, query};

/// Every part of every vended key holds this, so that a test can look for leaks.
pub const KEY_MARK: &str = "VENDEDSECRET";

/// Storage that accepts only a vended key, unexpired, and within its prefix and its access.
#[derive(Clone)]
pub struct Bucket {
    /// The server itself.
    pub server: Arc<MockServer>,
    /// The requests to the bucket, and the faults that await them.
    pub traffic: Traffic,
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
struct Contents {
    objects: BTreeMap<String, (Vec<u8>, DateTime<Utc>)>,
    parts: BTreeMap<String, BTreeMap<u32, Vec<u8>>>,
    keys: BTreeMap<String, Key>,
    key_life: Option<Duration>,
    refused: usize,
}

struct Key {
    prefix: String,
    writes: bool,
    expires: DateTime<Utc>,
    used: bool,
}

impl Bucket {
    pub(super) async fn start() -> Self {
        let (traffic, contents) = (Traffic::default(), Arc::<Mutex<Contents>>::default());
        let shared = contents.clone();
        let server = traffic.serve(move |request| shared.lock().unwrap().answer(request)).await;
        Self { server: Arc::new(server), traffic, contents }
    }

    /// Sets how long the keys vended from now on last (an hour).
    pub fn set_key_life(&self, life: Duration) {
        self.contents().key_life = Some(life);
    }

    /// Ends the life of every key so far, without its holder's knowledge.
    pub fn expire_keys(&self) {
        self.contents().keys.values_mut().for_each(|key| key.expires = DateTime::UNIX_EPOCH);
    }

    /// How many keys were used and have since expired.
    pub fn keys_outlived(&self) -> usize {
        self.contents().keys.values().filter(|key| key.used && key.expires < Utc::now()).count()
    }

    /// How many requests came without a key that allows them.
    pub fn refused(&self) -> usize {
        self.contents().refused
    }

    /// The paths of the objects that hold `text`.
    pub fn paths(&self, text: &str) -> Vec<String> {
        self.contents().objects.keys().filter(|path| path.contains(text)).cloned().collect()
    }

    /// An object's bytes, by its path or its URL.
    pub fn get(&self, path: &str) -> Option<Vec<u8>> {
        self.contents().objects.get(within_bucket(path)).map(|(bytes, _)| bytes.clone())
    }

    /// Writes an object, by its path or its URL.
    pub fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.contents().store(within_bucket(path), bytes.into());
    }

    /// A new key, and when it expires in milliseconds since the epoch.
    pub(super) fn vend(&self, location: &str, writes: bool) -> (String, i64) {
        let mut contents = self.contents();
        let token = format!("{KEY_MARK}{}", contents.keys.len());
        let expires = Utc::now() + contents.key_life.unwrap_or(Duration::from_secs(3600));
        let prefix = format!("{}/", within_bucket(location).trim_end_matches('/'));
        contents.keys.insert(token.clone(), Key { prefix, writes, expires, used: false });
        (token, expires.timestamp_millis())
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }
}

fn within_bucket(location: &str) -> &str {
    location.split_once("://lake/").map_or(location, |(_, path)| path)
}

impl Contents {
    fn answer(&mut self, request: &Request) -> ResponseTemplate {
        let path = decoded_path(request);
        let path = path.trim_start_matches("/lake").trim_start_matches('/');
        let has = |key| query(request, key).is_some();
        let paths = match query(request, "prefix") {
            Some(prefix) => vec![prefix],
            None if has("delete") => keys_in(&request.body),
            None => vec![path.to_owned()],
        };
        if let Err(code) = self.admit(request, &paths) {
            self.refused += 1;
            // S3 quotes the token that it refuses.
            let token = token(request).unwrap_or_default();
            return xml(
                403,
                format!("<Error><Code>{code}</Code><Token-0>{token}</Token-0></Error>"),
            );
        }
        match request.method.as_str() {
            "GET" if has("list-type") => self.list(request, &paths[0]),
            "GET" | "HEAD" => self.read(request, path),
            "POST" if has("delete") => self.delete(&paths),
            _ if has("uploads") || has("uploadId") => self.upload(request, path),
            "DELETE" => self.delete(&paths),
            "PUT" if must_be_new(request) && self.objects.contains_key(path) => {
                xml(412, "<Error><Code>PreconditionFailed</Code></Error>".into())
            }
            "PUT" => self.store(path, request.body.clone()),
            _ => ResponseTemplate::new(405),
        }
    }

    fn admit(&mut self, request: &Request, paths: &[String]) -> Result<(), &'static str> {
        let key =
            token(request).and_then(|token| self.keys.get_mut(token)).ok_or("InvalidToken")?;
        if key.expires < Utc::now() {
            return Err("ExpiredToken");
        }
        key.used = true;
        let covered = paths.iter().all(|path| path.starts_with(&key.prefix));
        if covered && (key.writes || request.method.is_safe()) {
            Ok(())
        } else {
            Err("AccessDenied")
        }
    }

    fn store(&mut self, path: &str, bytes: Vec<u8>) -> ResponseTemplate {
        self.objects.insert(path.into(), (bytes, Utc::now()));
        xml(200, "<Result><ETag>tag</ETag></Result>".into()).insert_header("etag", "tag")
    }

    fn read(&self, request: &Request, path: &str) -> ResponseTemplate {
        let Some((bytes, modified)) = self.objects.get(path) else {
            return xml(404, "<Error><Code>NoSuchKey</Code></Error>".into());
        };
        let reply = |status, bytes: &[u8]| {
            ResponseTemplate::new(status)
                .insert_header("etag", "tag")
                .insert_header("last-modified", modified.to_rfc2822())
                .set_body_bytes(bytes)
        };
        let range =
            header(request, "range").and_then(|range| range["bytes=".len()..].split_once('-'));
        let size = bytes.len();
        let (start, end) = match range.map(|(start, end)| (start.parse(), end.parse::<usize>())) {
            None => return reply(200, bytes),
            Some((Ok(start), last)) => (start, last.map_or(size, |last| size.min(last + 1))),
            Some((Err(_), suffix)) => (size.saturating_sub(suffix.unwrap()), size),
        };
        if start >= end {
            return ResponseTemplate::new(416);
        }
        reply(206, &bytes[start..end])
            .insert_header("content-range", format!("bytes {start}-{}/{size}", end - 1))
    }

    fn list(&self, request: &Request, prefix: &str) -> ResponseTemplate {
        let after = query(request, "start-after").unwrap_or_default();
        let by_folder = query(request, "delimiter").is_some();
        let (mut files, mut folders) = (String::new(), BTreeSet::new());
        for (path, (bytes, modified)) in self.objects.iter().filter(|(path, _)| **path > after) {
            match path.strip_prefix(prefix).map(|rest| rest.split_once('/')) {
                Some(Some((folder, _))) if by_folder => drop(folders.insert(format!(
                    "<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
                ))),
                Some(_) => files.push_str(&format!(
                    "<Contents><Key>{path}</Key><Size>{}</Size><LastModified>{}</LastModified></Contents>",
                    bytes.len(),
                    modified.to_rfc3339()
                )),
                None => {}
            }
        }
        xml(
            200,
            format!("<ListBucketResult>{files}{}</ListBucketResult>", String::from_iter(folders)),
        )
    }

    fn delete(&mut self, paths: &[String]) -> ResponseTemplate {
        self.objects.retain(|path, _| !paths.contains(path));
        let deleted = paths.iter().map(|path| format!("<Deleted><Key>{path}</Key></Deleted>"));
        xml(200, format!("<DeleteResult>{}</DeleteResult>", String::from_iter(deleted)))
    }

    fn upload(&mut self, request: &Request, path: &str) -> ResponseTemplate {
        let mut parts = self.parts.remove(path).unwrap_or_default();
        match (request.method.as_str(), query(request, "partNumber")) {
            (_, Some(number)) => {
                parts.insert(number.parse().unwrap(), request.body.clone());
                self.parts.insert(path.into(), parts);
                ResponseTemplate::new(200).insert_header("etag", number)
            }
            ("DELETE", _) => ResponseTemplate::new(204),
            _ if parts.is_empty() => xml(200, "<Result><UploadId>1</UploadId></Result>".into()),
            _ => self.store(path, parts.into_values().flatten().collect()),
        }
    }
}

fn token(request: &Request) -> Option<&str> {
    header(request, "x-amz-security-token")
        .or_else(|| header(request, "authorization")?.strip_prefix("Bearer "))
}

fn must_be_new(request: &Request) -> bool {
    header(request, "if-none-match") == Some("*")
        || header(request, "x-goog-if-generation-match") == Some("0")
}

fn keys_in(body: &[u8]) -> Vec<String> {
    let body = String::from_utf8_lossy(body);
    body.split("<Key>").filter_map(|rest| Some(rest.split_once("</Key>")?.0.to_owned())).collect()
}

fn xml(status: u16, body: String) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_raw(body, "application/xml")
}
