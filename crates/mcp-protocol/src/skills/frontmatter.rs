//! Reads a `SKILL.md`: YAML between two lines of `---`, and then the instructions.

use mcp_types::skills::Frontmatter;
use serde_json::Value;

/// A `SKILL.md`, in its two parts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Document<'a> {
    /// The fields at its top.
    pub frontmatter: Frontmatter,
    /// The Markdown after them.
    pub body: &'a str,
}

/// Why a file is not a `SKILL.md`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidDocument {
    /// It has another encoding.
    #[error("line {0} is not UTF-8; save the file as UTF-8")]
    Encoding(usize),
    /// It does not start with front matter.
    #[error("its first line has to be `---`, which opens the front matter")]
    Unopened,
    /// Its front matter does not end.
    #[error("no line of `---` closes its front matter")]
    Unclosed,
    /// Its front matter is not YAML.
    #[error("its front matter is not valid YAML: {0}")]
    Yaml(String),
    /// A required field is missing.
    #[error("its front matter needs a line `{0}: ...`")]
    Missing(&'static str),
    /// A required field is a number, a list or the like.
    #[error("`{0}` in its front matter has to be text; put it in quotes")]
    NotText(&'static str),
}

impl<'a> Document<'a> {
    /// Reads a file. It may have a byte order mark, and any kind of line ending.
    pub fn read(bytes: &'a [u8]) -> Result<Self, InvalidDocument> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let breaks = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]);
            InvalidDocument::Encoding(breaks.count() + 1)
        })?;
        let (yaml, body) = split(text.trim_start_matches('\u{feff}'))?;
        // YAML 1.2, as other hosts read it: `no` and `1_000` are text.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            allow_numeric_underscores: false,
            with_snippet: false,
        };
        let fields = serde_saphyr::from_str_with_options(yaml, options)
            .map_err(|error| explain(yaml, &error))?;
        let Value::Object(mut fields) = fields else {
            return Err(InvalidDocument::Missing("name"));
        };
        let mut take = |key| match fields.remove(key) {
            Some(Value::String(text)) => Ok(text),
            None | Some(Value::Null) => Err(InvalidDocument::Missing(key)),
            Some(_) => Err(InvalidDocument::NotText(key)),
        };
        let mut frontmatter = Frontmatter::new(take("name")?, take("description")?);
        frontmatter.extra = fields;
        Ok(Self { frontmatter, body })
    }
}

/// Adds the remedy for the two slips that YAML's own messages do not make plain.
fn explain(yaml: &str, error: &serde_saphyr::Error) -> InvalidDocument {
    let number = error.location().map_or(0, |location| location.line() as usize);
    let line = yaml.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let remedy = if line.contains('\u{a0}') {
        "; replace the line's no-break spaces with ordinary ones"
    } else if line.matches(": ").count() > 1 {
        "; put quotes around a value that holds `: `"
    } else {
        ""
    };
    InvalidDocument::Yaml(format!("{error}{remedy}"))
}

/// The YAML keeps its opening line, so that an error's line number is the file's.
fn split(text: &str) -> Result<(&str, &str), InvalidDocument> {
    let is_fence = |line: &str| line.trim_ascii_end() == "---";
    let mut lines = text.split_inclusive(['\r', '\n']);
    let mut end =
        lines.next().filter(|line| is_fence(line)).ok_or(InvalidDocument::Unopened)?.len();
    for line in lines {
        if is_fence(line) {
            return Ok((&text[..end], text[end + line.len()..].trim_start_matches(['\r', '\n'])));
        }
        end += line.len();
    }
    Err(InvalidDocument::Unclosed)
}

/// The first field in which two front matters differ.
pub fn difference<'a>(one: &'a Frontmatter, other: &'a Frontmatter) -> Option<&'a str> {
    if one.name != other.name {
        return Some("name");
    }
    if one.description != other.description {
        return Some("description");
    }
    let mut keys = one.extra.keys().chain(other.extra.keys()).map(String::as_str);
    keys.find(|&key| !one.extra.get(key).zip(other.extra.get(key)).is_some_and(is_same))
}

/// Numbers are compared by value, since JavaScript writes YAML's `1.0` as `1`.
fn is_same(pair: (&Value, &Value)) -> bool {
    match pair {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(is_same),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same((a, b))))
        }
        (a, b) => a == b,
    }
}
