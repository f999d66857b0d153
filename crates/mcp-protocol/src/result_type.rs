//! Reads a result's `resultType`, which says how to read the rest of it.

use std::sync::LazyLock;

use mcp_types::ResultType;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;

/// The kind of `result`, which is complete if it does not say.
///
/// # Errors
/// If it is no object, or its `resultType` is no string.
pub fn of(result: &RawValue) -> serde_json::Result<ResultType> {
    if is_plainly_complete(result.get().as_bytes()) {
        return Ok(ResultType::Complete);
    }
    Ok(stated(result)?.unwrap_or(ResultType::Complete))
}

/// The kind that `result` says it is. Every modern result says, and no legacy one does.
pub fn stated(result: &RawValue) -> serde_json::Result<Option<ResultType>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "an object")]
    struct Head {
        result_type: Option<ResultType>,
    }
    Ok(serde_json::from_str::<Head>(result.get())?.result_type)
}

/// Spares the common result a parse: if every `"resultType"` in the text, at any depth, is
/// followed by `:"complete"`, and no escape could spell the key another way, it is complete.
fn is_plainly_complete(json: &[u8]) -> bool {
    const KEY: &str = "\"resultType\"";
    static KEYS: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY));
    static ESCAPES: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\u00"));

    json.starts_with(b"{")
        && KEYS.find_iter(json).all(|at| json[at + KEY.len()..].starts_with(b":\"complete\""))
        && ESCAPES.find(json).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(json: &str) -> Option<ResultType> {
        super::of(serde_json::from_str(json).unwrap()).ok()
    }

    #[test]
    fn only_the_top_level_key_counts() {
        assert_eq!(of(r#"{}"#), Some(ResultType::Complete));
        assert_eq!(of(r#"{"resultType" : "complete"}"#), Some(ResultType::Complete));
        assert_eq!(of(r#"{"a":{"resultType":"task"}}"#), Some(ResultType::Complete));
        assert_eq!(
            of(r#"{"a":{"resultType":"complete"},"resultType":"input_required"}"#),
            Some(ResultType::InputRequired)
        );
        assert_eq!(of(r#"{"result\u0054ype":"task"}"#), Some(ResultType::Other("task".into())));
        assert_eq!(of(r#"{"resultType":7}"#), None);
    }
}
