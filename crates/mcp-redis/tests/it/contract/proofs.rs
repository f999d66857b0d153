//! The contract of `ReplayStore`.

use futures_util::future::join_all;
use mcp_server::auth::{MemoryReplayStore, ReplayStore};

use crate::support::{Backend, LONG, SHORT, outlast_short};

on_both!(a_proof_is_new_once, a_proof_is_forgotten_after_its_time);

async fn store(backend: &Backend) -> Box<dyn ReplayStore> {
    match backend {
        Backend::Memory(..) => Box::new(MemoryReplayStore::default()),
        Backend::Redis(server) => Box::new(server.connect().await),
    }
}

async fn a_proof_is_new_once(backend: Backend) {
    let store = store(&backend).await;
    let racing =
        join_all(["ann", "ann", "bob"].map(|caller| store.insert(caller, "one", LONG))).await;
    assert_eq!(racing.iter().filter(|is_new| *is_new.as_ref().unwrap()).count(), 1);
    assert!(store.insert("ann", "two", LONG).await.unwrap());
}

async fn a_proof_is_forgotten_after_its_time(backend: Backend) {
    let store = store(&backend).await;
    assert!(store.insert("ann", "one", SHORT).await.unwrap());
    outlast_short().await;
    assert!(store.insert("ann", "one", SHORT).await.unwrap());
}
