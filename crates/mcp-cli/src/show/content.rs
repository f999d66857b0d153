//! Turns content into text for a person, and saves what is not text.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use mcp_client::types::{ContentBlock, ResourceContents};

#[derive(Args)]
pub(crate) struct Renderer {
    /// Save images, audio and other binary content in this folder.
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    save_to: PathBuf,
    #[arg(skip)]
    last_number: std::cell::Cell<u64>,
}

impl Renderer {
    pub(crate) fn block(&self, block: &ContentBlock) -> Result<String> {
        match block {
            ContentBlock::Text(text) => Ok(text.text.clone()),
            ContentBlock::Image(it) => self.save("image", &it.mime_type, &it.bytes()?),
            ContentBlock::Audio(it) => self.save("audio", &it.mime_type, &it.bytes()?),
            ContentBlock::ResourceLink(link) => Ok(format!("[link: {} <{}>]", link.name, link.uri)),
            ContentBlock::Resource(it) => self.labelled(&it.resource),
            other => Ok(serde_json::to_string(other)?),
        }
    }

    pub(crate) fn labelled(&self, contents: &ResourceContents) -> Result<String> {
        Ok(format!("[resource: {}]\n{}", contents.uri(), self.contents(contents)?))
    }

    pub(crate) fn contents(&self, contents: &ResourceContents) -> Result<String> {
        match contents {
            ResourceContents::Text(text) => Ok(text.text.clone()),
            ResourceContents::Blob(blob) => {
                let mime_type = contents.mime_type().unwrap_or("application/octet-stream");
                self.save("resource", mime_type, &blob.bytes()?)
            }
            other => Ok(serde_json::to_string(other)?),
        }
    }

    /// The server has no say in the file's name, and no file is overwritten.
    fn save(&self, kind: &str, mime_type: &str, bytes: &[u8]) -> Result<String> {
        let failed = || format!("cannot save the {kind} in {}", self.save_to.display());
        fs::create_dir_all(&self.save_to).with_context(failed)?;
        loop {
            self.last_number.update(|number| number + 1);
            let name = format!("{kind}-{}.{}", self.last_number.get(), extension(mime_type));
            let path = self.save_to.join(name);
            match File::create_new(&path).and_then(|mut file| file.write_all(bytes)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                written => written.with_context(failed)?,
            }
            let size = bytes.len();
            return Ok(format!("[{mime_type}, {size} bytes, saved to {}]", path.display()));
        }
    }
}

/// A short list on purpose: a server must not be able to leave a script or a program behind.
fn extension(mime_type: &str) -> &'static str {
    let essence = mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    match essence.as_str() {
        "application/gzip" => "gz",
        "application/pdf" => "pdf",
        "application/zip" => "zip",
        "audio/flac" => "flac",
        "audio/mp3" | "audio/mpeg" => "mp3",
        "audio/ogg" => "ogg",
        "audio/wav" | "audio/x-wav" => "wav",
        "image/gif" => "gif",
        "image/jpeg" => "jpg",
        "image/png" => "png",
        "image/svg+xml" => "svg",
        "image/webp" => "webp",
        "text/plain" => "txt",
        "video/mp4" => "mp4",
        _ => "bin",
    }
}
