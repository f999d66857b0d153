//! Reads the vendored JSON Schemas, and finds places in them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use crate::vendor;

/// The keywords that decide a type.
const STRUCTURE: &[&str] = &[
    "$ref",
    "additionalProperties",
    "anyOf",
    "const",
    "enum",
    "items",
    "properties",
    "required",
    "type",
];
/// The keywords that only narrow a type's values. The types read leniently, so they ignore these.
const CONSTRAINTS: &[&str] = &["format", "maxItems", "maximum", "minimum"];

pub(super) struct Schemas {
    /// Each revision's definitions.
    pub(super) revisions: BTreeMap<String, Value>,
}

/// A place in one revision's definitions, written `[REVISION#]Name/properties/key`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    revision: String,
    path: String,
}

impl Place {
    pub(super) fn child(&self, step: &str) -> Self {
        Self { revision: self.revision.clone(), path: format!("{}/{step}", self.path) }
    }

    pub(super) fn property(&self, key: &str) -> Self {
        self.child("properties").child(&key.replace('~', "~0").replace('/', "~1"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.revision, self.path)
    }
}

impl Schemas {
    pub(super) fn load(spec: &Path) -> Result<Self> {
        let mut revisions = BTreeMap::new();
        for revision in vendor::Pins::load(spec)?.revisions.into_keys() {
            let path = vendor::schema_path(spec, &revision);
            let text = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
            revisions.insert(revision, serde_json::from_slice::<Value>(&text)?["$defs"].take());
        }
        ensure!(!revisions.is_empty(), "spec/pins.toml pins no revision");
        Ok(Self { revisions })
    }

    /// The definitions of the newest revision.
    pub(super) fn definitions(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.revisions.values().last().and_then(Value::as_object).into_iter().flatten()
    }

    /// Parses a place. With no revision, it is in the newest.
    pub(super) fn place(&self, text: &str) -> Place {
        let newest = self.revisions.keys().last().map_or("", String::as_str);
        let (revision, path) = text.split_once('#').unwrap_or((newest, text));
        Place { revision: revision.to_owned(), path: path.to_owned() }
    }

    /// The definition that a `$ref` names: the newest revision's, if that still has it.
    pub(super) fn target(&self, from: &Place, reference: &str) -> Place {
        let name = reference.trim_start_matches("#/$defs/");
        let newest = self.place(name);
        if self.find(&newest).is_some() {
            return newest;
        }
        Place { revision: from.revision.clone(), path: name.to_owned() }
    }

    fn find(&self, place: &Place) -> Option<&Map<String, Value>> {
        self.revisions.get(&place.revision)?.pointer(&format!("/{}", place.path))?.as_object()
    }

    /// The schema at a place. A keyword that the generator would overlook is an error.
    pub(super) fn get(&self, place: &Place) -> Result<&Map<String, Value>> {
        let schema = self.find(place).with_context(|| format!("there is no schema at {place}"))?;
        for keyword in schema.keys().map(String::as_str) {
            let known = STRUCTURE.contains(&keyword) || CONSTRAINTS.contains(&keyword);
            ensure!(
                known,
                "{place} has the keyword `{keyword}`, which the generator does not know"
            );
        }
        Ok(schema)
    }
}
