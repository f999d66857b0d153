//! Decides whose question it is. A legacy server on stdio does not say which call it asks for.
//!
//! With one client, any open call can carry a question. With many, a question goes to a call only
//! if no other call could have caused it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mcp_client::types::{ErrorObject, InputRequest};
use mcp_client::{BoxError, Client};
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::parked::{Aside, put};
use super::{failure, lock};

pub(super) struct Attribution {
    many_clients: bool,
    upstream_is_process: bool,
    open: Mutex<Vec<Sender<Aside>>>,
    /// A call was given up. The upstream never says when it has stopped working on such a call.
    abandoned: AtomicBool,
}

impl Attribution {
    pub(super) fn new(many_clients: bool, upstream_is_process: bool) -> Self {
        Self { many_clients, upstream_is_process, open: Mutex::default(), abandoned: false.into() }
    }

    pub(super) fn opened(&self, call: &Sender<Aside>) {
        if !self.many_clients {
            let mut open = lock(&self.open);
            open.retain(|call| !call.is_closed());
            open.push(call.clone());
        }
    }

    /// Takes a question that the upstream's connection could not tie to one call.
    pub(super) async fn place(self: Arc<Self>, question: InputRequest) -> Result<Value, BoxError> {
        let newest = lock(&self.open).iter().rfind(|call| !call.is_closed()).cloned();
        match newest {
            Some(call) => put(call, question).await,
            None => Err(failure("cannot tell which client this request is for; ask during a call, while no other is running").into()),
        }
    }

    pub(super) fn abandoned(&self) {
        self.abandoned.store(true, Relaxed);
    }

    /// Whether what seems to belong to the only open call may be left over from another client's.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.many_clients && self.upstream_is_process && self.abandoned.load(Relaxed)
    }

    /// Ends the doubt with a new process, and gives the error for the call that met it.
    pub(super) fn start_afresh(&self, upstream: &Client) -> ErrorObject {
        upstream.disconnect();
        self.abandoned.store(false, Relaxed);
        failure(
            "the server asked a question that may belong to a cancelled call of another client, \
             so it was restarted; call again",
        )
    }
}
