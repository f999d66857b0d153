//! A match names only the template's variables, and plain values put into a template match it.
#![no_main]

use mcp_protocol::uri_template::UriTemplate;

/// The URI in which every variable is `v`, as RFC 6570 expands it.
fn expand(template: &str) -> String {
    let mut pieces = template.split(['{', '}']);
    let mut uri = pieces.next().unwrap().to_owned();
    while let (Some(expression), Some(literal)) = (pieces.next(), pieces.next()) {
        let (first, separator, is_named) = match &expression[..expression.ceil_char_boundary(1)] {
            operator @ ("?" | "&") => (operator, "&", true),
            ";" => (";", ";", true),
            operator @ ("/" | ".") => (operator, operator, false),
            "#" => ("#", ",", false),
            _ => ("", ",", false),
        };
        let values = expression[first.len()..].split(',').map(|name| match is_named {
            true => format!("{}=v", name.trim().trim_end_matches('*')),
            false => "v".to_owned(),
        });
        uri.extend([first, &values.collect::<Vec<_>>().join(separator), literal]);
    }
    uri
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (text, uri) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(template) = UriTemplate::parse(text) else { return };
    for name in template.matches(uri).unwrap_or_default().keys() {
        assert!(template.variables().any(|variable| variable == name));
    }
    // A literal `%` or `=` could form an escape or a parameter with its neighbours, and nothing
    // marks where parameters end and a value with no leading character starts.
    let expressions = text.split('{').skip(1);
    let mut after_parameters = expressions.skip_while(|e| !e.starts_with(['?', '&', ';']));
    if !text.contains(['%', '='])
        && after_parameters.all(|e| e.starts_with(['?', '&', ';', '/', '#']))
    {
        assert!(template.matches(&expand(text)).is_some(), "{}", expand(text));
    }
});
