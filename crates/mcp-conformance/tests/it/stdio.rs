//! The suite tests servers only on HTTP. This runs the fixture server's handlers on stdio.

use std::process::Command;

use mcp_client::Client;
use mcp_server::Revision;
use mcp_server::types::{CreateMessageResult, ElicitResult, Role, Root};
use serde_json::json;

async fn connect(revision: Revision) -> Client {
    let mut server = Command::new(env!("CARGO_BIN_EXE_conformance-server"));
    server.arg("--stdio");
    Client::builder("test", "1.0")
        .revision(revision)
        .on_elicit(async |form| {
            let fields = form.requested_schema.properties.into_keys();
            Ok(ElicitResult::accept(fields.map(|name| (name.clone(), name.into())).collect()))
        })
        .on_sample(async |_| Ok(CreateMessageResult::new(Role::Assistant, "Paris", "model")))
        .on_roots(async || Ok(vec![Root::new("file:///work")]))
        .connect(server)
        .await
        .unwrap()
}

#[tokio::test]
async fn the_same_handlers_ask_for_input_on_every_revision() {
    for &revision in Revision::ALL {
        let client = connect(revision).await;
        let mut cases = vec![("sampling", "Paris"), ("list_roots", "Roots: file:///work")];
        // Elicitation came with this revision.
        if revision >= Revision::V2025_06_18 {
            cases.push(("multi_round", "name likes color."));
            cases.push(("multiple_inputs", "Hello, name!\nParis\nRoots: file:///work"));
        }
        for (tool, text) in cases {
            let tool = format!("test_input_required_result_{tool}");
            let result = client.call(&tool, json!({})).await.unwrap();
            assert_eq!(result.content[0].as_text(), Some(text), "{tool} on {revision}");
        }
        client.close().await;
    }
}
