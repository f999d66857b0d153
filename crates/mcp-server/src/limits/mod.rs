//! The bounds on everything that a peer can make grow.

mod budget;
mod caller;
mod holdings;
mod ledger;
mod trim;

use std::time::Duration;

use mcp_protocol::json::Bounds;
use mcp_types::{ErrorCode, ErrorObject};

pub use self::budget::{Budget, Held, Share};
pub use self::caller::Caller;
pub use self::holdings::Holdings;
#[cfg(any(feature = "endpoint", feature = "webhooks"))]
pub(crate) use self::ledger::ceiling;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A share of the `memory` limit up to this size is a small one, and a reply of it is not counted.
pub(crate) const SMALL_MESSAGE: usize = 32 * KIB;

/// About the memory that watching a resource takes.
pub(crate) fn watch_size(uri: &str) -> usize {
    2 * uri.len() + 384
}

/// Bytes to keep. A `Vec` that has grown has up to as much room again, which no share would count.
pub(crate) fn exact(bytes: Vec<u8>) -> bytes::Bytes {
    bytes.into_boxed_slice().into()
}

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident, $with:ident: $type:ty = $default:expr;)*) => {
        /// A server's limits. An error that a limit causes names its field.
        ///
        /// ```
        /// let limits = mcp_server::Limits::default().with_message_size(1 << 20);
        /// let server = mcp_server::Server::builder("small", "1.0").limits(limits).build()?;
        /// # Ok::<_, mcp_server::BuildError>(())
        /// ```
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Limits {
            $($(#[$doc])* pub $name: $type,)*
            /// The limits whose setters were called.
            explicit: Vec<&'static str>,
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* explicit: Vec::new() }
            }
        }

        impl Limits {$(
            #[doc = concat!("Sets [`", stringify!($name), "`](Self::", stringify!($name), ").")]
            #[must_use]
            pub fn $with(mut self, $name: $type) -> Self {
                self.explicit.push(stringify!($name));
                Self { $name, ..self }
            }
        )*}
    };
}

limits! {
    /// The bytes of one message, in either direction. 32 MiB.
    message_size, with_message_size: usize = 32 * MIB;
    /// The memory that one message may take once it is decoded, which for many small values is far
    /// more than its length. 160 MiB. Unless you set it, it rises with `message_size`.
    message_memory, with_message_memory: usize = 160 * MIB;
    /// The memory of all that is held for clients, such as connections, unfinished requests and unsent
    /// replies. 448 MiB. Unless you set it, it rises
    /// with `message_memory`.
    memory, with_memory: usize = 448 * MIB;
    /// How deep a message's arrays and objects may nest. 128; more than 512 counts as 512.
    json_depth, with_json_depth: usize = 128;
    /// Unanswered requests on one connection of stdio or HTTP/2, or in one session or batch. 1,024.
    requests_in_flight, with_requests_in_flight: usize = 1024;
    /// Entries on one page of a listing. 1,000, because some hosts read only the first page.
    page_size, with_page_size: usize = 1000;
    /// How often one call may ask for input. 16.
    input_rounds, with_input_rounds: usize = 16;
    /// How long a question waits for its answer, and so how long sealed state is valid. 10 min.
    input_timeout, with_input_timeout: Duration = Duration::from_secs(600);
    /// The bytes of progress and log messages that one call holds for a slow reader. Past it the
    /// oldest are dropped. 1 MiB.
    notification_backlog, with_notification_backlog: usize = MIB;
    /// Open listen streams, and legacy calls and streams that wait for their client. 50,000.
    listeners, with_listeners: usize = 50_000;
    /// The resources that one listen stream or legacy client may watch. 1,000.
    subscriptions, with_subscriptions: usize = 1000;
    /// Sessions of legacy HTTP clients. When full, an idle one goes, never one with an open stream or
    /// a call that waits. 10,000.
    sessions, with_sessions: usize = 10_000;
    /// How long a session outlives its last use. 24 h.
    session_idle, with_session_idle: Duration = Duration::from_secs(24 * 3600);
    /// The bytes of a session's record: its client's identity, capabilities and subscriptions. 64 KiB.
    session_size, with_session_size: usize = 64 * KIB;
    /// The bytes of all records in the in-memory session store. 64 MiB.
    session_memory, with_session_memory: usize = 64 * MIB;
    /// The bytes of one legacy stream that are kept for resumption, besides its newest message. 256 KiB.
    replay_size, with_replay_size: usize = 256 * KIB;
    /// The bytes of all streams that one process keeps for resumption. 64 MiB.
    replay_memory, with_replay_memory: usize = 64 * MIB;
    /// How long a legacy stream can be resumed after its newest message, and how long its call goes
    /// on with nobody reading it. 5 min.
    replay_age, with_replay_age: Duration = Duration::from_secs(300);
    /// Open connections of one listener. At the limit, the longest idle one of the caller that has most
    /// is closed. Each also counts 16 KiB against `memory`. 50,000, or fewer if the limit on open files
    /// is lower.
    connections, with_connections: usize = 50_000;
    /// The bytes of an HTTP request's line and headers. 128 KiB; less than 8 KiB counts as that.
    header_size, with_header_size: usize = 128 * KIB;
    /// How long an HTTP connection may take to send a request's headers, idle time included. 620 s,
    /// which outlasts load balancers that keep a connection for 600 s.
    header_timeout, with_header_timeout: Duration = Duration::from_secs(620);
    /// How long an HTTP request may take to send its body. 60 s.
    body_timeout, with_body_timeout: Duration = Duration::from_secs(60);
    /// How long an HTTP client may leave a response unread. 60 s.
    write_timeout, with_write_timeout: Duration = Duration::from_secs(60);
    /// The longest silence on an HTTP response before a keep-alive comment. 15 s.
    keep_alive, with_keep_alive: Duration = Duration::from_secs(15);
    /// How long calls may go on after a shutdown, or after stdin closes. 10 s.
    shutdown_grace, with_shutdown_grace: Duration = Duration::from_secs(10);
}

impl Limits {
    /// Cuts each time to ten years, so that adding it to a clock cannot overflow, and lets the
    /// limits on memory follow those that were raised.
    pub(crate) fn settled(mut self) -> Self {
        let default = Self::default();
        let is_set = |name, value, default| value != default || self.explicit.contains(&name);
        if !is_set("message_memory", self.message_memory, default.message_memory) {
            self.message_memory = self.message_memory.max(self.message_size.saturating_mul(5));
        }
        if !is_set("memory", self.memory, default.memory) {
            self.memory = self.memory.max(self.message_memory.saturating_mul(2));
        }
        for time in [
            &mut self.input_timeout,
            &mut self.session_idle,
            &mut self.replay_age,
            &mut self.header_timeout,
            &mut self.body_timeout,
            &mut self.write_timeout,
            &mut self.keep_alive,
            &mut self.shutdown_grace,
        ] {
            *time = Duration::from_secs(10 * 365 * 24 * 3600).min(*time);
        }
        self
    }

    pub(crate) fn bounds(&self) -> Bounds {
        Bounds::new(self.json_depth, self.message_memory)
    }

    pub(crate) fn check_subscriptions(&self, count: usize) -> Result<(), ErrorObject> {
        let limit = self.subscriptions;
        if count > limit {
            let message =
                format!("{count} subscriptions are over the `subscriptions` limit of {limit}");
            return Err(ErrorObject::new(ErrorCode::INVALID_PARAMS, message));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_memory_follows_the_message_size_unless_it_was_set() {
        let large = || Limits::default().with_message_size(100 * MIB);
        let memory = |limits: Limits| (limits.message_memory / MIB, limits.memory / MIB);
        assert_eq!(memory(large().settled()), (500, 1000));
        let as_the_defaults = large().with_message_memory(160 * MIB).with_memory(448 * MIB);
        assert_eq!(memory(as_the_defaults.settled()), (160, 448));
    }
}
