//! Tools whose elicitation forms are what is tested: defaults, and each kind of choice.

use mcp_server::types::method::Elicit;
use mcp_server::types::{ElicitRequestFormParams, RequestedSchema};
use mcp_server::{Context, Json, Result, ServerBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::input::form;
use crate::tool;

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    server
        .tool(tool("test_elicitation_sep1034_defaults", "Show a form with defaults."), defaults)
        .tool(tool("test_elicitation_sep1330_enums", "Show a form with choices."), choices)
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u32,
    score: f64,
    status: Status,
    verified: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

async fn defaults(cx: Context) -> Result<Json<Profile>> {
    Ok(Json(form(&cx, "profile", "Check your profile.").await?))
}

/// The form is written by hand, since no derived one has the deprecated `enumNames`.
async fn choices(cx: Context) -> Result<String> {
    let plain = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled = json!([{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]);
    let schema: RequestedSchema = serde_json::from_value(json!({
        "type": "object",
        "properties": {
            "untitledSingle": plain,
            "titledSingle": {"type": "string", "oneOf": titled},
            "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
            "untitledMulti": {"type": "array", "items": plain},
            "titledMulti": {"type": "array", "items": {"anyOf": titled}},
        },
    }))?;
    let answer =
        cx.ask::<Elicit>("choices", ElicitRequestFormParams::new("Choose.", schema)).await?;
    Ok(serde_json::to_string(&answer)?)
}
