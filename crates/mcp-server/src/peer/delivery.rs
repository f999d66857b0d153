//! Chooses between a whole response and a stream, for a job that has an HTTP request of its own.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::exchange::Step;
use super::outlet::pump_from;
use super::{Job, Life, Outlet, Piece, Rejection, session};

/// How a job that has had to wait answers its HTTP request.
pub(crate) enum Delivered {
    /// It is done, or cancelled, and has sent nothing before.
    Whole(Box<Job>),
    Stream(mpsc::Receiver<Piece>),
    Refused(Box<Rejection>),
}

impl Job {
    /// Waits until it is known whether the response needs a stream.
    pub(crate) async fn deliver(mut self: Box<Self>, is_mute: bool) -> Delivered {
        if let Life::Session(..) = self.peer.life {
            return Box::pin(session::deliver(*self, is_mute)).await;
        }
        let first = self.first_step(is_mute).await;
        if let Some(Step::Done | Step::Cancelled) = first {
            return Delivered::Whole(self);
        }
        let opening = first.is_none().then(|| Piece::new(None, Bytes::new()));
        let (outlet, pieces) = Outlet::own(&self.peer.host, opening);
        pump_from(*self, outlet, first);
        Delivered::Stream(pieces)
    }

    /// A job that stays silent for long gets `None`, and should then have a stream, whose
    /// keep-alive comments hold its connection open.
    pub(super) async fn first_step(&mut self, is_mute: bool) -> Option<Step> {
        let host = Arc::clone(&self.peer.host);
        match is_mute {
            true => Some(self.step().await),
            false => host.runtime().timeout(host.limits().keep_alive, self.step()).await,
        }
    }
}
