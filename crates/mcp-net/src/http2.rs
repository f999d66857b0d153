//! Connections of HTTP/2, each of which many requests share.
//!
//! Each has a task, since no one request can drive it. Dropping a response resets its stream.

use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use h2::{Ping, PingPong, Reason, RecvStream};
use http::header::CONTENT_LENGTH;
use http::uri::Authority;
use http::{Method, Request, Response, Uri};
use hyper_util::rt::TokioIo;
use tokio::time::{sleep, timeout};

use crate::network::Io;
use crate::sync::lock;
use crate::{NetError, Reach};

/// The most streams on one connection, if the server allows as many.
const STREAMS: u32 = 1024;
/// What one response may have unread. The connection has room for that on every stream, so that a
/// response that waits holds up no other.
const WINDOW: u32 = 256 << 10;
const HEADER_SIZE: u32 = 256 << 10;

/// How often a connection is pinged, how long the answer may take, and how long it stays unused.
const UPKEEP: Duration = Duration::from_secs(30);

/// These are about one connection of HTTP/1.1, and HTTP/2 forbids them.
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

/// The open connections of a pool.
#[derive(Default)]
pub(crate) struct Trunks(Mutex<Vec<Arc<Trunk>>>);

struct Trunk {
    authority: Authority,
    reach: Reach,
    /// The limit that its host was vetted for.
    vetted: Reach,
    usage: Mutex<Usage>,
}

struct Usage {
    /// `None` once it takes no more requests.
    sender: Option<SendRequest<Bytes>>,
    streams: usize,
    is_idle: bool,
}

/// The right to one stream.
pub(crate) struct Seat {
    trunk: Arc<Trunk>,
    sender: SendRequest<Bytes>,
}

/// Why a request got no response.
pub(crate) enum Miss {
    /// The server is known not to have acted on it.
    Unprocessed(h2::Error),
    Failed(NetError),
}

impl Trunks {
    /// There is none if every connection is full. A listen stream may never end, so nothing waits.
    pub(crate) fn seat(&self, uri: &Uri, limit: Reach) -> Option<Seat> {
        let mut all = lock(&self.0);
        all.retain(|trunk| lock(&trunk.usage).sender.is_some());
        let fits = |it: &&Arc<Trunk>| uri.authority() == Some(&it.authority) && it.vetted <= limit;
        all.iter().filter(fits).find_map(|trunk| {
            let mut usage = lock(&trunk.usage);
            let mut sender = usage.sender.clone()?;
            if let Poll::Ready(Err(_)) = sender.poll_ready(&mut Context::from_waker(Waker::noop()))
            {
                usage.sender = None;
                return None;
            } else if usage.streams >= sender.current_max_send_streams().min(STREAMS as usize) {
                return None;
            }
            (usage.streams, usage.is_idle) = (usage.streams + 1, false);
            Some(Seat { trunk: trunk.clone(), sender })
        })
    }

    pub(crate) async fn open(
        &self,
        io: Box<dyn Io>,
        authority: Authority,
        reach: Reach,
        vetted: Reach,
    ) -> Result<Seat, h2::Error> {
        let handshake = Builder::new()
            .enable_push(false)
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW * STREAMS)
            .max_header_list_size(HEADER_SIZE)
            .handshake(TokioIo::new(io));
        let (sender, mut connection) = handshake.await?;
        let mut pings = connection.ping_pong().ok_or(Reason::INTERNAL_ERROR)?;
        // The server's settings come ahead of its answer, and say how many streams it takes.
        tokio::select! {
            ended = &mut connection => return Err(ended.err().unwrap_or(Reason::CANCEL.into())),
            pong = pings.ping(Ping::opaque()) => { pong?; }
        }
        let usage = Usage { sender: Some(sender.clone()), streams: 1, is_idle: false };
        let trunk = Arc::new(Trunk { authority, reach, vetted, usage: usage.into() });
        lock(&self.0).push(trunk.clone());
        let weak = Arc::downgrade(&trunk);
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = keep_up(&weak, pings) => {}
            }
            weak.upgrade().inspect(|trunk| trunk.retire());
        });
        Ok(Seat { trunk, sender })
    }
}

/// Returns when the server no longer answers. Every later request would be lost on the connection.
async fn keep_up(trunk: &Weak<Trunk>, mut pings: PingPong) {
    loop {
        sleep(UPKEEP).await;
        let is_needed = trunk.upgrade().is_some_and(|trunk| {
            let mut usage = lock(&trunk.usage);
            // Without its sender, the connection closes by itself.
            if usage.is_idle {
                usage.sender = None;
            }
            usage.is_idle = usage.streams == 0;
            usage.sender.is_some() || usage.streams > 0
        });
        if !is_needed {
            return sleep(UPKEEP).await;
        } else if !matches!(timeout(UPKEEP, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

impl Trunk {
    fn retire(&self) {
        lock(&self.usage).sender = None;
    }
}

impl Seat {
    pub(crate) async fn send(
        mut self,
        request: &Request<Bytes>,
    ) -> Result<(Response<Inflow>, Reach), Miss> {
        let (head, body) = (head(request).map_err(Miss::Failed)?, request.body());
        let response = match self.sender.send_request(head, body.is_empty()) {
            Ok((response, mut stream)) => {
                if !body.is_empty() {
                    // If the stream has ended already, its response says why.
                    let _ = stream.send_data(body.clone(), true);
                }
                response
            }
            Err(error) => {
                self.trunk.retire();
                return Err(Miss::Unprocessed(error));
            }
        };
        let response = response.await.map_err(|error| {
            // `h2` gives a server's GOAWAY only to the streams after the last one that it took.
            let is_unseen = error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM);
            if error.is_go_away() || error.is_io() {
                self.trunk.retire();
            }
            match error.is_remote() && is_unseen {
                true => Miss::Unprocessed(error),
                false => Miss::Failed(NetError::Stream(error.into())),
            }
        })?;
        let length = response.headers().get(CONTENT_LENGTH);
        let length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        let reach = self.trunk.reach;
        Ok((response.map(|stream| Inflow { stream, length, _seat: self }), reach))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.trunk.usage).streams -= 1;
    }
}

fn head(request: &Request<Bytes>) -> Result<Request<()>, NetError> {
    let (mut head, mut uri) = (Request::new(()), request.uri().clone().into_parts());
    if let Some((_, host)) = request.uri().authority().and_then(|it| it.as_str().rsplit_once('@')) {
        uri.authority = host.parse().ok();
    }
    *head.uri_mut() = Uri::from_parts(uri).map_err(|_| NetError::Relative)?;
    *head.method_mut() = request.method().clone();
    *head.headers_mut() = request.headers().clone();
    HOP_BY_HOP.iter().for_each(|name| drop(head.headers_mut().remove(*name)));
    if request.method() == Method::POST {
        head.headers_mut().insert(CONTENT_LENGTH, request.body().len().into());
    }
    Ok(head)
}

/// A body as it comes.
pub(crate) struct Inflow {
    stream: RecvStream,
    pub(crate) length: Option<u64>,
    _seat: Seat,
}

impl Inflow {
    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, NetError>> {
        let chunk = ready!(self.stream.poll_data(cx)).transpose();
        let chunk = chunk.map_err(|error| NetError::Stream(error.into()))?;
        // This fails only for more than has been received.
        let _ = self.stream.flow_control().release_capacity(chunk.as_ref().map_or(0, Bytes::len));
        Poll::Ready(Ok(chunk))
    }
}
