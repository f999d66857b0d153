//! `mcp skills`.

use serde_json::json;

use crate::mock;
use crate::run::{MCP, local, mcp, playground};

const TEA: &str = "---\nname: tea\ndescription: Make tea.\n---\nBoil water.\n";

#[tokio::test]
async fn listing_skills_fetches_no_file() {
    let listed = local(&["skills", "--trace"]).await;
    assert!(listed.ok().contains("Make tea.") && !listed.stderr.contains("resources/read"));
    assert!(local(&["skills", "tea", "--files"]).await.ok().contains("times.txt"));
}

#[tokio::test]
async fn a_skill_is_found_by_its_name_or_its_uri() {
    let listed = local(&["skills", "--json"]).await.json();
    for skill in ["tea", listed["skills"][0]["uri"].as_str().unwrap()] {
        assert_eq!(local(&["skills", skill]).await.ok(), TEA);
    }
    assert_eq!(local(&["skills", "tea", "times.txt"]).await.ok(), "green: 2 min\n");
    local(&["skills", "coffee"]).await.fails(2, "no skill `coffee`");
    local(&["skills", "tea", "absent.txt"]).await.fails(2, "absent.txt");
}

#[tokio::test]
async fn a_skill_passes_through_the_bridge() {
    assert_eq!(mcp(&["skills", "tea", "--", MCP, "bridge", "--", &playground()]).await.ok(), TEA);
}

#[tokio::test]
async fn a_file_that_fails_its_digest_is_not_printed() {
    let mut all = local(&["skills", "--json"]).await.json();
    all["contents"] =
        json!([{"uri": all["skills"][0]["uri"], "text": TEA.replace("Boil", "Burn")}]);
    all["supportedVersions"] = json!(["2026-07-28"]);
    all["capabilities"] =
        json!({"resources": {}, "extensions": {"io.modelcontextprotocol/skills": {}}});
    let url = mock::serve(move |request| {
        let message: serde_json::Value = serde_json::from_str(request.body()).unwrap();
        mock::reply(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": all}))
    });
    mcp(&["skills", "tea", "--url", &url.await]).await.fails(3, "digest");
}

#[tokio::test]
async fn a_server_without_skills_says_so() {
    mcp(&["skills", "--url", &mock::always("{}").await]).await.fails(4, "does not publish skills");
}
