//! Runs a test's body on each revision, and reports a failure.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use mcp_client::{BoxError, Cause, ClientBuilder, Revision};
use mcp_server::Server;

use crate::script::Script;
use crate::transcript::Transcript;
use crate::{Session, log};

type Starting<S> = Pin<Box<dyn Future<Output = Result<Server<S>, BoxError>>>>;

/// How to test a server whose state is of type `S`.
///
/// It starts runtimes of its own, so use it in a plain `#[test]`, not in a `#[tokio::test]`.
#[must_use = "call `run` to run the test"]
pub struct Test<S = ()> {
    server: Box<dyn Fn() -> Starting<S>>,
    client: Box<dyn Fn(ClientBuilder) -> ClientBuilder>,
    revisions: Vec<Revision>,
    is_paused: bool,
    deadline: Duration,
}

impl<S: Send + Sync + 'static> Test<S> {
    /// A test of the server that `server` makes. It is called anew for each revision.
    pub fn new<E: Into<BoxError>>(
        server: impl AsyncFn() -> Result<Server<S>, E> + 'static,
    ) -> Self {
        let server = Rc::new(server);
        Self {
            server: Box::new(move || {
                let server = Rc::clone(&server);
                Box::pin(async move { server().await.map_err(Into::into) })
            }),
            client: Box::new(|client| client),
            revisions: Revision::ALL.to_vec(),
            is_paused: true,
            deadline: Duration::from_secs(24 * 3600),
        }
    }

    /// Changes the client, for example to add an extension or to declare fewer capabilities.
    ///
    /// The client starts out able to answer every input request, and asks for every log message.
    /// Its `revision` and `on_wire` belong to the test, and cannot be changed.
    pub fn client(mut self, change: impl Fn(ClientBuilder) -> ClientBuilder + 'static) -> Self {
        let earlier = self.client;
        self.client = Box::new(move |client| change(earlier(client)));
        self
    }

    /// Runs only on the revisions in a range, such as `Revision::V2025_06_18..`.
    pub fn revisions(mut self, range: impl std::ops::RangeBounds<Revision>) -> Self {
        self.revisions.retain(|revision| range.contains(revision));
        self
    }

    /// Lets the clock run, for a server that waits on sockets or on threads of its own. A paused
    /// clock would jump to the next timeout meanwhile.
    pub fn real_time(mut self) -> Self {
        self.is_paused = false;
        self
    }

    /// Fails a body that takes longer than this on one revision. The default is a day, which a
    /// paused clock reaches at once when the body waits for something that never comes.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Runs `body` on each revision, newest first.
    ///
    /// # Panics
    /// With the revision and the transcript, if the body panics, fails or misses its deadline, if
    /// the server asks a question that has no scripted answer, or if an answer is left over.
    #[track_caller]
    pub fn run(&self, body: impl AsyncFn(Session<S>) -> Result<(), BoxError>) {
        assert!(!self.revisions.is_empty(), "the range given to `revisions` holds no revision");
        for &revision in &self.revisions {
            let (transcript, script) = (Arc::default(), Arc::<Script>::default());
            let attempt = || self.attempt(revision, &transcript, &script, &body);
            let outcome = catch_unwind(AssertUnwindSafe(attempt));
            let failure = outcome.unwrap_or_else(|panic| Err(message_of(&*panic))).err();
            // A missing answer is the cause of whatever the body then saw.
            if let Some(why) = script.unanswered().or(failure).or_else(|| script.unused()) {
                panic!("failed on revision {revision}: {why}\n\ntranscript:\n{transcript}");
            }
        }
    }

    fn attempt(
        &self,
        revision: Revision,
        transcript: &Arc<Transcript>,
        script: &Arc<Script>,
        body: &impl AsyncFn(Session<S>) -> Result<(), BoxError>,
    ) -> Result<(), String> {
        let _log = log::record(transcript);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .start_paused(self.is_paused)
            .build()
            .map_err(|error| format!("could not start a runtime: {error}"))?;
        let test = async {
            let server = (self.server)().await?;
            body(Session::open(server, revision, &self.client, transcript, script).await?).await
        };
        match runtime.block_on(async { tokio::time::timeout(self.deadline, test).await }) {
            Ok(outcome) => outcome.map_err(|error| Cause::new(error).to_string()),
            Err(_) => {
                Err(format!("the test was still waiting at its `deadline`, {:?}", self.deadline))
            }
        }
    }
}

impl<S> fmt::Debug for Test<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Test").field("revisions", &self.revisions).finish_non_exhaustive()
    }
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("the test panicked").to_owned()
}
