//! The server that the tests run several of.

use mcp_redis::Redis;
use mcp_server::http::Endpoint;
use mcp_server::replica::{EventBus, SessionStore};
use mcp_server::{Context, Limits, Result, Server, ServerBuilder};
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct State {
    /// Lets the `wait` tool end.
    pub(crate) release: Notify,
    /// Signalled when the `wait` tool has stopped, for any reason.
    pub(crate) stopped: Notify,
}

async fn hello() -> &'static str {
    "hello"
}

async fn ask(cx: Context<State>) -> Result<String> {
    let (first, second) = (cx.confirm("first", "One?").await?, cx.confirm("second", "Two?").await?);
    Ok(format!("{first} {second}"))
}

async fn wait(cx: Context<State>) -> &'static str {
    struct Stop<'a>(&'a Notify);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.notify_one();
        }
    }
    let _stop = Stop(&cx.state().stopped);
    cx.progress(1.0, None, None);
    cx.state().release.notified().await;
    cx.progress(2.0, None, None);
    "released"
}

pub(crate) fn builder() -> ServerBuilder<State> {
    Server::builder("app", "1.0")
        .state(State::default())
        .limits(Limits::default().with_keep_alive(super::LONG))
        .tool("hello", hello)
        .tool("ask", ask)
        .tool("wait", wait)
        .resource("note://a", hello)
}

pub(crate) struct Replica {
    pub(crate) server: Server<State>,
    pub(super) endpoint: Endpoint,
}

impl Replica {
    pub(super) fn new(
        builder: ServerBuilder<State>,
        bus: impl EventBus,
        sessions: impl SessionStore,
    ) -> Self {
        let server = builder.event_bus(bus).build().unwrap();
        Self { endpoint: server.http().sessions(sessions), server }
    }

    pub(crate) fn on(builder: ServerBuilder<State>, redis: &Redis) -> Self {
        Self::new(builder, redis.clone(), redis.clone())
    }
}
