//! Serves one client on a byte stream, a message to a line: stdio, or any reader and writer.

mod connection;
mod output;
mod session;
#[cfg(feature = "stdio")]
mod stdio;

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use mcp_protocol::lines::Decoder;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, sleep, timeout};

use self::connection::Connection;
use crate::Server;
use crate::server::Core;

const READ_SIZE: usize = 64 * 1024;

/// At the `requests_in_flight` limit, reading pauses for a free place. After this long without
/// one, further requests are refused, so that the cancellations and answers behind them arrive.
const STALL: Duration = Duration::from_secs(1);

type Reader = Pin<Box<dyn AsyncRead + Send>>;
type Writer = Pin<Box<dyn AsyncWrite + Send>>;

impl<S> Server<S> {
    /// Serves the client that started this process, until it closes stdin or the server is
    /// [shut down](Self::shutdown).
    ///
    /// On Unix the protocol moves to private descriptors. From then on `println!` writes to stderr
    /// and stdin is empty, also for child processes, so that nothing can corrupt the stream.
    ///
    /// # Errors
    /// If reading or writing fails, other than by the client going away.
    #[cfg(feature = "stdio")]
    pub async fn serve_stdio(&self) -> io::Result<()> {
        let (reader, writer) = stdio::take()?;
        serve(Arc::clone(&self.core), reader, writer).await
    }

    /// Serves one client as [`serve_stdio`](Self::serve_stdio) does, on any stream of bytes, such
    /// as a socket or an in-memory pipe.
    ///
    /// # Errors
    /// If reading or writing fails, other than by the client going away.
    pub async fn serve_stream(
        &self,
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> io::Result<()> {
        serve(Arc::clone(&self.core), Box::pin(reader), Box::pin(writer)).await
    }
}

async fn serve(core: Arc<Core>, reader: Reader, writer: Writer) -> io::Result<()> {
    let outcome = run(&core, reader, writer).await;
    core.finish_background().await;
    match outcome {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

async fn run(core: &Arc<Core>, mut reader: Reader, mut writer: Writer) -> io::Result<()> {
    let (mut connection, mut sent) = Connection::new(Arc::clone(core));
    let (mut decoder, mut input) = (Decoder::new(core.limits.message_size), BytesMut::new());
    let (mut closing, mut stall, mut grace) =
        (pin!(core.closing()), pin!(sleep(STALL)), pin!(sleep(STALL)));
    let (mut is_open, mut at_end) = (true, false);
    loop {
        let mut needs_input = false;
        while is_open && !connection.output.is_full() && !connection.is_waiting() {
            let line = if at_end { decoder.finish(&mut input) } else { decoder.decode(&mut input) };
            match line {
                Some(line) => connection.receive(line),
                None if at_end => {
                    is_open = false;
                    connection.wind_down();
                    grace.as_mut().reset(Instant::now() + core.limits.shutdown_grace);
                }
                None => {
                    needs_input = true;
                    break;
                }
            }
            if connection.is_waiting() {
                stall.as_mut().reset(Instant::now() + STALL);
            }
        }
        if !is_open && connection.is_idle() && connection.output.is_empty() {
            return Ok(());
        }
        if needs_input {
            make_room(&mut input);
        }
        let has_room = !connection.output.is_full();
        tokio::select! {
            written = connection.output.write_to(&mut writer), if !connection.output.is_empty() => written?,
            read = reader.read_buf(&mut input), if needs_input => at_end = read? == 0,
            Some(first) = sent.recv(), if has_room => {
                connection.forward(first);
                while !connection.output.is_full() && let Ok(next) = sent.try_recv() {
                    connection.forward(next);
                }
            }
            messages = session::changes(connection.legacy.as_deref()), if has_room && is_open => {
                messages.iter().for_each(|message| connection.output.push(message));
            }
            () = &mut stall, if has_room && connection.is_waiting() => connection.stop_waiting(),
            () = &mut closing, if is_open => {
                is_open = false;
                connection.wind_down();
                grace.as_mut().reset(Instant::now() + core.limits.shutdown_grace);
            }
            () = &mut grace, if !is_open => break,
        }
    }
    connection.abandon();
    timeout(STALL, connection.output.write_to(&mut writer)).await.unwrap_or(Ok(()))
}

fn make_room(input: &mut BytesMut) {
    if input.is_empty() && input.try_reclaim(16 * READ_SIZE) {
        // A long message has made the buffer grow, and is over.
        *input = BytesMut::new();
    }
    if input.capacity() - input.len() < READ_SIZE / 4 {
        input.reserve(READ_SIZE);
    }
}
