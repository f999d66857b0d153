//! Makes a peer's text fit for an error or a log.

use std::fmt::Display;

/// The bytes kept at each end. A decoder's error says what it expected last.
const END: usize = 300;

/// `text` on one line, with control characters escaped, and without its middle if it is long.
///
/// ```
/// assert_eq!(mcp_protocol::excerpt("two\nlines"), r"two\nlines");
/// ```
pub fn excerpt(text: impl Display) -> String {
    let mut text = text.to_string();
    if text.len() > 2 * END {
        let middle = text.floor_char_boundary(END)..text.floor_char_boundary(text.len() - END);
        text.replace_range(middle, "…");
    }
    let mut shown = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => shown.extend(character.escape_debug()),
            false => shown.push(character),
        }
    }
    shown
}
