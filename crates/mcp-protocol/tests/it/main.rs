//! The crate's behaviour, through its public API.

mod headers;
mod lines;
mod seeded;
mod sse;
mod uri_template;
