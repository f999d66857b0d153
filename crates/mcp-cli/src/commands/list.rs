//! `mcp tools`, `mcp resources` and `mcp prompts`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use mcp_client::types::{ErrorCode, Tool};
use mcp_client::{Call, Client};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Query, decode};
use crate::arguments::typing::Shape;
use crate::connect;
use crate::exit::usage;
use crate::show::{stdout, table};

#[derive(Args)]
pub(crate) struct Tools {
    /// A tool to describe in full.
    name: Option<String>,
    #[command(flatten)]
    query: Query,
}

impl Tools {
    pub(super) async fn run(self) -> Result<()> {
        let show = async |client: &Client| match (&self.name, self.query.json) {
            (None, true) => json([("tools", client.list_tools().raw())]).await,
            (None, false) => {
                let rows = entries(client.list_tools()).await?.into_iter().map(|tool| {
                    let parameters = parameters(&tool).into_iter();
                    let names = parameters.map(|it| marked(it.name, it.required));
                    [tool.name, joined(names), tool.description.unwrap_or_default()]
                });
                table::print("tools", ["NAME", "ARGUMENTS", "DESCRIPTION"], rows).await
            }
            (Some(name), json) => {
                let all: Vec<Box<RawValue>> = decode(&client.list_tools().raw().await?)?;
                let mut all = all.iter().filter_map(|raw| Some((raw, decode::<Tool>(raw).ok()?)));
                let unknown = || usage(format!("the server lists no tool `{name}`"));
                let (raw, tool) = all.find(|(_, tool)| tool.name == *name).ok_or_else(unknown)?;
                if json { stdout::json(raw).await } else { stdout::lines(&describe(&tool)).await }
            }
        };
        self.query.server.run(connect::client(), show).await
    }
}

struct Parameter {
    name: String,
    types: String,
    required: bool,
    description: String,
}

fn parameters(tool: &Tool) -> Vec<Parameter> {
    let schema = Value::Object(tool.input_schema.clone());
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let required: std::collections::HashSet<_> = required.collect();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut parameters: Vec<_> = properties
        .map(|(name, property)| Parameter {
            name: name.clone(),
            types: match property["enum"].as_array() {
                Some(values) => joined(values.iter().map(Value::to_string)),
                None => Vec::from_iter(Shape::new(&schema, [property]).types()).join(" or "),
            },
            required: required.contains(name.as_str()),
            description: property["description"].as_str().unwrap_or_default().to_owned(),
        })
        .collect();
    parameters.sort_by_key(|parameter| !parameter.required);
    parameters
}

fn describe(tool: &Tool) -> String {
    let mut text = format!("{}\n", tool.name);
    text.extend(tool.description.iter().map(|description| format!("\n{}\n", description.trim())));
    let rows = parameters(tool).into_iter();
    let mut rows: Vec<_> =
        rows.map(|it| [marked(it.name, it.required), it.types, it.description]).collect();
    if !rows.is_empty() {
        rows.insert(0, ["ARGUMENT", "TYPE", "DESCRIPTION"].map(String::from));
        text = text + "\n" + &table::layout(rows);
    }
    text
}

pub(super) async fn resources(query: Query) -> Result<()> {
    let show = async |client: &Client| {
        let (fixed, templates) = (client.list_resources(), client.list_resource_templates());
        if query.json {
            return json([("resources", fixed.raw()), ("resourceTemplates", templates.raw())])
                .await;
        }
        let fixed = entries(fixed).await?.into_iter();
        let templates = entries(templates).await?.into_iter();
        let rows = (fixed.map(|it| (it.uri, it.name, it.mime_type, it.description)))
            .chain(templates.map(|it| (it.uri_template, it.name, it.mime_type, it.description)))
            .map(|(uri, name, kind, about)| {
                [uri, name, kind.unwrap_or_default(), about.unwrap_or_default()]
            });
        table::print("resources", ["URI", "NAME", "TYPE", "DESCRIPTION"], rows).await
    };
    query.server.run(connect::client(), show).await
}

pub(super) async fn prompts(query: Query) -> Result<()> {
    let show = async |client: &Client| {
        if query.json {
            return json([("prompts", client.list_prompts().raw())]).await;
        }
        let rows = entries(client.list_prompts()).await?.into_iter().map(|prompt| {
            let arguments = prompt.arguments.into_iter().flatten();
            let names = arguments.map(|it| marked(it.name, it.required == Some(true)));
            [prompt.name, joined(names), prompt.description.unwrap_or_default()]
        });
        table::print("prompts", ["NAME", "ARGUMENTS", "DESCRIPTION"], rows).await
    };
    query.server.run(connect::client(), show).await
}

/// Prints every page of each listing as the one result that would have held them all.
async fn json<const N: usize>(listings: [(&str, Call<Box<RawValue>>); N]) -> Result<()> {
    let mut result = BTreeMap::new();
    for (key, listing) in listings {
        let none = RawValue::from_string("[]".into())?;
        result.insert(key, offered(listing).await?.unwrap_or(none));
    }
    stdout::json(&result).await
}

async fn entries<T>(listing: Call<Vec<T>>) -> Result<Vec<T>> {
    Ok(offered(listing).await?.unwrap_or_default())
}

/// A server that lacks a listing's method has no such entries.
async fn offered<T>(listing: Call<T>) -> mcp_client::Result<Option<T>> {
    match listing.await {
        Err(mcp_client::Error::Server(it)) if it.code == ErrorCode::METHOD_NOT_FOUND => Ok(None),
        listed => listed.map(Some),
    }
}

fn marked(name: String, required: bool) -> String {
    if required { name } else { format!("[{name}]") }
}

fn joined(words: impl Iterator<Item = String>) -> String {
    words.collect::<Vec<_>>().join(" ")
}
