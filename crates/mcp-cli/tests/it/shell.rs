//! `mcp shell`, with its commands on a pipe.

use tokio::io::AsyncWriteExt;

use crate::run::{MCP, Process, remote, start, start_local};

async fn enter(shell: &mut Process, line: &str) {
    shell.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
}

#[tokio::test]
async fn a_script_runs_on_one_connection() {
    let script = "\u{feff}# Sums.\r\ncall add a=1 b=2\r\n\r\n  call say 'text=a #b'  # Text.\r\n\
                  raw tools/call {\"name\": \"add\", \"arguments\": {\"a\": 7}}\r\nexit\r\ncall fail";
    let ended = start_local(&["shell", "--trace"]).feed(script).await;
    assert!(ended.ok().starts_with("3\na #b\n{\n") && ended.ok().contains(r#""text": "7""#));
    assert_eq!(ended.stderr.matches("server/discover").count(), 1, "{}", ended.stderr);
}

#[tokio::test]
async fn each_verb_prints_what_the_command_prints() {
    let (_server, url) = remote("all").await;
    let lines = [
        "info",
        "tools add",
        "call add a=1 --json",
        "resources",
        "read note://today",
        "prompts",
        "prompt greet text=Ann",
        "skills tea",
        "lint",
        "snapshot",
    ];
    let mut expected = String::new();
    for line in lines {
        let words = Vec::from_iter(line.split(' ').chain(["--url", &url]));
        expected += &start(MCP, &words).end().await.stdout;
    }
    assert_eq!(start(MCP, &["shell", "--url", &url]).feed(lines.join("\n")).await.ok(), expected);
}

#[tokio::test]
async fn a_script_goes_on_after_a_failure_and_exits_with_its_code() {
    let script = "call fail\ncal add\ncall add a=1\n";
    let ended = start_local(&["shell"]).feed(script).await;
    assert_eq!((ended.code, &*ended.stdout), (Some(1), "1\n"));
    assert!(ended.stderr.contains("the kettle is empty") && ended.stderr.contains("'call'"));
    start_local(&["shell", "--stop-on-error"]).feed(script).await.fails(1, "the kettle is empty");
}

#[tokio::test]
async fn a_line_that_cannot_work_in_the_shell_says_why() {
    for (line, why) in [
        ("tools --url http://127.0.0.1:1/mcp", "give it to `mcp shell` itself"),
        ("tools -- another-server", "give it to `mcp shell` itself"),
        ("call say text@-", "the shell reads its commands there"),
        ("call say 'text=a", "a quote that is not closed"),
        ("raw tools/list {", "JSON object"),
        ("# Sums.\rcall add a=1", "CR alone"),
        ("bridge", "unrecognized subcommand"),
    ] {
        start_local(&["shell"]).feed(line).await.fails(2, why);
    }
}

#[tokio::test]
async fn the_answers_to_a_question_are_the_next_lines() {
    let script = "call ask text=Sure?\ny\ncall ask text=Really?\nn\n";
    assert_eq!(start_local(&["shell", "--ask", "always"]).feed(script).await.ok(), "true\nfalse\n");
}

#[tokio::test]
async fn a_line_that_answers_no_question_is_the_next_command() {
    let script = "call ask text=Sure?\ncall add a=1\nexit 9\ncall add a=2\n";
    let ended = start_local(&["shell", "--ask", "always"]).feed(script).await;
    assert_eq!((ended.code, &*ended.stdout), (Some(9), "1\n"), "{}", ended.stderr);
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_has_ended_is_not_replaced_in_silence() {
    let script = r#"echo $$ >"$1"; exec "$0""#;
    let file = tempfile::NamedTempFile::new().unwrap();
    let (server, path) = (crate::run::playground(), file.path().to_str().unwrap());
    let mut shell = start(MCP, &["shell", "--", "sh", "-c", script, &server, path]);
    enter(&mut shell, "call count").await;
    shell.says("[info] counting").await;
    let pid = std::fs::read_to_string(&file).unwrap().trim().parse().unwrap();
    let pid = rustix::process::Pid::from_raw(pid).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    shell.says("the connection was lost").await;
    enter(&mut shell, "call add a=7").await;
    assert!(shell.end().await.stdout.ends_with("7\n"));
}

#[tokio::test]
async fn notifications_are_shown_as_they_come_and_after_a_restart() {
    for revision in ["2026-07-28", "2025-11-25"] {
        let mut shell = start_local(&["shell", "--revision", revision]);
        enter(&mut shell, "call count\ncall touch").await;
        shell.says("[info] counting").await;
        shell.says("[notification] tools changed").await;
        for line in ["listen note://today", "restart"] {
            enter(&mut shell, &format!("{line}\ncall touch")).await;
            shell.says("[notification] updated note://today").await;
        }
        let ended = shell.end().await;
        ended.ok();
        let times = ["counting", "note://today\""].map(|text| ended.stderr.matches(text).count());
        assert_eq!(times, [1, 0], "a notification was shown twice:\n{}", ended.stderr);
    }
}

#[tokio::test]
async fn trace_shows_the_messages_only_while_it_is_on() {
    let script = "call add a=11\ntrace\ncall add a=22\ntrace off\ncall add a=33\n";
    let ended = start_local(&["shell"]).feed(script).await;
    let traced = ["11", "22", "33"].map(|a| ended.stderr.contains(&format!(r#""a":{a}"#)));
    assert_eq!(traced, [false, true, false], "{}", ended.stderr);
}

#[cfg(unix)]
#[tokio::test]
async fn restart_starts_the_server_anew_and_one_that_fails_leaves_the_shell_running() {
    let folder = tempfile::tempdir().unwrap();
    let broken = folder.path().join("broken");
    let script = r#"echo started >&2; test ! -e "$0" && exec "$1""#;
    let server = ["sh", "-c", script, broken.to_str().unwrap(), &crate::run::playground()];
    let mut shell = start(MCP, &[&["shell", "--"], &server[..]].concat());
    enter(&mut shell, "restart").await;
    for text in ["started", "started", "Connected to playground"] {
        shell.says(text).await;
    }
    std::fs::write(&broken, "").unwrap();
    enter(&mut shell, "restart").await;
    shell.says("error: ").await;
    std::fs::remove_file(&broken).unwrap();
    let ended = shell.feed("call add a=5\n").await;
    assert_eq!((ended.code, &*ended.stdout), (Some(3), "5\n"));
}
