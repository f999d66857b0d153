//! The crate's behaviour, through its public API.

mod headers;
mod lines;
mod seeded;
#[cfg(feature = "skills")]
mod skills;
mod sse;
mod uri_template;
