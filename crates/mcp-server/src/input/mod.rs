//! Asking the client for input: the handler's side, and how each kind of client is asked.

mod ask;
mod continuation;
mod key_ring;
mod ledger;
mod question;
pub(crate) mod rounds;
mod seal;

pub use ask::Answer;
pub use continuation::{Continuation, Round};
pub use key_ring::KeyRing;
pub(crate) use ledger::Ledger;
pub use question::Question;
