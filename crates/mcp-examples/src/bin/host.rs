//! A host that merges the tools of several servers, and follows their changes.
//!
//! Run it as `host NAME=URL NAME=PROGRAM ...`. It prints the tools whenever they change, and calls
//! one for each line of input, such as `issues.create {"title": "Slow"}`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use mcp_client::types::SubscriptionFilter;
use mcp_client::{Client, Transport};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc;

/// A server's name, and all of its tools under that name, so that two servers cannot clash.
type Listing = (String, Vec<String>);

async fn connect(target: &str) -> Result<Client> {
    let transport: Transport = match target.contains("://") {
        true => target.into(),
        false => std::process::Command::new(target).into(),
    };
    Ok(Client::builder("host", env!("CARGO_PKG_VERSION")).connect(transport).await?)
}

/// Sends a server's tools, and sends them again after each change.
async fn follow(name: &str, client: &Client, listings: &mpsc::Sender<Listing>) -> Result<()> {
    // Subscribing comes first, so that no change falls between it and the listing.
    let mut changes =
        client.subscribe(SubscriptionFilter::new().with_tools_list_changed(true)).await?;
    loop {
        let tools = client.list_tools().await?;
        let tools = tools.iter().map(|tool| format!("{name}.{}", tool.name)).collect();
        listings.send((name.to_owned(), tools)).await?;
        if changes.next().await.transpose()?.is_none() {
            return Ok(());
        }
    }
}

async fn call(clients: &BTreeMap<String, Client>, line: &str) -> Result<String> {
    let (tool, arguments) = line.split_once(' ').unwrap_or((line, "{}"));
    let (name, tool) = tool.split_once('.').context("name a tool as SERVER.TOOL")?;
    let client = clients.get(name).with_context(|| format!("there is no server {name:?}"))?;
    let result = client.call(tool, serde_json::from_str::<Value>(arguments)?).await?;
    let outcome = if result.is_error == Some(true) { "failure" } else { "result" };
    Ok(format!("{outcome}: {}", serde_json::to_string(&result.content)?))
}

#[tokio::main]
async fn main() -> Result<()> {
    let (sender, mut listings) = mpsc::channel(16);
    let mut clients = BTreeMap::new();
    for argument in std::env::args().skip(1) {
        let (name, target) = argument.split_once('=').context("usage: host NAME=TARGET ...")?;
        let client = connect(target).await.with_context(|| format!("cannot reach {name}"))?;
        clients.insert(name.to_owned(), client.clone());
        let (name, sender) = (name.to_owned(), sender.clone());
        tokio::spawn(async move {
            // A server that fails loses its tools, and the others go on.
            if let Err(error) = follow(&name, &client, &sender).await {
                eprintln!("lost {name}: {:?}", error.to_string());
                let _ = sender.send((name, Vec::new())).await;
            }
        });
    }

    let (mut tools, mut input) = (BTreeMap::new(), BufReader::new(tokio::io::stdin()).lines());
    loop {
        tokio::select! {
            Some((name, listed)) = listings.recv() => {
                tools.insert(name, listed);
                println!("tools: {:?}", Vec::from_iter(tools.values().flatten()));
            }
            line = input.next_line() => {
                let Some(line) = line? else { break };
                match call(&clients, line.trim()).await {
                    Ok(outcome) => println!("{outcome}"),
                    Err(error) => println!("error: {:?}", error.to_string()),
                }
            }
        }
    }
    for client in clients.values() {
        client.close().await;
    }
    Ok(())
}
