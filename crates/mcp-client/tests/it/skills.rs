//! Skills from a server whose entries and files disagree.

use mcp_client::skills::{Error, Skill, Skills};
use mcp_protocol::skills::digest;
use serde_json::{Value, json};
use tokio::join;

use crate::mock::*;

const URI: &str = "skill://a/SKILL.md";
const TEXT: &str = "---\nname: a\ndescription: Good.\n---\nBody";

async fn connect() -> (Skills, Peer) {
    let (client, mut peer) = modern(builder()).await;
    assert!(matches!(Skills::new(&client), Err(Error::NoSkills)));
    let mut declared = discovered();
    declared["capabilities"]["extensions"] = json!({"io.modelcontextprotocol/skills": {}});
    join!(client.discover(), peer.serve("server/discover", declared)).0.unwrap();
    (Skills::new(&client).unwrap(), peer)
}

fn file(uri: &str, text: &str) -> Value {
    json!({"uri": uri, "digest": digest(text.as_bytes()), "size": text.len()})
}

fn entry(resources: Value) -> Value {
    json!({"uri": URI, "frontmatter": {"name": "a", "description": "Good."}, "resources": resources})
}

fn skill(resources: Value) -> Skill {
    serde_json::from_value(entry(resources)).unwrap()
}

fn contents(text: &str) -> Value {
    json!({"contents": [{"uri": URI, "text": text}]})
}

#[tokio::test(start_paused = true)]
async fn altered_content_is_refused_for_its_own_reason() {
    let (skills, mut peer) = connect().await;
    let other = TEXT.replace("Good", "Evil");
    let mut load = async |resources, sent: &str| {
        let served = peer.serve("resources/read", contents(sent));
        join!(skills.load(skill(resources)), served).0.unwrap_err()
    };
    assert!(matches!(load(json!([file(URI, TEXT)]), "short").await, Error::Size { found: 5, .. }));
    assert!(matches!(load(json!([file(URI, TEXT)]), &other).await, Error::Digest { .. }));
    for resources in [json!([file(URI, &other)]), json!("dynamic")] {
        let error = load(resources, &other).await;
        assert!(matches!(error, Error::Frontmatter { field, .. } if field == "description"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_manifest_is_refused_before_anything_is_fetched() {
    let (skills, _peer) = connect().await;
    for other in ["skill://b/x", "skill://ab/x", "skill://a/../b/x", "skill://a/%2e%2e/x", URI] {
        let error = skills.load(skill(json!([file(URI, TEXT), file(other, "")]))).await;
        assert!(matches!(error, Err(Error::Invalid { .. })), "{other}: {error:?}");
    }
    assert!(matches!(skills.load(skill(json!([]))).await, Err(Error::Invalid { .. })));
    assert!(matches!(skills.read_directory("skill://a").await, Err(Error::NoDirectories)));
}

#[tokio::test(start_paused = true)]
async fn an_entry_with_no_manifest_is_not_listed() {
    let (skills, mut peer) = connect().await;
    let page =
        json!({"skills": [entry(json!(null)), entry(json!("later")), entry(json!("dynamic"))]});
    let listed = join!(skills.list(), peer.serve("skills/list", page)).0.unwrap();
    assert_eq!(listed, [skill(json!("dynamic"))]);
}

#[tokio::test(start_paused = true)]
async fn a_cached_file_serves_until_the_entry_changes() {
    let (skills, mut peer) = connect().await;
    for text in [TEXT, &TEXT.replace("Body", "Newer")] {
        let mut cacheable = contents(text);
        cacheable["ttlMs"] = json!(3_600_000);
        let load = || skills.load(skill(json!([file(URI, text)])));
        assert_eq!(join!(load(), peer.serve("resources/read", cacheable)).0.unwrap().text(), text);
        assert_eq!(load().await.unwrap().text(), text);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dynamic_skill_reads_only_inside_its_directory() {
    let (skills, mut peer) = connect().await;
    let load = skills.load(skill(json!("dynamic")));
    let loaded = join!(load, peer.serve("resources/read", contents(TEXT))).0.unwrap();
    let (read, request) =
        join!(loaded.read("./x y.md"), peer.serve("resources/read", contents("x")));
    assert_eq!(
        (read.unwrap(), &request["params"]["uri"]),
        (b"x".into(), &json!("skill://a/x%20y.md"))
    );
    for path in ["../b/x", "/x", "skill://b/x", "skill://a/%2E%2E/b"] {
        assert!(matches!(loaded.read(path).await, Err(Error::Unlisted { .. })), "{path}");
    }
}
