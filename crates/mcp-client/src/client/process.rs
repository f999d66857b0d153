//! The settings for a server that runs as a child process, and what the child wrote.

use std::sync::Arc;

use crate::{Client, ClientBuilder};

/// Settings for a server that a `Command` starts. With any other server, `connect` fails. A `Host`
/// applies them only to the servers that it starts.
impl ClientBuilder {
    /// Takes each line of a child's standard error, which otherwise goes to this process's own.
    pub fn on_stderr(mut self, take: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.transport.process.stderr = Some(Arc::new(take));
        self.for_child("on_stderr")
    }

    /// Keeps a child's standard error out of this process's own. [`Client::stderr`] and
    /// [`Error::Exited`](crate::Error::Exited) still have its last lines.
    pub fn capture_stderr(self) -> Self {
        self.for_child("capture_stderr").on_stderr(|_| {})
    }

    /// Leaves the `Command`'s environment as it is, so that the child gets every variable of this
    /// process, secrets included.
    ///
    /// By default it inherits only those that programs need to run, such as `PATH`, `HOME`, the
    /// locale, proxies and certificates, and gets those that its `Command` sets.
    pub fn inherit_whole_environment(mut self) -> Self {
        self.transport.process.inherits_whole_environment = true;
        self.for_child("inherit_whole_environment")
    }

    fn for_child(mut self, setting: &'static str) -> Self {
        self.transport.for_child.get_or_insert(setting);
        self
    }
}

impl Client {
    /// The last 200 lines that the newest child wrote to standard error, without control
    /// characters. It is empty if the server is not a child.
    pub fn stderr(&self) -> String {
        self.0.stderr.text()
    }
}
