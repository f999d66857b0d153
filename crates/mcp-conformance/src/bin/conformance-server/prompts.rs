//! Prompts, and the completion of their arguments.

use mcp_server::types::PromptMessage;
use mcp_server::{Completing, Context, Prompt, Result, ServerBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::form;
use crate::{content, media};

pub(crate) fn add(server: ServerBuilder) -> ServerBuilder {
    let prompt = |name, description| Prompt::new(name).description(description);
    server
        .prompt(prompt("test_simple_prompt", "Say hello."), async || "Say hello.")
        .prompt("test_prompt_with_arguments", with_arguments)
        .complete("test_prompt_with_arguments", "arg1", complete)
        .prompt("test_prompt_with_embedded_resource", with_resource)
        .prompt(prompt("test_prompt_with_image", "Ask about an image."), with_image)
        .prompt(prompt("test_input_required_result_prompt", "Ask the user first."), with_input)
}

/// Compare two things.
#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first thing.
    arg1: String,
    /// The second thing.
    arg2: String,
}

async fn with_arguments(Pair { arg1, arg2 }: Pair) -> String {
    format!("Compare {arg1} with {arg2}.")
}

async fn complete(typed: Completing) -> Result<Vec<String>> {
    let words = ["paris", "park", "party", "testing"].into_iter();
    Ok(words.filter(|word| word.starts_with(&typed.value)).map(String::from).collect())
}

/// Ask about a resource.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embed {
    /// The resource's URI.
    resource_uri: String,
}

async fn with_resource(args: Embed) -> Vec<PromptMessage> {
    let resource = content::embedded(&args.resource_uri, "text/plain", "The resource's text.");
    vec![PromptMessage::user(resource), PromptMessage::user("Summarize this resource.")]
}

async fn with_image() -> Vec<PromptMessage> {
    vec![PromptMessage::user(media::image()), PromptMessage::user("Describe this image.")]
}

#[derive(Deserialize, JsonSchema)]
struct Background {
    context: String,
}

async fn with_input(cx: Context) -> Result<String> {
    let Background { context } = form(&cx, "user_context", "What is this about?").await?;
    Ok(format!("Help with {context}."))
}
