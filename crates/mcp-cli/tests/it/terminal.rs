//! `mcp shell` in a real terminal, which tmux provides.

use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::run::{MCP, playground, remote};

/// A tmux server of its own, with one window. The window stays when the shell has ended.
struct Terminal(TempDir);

impl Terminal {
    fn open(server: &[&str]) -> Self {
        let terminal = Self(TempDir::new().unwrap());
        // The inner `sh` notes its process id, which the command then takes over.
        let script = r#"while :; do
            sh -c 'echo $$ >pid; exec "$@"' sh "$@"; echo "ended with $?"
            stty -a | grep -o -- '.icanon'; read -r again
        done"#;
        let folder = terminal.0.path().to_str().unwrap();
        let window = ["new-session", "-d", "-x", "60", "-y", "60", "-c", folder];
        let shell = ["sh", "-c", &format!("trap : INT; {script}"), "sh", MCP, "shell"];
        terminal.tmux(&[&window[..], &shell, &["--history", "history"], server].concat());
        terminal.shows("press Tab.\nmcp>");
        terminal
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux.env("MCP_CREDENTIALS", self.0.path().join("credentials.json"));
        tmux
    }

    fn tmux(&self, words: &[&str]) -> String {
        let output = self.command().args(words).output().expect("these tests need tmux");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Types the keys, and waits until the screen ends with `end`.
    #[track_caller]
    fn keys(&self, keys: &[&str], end: &str) {
        self.tmux(&[&["send-keys"], keys].concat());
        self.shows(end);
    }

    /// Pastes several lines at once, and presses Enter.
    #[track_caller]
    fn paste(&self, text: &str, end: &str) {
        self.tmux(&["set-buffer", text, ";", "paste-buffer", "-p"]);
        self.keys(&["Enter"], end);
    }

    #[track_caller]
    fn shows(&self, end: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-J"]);
            let screen = Vec::from_iter(screen.lines().map(str::trim_end)).join("\n");
            if screen.trim_end().ends_with(end) {
                return;
            }
            assert!(Instant::now() < deadline, "the screen never ended in {end:?}:\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}

#[test]
#[ignore = "needs tmux; run with `cargo xtask ci terminal`"]
fn tab_completes_and_the_history_outlives_the_shell() {
    let terminal = Terminal::open(&["--", &playground()]);
    terminal.keys(&["ca", "Tab", "ec", "Tab", "lo", "Tab", "t", "Tab"], "mcp> call echo loud=true");
    terminal.keys(&["C-u", "read no", "Tab"], "mcp> read note://today");
    terminal.keys(
        &["C-u", "call say text@hist", "Tab", "C-u", "call ad", "Tab", "a=1 ", "Tab"],
        "mcp> call add a=1 b=",
    );
    terminal.keys(&["2", "Enter"], "b=2\n3\nmcp>");
    terminal.keys(&[" call say text=secret", "Enter"], "secret\nsecret\nmcp>");
    terminal.keys(&["C-d"], "ended with 0\n icanon");
    terminal.keys(&["Enter"], "press Tab.\nmcp>");
    terminal.keys(&["Up"], "mcp> call add a=1 b=2");
}

#[test]
#[ignore = "needs tmux; run with `cargo xtask ci terminal`"]
fn ctrl_c_cancels_a_line_a_question_or_a_call_and_not_the_shell() {
    let terminal = Terminal::open(&["--quiet", "--", &playground()]);
    terminal.keys(&["call fail", "C-c"], "mcp> call fail\nmcp>");
    terminal.keys(&["call ask text=Sure?", "Enter"], "Sure?\nAgree? [y/N]");
    terminal.keys(&["y", "Enter"], "y\ntrue\nmcp>");
    terminal.keys(&["Up", "Enter"], "Sure?\nAgree? [y/N]");
    terminal.keys(&["C-c"], "false\nmcp>");
    terminal.keys(&["call hang", "Enter"], "working");
    terminal.keys(&["C-c"], "error: interrupted\nmcp>");
    terminal.keys(
        &["call add a=4", "Enter", "call add a=5", "Enter"],
        "a=4\n4\nmcp> call add a=5\n5\nmcp>",
    );
}

#[test]
#[ignore = "needs tmux; run with `cargo xtask ci terminal`"]
fn pasted_lines_stop_at_ctrl_c_and_keep_a_secret_out_of_the_history() {
    let terminal = Terminal::open(&["--quiet", "--", &playground()]);
    terminal.paste("call hang\ncall add a=7", "working");
    terminal.keys(&["C-c"], "error: interrupted\nmcp>");
    terminal.paste("call add a=1\n call say text=secret", "secret\n1\nsecret\nmcp>");
    terminal.keys(&["C-z", "Up"], "1\nsecret\nmcp> call add a=1");
    let screen = terminal.tmux(&["capture-pane", "-p"]);
    assert!(!screen.lines().any(|line| line.trim_end() == "7"), "{screen}");
}

#[tokio::test]
#[ignore = "needs tmux; run with `cargo xtask ci terminal`"]
async fn a_notification_goes_above_the_line_that_is_being_typed() {
    let (_server, url) = remote("all").await;
    let terminal = Terminal::open(&["--url", &url]);
    let long = "x".repeat(70);
    terminal.keys(&[&format!("call say text={long}!"), "Left"], "x!");
    crate::run::mcp(&["call", "touch", "--url", &url]).await.ok();
    let above = "press Tab.\n[notification] tools changed";
    terminal.shows(&format!("{above}\nmcp> call say text={long}!"));
    terminal
        .keys(&["y", "Enter"], &format!("{above}\nmcp> call say text={long}y!\n{long}y!\nmcp>"));
}

#[test]
#[ignore = "needs tmux; run with `cargo xtask ci terminal`"]
fn sigterm_at_the_prompt_leaves_the_terminal_usable() {
    let terminal = Terminal::open(&["--", &playground()]);
    let mut kill = Command::new("sh");
    assert!(
        kill.args(["-c", "kill $(cat pid)"]).current_dir(&terminal.0).status().unwrap().success()
    );
    terminal.shows("ended with 143\n icanon");
}
