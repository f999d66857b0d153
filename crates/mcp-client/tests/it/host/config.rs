//! Config files as people have them.

use std::fs;
use std::path::Path;

use mcp_client::host::{Config, ConfigError, Host};
use tempfile::tempdir;

use crate::mock::http::Server;
use crate::mock::*;

fn read_in(folder: &Path, bytes: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("mcp.json"), bytes).unwrap();
    Config::read_with(folder.join("mcp.json"), |name| {
        let known = [("KEY", "s3cret"), ("EMPTY", ""), ("AGAIN", "${KEY}"), ("input:pin", "1234")];
        known.iter().find(|it| it.0 == name).map(|it| it.1.to_owned())
    })
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    read_in(tempdir().unwrap().path(), bytes)
}

fn one(entry: &str) -> String {
    format!("{{\"mcpServers\": {{\n\"s\": {{\n{entry}\n}}}}}}")
}

#[test]
fn each_spelling_of_a_remote_server_is_read() {
    for entry in [
        r#""url": "http://a.test/""#,
        r#""httpUrl": "http://a.test/", "url": "http://old.test/""#,
        r#""serverUrl": " http://a.test/ ", "command": """#,
        r#""type": "sse", "url": "http://a.test/", "command": "x""#,
        r#""type": "streamable-http", "url": "http://a.test/""#,
        r#""type": "streamableHttp", "url": "http://a.test/", "disabled": false"#,
        r#""transport": "streamable_http", "url": "http://a.test/", "env": null"#,
        r#""transportType": "HTTP", "url": "${BASE:-${OTHER:-http://a.test}}/","#,
    ] {
        let config = read(one(entry)).unwrap();
        assert_eq!(
            config.servers()[0].url().map(|it| it.as_str()),
            Some("http://a.test/"),
            "{entry}"
        );
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "// mine\r\n{\"mcp\": {\"servers\": {\r\n\"é\": {\"url\": \"http://a.test\",}, /* x */\r\n\"b\": {},\r\n}}}\r\n";
    let marked = format!("\u{feff}{text}");
    let wide = |order: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(order));
    for bytes in
        [text.into(), marked.clone().into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
    {
        let config = read(bytes).unwrap();
        assert!(config.server("é").unwrap().url().is_some());
        assert_eq!(config.server("b").unwrap().error().unwrap().line(), Some(4));
    }
    assert!(read(b"{\"servers\": {\"\xe9\": {}}}").unwrap_err().to_string().contains("UTF-8"));
}

#[test]
fn an_error_names_the_server_and_the_line_and_no_secret() {
    for (entry, cause) in [
        (r#""url": "s3cret""#, "must be a URL"),
        (r#""url": "https://me:s3cret@a.test""#, "user name or password"),
        (r#""url": "http://a.test/${KEY}/${NONE}""#, "variable NONE, which is not set"),
        (r#""url": "http://a.test", "headers": {"Key": "s3cret\nx"}"#, "line break"),
        (r#""url": "http://a.test", "headers": {"Key: s3cret": ""}"#, "no header's name"),
        (r#""url": "http://a.test", "headers": ["s3cret"]"#, "must be an object"),
        (r#""command": "x", "args": "--key s3cret""#, "must be a list"),
        (r#""command": "x", "args": ["${input:api-key}"]"#, "MCP_INPUT_API_KEY"),
        (r#""command": "x", "args": ["${command:s3cret}"]"#, "only VS Code"),
        (r#""command": "x", "env": {"KEY=s3cret": ""}"#, "has a `=`"),
        (r#""command": "x", "envFile": "none""#, "cannot be read"),
        (r#""command": "x", "type": "s3cret""#, "must be `stdio`"),
        (r#""command": "x", "disabled": "s3cret""#, "true or false"),
        (r#""command": "C:\tools\new.exe""#, r"as `\\`"),
        (r#""command": "C:\Users\s3cret""#, r"as `\\`"),
        (r#""command": "x", "env": {"KEY": s3cret}"#, "not valid JSON"),
        (r#""command": "x", "args": ["a" "s3cret"]"#, "comma"),
        (r#""command": “s3cret”"#, "straight quotes"),
    ] {
        let error = read(one(entry)).map_or_else(Some, |it| it.servers()[0].error().cloned());
        let error = error.expect(entry);
        let shown = format!("{error} {error:?}");
        assert!(shown.contains("mcp.json, line 3, server \"s\": "), "{shown}");
        assert!(shown.contains(cause) && !shown.contains("s3cret"), "{shown}");
    }
    let config = read(one(r#""url": "http://a.test/${KEY}""#)).unwrap();
    assert!(!format!("{config:?}").contains("s3cret"));
}

#[test]
fn a_file_with_no_servers_or_of_hostile_size_is_refused() {
    for (text, cause) in [
        (String::new(), "empty"),
        ("[]".into(), "must be an object"),
        (r#"{"mcpservers": {}}"#.into(), "no `mcpServers`"),
        ("[".repeat(100_000), "nesting"),
        (" ".repeat(17 << 20), "larger than 16 MiB"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let nested = format!(r#""command": "{}{}""#, "${A:-".repeat(50_000), "}".repeat(50_000));
    assert!(read(one(&nested)).unwrap().servers()[0].error().is_some());
}

#[tokio::test]
async fn what_the_file_turns_off_stays_off() {
    let config = read(
        r#"{"mcp": {"excluded": ["c"]}, "mcpServers": {
            "a": {"command": "${NONE}", "disabled": true}, "b": {"enabled": false}, "c": {},
            "d": {"command": "x", "includeTools": ["r", "w", "d__s", "t"], "excludeTools": ["w", "d__t"]}}}"#,
    );
    let config = config.unwrap();
    let offered = ["r", "w", "x", "s", "t"].map(|it| config.servers()[3].offers(it));
    assert_eq!(offered, [true, false, false, true, false]);
    let host = Host::builder(builder()).config(config).lazy();
    let states = Vec::from_iter(host.servers().iter().map(|it| it.state.to_string()));
    assert_eq!(states, ["disabled", "disabled", "disabled", "idle"]);
    assert!(host.call("a__x", ()).await.unwrap_err().to_string().contains("disabled"));
}

#[tokio::test]
async fn headers_go_to_their_own_server() {
    let (first, second) = (Server::start().await, Server::start().await);
    let config = read(format!(
        r#"{{"servers": {{"b": {{"url": "{}"}},
            "a": {{"url": "{}", "headers": {{"Authorization": "Bearer $KEY", "X-N": 7}}}}}}}}"#,
        second.url, first.url
    ));
    let _host = Host::builder(builder()).config(config.unwrap()).connect().await;
    let request = first.post("server/discover").await;
    assert_eq!(request.header("authorization"), Some("Bearer s3cret"));
    assert_eq!(request.header("x-n"), Some("7"));
    assert_eq!(second.post("server/discover").await.header("authorization"), None);
}

/// What a script that stands in for the server wrote before it ended.
#[cfg(unix)]
async fn started(project: &Path, script: &str, entry: &str) -> String {
    fs::write(project.join("show.sh"), format!("{{ {script}; }} >&2")).unwrap();
    let inputs = r#""inputs": [{"id": "zone", "default": "eu"}]"#;
    let text = format!(r#"{{{inputs}, "servers": {{"s": {{{entry}}}}}}}"#);
    let config = read_in(&project.join(".vscode"), text).unwrap();
    let host = Host::builder(builder().on_stderr(|_| {})).config(config).lazy();
    match host.client("s").await {
        Err(mcp_client::Error::Exited { stderr, .. }) => stderr,
        other => panic!("{other:?}"),
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_gets_its_arguments_with_variables_filled_in_once() {
    let project = tempdir().unwrap();
    let script = r#"printf '%s|' "$@""#;
    let entry = r#""command": "sh", "args": ["${workspaceFolder}${/}show.sh", "${KEY}", "${env:KEY}",
        "${EMPTY:-d}", "${EMPTY}", "${AGAIN}", "${input:pin}", "${input:zone}", 80, "$KEY/x",
        "pa$KEY", "$NONE", "${1}", "${open", "a; b"]"#;
    let expected = "s3cret|s3cret|d||${KEY}|1234|eu|80|$KEY/x|pa$KEY|$NONE|${1}|${open|a; b|";
    assert_eq!(started(project.path(), script, entry).await, expected);
    let entry = r#""command": "sh show.sh 'a b' ${NONE:-c d}", "args": ["e"]"#;
    assert_eq!(started(project.path(), script, entry).await, "a b|c d|e|");
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_gets_its_folder_and_its_environment() {
    let project = tempdir().unwrap();
    fs::create_dir(project.path().join("sub")).unwrap();
    let file = "\u{feff}# c\r\nexport A=pa$s\\w # c\r\nB = \"x # y\\nw\r\nz\"\r\nC=file\r\n";
    fs::write(project.path().join(".env"), file).unwrap();
    let script = r#"printf '%s|' "${PWD##*/}" "$A" "$B" "$C" "${HOME-gone}""#;
    let entry = r#""command": "sh", "args": ["../show.sh"], "cwd": "sub", "envFile": ".env",
        "env": {"C": "${KEY}", "HOME": null}"#;
    let expected = "sub|pa$s\\w|x # y\nw\nz|s3cret|gone|";
    assert_eq!(started(project.path(), script, entry).await, expected);
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_server_that_is_slow_to_start_names_the_entrys_key() {
    let (folder, entry) =
        (tempdir().unwrap(), r#""command": "sleep 600", "startup_timeout_sec": 2"#);
    let config = read_in(folder.path(), one(entry)).unwrap();
    let error = config.servers()[0].connect(builder()).await.unwrap_err();
    assert_eq!(error.to_string(), "no answer within 2s (the limit `startup_timeout_sec`)");
}

#[test]
fn an_entry_that_asks_for_a_sandbox_fails() {
    let config = read(one(r#""command": "x", "sandboxEnabled": true"#)).unwrap();
    let error = config.servers()[0].error().unwrap().to_string();
    assert!(error.contains("`sandboxEnabled` asks for a sandbox"), "{error}");
    assert!(
        read(one(r#""command": "x", "sandboxEnabled": false"#)).unwrap().servers()[0]
            .error()
            .is_none()
    );
}

#[cfg(unix)]
#[tokio::test]
async fn an_entrys_own_variables_fill_in_its_arguments() {
    let entry = r#""command": "sh", "args": ["-c", "echo $0 $1 >&2; exit 1", "a:${AUTH}", "${KEY}"],
        "env": {"AUTH": "Bearer k", "KEY": "not-${KEY}"}"#;
    let folder = tempdir().unwrap();
    let config = read_in(folder.path(), one(entry)).unwrap();
    let (builder, command) = config.servers()[0].prepare(builder().capture_stderr()).unwrap();
    let error = builder.connect(command).await.unwrap_err().to_string();
    assert!(error.ends_with("a:Bearer k not-s3cret"), "{error}");
}

#[tokio::test]
async fn an_entry_names_its_newest_revision_and_its_timeout() {
    let server = Server::start().await;
    let entry =
        format!(r#""url": "{}", "newestRevision": "2025-06-18", "timeout": 90000"#, server.url);
    let config = read(one(&entry)).unwrap();
    let client = tokio::spawn(config.servers()[0].connect(builder()));
    let hello = server.post("initialize").await;
    assert_eq!(hello.body["params"]["protocolVersion"], "2025-06-18");
    hello.answer(initialized("2025-06-18")).await;
    server.post("notifications/initialized").await.reply(202, &[], "").await;
    assert_eq!(client.await.unwrap().unwrap().limits().timeout.as_secs(), 90);
}

#[test]
fn entries_are_equal_if_they_would_start_the_same_server() {
    let entry = |text: &str| Config::parse(&one(text)).unwrap().servers()[0].clone();
    let first = entry(r#""command": "x a", "env": {"A": "1", "B": "2"}"#);
    assert_eq!(
        first,
        entry(r#""env": {"B": 2, "A": 1}, "command": "x", "args": ["a"], "note": 1"#)
    );
    for other in [
        r#""command": "x b", "env": {"A": "1", "B": "2"}"#,
        r#""command": "x a", "env": {"A": "1", "B": "3"}"#,
        r#""command": "x a", "env": {"A": "1", "B": "2"}, "excludeTools": ["t"]"#,
        r#""command": "x a", "env": {"A": "1", "B": "2"}, "timeout": 5000"#,
    ] {
        assert_ne!(first, entry(other), "{other}");
    }
}
