//! `mcp info`.

use anyhow::Result;
use serde_json::{Value, json};

use super::Query;
use crate::connect;
use crate::show::{stdout, table};

pub(super) async fn run(query: Query) -> Result<()> {
    let show = async |client: &mcp_client::Client| {
        let offered = connect::capabilities(client).await?;
        let (identity, revision) = (client.server_info(), client.protocol_version());
        if query.json {
            // One shape on every revision, on top of all that the server sent.
            let mut info = match client.initialize_result() {
                Some(initialized) => json!(initialized),
                None => json!(client.discover_result()),
            };
            info["protocolVersion"] = json!(revision);
            info["serverInfo"] = json!(identity);
            return stdout::json(&info).await;
        }

        let extensions = offered.extensions.iter().flat_map(|all| all.keys().cloned());
        let name = identity.as_ref().map(|it| format!("{} {}", it.name, it.version));
        let rows = [
            ("Server", name.or_else(|| Some("(anonymous)".into()))),
            ("Title", identity.as_ref().and_then(|it| it.title.clone())),
            ("About", identity.as_ref().and_then(|it| it.description.clone())),
            ("Website", identity.and_then(|it| it.website_url)),
            ("Revision", Some(revision.to_string())),
            ("Supports", client.discover_result().and_then(|it| listed(it.supported_versions))),
            ("Offers", listed(features(&json!(offered)))),
            ("Extensions", listed(extensions.collect())),
        ];
        let rows = rows.into_iter().filter_map(|(label, value)| Some([label.into(), value?]));
        let instructions = client.instructions().map(|text| format!("\n{text}"));
        stdout::lines(&(table::layout(rows.collect()) + &instructions.unwrap_or_default())).await
    };
    query.server.run(connect::client(), show).await
}

fn features(capabilities: &Value) -> Vec<String> {
    let names = capabilities.as_object().into_iter().flat_map(|all| all.keys());
    names.filter(|name| *name != "extensions").cloned().collect()
}

fn listed(names: Vec<String>) -> Option<String> {
    (!names.is_empty()).then(|| names.join(", "))
}
