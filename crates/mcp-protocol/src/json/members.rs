//! Splits an object into its members. The text is known to be JSON, so none of it is checked again.

use std::borrow::Cow;

use serde::de::Error as _;

use super::strings;

/// Calls `visit` with each key of `object`, decoded, and with the text of its value.
pub(crate) fn each_member<'a>(
    object: &'a str,
    mut visit: impl FnMut(&str, &'a str) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    let no_object = || serde_json::Error::custom("expected an object");
    let mut rest = object.strip_prefix('{').ok_or_else(no_object)?.trim_ascii_start();
    while rest.starts_with('"') {
        let (key, after) = rest.split_at(strings::end(rest.as_bytes(), 1));
        let key = match key.get(1..key.len() - 1).filter(|key| !key.as_bytes().contains(&b'\\')) {
            Some(plain) => Cow::Borrowed(plain),
            None => Cow::Owned(serde_json::from_str(key)?),
        };
        let after = after.trim_ascii_start().strip_prefix(':').ok_or_else(no_object)?;
        let (value, after) = after.split_at(end_of_value(after.as_bytes()));
        visit(&key, value.trim_ascii())?;
        rest = after.strip_prefix(',').unwrap_or_default().trim_ascii_start();
    }
    Ok(())
}

/// The place of the comma or bracket that follows the first value.
fn end_of_value(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0usize);
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => at = strings::end(text, at + 1) - 1,
            b',' | b']' | b'}' if depth == 0 => break,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::value::RawValue;

    use super::*;
    use crate::json::samples;

    fn assert_agrees(text: &str) {
        let mut found = BTreeMap::new();
        let split = each_member(text, |key, value| Ok(_ = found.insert(key.to_owned(), value)));
        let expected = serde_json::from_str::<BTreeMap<String, &RawValue>>(text);
        let expected = expected.map(|all| all.into_iter().map(|(k, v)| (k, v.get())).collect());
        assert_eq!(split.ok().map(|()| found), expected.ok(), "{text}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn members_are_those_that_serde_json_finds(a in samples::json(), b in samples::json()) {
            assert_agrees(&a);
            assert_agrees(&format!("{{ \"a\"\n: {a}\r\n,\t\"b\":{b} }}"));
        }
    }

    #[test]
    fn punctuation_in_strings_and_escapes_in_keys_do_not_mislead() {
        assert_agrees(r#"{"},":"\",{[","\u0061\\":["]\\",{"":"}"}],"":""}"#);
        assert_agrees(r#"{"\ud83d":0}"#);
        assert_agrees("{ }");
    }
}
