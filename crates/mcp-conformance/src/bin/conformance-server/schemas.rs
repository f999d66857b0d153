//! Tools whose input schemas are what is tested.

use mcp_server::ServerBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool;

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    let contact = tool("json_schema_2020_12_tool", "Echo a contact.").input_schema(contact());
    server
        .tool(contact, async |contact: Value| contact.to_string())
        .tool("test_header_parameter", async |args: Routed| format!("Ran in {}.", args.region))
}

/// Run in a region, which proxies can read from a header.
#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

/// Uses keywords of JSON Schema 2020-12 that a server could lose on the way.
fn contact() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": {
                "$anchor": "addressDef",
                "type": "object",
                "properties": {"street": text, "city": text},
            },
        },
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    })
}
