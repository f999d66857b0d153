//! Calls that become tasks.

use crate::mock;
use crate::run::{MCP, local, mcp, remote, start, start_local};

#[tokio::test]
async fn a_call_follows_its_task_and_shows_the_status() {
    let ended = start_local(&["call", "brew", "--ask", "always"]).feed("y\n").await;
    assert_eq!(ended.ok(), "strong tea\n");
    assert!(
        ended.stderr.contains("task1:") && ended.stderr.contains("input_required"),
        "{}",
        ended.stderr
    );
}

#[tokio::test]
async fn a_detached_task_is_finished_by_another_process() {
    let (_server, url) = remote("all").await;
    let detached =
        mcp(&["call", "brew", "--detach", "--json", "--ask", "always", "--url", &url]).await.json();
    let handle = detached["task"].as_str().unwrap();
    let attached = start(MCP, &["call", "--attach", handle, "--ask", "always", "--url", &url]);
    assert_eq!(attached.feed("n\n").await.ok(), "weak tea\n");
}

#[tokio::test]
async fn a_detached_task_can_be_cancelled() {
    let (mut server, url) = remote("all").await;
    let detached = mcp(&["call", "hang", "--detach", "--url", &url]).await;
    let handle = detached.ok().trim();
    server.says("hanging").await;
    mcp(&["call", "--attach", handle, "--cancel", "--url", &url]).await.ok();
    server.says("hang was cancelled").await;
    mcp(&["call", "--attach", handle, "--url", &url]).await.fails(4, "the task was cancelled");
}

#[tokio::test]
async fn detaching_from_a_plain_call_gives_its_result() {
    assert_eq!(local(&["call", "add", "a=1", "--detach"]).await.ok(), "1\n");
}

#[tokio::test]
async fn a_tasks_result_keeps_its_big_numbers() {
    const RESULT: &str =
        r#"{"content":[],"structuredContent":{"n":123456789012345678901234567890}}"#;
    let task = r#""taskId":"t","createdAt":"2030-01-01T00:00:00Z","lastUpdatedAt":"2030-01-01T00:00:00Z","ttlMs":null,"pollIntervalMs":1"#;
    let url = mock::serve(move |request| {
        let rest = match request.body().contains("tools/call") {
            true => r#""resultType":"task","status":"working""#.to_owned(),
            false => format!(r#""status":"completed","result":{RESULT}"#),
        };
        mock::result(&request, &format!("{{{task},{rest}}}"))
    })
    .await;
    for way in ["x", "--attach=task1:t"] {
        assert_eq!(mcp(&["call", way, "--json", "--url", &url]).await.ok().trim_end(), RESULT);
    }
}
