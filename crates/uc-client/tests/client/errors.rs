use serde_json::json;
use uc_client::{Error, NamespaceOptions, ObjectKind};
use wiremock::ResponseTemplate;

use crate::support::*;

async fn lookup(reply: ResponseTemplate) -> uc_client::Result<()> {
    let (_server, client) = answering(reply).await;
    client.get_table(&orders()).await.map(drop)
}

async fn vend(reply: ResponseTemplate) -> uc_client::Result<()> {
    let (_server, client) = answering(reply).await;
    client.credential(&read_orders()).await.map(drop)
}

#[tokio::test]
async fn every_spelling_of_missing_says_what_is_missing() {
    let cases = [
        (classic_error(404, "TABLE_NOT_FOUND", ""), ObjectKind::Table),
        (classic_error(404, "SCHEMA_DOES_NOT_EXIST", ""), ObjectKind::Schema),
        (classic_error(404, "NOT_FOUND", "Catalog not found: main"), ObjectKind::Catalog),
        (classic_error(404, "RESOURCE_DOES_NOT_EXIST", ""), ObjectKind::Table),
        (delta_error(404, "NoSuchSchemaException"), ObjectKind::Schema),
    ];
    for (reply, expected) in cases {
        let error = lookup(reply).await.unwrap_err();
        assert!(
            matches!(error, Error::NotFound { missing, .. } if missing == expected),
            "{error:?}"
        );
        assert!(error.to_string().contains("main.sales.orders"));
    }
}

#[tokio::test]
async fn a_wrong_url_does_not_pass_for_a_missing_table() {
    assert_fails!(
        lookup(ResponseTemplate::new(404).set_body_string("<html>nginx</html>")).await,
        Error::Unsupported { .. }
    );
    assert_fails!(
        lookup(classic_error(404, "ENDPOINT_NOT_FOUND", "")).await,
        Error::Unsupported { .. }
    );
}

#[tokio::test]
async fn a_taken_name_is_told_by_its_code_whatever_the_status() {
    for reply in [
        classic_error(400, "CATALOG_ALREADY_EXISTS", ""),
        classic_error(409, "ALREADY_EXISTS", ""),
        delta_error(409, "AlreadyExistsException"),
    ] {
        let (_server, client) = answering(reply).await;
        assert_fails!(
            client.create_catalog("main", &NamespaceOptions::default()).await,
            Error::AlreadyExists { .. }
        );
    }
}

#[tokio::test]
async fn a_parent_that_holds_something_is_not_dropped() {
    let (_server, client) =
        answering(classic_error(400, "FAILED_PRECONDITION", "Cannot delete catalog with schemas"))
            .await;
    assert_fails!(client.drop_catalog("main", false).await, Error::NotEmpty { .. });
}

#[tokio::test]
async fn each_databricks_refusal_names_its_setting_or_grant() {
    let with_reason = |status, reason: &str| {
        let body = json!({ "error_code": "PERMISSION_DENIED", "message": "no", "details": [{ "reason": reason }] });
        ResponseTemplate::new(status).set_body_json(body)
    };
    let denied = |message| classic_error(403, "PERMISSION_DENIED", message);
    let invalid = |message| classic_error(400, "INVALID_PARAMETER_VALUE", message);
    let messages = [
        (
            assert_fails!(
                vend(with_reason(403, "EXTERNAL_ACCESS_DISABLED_ON_METASTORE")).await,
                Error::ExternalAccessDisabled { .. }
            ),
            "external_access_enabled",
        ),
        (
            assert_fails!(
                vend(denied("User does not have EXTERNAL USE SCHEMA on Schema 'main.sales'."))
                    .await,
                Error::MissingExternalUseSchema { .. }
            ),
            "ALL PRIVILEGES",
        ),
        (
            assert_fails!(
                vend(denied("Missing EXTERNAL_USE_LOCATION")).await,
                Error::MissingExternalUseLocation { .. }
            ),
            "EXTERNAL USE LOCATION",
        ),
        (
            assert_fails!(
                vend(invalid("The User-Agent header is insufficient")).await,
                Error::UnregisteredWriter { .. }
            ),
            "register",
        ),
        (
            assert_fails!(
                vend(with_reason(400, "EXTERNAL_WRITE_NOT_ALLOWED_FOR_TABLE")).await,
                Error::NoDirectAccess { .. }
            ),
            "catalogManaged",
        ),
        (
            assert_fails!(
                vend(invalid("Tables with a row filter are not supported")).await,
                Error::NoDirectAccess { .. }
            ),
            "ROW FILTER",
        ),
        (
            assert_fails!(
                vend(denied("No access to main.logs.user_agent")).await,
                Error::Denied { .. }
            ),
            "SELECT",
        ),
        (
            assert_fails!(
                vend(denied("Invalid access token.")).await,
                Error::Unauthenticated { .. }
            ),
            "expired",
        ),
        (
            assert_fails!(vend(invalid("table_id is malformed")).await, Error::Rejected { .. }),
            "malformed",
        ),
    ];
    for (message, remedy) in messages {
        assert!(message.contains(remedy) && message.contains("main.sales.orders"), "{message}");
    }
}

#[tokio::test]
async fn a_web_page_or_garbage_is_a_clear_error() {
    let cases: [(&[u8], &str); 4] = [
        (b"\n<!doctype html>", "web page"),
        (b"\xff\x00", "not valid JSON"),
        (b"", "not valid JSON"),
        (b"{}", "missing field `name`"),
    ];
    for (body, expected) in cases {
        let message = assert_fails!(
            lookup(ResponseTemplate::new(200).set_body_bytes(body)).await,
            Error::BadReply { .. }
        );
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_login_page_does_not_pass_for_a_drop() {
    let (_server, client) =
        answering(ResponseTemplate::new(200).set_body_string("<html>Sign in</html>")).await;
    assert_fails!(client.drop_table(&orders()).await, Error::OutcomeUnknown { .. });
}

#[tokio::test]
async fn a_server_message_is_shortened_and_cannot_drive_the_terminal() {
    let noisy = format!("\u{1b}[2J{}", "x".repeat(100_000));
    let message =
        assert_fails!(lookup(classic_error(400, "BAD", &noisy)).await, Error::Rejected { .. });
    assert!(message.len() < 2_000 && !message.contains('\u{1b}'));
}

#[tokio::test]
async fn huge_and_endless_replies_are_cut_off() {
    let huge =
        raw_server("HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n", vec![b' '; 1 << 16])
            .await;
    let endless =
        raw_server("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n", vec![b' '; 1 << 20]).await;
    for (url, _) in [huge, endless] {
        let client = builder(&url).build().unwrap();
        let message = assert_fails!(client.get_table(&orders()).await, Error::BadReply { .. });
        assert!(message.contains("64 MiB"), "{message}");
    }
}
