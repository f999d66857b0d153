//! The DPoP proofs that any replica has accepted: one empty key each, until it expires.

use std::time::Duration;

use mcp_server::auth::ReplayStore;
use mcp_server::replica::StoreFuture;

use crate::Redis;
use crate::keys::millis;

impl ReplayStore for Redis {
    fn insert<'a>(&'a self, _: &'a str, proof: &'a str, ttl: Duration) -> StoreFuture<'a, bool> {
        let mut set = redis::cmd("SET");
        set.arg(self.link.keys.key("proof", &[proof])).arg("").arg("NX");
        set.arg("PX").arg(millis(ttl).max(1));
        Box::pin(self.link.call(|mut commands| async move { set.query_async(&mut commands).await }))
    }
}
