//! Logs what must not be lost in a program that has no `tracing` subscriber, or none yet.

use std::io::Write;

use tracing::subscriber::NoSubscriber;

use super::{Cause, causes};

/// Logs an error with `tracing`. In a program that has no subscriber it writes one line to stderr,
/// so that "the server's log has the cause" is always true.
///
/// ```
/// let error = std::io::Error::other("the disk is full");
/// mcp_server::extension::log_error("could not save a note", &error);
/// ```
pub fn log_error(what: &str, error: &(dyn std::error::Error + 'static)) {
    tracing::error!(error, "{what}");
    if has_no_subscriber() {
        write_line(&describe(what, error));
    }
}

/// As [`log_error`], for a warning. Use it while a server is built, which comes before
/// `Server::run` sets up the log.
///
/// ```
/// mcp_server::extension::log_warning("skipped the table `users`, which has no key");
/// ```
pub fn log_warning(text: &str) {
    tracing::warn!("{text}");
    if has_no_subscriber() {
        write_line(&format!("warning: {text}"));
    }
}

fn has_no_subscriber() -> bool {
    tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>())
}

fn describe(what: &str, error: &Cause) -> String {
    let text = causes(error).fold(what.to_owned(), |text, cause| format!("{text}: {cause}"));
    mcp_protocol::head(&text, 4096).to_owned()
}

/// Writes one line of the log to stderr.
pub(crate) fn write_line(text: &str) {
    // With stderr closed there is nowhere left to say so.
    let _ = std::io::stderr().write_all(line(text).as_bytes());
}

/// The text may quote a client, which must not drive the terminal or forge a line.
fn line(text: &str) -> String {
    let mut line = String::new();
    for letter in text.chars() {
        match letter.is_control() {
            true => line.extend(letter.escape_default()),
            false => line.push(letter),
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_has_every_cause_and_no_control_character() {
        let error = crate::replica::StoreError::new("no\n\u{1b}[2Jkey");
        let expected = "failed: the server's store failed: no\\n\\u{1b}[2Jkey\n";
        assert_eq!(super::line(&super::describe("failed", &error)), expected);
    }
}
