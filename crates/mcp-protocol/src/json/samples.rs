//! Random JSON texts, for tests.

use proptest::prelude::*;

const STRING: &str =
    r#""([a-zé日🦀 ]{0,12}|[a-z]{60,150}|\\["\\/bfnrt]|\\u00[0-9a-fA-F]{2}|\\ud83d\\uDE00){0,6}""#;
const NUMBER: &str = r"-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,3})?([eE][-+]?[0-9]{1,3})?";

pub(super) fn json() -> impl Strategy<Value = String> {
    prop_oneof![STRING, NUMBER, "null|true|false"].prop_recursive(3, 12, 4, |inner| {
        let member = (STRING, "[ \t\r\n]?", inner.clone());
        let member = member.prop_map(|(key, gap, value)| format!("{key}{gap}:{gap}{value}"));
        let several = |items| prop::collection::vec(items, 0..4).prop_map(|it| it.join(","));
        prop_oneof![
            several(inner).prop_map(|items: String| format!("[{items} ]")),
            several(member.boxed()).prop_map(|items: String| format!("{{{items}}}")),
        ]
    })
}
