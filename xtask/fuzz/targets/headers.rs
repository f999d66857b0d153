//! Any text survives a header, and a server accepts what a client derives from any schema.
#![no_main]

use std::collections::BTreeMap;

use mcp_protocol::headers::{ParamHeaders, decode, encode};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = decode(data);
    let Ok(text) = str::from_utf8(data) else { return };
    assert_eq!(decode(encode(text).as_bytes()).unwrap(), text);

    let (schema, arguments) = text.split_once('\n').unwrap_or((text, "{}"));
    let Ok(schema) = serde_json::from_str(schema) else { return };
    let Ok(headers) = ParamHeaders::from_schema(&schema) else { return };
    let Ok(arguments) = serde_json::from_str(arguments) else { return };
    let sent: BTreeMap<_, _> = headers.values(&arguments).collect();
    assert!(sent.keys().all(|name| name.bytes().all(|byte| byte.is_ascii_graphic())));
    if let Err(mismatch) = headers.check(&arguments, |name| Some(sent.get(name)?.as_bytes())) {
        assert!(mismatch.to_string().contains("2^53"), "{mismatch}");
    }
});
