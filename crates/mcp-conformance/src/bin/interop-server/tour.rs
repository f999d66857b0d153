//! Entries that make the server send every kind of message, content and field that it can.
//!
//! The values are written as JSON, with the newest revision's fields, since the check is on what is
//! left of them for an older client.

use mcp_server::types::{self, method::Elicit, *};
use mcp_server::{Completing, Context, Error, Json, Limits, Result, ServerBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Order {
    /// Who it is for.
    #[schemars(length(min = 1))]
    name: String,
    #[schemars(range(min = 1, max = 9))]
    count: Option<u8>,
    weight: Option<f64>,
    gift: Option<bool>,
    size: Option<Size>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Size {
    Small,
    Large,
}

pub(crate) fn add_to(builder: ServerBuilder) -> anyhow::Result<ServerBuilder> {
    let tool: types::Tool = from_value(described(json!({
        "name": "content",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true, "destructiveHint": false},
    })))?;
    let resource: types::Resource = from_value(described(
        json!({"uri": "file:///logo", "name": "logo", "size": 3, "annotations": annotations()}),
    ))?;
    let prompt: types::Prompt = from_value(described(json!({"name": "content"})))?;
    let messages = async || {
        Result::<Vec<_>>::Ok(
            content()?.into_iter().map(PromptMessage::user).collect::<Vec<PromptMessage>>(),
        )
    };
    Ok(builder
        .info(from_value(described(json!({"name": "tour", "version": "1.0.0"})))?)
        .instructions("Call everything.")
        .limits(Limits::default().with_page_size(4))
        .tool(tool, async || content())
        .tool("object", async |order: Order| Json(order))
        .tool("array", async || Json(vec![1, 2]))
        .tool("nothing", async || ())
        .tool("refuse", async || Err::<(), _>(Error::tool("no")))
        .tool("notify", notify)
        .tool("wait", wait)
        .tool("ask_form", async |cx: Context| cx.elicit::<Order>("order", "What?").await.map(drop))
        .tool("ask_choices", ask_choices)
        .tool("ask_url", ask_url)
        .tool("ask_model", ask_model)
        .tool("ask_model_with_tools", ask_model_with_tools)
        .resource(resource, async || vec![1_u8, 2, 3])
        .resource("file:///broken", async || Err::<String, Error>("the disk is gone".into()))
        .resource("file:///roots", async |cx: Context| cx.roots("roots").await.map(Json))
        .prompt(prompt, messages)
        .prompt("confirm", async |cx: Context| cx.confirm("sure", "Sure?").await.map(|_| "Go on"))
        .complete("greet", "name", async |typed: Completing| Ok(vec![typed.value + "da"])))
}

fn described(mut entry: Value) -> Value {
    entry["title"] = json!("A title");
    entry["description"] = json!("A description");
    entry["icons"] = json!([{"src": "https://example.com/icon.png", "sizes": ["48x48"]}]);
    entry
}

fn annotations() -> Value {
    json!({"audience": ["user"], "priority": 0.5, "lastModified": "2026-01-02T03:04:05Z"})
}

fn content() -> Result<Vec<ContentBlock>> {
    Ok(from_value(json!([
        {"type": "text", "text": "words", "annotations": annotations(), "_meta": {"a": 1}},
        {"type": "image", "data": "AQID", "mimeType": "image/png"},
        {"type": "audio", "data": "AQID", "mimeType": "audio/wav"},
        described(json!({"type": "resource_link", "uri": "file:///logo", "name": "logo"})),
        {"type": "resource", "resource": {"uri": "note://notes/1", "text": "Note 1"}},
        {"type": "resource", "resource": {"uri": "file:///logo", "blob": "AQID"}},
    ]))?)
}

async fn notify(cx: Context) {
    cx.progress(0.5, Some(1.0), Some("half"));
    cx.log(LoggingLevel::Warning, json!({"any": ["value", null, 0.5]}));
    cx.notify().tools_changed();
    cx.notify().prompts_changed();
    cx.notify().resources_changed();
    cx.notify().resource_updated("file:///logo");
}

async fn wait(cx: Context) {
    cx.progress(0.0, None, None);
    cx.cancelled().await;
}

async fn ask_choices(cx: Context) -> Result<()> {
    let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
    let form: ElicitRequestFormParams = from_value(json!({
        "message": "Which?",
        "requestedSchema": {"type": "object", "properties": {
            "titled": {"type": "string", "oneOf": titled, "default": "r"},
            "several": {"type": "array", "items": {"type": "string", "enum": ["r", "g"]}},
            "severalTitled": {"type": "array", "items": {"anyOf": titled}, "maxItems": 2},
            "email": {"type": "string", "format": "email"},
        }},
    }))?;
    cx.ask::<Elicit>("which", form).await.map(drop)
}

async fn ask_url(cx: Context) -> Result<()> {
    cx.elicit_url("pay", "Pay here", "https://example.com/pay").await.map(drop)
}

async fn ask_model(cx: Context) -> Result<()> {
    let params = from_value(json!({
        "messages": [
            {"role": "user", "content": {"type": "audio", "data": "AQID", "mimeType": "audio/wav"}},
            {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
        ],
        "maxTokens": 10,
        "temperature": 0.5,
        "modelPreferences": {"hints": [{"name": "small"}], "costPriority": 0.5},
    }))?;
    cx.sample("model", params).await.map(drop)
}

async fn ask_model_with_tools(cx: Context) -> Result<()> {
    let params = from_value(json!({
        "messages": [
            {"role": "assistant", "content": {"type": "tool_use", "id": "1", "name": "t", "input": {}}},
            {"role": "user", "content": {"type": "tool_result", "toolUseId": "1", "content": content()?}},
        ],
        "maxTokens": 10,
        "tools": [{"name": "t", "inputSchema": {"type": "object"}}],
        "toolChoice": {"mode": "auto"},
    }))?;
    cx.sample("model", params).await.map(drop)
}
