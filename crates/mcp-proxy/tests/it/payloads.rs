//! What passes through keeps its digits and its unknown fields, and a token does not pass.

use mcp_client::Revision;
use mcp_client::types::ErrorObject;
use mcp_proxy::Proxy;
use mcp_server::middleware::{Call, Dispatcher, Request};
use mcp_server::{Context, Server};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tower::layer::layer_fn;
use tower::service_fn;

use crate::rig::{ERAS, host, mirror, on_http, on_pipe, text};
use crate::script::Script;

const BIG: &str = "123456789012345678901234567890.10";

async fn relayed(from: Revision, to: Revision, method: &str, result: &'static str) -> String {
    let mut script = Script::new(from);
    script.result = result;
    let server = mirror(&Proxy::shared(move |builder| script.connect(builder))).await;
    let client = host(to).connect(on_pipe(&server)).await.unwrap();
    client.request_raw(method, json!({"name": "say"})).await.unwrap().get().to_owned()
}

#[tokio::test]
async fn a_result_keeps_its_digits_and_unknown_fields_between_any_two_revisions() {
    const RESULT: &str = r#"{"content":[{"type":"text","text":"a","z":0.10}],"structuredContent":{"z":123456789012345678901234567890.10,"a":1},"zeta":0.10,"_meta":{"z":0.10}}"#;
    for from in ERAS {
        for &to in Revision::ALL {
            let result = relayed(from, to, "tools/call", RESULT).await;
            for kept in [r#""text":"a","z":0.10"#, r#""zeta":0.10"#, r#""z":0.10}}"#] {
                assert!(result.contains(kept), "{from} to {to}: {result}");
            }
            let structured = format!(r#""structuredContent":{{"z":{BIG},"a":1}}"#);
            assert_eq!(result.contains(&structured), to >= Revision::V2025_06_18, "{result}");
            let modern =
                ["\"resultType\":\"complete\"", "/serverInfo"].map(|it| result.contains(it));
            assert_eq!(modern, [to.is_modern(); 2], "{result}");
        }
    }
}

#[tokio::test]
async fn an_older_client_gets_what_its_revision_needs_changed_and_no_more() {
    const RESULT: &str = r#"{"resultType":"complete","content":[{"type":"resource_link","name":"n","uri":"a:b"}],"structuredContent":[0.10]}"#;
    let result = relayed(Revision::LATEST, Revision::LATEST_LEGACY, "tools/call", RESULT).await;
    assert!(result.ends_with(r#""structuredContent":{"result":[0.10]}}"#), "{result}");
    let result = relayed(Revision::LATEST, Revision::V2024_11_05, "tools/call", RESULT).await;
    assert!(result.contains(r#""text":"n: a:b""#), "{result}");
}

#[tokio::test]
async fn a_listing_keeps_the_order_of_properties_and_gets_the_hints_of_its_revision() {
    const PAGE: &str = r#"{"tools":[7,{"name":"a","title":"A","inputSchema":{"type":"object","properties":{"z":{"maximum":0.10},"a":{}}}}]}"#;
    for &to in Revision::ALL {
        let page = relayed(Revision::LATEST_LEGACY, to, "tools/list", PAGE).await;
        assert!(page.contains(r#"{"z":{"maximum":0.10},"a":{}}"#), "{page}");
        let page: Value = serde_json::from_str(&page).unwrap();
        assert_eq!(page["tools"].as_array().unwrap().len(), 1);
        assert_eq!(page["cacheScope"] == "private" && page["ttlMs"] == 0, to.is_modern());
    }
}

#[tokio::test]
async fn arguments_keep_their_digits_unless_the_upstream_could_read_what_no_layer_saw() {
    let script = Script::new(Revision::LATEST);
    let censor = layer_fn(|inner: Dispatcher| {
        service_fn(move |mut request: Request| {
            if let Call::CallTool(params) = &mut request.call {
                params.arguments.iter_mut().for_each(|it| _ = it.remove("secret"));
            }
            inner.run(request)
        })
    });
    let proxy = Proxy::shared(move |builder| script.connect(builder));
    let server = proxy.mirror().await.unwrap().layer(censor).build().unwrap();
    for era in ERAS {
        let client = host(era).connect(on_pipe(&server)).await.unwrap();
        let sent = async |json: String| {
            text(client.call("request", RawValue::from_string(json).unwrap()).await)
        };
        assert!(sent(format!(r#"{{"a:\"":[{{"n":{BIG}}}]}}"#)).await.contains(BIG));
        assert!(sent(r#"{"z":1,"a":2}"#.into()).await.contains(r#"{"z":1,"a":2}"#));
        assert!(!sent(format!(r#"{{"n":{BIG},"secret":"hidden"}}"#)).await.contains("hidden"));
        assert!(!sent(format!(r#"{{"n":"hidden","n":{BIG}}}"#)).await.contains("hidden"));
    }
}

#[tokio::test]
async fn a_layer_can_ask_after_the_upstream_has_answered_as_it_can_after_a_handler() {
    let review = layer_fn(|inner: Dispatcher| {
        service_fn(move |request: Request| {
            let (cx, is_call) = (request.context.clone(), request.call.target().is_some());
            let reply = inner.run(request);
            async move {
                let reply = reply.await?;
                if is_call {
                    cx.roots("after").await?;
                }
                Ok::<_, ErrorObject>(reply)
            }
        })
    });
    let upstream = Server::builder("up", "1").tool("hello", async || "hello").build().unwrap();
    let proxy = Proxy::shared(move |builder| builder.connect(on_pipe(&upstream)));
    let server = proxy.mirror().await.unwrap().layer(review).build().unwrap();
    for era in ERAS {
        let client =
            host(era).on_roots(async || Ok(Vec::new())).connect(on_pipe(&server)).await.unwrap();
        assert_eq!(text(client.call("hello", ()).await), "hello");
    }
}

#[tokio::test]
async fn the_caller_s_token_and_headers_stay_behind() {
    let headers = async |cx: Context| {
        let values = cx.http().unwrap().headers.values().map(|it| it.to_str().unwrap());
        format!("{} {:?}", values.collect::<Vec<_>>().join(" "), cx.meta())
    };
    let url = on_http(&Server::builder("up", "1").tool("headers", headers).build().unwrap()).await;
    let proxy = Proxy::shared(move |builder| builder.bearer_token("ours").connect(url.clone()));
    let url = on_http(&mirror(&proxy).await).await;
    for era in ERAS {
        let builder = host(era).bearer_token("theirs").header("cookie", "id=theirs");
        let seen = text(builder.connect(&url).await.unwrap().call("headers", ()).await);
        assert!(seen.contains("Bearer ours") && !seen.contains("theirs"), "{seen}");
    }
}
