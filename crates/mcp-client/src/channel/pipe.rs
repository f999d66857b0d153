//! Carries a channel over a byte stream, one message a line.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use mcp_protocol::lines::Decoder;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Channel;
use crate::Error;
use crate::message::{oversized, receive};
use crate::shared::Shared;

const READ_SIZE: usize = 64 * 1024;

/// How long the last lines of a channel that has ended may take to be written.
const FLUSH: Duration = Duration::from_secs(1);

/// Messages read in a row before their callers get a turn to take them.
const BURST: usize = 64;

pub(crate) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(crate) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A channel on streams whose other end is not ours to start or stop.
pub(crate) fn open(shared: &Arc<Shared>, reader: Reader, writer: Writer) -> Arc<Channel> {
    let channel = Channel::new(shared);
    let reading = channel.clone();
    tokio::spawn(async move {
        let _unwinding = EndOnDrop(&reading);
        tokio::select! {
            _ = reading.ended() => {}
            outcome = read(reading.clone(), reader) => reading.end(match outcome {
                Ok(()) => Error::transport("the server closed the connection"),
                Err(error) => Error::transport(error),
            }),
        }
    });
    let writing = channel.clone();
    channel.supervised_by(tokio::spawn(async move {
        if let Err(error) = write(writing.clone(), writer).await {
            writing.end(Error::transport(error));
        }
    }));
    channel
}

/// Fails the calls in flight if a callback panics in the reader.
pub(crate) struct EndOnDrop<'a>(pub(crate) &'a Channel);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.end(Error::transport("the task that read the server's messages has stopped"));
    }
}

/// Delivers messages until the stream ends.
pub(crate) async fn read(
    channel: Arc<Channel>,
    mut reader: impl AsyncRead + Unpin,
) -> io::Result<()> {
    let shared = &channel.shared;
    let mut decoder = Decoder::new(shared.limits.message_size);
    let mut buffer = BytesMut::new();
    let burst = BURST.min(shared.limits.queued_notifications);
    loop {
        if buffer.capacity() - buffer.len() < READ_SIZE / 4 {
            buffer.reserve(READ_SIZE);
        }
        let ended = reader.read_buf(&mut buffer).await? == 0;
        let next = if ended { Decoder::finish } else { Decoder::decode };
        let mut delivered = 0;
        while let Some(line) = next(&mut decoder, &mut buffer) {
            match line {
                Ok(line) => receive(shared, &line, |message| channel.deliver(message)),
                Err(line) => oversized(shared, &line).into_iter().for_each(|m| channel.deliver(m)),
            }
            delivered += 1;
            if delivered >= burst {
                delivered = 0;
                tokio::task::yield_now().await;
            }
        }
        if ended {
            return Ok(());
        }
    }
}

/// Writes messages until the channel ends, and then closes the stream.
pub(crate) async fn write(
    channel: Arc<Channel>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut lines = Vec::new();
    let writing = async {
        while channel.take_lines(&mut lines).await {
            writer.write_all(&lines).await?;
            writer.flush().await?;
        }
        writer.shutdown().await
    };
    let mut writing = std::pin::pin!(writing);
    tokio::select! {
        biased;
        outcome = &mut writing => outcome,
        _ = channel.ended() => tokio::time::timeout(FLUSH, writing).await.unwrap_or(Ok(())),
    }
}
