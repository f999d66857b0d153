//! What holds for poll, push and webhooks alike.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

use mcp_client::Transport;
use mcp_client::types::events::{PollEvents, PollEventsParams};
use mcp_server::events::{Event, MemoryLog, Retention};
use mcp_server::{Audience, Context, Limits};
use mcp_test::{Caller, Revision};
use serde_json::{Value, json};

use super::*;
use crate::handlers::refusal;

const MODERN: Revision = Revision::V2026_07_28;

#[test]
fn a_type_is_listed_with_its_schemas_and_the_modes_that_the_caller_can_have() {
    as_ann(ticks).run(async |ann| {
        let [tick] = &ann.list_events().await?[..] else { panic!() };
        assert_eq!(tick.description.as_deref(), Some("The clock has moved."));
        assert_eq!(tick.input_schema["properties"]["every"]["minimum"], 1);
        assert_eq!(tick.payload_schema["required"], json!(["n"]));
        assert_eq!(tick.delivery.contains(&Mode::Push), ann.protocol_version().is_modern());
        let best = ann.events::<Tick>("tick", ()).webhook(&RECEIVER).await?;
        assert_eq!(*best.mode(), Mode::Webhook);
        let stranger = ann.connect(Caller::anonymous()).await?;
        let best = stranger.events::<Tick>("tick", ()).webhook(&RECEIVER).await?;
        assert_eq!(*best.mode() == Mode::Push, ann.protocol_version().is_modern());
        assert_ne!(*best.mode(), Mode::Webhook);
        Ok(())
    });
}

#[test]
fn a_subscriber_gets_what_matches_from_now_on_and_goes_on_from_its_cursor() {
    for test in [as_ann(ticks), as_ann(ticks).http(|server| server.http())] {
        test.run(async |ann| {
            emit(ann.server(), [2]).await;
            let mut streams = open(in_each_mode(&ann, Some(2))).await;
            emit(ann.server(), 3..=6).await;
            each_gives(&mut streams, &[4, 6]).await;
            let saved = Vec::from_iter(streams.into_iter().map(|it| it.cursor().map(String::from)));
            emit(ann.server(), 7..=10).await;
            let again = in_each_mode(&ann, Some(2)).into_iter().zip(saved.into_iter().rev());
            each_gives(&mut open(again.map(|(it, cursor)| it.from(cursor))).await, &[8, 10]).await;
            Ok(())
        });
    }
}

#[test]
fn a_type_may_take_no_arguments() {
    as_ann(|| events().event("tick", |(): &(), _: &Tick| true)).run(async |ann| {
        let mut stream = open([ann.events("tick", ()).mode(Mode::Poll)]).await;
        emit(ann.server(), [1]).await;
        each_gives(&mut stream, &[1]).await;
        Ok(())
    });
}

#[test]
fn an_event_reaches_only_its_audience_and_once_for_each_id() {
    as_ann(ticks).run(async |ann| {
        let bob = ann.connect(Principal::new("bob").with_groups(["staff"])).await?;
        let mut anns = open(in_each_mode(&ann, None)).await;
        let mut bobs = open(in_each_mode(&bob, None)).await;
        let tick = |n| ann.server().emit("tick", &Tick { n });
        tick(1).to(Audience::principal("ann")).await?;
        tick(2).to(Audience::group("staff")).await?;
        tick(3).id("same").await?;
        tick(3).id("same").await?;
        each_gives(&mut anns, &[1, 3]).await;
        each_gives(&mut bobs, &[2, 3]).await;
        Ok(())
    });
}

#[test]
fn scopes_filters_and_the_schema_refuse_in_every_mode() {
    let events = || events().event(Event::new("tick").scopes(["time"]), matches);
    let is_not_eve = |cx: &Context| cx.principal().is_some_and(|it| it.id() != "eve");
    let test = test(move |it| it.extension(events()).filter(move |cx, _| is_not_eve(cx)));
    test.caller(Principal::new("ann").with_scopes(["time"])).run(async |ann| {
        for subscription in in_each_mode(&ann, Some(0)) {
            assert!(refusal(subscription.await, -32602).message.contains("every"));
        }
        let bob = ann.connect(Principal::new("bob")).await?;
        for subscription in in_each_mode(&bob, None) {
            assert!(refusal(subscription.await, -32600).message.contains("time"));
        }
        let eve = ann.connect(Principal::new("eve").with_scopes(["time"])).await?;
        assert_eq!(eve.list_events().await?, []);
        let poll = PollEventsParams::new("tick", serde_json::Map::new());
        refusal(eve.request::<PollEvents>(poll).await, -32023);
        refusal(ann.events::<Tick>("tick", ()).from("nonsense".to_owned()).await, -32602);
        Ok(())
    });
}

#[test]
fn a_permit_that_is_withdrawn_ends_the_subscription() {
    static IS_ALLOWED: AtomicBool = AtomicBool::new(true);
    let event = || Event::new("tick").permit(async |_, _: Filter| Ok(IS_ALLOWED.load(SeqCst)));
    as_ann(move || events().event(event(), matches)).run(async |ann| {
        IS_ALLOWED.store(true, SeqCst);
        let streams = open(in_each_mode(&ann, None)).await;
        IS_ALLOWED.store(false, SeqCst);
        for mut stream in streams {
            refusal(stream.next().await.unwrap(), -32024);
            assert!(stream.next().await.is_none());
        }
        for subscription in in_each_mode(&ann, None) {
            refusal(subscription.await, -32024);
        }
        Ok(())
    });
}

#[test]
fn what_is_past_the_retention_or_too_old_is_a_gap() {
    as_ann(|| ticks().retention(Retention::new(3, 1 << 20))).run(async |ann| {
        let start = ann.events::<Tick>("tick", ()).await?.cursor().map(String::from);
        emit(ann.server(), 1..=3).await;
        ann.server().emit("tick", &Tick { n: 4 }).at(SystemTime::UNIX_EPOCH).await?;
        emit(ann.server(), [5]).await;
        let again = || in_each_mode(&ann, None).into_iter().map(|it| it.from(start.clone()));
        each_gives(&mut open(again()).await, &[GAP, 3, 4, 5]).await;
        let recent = again().map(|it| it.max_age(3600 * SECOND));
        each_gives(&mut open(recent).await, &[GAP, 3, GAP, 5]).await;
        Ok(())
    });
}

#[test]
fn a_subscriber_that_does_not_read_holds_up_nobody_and_loses_nothing_in_silence() {
    let events = || ticks().retention(Retention::new(300, 1 << 20));
    for test in [as_ann(events), as_ann(events).http(|server| server.http())] {
        test.revisions(MODERN..).run(async |ann| {
            let slow = open(in_each_mode(&ann, None)).await;
            let mut quick = ann.follow::<Tick>("tick", Filter { every: Some(100) }).await?;
            for hundred in 0..15 {
                emit(ann.server(), hundred * 100 + 1..=hundred * 100 + 100).await;
                assert_eq!(quick.next().await?.n, hundred * 100 + 100);
            }
            for mut stream in slow {
                let (mut last, mut numbers) = (0, Vec::new());
                while numbers.last() != Some(&1500) {
                    numbers.extend(drain(&mut stream).await);
                }
                for n in numbers {
                    assert!(last == GAP || n == GAP || n == last + 1, "{n} follows {last}");
                    last = n;
                }
            }
            Ok(())
        });
    }
}

#[test]
fn streams_are_not_requests_in_flight() {
    let limits = || Limits::default().with_requests_in_flight(2);
    test(move |it| it.extension(ticks()).limits(limits())).revisions(MODERN..).run(
        async |session| {
            let mut streams =
                open((0..5).map(|_| session.events("tick", ()).mode(Mode::Push))).await;
            tokio::time::sleep(3600 * SECOND).await;
            assert_eq!(session.transcript().matches("events/stream").count(), 5);
            emit(session.server(), [1]).await;
            each_gives(&mut streams, &[1]).await;
            Ok(())
        },
    );
}

#[test]
fn the_events_of_a_mounted_server_are_served() {
    let inner = || {
        let tick = async |cx: Context| cx.emit("tick", &Tick { n: 7 }).await;
        Server::builder("inner", "1").extension(ticks()).tool("tick", tick).build().unwrap()
    };
    let ann = Principal::new("ann").in_tenant("acme");
    test(move |it| it.mount("clock", inner())).caller(ann).run(async |ann| {
        let mut streams = open(in_each_mode(&ann, None)).await;
        ann.call("clock__tick", ()).await?;
        each_gives(&mut streams, &[7]).await;
        Ok(())
    });
}

#[test]
fn the_event_types_of_several_mounts_are_listed_in_pages_and_each_is_served() {
    let inner = |names: [&str; 2]| {
        let add = |events: Events, name| {
            events.event(name, |_: &mcp_server::types::JsonObject, _: &Tick| true)
        };
        Server::builder("inner", "1").extension(names.into_iter().fold(Events::new(), add)).build()
    };
    test(move |it| {
        it.limits(mcp_server::Limits::default().with_page_size(1))
            .mount("x", inner(["a", "b"]).unwrap())
            .mount("y", inner(["c", "d"]).unwrap())
    })
    .run(async |client| {
        assert!(client.list_events().await?.iter().map(|it| &it.name).eq(["a", "b", "c", "d"]));
        client.events::<Tick>("d", ()).mode(Mode::Poll).await?;
        Ok(())
    });
}

#[tokio::test(start_paused = true)]
async fn a_stream_moves_to_another_replica_and_a_new_log_is_a_gap() {
    let replica = |log| Server::builder("clock", "1").extension(ticks().log(log)).build().unwrap();
    let log = MemoryLog::new();
    let replicas = [replica(log.clone()), replica(log), replica(MemoryLog::new())];
    let front = Arc::new(std::sync::Mutex::new(replicas[0].http()));
    let serving = Arc::clone(&front);
    let service = tower::service_fn(move |mut request: http::Request<Bytes>| {
        request.headers_mut().insert("host", http::HeaderValue::from_static("127.0.0.1"));
        serving.lock().unwrap().clone().oneshot(request.map(Full::new))
    });
    let client = Client::builder("test", "1").no_proxy().http_service(service);
    let client = client.connect(Transport::from("http://127.0.0.1/mcp")).await.unwrap();
    let modes = [Mode::Push, Mode::Poll];
    let mut streams = open(modes.map(|mode| client.events("tick", ()).mode(mode))).await;
    for (next, expected) in [(1, &[1][..]), (2, &[GAP, 2])] {
        *front.lock().unwrap() = replicas[next].http();
        replicas[next - 1].shutdown();
        emit(&replicas[next], [next as u64]).await;
        each_gives(&mut streams, expected).await;
    }
}

#[tokio::test]
async fn an_authors_mistakes_are_named() {
    let server = Server::builder("clock", "1").extension(ticks()).build().unwrap();
    for (name, payload, cause) in [
        ("tock", json!({"n": 1}), "no event `tock`"),
        ("tick", json!({"n": 1_000_001}), "1000000"),
        ("tick", json!({"n": 1, "more": "x".repeat(256 << 10)}), "bytes are over"),
    ] {
        let error = server.emit(name, &payload).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let permit = Event::new("tock").permit(async |_, _: Tick| Ok(true));
    for (events, cause) in [
        (ticks().event("tick", matches), "added twice"),
        (ticks().event(permit, matches), "`permit` has to take"),
        (Events::new().event(Event::new("a").delivery([Mode::Webhook]), matches), "no mode"),
        (ticks().webhooks(Webhooks::new().trust_origin("localhost/in")), "not an origin"),
    ] {
        let error = Server::builder("clock", "1").extension(events).build().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_payload_is_serialized_once_and_one_of_another_type_does_not_end_the_stream() {
    struct Counted(std::cell::Cell<usize>);
    impl Serialize for Counted {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.set(self.0.get() + 1);
            Tick { n: 300 }.serialize(serializer)
        }
    }
    as_ann(ticks).run(async |ann| {
        let mut streams = open(in_each_mode(&ann, None)).await;
        let mut narrow =
            ann.events::<std::collections::HashMap<String, u8>>("tick", Value::Null).await?;
        let payload = Counted(0.into());
        ann.server().emit("tick", &payload).await?;
        emit(ann.server(), [1]).await;
        each_gives(&mut streams, &[300, 1]).await;
        assert_eq!(payload.0.get(), 1);
        assert!(narrow.next().await.unwrap().unwrap_err().to_string().contains("300"));
        assert!(matches!(narrow.next().await, Some(Ok(Item::Event(_)))));
        Ok(())
    });
}
