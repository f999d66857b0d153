//! Copies warnings and errors into the transcript, since the cause of an internal error is only there.

use std::fmt::{Debug, Write};
use std::sync::{Arc, OnceLock};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};

use crate::transcript::Transcript;

/// Records this thread's log until the guard is dropped, unless the test has its own subscriber.
pub(crate) fn record(transcript: &Arc<Transcript>) -> Option<DefaultGuard> {
    // While only one subscriber exists, `tracing` lets whichever thread first reaches an event
    // decide for all threads whether it is wanted. A second one makes it ask each time.
    static SECOND: OnceLock<Dispatch> = OnceLock::new();
    SECOND.get_or_init(|| Dispatch::new(NoSubscriber::new()));
    tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>())
        .then(|| tracing::subscriber::set_default(Recorder(Arc::clone(transcript))))
}

struct Recorder(Arc<Transcript>);

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        self.0.log(line);
    }

    // Spans are never enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
