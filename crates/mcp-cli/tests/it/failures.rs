//! Exit codes, and the causes on standard error.

use crate::mock;
use crate::run::{MCP, local, mcp};

#[tokio::test]
async fn a_tools_error_is_1() {
    local(&["call", "fail"]).await.fails(1, "the kettle is empty");
    let ended = local(&["call", "fail", "--json"]).await;
    assert_eq!(ended.code, Some(1));
    assert!(ended.stdout.contains(r#""isError":true"#));
}

#[tokio::test]
async fn bad_usage_is_2() {
    let url = mock::always("{}").await;
    mcp(&["tools"]).await.fails(2, "name the server last");
    mcp(&["tools", "--url", "localhost:1"]).await.fails(2, "http://");
    mcp(&["tools", "--", &url]).await.fails(2, "goes after `--url`");
    mcp(&["call", "add", &url]).await.fails(2, "goes after `--url`");
    mcp(&["call", "add", &format!("{url}?a=1")]).await.fails(2, "goes after `--url`");
    local(&["call", "add", "--a", "1"]).await.fails(2, "argument is KEY=VALUE");
    local(&["tools", "--url", &url]).await.fails(2, "cannot be used with");
    local(&["tools", "--revision", "2020-01-01"]).await.fails(2, "--revision");
    local(&["tools", "--timeout", "soon"]).await.fails(2, "500ms");
    local(&["call", "add", "--cancel"]).await.fails(2, "--cancel");
    mcp(&["tools", "--token-env", "TEST_UNSET", "--url", &url]).await.fails(2, "not set");
    for header in ["Bearer hunter2", "A: hunter2\r\nB: c"] {
        let ended = mcp(&["tools", "-H", header, "--url", &url]).await;
        ended.fails(2, "header");
        assert!(!ended.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_failed_connection_is_3() {
    mcp(&["tools", "--", "./no-such-server"]).await.fails(3, "could not start `./no-such-server`");
    mcp(&["tools", "--", MCP, "no-such-command"]).await.fails(3, "process ended");
    let url = mock::serve(|_| mock::reply(502, "upstream is down")).await;
    mcp(&["tools", "--url", &url]).await.fails(3, "upstream is down");
}

#[tokio::test]
async fn a_servers_refusal_is_4() {
    local(&["call", "absent"]).await.fails(4, "absent");
    local(&["read", "note://absent"]).await.fails(4, "note://absent");
}

#[tokio::test]
async fn a_timeout_is_6() {
    local(&["call", "hang", "--revision", "2025-11-25", "--timeout", "1.5"])
        .await
        .fails(6, "--timeout");
}

#[tokio::test]
async fn a_file_that_cannot_be_written_is_7() {
    local(&["read", "note://today", "-o", "absent/copy"])
        .await
        .fails(7, "cannot write absent/copy");
}
