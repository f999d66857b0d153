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
use tokio::time::{Instant, timeout};

use crate::stage::{Record, Route, Stage};
use crate::{Caller, Session, log};

/// A shorter skip of the clock is usual: a client gives a legacy server 300 ms to ask for its roots.
const NOTABLE_SKIP: Duration = Duration::from_secs(1);

type Starting<S> = Pin<Box<dyn Future<Output = Result<Server<S>, BoxError>>>>;
type Routing<S> = Box<dyn Fn(&Server<S>) -> Route>;

/// How to test a server whose state is of type `S`.
///
/// It starts runtimes of its own, so use it in a plain `#[test]`, not in a `#[tokio::test]`.
///
/// ```
/// use mcp_server::Server;
/// use mcp_test::Test;
///
/// let server = async || Server::builder("clock", "1.0").tool("time", async || "noon").build();
/// Test::new(server).run(async |session| {
///     let result = session.call("time", ()).await?;
///     assert_eq!(result.content[0].as_text(), Some("noon"));
///     Ok(())
/// });
/// ```
#[must_use = "call `run` to run the test"]
pub struct Test<S = ()> {
    server: Box<dyn Fn() -> Starting<S>>,
    client: Box<dyn Fn(ClientBuilder) -> ClientBuilder>,
    caller: Caller,
    route: Routing<S>,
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
            caller: Caller::anonymous(),
            route: Box::new(|_| Route::Stream),
            revisions: Revision::ALL.to_vec(),
            is_paused: true,
            deadline: Duration::from_secs(24 * 3600),
        }
    }

    /// Runs the body as this caller, such as a [`Principal`](mcp_server::Principal), whose scopes
    /// are then enforced. [`Session::connect`] adds further callers.
    ///
    /// ```
    /// use mcp_server::{Principal, Server, Tool};
    /// use mcp_test::Test;
    ///
    /// let wipe = || Tool::new("wipe").scopes(["admin"]);
    /// Test::new(async move || Server::builder("disk", "1.0").tool(wipe(), async || "wiped").build())
    ///     .caller(Principal::new("ann").with_scopes(["read"]))
    ///     .run(async |ann| {
    ///         assert!(ann.call("wipe", ()).await.is_err());
    ///         Ok(())
    ///     });
    /// ```
    pub fn caller(mut self, caller: impl Into<Caller>) -> Self {
        self.caller = caller.into();
        self
    }

    /// Goes through HTTP, with no socket. `service` makes what a listener would serve: the server's
    /// [endpoint](Server::http), with its layers or in an axum router. It is called once for each
    /// revision, and all callers share what it gives.
    #[cfg(feature = "http")]
    pub fn http<T, B>(mut self, service: impl Fn(&Server<S>) -> T + 'static) -> Self
    where
        T: tower::Service<
                http::Request<mcp_server::http::Body>,
                Response = http::Response<B>,
                Error: Into<BoxError>,
                Future: Send + 'static,
            >,
        T: Clone + Send + Sync + 'static,
        B: http_body::Body<Data = bytes::Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.route = Box::new(move |server| Route::Http(crate::http::Front::new(service(server))));
        self
    }

    /// Changes each caller's client, for example to add an extension or to declare fewer
    /// capabilities.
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

    /// Lets the clock run, for a server that waits on sockets, child processes or threads of its own.
    ///
    /// By default tokio's clock is paused, and skips to the next timer whenever every task is waiting.
    /// That makes sleeps instant, but a call to a real database times out at once. If a test fails
    /// after the clock has skipped a second or more, its report suggests this method.
    ///
    /// ```
    /// # use {mcp_server::Server, mcp_test::Test};
    /// let test = Test::new(async || Server::builder("clock", "1.0").tool("time", async || "noon").build());
    /// test.real_time().run(async |session| Ok(session.call_ok("time", ()).await.map(drop)?));
    /// ```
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
            let record = Arc::<Record>::default();
            let failure = self.attempt(revision, &record, &body).err();
            // A missing answer is the cause of whatever the body then saw.
            if let Some(why) = record.unanswered().or(failure).or_else(|| record.unused()) {
                let transcript = record.transcript.show(None);
                panic!("failed on revision {revision}: {why}\n\ntranscript:\n{transcript}");
            }
        }
    }

    fn attempt(
        &self,
        revision: Revision,
        record: &Arc<Record>,
        body: &impl AsyncFn(Session<S>) -> Result<(), BoxError>,
    ) -> Result<(), String> {
        let _log = log::record(&record.transcript);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .start_paused(self.is_paused)
            .build()
            .map_err(|error| format!("could not start a runtime: {error}"))?;
        let test = async {
            let server = (self.server)().await?;
            let route = (self.route)(&server);
            let (stage, changing) = Stage::new(server, route, revision, record, &self.client);
            tokio::select! {
                outcome = async { body(Session::open(&stage, self.caller.clone()).await?).await } => outcome,
                never = changing => match never {},
            }
        };
        let now = || runtime.block_on(async { Instant::now() });
        let start = now();
        let run = || runtime.block_on(async { timeout(self.deadline, test).await });
        let why = match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(Ok(()))) => return Ok(()),
            Ok(Ok(Err(error))) => Cause::new(error).to_string(),
            Ok(Err(_)) => {
                format!("the test was still waiting at its `deadline`, {:?}", self.deadline)
            }
            Err(panic) => message_of(&*panic),
        };
        // A timeout may be the client's, the server's or a handler's own. Each moves the clock.
        Err(match now() - start {
            skipped if self.is_paused && skipped >= NOTABLE_SKIP => format!(
                "{why}\n\nhint: the test's clock is paused, and it skipped {skipped:?} while every \
                 task was waiting. That is as it should be if they only slept. But if the server \
                 waits for a socket, a thread or a child process, add `.real_time()` to the test."
            ),
            _ => why,
        })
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
