use mcp_search::builtin::{self, BuiltinCall, Risk};
use mcp_search::{ResultBudget, Search, ToolIndex};
use mcp_types::Tool;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::{names, tool};

#[tokio::test]
async fn an_exact_name_comes_first_and_then_the_name_outweighs_other_fields() {
    let index = ToolIndex::new(Search::new());
    let by_parameter = json!({"name": "third", "description": "Does things.", "inputSchema": {"properties": {"invoice": {}}}});
    let tools = [
        serde_json::from_value(by_parameter).unwrap(),
        tool("second", "Does things. Knows invoices."),
        tool("invoices", "Does things."),
        tool("Invoice", "Does things."),
        tool("the", "Has a name that is no term."),
    ];
    assert_eq!(names(&index, &tools, "invoice").await, ["Invoice", "invoices", "second", "third"]);
    assert_eq!(names(&index, &tools, "`the`").await, ["the"]);
    assert!(names(&index, &tools, "zebra").await.is_empty());
}

#[tokio::test]
async fn abbreviations_synonyms_and_other_scripts_find_their_tools() {
    let index = ToolIndex::new(Search::new());
    let tools = [
        tool("repos/create", "Create a repository"),
        tool("repos/delete", "Delete a repository"),
        tool("a", "获取今日头条热榜"),
        tool("b", "查询城市的天气预报"),
        tool("c", "Отправляет письма"),
    ];
    for (query, expected) in
        [("remove my repo", "repos/delete"), ("北京明天天气", "b"), ("письмо", "c")]
    {
        assert_eq!(names(&index, &tools, query).await[0], expected, "{query}");
    }
}

#[tokio::test]
async fn the_order_follows_changes_and_does_not_depend_on_other_callers_tools() {
    let index = ToolIndex::new(Search::new());
    let mine = [tool("x", "merger plans"), tool("y", "payroll plans"), tool("z", "payroll report")];
    assert_eq!(names(&index, &mine, "merger payroll").await, ["x", "y", "z"]);
    let theirs = Vec::from_iter((0..50).map(|n| tool(&format!("t{n}"), "merger")));
    assert_eq!(names(&index, &theirs, "merger").await.len(), 5);
    assert_eq!(names(&index, &mine, "merger payroll").await, ["x", "y", "z"]);
    assert!(names(&index, &[tool("x", "holidays")], "merger").await.is_empty());
}

#[test]
fn a_reply_stays_within_its_size_and_says_how_to_get_a_schema_that_does_not_fit() {
    let with_schema = |name: &str, size: usize| -> Tool {
        let schema = json!({"type": "object", "description": "\"".repeat(size)});
        serde_json::from_value(
            json!({"name": name, "description": "é".repeat(3000), "inputSchema": schema}),
        )
        .unwrap()
    };
    let tools =
        Vec::from_iter([9000].into_iter().chain([10; 24]).map(|size| with_schema("t", size)));
    for (count, budget, size) in
        [(2, None, 10_000), (25, None, 10_000), (25, Some(ResultBudget::bytes(2000)), 2000)]
    {
        let reply = builtin::search_reply(&Vec::from_iter(&tools[..count]), &[], budget);
        assert!(json!(reply).to_string().len() <= size);
        let found: Value = reply.structured().unwrap();
        assert_eq!(found["tools"][0].get("inputSchema"), None);
        assert_eq!(found["tools"][0]["callWith"], "call_destructive_tool");
        assert!(found["note"].as_str().unwrap().contains("describe_tool"));
        assert!(count > 2 || found["tools"][1]["inputSchema"] == json!(tools[1].input_schema));
    }
    let whole: Value = builtin::describe_reply("t", Some(&tools[0])).structured().unwrap();
    assert_eq!(whole["inputSchema"], json!(tools[0].input_schema));
}

#[test]
fn arguments_are_read_as_hosts_send_them() {
    let read = |name, arguments: &str| {
        BuiltinCall::read(
            name,
            Some(&RawValue::from_string(arguments.into()).unwrap()),
            &["toolCallId"],
        )
    };
    for (sent, expected) in [
        (
            r#"{"name": "t", "arguments": {"n": 123456789012345678901234567890}}"#,
            r#"{"n": 123456789012345678901234567890}"#,
        ),
        (r#"{"name": "t", "arguments": " {\"n\": 1}"}"#, r#"{"n": 1}"#),
        (r#"{"name": "t", "arguments": null, "toolCallId": "1"}"#, "{}"),
    ] {
        let call = read("call_write_tool", sent).unwrap();
        assert!(
            matches!(call, BuiltinCall::Dispatch { risk: Risk::Write, arguments, .. } if arguments.get() == expected)
        );
    }
    assert!(matches!(
        read("search_tools", r#"{"query": "q", "limit": "500"}"#),
        Ok(BuiltinCall::Search { limit: 25, .. })
    ));
    for (name, sent, error) in [
        ("call_read_tool", r#"{"name": "t", "dry_run": true}"#, "put `dry_run` inside `arguments`"),
        ("call_read_tool", r#"{"name": "t", "arguments": [1]}"#, "has to be an object"),
        ("search_tools", "{}", "`query` has to be given"),
        ("read_result", r#"{"id": "a", "page": 0}"#, "from 1 up"),
    ] {
        assert!(read(name, sent).unwrap_err().contains(error), "{sent}");
    }
}
