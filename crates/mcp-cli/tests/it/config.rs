//! `--config`: one server of a file, and all of them.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::run::*;

pub(crate) struct File(NamedTempFile);

impl File {
    pub(crate) fn new(servers: Value) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{:#}", json!({"mcpServers": servers}))).unwrap();
        Self(file)
    }

    /// Two servers that work, two that do not, and one that is turned off.
    pub(crate) fn mixed(url: &str) -> Self {
        Self::new(json!({
            "far": {"type": "http", "url": url},
            "gone": {"command": "no-such-program"},
            "near": {"command": playground(), "excludeTools": ["order"]},
            "off": {"command": playground(), "disabled": true},
            "unset": {"url": url, "headers": {"Key": "${TEST_SECRET}${NO_SUCH_VARIABLE}"}},
        }))
    }

    pub(crate) fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    async fn run(&self, args: &[&str]) -> Ended {
        mcp(&[args, &["--config", self.path()]].concat()).await
    }
}

#[tokio::test]
async fn servers_shows_each_state_with_its_cause() {
    let (_server, url) = remote("legacy").await;
    let file = File::mixed(&url);
    let report = file.run(&["servers", "--json"]).await.json();
    let servers = report["servers"].as_array().unwrap();
    let states = Vec::from_iter(servers.iter().map(|it| &it["state"]));
    assert_eq!(states, ["ready", "failed", "ready", "disabled", "failed"]);
    assert_eq!(servers[0]["protocolVersion"], "2025-11-25");
    let table = file.run(&["servers"]).await;
    assert!(table.ok().contains("could not start `no-such-program`"), "{}", table.stdout);
    assert!(table.ok().contains("NO_SUCH_VARIABLE") && !table.ok().contains("hunter2"));
    assert_eq!(file.run(&["servers", "--server", "near"]).await.ok().lines().count(), 2);
}

#[tokio::test]
async fn tools_and_call_act_on_all_servers() {
    let (_server, url) = remote("all").await;
    let file = File::mixed(&url);
    let listed = file.run(&["tools"]).await;
    assert!(listed.ok().contains("far__order") && listed.ok().contains("near__add"));
    assert!(!listed.ok().contains("near__order") && !listed.ok().contains("off__"));
    assert!(listed.stderr.contains("left out the server `gone`"), "{}", listed.stderr);
    assert_eq!(file.run(&["tools", "far__add", "--json"]).await.json()["name"], "far__add");

    let expected = local(&["call", "add", "a=1", "b=2"]).await;
    for name in ["far__add", "near__add"] {
        let called = file.run(&["call", name, "a=1", "b=2"]).await;
        assert_eq!((called.ok(), &*called.stderr), (expected.ok(), ""));
    }
    file.run(&["call", "add"]).await.fails(2, "did you mean `far__add`?");
    file.run(&["call", "near__order"]).await.fails(2, "no server lists");
    file.run(&["call", "gone__add"]).await.fails(3, "cannot use the server `gone`");
    file.run(&["call", "off__add"]).await.fails(2, "disabled");
    file.run(&["tools", "--token-env", "TEST_SECRET"]).await.fails(2, "for one server");
    File::new(json!({"gone": {}})).run(&["tools"]).await.fails(3, "no server of the config");
}

#[tokio::test]
async fn one_server_of_a_file_works_wherever_a_url_does() {
    let (_server, url) = remote("all").await;
    let file = File::mixed(&url);
    for command in ["info", "tools", "resources", "prompts"] {
        let expected = mcp(&[command, "--url", &url]).await;
        assert_eq!(file.run(&[command, "--server", "far"]).await.ok(), expected.ok());
    }
    file.run(&["call", "add", "a=1", "b=2", "--server", "near"]).await.ok();
    file.run(&["logout", "--server", "far"]).await.ok();
    file.run(&["login", "--server", "near"]).await.fails(2, "is a program");
    file.run(&["info"]).await.fails(2, "`--server`; it has far, gone, near, unset");
    file.run(&["info", "--server", "naer"]).await.fails(2, "did you mean `near`?");
    file.run(&["info", "--server", "unset"]).await.fails(2, "server \"unset\": `Key` needs");
    mcp(&["tools", "--config", "none.json"]).await.fails(2, "none.json: cannot read it");
    mcp(&["servers", "--url", &url]).await.fails(2, "--config FILE");
}

#[tokio::test]
async fn the_bridge_serves_the_tools_of_all_servers() {
    let (_server, url) = remote("legacy").await;
    let file = File::mixed(&url);
    let through = async |args: &[&str]| {
        mcp(&[args, &["--", MCP, "bridge", "--config", file.path()]].concat()).await
    };
    let listed = through(&["tools", "--json"]).await;
    assert_eq!(listed.json(), file.run(&["tools", "--json"]).await.json());
    assert!(listed.stderr.contains("left out the server `gone`"), "{}", listed.stderr);
    for name in ["far__add", "near__add"] {
        assert_eq!(through(&["call", name, "a=1", "b=2"]).await.ok(), "3\n");
    }
    through(&["call", "near__order"]).await.fails(4, "there is no tool \"near__order\"");
    mcp(&["bridge", "--config", "none.json"]).await.fails(2, "none.json: cannot read it");
}

#[tokio::test]
async fn a_tool_that_the_file_leaves_out_is_not_there_with_one_server_either() {
    let file = File::new(json!({"near": {"command": playground(), "excludeTools": ["order"]}}));
    let direct = ["--config", file.path(), "--server", "near"];
    for (server, code) in
        [(direct.to_vec(), 2), ([&["--", MCP, "bridge"], &direct[..]].concat(), 4)]
    {
        let listed = mcp(&[&["tools"], &server[..]].concat()).await;
        assert!(listed.ok().contains("add") && !listed.ok().contains("order"));
        let called = mcp(&[&["call", "order"], &server[..]].concat()).await;
        called.fails(code, "leaves out the tool `order`");
    }
}

#[tokio::test]
async fn a_name_that_excludes_no_tool_is_reported() {
    let file = File::new(
        json!({"near": {"command": playground(), "excludeTools": ["near__order", "ad"]}}),
    );
    let listed = file.run(&["tools"]).await;
    assert!(listed.ok().contains("near__add") && !listed.ok().contains("near__order"));
    assert_eq!(listed.stderr.matches("has no tool").count(), 1, "{}", listed.stderr);
    assert!(listed.stderr.contains("the server `near` has no tool `ad`"), "{}", listed.stderr);
}

#[cfg(unix)]
#[tokio::test]
async fn a_typed_command_inherits_the_environment_and_an_entry_does_not() {
    let script = r#"echo "[$TEST_SECRET]" >&2"#;
    crate::run::mcp(&["info", "--", "sh", "-c", script]).await.fails(3, "[hunter2]");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mcp.json").display().to_string();
    let entry = serde_json::json!({"mcpServers": {"s": {"command": "sh", "args": ["-c", script]}}});
    std::fs::write(&file, entry.to_string()).unwrap();
    crate::run::mcp(&["info", "--config", &file]).await.fails(3, "[]");
}

#[tokio::test]
async fn an_entry_that_bridges_its_own_file_is_left_out() {
    let file = File::new(json!({}));
    let bridge = ["bridge", "--config", file.path()];
    let mut servers = json!({
        "near": {"command": playground()},
        "all": {"command": crate::run::whole_path_of_mcp(), "args": bridge},
        "one": {"command": crate::run::whole_path_of_mcp(), "args": ([&bridge[..], &["--server", "near"]].concat())},
        "own": {"command": crate::run::whole_path_of_mcp(), "args": ([&bridge[..], &["--server", "own"]].concat())},
    });
    if cfg!(unix) {
        let script = r#"exec "$0" bridge --config "$1""#;
        servers["script"] = json!({"command": "sh", "args": ["-c", script, MCP, file.path()]});
    }
    std::fs::write(file.path(), json!({"mcpServers": servers}).to_string()).unwrap();
    let listed = mcp(&[&["tools", "--json", "--", MCP], &bridge[..]].concat()).await;
    let report = listed.json();
    let names = report["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names.filter(|it| it.ends_with("_add"))), ["near__add", "one__add"]);
    assert!(listed.stderr.contains("warning: left out the server `all`"), "{}", listed.stderr);
    assert!(listed.stderr.contains("starts a bridge of that same file"), "{}", listed.stderr);
}

#[tokio::test]
async fn claude_codes_file_gives_the_servers_of_the_repository_and_says_if_it_has_none() {
    let folder = tempfile::tempdir().unwrap();
    let [project, file] = ["project", ".claude.json"].map(|it| folder.path().join(it));
    [".git", "src"].iter().for_each(|it| std::fs::create_dir_all(project.join(it)).unwrap());
    let key = if cfg!(unix) { project.canonicalize().unwrap() } else { project.clone() };
    let section = json!({"mcpServers": {"near": {"command": playground()}}});
    std::fs::write(&file, json!({"projects": {key.to_str().unwrap(): section}}).to_string())
        .unwrap();
    let args = ["tools", "--config", file.to_str().unwrap()];
    let inside = tokio::process::Command::new(MCP)
        .args(args)
        .current_dir(project.join("src"))
        .output()
        .await;
    assert!(String::from_utf8(inside.unwrap().stdout).unwrap().contains("near__add"));
    assert!(mcp(&args).await.stderr.contains("no server for the current folder"));
}

#[cfg(unix)]
#[tokio::test]
async fn an_input_is_asked_for_on_a_terminal_and_only_for_the_server_that_is_called() {
    use std::io::{Read, Write};

    use rustix::pty;
    let keyboard = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
    let name = pty::ptsname(&keyboard, Vec::new()).unwrap().into_string().unwrap();
    let terminal = std::fs::File::options().read(true).write(true).open(name).unwrap();
    let file = NamedTempFile::new().unwrap();
    let servers =
        json!({"far": {"command": "${input:other}"}, "near": {"command": "${input:program}"}});
    let inputs = json!([{"id": "program", "description": "Which program?"}, {"id": "other"}]);
    std::fs::write(&file, json!({"inputs": inputs, "servers": servers}).to_string()).unwrap();
    let args = ["call", "near__add", "a=1", "b=2", "--config", file.path().to_str().unwrap()];
    mcp(&args).await.fails(2, "MCP_INPUT_PROGRAM");

    let mut keyboard = std::fs::File::from(keyboard);
    writeln!(keyboard, "{}", playground()).unwrap();
    let mut command = tokio::process::Command::new(MCP);
    command.args(args).stdin(terminal.try_clone().unwrap()).stderr(terminal);
    let child = command.stdout(std::process::Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    assert_eq!(soon(child.wait_with_output()).await.unwrap().stdout, b"3\n");
    drop(command);
    let mut screen = Vec::new();
    while !screen.ends_with(b"[near] Which program?: ") {
        let mut byte = [0];
        keyboard.read_exact(&mut byte).unwrap();
        screen.extend(byte);
    }
}
