//! Where a new project gets the SDK from.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fmt, fs};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

/// A git repository. It displays as the keys of a dependency in `Cargo.toml`.
#[derive(Clone)]
pub(super) struct Source {
    url: Url,
    /// `branch`, `tag` or `rev`, with its value.
    reference: Option<(String, String)>,
}

/// The record that `cargo install` keeps beside its `bin` folder.
#[derive(Deserialize)]
struct Installed {
    /// The keys read `NAME VERSION (SOURCE)`.
    installs: BTreeMap<String, IgnoredAny>,
}

impl Source {
    /// Reads a URL, a folder, or `USER@HOST:PATH`.
    pub(super) fn typed(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let url = match (Path::new(text).canonicalize(), text.split_once(':')) {
            (Ok(folder), _) if folder.is_dir() => Url::from_file_path(folder).ok(),
            (_, Some((host, path))) if host.contains('@') => {
                format!("ssh://{host}/{path}").parse().ok()
            }
            _ => text
                .parse()
                .ok()
                .filter(|url: &Url| SCHEMES.contains(&url.scheme()) && !url.cannot_be_a_base()),
        };
        let url = url.ok_or("write a git URL such as https://example.com/sdk.git, or a folder")?;
        Ok(Self::new(url, None))
    }

    /// A token in the URL must not end up in the project's repository. With SSH, the user's name is none.
    fn new(mut url: Url, reference: Option<(String, String)>) -> Self {
        // These fail only for a URL that can have neither.
        let _ = url.set_password(None);
        if url.scheme().starts_with("http") {
            let _ = url.set_username("");
        }
        Self { url, reference }
    }

    /// The repository that `cargo install` built this program from, with `--git` or `--path`.
    pub(super) fn of_this_command() -> Option<Self> {
        let program = env::current_exe().ok()?.canonicalize().ok()?;
        let record = fs::read(program.parent()?.with_file_name(".crates2.json")).ok()?;
        let Installed { installs } = serde_json::from_slice(&record).ok()?;
        let ours = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (");
        let source = installs.keys().find_map(|key| key.strip_prefix(ours)?.strip_suffix(')'))?;
        let (kind, url) = source.split_once('+')?;
        let mut url = Url::parse(url).ok()?;
        if kind == "path" {
            // The path is that of `crates/mcp-cli`.
            let folder = url.to_file_path().ok()?;
            let clone = folder.ancestors().nth(2).filter(|it| it.join(".git").exists())?;
            return Some(Self::new(Url::from_file_path(clone).ok()?, None));
        }
        let reference = url.query_pairs().into_owned().next();
        url.set_query(None);
        url.set_fragment(None);
        (kind == "git").then(|| Self::new(url, reference))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A JSON string is a TOML string too.
        write!(f, "git = {}", json!(self.url.as_str()))?;
        self.reference.iter().try_for_each(|(key, value)| write!(f, ", {key} = {}", json!(value)))
    }
}
