//! The content of a sampling message, which is one block or a list of them.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    AudioContent, ImageContent, SamplingMessageContentBlock, TextContent, ToolResultContent,
    ToolUseContent,
};

/// What one turn of a conversation says.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "one block is the usual case")]
pub enum SamplingContent {
    /// One block, which every revision can carry.
    One(SamplingMessageContentBlock),
    /// A list of blocks, since 2025-11-25.
    Many(Vec<SamplingMessageContentBlock>),
}

impl SamplingContent {
    /// The blocks, however they were written.
    pub fn blocks(&self) -> &[SamplingMessageContentBlock] {
        match self {
            Self::One(block) => std::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }

    /// Takes the blocks, however they were written.
    pub fn into_blocks(self) -> Vec<SamplingMessageContentBlock> {
        match self {
            Self::One(block) => vec![block],
            Self::Many(blocks) => blocks,
        }
    }

    /// The text, if there is just one block and it is text.
    pub fn as_text(&self) -> Option<&str> {
        match self.blocks() {
            [block] => block.as_text(),
            _ => None,
        }
    }
}

from_members! {
    SamplingContent {
        One(SamplingMessageContentBlock),
        One(TextContent),
        One(ImageContent),
        One(AudioContent),
        One(ToolUseContent),
        One(ToolResultContent),
        One(String),
        One(&str),
        Many(Vec<SamplingMessageContentBlock>),
    }
}

impl Serialize for SamplingContent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(block) => block.serialize(serializer),
            Self::Many(blocks) => blocks.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SamplingContent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMany)
    }
}

struct OneOrMany;

impl<'de> Visitor<'de> for OneOrMany {
    type Value = SamplingContent;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a content block or a list of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(map)).map(SamplingContent::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(seq)).map(SamplingContent::Many)
    }
}
