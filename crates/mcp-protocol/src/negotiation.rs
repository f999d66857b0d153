//! What a server's answers to `server/discover` and `initialize` say about its revision.

use mcp_types::{DiscoverResult, ErrorCode, ErrorObject};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Revision;

/// What a client does next.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// The server speaks this modern revision.
    Modern(Revision, Box<DiscoverResult>),
    /// The server is modern, but wants this revision. Probe once more.
    Retry(Revision),
    /// Send `initialize`, and offer this revision.
    Initialize(Revision),
    /// The server speaks only these revisions, and this release speaks none of them.
    Incompatible(Vec<String>),
    /// A modern server refused the request. `initialize` would not help.
    Refused,
}

impl Verdict {
    /// Judges a result of `server/discover`. Some legacy servers answer any method with some
    /// result, so one of another shape means a legacy server.
    pub fn of_result(result: &RawValue) -> Self {
        match serde_json::from_str(result.get()) {
            Ok(discovered) => Self::of_discovered(discovered),
            Err(_) => Self::Initialize(Revision::LATEST_LEGACY),
        }
    }

    /// Judges a discover result, such as one that was saved earlier.
    pub fn of_discovered(discovered: DiscoverResult) -> Self {
        match newest(&discovered.supported_versions) {
            Some(revision) if revision.is_modern() => Self::Modern(revision, Box::new(discovered)),
            Some(revision) => Self::Initialize(revision),
            None => Self::Incompatible(discovered.supported_versions),
        }
    }

    /// Judges an error. Only three codes are particular to modern servers; legacy servers answer
    /// an unknown method with any other.
    pub fn of_error(error: &ErrorObject) -> Self {
        #[derive(Deserialize)]
        struct Data {
            supported: Vec<String>,
        }

        if !is_modern_error(error) {
            return Self::Initialize(Revision::LATEST_LEGACY);
        }
        let data = error.data.as_ref().and_then(|data| Data::deserialize(data).ok());
        match data.filter(|_| error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION) {
            None => Self::Refused,
            Some(Data { supported }) => match newest(&supported) {
                Some(revision) if revision.is_modern() => Self::Retry(revision),
                Some(revision) => Self::Initialize(revision),
                None => Self::Incompatible(supported),
            },
        }
    }
}

/// Whether only a modern server sends this error.
pub fn is_modern_error(error: &ErrorObject) -> bool {
    [
        ErrorCode::HEADER_MISMATCH,
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    ]
    .contains(&error.code)
}

fn newest(versions: &[String]) -> Option<Revision> {
    versions.iter().filter_map(|version| version.parse().ok()).max()
}
