//! The contract of `TaskStore`.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_server::tasks::StoredTask;

use super::RECORD;
use crate::support::{Backend, LONG, SHORT, outlast_short};

on_both!(
    a_task_is_found_by_every_replica,
    one_of_racing_swaps_wins,
    a_lease_runs_out_and_can_be_renewed,
    an_expired_task_stays_unknown_and_frees_its_place,
    a_swap_sets_the_expiry,
);

async fn a_task_is_found_by_every_replica(backend: Backend) {
    let (one, other) = (backend.tasks().await, backend.tasks().await);
    assert!(one.create("a", RECORD, Duration::MAX, Duration::MAX, usize::MAX).await.unwrap());
    assert_eq!(other.load("a").await.unwrap(), Some(StoredTask::new(RECORD, true)));
    assert!(!other.create("b", RECORD, LONG, LONG, 1).await.unwrap());
    assert_eq!(other.load("b").await.unwrap(), None);
}

async fn one_of_racing_swaps_wins(backend: Backend) {
    let (stores, records) = ([backend.tasks().await, backend.tasks().await], ["x", "y"]);
    stores[0].create("a", RECORD, LONG, LONG, 1).await.unwrap();
    let swaps =
        join_all([0, 1].map(|n| stores[n].swap("a", RECORD, records[n].into(), LONG))).await;
    let winners: Vec<_> = (0..2).filter(|&n| *swaps[n].as_ref().unwrap()).collect();
    assert_eq!(winners.len(), 1);
    let expected = StoredTask::new(records[winners[0]].into(), true);
    assert_eq!(stores[0].load("a").await.unwrap(), Some(expected));
}

async fn a_lease_runs_out_and_can_be_renewed(backend: Backend) {
    let store = backend.tasks().await;
    store.create("a", RECORD, LONG, SHORT, 1).await.unwrap();
    outlast_short().await;
    assert!(store.swap("a", RECORD, "new".into(), LONG).await.unwrap());
    assert_eq!(store.load("a").await.unwrap(), Some(StoredTask::new("new".into(), false)));
    store.renew("a", LONG).await.unwrap();
    assert!(store.load("a").await.unwrap().unwrap().is_leased);
}

async fn an_expired_task_stays_unknown_and_frees_its_place(backend: Backend) {
    let store = backend.tasks().await;
    store.create("kept", RECORD, LONG, LONG, 2).await.unwrap();
    store.create("a", RECORD, SHORT, LONG, 2).await.unwrap();
    store.renew("a", LONG).await.unwrap();
    outlast_short().await;
    store.renew("a", LONG).await.unwrap();
    assert!(!store.swap("a", RECORD, RECORD, LONG).await.unwrap());
    assert_eq!(store.load("a").await.unwrap(), None);
    assert!(store.create("b", RECORD, LONG, LONG, 2).await.unwrap());
    assert!(!store.create("c", RECORD, LONG, LONG, 2).await.unwrap());
}

async fn a_swap_sets_the_expiry(backend: Backend) {
    let store = backend.tasks().await;
    store.create("a", RECORD, LONG, LONG, 1).await.unwrap();
    assert!(store.swap("a", RECORD, RECORD, SHORT).await.unwrap());
    outlast_short().await;
    assert_eq!(store.load("a").await.unwrap(), None);
    assert!(store.create("b", RECORD, LONG, LONG, 1).await.unwrap());
}
