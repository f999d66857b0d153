//! Where a server is, and how to reach it again.

use std::fmt;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::channel::pipe;
use crate::link::{Connection, Link};
use crate::shared::Shared;
use crate::{ClientBuilder, Result};

/// Where a server is. [`ClientBuilder::connect`] makes one from a URL or from a `Command`.
pub struct Transport(Kind);

enum Kind {
    Streams(pipe::Reader, pipe::Writer),
    #[cfg(feature = "process")]
    Command(Box<tokio::process::Command>),
    #[cfg(feature = "http")]
    Url(String),
}

impl Transport {
    /// A server at the other end of two byte streams, which carry one message a line.
    pub fn streams(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self(Kind::Streams(Box::new(reader), Box::new(writer)))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

#[cfg(feature = "process")]
impl From<tokio::process::Command> for Transport {
    fn from(command: tokio::process::Command) -> Self {
        Self(Kind::Command(Box::new(command)))
    }
}

#[cfg(feature = "process")]
impl From<std::process::Command> for Transport {
    fn from(command: std::process::Command) -> Self {
        tokio::process::Command::from(command).into()
    }
}

macro_rules! from_url {
    ($($kind:ty),*) => {$(
        #[cfg(feature = "http")]
        impl From<$kind> for Transport {
            fn from(url: $kind) -> Self {
                Self(Kind::Url(url.to_string()))
            }
        }
    )*};
}

from_url!(&str, String, &String, url::Url, &url::Url);

pub(crate) enum Dialer {
    /// Streams cannot be opened a second time.
    Streams(Arc<Connection>),
    #[cfg(feature = "process")]
    Process(Box<crate::process::Launcher>),
    #[cfg(feature = "http")]
    Http(Arc<crate::http::Endpoint>),
}

impl Dialer {
    #[cfg_attr(not(any(feature = "http", feature = "process")), allow(unused_variables))]
    pub(crate) fn new(
        transport: Transport,
        shared: &Arc<Shared>,
        builder: &ClientBuilder,
    ) -> Result<Self> {
        Ok(match transport.0 {
            Kind::Streams(reader, writer) => {
                let channel = pipe::open(shared, reader, writer);
                Self::Streams(Arc::new(Connection(Link::Channel(channel))))
            }
            #[cfg(feature = "process")]
            Kind::Command(command) => {
                let launcher = crate::process::Launcher::new(*command, builder.on_stderr.clone());
                Self::Process(Box::new(launcher))
            }
            #[cfg(feature = "http")]
            Kind::Url(url) => {
                Self::Http(crate::http::Endpoint::new(shared, &url, builder.http.clone())?)
            }
        })
    }

    /// A connection to negotiate on. A child that is still running is kept.
    #[cfg_attr(not(feature = "process"), allow(unused_variables))]
    pub(crate) fn dial(
        &self,
        shared: &Arc<Shared>,
        last: Option<&Arc<Connection>>,
    ) -> Result<Arc<Connection>> {
        match self {
            Self::Streams(connection) => {
                connection.0.ending().get().map_or_else(|| Ok(connection.clone()), Err)
            }
            #[cfg(feature = "process")]
            Self::Process(launcher) => match last.filter(|last| last.0.ending().get().is_none()) {
                Some(running) => Ok(running.clone()),
                None => Ok(Arc::new(Connection(Link::Channel(launcher.launch(shared)?)))),
            },
            #[cfg(feature = "http")]
            Self::Http(endpoint) => {
                Ok(Arc::new(Connection(Link::Http(crate::http::Streamable::new(endpoint)))))
            }
        }
    }

    pub(crate) fn can_redial(&self) -> bool {
        !matches!(self, Self::Streams(_))
    }

    /// OpenTelemetry's name for the transport.
    pub(crate) fn network_transport(&self) -> &'static str {
        #[cfg(feature = "http")]
        if let Self::Http(_) = self {
            return "tcp";
        }
        "pipe"
    }
}
