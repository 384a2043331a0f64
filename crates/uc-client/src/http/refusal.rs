//! From a reply that is not a success to the error that it means.
//!
//! Servers disagree on statuses ("already exists" is a 400 on one and a 409 on another), so codes
//! are read first and statuses second.

use serde_json::Value;

use super::{Call, Effect, Reply};
use crate::secret::quote;
use crate::{Error, NoDirectAccess, ObjectKind, Refusal, Secret};

pub(super) fn classify(call: &Call, raw: &Reply, secrets: &[Secret]) -> Error {
    let object = call.subject.label.clone();
    if raw.status.is_redirection() {
        return Error::bad_reply(object, redirect(raw, secrets));
    }
    let reply = Box::new(parse(raw, secrets));
    let code = squash(&reply.code);
    let text = words(&reply);
    let says = |phrase: &str| text.contains(phrase);
    let is_commit = call.effect == Effect::Commit;
    let exists = code.ends_with("alreadyexists");

    match reply.status {
        _ if raw.is_server_fault() || code == "commitstateunknown" => {
            Error::Unavailable { object, reply }
        }
        _ if code == "commitversionconflict" || (is_commit && exists) => {
            Error::CommitVersionConflict { object, reply }
        }
        _ if code == "updaterequirementconflict" => Error::RequirementConflict { object, reply },
        409 if is_commit => Error::RequirementConflict { object, reply },
        // In the classic shape the same code is Databricks' throttle, and only the words differ.
        429 if is_commit
            && (reply.code == "ResourceExhaustedException"
                || (code == "resourceexhausted" && (says("backfill") || says("commits")))) =>
        {
            Error::BacklogFull { object, reply }
        }
        429 => Error::Throttled { object, reply },
        _ if code == "requestlimitexceeded" => Error::Throttled { object, reply },
        _ if exists => Error::AlreadyExists { object, reply },
        _ if code == "endpointnotfound" || code == "unsupportedtableformat" => {
            Error::Unsupported { object, reply }
        }
        _ if code.ends_with("notfound")
            || code.ends_with("doesnotexist")
            || code.starts_with("nosuch") =>
        {
            let missing = missing(&code, &reply.message).unwrap_or(call.subject.kind);
            Error::NotFound { object, missing, reply }
        }
        // A 404 with no code comes from a router, and must not pass for a table that is gone.
        404 | 405 | 501 => Error::Unsupported { object, reply },
        401 => Error::Unauthenticated { object, reply },
        // Databricks refuses a stale token with a 403.
        400 | 403
            if says("invalid access token")
                || says("invalid token")
                || says("token is expired") =>
        {
            Error::Unauthenticated { object, reply }
        }
        _ if says("external access disabled")
            || (says("external data access") && says("disabled")) =>
        {
            Error::ExternalAccessDisabled { object, reply }
        }
        _ if says("external use schema") => Error::MissingExternalUseSchema { object, reply },
        _ if says("external use location") => Error::MissingExternalUseLocation { object, reply },
        400 | 403 if says("user agent") => Error::UnregisteredWriter { object, reply },
        _ if says("external write not allowed") => {
            Error::NoDirectAccess { object, reason: NoDirectAccess::ManagedWithoutCatalogCommits }
        }
        _ if says("row filter") || says("column mask") => {
            Error::NoDirectAccess { object, reason: NoDirectAccess::RowFilterOrMask }
        }
        403 => Error::Denied { object, needs: call.needs, reply },
        _ if code.ends_with("notempty")
            || says("is not empty")
            || (code == "failedprecondition" && says("cannot delete")) =>
        {
            Error::NotEmpty { object, reply }
        }
        _ => Error::Rejected { object, reply },
    }
}

/// Tries both error shapes on every route, since the Delta API sometimes answers in the classic one.
fn parse(reply: &Reply, secrets: &[Secret]) -> Refusal {
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let text = |value: &Value| value.as_str().map(|text| quote(text, secrets));
    let message = text(&json["message"]).or_else(|| text(&json["error"]["message"]));
    let details = json["details"].as_array().map(Vec::as_slice).unwrap_or_default();
    Refusal {
        status: reply.status.as_u16(),
        code: text(&json["error_code"])
            .or_else(|| text(&json["error"]["type"]))
            .unwrap_or_default(),
        reasons: details.iter().filter_map(|detail| text(&detail["reason"])).take(16).collect(),
        message: message.unwrap_or_else(|| {
            if reply.is_web_page() {
                "a web page, perhaps from a proxy or a gateway".to_owned()
            } else {
                quote(&String::from_utf8_lossy(&reply.body), secrets)
            }
        }),
    }
}

/// Makes `TABLE_NOT_FOUND` and `TableNotFoundException` the same.
fn squash(code: &str) -> String {
    code.trim_end_matches("Exception").replace('_', "").to_lowercase()
}

/// Everything that the reply says, in lower case and with spaces for separators.
fn words(reply: &Refusal) -> String {
    let codes = format!("{} {}", reply.code, reply.reasons.join(" ")).replace('_', " ");
    // A table called `user_agent` or `row_filter` is not a reason, so the message keeps its underscores.
    let message =
        reply.message.replace("User-Agent", "user agent").replace("EXTERNAL_USE_", "external use ");
    format!("{codes} {message}").to_lowercase()
}

fn missing(code: &str, message: &str) -> Option<ObjectKind> {
    let message = message.to_lowercase();
    let kinds = [
        ("catalog", ObjectKind::Catalog),
        ("schema", ObjectKind::Schema),
        ("table", ObjectKind::Table),
    ];
    let by_code = kinds.iter().find(|(word, _)| code.contains(word));
    let named = by_code.or_else(|| kinds.iter().find(|(word, _)| message.starts_with(word)));
    named.map(|(_, kind)| *kind)
}

fn redirect(reply: &Reply, secrets: &[Secret]) -> String {
    let target = reply.header("location").unwrap_or("another address");
    let target = quote(target.split(['?', '#']).next().unwrap_or_default(), secrets);
    format!("it redirects to {target}, and a token follows no redirect; give the catalog's own URL")
}
