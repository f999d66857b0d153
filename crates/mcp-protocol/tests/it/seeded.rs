//! Property tests that try the same cases on every run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub(crate) fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Input made of the given pieces, which reach deeper into a parser than random bytes do.
pub(crate) fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}
