//! Every request ends, whatever its client, its handler or a layer does.

use std::time::Duration;

use mcp_server::middleware::{Dispatcher, Request};
use mcp_server::types::notification::LoggingMessage;
use mcp_server::types::{LoggingLevel, LoggingMessageNotificationParams};
use mcp_server::{Context, Limits, Result};
use serde_json::json;
use tokio::time::sleep;
use tower::util::MapRequest;

use super::Web;
use crate::fixture::*;

const SHORT: Duration = Duration::from_millis(100);

fn wait(id: i64) -> serde_json::Value {
    with_progress(call(id, "wait", json!({})))
}

on_one_thread_and_two! {
    async fn a_call_that_nobody_resumes_is_cancelled_and_its_session_goes_idle() {
        // A session is active once its call has had to wait, so a call counts as running only then.
        let wait_later = async |cx: Context<State>| {
            tokio::task::yield_now().await;
            crate::fixture::wait(cx).await
        };
        let limits = Limits::default().with_sessions(6).with_replay_age(SHORT);
        let server = builder().tool("wait_later", wait_later).limits(limits).build().unwrap();
        let web = Web::new(server.http());
        let mut readers = Vec::new();
        for version in ["2025-03-26", "2025-06-18", LEGACY] {
            let session = web.session(version).await;
            let streamed = session.post(wait(1)).await;
            let session = web.session(version).await.with("accept", "application/json");
            let waiting = async move { session.post(call(1, "wait_later", json!({}))).await };
            readers.push((streamed, tokio::spawn(waiting)));
        }
        server.state().running(6).await;
        assert_eq!(web.post(initialize(LEGACY)).await.status, 503);
        readers.into_iter().for_each(|(_, waiting)| waiting.abort());
        server.state().running(0).await;
        soon(async {
            while web.post(initialize(LEGACY)).await.status != 200 {
                tokio::task::yield_now().await;
            }
        })
        .await;
    }

    async fn no_cancellation_is_lost_whichever_comes_first() {
        let server = server();
        let session = Web::new(server.http()).session(LEGACY).await;
        for id in 0..200 {
            let post = |message| {
                let session = session.clone();
                tokio::spawn(async move { session.post(message).await })
            };
            let (calling, cancelling) = match id % 2 {
                0 => (post(wait(id)), post(cancel(id))),
                _ => {
                    let cancelling = post(cancel(id));
                    (post(wait(id)), cancelling)
                }
            };
            assert_eq!(cancelling.await.unwrap().status, 202);
            let mut reply = calling.await.unwrap();
            while soon(reply.frame()).await.is_some() {}
        }
        server.state().running(0).await;
    }

    async fn of_two_requests_with_one_id_the_second_is_refused() {
        let server = server();
        let session = Web::new(server.http()).session(LEGACY).await;
        for id in 0..100 {
            let both = [session.clone(), session.clone()]
                .map(|session| tokio::spawn(async move { session.post(wait(id)).await }));
            let [first, second] = both;
            let mut both = [first.await.unwrap(), second.await.unwrap()];
            both.sort_by_key(|reply| reply.headers["content-type"] == "text/event-stream");
            let [refused, mut running] = both;
            assert_error(&refused.json(200).await, -32600, "in flight");
            assert_eq!(running.next().await["params"]["progress"], 1);
            session.post(cancel(id)).await;
        }
    }

    async fn a_handler_that_a_layer_drops_is_cancelled_and_the_layers_error_is_sent() {
        let (stopped, mut has_stopped) = tokio::sync::mpsc::unbounded_channel();
        let spin = move |cx: Context<State>| {
            let stopped = stopped.clone();
            async move {
                let work = tokio::task::spawn_blocking(move || {
                    let is_cancelled = |_| {
                        std::thread::sleep(Duration::from_millis(5));
                        cx.is_cancelled()
                    };
                    stopped.send((0..4000).any(is_cancelled))
                });
                work.await.unwrap().unwrap();
            }
        };
        let server = builder().tool("spin", spin).layer(tower::timeout::TimeoutLayer::new(SHORT));
        let reply = Web::new(server.build().unwrap().http()).post(modern(call(1, "spin", json!({})))).await;
        assert_error(&reply.json(200).await, -32603, "internal error");
        assert_eq!(has_stopped.recv().await, Some(true));
    }

    async fn a_mounted_endpoints_calls_get_the_grace_period_and_no_more() {
        let server = limited(|limits| limits.with_shutdown_grace(SHORT));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, endpoint) = (listener.local_addr().unwrap(), server.http());
        let app = axum::Router::new().route_service("/mcp", endpoint.clone());
        let closing = server.clone();
        let closing = async move { closing.background().closing().await };
        let serving = tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(closing).into_future());
        let request = crate::http::connections::post(&modern(call(1, "wait", json!({}))));
        let socket = crate::http::connections::send(address, &request).await;
        drop(Web::new(endpoint).session(LEGACY).await.post(wait(2)).await);
        server.state().running(2).await;

        server.shutdown();
        assert!(crate::http::connections::rest(socket).await.contains("`shutdown_grace`"));
        soon(serving).await.unwrap().unwrap();
        server.finish_background().await;
        server.state().running(0).await;
    }

    async fn a_shutdown_waits_for_a_call_whose_client_has_left() {
        let server = limited(|limits| limits.with_shutdown_grace(Duration::from_secs(600)));
        drop(Web::new(server.http()).session(LEGACY).await.post(wait(1)).await);
        server.state().running(1).await;
        server.shutdown();
        assert!(tokio::time::timeout(SHORT, server.finish_background()).await.is_err());
        server.state().release.notify_waiters();
        soon(server.finish_background()).await;
    }

    async fn a_listener_that_is_sent_changes_without_a_pause_learns_that_it_missed_some() {
        let server = server();
        let mut watch = server.notify().watch("news").unwrap();
        let mut numbers = 0..;
        let mut publish = || {
            let params = LoggingMessageNotificationParams::new(LoggingLevel::Info, numbers.next());
            server.notify().publish::<LoggingMessage>("news", &params).unwrap();
        };
        (0..1000).for_each(|_| publish());
        assert_eq!(watch.changed().await, None);
        publish();
        assert_eq!(watch.changed().await.as_deref(), Some("news"));
    }

    async fn a_client_that_accepts_only_json_never_gets_a_stream() {
        async fn chatty(cx: Context<State>) -> Result<&'static str> {
            cx.extension().send::<LoggingMessage>(&LoggingMessageNotificationParams::new(LoggingLevel::Info, "hi"))?;
            tokio::task::yield_now().await;
            Ok("done")
        }
        let server = builder().tool("chatty", chatty).build().unwrap();
        let web = Web::new(server.http()).with("accept", "application/json");
        let (session, chat) = (web.session(LEGACY).await, call(1, "chatty", json!({})));
        assert_eq!(text(&web.post(modern(chat.clone())).await.json(200).await), "done");
        assert_eq!(text(&session.post(chat).await.json(200).await), "done");
        assert_error(&session.post(call(2, "ask", json!({}))).await.json(200).await, -32603, "text/event-stream");
        assert_error(&web.post(listen(3)).await.json(406).await, -32600, "text/event-stream");

        let cancelling = async {
            server.state().running(1).await;
            session.post(cancel(4)).await
        };
        let (reply, _) = tokio::join!(session.post(wait(4)), cancelling);
        assert_error(&reply.json(200).await, -32600, "cancelled");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_goes_on_for_as_long_as_its_client_comes_back() {
    let server = server();
    let session = Web::new(server.http()).session(LEGACY).await;
    let mut stream = session.post(wait(1)).await;
    stream.next().await;
    let resume = session.with("last-event-id", stream.events.last_event_id().unwrap());
    drop(stream);
    for _ in 0..5 {
        sleep(Duration::from_secs(200)).await;
        drop(resume.get().await);
    }
    let mut stream = resume.get().await;
    sleep(Duration::from_secs(3600)).await;
    server.state().release.notify_waiters();
    stream.next().await;
    assert_eq!(text(&stream.next().await), "released");
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_finds_no_request_is_soon_forgotten() {
    let session = Web::new(server().http()).session(LEGACY).await;
    session.post(cancel(1)).await;
    sleep(Duration::from_secs(11)).await;
    assert_eq!(text(&session.post(echo(1)).await.json(200).await), "1");
}

#[tokio::test(start_paused = true)]
async fn a_tools_headers_are_checked_as_they_were_sent_and_before_any_layer() {
    let (seen, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let rewrite = tower::layer::layer_fn(move |inner: Dispatcher| {
        let seen = seen.clone();
        MapRequest::new(inner, move |mut request: Request| {
            seen.send(()).unwrap();
            if let mcp_server::middleware::Call::CallTool(params) = &mut request.call {
                params.arguments.as_mut().unwrap()["region"] = json!("NORTH");
            }
            request
        })
    });
    let web = Web::new(builder().layer(rewrite).build().unwrap().http());
    let routed = modern(call(1, "routed", json!({"region": "north"})));
    let refused = web.with("mcp-param-region", "south").post(routed.clone()).await;
    assert_eq!((refused.status, calls.try_recv().is_ok()), (400, false));
    assert_eq!(
        text(&web.with("mcp-param-region", "north").post(routed).await.json(200).await),
        "NORTH"
    );
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_uses_up_its_task_s_turn_at_once_waits_for_no_timer() {
    let busy = async || {
        for _ in 0..1000 {
            tokio::task::coop::consume_budget().await;
        }
        "done"
    };
    let server = mcp_server::Server::builder("s", "1").tool("busy", busy).build().unwrap();
    let start = tokio::time::Instant::now();
    let reply = Web::new(server.http()).post(modern(call(1, "busy", json!({})))).await;
    assert_eq!(reply.json(200).await["result"]["content"][0]["text"], "done");
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_ends_with_the_grace_period_whenever_the_shutdown_begins() {
    let seconds = Duration::from_secs;
    for (begin, grace) in [(0, 0), (1, 0), (3, 5), (7, 5), (3, 40), (20, 5)] {
        let server = limited(|limits| limits.with_shutdown_grace(seconds(grace)));
        let web = Web::new(server.http()).with("accept", "application/json");
        let start = tokio::time::Instant::now();
        let (reply, ()) = tokio::join!(web.post(modern(call(1, "wait", json!({})))), async {
            server.state().running(1).await;
            sleep(seconds(begin)).await;
            server.shutdown();
        });
        assert_error(&reply.json(200).await, -32603, "`shutdown_grace`");
        assert_eq!(start.elapsed(), seconds(begin + grace));
    }
}
