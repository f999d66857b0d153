//! Keeps the connections to Redis up, and fails calls at once while they are not.
//!
//! There are two connections, for commands and for the subscription. They come and go together, so
//! that a replica never accepts a client's message that it could not pass on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_server::replica::{StoreError, StoreFuture};
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, RedisError, RedisResult, ScriptInvocation,
};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::bus::Bus;
use crate::keys::Keys;
use crate::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    pub(crate) keys: Keys,
    pub(crate) bus: Bus,
    client: Client,
    timeout: Duration,
    /// The connection for commands, or why there is none.
    state: Mutex<Result<Connection, String>>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    commands: MultiplexedConnection,
    /// Signalled by a call that finds the connection useless.
    broken: Arc<Notify>,
}

pub(crate) fn failure(why: &'static str) -> RedisError {
    std::io::Error::other(why).into()
}

impl Link {
    pub(crate) fn new(client: Client, keys: Keys, bus: Bus, timeout: Duration) -> Self {
        Self { keys, bus, client, timeout, state: Mutex::new(Err("not connected yet".into())) }
    }

    /// The host and port, with no credentials.
    pub(crate) fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    pub(crate) fn connection(&self) -> Result<Connection, String> {
        lock(&self.state).clone()
    }

    /// Runs a store's commands, once: after a failure nobody knows whether they took effect.
    pub(crate) async fn call<T, F: Future<Output = RedisResult<T>>>(
        &self,
        commands: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, StoreError> {
        let failed = |why| StoreError::new(format!("Redis at {}: {why}", self.address()));
        let connection = self.connection().map_err(failed)?;
        self.in_time(commands(connection.commands)).await.map_err(|error| {
            // After a failover the old primary is read-only, and the address leads to the new one.
            if error.is_connection_dropped() && !error.is_timeout()
                || error.code() == Some("READONLY")
            {
                connection.broken.notify_one();
            }
            failed(error.to_string())
        })
    }

    pub(crate) fn run<T: FromRedisValue + Send + 'static>(
        &self,
        script: ScriptInvocation<'static>,
    ) -> StoreFuture<'_, T> {
        Box::pin(self.call(|mut commands| async move { script.invoke_async(&mut commands).await }))
    }

    async fn in_time<T>(&self, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
        timeout(self.timeout, work).await.unwrap_or_else(|_| {
            let why = format!("no answer within the `timeout` of {:?}", self.timeout);
            Err(std::io::Error::new(std::io::ErrorKind::TimedOut, why).into())
        })
    }

    /// Connects again and again until it is closed. `report` gets the first attempt's error, and is
    /// dropped if there is none.
    pub(crate) async fn maintain(
        self: Arc<Self>,
        mut closing: watch::Receiver<bool>,
        report: oneshot::Sender<RedisError>,
    ) {
        let (mut report, mut pause) = (Some(report), Duration::ZERO);
        loop {
            let attempt = async {
                sleep(pause).await;
                self.in_time(self.open()).await
            };
            let opened = tokio::select! {
                opened = attempt => opened,
                () = closed(&mut closing) => break,
            };
            let since = Instant::now();
            let outcome = match opened {
                Ok((connection, subscription)) => {
                    self.set(Ok(connection.clone()));
                    report = None;
                    tokio::select! {
                        outcome = self.bus.run(connection.commands, subscription, closed(&mut closing)) => outcome,
                        () = connection.broken.notified() => Err(failure("the connection broke, or is read-only")),
                    }
                }
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { break };
            self.set(Err(error.to_string()));
            if let Some(report) = report.take() {
                let _ = report.send(error);
            }
            let was_steady = since.elapsed() > LONGEST_PAUSE;
            pause = if was_steady {
                FIRST_PAUSE
            } else {
                (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
            };
        }
        *lock(&self.state) = Err("the connection was closed".into());
        self.bus.set_connected(false);
    }

    async fn open(&self) -> RedisResult<(Connection, PubSub)> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(Some(self.timeout));
        let mut commands =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;
        let mut subscription = self.client.get_async_pubsub().await?;
        subscription.subscribe(&self.bus.channel).await?;
        // This finds out whether the user may use the channel, before anyone relies on it.
        self.bus.greet(&mut commands).await?;
        Ok((Connection { commands, broken: Arc::default() }, subscription))
    }

    fn set(&self, state: Result<Connection, String>) {
        let address = self.address();
        let old = std::mem::replace(&mut *lock(&self.state), state.clone());
        match &state {
            Ok(_) => tracing::info!(address, "connected to Redis"),
            Err(error) if old.err().as_ref() == Some(error) => {}
            Err(error) => tracing::warn!(address, error, "Redis is unavailable; trying again"),
        }
        self.bus.set_connected(state.is_ok());
    }
}

async fn closed(closing: &mut watch::Receiver<bool>) {
    // An error means that every handle was dropped.
    let _ = closing.wait_for(|is_closing| *is_closing).await;
}
