//! The sessions of legacy clients. The script beside this file has the layout and the rules.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use mcp_server::Limits;
use mcp_server::replica::{Replay, SessionStore, StoreError, StoreFuture};
use redis::{Script, ScriptInvocation};

use crate::Redis;
use crate::keys::millis;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(include_str!("../prelude.lua"), include_str!("script.lua")))
});

impl Redis {
    fn on_session(&self, method: &str, id: &str, idle: Duration) -> ScriptInvocation<'static> {
        let (keys, mut script) = (&self.link.keys, SCRIPT.prepare_invoke());
        script.key(keys.key("sessions", &[])).key(keys.key("session", &[id]));
        script.arg(method).arg(millis(idle));
        script
    }

    fn on_stream(&self, method: &str, id: &str, stream: &str) -> ScriptInvocation<'static> {
        let mut script = self.on_session(method, id, Duration::ZERO);
        script.key(self.link.keys.key("stream", &[id, stream]));
        script
    }
}

impl SessionStore for Redis {
    fn create<'a>(
        &'a self,
        id: &'a str,
        record: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let mut script = self.on_session("create", id, limits.session_idle);
        script.arg(&*record).arg(limits.sessions);
        self.link.run(script)
    }

    fn load<'a>(&'a self, id: &'a str, limits: &'a Limits) -> StoreFuture<'a, Option<Bytes>> {
        self.link.run(self.on_session("load", id, limits.session_idle))
    }

    fn swap<'a>(
        &'a self,
        id: &'a str,
        old: Bytes,
        new: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let mut script = self.on_session("swap", id, limits.session_idle);
        script.arg(&*old).arg(&*new);
        self.link.run(script)
    }

    fn remove<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        self.link.run(self.on_session("remove", id, Duration::ZERO))
    }

    fn hold<'a>(
        &'a self,
        id: &'a str,
        holder: &'a str,
        lease: Duration,
        limits: &'a Limits,
    ) -> StoreFuture<'a, bool> {
        let mut script = self.on_session("hold", id, limits.session_idle);
        script.arg(holder).arg(millis(lease));
        self.link.run(script)
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        sequence: u64,
        message: Bytes,
        limits: &'a Limits,
    ) -> StoreFuture<'a, ()> {
        let mut script = self.on_stream("append", id, stream);
        script.arg(sequence).arg([&sequence.to_be_bytes()[..], &message].concat());
        script.arg(limits.replay_size).arg(millis(limits.replay_age));
        self.link.run(script)
    }

    fn replay<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        after: u64,
        _: &'a Limits,
    ) -> StoreFuture<'a, Replay> {
        let mut script = self.on_stream("replay", id, stream);
        script.arg(stream).arg(after);
        Box::pin(async move {
            let (is_held, entries): (bool, Vec<Bytes>) = self.link.run(script).await?;
            let messages = entries.iter().map(|entry| {
                let sequence = entry
                    .first_chunk()
                    .ok_or_else(|| StoreError::new("a stored message is cut short"))?;
                Ok((u64::from_be_bytes(*sequence), entry.slice(sequence.len()..)))
            });
            Ok(Replay::new(messages.collect::<Result<_, StoreError>>()?, is_held))
        })
    }
}
