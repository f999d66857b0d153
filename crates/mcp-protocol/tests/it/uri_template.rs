//! Matching URIs against templates.

use mcp_protocol::uri_template::UriTemplate;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use crate::seeded;

/// The values as `name=value` words, in order of name.
fn matches(template: &str, uri: &str) -> Option<String> {
    let values = UriTemplate::parse(template).unwrap().matches(uri)?;
    Some(values.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
}

#[test]
fn each_operator_gives_its_values() {
    for (template, uri, values) in [
        ("x://a", "x://a", ""),
        ("x://{a}/data", "x://caf%C3%A9%2F1+%/data", "a=café/1+%"),
        ("x://{user-id}", "x://a@b:c", "user-id=a@b:c"),
        ("x://{a,b}", "x://1,2", "a=1 b=2"),
        ("x://{a,b}", "x://1", "a=1"),
        ("x://{+a}", "x://1/2?3#4", "a=1/2?3#4"),
        ("x://{+a}/end", "x://1/end/2/end", "a=1/end/2"),
        ("x://{+a}{?q}{#f}", "x://1/2?q=3?#4", "a=1/2 f=4 q=3?"),
        ("x://{a}.{b}", "x://1.2.3", "a=1.2 b=3"),
        ("x://{a}{.b}", "x://1.2.3", "a=1.2 b=3"),
        ("x://{a}{.b}", "x://1", "a=1"),
        ("x://h{.a*}", "x://h.tar.gz", "a=tar.gz"),
        ("x://h{/a,b}", "x://h/1", "a=1"),
        ("x://h{/a*}{/b}", "x://h/1/2/3", "a=1/2 b=3"),
        ("x://{a}{;b,c}/z", "x://1;c;b=2/z", "a=1 b=2 c="),
        ("x://h{?a,b}{&c}", "x://h?c=3&other=0&a=%26", "a=& c=3"),
        ("x://h{?a}", "x://h", ""),
        ("x://h{?a}", "x://h?", ""),
        ("x://h{?a*}", "x://h?a=1&a=2", "a=1,2"),
        ("x://h?a={a}{&b,c}", "x://h?a=1&b=2&c=3", "a=1 b=2 c=3"),
        ("x://h{?a}#top{?b}", "x://h?a=1?#top?b=2", "a=1? b=2"),
        ("x://h{;a,b}{/c}{;d}", "x://h;a=1;b=2/3;d=4", "a=1 b=2 c=3 d=4"),
        ("x://{a}{b}", "x://1é", "a=1 b=é"),
        ("x://{a}{b}", "x://1%C3%A9", "a=1 b=é"),
    ] {
        assert_eq!(matches(template, uri).as_deref(), Some(values), "{template} on {uri}");
    }
}

#[test]
fn a_uri_of_another_shape_does_not_match() {
    for (template, uri) in [
        ("x://a", "x://ab"),
        ("x://{a}", "y://1"),
        ("x://{a}", "x://"),
        ("x://{a}", "x://1/2"),
        ("x://{a}", "x://1?q"),
        ("x://{a}", "x://%FF"),
        ("x://{a}0", "x://1%20"),
        ("x://h{/a}", "x://h/1/2"),
        ("x://h{?a}", "x://h?a=1&a=2"),
    ] {
        assert_eq!(matches(template, uri), None, "{template} on {uri}");
    }
}

#[test]
fn a_template_tells_its_variables_and_its_prefix() {
    let template = UriTemplate::parse("x://h/{b}{/a*}{?c, d}").unwrap();
    assert_eq!(template.variables().collect::<Vec<_>>(), ["b", "a", "c", "d"]);
    assert_eq!(template.literal_prefix(), "x://h/");
    assert_eq!(UriTemplate::parse("x://h/").unwrap().literal_prefix(), "x://h/");
}

#[test]
fn a_bad_template_is_refused_with_the_cause() {
    for (template, cause) in [
        ("x://{a", "brace"),
        ("x://a}", "brace"),
        ("x://{}", "variable name"),
        ("x://{=a}", "variable name"),
        ("x://{a{b}", "variable name"),
        ("x://{a:2}", "prefix"),
        ("x://{a}{?a}", "twice"),
    ] {
        let error = UriTemplate::parse(template).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(template), "{error}");
    }
}

/// A matcher that backtracks would try some 10^18 splits here.
#[test]
fn an_ambiguous_template_ends_on_a_long_uri() {
    let uri = format!("x://{}", "a/".repeat(20_000));
    assert_eq!(matches("x://{+a}/{+b}/{+c}/{+d}/{+e}!", &uri), None);
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn expanded_values_come_back(values in prop::array::uniform5(".{1,9}")) {
        let [a, b, c, d, e] = values.each_ref().map(|v| utf8_percent_encode(v, NON_ALPHANUMERIC));
        let template = UriTemplate::parse("x://{a}{/b}{.c}{?d}{#e}").unwrap();
        let found = template.matches(&format!("x://{a}/{b}.{c}?d={d}#{e}")).unwrap();
        prop_assert_eq!(found.into_values().collect::<Vec<_>>(), values);
    }
}
