//! A server's questions.

use serde_json::json;

use crate::run::{Ended, local, start_local};

async fn order(revision: &str, answers: &str) -> Ended {
    start_local(&["call", "order", "--ask", "always", "--revision", revision]).feed(answers).await
}

#[tokio::test]
async fn a_form_is_filled_from_lines_of_input() {
    for revision in ["2026-07-28", "2025-11-25", "2025-06-18"] {
        let ended = order(revision, "\u{feff}Ada\r\n 2 \r\ntea\r\nYes\r\n\r\ny").await;
        assert_eq!(ended.json(), json!({"name": "Ada", "cups": 2, "drink": "Tea", "milk": true}));
        assert!(ended.stderr.contains("Charge Ada?"), "{}", ended.stderr);
    }
}

#[tokio::test]
async fn a_form_can_be_declined_or_left() {
    order("2026-07-28", "Ada\n2\n1\n\nn\n").await.fails(1, "nothing was ordered");
    order("2026-07-28", "Ada\n").await.fails(1, "nothing was ordered");
    order("2026-07-28", "Ada\n2\n1\n\ny\n\n").await.fails(1, "not paid");
}

#[tokio::test]
async fn a_scripts_bad_answer_does_not_shift_the_others() {
    order("2026-07-28", "Ada\n20\n1\n1\n\ny\ny\n").await.fails(7, "at most 9");
}

#[tokio::test]
async fn with_no_terminal_nothing_waits_for_an_answer() {
    local(&["call", "order"]).await.fails(4, "--ask always");
}

#[tokio::test]
async fn roots_are_offered_as_file_urls() {
    let folder = tempfile::Builder::new().prefix("my work").tempdir().unwrap();
    let ended = local(&["call", "roots", "--root", folder.path().to_str().unwrap()]).await;
    let uri = ended.json()[0]["uri"].as_str().unwrap().to_owned();
    assert!(uri.starts_with("file:///") && uri.contains("my%20work"), "{uri}");
}
