//! Finding the revision over a pipe. Each test fixes the order of the messages.

use std::time::Duration;

use mcp_client::{Error, Revision};
use serde_json::{Value, json};
use tokio::spawn;
use tokio::time::Instant;

use crate::mock::*;

#[tokio::test(start_paused = true)]
async fn only_a_well_formed_identity_in_meta_names_a_modern_server() {
    let identity = json!({"name": "new", "version": "2"});
    let in_meta = |info: &Value| json!({"io.modelcontextprotocol/serverInfo": info});
    for (key, value, name) in [
        ("_meta", in_meta(&identity), Some("new")),
        ("_meta", json!({}), None),
        ("_meta", in_meta(&json!({"name": 7})), None),
        ("serverInfo", identity.clone(), None),
    ] {
        let (transport, mut peer) = pipe();
        let client = spawn(builder().connect(transport));
        let mut answer = discovered();
        answer[key] = value;
        let probe = peer.serve("server/discover", answer).await;
        let client = client.await.unwrap().unwrap();
        assert_eq!(client.protocol_version(), Revision::V2026_07_28);
        assert_eq!(client.server_info().map(|info| info.name).as_deref(), name);
        assert!(client.discover_result().is_some() && client.initialize_result().is_none());
        assert_eq!(
            probe["params"]["_meta"],
            json!({
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientInfo": {"name": "tester", "version": "1.0"},
                "io.modelcontextprotocol/clientCapabilities": {},
            })
        );
        peer.expect_silence().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_modern_revision_in_the_error_is_tried_once_and_initialize_never() {
    for relents in [true, false] {
        let (transport, mut peer) = pipe();
        let client = spawn(builder().connect(transport));
        let probe = peer.expect("server/discover").await;
        peer.send(unsupported(&probe["id"], &[LEGACY, MODERN])).await;
        let id = &peer.expect("server/discover").await["id"];
        peer.send(if relents { result(id, discovered()) } else { unsupported(id, &[MODERN]) })
            .await;
        assert_eq!(client.await.unwrap().is_ok(), relents);
        assert_eq!(peer.line().await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn only_older_revisions_in_the_error_lead_to_the_newest_of_them() {
    let (transport, mut peer) = pipe();
    let client = spawn(builder().connect(transport));
    let probe = peer.expect("server/discover").await;
    peer.send(unsupported(&probe["id"], &["2024-11-05", "2025-06-18", "2025-03-26"])).await;
    assert_eq!(peer.handshake("2025-06-18").await["params"]["protocolVersion"], "2025-06-18");
    assert_eq!(client.await.unwrap().unwrap().protocol_version(), Revision::V2025_06_18);
}

#[tokio::test(start_paused = true)]
async fn only_unknown_revisions_are_an_error_that_names_them() {
    let (transport, mut peer) = pipe();
    let client = spawn(builder().connect(transport));
    let probe = peer.expect("server/discover").await;
    peer.send(unsupported(&probe["id"], &["2099-01-01"])).await;
    let error = client.await.unwrap().unwrap_err();
    assert!(matches!(&error, Error::Incompatible { offered, .. } if offered == &["2099-01-01"]));
}

#[tokio::test(start_paused = true)]
async fn a_modern_refusal_is_reported() {
    for code in [-32020, -32021] {
        let (transport, mut peer) = pipe();
        let client = spawn(builder().connect(transport));
        peer.refuse("server/discover", code).await;
        assert_eq!(client.await.unwrap().unwrap_err().as_server().unwrap().code.0, code);
        assert_eq!(peer.line().await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_error_with_any_id_leads_to_initialize_at_once() {
    for code in [-32000, -32001, -32099, -32700, -32601, -32603, 42] {
        for id in [Some(json!(1)), Some(Value::Null), None, Some(json!("x")), Some(json!(99))] {
            let (transport, mut peer) = pipe();
            let (client, start) = (spawn(builder().connect(transport)), Instant::now());
            assert_eq!(peer.expect("server/discover").await["id"], 1);
            let mut answer = error(&id.clone().unwrap_or_default(), code);
            if id.is_none() {
                answer.as_object_mut().unwrap().remove("id");
            }
            peer.send(answer).await;
            peer.handshake(LEGACY).await;
            assert_eq!(client.await.unwrap().unwrap().server_info().unwrap().name, "old");
            assert_eq!(start.elapsed(), Duration::ZERO, "{code} {id:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_of_another_shape_leads_to_initialize() {
    let (transport, mut peer) = pipe();
    let client = spawn(builder().connect(transport));
    peer.serve("server/discover", json!({})).await;
    peer.handshake("2024-11-05").await;
    let client = client.await.unwrap().unwrap();
    assert_eq!(client.protocol_version(), Revision::V2024_11_05);

    let _call = spawn(client.call("t", ()));
    let call = peer.expect("tools/call").await;
    assert_eq!(call["params"]["_meta"], json!({"progressToken": call["id"]}));
}

#[tokio::test(start_paused = true)]
async fn silence_leads_to_initialize_after_the_probe_timeout() {
    let (transport, mut peer) = pipe();
    let (client, start) = (spawn(builder().connect(transport)), Instant::now());
    peer.expect("server/discover").await;
    peer.handshake(LEGACY).await;
    assert_eq!(start.elapsed(), Duration::from_secs(5));
    let _client = client.await.unwrap().unwrap();
    peer.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_to_the_probe_is_honoured() {
    let (transport, mut peer) = pipe();
    let client = spawn(builder().connect(transport));
    let probe = peer.expect("server/discover").await;
    let initialize = peer.expect("initialize").await;
    peer.send(result(&probe["id"], discovered())).await;
    peer.send(result(&initialize["id"], initialized(LEGACY))).await;
    let client = client.await.unwrap().unwrap();
    assert_eq!(client.protocol_version(), Revision::V2026_07_28);
    peer.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_server_that_rejects_initialize_is_modern() {
    let (transport, mut peer) = pipe();
    let client = spawn(builder().connect(transport));
    peer.expect("server/discover").await;
    let initialize = peer.expect("initialize").await;
    peer.send(unsupported(&initialize["id"], &[MODERN])).await;
    peer.serve("server/discover", discovered()).await;
    assert_eq!(client.await.unwrap().unwrap().protocol_version(), Revision::V2026_07_28);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_answers_ends_in_a_timeout() {
    let (transport, _peer) = pipe();
    let error = builder().connect(transport).await.unwrap_err();
    assert!(matches!(error, Error::Timeout { limit: "timeout", .. }), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_pinned_revision_skips_the_probe_and_accepts_no_other() {
    for (answer, agrees) in [("2025-03-26", true), (LEGACY, false)] {
        let (transport, mut peer) = pipe();
        let client = spawn(builder().revision(Revision::V2025_03_26).connect(transport));
        let request = peer.serve("initialize", initialized(answer)).await;
        assert_eq!(request["params"]["protocolVersion"], "2025-03-26");
        assert_eq!(client.await.unwrap().is_ok(), agrees);
    }

    let (transport, mut peer) = pipe();
    let client = builder().revision(Revision::V2026_07_28).connect(transport).await.unwrap();
    peer.expect_silence().await;
    assert!(client.server_capabilities().is_none());
    tokio::join!(client.discover(), peer.serve("server/discover", discovered())).0.unwrap();
    assert!(client.server_capabilities().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_saved_result_skips_the_probe_and_its_stray_identity_does_not_count() {
    let mut saved = discovered();
    saved["serverInfo"] = json!({"name": "stray", "version": "1"});
    let (transport, mut peer) = pipe();
    let builder = builder().discover_result(serde_json::from_value(saved).unwrap());
    let client = builder.connect(transport).await.unwrap();
    assert_eq!(client.server_info(), None);

    let answer = json!({"resultType": "complete", "content": []});
    tokio::join!(client.call("t", ()), peer.serve("tools/call", answer)).0.unwrap();
    tokio::join!(client.call("t", ()), peer.refuse("tools/call", -32602)).0.unwrap_err();
    peer.expect_silence().await;
}

#[tokio::test(start_paused = true)]
async fn a_stale_saved_result_leads_to_a_probe_and_the_call_goes_through() {
    let (transport, mut peer) = pipe();
    let builder = builder().discover_result(serde_json::from_value(discovered()).unwrap());
    let client = builder.connect(transport).await.unwrap();
    let call = spawn(client.call("t", ()));
    peer.refuse("tools/call", -32600).await;
    peer.refuse("server/discover", -32601).await;
    peer.handshake(LEGACY).await;
    peer.serve("tools/call", text("hi")).await;
    call.await.unwrap().unwrap();
    assert_eq!(client.protocol_version(), Revision::V2025_11_25);
}
