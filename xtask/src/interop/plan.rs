//! What a client is told to do with each server, and what it must see.
//!
//! Clients only report: each prints one JSON object, with a text for each step. They are judged here.

use serde_json::{Value, json};

use super::programs::{self, Peer};

pub(super) const STEPS: [&str; 6] = ["list", "call", "read", "prompt", "progress", "elicit"];

/// Text that shows a fault in escaping, encoding or framing.
pub(super) const TEXT: &str = "\"Grüße\"\n\\ 日本語 🦀";

pub(super) struct Plan {
    /// The client's first argument.
    pub(super) steps: Value,
    pub(super) expected: [Expected; 6],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Expected {
    Exactly(&'static str),
    Containing(&'static str),
    /// An error which says that the client cannot be asked.
    Refusal,
    /// The server has no such feature.
    Nothing,
}

impl Expected {
    /// The matrix's cell, if what the client saw is right.
    pub(super) fn judge(self, seen: Option<&str>) -> Option<&'static str> {
        let error = seen.and_then(|seen| seen.strip_prefix("error: "));
        match (self, seen, error) {
            (Self::Exactly(text), Some(seen), None) if seen == text => Some("ok"),
            (Self::Containing(text), Some(seen), None) if seen.contains(text) => Some("ok"),
            (Self::Refusal, _, Some(error)) if names_input(error) => Some("refused"),
            (Self::Nothing, None, _) => Some("-"),
            _ => None,
        }
    }
}

fn names_input(error: &str) -> bool {
    error.contains("elicitation") || error.contains("input from the client")
}

pub(super) fn for_server(server: Peer) -> Plan {
    use Expected::{Containing, Exactly, Nothing};
    let named = |name: &str, arguments: Value| json!({"name": name, "arguments": arguments});
    let progress = Exactly("1/3 2/3 3/3");
    match server {
        Peer::Everything => Plan {
            steps: json!({
                "call": named("echo", json!({"message": TEXT})),
                "read": "demo://resource/dynamic/text/7",
                "prompt": named("args-prompt", json!({"city": "Oslo"})),
                "progress":
                    named("trigger-long-running-operation", json!({"duration": 0.1, "steps": 3})),
                "elicit": named("trigger-elicitation-request", json!({})),
                "answer": {"name": "Ada"},
            }),
            expected: [
                Containing("get-sum get-tiny-image"),
                Containing(TEXT),
                Containing("Resource 7"),
                Containing("Oslo"),
                progress,
                Containing("Name: Ada"),
            ],
        },
        Peer::Filesystem => Plan {
            steps: json!({"call": named("read_text_file", json!({"path": programs::sample_file()}))}),
            expected: [
                Containing("read_text_file"),
                Exactly(TEXT),
                Nothing,
                Nothing,
                Nothing,
                Nothing,
            ],
        },
        _ => Plan {
            steps: json!({
                "call": named("echo", json!({"text": TEXT})),
                "read": "note://notes/7",
                "prompt": named("greet", json!({"name": "Ada"})),
                "progress": named("count", json!({})),
                "elicit": named("welcome", json!({})),
                "answer": {"name": "Ada"},
            }),
            expected: [
                Exactly("count echo welcome"),
                Exactly(TEXT),
                Exactly("Note 7"),
                Exactly("Greet Ada"),
                progress,
                Exactly("Welcome, Ada"),
            ],
        },
    }
}

#[cfg(test)]
mod tests {
    use super::Expected::{Containing, Exactly, Refusal};

    #[test]
    fn a_wrong_missing_or_failed_step_does_not_pass() {
        assert_eq!(Exactly("Ada").judge(Some("Ada")), Some("ok"));
        assert_eq!(Exactly("Ada").judge(Some("Adam")), None);
        assert_eq!(Exactly("Ada").judge(None), None);
        assert_eq!(Containing("Ada").judge(Some("error: who is Ada?")), None);
    }

    #[test]
    fn a_refusal_must_be_an_error_that_names_its_cause() {
        assert_eq!(Refusal.judge(Some("error: no elicitation here")), Some("refused"));
        assert_eq!(Refusal.judge(Some("error: timed out")), None);
        assert_eq!(Refusal.judge(Some("elicitation done")), None);
    }
}
