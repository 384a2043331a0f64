use serde_json::json;
use uc_client::{Access, Error};

use crate::support::*;

#[test]
fn each_kind_of_entry_gets_its_own_reason() {
    let manifest = |capabilities: &[&str]| json!({ "capabilities": capabilities });
    let read = "HAS_DIRECT_EXTERNAL_ENGINE_READ_SUPPORT";
    let write = "HAS_DIRECT_EXTERNAL_ENGINE_WRITE_SUPPORT";
    let closed = |label| (label, label);
    let cases = [
        (json!({}), ("", "")),
        (json!({ "row_filter": null, "columns": null, "properties": null }), ("", "")),
        (json!({ "securable_kind_manifest": manifest(&[read, write]) }), ("", "")),
        (
            json!({ "table_type": "MANAGED", "properties": { "delta.feature.catalogManaged": "supported" } }),
            ("", ""),
        ),
        (json!({ "table_type": "MANAGED" }), ("", "managed-without-catalog-commits")),
        (json!({ "securable_kind_manifest": manifest(&[read]) }), ("", "no-write-capability")),
        (json!({ "securable_kind_manifest": manifest(&[]) }), closed("no-read-capability")),
        (json!({ "table_type": "VIEW", "storage_location": null }), closed("view")),
        (json!({ "row_filter": { "function_name": "f" } }), closed("row-filter-or-mask")),
        (
            json!({ "columns": [{ "name": "ssn", "mask": { "function_name": "f" } }] }),
            closed("row-filter-or-mask"),
        ),
        (json!({ "data_source_format": "ICEBERG" }), closed("iceberg-only")),
        (json!({ "securable_kind": "TABLE_DELTA_ICEBERG_MANAGED" }), closed("iceberg-only")),
        (json!({ "data_source_format": "CSV" }), closed("other-format")),
        (json!({ "data_source_format": "DELTASHARING" }), closed("foreign")),
        (json!({ "table_type": "MANAGED_SHALLOW_CLONE" }), closed("shallow-clone")),
        (json!({ "table_type": "STREAMING_TABLE" }), closed("pipeline-not-shared")),
        (
            json!({ "table_type": "MATERIALIZED_VIEW", "securable_kind_manifest": manifest(&[read]) }),
            ("", "pipeline-owned"),
        ),
        (json!({ "storage_location": null }), closed("no-location")),
    ];
    for (fields, expected) in cases {
        let table = orders_with(fields.clone());
        let label = |access| table.direct_access(access).err().map_or("", |reason| reason.label());
        assert_eq!((label(Access::Read), label(Access::ReadWrite)), expected, "{fields}");
    }
}

#[test]
fn a_refusal_names_the_table_and_the_remedy() {
    let managed = orders_with(json!({ "table_type": "MANAGED" }));
    let message =
        assert_fails!(managed.location_for(Access::ReadWrite), Error::NoDirectAccess { .. });
    assert!(
        message.contains("main.sales.orders") && message.contains("delta.feature.catalogManaged"),
        "{message}"
    );
    assert_eq!(managed.location_for(Access::Read).unwrap().as_str(), "s3://lake/orders");
}
