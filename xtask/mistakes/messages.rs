//! Each file in `cases` has to fail to compile, with the message beside it.
//!
//! The messages are those of the workspace's `rust-version`. To write them anew, run
//! `TRYBUILD=overwrite cargo xtask ci mistakes`, and check that each still says what to write.

#[test]
fn each_mistake_gets_its_message() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
