//! Arguments that a schema does not name, and what hosts do to those that it does.

use std::collections::BTreeMap;

use mcp_server::{Json, Limits, Server, ServerBuilder, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::handlers::{failure, refusal, test, text};

#[derive(Deserialize, JsonSchema)]
struct Delete {
    path: String,
    #[serde(default)]
    dry_run: bool,
}

async fn delete(args: Delete) -> String {
    format!("{} {}", if args.dry_run { "would delete" } else { "deleted" }, args.path)
}

fn deleting(server: ServerBuilder) -> ServerBuilder {
    server.tool("delete", delete).tool("bare", async || "ran").prompt("plan", delete)
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Search {
    #[schemars(range(max = 100))]
    limit: u64,
    exact: bool,
    code: String,
    page: Option<u8>,
    ids: Vec<i64>,
    near: Option<Point>,
    either: Option<Either>,
    anything: Value,
    #[schemars(email)]
    mail: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Point {
    x: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either {
    Number(u8),
    Text(String),
}

fn searching(server: ServerBuilder) -> ServerBuilder {
    server.tool("search", async |args: Search| Json(args))
}

#[test]
fn an_unknown_argument_is_refused_with_the_near_name() {
    let inner = || deleting(Server::builder("in", "1")).build().unwrap();
    test(move |server| deleting(server).mount("in", inner())).run(async |session| {
        for tool in ["delete", "in__delete"] {
            let refused = session.call(tool, json!({"path": "/data", "dryRun": true})).await?;
            assert!(
                failure(refused)
                    .contains("`dryRun` is not a known field (did you mean `dry_run`?)")
            );
        }
        let refused = session.call("delete", json!({"path": "/data", "preview": null})).await?;
        assert!(failure(refused).contains("`preview`"));
        assert!(failure(session.call("bare", json!({"force": true})).await?).contains("`force`"));
        let prompt = session.get_prompt("plan", json!({"path": "/", "dryRun": "true"})).await;
        assert!(refusal(prompt, -32602).message.contains("`dry_run`"));
        Ok(())
    });
}

#[test]
fn a_unit_type_stands_for_no_arguments() {
    #[derive(Deserialize, JsonSchema)]
    struct Nothing;

    let entries = |server: ServerBuilder| {
        let server =
            server.tool("unit", async |(): ()| "ran").tool("named", async |_: Nothing| "ran");
        server.prompt("unit", async |(): ()| "ran")
    };
    test(entries).run(async |session| {
        for tool in ["unit", "named"] {
            assert_eq!(text(session.call(tool, ()).await?), "ran");
            assert!(failure(session.call(tool, json!({"force": true})).await?).contains("`force`"));
        }
        assert_eq!(session.get_prompt("unit", ()).await?.messages.len(), 1);
        Ok(())
    });
}

#[test]
fn a_type_that_is_stricter_than_its_schema_does_not_quote_the_value() {
    let loose =
        || Tool::new("move").input_schema(json!({"type": "object", "properties": {"x": {}}}));
    test(move |server| server.tool(loose(), async |_: Point| "moved")).run(async |session| {
        let why = failure(session.call("move", json!({"x": "s3cret, expected s3cret"})).await?);
        assert_eq!(why, "invalid arguments: `x` cannot be read: expected f64");
        Ok(())
    });
}

#[test]
fn a_tool_can_take_any_key() {
    #[derive(Deserialize, JsonSchema)]
    struct Open {
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    let tools = |server: ServerBuilder| {
        let server = server.tool("open", async |args: Open| json!(args.rest).to_string());
        server.tool(Tool::new("lax").allow_unknown_arguments(), delete)
    };
    test(tools).run(async |session| {
        let kept = json!({"toolCallId": "5"});
        assert_eq!(text(session.call("open", &kept).await?), kept.to_string());
        assert_eq!(text(session.call("lax", json!({"path": "a", "b": 1})).await?), "deleted a");
        Ok(())
    });
}

#[test]
fn the_keys_that_hosts_add_are_dropped_only_in_the_form_that_they_send() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Act {
        action: String,
    }
    let n8n = |mut arguments: Value| {
        let added = json!({"toolCallId": "c1", "sessionId": "s1", "action": "sendMessage", "chatInput": "hi"});
        for (key, value) in added.as_object().unwrap() {
            arguments.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        arguments
    };
    test(|server| deleting(server).tool("act", async |it: Act| it.action)).run(async |session| {
        for (tool, arguments, result) in [
            ("delete", n8n(json!({"path": "a"})), "deleted a"),
            ("delete", n8n(json!({"path": "a", "dry_run": "true"})), "would delete a"),
            ("delete", json!({"path": "a", "toolCallId": "c1"}), "deleted a"),
            ("bare", n8n(json!({})), "ran"),
            ("act", n8n(json!({"action": "stop"})), "stop"),
            ("bare", json!({"random_string": "dummy"}), "ran"),
        ] {
            assert_eq!(text(session.call(tool, arguments).await?), result);
        }
        for (arguments, key) in [
            (json!({"path": "a", "action": "preview"}), "action"),
            (n8n(json!({"path": "a", "action": "preview"})), "action"),
            (n8n(json!({"path": "a", "dryRun": true})), "dryRun"),
            (json!({"path": "a", "sessionId": "s1"}), "sessionId"),
            (json!({"path": "a", "random_string": "dummy"}), "random_string"),
        ] {
            let why = failure(session.call("delete", arguments).await?);
            assert!(
                why.starts_with(&format!("invalid arguments: `{key}`")) && !why.contains(';'),
                "{why}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_string_gets_its_type_where_the_schema_admits_no_string() {
    test(searching).run(async |session| {
        for (field, sent, read) in [
            ("limit", json!("5"), json!(5)),
            ("limit", json!(null), json!(0)),
            ("exact", json!("true"), json!(true)),
            ("exact", json!("False"), json!(false)),
            ("page", json!("2"), json!(2)),
            ("ids", json!("[1, 9007199254740993]"), json!([1, 9_007_199_254_740_993_i64])),
            ("ids", json!(["1", 2]), json!([1, 2])),
            ("ids", json!(null), json!([])),
            ("near", json!(r#"{"x": "0.5"}"#), json!({"x": 0.5})),
            ("code", json!("007"), json!("007")),
            ("code", json!("7"), json!("7")),
            ("either", json!("7"), json!("7")),
            ("anything", json!("[7]"), json!("[7]")),
        ] {
            // Another field needs converting, so that this one is looked at too.
            let other =
                if field == "exact" { json!({"limit": "1"}) } else { json!({"exact": "true"}) };
            let mut arguments = other;
            arguments[field] = sent;
            let result: Value = session.call("search", &arguments).await?.structured()?;
            assert_eq!(result[field], read, "{arguments}");
        }
        for (arguments, problem) in [
            (json!({"limit": "500"}), "`limit` must be at most 100"),
            (json!({"limit": "five"}), "`limit` must be of type integer, not string"),
            (json!({"limit": "1.5"}), "`limit` must be of type integer, not string"),
            (json!({"limit": ""}), "`limit` must be of type integer, not string"),
            (json!({"exact": "1"}), "`exact` must be of type boolean, not string"),
            (json!({"code": 7}), "`code` must be of type string, not number"),
            (json!({"near": {"x": null}}), "`near.x` must be of type number, not null"),
            (json!({"near": r#"{"x": 1, "y": 2}"#}), "`near.y` is not a known field"),
            (json!({"mail": "nobody"}), "`mail` must be a valid email"),
        ] {
            let why = failure(session.call("search", arguments).await?);
            assert!(why.contains(problem), "{why}");
        }
        Ok(())
    });
}

#[test]
fn a_string_is_no_way_round_a_limit_or_a_header() {
    let limits = Limits::default().with_message_memory(1 << 20).with_json_depth(20);
    let schema = json!({"type": "object", "properties": {
        "list": {"type": "array"},
        "to": {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    }});
    let tool = move || Tool::new("take").input_schema(schema.clone());
    test(move |server| server.limits(limits.clone()).tool(tool(), async |_: Value| "ran")).run(
        async |session| {
            for (arguments, problem) in [
                (
                    json!({"list": json!(vec![json!({"a": 1}); 5_000]).to_string()}),
                    "`message_memory`",
                ),
                (json!({"list": "[".repeat(20) + &"]".repeat(20)}), "`list` must be of type array"),
                (json!({"to": r#"{"region": "eu"}"#}), "`to` must be of type object"),
            ] {
                let why = failure(session.call("take", arguments).await?);
                assert!(why.contains(problem), "{why}");
            }
            Ok(())
        },
    );
}

#[test]
fn a_value_that_only_its_type_refuses_is_named() {
    #[derive(Deserialize, JsonSchema)]
    struct Booking {
        seats: u8,
        #[schemars(with = "Vec<String>")]
        hosts: Vec<std::net::SocketAddr>,
        #[schemars(extend("format" = "date"))]
        day: Option<String>,
    }
    let book = async |it: Booking| format!("{} {:?} {:?}", it.seats, it.hosts, it.day);
    test(move |server| server.tool("book", book).prompt("book", book)).run(async |session| {
        let why =
            failure(session.call("book", json!({"seats": "1", "hosts": ["[::1]:1", "x"]})).await?);
        assert!(why.contains("`hosts[1]` cannot be read"), "{why}");
        let leap = json!({"seats": 1, "hosts": [], "day": "2026-02-30"});
        assert!(failure(session.call("book", leap).await?).contains("`day` must be a valid date"));
        let prompt = session.get_prompt("book", json!({"seats": "1", "hosts": "x"})).await;
        assert!(refusal(prompt, -32602).message.contains("`hosts[0]` cannot be read"));
        Ok(())
    });
}
