//! The messages of the Skills extension, which publishes Agent Skills as resources.

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    CacheScope, ListResourcesResult, Method, PaginatedRequestParams, RequestMeta, ResultMeta,
    ResultType,
};

/// The extension's id.
pub const ID: &str = "io.modelcontextprotocol/skills";
/// The setting that is `true` if a server answers [`ReadDirectory`].
pub const DIRECTORY_READ: &str = "directoryRead";
/// The media type that marks a resource as a directory.
pub const DIRECTORY_MIME_TYPE: &str = "inode/directory";

/// `skills/list`: a page of the server's skills.
#[derive(Clone, Copy, Debug)]
pub struct ListSkills;

impl Method for ListSkills {
    const NAME: &'static str = "skills/list";
    type Params = PaginatedRequestParams;
    type Result = ListSkillsResult;
}

/// `skills/get`: one skill, listed or not.
#[derive(Clone, Copy, Debug)]
pub struct GetSkill;

impl Method for GetSkill {
    const NAME: &'static str = "skills/get";
    type Params = GetSkillParams;
    type Result = GetSkillResult;
}

/// `resources/directory/read`: a page of what is directly in a directory.
#[derive(Clone, Copy, Debug)]
pub struct ReadDirectory;

impl Method for ReadDirectory {
    const NAME: &'static str = "resources/directory/read";
    type Params = ReadDirectoryParams;
    type Result = ListResourcesResult;
}

record! {
    /// What a server says of a skill: enough to offer it, and to verify its files later.
    Skill {
        /// The URI of its `SKILL.md`. This tells a server's skills apart; their names may not.
        uri: String as Required = "uri",
        /// The front matter of its `SKILL.md`.
        frontmatter: Frontmatter as Required = "frontmatter",
        /// Its files.
        resources: Manifest as Required = "resources",
    } optional {}
}

impl Skill {
    /// The URI of its directory, or `None` if `uri` does not end in `/SKILL.md`.
    pub fn root(&self) -> Option<&str> {
        self.uri.strip_suffix("/SKILL.md")
    }
}

record! {
    /// The YAML at the top of a `SKILL.md`. Its other fields are in `extra`.
    Frontmatter {
        /// The skill's name, which is also that of its directory.
        name: String as Required = "name",
        /// What the skill does, and when to use it.
        description: String as Required = "description",
    } optional {}
}

/// The files of a skill.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Manifest {
    /// Every file, `SKILL.md` among them.
    Files(Vec<SkillFile>),
    /// The server makes the files on demand, so they cannot be verified.
    Dynamic,
}

impl Manifest {
    /// The files, unless the skill is dynamic.
    pub fn files(&self) -> Option<&[SkillFile]> {
        match self {
            Self::Files(files) => Some(files),
            Self::Dynamic => None,
        }
    }
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Files(files) => files.serialize(to),
            Self::Dynamic => to.serialize_str("dynamic"),
        }
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Manifest;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an array of files, or \"dynamic\"")
            }

            fn visit_str<E: serde::de::Error>(self, word: &str) -> Result<Manifest, E> {
                let other = || E::invalid_value(serde::de::Unexpected::Str(word), &self);
                (word == "dynamic").then_some(Manifest::Dynamic).ok_or_else(other)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, files: A) -> Result<Manifest, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(files))
                    .map(Manifest::Files)
            }
        }

        from.deserialize_any(Either)
    }
}

record! {
    /// One file of a skill.
    SkillFile {
        /// The URI to read it by.
        uri: String as Required = "uri",
        /// `sha256:`, and the hash of its bytes in lowercase hexadecimal.
        digest: String as Required = "digest",
        /// The number of its bytes.
        size: i64 as RequiredNumber = "size",
    } optional {}
}

record! {
    /// The result of [`ListSkills`].
    ListSkillsResult {
        /// The skills on this page.
        skills: Vec<Skill> as Required = "skills",
    } optional {
        /// Where the next page starts. Absent on the last page.
        next_cursor, with_next_cursor: String as Optional = "nextCursor",
        /// For how many milliseconds a cached copy stays fresh.
        ttl_ms, with_ttl_ms: i64 as OptionalNumber = "ttlMs",
        /// Who may share a cached copy.
        cache_scope, with_cache_scope: CacheScope as Optional = "cacheScope",
        /// Which kind of result this is. Absent means complete.
        result_type, with_result_type: ResultType as Optional = "resultType",
        /// Metadata for the protocol and its extensions.
        meta, with_meta: ResultMeta as Optional = "_meta",
    }
}

record! {
    /// The params of [`GetSkill`].
    GetSkillParams {
        /// The URI of the skill's `SKILL.md`.
        uri: String as Required = "uri",
    } optional {
        /// Metadata for the protocol and its extensions.
        meta, with_meta: RequestMeta as Optional = "_meta",
    }
}

record! {
    /// The result of [`GetSkill`].
    GetSkillResult {
        /// The skill as it is now.
        skill: Skill as Required = "skill",
    } optional {
        /// For how many milliseconds a cached copy stays fresh.
        ttl_ms, with_ttl_ms: i64 as OptionalNumber = "ttlMs",
        /// Who may share a cached copy.
        cache_scope, with_cache_scope: CacheScope as Optional = "cacheScope",
        /// Which kind of result this is. Absent means complete.
        result_type, with_result_type: ResultType as Optional = "resultType",
        /// Metadata for the protocol and its extensions.
        meta, with_meta: ResultMeta as Optional = "_meta",
    }
}

record! {
    /// The params of [`ReadDirectory`].
    ReadDirectoryParams {
        /// The directory's URI, with no `/` at its end.
        uri: String as Required = "uri",
    } optional {
        /// The `next_cursor` of the page before. Absent for the first page.
        cursor, with_cursor: String as Optional = "cursor",
        /// Metadata for the protocol and its extensions.
        meta, with_meta: RequestMeta as Optional = "_meta",
    }
}
