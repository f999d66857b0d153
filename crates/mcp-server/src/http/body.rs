//! Reads a request's body within the limits, and carries a response's.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::StatusCode;
use http_body::{Frame, SizeHint};
use mcp_protocol::sse::KEEP_ALIVE;
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep, sleep};

use super::respond::Refusal;
use crate::Limits;
use crate::error::BoxError;

/// What a declared length may reserve before its bytes arrive.
const MAX_RESERVED: usize = 1 << 20;

pub(super) async fn read(
    body: impl http_body::Body<Error: Into<BoxError>>,
    limits: &Limits,
) -> Result<Bytes, Refusal> {
    let too_long = || {
        let message = format!(
            "the message is over the `message_size` limit of {} bytes",
            limits.message_size
        );
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let declared =
        usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= limits.message_size);
    let declared = declared.ok_or_else(too_long)?;
    let (mut body, mut whole, mut timer) = (pin!(body), Vec::new(), None::<Pin<Box<Sleep>>>);
    poll_fn(|task| {
        while let Poll::Ready(frame) = body.as_mut().poll_frame(task) {
            let Some(frame) = frame else {
                return Poll::Ready(Ok(std::mem::take(&mut whole).into()));
            };
            let broken = |error| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    format!("the body could not be read: {error}"),
                )
            };
            let Ok(mut data) = frame.map_err(Into::into).map_err(broken)?.into_data() else {
                continue;
            };
            if whole.len() + data.remaining() > limits.message_size {
                return Poll::Ready(Err(too_long()));
            } else if whole.is_empty() && body.is_end_stream() {
                return Poll::Ready(Ok(data.copy_to_bytes(data.remaining())));
            }
            whole.reserve(declared.min(MAX_RESERVED).saturating_sub(whole.len()));
            whole.put(data);
        }
        // Most bodies come with their headers, and never need the timer.
        ready!(
            timer.get_or_insert_with(|| Box::pin(sleep(limits.body_timeout))).as_mut().poll(task)
        );
        let message = format!(
            "the body did not arrive within the `body_timeout` limit of {:?}",
            limits.body_timeout
        );
        Poll::Ready(Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message)))
    })
    .await
}

/// The body of an [`Endpoint`](super::Endpoint)'s response: whole, or a stream of events.
#[derive(Default)]
pub struct Body(Kind);

#[derive(Default)]
enum Kind {
    #[default]
    Empty,
    Whole(Bytes),
    Events {
        events: mpsc::Receiver<Bytes>,
        silence: Pin<Box<Sleep>>,
        keep_alive: Duration,
    },
}

impl Body {
    pub(super) fn events(events: mpsc::Receiver<Bytes>, keep_alive: Duration) -> Self {
        Self(Kind::Events { events, silence: Box::pin(sleep(keep_alive)), keep_alive })
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self(Kind::Whole(bytes))
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match &mut self.0 {
            Kind::Empty => None,
            Kind::Whole(bytes) => Some(std::mem::take(bytes)).inspect(|_| self.0 = Kind::Empty),
            Kind::Events { events, silence, keep_alive } => {
                let event = match events.poll_recv(task) {
                    Poll::Ready(event) => event,
                    Poll::Pending => {
                        ready!(silence.as_mut().poll(task).map(|()| Some(KEEP_ALIVE.into())))
                    }
                };
                silence.as_mut().reset(Instant::now() + *keep_alive);
                event
            }
        };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.0, Kind::Empty)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Kind::Empty => SizeHint::with_exact(0),
            Kind::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Kind::Events { .. } => SizeHint::new(),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
