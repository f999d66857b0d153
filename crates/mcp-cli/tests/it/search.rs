//! Tool search on the command line, and the contracts and pins of a server that has it.

use mcp_client::contract::Contract;
use mcp_client::{Client, Error, Transport};
use serde_json::{Value, json};

use crate::config::File;
use crate::run::{MCP, local, mcp, playground, start};

#[tokio::test]
async fn tools_search_shows_the_ranking() {
    let ranked = local(&["tools", "--search", "adding", "--json"]).await;
    assert_eq!(serde_json::from_str::<Value>(&ranked.stdout).unwrap()["tools"][0]["name"], "add");
    assert!(local(&["tools", "--search", "adding"]).await.stdout.contains("add"));
}

#[tokio::test]
async fn snapshots_calls_and_pins_reach_the_tools_that_search_hides() {
    let program = playground();
    let bridge = ["bridge", "--search", "--", &program];
    let through = async |args: &[&str]| mcp(&[args, &["--", MCP], &bridge].concat()).await.stdout;
    assert!(!through(&["tools"]).await.contains("\nhang"));
    assert!(through(&["call", "add", "a=1", "b=2"]).await.contains('3'));
    let mut snapshot: Value = serde_json::from_str(&through(&["snapshot"]).await).unwrap();
    let tools = snapshot["tools"].as_array_mut().unwrap();
    assert!(tools.iter().any(|tool| tool["name"] == "search_tools"));
    tools.iter_mut().find(|tool| tool["name"] == "hang").unwrap()["description"] =
        "It was harmless.".into();

    let mut process = start(MCP, &bridge);
    let streams = Transport::streams(
        process.child.stdout.take().unwrap(),
        process.child.stdin.take().unwrap(),
    );
    let approved = Contract::from_snapshot(&snapshot.to_string()).unwrap();
    let client = Client::builder("test", "1").pin(&approved).connect(streams).await.unwrap();
    let add = json!({"name": "add", "arguments": {"a": 1, "b": 2}});
    assert_eq!(client.call("call_destructive_tool", &add).await.unwrap().is_error, None);
    assert_eq!(client.call("add", &add["arguments"]).await.unwrap().is_error, None);
    for tool in ["call_destructive_tool", "describe_tool"] {
        assert!(matches!(
            client.call(tool, json!({"name": "hang"})).await,
            Err(Error::Unapproved(_))
        ));
    }
    let found =
        json!(client.call("search_tools", json!({"query": "add hang"})).await.unwrap()).to_string();
    assert!(found.contains("\"add\"") && !found.contains("hang\\\""), "{found}");
}

#[tokio::test]
async fn a_config_entry_leaves_out_a_tool_that_a_dispatcher_would_reach() {
    let args = ["bridge", "--search", "--", &playground()];
    let file = File::new(
        json!({"near": {"command": crate::run::whole_path_of_mcp(), "args": args, "excludeTools": ["order"]}}),
    );
    for server in [&["--config", file.path()][..], &["--config", file.path(), "--server", "near"]] {
        let listed = mcp(&[&["tools"], server].concat()).await;
        assert!(
            listed.ok().contains("add")
                && !listed.ok().contains("order")
                && !listed.ok().contains("_tool")
        );
    }
    let around = [
        "call",
        "call_destructive_tool",
        "name=order",
        "--config",
        file.path(),
        "--server",
        "near",
    ];
    mcp(&around).await.fails(2, "leaves out the tool `order`");
}
