use mcp_search::ResultBudget;
use mcp_search::builtin;
use mcp_types::{CallToolResult, ContentBlock};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

const BUDGET: usize = 3000;

/// Cuts a result, and checks that it and each page are within the budget.
fn cut(result: &CallToolResult, schema: Option<Value>) -> (CallToolResult, Vec<String>) {
    let (budget, schema) =
        (ResultBudget::bytes(BUDGET), schema.as_ref().and_then(Value::as_object));
    let cut = budget
        .cut(&to_raw_value(result).unwrap(), Some("id"), schema)
        .expect("it is over the budget");
    assert!(!budget.is_exceeded_by(&cut.result), "{}", cut.result);
    for page in &cut.pages {
        assert!(json!(builtin::page_reply("id", 1, 2, page)).to_string().len() <= BUDGET);
    }
    (serde_json::from_str(cut.result.get()).unwrap(), cut.pages)
}

fn text(result: &CallToolResult, block: usize) -> &str {
    result.content[block].as_text().unwrap()
}

fn rows() -> Value {
    json!({"rows": Vec::from_iter((0..500).map(|id| json!({"id": id, "tags": ["a,b", "],"]}))), "total": 500})
}

#[test]
fn text_is_cut_after_whole_lines() {
    let whole: String = (0..1000).map(|n| format!("línea {n}, \"[\n")).collect();
    let (shown, pages) = cut(&CallToolResult::text(&*whole), None);
    assert_eq!((pages.concat(), text(&shown, 0)), (whole, &*pages[0]));
    assert!(pages.iter().all(|page| page.ends_with('\n')));
    assert!(text(&shown, 1).contains(&format!("{} of 1000 lines", pages[0].lines().count())));
    assert!(text(&shown, 1).contains("call read_result with id id and page 2"));
}

#[test]
fn json_stays_valid_keeps_its_digits_and_is_cut_after_whole_items() {
    let whole = rows().to_string().replace(":500}", ":123456789012345678901234567890}");
    let (shown, pages) = cut(&CallToolResult::text(&*whole), None);
    assert_eq!(pages.concat(), whole);
    assert!(pages[1..].iter().all(|page| page.starts_with("{\"id\"")));
    assert!(text(&shown, 0).ends_with("],\"total\":123456789012345678901234567890}"));
    let kept =
        serde_json::from_str::<Value>(text(&shown, 0)).unwrap()["rows"].as_array().unwrap().len();
    assert!(pages[1].starts_with(&format!("{{\"id\":{kept},")));
    assert!(text(&shown, 1).contains(&format!("{kept} of 500 items of /rows")));
}

#[test]
fn structured_content_fits_its_schema_or_else_is_left_out() {
    let result = CallToolResult::text(rows().to_string()).with_structured_content(rows());
    let open = json!({"properties": {"rows": {"type": "array"}, "total": {}}, "required": ["rows", "total"]});
    let (shown, pages) = cut(&result, Some(open.clone()));
    assert_eq!((pages.concat(), shown.is_error), (rows().to_string(), None));
    let structured = shown.structured_content.unwrap();
    assert_eq!((&structured["rows"][3], &structured["total"]), (&rows()["rows"][3], &json!(500)));
    assert!(structured["_truncated"].as_str().unwrap().contains("read_result"));

    let mut closed = open;
    closed["additionalProperties"] = false.into();
    assert_eq!(
        cut(&result, Some(closed.clone())).0.structured_content.unwrap().as_object().unwrap().len(),
        2
    );

    closed["properties"]["rows"]["minItems"] = 500.into();
    let (shown, _) = cut(&result, Some(closed));
    assert_eq!((&shown.structured_content, shown.is_error), (&None, Some(true)));
    assert!(text(&shown, 1).contains("The call succeeded"));

    let (shown, pages) =
        cut(&CallToolResult::text("500 rows").with_structured_content(rows()), None);
    assert_eq!((shown.structured_content, shown.is_error), (None, None));
    assert_eq!(pages.concat(), format!("500 rows\n{}", rows()));
}

#[test]
fn images_are_neither_counted_nor_cut_and_many_blocks_are() {
    let image: ContentBlock = serde_json::from_value(
        json!({"type": "image", "data": "A".repeat(9000), "mimeType": "image/png"}),
    )
    .unwrap();
    let alone = to_raw_value(&CallToolResult::new(vec![image.clone()])).unwrap();
    assert!(!ResultBudget::bytes(BUDGET).is_exceeded_by(&alone));
    let lines = Vec::from_iter((0..2000).map(|n| format!("item {n}")));
    let (shown, pages) = cut(
        &CallToolResult::new(lines.iter().map(ContentBlock::text).chain([image.clone()]).collect()),
        None,
    );
    assert_eq!(pages.concat(), lines.join("\n"));
    assert_eq!(shown.content[shown.content.len() - 2], image);
    assert!(pages[1].starts_with(&format!("item {}\n", shown.content.len() - 2)));
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = ("(?s)(.|[\"\\\\\n\u{1}😀,\\]]){0,12}", prop_oneof![Just(1), 0..600usize])
        .prop_map(|(it, times)| json!(it.repeat(times)));
    prop_oneof![any::<i32>().prop_map(Value::from), text].prop_recursive(4, 60, 8, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
            prop::collection::btree_map(".{0,5}", inner, 0..8).prop_map(|it| json!(it)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    #[test]
    fn any_json_is_cut_to_valid_json_and_loses_nothing(value in any_json(), is_pretty: bool) {
        let value = json!({"a": value, "b": "x".repeat(BUDGET)});
        let whole = if is_pretty { format!("{value:#}") } else { value.to_string() }.replace('😀', "\\ud83d\\ude00");
        let (shown, pages) = cut(&CallToolResult::text(&*whole).with_structured_content(value), Some(json!({"type": "object"})));
        prop_assert_eq!(pages.concat(), whole);
        prop_assert!(shown.structured_content.is_some());
        prop_assert!(serde_json::from_str::<Value>(text(&shown, 0)).is_ok(), "{}", text(&shown, 0));
    }
}

#[test]
fn an_array_is_emptied_if_a_part_of_its_first_item_would_break_the_schema() {
    let keys = Vec::from_iter((0..300).map(|n| format!("key{n}")));
    let rows = json!({"rows": [Value::from_iter(keys.iter().map(|key| (key.clone(), 1)))]});
    let schema = json!({"properties": {"rows": {"items": {"required": keys}}}});
    let (shown, _) =
        cut(&CallToolResult::text(rows.to_string()).with_structured_content(rows), Some(schema));
    assert_eq!((&shown.structured_content.unwrap()["rows"], shown.is_error), (&json!([]), None));
}

#[test]
fn pages_name_each_resource_and_leave_out_what_is_for_the_user() {
    let file = |n| json!({"type": "resource", "resource": {"uri": format!("file:///{n}"), "text": "x".repeat(900)}});
    let private = json!({"type": "text", "text": "private", "annotations": {"audience": ["user"]}});
    let result = json!({"content": [file(1), file(2), file(3), file(4), private]});
    let (shown, pages) = cut(&serde_json::from_value(result).unwrap(), None);
    assert!(json!(shown).to_string().contains("private") && !pages.concat().contains("private"));
    assert!(
        pages[1].starts_with("[resource: file:///3]\nx")
            && pages[1].contains("[resource: file:///4]")
    );
}
