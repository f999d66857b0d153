//! The revisions of the protocol.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A revision of the protocol. Newer revisions compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// The first revision, with the HTTP+SSE transport.
    V2024_11_05,
    /// Adds Streamable HTTP and audio. The only revision with batches.
    V2025_03_26,
    /// Adds elicitation, resource links and structured output.
    V2025_06_18,
    /// The last revision with `initialize`. Adds icons, URL elicitation and tools in sampling.
    V2025_11_25,
    /// The first modern revision: every request stands alone.
    V2026_07_28,
}

impl Revision {
    /// Every revision that this release speaks, newest first.
    pub const ALL: &[Self] = &[
        Self::V2026_07_28,
        Self::V2025_11_25,
        Self::V2025_06_18,
        Self::V2025_03_26,
        Self::V2024_11_05,
    ];

    /// The newest revision that this release speaks.
    pub const LATEST: Self = Self::V2026_07_28;

    /// The newest revision that opens with `initialize`.
    pub const LATEST_LEGACY: Self = Self::V2025_11_25;

    /// The revision's date, as it is written on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request carries its own version and capabilities, with no `initialize`.
    pub fn is_modern(self) -> bool {
        self > Self::LATEST_LEGACY
    }

    /// Whether a peer may send several messages as one JSON array.
    pub fn has_batches(self) -> bool {
        self == Self::V2025_03_26
    }
}

/// The text names no revision that this release speaks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown revision {0:?}; use one of {known}", known = known())]
pub struct UnknownRevision(String);

fn known() -> String {
    Revision::ALL.iter().map(|revision| revision.as_str()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Revision {
    type Err = UnknownRevision;

    fn from_str(text: &str) -> Result<Self, UnknownRevision> {
        let found = Self::ALL.iter().find(|revision| revision.as_str() == text);
        found.copied().ok_or_else(|| UnknownRevision(text.to_owned()))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
