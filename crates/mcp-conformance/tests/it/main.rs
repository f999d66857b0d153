//! The parts of the fixtures that the suite does not test.

mod context;
mod stdio;
